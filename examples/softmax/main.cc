// A softmax and its entropy, written as plain tensor code: what it fuses into, whether it is right, and how fast.

#include <onepass/onepass.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <random>

namespace {

using onepass::Device;
using onepass::Tensor;
using onepass::Tensors;

constexpr int64_t kColumns = 4096;
constexpr double kTemperature = 0.5;
constexpr double kTolerance = 1e-5;

/// Nothing runs here: the results are lazy.
Tensors softmax_and_entropy(const Tensor& logits) {
  const Tensor log_p = log_softmax(logits * (1 / kTemperature), -1);
  const Tensor p = exp(log_p);
  return {p, -sum(p * log_p, -1)};
}

/// The greatest relative error of the results, against the same formulas in float64.
double worst_error(const std::vector<float>& logits, const Tensors& results) {
  const std::vector<float> p = results[0].to_vector<float>();
  const std::vector<float> entropy = results[1].to_vector<float>();
  double worst = 0;
  const auto compare = [&](double actual, double expected) {
    worst = std::isnan(actual) ? INFINITY : std::max(worst, std::abs(actual / expected - 1));
  };
  for (size_t row = 0; row < entropy.size(); ++row) {
    const size_t first = row * kColumns;
    double total = 0;
    for (size_t i = first; i < first + kColumns; ++i) total += std::exp(logits[i] / kTemperature);
    double expected_entropy = 0;
    for (size_t i = first; i < first + kColumns; ++i) {
      const double expected = std::exp(logits[i] / kTemperature) / total;
      compare(p[i], expected);
      expected_entropy -= expected * std::log(expected);
    }
    compare(entropy[row], expected_entropy);
  }
  return worst;
}

/// By the host's clock, so building the graph and launching are included.
double seconds_per_call(const Tensor& logits, int calls) {
  realize(softmax_and_entropy(logits));  // Fills the memory pool.
  synchronize(logits.device());
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < calls; ++i) realize(softmax_and_entropy(logits));
  synchronize(logits.device());
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls;
}

}  // namespace

int main() try {
  const Device device = onepass::default_device();
  const bool simulated = device.kind == Device::Kind::Sim;
  const int64_t rows = simulated ? 16 : device.kind == Device::Kind::Cpu ? 2048 : 16384;
  std::vector<float> values(rows * kColumns);
  std::ranges::generate(values, [random = std::mt19937(), normal = std::normal_distribution<float>()]() mutable {
    return normal(random);
  });
  const Tensor logits = onepass::tensor(values, {rows, kColumns});
  std::printf("softmax and entropy of float32 [%ld, %ld] on %s\n", rows, kColumns, device.str().c_str());

  const Tensors results = softmax_and_entropy(logits);
  double bytes = 0;
  for (const onepass::KernelInfo& kernel : explain(results).kernels) {
    std::printf("\nkernel   %s\n  fuses ", kernel.name.c_str());
    for (const std::string& op : kernel.ops) std::printf(" %s", op.c_str());
    std::printf("\n  layout %s\n  reads  %ld KiB, writes %ld KiB\n\n", kernel.layout.str().c_str(),
                kernel.bytes_read / 1024, kernel.bytes_written / 1024);
    bytes += static_cast<double>(kernel.bytes_read + kernel.bytes_written);
  }
  std::fflush(stdout);
  realize(results);

  const double error = worst_error(values, results);
  const double seconds = seconds_per_call(logits, simulated ? 1 : 10);
  std::printf("check    %s: the worst relative error against float64 is %.1e\n",
              error <= kTolerance ? "right" : "WRONG", error);
  std::printf("speed    %.4g GB/s, %.1f us per call%s\n", bytes / seconds / 1e9, seconds * 1e6,
              simulated ? " (the simulator's own time, not a GPU's)" : "");
  return error <= kTolerance ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
