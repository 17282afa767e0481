// What onepass declares of CUDA's driver and of NVRTC, against the toolkit's headers.

#include <doctest/doctest.h>

#include <type_traits>

#include "device/cuda/driver.h"
#include "device/cuda/nvrtc.h"

#if __has_include(<cudaTypedefs.h>) && __has_include(<nvrtc.h>)
#include <cudaTypedefs.h>
#include <nvrtc.h>
#endif

namespace onepass::cuda {
namespace {

#if CUDA_VERSION >= 12050

/// Their type for one of ours.
template <class Ours>
struct Native : std::type_identity<Ours> {};
template <class T>
using NativeType = typename Native<T>::type;
template <class T>
struct Native<T*> : std::type_identity<NativeType<T>*> {};
template <class T>
struct Native<const T> : std::type_identity<const NativeType<T>> {};

#define NATIVE(Ours, Theirs)                                                         \
  static_assert(sizeof(Ours) == sizeof(Theirs) && alignof(Ours) == alignof(Theirs)); \
  template <>                                                                        \
  struct Native<Ours> : std::type_identity<Theirs> {}
NATIVE(Context, CUcontext);
NATIVE(StreamHandle, CUstream);
NATIVE(EventHandle, CUevent);
NATIVE(Module, CUmodule);
NATIVE(Function, CUfunction);
NATIVE(MemoryPool, CUmemoryPool);
NATIVE(Graph, CUgraph);
NATIVE(GraphNode, CUgraphNode);
NATIVE(GraphInstance, CUgraphExec);
NATIVE(KernelNode, CUDA_KERNEL_NODE_PARAMS);
NATIVE(ProgrammaticEdge, CUgraphEdgeData);
NATIVE(LaunchAttribute::Id, CUlaunchAttributeID);
NATIVE(LaunchAttribute::Value, CUlaunchAttributeValue);
NATIVE(UserObject, CUuserObject);
NATIVE(Result, CUresult);
NATIVE(CaptureStatus, CUstreamCaptureStatus);
NATIVE(CaptureMode, CUstreamCaptureMode);
NATIVE(MemoryType, CUmemorytype);
NATIVE(PointerAttribute, CUpointer_attribute);
NATIVE(FunctionAttribute, CUfunction_attribute);
NATIVE(PoolAttribute, CUmemPool_attribute);
NATIVE(DeviceAttribute, CUdevice_attribute);
NATIVE(ResourceType, CUdevResourceType);
NATIVE(PoolProperties, CUmemPoolProps);
NATIVE(PoolAccess, CUmemAccessDesc);
NATIVE(DeviceResource, CUdevResource);
NATIVE(LaunchAttribute, CUlaunchAttribute);
NATIVE(LaunchConfig, CUlaunchConfig);
NATIVE(EncodedMap::Type, CUtensorMapDataType);
NATIVE(EncodedMap::Interleave, CUtensorMapInterleave);
NATIVE(EncodedMap::Swizzle, CUtensorMapSwizzle);
NATIVE(EncodedMap::Promotion, CUtensorMapL2promotion);
NATIVE(EncodedMap::Fill, CUtensorMapFloatOOBfill);
NATIVE(NvrtcProgram, nvrtcProgram);

// CUDA 12 asks for less alignment than 13.
static_assert(sizeof(EncodedMap) == sizeof(CUtensorMap) && alignof(EncodedMap) >= alignof(CUtensorMap));
template <>
struct Native<EncodedMap> : std::type_identity<CUtensorMap> {};

/// The same type; or a pointer for a CUdeviceptr or for an output that we never ask for; or another name of 64 bits.
template <class Ours, class Theirs>
constexpr bool kPassesAs = std::is_same_v<NativeType<Ours>, Theirs> ||
                           (std::is_same_v<Ours, void*> && std::is_same_v<Theirs, const CUgraphNode**>) ||
                           (std::is_convertible_v<Ours, const void*> && std::is_same_v<Theirs, CUdeviceptr>) ||
                           ((std::is_same_v<Ours, void**> ||
                             std::is_same_v<Ours, uint64_t*>)&&std::is_same_v<Theirs, CUdeviceptr*>);

template <class Status, class... Ours, class... Theirs>
constexpr bool same_parameters(int (* /*ours*/)(Ours...), Status (* /*theirs*/)(Theirs...)) {
  return sizeof(Status) == sizeof(int) && (kPassesAs<Ours, Theirs> && ...);
}

#define SAME_VALUE(ours, theirs) CHECK(static_cast<int64_t>(ours) == static_cast<int64_t>(theirs))
#define SAME_PLACE(Ours, ours, theirs) CHECK(offsetof(Ours, ours) == offsetof(NativeType<Ours>, theirs))

TEST_CASE("cuda abi: functions have the toolkit's parameters") {
#define COMPARE_DRIVER(name, version, ...) \
  CHECK_MESSAGE(same_parameters(static_cast<int (*)(__VA_ARGS__)>(nullptr), PFN_##name##_v##version{}), #name);
#define COMPARE_NVRTC(name, ...) \
  CHECK_MESSAGE(same_parameters(static_cast<int (*)(__VA_ARGS__)>(nullptr), decltype(&name){}), #name);
  ONEPASS_DRIVER_FUNCTIONS(COMPARE_DRIVER)
  ONEPASS_OPTIONAL_DRIVER_FUNCTIONS(COMPARE_DRIVER)
  ONEPASS_NVRTC_FUNCTIONS(COMPARE_NVRTC)
}

TEST_CASE("cuda abi: structs have the toolkit's layout") {
  SAME_PLACE(PoolProperties, allocation_type, allocType);
  SAME_PLACE(PoolProperties, handle_types, handleTypes);
  SAME_PLACE(PoolProperties, location_type, location.type);
  SAME_PLACE(PoolProperties, device, location.id);
  SAME_PLACE(PoolAccess, location_type, location.type);
  SAME_PLACE(PoolAccess, device, location.id);
  SAME_PLACE(PoolAccess, flags, flags);
  SAME_PLACE(DeviceResource, multiprocessors, sm.smCount);
  SAME_PLACE(LaunchAttribute, id, id);
  SAME_PLACE(LaunchAttribute, value, value);
  SAME_PLACE(KernelNode, grid, gridDimX);
  SAME_PLACE(KernelNode, block, blockDimX);
  SAME_PLACE(KernelNode, dynamic_shared_bytes, sharedMemBytes);
  SAME_PLACE(KernelNode, parameters, kernelParams);
  SAME_PLACE(ProgrammaticEdge, from_port, from_port);
  SAME_PLACE(ProgrammaticEdge, type, type);
  SAME_PLACE(LaunchConfig, grid, gridDimX);
  SAME_PLACE(LaunchConfig, block, blockDimX);
  SAME_PLACE(LaunchConfig, dynamic_shared_bytes, sharedMemBytes);
  SAME_PLACE(LaunchConfig, stream, hStream);
  SAME_PLACE(LaunchConfig, attributes, attrs);
  SAME_PLACE(LaunchConfig, attribute_count, numAttrs);
}

TEST_CASE("cuda abi: constants have the toolkit's values") {
  CHECK(kLegacyStream == reinterpret_cast<uintptr_t>(CU_STREAM_LEGACY));
  CHECK(kPerThreadStream == reinterpret_cast<uintptr_t>(CU_STREAM_PER_THREAD));
  SAME_VALUE(kStreamNonBlocking, CU_STREAM_NON_BLOCKING);
  SAME_VALUE(kEventDisableTiming, CU_EVENT_DISABLE_TIMING);
  SAME_VALUE(kEventWaitExternal, CU_EVENT_WAIT_EXTERNAL);
  SAME_VALUE(kHostAllocDeviceMap, CU_MEMHOSTALLOC_DEVICEMAP);
  SAME_VALUE(kUserObjectNoDestructorSync, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  SAME_VALUE(kGraphUserObjectMove, CU_GRAPH_USER_OBJECT_MOVE);
  SAME_VALUE(Result::Success, CUDA_SUCCESS);
  SAME_VALUE(Result::OutOfMemory, CUDA_ERROR_OUT_OF_MEMORY);
  SAME_VALUE(Result::NotInitialized, CUDA_ERROR_NOT_INITIALIZED);
  SAME_VALUE(Result::NotReady, CUDA_ERROR_NOT_READY);
  SAME_VALUE(CaptureStatus::None, CU_STREAM_CAPTURE_STATUS_NONE);
  SAME_VALUE(CaptureStatus::Active, CU_STREAM_CAPTURE_STATUS_ACTIVE);
  SAME_VALUE(CaptureStatus::Invalidated, CU_STREAM_CAPTURE_STATUS_INVALIDATED);
  SAME_VALUE(CaptureMode::Global, CU_STREAM_CAPTURE_MODE_GLOBAL);
  SAME_VALUE(CaptureMode::ThreadLocal, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  SAME_VALUE(CaptureMode::Relaxed, CU_STREAM_CAPTURE_MODE_RELAXED);
  SAME_VALUE(MemoryType::Host, CU_MEMORYTYPE_HOST);
  SAME_VALUE(MemoryType::Device, CU_MEMORYTYPE_DEVICE);
  SAME_VALUE(PointerAttribute::MemoryType, CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
  SAME_VALUE(PointerAttribute::DevicePointer, CU_POINTER_ATTRIBUTE_DEVICE_POINTER);
  SAME_VALUE(PointerAttribute::IsManaged, CU_POINTER_ATTRIBUTE_IS_MANAGED);
  SAME_VALUE(PointerAttribute::DeviceOrdinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
  SAME_VALUE(FunctionAttribute::MaxDynamicSharedBytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  SAME_VALUE(FunctionAttribute::NonPortableClusterSizeAllowed, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED);
  SAME_VALUE(PoolAttribute::ReleaseThreshold, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
  SAME_VALUE(ResourceType::Multiprocessors, CU_DEV_RESOURCE_TYPE_SM);
  SAME_VALUE(DeviceAttribute::MaxThreadsPerBlock, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  SAME_VALUE(DeviceAttribute::MaxSharedBytesPerBlock, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
  SAME_VALUE(DeviceAttribute::Multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  SAME_VALUE(DeviceAttribute::MaxThreadsPerMultiprocessor, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
  SAME_VALUE(DeviceAttribute::ComputeCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  SAME_VALUE(DeviceAttribute::ComputeCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  SAME_VALUE(DeviceAttribute::MaxRegistersPerMultiprocessor, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR);
  SAME_VALUE(DeviceAttribute::MaxSharedBytesPerBlockOptIn, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  SAME_VALUE(DeviceAttribute::SingleToDoubleRatio, CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO);
  SAME_VALUE(DeviceAttribute::MemoryPoolsSupported, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED);
  SAME_VALUE(DeviceAttribute::ClusterLaunch, CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH);
  SAME_VALUE(LaunchAttribute::Id::Cooperative, CU_LAUNCH_ATTRIBUTE_COOPERATIVE);
  SAME_VALUE(LaunchAttribute::Id::ClusterDimension, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
  SAME_VALUE(EncodedMap::Type::UInt16, CU_TENSOR_MAP_DATA_TYPE_UINT16);
  SAME_VALUE(EncodedMap::Interleave::None, CU_TENSOR_MAP_INTERLEAVE_NONE);
  SAME_VALUE(EncodedMap::Swizzle::Bytes128, CU_TENSOR_MAP_SWIZZLE_128B);
  SAME_VALUE(EncodedMap::Promotion::Bytes128, CU_TENSOR_MAP_L2_PROMOTION_L2_128B);
  SAME_VALUE(EncodedMap::Fill::Zeros, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  SAME_VALUE(PoolProperties().allocation_type, CU_MEM_ALLOCATION_TYPE_PINNED);
  SAME_VALUE(PoolProperties().handle_types, CU_MEM_HANDLE_TYPE_NONE);
  SAME_VALUE(PoolProperties().location_type, CU_MEM_LOCATION_TYPE_DEVICE);
  SAME_VALUE(PoolAccess().location_type, CU_MEM_LOCATION_TYPE_DEVICE);
  SAME_VALUE(PoolAccess().flags, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
  SAME_VALUE(ProgrammaticEdge().from_port, CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC);
  SAME_VALUE(ProgrammaticEdge().type, CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC);
  SAME_VALUE(0, NVRTC_SUCCESS);
}

#else

TEST_CASE("cuda abi: needs the headers of the CUDA toolkit, 12.5 or later" * doctest::skip()) {
  FAIL("they were not found; set CUDA_HOME");
}

#endif

}  // namespace
}  // namespace onepass::cuda
