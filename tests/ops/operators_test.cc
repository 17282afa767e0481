// What the conformance cases leave out: strides, warnings, messages, targets, kernel_map and tune.

#include <thread>

#include "tests/support/tensors.h"

namespace onepass::testing {
namespace {

static_assert(std::is_base_of_v<ops::CumulativeOp, ops::CumsumFwdOp>);
static_assert(std::is_base_of_v<ops::CumulativeOp, ops::CumprodFwdOp>);

/// A builder whose kernel returns `mark`, and which counts its calls.
ops::Builder marking(double mark, int* builds = nullptr) {
  return [=](const ops::Signature& input, const ops::Arguments& /*arguments*/) -> ops::Kernel {
    if (builds != nullptr) ++*builds;
    return [=](const Tensor& /*x*/) { return Tensors{vector_on(input.device, {mark})}; };
  };
}

/// Leaves the registry as it found it.
struct CleanRegistry {
  CleanRegistry() = default;
  CleanRegistry(const CleanRegistry&) = delete;
  CleanRegistry& operator=(const CleanRegistry&) = delete;
  ~CleanRegistry() {
    for (const std::string& target : ops::registered_targets()) ops::unregister_target(target);
    ops::set_default_target(std::nullopt);
  }

  const Tensor x = counting({4}, kSim);
};

DEVICE_TEST("operators: each reads a strided view as it is, in one kernel") {
  const Tensor memory = to_tensor(random_array({9, 5, 14}, 5, 0.5), DType::Float32, device);
  const Tensor x = memory.slice(2, 1, std::nullopt, 2).permute({2, 0, 1});
  const Array values = to_array(x);
  for (const std::string_view name : kOperators) {
    INFO(std::string(name));
    const Tensors results = call_operator(name, x, 1);
    CHECK(explain(results).kernels.size() == 1);
    realize(results);
    const std::vector<Array> expected = reference(name, values, {1});
    for (size_t i = 0; i < results.size(); ++i) CHECK(matches(results[i], expected[i], {1e-5, 1e-5}));
  }
}

TEST_CASE("operators: errors name the op and the value") {
  const Tensor x = zeros({8, 128, 4096}, DType::Float16, kSim);
  CHECK_REFUSED(var(x, 3), "var: axis 3", "f16[8, 128, 4096]", "from -3 to 2");
  CHECK_REFUSED(sum(x, {2, -1}), "sum", "[2, -1]", "twice");
  CHECK_REFUSED(prod(x, {0, 1}), "prod", "[0, 1]");
  CHECK_REFUSED(logsumexp(x, std::nullopt), "logsumexp", "None");
  CHECK_REFUSED(l2_norm(x.to(DType::Int32)), "l2_norm", "i32[8, 128, 4096]");
  CHECK_REFUSED(ops::L1NormFwdOp({.ord = 2}), "L1NormFwdOp", "ord is 2");
  CHECK_REFUSED(ops::CumsumFwdOp({.dim = std::nullopt}), "CumsumFwdOp", "None");
  CHECK_REFUSED(ops::Operator("SoftmaxFwdOp", {.keepdim = true}), "SoftmaxFwdOp", "keepdim");
  CHECK_REFUSED(ops::Operator("MedianFwdOp", {}), "MedianFwdOp");
}

TEST_CASE("operators: warnings") {
  const Warnings warnings;
  const Tensor x = counting({2, 3}, kSim);
  softmax(x, 0);
  var(x, 1, 2.5);
  CHECK(warnings.seen.empty());

  const ops::LogSoftmaxFwdOp implicit;
  CHECK(implicit(x).defined());
  CHECK(implicit(x[0]).defined());
  var_mean(x, 1, 3);
  REQUIRE(warnings.seen.size() == 3);
  CHECK(warnings.seen[0].ends_with("f32[2, 3] it means dim=1"));
  CHECK(warnings.seen[1].ends_with("f32[3] it means dim=0"));
  CHECK(warnings.seen[2].starts_with("var_mean: correction 3"));
}

TEST_CASE_FIXTURE(CleanRegistry,
                  "targets: the argument, else the default, else a detector, else the built-in kernels") {
  ops::register_builder("SumFwdOp", "named", marking(100));
  ops::register_builder("SumFwdOp", "usual", marking(200));
  ops::register_builder("SumFwdOp", "detected", marking(300));
  const ops::SumFwdOp early;
  CHECK(early(x).item() == 6);

  ops::register_detector("detected", [](Device device) { return device == kSim; });
  CHECK(ops::SumFwdOp()(x).item() == 300);
  CHECK(ops::SumFwdOp()(x.to(Device::cpu())).item() == 6);
  ops::set_default_target("usual");
  CHECK(ops::SumFwdOp()(x).item() == 200);
  CHECK(ops::SumFwdOp({.target = "named"})(x).item() == 100);
  CHECK(ops::SumFwdOp({.target = ops::BUILTIN})(x).item() == 6);

  CHECK(early.chosen_target() == ops::BUILTIN);
  CHECK(early(x).item() == 6);
}

TEST_CASE_FIXTURE(CleanRegistry, "targets: errors, none of which fixes the choice") {
  const ops::SumFwdOp op({.target = "late"});
  CHECK_REFUSED(op(x), "SumFwdOp", "no target 'late'");
  ops::register_builder("MeanFwdOp", "late", marking(1));
  CHECK_REFUSED(op(x), "SumFwdOp", "'late' has no builder");
  CHECK_FALSE(op.chosen_target().has_value());
  ops::register_builder("SumFwdOp", "late", marking(2));
  CHECK(op(x).item() == 2);

  const auto everywhere = [](Device /*device*/) { return true; };
  ops::register_detector("late", everywhere);
  ops::register_detector("other", everywhere);
  CHECK_REFUSED(ops::SumFwdOp()(x), "late and other");
  CHECK_REFUSED(ops::register_builder("SumFwdOp", "late", marking(3)), "already", "SumFwdOp");
  CHECK_REFUSED(ops::register_detector("late", everywhere), "already");
  CHECK_REFUSED(ops::register_detector(ops::BUILTIN, everywhere), "builtin");
  ops::register_builder("VarMeanFwdOp", "late", marking(4));
  CHECK_REFUSED(ops::VarMeanFwdOp({.target = "late"})(x), "VarMeanFwdOp", "2 arrays");
}

TEST_CASE_FIXTURE(CleanRegistry, "targets: a builder gets the arguments, once for each signature") {
  int builds = 0;
  ops::register_builder("VarFwdOp", "mine", [&](const ops::Signature& input, const ops::Arguments& arguments) {
    CHECK(arguments.dim.list() == Shape{-1});
    CHECK(arguments.correction == 0);
    CHECK(arguments.keepdim == false);
    CHECK_FALSE(arguments.ord.has_value());
    return marking(static_cast<double>(input.shape[0]), &builds)(input, arguments);
  });
  const ops::VarFwdOp op({.dim = -1, .correction = 0, .target = "mine", .kernel_map = {{"reduce", marking(-1)}}});
  CHECK(op(x).item() == 4);
  CHECK(op(x + 1).item() == 4);
  CHECK(builds == 1);
  CHECK(op(x.slice(0, 1)).item() == 3);
  CHECK(op(x.to(DType::Float16)).item() == 4);
  CHECK(op(x.to(Device::cpu())).item() == 4);
  CHECK(builds == 4);
}

TEST_CASE("kernel_map: a builder replaces the kernel of one instance") {
  const Tensor x = counting({4}, kSim);
  CHECK(ops::ArgmaxFwdOp({.kernel_map = {{"argreduce", marking(42)}}})(x).item() == 42);
  CHECK(ops::ArgmaxFwdOp()(x).item() == 3);
  CHECK_REFUSED(ops::ArgmaxFwdOp({.kernel_map = {{"reduce", marking(42)}}}), "ArgmaxFwdOp", "'reduce'", "'argreduce'");
}

DEVICE_TEST("kernel_map: a layout pins the kernel, and tune keeps the result") {
  const Tensor x = to_tensor(random_array({64, 2048}, 6), DType::Float32, device);
  const std::vector<Array> expected = reference("var_mean", to_array(x), {-1});
  const auto check = [&](const ops::VarMeanFwdOp& op) {
    const auto [variance, average] = op(x);
    const Explanation plan = explain(variance, average);
    REQUIRE(plan.kernels.size() == 1);
    realize(variance, average);
    CHECK(matches(variance, expected[0], {1e-5}));
    CHECK(matches(average, expected[1], {1e-5, 1e-6}));
    return plan.kernels[0];
  };
  const KernelInfo usual = check(ops::VarMeanFwdOp({.dim = -1}));
  const RegisterLayout other = usual.alternatives.empty() ? usual.layout : usual.alternatives.back();
  CHECK(check(ops::VarMeanFwdOp({.dim = -1, .kernel_map = {{"reduce", other}}})).layout == other);
  check(ops::VarMeanFwdOp({.dim = -1, .tune = true}));

  const RegisterLayout too_wide = RegisterLayout::parse("[warp 1][lane 32, warp 64]");
  CHECK_THROWS_AS(pin(x.sum(-1), too_wide).realize(), Error);
  CHECK_REFUSED(pin(x, too_wide.without(0)), "pin", "two axes");
}

DEVICE_TEST("operators: one object serves many threads") {
  const ops::L1NormFwdOp norm({.dim = -1});
  const Tensor shared = counting({2, 4}, device) + 1;
  std::array<Values, 4> results;
  {
    std::vector<std::jthread> threads;
    for (int t = 0; t < 4; ++t) {
      threads.emplace_back([&, t] {
        for (int step = 0; step < 20; ++step) results.at(t) = norm(shared.realize() * (t + 1)).to_vector<double>();
      });
    }
  }
  for (int t = 0; t < 4; ++t) CHECK(results.at(t) == Values{10.0 * (t + 1), 26.0 * (t + 1)});
}

}  // namespace
}  // namespace onepass::testing
