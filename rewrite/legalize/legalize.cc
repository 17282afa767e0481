#include "rewrite/legalize/legalize.h"

#include <algorithm>
#include <array>
#include <bit>

#include "rewrite/rules.h"
#include "uop/build.h"
#include "uop/threefry.h"

namespace onepass {
namespace {

using namespace ir;

bool is_index(const UOp& u) { return u.dtype() == DType::Index; }

/// What a GPU does to two 16-bit floats at a time. Rounding it once gives what rounding it by way of float32 would.
bool has_packed_form(const UOp& u) {
  constexpr std::array kOps = {Op::Neg, Op::Abs, Op::Add, Op::Sub, Op::Mul, Op::Max, Op::Min};
  return u.size() > 1 && std::ranges::count(kOps, u.op()) > 0;
}

bool is_narrow_arithmetic(const UOp& u) {
  if (!is_elementwise(u.op()) || !is_narrow_float(u.src().back().dtype())) return false;
  if (is_half(u.dtype()) && has_packed_form(u)) return false;
  return !u.is(Op::Cast) && !u.is(Op::Bitcast) && !u.is(Op::Where);
}

/// The rounded result of an op on widened operands, as that op on the operands themselves.
UOp compute_packed(const Match& m) {
  const UOp& wide = m.root().src(0);
  UOps operands;
  for (const UOp& operand : wide.src()) {
    if (!operand.is(Op::Cast) || operand.src(0).dtype() != m.root().dtype()) return {};
    operands.push_back(operand.src(0));
  }
  return reapply(wide, std::move(operands));
}

/// The quarters keep the divisor below 2^126, past which a GPU's reciprocal is 0.
UOp logistic(const Match& m) {
  const UOp& x = m.root().src(0);
  const UOp quarter = constant_like(x, 0.25);
  return fast_div(quarter, mulacc(elementwise(Op::Exp, {-x}), quarter, quarter));
}

UOp compute_in_float32(const Match& m) {
  UOps operands;
  for (const UOp& operand : m.root().src()) operands.push_back(cast(operand, DType::Float32));
  return cast(reapply(m.root(), std::move(operands)), m.root().dtype());
}

bool skips_float32(const UOp& cast) {
  const DType from = cast.src(0).dtype();
  const DType to = cast.dtype();
  return (is_narrow_float(from) && to != DType::Float32) || (is_narrow_float(to) && from != DType::Float32);
}

/// `threefry::bits` in additions, shifts and xors of 32-bit words.
UOp threefry_rounds(const Match& m) {
  using namespace threefry;
  const auto word = [](uint32_t value) { return literal(value, DType::UInt32); };
  const auto low = [](const UOp& pair) { return cast(pair, DType::UInt32); };
  const auto shift = [](Op op, const UOp& x, int count) { return elementwise(op, {x, constant_like(x, count)}); };
  const auto mix = [](const UOp& a, const UOp& b) { return elementwise(Op::Xor, {a, b}); };

  const UOp& counter = m.root().src(0);
  const UOp& key = m.root().src(1);
  UOps keys = {low(key), low(shift(Op::Shr, key, 32))};
  keys.push_back(mix(mix(keys[0], keys[1]), word(kParity)));
  UOp a = low(counter) + keys[0];
  UOp b = low(shift(Op::Shr, counter, 32)) + keys[1];
  for (uint32_t round = 1; round <= kRounds; ++round) {
    const int rotation = kRotations[(round - 1) % kRotations.size()];
    a = a + b;
    b = mix(shift(Op::Shl, b, rotation) | shift(Op::Shr, b, 32 - rotation), a);
    if (round % kRoundsPerKey != 0) continue;
    const uint32_t turn = round / kRoundsPerKey;
    a = a + keys[turn % 3];
    b = b + (keys[(turn + 1) % 3] + word(turn));
  }
  return shift(Op::Shl, cast(b, DType::Int64), 32) | cast(a, DType::Int64);
}

bool is_extent(const UOp& u) { return u.dtype() == DType::Int64 && u.arg<arg::Var>().role == arg::Var::Role::Extent; }

/// A GPU clamps 32 bits in two instructions, and 64 in eight.
UOp clamp_in_int32(const UOp& x, const UOp& last) {
  const auto most = std::clamp<int64_t>(static_cast<int64_t>(last.arg<arg::Var>().value), INT32_MIN, INT32_MAX);
  const UOp narrow_last = variable(arg::Var::Role::Extent, encode(most, DType::Int32), DType::Int32);
  return cast(min(max(x, constant_like(x, 0)), narrow_last), DType::Int64);
}

RuleSet make_legalize_rules() {
  const Pat word = Pat::any([](const UOp& u) { return u.dtype() == DType::Int32; });
  const Pat zero = Pat::of(Op::Const, [](const UOp& u) { return is_constant(u, 0); });
  const Pat last = Pat::of(Op::DefineVar, is_extent);
  const Pat x = Pat::any();
  const Pat i = Pat::any(is_index);
  const Pat j = Pat::any([](const UOp& u) { return !u.is(Op::Const); });
  const Pat c = Pat::of(Op::Const);
  const Pat d = Pat::of(Op::Const);
  return {
      {"widen_half", Pat::any(is_narrow_arithmetic), compute_in_float32},
      {"compute_packed",
       Pat::of(Op::Cast, {Pat::any(has_packed_form)}, [](const UOp& u) { return is_half(u.dtype()); }), compute_packed},
      {"cast_through_float32", Pat::of(Op::Cast, {x}, skips_float32),
       [=](const Match& m) { return cast(cast(m[x], DType::Float32), m.root().dtype()); }},
      // Until here it is one op, so that it does not use up a kernel's limit.
      {"threefry", Pat::of(Op::Threefry), threefry_rounds},
      // Counts that are known in advance divide here rather than in every thread.
      {"divide_literals", Pat::of(Op::Div, {c, d}, [](const UOp& u) { return u.is_fast(); }),
       [=](const Match& m) { return m[c] / m[d]; }},
      {"shuffle_literal", Pat::of(Op::Shuffle, {c, x}), [=](const Match& m) { return m[c]; }},
      {"clamp_in_int32", Pat::of(Op::Min, {Pat::of(Op::Max, {Pat::of(Op::Cast, {word}), zero}), last}),
       [=](const Match& m) { return clamp_in_int32(m[word], m[last]); }},
      // A constant that is added last becomes the immediate offset of a load or a store.
      exact("constant_last", (i + c) + j, (i + j) + c),
  };
}

/// With l = ceil(log2 n) and magic = ceil(2^(30 + l) / n), i * magic >> (30 + l) is i / n for every i below 2^30.
UOp divide_by_multiplying(const UOp& i, const UOp& n) {
  using Role = arg::Var::Role;
  const uint64_t divisor = n.arg<arg::Var>().value;
  const uint64_t shift = 30 + std::bit_width(divisor - 1);
  const UOp magic = variable(Role::Magic, ((uint64_t{1} << shift) + divisor - 1) / divisor, DType::Int32);
  const UOp count = variable(Role::Shift, shift, DType::Int64) & constant(63, DType::Int64);
  return cast(elementwise(Op::Shr, {cast(i, DType::Int64) * cast(magic, DType::Int64), count}), DType::Index);
}

RuleSet make_division_rules() {
  const Pat i = Pat::any(is_index);
  const Pat n = Pat::of(Op::DefineVar);
  return {
      {"divide_by_multiplying", i / n, [=](const Match& m) { return divide_by_multiplying(m[i], m[n]); }},
      exact("remainder_by_dividing", i % n, i - i / n * n),
  };
}

}  // namespace

const RuleSet& legalize_rules() {
  static const auto* const rules = new RuleSet(make_legalize_rules());
  return *rules;
}

const RuleSet& division_rules() {
  static const auto* const rules = new RuleSet(make_division_rules());
  return *rules;
}

Lowered legalize(Lowered lowered) {
  lowered.launch.wide_index = !indices_are_narrow(lowered);
  static const auto* const wide =
      new RuleSet(simplify_rules() + legalize_rules() + RuleSet{{"logistic", Pat::of(Op::Sigmoid), logistic}});
  static const auto* const narrow = new RuleSet(*wide + division_rules());
  lowered.sink = (*(lowered.launch.wide_index ? wide : narrow))({&lowered.sink, 1})[0];
  return lowered;
}

}  // namespace onepass
