// There are three ways to reduce by key, and each gives the same bits on every run:
//
//     by comparing   every result goes through all the keys; it fuses like any reduction
//     in tables      a block merges each element into the entry of its key, where the order cannot show
//     by sorting     a stable sort of the keys brings each result's elements together, as a segment

#include "rewrite/tensor/keyed.h"

#include <bit>

#include "rewrite/kernel/index.h"
#include "rewrite/keyed_cost.h"
#include "rewrite/tensor/along.h"
#include "rewrite/tensor/radix_sort.h"
#include "rewrite/tensor/scatter.h"
#include "rewrite/tensor/segments.h"
#include "uop/walk.h"

namespace onepass {
namespace {

using namespace ir;

int bits_below(int64_t size) { return std::max(static_cast<int>(std::bit_width(static_cast<uint64_t>(size - 1))), 1); }

/// The one value that all elements of `x` have by its structure, as a 0-d node; null if there is none.
UOp only_value(const UOp& x) {
  if (x.size() == 1) return reshaped(x, {});
  const UOp beneath = x.is(Op::View) || x.is(Op::Cast) ? only_value(x.src(0)) : UOp();
  return beneath ? cast(beneath, x.dtype()) : UOp();
}

/// For each position along an axis of `size`, whether key `i` names it.
UOp names_position(const UOp& keys, int axis, int64_t i, int64_t size) {
  return equal(sliced(keys, axis, i, 1), positions(keys.shape().size(), axis, size));
}

class KeyedReduction {
 public:
  KeyedReduction(CombinerPtr combiner, UOps sources, const UOp& key, int axis, int64_t size, const DeviceLimits& limits)
      : combiner_(std::move(combiner)),
        sources_(std::move(sources)),
        axis_(axis),
        count_(sources_[0].shape()[axis]),
        size_(size),
        key_(expand(key, resized(key.shape(), axis, count_))),
        limits_(limits) {}

  [[nodiscard]] UOps states() const {
    const UOp term = combiner_->single_op() == Op::Add ? only_value(sources_[0]) : UOp();
    return term ? UOps{by_counting(term)} : folded();
  }

 private:
  [[nodiscard]] const Dims& shape() const { return sources_[0].shape(); }

  [[nodiscard]] UOps folded() const {
    const std::optional<Op> op = combiner_->single_op();
    const bool fits_tables = op && is_for_tables(*op);
    if (op && is_comparing_cheaper(fits_tables)) return {by_comparing()};
    return fits_tables ? UOps{in_tables(*op)} : by_sorting();
  }

  /// How many elements have each of so many keys.
  [[nodiscard]] UOp counts(int64_t size) const {
    const UOp ones = expand(constant(1, position_type(count_)), key_.shape());
    return KeyedReduction(Combiner::of(Op::Add, ones.dtype()), {ones}, key_, axis_, size, limits_).folded()[0];
  }

  /// A sum of equal terms needs only their number.
  [[nodiscard]] UOp by_counting(const UOp& term) const {
    const UOp times = counts(size_);
    const UOp total = where(cast(times, DType::Bool), cast(times, term.dtype()) * term, constant_like(term, 0));
    return expand(total, resized(shape(), axis_, size_));
  }

  [[nodiscard]] bool is_comparing_cheaper(bool fits_tables) const {
    if (count_ <= cost::kUnrolledKeys || size_ <= (fits_tables ? cost::kResultsOfTable : cost::kResultsOfSort))
      return true;
    const double pairs = static_cast<double>(sources_[0].size()) * static_cast<double>(size_);
    return pairs <= cost::launch_in_pairs(limits_) * (fits_tables ? 1 : cost::kLaunchesOfSort);
  }

