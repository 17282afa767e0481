#include "examples/fused/check.h"

#include <absl/strings/str_format.h>
#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

#include "device/runtime.h"
#include "uop/fail.h"
#include "uop/scalar.h"

namespace fused {
namespace {

using onepass::Bits;
using onepass::product;

/// Calls `body(first, end)` on all cores, for pieces of [0, count) that do not depend on how many there are.
void for_pieces(int64_t count, absl::FunctionRef<void(int64_t, int64_t)> body) {
  constexpr int64_t kPiece = 1 << 16;
  tbb::parallel_for(int64_t{0}, count, kPiece, [&](int64_t first) { body(first, std::min(count, first + kPiece)); });
}

/// Finds the rows in a row-major array that is broadcast to `full`.
class Rows {
 public:
  Rows(const void* data, DType dtype, const Shape& shape, const Shape& full, const Shape& axes)
      : data_(static_cast<const std::byte*>(data)), dtype_(dtype) {
    const auto rank = std::ssize(full);
    int64_t stride = size_of(dtype);
    for (int64_t back = 1; back <= rank; ++back) {
      const int64_t size = back <= std::ssize(shape) ? shape.end()[-back] : 1;
      const bool along = std::ranges::any_of(axes, [&](int64_t axis) { return axis == -back || axis == rank - back; });
      (along ? along_ : across_).push_back({full.end()[-back], size == 1 ? 0 : stride});
      stride *= size;
    }
  }

  [[nodiscard]] int64_t count() const { return extent(across_); }
  [[nodiscard]] int64_t length() const { return extent(along_); }

  [[nodiscard]] Row read(int64_t row) const {
    Row values(length());
    const std::byte* start = data_ + offset(across_, row);
    for_pieces(length(), [&](int64_t first, int64_t end) {
      for (int64_t i = first; i < end; ++i) values[i] = element(start + offset(along_, i), dtype_);
    });
    return values;
  }

  static double element(const std::byte* at, DType dtype) { return decode(read_element(at, dtype), dtype); }

 private:
  struct Axis {
    int64_t size;
    int64_t stride;  ///< In bytes.
  };

  static int64_t extent(const std::vector<Axis>& axes) {
    int64_t total = 1;
    for (const Axis& axis : axes) total *= axis.size;
    return total;
  }

  static int64_t offset(const std::vector<Axis>& axes, int64_t index) {
    int64_t total = 0;
    for (const auto& [size, stride] : axes) {
      total += index % size * stride;
      index /= size;
    }
    return total;
  }

  const std::byte* data_;
  DType dtype_;
  std::vector<Axis> along_;  ///< The innermost first, as in `across_`.
  std::vector<Axis> across_;
};

/// Whether `got` is what some value within the slack rounds to.
bool accepts(const Expected& expected, double got, DType dtype) {
  if (std::isnan(expected.value)) return std::isnan(got);
  if (std::isinf(expected.value)) return got == expected.value;
  const auto rounded = [&](double value) { return is_float(dtype) ? decode(encode(value, dtype), dtype) : value; };
  return rounded(expected.value - expected.slack) <= got && got <= rounded(expected.value + expected.slack);
}

/// The position of the first value that is not accepted, or the row's length.
int64_t first_wrong(const ExpectedRow& expected, const Row& got, DType dtype) {
  std::atomic<int64_t> wrong = std::ssize(got);
  for_pieces(std::ssize(got), [&](int64_t i, int64_t end) {
    while (i < end && accepts(expected[i], got[i], dtype)) ++i;
    for (int64_t known = wrong; i < end && i < known && !wrong.compare_exchange_weak(known, i);) continue;
  });
  return wrong;
}

}  // namespace

int64_t Input::count() const { return product(shape); }

std::vector<std::byte> random_elements(const Input& input, int64_t row_length, uint32_t seed) {
  std::vector<std::byte> bytes(input.bytes());
  const int size = size_of(input.dtype);
  for_pieces(input.count(), [&](int64_t first, int64_t end) {
    std::mt19937_64 generator(first << 16 ^ seed);
    std::normal_distribution<float> normal;
    const auto draw = [&]() -> double {
      if (input.dtype == DType::Bool) return static_cast<double>(generator() % 2);
      if (input.values == Values::Label) return static_cast<double>(generator() % row_length);
      if (input.values == Values::Uniform) return std::uniform_real_distribution<float>()(generator);
      return input.values == Values::NearOne ? 1 + normal(generator) / 100 : normal(generator);
    };
    for (int64_t i = first; i < end; ++i) {
      const Bits bits = encode(draw(), input.dtype);
      std::memcpy(&bytes[i * size], &bits, size);
    }
  });
  return bytes;
}

Checker::Checker(const Problem& problem, const std::vector<const std::byte*>& inputs, int64_t budget)
    : shape_(problem.inputs[0].shape), axes_(problem.axes) {
  std::vector<Rows> arrays;
  for (size_t i = 0; i < inputs.size(); ++i) {
    Shape shape = problem.inputs[i].shape;
    if (problem.inputs[i].values == Values::Label) shape.push_back(1);
    arrays.emplace_back(inputs[i], problem.inputs[i].dtype, shape, shape_, axes_);
  }
  const int64_t rows = arrays[0].count();
  const int64_t count = std::min(rows, std::max<int64_t>(2, budget / std::max<int64_t>(1, arrays[0].length())));
  samples_.resize(count);
  tbb::parallel_for(int64_t{0}, count, [&](int64_t i) {
    const int64_t row = i == 0 ? 0 : i * (rows - 1) / (count - 1);
    std::vector<Row> values;
    values.reserve(arrays.size());
    for (const Rows& array : arrays) values.push_back(array.read(row));
    samples_[i] = {row, problem.reference(values)};
  });
}

std::string Checker::mismatch(const Tensors& results) const {
  if (samples_.empty()) onepass::fail("there are no rows to check");
  if (results.size() != samples_[0].results.size()) return absl::StrFormat("there are %d results", results.size());
  for (size_t k = 0; k < results.size(); ++k) {
    const DType dtype = results[k].dtype();
    const auto host = runtime_of(onepass::Device::cpu()).allocate(results[k].numel() * size_of(dtype));
    const auto* data = static_cast<const std::byte*>(host->data());
    results[k].read(host->data());

    const Rows full(data, dtype, shape_, shape_, axes_);
    const int64_t length = std::ssize(samples_[0].results[k]);
    if (results[k].numel() != full.count() * length) {
      return absl::StrFormat("result %d has %d elements, not %d", k, results[k].numel(), full.count() * length);
    }
    for (const auto& [row, expected] : samples_) {
      const Row got = length == 1 ? Row{Rows::element(data + row * size_of(dtype), dtype)} : full.read(row);
      if (const int64_t i = first_wrong(expected[k], got, dtype); i < length) {
        return absl::StrFormat("result %d, row %d, element %d is %.9g, not %.9g within %.2g", k, row, i, got[i],
                               expected[k][i].value, expected[k][i].slack);
      }
    }
  }
  return "";
}

Trial Trial::of(const Problem& problem, onepass::Device device) {
  std::vector<std::vector<std::byte>> elements;
  std::vector<const std::byte*> addresses;
  Tensors inputs;
  for (const Input& input : problem.inputs) {
    elements.push_back(random_elements(input, problem.inputs[0].shape.back(), elements.size()));
    addresses.push_back(elements.back().data());
    inputs.push_back(from_host(addresses.back(), input.shape, input.dtype, device));
  }
  return {inputs, Checker(problem, addresses, problem.inputs[0].count())};
}

}  // namespace fused
