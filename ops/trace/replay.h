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

/// A function that is traced once and then run any number of times, from any thread, on tensors or on the caller's
/// memory. A run builds no expression and looks up no plan, so it is the cheapest way to launch.
///
///     const auto scaled = [](const Tensors& in) -> Tensors { return {softmax(in[0] * in[1], -1)}; };
///     const Replay replay({logits}, {DType::Float32}, scaled);
///     const Tensor probabilities = replay.run({logits}, {0.5})[0];
class Replay {
 public:
  using Function = std::function<Tensors(const Tensors& arguments)>;
  static constexpr int kAlignment = 16;

  /// Calls `function` with a stand-in for each array, and then a 0-d one for each number. What is computed from those
  /// has no value: it cannot be realized, read or moved to another device. New tensors are by default on `device`.
  /// Nothing is compiled before the first `run` or `workspace_bytes`.
  ///
  /// What the function assigns to its arrays, or to tensors made earlier, is written by every run, in place. Each run
  /// also reads those tensors anew, and for that the function is called a second time. Any other tensor made earlier
  /// keeps the value that it has now, except that borrowed memory is read by every run.
  Replay(Device device, const std::vector<ArraySpec>& arrays, const std::vector<DType>& numbers,
         const Function& function);
  /// For arrays like `examples`, of which there is at least one. It realizes them, and does not keep them.
  Replay(const Tensors& examples, const std::vector<DType>& numbers, const Function& function);

  /// What the function returns: row-major, and aligned to 16 bytes.
  [[nodiscard]] const std::vector<ArraySpec>& results() const;

  /// The kernels that a run launches.
  [[nodiscard]] Explanation explain() const;
  /// The memory that a run needs for values that pass between its kernels, or between the blocks of one.
  [[nodiscard]] int64_t workspace_bytes() const;

  /// Realizes `arrays`, queues the work on this thread's stream, and returns new tensors, which do not require grad.
  /// An array with other strides or another alignment than was traced goes through a copy. Expressions written earlier
  /// keep their values, and bad data throws from each read of a result or of a tensor that was written to.
  Tensors run(const Tensors& arrays = {}, const std::vector<Scalar>& numbers = {}) const;  // NOLINT(*-use-nodiscard)

  /// The same on the addresses of first elements. Throws if what it writes overlaps anything.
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
