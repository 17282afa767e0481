// Kernels are carved out from the outputs backwards. Each takes every node beneath its roots that it can, visiting
// consumers before producers, so that a node is judged once, with all that the kernel wants of it in view. A node that
// it cannot take is given a buffer, and is the root of an earlier kernel.

#include "rewrite/kernel/fuse.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <map>
#include <variant>

#include "rewrite/cost.h"
#include "rewrite/kernel/chain.h"
#include "rewrite/kernel/frame.h"
#include "rewrite/kernel/keys.h"
#include "rewrite/kernel/pairs.h"
#include "rewrite/kernel/seeds.h"
#include "rewrite/kernel/selections.h"
#include "rewrite/kernel/small_norm.h"
#include "rewrite/kernel/staging.h"
#include "rewrite/kernel/worklist.h"
#include "rewrite/pattern.h"
#include "uop/build.h"
#include "uop/fail.h"
#include "uop/print.h"

namespace onepass {
namespace {

// With kMaxOps and kMaxRoots, what one kernel may hold.
constexpr int kMaxBuffers = 32;
constexpr size_t kMaxReductions = 16;
constexpr int kRoomOfScalars = 10;

/// A gathered value that depends on its index, even if all that it could have been are equal: the index has a Check.
UOp keeping_check(const UOp& value, const UOp& index) {
  if (std::ranges::count(toposort(value), index) > 0 || std::ranges::count(toposort(index), Op::Check, &UOp::op) == 0)
    return value;
  return ir::where(ir::less(index, ir::constant_like(index, 0)), ir::constant_like(value, 0), value);
}

class KernelBuilder {
 public:
  KernelBuilder(Worklist& graph, const Seed& seed)
      : tiled_products(seed.tiled_products),
        graph_(graph),
        seed_(seed),
        frame_(seed.frame),
        is_for_tiles_(!tiled_products.empty()) {
    kernel = {.extents = {frame_.rows(), frame_.length(), 1, seed.chains.empty() ? 1 : seed.chains[0].width, 1, 1},
              .hint = hint_of(graph[seed.roots[0].id].u)};
    for (const auto& [id, at, where] : seed.roots) {
      want(graph_[id].u, at, where);
      if (graph_[id].u.is(Op::Sort)) sorted_at_ = candidate_for(graph_[id].u, at).uop();
    }
    while (!wanted_.empty()) {
      const auto next = wanted_.extract(wanted_.begin());
      visit(next.key(), next.mapped(), std::ranges::count(seed.roots, next.key(), &Seed::Root::id) > 0);
    }
    std::reverse(kernel.stores.begin(), kernel.stores.end());
    kernel.unmerged = kernel.stores = resolve(kernel.stores);
    kernel.origins = origins_of(kernel.stores);
    if (seed.batch_rows == 0) return;
    kernel.extents[kBatch] = frame_.rows() / seed.batch_rows;
    kernel.extents[kRows] = seed.batch_rows;
    kernel.stores = substitute_axes(kernel.stores, {kernel.axis(kBatch) * seed.batch_rows + kernel.axis(kRows)});
  }

  Kernel kernel;
  absl::flat_hash_set<UOp> tiled_products;
  int levels = 0;               ///< See `Seed::most_levels`.
  bool leaves_columns = false;  ///< It has left a reduction or a scan down its columns to an earlier kernel.

 private:
  /// One element of a node, and the Param that stands for it until the node is visited.
  struct Element {
    Index at;
    UOp placeholder;
    unsigned where;
  };
  using Elements = absl::InlinedVector<Element, 1>;
  struct Definition {
    Index at;
    UOp value;
  };

  UOp want(const UOp& node, const Index& at, unsigned where) {
    Elements& elements = wanted_[graph_.id(node)];
    levels_above_[node] = std::max(levels_above_[node], level_);
    for (Element& element : elements) {
      if (element.at.uop() != at.uop()) continue;
      element.where |= where;
      return element.placeholder;
    }
    if (node.is(Op::DefineGlobal)) ++buffers_;
    elements.push_back({at, graph_.new_placeholder(node.dtype()), where});
    definitions_[elements.back().placeholder].at = at;
    return elements.back().placeholder;
  }

