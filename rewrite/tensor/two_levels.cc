#include "rewrite/tensor/two_levels.h"

#include <bit>
#include <functional>

#include "rewrite/cost.h"
#include "rewrite/kernel/index.h"
#include "rewrite/tensor/along.h"
#include "uop/combiner.h"
#include "uop/walk.h"

namespace onepass {
namespace two_levels {
namespace {

UOps map(UOps members, absl::FunctionRef<UOp(const UOp&)> function) {
  for (UOp& member : members) member = function(member);
  return members;
}

int axis_of(const UOp& u) { return std::countr_zero(u.arg<arg::Reduction>().axes); }

/// The totals of the `blocks` of a scan, along its own axis.
UOps totals_of(const UOp& scan, const UOps& blocks) {
  const auto& [combiner, axes, member, exclusive] = scan.arg<arg::Reduction>();
  // A scan's combiner need not say whether it commutes.
  return map(ir::reduce_axes(combiner->single_op() ? combiner : combiner->in_order(), blocks, axes << 1),
             [&](const UOp& x) { return ir::without_blocks(x, axis_of(scan)); });
}

/// Each of the `blocks` of a scan, scanned after the state that comes `before` it.
UOp scanned_after(const UOp& scan, const UOps& before, const UOps& blocks) {
  using namespace ir;
  const auto& [combiner, axes, member, exclusive] = scan.arg<arg::Reduction>();
  const UOps all = (*combiner)(map(before, [&](const UOp& x) { return in_blocks(x, axis_of(scan), 1); }),
                               scan_axis(combiner, blocks, axes << 1, exclusive));
  return without_blocks(expand(all[member], blocks[0].shape()), axis_of(scan));
}

constexpr int64_t kBlock = 256;

/// The elements of a scan that fill whole blocks, or the rest, which is never a lone one.
struct Piece {
  Piece(const UOp& scan, bool is_rest)
      : is_rest(is_rest),
        axis(axis_of(scan)),
        blocks((scan.shape()[axis] - 2) / kBlock),
        first(is_rest ? blocks * kBlock : 0),
        length(is_rest ? scan.shape()[axis] - first : blocks * kBlock) {}

  [[nodiscard]] UOps blocks_of(const UOp& scan) const {
    return map(scan.src(), [&](const UOp& x) {
      return ir::in_blocks(ir::sliced(x, axis, first, length), axis, is_rest ? length : kBlock);
    });
  }

  [[nodiscard]] UOp of_scan(const UOp& scan) const {
    const auto& [combiner, axes, member, exclusive] = scan.arg<arg::Reduction>();
    UOps totals = totals_of(scan, Piece(scan, false).blocks_of(scan));
    for (size_t i = 0; i < totals.size(); ++i)
      totals[i] = ir::padded(totals[i], axis, blocks + 1, combiner->identity[i]);
    const UOps before = map(ir::scan_axis(combiner, totals, axes, /*exclusive=*/true),
                            [&](const UOp& x) { return ir::sliced(x, axis, first / kBlock, is_rest ? 1 : blocks); });
    return scanned_after(scan, before, blocks_of(scan));
  }

