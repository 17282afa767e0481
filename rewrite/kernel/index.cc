#include "rewrite/kernel/index.h"

#include <algorithm>
#include <cstdlib>

#include "uop/walk.h"

namespace onepass {
namespace {

using Term = Index::Term;
using Terms = Index::Terms;

Term whole(const UOp& base) { return {base, 1, extent_of(base), 1}; }

/// Axes first, then other bases as they first appear; the digits of a base from the least significant.
void sort_by_base(Terms& terms) {
  const Terms original = terms;
  const auto key = [&](const Term& t) {
    const auto first = std::find_if(original.begin(), original.end(), [&](const Term& o) { return o.base == t.base; });
    const int64_t rank =
        t.base.is(Op::Axis) ? int64_t{t.base.arg<arg::Coordinate>().axis} - kAxisCount : first - original.begin();
    return std::tuple(rank, t.divisor, t.extent);
  };
  std::sort(terms.begin(), terms.end(), [&](const Term& a, const Term& b) { return key(a) < key(b); });
}

/// Adds `next` to `last` if they are the same digit, or neighbours that make up a longer one.
bool absorb(Term& last, const Term& next) {
  if (last.base != next.base) return false;
  if (last.divisor == next.divisor && last.extent == next.extent) {
    last.stride += next.stride;
    return true;
  }
  if (next.divisor != last.divisor * last.extent || next.stride != last.stride * last.extent) return false;
  last.extent = std::min(last.extent * next.extent, ceil_div(extent_of(last.base), last.divisor));
  return true;
}

}  // namespace

int64_t extent_of(const UOp& base) {
  if (base.is(Op::Axis)) return base.arg<arg::Coordinate>().extent;
  return base.is(Op::Clamp) ? base.arg<arg::Digit>().extent : Index(base).max() + 1;
}

bool Term::is_on(int axis) const { return base.is(Op::Axis) && base.arg<arg::Coordinate>().axis == axis; }
bool Term::is_top() const { return divisor * extent >= extent_of(base); }
Index Term::digit() const { return {{{base, divisor, extent, 1}}, 0}; }

Index::Index(Terms terms, int64_t offset) : offset_(offset) {
  sort_by_base(terms);
  for (const Term& term : terms) {
    if (term.extent > 1 && (terms_.empty() || !absorb(terms_.back(), term))) terms_.push_back(term);
  }
  terms_.erase(std::remove_if(terms_.begin(), terms_.end(), [](const Term& t) { return t.stride == 0; }), terms_.end());
  // A dividend whose digits have all come together again needs no division.
  auto* const rejoined = std::find_if(terms_.begin(), terms_.end(), [](const Term& t) {
    return t.base.is(Op::Affine) && t.divisor == 1 && t.is_top();
  });
  if (rejoined != terms_.end()) {
    const Index dividend = Index(rejoined->base) * rejoined->stride;
    terms_.erase(rejoined);
    *this = *this + dividend;
  }
}

Index::Index(const UOp& u) {
  const auto term_of = [](const UOp& digit, int64_t stride) {
    return Term{digit.src(0), digit.arg<arg::Digit>().divisor, digit.arg<arg::Digit>().extent, stride};
  };
  if (u.is(Op::Affine)) {
    const auto& [strides, offset] = u.arg<arg::Strides>();
    for (size_t i = 0; i < strides.size(); ++i) terms_.push_back(term_of(u.src(i), strides[i]));
    offset_ = offset;
  } else if (const Term term = u.is(Op::Digit) ? term_of(u, 1) : whole(u); term.extent > 1) {
    terms_.push_back(term);
  }
}

Index Index::axis(int number, int64_t extent) {
  return Index(UOp(Op::Axis, DType::Index, {}, {}, arg::Coordinate{number, extent}));
}

Index Index::clamped(const UOp& value, int64_t extent) {
  return Index(UOp(Op::Clamp, DType::Index, {}, {value}, arg::Digit{1, extent}));
}

UOp Index::uop() const {
  UOps digits;
  arg::Strides strides{.offset = offset_};
  for (const Term& t : terms_) {
    digits.push_back({Op::Digit, DType::Index, {}, {t.base}, arg::Digit{t.divisor, t.extent}});
    strides.strides.push_back(t.stride);
  }
  return {Op::Affine, DType::Index, {}, std::move(digits), std::move(strides)};
}

int64_t Index::min() const {
  int64_t least = offset_;
  for (const Term& t : terms_) least += std::min<int64_t>(t.stride, 0) * (t.extent - 1);
  return least;
}

int64_t Index::max() const {
  int64_t greatest = offset_;
  for (const Term& t : terms_) greatest += std::max<int64_t>(t.stride, 0) * (t.extent - 1);
  return greatest;
}

int64_t Index::span(int axis) const {
  int64_t total = 1;
  for (const Term& t : terms_) total *= t.is_on(axis) ? t.extent : 1;
  return total;
}

int64_t Index::span() const {
  int64_t total = 1;
  for (const Term& t : terms_) total *= t.base.is(Op::Axis) ? t.extent : 1;
  return total;
}

Index Index::operator+(const Index& other) const {
  Terms terms = terms_;
  terms.insert(terms.end(), other.terms_.begin(), other.terms_.end());
  return {std::move(terms), offset_ + other.offset_};
}

Index Index::operator*(int64_t factor) const {
  Terms terms = terms_;
  for (Term& t : terms) t.stride *= factor;
  return {std::move(terms), offset_ * factor};
}

std::pair<Index, Index> Index::divide(int64_t divisor) const {
  if (min() >= 0 && max() < divisor) return {Index(), *this};
  Terms high;
  Terms low;
  for (const Term& t : terms_) {
    const int64_t fits = divisor % t.stride == 0 ? divisor / std::abs(t.stride) : 0;
    if (t.stride % divisor == 0) {
      high.push_back({t.base, t.divisor, t.extent, t.stride / divisor});
    } else if (fits > 0 && fits < t.extent && (t.extent % fits == 0 || t.is_top())) {
      high.push_back({t.base, t.divisor * fits, ceil_div(t.extent, fits), t.stride < 0 ? -1 : 1});
      low.push_back({t.base, t.divisor, fits, t.stride});
    } else {
      low.push_back(t);
    }
  }
  Index rest(std::move(low), offset_);
  const int64_t carried = floor_div(rest.min(), divisor);
  rest.offset_ -= carried * divisor;
  const Index quotient(std::move(high), carried);
  if (rest.max() < divisor) return {quotient, rest};
  const UOp dividend = rest.uop();
  return {quotient + Term{dividend, divisor, ceil_div(rest.max() + 1, divisor), 1}.digit(),
          Term{dividend, 1, divisor, 1}.digit()};
}

Index Index::restride(const Dims& shape, const Dims& strides) const {
  // Axes that are adjacent under `strides` too are taken together, since every cut may cost a division.
  Index sum;
  Index rest = *this;
  int64_t extent = 1;
  int64_t stride = 0;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    if (extent == 1 || strides[axis] != stride * extent) {
      const auto [outer, coordinate] = rest.divide(extent);
      sum = sum + coordinate * stride;
      rest = outer;
      extent = 1;
      stride = strides[axis];
    }
    extent *= shape[axis];
  }
  return sum + rest * stride;
}

