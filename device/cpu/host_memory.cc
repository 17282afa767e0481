#include "device/cpu/host_memory.h"

#include <pthread.h>
#include <sys/mman.h>

#include <cstdlib>
#include <limits>
#include <mutex>

#include "device/accounting.h"
#include "device/lru.h"
#include "device/size_class.h"
#include "uop/fail.h"

namespace onepass::cpu {
namespace {

constexpr size_t kCacheLine = 64;
constexpr size_t kHugePage = size_t{2} << 20;
/// malloc itself recycles anything smaller.
constexpr size_t kSmallestSpare = size_t{128} << 10;
constexpr size_t kMostSpareBytes = size_t{1} << 30;
constexpr size_t kMostSpareBlocks = 32;

struct Block {
  void* data;
  size_t bytes;
};

/// The large blocks that were freed most recently.
class Spares {
 public:
  static Spares& instance() {
    static Spares* const spares = [] {
      const auto unlock = [] { instance().mutex_.unlock(); };
      pthread_atfork([] { instance().mutex_.lock(); }, unlock, unlock);
      return new Spares;
    }();
    return *spares;
  }

  /// Null if none has that size.
  void* take(size_t bytes) {
    const std::lock_guard lock(mutex_);
    const std::optional<Block> found = blocks_.take_if([&](Block block) { return block.bytes == bytes; });
    if (!found) return nullptr;
    total_ -= bytes;
    return found->data;
  }

  void put(Block block) {
    const std::lock_guard lock(mutex_);
    total_ += block.bytes;
    if (const std::optional<Block> evicted = blocks_.insert(block.data, block)) release(*evicted);
    while (total_ > kMostSpareBytes) release(*blocks_.take_oldest());
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    while (total_ > 0) release(*blocks_.take_oldest());
  }

 private:
  void release(Block block) {
    std::free(block.data);
    total_ -= block.bytes;
  }

  std::mutex mutex_;
  Lru<void*, Block> blocks_{kMostSpareBlocks};
  size_t total_ = 0;
};

class HostMemory final : public Memory {
 public:
  HostMemory(Block block, size_t bytes) : Memory(block.data, bytes), capacity_(block.bytes), live_(bytes) {}
  ~HostMemory() override {
    if (capacity_ >= kSmallestSpare && capacity_ <= kMostSpareBytes) {
      Spares::instance().put({data(), capacity_});
    } else {
      std::free(data());
    }
  }

 private:
  size_t capacity_;
  LiveBytes live_;
};

/// Null if the system has no more.
void* allocate_fresh(size_t bytes) {
  const bool huge = bytes >= 2 * kHugePage;
  void* data = nullptr;
  if (posix_memalign(&data, huge ? kHugePage : kCacheLine, bytes) != 0) return nullptr;
  if (huge) madvise(data, bytes, MADV_HUGEPAGE);
  return data;
}

}  // namespace

void prefer_huge_pages(const Memory& memory) {
  constexpr size_t kAlwaysMapped = size_t{32} << 20;  // Below this, malloc reuses memory that has its pages already.
  if (memory.bytes() < kAlwaysMapped) return;
  void* start = memory.data();
  size_t bytes = memory.bytes();
  std::align(kHugePage, kHugePage, start, bytes);
  madvise(start, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
}

std::shared_ptr<Memory> allocate_host(size_t bytes) {
  if (bytes <= std::numeric_limits<ptrdiff_t>::max() / 2) {
    const size_t capacity = size_class(bytes, kCacheLine);
    void* data = capacity >= kSmallestSpare ? Spares::instance().take(capacity) : nullptr;
    if (data == nullptr) data = allocate_fresh(capacity);
    if (data == nullptr) {
      Spares::instance().clear();
      data = allocate_fresh(capacity);
    }
    if (data != nullptr) return std::make_shared<HostMemory>(Block{data, capacity}, bytes);
  }
  fail<MemoryError>("cpu: out of memory: cannot allocate ", bytes, " bytes; drop tensors that are no longer needed");
}

}  // namespace onepass::cpu
