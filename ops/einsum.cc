#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <algorithm>

#include "ops/elementwise.h"
#include "ops/internal/call.h"
#include "ops/matmul.h"

namespace onepass {

using api::Call;
using api::describe;

namespace {

/// One character for each axis: a letter, or below all letters a code for one of the axes of an ellipsis.
using Labels = std::string;

bool has_label(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

template <class Predicate>
Labels labels_where(Labels labels, Predicate keeps) {
  std::erase_if(labels, [&](char label) { return !keeps(label); });
  return labels;
}

/// The labels of the last `count` axes that an ellipsis can stand for.
Labels ellipsis_labels(int64_t count) {
  Labels labels;
  for (int64_t from_last = count; from_last > 0; --from_last) labels += static_cast<char>('A' - from_last);
  return labels;
}

/// `term` with `broadcast` in place of its ellipsis.
Labels parse_term(const Call& call, const std::string& term, const Labels& broadcast) {
  const std::vector<std::string> parts = absl::StrSplit(term, absl::MaxSplits("...", 1));
  if (!std::ranges::all_of(parts.front() + parts.back(), absl::ascii_isalpha)) {
    call.fail("cannot read '", term, "'; use letters, and at most one ...");
  }
  return parts.size() == 1 ? term : parts[0] + broadcast + parts[1];
}

/// A tensor whose axes have distinct labels.
struct Term {
  /// A label that appears twice takes a diagonal.
  Term(const Call& call, const Tensor& x, const Labels& given) {
    const api::Window& from = x.impl().window;
    api::Window window{.offset = from.offset};
    for (size_t axis = 0; axis < given.size(); ++axis) {
      if (const size_t first = labels.find(given[axis]); first == Labels::npos) {
        labels += given[axis];
        window.shape.push_back(from.shape[axis]);
        window.strides.push_back(from.strides[axis]);
      } else if (window.shape[first] == from.shape[axis]) {
        window.strides[first] += from.strides[axis];
      } else {
        call.fail("the axes '", given.substr(axis, 1), "' of ", describe(x), " differ in size");
      }
    }
    tensor = call.view(x, std::move(window));
  }
  Term(Tensor tensor, Labels labels) : tensor(std::move(tensor)), labels(std::move(labels)) {}

  [[nodiscard]] Shape axes_of(const Labels& some) const {
    Shape axes;
    for (const char label : some) axes.push_back(static_cast<int64_t>(labels.find(label)));
    return axes;
  }
  [[nodiscard]] Shape sizes_of(const Labels& some) const {
    Shape sizes = axes_of(some);
    for (int64_t& size : sizes) size = tensor.size(size);
    return sizes;
  }

  /// It without its axes of size 1, which broadcast.
  [[nodiscard]] Term squeezed() const {
    return {tensor.squeeze(), labels_where(labels, [&](char label) { return sizes_of({label})[0] != 1; })};
  }

  /// It with the labels `order`: it is summed over the others, and has size 1 on those that it lacks.
  [[nodiscard]] Term arranged(const Labels& order) const {
    const Labels summed = labels_where(labels, [&](char label) { return !has_label(order, label); });
    const Labels kept = labels_where(labels, [&](char label) { return has_label(order, label); });
    Term term{summed.empty() ? tensor : tensor.sum(axes_of(summed)), kept};
    for (const char label : order) {
      if (!has_label(kept, label)) term = {term.tensor.unsqueeze(-1), term.labels + label};
    }
    return {term.tensor.permute(term.axes_of(order)), order};
  }

  /// It as matrices with the labels `rows` and `columns`, behind the axes `batch`.
  [[nodiscard]] Tensor matrices(const Labels& batch, const Labels& rows, const Labels& columns) const {
    const Term term = arranged(batch + rows + columns);
    Shape shape = term.sizes_of(batch);
    shape.insert(shape.end(), {product(term.sizes_of(rows)), product(term.sizes_of(columns))});
    return term.tensor.reshape(shape);
  }

  Tensor tensor;
  Labels labels;
};

/// The product of two squeezed terms, summed over all but the labels that are `needed` later.
Term contracted(const Call& call, const Term& a, const Term& b, const Labels& needed) {
  Labels batch;
  Labels rows;
  Labels columns;
  Labels depth;
  for (const char label : a.labels + labels_where(b.labels, [&](char other) { return !has_label(a.labels, other); })) {
    const bool is_shared = has_label(a.labels, label) && has_label(b.labels, label);
    if (is_shared && a.sizes_of({label}) != b.sizes_of({label})) {
      call.fail("the axes ", absl::ascii_isalpha(label) ? Labels{'\'', label, '\''} : "...", " have the sizes ",
                a.sizes_of({label})[0], " and ", b.sizes_of({label})[0], "; they must match, or one must be 1");
    }
    if (has_label(needed, label)) {
      (is_shared ? batch : has_label(a.labels, label) ? rows : columns) += label;
    } else if (is_shared) {
      depth += label;
    }
  }
  const Labels all = batch + rows + columns;
  if (depth.empty()) return {a.arranged(all).tensor * b.arranged(all).tensor, all};

  const Tensor left = a.matrices(batch, rows, depth);
  const Tensor right = b.matrices(batch, depth, columns);
  const DType dtype = promote_types(left.dtype(), right.dtype());
  Shape shape = a.sizes_of(batch + rows);
  for (const int64_t size : b.sizes_of(columns)) shape.push_back(size);
  return {matmul(left.to(dtype), right.to(dtype)).reshape(shape), all};
}

}  // namespace

Tensor einsum(const std::string& equation, const Tensors& operands) {
  Call call("einsum");
  const std::vector<std::string> sides =
      absl::StrSplit(absl::StrReplaceAll(equation, {{" ", ""}}), absl::MaxSplits("->", 1));
  const std::vector<std::string> inputs = absl::StrSplit(sides[0], ',');
  if (inputs.size() != operands.size())
    call.fail("'", equation, "' names ", inputs.size(), " operands, but there are ", operands.size());

  std::vector<Term> terms;
  Labels named;
  int64_t broadcast_rank = 0;
  for (const Tensor& x : operands) {
    const std::string& input = inputs[terms.size()];
    const Labels letters = parse_term(call, input, "");
    const int64_t spare = std::ssize(call.take(x).shape) - std::ssize(letters);
    if (spare < 0 || (spare > 0 && letters == input)) call.fail("'", input, "' must name each axis of ", describe(x));
    terms.emplace_back(call, x, parse_term(call, input, ellipsis_labels(spare)));
    named += letters;
    broadcast_rank = std::max(broadcast_rank, spare);
  }

  Labels single = labels_where(named, [&](char label) { return std::ranges::count(named, label) == 1; });
  std::ranges::sort(single);
  const Labels output =
      parse_term(call, sides.size() == 2 ? sides[1] : "..." + single, ellipsis_labels(broadcast_rank));
  for (const char label : labels_where(output, absl::ascii_isalpha)) {
    if (!has_label(named, label) || std::ranges::count(output, label) > 1) {
      call.fail("'", Labels{label}, "' must appear once in the result of '", equation, "', and in an operand");
    }
  }

  Term total = terms[0];
  for (size_t next = 1; next < terms.size(); ++next) {
    Labels needed = output;
    for (size_t later = next + 1; later < terms.size(); ++later) needed += terms[later].labels;
    total = contracted(call, total.squeezed(), terms[next].squeezed(), needed);
  }
  return total.arranged(output).tensor;
}

}  // namespace onepass
