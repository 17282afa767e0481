#include "rewrite/tensor/statistics.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <bit>

#include "rewrite/rules.h"
#include "uop/build.h"
#include "uop/combiner.h"
#include "uop/walk.h"

namespace onepass {
namespace statistics {
namespace {

/// A statistic has at most this share of the bytes of the largest input or matrix product beneath it.
constexpr int64_t kInputsPerStatistic = 16;

int64_t bytes_of(const UOp& u) { return u.size() * size_of(u.dtype()); }

bool is_small(const UOp& u, int64_t input_bytes) {
  return u.size() > 0 && bytes_of(u) <= input_bytes / kInputsPerStatistic;
}

/// Memory, or what is computed only once.
bool is_input(const UOp& u) {
  return u.is(Op::Buffer) || u.is(Op::DefineGlobal) || u.is(Op::Param) || u.is(Op::Copy) || u.is(Op::Assign);
}

bool is_softmax(const UOp& u) { return u.is(Op::Softmax) || u.is(Op::LogSoftmax); }

/// A softmax of `x` in primitives, among which are its statistics. It is not rounded to 16 bits.
UOp spelled_out(const UOp& softmax, const UOp& x) {
  const DType dtype = compute_type(x.dtype());
  UOps formula;
  {
    const Sharing sharing;
    const UOp any(Op::Param, dtype, x.shape(), {}, arg::Id{0});
    formula = expand_rules()(UOps{UOp(softmax.op(), dtype, x.shape(), {any}, softmax.arg())});
  }
  const OriginScope origin(softmax.op());
  return ir::instantiate(formula, {ir::cast(x, dtype)})[0];
}

/// Gives a user's softmax the sources that it would have if it had been spelled out, and leaves its derivative as it
/// is.
void spell_out(const UOp& softmax) {
  const UOp& x = softmax.src(0);
  const UOp wide = spelled_out(softmax, UOp(Op::Detach, x.dtype(), x.shape(), {x}));
  if (softmax.keeps_sources()) {
    const UOp proxy(softmax.op(), wide.dtype(), x.shape(), {ir::cast(x, wide.dtype())}, softmax.arg());
    is_narrow_float(x.dtype()) ? wide.differentiate_as(proxy) : softmax.redefine(softmax.definition());
  }
  softmax.respell(ir::cast(wide, x.dtype()));
}

/// Whether its derivative needs neither its own value nor those of its sources.
bool is_linear(const UOp& u) {
  constexpr std::array kOps = {Op::Add,  Op::Sub,    Op::Neg,  Op::Cast,  Op::Sum,
                               Op::Mean, Op::Cumsum, Op::View, Op::Gather};
  return std::ranges::count(kOps, u.op()) > 0;
}

/// Copies of graphs, in which softmaxes are spelled out and equal expressions are one node.
class ValueNumbering {
 public:
  UOps operator()(const UOps& roots) {
    const auto is_known = [&](const UOp& u) { return is_input(u) || values_.contains(u); };
    for (const UOp& u : toposort(roots, is_known)) {
      if (!values_.contains(u)) values_.emplace(u, is_input(u) ? u : value_of(u));
    }
    return values_of(roots);
  }

 private:
  [[nodiscard]] UOps values_of(UOps nodes) const {
    for (UOp& u : nodes) u = values_.at(u);
    return nodes;
  }

  UOp value_of(const UOp& u) {
    UOps sources = values_of(u.src());
    if (u.is(Op::Detach)) return sources[0];
    if (is_softmax(u)) return (*this)({ir::cast(spelled_out(u, sources[0]), u.dtype())})[0];
    Words key;
    append_label(key, u);
    for (const UOp& source : sources) key.push_back(std::bit_cast<uintptr_t>(source.identity()));
    UOp& value = by_structure_[key];
    if (!value) {
      value = sources == u.src() ? u : u.with_src(std::move(sources));
      if (value != u) values_.emplace(value, value);
    }
    return value;
  }