  [[nodiscard]] UOp by_comparing() const {
    if (count_ <= cost::kUnrolledKeys) {
      UOp total;
      for (int64_t i = 0; i < count_; ++i) {
        const UOp term = where(names_position(clamped(key_, size_), axis_, i, size_), sliced(sources_[0], axis_, i, 1),
                               combiner_->identity[0]);
        total = total ? (*combiner_)({total}, {term})[0] : term;
      }
      return total;
    }
    const UOp place = positions(shape().size() + 1, axis_ + 1, size_);
    const UOp terms = where(equal(in_blocks(clamped(key_, size_), axis_, 1), place), in_blocks(sources_[0], axis_, 1),
                            combiner_->identity[0]);
    return without_blocks(reduce_axes(combiner_, {terms}, set_of(axis_))[0], axis_);
  }

  /// A GPU's table is in shared memory, and a CPU's is the result itself.
  [[nodiscard]] int64_t table_size() const {
    const int64_t entries = floor_pow2(limits_.shared_bytes_per_block / size_of(sources_[0].dtype()));
    return limits_.gpu ? std::min(size_, entries) : size_;
  }

  /// A core takes the elements in order, but a GPU's threads do not. Both take one at a time, where a sort would let
  /// them take all those that share a key in whole vectors.
  [[nodiscard]] bool is_for_tables(Op op) const {
    const bool commutes = !is_float(sources_[0].dtype()) && (op == Op::Add || op == Op::Max || op == Op::Min);
    const bool has_few_parts = size_ <= cost::kMostTableParts * table_size() || count_ <= table_size();
    return (commutes || !limits_.gpu) && has_few_parts && sources_[0].size() < cost::kFewestSharingKey * key_.size();
  }

  /// Each block has a tile of the elements and a part of the results.
  [[nodiscard]] UOp in_tables(Op op) const {
    const int64_t rows = sources_[0].size() / count_;
    const int64_t entries = table_size();
    const int64_t parts = ceil_div(size_, entries);
    const int64_t blocks = int64_t{limits_.multiprocessors} * (limits_.gpu ? cost::kTablesPerProcessor : 1);
    const int64_t shortest = std::max(cost::kElementsPerEntry * entries, cost::kShortestTableTile);
    const int64_t tiles = floor_pow2(std::min(blocks / (rows * parts), count_ / shortest));
    const int64_t tile = tiles == 1 ? count_ : ceil_div(count_, tiles * kWarpLanes) * kWarpLanes;

    // A long sum that is taken in order needs more digits.
    const DType dtype = sources_[0].dtype();
    const bool is_long_sum = op == Op::Add && dtype == DType::Float32 && tile > cost::kLongestFloatSum;
    const DType held = is_long_sum ? DType::Float64 : dtype;
    const CombinerPtr combiner = Combiner::of(op, held);
    const UOp nothing = combiner->identity[0];
    const auto in_tiles = [&](const UOp& x, const UOp& fill) {
      return reshaped(padded(as_rows(x, axis_), 1, tiles * tile, fill), {rows, tiles, 1, tile});
    };
    UOp terms = in_tiles(cast(sources_[0], held), nothing);
    UOp key = in_tiles(expand(key_, shape()), constant_like(key_, 0));
    if (parts > 1) {
      key = clamped(key, size_);
      key = key - iota(key.dtype(), {parts, 1}) * size_like(key, entries);
      terms = where(is_within(key, entries), terms, nothing);
    }
    const Dims matrix = {rows * tiles * parts, tile};
    UOp tables = reduce_by_key(combiner, {reshaped(terms, matrix)}, reshaped(key, matrix), 1, entries)[0];
    tables = reduce_axes(combiner, {reshaped(tables, {rows, tiles, parts * entries})}, set_of(1))[0];
    return cast(from_rows(sliced(without_blocks(tables, 0), 1, 0, size_), shape(), axis_), dtype);
  }

