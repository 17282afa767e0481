// The ways in which a caller's own memory meets onepass: DLPack and Replay.

#include <dlpack/dlpack.h>

#include <numeric>

#include "tests/support/tensors.h"

namespace onepass::testing {
namespace {

/// Another library's export of 0, 1, ..., 11.
struct Producer {
  Producer() { std::iota(values.begin(), values.end(), 0.0F); }
  Tensor import() { return from_dlpack(&managed); }

  std::array<float, 12> values = {};
  Shape shape = {3, 4};
  int deletions = 0;
  DLManagedTensorVersioned managed = {
      .version = {1, 3},
      .manager_ctx = this,
      .deleter = [](DLManagedTensorVersioned* self) { ++static_cast<Producer*>(self->manager_ctx)->deletions; },
      .dl_tensor = {values.data(), {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape.data()}};
};

TEST_CASE("from_dlpack shares memory, and calls the deleter once when the last reader has gone") {
  Producer producer;
  Tensor sums = producer.import().sum(1);
  producer.values[0] = 100;
  CHECK(producer.deletions == 0);
  CHECK(holds(sums, {106, 22, 38}));
  CHECK(producer.deletions == 1);
}

TEST_CASE("from_dlpack follows the byte offset, negative strides and the read-only flag") {
  Producer producer;
  Shape strides = {-4, 1};
  producer.shape[1] = 2;
  producer.managed.dl_tensor.strides = strides.data();
  producer.managed.dl_tensor.byte_offset = 9 * sizeof(float);
  producer.managed.flags = DLPACK_FLAG_BITMASK_READ_ONLY;
  producer.managed.deleter = nullptr;
  const Tensor x = producer.import();
  CHECK(holds(x, {9, 10, 5, 6, 1, 2}));
  CHECK_REFUSED(x.assign(0), "read-only");

  CHECK_REFUSED(to_dlpack(x, {.copy = false}), "negative stride");
  DLManagedTensorVersioned* copy = to_dlpack(x);
  CHECK(copy->flags == DLPACK_FLAG_BITMASK_IS_COPIED);
  CHECK(copy->dl_tensor.strides[0] == 2);
  CHECK(holds(from_dlpack(copy), {9, 10, 5, 6, 1, 2}));

  DLManagedTensorVersioned* row = to_dlpack(x[0]);
  CHECK(row->flags == DLPACK_FLAG_BITMASK_READ_ONLY);
  CHECK(from_dlpack(row).data() == &producer.values[9]);
  CHECK(from_dlpack(to_legacy_dlpack(x[0])).data() != &producer.values[9]);
}

TEST_CASE("from_dlpack releases what it refuses") {
  Producer producer;
  std::string_view reason;
  SUBCASE("version") {
    producer.managed.version.major = 2;
    reason = "version 2";
  }
  SUBCASE("dtype") {
    producer.managed.dl_tensor.dtype = {kDLUInt, 32, 1};
    reason = "32 bits";
  }
  SUBCASE("device") {
    producer.managed.dl_tensor.device.device_type = kDLVulkan;
    reason = "device type 7";
  }
  CHECK_REFUSED(producer.import(), reason);
  CHECK(producer.deletions == 1);
}

HARDWARE_TEST("a view of every dtype goes out and back through both DLPack structs") {
  for (int code = 0; code <= static_cast<int>(DType::Complex128); ++code) {
    const Tensor x = empty({4, 6}, static_cast<DType>(code), device).slice(1, 1, 6, 2).transpose(0, 1);
    for (const Tensor& y : {from_dlpack(to_dlpack(x, {.stream = 1})), from_dlpack(to_legacy_dlpack(x))}) {
      CHECK(y.data() == x.data());
      CHECK(y.dtype() == x.dtype());
      CHECK(y.device() == device);
      CHECK(y.shape() == x.shape());
      CHECK(y.strides() == x.strides());
    }
  }
  CHECK(holds(from_dlpack(to_dlpack(counting({3}, device) * 2)), {0, 2, 4}));
  CHECK(from_dlpack(to_dlpack(zeros({0, 2}, DType::Int8, device))).shape() == Shape{0, 2});
  CHECK_REFUSED(to_dlpack(counting({3}, Device::sim())), "sim", "cpu");
}

/// Runs `replay` on tensors' memory.
Tensors replayed(const Replay& replay, const Tensors& arrays, const std::vector<Scalar>& numbers = {}) {
  std::vector<const void*> read;
  for (const Tensor& x : arrays) read.push_back(x.data());
  Tensors results;
  std::vector<void*> written;
  for (const ArraySpec& spec : replay.results()) {
    written.push_back(results.emplace_back(zeros(spec.shape, spec.dtype, arrays[0].device())).data());
  }
  replay.run(read, numbers, written);
  return results;
}

DEVICE_TEST("a Replay runs on new arrays and numbers without tracing or compiling again") {
  int traces = 0;
  const Tensor bias = vector_on(Device::cpu(), {10, 20}).to(device);
  const Replay replay(device, {{DType::Float32, {2, 3}, Shape{1, 2}, 4}}, {DType::Float32, DType::Float32},
                      [&](const Tensors& in) -> Tensors {
                        ++traces;
                        const Tensor y = in[0].sum(1) * in[1];
                        y += bias;
                        y -= in[2];
                        return {y, y, in[0][0], bias};
                      });
  const auto input = [&](double first) {
    return (counting({7}, device) + first).realize().slice(0, 1).view({3, 2}).transpose(0, 1);
  };
  CHECK(holds(replayed(replay, {input(0)}, {1, 1})[0], {18, 31}));

  bias.assign(0).realize();
  const Tensor x = input(1);
  const int64_t compiles = stats().compiles;
  const Tensors results = replayed(replay, {x}, {0.5, 0});
  CHECK(stats().compiles == compiles);
  CHECK(traces == 1);
  CHECK(holds(results[0], {16, 27.5}));
  CHECK(holds(results[1], {16, 27.5}));
  CHECK(holds(results[2], {2, 4, 6}));
  CHECK(holds(results[3], {10, 20}));

  CHECK_REFUSED(replayed(replay, {x}), "2 numbers");
  CHECK_REFUSED(replayed(replay, {counting({8}, device)}, {1, 1}), "4 modulo 16");
}

DEVICE_TEST("what depends on a Replay's arguments has no value") {
  Tensor kept;
  const auto trace = [&](const Replay::Function& function) {
    return Replay(device, {{DType::Float32, {4}}}, {}, function);
  };
  trace([&](const Tensors& in) {
    kept = in[0] + 1;
    CHECK_REFUSED(in[0].to_vector<float>(), "traced function");
    return in;
  });
  CHECK_REFUSED(kept.realize(), "traced function");
  const Replay stale = trace([&](const Tensors& in) -> Tensors { return {in[0] + kept}; });
  CHECK_REFUSED(replayed(stale, {counting({4}, device)}), "another trace");
}

DEVICE_TEST("a Replay's bad index is reported by that run or by the next wait") {
  const Replay pick(device, {{DType::Float32, {4}}, {DType::Int64, {1}}}, {},
                    [](const Tensors& in) -> Tensors { return {in[0].gather(0, in[1])}; });
  const Tensors arrays = {counting({4}, device), vector_on(device, {4}, DType::Int64)};
  CHECK_REFUSED((replayed(pick, arrays), synchronize(device)), "out of range");
  CHECK(holds(replayed(pick, {arrays[0], vector_on(device, {3}, DType::Int64)})[0], {3}));
}

}  // namespace
}  // namespace onepass::testing
