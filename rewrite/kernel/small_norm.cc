#include "rewrite/kernel/small_norm.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "rewrite/cost.h"
#include "uop/walk.h"

namespace onepass {
namespace {

/// The row must stay in registers between its two passes.
constexpr int64_t kLongestNorm = 8192;
/// The instructions that are added to a larger product take longer than the launch that is saved. One of several
/// vectors, or with math functions in its norm, may be only as large as `cost::kSmallProduct`.
constexpr int64_t kLargestProduct = 32 << 20;
constexpr int64_t kFewestRepeats = 16;
constexpr size_t kMostNormNodes = 48;

}  // namespace

std::vector<UOp> small_norm_in(const UOp& u, const Frame& frame) {
  const int64_t length = frame.length();
  const int64_t points = frame.rows() * length;
  if (length < 2 || length > kLongestNorm || u.size() % length != 0 || u.size() > points / kFewestRepeats) return {};
  const int64_t vectors = u.size() / length;
  const bool is_small = points <= cost::kSmallProduct;
  if (!is_small && (points > kLargestProduct || vectors > 1 || frame.runs_down_columns())) return {};

  const auto is_total = [&](const UOp& v) {
    return v.is(Op::ReduceAxis) && v.size() == vectors && v.src(0).size() == u.size() && !Frame(v).runs_down_columns();
  };
  const auto is_map = [&](const UOp& v) {
    const bool is_cheap = is_small || v.size() <= vectors || cost::instructions(v) == 1;
    return v.size() <= u.size() && (v.is(Op::View) || (is_elementwise(v.op()) && is_cheap));
  };
  // The nearest nodes first, since the norm's input may be a long chain, such as a sum of residuals.
  UOps near = {u};
  absl::flat_hash_set<UOp> searched;
  for (size_t i = 0; i < std::min(near.size(), kMostNormNodes); ++i) {
    const UOp v = near[i];
    if ((is_map(v) || is_total(v)) && searched.insert(v).second)
      near.insert(near.end(), v.src().begin(), v.src().end());
  }
  const auto is_leaf = [&](const UOp& v) { return !searched.contains(v); };
  std::vector<UOp> nodes;
  absl::flat_hash_set<UOp> normalised;
  for (const UOp& v : toposort({&u, 1}, is_leaf)) {
    const bool follows = std::ranges::any_of(v.src(), [&](const UOp& source) { return normalised.contains(source); });
    if (!is_total(v) && !(follows && is_map(v))) continue;
    normalised.insert(nodes.emplace_back(v));
    for (UOp term = is_total(v) ? v.src(0) : UOp(); term && is_map(term);) {
      const UOps large = filter(term.src(), [&](const UOp& source) { return source.size() == u.size(); });
      if (large.empty() || std::ranges::count(large, large[0]) < std::ssize(large)) break;
      nodes.push_back(std::exchange(term, large[0]));
    }
  }
  return normalised.contains(u) ? nodes : std::vector<UOp>();
}

}  // namespace onepass
