#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <vector>

#include "uop/build.h"
#include "uop/combiner.h"
#include "uop/fail.h"
#include "uop/walk.h"

namespace onepass::testing {

/// What a node evaluates to, in row-major order.
struct Elements {
  Dims shape;
  std::vector<Bits> bits;

  /// The element at position `flat` of `walked`, a shape that `strides` lay over this one.
  [[nodiscard]] Bits at(int64_t flat, const Dims& walked, const Dims& strides, int64_t offset = 0) const {
    for (size_t axis = walked.size(); axis-- > 0; flat /= walked[axis]) offset += flat % walked[axis] * strides[axis];
    return bits.at(offset);
  }
  [[nodiscard]] Bits broadcast_at(int64_t flat, const Dims& to) const {
    return bits.size() == 1 ? bits[0] : shape == to ? bits[flat] : at(flat, to, ir::broadcast_strides(shape, to));
  }
};

/// Evaluates pieces of tensor graphs and kernel graphs, one node at a time. In a kernel graph it follows one row, and
/// a value has either `length` elements or one.
class Evaluator {
 public:
  /// Gives the nodes that evaluation stops at their values, and nothing for the others.
  using Leaf = std::function<std::optional<Elements>(const UOp&)>;

  /// Reductions summarise `tile` elements at a time, and then merge the tiles.
  explicit Evaluator(Leaf leaf, int64_t length = 1, int64_t tile = 1)
      : leaf_(std::move(leaf)), length_(length), tile_(tile) {}

  Elements operator()(const UOp& u) {
    if (const auto found = known_.find(u); found != known_.end()) return found->second;
    std::optional<Elements> value = leaf_(u);
    if (!value) value = compute(u);
    return known_[u] = *value;
  }

 private:
  using State = std::vector<Elements>;

  static Elements generate(const Dims& shape, const std::function<Bits(int64_t)>& element) {
    Elements result{shape};
    for (int64_t i = 0; i < product(shape); ++i) result.bits.push_back(element(i));
    return result;
  }

  /// Some of a combiner's graphs, on arguments that have `length` elements each.
  static State call(const UOps& graphs, const State& arguments, int64_t length = 1) {
    Evaluator inner(
        [&](const UOp& u) {
          return u.is(Op::Param) ? std::optional(arguments.at(u.arg<arg::Id>().value)) : std::nullopt;
        },
        length, length);
    State results;
    for (const UOp& graph : graphs) results.push_back(inner(graph));
    return results;
  }

  static State merged(const Combiner& combiner, State left, const State& right) {
    left.insert(left.end(), right.begin(), right.end());
    return call(combiner.combine, left);
  }

  /// The state of the elements at these positions of `sources`, which broadcast to `shape`.
  [[nodiscard]] State fold(const Combiner& combiner, const State& sources, const Dims& shape,
                           std::span<const int64_t> positions) const {
    State total = call(combiner.identity, {});
    for (int64_t count = 0; !positions.empty(); positions = positions.subspan(count)) {
      count = combiner.summarise.empty() ? 1 : std::min(tile_, std::ssize(positions));
      State tile;
      for (const Elements& source : sources) {
        tile.push_back(generate({count}, [&](int64_t i) { return source.broadcast_at(positions[i], shape); }));
      }
      total = merged(combiner, total, combiner.summarise.empty() ? tile : call(combiner.summarise, tile, count));
    }
    return total;
  }

  [[nodiscard]] Elements reduction(const UOp& u, const State& sources) const {
    const auto& reduction = u.arg<arg::Reduction>();
    const Dims shape = u.is(Op::Reduce) ? Dims{length_} : u.src(0).shape();
    const Dims kept = ir::reduced_shape(shape, u.is(Op::Reduce) ? 1 : reduction.axes);
    const Elements numbers = generate(kept, std::identity{});
    return generate(u.shape(), [&](int64_t result) {
      const Bits slice = u.is(Op::ScanAxis) ? numbers.broadcast_at(result, shape) : result;
      const int64_t end = u.is(Op::ScanAxis) ? result + (reduction.exclusive ? 0 : 1) : product(shape);
      std::vector<int64_t> positions;
      for (int64_t i = 0; i < end; ++i) {
        if (numbers.broadcast_at(i, shape) == slice) positions.push_back(i);
      }
      return fold(*reduction.combiner, sources, shape, positions)[reduction.value_index].bits[0];
    });
  }

  static Elements elementwise(const UOp& u, const State& operands) {
    UOps shapes;
    for (const Elements& operand : operands) shapes.push_back(ir::iota(DType::Index, operand.shape));
    const Dims shape = ir::elementwise(Op::Add, shapes).shape();
    return generate(shape, [&](int64_t i) {
      std::vector<Bits> bits;
      for (const Elements& operand : operands) bits.push_back(operand.broadcast_at(i, shape));
      return evaluate(u.op(), u.dtype(), u.src().back().dtype(), bits);
    });
  }

  /// Floats are summed in float64 and rounded once; integers wrap.
  static Elements matrix_product(const UOp& u, const Elements& a, const Elements& b) {
    const DType dtype = u.dtype();
    const DType wide = is_float(dtype) ? DType::Float64 : DType::Int64;
    const auto cast = [](Bits x, DType from, DType to) { return evaluate(Op::Cast, to, from, {&x, 1}); };
    const int64_t depth = a.shape.back();
    const int64_t rows = u.shape()[u.shape().size() - 2];
    const int64_t columns = u.shape().back();
    Dims left = u.shape();
    Dims right = u.shape();
    left.back() = right[right.size() - 2] = depth;
    return generate(u.shape(), [&](int64_t i) {
      Bits sum = 0;
      for (int64_t k = 0; k < depth; ++k) {
        const Bits x = a.broadcast_at(i / columns * depth + k, left);
        const Bits y = b.broadcast_at((i / columns / rows * depth + k) * columns + i % columns, right);
        sum = evaluate(Op::MulAcc, wide, wide, std::array{cast(x, dtype, wide), cast(y, dtype, wide), sum});
      }
      return cast(sum, wide, dtype);
    });
  }

  Elements compute(const UOp& u) {
    State sources;
    for (const UOp& source : u.src()) sources.push_back((*this)(source));
    if (is_elementwise(u.op())) return elementwise(u, sources);
    switch (u.op()) {
      case Op::Const: return {{}, {u.arg<Bits>()}};
      case Op::DefineVar: return {{}, {u.arg<arg::Var>().value}};
      case Op::Iota: return generate(u.shape(), std::identity{});
      case Op::Detach: return sources[0];
      case Op::Matmul: return matrix_product(u, sources[0], sources[1]);
      case Op::View: {
        const auto& view = u.arg<arg::Strides>();
        return generate(u.shape(), [&](int64_t i) { return sources[0].at(i, u.shape(), view.strides, view.offset); });
      }
      case Op::Shuffle:  // Some other lane's value.
        std::reverse(sources[0].bits.begin(), sources[0].bits.end());
        return sources[0];
      case Op::Reduce:
      case Op::ReduceAxis:
      case Op::ScanAxis: return reduction(u, sources);
      default: fail("cannot evaluate ", name_of(u.op()));
    }
  }

  Leaf leaf_;
  int64_t length_;
  int64_t tile_;
  UOpMap<Elements> known_;
};

}  // namespace onepass::testing
