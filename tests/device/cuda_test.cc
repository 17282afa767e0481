#include "device/cuda.h"

#include <absl/strings/str_cat.h>
#include <doctest/doctest.h>

#include <chrono>
#include <thread>

#include "device/cuda/cuda_runtime.h"
#include "device/cuda/nvrtc.h"
#include "tests/support/cuda_host.h"
#include "tests/support/process.h"
#include "uop/error.h"

namespace onepass {
namespace {

using doctest::Contains;
using testing::call_cuda;
using testing::HostGraph;
using testing::HostStream;
using Buffer = std::shared_ptr<Memory>;

constexpr Device kGpu = Device::cuda();
constexpr int kThreads = 128;
constexpr int kCount = 4 * kThreads;
/// In nanoseconds. Far longer than the host takes to queue whatever comes next.
constexpr Bits kSlow = 100'000'000;

/// out = in + addend, read and written only after a delay.
const char* const kAdd = R"(
extern "C" __global__ void __launch_bounds__(128) add(int* out, const int* in, signed char addend, long long delay) {
  long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now) :: "memory"); while (now - start < delay);
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = in[i] + addend;
})";

Runtime& gpu() { return runtime_of(kGpu); }

std::unique_ptr<Executable> load_add() {
  static const std::string kBinary = gpu().compile(kAdd);
  const auto global = [](arg::Global::Use use) {
    return UOp(Op::DefineGlobal, DType::Int32, {}, {}, arg::Global{use, 0});
  };
  const UOp scalar(Op::DefineVar, DType::Int64, {}, {}, arg::Var{arg::Var::Role::Scalar, 0});
  return gpu().load({.name = "add",
                     .launch = {.threads = kThreads},
                     .params = {global(arg::Global::Use::Write), global(arg::Global::Use::Read), scalar, scalar}},
                    kBinary);
}

Executable& add_kernel() {
  static Executable* const kKernel = load_add().release();
  return *kKernel;
}

Buffer add(const Buffer& in, int64_t addend, Bits delay = 0, Executable& kernel = add_kernel()) {
  Buffer out = gpu().allocate(in->bytes());
  kernel.launch(
      kCount / kThreads,
      std::array<Argument, 4>{{{out.get()}, {in.get()}, {.value = static_cast<Bits>(addend)}, {.value = delay}}});
  return out;
}

void fill(Memory& memory, int value) { gpu().upload(memory, std::vector<int>(memory.bytes() / 4, value).data()); }

Buffer filled(int value, size_t bytes = kCount * sizeof(int)) {
  Buffer memory = gpu().allocate(bytes);
  fill(*memory, value);
  return memory;
}

/// The value of the first kCount elements, or -1 if they differ.
int value_of(const Buffer& memory) {
  std::vector<int> values(memory->bytes() / 4);
  gpu().download(values.data(), *memory);
  return std::count(values.begin(), values.begin() + kCount, values[0]) == kCount ? values[0] : -1;
}

