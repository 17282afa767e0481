#include "device/cuda/pool.h"

#include <limits>
#include <utility>

#include "device/size_class.h"
#include "uop/fail.h"

namespace onepass::cuda {
namespace {

constexpr size_t kGranule = 512;
/// A kernel that fills more than this takes so long that the driver's allocator is fast enough.
constexpr size_t kLargestSpare = size_t{16} << 20;
constexpr size_t kMostSpareBlocks = 32;

}  // namespace

struct Pool::Lease : Resource {
  Lease(Pool& pool, Resource resource) : Resource(std::move(resource)), pool(pool) {}
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() { pool.recycle(std::move(static_cast<Resource&>(*this))); }

  Pool& pool;
};

Pool::Pool(int device, Streams& streams)
    : device_(device), streams_(streams), immediate_(create_stream()), spare_(kMostSpareBlocks) {
  const Driver& cu = driver();
  check(cu.cuDeviceTotalMem(&capacity_, device), "query the device");
  // The default pool is shared with the host, and gives its memory back at every synchronisation.
  const PoolProperties properties = {.device = device};
  check(cu.cuMemPoolCreate(&pool_, &properties), "create a memory pool");
  uint64_t keep_all = std::numeric_limits<uint64_t>::max();
  check(cu.cuMemPoolSetAttribute(pool_, PoolAttribute::ReleaseThreshold, &keep_all), "configure the memory pool");
}

std::shared_ptr<Resource> Pool::lease(Resource resource) { return std::make_shared<Lease>(*this, std::move(resource)); }

std::shared_ptr<Resource> Pool::allocate(size_t bytes) {
  if (bytes > capacity_)
    fail<MemoryError>("cuda:", device_, ": out of memory: cannot allocate ", bytes, " bytes of ", capacity_);
  bytes = size_class(bytes, kGranule);
  Work work(streams_);

  // An allocation node would belong to the graph, which could then be launched only once while a result lives.
  if (Capture* capture = work.capture()) {
    for (const auto& block : capture->allocated) {
      if (block->pooled_bytes == bytes && block.use_count() == 1) return block;
    }
    return capture->allocated.emplace_back(lease({.data = allocate_now(bytes), .pooled_bytes = bytes}));
  }

  Stream* stream = &work.stream();
  work.start();
  {
    const std::lock_guard lock(mutex_);
    std::optional<Resource> found = spare_.take_if([&](const Resource& block) {
      return block.pooled_bytes == bytes && block.users.size() == 1 && block.users[0] == stream;
    });
    if (found) {
      found->writer = stream;
      return lease(*std::move(found));
    }
  }
  sweep();
  return lease(
      {.data = allocate_on(stream->handle, bytes), .pooled_bytes = bytes, .writer = stream, .users = {stream}});
}

void* Pool::allocate_on(StreamHandle stream, size_t bytes) {
  const Driver& cu = driver();
  const BesideCapture beside;
  void* data = nullptr;
  Result result = cu.cuMemAllocFromPoolAsync(&data, bytes, pool_, stream);
  if (result == Result::OutOfMemory && !streams_.capturing()) {
    reclaim();
    result = cu.cuMemAllocFromPoolAsync(&data, bytes, pool_, stream);
  }
  if (result == Result::OutOfMemory) {
    cu.cuMemPoolTrimTo(pool_, 0);
    fail<MemoryError>("cuda:", device_, ": out of memory: cannot allocate ", bytes,
                      " bytes; drop tensors that are no longer needed");
  }
  check(result, "allocate memory");
  return data;
}

/// Memory that any stream may use at once.
void* Pool::allocate_now(size_t bytes) {
  void* data = allocate_on(immediate_, bytes);
  finish(immediate_);
  return data;
}

std::shared_ptr<Resource> Pool::stage(const void* from, size_t bytes) {
  const ContextScope scope(streams_.context());
  const BesideCapture beside;
  const size_t pooled_bytes = size_class(bytes, kGranule);
  std::shared_ptr<Resource> block = lease({.data = allocate_now(pooled_bytes), .pooled_bytes = pooled_bytes});
  upload_now(block->data, from, bytes);
  return block;
}

void Pool::upload_now(void* to, const void* from, size_t bytes) {
  const ContextScope scope(streams_.context());
  const BesideCapture beside;
  check(driver().cuMemcpyHtoDAsync(to, from, bytes, immediate_), "copy to the device");
  finish(immediate_);
}

std::shared_ptr<Resource> Pool::adopt(void* data, std::shared_ptr<void> owner) {
  if (owner == nullptr) return std::make_shared<Resource>(Resource{.data = data});
  sweep();
  return lease({.data = data, .owner = std::move(owner)});
}

void Pool::open_to(const std::vector<int>& peers) {
  const ContextScope scope(streams_.context());
  const BesideCapture beside;
  for (const int peer : peers) {
    // Some machines allow a GPU only eight peers. Copies to the others go through the host.
    const PoolAccess access = {.device = peer};
    driver().cuMemPoolSetAccess(pool_, &access, 1);
  }
}

/// Gives back to the device all that is not in use, waiting for the work that holds any of it.
void Pool::reclaim() {
  streams_.synchronize();
  sweep();
  std::unique_lock lock(mutex_);
  Lru<void*, Resource> spare = std::exchange(spare_, Lru<void*, Resource>(kMostSpareBlocks));
  lock.unlock();
  while (std::optional<Resource> block = spare.take_oldest()) release(*std::move(block));
  streams_.synchronize();
  check(driver().cuMemPoolTrimTo(pool_, 0), "trim the memory pool");
}

void Pool::recycle(Resource resource) noexcept {
  if (forked()) {
    // The owner's deleter may call CUDA, which is out of bounds in a child.
    [[maybe_unused]] const auto* leaked = new (std::nothrow) Resource(std::move(resource));
    return;
  }
  if (resource.has_unknown_users) {
    // Another library may be dropping it in the middle of a capture that we have not been told of.
    const std::lock_guard lock(mutex_);
    postponed_.push_back(std::move(resource));
    return;
  }
  if (resource.pooled_bytes != 0 && resource.pooled_bytes <= kLargestSpare) {
    const std::lock_guard lock(mutex_);
    void* data = resource.data;
    std::optional<Resource> evicted = spare_.insert(data, std::move(resource));
    if (!evicted) return;
    resource = *std::move(evicted);
  }
  try {
    release(std::move(resource));
  } catch (const Error&) {
    // The context is broken or the process is ending. Either way the memory has gone with it.
  }
}

void Pool::release(Resource resource) {
  const ContextScope scope(streams_.context());
  if (resource.pooled_bytes != 0) {
    const auto free = [&](StreamHandle after) { check(driver().cuMemFreeAsync(resource.data, after), "free memory"); };
    if (streams_.after(resource, free)) return;
  } else {
    if (!streams_.capturing() && streams_.idle(resource)) {
      resource.owner.reset();
      return;
    }
    auto done = std::make_unique<Event>();
    if (streams_.after(resource, [&](StreamHandle after) { done->record(after); })) {
      const std::lock_guard lock(mutex_);
      retired_.push_back({std::move(done), std::move(resource.owner)});
      return;
    }
  }
  const std::lock_guard lock(mutex_);
  postponed_.push_back(std::move(resource));
}

void Pool::sweep() {
  if (streams_.capturing()) return;
  const ContextScope scope(streams_.context());
  const BesideCapture beside;
  streams_.forget_destroyed_graphs();

  std::vector<Retired> done;  // A deleter may take locks of its own, so it must not run under ours.
  std::unique_lock lock(mutex_);
  for (; !retired_.empty() && !retired_.front().done->pending(); retired_.pop_front()) {
    done.push_back(std::move(retired_.front()));
  }
  std::vector<Resource> postponed = std::exchange(postponed_, {});
  lock.unlock();
  for (Resource& resource : postponed) {
    if (std::exchange(resource.has_unknown_users, false)) streams_.assume_used_by_all(resource);
    release(std::move(resource));
  }
}

}  // namespace onepass::cuda
