// The cases of tests/data/operators.jsonl.

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>

#include "tests/support/tensors.h"
#include "uop/scalar.h"

namespace onepass::testing {
namespace {

using nlohmann::json;

double number(const json& value) {
  return value.is_string() ? std::stod(value.get<std::string>()) : value.get<double>();
}

/// The two parts of a complex element follow each other.
struct Typed {
  DType dtype;
  Array array;

  explicit Typed(const json& j) : dtype(parse_dtype(j["dtype"])), array{j["shape"].get<Shape>()} {
    for (const json& element : j["data"]) {
      for (const json& part : element.is_array() ? element : json::array({element}))
        array.values.push_back(number(part));
    }
  }

  [[nodiscard]] Tensor on(Device device) const {
    if (!is_complex(dtype)) return to_tensor(array, dtype, device);
    return from_host(array.values.data(), array.values.size() / 2, DType::Complex128, array.shape, dtype, device);
  }
};

struct Case {
  std::string id;
  std::string op;
  std::optional<Axes> dim;
  bool keepdim;
  double correction;
  std::optional<double> ord;
  std::vector<Typed> inputs;
  std::vector<Typed> outputs;  ///< None if the call must be refused.
  Tolerance tolerance;

  explicit Case(const json& j) : id(j["id"]), op(j["op"]), tolerance{j.value("rtol", 0.0), j.value("atol", 0.0)} {
    const json args = j.value("args", json::object());
    if (args.contains("dim")) {
      const json& given = args["dim"];
      dim = given.is_null() ? Axes(std::nullopt) : given.is_array() ? Axes(given.get<Shape>()) : Axes(given.get<int>());
    }
    keepdim = args.value("keepdim", false);
    correction = args.value("correction", 1.0);
    if (args.contains("ord")) ord = number(args["ord"]);
    for (const json& input : j["inputs"]) inputs.emplace_back(input);
    for (const json& output : j.value("outputs", json::array())) outputs.emplace_back(output);
  }

