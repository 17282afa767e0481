// A stand-in for libcuda.so.1, with three GPUs that run nothing. It keeps a log of the calls that tests ask about.
// GPU 1 can reach the others' memory, and GPU 2 cannot. Stream 0x6000 is in a green context of 16 multiprocessors, and
// stream 0xc000 is under capture.

#include <bit>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

#include "device/cuda/driver.h"

using namespace onepass::cuda;

namespace {

constexpr uintptr_t kGreenStream = 0x6000;
constexpr uintptr_t kCapturedStream = 0xc000;
constexpr uintptr_t kGreenContext = 0x600;

std::string calls;
thread_local std::vector<Context> contexts;
uintptr_t handles = 0x10000;

uintptr_t number(const void* handle) { return std::bit_cast<uintptr_t>(handle); }

template <class... Numbers>
int log(const char* name, Numbers... numbers) {
  calls += name + ((" " + std::to_string(numbers)) + ...) + "\n";
  return 0;
}

template <class T>
int give(T* to, T value) {
  *to = value;
  return 0;
}

int new_handle(uintptr_t* handle) { return give(handle, ++handles); }
int allocate(void** data, size_t bytes) { return give(data, std::calloc(bytes, 1)); }
int capture_status(StreamHandle stream, CaptureStatus* status) {
  return give(status, number(stream) == kCapturedStream ? CaptureStatus::Active : CaptureStatus::None);
}

int attribute(int* value, DeviceAttribute attribute) {
  using enum DeviceAttribute;
  switch (attribute) {
    case MaxThreadsPerBlock: return give(value, 1024);
    case MaxSharedBytesPerBlock: return give(value, 48 << 10);
    case Multiprocessors: return give(value, 132);
    case MaxThreadsPerMultiprocessor: return give(value, 2048);
    case ComputeCapabilityMajor: return give(value, 9);
    case ComputeCapabilityMinor: return give(value, 0);
    case MaxRegistersPerMultiprocessor: return give(value, 65536);
    case MaxSharedBytesPerBlockOptIn: return give(value, 227 << 10);
    default: return give(value, 1);
  }
}

template <class Function>
void* entry(Function function) {
  return reinterpret_cast<void*>(+function);
}

// Each leaves out the last parameters if it ignores them.
const std::map<std::string, void*> kFunctions = {
    {"cuDeviceGetCount", entry([](int* count) { return give(count, 3); })},
    {"cuDeviceGet", entry([](int* device, int index) { return give(device, index); })},
    {"cuDeviceGetAttribute", entry(attribute)},
    {"cuDeviceTotalMem", entry([](size_t* bytes) { return give(bytes, size_t{80} << 30); })},
    {"cuDeviceCanAccessPeer", entry([](int* can, int device) { return give(can, device == 2 ? 0 : 1); })},
    {"cuDevicePrimaryCtxRetain", entry([](uintptr_t* context, int device) { return give(context, 0x100UL + device); })},
    {"cuCtxGetCurrent", entry([](Context* to) { return give(to, contexts.empty() ? nullptr : contexts.back()); })},
    {"cuCtxPushCurrent", entry([](Context context) { return contexts.push_back(context), 0; })},
    {"cuCtxPopCurrent", entry([] { return contexts.pop_back(), 0; })},
    {"cuCtxGetDevResource", entry([](Context context, DeviceResource* resource) {
       return give(&resource->multiprocessors, number(context) == kGreenContext ? 16U : 132U);
     })},
    {"cuOccupancyMaxActiveClusters", entry([](int* clusters, Function, const LaunchConfig* config) {
       return give(clusters, number(contexts.back()) == kGreenContext && config->grid[0] > 8 ? 0 : 1);
     })},
    {"cuMemPoolSetAccess", entry([](MemoryPool, const PoolAccess* access) { return log("open", access->device); })},
    {"cuMemAllocFromPoolAsync", entry(allocate)},
    {"cuMemFreeAsync",
     entry([](void* data, StreamHandle stream) { return log("free", number(data), number(stream)); })},
    {"cuMemHostAlloc", entry(allocate)},
    {"cuPointerGetAttributes", entry([](unsigned, PointerAttribute*, void** values) {
       *static_cast<MemoryType*>(values[0]) = MemoryType::Device;
       return give(static_cast<int*>(values[3]), 0);
     })},
    {"cuStreamCreate", entry(new_handle)},
    {"cuStreamGetId", entry([](StreamHandle stream, uint64_t* id) { return give(id, number(stream)); })},
    {"cuStreamGetCtx", entry([](StreamHandle stream, uintptr_t* context) {
       return give(context, number(stream) == kGreenStream ? kGreenContext : 0x100);
     })},
    {"cuStreamIsCapturing", entry(capture_status)},
    {"cuStreamGetCaptureInfo", entry(capture_status)},
    {"cuStreamWaitEvent", entry([](void* stream, void* event) { return log("wait", number(stream), number(event)); })},
    {"cuEventCreate", entry(new_handle)},
    {"cuEventRecord", entry([](void* event, void* stream) { return log("record", number(stream), number(event)); })},
    {"cuCtxRecordEvent", entry([](Context, void* event) { return log("record_all", number(event)); })},
    {"cuGraphAddKernelNode", entry([](uintptr_t* node) { return new_handle(node), log("node", 0); })},
    {"cuGraphAddDependencies", entry([] { return log("early_edge", 0); })},
    {"cuGraphExecKernelNodeSetParams", entry([] { return log("update", 0); })},
    {"cuGraphLaunch", entry([](GraphInstance, StreamHandle stream) { return log("graph", number(stream)); })},
    {"cuMemsetD8Async", entry([] { return log("memset", 0); })},
    {"cuLaunchKernelEx", entry([](const LaunchConfig* config) {
       const bool cooperative = config->attribute_count > 0;
       return log("launch", number(config->stream), config->grid[0] * config->block[0], cooperative ? 1 : 0);
     })},
};

}  // namespace

extern "C" int cuDriverGetVersion(int* version) { return give(version, 13000); }

extern "C" int cuGetProcAddress_v2(const char* name, void** function) {
  const auto found = kFunctions.find(name);
  return give(function, found != kFunctions.end() ? found->second : entry([] { return 0; }));
}

/// The log since the last call.
extern "C" const char* take_calls() {
  static std::string taken;
  taken.clear();
  taken.swap(calls);
  return taken.c_str();
}