double seconds_of(absl::FunctionRef<void()> work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

TEST_CASE("nvrtc: compiles for any architecture without a GPU" * doctest::skip(!cuda::nvrtc_available())) {
  std::string log;
  const std::string ampere = cuda::compile_cubin(kAdd, 80, &log);
  CHECK(ampere.starts_with("\177ELF"));
  CHECK(log.find("registers") != std::string::npos);
  CHECK(cuda::compile_cubin(kAdd, 90) != ampere);
  CHECK(cuda::nvrtc_identity(80) != cuda::nvrtc_identity(90));
  CHECK_THROWS_WITH_AS(cuda::compile_cubin("int x = undeclared;", 90), Contains("undeclared"), Error);
  CHECK_THROWS_WITH_AS(cuda::compile_cubin(kAdd, 990), Contains("sm_990"), Error);
}

TEST_CASE("cuda: without a driver, asking for it says what to install" * doctest::skip(cuda::driver_version() != 0)) {
  CHECK_FALSE(cuda_available());
  CHECK_THROWS_WITH_AS(gpu(), Contains("install an NVIDIA driver"), Error);
  const StreamGuard harmless(Device::cpu(), nullptr);
  CHECK(current_stream(Device::cpu()) == 1);
}

TEST_SUITE("cuda runtime" * doctest::skip(!cuda_available())) {
  TEST_CASE("runtime: memory is copied, cleared and counted [cuda]") {
    const int64_t before = live_bytes();
    {
      const Buffer a = add(filled(10), -3);
      const Buffer b = gpu().allocate(a->bytes());
      gpu().copy(*b, *a);
      gpu().zero(*a);
      gpu().zero(*gpu().allocate(0));
      CHECK(value_of(a) == 0);
      CHECK(value_of(b) == 7);
      CHECK(live_bytes() == before + 2 * static_cast<int64_t>(a->bytes()));
      CHECK(gpu().time([&] { add(a, 0, kSlow); }) == doctest::Approx(0.1).epsilon(0.05));
    }
    CHECK(live_bytes() == before);
  }

  TEST_CASE("runtime: running out of memory leaves all else intact [cuda]") {
    const Buffer kept = filled(5);
    CHECK_THROWS_WITH_AS(gpu().allocate(size_t{1} << 50), Contains("out of memory"), Error);
    std::vector<Buffer> hoard;
    const auto exhaust = [&] {
      while (true) hoard.push_back(gpu().allocate(size_t{4} << 30));
    };
    CHECK_THROWS_WITH_AS(exhaust(), Contains("out of memory"), Error);
    const size_t count = hoard.size();
    hoard.clear();
    CHECK(gpu().allocate(count / 2 * (size_t{4} << 30))->data() != nullptr);
    CHECK(value_of(add(kept, 1)) == 6);
  }

  TEST_CASE("runtime: the largest cluster and cooperative launches [cuda]") {
    const int cluster = gpu().limits().blocks_per_cluster;
    MESSAGE(gpu().name(), " has clusters of ", cluster);
    const auto load = [](LaunchShape launch, const std::string& attribute, const std::string& body) {
      const std::string source = absl::StrCat("extern \"C\" __global__ void ", attribute, " k(int* out) {", body, "}");
      return gpu().load({.name = "k", .launch = launch}, gpu().compile(source));
    };

    const Buffer out = filled(0);
    const std::array<Argument, 1> arguments = {{{out.get()}}};
    const auto cooperative = load({.threads = kCount, .cooperative = true}, "", "atomicAdd(out + threadIdx.x, 1);");
    cooperative->launch(gpu().limits().multiprocessors, arguments);
    CHECK(value_of(out) == gpu().limits().multiprocessors);
    CHECK_THROWS_AS(cooperative->launch(1'000'000, arguments), Error);
    if (cluster == 1) return;
    load({.threads = 1024, .cluster = cluster}, absl::StrCat("__cluster_dims__(", cluster, ")"),
         R"(int n; asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(n)); out[threadIdx.x / 2] = n;)")
        ->launch(cluster, arguments);
    CHECK(value_of(out) == cluster);
  }

  TEST_CASE("runtime: any thread may use it, and keeps its own context [cuda]") {
    Buffer result;
    cuda::Context context = nullptr;
    std::thread([&] {
      result = add(filled(1), 1);
      cuda::driver().cuCtxGetCurrent(&context);
    }).join();
    CHECK(context == nullptr);
    CHECK(value_of(result) == 2);
    std::thread([&] { result.reset(); }).join();

    std::thread([&] {
      const StreamGuard guard(kGpu, cuda::kPerThreadStream);
      result = add(filled(3), 1, kSlow);
    }).join();
    const StreamGuard guard(kGpu, cuda::kPerThreadStream);
    CHECK(value_of(add(result, 1)) == 5);
  }

  TEST_CASE("runtime: a forked child gets an error, not a hang [cuda]") {
    Buffer inherited = filled(1);
    const testing::Child child([&] {
      inherited.reset();
      try {
        gpu().allocate(4);
      } catch (const Error& error) {
        return std::string(error.what()).find("spawn") != std::string::npos ? 0 : 1;
      }
      return 2;
    });
    CHECK(child.result() == 0);
    CHECK(value_of(inherited) == 1);
  }

  TEST_CASE("runtime: borrowed memory is checked, and its owner outlives the work [cuda]") {
    std::vector<int> on_host(kCount);
    CHECK_THROWS_WITH_AS(gpu().borrow(on_host.data(), 4, nullptr), Contains("not on a GPU"), Error);
    Buffer owner = filled(8);
    const std::weak_ptr<Memory> watch = owner;
    Buffer borrowed = gpu().borrow(owner->data(), owner->bytes(), owner);
    owner.reset();
    const Buffer result = add(borrowed, 1, kSlow);
    borrowed.reset();
    CHECK_FALSE(watch.expired());
    gpu().synchronize();
    CHECK(watch.expired());
    CHECK(value_of(result) == 9);
  }

  TEST_CASE("runtime: work follows its memory from stream to stream without blocking the host [cuda]") {
    const HostStream second;
    const Buffer input = add(filled(0), 1);
    gpu().synchronize();
    Buffer result;
    const double seconds = seconds_of([&] {
      {
        const HostStream first;  // Destroyed with its work still queued.
        const StreamGuard guard(kGpu, first.handle());
        CHECK(current_stream(kGpu) == reinterpret_cast<uintptr_t>(first.handle()));
        result = add(input, 2, kSlow);
      }
      const StreamGuard guard(kGpu, second.handle());
      result = add(result, 4, kSlow);
      gpu().zero(*input);
    });
    CHECK(seconds < 0.1);
    CHECK(current_stream(kGpu) == 1);
    CHECK(value_of(result) == 7);
  }

  TEST_CASE("runtime: memory is not overwritten or reused while another stream reads it [cuda]") {
    const HostStream side;
    for (const size_t bytes : {kCount * sizeof(int), size_t{32} << 20}) {
      for (const bool drop : {false, true}) {
        Buffer input = filled(20, bytes);
        Buffer result;
        {
          const StreamGuard guard(kGpu, side.handle());
          result = add(input, 1, kSlow);
        }
        if (drop) {
          input.reset();
          input = gpu().allocate(bytes);
        }
        gpu().zero(*input);
        CHECK(value_of(result) == 21);
      }
    }
  }

  TEST_CASE("runtime: a caller's stream can wait for memory [cuda]") {
    const HostStream consumer;
    const Buffer result = add(filled(30), 1, kSlow);
    const cuda::Loan loan(kGpu, result, reinterpret_cast<uintptr_t>(consumer.handle()), nullptr);
    int first = 0;
    call_cuda("cuMemcpyDtoHAsync", 3020, &first, result->data(), sizeof first, consumer.handle());
    consumer.finish();
    CHECK(first == 31);
  }

  TEST_CASE("runtime: lent memory is not reused while the borrower's stream reads it [cuda]") {
    for (const size_t bytes : {kCount * sizeof(int), size_t{32} << 20}) {
      for (const bool has_owner : {false, true}) {
        const Buffer seen = filled(0);
        gpu().synchronize();
        {
          const auto consumer = std::make_shared<HostStream>();
          const auto handle = reinterpret_cast<uintptr_t>(consumer->handle());
          const Buffer lent = filled(50, bytes);
          const cuda::Loan loan(kGpu, lent, handle, has_owner ? consumer : nullptr);
          const auto sleep = +[](void*) { std::this_thread::sleep_for(std::chrono::nanoseconds(kSlow)); };
          call_cuda("cuLaunchHostFunc", 10000, consumer->handle(), sleep, nullptr);
          call_cuda("cuMemcpyAsync", 4000, seen->data(), lent->data(), seen->bytes(), consumer->handle());
        }
        std::array<Buffer, 4> later;
        for (Buffer& block : later) gpu().zero(*(block = gpu().allocate(bytes)));
        call_cuda("cuCtxSynchronize", 2000);
        CHECK(value_of(seen) == 50);
      }
    }
  }

  TEST_CASE("runtime: a captured graph replays with its memory and kernels intact [cuda]") {
    for (const bool blocking : {false, true}) {
      CAPTURE(blocking);
      const HostStream stream(blocking);
      const Buffer input = filled(0);
      Buffer constant = add(filled(99), 1, kSlow);  // Still being computed, on another stream, during the capture.
      Buffer large = gpu().allocate(size_t{64} << 20);
      Buffer from_input;
      Buffer from_constant;
      Buffer from_upload;
      const StreamGuard guard(kGpu, stream.handle());
      const HostGraph graph(stream, [&] {
        from_input = add(add(add(input, 1), 1), 1, 0, *load_add());
        from_constant = add(constant, 1);
        from_upload = add(filled(40), 2);
        constant.reset();
        large.reset();
        CHECK_THROWS_WITH_AS(value_of(from_input), Contains("capture"), Error);
        CHECK_THROWS_WITH_AS(gpu().synchronize(), Contains("capture"), Error);
      });
      for (int round = 0; round < 3; ++round) {
        std::vector<Buffer> clutter(40);
        for (Buffer& block : clutter) block = filled(-7);
        fill(*input, 10 * round);
        graph.replay();
        CHECK(value_of(from_input) == 10 * round + 3);
        CHECK(value_of(from_constant) == 101);
        CHECK(value_of(from_upload) == 42);
        for (const Buffer& block : clutter) CHECK(value_of(block) == -7);
      }
    }
  }

  TEST_CASE("runtime: a graph holds its memory only while it lives, and results outlive it [cuda]") {
    const HostStream stream;
    const StreamGuard guard(kGpu, stream.handle());
    Buffer owner = filled(1);
    const std::weak_ptr<Memory> watch = owner;
    Buffer result;
    {
      const HostGraph graph(stream, [&] { result = add(gpu().borrow(owner->data(), owner->bytes(), owner), 1); });
      owner.reset();
      graph.replay();
      gpu().synchronize();
      CHECK_FALSE(watch.expired());
    }
    for (int tries = 0; tries < 200 && !watch.expired(); ++tries) {  // CUDA tells us on a thread of its own.
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      gpu().synchronize();
    }
    CHECK(watch.expired());
    const Buffer clutter = filled(-7);
    CHECK(value_of(result) == 2);
  }

  TEST_CASE("runtime: allocating, launching and freeing cost little more than a bare launch [cuda]") {
    constexpr int kCalls = 200;  // Few enough not to fill the queue.
    const Buffer input = filled(0);
    add(input, 0);
    void* module = nullptr;
    cuda::Function function = nullptr;
    call_cuda("cuModuleLoadData", 2000, &module, gpu().compile(kAdd).data());
    call_cuda("cuModuleGetFunction", 2000, &function, module, "add");
    void* data = input->data();
    Bits zero = 0;
    std::array<void*, 4> arguments = {&data, &data, &zero, &zero};
    const cuda::LaunchConfig config = {.grid = {kCount / kThreads, 1, 1}, .block = {kThreads, 1, 1}};
    const auto best_of = [](absl::FunctionRef<void()> call) {
      double best = 1;
      for (int round = 0; round < 20; ++round) {
        best = std::min(best, seconds_of([&] {
                                for (int i = 0; i < kCalls; ++i) call();
                              }) / kCalls);
        gpu().synchronize();
      }
      return best * 1e6;
    };
    const double ours = best_of([&] { add(input, 0); });
    const cuda::ContextScope scope(cuda::Gpu::find(0).primary_context());
    const double bare = best_of([&] { cuda::driver().cuLaunchKernelEx(&config, function, arguments.data(), nullptr); });
    MESSAGE("microseconds a call: ", ours, ", against ", bare, " for a bare launch");
    CHECK(ours < 2 * bare);
  }
}

}  // namespace
}  // namespace onepass
