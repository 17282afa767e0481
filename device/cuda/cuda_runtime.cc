#include "device/cuda/cuda_runtime.h"

#include <bit>

#include "device/cuda.h"
#include "device/cuda/gpu.h"
#include "device/cuda/graph.h"
#include "device/cuda/kernel.h"
#include "device/cuda/mapped_cells.h"
#include "device/cuda/nvrtc.h"
#include "device/cuda/pool.h"
#include "uop/fail.h"

namespace onepass {
namespace cuda {
namespace {

struct MappedMemory final : CudaMemory {
  using CudaMemory::CudaMemory;

  std::mutex mutex;
  Event done;
  bool recorded = false;  ///< `done` follows the work that uses it.
};

struct PointerInfo {
  MemoryType type = MemoryType::Unknown;
  void* device_address = nullptr;
  unsigned managed = 0;
  int device = -1;

  explicit PointerInfo(const void* pointer) {
    std::array attributes = {PointerAttribute::MemoryType, PointerAttribute::DevicePointer, PointerAttribute::IsManaged,
                             PointerAttribute::DeviceOrdinal};
    std::array<void*, attributes.size()> values = {&type, &device_address, &managed, &device};
    check(driver().cuPointerGetAttributes(attributes.size(), attributes.data(), values.data(), pointer),
          "look up a pointer");
  }
};

class CudaRuntime final : public Runtime {
 public:
  /// `context` must be current.
  CudaRuntime(const Gpu& gpu, Context context)
      : gpu_(gpu), limits_(gpu.limits(context)), streams_(gpu.index, context), pool_(gpu.index, streams_) {}

  Streams& streams() { return streams_; }
  Pool& pool() { return pool_; }

  /// Not from the start, since mapping the pool into other GPUs makes it slower to grow.
  void open_to_peers() {
    std::call_once(opened_, [&] { pool_.open_to(gpu_.peers()); });
  }

  [[nodiscard]] std::string name() const override { return gpu_.name; }

  [[nodiscard]] const DeviceLimits& limits() const override {
    const Context context = streams_.current_context();
    if (context == streams_.context()) return limits_;
    const std::pair key(context, gpu_.multiprocessors(context));  // A handle may come back as another context.
    const std::lock_guard lock(green_mutex_);
    if (!green_limits_.contains(key)) green_limits_.emplace(key, gpu_.limits(context));
    return green_limits_.at(key);
  }

  std::shared_ptr<Memory> allocate(size_t bytes) override {
    return std::make_shared<CudaMemory>(pool_.allocate(bytes), bytes);
  }

  std::shared_ptr<Memory> borrow(void* data, size_t bytes, std::shared_ptr<void> owner) override {
    std::shared_ptr<Resource> resource = pool_.adopt(data, std::move(owner));
    Work work(streams_);
    // Memory that the graph itself will allocate has no attributes yet.
    if (work.capture() == nullptr && bytes != 0) {
      check_accessible(data);
      // Its contents are ready in the order of this stream, which a use on any other must therefore follow.
      work.use(resource, Use::Write);
      work.start();
    }
    return std::make_shared<CudaMemory>(std::move(resource), bytes);
  }

  std::shared_ptr<Memory> borrow_unchecked(void* data, size_t bytes) override {
    return std::make_shared<CudaMemory>(pool_.adopt(data, nullptr), bytes);
  }

  std::shared_ptr<Memory> part_of(const std::shared_ptr<Memory>& whole, size_t start, size_t bytes) override {
    return bytes == whole->bytes() ? whole
                                   : std::make_shared<CudaMemory>(static_cast<CudaMemory&>(*whole), start, bytes);
  }

  void upload(Memory& to, const void* from) override {
    if (to.bytes() == 0) return;
    if (streams_.capturing()) {
      // Now, for uses outside the graph, and at each replay, whose earlier work may use the same block.
      pool_.upload_now(to.data(), from, to.bytes());
      CudaMemory staged(pool_.stage(from, to.bytes()), to.bytes());
      copy(to, staged);
      return;
    }
    Work work(streams_);
    work.use(CudaMemory::resource_of(to), Use::Write);
    check(driver().cuMemcpyHtoDAsync(to.data(), from, to.bytes(), work.start()), "copy to the device");
    // The driver has taken a copy of ordinary memory by now, but it reads pinned memory later.
    if (PointerInfo(from).type != MemoryType::Unknown) work.wait();
  }

  void download(void* to, Memory& from) override {
    if (from.bytes() == 0) return;
    Work work(streams_);
    if (work.capture() != nullptr) fail("cuda: cannot read a tensor during a capture; read it after a replay");
    work.use(CudaMemory::resource_of(from), Use::Read);
    const BesideCapture beside;
    check(driver().cuMemcpyDtoHAsync(to, from.data(), from.bytes(), work.start()), "copy from the device");
    work.wait();
  }

