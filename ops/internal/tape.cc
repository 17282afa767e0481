#include "ops/internal/tape.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "engine/shared.h"
#include "rewrite/tensor/statistics.h"
#include "uop/build.h"

namespace onepass::api {
namespace {

using PastPtr = std::shared_ptr<const Past>;

/// For how many updates a tape is kept when all that it leads to are results that tensors still hold.
constexpr int kMostTimesKept = 8;

// These need the graph's lock.

TapeEntry entry_of(const UOp& u) {
  const Notes* notes = u.find_notes();
  if (notes == nullptr) return {u, u.definition()};
  return {u, u.definition(), notes->claim, notes->is_freed ? notes->past : nullptr};
}

/// The sources that required grad when `u` was built.
UOps differentiable_sources(const UOp& u) {
  const UOp definition = u.definition();
  UOps sources;
  for (size_t i = 0; i < definition.src().size(); ++i) {
    if (u.flows_to(i)) sources.push_back(definition.src(i));
  }
  return sources;
}

/// Each node is summarised once, so that all of an optimiser's tensors together walk their graph once.
PastPtr past_of(const UOp& root) {
  Past past;
  const auto add = [&](const std::shared_ptr<Claim>& claim) {
    if (claim->is_live()) past.claims.push_back(claim);
    past.has_update = past.has_update || claim->is_updated;
  };
  UOps unsummarised;
  absl::flat_hash_set<PastPtr> met;
  toposort_along(differentiable_sources(root), [&](const UOp& u) {
    const Notes& notes = u.notes();
    if (notes.claim != nullptr) add(notes.claim);
    if (notes.past != nullptr) {
      met.insert(notes.past);
      return UOps();
    }
    UOps sources = differentiable_sources(u);
    // A leaf may serve many graphs, which have nothing to do with each other.
    if (!sources.empty()) unsummarised.push_back(u);
    return sources;
  });
  for (const PastPtr& beneath : met) {
    std::ranges::for_each(beneath->claims, add);
    past.has_update = past.has_update || beneath->has_update;
  }
  std::ranges::sort(past.claims);
  past.claims.erase(std::unique(past.claims.begin(), past.claims.end()), past.claims.end());

  const auto same = std::ranges::find_if(
      met, [&](const PastPtr& other) { return other->has_update == past.has_update && other->claims == past.claims; });
  PastPtr result = same != met.end() ? *same : std::make_shared<const Past>(std::move(past));
  for (const UOp& u : unsummarised) u.notes().past = result;
  return result;
}

}  // namespace

std::vector<TapeEntry> tape_of(const UOps& roots) {
  std::vector<TapeEntry> tape;
  const std::lock_guard lock(engine::shared().graph);
  for (const UOp& u : toposort_along(roots, differentiable_sources)) tape.push_back(entry_of(u));
  return tape;
}

UOps with_statistics(UOps roots) {
  if (std::ranges::none_of(roots, &UOp::has_tape)) return roots;
  const std::lock_guard lock(engine::shared().graph);
  std::ranges::move(statistics_beneath(roots), std::back_inserter(roots));
  return roots;
}

std::shared_ptr<Claim> claim_of(const UOp& u) {
  const std::lock_guard lock(engine::shared().graph);
  std::shared_ptr<Claim>& claim = u.notes().claim;
  if (claim == nullptr) claim = std::make_shared<Claim>();
  claim->is_leaf = u.is_marked();
  ++claim->holders;
  return claim;
}

void free_unused_tape(const UOp& dropped) {
  UOp released;  // It outlives the lock, under which no node may die.
  const std::lock_guard lock(engine::shared().graph);
  if (!dropped.is(Op::Buffer)) return;
  released = dropped.definition();
  const PastPtr past = dropped.notes().past != nullptr ? dropped.notes().past : past_of(dropped);
  if (std::ranges::none_of(past->claims, &Claim::is_live)) dropped.forget_definition();
}

bool free_tape(const UOp& old, int times_kept) {
  UOp released;  // It outlives the lock, under which no node may die.
  const std::lock_guard lock(engine::shared().graph);
  released = old.definition();
  const PastPtr past = past_of(old);
  if (past->claims.empty()) {
    old.forget_definition();
    return true;
  }
  const bool has_leaf = std::ranges::any_of(past->claims, [](const auto& c) { return c->is_leaf.load(); });
  const bool would_grow = past->has_update && (old.is_from_gradient() || (!has_leaf && times_kept >= kMostTimesKept));
  if (!would_grow) return false;

  const UOp stub = ir::constant_like(old, 0);
  stub.mark(true);
  stub.notes() = {.past = past, .is_freed = true};
  old.differentiate_as(ir::view(stub, old.shape(), {Dims(old.shape().size(), 0)}));
  return true;
}

}  // namespace onepass::api
