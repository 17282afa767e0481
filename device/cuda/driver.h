#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

/// The part of CUDA's Driver API that onepass uses, declared here so that it builds without the toolkit.
namespace onepass::cuda {

using Context = struct OpaqueContext*;
using StreamHandle = struct OpaqueStream*;
using EventHandle = struct OpaqueEvent*;
using Module = struct OpaqueModule*;
using Function = struct OpaqueFunction*;
using MemoryPool = struct OpaqueMemoryPool*;
using Graph = struct OpaqueGraph*;
using GraphNode = struct OpaqueGraphNode*;
using GraphInstance = struct OpaqueGraphInstance*;
using UserObject = struct OpaqueUserObject*;

constexpr uintptr_t kLegacyStream = 1;
constexpr uintptr_t kPerThreadStream = 2;
constexpr unsigned kStreamNonBlocking = 1;
constexpr unsigned kEventDisableTiming = 2;
constexpr unsigned kEventWaitExternal = 1;
constexpr unsigned kHostAllocDeviceMap = 2;
constexpr unsigned kUserObjectNoDestructorSync = 1;
constexpr unsigned kGraphUserObjectMove = 1;

enum class Result : int { Success = 0, OutOfMemory = 2, NotInitialized = 3, NotReady = 600 };
enum class CaptureStatus : int { None, Active, Invalidated };
enum class CaptureMode : int { Global, ThreadLocal, Relaxed };
enum class MemoryType : unsigned { Unknown, Host, Device };
enum class PointerAttribute : int { MemoryType = 2, DevicePointer = 3, IsManaged = 8, DeviceOrdinal = 9 };
enum class FunctionAttribute : int { MaxDynamicSharedBytes = 8, NonPortableClusterSizeAllowed = 14 };
enum class PoolAttribute : int { ReleaseThreshold = 4 };
enum class ResourceType : int { Multiprocessors = 1 };

enum class DeviceAttribute : int {
  MaxThreadsPerBlock = 1,
  MaxSharedBytesPerBlock = 8,
  Multiprocessors = 16,
  MaxThreadsPerMultiprocessor = 39,
  ComputeCapabilityMajor = 75,
  ComputeCapabilityMinor = 76,
  MaxRegistersPerMultiprocessor = 82,
  SingleToDoubleRatio = 87,
  MaxSharedBytesPerBlockOptIn = 97,
  MemoryPoolsSupported = 115,
  ClusterLaunch = 120,
};

struct PoolProperties {
  int allocation_type = 1;  ///< Pinned.
  int handle_types = 0;
  int location_type = 1;  ///< A device.
  int device = 0;
  std::array<uint64_t, 9> reserved = {};
};

struct PoolAccess {
  int location_type = 1;  ///< A device.
  int device = 0;
  int flags = 3;  ///< Read and write.
};

struct DeviceResource {
  ResourceType type = {};
  std::array<unsigned char, 92> internal = {};
  unsigned multiprocessors = 0;
  std::array<unsigned char, 44> rest = {};
};

struct LaunchAttribute {
  enum class Id : int { Cooperative = 2, ClusterDimension = 4, ProgrammaticSerialization = 6 };
  struct alignas(8) Value {
    std::array<int, 16> numbers;
  };
  Id id;
  Value value;
};

struct LaunchConfig {
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned dynamic_shared_bytes = 0;
  StreamHandle stream = nullptr;
  const LaunchAttribute* attributes = nullptr;
  unsigned attribute_count = 0;
};

struct KernelNode {
  Function function;
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned dynamic_shared_bytes = 0;
  void** parameters = nullptr;
  std::array<void*, 3> unused = {};
};

/// The later kernel may start once every block of the earlier one has run `griddepcontrol.launch_dependents`.
struct ProgrammaticEdge {
  unsigned char from_port = 1;
  unsigned char to_port = 0;
  unsigned char type = 1;
  std::array<unsigned char, 5> reserved = {};
};

struct alignas(128) EncodedMap {
  enum class Type : int { UInt16 = 1 };
  enum class Interleave : int { None = 0 };
  enum class Swizzle : int { Bytes128 = 3 };
  enum class Promotion : int { Bytes128 = 2 };
  enum class Fill : int { Zeros = 0 };

