// Kernels with reductions along more than one axis: their traffic, and that their answers are those of separate
// kernels.

#include <absl/strings/str_cat.h>

#include "device/cuda/nvrtc.h"
#include "tests/support/plans.h"

namespace onepass::testing {
namespace {

constexpr bool kKept = true;
constexpr DType kBrain = DType::BFloat16;

/// Ends a kernel in the program that is compared with, and is nothing in the one that is tested.
using Cut = Tensor (*)(const Tensor&);
Tensor unchanged(const Tensor& x) { return x; }
Tensor stored(const Tensor& x) { return x.clone().realize(); }

/// Whole numbers, whose sums of products are exact in any order.
Tensor small_numbers(const Shape& shape, DType dtype, Device device, unsigned seed) {
  Array x = random_array(shape, seed);
  for (double& value : x.values) value = std::round(value);
  return to_tensor(x, dtype, device);
}

Verdict agree(const Tensors& results, const Tensors& expected) {
  realize(results);
  for (size_t i = 0; i < results.size(); ++i) {
    if (Verdict verdict = matches(results[i], to_array(expected[i].realize()), {1e-4, 1e-4}); !verdict) return verdict;
  }
  return {};
}

int64_t bytes_written(const Explanation& plan) {
  int64_t total = 0;
  for (const KernelInfo& kernel : plan.kernels) total += kernel.bytes_written;
  return total;
}

// Reductions of all pairs.

Tensor distances(const Tensor& x, const Tensor& y) { return -square(x.unsqueeze(-2) - y.unsqueeze(-3)).sum(-1); }
Tensor scores(const Tensor& x, const Tensor& y) { return matmul(x, y.transpose(-1, -2)).to(DType::Float32); }
Tensor farthest(const Tensor& x, const Tensor& y) {
  return abs(x.unsqueeze(-2) - y.unsqueeze(-3)).amax(-1).to(DType::Float32);
}

Tensor farthest_axis(const Tensor& x, const Tensor& y) {
  return abs(x.unsqueeze(-2) - y.unsqueeze(-3)).argmax(-1).to(DType::Float32);
}
Tensor any_equal(const Tensor& x, const Tensor& y) {
  return (x.unsqueeze(-2) == y.unsqueeze(-3)).any(-1).to(DType::Float32);
}

const Reducer& greatest_two() {
  static const Reducer reducer("greatest_two", {-kInf, -kInf}, [](const Tensors& a, const Tensors& b) -> Tensors {
    return {maximum(a[0], b[0]), maximum(minimum(a[0], b[0]), maximum(a[1], b[1]))};
  });
  return reducer;
}

/// It does not commute.
const Reducer& last_nonzero() {
  static const Reducer reducer("last_nonzero", {0}, [](const Tensors& a, const Tensors& b) -> Tensors {
    return {where(b[0] != 0, b[0], a[0])};
  });
  return reducer;
}

using Outer = Tensors (*)(const Tensor& pairs);
const std::vector<std::pair<const char*, Outer>> kOuters = {
    {"logsumexp", [](const Tensor& s) -> Tensors { return {s.logsumexp(-1)}; }},
    {"argmin and var",
     [](const Tensor& s) -> Tensors {
       return {s.argmin(-1), s.var(-1)};
     }},
    {"down the columns", [](const Tensor& s) -> Tensors { return {s.amax(-2)}; }},
    {"a user's",
     [](const Tensor& s) {
       return reduce({s, full_like(s, -kInf)}, greatest_two(), {.dim = -1});
     }},
    {"a user's, in order", [](const Tensor& s) { return reduce({s}, last_nonzero(), {.dim = -1}); }},
    {"cross entropy",
     [](const Tensor& s) -> Tensors {
       Shape shape = s.shape();
       shape.back() = 1;
       const Tensor labels = (arange(s.numel() / s.size(-1), {}, s.device()) * 7 % s.size(-1)).reshape(shape);
       return {-s.log_softmax(-1).gather(-1, labels).mean()};
     }},
};

struct AllPairs {
  const char* name;
  Tensor (*inner)(const Tensor&, const Tensor&);
  DType dtype;
  int64_t depth;
};
const std::vector<AllPairs> kAllPairs = {{"near distances", distances, DType::Float32, 3},
                                         {"deep distances", distances, DType::Float32, 17},
                                         {"greatest differences", farthest, kBrain, 11},
                                         {"16-bit products", scores, kBrain, 40},
                                         {"float32 products", scores, DType::Float32, 21}};

TEST_CASE("several axes: nothing the size of all pairs is stored, whatever the combiners") {
  constexpr int64_t kPoints = 8192;
  constexpr int64_t kCentres = 16384;
  for (const auto& [inner_name, inner, dtype, depth] : kAllPairs) {
    const Tensor pairs = inner(stand_in({kPoints, depth}, dtype), stand_in({kCentres, depth}, dtype));
    for (const auto& [outer_name, outer] : kOuters) {
      const std::string what = absl::StrCat(outer_name, " of ", inner_name);
      INFO(what);
      const Explanation plan = explain(outer(pairs));
      CHECK(bytes_written(plan) < kPoints * kCentres / 10);
      CHECK(plan.temporary_bytes < bytes_written(plan));
      CHECK(std::ranges::max(plan.kernels, {}, &KernelInfo::operations).operations >= 2 * kPoints * kCentres * depth);
    }
  }
}

DEVICE_TEST("several axes: nor is it stored for reductions along both of its axes") {
  const Tensor x = small_numbers({130, 3}, DType::Float32, device, 1);
  const Tensor y = small_numbers({530, 3}, DType::Float32, device, 2);
  const auto check = [&](const Tensor& pairs, Outer outer) {
    CHECK(bytes_written(explain(outer(pairs))) < bytes_of(pairs) / 10);
    CHECK(agree(outer(pairs), outer(stored(pairs))));
  };
  const Outer totals = [](const Tensor& s) -> Tensors { return {tanh(s).mean(), s.var(), s.argmin()}; };
  check(distances(x, y), totals);
  check(scores(x.repeat({1, 8}).realize(), y.repeat({1, 8}).realize()), totals);
  check(distances(x, y), [](const Tensor& s) { return reduce({s}, last_nonzero()); });
  check(distances(x, y), [](const Tensor& s) -> Tensors { return {s.amax(0).mean() + s.amax(1).mean()}; });
  check(distances(x, y), [](const Tensor& s) -> Tensors { return {s.logsumexp(Axes{0, 1})}; });
}

HARDWARE_TEST("several axes: states that shared memory cannot stage are not stored for all pairs either") {
  for (const auto inner : {farthest_axis, any_equal}) {
    const Tensor x = small_numbers({130, 40}, DType::Float32, device, 1);
    const Tensor y = small_numbers({530, 40}, DType::Float32, device, 2);
    CHECK(bytes_written(explain(inner(x, y).sum(-1))) < x.size(0) * y.size(0) / 4);
    CHECK(agree({inner(x, y).sum(-1)}, {stored(inner(x, y)).sum(-1)}));
  }
}

TEST_CASE("several axes: logits are stored at most once, and rounded") {
  const Tensor logits = matmul(stand_in({4, 512, 256}, kBrain), stand_in({256, 32000}, kBrain));
  const Tensor labels = stand_in({4, 512, 1}, DType::Int64);
  const Tensor log_p = logits.to(DType::Float32).log_softmax(-1);
  const int64_t once = bytes_of(logits) * 11 / 10;
  CHECK(bytes_written(explain(logits, log_p.gather(-1, labels))) < once);
  CHECK(bytes_written(explain(log_p.gather(-1, labels) + log_p.mean(-1, kKept))) < once);
  CHECK(bytes_read(explain(logits, logits.gather(-1, labels))) < once / 2);
  const Tensor shifted = logits.slice(1, 0, -1).to(DType::Float32).contiguous().reshape({-1, 32000});
  CHECK(bytes_written(explain(shifted.log_softmax(-1).gather(-1, labels.slice(1, 1).reshape({-1, 1})))) < once / 10);
}

TEST_CASE("several axes: a second product does not make a block larger") {
  const Tensor x = stand_in({4096, 1024}, kBrain);
  const auto product = [&] { return matmul(x, stand_in({1024, 4096}, kBrain)); };
  const auto warps = [](const Tensor& y) {
    const Explanation plan = explain(y);
    REQUIRE(plan.kernels.size() == 1);
    return plan.kernels[0].layout.extent(0, Level::Warp) * plan.kernels[0].layout.extent(1, Level::Warp);
  };
  CHECK(warps(product() * product()) == warps(product()));
}

TEST_CASE("several axes: short groups of a deep product share its tiles") {
  const Tensor product = matmul(stand_in({4096, 1024}, kBrain), stand_in({1024, 4096}, kBrain));
  const RegisterLayout alone = explain(product).kernels[0].layout;
  for (const int64_t group : {2, 8, 32})
    CHECK(explain(product.reshape({4096, -1, group}).amax(2)).kernels[0].layout == alone);
  CHECK(explain(product.reshape({4096, -1, 256}).amax(2)).kernels.size() == 1);
}

DEVICE_TEST("several axes: a reduction of all pairs agrees with two kernels") {
  size_t first = device == kCpu ? 1 : 0;  // Each device takes every other combination.
  for (const auto& [inner_name, inner, dtype, depth] : kAllPairs) {
    const Tensor x = small_numbers({2, 17, depth}, dtype, device, 1);
    const Tensor y = small_numbers({2, 530, depth}, dtype, device, 2);
    const Tensor pairs = stored(inner(x, y));
    for (size_t i = first++ % 2; i < kOuters.size(); i += 2) {
      const auto& [outer_name, outer] = kOuters[i];
      const std::string what = absl::StrCat(outer_name, " of ", inner_name);
      INFO(what);
      CHECK(bytes_written(explain(outer(inner(x, y)))) < bytes_of(pairs) / 4);
      CHECK(agree(outer(inner(x, y)), outer(pairs)));
    }
  }
}

DEVICE_TEST("several axes: so does each runner-up among the layouts") {
  for (const auto& [name, inner, dtype, depth] : {kAllPairs[0], kAllPairs[3]}) {
    const Tensor x = small_numbers({40, depth}, dtype, device, 1);
    const Tensor y = small_numbers({150, depth}, dtype, device, 2);
    const Tensor expected = stored(inner(x, y)).logsumexp(-1);
    const std::vector<RegisterLayout> layouts = explain(inner(x, y).logsumexp(-1)).kernels.at(0).alternatives;
    CHECK(!layouts.empty());
    for (const RegisterLayout& layout : layouts) {
      const std::string what = absl::StrCat(name, " in ", layout.str());
      INFO(what);
      CHECK(agree({pin(inner(x, y).logsumexp(-1), layout)}, {expected}));
    }
  }
}

DEVICE_TEST("several axes: shallow pairs are computed again for a softmax or a scan, rather than stored") {
  const Tensor x = small_numbers({19, 2}, DType::Float32, device, 1);
  const Tensor y = small_numbers({3001, 2}, DType::Float32, device, 2);
  for (const Outer outer : {+[](const Tensor& s) -> Tensors { return {s.softmax(-1)}; },
                            +[](const Tensor& s) -> Tensors { return {s.cumsum(-1)}; }}) {
    CHECK(explain(outer(distances(x, y))).kernels.size() == 1);
    CHECK(agree(outer(distances(x, y)), outer(stored(distances(x, y)))));
  }
}

DEVICE_TEST("several axes: the greatest score of each document, with documents that end inside a tile") {
  const Tensor queries = small_numbers({3 * 8, 32}, kBrain, device, 1);
  const Tensor documents = small_numbers({5 * 75, 32}, kBrain, device, 2);
  const auto program = [&](Cut cut) -> Tensors {
    return {cut(scores(queries, documents)).reshape({3, 8, 5, 75}).amax(-1).sum(1)};
  };
  CHECK(bytes_written(explain(program(unchanged))) < 24 * 375 / 4);
  CHECK(agree(program(unchanged), program(stored)));
}

DEVICE_TEST("several axes: two products share a kernel") {
  for (const DType dtype : {kBrain, DType::Float32}) {
    const Tensor x = small_numbers({40, 48}, dtype, device, 1);
    const Tensor gate = small_numbers({72, 48}, dtype, device, 2);
    const Tensor up = small_numbers({72, 48}, dtype, device, 3);
    for (const Tensor& gated : {x, x * 2}) {
      const auto program = [&](Cut cut) -> Tensors { return {sigmoid(cut(scores(gated, gate))) * cut(scores(x, up))}; };
      CHECK(explain(program(unchanged)).kernels.size() == 1);
      CHECK(agree(program(unchanged), program(stored)));
    }
  }
}

// Reductions along the rows and down the columns.

using Crossing = Tensors (*)(const Tensor& x, const Tensor& g, const Tensor& weight, Cut cut);

Tensors norm_gradients(const Tensor& x, const Tensor& g, const Tensor& weight, Cut cut, bool centres) {
  const Tensors leaves = {x.detach().requires_grad_(), weight.detach().requires_grad_(),
                          weight.detach().requires_grad_()};
  const Tensor wide = leaves[0].to(DType::Float32);
  const Tensor centred = centres ? wide - wide.mean(-1, kKept) : wide;
  const Tensor normed = centred * rsqrt(square(centred).mean(-1, kKept) + 1e-5);
  Tensors gradients = grad(((normed * leaves[1] + leaves[2]) * g).sum(), leaves);
  for (Tensor& gradient : gradients) gradient = cut(gradient);
  return gradients;
}

const std::vector<std::pair<const char*, Crossing>> kCrossings = {
    {"maxima",
     [](const Tensor& x, const Tensor& g, const Tensor&, Cut cut) -> Tensors {
       return {cut(abs(x * g).amax(1)), abs(x * g).amax(0)};
     }},
    {"tuples",
     [](const Tensor& x, const Tensor& g, const Tensor&, Cut cut) -> Tensors {
       return {cut((x + g).softmax(1)), (x + g).argmax(0), x.var(0), (x > g).any(0)};
     }},
    {"totals of what rows have scaled",
     [](const Tensor& x, const Tensor& g, const Tensor&, Cut cut) -> Tensors {
       const Tensor scaled = cut(g * (x * g).mean(1, kKept));
       return {scaled, scaled.sum(0)};
     }},
    {"rms norm",
     [](const Tensor& x, const Tensor& g, const Tensor& w, Cut cut) { return norm_gradients(x, g, w, cut, false); }},
    {"layer norm",
     [](const Tensor& x, const Tensor& g, const Tensor& w, Cut cut) { return norm_gradients(x, g, w, cut, true); }},
};

TEST_CASE("several axes: totals of rows and of columns read their inputs once") {
  for (const Shape& shape :
       {Shape{16384, 4096}, Shape{262144, 128}, Shape{65536, 768}, Shape{8192, 5001}, Shape{8192, 12288}}) {
    const Tensor x = stand_in(shape, kBrain);
    const Tensor g = stand_in(shape, kBrain);
    for (const auto& [name, program] : kCrossings) {
      const std::string what = absl::StrCat(name, " of ", shape[0], " x ", shape[1]);
      INFO(what);
      CHECK(bytes_read(explain(program(x, g, stand_in({shape[1]}, kBrain), unchanged))) < 2.25 * bytes_of(x));
    }
  }
}

DEVICE_TEST("several axes: totals of rows and of columns agree with separate kernels") {
  for (const Shape& shape : {Shape{301, 40}, Shape{37, 1031}, Shape{2, 3}}) {
    const Tensor x = to_tensor(random_array(shape, 1), DType::Float32, device);
    const Tensor g = to_tensor(random_array(shape, 2), DType::Float32, device);
    const Tensor weight = to_tensor(random_array({shape[1]}, 3), DType::Float32, device);
    for (const auto& [name, program] : kCrossings) {
      const std::string what = absl::StrCat(name, " of ", shape[0], " x ", shape[1]);
      INFO(what);
      CHECK(agree(program(x, g, weight, unchanged), program(x, g, weight, stored)));
    }
  }
}

DEVICE_TEST("several axes: each batch of rows may have totals of its own") {
  const Tensor x = to_tensor(random_array({3, 50, 72}, 1), DType::Float32, device);
  const Tensor g = to_tensor(random_array({3, 50, 72}, 2), DType::Float32, device);
  const Tensor scale = to_tensor(random_array({3, 1, 72}, 3), DType::Float32, device);
  CHECK(explain(norm_gradients(x, g, scale, unchanged, true)).kernels.size() == 2);
  CHECK(agree(norm_gradients(x, g, scale, unchanged, true), norm_gradients(x, g, scale, stored, true)));
}

DEVICE_TEST("several axes: totals of columns in pinned layouts") {
  const std::vector<const char*> layouts =
      device == kCpu ? std::vector{"[register 2, grid 3, loop 2][vector 4, register 2]",
                                   "[grid 50, loop 2][vector 8, register 32]"}
                     : std::vector{"[lane 4, register 2, warp 2, grid 3, loop 2][vector 4, lane 8, register 4, warp 2]",
                                   "[grid 40, loop 2][vector 2, lane 32, warp 2, cluster 2]",
                                   "[lane 16, warp 4, loop 2][vector 8, lane 2, register 7, warp 2]"};
  const Tensor x = to_tensor(random_array({75, 203}, 1), DType::Float32, device);
  const Tensors expected = {stored(x.softmax(1)), stored(x.softmax(1)).sum(0)};
  for (const char* text : layouts) {
    INFO(std::string(text));
    const RegisterLayout layout = RegisterLayout::parse(text);
    const Tensor p = x.softmax(1);
    const Tensors results = {pin(p, layout), pin(p.sum(0), layout)};
    CHECK(explain(results).kernels.size() == (layout.extent(0, Level::Grid) > 1 ? 2 : 1));
    CHECK(agree(results, expected));
  }
}

TEST_CASE("several axes: NVRTC compiles them" * doctest::skip(!cuda::nvrtc_available())) {
  const Tensor x = stand_in({4096, 1024}, kBrain);
  const Tensor points = stand_in({4096, 3});
  for (const Tensors& results : {kOuters.back().second(scores(x, x)), kOuters[0].second(distances(points, points)),
                                 kCrossings.back().second(x, x, x[0], unchanged)}) {
    for (const KernelInfo& kernel : explain(results).kernels) CHECK(!cuda::compile_cubin(kernel.source, 90).empty());
  }
}

}  // namespace
}  // namespace onepass::testing
