#pragma once

#include "../tensor.h"

// DLPack's own names. To look inside them, include <dlpack/dlpack.h>, before this header or after.
struct DLManagedTensor;           // NOLINT(readability-identifier-naming)
struct DLManagedTensorVersioned;  // NOLINT(readability-identifier-naming)

namespace onepass {

/// A tensor over the memory that `managed` describes, with no copy. It takes ownership, even if it throws: the deleter
/// is called once, from any thread, when no queued work needs the memory. The elements must be ready in the order of
/// this thread's stream, and are read when a result that depends on them is realized.
Tensor from_dlpack(DLManagedTensorVersioned* managed);
/// The same for the struct from before DLPack 1.0.
Tensor from_dlpack(DLManagedTensor* managed);

struct ExportOptions {
  /// The consumer's stream, numbered as for StreamGuard, which is made to wait for the elements. After the deleter, the
  /// memory is not reused before the work that was on that stream by then. If the stream is under capture, `x` is
  /// computed in its graph. If it is absent, the consumer must itself order its work with this thread's stream.
  std::optional<uintptr_t> stream = std::nullopt;
  /// Whether to export a copy. If it is absent, that happens only where the elements cannot be shared: for negative
  /// strides, which some consumers abort on, and for read-only memory in the old struct, which has no flag for it.
  std::optional<bool> copy = std::nullopt;
  /// Keeps `stream` alive, and is held until the deleter is called. Without one, a stream other than the legacy one
  /// may be gone by then, so the memory is reused only after the work of all streams. Finding the end of that work
  /// spoils a capture that is under way on any stream but the calling thread's.
  std::shared_ptr<void> stream_owner = nullptr;
};

/// Realizes `x`, which is on cpu or cuda, and shares its memory until the deleter is called. Expressions that were
/// written before keep their values, whatever the consumer writes. It waits only for kernels that check indices or
/// divisors on the way to `x`, and throws if they have met bad data.
DLManagedTensorVersioned* to_dlpack(const Tensor& x, const ExportOptions& options = {});
/// The same for a consumer from before DLPack 1.0.
DLManagedTensor* to_legacy_dlpack(const Tensor& x, const ExportOptions& options = {});

}  // namespace onepass