  void visit(int id, const Elements& elements, bool is_root) {
    const Worklist::Node& node = graph_[id];
    const UOp& u = node.u;
    level_ = levels_above_.at(u);
    if (!is_root && node.waiting == 0 && elements[0].where == kInRow) find_norm(u);
    const std::string reason = is_root || u.src().empty() ? "" : obstacle(node, elements);
    if (!reason.empty()) {
      graph_.defer(id);
      leaves_columns =
          leaves_columns || (is_reduction(u) && Frame(u).runs_down_columns() && Frame(u).rows() == frame_.length());
      buffers_ += static_cast<int>(elements.size());
      kernel.boundaries.push_back(absl::StrCat(name_of(u.origin()), " ", type_string(u), " ", reason));
      for (const Element& element : elements) define(element.placeholder, load(node.home, element.at));
      return;
    }
    const OriginScope origin(u.origin());
    if (is_keyed(u)) {
      const auto read = [&](const UOp& source, const Index& at) { return want(source, at, kInRow); };
      kernel.stores.push_back(keyed_store(u, node.home, elements[0].at, read));
      return graph_.retire(id);
    }
    for (const Element& element : elements)
      define(element.placeholder, is_reduction(u) ? fold(u, element) : compute(u, element));
    ops_ += static_cast<int>(elements.size());
    if (node.home) write(node, is_root ? elements[0] : *covering(u, elements));
    if (node.waiting == 0) graph_.retire(id);
  }

  void find_norm(const UOp& u) {
    const bool is_plain = seed_.reduction && seed_.reduction.is(Op::ReduceAxis) && !is_for_tiles_ && !is_chain();
    if (!graph_.is_for_gpu || !is_plain || !seed_.objection.empty() || norm_.contains(u)) return;
    const std::vector<UOp> norm = small_norm_in(u, frame_);
    norm_.insert(norm.begin(), norm.end());
  }

  [[nodiscard]] bool is_chain() const { return !seed_.chains.empty(); }
  [[nodiscard]] bool ends_chain(const UOp& u) const { return std::ranges::count(seed_.chains, u, &Chain::second) > 0; }
  /// Whether `at` takes another value for each row and each place in the width of a chain.
  [[nodiscard]] bool covers_width(const Index& at) const {
    const int64_t width = kernel.extents[kWidth];
    return is_chain() && at.is_permutation() && at.span(kRows) == frame_.rows() && at.span(kWidth) == width &&
           at.span() == frame_.rows() * width;
  }

  /// The products in a chain may differ in depth, as those of a backward pass do if keys and values differ in size.
  [[nodiscard]] bool has_depth_for(const UOp& nested) const {
    const int64_t depth = kernel.extents[kDepth];
    const int64_t own = Frame(nested).length();
    return depth == 1 || depth == own ||
           (is_chain() && own <= cost::kLongestHeldRow && is_tiled(nested) && !factors_of(nested).empty());
  }

  /// The kernel's axis that a reduction would run along.
  [[nodiscard]] std::optional<int> axis_for(const UOp& reduction, const Element& element) const {
    if (element.where == kAfterRows && Frame(reduction).length() == seed_.batch_rows &&
        frame_.is_crossed_by(reduction, element.at) && !combiner_of(reduction).is_ordered)
      return kRows;
    if (element.where == kInSorted) {
      const bool runs_along = reduction.is(Op::ReduceAxis) && Frame(reduction).length() == candidates_ &&
                              reduction.size() == frame_.rows() && frame_.covers_rows(element.at) &&
                              !combiner_of(reduction).is_ordered;
      return runs_along ? std::optional(kCandidates) : std::nullopt;
    }
    if (element.where != kInRow) return std::nullopt;
    if (ends_chain(reduction)) return covers_width(element.at) ? std::optional<int>(kElements) : std::nullopt;
    if (frame_.admits(reduction, element.at) || (norm_.contains(reduction) && !moves_along_row(element.at)))
      return kElements;

    const bool may_nest = seed_.reduction && !has_fixed_grouping(reduction) && !is_for_tiles_ &&
                          seed_.objection.empty() && !(kernel.hint.layout && kernel.hint.layout->rank() <= kDepth);
    const bool fits =
        frame_.covers_elements(element.at) && element.at.span() == reduction.size() && has_depth_for(reduction);
    return may_nest && fits && (is_chain() || find_pairs(reduction)) ? std::optional<int>(kDepth) : std::nullopt;
  }

