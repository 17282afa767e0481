#include "device/cuda/streams.h"

#include <absl/algorithm/container.h>

#include <bit>
#include <utility>

#include "device/keep_loaded.h"
#include "uop/fail.h"

namespace onepass::cuda {
namespace {

/// Null stands for the legacy stream.
thread_local std::array<Stream*, kMaxDevices> current_streams = {};

/// Whether work given to `handle` now would run. The legacy stream cannot be captured, but the query fails for as long
/// as a capture elsewhere rules out its use.
bool runs_work(StreamHandle handle) {
  CaptureStatus status = CaptureStatus::None;
  return driver().cuStreamIsCapturing(handle, &status) == Result::Success && status == CaptureStatus::None;
}

/// The driver (seen with 580) can hang in a thread that exits while its per-thread stream is busy with pooled memory.
/// So a thread that has given us that stream waits for it first.
class DrainAtExit {
 public:
  DrainAtExit() = default;
  DrainAtExit(const DrainAtExit&) = delete;
  DrainAtExit& operator=(const DrainAtExit&) = delete;
  ~DrainAtExit() {
    if (forked()) return;
    for (const Context context : contexts) {
      try {
        const ContextScope scope(context);
        finish(std::bit_cast<StreamHandle>(kPerThreadStream));
      } catch (const Error&) {
        // A broken context has no work left to wait for.
      }
    }
  }

