#include <absl/cleanup/cleanup.h>

#include <cfenv>

#include "tests/support/tensors.h"

namespace onepass::testing {
namespace {

DEVICE_TEST("results are rounded to nearest whatever the thread's rounding mode, which is left as it was") {
  const absl::Cleanup restore = [] { std::fesetround(FE_TONEAREST); };
  std::fesetround(FE_DOWNWARD);
  const int64_t count = device == kSim ? 8 : 1 << 18;
  const Tensor one = ones({count}, DType::Float32, device).realize();
  constexpr float kTenth = 0.1F;  // It is rounded up.
  for (const Tensor& x : {one / 10, one * 0.1, tensor({0.1}, DType::Float32, device)}) {
    CHECK(amin(x).item<float>() == kTenth);
  }
  CHECK(std::fegetround() == FE_DOWNWARD);
}

}  // namespace
}  // namespace onepass::testing
