// Where kernels begin and end, how often they read their inputs, and that fusing changes no answer.

#include <algorithm>

#include "tests/support/plans.h"

namespace onepass::testing {
namespace {

constexpr bool kKeep = true;
constexpr Tolerance kFloat32Sums = {2e-5, 2e-5};

Tensor normal(const Shape& shape, Device device, unsigned seed = 1, double mean = 0) {
  return to_tensor(random_array(shape, seed, mean), DType::Float32, device);
}

/// `f` of each value of `x` and the one of `y` that belongs to its row, which is as long as their sizes say.
template <class Function>
Array by_row(Array x, const Array& y, Function f) {
  const size_t length = x.values.size() / y.values.size();
  for (size_t i = 0; i < x.values.size(); ++i) x.values[i] = f(x.values[i], y.values[i / length]);
  return x;
}

Array of(std::string_view name, const Array& x, int64_t axis = -1) { return reference(name, x, {axis}, kKeep)[0]; }

/// Whether the plan is one kernel that reads exactly this much.
Verdict is_one_pass(const Explanation& plan, int64_t bytes) {
  if (plan.kernels.size() == 1 && bytes_read(plan) == bytes) return {};
  return {std::to_string(plan.kernels.size()) + " kernels read " + std::to_string(bytes_read(plan)) + " bytes, not " +
          std::to_string(bytes)};
}

int kernels_with(const Explanation& plan, const std::string& op) {
  return std::ranges::count_if(plan.kernels, [&](const KernelInfo& k) { return std::ranges::count(k.ops, op) > 0; });
}

DEVICE_TEST("fusion: dependent reductions and scans, and all their outputs, are one kernel") {
  const auto program = [](const Tensor& x) -> Tensors {
    const Tensor centred = x - mean(x, -1, kKeep);
    const Tensor walk = cumsum(centred / l2_norm(centred, -1, kKeep), -1);
    const Tensor cdf = cumsum(softmax(walk, -1), -1);
    return {centred, amax(walk, -1, kKeep), cdf, sum(cdf, -1, kKeep)};
  };
  const Tensor large = stand_in({4096, 2048});
  CHECK(is_one_pass(explain(program(large)), bytes_of(large)));

  const Tensor x = normal({7, 333}, device);
  const Tensors results = program(x);
  const int64_t launches = stats().launches;
  realize(results);
  CHECK(stats().launches == launches + 1);

  const Array centred = by_row(to_array(x), of("mean", to_array(x)), std::minus());
  const Array walk = of("cumsum", by_row(centred, of("l2_norm", centred), std::divides()));
  const Array cdf = of("cumsum", of("softmax", walk));
  CHECK(matches(results[0], centred, kFloat32Sums));
  CHECK(matches(results[1], of("amax", walk), kFloat32Sums));
  CHECK(matches(results[2], cdf, kFloat32Sums));
  CHECK(matches(results[3], of("sum", cdf), kFloat32Sums));
}

DEVICE_TEST("fusion: a group norm is one kernel through its reshapes") {
  const auto group_norm = [](const Tensor& x, const Tensor& weight, int64_t groups) {
    const Tensor grouped = x.reshape({x.size(0), groups, -1});
    const auto [variance, centre] = var_mean(grouped, -1, 0, kKeep);
    return ((grouped - centre) * rsqrt(variance)).reshape(x.shape()) * weight.reshape({-1, 1, 1});
  };
  const Tensor large = stand_in({32, 256, 32, 32});
  const Explanation plan = explain(group_norm(large, stand_in({256}), 32));
  CHECK(plan.kernels.size() == 1);
  CHECK(bytes_read(plan) < bytes_of(large) * 101 / 100);

  const Tensor x = normal({2, 6, 5, 7}, device);
  const Tensor y = group_norm(x, vector_on(device, {1, 2, 3, 4, 5, 6}), 3);
  CHECK(explain(y).kernels.size() == 1);
  const Array grouped = {{6, 70}, x.to_vector<double>()};
  const std::vector<Array> moments = reference("var_mean", grouped, {1}, kKeep, 0);
  const Array normed = by_row(by_row(grouped, moments[1], std::minus()), moments[0],
                              [](double a, double v) { return a / std::sqrt(v); });
  CHECK(holds(y, by_row(normed, {{12}, {1, 2, 3, 4, 5, 6, 1, 2, 3, 4, 5, 6}}, std::multiplies()).values, kFloat32Sums));
}

DEVICE_TEST("fusion: a costly value that two kernels need is computed once, and a cheap one twice") {
  const auto costly = [](Tensor x) {
    for (int i = 0; i < 8; ++i) x = sin(x);
    return x;
  };
  const Tensor x = normal({40, 24}, device);
  const Tensor cheap = x * x;
  const Explanation twice = explain(cumsum(cheap, 0).amax(0), sum(cheap, 1));
  CHECK(kernels_with(twice, "mul") == 2);
  for (const KernelInfo& kernel : twice.kernels) CHECK(kernel.bytes_written < bytes_of(x));

  const Tensor shared = costly(x);
  const Tensors sums = {sum(shared, 0, kKeep), sum(shared, 1, kKeep)};
  CHECK(kernels_with(explain(sums), "sin") == 1);
  realize(sums);
  Array expected = to_array(x);
  for (int i = 0; i < 8; ++i) std::ranges::for_each(expected.values, [](double& value) { value = std::sin(value); });
  CHECK(matches(sums[0], of("sum", expected, 0), kFloat32Sums));
  CHECK(matches(sums[1], of("sum", expected, 1), kFloat32Sums));
}

TEST_CASE("fusion: every boundary has a reason") {
  const Tensor x = stand_in({512, 512});
  const auto repeated = [](Tensor y, int times) {
    for (int i = 0; i < times; ++i) y = sin(y);
    return y;
  };
  const Tensor costly = repeated(x, 8);
  const Tensor p = softmax(x, 1);
  const Tensor target = counting({4, 4}, kSim);
  const std::vector<std::pair<Tensors, std::string>> cases = {
      {{cumsum(p, 0)}, "is not along this kernel's rows"},
      {{cumsum(costly, 0), sum(costly, 1)}, "another kernel needs it too"},
      {{sum(x, 0), sum(x, 1)}, "split into parts"},
      {{matmul(x, x).softmax(1)}, "needed after they have been reduced"},
      {{costly + costly.transpose(0, 1)}, "more than one order"},
      {{sum(x * repeated(stand_in({512}), 8), 1)}, "for each element that it is broadcast to"},
      {{repeated(x, 1000)}, "reached its limit"},
      {{tune(p) + 1}, "a layout of its own"},
      {{costly, costly.slice(0, 0, 3) + 1}, "written whole"},
      {{sum(target.assign(target * 2), 0)}, "writes in place"},
  };
  for (const auto& [outputs, expected] : cases) {
    const Explanation plan = explain(outputs);
    std::string reasons;
    for (const KernelInfo& kernel : plan.kernels) {
      for (const std::string& reason : kernel.boundaries) reasons += reason + '\n';
    }
    INFO(reasons);
    CHECK(plan.kernels.size() > 1);
    CHECK(occurrences(reasons, "\n") >= std::ssize(plan.kernels) - 1);
    CHECK(contains(reasons, expected));
  }
  CHECK(explain(p).kernels.at(0).boundaries.empty());
}

/// A named operator, and the same from primitives.
struct Spelling {
  const char* name;
  Tensor (*by_hand)(const Tensor& x, int64_t axis);
};

const std::vector<Spelling> kSpellings = {
    {"softmax",
     [](const Tensor& x, int64_t axis) {
       const Tensor weight = exp(x - amax(x, axis, kKeep));
       return weight / sum(weight, axis, kKeep);
     }},
    {"log_softmax",
     [](const Tensor& x, int64_t axis) {
       const Tensor shifted = x - amax(x, axis, kKeep);
       return shifted - log(sum(exp(shifted), axis, kKeep));
     }},
    {"logsumexp",
     [](const Tensor& x, int64_t axis) {
       const Tensor top = amax(x, axis, kKeep);
       return top + log(sum(exp(x - top), axis, kKeep));
     }},
    {"var",
     [](const Tensor& x, int64_t axis) {
       const Tensor deviation = x - mean(x, axis, kKeep);
       return sum(deviation * deviation, axis, kKeep) / (x.size(axis) - 1);
     }},
    {"var",
     [](const Tensor& x, int64_t axis) {
       return sum(pow(x - sum(x, axis, kKeep) / x.size(axis), 2), axis, kKeep) / (x.size(axis) - 1);
     }},
};

TEST_CASE("fusion: operators spelled out from primitives take as few kernels and reads as the named ones") {
  constexpr int64_t kNeverResident = 1 << 25;
  const std::vector<std::pair<Shape, int64_t>> cases = {
      {{8192, 64}, 1}, {{4096, 4096}, 1}, {{64, 128256}, 1}, {{4, kNeverResident}, 1}, {{1 << 20, 1024}, 0}};
  for (const auto& [shape, axis] : cases) {
    const Tensor x = stand_in(shape);
    for (const Spelling& spelling : kSpellings) {
      INFO(std::string(spelling.name), " of ", x.size(0), " x ", x.size(1));
      const Tensor named = call_operator(spelling.name, x, axis, kKeep)[0];
      const Explanation plan = explain(spelling.by_hand(x, axis));
      CHECK(plan.kernels.size() == explain(named).kernels.size());
      CHECK(bytes_read(plan) == bytes_read(explain(named)));
      if (named.shape() != shape || x.size(axis) <= 4096) CHECK(is_one_pass(plan, bytes_of(x)));
      CHECK(bytes_read(plan) <= 2 * bytes_of(x));
    }
  }
}

DEVICE_TEST("fusion: spelled-out operators are right with masks, an offset, NaN and infinity") {
  constexpr int64_t kLength = 5000;
  Array values = random_array({5, kLength}, 2);
  const auto row = [&](int64_t i) { return std::span(values.values).subspan(i * kLength, kLength); };
  for (double& value : row(1)) value += 10000;
  std::ranges::fill(row(2).first(kLength - 3), -kInf);
  row(3)[777] = kNan;
  std::ranges::sort(row(4));  // The maximum moves with every element.
  const Tensor x = to_tensor(values, DType::Float32, device);
  for (const Spelling& spelling : kSpellings) {
    INFO(std::string(spelling.name));
    // A float32 mean of values near 10,000 is off by up to 1e-3, and a variance about it by the square of that.
    CHECK(matches(spelling.by_hand(x, 1), of(spelling.name, to_array(x)), {1e-4, 1e-9}));
  }
  CHECK(holds(kSpellings[0].by_hand(vector_on(device, {1, kInf, 2}), 0), {kNan, kNan, kNan}));
  CHECK(holds(kSpellings[0].by_hand(vector_on(device, {-kInf, -kInf, -kInf}), 0), {kNan, kNan, kNan}));
}

/// Entropy and KL divergence, each through `xlogy` and through `where`.
Tensors divergences(const Tensor& p_logits, const Tensor& q_logits) {
  const Tensor p = softmax(p_logits, -1);
  const Tensor log_p = log_softmax(p_logits, -1);
  const Tensor log_q = log_softmax(q_logits, -1);
  return {-sum(xlogy(p, p), -1), -sum(where(p_logits == -kInf, 0, exp(log_p) * log_p), -1),
          sum(xlogy(p, p) - xlogy(p, softmax(q_logits, -1)), -1), sum(where(p > 0, p * (log_p - log_q), 0), -1)};
}

DEVICE_TEST("fusion: entropy and KL are right on masked logits, with and without an offset of 10,000") {
  for (const int64_t length : {100, 20000}) {
    // Rows 0 and 1 are whole, 2 and 3 lose every third logit, 4 and 5 all but the last ten. Odd rows have the offset.
    const auto logits = [&](unsigned seed) {
      Array x = random_array({6, length}, seed, 0, 2);
      for (int64_t i = 0; i < std::ssize(x.values); ++i) {
        const int64_t row = i / length;
        const bool masked = row >= 4 ? i % length < length - 10 : row >= 2 && i % 3 == 0;
        x.values[i] = masked ? -kInf : x.values[i] + 10000.0 * (row % 2);
      }
      return to_tensor(x, DType::Float32, device);
    };
    const Tensor p = logits(3);
    const Tensor q = logits(4);
    const Values log_p = of("log_softmax", to_array(p)).values;
    const Values log_q = of("log_softmax", to_array(q)).values;
    Values entropy(6);
    Values kl(6);
    for (size_t i = 0; i < log_p.size(); ++i) {
      if (log_p[i] == -kInf) continue;
      entropy[i / length] -= std::exp(log_p[i]) * log_p[i];
      kl[i / length] += std::exp(log_p[i]) * (log_p[i] - log_q[i]);
    }

    const Tensors results = divergences(p, q);
    for (size_t i = 0; i < results.size(); ++i) {
      INFO("form ", i, " on rows of ", length);
      CHECK(explain(results[i]).kernels.size() == 1);
      CHECK(holds(results[i], i < 2 ? entropy : kl, kFloat32Sums));
    }

    // The unmasked forms, which the merge rules bring into one pass.
    const Tensor whole_p = log_softmax(p.slice(0, 0, 2), -1);
    const Tensor whole_q = log_softmax(q.slice(0, 0, 2), -1);
    const Tensors merged = {-sum(exp(whole_p) * whole_p, -1), sum(exp(whole_p) * (whole_p - whole_q), -1)};
    realize(merged);
    CHECK(holds(merged[0], {entropy[0], entropy[1]}, kFloat32Sums));
    CHECK(holds(merged[1], {kl[0], kl[1]}, kFloat32Sums));
  }
}

TEST_CASE("fusion: masked entropy and KL read rows that fit on chip once") {
  const Tensor p = stand_in({1024, 32000});
  const Tensors results = divergences(p, stand_in(p.shape()));
  for (size_t i = 0; i < results.size(); ++i) CHECK(is_one_pass(explain(results[i]), (i < 2 ? 1 : 2) * bytes_of(p)));
}

TEST_CASE("fusion: to_dot draws each kernel as a cluster, joined through the buffers between them") {
  const Reducer awkward("a \"quoted\" \\ name", {0.0},
                        [](const Tensors& a, const Tensors& b) -> Tensors { return {a[0] + b[0]}; });
  const Explanation plan = explain(reduce({softmax(stand_in({640, 32}), 1)}, awkward, {.dim = 0}));
  const std::string& dot = plan.to_dot();
  INFO(dot);
  REQUIRE(plan.kernels.size() == 2);
  CHECK(dot.starts_with("digraph"));
  CHECK(occurrences(dot, "subgraph cluster_") == 2);
  CHECK(occurrences(dot, "{") == occurrences(dot, "}"));
  for (const KernelInfo& kernel : plan.kernels) CHECK(contains(dot, "label=\"" + kernel.name));
  CHECK(contains(dot, R"(a \"quoted\" \\ name)"));

  std::istringstream words(dot);
  std::map<std::string, std::string> writer;
  bool joined = false;
  for (std::string from, word, to; words >> word; from = word) {
    if (word != "->" || !(words >> to)) continue;
    if (to.ends_with(';')) to.pop_back();
    if (from.starts_with("k0_")) writer[to] = from;
    joined = joined || (to.starts_with("k1_") && writer.contains(from));
  }
  CHECK(joined);
}

}  // namespace
}  // namespace onepass::testing