  [[nodiscard]] bool is_operator() const { return std::ranges::count(kOperators, op) > 0; }
  [[nodiscard]] Axes dim_or_default() const {
    const bool last = op == "prod" || op == "logsumexp" || op == "cumsum" || op == "cumprod";
    return dim.value_or(last ? Axes(-1) : Axes(std::nullopt));
  }
};

const std::vector<Case>& cases() {
  static const std::vector<Case> kCases = [] {
    std::ifstream file("tests/data/operators.jsonl");
    std::vector<Case> all;
    for (std::string line; std::getline(file, line);) all.emplace_back(json::parse(line));
    return all;
  }();
  REQUIRE_MESSAGE(kCases.size() == 690, "run the tests from the root of the repository");
  return kCases;
}

/// Sets only the options that the case gives, so that the rest are the class's own defaults.
template <class Class>
Tensors run_object(const Case& c, const Tensor& x) {
  typename Class::Options options;
  if (c.dim) options.dim = *c.dim;
  if constexpr (requires { options.keepdim; }) {
    if (c.keepdim) options.keepdim = true;
  }
  if constexpr (requires { options.correction; }) {
    if (c.correction != 1) options.correction = c.correction;
  }
  if constexpr (requires { options.ord; }) options.ord = c.ord;
  if constexpr (std::is_same_v<Class, ops::VarMeanFwdOp>) {
    const auto [variance, average] = Class(options)(x);
    return {variance, average};
  } else {
    return {Class(options).forward(x)};
  }
}

const std::map<std::string, Tensors (*)(const Case&, const Tensor&)> kObjects = {
    {"sum", run_object<ops::SumFwdOp>},
    {"mean", run_object<ops::MeanFwdOp>},
    {"amax", run_object<ops::AmaxFwdOp>},
    {"amin", run_object<ops::AminFwdOp>},
    {"prod", run_object<ops::ProdFwdOp>},
    {"var", run_object<ops::VarFwdOp>},
    {"std", run_object<ops::StdFwdOp>},
    {"var_mean", run_object<ops::VarMeanFwdOp>},
    {"argmax", run_object<ops::ArgmaxFwdOp>},
    {"argmin", run_object<ops::ArgminFwdOp>},
    {"softmax", run_object<ops::SoftmaxFwdOp>},
    {"log_softmax", run_object<ops::LogSoftmaxFwdOp>},
    {"logsumexp", run_object<ops::LogSumExpFwdOp>},
    {"l1_norm", run_object<ops::L1NormFwdOp>},
    {"l2_norm", run_object<ops::L2NormFwdOp>},
    {"inf_norm", run_object<ops::InfNormFwdOp>},
    {"cumsum", run_object<ops::CumsumFwdOp>},
    {"cumprod", run_object<ops::CumprodFwdOp>},
    {"all", run_object<ops::AllFwdOp>},
    {"any", run_object<ops::AnyFwdOp>},
    {"count_nonzero", run_object<ops::CountNonzeroFwdOp>},
};

Tensor run_math(const Case& c, Device device) {
  static const std::map<std::string, Tensor (*)(const Tensor&, bool)> kUnary = {
      {"exp", exp},     {"exp2", exp2},   {"exp10", exp10}, {"log", log},    {"log2", log2},
      {"log10", log10}, {"log1p", log1p}, {"sin", sin},     {"cos", cos},    {"tan", tan},
      {"tanh", tanh},   {"sqrt", sqrt},   {"rsqrt", rsqrt}, {"fabsf", fabsf}};
  const Tensor x = c.inputs.front().on(device);
  const Tensor y = c.inputs.back().on(device);
  if (c.op == "abs2") return abs2(x);
  if (c.op == "isfinite") return isfinite(x);
  if (c.op == "max2") return max2(x, y);
  if (c.op == "min2") return min2(x, y);
  if (c.op == "copysignf") return copysignf(x, y);
  if (c.op == "divf") return divf(x, y);
  return kUnary.at(c.op)(x, false);
}

/// The expected values, with an infinity where one overflows its dtype.
Array saturated(const Typed& expected) {
  Array array = expected.array;
  for (double& value : array.values) {
    const double rounded = decode(encode(value, expected.dtype), expected.dtype);
    if (std::isinf(rounded)) value = rounded;
  }
  return array;
}

template <class Run>
void check_case(const Case& c, Run run) {
  if (c.outputs.empty()) {
    CHECK_THROWS_AS(run(), Error);
    return;
  }
  const Tensors results = run();
  REQUIRE(results.size() == c.outputs.size());
  realize(results);
  for (size_t i = 0; i < results.size(); ++i) {
    CHECK(results[i].dtype() == c.outputs[i].dtype);
    CHECK(matches(results[i], saturated(c.outputs[i]), c.tolerance));
  }
}

DEVICE_TEST("conformance: the operators, as functions and as objects") {
  const Warnings silenced;
  for (const Case& c : cases()) {
    if (!c.is_operator()) continue;
    INFO(c.id);
    const Tensor x = c.inputs[0].on(device);
    CHECK_NOTHROW(check_case(c, [&] { return kObjects.at(c.op)(c, x); }));
    // The functions have no `ord` to get wrong.
    if (c.ord && c.outputs.empty()) continue;
    // Unlike its class, the function `prod` takes every axis.
    if (c.op == "prod" && c.dim_or_default().form() == Axes::Form::None) continue;
    CHECK_NOTHROW(check_case(c, [&] { return call_operator(c.op, x, c.dim_or_default(), c.keepdim, c.correction); }));
  }
}

DEVICE_TEST("conformance: the math functions") {
  for (const Case& c : cases()) {
    if (c.is_operator()) continue;
    INFO(c.id);
    const Tensor result = run_math(c, device);
    check_case(c, [&] { return Tensors{result}; });
    if (c.op == "max2" || c.op == "min2") continue;
    const Values values = result.to_vector<double>();
    const Values& expected = c.outputs[0].array.values;
    for (size_t i = 0; i < expected.size(); ++i) {
      if (expected[i] == 0) CHECK(std::signbit(values.at(i)) == std::signbit(expected[i]));
    }
  }
}

TEST_CASE("conformance: the host reference agrees with PyTorch") {
  for (const Case& c : cases()) {
    if (!c.is_operator() || c.outputs.empty() || is_complex(c.inputs[0].dtype)) continue;
    INFO(c.id);
    const Array& x = c.inputs[0].array;
    const Axes dim = c.dim_or_default();
    Shape axes = dim.list();
    if (axes.empty() && c.op.ends_with("softmax")) {
      axes = {x.shape.size() <= 1 || x.shape.size() == 3 ? 0 : 1};
    } else if (axes.empty() && (dim.form() == Axes::Form::None || (c.op != "all" && c.op != "any"))) {
      while (axes.size() < x.shape.size()) axes.push_back(std::ssize(axes));
    }
    const std::vector<Array> results = reference(c.op, x, axes, c.keepdim, c.correction);
    REQUIRE(results.size() == c.outputs.size());
    for (size_t i = 0; i < results.size(); ++i) {
      CHECK(results[i].shape == c.outputs[i].array.shape);
      CHECK(close(results[i].values, c.outputs[i].array.values, {1e-10, 1e-12}));
    }
  }
}

}  // namespace
}  // namespace onepass::testing