  UOpMap<UOp> values_;
  absl::node_hash_map<Words, UOp> by_structure_;
};

/// The nodes beneath `roots` that could be saved.
absl::flat_hash_set<UOp> candidates_beneath(const UOps& roots) {
  struct Facts {
    int64_t input_bytes = 0;
    int64_t product_bytes = 0;  ///< Of the largest matrix product beneath it.
    bool has_statistic = false;
    bool is_inexact = false;  ///< It is computed again from a sum, which may then round in another way.
    bool is_late = false;     ///< Only the backward pass can compute it.
  };
  UOpMap<Facts> facts;
  absl::flat_hash_set<UOp> candidates;
  for (const UOp& u : toposort(roots, is_input)) {
    Facts& own = facts[u];
    if (is_input(u)) {
      own = {.input_bytes = u.is(Op::DefineGlobal) ? bytes_of(u) : 0, .is_late = u.is(Op::Param)};
      continue;
    }
    for (const UOp& source : u.src()) {
      const Facts& beneath = facts.at(source);
      own = {std::max(own.input_bytes, beneath.input_bytes), std::max(own.product_bytes, beneath.product_bytes),
             own.has_statistic || beneath.has_statistic, own.is_inexact || beneath.is_inexact,
             own.is_late || beneath.is_late};
    }
    // The result of attention takes two products to compute again.
    const bool ends_chain = u.is(Op::Matmul) && 2 * bytes_of(u) <= own.product_bytes;
    if (u.is(Op::Matmul)) own.product_bytes = std::max(own.product_bytes, bytes_of(u));
    own.input_bytes = std::max(own.input_bytes, own.product_bytes);
    // The gradient of an extreme looks for it among the elements, so both must be from the same sums.
    own.is_late = own.is_late || (own.is_inexact && (u.is(Op::Amax) || u.is(Op::Amin) || u.is(Op::Norm)));
    own.has_statistic =
        !own.is_late && (ends_chain || is_small(u, own.input_bytes)) && (own.has_statistic || is_reducing(u.op()));
    own.is_inexact = !own.has_statistic && (own.is_inexact || is_reducing(u.op()));
    if (own.has_statistic && !u.is(Op::View) && !(ir::is_widening(u) && u.src(0).is(Op::Matmul))) candidates.insert(u);
  }
  return candidates;
}

}  // namespace
}  // namespace statistics

UOps statistics_beneath(const UOps& roots) {
  using namespace statistics;
  std::vector<UOp> nodes = toposort(roots, is_input);
  // The backward pass is computed now, with all that it needs.
  if (std::ranges::any_of(nodes, &UOp::is_from_gradient)) return {};
  const auto is_root = [&](const UOp& u) { return std::ranges::count(roots, u) > 0; };
  const UOps softmaxes = filter(nodes, [&](const UOp& u) {
    if (!is_softmax(u) || u.size() == 0 || (is_root(u) && !is_narrow_float(u.dtype()))) return false;
    return ir::reduced_size(u.shape(), u.arg<arg::Composite>().axes) >= kInputsPerStatistic;
  });
  std::ranges::for_each(softmaxes, spell_out);
  if (!softmaxes.empty()) nodes = toposort(roots, is_input);

  absl::flat_hash_set<UOp> needed;
  for (auto u = nodes.rbegin(); u != nodes.rend(); ++u) {
    if (u->has_tape() && (u->has_definition() || !is_linear(*u))) needed.insert(*u);
    if (needed.contains(*u)) needed.insert(u->src().begin(), u->src().end());
  }
  UOpMap<int64_t> input_bytes;
  return filter(nodes, [&](const UOp& u) {
    int64_t& bytes = input_bytes[u] = is_input(u) ? bytes_of(u) : 0;
    for (size_t i = 0; i < u.src().size() && !is_input(u); ++i) bytes = std::max(bytes, input_bytes.at(u.src(i)));
    return is_reducing(u.op()) && needed.contains(u) && is_small(u, bytes);
  });
}

UOps statistics_for(const UOps& gradients) {
  using namespace statistics;
  const UOps roots = ValueNumbering()(gradients);
  const absl::flat_hash_set<UOp> candidates = candidates_beneath(roots);
  const auto is_candidate = [&](const UOp& u) { return candidates.contains(u); };
  const UOps topmost =
      filter(toposort(roots, [&](const UOp& u) { return is_input(u) || is_candidate(u); }), is_candidate);

  // One that follows from the others without a reduction, as the cube of another does, is computed again.
  const absl::flat_hash_set<UOp> is_topmost(topmost.begin(), topmost.end());
  absl::flat_hash_set<UOp> needs_reduction;
  for (const UOp& u : toposort(topmost, is_input)) {
    const auto is_unsaved = [&](const UOp& source) {
      return needs_reduction.contains(source) && !is_topmost.contains(source);
    };
    if (is_reducing(u.op()) || std::ranges::any_of(u.src(), is_unsaved)) needs_reduction.insert(u);
  }
  return filter(topmost, [&](const UOp& u) { return needs_reduction.contains(u); });
}

UOps reading_saved(const UOps& gradients, const UOps& statistics, const UOps& saved) {
  statistics::ValueNumbering numbered;
  UOpMap<UOp> rebuilt;
  for (size_t i = 0; const UOp& u : numbered(statistics)) rebuilt.emplace(u, saved[i++]);
  UOps roots = numbered(gradients);
  for (const UOp& u : toposort(roots, [&](const UOp& v) { return statistics::is_input(v) || rebuilt.contains(v); })) {
    if (rebuilt.contains(u)) continue;
    UOps sources = u.src();
    if (!statistics::is_input(u)) {
      for (UOp& source : sources) source = rebuilt.at(source);
    }
    rebuilt.emplace(u, sources == u.src() ? u : u.with_src(std::move(sources)));
  }
  for (UOp& root : roots) root = rebuilt.at(root);
  return roots;
}

}  // namespace onepass