  [[nodiscard]] uint64_t buffers_of(const UOp& reduction) const { return graph_[graph_.id(reduction.src(0))].buffers; }

  /// Whether every use of a Sort, by its values or its positions, takes the same row of it in each row of the kernel.
  [[nodiscard]] bool is_sorted_once(const UOp& sort, const Elements& elements) const {
    const UOp at = sorted_at_ ? sorted_at_ : candidate_for(sort, elements[0].at).uop();
    return std::ranges::all_of(elements, [&](const Element& e) { return candidate_for(sort, e.at).uop() == at; });
  }

  /// Why this kernel cannot run a reduction; empty if it can.
  [[nodiscard]] std::string obstacle_to_running(const UOp& u, const Elements& elements) const {
    const auto runs_along = [&](std::optional<int> axis) {
      return std::ranges::all_of(elements, [&](const Element& e) { return axis_for(u, e) == axis; });
    };
    if ((has_fixed_grouping(u) || has_fixed_grouping(seed_.reduction)) &&
        !(seed_.reduction && may_share_kernel(u, seed_.reduction)))
      return "is grouped in another way than this kernel's reductions, for batch invariance";
    if (is_tiled(u) && !ends_chain(u)) {
      const std::optional<Chain> chain = is_for_tiles_ ? std::nullopt : find_chain(u, graph_.is_for_gpu);
      if (chain && graph_.is_recomputed(chain->firsts[0]))
        return "ends a chain of two products, which is a kernel of its own";
      // Two products have less room each, which pays only where they read the same input or are never stored.
      const auto shares_input = [&](const UOp& other) { return (buffers_of(u) & buffers_of(other)) != 0; };
      const bool has_room = tiled_products.contains(tuple_of(u)) ||
                            (tiled_products.size() < seed_.most_products() &&
                             (graph_.is_recomputed(u) || std::ranges::all_of(tiled_products, shares_input)));
      if (has_room && runs_along(is_for_tiles_ ? kElements : kDepth)) return "";
      return absl::StrCat("is a matrix product, which needs the tiles of a kernel of its own", seed_.objection);
    }
    if (level_ >= seed_.most_levels && runs_along(kElements))
      return "must be known first, since this kernel has the results of its product for one pass";
    if (is_for_tiles_) return "reduces, and this kernel has the tiles of a matrix product";
    if (is_selection(u.op()) && (kernel.hint.layout || !seed_.reduction))
      return "selects, which takes a layout of its own";
    const auto may_share = [&](const UOp& other) { return may_share_kernel(u, other); };
    if (!std::ranges::all_of(reductions_, may_share) || !std::ranges::all_of(seed_.reductions, may_share))
      return "cannot share a kernel with the sort or the search that this one has";
    if (u.is(Op::Sort) && !is_sorted_once(u, elements))
      return "is a sort, and its rows are read in more than one order";
    if (runs_along(kElements) || runs_along(kRows) || runs_along(kDepth) || runs_along(kCandidates)) return "";
    return absl::StrCat("runs over ", axes_string(u.arg<arg::Reduction>().axes), " of ", type_string(u.src(0)),
                        ", which is not along this kernel's rows (", frame_.rows(), " of length ", frame_.length(), ")",
                        seed_.objection);
  }

