#include "rewrite/lower/peel.h"

#include <absl/container/flat_hash_set.h>

#include "uop/walk.h"

namespace onepass {
namespace {

using namespace ir;
using Role = arg::Var::Role;

// Below the one and above the other, a second copy of a loop would cost more to compile than it saves.
constexpr int64_t kFewestTrips = 4;
constexpr int kMostOps = 256;

bool is_all_true(const UOp& u) {
  return u.dtype() == DType::Bool && (u.is(Op::Vectorize) ? u == widen(boolean(true), u.size()) : is_constant(u, 1));
}

/// `u` over `src`, where every position is known to be less than `length`.
UOp unmasked(const UOp& u, UOps src, const UOp& length) {
  if (u.is(Op::Less) && src[1] == length) return widen(boolean(true), u.size());
  if (u.is(Op::Where) && is_all_true(src[0])) return widen(src[1], u.size());
  if ((u.is(Op::Load) || u.is(Op::Store)) && is_all_true(src.back())) src.back() = boolean(true);
  return u.with_src(std::move(src));
}

/// A copy of a loop, and which Acc of the copy stands for each of the original's.
struct Copy {
  UOp end;
  UOpMap<UOp> accs;
};

/// Runs the loop that `end` closes for the trips of `range`, counted from `first`, going on from the `earlier` copy.
Copy copy_loop(const UOp& end, const UOp& range, const UOp& first, const Copy* earlier,
               absl::FunctionRef<UOp(const UOp&, UOps)> rebuild) {
  Copy copy;
  copy.end = transform({&end, 1}, [&](const UOp& u, UOps src) {
    if (u == end.src(0)) return plus(range, first);
    if (u.is(Op::Acc) && u.src(1) == end.src(0))
      return copy.accs[u] = u.with_src({earlier != nullptr ? after(earlier->accs.at(u), earlier->end) : src[0], range});
    if (u == end) src[0] = range;
    return src == u.src() ? u : rebuild(u, std::move(src));
  })[0];
  return copy;
}

}  // namespace

UOp peel_masked_trips(const UOp& sink, const Placement& threads, Ids& ids) {
  const Survey& kernel = threads.kernel;
  const int64_t trips = threads.extent(Level::Loop);
  if (threads.gpu || threads.layout.size(kElements) == kernel.length || trips < kFewestTrips || kernel.ops > kMostOps)
    return sink;

  absl::flat_hash_set<UOp> counts;
  for (int pass = 0; pass < kernel.passes; ++pass) counts.insert(threads.trips(pass));
  const UOp length = size(Role::Length, kernel.length);
  const UOp whole_tiles_left =
      length / index(threads.layout.step(kElements, Level::Grid)) - times(threads.part, size(Role::Trips, trips));
  const auto range = [&](const UOp& count) { return UOp(Op::Range, DType::Index, {}, {count}, ids.next()); };

  UOpMap<UOp> last_accs;
  return transform({&sink, 1}, [&](const UOp& old, UOps src) {
    if (old.is(Op::After) && last_accs.contains(src[0])) src[0] = last_accs.at(src[0]);
    UOp u = old.with_src(std::move(src));
    if (!u.is(Op::End) || !counts.contains(u.src(0).src(0))) return u;
    const UOp& count = u.src(0).src(0);
    const UOp whole = min(count, max(whole_tiles_left, index(0)));
    const Copy head = copy_loop(u, range(whole), index(0), nullptr,
                                [&](const UOp& v, UOps operands) { return unmasked(v, std::move(operands), length); });
    const Copy tail = copy_loop(u, range(count - whole), whole, &head,
                                [](const UOp& v, UOps operands) { return v.with_src(std::move(operands)); });
    last_accs.insert(tail.accs.begin(), tail.accs.end());
    return group({head.end, tail.end});
  })[0];
}

}  // namespace onepass