Terms Index::by_stride() const {
  Terms sorted = terms_;
  std::stable_sort(sorted.begin(), sorted.end(),
                   [](const Term& a, const Term& b) { return std::abs(a.stride) < std::abs(b.stride); });
  return sorted;
}

bool Index::is_regular() const {
  return std::all_of(terms_.begin(), terms_.end(), [](const Term& t) { return t.base.is(Op::Axis); });
}

bool Index::is_permutation() const {
  if (!is_regular()) return false;
  for (size_t i = 0; i < terms_.size(); ++i) {
    const Term& t = terms_[i];

    const bool last_of_base = i + 1 == terms_.size() || terms_[i + 1].base != t.base;
    if ((last_of_base ? extent_of(t.base) : terms_[i + 1].divisor) % (t.divisor * t.extent) != 0) return false;
  }
  int64_t counted = 1;
  for (const Term& t : by_stride()) {
    if (std::abs(t.stride) != counted) return false;
    counted *= t.extent;
  }
  return min() == 0;
}

Index Index::solve(int64_t extent, const Index& target, const Index& rest) const {
  Index value;
  int64_t covered = 1;  // The digits of the axis below this are known,
  int64_t skipped = 1;  // and this many of their combinations come from `rest`.
  const auto fill_up_to = [&](int64_t divisor) {
    value = value + rest.digit(skipped, divisor / covered) * covered;
    skipped *= divisor / covered;
  };
  for (const Term& t : terms_) {
    fill_up_to(t.divisor);
    const Index digit = target.digit(std::abs(t.stride), t.extent);
    value = value + (t.stride > 0 ? digit : Index(t.extent - 1) + digit * -1) * t.divisor;
    covered = t.divisor * t.extent;
  }
  fill_up_to(extent);
  return value;
}

Index Index::memory_order(int axis) const {
  Terms renumbered;
  int64_t counted = 1;
  int64_t offset = 0;
  for (const Term& t : by_stride()) {
    if (!t.is_on(axis)) continue;
    renumbered.push_back({t.base, t.divisor, t.extent, t.stride > 0 ? counted : -counted});
    if (t.stride < 0) offset += counted * (t.extent - 1);
    counted *= t.extent;
  }
  return {std::move(renumbered), offset};
}

UOp with_indices(const UOp& u, UOps src) {
  if (u.is(Op::Digit)) {
    const auto [divisor, extent] = u.arg<arg::Digit>();
    const Index quotient = Index(src[0]).divide(divisor).first;
    return (divisor * extent >= extent_of(u.src(0)) ? quotient : quotient.divide(extent).second).uop();
  }
  if (!u.is(Op::Affine)) return u.with_src(std::move(src));
  const auto& [strides, offset] = u.arg<arg::Strides>();
  Index sum(offset);
  for (size_t i = 0; i < src.size(); ++i) sum = sum + Index(src[i]) * strides[i];
  return sum.uop();
}

UOps substitute_axes(std::span<const UOp> roots, const std::vector<Index>& values) {
  return transform(roots, [&](const UOp& u, UOps src) {
    if (!u.is(Op::Axis)) return with_indices(u, std::move(src));
    const size_t axis = u.arg<arg::Coordinate>().axis;
    return (axis < values.size() ? values[axis] : Index(u)).uop();
  });
}

}  // namespace onepass