  /// Why this kernel should load a node rather than compute it; empty if it should not.
  [[nodiscard]] std::string obstacle(const Worklist::Node& node, const Elements& elements) const {
    const UOp& u = node.u;
    if (u.is(Op::Assign)) return "writes in place, and is read once it has";
    if (u.is(Op::Pin)) return "has a layout of its own";
    if (is_keyed(u)) return "is stored where its keys say";
    if (node.home && node.waiting > 0) return "is written by an earlier kernel, which needs it too";
    if (node.home && covering(u, elements) == nullptr)
      return "must be written whole, but is read in part or repeatedly";
    // A product is stored once it is rounded, which takes half the bytes.
    if (is_reduction(u) || is_rounded_product(u)) {
      if (std::string reason = obstacle_to_running(is_reduction(u) ? u : u.src(0).src(0), elements); !reason.empty())
        return reason;
    }
    if (much_repeated_.contains(u))
      return "is a factor of a large matrix product, and would be computed again for each tile";
    const int most_buffers = kMaxBuffers + static_cast<int>(std::max(seed_.roots.size(), kMaxRoots) - kMaxRoots);
    const bool is_free = (u.is(Op::View) && u.src(0).src().empty()) || is_ragged(u) ||
                         (is_reduction(u) && reductions_.contains(tuple_of(u)));
    const int room = reduces_ragged_rows(u) ? 2 : 1;  // Half of the kernel is kept for its terms.
    // A kernel of one point, such as the sum of a model's norms, unrolls nothing.
    const int scale = frame_.rows() * frame_.length() == 1 && u.size() == 1 ? kRoomOfScalars : 1;
    if (!is_free &&
        (room * (ops_ + static_cast<int>(wanted_.size() + elements.size())) > scale * cost::kMaxOps ||
         room * buffers_ >= scale * most_buffers || (is_reduction(u) && reductions_.size() >= kMaxReductions))) {
      return "does not fit: the kernel has reached its limit of ops, buffers or reductions";
    }
    // Beneath a view or a widening cast lies the same work, in a form that is no worse to store.
    if (u.is(Op::View) || ir::is_widening(u) || (norm_.contains(u) && node.waiting == 0)) return "";
    const int64_t points = frame_.rows() * (elements[0].where == kInSorted ? candidates_ : frame_.length());
    const bool is_repeated = elements[0].where != kAfterRows && moves_along_row(elements[0].at);
    if (is_repeated && u.size() <= points / cost::kManyRows && find_frame(u))
      return "would be computed again in many rows, and the kernel of a reduction beneath it can take it";
    const auto is_fastest = [](const Index::Term& t) { return t.is_on(kElements) && t.divisor == 1; };
    if (std::ranges::any_of(elements[0].at.terms(), is_fastest) && is_repeated &&
        u.size() <= points / cost::kManyRows && points >= cost::points_for_table(graph_.is_for_gpu) &&
        takes_longer(u, cost::kTableLookup))
      return "is small, and takes longer to compute in each of many rows than to load";
    const char* waste = node.waiting > 0 && !graph_.is_recomputed(u) ? "another kernel needs it too"
                        : elements.size() > 1                        ? "is read in more than one order"
                        : is_repeated && 2 * u.size() < points
                            ? "would be computed again for each element that it is broadcast to"
                            : nullptr;
    return waste != nullptr && !node.is_cheap_from_product() && takes_longer(u, cost::trip_to_memory(u.dtype()))
               ? absl::StrCat("is costly, and ", waste)
               : "";
  }

  /// A gathered index is not defined yet, but it was asked for at the gather's own element, which says how it moves.
  [[nodiscard]] bool moves_along_row(const Index& at) const {
    return std::ranges::any_of(toposort(at.uop()), [&](const UOp& u) {
      return u.is(Op::Param)
                 ? moves_along_row(definitions_.at(u).at)
                 : u.is(Op::Axis) && !has_axis(set_of(kRows) | set_of(kWidth), u.arg<arg::Coordinate>().axis);
    });
  }

  /// An element that, over the whole kernel, is each of the node's once.
  [[nodiscard]] const Element* covering(const UOp& u, const Elements& elements) const {
    const auto* found = std::ranges::find_if(elements, [&](const Element& e) {
      return e.where == kInRow && e.at.span() == u.size() &&
             (frame_.covers_rows(e.at) || covers_width(e.at) ||
              (frame_.covers_elements(e.at) && grouping_of(seed_.reduction) != Grouping::OfProduct));
    });
    return found == elements.end() ? nullptr : found;
  }

