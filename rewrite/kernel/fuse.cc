// Kernels are carved out from the outputs backwards. Each takes every node beneath its roots that it can, visiting
// consumers before producers, so that a node is judged once, with all that the kernel wants of it in view. A node that
// it cannot take is given a buffer, and is the root of an earlier kernel.

#include "rewrite/kernel/fuse.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <map>
#include <set>

#include "rewrite/kernel/frame.h"
#include "rewrite/pattern.h"
#include "rewrite/product/recognise.h"
#include "uop/build.h"
#include "uop/combiner.h"
#include "uop/print.h"

namespace onepass {
namespace {

// What one kernel may hold. These bound its arguments, its registers and the time to compile it.
constexpr int kMaxOps = 256;
constexpr int kMaxBuffers = 32;
constexpr int kMaxReductions = 16;
constexpr size_t kMaxRoots = 16;
/// A value that costs no more than this is computed again wherever it is needed: that is cheaper than a trip to memory.
constexpr int kCheap = 32;
constexpr int kTranscendentalCost = 8;
constexpr int64_t kManyRepeats = 256;

bool is_reduction(const UOp& u) { return u.is(Op::ReduceAxis) || u.is(Op::ScanAxis); }

/// The tensor graph, and how much of it kernels have taken.
class Graph {
 public:
  struct Node {
    UOp u;
    int cost = 0;          ///< Of one element, leaving out broadcast operands; at most kCheap + 1.
    uint64_t buffers = 0;  ///< The inputs beneath it, a bit for each slot modulo 64.
    int waiting = 0;       ///< Uses by nodes that some kernel has yet to compute.
    UOp home;              ///< The buffer that it must be written to, if any.
  };

  Graph(std::span<const UOp> outputs, int first_temporary) : first_temporary_(first_temporary) {
    const auto is_idle = [](const UOp& u) { return u.is(Op::Assign) && u.src(1).size() == 0; };
    // An output that is all of a new buffer is computed straight into it, where other kernels can read it too.
    UOpMap<UOp> homes;
    std::vector<UOp> roots;
    for (const UOp& output : outputs) {
      const UOp& value = output.src(1);
      const bool direct = !output.src(0).arg<arg::Global>().aliased && !value.src().empty() && !value.is(Op::Assign) &&
                          !is_idle(output) && homes.emplace(value, output.src(0)).second;
      roots.push_back(direct ? value : output);
    }
    for (const UOp& u : toposort(roots, is_idle)) {
      ids_.emplace(u, static_cast<int>(nodes_.size()));
      nodes_.push_back({.u = u, .home = u.is(Op::Assign) ? u.src(0) : homes[u]});
      if (!is_idle(u)) link(nodes_.back());
    }
    for (const UOp& root : roots) {
      if (!is_idle(root) && (*this)[id(root)].waiting == 0) ready_.insert(id(root));
    }
  }

  [[nodiscard]] int id(const UOp& u) const { return ids_.at(u); }
  const Node& operator[](int id) const { return nodes_[id]; }
  /// The nodes that need a kernel and that no kernel still to be built reads, the latest first.
  [[nodiscard]] const auto& ready() const { return ready_; }
  [[nodiscard]] const std::vector<int64_t>& temporaries() const { return temporaries_; }

  /// Leaves a node to an earlier kernel.
  void defer(int id) {
    Node& node = nodes_[id];
    if (node.home) return;
    const int slot = first_temporary_ + static_cast<int>(temporaries_.size());
    node.home = UOp(Op::DefineGlobal, node.u.dtype(), node.u.shape(), {}, arg::Global{arg::Global::Use::Write, slot});
    temporaries_.push_back(node.u.size() * size_of(node.u.dtype()));
    if (node.waiting == 0) ready_.insert(id);
  }

  /// Records that the last kernel to need a node has computed it.
  void retire(int id) {
    ready_.erase(id);
    for (const UOp& source : nodes_[id].u.src()) {
      Node& beneath = nodes_[ids_.at(source)];
      if (--beneath.waiting == 0 && beneath.home && product(domain_of(source)) > 0) ready_.insert(ids_.at(source));
    }
  }

 private:
  void link(Node& node) {
    const UOp& u = node.u;
    if (u.is(Op::DefineGlobal)) node.buffers = uint64_t{1} << u.arg<arg::Global>().slot % 64;
    node.cost = is_reduction(u) || u.is(Op::Threefry) ? kCheap + 1
                : is_transcendental(u.op())           ? kTranscendentalCost
                                                      : 1;
    for (const UOp& source : u.src()) {
      Node& beneath = nodes_[id(source)];
      ++beneath.waiting;
      node.buffers |= beneath.buffers;
      if (source.size() >= u.size()) node.cost = std::min(node.cost + beneath.cost, kCheap + 1);
    }
  }

  std::vector<Node> nodes_;  // Sources first.
  UOpMap<int> ids_;
  std::set<int, std::greater<>> ready_;
  int first_temporary_;
  std::vector<int64_t> temporaries_;
};

arg::Hint hint_of(const UOp& u) { return u.is(Op::Pin) ? u.arg<arg::Hint>() : arg::Hint{}; }

class KernelBuilder {
 public:
  struct Root {
    int id;
    Index at;
  };

