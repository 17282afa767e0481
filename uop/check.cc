#include "uop/check.h"

#include <algorithm>

#include "uop/combiner.h"
#include "uop/fail.h"
#include "uop/print.h"

namespace onepass {
namespace {

const char* elementwise_fault(Stage stage, const UOp& u) {
  const UOps& src = u.src();
  const auto fits = [&](const UOp& s) { return s.size() == 1 || s.size() == u.size(); };
  if (stage >= Stage::Fused && !std::all_of(src.begin(), src.end(), fits)) return "has operands of different widths";
  if (u.is(Op::Cast) || u.is(Op::Check)) return nullptr;
  if (u.is(Op::Bitcast)) return size_of(u.dtype()) == size_of(src[0].dtype()) ? nullptr : "changes size";
  if (u.is(Op::Where) && src[0].dtype() != DType::Bool) return "has a condition that is not bool";
  const DType operand = src.back().dtype();
  const auto agrees = [&](const UOp& s) { return s.dtype() == operand; };
  if (!std::all_of(src.begin() + (u.is(Op::Where) ? 1 : 0), src.end(), agrees)) return "mixes dtypes";
  if (u.dtype() != (is_comparison(u.op()) ? DType::Bool : operand)) return "has the wrong dtype";
  if (is_transcendental(u.op()) && !is_float(operand)) return "needs floats";
  return u.op() >= Op::Add && u.op() <= Op::Rem && operand == DType::Bool ? "does arithmetic on bool" : nullptr;
}

const char* fault(Stage stage, const UOp& u) {
  if (!exists_at(stage, u.op())) return "does not belong at this stage";
  if (is_complex(u.dtype())) return "is complex";
  if (is_elementwise(u.op())) return elementwise_fault(stage, u);
  if (u.is(Op::Threshold)) {
    const bool has_logits = u.src().size() == 2 && u.src(0).dtype() == DType::Float32;
    return is_integer(u.src(0).dtype()) || has_logits ? nullptr : "has neither integer weights nor logits";
  }
  if (const auto* reduction = std::get_if<arg::Reduction>(&u.arg()); reduction != nullptr && !u.is(Op::Sort)) {
    const UOps& identity = reduction->combiner->identity;
    const auto same = [&](const UOp& s, const UOp& member) {
      return s.dtype() == member.dtype() && s.shape() == u.src(0).shape();
    };
    const auto* end = u.is(Op::ReduceByKey) ? u.src().begin() + identity.size() : u.src().end();
    if (!std::equal(u.src().begin(), end, identity.begin(), identity.end(), same)) return "does not fit its combiner";
  }
  if (u.is(Op::Load) || u.is(Op::Store) || u.is(Op::Fetch) || u.is(Op::Atomic)) {
    if (u.src(1).dtype() != DType::Index) return "has an address that is not an index";
    if ((u.is(Op::Load) ? u : u.src(2)).dtype() != u.src(0).dtype()) return "does not have its memory's dtype";
  }
  return nullptr;
}

}  // namespace

bool exists_at(Stage stage, Op op) {
  if (op == Op::Const || op == Op::DefineVar || op == Op::DefineGlobal) return true;
  if (op == Op::Check || op == Op::Threefry || op == Op::Sigmoid) return stage != Stage::Lowered;
  if (is_elementwise(op)) return true;
  if (is_composite(op) || op == Op::Matmul || op == Op::Detach || op == Op::Scatter) return stage == Stage::Captured;
  if (op >= Op::Sort && op <= Op::ReduceByKey) return stage != Stage::Lowered;
  if (op == Op::Distribute) return stage == Stage::Expanded;
  if (op == Op::Iota) return stage != Stage::Fused;
  if (op == Op::Load || op == Op::Store) return stage >= Stage::Fused;
  if (op >= Op::View && op <= Op::Pin) return stage <= Stage::Expanded && op != Op::Copy;
  if (op >= Op::Axis && op <= Op::Tally) return stage == Stage::Fused;
  return op >= Op::Special && stage == Stage::Lowered;
}

void check(Stage stage, std::span<const UOp> nodes) {
  for (const UOp& u : nodes) {
    if (const char* problem = fault(stage, u)) fail("internal error: ", type_string(u), " ", label(u), " ", problem);
  }
}

}  // namespace onepass
