#include "rewrite/tensor/rising_search.h"

#include <absl/container/flat_hash_set.h>

#include <bit>
#include <cfloat>
#include <cmath>

#include "rewrite/tensor/along.h"
#include "rewrite/tensor/selection.h"
#include "uop/combiner.h"
#include "uop/walk.h"

namespace onepass {
namespace {

using namespace ir;

/// Shorter rows are as quick to scan, and longer ones would leave the weights too few bits.
constexpr int64_t kShortestSearched = 16384;
constexpr int kLengthBits = 20;
/// The bound is scaled to below 2 to this power, and no weight to more.
constexpr int kBoundBits = 62 - kLengthBits;

bool adds(const UOp& u, Op op) {
  return u.is(op) && u.arg<arg::Reduction>().combiner->single_op() == Op::Add && !u.arg<arg::Reduction>().exclusive;
}

/// The nodes whose floats are NaN or have no minus sign.
absl::flat_hash_set<UOp> unsigned_floats(const std::vector<UOp>& nodes) {
  absl::flat_hash_set<UOp> known;
  const auto is_known = [&](const UOp& u) { return u.dtype() == DType::Bool || known.contains(u); };
  for (const UOp& u : nodes) {
    const bool passes_on = u.is(Op::Add) || u.is(Op::Mul) || u.is(Op::Div) || u.is(Op::Cast) || u.is(Op::View) ||
                           u.is(Op::Where) || adds(u, Op::ReduceAxis);
    const bool is_so = u.is(Op::Exp) || u.is(Op::Exp2) || u.is(Op::Sigmoid) || u.is(Op::Abs) ||
                       (u.is(Op::Const) && !std::signbit(decode(u.arg<Bits>(), u.dtype())));
    if (is_float(u.dtype()) && (is_so || (passes_on && std::ranges::all_of(u.src(), is_known)))) known.insert(u);
  }
  return known;
}

UOp power_of_two(const UOp& exponent) {
  return bitcast((exponent + constant_like(exponent, 127)) << 23, DType::Float32);
}

/// The weights go to fixed point by a power of 2 that suits the bound, which rounds less than float32 would in adding
/// them. A NaN ends the count, as it does in the scan.
UOp searched_count(const UOp& weights, const UOp& bound, bool counts_equal, int axis) {
  const auto real = [](double value) { return constant(value, DType::Float32); };
  const UOp finite = min(bound, real(FLT_MAX));
  const UOp biased = bitcast(abs(finite), DType::Int32) >> 23;
  // The power may be beyond float32, so it comes in two halves.
  const UOp exponent = constant_like(biased, kBoundBits + 126) - biased;
  const auto scaled = [&](const UOp& x) {
    return x * power_of_two(exponent >> 1) * power_of_two(exponent - (exponent >> 1));
  };
  const UOp most = real(std::ldexp(1, kBoundBits));
  UOp capped = where(less(scaled(weights), most), scaled(weights), most);
  if (counts_equal) capped = where(less(finite, bound) & ~is_nan(weights), real(0), capped);  // No sum passes infinity.
  const UOp amount = cast(scaled(finite), DType::Int64) + constant(counts_equal ? 1 : 0, DType::Int64);
  const UOp found = position_reaching(cast(capped, DType::Int64), amount, axis);
  return where(counts_equal ? less_equal(real(0), bound) : less(real(0), bound), found, constant_like(found, 0));
}

}  // namespace

UOps search_rising_scans(std::span<const UOp> outputs) {
  const std::vector<UOp> nodes = toposort(outputs);
  if (std::ranges::count(nodes, Op::ScanAxis, &UOp::op) == 0) return {outputs.begin(), outputs.end()};
  const absl::flat_hash_set<UOp> never_negative = unsigned_floats(nodes);
  UOpMap<int> uses;
  for (const UOp& u : nodes) {
    for (const UOp& source : u.src()) ++uses[source];
  }

  const auto is_search = [&](const UOp& count) {
    if (!adds(count, Op::ReduceAxis) || !is_integer(count.dtype()) || !count.src(0).is(Op::Cast)) return false;
    const UOp& is_below = count.src(0).src(0);
    if (!(is_below.is(Op::Less) || is_below.is(Op::LessEqual)) || !adds(is_below.src(0), Op::ScanAxis)) return false;
    const UOp& sums = is_below.src(0);
    const AxisSet axis = sums.arg<arg::Reduction>().axes;
    const int64_t length = reduced_size(sums.shape(), axis);
    return sums.dtype() == DType::Float32 && never_negative.contains(sums.src(0)) && sums.shape() == is_below.shape() &&
           count.arg<arg::Reduction>().axes == axis && length >= kShortestSearched && length < 1 << kLengthBits &&
           broadcast_strides(is_below.src(1).shape(), sums.shape())[std::countr_zero(axis)] == 0 &&
           uses[count.src(0)] + uses[is_below] + uses[sums] == 3;
  };
  return transform(outputs, [&](const UOp& u, UOps src) {
    if (!is_search(u)) return u.with_src(std::move(src));
    const UOp& is_below = src[0].src(0);
    const OriginScope origin(is_below.src(0).origin());
    const int axis = std::countr_zero(u.arg<arg::Reduction>().axes);
    return cast(searched_count(is_below.src(0).src(0), is_below.src(1), is_below.is(Op::LessEqual), axis), u.dtype());
  });
}

}  // namespace onepass
