// The functions that write or reduce at indices.

#include "python/bindings/scatter.h"

#include <nanobind/stl/string_view.h>

namespace onepass::python {
namespace {

/// PyTorch's older spelling of `scatter_reduce`.
Tensor scatter_combining(const Tensor& x, int64_t dim, const Tensor& index, const Operand& src,
                         const std::string& reduce) {
  const auto* name = option<const char*>("scatter", "reduce", reduce, {{"add", "sum"}, {"multiply", "prod"}});
  const Tensor values = src.is_number() ? zeros_like(index).to(x.dtype()).assign(src) : *src.tensor();
  return scatter_reduce(x, dim, index, values, name);
}

}  // namespace

void bind_scatters(const Scope& scope) {
  scope.both("scatter", scatter,
             "`input` with each element of `src` at the position that `index` gives along `dim`.\n\n"
             "Of equal indices, the last wins. They are checked as in `gather`.",
             "dim"_a, "index"_a, "src"_a);
  scope.both("scatter", scatter, "The same with one value for all positions.", "dim"_a, "index"_a, "value"_a);
  for (const char* source : {"src", "value"}) {
    scope.both("scatter", scatter_combining, "`scatter_reduce` for 'add' or 'multiply'.", "dim"_a, "index"_a,
               nb::arg(source), nb::kw_only(), "reduce"_a);
  }
  scope.both("scatter_add", scatter_add,
             "`input` with each element of `src` added at the position that `index` gives along `dim`.\n\n"
             "The sums have the same bits on every run.",
             "dim"_a, "index"_a, "src"_a);
  scope.both("scatter_reduce", scatter_reduce,
             "`scatter_add` for the reduction 'sum', 'prod', 'mean', 'amax' or 'amin'.\n\n"
             "Without `include_self`, an element of `input` is kept only where no index names it.",
             "dim"_a, "index"_a, "src"_a, "reduce"_a, nb::kw_only(), "include_self"_a = true);
  scope.both("index_add", index_add,
             "`input` with `alpha` times each slice of `source` along `dim` added to the slice that `index` names.",
             "dim"_a, "index"_a, "source"_a, nb::kw_only(), "alpha"_a = 1);
  scope.both("index_put", index_put,
             "A new tensor: `input` once `input[indices] = values`, or with `accumulate`, once each value is added.\n\n"
             "None among the indices stands for a whole axis.",
             "indices"_a, "values"_a, "accumulate"_a = false);
  scope.both(
      "bincount",
      [](const Tensor& x, const std::optional<Tensor>& weights, Integer minlength) {
        return unlocked([&] { return bincount(x, weights, minlength); });
      },
      "How often each of 0, 1, ... occurs in a vector of integers, or the sum of its `weights`.\n\n"
      "The result goes up to the greatest, which is read at once, and has at least `minlength` elements. Under `jit` "
      "it\n"
      "has exactly that many, and a greater value is an index out of range.",
      "weights"_a = nb::none(), "minlength"_a = 0);
  scope.function("_segment_reduce",
                 nb::overload_cast<const Tensor&, std::string_view, const Tensor&, int64_t>(segment_reduce), "");
  scope.function("_segment_reduce",
                 nb::overload_cast<const Tensors&, const Reducer&, const Tensor&, int64_t>(segment_reduce), "");
}

}  // namespace onepass::python