  std::array<uint64_t, 16> opaque;
};

// Each entry point: its name, the version that introduced this signature, and its parameters. A device address is
// a void* here, which is passed just as a CUdeviceptr is.
#define ONEPASS_DRIVER_FUNCTIONS(X)                                                                                  \
  X(cuInit, 2000, unsigned)                                                                                          \
  X(cuGetErrorString, 6000, Result, const char**)                                                                    \
  X(cuDeviceGetCount, 2000, int*)                                                                                    \
  X(cuDeviceGet, 2000, int*, int)                                                                                    \
  X(cuDeviceGetName, 2000, char*, int, int)                                                                          \
  X(cuDeviceGetAttribute, 2000, int*, DeviceAttribute, int)                                                          \
  X(cuDeviceTotalMem, 3020, size_t*, int)                                                                            \
  X(cuDeviceCanAccessPeer, 4000, int*, int, int)                                                                     \
  X(cuDevicePrimaryCtxRetain, 7000, Context*, int)                                                                   \
  X(cuCtxGetCurrent, 4000, Context*)                                                                                 \
  X(cuCtxPushCurrent, 4000, Context)                                                                                 \
  X(cuCtxPopCurrent, 4000, Context*)                                                                                 \
  X(cuCtxSynchronize, 2000, void)                                                                                    \
  X(cuMemPoolCreate, 11020, MemoryPool*, const PoolProperties*)                                                      \
  X(cuMemPoolSetAttribute, 11020, MemoryPool, PoolAttribute, void*)                                                  \
  X(cuMemPoolSetAccess, 11020, MemoryPool, const PoolAccess*, size_t)                                                \
  X(cuMemPoolTrimTo, 11020, MemoryPool, size_t)                                                                      \
  X(cuMemAllocFromPoolAsync, 11020, void**, size_t, MemoryPool, StreamHandle)                                        \
  X(cuMemFreeAsync, 11020, void*, StreamHandle)                                                                      \
  X(cuMemHostAlloc, 2020, void**, size_t, unsigned)                                                                  \
  X(cuMemcpyHtoDAsync, 3020, void*, const void*, size_t, StreamHandle)                                               \
  X(cuMemcpyDtoHAsync, 3020, void*, const void*, size_t, StreamHandle)                                               \
  X(cuMemcpyAsync, 4000, void*, const void*, size_t, StreamHandle)                                                   \
  X(cuMemsetD8Async, 3020, void*, unsigned char, size_t, StreamHandle)                                               \
  X(cuPointerGetAttributes, 7000, unsigned, PointerAttribute*, void**, const void*)                                  \
  X(cuModuleLoadData, 2000, Module*, const void*)                                                                    \
  X(cuModuleUnload, 2000, Module)                                                                                    \
  X(cuModuleGetFunction, 2000, Function*, Module, const char*)                                                       \
  X(cuFuncSetAttribute, 9000, Function, FunctionAttribute, int)                                                      \
  X(cuLaunchKernelEx, 11060, const LaunchConfig*, Function, void**, void**)                                          \
  X(cuOccupancyMaxActiveClusters, 11070, int*, Function, const LaunchConfig*)                                        \
  X(cuTensorMapEncodeTiled, 12000, EncodedMap*, EncodedMap::Type, unsigned, void*, const uint64_t*, const uint64_t*, \
    const unsigned*, const unsigned*, EncodedMap::Interleave, EncodedMap::Swizzle, EncodedMap::Promotion,            \
    EncodedMap::Fill)                                                                                                \
  X(cuStreamCreate, 2000, StreamHandle*, unsigned)                                                                   \
  X(cuStreamGetCtx, 9020, StreamHandle, Context*)                                                                    \
  X(cuStreamGetId, 12000, StreamHandle, uint64_t*)                                                                   \
  X(cuStreamSynchronize, 2000, StreamHandle)                                                                         \
  X(cuStreamWaitEvent, 3020, StreamHandle, EventHandle, unsigned)                                                    \
  X(cuStreamIsCapturing, 10000, StreamHandle, CaptureStatus*)                                                        \
  X(cuStreamGetCaptureInfo, 11030, StreamHandle, CaptureStatus*, uint64_t*, Graph*, void*, size_t*)                  \
  X(cuThreadExchangeStreamCaptureMode, 10010, CaptureMode*)                                                          \
  X(cuEventCreate, 2000, EventHandle*, unsigned)                                                                     \
  X(cuEventDestroy, 4000, EventHandle)                                                                               \
  X(cuEventRecord, 2000, EventHandle, StreamHandle)                                                                  \
  X(cuEventQuery, 2000, EventHandle)                                                                                 \
  X(cuEventSynchronize, 2000, EventHandle)                                                                           \
  X(cuEventElapsedTime, 2000, float*, EventHandle, EventHandle)                                                      \
  X(cuGraphCreate, 10000, Graph*, unsigned)                                                                          \
  X(cuGraphDestroy, 10000, Graph)                                                                                    \
  X(cuGraphAddKernelNode, 12000, GraphNode*, Graph, const GraphNode*, size_t, const KernelNode*)                     \
  X(cuGraphKernelNodeSetAttribute, 11000, GraphNode, LaunchAttribute::Id, const LaunchAttribute::Value*)             \
  X(cuGraphInstantiateWithFlags, 11040, GraphInstance*, Graph, unsigned long long)                                   \
  X(cuGraphExecKernelNodeSetParams, 12000, GraphInstance, GraphNode, const KernelNode*)                              \
  X(cuGraphExecDestroy, 10000, GraphInstance)                                                                        \
  X(cuGraphLaunch, 10000, GraphInstance, StreamHandle)                                                               \
  X(cuUserObjectCreate, 11030, UserObject*, void*, void (*)(void*), unsigned, unsigned)                              \
  X(cuGraphRetainUserObject, 11030, Graph, UserObject, unsigned, unsigned)

// These are null in a driver from before their version.
#define ONEPASS_OPTIONAL_DRIVER_FUNCTIONS(X)                                                                   \
  X(cuGraphAddDependencies, 12030, Graph, const GraphNode*, const GraphNode*, const ProgrammaticEdge*, size_t) \
  X(cuCtxGetDevResource, 12040, Context, DeviceResource*, ResourceType)                                        \
  X(cuCtxRecordEvent, 12050, Context, EventHandle)

struct Driver {
#define ONEPASS_DECLARE(name, version, ...) Result (*name)(__VA_ARGS__) = nullptr;
  ONEPASS_DRIVER_FUNCTIONS(ONEPASS_DECLARE)
  ONEPASS_OPTIONAL_DRIVER_FUNCTIONS(ONEPASS_DECLARE)
#undef ONEPASS_DECLARE
};

/// Loads and initialises the driver on first use. Throws if that fails, or if `forked`.
const Driver& driver();
/// The entry point `name` with the signature that it had in CUDA `version`. Throws if there is none.
void* driver_function(const char* name, int version);
/// The newest CUDA that the driver runs, such as 13000, or 0 without a driver. It does not initialise CUDA.
int driver_version();
/// Whether this process was forked after onepass had initialised CUDA, and so must never call it.
bool forked();

[[noreturn]] void report(Result result, const char* action);
/// Throws unless `result` is success. `action` completes "cannot ...".
inline void check(Result result, const char* action) {
  if (result != Result::Success) report(result, action);
}

/// Makes a context current, and then restores the caller's.
class ContextScope {
 public:
  explicit ContextScope(Context context);
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope();

