#include "rewrite/kernel/strips.h"

#include <algorithm>

#include "rewrite/cost.h"
#include "rewrite/kernel/frame.h"
#include "rewrite/kernel/survey.h"
#include "uop/build.h"

namespace onepass {
namespace strips {
namespace {

/// Strips begin at whole tiles.
constexpr int64_t kAlignment = 256;

bool has_gate(const UOp& access) { return access.src().size() > (access.is(Op::Load) ? 2 : 3); }

UOps accesses_of(const Kernel& kernel, int slot) {
  return filter(toposort(kernel.stores), [&](const UOp& u) { return is_access(u) && global_of(u).slot == slot; });
}

/// How a product goes through a matrix: one of its axes is cut, and another is kept whole.
struct Use {
  /// Empty unless the kernel is one tiled product that takes the whole matrix, in one way.
  static std::optional<Use> of(const Kernel& kernel, int slot, const DeviceLimits& limits) {
    const UOps accesses = accesses_of(kernel, slot);
    if (accesses.size() != 1 || has_gate(accesses[0]) || kernel.hint != arg::Hint{} || kernel.extents[kBatch] > 1)
      return std::nullopt;
    const Survey survey(kernel, limits);
    const Index at(accesses[0].src(1));
    const Index::Terms digits = at.by_stride();
    if (!survey.staging || survey.communicates() || survey.has_fixed_grouping() || !at.is_permutation() ||
        digits.size() != 2 || at.span() != accesses[0].src(0).size())
      return std::nullopt;
    const UOps sums = survey.graph.reductions(kDepth);
    if (sums.size() != 1 || combiner_of(sums[0]).single_op() != Op::Add) return std::nullopt;

    std::array<int, 2> axes = {};
    for (const int i : {0, 1}) {
      while (!digits[i].is_on(axes[i])) ++axes[i];
      if (digits[i].extent != kernel.extents[axes[i]]) return std::nullopt;
    }
    const bool cuts_rows = digits[1].extent > digits[0].extent;
    return Use{kernel, accesses[0], axes[cuts_rows ? 1 : 0], axes[cuts_rows ? 0 : 1], cuts_rows};
  }

  /// The kernel for `count` places from `first` on, which `strip` holds with room for `width`.
  [[nodiscard]] Kernel on(const UOp& strip, int64_t first, int64_t count, int64_t width) const {
    Kernel part = kernel;
    part.extents[cut] = count;
    part.unmerged.clear();
    std::vector<Index> axes;
    for (int axis = 0; axis < kAxisCount; ++axis) axes.push_back(part.axis(axis) + Index(axis == cut ? first : 0));
    const Index at =
        cuts_rows ? part.axis(cut) * part.extents[whole] + part.axis(whole) : part.axis(whole) * width + part.axis(cut);
    part.stores = transform(substitute_axes(kernel.stores, axes), [&](const UOp& u, UOps src) {
      if (!is_access(u) || u.src(0) != access.src(0)) return u.with_src(std::move(src));
      return u.is(Op::Load) ? load(strip, at) : store(strip, at, src[2]);
    });
    return part;
  }

