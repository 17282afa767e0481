// Every rung of the ladder, and every kind of edge, against float64.

#include <algorithm>
#include <set>

#include "device/cuda/nvrtc.h"
#include "device/runtime.h"
#include "tests/support/plans.h"

namespace onepass::testing {
namespace {

struct Case {
  const char* what;
  Shape shape;
  int64_t axis;
  const char* layout;
};

const std::vector<Case> kGpuCases = {
    {"a thread for each row", {70, 3}, 1, "[lane 32, warp 2][register 3]"},
    {"several rows in a thread", {150, 8}, 1, "[lane 32, register 4][vector 8]"},
    {"several rows in a warp", {9, 128}, 1, "[lane 4, warp 2][vector 8, lane 8, register 2]"},
    {"a warp for each row", {5, 1000}, 1, "[warp 4][vector 8, lane 32, register 4]"},
    {"three warps", {3, 1400}, 1, "[warp 2][vector 8, lane 32, register 2, warp 3]"},
    {"more warps than lanes", {17, 96}, 1, "[lane 16][vector 4, lane 2, register 2, warp 6]"},
    {"a cluster", {3, 4000}, 1, "[][vector 8, lane 32, register 2, warp 2, cluster 4]"},
    {"a loop", {3, 5000}, 1, "[][vector 8, lane 32, register 2, warp 2]"},
    {"a loop over a cluster", {2, 9000}, 1, "[][vector 4, lane 32, warp 2, cluster 8]"},
    {"the grid", {2, 3000}, 1, "[][vector 8, lane 32, warp 2, grid 6]"},
    {"a loop over the grid", {1, 30000}, 1, "[][vector 4, lane 32, grid 40]"},
    {"odd rows", {9, 1031}, 1, "[warp 2][vector 8, lane 32, register 4]"},
    {"odd rows in few lanes", {19, 77}, 1, "[lane 8][vector 8, lane 4, register 3]"},
    {"odd rows shorter than a vector", {19, 5}, 1, "[lane 4][vector 8, lane 8]"},
    {"odd rows in a loop over a cluster", {5, 5003}, 1, "[][vector 8, lane 32, warp 2, cluster 2]"},
    {"odd rows over the grid", {3, 5003}, 1, "[][vector 8, lane 32, warp 2, grid 3]"},
    {"resident columns", {21, 520}, 0, "[vector 8, lane 32, warp 2][register 21]"},
    {"columns in a loop", {300, 72}, 0, "[vector 8, lane 8][lane 4, register 2, warp 4]"},
    {"columns over a cluster", {250, 64}, 0, "[vector 4, lane 8][lane 4, register 4, warp 4, cluster 4]"},
    {"columns over the grid", {900, 40}, 0, "[vector 4, lane 8][lane 4, register 2, warp 2, grid 11]"},
    {"odd columns", {70, 37}, 0, "[vector 4, lane 8][lane 4, register 2, warp 2]"},
    {"three columns", {2000, 3}, 0, "[lane 4][lane 8, register 4, warp 4, grid 5]"},
    {"a middle axis", {3, 50, 24}, 1, "[vector 8, lane 4][lane 8, register 2, warp 2]"},
};

const std::vector<Case> kCpuCases = {
    {"whole vectors", {3, 64}, 1, "[][vector 16, register 4]"},
    {"a loop with a ragged end", {3, 203}, 1, "[register 2][vector 8, register 2]"},
    {"odd columns", {70, 37}, 0, "[vector 8][register 4]"},
    {"rows over the grid", {2, 3001}, 1, "[][vector 16, register 2, grid 5]"},
    {"columns over the grid", {300, 20}, 0, "[vector 8][register 2, grid 7]"},
    {"a row that fills half a tile", {3, 17}, 1, "[][vector 4, register 8]"},
    {"columns in lanes", {45, 70}, 0, "[vector 8, lane 4][register 2]"},
    {"columns in lanes over the grid", {61, 48}, 0, "[vector 4, lane 5][register 2, grid 3]"},
};

using Names = std::vector<std::string_view>;
/// Each list is realized together, as one kernel.
const std::vector<Names> kKernels = {{"sum", "var", "argmax", "amin", "any", "logsumexp"}, {"softmax"}, {"cumsum"}};

Tensors apply(const Names& names, const Tensor& x, const Shape& axes, const char* layout = nullptr) {
  Tensors results;
  for (const std::string_view name : names) {
    const Tensor result = call_operator(name, x, axes.size() == 1 ? Axes(axes[0]) : Axes(axes))[0];
    results.push_back(layout == nullptr ? result : pin(result, RegisterLayout::parse(layout)));
  }
  return results;
}

/// Half a unit of the output's last place, beside what float32 sums lose.
void check_against_float64(const Names& names, const Tensors& results, const Array& x, const Shape& axes) {
  realize(results);
  for (size_t i = 0; i < names.size(); ++i) {
    INFO(names[i]);
    const Array expected = reference(names[i], x, axes)[0];
    const double rounding = results[i].dtype() == DType::BFloat16  ? 0x1p-8
                            : results[i].dtype() == DType::Float16 ? 0x1p-11
                                                                   : 0;
    const bool sums = names[i] == "sum" || names[i] == "cumsum";
    double length = 1;
    for (const int64_t axis : axes) length *= static_cast<double>(x.shape[axis]);
    const Tolerance tolerance{rounding + 2e-5, sums ? 4e-6 * std::sqrt(length) : 0x1p-24};
    CHECK(matches(results[i], expected, is_float(results[i].dtype()) ? tolerance : Tolerance{}));
  }
}

DEVICE_TEST("layouts: each pinned layout gives float64's answers") {
  for (const Case& c : device == Device::cpu() ? kCpuCases : kGpuCases) {
    for (const DType dtype : {DType::BFloat16, DType::Float32}) {
      INFO(std::string(c.what), ", ", std::string(name_of(dtype)));
      const Tensor x = to_tensor(random_array(c.shape, 1), dtype, device);
      for (const Names& names : kKernels) {
        const Tensors results = apply(names, x, {c.axis}, c.layout);
        if (device == Device::cpu() && names[0] == "cumsum" &&
            std::string_view(c.layout).find("grid") != std::string_view::npos) {
          CHECK_REFUSED(realize(results), "a CPU cannot scan");
          continue;
        }
        CHECK(explain(results).kernels.size() == 1);
        check_against_float64(names, results, to_array(x), {c.axis});
      }
    }
  }
}

DEVICE_TEST("layouts: each takes the elements in order where that matters") {
  const Reducer hash("hash", {0, 1}, [](const Tensors& a, const Tensors& b) -> Tensors {
    return {a[0] * b[1] + b[0], a[1] * b[1]};
  });
  for (const Case& c : device == Device::cpu() ? kCpuCases : kGpuCases) {
    INFO(std::string(c.what));
    const Tensor x = counting(c.shape, device, DType::Int32);
    const Tensor result = reduce({x, full_like(x, 31)}, hash, {.dim = c.axis})[0];
    const Tensor pinned = pin(result, RegisterLayout::parse(c.layout));
    CHECK(explain(pinned).kernels.size() == 1);
    const std::vector<int64_t> rows = x.transpose(c.axis, -1).to_vector<int64_t>();
    std::vector<uint32_t> hashes(result.numel());
    for (size_t i = 0; i < rows.size(); ++i) {
      uint32_t& own = hashes[i / c.shape[c.axis]];
      own = own * 31 + static_cast<uint32_t>(rows[i]);
    }
    Values expected;
    for (const uint32_t value : hashes) expected.push_back(static_cast<int32_t>(value));
    CHECK(holds(pinned, expected));
  }
}

DEVICE_TEST("layouts: rows that take turns in memory are reduced by columns") {
  const int64_t scale = device == Device::cpu() ? 1 : 32;
  for (const auto& [shape, axes] :
       {std::pair<Shape, Shape>{{2, 1024 * scale, 16, 5}, {1, 3}}, {{24576 * scale * 2, 3}, {0}}}) {
    const Tensor x = to_tensor(random_array(shape, 3), DType::BFloat16, device);
    const Names names = {"var", "amin"};
    const Tensors results = apply(names, x, axes);
    CHECK(explain(results).kernels.size() == 2);
    const Tensor centred = x - x.amin(axes, true);
    CHECK(explain(centred).kernels.size() == 3);
    if (device == kSim) continue;
    check_against_float64(names, results, to_array(x), axes);
    CHECK(holds((centred - (x - x.amin(axes, true).realize())).abs().amax(), {0}));
  }
}

TEST_CASE("layouts: a result of the second pass over such rows is stored once") {
  const Device small = add_simulator({.multiprocessors = 1, .threads_per_block = 32, .threads_per_multiprocessor = 32});
  const auto spread = [](const Tensor& x) { return abs(x - x.amax(0)).sum(0) + x.amax(0); };
  const Tensor x = counting({300, 2}, small);
  CHECK(explain(spread(x)).kernels.size() == 3);
  CHECK(holds(spread(x), spread(x.to(kCpu)).to_vector<double>()));
}

TEST_CASE("layouts: a long row waits in shared memory, and is read once") {
  const Tensor x = stand_in({2048, 200000}, DType::BFloat16);
  const KernelInfo kernel = explain(x.softmax(1)).kernels.at(0);
  CHECK(kernel.layout.extent(1, Level::Loop) > 1);
  CHECK(kernel.bytes_read == bytes_of(x));
}

TEST_CASE("layouts: clusters down long columns leave each other the registers to run in one wave") {
  const Tensor x = stand_in({4096, 10240}, DType::BFloat16);
  const Explanation plan = explain(Tensors{var(x, 0), mean(square(x), 0)});
  REQUIRE(plan.kernels.size() == 1);
  CHECK(contains(plan.kernels[0].source, "__cluster_dims__(2, 1, 1) __launch_bounds__(256, 3)"));
}

TEST_CASE("layouts: NVRTC compiles each for sm_80 and sm_90" * doctest::skip(!cuda::nvrtc_available())) {
  for (size_t i = 0; i < kGpuCases.size(); ++i) {
    const Case& c = kGpuCases[i];
    INFO(std::string(c.what));
    const DType dtype = std::array{DType::BFloat16, DType::Float16, DType::Float32, DType::Float64}[i % 4];
    const Tensor x = empty(c.shape, dtype, Device::sim());
    const std::string source =
        explain(apply({"argmax", "softmax", "cumsum"}, x, {c.axis}, c.layout)).kernels.at(0).source;
    CHECK(!cuda::compile_cubin(source, 90).empty());
    if (RegisterLayout::parse(c.layout).extent(1, Level::Cluster) == 1) CHECK(!cuda::compile_cubin(source, 80).empty());
  }
}

struct Work {
  Shape shape;
  Shape axes;
};

/// Returns the levels that the chosen layouts spread rows over.
std::set<Level> check_chosen_layouts(const std::vector<Work>& works, Device device) {
  std::set<Level> used;
  for (size_t i = 0; i < works.size(); ++i) {
    const auto& [shape, axes] = works[i];
    const Tensor x =
        to_tensor(random_array(shape, 2), std::array{DType::BFloat16, DType::Float32, DType::Float16}[i % 3], device);
    const Array values = to_array(x);
    for (const Names& names : axes.size() == 1 ? kKernels : std::vector<Names>{{"sum", "var", "amin", "logsumexp"}}) {
      const Tensors results = apply(names, x, axes);
      const RegisterLayout layout = explain(results).kernels.at(0).layout;
      INFO("work ", i, " with ", layout.str());
      check_against_float64(names, results, values, axes);
      for (int level = 0; level < kLevelCount; ++level) {
        if (layout.extent(1, static_cast<Level>(level)) > 1) used.insert(static_cast<Level>(level));
      }
    }
  }
  return used;
}

TEST_CASE("layouts: a small GPU needs every level for small inputs") {
  const std::vector<Work> works = {{{300, 7}, {1}},   {{40, 264}, {1}},   {{3, 4099}, {1}},
                                   {{1, 90001}, {1}}, {{2, 8192}, {1}},   {{700, 96}, {0}},
                                   {{20001, 3}, {0}}, {{5, 21, 64}, {1}}, {{6, 5, 200}, {0, 2}}};
  DeviceLimits tiny{
      .multiprocessors = 4, .threads_per_block = 64, .threads_per_multiprocessor = 256, .blocks_per_cluster = 4};
  CHECK(check_chosen_layouts(works, add_simulator(tiny)).size() == kLevelCount);
  tiny.blocks_per_cluster = 1;
  CHECK(!check_chosen_layouts(works, add_simulator(tiny)).contains(Level::Cluster));
}

HARDWARE_TEST("layouts: large inputs give float64's answers") {
  const std::vector<Work> works = {{{200000, 8}, {1}},       {{9000, 130}, {1}}, {{300, 4096}, {1}},
                                   {{24, 50257}, {1}},       {{4, 262144}, {1}}, {{1, 5000003}, {1}},
                                   {{3000, 520}, {0}},       {{700001, 3}, {0}}, {{8, 21, 8192}, {1}},
                                   {{16, 24, 3136}, {0, 2}}, {{1000, 1001}, {0}}};
  CHECK(check_chosen_layouts(works, device).size() >= (device == Device::cpu() ? 4 : kLevelCount));
}

TEST_CASE("layouts: one that cannot work is refused with the reason") {
  const Tensor x = empty({300, 4096}, DType::Float32, Device::sim());
  const auto run = [&](const char* layout) { realize(pin(x.var(1), RegisterLayout::parse(layout))); };
  CHECK_REFUSED(run("[lane 32]"), "two axes");
  CHECK_REFUSED(run("[lane 2][lane 32]"), "multiply to 64");
  CHECK_REFUSED(run("[][lane 32, warp 64]"), "64 warps");
  CHECK_REFUSED(run("[][vector 3, lane 32]"), "not 3");
  CHECK_REFUSED(run("[vector 2][vector 2, lane 32]"), "an elementwise kernel");
  CHECK_REFUSED(run("[loop 2][lane 32]"), "rows cannot");
  CHECK_REFUSED(run("[][lane 32, register 9999]"), "9999 elements");
  CHECK_REFUSED(run("[][lane 32, cluster 32]"), "cluster has 32");
  CHECK_REFUSED(run("[][lane 32, cluster 2, grid 2]"), "but not both");
  CHECK_REFUSED(run("[][lane 32, grid 100]"), "all run at once");
  CHECK_REFUSED(run("[vector 16, lane 32][warp 32]"), "shared memory");
  CHECK_REFUSED(run("[][lanes 32]"), "lanes 32");
  CHECK_REFUSED(run("lane 32"), "write it like");
}

TEST_CASE("layouts: a RegisterTensor has no layout until one is given or inferred") {
  const RegisterLayout layout = RegisterLayout::parse("[warp 4][vector 8, lane 32]");
  const RegisterTensor loose = RegisterTensor::create(DType::Float32, {4, 256});
  const RegisterTensor tile = RegisterTensor::create(DType::Float32, {4, 256}, layout);
  const RegisterTensor column = RegisterTensor::create(DType::Float32, {4, 1}, RegisterLayout::parse("[warp 4][]"));
  CHECK_REFUSED(loose.layout(), "no layout");
  CHECK_REFUSED((loose * 2.0 + column).layout(), "no layout");
  CHECK(((1.0 - loose) / tile).layout() == layout);
  CHECK((column + tile).shape() == Shape{4, 256});
  CHECK((column + tile).layout() == layout);
  CHECK(column.squeeze(-1).shape() == Shape{4});
  CHECK(column.squeeze(1).layout().str() == "[warp 4]");
  CHECK_REFUSED(tile.squeeze(1), "size 1");
  CHECK_REFUSED(tile + RegisterTensor::create(DType::Int32, {4, 256}), "i32[4, 256]");
  CHECK_REFUSED(
      tile + RegisterTensor::create(DType::Float32, {4, 256}, RegisterLayout::parse("[lane 4][vector 8, warp 32]")),
      "disagree");
  CHECK_REFUSED(RegisterTensor::create(DType::Float32, {4, 512}, layout), "does not cover");
}

}  // namespace
}  // namespace onepass::testing
