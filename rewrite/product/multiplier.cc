#include "rewrite/product/multiplier.h"

#include "uop/wmma.h"

namespace onepass {

using namespace ir;

Multiplier::Multiplier(const BlockTile& tile, Loop& depth, Ids& ids)
    : tile_(tile), layout_(tile.layout), depth_(depth), ids_(ids), factors_{{{tile, kLeft}, {tile, kRight}}} {
  const UOp thread = special(arg::Special::Thread);
  const int64_t threads = tile_threads(layout_);
  for (const int side : {kLeft, kRight}) {
    // At each level, the threads go across the columns first.
    const auto start = [&](Level level, int64_t divisor) {
      if (side == kLeft) divisor *= layout_.extent(kRight, level);
      return times(digit(thread, divisor, layout_.extent(side, level), threads), layout_.step(side, level));
    };
    warp_start_[side] = start(Level::Warp, kWarpLanes);
    thread_start_[side] = plus(warp_start_[side], start(Level::Lane, 1));
  }
  const int64_t lanes = tile.product.on_tensor_cores() ? wmma::kSumLanes : layout_.extent(kRight, Level::Vector);
  const int64_t count = layout_.step(kLeft, Level::Warp) * layout_.step(kRight, Level::Warp) / kWarpLanes / lanes;
  sums_ = depth.carry(UOps(count, constant_like(tile.product.sum, 0)), lanes);
}

UOps Multiplier::accumulate(const UOp& memory, const UOp& stage) {
  return tile_.product.on_tensor_cores() ? on_tensor_cores(memory, stage) : in_registers(memory, stage);
}

UOps Multiplier::fragments(const SharedFactor& factor, const UOp& memory, const UOp& stage, int64_t position) const {
  using wmma::kPiece;
  const auto bits = [](int64_t divisor, int64_t extent) {
    return special(arg::Special::Thread) / index(divisor) % index(extent);
  };
  // The four pieces are the left operand of one Wmma, or the right operands of two.
  const bool left = factor.side == kLeft;
  UOp outer = plus(warp_start_[factor.side], times(bits(left ? kPiece : 2 * kPiece, 2), kPiece));
  UOp deep = times(bits(left ? 2 * kPiece : kPiece, 2), kPiece);
  const bool transposes = factor.along != kDepth;
  UOp& line = transposes ? deep : outer;
  line = line + bits(1, kPiece);

  UOps all;
  for (int64_t first = 0; first < layout_.step(factor.side, Level::Warp); first += 2 * kPiece) {
    const UOp rows = factor.load(memory, stage, {outer, first}, {deep, position});
    all.push_back({Op::Fragment, rows.dtype(), rows.shape(), {rows}, arg::Id{transposes ? 1 : 0}});
  }
  return all;
}

// Each step loads the operands of the next before it multiplies its own.
UOps Multiplier::on_tensor_cores(const UOp& memory, const UOp& stage) {
  UOps sums = sums_;
  UOps steps;
  UOp multiplied = group({});
  for (int64_t position = 0; position < tile_.extent(kDepth); position += wmma::kDepth) {
    const UOps left = fragments(factors_[kLeft], memory, stage, position);
    const UOps right = fragments(factors_[kRight], memory, stage, position);
    steps.push_back(group({group(left), group(right), multiplied}));
    UOp* sum = sums.data();
    for (const UOp& a : left) {
      for (size_t j = 0; j < 2 * right.size(); ++j, ++sum) {
        const UOp b = slice(right[j / 2], j % 2 == 0 ? 0 : wmma::kRightLanes, wmma::kRightLanes);
        *sum = UOp(Op::Wmma, sum->dtype(), sum->shape(), {a, b, *sum});
      }
    }
    multiplied = group(sums);
  }
  steps.push_back(multiplied);
  depth_.update(sums_, sums);
  return steps;
}

std::vector<UOps> Multiplier::scalars(const SharedFactor& factor, const UOp& memory, const UOp& stage,
                                      const UOp& position) const {
  const UOp& start = thread_start_[factor.side];
  std::vector<UOps> by_position(factor.lanes);
  for (int64_t first = 0; first < layout_.step(factor.side, Level::Warp);
       first += layout_.step(factor.side, Level::Register)) {
    for (int i = 0; i < factor.lanes; ++i) {
      for (int k = 0; k < factor.lanes; ++k) {
        by_position[k].push_back(factor.along == kDepth
                                     ? lane(factor.load(memory, stage, {start, first + i}, {position}), k)
                                     : lane(factor.load(memory, stage, {start, first}, {position, k}), i));
      }
    }
  }
  return by_position;
}

UOps Multiplier::in_registers(const UOp& memory, const UOp& stage) {
  const int lanes = factors_[kLeft].lanes;
  Loop positions(ids_, index(tile_.extent(kDepth) / lanes), &depth_);
  const UOp position = times(positions.trip(), lanes);
  const std::vector<UOps> left = scalars(factors_[kLeft], memory, stage, position);
  const std::vector<UOps> right = scalars(factors_[kRight], memory, stage, position);
  // Where there are registers for it, each trip sums its own terms first, which shortens the chain of roundings.
  constexpr size_t kFewSums = 32;
  const bool in_two_steps = sums_.size() * lanes <= kFewSums;
  const UOps carried = positions.carry(in_two_steps ? UOps(sums_.size(), constant_like(sums_[0], 0)) : sums_, lanes);
  UOps sums = carried;
  for (int k = 0; k < lanes; ++k) {
    UOp* sum = sums.data();
    for (const UOp& a : left[k]) {
      for (const UOp* b = right[k].begin(); b != right[k].end(); b += lanes, ++sum)
        *sum = mulacc(a, vectorize({b, b + lanes}), *sum);
    }
  }
  positions.update(carried, sums);
  const UOp end = positions.close({});
  UOps next = positions.result(carried);
  for (size_t i = 0; i < next.size() && in_two_steps; ++i) next[i] = sums_[i] + next[i];
  depth_.update(sums_, next);
  return {group({}), end};
}

std::vector<Multiplier::Sums> Multiplier::results() const {
  const int lanes = static_cast<int>(layout_.extent(kRight, Level::Vector));
  const int64_t across = layout_.extent(kRight, Level::Register);
  const int64_t row_lanes = layout_.extent(kLeft, Level::Vector);
  const UOps sums = depth_.result(sums_);
  std::vector<Sums> all;
  for (int64_t i = 0; i < std::ssize(sums); ++i) {
    const int64_t rows = sums[i].size() / lanes;  // A Wmma's result has two.
    for (int r = 0; r < rows; ++r) {
      const int64_t row = i / across * rows + r;
      all.push_back({{thread_start_[kLeft], row / row_lanes * layout_.step(kLeft, Level::Register) + row % row_lanes},
                     {thread_start_[kRight], i % across * layout_.step(kRight, Level::Register)},
                     rows == 1 ? sums[i] : slice(sums[i], r * lanes, lanes)});
    }
  }
  return all;
}

}  // namespace onepass
