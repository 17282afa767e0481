#include "rewrite/kernel/join.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_join.h>

#include <algorithm>

#include "rewrite/kernel/kernel.h"
#include "uop/combiner.h"

namespace onepass {
namespace {

/// The members of several reductions, side by side.
class Tuple {
 public:
  /// Adds the reduction that `u` is a member of, and returns the place of `u`.
  size_t add(const UOp& u) {
    const auto& [combiner, axes, value_index, exclusive] = u.arg<arg::Reduction>();
    for (const Part& part : parts_) {
      if (part.combiner->digest == combiner->digest && slice(sources_, part) == u.src())
        return part.first + value_index;
    }
    parts_.push_back({combiner, sources_.size()});
    append(sources_, u.src());
    append(identity_, combiner->identity);
    return parts_.back().first + value_index;
  }

  /// For each place, the member of the joint reduction that has its value.
  [[nodiscard]] UOps joined() const {
    const std::vector<size_t> twin = twins();
    std::vector<size_t> kept;
    std::vector<size_t> member(twin.size());
    for (size_t place = 0; place < twin.size(); ++place) {
      member[place] = twin[place] == place ? kept.size() : member[twin[place]];
      if (twin[place] == place) kept.push_back(place);
    }
    if (parts_.size() == 1 && kept.size() == twin.size())
      return ir::reduce(parts_[0].combiner, sources_, set_of(kElements));
    const auto name = [](std::string* out, const Part& part) { out->append(part.combiner->name); };
    const CombinerPtr joint =
        Combiner::make(
            absl::StrJoin(parts_, "+", name), pick(identity_, kept),
            [&](const UOps& a, const UOps& b) { return pick(combine(pick(a, member), pick(b, member)), kept); },
            [&](const UOps& element) { return pick(summarise(pick(element, member)), kept); })
            ->grouped(parts_[0].combiner->grouping);
    const bool is_ordered = std::ranges::any_of(parts_, [](const Part& part) { return part.combiner->is_ordered; });
    return pick(ir::reduce(is_ordered ? joint->in_order() : joint, pick(sources_, kept), set_of(kElements)), member);
  }

 private:
  struct Part {
    CombinerPtr combiner;
    size_t first;
  };

  static void append(UOps& all, const UOps& more) { all.insert(all.end(), more.begin(), more.end()); }
  static UOps slice(const UOps& all, const Part& part) {
    return {all.begin() + part.first, all.begin() + part.first + part.combiner->size()};
  }
  static UOps pick(const UOps& all, const std::vector<size_t>& places) {
    UOps picked;
    for (const size_t place : places) picked.push_back(all[place]);
    return picked;
  }

  [[nodiscard]] UOps combine(const UOps& a, const UOps& b) const {
    UOps merged;
    for (const Part& part : parts_) append(merged, (*part.combiner)(slice(a, part), slice(b, part)));
    return merged;
  }

  [[nodiscard]] UOps summarise(const UOps& element) const {
    UOps tile;
    for (const Part& part : parts_) {
      const UOps& summary = part.combiner->summarise;
      append(tile, summary.empty() ? ir::reduce(part.combiner, slice(element, part))
                                   : ir::instantiate(summary, slice(element, part)));
    }
    return tile;
  }

  /// Parts each class of places by `values`. A class is named by its first place.
  static std::vector<size_t> refine(const std::vector<size_t>& classes, const UOps& values) {
    absl::flat_hash_map<std::pair<size_t, UOp>, size_t> first;
    std::vector<size_t> refined;
    for (size_t place = 0; place < classes.size(); ++place)
      refined.push_back(first.try_emplace({classes[place], values[place]}, place).first->second);
    return refined;
  }

  /// For each place, the first that always holds the same value, by partition refinement: places start out as twins if
  /// they agree on a tile, and are parted until merging two states keeps all twins equal.
  [[nodiscard]] std::vector<size_t> twins() const {
    std::vector<size_t> twin(sources_.size());
    for (const UOps& values : {sources_, identity_, summarise(sources_)}) twin = refine(twin, values);
    const auto any_state = [&](int64_t side) {
      UOps state;
      for (const size_t first : twin)
        state.push_back({Op::Param, identity_[first].dtype(), {}, {}, arg::Id{2 * static_cast<int64_t>(first) + side}});
      return state;
    };
    for (std::vector<size_t> before; before != twin;)
      before = std::exchange(twin, refine(twin, combine(any_state(0), any_state(1))));
    return twin;
  }

  std::vector<Part> parts_;
  UOps sources_;
  UOps identity_;
};

}  // namespace

UOps join(UOps stores) {
  for (int pass = 1;; ++pass) {
    const Dependence graph(stores);
    Tuple tuple;
    UOpMap<size_t> place;
    for (const UOp& u : graph.nodes()) {
      if (reduces(u, kElements) && graph.pass(u) == pass) place.emplace(u, tuple.add(u));
    }
    if (std::ranges::none_of(stores, [&](const UOp& store) { return graph.pass(store) >= pass; })) return stores;
    if (place.empty()) continue;
    const UOps members = tuple.joined();
    stores = transform(stores, [&](const UOp& u, UOps src) {
      return place.contains(u) ? members[place.at(u)] : u.with_src(std::move(src));
    });
  }
}

}  // namespace onepass
