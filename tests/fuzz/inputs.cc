#include "tests/fuzz/inputs.h"

#include <random>

namespace onepass::fuzz {
namespace {

class Sampler {
 public:
  Sampler(int64_t seed, DType dtype) : random_(seed), dtype_(dtype), format_(dtype) {}

  int64_t below(int64_t count) { return static_cast<int64_t>(random_() % count); }

  Real next(Data data, int64_t count) {
    if (dtype_ == DType::Bool) {
      if (data == Data::Sparse) return below(count) == 0 ? 1 : 0;
      return below(data == Data::Factors ? count : 2) == 0 ? 0 : 1;
    }
    switch (data) {
      case Data::Whole: return below(9) - 4;
      case Data::Normal: return normal();
      case Data::Negative: return is_float(dtype_) ? -1 - std::abs(normal()) : -1 - below(100);
      case Data::Factors: return (below(count) < 20 ? factor() : 1) * (2 * below(2) - 1);
      case Data::Sparse: return below(count) < 3 ? normal() : 0;
      case Data::Offset: return 10000 + (is_float(dtype_) ? normal() : below(9));
      case Data::Masked:
      case Data::Least:
        masking_ = below(masking_ ? 2 + count / 4 : 2 + count / 8) == 0 ? !masking_ : masking_;
        return !masking_ ? normal() : is_float(dtype_) && data == Data::Masked ? -INFINITY : format_.lowest;
      case Data::Spiked: return below(count) < 2 ? special() : below(9) - 4;
      default: return below(4) == 0 ? normal() : special();
    }
  }

 private:
  /// For integers, any bits.
  Real normal() {
    if (!is_float(dtype_)) return static_cast<Real>(static_cast<int64_t>(random_()));
    Real total = -4;
    for (int i = 0; i < 4; ++i) total += std::ldexp(static_cast<Real>(random_()), -63);
    return 2 * total;
  }

  Real factor() { return is_float(dtype_) ? std::array{2.0L, 0.5L, 1.25L}.at(below(3)) : 3; }

  Real special() {
    const Real tiniest = is_float(dtype_) ? 2 * format_.unit() * format_.smallest_normal : 2;
    const std::array<Real, 11> values = {0,     1,    -1,  format_.lowest, format_.highest, tiniest,
                                         -0.0L, -2.5, NAN, INFINITY,       -INFINITY};
    return values.at(below(is_float(dtype_) ? std::ssize(values) : 6));
  }

  std::mt19937_64 random_;
  DType dtype_;
  Format format_;
  bool masking_ = below(2) == 0;
};

}  // namespace

std::vector<Real> sample(Data data, int64_t seed, int64_t count, DType dtype) {
  Sampler sampler(seed, dtype);
  std::vector<Real> values(count);
  for (Real& value : values) value = round_to(dtype, sampler.next(data, count));
  return values;
}

std::vector<Real> sample_below(int64_t size, int64_t seed, int64_t count) {
  Sampler sampler(seed, DType::Int64);
  std::vector<Real> values(count);
  for (Real& value : values) value = sampler.below(size);
  return values;
}

Tensor input(const std::vector<Real>& values, const Shape& shape, DType dtype, Device device) {
  if (is_float(dtype)) return tensor(std::vector<double>(values.begin(), values.end()), shape, dtype, device);
  return tensor(std::vector<int64_t>(values.begin(), values.end()), shape, dtype, device);
}

Tensor borrow(const Tensor& memory, int64_t first, const Shape& shape, const Shape& strides) {
  return from_blob(static_cast<std::byte*>(memory.data()) + first * size_of(memory.dtype()), shape, memory.dtype(),
                   memory.device(), {.strides = strides, .owner = std::make_shared<Tensor>(memory)});
}

const Reducer& top_two() {
  static const Reducer reducer("top_two", {-INFINITY, -INFINITY}, [](const Tensors& a, const Tensors& b) -> Tensors {
    return {maximum(a[0], b[0]), maximum(minimum(a[0], b[0]), maximum(a[1], b[1]))};
  });
  return reducer;
}

const Reducer& extremes() {
  static const Reducer reducer(
      "extremes", {INFINITY, -INFINITY},
      [](const Tensors& a, const Tensors& b) -> Tensors {
        return {minimum(a[0], b[0]), maximum(a[1], b[1])};
      },
      [](const Reducer::Tile& tile) -> Tensors {
        return {tile.amin(tile[0]), tile.amax(tile[1])};
      });
  return reducer;
}

const Reducer& recurrence() {
  static const Reducer reducer("recurrence", {1, 0}, [](const Tensors& a, const Tensors& b) -> Tensors {
    return {a[0] * b[0], a[1] * b[0] + b[1]};
  });
  return reducer;
}

const Reducer& latest() {
  static const Reducer reducer("latest", {0, false}, [](const Tensors& a, const Tensors& b) -> Tensors {
    return {where(b[1], b[0], a[0]), a[1] | b[1]};
  });
  return reducer;
}

}  // namespace onepass::fuzz
