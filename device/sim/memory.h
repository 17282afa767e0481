#pragma once

#include <cstddef>

#include "device/runtime.h"

namespace onepass::sim {

/// The most bytes that one instruction moves for one thread.
constexpr int kWidestAccess = 16;

/// Memory that knows which of its bytes have been written.
class TrackedMemory : public Memory {
 public:
  /// Allocates unwritten bytes. They are all ones, so that a result which no kernel stored downloads as NaN. Those
  /// of a large allocation are left as zeros, which take no memory until they are used.
  explicit TrackedMemory(size_t bytes);
  /// Borrows bytes, which count as written.
  TrackedMemory(void* data, size_t bytes, std::shared_ptr<void> owner);

  [[nodiscard]] std::byte* begin() const { return static_cast<std::byte*>(data()); }

  /// These three take one access: a power of two of bytes up to kWidestAccess, aligned to its size.
  [[nodiscard]] bool is_written(size_t offset, int bytes) const {
    return written_ == nullptr || (~written_[offset / kWidestAccess] & mask(offset, bytes)) == 0;
  }
  void mark_written(size_t offset, int bytes) {
    if (written_ != nullptr) written_[offset / kWidestAccess] |= mask(offset, bytes);
  }
  /// Only after `mark_all_unwritten`.
  void mark_unwritten(size_t offset, int bytes) { written_[offset / kWidestAccess] &= ~mask(offset, bytes); }

  void mark_all_written() { written_.reset(); }
  void mark_all_unwritten();

 private:
  TrackedMemory(const std::shared_ptr<void>& allocation, size_t bytes);
  static unsigned mask(size_t offset, int bytes) { return ((1U << bytes) - 1) << offset % kWidestAccess; }

  std::shared_ptr<void> owner_;
  std::shared_ptr<uint16_t[]> written_;  ///< A bit per byte; or null, if all are written.
};

/// Throws if `memory` belongs to another kind of device.
TrackedMemory& tracked(Memory& memory);

}  // namespace onepass::sim
