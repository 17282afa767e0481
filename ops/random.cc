#include "ops/random.h"

#include <atomic>
#include <cmath>
#include <numbers>
#include <random>

#include "ops/interop/blob.h"
#include "uop/threefry.h"

namespace onepass {

using api::Call;
using api::describe;
using namespace ir;

namespace {

std::atomic<uint64_t>& next_seed() {
  static std::atomic<uint64_t> seed = [] {
    std::random_device entropy;
    return std::uniform_int_distribution<uint64_t>()(entropy);
  }();
  return seed;
}

UOp key_of(Call& call, const Seed& seed) {
  if (!seed && api::TraceScope::current() != 0) {
    call.fail(
        "a traced function would draw the same numbers in every replay; give a seed that is one of its arguments");
  }
  if (const Tensor* given = seed ? seed->tensor() : nullptr) {
    if (call.take_concrete(*given).dtype != DType::Int64 || given->rank() != 0)
      call.fail<TypeError>("the seed is ", describe(*given), "; it must be an integer or a 0-d int64 tensor");
    return call.value(*given);
  }
  if (seed && is_float(seed->scalar()->dtype()))
    call.fail<TypeError>("the seed is ", seed->scalar()->real(),
                         ", a float; it must be an integer or a 0-d int64 tensor");
  return variable(arg::Var::Role::Seed, seed ? seed->scalar()->integer() : next_seed()++, DType::Int64);
}

/// The `count` bits from bit `first` up, as a binary fraction.
UOp fraction(const UOp& bits, int first, int count, DType dtype) {
  const DType word = count < 32 ? DType::Int32 : DType::Int64;
  const UOp field =
      cast(elementwise(Op::Shr, {bits, constant_like(bits, first)}), word) & literal((Bits{1} << count) - 1, word);
  return cast(field, dtype) * constant(std::ldexp(1.0, -count), dtype);
}

UOp threefry_of(const UOp& counter, const UOp& key) { return elementwise(Op::Threefry, {counter, key}); }

// With no more bits than the dtype holds, nothing is rounded, and so nothing becomes 1.
UOp uniform(const UOp& counter, const UOp& key, DType dtype) {
  const int precision = dtype == DType::Float64 ? 53 : dtype == DType::Float32 ? 24 : dtype == DType::Float16 ? 11 : 8;
  return cast(fraction(threefry_of(counter, key), 64 - precision, precision, compute_type(dtype)), dtype);
}

// Box and Muller's transform. The two words of one draw serve a float32, while a float64 takes a second draw.
UOp normal(const UOp& counter, const UOp& key, DType dtype) {
  const DType real = compute_type(dtype);
  const bool wide = real == DType::Float64;
  const int count = wide ? 53 : 31;
  const UOp bits = threefry_of(counter, key);
  const UOp above_zero = fraction(bits, 64 - count, count, real) + constant(std::ldexp(0.5, -count), real);
  const UOp turns = fraction(wide ? threefry_of(~counter, key) : bits, 0, count, real);
  const UOp radius = sqrt(constant(-2, real) * log(above_zero));
  return cast(radius * elementwise(Op::Cos, {turns * constant(2 * std::numbers::pi, real)}), dtype);
}

using Distribution = UOp (*)(const UOp& counter, const UOp& key, DType dtype);

Tensor drawn(Call call, Distribution distribution, const Shape& shape, DType dtype, const Seed& seed) {
  const Dims dims = api::checked_shape(call, shape, dtype);
  if (!is_float(dtype)) call.fail<DTypeError>("cannot draw ", name_of(dtype), "; use a float dtype");
  return call.result(distribution(iota(DType::Int64, dims), key_of(call, seed), dtype));
}

Tensor drawn_like(Call call, Distribution distribution, const Tensor& x, const Seed& seed) {
  const Tensor::Impl& like = call.take_concrete(x);
  return drawn(std::move(call), distribution, like.shape, like.dtype, seed);
}

}  // namespace

Tensor rand(const Shape& shape, DType dtype, Device device, const Seed& seed) {
  return drawn(Call("rand", device), uniform, shape, dtype, seed);
}
Tensor randn(const Shape& shape, DType dtype, Device device, const Seed& seed) {
  return drawn(Call("randn", device), normal, shape, dtype, seed);
}

Tensor rand_like(const Tensor& x, const Seed& seed) { return drawn_like(Call("rand_like"), uniform, x, seed); }
Tensor randn_like(const Tensor& x, const Seed& seed) { return drawn_like(Call("randn_like"), normal, x, seed); }

// Scrambled, so that neighbouring seeds do not start one sequence a step apart.
void manual_seed(int64_t seed) { next_seed() = threefry::bits(~uint64_t{0}, seed); }

}  // namespace onepass
