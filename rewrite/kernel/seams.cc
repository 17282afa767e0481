#include "rewrite/kernel/seams.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "rewrite/cost.h"
#include "rewrite/kernel/pairs.h"
#include "rewrite/rules.h"
#include "rewrite/tensor/along.h"

namespace onepass {
namespace seams {
namespace {

using namespace ir;

/// Neighbouring places on the last axis.
struct Span {
  int64_t first;
  int64_t end;

  [[nodiscard]] int64_t count() const { return end - first; }
  [[nodiscard]] Span moved(int64_t distance) const { return {first + distance, end + distance}; }
  [[nodiscard]] bool is_within(int64_t length) const { return first >= 0 && end <= length; }
};

int last_axis(const UOp& u) { return static_cast<int>(u.shape().size()) - 1; }
int64_t row_length(const UOp& u) { return u.shape().empty() ? 1 : u.shape().back(); }

/// An integer that is `start + slope * place` at each place of a row.
struct Line {
  int64_t start;
  int64_t slope;
};

/// Of positions, perhaps less a coordinate, which is one element of an Iota and so equals its offset.
std::optional<Line> line_of(const UOp& u) {
  if (u.dtype() != DType::Int32 && u.dtype() != DType::Int64) return std::nullopt;
  if (u.is(Op::Iota) && u.size() == row_length(u)) return Line{0, u.size() > 1 ? 1 : 0};
  if (u.is(Op::View) && u.size() == 1 && u.src(0).is(Op::Iota)) return Line{u.arg<arg::Strides>().offset, 0};
  const std::optional<Line> a = u.is(Op::Sub) && u.src(0).is(Op::Iota) ? line_of(u.src(0)) : std::nullopt;
  const std::optional<Line> b = a ? line_of(u.src(1)) : std::nullopt;
  return a && b ? std::optional(Line{a->start - b->start, a->slope - b->slope}) : std::nullopt;
}

/// The value that a test of positions has throughout a span, if it has one.
std::optional<bool> truth_in(const UOp& test, const Span& span) {
  if (test.is(Op::Not)) {
    const std::optional<bool> opposite = truth_in(test.src(0), span);
    return opposite ? std::optional(!*opposite) : std::nullopt;
  }
  if (test.is(Op::And)) {
    const std::optional<bool> a = truth_in(test.src(0), span);
    const std::optional<bool> b = truth_in(test.src(1), span);
    return a == false || b == true ? a : b == false ? b : std::nullopt;
  }
  const std::optional<Line> a = test.is(Op::Less) || test.is(Op::LessEqual) ? line_of(test.src(0)) : std::nullopt;
  const std::optional<Line> b = a ? line_of(test.src(1)) : std::nullopt;
  if (!a || !b) return std::nullopt;
  const auto at = [&](int64_t place) {
    return a->start + a->slope * place < b->start + b->slope * place + (test.is(Op::LessEqual) ? 1 : 0);
  };
  return at(span.first) == at(span.end - 1) ? std::optional(at(span.first)) : std::nullopt;
}

/// Where each row of `u` begins in the same row of its source, if it is a run of that. A Gather's may begin before it.
std::optional<int64_t> start_in_source(const UOp& u) {
  if (u.shape().empty() || u.size() == 0) return std::nullopt;
  if (u.is(Op::Gather)) {
    const std::optional<Line> line = u.arg<arg::Id>().value == last_axis(u) ? line_of(u.src(1)) : std::nullopt;
    return line && line->slope == 1 ? std::optional(line->start) : std::nullopt;
  }
  return u.is(Op::View) ? start_of_rows(u) : std::nullopt;
}

class Cutter {
 public:
  /// What takes the place of `u`, whose sources have been through here.
  UOp visit(const UOp& u) {
    const OriginScope origin(u.origin());
    if (const std::optional<Span> pairs = pairs_in(u)) {
      int depth = 1;
      for (const UOp& x : u.src()) depth = std::max(depth, is_joined(x) ? joined_.at(x).depth + 1 : 1);
      if (depth <= cost::kMaxOps) joined_.emplace(u, Joined{*pairs, depth});
      return u;
    }
    const auto* source = std::ranges::find_if(u.src(), [&](const UOp& x) { return is_joined(x); });
    if (source == u.src().end()) return u;
    if (start_in_source(u)) return columns_beneath(u, {0, row_length(u)});
    const std::vector<Span> pieces = pieces_of(*source);
    if (u.is(Op::ReduceAxis)) return reduced(u, pieces);
    const bool picks_one = u.is(Op::Gather) && source == u.src().begin() && u.arg<arg::Id>().value == last_axis(u);
    return picks_one && row_length(u) == 1 ? picked(u, pieces) : u;
  }

  /// Whether each row of `u` is one of a product, or comes from that, beside something else.
  [[nodiscard]] bool is_joined(const UOp& u) const { return joined_.contains(u); }

