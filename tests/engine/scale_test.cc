// Many calls, many nodes and many elements.

#include <malloc.h>

#include <ctime>
#include <set>

#include "engine/compile.h"
#include "ops/internal/base.h"
#include "tests/support/cuda_host.h"
#include "tests/support/plans.h"

#ifdef __SANITIZE_ADDRESS__
extern "C" size_t __sanitizer_get_current_allocated_bytes();
#endif

namespace onepass::testing {
namespace {

/// `scripts/test --slow` sets it.
bool slow_tests_wanted() { return std::getenv("ONEPASS_SLOW_TESTS") != nullptr; }

int64_t heap_bytes() {
#ifdef __SANITIZE_ADDRESS__
  return static_cast<int64_t>(__sanitizer_get_current_allocated_bytes());
#else
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<int64_t>(heap.uordblks + heap.hblkhd);
#endif
}

int64_t free_gpu_bytes() {
  size_t free = 0;
  size_t total = 0;
  call_cuda("cuMemGetInfo", 3020, &free, &total);
  return static_cast<int64_t>(free);
}

void check_level_memory(Device device, int realizes) {
  const Tensor x = counting({4, 8}, device);
  const Tensor steps = vector_on(device, {0}, DType::Int64);
  Tensor carried = vector_on(device, {0}, DType::Int64);
  const auto run = [&](int count) {
    for (int i = 0; i < count; i += 4) {
      sum(cumsum(x * (i + 0.5), 1), 0).realize();
      carried = (carried + 1).realize();
      const Tensor reader = steps + 1;
      (steps += 1).realize();
      reader.realize();
    }
    synchronize(device);
  };
  constexpr int kWarmUp = 4000;
  const bool on_gpu = device == Device::cuda();
  run(on_gpu ? 10 * kWarmUp : kWarmUp);
  const int64_t warm_steps = steps.item<int64_t>();
  const int64_t heap = heap_bytes();
  const int64_t live = stats().live_bytes;
  const int64_t free = on_gpu ? free_gpu_bytes() : 0;
  run(realizes);
  CHECK(heap > 0);
  CHECK(heap_bytes() - heap < realizes);  // The smallest leak in one call out of four would be four times this.
  CHECK(stats().live_bytes == live);
  if (on_gpu) CHECK(free_gpu_bytes() >= free);
  CHECK(steps.item<int64_t>() == warm_steps + realizes / 4);
  CHECK(carried.item<int64_t>() == warm_steps + realizes / 4);
}

DEVICE_TEST("scale: a loop of realizes leaves host and device memory level") {
  check_level_memory(device, device == Device::cuda() ? 1'000'000 : device == kCpu ? 40'000 : 4'000);
}

TEST_CASE("scale: a million realizes leave memory level [cpu]" * doctest::skip(!slow_tests_wanted())) {
  check_level_memory(kCpu, 1'000'000);
}

/// Captures and schedules, without lowering each kernel as `explain` would.
int64_t count_kernels(const Tensors& outputs) {
  UOps roots;
  for (const Tensor& output : outputs) roots.push_back(output.impl().base->value());
  const Sharing sharing;
  engine::Capture capture;
  capture.run(roots, kSim);
  return std::ssize(engine::schedule(capture.to_template(), {}).kernels);
}

TEST_CASE("scale: the time to build and schedule a graph is about linear in its nodes") {
  const Tensor x = stand_in({4, 8});
  const std::map<std::string, std::function<Tensors(int nodes)>> graphs = {
      {"a chain",
       [&](int nodes) {
         Tensor y = x;
         for (int i = 0; i < nodes; i += 4) y = y * x + sin(y) * y;
         return Tensors{y};
       }},
      {"dependent reductions",
       [&](int nodes) {
         Tensor y = x;
         for (int i = 0; i < nodes; i += 4) y = (y - amax(y, i / 4 % 2, true)) * (i + 0.5);
         return Tensors{y};
       }},
      {"many inputs and outputs", [&](int nodes) {
         Tensors outputs;
         for (int i = 0; i < nodes; i += 4) outputs.push_back(abs(stand_in({4, 8}) * x) + x);
         return outputs;
       }}};
  for (const auto& graph : graphs) {
    const auto seconds_per_node = [&](int nodes) {
      const std::clock_t start = std::clock();  // CPU time, which other processes do not add to.
      CHECK(count_kernels(graph.second(nodes)) >= nodes / 1000);
      return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / nodes;
    };
    // A quadratic step would make it ten times as much at each size. Caches alone may make it twice.
    INFO(graph.first);
    const double small = seconds_per_node(2000);
    const double medium = seconds_per_node(20'000);
    CHECK(medium < 3 * small);
    if (slow_tests_wanted()) CHECK(seconds_per_node(200'000) < 3 * medium);
  }
}

TEST_CASE("scale: rows of any length up to 4096, in changing numbers and with a changing scalar, take 32 kernels") {
  std::set<std::string> sources;
  for (int64_t length = 1; length <= 4096; length += length < 100 || slow_tests_wanted() ? 1 : 7) {
    const Tensor x = stand_in({1 + length * 37 % 1000, length});
    for (const KernelInfo& kernel : explain(softmax(x * (1.5 + length), -1)).kernels) sources.insert(kernel.source);
  }
  CHECK(sources.size() <= 32);
}

Tensor positions(int64_t count, Device device) { return arange(count, DType::Int64, device); }

/// Zeros, and a one at the very end.
void check_last_element(Device device, int64_t count) {
  const Tensor flags = (positions(count, device) == count - 1).realize();
  CHECK(any(flags).item<bool>());
  CHECK(count_nonzero(flags).item() == 1);
  CHECK(count_nonzero(!flags).item() == count - 1);

  const Tensor x = flags.to(DType::Float16).realize();
  CHECK(argmax(x).item() == count - 1);
  const Tensor running = cumsum(x, 0).realize();
  CHECK(count_nonzero(running).item() == 1);
  CHECK(holds(running.slice(0, -3).clone(), {0, 0, 1}));
}

/// One row, in which every element counts.
void check_one_row(Device device, int64_t count) {
  const Tensor thirds = (positions(count, device) % 3).to(DType::Int8).realize();
  CHECK(sum(thirds).item() == (count % 3 == 0 ? count : count - 1));
  CHECK(count_nonzero(cumsum(thirds, 0) != positions(count, device) + (thirds == 2)).item() == 0);

  // The last element weighs about as much as all the others together.
  const double top = std::round(std::log(count));
  const Tensor logits = where(positions(count, device) == count - 1, top, 0.0).to(DType::BFloat16).realize();
  const Tensor p = softmax(logits, 0).realize();
  const double each = 1 / (std::exp(top) + static_cast<double>(count - 1));
  const Tolerance one_rounding = {0x1p-8 + 1e-4};
  CHECK(holds(p.slice(0, -2).clone(), {each, each * std::exp(top)}, one_rounding));
  CHECK(holds(amin(p), {each}, one_rounding));
  CHECK(holds(amax(p.slice(0, 0, -1)), {each}, one_rounding));
}

/// Rows of zeros, each with an 8 in a column that depends on the row.
void check_many_rows(Device device, int64_t count) {
  constexpr int64_t kLength = 4096;
  const int64_t rows = count / kLength + 3;
  const Tensor hot = positions(rows, device).unsqueeze(1) % 4093;
  const Tensor column = positions(kLength, device);
  const Tensor x = where(column == hot, 8.0, 0.0).to(DType::BFloat16).realize();
  const auto everywhere = [](const Tensor& condition) { return all(condition).item<bool>(); };

  CHECK(everywhere(sum(x, 1).realize() == 8));
  CHECK(everywhere(argmax(x, 1, true).realize() == hot));
  CHECK(everywhere(sum(x.to(DType::Float32), 0).realize() ==
                   where(column < 4093, floor_divide(rows + 4092 - column, 4093) * 8, 0)));
  CHECK(everywhere(cumsum(x, 1).realize() == where(column >= hot, 8, 0)));
  const double each = 1 / (std::exp(8) + kLength - 1);
  CHECK(everywhere(abs(softmax(x, 1).realize() / where(column == hot, each * std::exp(8), each) - 1) < 0x1p-8 + 1e-4));
}

void check_long_inputs(Device device, int64_t count) {
  check_last_element(device, count);
  check_one_row(device, count);
  check_many_rows(device, count);
}

constexpr int64_t kPastInt32 = (int64_t{1} << 31) + 5;

TEST_CASE("scale: more than 2^31 elements [cuda]" * doctest::skip(!cuda_available())) {
  check_long_inputs(Device::cuda(), kPastInt32);
}
TEST_CASE("scale: more than 2^31 elements [cpu]" * doctest::skip(!slow_tests_wanted())) {
  check_long_inputs(kCpu, kPastInt32);
}
TEST_CASE("scale: the checks for 2^31 elements, on fewer [sim]") { check_long_inputs(kSim, (1 << 17) + 5); }

}  // namespace
}  // namespace onepass::testing
