// Folds that a whole warp takes in one instruction, on integers that stand for the values.

#include <cfloat>

#include "tests/support/plans.h"

namespace onepass::testing {
namespace {

/// Row i holds `odd` in place i, and `usual` elsewhere.
Tensor with_diagonal(double odd, double usual, int64_t length, DType dtype, Device device) {
  Values values;
  for (int64_t i = 0; i < length * length; ++i) values.push_back(i / length == i % length ? odd : usual);
  return vector_on(device, values, dtype).view({length, length});
}

/// Each thread has one element, so nothing has merged it before.
Tensor across_warps(const Tensor& reduced, int64_t length) {
  return reduced.device() == kCpu
             ? reduced
             : pin(reduced, RegisterLayout::parse(length == 32 ? "[][lane 32]" : "[][lane 32, warp 5]"));
}

DEVICE_TEST("warp: an extreme is found in any lane, whatever its sign") {
  const std::vector<std::pair<DType, Values>> ascending = {
      {DType::Float32, {-kInf, -FLT_MAX, -1, -0x1p-149, 0, 0x1p-149, 2, kInf}},
      {DType::BFloat16, {-kInf, -3, -2, 1}},
      {DType::Int32, {-0x1p31, -1, 0, 0x1p31 - 1}},
      {DType::Int8, {-128, -1, 127}},
      {DType::UInt8, {0, 127, 128, 255}},
      {DType::Bool, {0, 1}}};
  for (const int64_t length : {32, 160}) {
    for (const auto& [dtype, values] : ascending) {
      for (size_t i = 1; i < values.size(); ++i) {
        const double low = values[i - 1];
        const double high = values[i];
        CAPTURE(high);
        CHECK(holds(across_warps(amax(with_diagonal(high, low, length, dtype, device), 1), length),
                    Values(length, high)));
        CHECK(
            holds(across_warps(amin(with_diagonal(low, high, length, dtype, device), 1), length), Values(length, low)));
      }
    }
  }
}

DEVICE_TEST("warp: a NaN of either sign beats both infinities") {
  for (const double nan : {std::copysign(NAN, 1.0), std::copysign(NAN, -1.0)}) {
    for (const double rest : {-kInf, kInf}) {
      const Tensor x = with_diagonal(nan, rest, 32, DType::Float32, device);
      CHECK(holds(across_warps(amax(x, 1), 32), Values(32, nan)));
      CHECK(holds(across_warps(amin(x, 1), 32), Values(32, nan)));
    }
  }
}

DEVICE_TEST("warp: a count takes each warp's part once") {
  const Tensor x = with_diagonal(0, 1, 160, DType::Float32, device);
  CHECK(holds(across_warps(count_nonzero(x, 1), 160), Values(160, 159)));
}

TEST_CASE("warp: a maximum takes one instruction") {
  const Explanation plan = explain(across_warps(amax(stand_in({8, 32}), 1), 32));
  CHECK(occurrences(plan.kernels.at(0).source, "__reduce_max_sync") == 1);
  CHECK(occurrences(plan.kernels.at(0).source, "__shfl_xor_sync") == 0);
}

}  // namespace
}  // namespace onepass::testing
