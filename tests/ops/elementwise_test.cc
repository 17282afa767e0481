#include "tests/support/tensors.h"

namespace onepass::testing {
namespace {

using enum DType;

/// Realizes the results together, as one kernel, and compares each with its values.
void check_all(const std::vector<std::pair<Tensor, Values>>& rows, Tolerance tolerance = {}) {
  Tensors results;
  for (const auto& row : rows) results.push_back(row.first);
  realize(results);
  for (size_t row = 0; row < rows.size(); ++row) {
    CAPTURE(row);
    CHECK(holds(rows[row].first, rows[row].second, tolerance));
  }
}

TEST_CASE("elementwise: promotion follows PyTorch") {
  const auto vector = [](DType dtype) { return zeros({2}, dtype, Device::cpu()); };
  const auto single = [](DType dtype) { return zeros({}, dtype, Device::cpu()); };
  const std::vector<std::tuple<Operand, Operand, DType>> rows = {
      {vector(UInt8), vector(Int8), Int16},
      {vector(Bool), vector(UInt8), UInt8},
      {vector(Int64), vector(Float16), Float16},
      {vector(Float16), vector(BFloat16), Float32},
      {vector(Float32), vector(Float64), Float64},
      {vector(Int8), single(Int64), Int8},
      {vector(Float16), single(Float64), Float16},
      {vector(Int32), single(Float64), Float64},
      {vector(Bool), single(Int8), Int8},
      {single(Float16), single(Float64), Float64},
      {vector(BFloat16), 1.5, BFloat16},
      {single(Float16), 1.5, Float16},
      {vector(UInt8), 1, UInt8},
      {vector(Int64), 1.5, Float32},
      {vector(Bool), 1, Int64},
      {vector(Bool), true, Bool},
  };
  for (size_t row = 0; row < rows.size(); ++row) {
    CAPTURE(row);
    const auto& [a, b, expected] = rows[row];
    CHECK((a + b).dtype() == expected);
    CHECK((b * a).dtype() == expected);
    CHECK(where(vector(Bool), a, b).dtype() == expected);
    CHECK((a / b).dtype() == (is_float(expected) ? expected : Float32));
    CHECK((a < b).dtype() == Bool);
  }
  CHECK(where(vector(Bool), 1, 0.5).dtype() == Float32);
  CHECK(exp(vector(Int8)).dtype() == Float32);
  CHECK(sigmoid(vector(Float16)).dtype() == Float16);
  CHECK(round(vector(Int8)).dtype() == Int8);
  CHECK(clamp(vector(Int32), 0.5).dtype() == Float32);
}

TEST_CASE("elementwise: bad operands are refused at the call") {
  const Tensor x = zeros({32, 10}, Float32, Device::cpu());
  const Tensor n = x.to(Int8);
  const Tensor b = x.to(Bool);
  CHECK_REFUSED(x + x.select(1, 0), "add", "f32[32, 10] with f32[32]", "10 and 32");
  CHECK_REFUSED(add(1, 2), "add", "must be a tensor");
  CHECK_REFUSED(b - true, "sub", "bool[32, 10]");
  CHECK_REFUSED(-b, "neg", "bool[32, 10]");
  CHECK_REFUSED(x & n, "bitwise_and", "f32[32, 10]");
  CHECK_REFUSED(~x, "bitwise_not", "f32[32, 10]");
  CHECK_REFUSED(n % 0, "remainder", "zero");
  CHECK_REFUSED(floor_divide(n, 256), "floor_divide", "256", "int8");
  CHECK_REFUSED(pow(n, -1), "pow", "-1");
  CHECK_REFUSED(where(x, 1, 0), "where", "f32[32, 10]");
  CHECK_REFUSED(clamp(n, 1000, 2000), "clamp", "1000", "int8");
  CHECK_REFUSED(clamp(x, std::nullopt), "clamp", "min");
  CHECK_REFUSED(bitcast(x.sum(), Int64), "bitcast", "int64");
}

DEVICE_TEST("elementwise: broadcasting, comparisons and bools") {
  const Tensor row = vector_on(device, {1, kNan});
  const Tensor column = vector_on(device, {1, 2}, Int32).unsqueeze(1);
  const Tensor p = tensor(Values{0, 0, 1, 1}, {2, 2}, Bool, device);
  const Tensor q = vector_on(device, {0, 1}, Bool);
  check_all({
      {row + column, {2, kNan, 3, kNan}},
      {row == column, {1, 0, 0, 0}},
      {row != column, {0, 1, 1, 1}},
      {row < column, {0, 0, 1, 0}},
      {row <= column, {1, 0, 1, 0}},
      {column > row, {0, 0, 1, 0}},
      {row >= column, {1, 0, 0, 0}},
      {where(p, row, -1), {-1, -1, 1, kNan}},
      {p + q, {0, 1, 1, 1}},
      {p * q, {0, 0, 0, 1}},
      {p ^ q, {0, 1, 1, 0}},
      {p < q, {0, 1, 0, 0}},
      {maximum(p, q), {0, 1, 1, 1}},
      {!p, {1, 1, 0, 0}},
      {logical_and(p, row), {0, 0, 1, 1}},
      {logical_xor(p, 0.5), {1, 1, 0, 0}},
  });
}

DEVICE_TEST("elementwise: a number is rounded to 16 bits in comparisons, but not in arithmetic") {
  const Tensor x = vector_on(device, {0.1, 0.5}, Float16);
  check_all({
      {x == 0.1, {1, 0}},
      {x * 100000, {10000, 49984}},
      {x - 0.5001, {-0.400146484375, -0x1.a38p-14}},
      {x.to(BFloat16) * 257, {25.75, 128}},
      {x * full({}, 100000, Float32, device), {10000, 49984}},
  });
}

DEVICE_TEST("elementwise: integers") {
  const Tensor a = vector_on(device, {7, -7, 7, -7, -128, 1}, Int8);
  const Tensor b = vector_on(device, {2, 2, -2, -2, -1, 9}, Int8);
  check_all({
      {floor_divide(a, b), {3, -4, -4, 3, -128, 0}},
      {a % b, {1, 1, -1, -1, 0, 1}},
      {trunc_divide(a, b), {3, -3, -3, 3, -128, 0}},
      {fmod(a, b), {1, -1, 1, -1, 0, 1}},
      {a * 20, {-116, 116, -116, 116, 0, 20}},
      {abs(a), {7, 7, 7, 7, -128, 1}},
      {~a, {-8, 6, -8, 6, 127, -2}},
      {a << b, {28, -28, 0, 0, 0, 0}},
      {a >> b, {1, -2, 0, -1, -1, 0}},
      {(a & 6) | 1, {7, 1, 7, 1, 1, 1}},
      {pow(a, 3), {87, -87, 87, -87, 0, 1}},
      {pow(a, b), {49, 49, 0, 0, 0, 1}},
      {pow(-1, b), {1, 1, 1, 1, -1, -1}},
      {pow(a, 0), {1, 1, 1, 1, 1, 1}},
      {bitcast(a, UInt8), {7, 249, 7, 249, 128, 1}},
      {isfinite(a), {1, 1, 1, 1, 1, 1}},
  });
  CHECK(pow(vector_on(device, {3}, Int64), vector_on(device, {39}, Int64)).item<int64_t>() == 4052555153018976267);
}

DEVICE_TEST("elementwise: an integer division by zero is an error at the next read") {
  const Tensor a = vector_on(device, {6, 6}, Int32);
  CHECK_REFUSED((a % vector_on(device, {4, 0}, Int32)).to_vector<int>(), "zero");
  CHECK(holds(a % vector_on(device, {4, 5}, Int32), {2, 1}));
}

DEVICE_TEST("elementwise: floats at their edges") {
  const Tensor x = vector_on(device, {-2.5, -0.5, 1.5, kInf, kNan});
  check_all({
      {round(x), {-2, 0, 2, kInf, kNan}},
      {floor(x), {-3, -1, 1, kInf, kNan}},
      {ceil(x), {-2, 0, 2, kInf, kNan}},
      {trunc(x), {-2, 0, 1, kInf, kNan}},
      {clamp(x, -1, 1), {-1, -0.5, 1, 1, kNan}},
      {clamp(x, 3, 2), {2, 2, 2, 2, kNan}},
      {clamp(x, std::nullopt, -x), {-2.5, -0.5, -1.5, -kInf, kNan}},
      {pow(x, 0), {1, 1, 1, 1, 1}},
      {pow(x, 3), {-15.625, -0.125, 3.375, kInf, kNan}},
      {pow(-x * x.isinf(), 0.5), {0, 0, 0, kNan, kNan}},
      {isnan(x), {0, 0, 0, 0, 1}},
      {bitcast(x, Int32) < 0, {1, 1, 0, 0, 0}},
  });

  const Tensor a = vector_on(device, {1, -5.5, 5.5, -1, 3, 0}, Float64);
  const Tensor b = vector_on(device, {0.1, 2, -2, kInf, 0, -3}, Float64);
  check_all({
      {floor_divide(a, b), {9, -3, -3, -1, kInf, 0}},
      {1 / floor_divide(a, b) < 0, {0, 1, 1, 1, 0, 1}},
      {a % b, {std::fmod(1, 0.1), 0.5, -0.5, kInf, kNan, 0}},
      {trunc_divide(a, b), {10, -2, -2, 0, kInf, 0}},
  });
}

DEVICE_TEST("elementwise: composed and approximate functions") {
  const Values values = {0.25, 1, 3};
  const Tensor x = vector_on(device, values);
  const auto each = [&](double (*f)(double)) { return Values{f(values[0]), f(values[1]), f(values[2])}; };
  check_all(
      {
          {sigmoid(x), each([](double v) { return 1 / (1 + std::exp(-v)); })},
          {sigmoid((x - 1) * 1000), {0, 0.5, 1}},
          {erf(x), each(std::erf)},
          {pow(x, 1.7), each([](double v) { return std::pow(v, 1.7); })},
          {pow(2, x), each(std::exp2)},
          {pow(x, -2), {16, 1, 1.0 / 9}},
          {pow(x, -0.5), {2, 1, 1 / std::sqrt(3)}},
          {xlogy(x, x), each([](double v) { return v * std::log(v); })},
          {xlogy(0, vector_on(device, {0, -1, kNan})), {0, 0, kNan}},
      },
      {1e-6});
  check_all(
      {
          {exp(x, true), each(std::exp)},
          {exp2(x, true), each(std::exp2)},
          {exp10(x, true), each([](double v) { return std::pow(10, v); })},
          {log(x, true), each(std::log)},
          {log2(x, true), each(std::log2)},
          {log10(x, true), each(std::log10)},
          {log1p(x, true), each(std::log1p)},
          {sin(x, true), each(std::sin)},
          {cos(x, true), each(std::cos)},
          {tan(x, true), each(std::tan)},
          {tanh(x, true), each(std::tanh)},
          {sqrt(x, true), each(std::sqrt)},
          {rsqrt(x, true), each([](double v) { return 1 / std::sqrt(v); })},
          {divf(3, x, true), {12, 3, 1}},
      },
      {1e-3, 1e-5});
  // Only a GPU has an approximation to switch to.
  if (device != Device::cpu()) {
    CHECK(explain(exp(x, true)).kernels.at(0).source != explain(exp(x)).kernels.at(0).source);
  }

  // Rounding each step to float16 would overflow at exp(12), and give 0.
  CHECK(holds(sigmoid(vector_on(device, {-12}, Float16)), {103 * 0x1p-24}));
}

}  // namespace
}  // namespace onepass::testing
