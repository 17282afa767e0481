#pragma once

#include <absl/functional/function_ref.h>

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "uop/limits.h"
#include "uop/program.h"

namespace onepass {

/// A range of a device's memory, owned or borrowed. Dropping it is safe while work that uses it is still queued.
class Memory {
 public:
  Memory(void* data, size_t bytes) : data_(data), bytes_(bytes) {}
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  virtual ~Memory() = default;

  [[nodiscard]] void* data() const { return data_; }
  [[nodiscard]] size_t bytes() const { return bytes_; }

  /// Whether another library may write to it at any time.
  [[nodiscard]] bool is_shared() const { return is_borrowed || exports > 0; }

  bool is_borrowed = false;      ///< By a tensor, from a user.
  std::atomic<int> exports = 0;  ///< How many DLPack consumers have it.
  /// Tells the owner of borrowed memory that an Assign has been launched. No lock of ours is held.
  std::function<void()> after_write;

 private:
  void* data_;
  size_t bytes_;
};

/// The value of one of `Program::params`: a memory, or else a scalar.
struct Argument {
  Memory* memory = nullptr;
  Bits value = 0;
};

/// A compiled kernel, ready to run.
class Executable {
 public:
  virtual ~Executable() = default;
  virtual void launch(int64_t blocks, std::span<const Argument> arguments) = 0;
};

/// One device. Its work runs in the order of the calls, and every member may be called from any thread.
class Runtime {
 public:
  virtual ~Runtime() = default;

  /// Such as "NVIDIA H100 80GB HBM3".
  [[nodiscard]] virtual std::string name() const = 0;
  /// Those of the calling thread's stream. Each lives for good, so their addresses tell them apart.
  [[nodiscard]] virtual const DeviceLimits& limits() const = 0;

  /// Uninitialised, and aligned to 16 bytes at least. `bytes` may be 0.
  virtual std::shared_ptr<Memory> allocate(size_t bytes) = 0;
  /// The caller's memory, which `owner` keeps alive if it is not null.
  virtual std::shared_ptr<Memory> borrow(void* data, size_t bytes, std::shared_ptr<void> owner) = 0;
  /// The same for one launch that the calling thread is about to make, with no check of the address.
  virtual std::shared_ptr<Memory> borrow_unchecked(void* data, size_t bytes) { return borrow(data, bytes, nullptr); }
  /// Some of the bytes of `whole`, whose uses count as uses of that.
  virtual std::shared_ptr<Memory> part_of(const std::shared_ptr<Memory>& whole, size_t start, size_t bytes);
  /// `from` may be reused as soon as this returns.
  virtual void upload(Memory& to, const void* from) = 0;
  /// Waits for the data.
  virtual void download(void* to, Memory& from) = 0;
  virtual void copy(Memory& to, Memory& from) = 0;
  virtual void zero(Memory& memory) = 0;

  /// Everything besides the source that decides what `compile` returns: compiler, version, options and target.
  /// Empty if the device needs no compiler.
  virtual std::string toolchain() = 0;
  virtual std::string compile(const std::string& source) = 0;
  virtual std::unique_ptr<Executable> load(const Program& program, const std::string& binary) = 0;

  /// A few zeroed bytes for kernels to write to, which the host reads in place at `data()`.
  virtual std::shared_ptr<Memory> allocate_mapped(size_t bytes);
  /// Whether the work that writes to `mapped` has ended, and no captured graph can run it again. With `wait`, it first
  /// waits for what is queued.
  virtual bool settle(Memory& /*mapped*/, bool /*wait*/) { return true; }
  /// Whether the calling thread's work is being recorded in a graph rather than run.
  virtual bool is_capturing() { return false; }
  /// Waits for the work so far.
  virtual void synchronize() {}
  /// The seconds that the device spends on what `work` queues.
  virtual double time(absl::FunctionRef<void()> work) = 0;
};

/// Starts the device on first use. Throws, saying what to install, if it is not there.
Runtime& runtime_of(Device device);
/// That of a DefaultDeviceScope; else ONEPASS_DEVICE if it is set; else cuda if there is a GPU; else cpu.
Device default_device();

/// While one is alive, `default_device` gives `device` on this thread.
class DefaultDeviceScope {
 public:
  explicit DefaultDeviceScope(Device device);
  DefaultDeviceScope(const DefaultDeviceScope&) = delete;
  DefaultDeviceScope& operator=(const DefaultDeviceScope&) = delete;
  ~DefaultDeviceScope();

 private:
  std::optional<Device> outer_;
};

/// Another simulator, such as one so small that little inputs need clusters and the whole grid.
Device add_simulator(const DeviceLimits& limits);
/// The bytes that `allocate` has handed out, on all devices, and that are still in use.
int64_t live_bytes();

}  // namespace onepass
