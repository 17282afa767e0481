// The tensor functions, under PyTorch's names and keywords. Most are methods too.

#include <nanobind/stl/variant.h>

#include <numeric>

#include "python/bindings/extreme.h"
#include "python/bindings/scope.h"

namespace onepass::python {
namespace {

void bind_reductions(const Scope& scope) {
  using Reduction = Tensor(const Tensor&, const Axes&, bool);
  using Along = Tensor(const Tensor&, const Axes&);
  const auto any_dim = "dim"_a.none() = nb::none();
  const auto last_dim = "dim"_a.none() = -1;
  const auto keepdim = "keepdim"_a = false;
  const auto dtype = "dtype"_a = nb::none();

  for (const auto& [name, f, doc] : Table<Reduction>{
           {"amax", amax, "The largest element over `dim`, by default every axis; NaN if any is."},
           {"amin", amin, "The smallest element over `dim`, by default every axis; NaN if any is."},
           {"argmax", argmax, "The position of the first NaN or maximum along `dim`, or in row-major order."},
           {"argmin", argmin, "The position of the first NaN or minimum along `dim`, or in row-major order."},
           {"l1_norm", l1_norm, "The sum of magnitudes over `dim`, by default every axis. Floats only."},
           {"l2_norm", l2_norm, "The root of the sum of squares over `dim`, by default every axis. Floats only."},
           {"inf_norm", inf_norm, "The largest magnitude over `dim`, by default every axis. Floats only."},
           {"all", all, "Whether all elements over `dim` are nonzero. An empty list reduces nothing."},
           {"any", any, "Whether any element over `dim` is nonzero. An empty list reduces nothing."},
       }) {
    scope.both(name, f, doc, any_dim, keepdim);
  }
  scope.both("logsumexp", logsumexp, "`log(sum(exp(input)))` over `dim`, in one pass and without overflow.", last_dim,
             keepdim);
  scope.both("count_nonzero", count_nonzero, "How many elements over `dim`, by default every axis, are nonzero.",
             any_dim);

  const auto typed = [](Reduction* f) {
    return [f](const Tensor& x, const Axes& dim, bool keep, const MaybeDType& type) {
      return computed_in(parsed(type), x, [&](const Tensor& y) { return f(y, dim, keep); });
    };
  };
  scope.both("sum", typed(sum), "The sum over `dim`, by default every axis. Integers and bools give int64.", any_dim,
             keepdim, nb::kw_only(), dtype);
  scope.both("mean", typed(mean), "The mean over `dim`, by default every axis. Floats only.", any_dim, keepdim,
             nb::kw_only(), dtype);
  scope.both("prod", typed(prod),
             "The product along one axis, by default of all elements. Integers and bools give int64.", any_dim, keepdim,
             nb::kw_only(), dtype);

  scope.both(
      "vector_norm",
      [](const Tensor& x, double ord, const Axes& dim, bool keep, const MaybeDType& type) {
        return vector_norm(x, ord, dim, keep, parsed(type));
      },
      "`sum(abs(input) ** ord) ** (1 / ord)` over `dim`, by default every axis. Floats only.\n\n"
      "Order 0 counts the nonzero elements, and the infinities give the greatest and the least magnitude.",
      "ord"_a = 2, any_dim, keepdim, nb::kw_only(), dtype);

  const auto along = [&](const char* name, Along* f, const char* doc, const auto& dim) {
    const auto function = [f](const Tensor& x, const Axes& axis, const MaybeDType& type) {
      return computed_in(parsed(type), x, [&](const Tensor& y) { return f(y, axis); });
    };
    scope.both(name, function, doc, dim, dtype);
  };
  along("softmax", softmax, "`exp(input)` over its sum along `dim`. Leaving out `dim` is deprecated.", any_dim);
  along("log_softmax", log_softmax, "`input - logsumexp(input)` along `dim`. Leaving out `dim` is deprecated.",
        any_dim);
  along("cumsum", cumsum, "The running sum along `dim`. Integers and bools give int64.", last_dim);
  along("cumprod", cumprod, "The running product along `dim`. Integers and bools give int64.", last_dim);

  scope.both("logcumsumexp", logcumsumexp, "`log(cumsum(exp(input)))` along `dim`, without overflow.", "dim"_a = -1);
  for (const auto& [name, f, doc] : Table<std::pair<Tensor, Tensor>(const Tensor&, int64_t)>{
           {"cummax", cummax, "The running maximum along `dim`, and the position of its latest occurrence."},
           {"cummin", cummin, "The running minimum along `dim`, and the position of its latest occurrence."},
       }) {
    scope.both(
        name, [f = f](const Tensor& x, Integer dim) { return extreme_of(f(x, dim)); }, doc, "dim"_a = -1);
  }

  const auto spread = [&](const char* name, auto* f, const char* doc) {
    const auto function = [f, name](const Tensor& x, const Axes& dim, std::optional<bool> unbiased, bool keep,
                                    std::optional<double> correction) {
      if (unbiased && correction) throw ValueError(std::string(name) + ": give unbiased or correction, not both");
      return f(x, dim, correction.value_or(unbiased == false ? 0 : 1), keep);
    };
    scope.both(name, function, doc, any_dim, "unbiased"_a = nb::none(), keepdim, nb::kw_only(),
               "correction"_a = nb::none());
    scope.both(
        name, [f](const Tensor& x, bool unbiased) { return f(x, std::nullopt, unbiased ? 1 : 0, false); }, doc,
        "unbiased"_a);
  };
  spread("var", var, "The variance over `dim`, in one pass. It divides by the count less `correction`, by default 1.");
  spread("std", onepass::std, "The square root of `var`.");
  spread("var_mean", var_mean, "`var` and `mean`, from one pass if they are realized together.");

  const auto extreme = [&](const char* name, Tensor (*of_all)(const Tensor&), auto* with_indices,
                           Tensor (*pairwise)(const Operand&, const Operand&)) {
    const auto along_axis = [=](const Tensor& x, Integer dim, bool keep) {
      return extreme_of(with_indices(x, dim, keep));
    };
    scope.both(
        name, [=](const Tensor& x) { return of_all(x); }, "The extreme of all elements.");
    scope.both(
        name, [=](const Tensor& x, const Tensor& y) { return pairwise(x, y); }, "The extreme of each pair of elements.",
        "other"_a);
    // Last, because a 0-d tensor can stand for an axis too.
    scope.both(name, along_axis, "The extreme along `dim`, and its position.", "dim"_a, keepdim);
  };
  extreme("max", max, max_with_indices, maximum);
  extreme("min", min, min_with_indices, minimum);
}

void bind_views(const Scope& scope) {
  for (const auto& [name, f, doc] : Table<Tensor(const Tensor&, const Shape&)>{
           {"reshape", reshape, "Another shape, in which one size may be -1: a view if strides allow, else a copy."},
           {"view", view, "`reshape` that raises rather than copy."},
           {"permute", permute, "A view with the axes in this order."},
           {"repeat", repeat, "A copy with the whole of it so many times along each axis. Further counts add axes."},
           {"expand", expand, "A view that repeats axes of size 1 and adds axes in front. -1 keeps a size."},
       }) {
    const char* keyword = f == permute ? "dims" : f == repeat ? "repeats" : "shape";
    const std::string signature = std::string("def ") + name + "(self, *" + keyword + ": int) -> Tensor";
    scope.both(name, f, doc, nb::arg(keyword));
    scope.tensor.def(
        name, [f = f](const Tensor& x, const nb::args& sizes) { return f(x, shape_in(sizes)); },
        nb::sig(signature.c_str()), doc);
  }
  scope.both("flatten", flatten, "`reshape` that merges the axes from `start_dim` to `end_dim`, both included.",
             "start_dim"_a = 0, "end_dim"_a = -1);
  scope.both("transpose", transpose, "A view with two axes swapped.", "dim0"_a, "dim1"_a);
  scope.both("squeeze", squeeze, "A view without those of the axes `dim` that have size 1; by default, all such.",
             "dim"_a.none() = nb::none());
  scope.both("unsqueeze", unsqueeze, "A view with a new axis of size 1.", "dim"_a);
  scope.both("narrow", narrow, "A view of `length` elements from `start` along `dim`.", "dim"_a, "start"_a, "length"_a);
  scope.both(
      "select", +[](const Tensor& x, int64_t dim, int64_t index) { return x.select(dim, index); },
      "A view of the slice at `index`, without the axis.", "dim"_a, "index"_a);
  scope.module.def("flip", flip, "input"_a, "dims"_a, "A copy with these axes reversed.");
  scope.tensor.def("flip", flip, "dims"_a, "A copy with these axes reversed.");
  scope.tensor.def(
      "flip", [](const Tensor& x, const nb::args& dims) { return flip(x, shape_in(dims)); },
      nb::sig("def flip(self, *dims: int) -> Tensor"));
  scope.tensor.def_prop_ro(
      "mT", [](const Tensor& x) { return x.transpose(-2, -1); }, "A view with the last two axes swapped.");
  scope.tensor.def_prop_ro(
      "T",
      [](const Tensor& x) {
        Shape order(x.rank());
        std::iota(order.rbegin(), order.rend(), 0);
        return x.permute(order);
      },
      "A view with the axes in reverse order.");

  scope.both("gather", gather,
             "`input` at the positions that `index` gives along `dim`; the result has the shape of `index`.\n\n"
             "An index outside [0, size) touches no other memory, and makes the next read or `synchronize` raise.",
             "dim"_a, "index"_a);
  scope.both("index_select", index_select,
             "The slices along `dim` that the vector `index` names. Its entries are checked as in `gather`.", "dim"_a,
             "index"_a);
  scope.both(
      "assign_at", assign_at,
      "`input.narrow(dim, start, value.size(dim)).assign(value)` for a `start` that is a tensor of one integer,\n"
      "so that another start needs no other plan. The result shares the elements of `input`.\n\n"
      "A start that is out of range acts as the nearest that is not, and makes the next read raise.",
      "dim"_a, "start"_a, "value"_a, Unlocked());
  scope.both(
      "pad",
      [](const Tensor& x, const Integers& widths, const std::string& name, const std::optional<Scalar>& value) {
        using enum Padding;
        const auto mode = option<std::optional<Padding>>(
            "pad", "mode", name,
            {{"constant", {}}, {"reflect", Reflect}, {"replicate", Replicate}, {"circular", Circular}});
        if (mode && value && value->real() != 0) throw ValueError("pad: only the mode 'constant' takes a value");
        return mode ? pad(x, widths, *mode) : pad(x, widths, value.value_or(0));
      },
      "`input` with a border: of `value`, or one that is to \"reflect\" it, \"replicate\" its edge or be "
      "\"circular\".\n\n"
      "`pad` holds (before, after) for the last axis, then for the one before it, and so on. A negative width crops.",
      "pad"_a, "mode"_a = "constant", "value"_a = nb::none());
  scope.function(
      "searchsorted",
      [](const Tensor& sorted, const Operand& values, bool out_int32, bool right,
         const std::optional<std::string>& side, const std::optional<Tensor>& sorter) {
        const bool after =
            side ? option<bool>("searchsorted", "side", *side, {{"left", false}, {"right", true}}) : right;
        if (right && !after) throw ValueError("searchsorted: side is 'left', but right is True");
        return searchsorted(sorted, values, {after, out_int32, sorter});
      },
      "The position at which each value of `input` would go into a sorted row: before its equals, or to their "
      "`right`.\n\n"
      "One row serves values of any shape; otherwise the two agree on every axis but the last.",
      "sorted_sequence"_a, "input"_a, nb::kw_only(), "out_int32"_a = false, "right"_a = false, "side"_a = nb::none(),
      "sorter"_a = nb::none());
  scope.function("cat", cat, "The tensors joined along `dim`, in their promoted dtype.", "tensors"_a, "dim"_a = 0);
  scope.function("stack", stack, "The tensors, of one shape, joined along a new axis.", "tensors"_a, "dim"_a = 0);
}

void bind_rearranging(const Scope& scope) {
  using Pieces = nb::typed<nb::tuple, Tensor, nb::ellipsis>;
  const auto pieces = [](const Tensors& tensors) { return Pieces(nb::tuple(nb::cast(tensors))); };
  const auto dim = "dim"_a = 0;
  const auto divide = [=](const Tensor& x, const Axes& sizes, Integer axis) {
    return pieces(sizes.form() == Axes::Form::One ? split(x, sizes.list()[0], axis)
                                                  : split_with_sizes(x, sizes.list(), axis));
  };
  const char* doc = "Views of pieces along `dim`: of the listed sizes, or all of one size but for a shorter last one.";
  scope.function("split", divide, doc, "tensor"_a, "split_size_or_sections"_a, dim);
  scope.method("split", divide, doc, "split_size"_a, dim);
  scope.both(
      "chunk", [=](const Tensor& x, Integer chunks, Integer axis) { return pieces(chunk(x, chunks, axis)); },
      "`split` by the least size that gives at most `chunks` pieces.", "chunks"_a, dim);
  scope.both(
      "unbind", [=](const Tensor& x, Integer axis) { return pieces(unbind(x, axis)); },
      "A view of each slice along `dim`, without the axis.", dim);

  scope.both(
      "repeat_interleave",
      [](const Tensor& x, const Operand& repeats, std::optional<Integer> axis, std::optional<Integer> size) {
        if (repeats.tensor() != nullptr) return repeat_interleave(x, *repeats.tensor(), axis, size);
        if (repeats.scalar()->dtype() != DType::Int64)
          throw TypeError("repeat_interleave: repeats must be an integer or a tensor");
        Tensor y = repeat_interleave(x, repeats.scalar()->integer(), axis);
        if (size && *size != y.size(axis.value_or(Integer{0})))
          throw ValueError("repeat_interleave: output_size is not the total of the counts");
        return y;
      },
      "Each slice along `dim` so many times in a row; with no `dim`, each element of the flattened `input`.\n\n"
      "A tensor holds a count for each slice. Their total is then read, unless it is given as `output_size`.",
      "repeats"_a, "dim"_a = nb::none(), nb::kw_only(), "output_size"_a = nb::none(), Unlocked());
  scope.both(
      "roll", [](const Tensor& x, const Axes& shifts, const Axes& dims) { return roll(x, shifts.list(), dims.list()); },
      "The elements moved along each of `dims` by its shift, and around the ends. With no `dims`, in row-major order.",
      "shifts"_a, "dims"_a.none() = nb::none());
  scope.both("tril", tril, "Each matrix with zeros above a diagonal. Positive ones lie above the main one.",
             "diagonal"_a = 0);
  scope.both("triu", triu, "Each matrix with zeros below a diagonal. Positive ones lie above the main one.",
             "diagonal"_a = 0);
}

void bind_matmul(const Scope& scope) {
  scope.both("matmul", matmul,
             "`input @ other`. Axes before the last two broadcast, and a vector is a row on the left and a column on\n"
             "the right. The two share one dtype; 16-bit floats are accumulated in float32 and rounded once.",
             "other"_a);
  scope.tensor.def("__matmul__", matmul, nb::is_operator());
  scope.function(
      "scaled_dot_product_attention",
      [](const Tensor& query, const Tensor& key, const Tensor& value, const std::optional<Tensor>& mask,
         double dropout_p, bool is_causal, std::optional<double> scale, bool enable_gqa, const Seed& seed) {
        return scaled_dot_product_attention(query, key, value, {mask, dropout_p, is_causal, scale, enable_gqa, seed});
      },
      "`softmax(query @ key.mT * scale + mask) @ value`, over the last two axes.\n\n"
      "`attn_mask` holds bools that are true where a query may see a key, or floats to add to the scores. Under\n"
      "`is_causal`, query i sees the keys up to i. A query that sees none gets zeros. `scale` is by default\n"
      "`1 / sqrt(query.shape[-1])`. Under `enable_gqa`, neighbouring heads of `query` share one of `key` and `value`.\n"
      "`seed` is for the dropout, as `rand` takes it.",
      "query"_a, "key"_a, "value"_a, "attn_mask"_a = nb::none(), "dropout_p"_a = 0, "is_causal"_a = false,
      nb::kw_only(), "scale"_a = nb::none(), "enable_gqa"_a = false, "seed"_a = nb::none());
  scope.module.def(
      "einsum",
      [](const std::string& equation, const nb::args& given) {
        Tensors operands;
        if (nb::try_cast(given, operands) || (given.size() == 1 && nb::try_cast(given[0], operands)))
          return einsum(equation, operands);
        throw TypeError("einsum: the operands are tensors, given one by one or as one sequence");
      },
      "equation"_a, "operands"_a,
      nb::sig("def einsum(equation: str, *operands: Tensor | collections.abc.Sequence[Tensor]) -> Tensor"),
      "A sum of products in Einstein's notation, such as \"bij,bjk->bik\". They are multiplied from left to right.");
}

/// A tensor comes first, since it is also the sequence of its rows.
using OneOrMany = std::variant<Tensor, Tensors>;
Tensors listed(const OneOrMany& given) {
  return given.index() == 0 ? Tensors{std::get<Tensor>(given)} : std::get<Tensors>(given);
}

void bind_gradients(const Scope& scope) {
  const auto materialize = "materialize_grads"_a = false;
  scope.module.def(
      "grad",
      [](const Tensor& loss, const OneOrMany& inputs, bool zeros) {
        return grad(loss, listed(inputs), {.materialize_grads = zeros});
      },
      "loss"_a, "inputs"_a, nb::kw_only(), materialize, Unlocked(),
      "The list of the gradients of `loss`, which has one element, with respect to `inputs`, which require grad.\n\n"
      "They are lazy tensors like any others, so they fuse and can be differentiated again. An input that the\n"
      "loss does not depend on is an error, or gets zeros under `materialize_grads`.");
  scope.module.def(
      "grad",
      [](const OneOrMany& outputs, const OneOrMany& inputs, const OneOrMany& given, bool zeros) {
        return grad(listed(outputs), listed(inputs), listed(given), {.materialize_grads = zeros});
      },
      "outputs"_a, "inputs"_a, "grad_outputs"_a, nb::kw_only(), materialize, Unlocked(),
      "The same for a loss whose gradients with respect to `outputs` are `grad_outputs`.");
  scope.both("detach", detach, "A lazy copy that does not require grad.");
  scope.tensor
      .def(
          "requires_grad_",
          [](const Tensor& x, bool required) -> const Tensor& { return x.requires_grad_(required), x; },
          "requires_grad"_a = true, nb::rv_policy::none,
          "Marks its elements as ones that `grad` may be asked about, and returns it.\n\n"
          "What is computed from it from now on requires grad too, and keeps its graph when it is realized. An\n"
          "`assign` to a marked tensor is an update: the new elements are marked, and no gradient passes them.")
      .def_prop_rw(
          "requires_grad", &Tensor::requires_grad, [](const Tensor& x, bool required) { x.requires_grad_(required); },
          "Whether it is marked, or is a float that was computed from a marked tensor.");
}

}  // namespace

void bind_functions(nb::module_& module, nb::class_<Tensor>& tensor) {
  const Scope scope{module, tensor};
  bind_elementwise(scope);
  bind_layers(scope);
  bind_reductions(scope);
  bind_selection(scope);
  bind_views(scope);
  bind_rearranging(scope);
  bind_matmul(scope);
  bind_gradients(scope);
  bind_creation(module);
}

}  // namespace onepass::python