  [[nodiscard]] UOps by_sorting() const {
    const UOp key = clamped(key_, size_);
    const auto along_axis = [&](const UOp& rows) { return from_rows(rows, key.shape(), axis_); };
    // A lone word moves with its key, which is cheaper than gathering it afterwards.
    const UOp& x = sources_[0];
    const bool moves = sources_.size() == 1 && x.size() == key.size() && size_of(x.dtype()) == 4;
    const UOp keys = as_rows(key, axis_);
    const SortedKeys sorted =
        moves ? radix_sort(keys, bits_below(size_), as_rows(bitcast(x, DType::Int32), axis_), 32, limits_)
              : radix_sort(keys, bits_below(size_), limits_);
    const UOp numbers = along_axis(sorted.keys);
    const UOp carried = along_axis(sorted.positions);
    const Segments segments{axis_, stored(offsets_in(numbers)), moves ? UOp() : carried, numbers};
    return reduce_segments(*combiner_, moves ? UOps{bitcast(carried, x.dtype())} : sources_, segments);
  }

  /// Where each key begins among the sorted ones. A GPU searches faster than it counts, unless it has many to find.
  [[nodiscard]] UOp offsets_in(const UOp& sorted) const {
    const bool is_sparse = count_ <= table_size() && key_.size() / count_ * size_ >= cost::kMostSearches;
    if (limits_.gpu && !is_sparse)
      return count_below(sorted, cast(positions(shape().size(), axis_, size_ + 1), sorted.dtype()), axis_);
    const UOp lengths = padded(counts(size_), axis_, size_ + 1, constant(0, position_type(count_)));
    return scan_axis(Combiner::of(Op::Add, lengths.dtype()), {lengths}, set_of(axis_), /*exclusive=*/true)[0];
  }

  CombinerPtr combiner_;
  UOps sources_;
  int axis_;
  int64_t count_;
  int64_t size_;
  UOp key_;
  const DeviceLimits& limits_;
};

/// The operands of a Scatter.
struct Writes {
  explicit Writes(const UOp& scatter)
      : axis(static_cast<int>(scatter.arg<arg::Id>().value)),
        size(scatter.shape()[axis]),
        count(scatter.src(1).shape()[axis]),
        base(scatter.src(0)),
        x(scatter.src(1)),
        index(expand(cast(scatter.src(2), DType::Int64), resized(scatter.src(2).shape(), axis, count))) {}

  /// The indices, with `size` for those that lie outside the axis.
  [[nodiscard]] UOp places() const {
    return cast(where(is_within(index, size), index, size_like(index, size)), position_type(size));
  }

  /// Each result looks up the last position that names it.
  [[nodiscard]] UOp result(const DeviceLimits& limits) const {
    if (count <= cost::kUnrolledKeys) {
      UOp y = base;
      for (int64_t i = 0; i < count; ++i) y = where(names_position(places(), axis, i, size), sliced(x, axis, i, 1), y);
      return y;
    }
    const UOp position = positions(x.shape().size(), axis, count);
    const UOp writer = where(is_within(index, size), position, constant_like(position, -1));
    const UOp last =
        KeyedReduction(Combiner::of(Op::Max, writer.dtype()), {writer}, index, axis, size, limits).states()[0];
    return where(less(last, constant_like(last, 0)), base, gather(x, last, axis));
  }

  /// The values and their places, which are -1 for those that a later one overwrites or that lie outside the axis.
  [[nodiscard]] std::pair<UOp, UOp> without_repeats(const DeviceLimits& limits) const {
    const UOp place = places();
    const auto unless = [&](const UOp& is_overwritten, const UOp& p) {
      return expand(where(is_overwritten | equal(p, size_like(p, size)), constant_like(p, -1), p), x.shape());
    };
    const size_t rank = x.shape().size();
    if (count <= cost::kResultsOfSort || static_cast<double>(place.size()) * static_cast<double>(count) <=
                                             cost::launch_in_pairs(limits) * cost::kLaunchesOfSort) {
      const UOp others = in_blocks(place, axis, count);
      const UOp is_later = less(positions(rank + 1, axis, count), positions(rank + 1, axis + 1, count));
      const UOp clashes = equal(in_blocks(place, axis, 1), others) & is_later;
      return {x, unless(without_blocks(composite(Op::Any, clashes, set_of(axis + 1), DType::Bool), axis), place)};
    }
    const SortedKeys sorted = radix_sort(as_rows(place, axis), bits_below(size + 1), limits);
    const UOp next = padded(sliced(sorted.keys, 1, 1, count - 1), 1, count, constant_like(place, -1));
    const auto along_axis = [&](const UOp& rows) { return from_rows(rows, place.shape(), axis); };
    return {gather(x, along_axis(sorted.positions), axis),
            unless(along_axis(equal(sorted.keys, next)), along_axis(sorted.keys))};
  }

