#pragma once

#include <absl/functional/function_ref.h>

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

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
  bool is_written = true;  ///< It counts where no parameter of a Program says so.
};

/// A compiled kernel, ready to run.
class Executable {
 public:
  virtual ~Executable() = default;
  virtual void launch(int64_t blocks, std::span<const Argument> arguments) = 0;
};

/// One kernel of a LaunchGraph.
struct GraphLaunch {
  /// `value`, plus the address or the scalar of one of the graph's operands.
  struct Argument {
    int operand;  ///< -1 for none.
    Bits value = 0;
  };

  std::shared_ptr<Executable> kernel;
  int64_t blocks;
  std::vector<Argument> arguments;
};

/// Kernels that are queued in order by one call. One thread at a time may use it, and not under capture.
class LaunchGraph {
 public:
  virtual ~LaunchGraph() = default;
  /// It is the cheaper, the fewer operands differ from those of the last call.
  virtual void launch(std::span<const Argument> operands) = 0;
};

/// How a device can save on launches.
struct Launching {
  bool has_graphs = false;
  bool starts_early = false;  ///< See `Program::early_nodes`.
  size_t table_bytes = 0;     ///< The most that a group of kernels may be given; 0 if there are no groups.
};

/// One device. Its work runs in the order of the calls, and every member may be called from any thread.
class Runtime {
 public:
  /// The most bytes of parameters that CUDA allows, from version 12.1 on.
  static constexpr size_t kLargestTable = 32760;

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
  /// A hint that borrowed memory, which may be new, is about to be written from end to end.
  virtual void will_fill(Memory& /*memory*/) {}
  /// `from` may be reused as soon as this returns.
  virtual void upload(Memory& to, const void* from) = 0;
  /// Waits for the data.
  virtual void download(void* to, Memory& from) = 0;
  virtual void copy(Memory& to, Memory& from) = 0;
  virtual void zero(Memory& memory) = 0;

  /// Everything besides the source that decides what `compile` returns: compiler, version, options and target.
  /// Empty if the device needs no compiler. Throws if the compiler is missing.
  virtual std::string toolchain() = 0;
  /// The kind of machine that can run what `compile` returns. Asking needs no compiler.
  virtual std::string target() { return ""; }
  virtual std::string compile(const std::string& source) = 0;
  virtual std::unique_ptr<Executable> load(const Program& program, const std::string& binary) = 0;

  /// For the calling thread's stream.
  virtual Launching launching() { return {.table_bytes = limits().gpu ? kLargestTable : 0}; }
  /// Only if it `has_graphs`.
  virtual std::unique_ptr<LaunchGraph> join(const std::vector<GraphLaunch>& /*launches*/) { return nullptr; }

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
