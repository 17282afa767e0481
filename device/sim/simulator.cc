#include "device/sim/simulator.h"

#include <algorithm>
#include <chrono>
#include <mutex>

#include "device/accounting.h"
#include "device/sim/grid.h"

namespace onepass {
namespace sim {
namespace {

class Allocation final : public TrackedMemory {
 public:
  explicit Allocation(size_t bytes) : TrackedMemory(bytes), live_(bytes) {}

 private:
  LiveBytes live_;
};

class LoadedKernel final : public Executable {
 public:
  LoadedKernel(Kernel kernel, std::mutex& device) : kernel_(std::move(kernel)), device_(device) {}

  void launch(int64_t blocks, std::span<const Argument> arguments) override {
    const std::scoped_lock lock(device_);
    run_grid(kernel_, blocks, arguments);
  }

 private:
  Kernel kernel_;
  std::mutex& device_;
};

class Simulator final : public Runtime {
 public:
  explicit Simulator(const DeviceLimits& limits) : limits_(limits) {}

  [[nodiscard]] std::string name() const override { return "GPU simulator"; }
  [[nodiscard]] const DeviceLimits& limits() const override { return limits_; }

  std::shared_ptr<Memory> allocate(size_t bytes) override { return std::make_shared<Allocation>(bytes); }
  std::shared_ptr<Memory> borrow(void* data, size_t bytes, std::shared_ptr<void> owner) override {
    return std::make_shared<TrackedMemory>(data, bytes, std::move(owner));
  }

  void upload(Memory& to, const void* from) override {
    const std::scoped_lock lock(mutex_);
    TrackedMemory& target = tracked(to);
    std::copy_n(static_cast<const std::byte*>(from), target.bytes(), target.begin());
    target.mark_all_written();
  }
  void download(void* to, Memory& from) override {
    const std::scoped_lock lock(mutex_);
    std::copy_n(tracked(from).begin(), from.bytes(), static_cast<std::byte*>(to));
  }
  void copy(Memory& to, Memory& from) override {
    if (to.bytes() != from.bytes()) fail("sim: cannot copy ", from.bytes(), " bytes over ", to.bytes());
    upload(to, tracked(from).data());
  }
  void zero(Memory& memory) override {
    const std::scoped_lock lock(mutex_);
    TrackedMemory& target = tracked(memory);
    std::fill_n(target.begin(), target.bytes(), std::byte{0});
    target.mark_all_written();
  }

  std::string toolchain() override { return ""; }
  std::string compile(const std::string& /*source*/) override { return ""; }
  std::unique_ptr<Executable> load(const Program& program, const std::string& /*binary*/) override {
    return std::make_unique<LoadedKernel>(decode_program(program, limits_), mutex_);
  }

  double time(absl::FunctionRef<void()> work) override {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

 private:
  DeviceLimits limits_;
  std::mutex mutex_;  ///< Held by the one piece of work that the device is doing.
};

}  // namespace
}  // namespace sim

std::unique_ptr<Runtime> make_simulator(const DeviceLimits& limits) { return std::make_unique<sim::Simulator>(limits); }

}  // namespace onepass
