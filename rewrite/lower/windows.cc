#include "rewrite/lower/windows.h"

#include "rewrite/lower/lanes.h"
#include "uop/limits.h"

namespace onepass {
namespace {

using namespace ir;

/// A window may reach past the lanes, but not past the buffer. A Store's hold nothing but its lanes.
std::optional<Windows> cover_lanes(const UOp& access, const IndexPattern& pattern, int width, bool is_aligned) {
  const Index at(access.src(1));
  std::vector<int64_t> sorted(pattern.offsets.begin(), pattern.offsets.end());
  std::ranges::sort(sorted);
  const int64_t least = sorted.front() - std::max<int64_t>(at.min(), 0);
  const int64_t most = sorted.back() + std::max<int64_t>(access.src(0).size() - 1 - at.max(), 0) - (width - 1);
  const int64_t skew = global_of(access).misalignment / element_bytes(access);

  Windows windows{width};
  std::vector<int64_t>& starts = windows.starts;
  for (const int64_t offset : sorted) {
    if (!starts.empty() && offset < starts.back() + width) continue;
    starts.push_back(is_aligned ? offset - ((offset + skew) & (width - 1)) : std::min(offset, most));
  }
  if (starts.front() < least || starts.back() > most) return std::nullopt;
  const auto holds_only_lanes = [&](int64_t start) {
    return std::ranges::upper_bound(sorted, start + width - 1) - std::ranges::lower_bound(sorted, start) == width;
  };
  if (access.is(Op::Store) && !std::ranges::all_of(starts, holds_only_lanes)) return std::nullopt;
  if (access.is(Op::Store) && starts.size() * width != sorted.size()) return std::nullopt;
  for (const int64_t offset : pattern.offsets) {
    const auto start = std::ranges::upper_bound(starts, offset) - 1;
    windows.places.push_back({static_cast<int>(start - starts.begin()), static_cast<int>(offset - *start)});
  }
  for (int64_t& start : starts) start -= pattern.offsets[0];
  return windows;
}

/// Each round exchanges the blocks beside the diagonal, and takes one two-source shuffle for each vector.
UOps transposed(UOps square) {
  const int side = static_cast<int>(square.size());
  for (int block = 1; block < side; block *= 2) {
    const UOps old = square;
    for (int i = 0; i < side; ++i) {
      UOps lanes;
      for (int j = 0; j < side; ++j)
        lanes.push_back(((i ^ j) & block) == 0 ? lane(old[i], j) : lane(old[i ^ block], j ^ block));
      square[i] = vectorize(lanes);
    }
  }
  return square;
}

/// Whether lane j of vector i is lane i of window j.
bool is_square(const Windows& windows) {
  const int side = windows.width;
  for (int i = 0; const auto& [window, lane] : windows.places) {
    if (window != i % side || lane != i++ / side) return false;
  }
  return std::ssize(windows.places) == int64_t{side} * side;
}

}  // namespace

std::optional<Windows> Windows::of(const UOp& access, const IndexPattern& pattern, int lanes, bool gpu) {
  // What lies between the lanes may be another thread's to write.
  if (access.is(Op::Load) && global_of(access).aliased) return std::nullopt;
  std::optional<Windows> best;
  // All vectors of a CPU's kernel have one width, and need no alignment.
  for (int width = gpu ? 2 : lanes; width <= (gpu ? kWidestFetch / element_bytes(access) : lanes); width *= 2) {
    if (gpu && pattern.modulus % width != 0) break;
    std::optional<Windows> windows = cover_lanes(access, pattern, width, gpu);
    if (windows && windows->starts.size() < (best ? best->starts.size() : pattern.offsets.size()))
      best = std::move(windows);
  }
  return best;
}

UOps Windows::to_vectors(const UOps& windows, int lanes) const {
  if (lanes == width && is_square(*this)) return transposed(windows);
  UOps vectors;
  UOps scalars;
  for (const auto& [window, number] : places) {
    scalars.push_back(lane(windows[window], number));
    if (std::ssize(scalars) == lanes) vectors.push_back(vectorize(std::exchange(scalars, {})));
  }
  return vectors;
}

UOps Windows::from_vectors(const UOps& vectors) const {
  const int lanes = static_cast<int>(places.size() / vectors.size());
  if (lanes == width && is_square(*this)) return transposed(vectors);
  std::vector<UOps> scalars(starts.size(), UOps(width));
  for (int i = 0; const auto& [window, number] : places) {
    scalars[window][number] = lane(vectors[i / lanes], i % lanes);
    ++i;
  }
  UOps windows;
  for (const UOps& contents : scalars) windows.push_back(vectorize(contents));
  return windows;
}

}  // namespace onepass
