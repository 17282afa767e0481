#include "ops/internal/patchwork.h"

#include <algorithm>
#include <limits>

namespace onepass::api {
namespace {

/// With more terms than this, it is no worse to compute the whole.
constexpr size_t kMostTerms = 8;
constexpr int64_t kNoPeriod = std::numeric_limits<int64_t>::max();

struct Interval {
  int64_t first;
  int64_t last;
};

/// Holds the remainders of a window's positions over `period`.
Interval remainders(const Window& window, int64_t period) {
  Interval span{window.offset % period, window.offset % period};
  for (size_t axis = 0; axis < window.shape.size(); ++axis) {
    const int64_t stride = window.strides[axis];
    if (stride % period != 0) (stride < 0 ? span.first : span.last) += stride * (window.shape[axis] - 1);
  }
  return span.first >= 0 && span.last < period ? span : Interval{0, period - 1};
}

/// True only if they have no element in common, as two rows or two columns have none.
bool are_disjoint(const Window& a, const Window& b) {
  const auto separates = [&](int64_t period) {
    if (period == 0) return false;
    const Interval of_a = remainders(a, std::abs(period));
    const Interval of_b = remainders(b, std::abs(period));
    return of_a.last < of_b.first || of_b.last < of_a.first;
  };
  return separates(kNoPeriod) || std::ranges::any_of(a.strides, separates);
}

Window squeezed(const Window& window) {
  AxisSet single = 0;
  for (size_t axis = 0; axis < window.shape.size(); ++axis) single |= AxisSet{window.shape[axis] == 1} << axis;
  return window.without(single);
}

bool are_same(const Window& a, const Window& b) {
  return a.offset == b.offset && a.shape == b.shape && a.strides == b.strides;
}

}  // namespace

void Patchwork::note_placed(const UOp& whole, const UOp& part, const Window& window) {
  if (part.size() < whole.size()) pieces_.try_emplace(whole, Piece{Piece::Kind::Placed, {part}, squeezed(window)});
}

void Patchwork::note_cleared(const UOp& whole, const UOp& from, const Window& window) {
  pieces_.try_emplace(whole, Piece{Piece::Kind::Cleared, {from}, squeezed(window)});
}

void Patchwork::note_sum(const UOp& whole, const UOp& a, const UOp& b) {
  if (pieces_.contains(a) || pieces_.contains(b)) pieces_.try_emplace(whole, Piece{Piece::Kind::Sum, {a, b}});
}

UOp Patchwork::read(const UOp& whole, const Window& window) const {
  const Window wanted = squeezed(window);
  UOps terms;
  absl::InlinedVector<const UOp*, 8> waiting = {&whole};
  // Pieces may be shared, so there can be far more ways through them than there are pieces.
  for (size_t steps = 0; !waiting.empty(); ++steps) {
    if (terms.size() > kMostTerms || steps > 4 * pieces_.size()) return window.apply(whole);
    const UOp& next = *waiting.back();
    waiting.pop_back();
    const auto found = pieces_.find(next);
    const Piece* piece = found == pieces_.end() ? nullptr : &found->second;
    if (piece != nullptr && (piece->kind == Piece::Kind::Sum || are_disjoint(wanted, piece->window))) {
      if (piece->kind == Piece::Kind::Placed) continue;
      for (const UOp& source : piece->sources) waiting.push_back(&source);
    } else if (piece == nullptr || !are_same(wanted, piece->window)) {
      terms.push_back(window.apply(next));
    } else if (piece->kind == Piece::Kind::Placed) {
      terms.push_back(ir::reshaped(piece->sources[0], window.shape));
    }
  }
  UOp sum;
  for (const UOp& term : terms) sum = sum ? ir::operator+(sum, term) : term;
  return sum;
}

}  // namespace onepass::api
