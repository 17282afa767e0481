#include "rewrite/product/product.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace onepass {
namespace {

/// The kernel's one reduction, unless something else runs along its rows too.
UOp only_reduction(const Dependence& graph) {
  UOp reduction;
  for (const UOp& u : graph.nodes()) {
    if (u.is(Op::Scan) || (u.is(Op::Store) && graph.per_element(u)) || (u.is(Op::Reduce) && reduction)) return {};
    if (u.is(Op::Reduce)) reduction = u;
  }
  return reduction;
}

/// A digit of the kernel's row, and which of the factors depend on it.
struct RowDigit {
  int64_t divisor;
  int64_t extent;
  std::array<bool, 2> read_by;
};

/// Cuts the row wherever a factor does. The result is empty if their digits do not fit into each other.
std::vector<RowDigit> cut_row(const UOp& terms, int64_t rows) {
  std::set<int64_t> cuts = {rows};
  std::array<std::vector<arg::Digit>, 2> read;
  for (const int side : {kLeft, kRight}) {
    for (const UOp& u : toposort(terms.src(side))) {
      if (!u.is(Op::Digit) || !Index(u).terms()[0].is_on(AxisKind::Row)) continue;
      const auto [divisor, extent] = read[side].emplace_back(u.arg<arg::Digit>());
      cuts.insert({divisor, std::min(divisor * extent, rows)});
    }
  }
  std::vector<RowDigit> digits;
  int64_t low = 1;
  const auto reads = [&](int side) {
    return std::ranges::any_of(read[side],
                               [&](arg::Digit d) { return d.divisor <= low && low < d.divisor * d.extent; });
  };
  for (const int64_t high : cuts) {
    if (high % low != 0) return {};
    if (high > low) digits.push_back({low, high / low, {reads(kLeft), reads(kRight)}});
    low = high;
  }
  return digits;
}

/// Whether it is the left factor that moves between neighbours in the first result, as the columns should.
bool is_stored_transposed(const Kernel& kernel, const std::vector<RowDigit>& digits) {
  const Index::Terms stored = Index(kernel.stores[0].src(1)).by_stride();
  const auto fastest = std::ranges::find_if(
      digits, [&](const RowDigit& d) { return !stored.empty() && stored[0].divisor < d.divisor * d.extent; });
  return fastest != digits.end() && fastest->read_by[kLeft] && !fastest->read_by[kRight];
}

/// The axis that a digit belongs to. One that neither factor reads counts among the rows, unless the columns need it.
AxisKind axis_of(const RowDigit& digit, const std::vector<RowDigit>& all) {
  const auto [left, right] = digit.read_by;
  if (left || right) return !right ? AxisKind::Row : left ? AxisKind::Batch : AxisKind::Column;
  const bool has_columns =
      std::ranges::any_of(all, [](const RowDigit& d) { return d.read_by[kRight] && !d.read_by[kLeft]; });
  return has_columns ? AxisKind::Row : AxisKind::Column;
}

/// The axis of the least stride in the largest load.
int axis_in_memory(const UOp& factor, int side) {
  Index largest;
  for (const UOp& u : toposort(factor)) {
    if (u.is(Op::Load) && Index(u.src(1)).span() > largest.span()) largest = Index(u.src(1));
  }
  for (const Index::Term& term : largest.by_stride()) {
    if (term.is_on(kProductAxes[side])) return side;
    if (term.is_on(AxisKind::Position)) break;
  }
  return kDepth;
}

bool is_widened_half(const UOp& u) {
  return u.is(Op::Cast) && is_half(u.src(0).dtype()) && u.dtype() == DType::Float32;
}

void describe_factors(Product& product, const UOps& operands, const DeviceLimits& limits) {
  const bool narrow = limits.gpu && std::ranges::all_of(operands, is_widened_half) &&
                      operands[0].src(0).dtype() == operands[1].src(0).dtype();
  for (const int side : {kLeft, kRight}) {
    const UOp& value = narrow ? operands[side].src(0) : operands[side];
    const int along = axis_in_memory(value, side);
    const int most = limits.vector_bytes / size_of(value.dtype());
    Vectors vectors{kProductAxes[along], static_cast<int>(std::gcd(most, product.sizes[along]))};
    if (value.is(Op::Load)) {
      const bool ascends = product.survey.lane_step(value.src(1), vectors) == 1;
      vectors.lanes = ascends ? product.survey.aligned_lanes(value, vectors) : 1;
    }
    Product::Factor& factor = product.factors[side] = {value, along, vectors.lanes};
    factor.fetched = value.is(Op::Load) && factor.bytes() >= kNarrowestFetch;
  }
}

}  // namespace

std::optional<Product> find_product(const Kernel& kernel, const DeviceLimits& limits) {
  const UOp sum = only_reduction(Dependence(kernel.stores));
  if (!sum || !sums_products(sum)) return std::nullopt;
  std::vector<RowDigit> digits = cut_row(sum.src(0), kernel.rows);
  if (digits.empty()) return std::nullopt;
  const bool transposed = is_stored_transposed(kernel, digits);
  for (RowDigit& d : digits) {
    if (transposed) std::ranges::reverse(d.read_by);
  }

  Index row;
  const auto take = [&](AxisKind axis) {
    int64_t size = 1;
    for (const RowDigit& d : digits) size *= axis_of(d, digits) == axis ? d.extent : 1;
    int64_t counted = 1;
    for (const RowDigit& d : digits) {
      if (axis_of(d, digits) != axis) continue;
      row = row + Index::axis(axis, size).digit(counted, d.extent) * d.divisor;
      counted *= d.extent;
    }
    return size;
  };
  const int64_t batch = take(AxisKind::Batch);
  const int64_t rows = take(AxisKind::Row);
  const int64_t columns = take(AxisKind::Column);
  if (rows == 1 || columns == 1) return std::nullopt;

  const Kernel split{
      .rows = rows, .length = kernel.length, .stores = substitute_axes(kernel.stores, row, kernel.position())};
  Product product{
      .stores = split.stores, .survey = Survey(split), .batch = batch, .sizes = {rows, columns, kernel.length}};
  product.sum = only_reduction(product.survey.graph);
  UOps operands = product.sum.src(0).src();
  if (transposed) std::ranges::reverse(operands);
  describe_factors(product, operands, limits);
  return product;
}

}  // namespace onepass
