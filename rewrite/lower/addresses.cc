#include "rewrite/lower/addresses.h"

#include "rewrite/kernel/index.h"
#include "rewrite/lower/lanes.h"
#include "uop/walk.h"

namespace onepass {

using namespace ir;
using Role = arg::Var::Role;

UOp lower_index(const UOp& affine, absl::FunctionRef<UOp(const UOp& base)> value_of) {
  // The digits of a sum share it, and a chain of reshapes nests such sums: so each is lowered once.
  const auto is_base = [](const UOp& u) { return u.is(Op::Axis) || u.is(Op::Clamp); };
  UOpMap<UOp> values;
  for (const UOp& u : toposort({&affine, 1}, is_base)) {
    if (is_base(u)) values.emplace(u, value_of(u));
    if (!u.is(Op::Affine)) continue;
    const Index sum(u);
    UOp total = sum.offset() == 0 ? index(0) : size(Role::Offset, sum.offset());
    for (const Index::Term& term : sum.terms()) {
      UOp value = values.at(term.base);
      if (term.divisor > 1) value = value / size(Role::Extent, term.divisor);
      if (!term.is_top()) value = value % size(Role::Extent, term.extent);
      total = plus(total, times(value, stride(term.stride)));
    }
    values.emplace(u, total);
  }
  return values.at(affine);
}

UOp lower_clamp(const UOp& clamp, const UOp& source) {
  const UOp last = variable(Role::Extent, clamp.arg<arg::Digit>().extent - 1, DType::Int64);
  return cast(min(max(cast(source, DType::Int64), constant(0, DType::Int64)), last), DType::Index);
}

UOp lower_check(const UOp& check, const UOp& failed, const UOp& value) {
  const arg::Global slot{arg::Global::Use::FaultWord, check.arg<arg::Check>().record};
  const UOp record(Op::DefineGlobal, DType::Int64, {}, {}, slot);
  const UOp size = check.src().size() > 2 ? check.src(2) : constant(0, DType::Int64);
  return {Op::Raise, DType::Void, {}, {record, failed, value, size}, check.arg()};
}

}  // namespace onepass
