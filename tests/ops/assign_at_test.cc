#include "tests/support/tensors.h"

namespace onepass::testing {
namespace {

DEVICE_TEST("assign_at: it writes what narrow and assign would, with one plan for every start") {
  for (const int64_t dim : {0, 1}) {
    const Tensor x = counting({9, 12}, device);
    const Tensor expected = counting({9, 12}, kSim);
    const Tensor source = counting({9, 12}, device);
    const void* address = x.data();
    for (int64_t start = 0; start + 3 <= x.size(dim); ++start) {
      const Stats before = stats();
      // The sum reads what has just been written.
      const Tensor sums = assign_at(x, dim, tensor({start}, DType::Int32, device), -source.narrow(dim, 1, 3)).sum(1);
      sums.realize();
      if (start > 0) CHECK(stats().plans == before.plans);
      CHECK(stats().launches == before.launches + 2);
      expected.narrow(dim, start, 3).assign(-counting({9, 12}, kSim).narrow(dim, 1, 3));
      CHECK(matches(x, to_array(expected)));
      CHECK(matches(sums, reference("sum", to_array(expected), {1})[0]));
    }
    CHECK(x.data() == address);
  }
}

DEVICE_TEST("assign_at: views, broadcasts, computed starts and earlier readers") {
  const Tensor x = counting({3, 4}, device);
  const Tensor old = x.clone();
  const Tensor start = argmax(vector_on(device, {3, 7, 5}));
  assign_at(x.slice(1, 1).transpose(0, 1), 0, start, full({1, 1}, -1, DType::Int64, device));
  CHECK(holds(x, {0, 1, -1, 3, 4, 5, -1, 7, 8, 9, -1, 11}));
  CHECK(holds(old, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}));

  assign_at(x, 1, start, x.narrow(1, 0, 3));
  CHECK(holds(x, {0, 0, 1, -1, 4, 4, 5, -1, 8, 8, 9, -1}));
  assign_at(x, 0, start + 1, x.sum(0, true));
  CHECK(holds(x, {0, 0, 1, -1, 4, 4, 5, -1, 12, 12, 15, -3}));
}

TEST_CASE("assign_at: negative strides") {
  std::array<float, 5> memory{};
  const Tensor backwards = from_blob(&memory.back(), {5}, DType::Float32, kCpu, {.strides = Shape{-1}});
  assign_at(backwards, 0, tensor({1}, DType::Int64, kCpu), vector_on(kCpu, {1, 2})).realize();
  CHECK(memory == std::array<float, 5>{0, 0, 2, 1, 0});
}

DEVICE_TEST("assign_at: a start out of range is an error that touches nothing outside the view") {
  for (const int64_t start : {int64_t{-1}, int64_t{3}, int64_t{1} << 40}) {
    const Tensor x = vector_on(device, {0, 0, 0, 0, 0, 0});
    const Tensor at = tensor({start}, DType::Int64, device);
    assign_at(x.narrow(0, 1, 4), 0, at, vector_on(device, {1, 2}));
    CHECK_REFUSED(x.to_vector<float>(), "assign_at", "out of range");
    const Tensor written = from_blob(x.data(), {6}, DType::Float32, device);
    CHECK(holds(written, start < 0 ? Values{0, 1, 2, 0, 0, 0} : Values{0, 0, 0, 1, 2, 0}));
    const Tensor no_room = zeros({1}, DType::Float32, device);
    CHECK_REFUSED(assign_at(no_room, 0, at, vector_on(device, {1})).item(), "out of range");
  }
}

TEST_CASE("assign_at: bad arguments") {
  const Tensor x = counting({3, 4}, kSim);
  const Tensor start = zeros({}, DType::Int64, kSim);
  CHECK_REFUSED(assign_at(x, 0, start.to(DType::Float32), x), "assign_at: ", "int64 or int32");
  CHECK_REFUSED(assign_at(x, 0, start.expand({2}), x), "must have one element");
  CHECK_REFUSED(assign_at(x, 0, start, x[0]), "must have the rank");
  CHECK_REFUSED(assign_at(x.narrow(0, 0, 2), 0, start, x), "no longer on axis 0");
  CHECK_REFUSED(assign_at(x, 0, start, x.narrow(1, 0, 3)), "cannot broadcast");
  CHECK_REFUSED(assign_at(x[0].expand({3, 4}), 0, start, x), "overlap");
  const float fixed = 0;
  const Tensor read_only = from_blob(&fixed, {1}, DType::Float32, kSim);
  CHECK_REFUSED(assign_at(read_only, 0, start, read_only), "read-only");
}

}  // namespace
}  // namespace onepass::testing
