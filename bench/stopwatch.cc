#include "bench/stopwatch.h"

#include <absl/strings/str_replace.h>

#include <algorithm>
#include <limits>
#include <numeric>
#include <random>

#include "bench/cupti.h"
#include "device/cuda/gpu.h"
#include "engine/kernel_cache.h"
#include "uop/fail.h"

namespace onepass::bench {
namespace {

constexpr int kCalls = 11;
constexpr int64_t kBallastBytes = int64_t{256} << 20;
constexpr int kThreads = 256;
constexpr int64_t kVectorBytes = 16;

/// How many vectors a block moves, in units of kThreads.
constexpr std::array kTilings = {1, 2, 4, 8};

// Both kernels copy the vectors that are to be both read and written, and fold the rest of what they read into a value
// that is stored if it equals a number which the compiler cannot rule out.

constexpr const char* kCudaSource = R"(
extern "C" __global__ void __launch_bounds__(256) stream(const uint4* from, long long reads, uint4* to, long long writes) {
  const long long first = (long long)blockIdx.x * (256 * TILING) + threadIdx.x;
  uint4 v[TILING];
#pragma unroll
  for (int k = 0; k < TILING; ++k) v[k] = first + 256 * k < reads ? from[first + 256 * k] : make_uint4(0, 0, 0, 0);
  unsigned folded = 0;
#pragma unroll
  for (int k = 0; k < TILING; ++k) {
    if (first + 256 * k < writes) to[first + 256 * k] = v[k];
    folded ^= v[k].x ^ v[k].y ^ v[k].z ^ v[k].w;
  }
  if (folded == 0x9e3779b9u) to->x = folded;
})";

constexpr const char* kCSource = R"(
#include <stdint.h>
#include <string.h>
static int64_t clip(int64_t x, int64_t low, int64_t high) { return x < low ? low : x > high ? high : x; }
void stream(const uint64_t* args, int64_t first_block, int64_t end_block, int phase) {
  const uint64_t* from = (const uint64_t*)args[0];
  uint64_t* to = (uint64_t*)args[2];
  const int64_t first = first_block * 512 * TILING, end = end_block * 512 * TILING;
  const int64_t read_end = clip(2 * args[1], first, end), write_end = clip(2 * args[3], first, end);
  const int64_t copy_end = read_end < write_end ? read_end : write_end;
  memcpy(to + first, from + first, 8 * (copy_end - first));
  memset(to + copy_end, 0, 8 * (write_end - copy_end));
  uint64_t folded = 0;
#pragma omp simd reduction(^ : folded)
  for (int64_t i = copy_end; i < read_end; ++i) folded ^= from[i];
  if (folded == 0x9e3779b97f4a7c15u) *to = folded;
})";

/// A kernel may load its input as "evict last". Those lines would outlast the ballast, and the next call find them in
/// L2.
void demote_persisting_lines(Device device) {
  const cuda::ContextScope scope(cuda::Gpu::find(device.index).primary_context());
  const auto demote = reinterpret_cast<cuda::Result (*)()>(cuda::driver_function("cuCtxResetPersistingL2Cache", 11000));
  cuda::check(demote(), "demote the persisting lines of L2");
}

int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

}  // namespace

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

std::vector<std::string> Stopwatch::sources(Device device) {
  const char* text = device.kind == Device::Kind::Cuda ? kCudaSource : kCSource;
  std::vector<std::string> all;
  all.reserve(kTilings.size());
  for (const int tiling : kTilings) all.push_back(absl::StrReplaceAll(text, {{"TILING", absl::StrCat(tiling)}}));
  return all;
}

Stopwatch::Stopwatch(Device device) : device_(device), runtime_(runtime_of(device)) {
  for (const std::string& source : sources(device)) {
    kernels_.push_back(engine::find_kernel(runtime_, {.name = "stream", .launch = {.threads = kThreads}}, source));
  }
  if (device_.kind != Device::Kind::Cuda) return;
  cupti::start();
  ballast_ = runtime_.allocate(kBallastBytes);
  runtime_.zero(*ballast_);
}

void Stopwatch::stream(size_t tiling, Memory& from, int64_t bytes_read, Memory& to, int64_t bytes_written) {
  const int64_t reads = divide_up(bytes_read, kVectorBytes);
  const int64_t writes = divide_up(bytes_written, kVectorBytes);
  const std::array<Argument, 4> arguments = {
      {{&from}, {.value = static_cast<Bits>(reads)}, {&to}, {.value = static_cast<Bits>(writes)}}};
  kernels_[tiling]->launch(divide_up(std::max(reads, writes), int64_t{kThreads} * kTilings[tiling]), arguments);
}

double Stopwatch::seconds(absl::FunctionRef<void()> call) {
  call();
  runtime_.synchronize();
  std::vector<double> times(kCalls);
  if (device_.kind != Device::Kind::Cuda) {
    for (double& time : times) time = runtime_.time(call);
    return median(times);
  }

  cupti::take_durations(device_);
  for (int i = 0; i < kCalls; ++i) {
    demote_persisting_lines(device_);
    stream(kTilings.size() - 1, *ballast_, kBallastBytes, *ballast_, 0);
    runtime_.synchronize();  // Or a kernel that may start early would be charged for the end of that read.
    call();
    runtime_.synchronize();
  }
  const std::vector<double> durations = cupti::take_durations(device_);
  const auto per_call = std::ssize(durations) / kCalls;  // The first of each is the ballast's.
  if (per_call < 2 || durations.size() % kCalls != 0)
    fail("CUPTI gave ", durations.size(), " records for ", kCalls, " calls");
  parts_.clear();
  for (int part = 1; part < per_call; ++part) {
    for (int i = 0; i < kCalls; ++i) times[i] = durations[i * per_call + part];
    parts_.push_back(median(times));
  }
  for (int i = 0; i < kCalls; ++i) {
    times[i] = std::accumulate(durations.begin() + i * per_call + 1, durations.begin() + (i + 1) * per_call, 0.0);
  }
  return median(times);
}

/// Random bytes, since a memory can be quicker with zeros.
Memory& Stopwatch::noise(int64_t bytes) {
  constexpr int64_t kPieceBytes = int64_t{8} << 20;
  if (noise_ != nullptr && std::cmp_greater_equal(noise_->bytes(), bytes)) return *noise_;
  std::vector<uint64_t> piece(kPieceBytes / sizeof(uint64_t));
  std::ranges::generate(piece, std::mt19937_64());
  noise_ = runtime_.allocate(divide_up(bytes, kPieceBytes) * kPieceBytes);
  for (int64_t offset = 0; offset < bytes; offset += kPieceBytes) {
    runtime_.upload(*runtime_.borrow(static_cast<std::byte*>(noise_->data()) + offset, kPieceBytes, noise_),
                    piece.data());
  }
  return *noise_;
}

double Stopwatch::floor(int64_t bytes_read, int64_t bytes_written) {
  if (const auto known = floors_.find({bytes_read, bytes_written}); known != floors_.end()) return known->second;
  // The CPU decides from its arguments' sizes whether to use more than one core.
  const auto from = runtime_.borrow(noise(bytes_read).data(), bytes_read, nullptr);
  const auto to = runtime_.allocate(bytes_written + kVectorBytes);
  double best = std::numeric_limits<double>::infinity();
  for (size_t tiling = 0; tiling < kTilings.size(); ++tiling) {
    best = std::min(best, seconds([&] { stream(tiling, *from, bytes_read, *to, bytes_written); }));
  }
  return floors_[{bytes_read, bytes_written}] = best;
}

}  // namespace onepass::bench