  UOp compute(const UOp& u, const Element& element) {
    UOps operands;
    const UOp value = define_element(u, element.at, [&](const UOp& source, const Index& at) {
      return operands.emplace_back(want(source, at, element.where));
    });
    return u.is(Op::Gather) ? UOp(Op::After, u.dtype(), {}, {value, operands[0]}) : value;
  }

  UOp fold(const UOp& u, const Element& element) {
    const int axis = axis_for(u, element).value();
    const Frame own(u);
    if (axis == kDepth) kernel.extents[kDepth] = std::max(kernel.extents[kDepth], own.length());
    if (axis == kElements) levels = std::max(levels, level_ = levels_above_.at(u) + 1);
    reductions_.insert(tuple_of(u));
    const std::optional<Pairs> pairs = find_pairs(u);
    if (pairs && pairs->is_tiled && !ends_chain(u)) tiled_products.insert(tuple_of(u));
    if (pairs && ends_chain(u) && frame_.rows() / pairs->extents[kBatch] >= cost::kManyTiledRows)
      much_repeated_.insert(std::ranges::find(seed_.chains, u, &Chain::second)->values);
    if (pairs && (axis == kDepth || is_for_tiles_)) {
      for (const auto& [operand, side] : pairs->operands) {
        if (pairs->extents[side == kRows ? kElements : kRows] >= cost::kManyTiledRows) much_repeated_.insert(operand);
      }
    }

    if (u.is(Op::Sort)) candidates_ = ir::reduced_size(u.src(0).shape(), u.arg<arg::Reduction>().axes);
    const bool is_sorted = u.is(Op::Sort) || axis == kCandidates;
    const Index position = is_sorted        ? Index::axis(kCandidates, candidates_)
                           : axis == kDepth ? Index::axis(kDepth, own.length())
                                            : kernel.axis(axis).digit(1, own.length());
    const Index at = u.is(Op::Sort)       ? candidate_for(u, element.at)
                     : u.is(Op::ScanAxis) ? element.at
                                          : own.element(element.at, position);
    UOps sources;
    for (const UOp& source : u.src())
      sources.push_back(want(source, at, is_sorted ? kInSorted : axis == kDepth ? kInDepth : kInRow));
    if (u.is(Op::Sort)) {
      sources.push_back(position.uop());
      sorted_at_ = at.uop();
    }
    arg::Reduction along = u.arg<arg::Reduction>();
    along.axes = set_of(axis);
    const Op op = u.is(Op::ScanAxis) ? Op::Scan : u.is(Op::ReduceAxis) ? Op::Reduce : u.op();
    return {op, u.dtype(), {}, std::move(sources), std::move(along)};
  }

  void write(const Worklist::Node& node, const Element& element) {
    Index at = element.at;
    UOp gate;
    if (node.u.is(Op::Assign)) {
      const auto& [strides, offset] = node.u.arg<arg::Strides>();
      at = at.restride(domain_of(node.u), strides) + Index(offset);
      if (node.u.src().size() > 2) {
        const int64_t step = strides.back();
        const bool is_shared = node.u.src(2).shape().empty();
        const UOp start = want(node.u.src(2), is_shared ? Index() : element.at, element.where);
        if (!is_shared) gate = ir::less_equal(ir::constant_like(start, 0), start);
        at = at + Index::clamped(start, node.u.size() / std::abs(step) + 1) * step;
      }
    }
    kernel.stores.push_back(store(node.home, at, element.placeholder, gate));
    ++buffers_;
  }

  void define(const UOp& placeholder, UOp value) { definitions_.at(placeholder).value = std::move(value); }

  [[nodiscard]] UOps resolve(const UOps& stores) const {
    const RuleSet substitute = {
        {"", Pat::of(Op::Param), [&](const Match& m) { return definitions_.at(m.root()).value; }},
        {"", Pat::of(Op::After), [](const Match& m) { return keeping_check(m.root().src(0), m.root().src(1)); }}};
    return substitute(stores);
  }

