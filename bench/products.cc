#include "bench/products.h"

#include <absl/strings/str_format.h>
#include <onepass/onepass.h>

#include <cmath>
#include <random>

#include "bench/multiplications.h"
#include "bench/stopwatch.h"
#include "bench/toolkit.h"

namespace onepass::bench {
namespace {

class Cublas {
 public:
  Cublas() { call("cublasCreate_v2", &handle_); }

  /// It takes columns as rows, so the factors change places.
  void multiply(const Multiplication& m, const void* a, const void* b, void* result) const {
    constexpr int kComputeFloat32 = 68;
    constexpr int kAnyAlgorithm = -1;
    const int type = m.dtype == DType::Float32 ? 0 : m.dtype == DType::Float16 ? 2 : 14;
    const float one = 1;
    const float zero = 0;
    call("cublasGemmEx", handle_, m.transposed ? 1 : 0, 0, m.columns, m.rows, m.depth, &one, b, type,
         m.transposed ? m.depth : m.columns, a, type, m.depth, &zero, result, type, m.columns, kComputeFloat32,
         kAnyAlgorithm);
  }

 private:
  template <class... Arguments>
  void call(const char* name, Arguments... arguments) const {
    const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library_, name));
    if (const int status = function != nullptr ? function(arguments...) : -1; status != 0)
      fail(name, " gave error ", status);
  }

  void* library_ = open_toolkit_library("cublas");
  void* handle_ = nullptr;
};

class Factors {
 public:
  explicit Factors(const Multiplication& m)
      : left(randn({m.rows, m.depth}, m.dtype, default_device(), 1).realize()),
        right(m.transposed ? randn({m.columns, m.depth}, m.dtype, default_device(), 2).realize().transpose(0, 1)
                           : randn({m.depth, m.columns}, m.dtype, default_device(), 2).realize()),
        m_(m),
        a_(left.to_vector<float>()),
        b_(right.to_vector<float>()) {}

  /// Compares a sample of results, the last among them, with float64.
  void check(const Tensor& product, const std::string& who) const {
    const std::vector<float> results = product.to_vector<float>();
    const double rounding = m_.dtype == DType::BFloat16 ? 0x1p-8 : m_.dtype == DType::Float16 ? 0x1p-11 : 0;
    std::mt19937_64 random;
    for (size_t sample = 0, at = results.size() - 1; sample < 500; ++sample, at = random() % results.size()) {
      double sum = 0;
      double mass = 0;
      for (size_t k = 0; k < static_cast<size_t>(m_.depth); ++k) {
        const double term = double{a_[at / m_.columns * m_.depth + k]} * b_[k * m_.columns + at % m_.columns];
        sum += term;
        mass += std::abs(term);
      }
      if (std::abs(results[at] - sum) <= rounding * std::abs(sum) + 2e-6 * mass) continue;
      fail(m_.name(), " by ", who, ": element ", at, " is ", results[at], ", not ", sum);
    }
  }

  Tensor left;
  Tensor right;

 private:
  Multiplication m_;
  std::vector<float> a_;
  std::vector<float> b_;
};

}  // namespace

void report_products(absl::FunctionRef<bool(const std::string& name)> is_wanted, bool alternatives) {
  const Device device = default_device();
  if (device.kind == Device::Kind::Sim) fail("the simulator's times mean nothing; set ONEPASS_DEVICE to cuda or cpu");
  Stopwatch stopwatch(device);
  std::optional<Cublas> cublas;
  if (device.kind == Device::Kind::Cuda) cublas.emplace();
  absl::PrintF("%s\n%-36s %10s %9s %8s %9s  layout\n", runtime_of(device).name(), "", "us", "TFLOP/s", "of floor",
               "of cuBLAS");

  for (const Multiplication& m : kMultiplications) {
    if (!is_wanted(m.name())) continue;
    const Factors factors(m);
    const Tensor& a = factors.left;
    const Tensor& b = factors.right;
    const Tensor theirs = empty({m.rows, m.columns}, m.dtype);
    const double floor = stopwatch.floor((a.numel() + b.numel()) * size_of(m.dtype), theirs.numel() * size_of(m.dtype));
    // Its partial sums may be rounded to 16 bits, so its results are not held to our bound.
    const double peer =
        cublas ? stopwatch.seconds([&] { cublas->multiply(m, a.data(), b.data(), theirs.data()); }) : NAN;

    const auto time = [&](const std::string& name, absl::FunctionRef<Tensor()> product) {
      const std::string layout = explain(product()).kernels.front().layout.str();
      factors.check(product(), layout);
      const double seconds = stopwatch.seconds([&] { realize(product()); });
      absl::PrintF("%-36s %10.1f %9.3f %7.0f%% %9s  %s\n", name, 1e6 * seconds,
                   2e-12 * m.rows * m.depth * m.columns / seconds, 100 * floor / seconds,
                   cublas ? absl::StrFormat("%.0f%%", 100 * peer / seconds) : "", layout);
    };
    time(m.name(), [&] { return matmul(a, b); });
    const Explanation plan = explain(matmul(a, b));
    if (!alternatives || plan.kernels.size() > 1) continue;
    for (const RegisterLayout& layout : plan.kernels[0].alternatives)
      time("", [&] { return pin(matmul(a, b), layout); });
  }
}

}  // namespace onepass::bench
