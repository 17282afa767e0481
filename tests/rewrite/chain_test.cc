// Two products in one kernel: what it stores and skips, and that its answers are those of separate kernels.

#include <algorithm>
#include <cfloat>
#include <numeric>
#include <set>

#include "tests/support/plans.h"

namespace onepass::testing {
namespace {

/// The weights of a chain, from the results of its first product.
using Weigh = std::function<Tensor(const Tensor& scores)>;

struct Heads {
  Tensor queries;
  Tensor keys;
  Tensor values;

  [[nodiscard]] Tensor products() const { return matmul(queries, keys.transpose(-1, -2)); }
  [[nodiscard]] Tensor scores() const { return products().to(DType::Float32) / std::sqrt(keys.size(-1)); }
  [[nodiscard]] Tensor chained(const Weigh& weigh) const { return matmul(weigh(scores()).to(values.dtype()), values); }
  /// From stored scores and weights that are not rounded, with sums on the host. The simulator compiles nothing.
  [[nodiscard]] Array expected(const Weigh& weigh) const {
    const Tensor stored = Heads{queries.to(kSim), keys.to(kSim)}.products().realize();
    const Values weights = weigh(stored.to(DType::Float32) / std::sqrt(keys.size(-1))).to_vector<double>();
    const Values all = values.to_vector<double>();
    const int64_t length = values.size(-2);
    const int64_t width = values.size(-1);
    Array sums{stored.shape(), Values(weights.size() / length * width)};
    sums.shape.back() = width;
    const int64_t rows_in_head = stored.size(1) * stored.size(2);
    for (int64_t i = 0; i < std::ssize(weights); ++i) {
      const int64_t row = i / length;
      const double* value = &all[(row / rows_in_head * length + i % length) * width];
      double* sum = &sums.values[row * width];
      for (int64_t column = 0; column < width; ++column) sum[column] += weights[i] * value[column];
    }
    return sums;
  }
};

struct HeadSizes {
  int64_t rows;
  int64_t length;
  int64_t depth;
  int64_t width;
  DType dtype = DType::BFloat16;
};

/// Queries and keys are multiples of 1/2, whose sums of products are exact in any order.
Heads random_heads(const HeadSizes& sizes, Device device, int64_t heads = 1, int64_t group = 1) {
  const auto halves = [&](const Shape& shape, unsigned seed) {
    Array x = random_array(shape, seed, 0, 2.5);
    for (double& value : x.values) value = std::round(value) / 2;
    return to_tensor(x, sizes.dtype, device);
  };
  return {halves({heads, group, sizes.rows, sizes.depth}, 1), halves({heads, 1, sizes.length, sizes.depth}, 2),
          to_tensor(random_array({heads, 1, sizes.length, sizes.width}, 3), sizes.dtype, device)};
}

Tensor key_places(const Tensor& scores) { return arange(scores.size(-1), {}, scores.device()); }
Tensor query_places(const Tensor& scores) { return arange(scores.size(-2), {}, scores.device()).unsqueeze(1); }
Tensor softmax_where(const Tensor& visible, const Tensor& scores) { return where(visible, scores, -kInf).softmax(-1); }
Tensor plain_softmax(const Tensor& scores) { return scores.softmax(-1); }
Tensor causal_softmax(const Tensor& s) { return softmax_where(key_places(s) <= query_places(s), s); }

bool is_chained(const Explanation& plan) {
  return std::ranges::any_of(plan.kernels, [](const KernelInfo& kernel) { return kernel.layout.rank() == 4; });
}

/// Weights add up to about 1 and values are about 1, and each of them and the result is rounded once.
Tolerance two_roundings(DType dtype) {
  const double unit = dtype == DType::BFloat16 ? 0x1p-8 : dtype == DType::Float16 ? 0x1p-11 : 0x1p-20;
  return {unit, 2 * unit};
}

void check_chain(const Heads& heads, const Weigh& weigh, const std::optional<RegisterLayout>& layout = std::nullopt) {
  const Tensor result = layout ? pin(heads.chained(weigh), *layout) : heads.chained(weigh);
  CHECK(is_chained(explain(result)) == (result.device() == kCpu || is_half(result.dtype())));
  CHECK(matches(result, heads.expected(weigh), two_roundings(result.dtype())));
}

const std::vector<std::pair<std::string, Weigh>> kWeighings = {
    {"softmax", plain_softmax},
    {"causal", causal_softmax},
    {"window",
     [](const Tensor& s) {
       return softmax_where((key_places(s) <= query_places(s) + 70) & (query_places(s) - key_places(s) < -50), s);
     }},
    {"soft cap", [](const Tensor& s) { return causal_softmax(tanh(s / 3) * 3); }},
    {"bias",
     [](const Tensor& s) {
       return (s + to_tensor(random_array({s.size(-2), s.size(-1)}, 4), DType::Float32, s.device())).softmax(-1);
     }},
    {"sigmoid", [](const Tensor& s) { return where(key_places(s) < query_places(s), sigmoid(s - 4), 0); }},
    {"sink",
     [](const Tensor& s) {
       const Tensor most = maximum(s.amax(-1, true), 3);
       const Tensor weights = exp(s - most);
       return weights / (weights.sum(-1, true) + exp(3 - most));
     }},
    {"joined sink",
     [](const Tensor& s) {
       return pad(s, {1, 2}, 3).softmax(-1).narrow(-1, 1, s.size(-1));
     }},
    {"scores far from 0",
     [](const Tensor& s) { return causal_softmax(s * (query_places(s) % 3 + 1) * 0x1p6 + 0x1p20); }},
    {"mask before a division",
     [](const Tensor& s) { return (where(key_places(s) > query_places(s), kInf, s) / -3).softmax(-1); }},
    {"dropout",
     [](const Tensor& s) {
       return causal_softmax(s) * ((query_places(s) + key_places(s)) % 5 != 0).to(s.dtype()) * 1.25;
     }},
    {"rows of -inf", [](const Tensor& s) { return softmax_where(key_places(s) < query_places(s) - 20, s); }},
    {"rows of the least number",
     [](const Tensor& s) { return where(key_places(s) < query_places(s) - 20, s, -FLT_MAX).softmax(-1); }},
};

TEST_CASE("chain: no scores are stored, whatever lies between the products") {
  const Shape shape = {4, 8, 1024, 64};
  const Heads heads = {stand_in(shape, DType::BFloat16), stand_in(shape, DType::BFloat16),
                       stand_in(shape, DType::BFloat16)};
  for (const auto& weighing : kWeighings) {
    INFO(weighing.first);
    const Explanation plan = explain(heads.chained(weighing.second));
    CHECK(plan.kernels.size() == 1);
    CHECK(plan.temporary_bytes == 0);
  }
  const Tensor result = heads.chained(plain_softmax);
  CHECK(explain(result + 1, result * 2).kernels.size() == 1);
}

DEVICE_TEST("chain: masks, biases, caps and other weights give the answers of separate kernels") {
  const Heads heads = random_heads({37, 150, 16, 24}, device);
  // Each costs a CPU a run of the C compiler.
  for (size_t i = 0; i < kWeighings.size(); i += device == kCpu ? 2 : 1) {
    INFO(kWeighings[i].first);
    check_chain(heads, kWeighings[i].second);
  }
}

DEVICE_TEST("chain: any sizes and strides, grouped heads and computed factors") {
  check_chain(random_heads({70, 70, 40, 72, DType::Float16}, device, 2), causal_softmax);
  check_chain(random_heads({16, 256, 256, 256}, device), plain_softmax);
  check_chain(random_heads({9, 68, 20, 18}, device, 2, 3), causal_softmax);
  if (device != kCpu) check_chain(random_heads({1, 50, 16, 16}, device, 3), plain_softmax);

  Heads turned = random_heads({40, 72, 32, 32}, device);
  for (Tensor* x : {&turned.queries, &turned.keys, &turned.values})
    *x = x->to(kSim).transpose(-1, -2).contiguous().realize().to(device).transpose(-1, -2);
  check_chain(turned, causal_softmax);
  Heads computed = random_heads({40, 72, 32, 32}, device);
  for (Tensor* x : {&computed.queries, &computed.keys, &computed.values}) *x = *x + 0.5;
  check_chain(computed, causal_softmax);
}

DEVICE_TEST("chain: every layout gives them") {
  const Heads heads = random_heads({70, 100, 32, 32}, device);
  const KernelInfo kernel = explain(heads.chained(causal_softmax)).kernels[0];
  CHECK(kernel.alternatives.size() >= 3);
  for (size_t i = 0; i < (device == kCpu ? 1 : kernel.alternatives.size()); ++i)
    check_chain(heads, causal_softmax, kernel.alternatives[i]);
  const int64_t warps = device == kCpu ? 4 : 2;  // A CPU's tile has a row for each lane, and there may be 16.
  check_chain(heads, causal_softmax,
              kernel.layout.with(0, Level::Warp, warps).with(1, Level::Register, 4).with(1, Level::Grid, 3));
  CHECK_REFUSED(
      pin(heads.chained(causal_softmax), kernel.layout.with(3, Level::Register, 1).with(3, Level::Warp, 1)).realize(),
      "pin: the layout");
}

void check_pipelined_chain(const Heads& heads, const Weigh& weigh,
                           const std::optional<RegisterLayout>& layout = std::nullopt) {
  const Tensor result = layout ? pin(heads.chained(weigh), *layout) : heads.chained(weigh);
  CHECK(contains(explain(result).kernels.at(0).source, "wgmma"));
  check_chain(heads, weigh, layout);
}

PIPELINE_TEST("chain: a pipeline takes any weights") {
  const Heads heads = random_heads({140, 520, 128, 64}, device);
  for (const auto& weighing : kWeighings) {
    INFO(weighing.first);
    check_pipelined_chain(heads, weighing.second);
  }
}

PIPELINE_TEST("chain: a pipeline takes any head, and any factor transposed") {
  for (const int64_t width : {40, 80, 112})
    check_pipelined_chain(random_heads({70, 264, 168 - width, width, DType::Float16}, device, 2), causal_softmax);
  check_pipelined_chain(random_heads({24, 256, 64, 64}, device, 2, 3), causal_softmax);

  Heads turned = random_heads({72, 264, 64, 72}, device);
  for (Tensor* x : {&turned.queries, &turned.keys, &turned.values})
    *x = x->to(kSim).transpose(-1, -2).contiguous().realize().to(device).transpose(-1, -2);
  check_pipelined_chain(turned, causal_softmax);
}

PIPELINE_TEST("chain: a pipeline's two products may be of one instruction, on whole tiles") {
  for (const int64_t head : {64, 128, 256}) {
    const Heads heads = random_heads({128, 256, head, head}, device);
    const RegisterLayout chosen = explain(heads.chained(plain_softmax)).kernels.at(0).layout;
    check_pipelined_chain(heads, plain_softmax,
                          chosen.with(0, Level::Warp, head == 64 ? 4 : 8)
                              .with(1, Level::Register, head == 128 ? 16 : 8)
                              .with(1, Level::Grid, 1));
  }
}

PIPELINE_TEST("chain: every pipelined layout gives the same answers, whatever its bounds leave") {
  const Heads heads = random_heads({200, 1100, 64, 64}, device);
  const Weigh window = [](const Tensor& s) {
    const Tensor last = (query_places(s) * 8 - 600).realize();
    return softmax_where((key_places(s) <= last) & (key_places(s) > last - 300), s);
  };
  const RegisterLayout chosen = explain(heads.chained(window)).kernels.at(0).layout;
  for (const auto& [warps, registers, parts] : {std::array{4, 8, 1}, {4, 16, 3}, {8, 8, 2}, {8, 16, 1}}) {
    check_pipelined_chain(
        heads, window,
        chosen.with(0, Level::Warp, warps).with(1, Level::Register, registers).with(1, Level::Grid, parts));
  }
}

PIPELINE_TEST("chain: of three warpgroups, those without rows are in the block that the mask leaves shortest") {
  for (const int64_t rows : {200, 300, 384}) {
    const Heads heads = random_heads({rows, 512, 64, 64}, device);
    const RegisterLayout chosen = explain(heads.chained(causal_softmax)).kernels.at(0).layout;
    check_pipelined_chain(heads, causal_softmax, chosen.with(0, Level::Warp, 12).with(1, Level::Grid, 1));
  }
}

DEVICE_TEST("chain: scores that are divided by a number are those of separate kernels") {
  const Heads heads = random_heads({64, 64, 16, 16}, device);
  for (const double divisor : {3.0, -11.3137, 0.25, 1e-15, 1e15, 1e-36, 3e38}) {
    INFO("divisor ", divisor);
    const Tensor scores = heads.products().to(DType::Float32) / divisor;
    const Tensor most = scores.amax(-1, true);
    const Tensor result = matmul(exp(scores - most).to(DType::BFloat16), heads.values);
    CHECK(is_chained(explain(result, most)));
    realize(result, most);
    const Tensor stored = heads.products().realize();
    CHECK(holds(most, (stored.to(DType::Float32) / divisor).amax(-1).to_vector<double>()));
  }
}

TEST_CASE("chain: a hundred lengths share a few kernels") {
  for (const int64_t head : {64, 128}) {
    std::set<std::string> sources;
    for (int64_t length = 256; length < 4256; length += length < 3000 ? 37 : 48) {
      const Shape shape = {2, 16, length, head};
      const Heads heads = {stand_in(shape, DType::BFloat16), stand_in(shape, DType::BFloat16),
                           stand_in(shape, DType::BFloat16)};
      for (const KernelInfo& kernel : explain(heads.chained(causal_softmax)).kernels) sources.insert(kernel.source);
    }
    CHECK(sources.size() <= 6);
  }
}

DEVICE_TEST("chain: few rows are split over their elements") {
  const Heads heads = random_heads({5, 1100, 16, 24}, device, 2);
  const Explanation plan = explain(heads.chained(plain_softmax));
  REQUIRE(plan.kernels.size() == 2);
  CHECK(plan.kernels[0].layout.extent(1, Level::Grid) > 1);
  check_chain(heads, plain_softmax);

  // Further outputs: the statistics that a backward pass saves, and one that waits for no reduction.
  const Tensor scores = heads.scores();
  const Tensor most = scores.amax(-1, true);
  const Tensor weights = exp(scores - most);
  const Tensor total = weights.sum(-1, true);
  const Tensor result = matmul(weights.to(DType::BFloat16), heads.values).to(DType::Float32) / total;
  const Tensor ones = heads.values.narrow(2, 0, 5).to(DType::Float32) * 0 + 1;
  const Tensor gated = result * ones;
  CHECK(explain(gated, ones, most, total).kernels.size() == 2);
  realize(gated, ones, most, total);
  CHECK(matches(gated, heads.expected(plain_softmax), two_roundings(DType::BFloat16)));
  CHECK(holds(ones, Values(ones.numel(), 1)));
  CHECK(matches(most + log(total), to_array(heads.scores().logsumexp(-1, true)), {1e-6}));
}

/// A weight of 0 times NaN is NaN, so values that are NaN show which tiles are read.
DEVICE_TEST("chain: tiles that a bound masks are not read") {
  constexpr int64_t kKeys = 400;
  constexpr int64_t kTile = 128;  // The longest on any device.
  const auto check = [&](const Heads& heads, int64_t first, int64_t end, const Weigh& weigh) {
    Array values = to_array(heads.values);
    for (int64_t i = 0; i < std::ssize(values.values); ++i) {
      const int64_t tile = i / heads.values.size(-1) % kKeys / kTile;
      if (tile < first / kTile || tile * kTile >= end) values.values[i] = kNan;
    }
    const Heads spoiled = {heads.queries, heads.keys, to_tensor(values, DType::BFloat16, device)};
    CHECK(matches(spoiled.chained(weigh), heads.expected(weigh), two_roundings(DType::BFloat16)));
  };
  const Heads prompt = random_heads({129, kKeys, 16, 16}, device);
  check(prompt, 0, 129, causal_softmax);
  check(prompt, 0, 128,
        [](const Tensor& s) { return s.masked_fill(query_places(s) <= key_places(s), -kInf).softmax(-1); });
  check(prompt, 191, 385, [](const Tensor& s) {
    return softmax_where((key_places(s) <= query_places(s) + 256) & (query_places(s) - key_places(s) < -190), s);
  });

  const Heads step = random_heads({1, kKeys, 16, 16}, device, 2, 6);
  for (const int64_t position : {-1, 127, 128, 200, 1000}) {
    INFO("position ", position);
    check(step, 0, position + 1, [&](const Tensor& s) { return softmax_where(key_places(s) <= position, s); });
    check(step, position - 70, position + 1, [&](const Tensor& s) {
      const Tensor own =
          tensor(std::vector<int64_t>{position, position - 1}, DType::Int64, s.device()).view({2, 1, 1, 1});
      return softmax_where((key_places(s) <= own) & (key_places(s) > own - 70), s);
    });
  }
  const int64_t farthest = std::numeric_limits<int64_t>::max();
  check(step, 0, kKeys, [&](const Tensor& s) {
    return softmax_where((key_places(s) <= farthest) & (key_places(s) > -farthest - 1), s);
  });
  // Neither comparison hides a key by itself.
  check(step, 0, kKeys, [&](const Tensor& s) { return softmax_where((key_places(s) < 4) | (key_places(s) > 350), s); });
}

DEVICE_TEST("chain: pages that a bound masks are not read, but their numbers are checked") {
  constexpr int64_t kPage = 16;
  constexpr int64_t kPages = 150;
  constexpr int64_t kUsed = 256;
  const Weigh in_use = [](const Tensor& s) { return softmax_where(key_places(s) < kUsed - 5, s); };
  for (const int64_t rows : {6, 70}) {
    const Heads pool = random_heads({rows, kPages * kPage, 16, 16}, device, 2);
    const auto paged = [&](const Heads& heads, const std::vector<int64_t>& table) {
      const auto gather = [&](const Tensor& x) {
        return x.view({2, 1, kPages, kPage, 16}).index_select(2, tensor(table, DType::Int64, device)).flatten(2, 3);
      };
      return Heads{heads.queries, gather(heads.keys), gather(heads.values)};
    };
    std::vector<int64_t> table(kPages);
    std::iota(table.rbegin(), table.rend(), 0);
    Heads spoiled = pool;
    const Tensor is_used = arange(kPages * kPage, {}, device).unsqueeze(1) >= kPages * kPage - kUsed;
    spoiled.values = where(is_used, pool.values, kNan).realize();
    CHECK(matches(paged(spoiled, table).chained(in_use), paged(pool, table).expected(in_use),
                  two_roundings(DType::BFloat16)));
    for (const int64_t bad : {int64_t{0}, int64_t{70}, kPages - 1}) {
      INFO(rows, " rows, and a bad number at ", bad);
      const int64_t good = std::exchange(table[bad], kPages);
      CHECK_THROWS_AS((void)paged(pool, table).chained(in_use).to_vector<float>(), IndexError);
      table[bad] = good;
    }
  }
}

DEVICE_TEST("chain: rows that are joined to a product's are reduced and gathered from in pieces") {
  constexpr int64_t kRowsOfHead = 80;
  const Heads heads = random_heads({kRowsOfHead, 200, 16, 16}, device);
  const Tensor extra = to_tensor(random_array({1, 1, kRowsOfHead, 3}, 5, 0, 8), DType::Float32, device);
  const Tensor labels = (arange(kRowsOfHead, {}, device) * 5 % 204).view({1, 1, kRowsOfHead, 1}).realize();
  const auto results = [&](const Tensor& scores) {
    const Tensor all = cat({extra.narrow(-1, 0, 1), scores, extra}, -1) * 2;
    return Tensors{all.logsumexp(-1, true) - all.gather(-1, labels), all.argmax(-1), all.narrow(-1, 202, 2) + 1};
  };
  const Tensors fused = results(heads.scores());
  CHECK(explain(fused).temporary_bytes < bytes_of(heads.products()) / 2);
  realize(fused);
  const Tensors plain = results(heads.scores().realize());
  for (size_t i = 0; i < fused.size(); ++i) CHECK(matches(fused[i], to_array(plain[i]), {1e-6, 1e-5}));

  const auto first_column = [](const Tensor& s) {
    return where(arange(201, {}, s.device()) <= arange(1, {}, s.device()), pad(s, {0, 1}), 0).sum(-1);
  };
  CHECK(holds(first_column(heads.scores()), heads.scores().select(-1, 0).to_vector<double>()));

  const Tensor whole = cat({heads.scores(), extra}, -1);
  CHECK(explain(whole.softmax(-1)).kernels.size() == 2);
  CHECK(matches(whole.narrow(-1, 190, 12).sum(-1), to_array(whole.clone().realize().narrow(-1, 190, 12).sum(-1)),
                {1e-6, 1e-5}));
}

DEVICE_TEST("chain: a mean of the greatest values does not overflow") {
  Heads heads = random_heads({16, 64, 16, 16}, device);
  heads.queries = to_tensor(random_array(heads.queries.shape(), 0, 0, 0x1p-10), DType::BFloat16, device);
  heads.values = to_tensor(random_array(heads.values.shape(), 0, 0x1p126, 0x1p120), DType::BFloat16, device);
  check_chain(heads, plain_softmax);
}

DEVICE_TEST("chain: the least weights count beside the greatest values") {
  constexpr int64_t kKeys = 192;
  Heads heads = random_heads({16, kKeys, 16, 16}, device);
  for (const int64_t faint : {0, 100, 191}) {
    INFO("the key with a weight of 2^-123 is ", faint);
    const Tensor place = arange(kKeys, {}, device).unsqueeze(1);
    heads.values = where(place == faint, 0x1p123, zeros_like(heads.values)).realize();
    check_chain(heads, [&](const Tensor& s) {
      return where(key_places(s) == 70, 0, where(key_places(s) == faint, s * 0 - 85, -kInf)).softmax(-1);
    });
  }
}

DEVICE_TEST("chain: float32 has the same answers") {
  check_chain(random_heads({20, 70, 16, 16, DType::Float32}, device), causal_softmax);
}

TEST_CASE("chain: weights that are stored or batch-invariant keep their own kernels") {
  const Heads heads = random_heads({64, 64, 16, 16}, kSim);
  const Tensor weights = heads.scores().softmax(-1).to(DType::BFloat16);
  CHECK(!is_chained(explain(matmul(weights, heads.values), weights)));
  const BatchInvariant guard;
  CHECK(!is_chained(explain(heads.chained(plain_softmax))));
}

DEVICE_TEST("chain: scaled_dot_product_attention") {
  const Heads heads = random_heads({20, 70, 16, 16, DType::Float16}, device, 2, 2);
  const Weigh visible = [](const Tensor& s) { return key_places(s) < query_places(s) * 3; };
  const Tensor result =
      scaled_dot_product_attention(heads.queries.flatten(0, 1), heads.keys.squeeze(1), heads.values.squeeze(1),
                                   {.attn_mask = visible(heads.scores()), .enable_gqa = true});
  CHECK(is_chained(explain(result)));
  const Weigh zeros_in_first_row = [&](const Tensor& s) { return where(visible(s), softmax_where(visible(s), s), 0); };
  CHECK(holds(result, heads.expected(zeros_in_first_row).values, two_roundings(DType::Float16)));
  CHECK_REFUSED(scaled_dot_product_attention(heads.queries, heads.keys, heads.queries), "each must have a value");
}

}  // namespace
}  // namespace onepass::testing
