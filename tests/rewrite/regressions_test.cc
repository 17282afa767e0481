// Faults that the fuzzer has found, each as a small program.

#include "tests/support/tensors.h"

namespace onepass::testing {
namespace {

/// A layout with vectors of four rows.
RegisterLayout four_rows(Device device) {
  return RegisterLayout::parse(device == Device::cpu() ? "[vector 4][]" : "[vector 4, lane 4][lane 8]");
}

DEVICE_TEST("regressions: a vector of rows stores one element when there is one row") {
  CHECK(holds(pin(vector_on(device, {1, 2}).sum(), four_rows(device)), {3}));
}

DEVICE_TEST("regressions: lanes that gather the same element do not read its neighbours") {
  const Tensor x = counting({3}, device).reshape({3, 1}).expand({3, 16});
  Values expected(64, -1);
  for (size_t row = 0; row < 3; ++row) std::fill_n(&expected[16 * (row + 1)], 16, row);
  CHECK(holds(x.pad({0, 0, 1, 0}, -1), expected));
}

}  // namespace
}  // namespace onepass::testing