  Worklist& graph_;
  const Seed& seed_;
  const Frame& frame_;
  const bool is_for_tiles_;  // Its rows are the results of a matrix product.
  std::map<int, Elements, std::greater<>> wanted_;
  UOpMap<Definition> definitions_;  // By placeholder.
  absl::flat_hash_set<UOp> reductions_;
  absl::flat_hash_set<UOp> much_repeated_;
  int64_t candidates_ = 0;         // How many elements of each row its Sort chooses from.
  UOp sorted_at_;                  // Which they are.
  absl::flat_hash_set<UOp> norm_;  // What every row computes again. See small_norm.h.
  UOpMap<int> levels_above_;
  int level_ = 0;  // Above what the node that is being visited wants.
  int ops_ = 0;
  int buffers_ = 0;
};

/// Whether every root that was to come from all rows does, with all the work on columns that a kernel of its own would
/// do.
bool crosses_as_seeded(const KernelBuilder& built, const Seed& seed) {
  const auto crosses = [](const UOp& store) { return !Dependence({&store, 1}).reductions(kRows).empty(); };
  const auto seeded = std::ranges::count(seed.roots, kAfterRows, &Seed::Root::where);
  return seeded == 0 || (!built.leaves_columns && std::ranges::count_if(built.kernel.stores, crosses) == seeded);
}

/// The kernel of a seed, or the first objection to it. One that has a product to compute again gives up its reductions
/// a level at a time, until it needs no more passes than the product's tiles allow.
std::variant<Kernel, std::string> build(Worklist& graph, Seed seed, Review review) {
  for (std::string objection;;) {
    KernelBuilder built(graph, seed);
    std::string reason;
    if (crosses_as_seeded(built, seed)) reason = review(built.kernel, static_cast<int>(built.tiled_products.size()));
    // The review may simplify a total away, and every row would then store its result.
    if (reason.empty() && !crosses_as_seeded(built, seed)) reason = "its columns need a kernel of their own";
    if (reason.empty()) return std::move(built.kernel);
    graph.undo();
    if (objection.empty()) objection = reason;
    const auto is_recomputed = [&](const UOp& product) { return graph.is_recomputed(product); };
    seed.most_levels = std::min(seed.most_levels, built.levels) - 1;
    if (seed.most_levels < 1 || std::ranges::none_of(built.tiled_products, is_recomputed)) return objection;
  }
}

Kernel next_kernel(Worklist& graph, Review review) {
  const Seeds seeds(graph);
  graph.commit();
  std::string against_chain;
  for (const Seed& seed : seeds.of_chains()) {
    auto built = build(graph, seed, review);
    if (auto* kernel = std::get_if<Kernel>(&built)) return std::move(*kernel);
    against_chain = std::get<std::string>(built);
  }
  auto built = build(graph, seeds.plain(""), review);
  if (const auto* reason = std::get_if<std::string>(&built))
    built = build(graph, seeds.plain(", since " + *reason), review);
  if (const auto* reason = std::get_if<std::string>(&built))
    fail("internal error: a plain kernel is refused, since ", *reason);
  Kernel& kernel = std::get<Kernel>(built);
  if (!against_chain.empty())
    kernel.boundaries.push_back("its product is not chained to the one before, since " + against_chain);
  return std::move(kernel);
}

}  // namespace

UOp Schedule::new_temporary(DType dtype, const Dims& shape) {
  const int slot = first_temporary + static_cast<int>(temporaries.size());
  temporaries.push_back(product(shape) * size_of(dtype));
  return {Op::DefineGlobal, dtype, shape, {}, arg::Global{arg::Global::Use::Write, slot}};
}

Schedule fuse(std::span<const UOp> outputs, int first_temporary, bool is_for_gpu, Review review) {
  Schedule schedule{.first_temporary = first_temporary};
  Worklist graph(outputs, schedule, is_for_gpu);
  while (!graph.ready().empty()) schedule.kernels.push_back(next_kernel(graph, review));
  std::reverse(schedule.kernels.begin(), schedule.kernels.end());
  return schedule;
}

}  // namespace onepass