  bool is_rest;
  int axis;
  int64_t blocks;
  int64_t first;
  int64_t length;
};

/// An output that is elementwise work on scans that `is_ragged` accepts, as one for each Piece. Padded to whole blocks
/// instead, the scans would have to be stored. Empty for any other output.
UOps in_pieces(const UOp& output, absl::FunctionRef<bool(const UOp&)> is_ragged) {
  const UOp& value = output.src(1);
  const auto is_work = [&](const UOp& u) { return is_elementwise(u.op()) && u.shape() == value.shape(); };
  const std::vector<UOp> nodes = toposort({&value, 1}, std::not_fn(is_work));
  const auto scan =
      std::ranges::find_if(nodes, [&](const UOp& u) { return u.shape() == value.shape() && is_ragged(u); });
  if (scan == nodes.end()) return {};
  UOps pieces;
  for (const Piece& piece : {Piece(*scan, false), Piece(*scan, true)}) {
    UOpMap<UOp> parts;
    for (const UOp& u : nodes) {
      const OriginScope origin(u.origin());
      const bool is_scan = u.shape() == value.shape() && is_ragged(u) && axis_of(u) == piece.axis;
      parts[u] = is_scan         ? piece.of_scan(u)
                 : is_work(u)    ? ir::reapply(u, map(u.src(), [&](const UOp& x) { return parts.at(x); }))
                 : u.size() == 1 ? u
                                 : ir::sliced(ir::expand(u, value.shape()), piece.axis, piece.first, piece.length);
    }
    arg::Strides window = output.arg<arg::Strides>();
    window.offset += piece.first * window.strides[piece.axis];
    pieces.push_back({Op::Assign, output.dtype(), output.shape(), {output.src(0), parts.at(value)}, window});
  }
  return pieces;
}

}  // namespace
}  // namespace two_levels

UOp scan_in_blocks(const UOp& u, int64_t block) {
  using namespace ir;
  using namespace two_levels;
  const auto& [combiner, axes, member, exclusive] = u.arg<arg::Reduction>();
  const int axis = std::countr_zero(axes);
  const int64_t length = u.shape()[axis];
  UOps blocks;
  for (size_t i = 0; i < combiner->size(); ++i)
    blocks.push_back(
        in_blocks(padded(u.src(i), axis, ceil_div(length, block) * block, combiner->identity[i]), axis, block));
  const UOps before = scan_axis(combiner, totals_of(u, blocks), axes, /*exclusive=*/true);
  return sliced(scanned_after(u, before, blocks), axis, 0, length);
}

UOps shorten_column_scans(const UOps& outputs, const DeviceLimits& limits) {
  using namespace two_levels;
  constexpr int64_t kFewestNeighbours = 8;
  constexpr int64_t kColumnsPerProcessor = 4;
  const auto length_of = [](const UOp& u) { return u.shape()[axis_of(u)]; };
  const auto is_tall = [&](const UOp& u) {
    return u.is(Op::ScanAxis) && product(std::span(u.shape()).subspan(axis_of(u) + 1)) >= kFewestNeighbours &&
           u.size() >= 4 * cost::elements_for_kernel(limits) && std::ssize(u.shape()) < kMaxRank &&
           u.size() / length_of(u) <= kColumnsPerProcessor * limits.multiprocessors;
  };
  const auto block_of = [&](const UOp& u) { return ir::block_length(length_of(u), kBlock, /*alignment=*/1); };
  const auto is_ragged = [&](const UOp& u) { return is_tall(u) && length_of(u) % block_of(u) != 0; };
  if (std::ranges::count(toposort(outputs), Op::Pin, &UOp::op) > 0) return outputs;
  const UOps shortened = transform(outputs, [&](const UOp& old, UOps src) {
    const OriginScope origin(old.origin());
    const UOp u = old.with_src(std::move(src));
    return is_tall(u) && !is_ragged(u) ? scan_in_blocks(u, block_of(u)) : u;
  });

  if (std::ranges::any_of(outputs, [](const UOp& u) { return u.src(0).arg<arg::Global>().aliased; })) return shortened;
  UOps cut;
  for (const UOp& output : shortened) {
    const UOps pieces = in_pieces(output, is_ragged);
    if (pieces.empty()) cut.push_back(output);
    cut.insert(cut.end(), pieces.begin(), pieces.end());
  }
  // A scan that is also read whole would be computed twice.
  return cut.size() > shortened.size() && std::ranges::none_of(toposort(cut), is_ragged) ? cut : shortened;
}

UOp reduce_in_columns(const UOp& u) {
  using namespace ir;
  using namespace two_levels;
  const auto& [combiner, axes, member, exclusive] = u.arg<arg::Reduction>();
  const int axis = std::countr_zero(axes);
  const int64_t length = u.src(0).shape()[axis];
  // What is left over is never a lone element, which would not pass through the combiner's `summarise`.
  const int64_t rest = length % kWarpLanes == 1 ? kWarpLanes + 1 : length % kWarpLanes;
  const UOps dealt =
      map(u.src(), [&](const UOp& x) { return in_blocks(sliced(x, axis, 0, length - rest), axis, kWarpLanes); });
  const UOps columns = map(reduce_axes(combiner, dealt, axes), [&](const UOp& x) { return without_blocks(x, axis); });
  const UOps total = reduce_axes(combiner->for_states(), columns, axes);
  if (rest == 0) return total[member];
  const UOps last = map(u.src(), [&](const UOp& x) { return sliced(x, axis, length - rest, rest); });
  return expand((*combiner)(total, reduce_axes(combiner, last, axes))[member], u.shape());
}

}  // namespace onepass
