// Factors are small whole numbers unless a test is about rounding, so that any order of summing gives the same bits.

#include <random>

#include "device/cuda/nvrtc.h"
#include "device/runtime.h"
#include "tests/support/products.h"

namespace onepass::testing {
namespace {

DEVICE_TEST("matmul: vectors, batches and empty sizes are as in PyTorch") {
  const auto x = [&](const Shape& shape) { return whole_numbers(shape, DType::Float32, device); };
  const Tensor v = x({5});
  CHECK(matmul(v, v).shape().empty());
  CHECK(is_product(matmul(v, v), v.unsqueeze(0), v.unsqueeze(1)));
  CHECK(matmul(v, x({2, 5, 3})).shape() == Shape{2, 3});
  CHECK(is_product(matmul(v, x({2, 5, 3})), v.expand({2, 1, 5}), x({2, 5, 3})));
  CHECK(x({2, 3, 5}).matmul(v).shape() == Shape{2, 3});
  CHECK(is_product(x({2, 3, 5}).matmul(v), x({2, 3, 5}).flatten(0, 1), v.unsqueeze(1)));

  const Tensor a = x({2, 1, 9, 20});
  const Tensor b = x({3, 20, 17});
  CHECK(matmul(a, b).shape() == Shape{2, 3, 9, 17});
  CHECK(is_tiled_product(matmul(a, b), a.expand({2, 3, 9, 20}), b.expand({2, 3, 20, 17})));
  CHECK(is_tiled_product(matmul(x({3, 9, 20}), b), x({3, 9, 20}), b));

  CHECK(holds(matmul(x({2, 0}), x({0, 2})), {0, 0, 0, 0}));
  CHECK(matmul(x({0, 32, 32}), x({32, 32})).realize().shape() == Shape{0, 32, 32});
  CHECK(is_product(matmul(x({4, 1}), x({1, 3})), x({4, 1}), x({1, 3})));
}

TEST_CASE("matmul: bad operands are refused at the call") {
  CHECK_REFUSED(matmul(stand_in({3, 4}), stand_in({5, 6})), "matmul", "f32[3, 4] by f32[5, 6]", "4 elements");
  CHECK_REFUSED(matmul(stand_in({2, 3, 4}), stand_in({5, 4, 6})), "axis -3", "2 and 5");
  CHECK_REFUSED(matmul(stand_in({}), stand_in({1})), "at least one axis");
  CHECK_REFUSED(matmul(stand_in({4}), stand_in({4}, DType::Float16)), "dtypes differ");
  CHECK_REFUSED(matmul(stand_in({4}, DType::Bool), stand_in({4}, DType::Bool)), "bool[4]", "cast");
  CHECK_REFUSED(matmul(stand_in({4}, DType::Complex64), stand_in({4}, DType::Complex64)), "complex");
  CHECK_REFUSED(matmul(stand_in({4}), ones({4}, DType::Float32, kCpu)), "cpu");
  CHECK_REFUSED(matmul(stand_in(Shape(32, 1)), stand_in({1})), "rank is 31");
  const Tensor vast = stand_in({1, 1}).expand({1 << 20, 1 << 20});
  CHECK_REFUSED(matmul(vast, vast), "too many elements");
  CHECK(explain(matmul(stand_in(Shape(31, 1)), stand_in({1}))).kernels.size() == 1);
}

DEVICE_TEST("matmul: either factor may be transposed, and tiles may overhang") {
  for (const DType dtype : {DType::BFloat16, DType::Float32}) {
    for (const auto sizes : {std::array{32, 256, 64}, std::array{40, 328, 24}, std::array{35, 131, 67}}) {
      for (const int transposed : {0, 1, 2, 3}) {
        INFO(std::string(name_of(dtype)), " with ", sizes[0], " rows, transposed ", transposed);
        const Tensor a = matrix(sizes[0], sizes[1], transposed % 2 == 1, dtype, device);
        const Tensor b = matrix(sizes[1], sizes[2], transposed >= 2, dtype, device);
        CHECK(is_tiled_product(matmul(a, b), a, b));
      }
    }
  }
}

DEVICE_TEST("matmul: a factor is fetched in the widest pieces that its rows allow") {
  for (const auto& [dtype, depth, bytes] : {std::tuple{DType::BFloat16, 76, 8},
                                            {DType::BFloat16, 74, 4},
                                            {DType::Float32, 73, 4},
                                            {DType::Float64, 73, 8}}) {
    const Tensor a = whole_numbers({40, depth}, dtype, device);
    const Tensor b = a.transpose(0, 1);
    const std::string fetch = "fetch<" + std::to_string(bytes) + ">(";
    CHECK(contains(explain(matmul(a, b)).kernels.at(0).source, fetch) == (device != kCpu));
    CHECK(is_tiled_product(matmul(a, b), a, b));
    const Tensor narrow = b.narrow(1, 1, 38).contiguous().realize();
    CHECK(is_tiled_product(matmul(abs(a), narrow), abs(a), narrow));
  }
}

DEVICE_TEST("matmul: every dtype, and any strides") {
  for (const DType dtype : {DType::Float16, DType::Float64, DType::Int8, DType::UInt8, DType::Int32, DType::Int64}) {
    INFO(std::string(name_of(dtype)));
    const Tensor a = whole_numbers({20, 48}, dtype, device);
    const Tensor b = whole_numbers({48, 24}, dtype, device);
    CHECK(is_tiled_product(matmul(a, b), a, b));
  }
  const Tensor x = whole_numbers({48, 80}, DType::BFloat16, device);
  const Tensor y = whole_numbers({40, 32}, DType::BFloat16, device);
  for (const Tensor& a : {x.narrow(1, 1, 40), x.narrow(1, 8, 40), x.slice(1, 0, 80, 2), x.narrow(1, 0, 40).flip(1),
                          x.reshape({48, 5, 16}).narrow(2, 0, 8).flatten(1), x.narrow(1, 0, 38).pad({1, 1})}) {
    CHECK(is_tiled_product(matmul(a, y), a, y));
  }
  const Tensor left = x.narrow(1, 0, 40);
  CHECK(is_tiled_product(matmul(left, y).transpose(0, 1).contiguous(), y.transpose(0, 1), left.transpose(0, 1)));
  CHECK(is_tiled_product(matmul(y, y.transpose(0, 1)), y, y.transpose(0, 1)));
  const Tensor same_columns = y.narrow(1, 3, 1).expand({40, 32});
  CHECK(is_product(matmul(left, same_columns), left, same_columns));
  const Tensor all_ones = ones({48, 40}, DType::BFloat16, device);
  CHECK(is_product(matmul(all_ones, y), all_ones, y));
}

DEVICE_TEST("matmul: the layouts of large products, and their runners-up, give the same answers") {
  for (const DType dtype : {DType::BFloat16, DType::Float32}) {
    const Tensor large = device == kSim ? stand_in({4096, 4096}, dtype) : empty({4096, 4096}, dtype, device);
    const KernelInfo usual = explain(matmul(large, large)).kernels.at(0);
    REQUIRE(is_tiled(usual));
    REQUIRE(usual.alternatives.size() >= 3);
    std::vector<RegisterLayout> layouts = usual.alternatives;
    layouts.push_back(usual.layout);
    const Tensor a = whole_numbers({136, 264}, dtype, device);
    const Tensor b = whole_numbers({264, 72}, dtype, device);
    const Values expected = vector_on(kCpu, exact_product(a, b), dtype).to_vector<double>();
    for (const RegisterLayout& layout : layouts) {
      INFO(layout.str());
      CHECK(holds(pin(matmul(a, b), layout), expected));
    }
  }
}

DEVICE_TEST("matmul: blocks go band by band over every tile") {
  const Tensor a = whole_numbers({2, 350, 16}, DType::Float16, device);
  const Tensor b = whole_numbers({2, 16, 70}, DType::Float16, device);
  const RegisterLayout chosen = explain(matmul(a, b)).kernels.at(0).layout;
  const RegisterLayout low = chosen.with(0, Level::Warp, device == kCpu ? 8 : 1).with(0, Level::Register, 2);
  CHECK(explain(pin(matmul(a, b), low)).kernels.at(0).layout.extent(0, Level::Grid) == 22);
  CHECK(is_tiled_product(pin(matmul(a, b), low), a, b));
}

HARDWARE_TEST("matmul: large products are as accurate as float32 sums") {
  for (const DType dtype : {DType::BFloat16, DType::Float16, DType::Float32}) {
    const Tensor a = to_tensor(random_array({1400, 520}, 1), dtype, device);
    const Tensor b = to_tensor(random_array({520, 1304}, 2), dtype, device);
    const Tensor sums = matmul(a.to(DType::Float32), b.to(DType::Float32));
    CHECK(holds(sums.slice(0, 0, 1400, 127), exact_product(a.slice(0, 0, 1400, 127), b), {0, 2e-4}));
  }
}

DEVICE_TEST("matmul: work on the factors and on the sums joins the kernel") {
  constexpr DType kHalf = DType::BFloat16;
  const Tensor table = whole_numbers({30, 40}, kHalf, device);
  const Tensor tokens = (arange(21, {}, device) * 7 % 30).realize();
  const Tensor quantised = whole_numbers({40, 24}, DType::Int8, device);
  const Tensor scale = whole_numbers({24}, kHalf, device);
  const Tensor residual = whole_numbers({21, 24}, kHalf, device);
  const auto factors = [&] { return std::pair(table.index_select(0, tokens), quantised.to(kHalf) * scale + 1); };
  const auto after = [&](const Tensor& product) { return maximum(product + scale, 0) - residual; };

  const auto [a, b] = factors();
  const Tensor product = matmul(a, b);
  const Tensor result = after(product);
  const Explanation plan = explain(result, product);
  REQUIRE(plan.kernels.size() == 1);
  CHECK(is_tiled(plan.kernels[0]));
  realize(result, product);
  CHECK(is_product(product, a, b));
  CHECK(holds(result, after(product).to_vector<double>()));

  const Tensor stray = matmul(table.index_select(0, (tokens + 2).realize()), factors().second);
  CHECK_REFUSED(stray.to_vector<double>(), "out of range");
}

DEVICE_TEST("matmul: an infinity reaches only the results that it is a term of") {
  for (const DType dtype : {DType::BFloat16, DType::Float32}) {
    const Tensor a = whole_numbers({17, 20}, dtype, device);
    const Tensor b = whole_numbers({20, 19}, dtype, device);
    a[16][19].assign(kInf);
    b[0][18].assign(kNan);
    realize(a, b);
    CHECK(is_tiled_product(matmul(a, b), a, b));
    // The reciprocal of what is loaded past the depth is infinite too.
    const Tensor twos = full({20, 19}, 2, dtype, device).realize();
    CHECK(is_tiled_product(matmul(a, 1 / twos), a, 1 / twos));
  }
}

DEVICE_TEST("matmul: a product may be assigned to its own factor") {
  const Tensor x = whole_numbers({80, 80}, DType::Float32, device);
  const Values squared = exact_product(x, x);
  x.assign(matmul(x, x));
  CHECK(holds(x, squared));
}

DEVICE_TEST("matmul: a long sum for few results is cut into runs, however it is written") {
  const Tensor a = whole_numbers({8, 8200}, DType::Float16, device);
  const Tensor b = whole_numbers({8200, 16}, DType::Float16, device);
  a[1][8199].assign(kInf);
  b[2048][3].assign(kNan);
  realize(a, b);
  const auto wide = [](const Tensor& x, const Shape& shape) { return x.to(DType::Float32).reshape(shape); };
  for (const Tensor& product :
       {matmul(a, b), matmul(a.unsqueeze(1), b), (wide(a, {8, 2, 4100, 1}) * wide(b, {2, 4100, 16})).sum({1, 2})}) {
    const Explanation plan = explain(product);
    CHECK(std::ranges::any_of(plan.kernels, [](const KernelInfo& k) { return is_tiled(k) && k.rows == 5 * 8 * 16; }));
    CHECK(plan.kernels.size() == 2);
    CHECK(is_product(product, a, b));
  }
}

TEST_CASE("matmul: no tile adds more than 65,536 terms in a row") {
  const Tensor x = stand_in({1 << 20, 300});
  for (const Tensor& product : {matmul(x.transpose(0, 1), x), (x.unsqueeze(1) * x.unsqueeze(2)).sum(0)}) {
    const KernelInfo kernel = explain(product).kernels.at(0);
    CHECK(is_tiled(kernel));
    CHECK(kernel.length <= 65536);
  }
}

TEST_CASE("matmul: a tiled kernel has one product or two, and what surrounds it as few as can be") {
  const Tensor x = stand_in({1024, 512}, DType::BFloat16);
  const Tensor w = stand_in({512, 512}, DType::BFloat16);
  const Tensor v = stand_in({512, 512}, DType::BFloat16);
  const auto kernels = [](const Explanation& plan) {
    std::string kinds;
    for (const KernelInfo& kernel : plan.kernels) kinds += is_tiled(kernel) ? 'T' : 'r';
    return kinds;
  };
  CHECK(kernels(explain(sigmoid(matmul(x, w)) * matmul(x, v))) == "T");
  CHECK(kernels(explain(matmul(x, w), matmul(x, v))) == "T");
  CHECK(kernels(explain(matmul(x, w) + matmul(x, v) + matmul(x, v.transpose(0, 1)))) == "TT");
  CHECK(kernels(explain(matmul(x, w) + matmul(stand_in(x.shape(), x.dtype()), v))) == "TT");
  CHECK(kernels(explain(matmul(tanh(matmul(x, w) + w[0]), v) + x)) == "TT");
  const Tensor h = matmul(x, w);
  CHECK(kernels(explain(h - h.amax(1, true))) == "Tr");
  CHECK(kernels(explain((h - h.mean(1, true)) * rsqrt(h.var(1, 0, true)))) == "Tr");
  CHECK(explain(h.softmax(1)).kernels.at(0).bytes_written == bytes_of(h));
  CHECK(explain(h * 2, h.softmax(1)).kernels.at(0).bytes_written <= 2 * bytes_of(h));
  CHECK(kernels(explain(matmul(exp(x), w))) == "rT");
  CHECK(kernels(explain(matmul(exp(x), w.narrow(1, 0, 64)))) == "T");
  CHECK(kernels(explain(matmul(x[0], w) + w[0])) == "r");
  CHECK(explain(matmul(x[0], w)).kernels.at(0).bytes_read == bytes_of(w) + bytes_of(x[0]));

  CHECK(kernels(explain(matmul(x[0] - x[0].mean(), w))) == "r");

  const Tensor wide = stand_in({64, 48});
  CHECK(kernels(explain((wide.unsqueeze(1) * wide).sum(2))) == "T");
}

TEST_CASE("matmul: a factor whose rows are all the same is multiplied once") {
  const Tensor w = stand_in({512, 512});
  const Explanation plan = explain(matmul(stand_in({512}).expand({4096, 512}), w));
  CHECK(plan.kernels.at(0).rows == 512);
  CHECK(bytes_read(plan) < 2 * bytes_of(w));
}

TEST_CASE("matmul: a kernel's name and ops say what it holds") {
  for (const DType dtype : {DType::Float32, DType::BFloat16}) {
    const Explanation plan = explain(softmax(matmul(stand_in({512, 64}, dtype), stand_in({64, 512}, dtype)), -1));
    REQUIRE(plan.kernels.size() == 2);
    CHECK(plan.kernels[0].name == "matmul_kernel");
    CHECK(plan.kernels[0].ops == std::vector<std::string>{"matmul"});
    CHECK(plan.kernels[1].name == "softmax_kernel");
  }
}

TEST_CASE("matmul: only the 16-bit floats go to tensor cores") {
  for (const DType dtype : {DType::BFloat16, DType::Float16, DType::Float32}) {
    const Tensor x = stand_in({4096, 4096}, dtype, without_warpgroups());
    const KernelInfo kernel = explain(matmul(x, x.transpose(0, 1))).kernels.at(0);
    CHECK(contains(kernel.source, "mma.sync") == is_half(dtype));
    CHECK(contains(kernel.source, "cp.async"));
    CHECK(kernel.name == "matmul_kernel");
  }
  const Tensor vocabulary = stand_in({128256, 4096}, DType::BFloat16).transpose(0, 1);
  CHECK(contains(explain(matmul(stand_in({16, 4096}, DType::BFloat16), vocabulary)).kernels.at(0).source,
                 "typedef int idx"));
}

TEST_CASE("matmul: blocks share the columns of a matrix times a vector only if it is large") {
  const auto layout = [](int64_t depth) {
    const Tensor y = matmul(stand_in({depth}, DType::Float32), stand_in({depth, 2560}, DType::Float32));
    return explain(y).kernels.at(0).layout;
  };
  CHECK(layout(1024).extent(1, Level::Grid) == 1);
  CHECK(layout(32768).extent(1, Level::Grid) * layout(32768).extent(1, Level::Cluster) > 2);
}

TEST_CASE("matmul: NVRTC compiles tiles for sm_80 and sm_90" * doctest::skip(!cuda::nvrtc_available())) {
  for (const DType dtype : {DType::BFloat16, DType::Float16, DType::Float32, DType::Int64}) {
    for (const int sm : {80, 90}) {
      const Device device = sm == 90 ? kSim : without_warpgroups();
      const Tensor product = matmul(stand_in({2, 72, 200}, dtype, device),
                                    stand_in({200, dtype == DType::Float16 ? 35 : 64}, dtype, device));
      CHECK(!cuda::compile_cubin(explain(product + 1).kernels.at(0).source, sm).empty());
    }
  }
}

TEST_CASE("matmul: a GPU with little shared memory gets tiles that fit") {
  const Device small = add_simulator({.multiprocessors = 1, .shared_bytes_on_request = 70 * 1024});
  const Tensor a = whole_numbers({128, 200}, DType::BFloat16, small);
  CHECK(is_tiled_product(matmul(a, a.transpose(0, 1)), a, a.transpose(0, 1)));
}

TEST_CASE("matmul: a layout that cannot work is refused with the reason") {
  const Tensor x = stand_in({512, 512}, DType::BFloat16);
  const auto plan = [&](const char* layout) { return explain(pin(matmul(x, x), RegisterLayout::parse(layout))); };
  CHECK_REFUSED(plan("[lane 8, register 3][vector 2, lane 4, register 2][vector 16]"), "power of 2");
  CHECK_REFUSED(plan("[lane 16][vector 2, lane 4, register 2][vector 16]"), "it must be [lane 8, register 2]");
  CHECK_REFUSED(plan("[lane 8, register 16][vector 2, lane 4, register 16][vector 16]"), "no room");
  CHECK_REFUSED(plan("[lane 8, register 2][vector 2, lane 4, register 2, warp 4][vector 16]"), "64 deep");
  CHECK_REFUSED(plan("[lane 8, register 8, warp 2][vector 2, lane 4, register 8, warp 2][vector 16, register 16]"),
                "shared memory");
  CHECK_REFUSED(explain(pin(x.sum(1), RegisterLayout::parse("[][][]"))), "no matrix product");
  const RegisterLayout for_one = RegisterLayout::parse(
      "[lane 8, register 8, warp 2][vector 2, lane 4, register 8, warp 2][vector 16, register 4]");
  CHECK(explain(pin(matmul(x, x) * matmul(x, x.transpose(0, 1)), for_one)).kernels.size() == 2);
  CHECK(!is_tiled(plan("[][vector 8, lane 32]").kernels.at(0)));
}

}  // namespace
}  // namespace onepass::testing
