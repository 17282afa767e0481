#pragma once

#include <absl/container/flat_hash_set.h>
#include <absl/container/inlined_vector.h>
#include <absl/functional/function_ref.h>

#include <atomic>
#include <bit>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "device/cuda/driver.h"

namespace onepass::cuda {

constexpr int kMaxDevices = 64;

/// What onepass remembers of a caller's stream. Its handle is valid only under a StreamGuard, since the caller may
/// destroy it afterwards; so the last guard to go records `tail`, and that stands for the stream from then on.
struct Stream {
  explicit Stream(StreamHandle handle) : handle(handle) {}

  [[nodiscard]] bool is_per_thread() const { return std::bit_cast<uintptr_t>(handle) == kPerThreadStream; }

  StreamHandle handle;
  Event tail;
  std::atomic<bool> ahead_of_tail = false;  ///< Work of ours has been queued since `tail` was recorded.
  int guards = 0;
  /// A handle may come back as another stream. This is the one that it was last, and whether it is known to be still.
  uint64_t id = 0;
  bool identified = false;
};

/// Something that queued work needs: a block of memory, or a kernel's code.
struct Resource {
  void* data = nullptr;
  size_t pooled_bytes = 0;      ///< 0 unless `data` came from the pool.
  std::shared_ptr<void> owner;  ///< What else keeps it alive, if anything.
  Stream* writer = nullptr;     ///< Whom a reader must follow.
  /// Whom a writer must follow, and so must its release.
  absl::InlinedVector<Stream*, 2> users;
  bool has_unknown_users = false;  ///< It was lent to a stream that may be gone.
};

enum class Use : uint8_t { Read, Write };

/// A CUDA graph that onepass has added work to. It holds what a replay needs for as long as the graph can be launched.
struct Capture {
  absl::flat_hash_set<std::shared_ptr<Resource>> borrowed;
  /// Blocks allocated during the capture. Later work of the same capture may reuse those that nothing else holds.
  std::vector<std::shared_ptr<Resource>> allocated;
  /// Our work in one graph is a chain, whichever streams add to it. These are its end so far.
  Event tail;
  StreamHandle last_stream = nullptr;
  std::atomic<bool> destroyed = false;
};

/// The streams of one device, and the order between them.
class Streams {
 public:
  /// `context` must be current.
  Streams(int device, Context context);

  [[nodiscard]] Context context() const { return context_; }
  /// The calling thread's stream.
  Stream& current();
  /// Whether the calling thread's stream is under capture.
  bool capturing();

  /// The context of the calling thread's stream: the primary one, or a green context made from it.
  [[nodiscard]] Context current_context() const;
  /// Whether `handle` is under capture.
  bool capturing(StreamHandle handle);

  /// Makes `handle` the calling thread's stream. Returns what to give to `leave`.
  Stream* enter(StreamHandle handle);
  void leave(Stream* outer) noexcept;

  // The rest need the context to be current.

  /// Whether all work that uses `resource` is known to have finished.
  bool idle(const Resource& resource);
  /// Calls `queue` with a stream that follows every use of `resource`. False if a capture stands in the way for now.
  bool after(const Resource& resource, absl::FunctionRef<void(StreamHandle)> queue);
  /// Counts all work that is queued on the device, by anyone, as a use of `resource`. It spoils any capture.
  void assume_used_by_all(Resource& resource);
  /// Waits for the calling thread's stream, and for our work on all others.
  void synchronize();
  /// Lets go of what the graphs that have been destroyed were holding.
  void forget_destroyed_graphs();

 private:
  friend class Work;

  bool advance_tail(Stream& stream);
  [[nodiscard]] bool in_reach(const Stream& stream) const;
  Capture* capture_of(const Stream& stream);

  int device_;
  Context context_;
  Stream legacy_;
  Stream everyone_{nullptr};  ///< Its tail stands for all streams of the device, and it is never in reach.
  StreamHandle cleanup_;      ///< Ours, to release what several streams have used, or one that is out of reach.
  std::mutex mutex_;
  std::map<const void*, Stream> guarded_;
  std::map<uint64_t, std::unique_ptr<Capture>> captures_;
};

/// One piece of work for the calling thread's stream: name what it uses, then `start` and queue it.
class Work {
 public:
  explicit Work(Streams& streams);
  Work(const Work&) = delete;
  Work& operator=(const Work&) = delete;
  ~Work();

  /// The graph that the work goes into, or null if it is to run.
  [[nodiscard]] Capture* capture() const { return capture_; }
  [[nodiscard]] Stream& stream() const { return stream_; }

  /// Puts the work after the conflicting uses of `resource` on other streams.
  void use(const std::shared_ptr<Resource>& resource, Use use);
  /// Returns the stream. Other threads can proceed from here on.
  StreamHandle start();
  /// Blocks until the work is done.
  void wait();

 private:
  void follow(Stream& other);

  Streams& streams_;
  ContextScope context_;
  Stream& stream_;
  std::unique_lock<std::mutex> lock_;
  Capture* capture_;
  bool queued_ = false;
};

}  // namespace onepass::cuda
