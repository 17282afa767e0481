#include "bench/overheads.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_format.h>

#include <chrono>
#include <filesystem>

#include "bench/child.h"
#include "bench/stopwatch.h"
#include "device/cuda/gpu.h"
#include "engine/kernel_cache.h"
#include "uop/fail.h"

namespace onepass::bench {
namespace {

using nlohmann::json;

double wall_seconds(absl::FunctionRef<void()> work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// A tensor of zeros that took no kernel to make.
Tensor cleared(const Shape& shape, DType dtype) {
  Runtime& runtime = runtime_of(default_device());
  const std::shared_ptr<Memory> memory = runtime.allocate(fused::Input{shape, dtype}.bytes());
  runtime.zero(*memory);
  return from_blob(memory->data(), shape, dtype, default_device(), {.owner = memory});
}

/// The host's time for one of many calls in a row, which are too few to fill the device's queue.
double microseconds_per_call(absl::FunctionRef<void()> call) {
  constexpr int kCalls = 200;
  std::vector<double> batches(101);
  for (double& seconds : batches) {
    seconds = wall_seconds([&] {
      for (int i = 0; i < kCalls; ++i) call();
    });
    synchronize();
  }
  return 1e6 * median(batches) / kCalls;
}

/// The same for cuLaunchKernel, on an empty kernel with two arguments.
double bare_launch_microseconds(Device device) {
  const std::string binary = runtime_of(device).compile("extern \"C\" __global__ void nothing(void*, void*) {}");
  const cuda::ContextScope scope(cuda::Gpu::find(device.index).primary_context());
  cuda::Module module = nullptr;
  cuda::Function function = nullptr;
  cuda::check(cuda::driver().cuModuleLoadData(&module, binary.data()), "load a kernel");
  cuda::check(cuda::driver().cuModuleGetFunction(&function, module, "nothing"), "find a kernel in its module");
  using Launch = cuda::Result (*)(cuda::Function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                                  cuda::StreamHandle, void**, void**);
  const auto launch = reinterpret_cast<Launch>(cuda::driver_function("cuLaunchKernel", 4000));
  void* null = nullptr;
  std::array<void*, 2> arguments = {&null, &null};
  return microseconds_per_call([&] {
    cuda::check(launch(function, 1, 1, 1, 32, 1, 1, 0, nullptr, arguments.data(), nullptr), "launch a kernel");
  });
}

void print_warm_calls() {
  const Device device = default_device();
  absl::PrintF("Host time of a warm call on %s, graph building included; x is bf16[4,256]\n",
               runtime_of(device).name());
  const double bare = device.kind == Device::Kind::Cuda ? bare_launch_microseconds(device) : 0;
  if (bare > 0) absl::PrintF("%-52s %7.2f us\n", "bare cuLaunchKernel", bare);
  const auto print = [&](const char* label, absl::FunctionRef<void()> call) {
    const double microseconds = microseconds_per_call(call);
    absl::PrintF("%-52s %7.2f us%s\n", label, microseconds,
                 bare > 0 ? absl::StrFormat(", %.2f times that", microseconds / bare) : "");
  };
  const Tensor x = cleared({4, 256}, DType::BFloat16);
  const ops::SumFwdOp sum_rows({.dim = -1});
  print("sum(x, -1)", [&] { realize(sum(x, -1)); });
  print("SumFwdOp", [&] { realize(sum_rows(x)); });
  print("softmax(x * 0.125, -1)", [&] { realize(softmax(x * 0.125, -1)); });
}

struct FirstCall {
  double milliseconds = 0;
  double compiling = 0;  ///< The milliseconds of those inside the compiler, if there was one kernel.
  int64_t compiles = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FirstCall, milliseconds, compiling, compiles)

FirstCall first_call(const fused::Problem& problem) {
  Tensors inputs;
  for (const fused::Input& input : problem.inputs) inputs.push_back(cleared(input.shape, input.dtype));
  synchronize();
  const int64_t compiles = engine::compile_count();
  const double compiling = engine::compile_seconds();
  const double seconds = wall_seconds([&] { realize(problem.run(inputs)); });
  return {1e3 * seconds, 1e3 * (engine::compile_seconds() - compiling), engine::compile_count() - compiles};
}

void in_new_process(const std::string& cache, const std::function<void(const Channel&)>& body, const Channel& receive) {
  const auto with_cache = [&](const Channel& parent) {
    setenv("ONEPASS_CACHE_DIR", cache.c_str(), 1);
    body(parent);
  };
  if (const std::string death = run_child(with_cache, receive); !death.empty()) fail("the benchmark died: ", death);
}

/// The first call of each problem in a new process. `note` hears of each as it ends.
std::vector<FirstCall> first_calls(const std::vector<Workload>& workloads, const std::string& cache,
                                   absl::FunctionRef<void(const Workload&, const FirstCall&)> note) {
  std::vector<FirstCall> calls;
  in_new_process(
      cache,
      [&](const Channel& parent) {
        for (const Workload& workload : workloads) parent(first_call(workload.problem));
      },
      [&](const json& message) {
        calls.push_back(message);
        note(workloads[calls.size() - 1], calls.back());
        std::fflush(stdout);
      });
  return calls;
}

void print_median(const char* label, const std::vector<double>& values) {
  if (values.empty()) return;
  absl::PrintF("%-52s %7.2f ms (the most: %.2f; %d workloads)\n", label, median(values), std::ranges::max(values),
               values.size());
}

void print_first_calls(std::vector<Workload> workloads, const std::string& cache) {
  // The very first also pays for loading the compiler and building the rules, so it is set apart.
  workloads.insert(workloads.begin(),
                   {.name = "(a process's first)", .problem = operator_problem("sum", {3, 5}, DType::Int8, 0, false)});
  absl::PrintF("\nFirst calls with an empty cache, but for those whose kernels an earlier one compiled\n");
  const auto cold = first_calls(workloads, cache, [](const Workload& workload, const FirstCall& call) {
    if (call.compiles == 0) return;
    absl::PrintF("%-52s %7.2f ms, %7.2f compiling\n", workload.name, call.milliseconds, call.compiling);
  });
  const auto warm = first_calls(workloads, cache, [](const Workload& workload, const FirstCall& call) {
    if (call.compiles != 0) fail(workload.name, " was compiled again in spite of the disk cache");
  });

  std::vector<double> empty_cache;
  std::vector<double> outside;
  std::vector<double> warm_cache;
  for (size_t i = 1; i < workloads.size(); ++i) {
    if (cold[i].compiles == 0) continue;
    empty_cache.push_back(cold[i].milliseconds);
    warm_cache.push_back(warm[i].milliseconds);
    if (cold[i].compiles == 1) outside.push_back(cold[i].milliseconds - cold[i].compiling);
  }
  absl::PrintF("\nMedians\n");
  print_median("with an empty cache", empty_cache);
  print_median("  of which outside the compiler", outside);
  print_median("with a warm disk cache", warm_cache);
  absl::PrintF("%-52s %7.2f ms with an empty cache, %.2f with a warm one\n", workloads[0].name, cold[0].milliseconds,
               warm[0].milliseconds);
}

}  // namespace

void report_overheads(const std::vector<Workload>& workloads) {
  std::string cache = std::filesystem::temp_directory_path() / "onepass-bench-XXXXXX";
  if (mkdtemp(cache.data()) == nullptr) fail("cannot make the folder ", cache);
  const absl::Cleanup remove = [&] { std::filesystem::remove_all(cache); };
  in_new_process(
      cache + "/warm", [](const Channel& /*parent*/) { print_warm_calls(); }, nullptr);
  print_first_calls(workloads, cache + "/first");
}

}  // namespace onepass::bench
