#include "device/sim/memory.h"

#include <cstdlib>
#include <cstring>

#include "uop/fail.h"

namespace onepass::sim {
namespace {

std::shared_ptr<void> allocate_ones(size_t bytes) {
  void* data = nullptr;
  if (posix_memalign(&data, kWidestAccess, std::max<size_t>(bytes, 1)) != 0) {
    fail("sim: out of memory: cannot allocate ", bytes, " bytes");
  }
  return {std::memset(data, 0xff, bytes), std::free};
}

}  // namespace

TrackedMemory::TrackedMemory(size_t bytes) : TrackedMemory(allocate_ones(bytes), bytes) { mark_all_unwritten(); }

TrackedMemory::TrackedMemory(const std::shared_ptr<void>& allocation, size_t bytes)
    : TrackedMemory(allocation.get(), bytes, allocation) {}

TrackedMemory::TrackedMemory(void* data, size_t bytes, std::shared_ptr<void> owner)
    : Memory(data, bytes), owner_(std::move(owner)) {}

void TrackedMemory::mark_all_unwritten() { unwritten_.assign((bytes() + kWidestAccess - 1) / kWidestAccess, 0xffff); }

TrackedMemory& tracked(Memory& memory) {
  auto* ours = dynamic_cast<TrackedMemory*>(&memory);
  if (ours == nullptr) fail("sim: this memory belongs to another device; copy it to the simulator first");
  return *ours;
}

}  // namespace onepass::sim
