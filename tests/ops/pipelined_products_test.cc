// Products by wgmma and TMA. Factors are small whole numbers, so that any order of summing gives the same bits.

#include <absl/strings/str_cat.h>

#include "device/cuda/nvrtc.h"
#include "device/runtime.h"
#include "tests/support/products.h"

namespace onepass::testing {
namespace {

bool takes_pipeline(const Tensor& result) { return contains(explain(result).kernels.at(0).source, "wgmma"); }

RegisterLayout pipelined_tile(int rows, int columns, int cluster = 1, int depth = 64) {
  return RegisterLayout::parse(absl::StrCat("[lane 8, register 2, warp ", rows / 16, ", cluster ", cluster,
                                            "][vector 2, lane 4, register ", columns / 8, "][vector 16, register ",
                                            depth / 16, "]"));
}

/// Left to itself, a small product would take a ring.
Tensor pipelined(const Tensor& result) { return pin(result, pipelined_tile(128, 128)); }

Verdict is_pipelined_product(const Tensor& result, const Tensor& a, const Tensor& b) {
  return takes_pipeline(result) ? is_tiled_product(result, a, b) : Verdict{"it is not pipelined"};
}

PIPELINE_TEST("pipelined products: every width of tile, with either factor transposed") {
  for (const int columns : {64, 128, 192, 256}) {
    for (const int transposed : {0, 1, 2, 3}) {
      const DType dtype = (columns / 64 + transposed / 2 + transposed) % 2 == 0 ? DType::BFloat16 : DType::Float16;
      INFO(std::string(name_of(dtype)), " in tiles of ", columns, " columns, transposed ", transposed);
      const Tensor a = matrix(136, 72, transposed % 2 == 1, dtype, device);
      const Tensor b = matrix(72, columns + 8, transposed >= 2, dtype, device);
      CHECK(is_pipelined_product(pin(matmul(a, b), pipelined_tile(columns == 64 ? 64 : 128, columns)), a, b));
    }
  }
}

PIPELINE_TEST("pipelined products: a cluster shares the right factor, and a stage may be several lines deep") {
  for (const int transposed : {0, 1, 2, 3}) {
    INFO("transposed ", transposed);
    const Tensor a = matrix(264, 648, transposed % 2 == 1, DType::BFloat16, device);
    const Tensor b = matrix(648, 72, transposed >= 2, DType::BFloat16, device);
    CHECK(is_pipelined_product(pin(matmul(a, b), pipelined_tile(128, 192, 2)), a, b));
    CHECK(is_pipelined_product(pin(matmul(a, b), pipelined_tile(64, 128, 4, 128)), a, b));
  }
}

PIPELINE_TEST("pipelined products: a block takes one tile after another") {
  const Device machine = device == kSim ? add_simulator({.multiprocessors = 5}) : device;
  const int64_t batches = runtime_of(machine).limits().multiprocessors / 2 + 1;
  const Tensor a = whole_numbers({batches, 200, 136}, DType::BFloat16, machine);
  const Tensor b = whole_numbers({batches, 136, 136}, DType::BFloat16, machine);
  for (const RegisterLayout& layout : {pipelined_tile(64, 64), pipelined_tile(128, 128, 2)})
    CHECK(is_pipelined_product(pin(matmul(a, b), layout), a, b));
}

PIPELINE_TEST("pipelined products: a factor may be any view with aligned strides") {
  const Tensor x = whole_numbers({2, 72, 3, 80}, DType::BFloat16, device);
  const Tensor heads = x.transpose(1, 2).narrow(3, 8, 64);
  CHECK(is_pipelined_product(pipelined(matmul(heads, heads.transpose(2, 3))), heads, heads.transpose(2, 3)));
  const Tensor shared = whole_numbers({2, 1, 64, 64}, DType::BFloat16, device);
  const Tensor group = heads.contiguous().realize();
  CHECK(is_pipelined_product(pipelined(matmul(group, shared)), group, shared.expand({2, 3, 64, 64})));

  // What lies beside a view must not reach its sums.
  const Tensor framed = full({80, 96}, kNan, DType::BFloat16, device).realize();
  const Tensor inside = framed.narrow(0, 3, 72).narrow(1, 8, 72);
  inside.assign(whole_numbers({72, 72}, DType::BFloat16, device));
  realize(framed);
  CHECK(is_pipelined_product(pipelined(matmul(inside, inside)), inside, inside));
  // Its kernel is that of another view, but for which arguments make up its tensor maps.
  const Tensor other = whole_numbers({72, 72}, DType::BFloat16, device);
  CHECK(is_pipelined_product(pipelined(matmul(inside, other)), inside, other));
  CHECK(is_pipelined_product(pipelined(matmul(other, inside)), other, inside));
}

PIPELINE_TEST("pipelined products: work on the sums joins the kernel") {
  constexpr DType kHalf = DType::BFloat16;
  const Tensor x = whole_numbers({136, 72}, kHalf, device);
  const Tensor w = matrix(72, 203, true, kHalf, device);
  const Tensor v = (w.transpose(0, 1).flip(0) + 1).contiguous().realize().transpose(0, 1);
  const Tensor bias = whole_numbers({203}, kHalf, device);
  const Tensor residual = whole_numbers({136, 203}, kHalf, device);
  const auto wide = [](const Tensor& t) { return t.to(DType::Float32); };
  using Work = std::function<Tensor(const std::function<Tensor(const Tensor&, const Tensor&)>&)>;
  for (int number = 0;
       const Work& work : std::initializer_list<Work>{
           [&](auto times) { return maximum(times(x, w) + bias, 0) - residual; },
           [&](auto times) { return times(wide(x), wide(w)) * wide(x.narrow(1, 0, 1)); },
           [&](auto times) { return maximum(times(x, w), 0) * times(x, v); },
           [&](auto times) { return times(wide(x), wide(w)) - times(wide(x), wide(v)); },
           [&](auto times) { return times(x, w).transpose(0, 1).contiguous(); },
           [&](auto times) { return wide(times(x, w) + bias).sum(1); }, [&](auto times) { return times(x, w).amax(0); },
           [&](auto times) { return times(x, w).argmin(1); }}) {
    INFO("work ", number++);
    const Values expected = work([&](const Tensor& a, const Tensor& b) {
                              return vector_on(device, exact_product(a, b), a.dtype()).reshape({136, 203});
                            }).to_vector<double>();
    const auto fused = [&] { return work([](const Tensor& a, const Tensor& b) { return matmul(a, b); }); };
    for (const RegisterLayout& layout : {pipelined_tile(128, 64), pipelined_tile(128, 128, 2)}) {
      const Tensor result = pin(fused(), layout);
      CHECK(explain(result).kernels.size() == 1);
      CHECK(takes_pipeline(result));
      CHECK(holds(result, expected));
    }
  }
}

PIPELINE_TEST("pipelined products: two whose sums do not fit together take a sweep each") {
  const Tensor x = whole_numbers({136, 200}, DType::BFloat16, device);
  const Tensor y = (x.flip(0) + 1).contiguous().realize();
  const Tensor w = matrix(200, 520, true, DType::BFloat16, device);
  const Tensor v = matrix(200, 520, false, DType::BFloat16, device);
  for (const auto& [left, right] : {std::pair(x, v), std::pair(y, w), std::pair(x + 1, v)}) {
    const Tensor expected = maximum(matmul(x, w).realize(), 0) - matmul(left, right).realize();
    for (const RegisterLayout& layout : {pipelined_tile(128, 256, 2), pipelined_tile(64, 192)}) {
      const Tensor result = pin(maximum(matmul(x, w), 0) - matmul(left, right), layout);
      CHECK(contains(explain(result).kernels.back().source, "wgmma"));
      CHECK(explain(result).temporary_bytes <= bytes_of(x));
      CHECK(holds(result, expected.to_vector<double>()));
    }
  }
}

PIPELINE_TEST("pipelined products: a long depth or a long row is split") {
  const Tensor a = whole_numbers({64, 8200}, DType::Float16, device);
  const Tensor b = a.transpose(0, 1);
  CHECK(explain(matmul(a, b)).kernels.size() == 2);
  CHECK(takes_pipeline(matmul(a, b)));
  CHECK(is_product(matmul(a, b), a, b));

  const Tensor x = a.narrow(1, 0, 64);
  const Tensor greatest = matmul(x, a).amax(1);
  CHECK(explain(greatest).kernels.size() == 2);
  CHECK(takes_pipeline(greatest));
  const Tensor scores = vector_on(device, exact_product(x, a), DType::Float16).reshape({64, 8200});
  CHECK(holds(greatest, scores.amax(1).to_vector<double>()));
}

PIPELINE_TEST("pipelined products: a replay of many follows its arguments") {
  // Each product moves the columns on by one.
  const auto drawn = [&](int64_t seed) { return randn({136, 72}, DType::BFloat16, device, seed).realize(); };
  const Tensor place = arange(72, {}, device);
  const Tensor shift = ((place.unsqueeze(1) + 1) % 72 == place).to(DType::BFloat16).realize();
  constexpr int kProducts = 8;
  const Replay replay({drawn(0), shift}, {}, [](const Tensors& in) {
    Tensor x = in[0];
    for (int i = 0; i < kProducts; ++i) x = pin(matmul(x, in[1]), pipelined_tile(128, 64, 1 + i % 2));
    return Tensors{x};
  });
  const Explanation plan = replay.explain();
  REQUIRE(plan.kernels.size() == kProducts);
  CHECK(contains(plan.kernels.back().source, "wgmma"));
  for (const Tensor& x : {drawn(1), drawn(2), drawn(3)})
    CHECK(holds(replay.run({x, shift})[0], roll(x, {kProducts}, {1}).to_vector<double>()));
}

PIPELINE_TEST("pipelined products: a product may be added to a tensor in place, or replace its own factor") {
  const Tensor x = whole_numbers({72, 72}, DType::Float16, device);
  const Tensor total = ones({72, 72}, DType::Float16, device).realize();
  const Values squared = exact_product(x, x);
  total.assign(pipelined(total + matmul(x, x))).realize();
  CHECK(holds(total - 1, squared));
  x.assign(pipelined(matmul(x, x)));
  CHECK(holds(x, squared));
}

TEST_CASE("pipelined products: other factors, small products, other cards and batch invariance keep mma.sync") {
  const Tensor x = stand_in({512, 520}, DType::BFloat16);
  const Tensor w = stand_in({512, 128}, DType::BFloat16);
  const Tensor aligned = x.narrow(1, 8, 512);
  CHECK(takes_pipeline(matmul(aligned, w)));
  for (const Tensor& a : {x.narrow(1, 4, 512), aligned.flip(0), abs(aligned), x.narrow(1, 0, 504).pad({0, 8})})
    CHECK(contains(explain(matmul(a, w)).kernels.at(0).source, "mma.sync"));

  CHECK(!takes_pipeline(matmul(aligned.narrow(0, 0, 64), w)));

  const Tensor elsewhere = stand_in({512, 512}, DType::BFloat16, without_warpgroups());
  CHECK(!takes_pipeline(matmul(elsewhere, elsewhere)));
  const BatchInvariant guard;
  CHECK(!takes_pipeline(matmul(aligned, w)));
}

TEST_CASE("pipelined products: the assembler neither spills nor serialises them" *
          doctest::skip(!cuda::nvrtc_available())) {
  const Tensor x = stand_in({4096, 4096}, DType::BFloat16);
  const Tensor w = stand_in({4096, 4096}, DType::BFloat16);
  for (const Tensor& result :
       {matmul(x, w), silu(matmul(x, w)) * matmul(x, w.transpose(0, 1)), pin(matmul(x, w), pipelined_tile(128, 192, 2)),
        logsumexp(matmul(x, w).to(DType::Float32), -1)}) {
    REQUIRE(takes_pipeline(result));
    std::string log;
    cuda::compile_cubin(explain(result).kernels.at(0).source, 90, &log);
    INFO(log);
    CHECK(contains(log, " 0 bytes spill stores"));
    CHECK(!contains(log, "wgmma"));
    // The consumers ask for what the producer gives up of these.
    CHECK(contains(log, "Used 168 registers"));
  }
}

}  // namespace
}  // namespace onepass::testing
