#include <algorithm>

#include "rewrite/rules.h"
#include "uop/build.h"

namespace onepass {
namespace {

bool is_literal(const UOp& u) { return u.is(Op::Const); }
bool has_integers(const UOp& u) { return is_integer(u.dtype()); }
bool has_floats(const UOp& u) { return is_float(u.dtype()); }
bool has_bools(const UOp& u) { return u.dtype() == DType::Bool; }

// The host's exp need not agree with a device's in the last place, so only exactly defined ops are folded.
bool is_foldable(const UOp& u) {
  return is_elementwise(u.op()) && !is_transcendental(u.op()) && !u.is_fast() && !u.is(Op::Check) &&
         std::all_of(u.src().begin(), u.src().end(), is_literal);
}

UOp fold(const Match& m) {
  const UOp& u = m.root();
  absl::InlinedVector<Bits, 3> operands;
  for (const UOp& source : u.src()) operands.push_back(source.arg<Bits>());
  return ir::literal(evaluate(u.op(), u.dtype(), u.src().back().dtype(), operands), u.dtype());
}

/// Whether the cast can be undone for every value.
bool loses_nothing(const UOp& cast) {
  const DType from = cast.src(0).dtype();
  const DType to = cast.dtype();
  if (from == DType::Bool) return true;
  if (from == DType::Index || to == DType::Index || size_of(to) <= size_of(from)) return false;
  if (from == DType::Float8E8M0FNU && to == DType::Float16) return false;
  return is_float(from) ? is_float(to) : is_integer(to) && !is_unsigned(to);
}

RuleSet make_simplify_rules() {
  const Pat x = Pat::any();
  const Pat y = Pat::any();
  const Pat f = Pat::any(has_floats);
  const Pat i = Pat::any(has_integers);
  const Pat b = Pat::any(has_bools);
  const Pat widened = Pat::of(Op::Cast, {x}, loses_nothing);
  return {
      {"fold_literals", Pat::any(is_foldable), fold},
      exact("times_one", x * 1, x),
      exact("times_minus_one", f * -1, -f),
      exact("plus_negative_zero", f + -0.0, f),
      exact("minus_zero", x - 0, x),
      exact("integer_plus_zero", i + 0, i),
      exact("integer_times_zero", i * 0, 0),
      exact("accumulate_times_one", Pat::of(Op::MulAcc, {x, 1, y}), x + y),
      exact("negate_twice", -(-x), x),
      exact("maximum_of_itself", Pat::of(Op::Max, {x, x}), x),
      exact("and_true", Pat::of(Op::And, {b, 1}), b),
      exact("where_true", Pat::of(Op::Where, {1, x, y}), x),
      exact("where_false", Pat::of(Op::Where, {0, x, y}), y),
      exact("where_either", Pat::of(Op::Where, {b, x, x}), x),
      {"cast_back", Pat::of(Op::Cast, {widened}),
       [=](const Match& m) { return m[x].dtype() == m.root().dtype() ? m[x] : UOp(); }},
  };
}

}  // namespace

const RuleSet& simplify_rules() {
  static const auto* const rules = new RuleSet(make_simplify_rules());
  return *rules;
}

}  // namespace onepass