  void copy(Memory& to, Memory& from) override {
    const size_t bytes = std::min(to.bytes(), from.bytes());
    if (bytes == 0) return;
    Work work(streams_);
    work.use(CudaMemory::resource_of(from), Use::Read);
    work.use(CudaMemory::resource_of(to), Use::Write);
    check(driver().cuMemcpyAsync(to.data(), from.data(), bytes, work.start()), "copy on the device");
  }

  void zero(Memory& memory) override {
    if (memory.bytes() == 0) return;
    Work work(streams_);
    work.use(CudaMemory::resource_of(memory), Use::Write);
    check(driver().cuMemsetD8Async(memory.data(), 0, memory.bytes(), work.start()), "clear memory");
  }

  std::string toolchain() override { return nvrtc_identity(gpu_.sm); }
  std::string target() override { return absl::StrCat("sm_", gpu_.sm); }
  std::string compile(const std::string& source) override { return compile_cubin(source, gpu_.sm); }

  std::unique_ptr<Executable> load(const Program& program, const std::string& binary) override {
    const Driver& cu = driver();
    const ContextScope scope(streams_.context());
    const BesideCapture beside;
    Module module = nullptr;
    check(cu.cuModuleLoadData(&module, binary.data()), "load a kernel");
    // The pool makes the context current before it drops an owner.
    std::shared_ptr<Resource> code = pool_.adopt(module, std::shared_ptr<void>(module, cu.cuModuleUnload));
    Function function = nullptr;
    check(cu.cuModuleGetFunction(&function, module, program.name.c_str()), "find a kernel in its module");
    if (program.launch.cluster > kPortableCluster) {
      check(cu.cuFuncSetAttribute(function, FunctionAttribute::NonPortableClusterSizeAllowed, 1), "allow a cluster");
    }
    if (const int bytes = program.launch.requested_shared_bytes; bytes > 0) {
      check(cu.cuFuncSetAttribute(function, FunctionAttribute::MaxDynamicSharedBytes, bytes), "ask for shared memory");
    }
    return std::make_unique<CudaKernel>(program, function, std::move(code), streams_);
  }

  // A graph belongs to the primary context, so it would not keep to the multiprocessors of a green one.
  Launching launching() override {
    constexpr size_t kOldLargestTable = 4096;
    const bool has_graphs = streams_.current_context() == streams_.context();
    return {.has_graphs = has_graphs,
            .starts_early = has_graphs && gpu_.sm >= 90 && driver().cuGraphAddDependencies != nullptr,
            .table_bytes = driver_version() >= 12010 && !nvrtc_predates(12, 1) ? kLargestTable : kOldLargestTable};
  }

  std::unique_ptr<LaunchGraph> join(const std::vector<GraphLaunch>& launches) override {
    return make_graph(launches, streams_, pool_);
  }

  std::shared_ptr<Memory> allocate_mapped(size_t bytes) override {
    if (bytes > MappedCells::kBytes) fail("internal error: cannot map ", bytes, " bytes");
    const ContextScope scope(streams_.context());
    const std::shared_ptr<void> cell = cells_.take();
    auto memory = std::make_shared<MappedMemory>(pool_.adopt(cell.get(), cell), bytes);
    if (streams_.capturing()) zero(*memory);  // Each replay starts afresh.
    return memory;
  }

  // It is called under the graph's lock, so it must not sweep: that runs owners' deleters.
  bool settle(Memory& mapped, bool wait) override {
    auto& memory = static_cast<MappedMemory&>(mapped);
    const std::shared_ptr<Resource>& resource = CudaMemory::resource_of(memory);
    const ContextScope scope(streams_.context());
    const BesideCapture beside;
    std::unique_lock lock(memory.mutex);
    if (wait || !memory.recorded) {
      memory.recorded = streams_.after(*resource, [&](StreamHandle after) { memory.done.record(after); });
    }
    if (!memory.recorded) return false;
    lock.unlock();
    if (wait) memory.done.wait();
    return resource.use_count() == 1 && !memory.done.pending();  // Any other holder is a graph.
  }

  bool is_capturing() override { return streams_.capturing(); }

  void synchronize() override {
    const ContextScope scope(streams_.context());
    streams_.synchronize();
    pool_.sweep();
  }

  double time(absl::FunctionRef<void()> work) override {
    if (streams_.capturing()) {
      work();
      return 0;
    }
    const ContextScope scope(streams_.context());
    const BesideCapture beside;
    Event start(0);
    Event stop(0);
    start.record(streams_.current().handle);
    work();
    stop.record(streams_.current().handle);
    stop.wait();
    float milliseconds = 0;
    check(driver().cuEventElapsedTime(&milliseconds, start.handle(), stop.handle()), "read the timer");
    return milliseconds * 1e-3;
  }

