// Interval arithmetic over a program, with the sizes that its plan will pass.

#include <algorithm>
#include <cmath>

#include "rewrite/legalize/legalize.h"

namespace onepass {
namespace {

struct Interval {
  double low = -0x1p63;
  double high = 0x1p63;

  [[nodiscard]] double magnitude() const { return std::max(-low, high); }
};

Interval hull(std::initializer_list<double> values) { return {std::min(values), std::max(values)}; }

Interval bounds_of(const UOp& u, const UOpMap<Interval>& known, const Lowered& lowered) {
  const auto operand = [&](size_t i) {
    return i < u.src().size() && known.contains(u.src(i)) ? known.at(u.src(i)) : Interval{};
  };
  const auto below = [](int64_t count) { return Interval{0, static_cast<double>(count)}; };
  const Interval a = operand(0);
  const Interval b = operand(1);
  switch (u.op()) {
    case Op::Const: return hull({decode(u.arg<Bits>(), u.dtype())});
    case Op::DefineVar: {
      const auto& [role, value] = u.arg<arg::Var>();
      return role == arg::Var::Role::Scalar ? Interval{} : hull({decode(value, u.dtype())});
    }
    case Op::Special: {
      const arg::Special which = u.arg<arg::Special>();
      if (which == arg::Special::Block) return below(lowered.blocks - 1);
      if (which == arg::Special::Producer) return below(1);
      return below((which == arg::Special::Thread ? lowered.launch.threads : lowered.launch.phases) - 1);
    }
    case Op::Iota: return below(u.size());
    case Op::Range: return {0, a.high};
    case Op::Keep:
    case Op::Shuffle:
    case Op::Gep: return a;
    case Op::Cast: return size_of(u.dtype()) == 8 ? a : Interval{};
    case Op::Neg: return {-a.high, -a.low};
    case Op::Add: return {a.low + b.low, a.high + b.high};
    case Op::Sub: return {a.low - b.high, a.high - b.low};
    case Op::Mul: return hull({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
    case Op::Div: return b.low >= 1 ? hull({0, std::floor(a.low / b.low), std::floor(a.high / b.low)}) : Interval{};
    case Op::Rem: return {a.low < 0 ? -b.magnitude() : 0, b.magnitude()};
    case Op::And: return b.low >= 0 ? Interval{0, b.high} : hull({0, std::min(a.low, 0.0) + b.low, a.high});
    case Op::Xor: return a.low >= 0 && b.low >= 0 ? Interval{0, a.high + b.high} : Interval{};
    case Op::Min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::Max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::Where: return hull({b.low, b.high, operand(2).low, operand(2).high});
    default: return {};
  }
}

}  // namespace

bool indices_are_narrow(const Lowered& lowered) {
  UOpMap<Interval> known;
  for (const UOp& u : toposort(lowered.sink)) {
    if (u.dtype() != DType::Index && u.dtype() != DType::Int64) continue;
    Interval bounds = bounds_of(u, known, lowered);
    if (u.dtype() == DType::Index && bounds.magnitude() >= 0x1p30) return false;
    if (bounds.magnitude() >= 0x1p62 && !u.is(Op::Max)) bounds = {};  // It may have wrapped.
    known.emplace(u, bounds);
  }
  return true;
}

}  // namespace onepass
