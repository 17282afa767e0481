// The elementwise functions and the layers, under PyTorch's names and keywords.

#include "python/bindings/scope.h"

namespace onepass::python {

void bind_elementwise(const Scope& scope) {
  for (const auto& [name, f, doc] : Table<Tensor(const Operand&, const Operand&)>{
           {"mul", mul, "`input * other`; on bools, and."},
           {"floor_divide", floor_divide, "`input // other`, which rounds down."},
           {"remainder", remainder, "`input % other`, with the sign of `other`."},
           {"fmod", fmod, "The remainder with the sign of `input`."},
           {"xlogy", xlogy, "`input * log(other)`, but 0 where `input` is 0 and `other` is not NaN."},
           {"atan2", atan2, "The angle of the point whose height is `input` and whose abscissa is `other`."},
           {"maximum", maximum, "The larger of the two; NaN if either is."},
           {"minimum", minimum, "The smaller of the two; NaN if either is."},
           {"max2", max2, "TileLang's name for `maximum`."},
           {"min2", min2, "TileLang's name for `minimum`."},
           {"eq", eq, "`input == other`."},
           {"ne", ne, "`input != other`."},
           {"lt", lt, "`input < other`."},
           {"le", le, "`input <= other`."},
           {"gt", gt, "`input > other`."},
           {"ge", ge, "`input >= other`."},
           {"logical_and", logical_and, "Whether both are nonzero."},
           {"logical_or", logical_or, "Whether either is nonzero."},
           {"logical_xor", logical_xor, "Whether just one is nonzero."},
           {"bitwise_and", bitwise_and, "`input & other`, on integers and bools."},
           {"bitwise_or", bitwise_or, "`input | other`, on integers and bools."},
           {"bitwise_xor", bitwise_xor, "`input ^ other`, on integers and bools."},
           {"bitwise_left_shift", bitwise_left_shift, "`input << other`. A count outside the width gives 0."},
           {"bitwise_right_shift", bitwise_right_shift, "`input >> other`, which keeps the sign."},
           {"copysign", [](const Operand&a, const Operand&b) { return copysignf(a, b); },
            "The magnitude of `input` with the sign bit of `other`."},
       }) {
    scope.both(name, f, doc, "other"_a);
  }

  for (const auto& [name, f, doc] : Table<Tensor(const Tensor&)>{
           {"neg", neg, "`-input`."},
           {"abs", abs, "The absolute value."},
           {"abs2", abs2, "TileLang's name for `abs`. It is not the square."},
           {"square", square, "`input * input`."},
           {"reciprocal", reciprocal, "`1 / input`."},
           {"floor", floor, "Rounds down."},
           {"ceil", ceil, "Rounds up."},
           {"trunc", trunc, "Rounds toward zero."},
           {"erf", erf, "The error function."},
           {"sigmoid", sigmoid, "`1 / (1 + exp(-input))`."},
           {"sign", sign, "-1, 0 or 1 in the dtype of `input`; 0 for NaN."},
           {"relu", relu, "`maximum(input, 0)`, with no gradient at 0."},
           {"expm1", expm1, "`exp(input) - 1`, accurate near 0."},
           {"asin", asin, "The inverse sine."},
           {"acos", acos, "The inverse cosine."},
           {"atan", atan, "The inverse tangent."},
           {"sinh", sinh, "The hyperbolic sine."},
           {"cosh", cosh, "The hyperbolic cosine."},
           {"asinh", asinh, "The inverse hyperbolic sine."},
           {"acosh", acosh, "The inverse hyperbolic cosine."},
           {"atanh", atanh, "The inverse hyperbolic tangent."},
           {"isnan", isnan, "Whether each element is NaN."},
           {"isinf", isinf, "Whether each element is an infinity."},
           {"isfinite", isfinite, "Whether each element is neither NaN nor an infinity."},
           {"logical_not", logical_not, "Whether each element is zero."},
           {"bitwise_not", bitwise_not, "`~input`, on integers and bools."},
           {"clone", clone, "A row-major copy. Being lazy, it fuses into whatever reads it."},
           {"contiguous", contiguous, "The same elements if they are row-major already, else a `clone`."},
       }) {
    scope.both(name, f, doc);
  }

  const std::string approximation =
      "\n\nIntegers give float32. `fastmath` allows the hardware's approximation, which promises nothing about\n"
      "NaN, infinities and the sign of zero.";
  for (const auto& [name, f, doc] : Table<Tensor(const Tensor&, bool)>{
           {"exp", exp, "e to the power of `input`."},
           {"exp2", exp2, "2 to the power of `input`."},
           {"exp10", exp10, "10 to the power of `input`."},
           {"log", log, "The natural logarithm."},
           {"log2", log2, "The logarithm to base 2."},
           {"log10", log10, "The logarithm to base 10."},
           {"log1p", log1p, "`log(1 + input)`, accurate near 0."},
           {"sin", sin, "The sine."},
           {"cos", cos, "The cosine."},
           {"tan", tan, "The tangent."},
           {"tanh", tanh, "The hyperbolic tangent."},
           {"sqrt", sqrt, "The square root."},
           {"rsqrt", rsqrt, "`1 / sqrt(input)`."},
       }) {
    scope.both(name, f, (doc + approximation).c_str(), "fastmath"_a = false);
  }
  scope.both(
      "fabsf", +[](const Tensor& x, bool fastmath) { return fabsf(x, fastmath); },
      "TileLang's name for `abs`. It is exact in both modes.", "fastmath"_a = false);
  for (const auto& [name, f, doc] : Table<Tensor(const Operand&, const Operand&, bool)>{
           {"divf", divf, "`input / other`. `fastmath` allows the hardware's approximation."},
           {"copysignf", copysignf, "TileLang's name for `copysign`. It is exact in both modes."},
       }) {
    scope.both(name, f, doc, "other"_a, "fastmath"_a = false);
  }

  using Plain = Tensor (*)(const Operand&, const Operand&);
  using Scaled = Tensor (*)(const Operand&, const Operand&, const Operand&);
  const auto sum = [&](const char* name, Plain plain, Scaled scaled, const char* doc) {
    const auto function = [=](const Operand& a, const Operand& b, const std::optional<Operand>& alpha) {
      return alpha ? scaled(a, b, *alpha) : plain(a, b);
    };
    scope.both(name, function, doc, "other"_a, nb::kw_only(), "alpha"_a = nb::none());
  };
  sum("add", add, add, "`input + alpha * other`; on bools, or.");
  sum("sub", sub, sub, "`input - alpha * other`.");
  scope.both(
      "round", +[](const Tensor& x, int64_t decimals) { return round(x, decimals); },
      "The nearest multiple of `10 ** -decimals`; ties go to even.", nb::kw_only(), "decimals"_a = 0);
  scope.both(
      "pow", +[](const Operand& base, const Operand& exponent) { return pow(base, exponent); }, "`input ** exponent`.",
      "exponent"_a);
  scope.both(
      "div",
      [](const Operand& a, const Operand& b, const std::optional<std::string>& mode) {
        return mode ? option<Plain>("div", "rounding_mode", *mode, {{"floor", floor_divide}, {"trunc", trunc_divide}})(
                          a, b)
                    : div(a, b);
      },
      "`input / other`, which is float32 for integers, or the quotient rounded by \"floor\" or \"trunc\".", "other"_a,
      nb::kw_only(), "rounding_mode"_a = nb::none());
  scope.both("clamp", clamp, "`input` limited to [min, max]. NaN if any of the three is; `max` if it is below `min`.",
             "min"_a = nb::none(), "max"_a = nb::none());
  scope.both(
      "bitcast", [](const Tensor& x, const Named<DType>& dtype) { return bitcast(x, dtype); },
      "The same bytes as another dtype. If its size differs, the last axis grows or shrinks to fit.", "dtype"_a);
  scope.both(
      "lerp", +[](const Tensor& x, const Operand& end, const Operand& weight) { return lerp(x, end, weight); },
      "`input + weight * (end - input)`, which is exactly `end` at a weight of 1.", "end"_a, "weight"_a);
  scope.both("masked_fill", masked_fill, "`input` with `value` where the bool tensor `mask` holds.", "mask"_a,
             "value"_a);
  scope.module.def("where", where, "condition"_a, "input"_a, "other"_a,
                   "`input` where the bool tensor `condition` holds, and `other` elsewhere.");
  scope.tensor.def(
      "where", [](const Tensor& x, const Tensor& condition, const Operand& y) { return where(condition, x, y); },
      "condition"_a, "other"_a, "Itself where the bool tensor `condition` holds, and `other` elsewhere.");
  scope.module.def("result_type", result_type, "tensor1"_a, "tensor2"_a, "The dtype that the two promote to.");
  scope.module.def(
      "promote_types", [](const Named<DType>& a, const Named<DType>& b) { return promote_types(a, b); }, "type1"_a,
      "type2"_a, "The smallest dtype that holds both, where any float counts as holding any integer.");
}

void bind_layers(const Scope& scope) {
  const auto weight = "weight"_a = nb::none();
  scope.function("silu", silu, "`input * sigmoid(input)`.", "input"_a);
  scope.function("logsigmoid", logsigmoid, "`log(sigmoid(input))`, without overflow.", "input"_a);
  scope.function(
      "gelu",
      [](const Tensor& x, const std::string& form) {
        return gelu(x, option<Gelu>("gelu", "approximate", form, {{"none", Gelu::Exact}, {"tanh", Gelu::Tanh}}));
      },
      "`input` times the chance that a standard normal number is below it, or the approximation of that by \"tanh\".",
      "input"_a, "approximate"_a = "none");
  scope.function("softplus", softplus,
                 "`log(1 + exp(beta * input)) / beta`; or `input`, where `beta * input` is above `threshold`.",
                 "input"_a, "beta"_a = 1, "threshold"_a = 20);
  scope.function(
      "rms_norm", rms_norm,
      "`input / sqrt(mean(input ** 2) + eps) * weight`, over the last axes, whose sizes `normalized_shape` repeats.\n\n"
      "`eps` is by default the epsilon of float32, or of float64 for that dtype.",
      "input"_a, "normalized_shape"_a, weight, "eps"_a = nb::none());
  scope.function("layer_norm", layer_norm,
                 "`(input - mean) / sqrt(variance + eps) * weight + bias`, over the last axes, as in `rms_norm`.",
                 "input"_a, "normalized_shape"_a, weight, "bias"_a = nb::none(), "eps"_a = 1e-5);
  scope.function(
      "cross_entropy",
      [](const Tensor& x, const Tensor& target, const std::optional<Tensor>& weights, Integer ignored,
         const std::string& name, double smoothing) {
        using enum LossReduction;
        const auto reduction =
            option<LossReduction>("cross_entropy", "reduction", name, {{"mean", Mean}, {"sum", Sum}, {"none", None}});
        return cross_entropy(x, target, {weights, ignored, reduction, smoothing});
      },
      "The loss of logits whose classes lie along axis 1, or along their only one.\n\n"
      "`target` holds integer labels and lacks that axis, or holds probabilities. A label that is `ignore_index` has\n"
      "a loss of 0 and does not count in the mean; the others are checked like the index of `gather`.",
      "input"_a, "target"_a, weight, nb::kw_only(), "ignore_index"_a = -100, "reduction"_a = "mean",
      "label_smoothing"_a = 0);
  scope.function("one_hot", one_hot,
                 "int64 with a new last axis, which is 1 at each label and else 0.\n\n"
                 "With a `num_classes` of -1, it reads the greatest label to find their number.",
                 "tensor"_a, "num_classes"_a = -1, Unlocked());
}

}  // namespace onepass::python
