#include "rewrite/lower/addresses.h"

#include "rewrite/kernel/index.h"
#include "rewrite/lower/lanes.h"

namespace onepass {

using namespace ir;
using Role = arg::Var::Role;

UOp lower_index(const UOp& affine, absl::FunctionRef<UOp(const UOp& base)> value_of) {
  const Index sum(affine);
  UOp total = sum.offset() == 0 ? index(0) : size(Role::Offset, sum.offset());
  for (const Index::Term& term : sum.terms()) {
    UOp value = term.base.is(Op::Affine) ? lower_index(term.base, value_of) : value_of(term.base);
    if (term.divisor > 1) value = value / size(Role::Extent, term.divisor);
    if (!term.is_top()) value = value % size(Role::Extent, term.extent);
    total = plus(total, times(value, stride(term.stride)));
  }
  return total;
}

UOp lower_clamp(const UOp& clamp, const UOp& source) {
  const UOp last = variable(Role::Extent, clamp.arg<arg::Digit>().extent - 1, DType::Int64);
  return cast(min(max(cast(source, DType::Int64), constant(0, DType::Int64)), last), DType::Index);
}

UOp lower_check(const UOp& check, const UOp& failed) {
  const UOp word(Op::DefineGlobal, DType::Int32, {}, {}, arg::Global{arg::Global::Use::FaultWord});
  return {Op::Raise, DType::Void, {}, {word, failed}, check.arg()};
}

}  // namespace onepass