  Kernel kernel;
  UOp access;
  int cut;
  int whole;
  bool cuts_rows;  ///< Of the matrix, as it lies in memory.
};

/// Makes a product start from the sums in `earlier`, and leave its own in `later`; either may be null.
void carry_sums(Kernel& kernel, const UOp& earlier, const UOp& later) {
  const Index at = kernel.axis(kRows) * kernel.extents[kElements] + kernel.axis(kElements);
  const UOp sum = Dependence(kernel.stores).reductions(kDepth)[0];
  const UOp total = earlier ? ir::operator+(sum, load(earlier, at)) : sum;
  if (later) {
    kernel.stores = {store(later, at, total)};
    return;
  }
  kernel.stores =
      transform(kernel.stores, [&](const UOp& u, UOps src) { return u == sum ? total : u.with_src(std::move(src)); });
}

/// The kernel at `writer` and those right after it, if they are all that use the temporary that it writes.
std::vector<Use> users_from(const Schedule& plan, size_t writer, const DeviceLimits& limits) {
  const UOps& stores = plan.kernels[writer].stores;
  const int slot = global_of(stores[0]).slot;
  if (stores.size() != 1 || slot < plan.first_temporary ||
      plan.temporaries[slot - plan.first_temporary] <= 2 * cost::strip_bytes(limits))
    return {};
  std::vector<Use> users;
  for (size_t k = writer; k < plan.kernels.size(); ++k) {
    const Kernel& kernel = plan.kernels[k];
    if (accesses_of(kernel, slot).empty()) continue;
    const auto feeds_it = [&](const Use& other) {
      const auto is_read = [&](const UOp& u) {
        return global_of(u).slot != slot && !accesses_of(kernel, global_of(u).slot).empty();
      };
      return std::ranges::any_of(other.kernel.stores, is_read);
    };
    std::optional<Use> use = k == writer + users.size() ? Use::of(kernel, slot, limits) : std::nullopt;
    if (!use || std::ranges::any_of(users, feeds_it)) return {};
    if (k > writer && use->kernel.extents[use->whole] != users[0].kernel.extents[users[0].whole]) return {};
    if (k > writer && use->cuts_rows != users[0].cuts_rows) return {};
    // Sums that are carried should be small beside a strip.
    if (use->cut == kDepth && kernel.points(set_of(kRows) | set_of(kElements)) * 8 > cost::strip_bytes(limits))
      return {};
    users.push_back(*std::move(use));
  }
  return users;
}

std::vector<Kernel> in_strips(const std::vector<Use>& users, Schedule& plan, const DeviceLimits& limits) {
  const Use& writer = users[0];
  const DType dtype = writer.access.src(0).dtype();
  const int64_t length = writer.kernel.extents[writer.cut];
  const int64_t strips = ceil_div(writer.access.src(0).size() * size_of(dtype), cost::strip_bytes(limits));
  const int64_t width = ceil_div(length, strips * kAlignment) * kAlignment;
  const Dims shape = {writer.kernel.extents[writer.whole] * width};
  // The first strip takes the place of the whole.
  const UOp first_strip(Op::DefineGlobal, dtype, shape, {}, global_of(writer.access));
  plan.temporaries[global_of(writer.access).slot - plan.first_temporary] = shape[0] * size_of(dtype);

  std::vector<Kernel> kernels;
  UOps carried(users.size());
  for (int64_t first = 0; first < length;) {
    // A last strip of one place would have no axis.
    const int64_t count = length - first == width + 1 ? width - kAlignment / 2 : std::min(width, length - first);
    const UOp strip = first == 0 ? first_strip : plan.new_temporary(dtype, shape);
    for (size_t i = 0; i < users.size(); ++i) {
      Kernel& kernel = kernels.emplace_back(users[i].on(strip, first, count, width));
      if (users[i].cut != kDepth) continue;
      const DType sums = Dependence(kernel.stores).reductions(kDepth)[0].dtype();
      const UOp later =
          first + count < length ? plan.new_temporary(sums, {kernel.points(set_of(kRows) | set_of(kElements))}) : UOp();
      carry_sums(kernel, std::exchange(carried[i], later), later);
    }
    first += count;
  }
  return kernels;
}

}  // namespace
}  // namespace strips

void cut_into_strips(Schedule& plan, const DeviceLimits& limits) {
  if (std::ranges::any_of(plan.kernels, &Kernel::writes_in_place)) return;
  std::vector<Kernel> kernels;
  for (size_t k = 0; k < plan.kernels.size();) {
    const std::vector<strips::Use> users = strips::users_from(plan, k, limits);
    std::ranges::move(users.empty() ? std::vector{plan.kernels[k]} : strips::in_strips(users, plan, limits),
                      std::back_inserter(kernels));
    k += std::max<size_t>(users.size(), 1);
  }
  plan.kernels = std::move(kernels);
}

}  // namespace onepass
