#include "device/cuda/gpu.h"

#include <absl/cleanup/cleanup.h>

#include "device/cuda.h"
#include "uop/fail.h"

namespace onepass {
namespace cuda {
namespace {

constexpr int kOldestSm = 80;
constexpr int kLargestCluster = 16;

int device_of(int index) {
  int device = 0;
  check(driver().cuDeviceGet(&device, index), "open the device");
  return device;
}

int attribute_of(int index, DeviceAttribute attribute) {
  int value = 0;
  check(driver().cuDeviceGetAttribute(&value, attribute, device_of(index)), "query the device");
  return value;
}

int device_count() {
  int count = 0;
  check(driver().cuDeviceGetCount(&count), "count the GPUs");
  return count;
}

/// The largest cluster that launches in the current context even if each of its blocks takes a whole multiprocessor.
int largest_cluster(int index) {
  if (attribute_of(index, DeviceAttribute::ClusterLaunch) == 0) return 1;
  // The driver answers only about a given kernel. It can compile this one itself, unless its JIT is turned off.
  constexpr const char* kProbe = ".version 7.8\n.target sm_90\n.address_size 64\n.visible .entry probe() { ret; }\n";
  const Driver& cu = driver();
  Module module = nullptr;
  if (cu.cuModuleLoadData(&module, kProbe) != Result::Success) return kPortableCluster;
  const absl::Cleanup unload = [&] { cu.cuModuleUnload(module); };
  Function probe = nullptr;
  check(cu.cuModuleGetFunction(&probe, module, "probe"), "load a kernel");
  const int shared_bytes = attribute_of(index, DeviceAttribute::MaxSharedBytesPerBlockOptIn);
  check(cu.cuFuncSetAttribute(probe, FunctionAttribute::MaxDynamicSharedBytes, shared_bytes), "configure a kernel");
  cu.cuFuncSetAttribute(probe, FunctionAttribute::NonPortableClusterSizeAllowed, 1);

  for (int blocks = kLargestCluster; blocks > 1; blocks /= 2) {
    const LaunchAttribute cluster = {LaunchAttribute::Id::ClusterDimension, {blocks, 1, 1}};
    const LaunchConfig config = {.grid = {static_cast<unsigned>(blocks), 1, 1},
                                 .block = {1024, 1, 1},
                                 .dynamic_shared_bytes = static_cast<unsigned>(shared_bytes),
                                 .attributes = &cluster,
                                 .attribute_count = 1};
    int clusters = 0;
    if (cu.cuOccupancyMaxActiveClusters(&clusters, probe, &config) == Result::Success && clusters > 0) return blocks;
  }
  return 1;
}

}  // namespace

Gpu Gpu::find(int index) {
  const Driver& cu = driver();
  const int count = device_count();
  if (index < 0 || index >= count) fail("there is no cuda:", index, "; the number of visible GPUs is ", count);

  std::array<char, 256> name = {};
  check(cu.cuDeviceGetName(name.data(), name.size() - 1, device_of(index)), "query the device");
  const int sm = 10 * attribute_of(index, DeviceAttribute::ComputeCapabilityMajor) +
                 attribute_of(index, DeviceAttribute::ComputeCapabilityMinor);
  if (sm < kOldestSm) {
    fail("cuda:", index, ": ", name.data(), " is sm_", sm, "; use a GPU of sm_", kOldestSm, " or newer, or the cpu");
  }
  if (attribute_of(index, DeviceAttribute::MemoryPoolsSupported) == 0) {
    fail("cuda:", index, ": the driver offers no stream-ordered memory on ", name.data(),
         "; use another GPU or the cpu");
  }
  return {index, name.data(), sm};
}

Context Gpu::primary_context() const {
  Context context = nullptr;
  check(driver().cuDevicePrimaryCtxRetain(&context, device_of(index)), "start the device");
  return context;
}

int Gpu::multiprocessors(Context context) const {
  const Driver& cu = driver();
  const int all = attribute_of(index, DeviceAttribute::Multiprocessors);
  DeviceResource share;
  const bool known = cu.cuCtxGetDevResource != nullptr &&
                     cu.cuCtxGetDevResource(context, &share, ResourceType::Multiprocessors) == Result::Success;
  return known ? std::min(all, static_cast<int>(share.multiprocessors)) : all;
}

std::vector<int> Gpu::peers() const {
  std::vector<int> found;
  for (int other = 0; other < device_count(); ++other) {
    int reaches = 0;
    if (other != index) driver().cuDeviceCanAccessPeer(&reaches, device_of(other), device_of(index));
    if (reaches != 0) found.push_back(other);
  }
  return found;
}

DeviceLimits Gpu::limits(Context context) const {
  const ContextScope scope(context);
  const BesideCapture beside;
  return {.multiprocessors = multiprocessors(context),
          .threads_per_block = attribute_of(index, DeviceAttribute::MaxThreadsPerBlock),
          .threads_per_multiprocessor = attribute_of(index, DeviceAttribute::MaxThreadsPerMultiprocessor),
          .registers_per_multiprocessor = attribute_of(index, DeviceAttribute::MaxRegistersPerMultiprocessor),
          .shared_bytes_per_block = attribute_of(index, DeviceAttribute::MaxSharedBytesPerBlock),
          .shared_bytes_on_request = attribute_of(index, DeviceAttribute::MaxSharedBytesPerBlockOptIn),
          .blocks_per_cluster = largest_cluster(index),
          .fast_float64 = attribute_of(index, DeviceAttribute::SingleToDoubleRatio) <= 2,
          .warpgroups = sm == 90};
}

}  // namespace cuda

bool cuda_available() {
  static const bool available = [] {
    try {
      cuda::Gpu::find(0);
      return true;
    } catch (const Error&) {
      return false;
    }
  }();
  return available;
}

}  // namespace onepass
