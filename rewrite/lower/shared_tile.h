#pragma once

#include "rewrite/lower/scope.h"

namespace onepass {

/// A tile of two axes in a block's shared memory, in lines along one of them.
///
/// The vectors of each line may be swizzled, so that those at one place in eight lines share no bank: with 8 vectors or
/// more to a line, vector v of line n is at v ^ (n % 8); with 4, at v ^ (n / 2 % 4).
struct SharedTile {
  /// Where a vector begins, given the start of the stage that it is in.
  [[nodiscard]] UOp address(const UOp& stage, const Offset& line, const Offset& element) const {
    using namespace ir;
    // The swizzle repeats along both axes, so whole periods of a fixed part stay outside it.
    const int64_t swizzled = patterns > 1 ? element.fixed % (patterns * lanes) : 0;
    UOp within = plus(element.varying, index(swizzled));
    if (patterns > 1) {
      const UOp number = plus(line.varying, index(line.fixed % (patterns * lines_alike)));
      within = elementwise(Op::Xor, {within, times(number / index(lines_alike) % index(patterns), lanes)});
    }
    return plus(plus(stage, plus(times(line.varying, pitch), within)),
                index(start + line.fixed * pitch + element.fixed - swizzled));
  }
  [[nodiscard]] UOp address(const UOp& stage, const Scope& scope, const Point& point) const {
    return address(stage, scope.chunk(across, point).local, scope.chunk(along, point).local);
  }

  [[nodiscard]] UOp load(const UOp& memory, const UOp& at, int count, const UOp& gate = ir::boolean(true)) const {
    return ir::read(memory, at, count, gate, is_aligned ? ir::widest_access(memory.dtype(), count) : arg::Access{});
  }

  /// What a scope holds of it. Where its vectors do not lie along the lines, whole vectors are loaded and taken apart.
  [[nodiscard]] Tile read(const UOp& memory, const UOp& stage, const Scope& scope,
                          const UOp& gate = ir::boolean(true)) const {
    return {scope.counts(set_of(across) | set_of(along)), [&](const Point& point) {
              const Chunk& line = scope.chunk(across, point);
              const Chunk& element = scope.chunk(along, point);
              if (element.lanes > 1) return load(memory, address(stage, scope, point), element.lanes, gate);
              const int within = static_cast<int>(element.local.fixed % lanes);
              UOps scalars;
              for (int i = 0; i < line.lanes; ++i) {
                const UOp at = address(stage, {line.local.varying, line.local.fixed + i},
                                       {element.local.varying, element.local.fixed - within});
                scalars.push_back(ir::lane(load(memory, at, lanes, gate), within));
              }
              return ir::vectorize(scalars);
            }};
  }

  int across;
  int along;
  int64_t pitch;
  int64_t start = 0;
  bool is_aligned = true;
  int lanes = 1;  ///< Of a vector that is swizzled and loaded whole.
  int64_t patterns = 1;
  int64_t lines_alike = 1;  ///< How many neighbouring lines have one pattern.
};

}  // namespace onepass
