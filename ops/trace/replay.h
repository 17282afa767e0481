#pragma once

#include <functional>
#include <span>

#include "../../engine/report.h"
#include "../tensor.h"

namespace onepass {

/// All that a kernel depends on of an array in the caller's memory.
struct ArraySpec {
  DType dtype;
  Shape shape;
  std::optional<Shape> strides = std::nullopt;  ///< In elements, and row-major if absent.
  int misalignment = 0;                         ///< The address of its first element, modulo 16.
};

/// A function that is traced once and then run on the caller's memory any number of times, from any thread. A run
/// builds no graph and looks up no plan, so it is the cheapest way to launch.
///
///     const auto scaled = [](const Tensors& in) -> Tensors { return {softmax(in[0] * in[1], -1)}; };
///     const Replay replay(Device::cuda(), {{DType::Float32, {64, 4096}}}, {DType::Float32}, scaled);
///     replay.run({&logits, 1}, {&scale, 1}, {&probabilities, 1});
class Replay {
 public:
  using Function = std::function<Tensors(const Tensors& arguments)>;
  static constexpr int kAlignment = 16;

  /// Calls `function` with a read-only stand-in for each array, and then a 0-d one for each number. What is computed
  /// from those has no value: it cannot be realized, read or moved to another device. New tensors are by default on
  /// `device`. A tensor made earlier cannot be assigned to, and keeps the value that it has now, except that borrowed
  /// memory is read by every run. Nothing is compiled before the first `run` or `workspace_bytes`.
  Replay(Device device, const std::vector<ArraySpec>& arrays, const std::vector<DType>& numbers,
         const Function& function);

  /// What the function returns: row-major, and aligned to 16 bytes.
  [[nodiscard]] const std::vector<ArraySpec>& results() const;

  /// The kernels that a run launches.
  [[nodiscard]] Explanation explain() const;
  /// The memory that a run needs for values that pass between its kernels, or between the blocks of one.
  [[nodiscard]] int64_t workspace_bytes() const;

  /// Queues the work on this thread's stream. The addresses are those of first elements. Throws if a result
  /// overlaps anything.
  /// Only the first run asks the driver whether they are on the device.
  /// Never waits, but throws if a kernel that has finished by now, of this call or an earlier one, has met bad data.
  /// With a `workspace` of `workspace_bytes`, aligned like a result, it takes nothing from onepass's own allocator. The
  /// caller may reuse that memory for later work on the same stream.
  void run(std::span<const void* const> arrays, std::span<const Scalar> numbers, std::span<void* const> results,
           void* workspace = nullptr) const;

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace onepass
