#pragma once

#include "rewrite/kernel/survey.h"

namespace onepass {

/// The bytes of the key that holds an element and its position among so many: 4, 8, or 12 in two words.
int key_bytes(DType dtype, int64_t positions);

/// How a block finds the top of a row. Those elements all lie in as many groups of neighbours, the ones with the top
/// maxima; so one sorting network may choose groups, and a second the top of their elements. All counts are powers
/// of 2.
struct SortPlan {
  int64_t kept;        ///< What each network keeps.
  int64_t group;       ///< 1 if there is only the second network.
  int64_t maxima;      ///< The keys that go into the first,
  int64_t candidates;  ///< and into the second.
  int64_t bytes;       ///< Of all those keys.
};

/// Empty if a block has no room for the keys.
std::optional<SortPlan> plan_sort(int64_t length, int64_t count, DType dtype, const DeviceLimits& limits);
SortPlan plan_of(const UOp& sort, int64_t count, const DeviceLimits& limits);

/// The most elements that a Threshold with no key looks through one by one.
constexpr int64_t kLongestScannedSearch = 1024;

/// The elements that one warp sums at a time in a search of a softmax.
constexpr int64_t kSearchedTile = 1024;
/// Whether that search can run, and takes less time than scanning whole rows would.
bool search_pays(int64_t rows, int64_t length, const DeviceLimits& limits);

/// For a kernel with a Sort, that of its results: the threads that share a row of them also sort it. A Threshold has a
/// block or a cluster for each row.
std::vector<RegisterLayout> selection_layouts(const Survey& kernel, const DeviceLimits& limits);
/// The layout of what lies beneath a Sort, over the same threads as `results`.
RegisterLayout candidates_layout(const RegisterLayout& results, const Survey& beneath, const SortPlan& plan,
                                 const DeviceLimits& limits);

}  // namespace onepass
