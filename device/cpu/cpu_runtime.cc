#include "device/cpu/cpu_runtime.h"

#include <chrono>
#include <cstring>

#include "device/cpu/c_compiler.h"
#include "device/cpu/host_memory.h"
#include "device/parallel.h"
#include "uop/float_mode.h"

namespace onepass::cpu {
namespace {

/// Less than this is done before another thread could have woken up for it.
constexpr size_t kBytesPerTask = size_t{64} << 10;

class BorrowedMemory final : public Memory {
 public:
  BorrowedMemory(void* data, size_t bytes, std::shared_ptr<void> owner)
      : Memory(data, bytes), owner_(std::move(owner)) {}

 private:
  std::shared_ptr<void> owner_;
};

class CpuKernel final : public Executable {
 public:
  CpuKernel(const Program& program, const std::string& binary)
      : library_(binary),
        entry_(reinterpret_cast<Entry>(library_.symbol(program.name))),
        phases_(program.launch.phases) {}

  void launch(int64_t blocks, std::span<const Argument> arguments) override {
    absl::InlinedVector<uint64_t, 32> words;
    size_t bytes = 0;
    for (const auto& [memory, value, is_written] : arguments) {
      words.push_back(memory != nullptr ? reinterpret_cast<uintptr_t>(memory->data()) : value);
      if (memory != nullptr) bytes += memory->bytes();
    }
    for (int phase = 0; phase < phases_; ++phase) {
      parallel_blocks(blocks, static_cast<int64_t>(bytes / kBytesPerTask), [&](int64_t first, int64_t end) {
        const DefaultFloatMode mode;
        entry_(words.data(), first, end, phase);
      });
    }
  }

 private:
  using Entry = void (*)(const uint64_t* args, int64_t first_block, int64_t end_block, int phase);

  SharedLibrary library_;
  Entry entry_;
  int phases_;
};

/// The widest vector that has instructions for both floats and integers. GCC compares a wider one lane by lane.
int simd_bytes() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512dq")) return 64;
  if (__builtin_cpu_supports("avx2")) return 32;
#endif
  return 16;
}

DeviceLimits host_limits() {
  DeviceLimits limits = DeviceLimits::cpu();
  limits.vector_bytes = simd_bytes();
  return limits;
}

void move_bytes(void* to, const void* from, size_t bytes) {
  if (bytes != 0) std::memmove(to, from, bytes);
}

class CpuRuntime final : public Runtime {
 public:
  [[nodiscard]] std::string name() const override { return "CPU"; }
  [[nodiscard]] const DeviceLimits& limits() const override { return limits_; }

  std::shared_ptr<Memory> allocate(size_t bytes) override { return allocate_host(bytes); }
  std::shared_ptr<Memory> borrow(void* data, size_t bytes, std::shared_ptr<void> owner) override {
    return std::make_shared<BorrowedMemory>(data, bytes, std::move(owner));
  }
  void will_fill(Memory& memory) override { prefer_huge_pages(memory); }
  void upload(Memory& to, const void* from) override { move_bytes(to.data(), from, to.bytes()); }
  void download(void* to, Memory& from) override { move_bytes(to, from.data(), from.bytes()); }
  void copy(Memory& to, Memory& from) override {
    move_bytes(to.data(), from.data(), std::min(to.bytes(), from.bytes()));
  }
  void zero(Memory& memory) override {
    if (memory.bytes() != 0) std::memset(memory.data(), 0, memory.bytes());
  }

  std::string toolchain() override { return CCompiler::system().identity(); }
  std::string target() override { return cpu_features(); }
  std::string compile(const std::string& source) override { return CCompiler::system().compile(source); }
  std::unique_ptr<Executable> load(const Program& program, const std::string& binary) override {
    return std::make_unique<CpuKernel>(program, binary);
  }

  double time(absl::FunctionRef<void()> work) override {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

 private:
  DeviceLimits limits_ = host_limits();
};

}  // namespace

Runtime& runtime() {
  static auto* const instance = new CpuRuntime;
  return *instance;
}

}  // namespace onepass::cpu
