#pragma once

#include "rewrite/kernel/kernel.h"

namespace onepass::engine {

/// Draws kernels in Graphviz's language: each is a cluster of its ops, and the buffers lie between them.
class Drawing {
 public:
  /// The slots of the kernels that follow belong to another plan than those before.
  void begin_plan() { ++plans_; }
  void add(const Kernel& kernel, const std::string& title);
  [[nodiscard]] std::string str() const;

 private:
  std::string body_;
  int plans_ = 0;
  int kernels_ = 0;
};

}  // namespace onepass::engine
