#include "device/cuda/mapped_cells.h"

#include <cstring>

#include "device/cuda/driver.h"

namespace onepass::cuda {

std::shared_ptr<void> MappedCells::take() {
  constexpr size_t kSlabBytes = size_t{64} << 10;
  std::unique_lock lock(mutex_);
  if (free_.empty()) {
    const BesideCapture beside;
    void* slab = nullptr;
    check(driver().cuMemHostAlloc(&slab, kSlabBytes, kHostAllocDeviceMap), "allocate host memory");
    for (size_t at = 0; at < kSlabBytes; at += kBytes) free_.push_back(static_cast<std::byte*>(slab) + at);
  }
  void* cell = free_.back();
  free_.pop_back();
  lock.unlock();
  return {std::memset(cell, 0, kBytes), [this](void* unused) {
            const std::lock_guard returning(mutex_);
            free_.push_back(unused);
          }};
}

}  // namespace onepass::cuda