 private:
  const Driver* pushed_ = nullptr;
};

/// Lets this thread allocate, load and wait while some stream is under capture, which would otherwise spoil the
/// capture.
class BesideCapture {
 public:
  BesideCapture() { driver_.cuThreadExchangeStreamCaptureMode(&mode_); }
  BesideCapture(const BesideCapture&) = delete;
  BesideCapture& operator=(const BesideCapture&) = delete;
  ~BesideCapture() { driver_.cuThreadExchangeStreamCaptureMode(&mode_); }

 private:
  const Driver& driver_ = driver();
  CaptureMode mode_ = CaptureMode::Relaxed;
};

/// An event of the current context.
class Event {
 public:
  explicit Event(unsigned flags = kEventDisableTiming) {
    check(driver_.cuEventCreate(&handle_, flags), "create an event");
  }
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event() {
    if (!forked()) driver_.cuEventDestroy(handle_);
  }

  [[nodiscard]] EventHandle handle() const { return handle_; }
  void record(StreamHandle stream) { check(driver_.cuEventRecord(handle_, stream), "record an event"); }
  /// Holds up the later work of `stream` until what was last recorded has happened.
  void hold_up(StreamHandle stream, unsigned flags = 0) const {
    check(driver_.cuStreamWaitEvent(stream, handle_, flags), "make a stream wait");
  }
  [[nodiscard]] bool pending() const { return driver_.cuEventQuery(handle_) == Result::NotReady; }
  void wait() const { check(driver_.cuEventSynchronize(handle_), "finish the queued work"); }

 private:
  const Driver& driver_ = driver();
  EventHandle handle_ = nullptr;
};

/// A stream of the current context that has no order with the legacy one.
StreamHandle create_stream();
/// Blocks until `stream` is idle.
void finish(StreamHandle stream);

}  // namespace onepass::cuda
