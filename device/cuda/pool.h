#pragma once

#include <deque>

#include "device/cuda/streams.h"
#include "device/lru.h"

namespace onepass::cuda {

/// Hands out one device's resources, and releases each when nothing holds it and the work that uses it is done.
/// None of that blocks, unless memory runs out.
class Pool {
 public:
  /// The context of `streams` must be current.
  Pool(int device, Streams& streams);

  /// Memory for the calling thread's stream.
  std::shared_ptr<Resource> allocate(size_t bytes);
  /// Memory that holds `bytes` from the host as soon as this returns, even under capture.
  std::shared_ptr<Resource> stage(const void* from, size_t bytes);
  /// The same for memory that `allocate` has returned under capture.
  void upload_now(void* to, const void* from, size_t bytes);
  /// Something that is not the pool's. `owner` may be null.
  std::shared_ptr<Resource> adopt(void* data, std::shared_ptr<void> owner);
  /// Lets the GPUs numbered `peers` read and write the pool's memory, as far as the hardware allows.
  void open_to(const std::vector<int>& peers);
  /// Carries out the releases that had to wait. It may run owners' deleters, so it does nothing under capture.
  void sweep();

 private:
  struct Lease;

  /// An owner, and the end of the work that needs it.
  struct Retired {
    std::unique_ptr<Event> done;
    std::shared_ptr<void> owner;
  };

  std::shared_ptr<Resource> lease(Resource resource);
  void* allocate_on(StreamHandle stream, size_t bytes);
  void* allocate_now(size_t bytes);
  void reclaim();
  void recycle(Resource resource) noexcept;
  void release(Resource resource);

  int device_;
  Streams& streams_;
  size_t capacity_ = 0;
  MemoryPool pool_ = nullptr;
  StreamHandle immediate_;  ///< Ours. It follows no other stream, so waiting for it takes no time.

  std::mutex mutex_;
  Lru<void*, Resource> spare_;       ///< Small blocks that their stream can have back without the driver.
  std::vector<Resource> postponed_;  ///< Those whose release could disturb a capture.
  std::deque<Retired> retired_;
};

}  // namespace onepass::cuda
