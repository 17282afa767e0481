#pragma once

#include <set>

#include "renderer/cuda_values.h"

namespace onepass {

/// Prints what only sm_90 has: the producer's branch, TMA, Mbarriers and a warpgroup's products.
class CudaPipeline {
 public:
  CudaPipeline(const Program& program, CudaValues& values) : launch_(program.launch), values_(values) {}

  /// Returns false, and prints nothing, if `u` is none of those.
  bool print(const UOp& u);

  /// The tensor maps, to follow the kernel's other parameters.
  [[nodiscard]] const std::string& parameters() const { return parameters_; }
  /// A helper for each form of wgmma that was printed.
  [[nodiscard]] std::string helpers() const;

 private:
  bool print_barrier(arg::Barrier kind);
  void print_map(const UOp& u);
  void print_box(const UOp& u);
  void print_arrive(const UOp& u);
  void print_product(const UOp& u);
  void open_branch();
  void close_branch();
  [[nodiscard]] std::string descriptor(const UOp& u) const;

  const LaunchShape& launch_;
  CudaValues& values_;
  std::string parameters_;
  std::set<std::tuple<DType, int, bool>> products_;  // The dtype, a thread's sums, and whether `a` is a Descriptor.
  bool has_open_batch_ = false;
  bool has_branched_ = false;
  bool has_turns_ = false;
};

}  // namespace onepass
