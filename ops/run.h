#pragma once

#include <array>
#include <span>

#include "../engine/report.h"
#include "tensor.h"

namespace onepass {

/// ONEPASS_DEVICE if it is set; else cuda if there is a GPU; else cpu.
Device default_device();  // NOLINT(readability-redundant-declaration)

/// Queues the work that computes `tensors`, and does not wait. Tensors realized together share kernels where they can.
/// Realizing a view computes the whole of the tensor that it is a view of.
void realize(std::span<const Tensor> tensors);
template <std::same_as<Tensor>... Rest>
void realize(const Tensor& first, const Rest&... rest) {
  realize(std::array{first, rest...});
}

/// The kernels that `realize` would launch. Nothing is compiled or run.
Explanation explain(std::span<const Tensor> tensors);
template <std::same_as<Tensor>... Rest>
Explanation explain(const Tensor& first, const Rest&... rest) {
  return explain(std::array{first, rest...});
}

/// While one is alive, the work that this thread writes down has `name`, after those of the scopes around it. The
/// kernels that do it carry that in `explain`, in the lines of DEBUG and in the NVTX ranges that Nsight shows.
class NameScope {
 public:
  explicit NameScope(const std::string& name);
  NameScope(const NameScope&) = delete;
  NameScope& operator=(const NameScope&) = delete;
  ~NameScope();

 private:
  uint16_t outer_;
};

/// While one is alive, the work that this thread writes down or realizes is batch-invariant: the bits of a row's
/// results depend on that row alone, and not on the other rows, their number or its address. So is the gradient of such
/// work.
class BatchInvariant {
 public:
  BatchInvariant();
  BatchInvariant(const BatchInvariant&) = delete;
  BatchInvariant& operator=(const BatchInvariant&) = delete;
  ~BatchInvariant();
};

/// Whether this thread has such a guard, or ONEPASS_BATCH_INVARIANT is 1.
bool is_batch_invariant();

/// The most threads that a kernel on the CPU, or the compiles of one plan, run on: at first, and at most, one for each
/// core. It holds for the whole process, and changes no result.
void set_num_threads(int count);
int get_num_threads();

/// Waits for the device. Throws if this thread's kernels have met bad data, such as an index out of range, that no
/// read or earlier wait has reported.
void synchronize(Device device = default_device());

/// `x`, computed by a kernel that ends there and has this layout. Give each output of one kernel the same layout.
/// `realize` refuses a layout that cannot work, with the reason.
Tensor pin(const Tensor& x, const RegisterLayout& layout);
/// `x`, computed by a kernel that ends there and has the fastest of its candidate layouts, found by timing them once.
Tensor tune(const Tensor& x);

}  // namespace onepass