  /// `product` is the matrix product that the kernel is for, if any.
  KernelBuilder(Graph& graph, Frame frame, UOp product)
      : graph_(graph), frame_(std::move(frame)), product_(std::move(product)) {}

  Kernel build(const std::vector<Root>& roots) {
    kernel_ = {.rows = frame_.rows(), .length = frame_.length(), .hint = hint_of(graph_[roots[0].id].u)};
    for (const auto& [id, at] : roots) want(graph_[id].u, at);
    while (!wanted_.empty()) {
      const auto next = wanted_.extract(wanted_.begin());
      const bool is_root = std::any_of(roots.begin(), roots.end(), [&](const Root& r) { return r.id == next.key(); });
      visit(next.key(), next.mapped(), is_root);
    }
    std::reverse(kernel_.stores.begin(), kernel_.stores.end());
    kernel_.stores = resolve(kernel_.stores);
    return std::move(kernel_);
  }

 private:
  /// One element of a node, and the Param that stands for it until the node is visited.
  struct Element {
    Index at;
    UOp placeholder;
  };
  using Elements = absl::InlinedVector<Element, 1>;
  struct Definition {
    Index at;
    UOp value;
  };

  UOp want(const UOp& node, const Index& at) {
    Elements& elements = wanted_[graph_.id(node)];
    for (const Element& element : elements) {
      if (element.at.uop() == at.uop()) return element.placeholder;
    }
    if (node.is(Op::DefineGlobal)) ++buffers_;
    elements.push_back({at, UOp(Op::Param, node.dtype(), {}, {}, arg::Id{static_cast<int64_t>(definitions_.size())})});
    definitions_.push_back({at});
    return elements.back().placeholder;
  }

  void visit(int id, const Elements& elements, bool is_root) {
    const Graph::Node& node = graph_[id];
    const UOp& u = node.u;
    const std::string reason = is_root || u.src().empty() ? "" : obstacle(node, elements);
    if (!reason.empty()) {
      graph_.defer(id);
      buffers_ += static_cast<int>(elements.size());
      kernel_.boundaries.push_back(absl::StrCat(name_of(u.origin()), " ", type_string(u), " ", reason));
      for (const auto& [at, placeholder] : elements) define(placeholder, load(node.home, at));
      return;
    }
    const OriginScope origin(u.origin());
    for (const auto& [at, placeholder] : elements) define(placeholder, compute(u, at));
    ops_ += static_cast<int>(elements.size());
    reductions_ += is_reduction(u) ? static_cast<int>(elements.size()) : 0;
    if (node.home) write(node, is_root ? elements[0] : *covering(u, elements));
    if (node.waiting == 0) graph_.retire(id);
  }

  /// Why this kernel should load a node rather than compute it; empty if it should not.
  [[nodiscard]] std::string obstacle(const Graph::Node& node, const Elements& elements) const {
    const UOp& u = node.u;
    const auto any = [&](auto test) {
      return std::any_of(elements.begin(), elements.end(), [&](const Element& e) { return test(e.at); });
    };
    if (u.is(Op::Assign)) return "writes in place, and is read once it has";
    if (u.is(Op::Pin)) return "has a layout of its own";
    if (node.home && node.waiting > 0) return "is written by an earlier kernel, which needs it too";
    if (node.home && covering(u, elements) == nullptr)
      return "must be written whole, but is read in part or repeatedly";
    if (const UOp product = product_behind(u); product && product != product_) {
      return "is a matrix product, which needs the tiles of a kernel of its own";
    }
    if (product_ && is_reduction(u) && u != product_)
      return "reduces, and this kernel has the tiles of a matrix product";
    if (product_ && is_much_repeated_factor(u, product_)) {
      return "is a factor of a large matrix product, and would be computed again for each tile";
    }
    if (is_reduction(u) && any([&](const Index& at) { return !frame_.admits(u, at); })) {
      return absl::StrCat("runs over ", axes_string(u.arg<arg::Reduction>().axes), " of ", type_string(u.src(0)),
                          ", which is not along this kernel's rows (", frame_.rows(), " of length ", frame_.length(),
                          ")");
    }
    const bool is_free = u.is(Op::View) && u.src(0).src().empty();
    if (!is_free && (ops_ + static_cast<int>(wanted_.size() + elements.size()) > kMaxOps || buffers_ >= kMaxBuffers ||
                     (is_reduction(u) && reductions_ >= kMaxReductions))) {
      return "does not fit: the kernel has reached its limit of ops, buffers or reductions";
    }
    // Beneath a view or a widening cast lies the same work, in a form that is no worse to store.
    if (u.is(Op::View) || ir::is_widening(u)) return "";
    const bool is_much_repeated =
        u.size() <= frame_.rows() * frame_.length() / kManyRepeats && moves_along_row(elements[0].at);
    if (is_much_repeated && find_frame(u))
      return "would be computed again in many rows, and the kernel of a reduction beneath it can take it";
    if (node.cost <= kCheap) return "";
    if (node.waiting > 0) return "is costly, and another kernel needs it too";
    if (elements.size() > 1) return "is costly, and is read in more than one order";
    if (u.size() < frame_.rows() * frame_.length() && moves_along_row(elements[0].at)) {
      return "is costly, and would be computed again for each element that it is broadcast to";
    }
    return "";
  }