 private:
  struct Joined {
    Span pairs;
    int depth;  ///< Of the work since the join.
  };

  /// The part of each row that comes from a product, if `u` is joined.
  [[nodiscard]] std::optional<Span> pairs_in(const UOp& u) const {
    if (is_elementwise(u.op())) {
      const auto* source = std::ranges::find_if(u.src(), [&](const UOp& x) { return is_joined(x); });
      return source == u.src().end() ? std::nullopt : std::optional(joined_.at(*source).pairs);
    }
    const std::optional<int64_t> start = start_in_source(u);
    if (!start) return std::nullopt;
    const UOp& x = u.src(0);
    const bool is_new = !is_joined(x) && u.is(Op::Gather) && pairs_beneath(x).value_or(Pairs{}).is_tiled;
    if (!is_new && !is_joined(x)) return std::nullopt;
    const Span pairs = (is_new ? Span{0, row_length(x)} : joined_.at(x).pairs).moved(-*start);
    return pairs.is_within(row_length(u)) && pairs.count() < row_length(u) ? std::optional(pairs) : std::nullopt;
  }

  /// A few elements beside the product's are a piece each, and so need no reduction of their own.
  [[nodiscard]] std::vector<Span> pieces_of(const UOp& u) const {
    constexpr int64_t kFew = 4;
    const Span& pairs = joined_.at(u).pairs;
    std::vector<Span> pieces;
    for (const Span& part : {Span{0, pairs.first}, pairs, Span{pairs.end, row_length(u)}}) {
      const int64_t step = part.count() <= kFew && part.first != pairs.first ? 1 : part.count();
      for (int64_t first = part.first; first < part.end; first += step) pieces.push_back({first, first + step});
    }
    return pieces;
  }

  /// `u[..., first:end]`, in a shape that broadcasts to that.
  UOp columns(const UOp& u, const Span& span) {
    if (row_length(u) == 1) return u;
    if (!is_joined(u)) return sliced(u, last_axis(u), span.first, span.count());
    const std::tuple key(u, span.first, span.end);
    if (!columns_.contains(key)) columns_.emplace(key, columns_beneath(u, span));
    return columns_.at(key);
  }
  UOp whole_columns(const UOp& u, const Span& span) {
    return expand(columns(u, span), resized(u.shape(), last_axis(u), span.count()));
  }

  UOp columns_beneath(const UOp& u, const Span& span) {
    const OriginScope origin(u.origin());
    if (const std::optional<int64_t> start = start_in_source(u)) {
      if (!span.moved(*start).is_within(row_length(u.src(0)))) return sliced(u, last_axis(u), span.first, span.count());
      return reshaped(whole_columns(u.src(0), span.moved(*start)), resized(u.shape(), last_axis(u), span.count()));
    }
    if (const std::optional<bool> truth = u.is(Op::Where) ? truth_in(u.src(0), span) : std::nullopt)
      return columns(u.src(*truth ? 1 : 2), span);
    UOps operands;
    for (const UOp& source : u.src()) operands.push_back(columns(source, span));
    return reapply(u, std::move(operands));
  }

  UOp reduced(const UOp& u, const std::vector<Span>& pieces) {
    const auto& [combiner, axes, member, exclusive] = u.arg<arg::Reduction>();
    // A state of several floats may count on meeting `summarise`, which a piece of one element would not.
    if (axes != set_of(last_axis(u)) || std::ranges::count_if(combiner->identity, is_float, &UOp::dtype) > 1) return u;
    UOps state;
    for (const Span& piece : pieces) {
      UOps terms;
      for (const UOp& source : u.src()) terms.push_back(whole_columns(source, piece));
      if (piece.count() > 1) terms = reduce_axes(combiner, terms, axes);
      state = state.empty() ? terms : (*combiner)(state, terms);
    }
    return expand(state[member], u.shape());
  }

  UOp picked(const UOp& u, const std::vector<Span>& pieces) {
    const UOp& index = u.src(1);
    UOp result;
    for (const Span& piece : pieces) {
      const UOp first = coordinate(piece.first, index.dtype());
      const UOp own = gather(whole_columns(u.src(0), piece), index - first, last_axis(u));
      result = result ? where(less(index, first), result, own) : own;
    }
    return result;
  }

  UOpMap<Joined> joined_;
  absl::flat_hash_map<std::tuple<UOp, int64_t, int64_t>, UOp> columns_;
};

}  // namespace
}  // namespace seams

UOps cut_at_seams(const UOps& outputs) {
  seams::Cutter cutter;
  const UOps cut = transform(outputs, [&](const UOp& u, UOps src) { return cutter.visit(u.with_src(std::move(src))); });
  // Where whole rows are needed too, the pieces would only add kernels.
  const bool is_done =
      cut != outputs && std::ranges::none_of(toposort(cut), [&](const UOp& u) { return cutter.is_joined(u); });
  return is_done ? simplify_rules()(cut) : outputs;
}

}  // namespace onepass
