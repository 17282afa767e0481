#include "rewrite/kernel/frame.h"

#include <absl/container/flat_hash_set.h>

#include <deque>

#include "rewrite/kernel/pairs.h"
#include "uop/build.h"

namespace onepass {
namespace {

/// How far `find_frame` looks. A reduction that lies deeper would not fit in the kernel anyway.
constexpr size_t kSearchLimit = 256;

Index broadcast(const Index& at, const Dims& shape, const UOp& operand) {
  return operand.size() == product(shape) ? at : at.restride(shape, ir::broadcast_strides(operand.shape(), shape));
}

/// Where `root`'s element `flat` reads `reduction` at `at`: the same relation from the reduction's point of view.
std::optional<Placed> place(int64_t root_size, const UOp& reduction, const Index& at) {
  if (!at.is_permutation() || at.span() != reduction.size()) return std::nullopt;
  const Frame frame(reduction);
  const int64_t repeats = root_size / at.span();
  if (keeps_axis(reduction)) {
    if (repeats != 1) return std::nullopt;
    return Placed{frame, at.solve(root_size, frame.element(frame.row()), Index()), reduction};
  }
  if (repeats != 1 && (repeats != frame.length() || is_tiled(reduction))) return std::nullopt;
  return Placed{frame, at.solve(root_size, frame.row(), frame.position()), reduction};
}

bool lies_close_beneath(const UOp& node, const UOp& root) {
  std::vector<UOp> near = {root};
  absl::flat_hash_set<UOp> seen;
  for (size_t i = 0; i < near.size() && i < kSearchLimit; ++i) {
    if (near[i] == node) return true;
    const UOps sources = near[i].src();
    std::ranges::copy_if(sources, std::back_inserter(near), [&](const UOp& u) { return seen.insert(u).second; });
  }
  return false;
}

}  // namespace

// Memory holds a bool as a byte, of which any value but 0 is true.
UOp load(const UOp& global, const Index& at) {
  arg::Global reading = global.arg<arg::Global>();
  reading.use = arg::Global::Use::Read;
  const DType stored = global.dtype() == DType::Bool ? DType::UInt8 : global.dtype();
  const UOp memory(Op::DefineGlobal, stored, {global.size()}, {}, reading);
  return ir::cast(UOp(Op::Load, stored, {}, {memory, at.uop()}), global.dtype());
}

UOp store(const UOp& global, const Index& at, const UOp& value, const UOp& gate) {
  const DType stored = global.dtype() == DType::Bool ? DType::UInt8 : global.dtype();
  const UOp memory(Op::DefineGlobal, stored, {global.size()}, {}, global.arg());
  UOps sources = {memory, at.uop(), ir::cast(value, stored)};
  if (gate) sources.push_back(gate);
  return {Op::Store, DType::Void, {}, std::move(sources)};
}

UOp define_element(const UOp& node, const Index& at, ReadElement read) {
  const Dims& shape = node.shape();
  switch (node.op()) {
    case Op::Const:
    case Op::DefineVar: return node;
    case Op::DefineGlobal: return load(node, at);
    case Op::Iota: return ir::cast(at.uop(), node.dtype());
    case Op::Pin: return read(node.src(0), at);
    case Op::Assign: return read(node.src(1), at);
    case Op::View: {
      const auto& [strides, offset] = node.arg<arg::Strides>();
      return read(node.src(0), at.restride(shape, strides) + Index(offset));
    }
    case Op::Gather: {
      const UOp& x = node.src(0);
      const int64_t axis = node.arg<arg::Id>().value;
      const Index chosen = Index::clamped(read(node.src(1), broadcast(at, shape, node.src(1))), x.shape()[axis]);
      Dims strides = ir::contiguous_strides(x.shape());
      const int64_t stride = std::exchange(strides[axis], 0);
      return read(x, at.restride(shape, strides) + chosen * stride);
    }
    default: {
      UOps operands;
      for (const UOp& operand : node.src()) operands.push_back(read(operand, broadcast(at, shape, operand)));
      return {node.op(), node.dtype(), {}, std::move(operands), node.arg()};
    }
  }
}

std::pair<UOp, Index> beneath_views(UOp node, Index at) {
  while (node.is(Op::View) || ir::is_widening(node)) {
    Index beneath;
    define_element(node, at, [&](const UOp& source, const Index& from) {
      beneath = from;
      return source;
    });
    if (!beneath.is_regular()) break;
    std::tie(node, at) = std::pair(node.src(0), beneath);
  }
  return {node, at};
}

Frame::Frame(Dims shape, AxisSet axes)
    : shape_(std::move(shape)),
      axes_(axes),
      rows_(ir::reduced_size(shape_, ~axes)),
      length_(ir::reduced_size(shape_, axes)) {}

Index Frame::element(const Index& row, const Index& position) const {
  const Dims strides = ir::contiguous_strides(shape_);
  return row.restride(ir::reduced_shape(shape_, axes_), strides) +
         position.restride(ir::reduced_shape(shape_, ~axes_), strides);
}

bool Frame::runs_down_columns() const {
  const auto last = std::find_if(shape_.rbegin(), shape_.rend(), [](int64_t size) { return size > 1; });
  return last != shape_.rend() && !has_axis(axes_, shape_.rend() - last - 1);
}

bool Frame::covers_rows(const Index& at) const {
  return at.is_permutation() && at.span() == rows_ && at.span(kRows) == rows_;
}

bool Frame::covers_elements(const Index& at) const {
  return at.is_permutation() && at.span() == rows_ * length_ && at.span(kDepth) * at.span(kWidth) == 1;
}

bool Frame::is_crossed_by(const UOp& reduction, const Index& at) const {
  const Frame own(reduction);
  const auto is_of_column = [&](const Index::Term& t) { return !t.is_on(kRows) || t.divisor % own.length_ == 0; };
  return reduction.is(Op::ReduceAxis) && own.rows_ * own.length_ == rows_ * length_ && at.is_permutation() &&
         at.span() == own.rows_ && at.span(kElements) == length_ && std::ranges::all_of(at.terms(), is_of_column);
}

bool Frame::admits(const UOp& reduction, const Index& at) const {
  const Frame own(reduction);
  if (own.rows_ != rows_ || own.length_ != length_) return false;
  if (!keeps_axis(reduction)) return covers_rows(at);
  const auto part = [&](AxisSet dropped) {
    return at.restride(own.shape_, ir::broadcast_strides(ir::reduced_shape(own.shape_, dropped), own.shape_));
  };
  return covers_rows(part(own.axes_)) && part(~own.axes_).uop() == position().uop();
}

std::optional<Placed> find_frame(const UOp& root) {
  const int64_t size = product(domain_of(root));
  std::deque<std::pair<UOp, Index>> queue = {{root, Index::axis(kRows, size)}};
  absl::flat_hash_set<UOp> seen;
  std::optional<Placed> pairs;
  for (; !queue.empty() && seen.size() < kSearchLimit; queue.pop_front()) {
    const auto [node, at] = queue.front();
    if (node.is(Op::ReduceAxis) || node.is(Op::ScanAxis) || is_selection(node.op())) {
      std::optional<Placed> placed = place(size, node, at);
      if (placed && !find_pairs(node) && (!pairs || lies_close_beneath(pairs->reduction, node))) return placed;
      if (!pairs) pairs = std::move(placed);
    } else if (!is_keyed(node) && (node == root || !(node.is(Op::Pin) || node.is(Op::Assign)))) {
      define_element(node, at, [&](const UOp& source, const Index& from) {
        if (seen.insert(source).second) queue.emplace_back(source, from);
        return UOp(Op::Param, source.dtype(), {});
      });
    }
  }
  return pairs;
}

}  // namespace onepass
