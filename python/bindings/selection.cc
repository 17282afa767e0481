// Sorting, selection and sampling.

#include "python/bindings/extreme.h"
#include "python/bindings/scope.h"

namespace onepass::python {

void bind_selection(const Scope& scope) {
  const auto dim = "dim"_a = -1;
  const auto descending = "descending"_a = false;
  const auto keepdim = "keepdim"_a = false;
  const auto stable = "stable"_a = nb::none();
  scope.both(
      "sort",
      [](const Tensor& x, Integer axis, bool down, std::optional<bool> /*stable*/) {
        return extreme_of(sort(x, axis, down));
      },
      "The elements in order along `dim`, and their positions. It is always stable, and NaN is greatest.", dim,
      descending, stable);
  scope.both(
      "argsort",
      [](const Tensor& x, Integer axis, bool down, std::optional<bool> /*stable*/) { return argsort(x, axis, down); },
      "The positions of `sort`.", dim, descending, stable);
  scope.both(
      "topk",
      [](const Tensor& x, Integer k, Integer axis, bool largest, bool /*sorted*/) {
        return extreme_of(topk(x, k, axis, largest));
      },
      "The `k` largest or smallest elements along `dim`, always in order, and their positions. A tie goes to the "
      "lower.",
      "k"_a, dim, "largest"_a = true, "sorted"_a = true);
  scope.both(
      "kthvalue",
      [](const Tensor& x, Integer k, Integer axis, bool keep) { return extreme_of(kthvalue(x, k, axis, keep)); },
      "The `k`th smallest element along `dim`, counted from 1, and its position.", "k"_a, dim, keepdim);
  scope.both(
      "median", [](const Tensor& x) { return median(x); }, "The median of all elements: of two, the lower.");
  scope.both(
      "median", [](const Tensor& x, Integer axis, bool keep) { return extreme_of(median(x, axis, keep)); },
      "The median along `dim`, or the first NaN, and its position.", "dim"_a, keepdim);

  const auto top_k = "top_k"_a = nb::none();
  const auto top_p = "top_p"_a = nb::none();
  const auto min_p = "min_p"_a = nb::none();
  const auto seed = "seed"_a = nb::none();
  const auto on_logits = [&](const char* name, auto f, const char* doc, const auto&... arguments) {
    scope.function(name, f, doc, "logits"_a, arguments...);
    scope.method(name, f, doc, arguments...);
  };
  on_logits(
      "filter_logits",
      [](const Tensor& x, const RowOption& k, const RowOption& p, const RowOption& least) {
        return filter_logits(x, {k, p, least});
      },
      "`logits` with -inf outside the set that the filters keep along the last axis.\n\n"
      "They apply in this order, each to what the last one left, and ties at a threshold stay. Each is a number, or a\n"
      "tensor with one value for each row.",
      top_k, top_p, min_p);
  on_logits(
      "sample",
      [](const Tensor& x, const Operand& temperature, const RowOption& k, const RowOption& p, const RowOption& least,
         const Seed& given) {
        return sample(x, {temperature, k, p, least, given});
      },
      "An int64 token for each row, from the softmax of `filter_logits(logits / temperature, ...)`.\n\n"
      "Each option is a number, or a tensor with one value for each row. Temperature 0 is `argmax`.",
      "temperature"_a = 1.0, top_k, top_p, min_p, seed, Unlocked());
  scope.both("multinomial", multinomial,
             "`num_samples` positions from each row, with chances in proportion to its elements.", "num_samples"_a,
             "replacement"_a = false, nb::kw_only(), seed, Unlocked());
}

}  // namespace onepass::python