 private:
  /// A kernel that touched a bad pointer would take the whole process's CUDA down with it.
  void check_accessible(void* data) const {
    const PointerInfo info(data);
    if (info.managed != 0 || (info.type == MemoryType::Host && info.device_address == data)) return;
    if (info.type == MemoryType::Device && info.device == gpu_.index) return;
    fail("cuda:", gpu_.index, ": cannot use the memory at 0x", absl::Hex(data), ", which ",
         info.type == MemoryType::Device ? absl::StrCat("is on cuda:", info.device) : "is not on a GPU",
         "; name the device that it is on, and copy the tensor from there");
  }

  Gpu gpu_;
  DeviceLimits limits_;
  mutable std::mutex green_mutex_;
  mutable std::map<std::pair<Context, int>, DeviceLimits> green_limits_;
  Streams streams_;
  Pool pool_;
  std::once_flag opened_;
  MappedCells cells_;
};

std::atomic<bool> any_started = false;

CudaRuntime& started(int index) {
  static std::array<std::atomic<CudaRuntime*>, kMaxDevices> runtimes = {};
  if (index < 0 || index >= kMaxDevices) fail("there is no cuda:", index, "; use cuda:0 to cuda:", kMaxDevices - 1);
  if (CudaRuntime* runtime = runtimes[index].load(std::memory_order_acquire)) return *runtime;

  const Gpu gpu = Gpu::find(index);
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (runtimes[index] == nullptr) {
    const BesideCapture beside;
    const Context context = gpu.primary_context();
    const ContextScope scope(context);
    runtimes[index] = new CudaRuntime(gpu, context);  // Never destroyed: the driver may be gone by then.
    any_started = true;
  }
  return *runtimes[index];
}

}  // namespace

Runtime& runtime(int index) { return started(index); }

bool in_use() { return any_started && !forked(); }

bool would_miss_capture(Device device, uintptr_t stream) {
  if (device.kind != Device::Kind::Cuda) return false;
  Streams& streams = started(device.index).streams();
  return streams.capturing(std::bit_cast<StreamHandle>(stream)) && !streams.capturing();
}

std::shared_ptr<Memory> graph_state(Device device, uint64_t value) {
  if (device.kind != Device::Kind::Cuda || !started(device.index).streams().capturing()) return nullptr;
  return std::make_shared<CudaMemory>(started(device.index).pool().stage(&value, sizeof value), sizeof value);
}

Loan::Loan(Device device, std::shared_ptr<Memory> memory, std::optional<uintptr_t> stream,
           std::shared_ptr<void> stream_owner)
    : device_(device), memory_(std::move(memory)), stream_owner_(std::move(stream_owner)) {
  if (device.kind != Device::Kind::Cuda) return;
  started(device.index).open_to_peers();
  if (!stream) return;
  // The per-thread handle would mean another stream if another thread ended the loan.
  if (*stream <= kLegacyStream || (stream_owner_ != nullptr && *stream != kPerThreadStream)) lasting_stream_ = stream;
  const StreamGuard guard(device, *stream);
  Work work(started(device.index).streams());
  const std::shared_ptr<Resource>& resource = CudaMemory::resource_of(*memory_);
  work.use(resource, Use::Write);
  if (!lasting_stream_) resource->has_unknown_users = true;
  work.start();
}

Loan::~Loan() {
  if (!lasting_stream_) return;
  try {
    const StreamGuard guard(device_, *lasting_stream_);
    Work work(started(device_.index).streams());
    work.use(CudaMemory::resource_of(*memory_), Use::Read);
    work.start();
  } catch (const Error&) {
    // The stream's context or capture is broken, or this is a forked child: no work of it is left to wait for.
  }
}

}  // namespace cuda

StreamGuard::StreamGuard(Device device, void* stream) {
  if (device.kind != Device::Kind::Cuda) return;
  streams_ = &cuda::started(device.index).streams();
  outer_ = streams_->enter(static_cast<cuda::StreamHandle>(stream));
}

StreamGuard::StreamGuard(Device device, uintptr_t stream) : StreamGuard(device, std::bit_cast<void*>(stream)) {}

StreamGuard::~StreamGuard() {
  if (streams_ != nullptr) streams_->leave(outer_);
}

uintptr_t current_stream(Device device) {
  if (device.kind != Device::Kind::Cuda) return cuda::kLegacyStream;
  return std::bit_cast<uintptr_t>(cuda::started(device.index).streams().current().handle);
}

}  // namespace onepass
