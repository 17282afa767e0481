// From sm_90 on, ptxas joins two 32-bit minima or maxima into one instruction of three operands, and may then lose the
// negation of one of them (seen with CUDA 13.0). It cannot where it sees no negation.

#include <algorithm>
#include <array>

#include "rewrite/legalize/legalize.h"
#include "rewrite/lower/lanes.h"
#include "uop/build.h"
#include "uop/walk.h"

namespace onepass {
namespace {

bool is_integer_data(const UOp& u) { return is_integer(u.dtype()) && u.dtype() != DType::Index; }

/// The two values of which a node is the lesser or the greater, unless one is a literal: a chain of those is folded.
UOps rivals_in(const UOp& u) {
  if (!is_integer_data(u)) return {};
  const bool chooses = u.is(Op::Where) && (u.src(0).is(Op::Less) || u.src(0).is(Op::LessEqual)) &&
                       std::ranges::is_permutation(u.src(0).src(), UOps{u.src(1), u.src(2)});
  const UOps rivals = chooses ? u.src(0).src() : u.is(Op::Min) || u.is(Op::Max) ? u.src() : UOps();
  return std::ranges::count(rivals, Op::Const, &UOp::op) > 0 ? UOps() : rivals;
}

/// Whether a compiler may find `x` to be a negation of 32 bits or fewer, as it does `x - x - y` and `x * -1`.
bool may_be_negation(const UOp& x, bool is_narrow) {
  const auto negates = [&](const UOp& u) {
    const bool has_sign = u.is(Op::Neg) || u.is(Op::Abs) || u.is(Op::Not) || u.is(Op::Mul) || u.is(Op::MulAcc) ||
                          (u.is(Op::Sub) && !u.src(1).is(Op::Const));
    return has_sign && is_integer_data(u) && (is_narrow || size_of(u.dtype()) <= 4);
  };
  const auto ends_search = [](const UOp& u) {
    constexpr std::array kPassing = {Op::Cast, Op::Bitcast, Op::Gep, Op::Vectorize, Op::Where,
                                     Op::Add,  Op::Sub,     Op::Min, Op::Max};
    return !is_integer_data(u) || std::ranges::count(kPassing, u.op()) == 0 || !rivals_in(u).empty();
  };
  return std::ranges::any_of(toposort({&x, 1}, ends_search), negates);
}

}  // namespace

UOp hide_negations(const UOp& sink) {
  return transform({&sink, 1}, [](const UOp& old, UOps src) {
    const UOp u = old.with_src(std::move(src));
    const auto hidden = [&](const UOp& x) {
      const UOp unknown_zero = ir::variable(arg::Var::Role::Extent, 0, x.dtype());
      return may_be_negation(x, size_of(x.dtype()) <= 4) ? ir::elementwise(Op::Xor, {x, unknown_zero}) : x;
    };
    if (rivals_in(u).empty()) return u;
    if (!u.is(Op::Where)) return u.with_src(ir::each(u.src(), hidden));
    return u.with_src({u.src(0).with_src(ir::each(u.src(0).src(), hidden)), hidden(u.src(1)), hidden(u.src(2))});
  })[0];
}

}  // namespace onepass
