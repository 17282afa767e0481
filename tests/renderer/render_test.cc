// The order of a program's nodes, and the text that they become.

#include "renderer/render.h"

#include <algorithm>

#include "device/cuda/nvrtc.h"
#include "tests/support/plans.h"
#include "uop/build.h"

namespace onepass::testing {
namespace {

TEST_CASE("linearize: sources come first, and each node is in the outermost loop that it can be") {
  const Sharing sharing;
  const UOp count = ir::variable(arg::Var::Role::Count, 3, DType::Index);
  const UOp outer(Op::Range, DType::Index, {}, {count}, arg::Id{0});
  const UOp inner(Op::Range, DType::Index, {}, {outer}, arg::Id{1});
  const UOp once = ir::elementwise(Op::Mul, {count, count});
  const UOp each_outer_trip = ir::elementwise(Op::Add, {outer, once});
  const UOp each_inner_trip = ir::elementwise(Op::Add, {inner, each_outer_trip});
  const UOp out(Op::DefineGlobal, DType::Int32, {}, {}, arg::Global{arg::Global::Use::Write, 0});
  const UOp store(Op::Store, DType::Void, {}, {out, each_inner_trip, ir::constant(1, DType::Int32), ir::boolean(true)},
                  arg::Access{1});
  const UOp inner_end(Op::End, DType::Void, {}, {inner, store});
  const UOp outer_end(Op::End, DType::Void, {}, {outer, inner_end});

  const Program program = linearize("nested", {}, outer_end);
  const auto place = [&](const UOp& u) { return std::ranges::find(program.code, u) - program.code.begin(); };
  for (const UOp& u : program.code) {
    CHECK(std::ranges::count(program.code, u) == 1);
    for (const UOp& source : u.src()) CHECK(place(source) < place(u));
  }
  const UOps in_order = {once, outer, each_outer_trip, inner, each_inner_trip, store, inner_end, outer_end};
  CHECK(std::ranges::is_sorted(in_order, {}, place));
  CHECK(place(out) < place(outer));
  CHECK(program.params == std::vector{out, count});
}

DEVICE_TEST("render: a user's text never becomes code") {
  const Reducer awkward("x */ \"); \\\n#error the name became code\n", {0.0},
                        [](const Tensors& a, const Tensors& b) -> Tensors { return {a[0] + b[0]}; });
  const Tensor total = reduce({vector_on(device, {1, 2, 3})}, awkward)[0];
  CHECK_FALSE(contains(explain(total).kernels.at(0).source, "#error"));
  CHECK(total.item() == 6);
}

/// Reductions that leave out every element, so that their results are their identities: literals in the source.
Tensors literals(Device device, const std::vector<std::pair<Scalar, DType>>& values) {
  std::vector<Scalar> identity;
  Tensors sources;
  for (const auto& [value, dtype] : values) {
    identity.push_back(value);
    sources.push_back(vector_on(device, {1, 1}, dtype));
  }
  const Reducer greatest("greatest", identity, [](Tensors a, const Tensors& b) {
    for (size_t i = 0; i < a.size(); ++i) a[i] = maximum(a[i], b[i]);
    return a;
  });
  return reduce(sources, greatest, {.condition = vector_on(device, {0, 0}, DType::Bool)});
}

DEVICE_TEST("render: literals keep every bit") {
  using Int64 = std::numeric_limits<int64_t>;
  const Values floats = {0x1p-149, 0x1.fffffep127, 0x1.555556p-2, -kInf, kNan};
  const Values doubles = {0x1p-1074, 0x1.fffffffffffffp1023, 0.1};
  std::vector<std::pair<Scalar, DType>> values = {
      {Int64::min(), DType::Int64}, {Int64::max(), DType::Int64}, {INT32_MIN, DType::Int32}};
  for (const double value : floats) values.emplace_back(value, DType::Float32);
  for (const double value : doubles) values.emplace_back(value, DType::Float64);

  const Tensors results = literals(device, values);
  realize(results);
  CHECK(results[0].item<int64_t>() == Int64::min());
  CHECK(results[1].item<int64_t>() == Int64::max());
  CHECK(results[2].item<int64_t>() == INT32_MIN);
  for (size_t i = 0; i < floats.size(); ++i) CHECK(holds(results[3 + i], {floats[i]}));
  for (size_t i = 0; i < doubles.size(); ++i) CHECK(holds(results[3 + floats.size() + i], {doubles[i]}));
}

// The simulator runs programs rather than their text, so without a GPU only this looks at most of the CUDA printer.
TEST_CASE("render: NVRTC accepts every elementwise op and cast of every dtype" *
          doctest::skip(!cuda::nvrtc_available())) {
  const std::vector<DType> dtypes = {DType::Bool,    DType::Int8,     DType::UInt8,   DType::Int32,  DType::Int64,
                                     DType::Float16, DType::BFloat16, DType::Float32, DType::Float64};
  for (const DType dtype : dtypes) {
    INFO(std::string(name_of(dtype)));
    const Tensor a = stand_in({2}, dtype);
    const Tensor b = stand_in({2}, dtype);
    Tensors results = {a + b, a * b, maximum(a, b), minimum(a, b), where(a < b, a, b), (a <= b) ^ (a == b) ^ !a};
    for (const DType to : dtypes) results.push_back(a.to(to));
    if (dtype != DType::Bool) results.push_back(abs(-a - b) + floor_divide(a, b) + a % b + fmod(a, b) + pow(a, b));
    if (is_float(dtype)) {
      results.push_back(round(a) + floor(a) + ceil(a) + trunc(a) + erf(a) + sigmoid(a) + copysignf(a, b) + isfinite(a));
      for (const bool fast : {false, true}) {
        Tensor y = divf(a, b, fast);
        for (const auto f :
             {&Tensor::exp, &Tensor::exp2, &Tensor::exp10, &Tensor::log, &Tensor::log2, &Tensor::log10, &Tensor::log1p,
              &Tensor::sin, &Tensor::cos, &Tensor::tan, &Tensor::tanh, &Tensor::sqrt, &Tensor::rsqrt}) {
          y = (y.*f)(fast);
        }
        results.push_back(y);
      }
    } else {
      results.push_back(dtype == DType::Bool ? ~a | (a & b) : ((~a << b) | (a >> b)) ^ (a & b));
    }
    for (const KernelInfo& kernel : explain(results).kernels) {
      CHECK_FALSE(contains(kernel.source, "#include"));
      CHECK(cuda::compile_cubin(kernel.source, 80).starts_with("\177ELF"));
    }
  }
}

TEST_CASE("render: NVRTC accepts the forms for whole vectors, with and without instructions for 8-bit floats" *
          doctest::skip(!cuda::nvrtc_available())) {
  Tensors results;
  for (const DType dtype :
       {DType::Float8E4M3FN, DType::Float8E5M2, DType::Float8E8M0FNU, DType::Float16, DType::BFloat16}) {
    const Tensor a = stand_in({1 << 20}, dtype);
    const Tensor b = stand_in({1 << 20}, dtype);
    results.push_back(log(abs(-a * b - a) / maximum(a + b, b)));
  }
  for (const KernelInfo& kernel : explain(results).kernels) {
    CHECK(contains(kernel.source, "divide_each"));
    for (const int architecture : {80, 90})
      CHECK(cuda::compile_cubin(kernel.source, architecture).starts_with("\177ELF"));
  }
}

}  // namespace
}  // namespace onepass::testing
