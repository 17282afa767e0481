#include "engine/early_start.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "uop/walk.h"

namespace onepass::engine {
namespace {

/// What one thread may load early. It all stays in registers until its turn comes.
constexpr int64_t kMostEarlyBytes = 192;

bool is_constant_memory(const UOp& u, IsConstant is_constant) {
  if (!u.is(Op::DefineGlobal)) return false;
  const auto& global = u.arg<arg::Global>();
  return global.use == arg::Global::Use::Read && is_constant(global.slot);
}

bool is_arithmetic(const UOp& u) {
  return is_elementwise(u.op()) || u.is(Op::Const) || u.is(Op::DefineVar) || u.is(Op::Iota) || u.is(Op::Special) ||
         u.is(Op::Gep) || u.is(Op::Vectorize);
}

}  // namespace

UOp with_aliased_memory(const UOp& sink) {
  return transform({&sink, 1}, [&](const UOp& u, UOps src) {
    if (!u.is(Op::DefineGlobal)) return src == u.src() ? u : u.with_src(std::move(src));
    arg::Global global = u.arg<arg::Global>();
    global.aliased = true;
    return UOp(Op::DefineGlobal, u.dtype(), u.shape(), {}, global);
  })[0];
}

void start_early(Program& program, IsConstant is_constant, bool fills_ring) {
  absl::flat_hash_set<UOp> free;
  UOps loads;
  for (const UOp& u : program.code) {
    // The producer's warpgroup would load too, from wherever its threads' numbers lead.
    const bool may_load = u.is(Op::Load) && !program.launch.has_producer;
    const bool may_move = is_arithmetic(u) || may_load || is_constant_memory(u, is_constant);
    if (!may_move || !std::ranges::all_of(u.src(), [&](const UOp& source) { return free.contains(source); })) continue;
    free.insert(u);
    if (u.is(Op::Load)) loads.push_back(u);
  }
  // The larger a buffer, the less likely a cache holds it.
  std::ranges::stable_sort(loads, std::greater(), [](const UOp& load) { return load.src(0).size(); });
  int64_t bytes = 0;
  UOps fitting =
      filter(loads, [&](const UOp& u) { return (bytes += u.size() * size_of(u.dtype())) <= kMostEarlyBytes; });
  // Into a stage that has been used before, a Fetch goes through an After.
  const auto is_first_fetch = [&](const UOp& u) {
    return u.is(Op::Fetch) && u.src(0).is(Op::DefineLocal) && free.contains(u.src(1)) && free.contains(u.src(2));
  };
  if (fills_ring) std::ranges::copy_if(program.code, std::back_inserter(fitting), is_first_fetch);
  const std::vector<UOp> needed = toposort(fitting);
  const absl::flat_hash_set<UOp> early(needed.begin(), needed.end());
  std::stable_partition(program.code.begin(), program.code.end(), [&](const UOp& u) { return early.contains(u); });
  program.early_nodes = early.size();
}

}  // namespace onepass::engine
