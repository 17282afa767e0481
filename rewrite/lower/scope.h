#pragma once

#include <absl/container/flat_hash_set.h>

#include <functional>

#include "rewrite/lower/loop.h"
#include "rewrite/lower/placement.h"

namespace onepass {

/// What all parts of one kernel's lowering share.
struct Context {
  const Survey& kernel;
  const DeviceLimits& limits;
  Placement threads;
  Ids ids;
  int pass = 0;
  absl::flat_hash_set<std::pair<UOp, int>> loads;  ///< Each Load of the kernel, with the passes that read it.
};

/// A stretch of the program in which a thread has certain chunks of some axes. It is the one evaluator: it turns the
/// nodes that vary along those axes into tiles, and leaves the others to the scope around it.
class Scope {
 public:
  /// An outermost scope, with no axis yet but those that the block's number gives.
  Scope(Context& context, Vectors vectors);
  Scope(Scope& outer, int axis, Chunks chunks);
  /// One whose vectors lie along its own axis instead. The scope around it must hold none.
  Scope(Scope& outer, const Vectors& vectors, Chunks chunks);
  Scope& bind(int axis, Chunks chunks);

  [[nodiscard]] const Chunks& chunks(int axis) const { return chunks_[axis]; }
  [[nodiscard]] const Chunk& chunk(int axis, const Point& point) const { return chunks_[axis][point[axis]]; }
  [[nodiscard]] bool is_on_gpu() const { return context_.threads.gpu; }
  [[nodiscard]] int lanes() const { return vectors_.lanes; }
  /// The lanes at a point, which at the edges of a row are fewer.
  [[nodiscard]] int width(const Point& point) const;
  [[nodiscard]] Point counts(AxisSet axes) const;

  /// Of a node of the kernel, or of elementwise work on such nodes.
  Tile value(const UOp& u);
  std::vector<Tile> values(const UOps& nodes);
  void define(const UOp& u, Tile tile) { tiles_.insert_or_assign(u, std::move(tile)); }
  void define_members(const UOp& reduction, const States& states);
  /// An Affine at the first lane of a point.
  UOp address(const UOp& at, const Point& point);

  UOp load(const UOp& u, const Point& point) { return access(u, point, gate_of(u, point)); }
  /// Carries out Stores, where the chunks of these axes exist and `gate` holds.
  void write(const UOps& stores, AxisSet axes, const UOp& gate = ir::boolean(true));
  /// What a Store's memory holds, where `gate` does.
  Tile read_back(const UOp& store, const UOp& gate);

  /// For a scope that lasts from pass to pass: keeps what is cheapest to keep, and forgets the rest.
  void begin_pass();
  /// Hands what it has done to the scope around it: as the body of `loop`, which it closes.
  void end(Loop& loop);
  /// What it has done, in order.
  UOps take_body();

  /// Defines a Scan or a nested Reduce, and its other members.
  std::function<void(Scope&, const UOp&)> fold;
  UOp leader = ir::boolean(true);  ///< True in one of the threads that have the same value of a row.
  UOps prologue;                   ///< What must come before the loads.
  UOps loads;                      ///< To be issued before anything waits for one of them.
  UOps effects;

 private:
  Tile compute(const UOp& u);
  Tile load(const UOp& u);
  Tile check(const UOp& u);
  int kept_bytes(const UOp& u);

  [[nodiscard]] UOp mask(AxisSet axes, const Point& point, UOp Chunk::*which = &Chunk::mask) const;
  const std::optional<IndexPattern>& pattern(const UOp& at, int lanes, int rows = 1);
  int aligned_lanes(const UOp& access);
  UOp index_at(const UOp& at, const Point& point, int lanes);
  UOp addresses(const UOp& at, const Point& point);
  UOp is_negative(const UOp& at, const Point& point);
  UOp gate_of(const UOp& load, const Point& point);
  UOp issue(const UOp& u, const UOp& loaded);
  UOp access(const UOp& u, const Point& point, const UOp& gate, const UOp& data = {});
  UOps access_windows(const UOp& u, const Point& first, const Tile& gates, const Tile* data);
  Tile access(const UOp& u, const Point& extents, const Tile& gates, const Tile* data = nullptr);

  Context& context_;
  const Survey& kernel_;
  const Dependence& graph_;
  Scope* outer_ = nullptr;
  Vectors vectors_;
  std::array<Chunks, kAxisCount> chunks_;
  AxisSet own_axes_ = 0;
  UOpMap<Tile> tiles_;
  UOpMap<int> kept_bytes_;
  UOpMap<int> aligned_lanes_;
  absl::node_hash_map<std::tuple<UOp, int, int>, std::optional<IndexPattern>> patterns_;
};

}  // namespace onepass
