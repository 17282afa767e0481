#include "device/runtime.h"

#include <cstdlib>
#include <mutex>
#include <vector>

#include "device/accounting.h"
#include "device/cpu/cpu_runtime.h"
#include "device/cuda.h"
#include "device/cuda/cuda_runtime.h"
#include "device/sim/simulator.h"
#include "uop/fail.h"

namespace onepass {
namespace {

class Simulators {
 public:
  Simulators() { add(DeviceLimits{}); }

  Device add(const DeviceLimits& limits) {
    const std::lock_guard lock(mutex_);
    runtimes_.push_back(make_simulator(limits));
    return {Device::Kind::Sim, static_cast<int>(runtimes_.size()) - 1};
  }

  Runtime& at(Device device) {
    const std::lock_guard lock(mutex_);
    if (device.index < 0 || device.index >= std::ssize(runtimes_))
      fail<ValueError>("there is no ", device.str(), "; use sim");
    return *runtimes_[device.index];
  }

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<Runtime>> runtimes_;
};

// Runtimes are never destroyed: a tensor in static storage may outlive any destructor of ours.
Simulators& simulators() {
  static auto* const instance = new Simulators;
  return *instance;
}

thread_local std::optional<Device> scoped_device;

}  // namespace

std::shared_ptr<Memory> Runtime::allocate_mapped(size_t bytes) {
  const auto block = std::make_shared<std::vector<std::byte>>(bytes);
  return borrow(block->data(), bytes, block);
}

std::shared_ptr<Memory> Runtime::part_of(const std::shared_ptr<Memory>& whole, size_t start, size_t bytes) {
  return bytes == whole->bytes() ? whole : borrow(static_cast<std::byte*>(whole->data()) + start, bytes, whole);
}

Runtime& runtime_of(Device device) {
  if (device.kind == Device::Kind::Cuda) return cuda::runtime(device.index);
  if (device.kind == Device::Kind::Sim) return simulators().at(device);
  if (device.index != 0) fail<ValueError>("there is no ", device.str(), "; use cpu");
  return cpu::runtime();
}

DefaultDeviceScope::DefaultDeviceScope(Device device) : outer_(std::exchange(scoped_device, device)) {}
DefaultDeviceScope::~DefaultDeviceScope() { scoped_device = outer_; }

Device default_device() {
  if (scoped_device) return *scoped_device;
  const char* name = std::getenv("ONEPASS_DEVICE");
  if (name == nullptr || *name == '\0') return cuda_available() ? Device::cuda() : Device::cpu();
  try {
    return Device::parse(name);
  } catch (const Error& error) {
    fail<ValueError>("ONEPASS_DEVICE: ", error.what());
  }
}

Device add_simulator(const DeviceLimits& limits) { return simulators().add(limits); }

int64_t live_bytes() { return LiveBytes::total(); }

}  // namespace onepass
