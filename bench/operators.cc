#include <numeric>

#include "bench/workload.h"
#include "examples/fused/rows.h"
#include "uop/fail.h"

namespace onepass::bench {
namespace {

using fused::Expected;
using fused::ExpectedRow;
using fused::Row;
using Results = std::vector<ExpectedRow>;
namespace rows = fused::rows;

Results one(Expected value) { return {{value}}; }

Results many(ExpectedRow values) {
  Results results;
  results.push_back(std::move(values));
  return results;
}

/// A product of `count` factors. Each multiplication may add half an ulp to its error.
Expected product_of(double value, size_t count) {
  return {value, std::abs(value) * (rows::kRelative + 0x1p-24 * static_cast<double>(count))};
}

/// The logarithm of a sum, whose relative error it turns into an absolute one.
Expected logarithm(double value) { return {value, rows::kRelative * (1 + std::abs(value))}; }

double nonzeros(const Row& x) { return static_cast<double>(std::ssize(x) - std::ranges::count(x, 0.0)); }

/// The three signatures that the operators have, as one.
using Function = std::function<Tensors(const Tensor&, const Axes&, bool)>;

Function of(Tensor (*op)(const Tensor&, const Axes&, bool)) {
  return [op](const Tensor& x, const Axes& dim, bool keepdim) { return Tensors{op(x, dim, keepdim)}; };
}
Function of(Tensor (*op)(const Tensor&, const Axes&)) {
  return [op](const Tensor& x, const Axes& dim, bool /*keepdim*/) { return Tensors{op(x, dim)}; };
}
template <class Result>
Function of(Result (*op)(const Tensor&, const Axes&, double, bool)) {
  return [op](const Tensor& x, const Axes& dim, bool keepdim) -> Tensors {
    const Result result = op(x, dim, 1, keepdim);
    if constexpr (std::is_same_v<Result, Tensor>) {
      return {result};
    } else {
      return {result.first, result.second};
    }
  };
}

struct Operator {
  const char* name;
  Function function;
  Results (*reference)(const Row&);
  fused::Values values = fused::Values::Normal;
};

Results running_sums(const Row& x) {
  rows::Sum running;
  return many(rows::each(x, [&](size_t i) { return running.add(x[i]).total(); }));
}

Results running_products(const Row& x) {
  double running = 1;
  return many(rows::each(x, [&](size_t i) { return product_of(running *= x[i], i + 1); }));
}

Results whole_product(const Row& x) { return one(running_products(x)[0].back()); }

Results log_probabilities(const Row& x) {
  const Row log_p = rows::log_softmax(x);
  return many(rows::each(x, [&](size_t i) { return logarithm(log_p[i]); }));
}

std::vector<Operator> all_operators() {
  using rows::near;
  return {
      {"sum", of(sum), [](const Row& x) { return one(rows::sum(x, [&](size_t i) { return x[i]; })); }},
      {"mean", of(mean), [](const Row& x) { return one(rows::mean(x)); }},
      {"prod", of(prod), whole_product, fused::Values::NearOne},
      {"amax", of(amax), [](const Row& x) { return one({std::ranges::max(x)}); }},
      {"amin", of(amin), [](const Row& x) { return one({std::ranges::min(x)}); }},
      {"argmax", of(argmax), [](const Row& x) { return one({rows::argmax(x)}); }},
      {"argmin", of(argmin), [](const Row& x) { return one({rows::argmin(x)}); }},
      {"var", of(var), [](const Row& x) { return one(near(rows::variance(x, 1))); }},
      {"std", of(onepass::std), [](const Row& x) { return one(near(std::sqrt(rows::variance(x, 1)))); }},
      {"var_mean", of(var_mean),
       [](const Row& x) {
         return Results{{near(rows::variance(x, 1))}, {rows::mean(x)}};
       }},
      {"softmax", of(softmax), [](const Row& x) { return many(rows::softmax(x)); }},
      {"log_softmax", of(log_softmax), log_probabilities},
      {"logsumexp", of(logsumexp), [](const Row& x) { return one(logarithm(rows::logsumexp(x))); }},
      {"l1_norm", of(l1_norm),
       [](const Row& x) { return one(rows::sum(x, [&](size_t i) { return std::abs(x[i]); })); }},
      {"l2_norm", of(l2_norm), [](const Row& x) { return one(near(std::sqrt(rows::dot(x, x)))); }},
      {"inf_norm", of(inf_norm), [](const Row& x) { return one({rows::largest_magnitude(x)}); }},
      {"cumsum", of(cumsum), running_sums},
      {"cumprod", of(cumprod), running_products, fused::Values::NearOne},
      {"all", of(all), [](const Row& x) { return one({std::ranges::count(x, 0.0) == 0 ? 1.0 : 0.0}); }},
      {"any", of(any), [](const Row& x) { return one({nonzeros(x) > 0 ? 1.0 : 0.0}); }},
      {"count_nonzero", of(count_nonzero), [](const Row& x) { return one({nonzeros(x)}); }},
  };
}

}  // namespace

fused::Problem operator_problem(const std::string& op, const Shape& shape, DType dtype, const Axes& dim, bool keepdim) {
  Shape axes = dim.list();
  if (axes.empty()) {
    axes.resize(shape.size());
    std::iota(axes.begin(), axes.end(), 0);
  }
  for (const Operator& known : all_operators()) {
    if (known.name != op) continue;
    return {.inputs = {{shape, dtype, known.values}},
            .axes = axes,
            .run = [=](const Tensors& inputs) { return known.function(inputs[0], dim, keepdim); },
            .reference = [=](const std::vector<Row>& inputs) { return known.reference(inputs[0]); }};
  }
  fail("there is no operator '", op, "'; use a name such as sum or log_softmax");
}

}  // namespace onepass::bench