  absl::flat_hash_set<Context> contexts;
};

/// A new stream with an old one's handle inherits its memory, and so must follow its work.
void identify(Stream& stream) {
  if (stream.identified) return;
  const BesideCapture beside;
  uint64_t id = 0;
  check(driver().cuStreamGetId(stream.handle, &id), "identify the stream");
  if (id != stream.id) stream.tail.hold_up(stream.handle);
  stream.id = id;
  stream.identified = true;
}

}  // namespace

Streams::Streams(int device, Context context)
    : device_(device),
      context_(context),
      legacy_(std::bit_cast<StreamHandle>(kLegacyStream)),
      cleanup_(create_stream()) {
  legacy_.identified = true;
}

Stream& Streams::current() {
  Stream* stream = current_streams[device_];
  return stream != nullptr ? *stream : legacy_;
}

Context Streams::current_context() const {
  const Stream* stream = current_streams[device_];
  if (stream == nullptr || stream->is_per_thread()) return context_;
  Context context = nullptr;
  check(driver().cuStreamGetCtx(stream->handle, &context), "query the stream");
  return context;
}

bool Streams::capturing() { return capturing(current().handle); }

bool Streams::capturing(StreamHandle handle) {
  if (std::bit_cast<uintptr_t>(handle) <= kLegacyStream) return false;
  const ContextScope scope(context_);
  CaptureStatus status = CaptureStatus::None;
  check(driver().cuStreamIsCapturing(handle, &status), "query the stream");
  return status != CaptureStatus::None;
}

Stream* Streams::enter(StreamHandle handle) {
  Stream* stream = nullptr;
  if (std::bit_cast<uintptr_t>(handle) > kLegacyStream) {
    const ContextScope scope(context_);
    const std::lock_guard lock(mutex_);
    const void* key =
        std::bit_cast<uintptr_t>(handle) == kPerThreadStream ? static_cast<const void*>(&current_streams) : handle;
    stream = &guarded_.try_emplace(key, handle).first->second;
    ++stream->guards;
    if (stream->is_per_thread()) {
      thread_local DrainAtExit drain;
      drain.contexts.insert(context_);
    }
  }
  return std::exchange(current_streams[device_], stream);
}

void Streams::leave(Stream* outer) noexcept {
  Stream* stream = std::exchange(current_streams[device_], outer);
  if (stream == nullptr || forked()) return;
  const std::lock_guard lock(mutex_);
  try {
    const ContextScope scope(context_);
    if (stream->guards == 1) advance_tail(*stream);
  } catch (const Error&) {
    // The context is broken, as the next call that can throw will report.
  }
  if (--stream->guards == 0) stream->identified = false;
}

/// Whether any thread may use the handle now. The per-thread handle means another stream to each, so the Work on it
/// keeps its tail up to date instead.
bool Streams::in_reach(const Stream& stream) const {
  return &stream == &legacy_ || (stream.guards > 0 && stream.identified && !stream.is_per_thread());
}

/// Makes `tail` cover the stream's work so far. False if a capture prevents that.
bool Streams::advance_tail(Stream& stream) {
  if (!in_reach(stream)) return true;
  if (!runs_work(stream.handle)) return !stream.ahead_of_tail;
  stream.ahead_of_tail = false;
  stream.tail.record(stream.handle);
  return true;
}

Capture* Streams::capture_of(const Stream& stream) {
  if (&stream == &legacy_) return nullptr;
  const Driver& cu = driver();
  CaptureStatus status = CaptureStatus::None;
  uint64_t id = 0;
  Graph graph = nullptr;
  check(cu.cuStreamGetCaptureInfo(stream.handle, &status, &id, &graph, nullptr, nullptr), "query the stream");
  if (status == CaptureStatus::None) return nullptr;
  if (status == CaptureStatus::Invalidated) fail("cuda: an earlier error has spoiled this stream's capture; end it");
  if (const auto found = captures_.find(id); found != captures_.end()) return found->second.get();

  keep_code_loaded();
  const BesideCapture beside;
  Capture* capture = captures_.emplace(id, std::make_unique<Capture>()).first->second.get();
  // CUDA calls this on a thread that may neither call CUDA nor block, once no replay is running or can be launched.
  const auto on_destroy = [](void* held) { static_cast<Capture*>(held)->destroyed = true; };
  UserObject object = nullptr;
  check(cu.cuUserObjectCreate(&object, capture, on_destroy, 1, kUserObjectNoDestructorSync), "tie memory to a graph");
  check(cu.cuGraphRetainUserObject(graph, object, 1, kGraphUserObjectMove), "tie memory to a graph");
  return capture;
}

bool Streams::idle(const Resource& resource) {
  const BesideCapture beside;
  const std::lock_guard lock(mutex_);
  return absl::c_none_of(resource.users, [](Stream* user) { return user->ahead_of_tail || user->tail.pending(); });
}

bool Streams::after(const Resource& resource, absl::FunctionRef<void(StreamHandle)> queue) {
  const BesideCapture beside;
  const std::lock_guard lock(mutex_);
  if (resource.users.size() == 1 && in_reach(*resource.users[0]) && runs_work(resource.users[0]->handle)) {
    queue(resource.users[0]->handle);
    return true;
  }
  for (Stream* user : resource.users) {
    if (!advance_tail(*user)) return false;
    user->tail.hold_up(cleanup_);
  }
  queue(cleanup_);
  return true;
}

void Streams::assume_used_by_all(Resource& resource) {
  const Driver& cu = driver();
  if (cu.cuCtxRecordEvent == nullptr) return check(cu.cuCtxSynchronize(), "finish the queued work");
  const std::lock_guard lock(mutex_);
  check(cu.cuCtxRecordEvent(context_, everyone_.tail.handle()), "record an event");
  resource.users.push_back(&everyone_);
}

void Streams::synchronize() {
  if (capturing()) fail("cuda: cannot wait for a stream that is being captured; read results after a replay");
  const BesideCapture beside;
  absl::InlinedVector<Stream*, 8> all = {&legacy_};
  {
    const std::lock_guard lock(mutex_);
    for (auto& [key, stream] : guarded_) all.push_back(&stream);
    for (Stream* stream : all) {
      if (stream->ahead_of_tail) advance_tail(*stream);
    }
  }
  finish(current().handle);
  for (const Stream* stream : all) stream->tail.wait();
  finish(cleanup_);
}

void Streams::forget_destroyed_graphs() {
  std::vector<std::unique_ptr<Capture>> gone;  // Releasing what they hold takes the lock.
  const std::lock_guard lock(mutex_);
  for (auto& [id, capture] : captures_) {
    if (capture->destroyed) gone.push_back(std::move(capture));
  }
  std::erase_if(captures_, [](const auto& entry) { return entry.second == nullptr; });
}

Work::Work(Streams& streams)
    : streams_(streams),
      context_(streams.context()),
      stream_(streams.current()),
      lock_(streams.mutex_),
      capture_(streams.capture_of(stream_)) {
  if (capture_ == nullptr) identify(stream_);
}

void Work::use(const std::shared_ptr<Resource>& resource, Use use) {
  const bool seen = absl::c_linear_search(resource->users, &stream_);
  if (use == Use::Write) {
    for (Stream* user : resource->users) follow(*user);
  } else if (!seen && resource->writer != nullptr) {
    follow(*resource->writer);
  }

  if (capture_ != nullptr) {
    if (!absl::c_linear_search(capture_->allocated, resource)) capture_->borrowed.insert(resource);
  } else if (use == Use::Write) {
    resource->writer = &stream_;
    resource->users.assign(1, &stream_);
  } else if (!seen) {
    resource->users.push_back(&stream_);
  }
}

void Work::follow(Stream& other) {
  if (&other == &stream_) return;
  const BesideCapture beside;
  const bool covered = streams_.advance_tail(other);
  if (capture_ != nullptr) {
    if (other.tail.pending()) other.tail.hold_up(stream_.handle, kEventWaitExternal);
    return;
  }
  if (!covered) {
    fail("cuda: cannot wait for a tensor's last use while a capture holds that stream; synchronize before capturing");
  }
  other.tail.hold_up(stream_.handle);
}

StreamHandle Work::start() {
  if (capture_ != nullptr) {
    const StreamHandle last = std::exchange(capture_->last_stream, stream_.handle);
    if (last != nullptr && last != stream_.handle) capture_->tail.hold_up(stream_.handle);
  }
  queued_ = true;
  lock_.unlock();
  return stream_.handle;
}

void Work::wait() {
  finish(stream_.handle);
  queued_ = false;
}

Work::~Work() {
  if (!queued_) return;
  // A failure here breaks the context or the capture, so a later call reports it.
  if (capture_ != nullptr) {
    driver().cuEventRecord(capture_->tail.handle(), stream_.handle);
  } else if (stream_.is_per_thread()) {
    driver().cuEventRecord(stream_.tail.handle(), stream_.handle);
  } else {
    stream_.ahead_of_tail.store(true, std::memory_order_release);
  }
}

}  // namespace onepass::cuda