  /// A gathered index is not defined yet, but it was asked for at the gather's own element, which says how it moves.
  [[nodiscard]] bool moves_along_row(const Index& at) const {
    const std::vector<UOp> parts = toposort(at.uop());
    return std::any_of(parts.begin(), parts.end(), [&](const UOp& u) {
      return u.is(Op::Param) ? moves_along_row(definitions_[u.arg<arg::Id>().value].at)
                             : u.is(Op::Axis) && u.arg<arg::Coordinate>().kind == AxisKind::Position;
    });
  }

  /// An element that, over the whole kernel, is each of the node's once.
  [[nodiscard]] const Element* covering(const UOp& u, const Elements& elements) const {
    const auto* found = std::find_if(elements.begin(), elements.end(), [&](const Element& e) {
      return e.at.span() == u.size() && (frame_.covers_rows(e.at) || frame_.covers_elements(e.at));
    });
    return found == elements.end() ? nullptr : found;
  }

  UOp compute(const UOp& u, const Index& at) {
    if (!is_reduction(u))
      return define_element(u, at, [&](const UOp& source, const Index& from) { return want(source, from); });
    const Index from = u.is(Op::ScanAxis) ? at : Frame(u).element(at);
    UOps sources;
    for (const UOp& source : u.src()) sources.push_back(want(source, from));
    arg::Reduction along_row = u.arg<arg::Reduction>();
    along_row.axes = 0;
    return {u.is(Op::ScanAxis) ? Op::Scan : Op::Reduce, u.dtype(), {}, std::move(sources), std::move(along_row)};
  }

  void write(const Graph::Node& node, const Element& element) {
    Index at = element.at;
    if (node.u.is(Op::Assign)) {
      const auto& [strides, offset] = node.u.arg<arg::Strides>();
      at = at.restride(domain_of(node.u), strides) + Index(offset);
      if (node.u.src().size() > 2) {
        const int64_t step = strides.back();
        at = at + Index::clamped(want(node.u.src(2), Index()), node.u.size() / std::abs(step) + 1) * step;
      }
    }
    kernel_.stores.push_back(store(node.home, at, element.placeholder));
    ++buffers_;
  }

  void define(const UOp& placeholder, UOp value) {
    definitions_[placeholder.arg<arg::Id>().value].value = std::move(value);
  }

  [[nodiscard]] UOps resolve(const UOps& stores) const {
    const RuleSet substitute = {
        {"", Pat::of(Op::Param), [&](const Match& m) { return definitions_[m.root().arg<arg::Id>().value].value; }}};
    return substitute(stores);
  }

  Graph& graph_;
  Frame frame_;
  UOp product_;
  Kernel kernel_;
  std::map<int, Elements, std::greater<>> wanted_;
  std::vector<Definition> definitions_;  // By placeholder.
  int ops_ = 0;
  int buffers_ = 0;
  int reductions_ = 0;
};

/// Starts the next kernel from one ready node, and brings along those that read the same inputs in the same frame.
Kernel next_kernel(Graph& graph) {
  std::vector<std::pair<int, std::optional<Placed>>> candidates;
  for (const int id : graph.ready()) {
    candidates.emplace_back(id, find_frame(graph[id].u));
    if (candidates.size() == kMaxRoots) break;
  }
  std::stable_partition(candidates.begin(), candidates.end(),
                        [](const auto& candidate) { return candidate.second.has_value(); });
  const Graph::Node& first = graph[candidates[0].first];
  const Frame frame = candidates[0].second ? candidates[0].second->frame : Frame(domain_of(first.u));
  const UOp product = candidates[0].second ? candidates[0].second->product : UOp();
  const Index element = frame.element(frame.row());

  std::vector<KernelBuilder::Root> roots;
  uint64_t buffers = first.buffers;
  for (const auto& [id, placed] : candidates) {
    const Graph::Node& node = graph[id];
    const bool fits =
        placed ? placed->product == product && placed->frame.element(placed->frame.row()).uop() == element.uop()
               : !product && domain_of(node.u) == frame.shape();
    if (!roots.empty() && (!fits || (node.buffers & buffers) == 0 || hint_of(node.u) != hint_of(first.u))) continue;
    roots.push_back({id, placed ? placed->at : element});
    buffers |= node.buffers;
  }
  return KernelBuilder(graph, frame, product).build(roots);
}

}  // namespace

Schedule fuse(std::span<const UOp> outputs, int first_temporary) {
  Graph graph(outputs, first_temporary);
  Schedule schedule;
  while (!graph.ready().empty()) schedule.kernels.push_back(next_kernel(graph));
  std::reverse(schedule.kernels.begin(), schedule.kernels.end());
  schedule.temporaries = graph.temporaries();
  return schedule;
}

}  // namespace onepass
