#pragma once

#include <mutex>

#include "device/lru.h"
#include "engine/plan.h"

namespace onepass::engine {

/// The CUDA graphs that one replay owns: one for each stream, so that streams do not wait for each other. Each has the
/// mailboxes of its kernels and, unless the caller brings a workspace, one arena for all temporaries.
class Graphs {
 public:
  /// `bindings` has the inputs, the outputs, the scalars and the records.
  void launch(const Plan& plan, const Bindings& bindings);

 private:
  struct Instance;
  static constexpr size_t kMostStreams = 8;

  std::mutex mutex_;
  Lru<std::pair<const Plan*, uintptr_t>, std::shared_ptr<Instance>> instances_{kMostStreams};
};

}  // namespace onepass::engine
