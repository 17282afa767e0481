// Sorting, selection and sampling, against a plain stable sort.

#include <numeric>

#include "tests/fuzz/builder.h"

namespace onepass::fuzz {
namespace {

using Cells = Array::Cells;

/// NaN is greatest.
bool sorts_before(Real a, Real b) { return !std::isnan(a) && (std::isnan(b) || a < b); }
Real least_of(const Cell& cell) { return cell.is_nan() ? NAN : cell.low; }
Real greatest_of(const Cell& cell) { return cell.nan ? NAN : cell.high; }

bool has_known_order(const Cells& slice) {
  return std::ranges::all_of(slice, [](const Cell& cell) { return cell.is_number() || cell.is_nan(); });
}

/// The values of a sorted slice, and then their positions.
std::array<Cells, 2> sorted_slice(const Cells& slice, bool descending) {
  const auto comes_first = [&](Real a, Real b) { return descending ? sorts_before(b, a) : sorts_before(a, b); };
  const auto order_by = [&](Real (*bound)(const Cell&)) {
    std::vector<size_t> order(slice.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, comes_first, [&](size_t i) { return bound(slice[i]); });
    return order;
  };
  // Each rank lies between that of the lower bounds and that of the upper ones.
  const std::vector<size_t> lows = order_by(least_of);
  const std::vector<size_t> highs = order_by(greatest_of);
  const bool is_known = has_known_order(slice);
  std::array<Cells, 2> result;
  for (size_t rank = 0; rank < slice.size(); ++rank) {
    const Cell& low = slice[lows[rank]];
    const Cell& high = slice[highs[rank]];
    const Cell between{low.low == 0 ? -0.0L : low.low, high.nan ? INFINITY : high.high + 0.0L, high.nan};
    result[0].push_back(is_known || low.is_nan() ? low : between);
    result[1].push_back(is_known ? Cell::of(static_cast<Real>(lows[rank]))
                                 : Cell{0, static_cast<Real>(slice.size() - 1)});
  }
  return result;
}

/// The elements of `x` with only so many along an axis.
Array first_along(const Array& x, int64_t axis, int64_t count) {
  Shape shape = x.shape();
  shape[axis] = count;
  return x.view(shape, [](Shape at) { return at; }).clone();
}

/// One member or both of a sort, cut down to what `pick` takes of each slice.
void emit_sorted(Builder& program, Code code, const Value& x, Arguments arguments, int64_t count,
                 absl::FunctionRef<size_t(const Cells& values, size_t rank)> pick) {
  std::array<std::vector<Cells>, 2> members;
  for (const Cells& slice : x->slices({arguments.i})) {
    const auto [values, positions] = sorted_slice(slice, arguments.p);
    for (auto& member : members) member.emplace_back();
    for (int64_t rank = 0; rank < count; ++rank) {
      const size_t picked = pick(values, rank);
      const bool is_known = picked < values.size();
      members[0].back().push_back(is_known ? values[picked] : Cell::anything(x->dtype()));
      members[1].back().push_back(is_known ? positions[picked] : positions[0]);
    }
  }
  const Array like = first_along(x.array, arguments.i, count);
  const int64_t skipped = program.choose().below(4);
  for (const int64_t member : {1, 0}) {
    if (member + 2 == skipped) continue;
    arguments.q = member == 1;
    program.emit(code, {x}, arguments,
                 like.with_slices(member == 1 ? DType::Int64 : x->dtype(), arguments.i, members.at(member)));
  }
}

int64_t any_count(Builder& program, int64_t size) {
  const int64_t most = std::min(size, program.choose().one_of({int64_t{1}, int64_t{8}, int64_t{70}, size}));
  return program.choose().between(1, most);
}

size_t same_rank(const Cells& /*values*/, size_t rank) { return rank; }

void emit_sort(Builder& program, const Value& x, int64_t axis) {
  emit_sorted(program, CODE(q ? a.argsort(i, p) : a.sort(i, p).first), x, {.i = axis, .p = program.choose().chance(50)},
              x->shape()[axis], same_rank);
}

void emit_topk(Builder& program, const Value& x, int64_t axis) {
  const int64_t k = any_count(program, x->shape()[axis]);
  emit_sorted(program, CODE(q ? a.topk(k, i, p).second : a.topk(k, i, p).first), x,
              {.i = axis, .k = k, .p = program.choose().chance(60)}, k, same_rank);
}

void emit_kthvalue(Builder& program, const Value& x, int64_t axis) {
  const int64_t k = any_count(program, x->shape()[axis]);
  emit_sorted(program, CODE(q ? a.kthvalue(k, i, true).second : a.kthvalue(k, i, true).first), x, {.i = axis, .k = k},
              1, [&](const Cells& /*values*/, size_t /*rank*/) { return k - 1; });
}

void emit_median(Builder& program, const Value& x, int64_t axis) {
  emit_sorted(program, CODE(q ? a.median(i, true).second : a.median(i, true).first), x, {.i = axis}, 1,
              [](const Cells& values, size_t /*rank*/) -> size_t {
                if (!values.back().nan) return (values.size() - 1) / 2;
                return std::ranges::find_if(values, &Cell::is_nan) - values.begin();
              });
}

/// The least logit that top-k keeps, and then top-p; empty where rounding may decide.
std::optional<Real> least_kept(const Cells& slice, int64_t k, Real p) {
  const Cells sorted = sorted_slice(slice, true)[0];
  if (!has_known_order(slice) || !std::isfinite(least_of(sorted[0]))) return std::nullopt;
  const Real least = sorted[k - 1].low;
  if (p == 1) return least;
  std::vector<Real> totals = {0};
  for (const Cell& cell : sorted)
    totals.push_back(totals.back() + (cell.low < least ? 0 : std::exp(cell.low - sorted[0].low)));
  const auto reaching = [&](Real share) {
    return sorted[std::ranges::lower_bound(totals, share * totals.back()) - totals.begin() - 1].low;
  };
  constexpr Real kRounding = 1e-4;
  return reaching(p - kRounding) == reaching(p + kRounding) ? std::optional(reaching(p)) : std::nullopt;
}

/// They take floats of 16 bits or more.
Value as_logits(Builder& program, const Value& x) {
  return is_float8(x->dtype()) ? program.converted(x, DType::Float32) : program.floating(x);
}

// These work along the last axis, with a top-p of n / 8.

void emit_filter(Builder& program, const Value& given, int64_t /*axis*/) {
  const Value x = as_logits(program, given);
  const int64_t axis = x->rank() - 1;
  const Arguments arguments{.k = any_count(program, x->shape()[axis]), .n = program.choose().one_of({8, 7, 3})};
  std::vector<Cells> slices = x->slices({axis});
  for (Cells& slice : slices) {
    const std::optional<Real> least = least_kept(slice, arguments.k, static_cast<Real>(arguments.n) / 8);
    const Cell dropped = Cell::of(-INFINITY);
    for (Cell& cell : slice) cell = !least ? hull(cell, dropped) : cell.low < *least ? dropped : cell;
  }
  program.emit(CODE(a.filter_logits({.top_k = k, .top_p = n / 8.0})), {x}, arguments,
               x->with_slices(x->dtype(), axis, slices));
}

/// A token lies among those that are kept, and is known where there is just one.
void emit_draw(Builder& program, const Value& given, int64_t /*axis*/) {
  const Value x = as_logits(program, given);
  const int64_t axis = x->rank() - 1;
  const Arguments arguments{.j = program.choose().below(100),
                            .k = std::min<int64_t>(program.choose().one_of({1, 1, 3}), x->shape()[axis]),
                            .n = program.choose().one_of({8, 3})};
  Cells tokens;
  for (const Cells& slice : x->slices({axis})) {
    const std::optional<Real> least = least_kept(slice, arguments.k, static_cast<Real>(arguments.n) / 8);
    if (!least) return;
    Cell& token = tokens.emplace_back();
    for (size_t i = 0; i < slice.size(); ++i) {
      if (slice[i].low >= *least) token = hull(token, Cell::of(static_cast<Real>(i)));
    }
  }
  program.emit(
      program.choose().chance(70)
          ? CODE(a.sample({.top_k = k, .top_p = n / 8.0, .seed = j}))
          : CODE(a.filter_logits({.top_k = k, .top_p = n / 8.0}).softmax(-1).multinomial(1, false, j).squeeze(-1)),
      {x}, arguments, x->reduced(DType::Int64, {axis}, false, std::move(tokens)));
}

}  // namespace

void apply_selection(Builder& program) {
  const Value x = program.any_with_axes();
  const int64_t axis = program.any_axis(x.array);
  if (x->size() == 0) return;
  program.choose().one_of({emit_sort, emit_sort, emit_topk, emit_topk, emit_topk, emit_kthvalue, emit_median,
                           emit_filter, emit_draw})(program, x, axis);
}

}  // namespace onepass::fuzz