  int axis;
  int64_t size;
  int64_t count;
  UOp base;
  UOp x;
  UOp index;
};

bool has_strides(const Dims& shape, const arg::Strides& a, const arg::Strides& b) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return a.offset == b.offset;
}

/// An Assign of `scatter` into the very view that it overwrites, which is of the buffer in `slot`, as one that stores
/// only what is scattered. Any other Assign stays as it is.
UOp in_place(const UOp& assign, const UOp& scatter, int slot, const DeviceLimits& limits) {
  const Writes writes(scatter);
  const UOp base = beneath_copies(writes.base);
  const UOp old = base.is(Op::View) ? beneath_copies(base.src(0)) : base;
  const UOp& buffer = old.is(Op::Assign) ? old.src(0) : old;
  const arg::Strides read =
      base.is(Op::View) ? base.arg<arg::Strides>() : arg::Strides{contiguous_strides(scatter.shape())};
  UOps sources = assign.src();
  arg::Strides window = assign.arg<arg::Strides>();
  const bool moves = sources.size() > 2 && !is_constant(sources[2], 0);
  // A dense window can take the value in any shape.
  const bool is_dense =
      has_strides(sources[1].shape(), window, {contiguous_strides(sources[1].shape()), window.offset});
  if (is_dense) window.strides = contiguous_strides(scatter.shape());
  if (moves || writes.size == 1 || (base.is(Op::View) && base.shape() != scatter.shape()) ||
      (!is_dense && sources[1].shape() != scatter.shape()) || !buffer.is(Op::DefineGlobal) ||
      buffer.arg<arg::Global>().slot != slot || !has_strides(scatter.shape(), read, window))
    return assign;

  const OriginScope origin(scatter.origin());
  sources.resize(std::max<size_t>(sources.size(), 3));
  std::tie(sources[1], sources[2]) = writes.without_repeats(limits);
  window.strides.resize(scatter.shape().size());
  window.strides.push_back(std::exchange(window.strides[writes.axis], 0));
  return {Op::Assign, assign.dtype(), assign.shape(), std::move(sources), std::move(window)};
}

}  // namespace

UOps expand_keyed(std::span<const UOp> outputs, std::span<const int> overwrites, const DeviceLimits& limits) {
  UOpMap<int> overwritten;
  for (size_t i = 0; i < outputs.size(); ++i) overwritten.emplace(outputs[i], overwrites[i]);
  UOpMap<UOp> scatters;  // By what they have become.
  return transform(outputs, [&](const UOp& u, const UOps& src) {
    const OriginScope origin(u.origin());
    UOp same = u.with_src(src);
    if (u.is(Op::Scatter)) return scatters.emplace(Writes(same).result(limits), same).first->first;
    if (u.is(Op::Assign) && overwritten.contains(u)) {
      const auto found = scatters.find(beneath_copies(src[1]));
      if (found != scatters.end()) return in_place(same, found->second, overwritten.at(u), limits);
    }
    if (!u.is(Op::ReduceByKey)) return same;
    const auto& reduction = u.arg<arg::Reduction>();
    const int axis = std::countr_zero(reduction.axes);
    const KeyedReduction keyed(reduction.combiner, {src.begin(), src.end() - 1}, src.back(), axis, u.shape()[axis],
                               limits);
    return keyed.states()[reduction.value_index];
  });
}

}  // namespace onepass
