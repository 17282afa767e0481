#include "rewrite/kernel/index_pattern.h"

#include <algorithm>
#include <numeric>

namespace onepass {
namespace {

using Pattern = std::optional<IndexPattern>;

IndexPattern mapped(IndexPattern pattern, int64_t modulus, absl::FunctionRef<int64_t(int64_t)> function) {
  pattern.modulus = modulus;
  for (int64_t& offset : pattern.offsets) offset = function(offset);
  return pattern;
}

Pattern quotient(const Pattern& x, int64_t divisor) {
  if (!x) return x;
  if (x->modulus % divisor == 0)
    return mapped(*x, x->modulus / divisor, [&](int64_t i) { return floor_div(i, divisor); });
  return x->stays_within(divisor) ? Pattern(mapped(*x, 1, [](int64_t) { return 0; })) : std::nullopt;
}

Pattern remainder(const Pattern& x, int64_t divisor) {
  if (!x || (x->modulus % divisor != 0 && !x->stays_within(divisor))) return std::nullopt;
  const int64_t common = std::gcd(x->modulus, divisor);
  return mapped(*x, common == divisor ? 0 : common, [&](int64_t i) { return i - floor_div(i, common) * common; });
}

IndexPattern of_axis(const arg::Coordinate& coordinate, const Vectors& vectors, IndexPattern pattern) {
  const bool is_along = coordinate.axis == vectors.axis;
  if (!is_along && coordinate.axis != kRows) return pattern;
  for (int i = 0; i < std::ssize(pattern.offsets); ++i)
    pattern.offsets[i] = is_along ? i % vectors.lanes : i / vectors.lanes;
  if (is_along && !vectors.anchor) pattern.modulus = vectors.lanes;
  if (!is_along && coordinate.extent % vectors.rows == 0) pattern.modulus = vectors.rows;
  return pattern;
}

}  // namespace

bool is_same_for_lanes(const UOp& node, const Vectors& vectors, const Dependence& graph) {
  if (vectors.rows > 1 && graph.varies(node, kRows)) return false;
  const auto is_fixed = [&](const UOp& u) { return vectors.lanes == 1 || !graph.varies(u, vectors.axis); };
  return std::ranges::all_of(toposort({&node, 1}, is_fixed), [&](const UOp& u) {
    if (is_fixed(u)) return true;
    if (u.is(Op::Digit) && u.src(0).is(Op::Axis))
      return !vectors.anchor && u.arg<arg::Digit>().divisor % vectors.lanes == 0;
    return is_elementwise(u.op()) || (u.op() >= Op::Axis && u.op() <= Op::Clamp) || u.is(Op::Load);
  });
}

Pattern IndexPattern::of(const UOp& index, const Vectors& vectors, const Dependence& graph) {
  const IndexPattern any{1, decltype(offsets)(int64_t{vectors.lanes} * vectors.rows, 0)};
  UOpMap<Pattern> known;
  for (const UOp& u : toposort({&index, 1}, [](const UOp& v) { return v.is(Op::Clamp); })) {
    Pattern& pattern = known[u];
    if (u.is(Op::Axis)) pattern = of_axis(u.arg<arg::Coordinate>(), vectors, any);
    if (u.is(Op::Clamp) && is_same_for_lanes(u, vectors, graph)) pattern = any;
    if (!u.is(Op::Affine)) continue;
    const Index sum(u);
    pattern = mapped(any, 0, [&](int64_t) { return sum.offset(); });
    for (const Index::Term& term : sum.terms()) {
      Pattern digit = quotient(known.at(term.base), term.divisor);
      if (!term.is_top()) digit = remainder(digit, term.extent);
      if (!digit) return std::nullopt;
      pattern->modulus = std::gcd(pattern->modulus, digit->modulus * term.stride);
      for (size_t i = 0; i < any.offsets.size(); ++i) pattern->offsets[i] += digit->offsets[i] * term.stride;
    }
  }
  return known.at(index);
}

std::optional<int64_t> IndexPattern::step() const {
  const int64_t first = offsets.size() > 1 ? offsets[1] - offsets[0] : 0;
  const auto differs = [&](int64_t a, int64_t b) { return b - a != first; };
  return std::ranges::adjacent_find(offsets, differs) == offsets.end() ? std::optional(first) : std::nullopt;
}

bool IndexPattern::stays_within(int64_t divisor) const {
  const int64_t common = std::gcd(modulus, divisor);
  const auto [least, most] = std::ranges::minmax(offsets);
  return common == 0 ? (least < 0) == (most < 0) : floor_div(least, common) == floor_div(most, common);
}

}  // namespace onepass
