#include "device/sim/memory.h"

#include <cstdlib>
#include <cstring>

#include "uop/fail.h"

namespace onepass::sim {
namespace {

constexpr size_t kMostFilledBytes = size_t{32} << 20;

/// The system gives a large block its pages only as they are written.
std::shared_ptr<void> allocate_zeros(size_t bytes) {
  static_assert(alignof(std::max_align_t) >= kWidestAccess);
  void* data = std::calloc(std::max<size_t>(bytes, kWidestAccess), 1);
  if (data == nullptr) fail<MemoryError>("sim: out of memory: cannot allocate ", bytes, " bytes");
  return {data, std::free};
}

}  // namespace

TrackedMemory::TrackedMemory(size_t bytes) : TrackedMemory(allocate_zeros(bytes), bytes) {
  if (bytes <= kMostFilledBytes) std::memset(data(), 0xff, bytes);
  mark_all_unwritten();
}

TrackedMemory::TrackedMemory(const std::shared_ptr<void>& allocation, size_t bytes)
    : TrackedMemory(allocation.get(), bytes, allocation) {}

TrackedMemory::TrackedMemory(void* data, size_t bytes, std::shared_ptr<void> owner)
    : Memory(data, bytes), owner_(std::move(owner)) {}

void TrackedMemory::mark_all_unwritten() {
  written_ = std::static_pointer_cast<uint16_t[]>(allocate_zeros((bytes() / kWidestAccess + 1) * sizeof(uint16_t)));
}

TrackedMemory& tracked(Memory& memory) {
  auto* ours = dynamic_cast<TrackedMemory*>(&memory);
  if (ours == nullptr) fail("sim: this memory belongs to another device; copy it to the simulator first");
  return *ours;
}

}  // namespace onepass::sim
