// A host program with its own streams and graphs, which uses only the public API.

#include <atomic>
#include <chrono>
#include <future>

#include "tests/support/cuda_host.h"
#include "tests/support/tensors.h"

namespace onepass::testing {
namespace {

constexpr Device kCuda = Device::cuda();

/// Holds up all later work on a stream until it is opened: a producer that is as slow as a test needs. It gives up
/// after a while, so that a call that wrongly waits for the stream fails rather than hangs.
class Gate {
 public:
  explicit Gate(const HostStream& stream) : stream_(stream) {
    void (*const wait)(void*) = [](void* gate) { static_cast<Gate*>(gate)->wait(); };
    call_cuda("cuLaunchHostFunc", 10000, stream.handle(), wait, static_cast<void*>(this));
  }
  Gate(const Gate&) = delete;
  Gate& operator=(const Gate&) = delete;
  ~Gate() {
    opened_.set_value();
    stream_.finish();
    CHECK_MESSAGE(!gave_up_, "a call waited for the stream");
  }

 private:
  void wait() { gave_up_ = is_open_.wait_for(std::chrono::seconds(10)) == std::future_status::timeout; }

  const HostStream& stream_;
  std::promise<void> opened_;
  std::future<void> is_open_ = opened_.get_future();
  std::atomic<bool> gave_up_ = false;
};

/// Int32 memory that the host allocates, fills and frees by itself.
class HostBuffer {
 public:
  explicit HostBuffer(int64_t count) : count_(count) {
    call_cuda("cuMemAlloc", 3020, &data_, static_cast<size_t>(count) * sizeof(int32_t));
  }
  HostBuffer(const HostBuffer&) = delete;
  HostBuffer& operator=(const HostBuffer&) = delete;
  ~HostBuffer() { call_cuda("cuMemFree", 3020, data_); }

  void fill(int32_t value, const HostStream& stream) const {
    call_cuda("cuMemsetD32Async", 3020, data_, value, static_cast<size_t>(count_), stream.handle());
  }
  [[nodiscard]] Tensor borrowed(std::shared_ptr<void> owner = nullptr) const {
    return from_blob(data_, {count_}, DType::Int32, kCuda, {.owner = std::move(owner)});
  }

 private:
  void* data_ = nullptr;
  int64_t count_;
};

/// Long enough that one row is split over the grid.
constexpr int64_t kOneLongRow = 1 << 24;

TEST_CASE("streams: work queues behind a slow producer without waiting for it [cuda]" *
          doctest::skip(!cuda_available())) {
  const HostStream side;
  const HostBuffer input(kOneLongRow);
  const HostBuffer output(kOneLongRow);
  const StreamGuard guard(kCuda, side.handle());
  const auto step = [&](int32_t value) {
    input.fill(value, side);
    const Tensor x = input.borrowed();
    const Tensor total = sum(x);
    realize(total, output.borrowed().assign(x + 1));
    return total;
  };
  CHECK(step(1).item() == kOneLongRow);

  Tensor total;
  {
    const Gate gate(side);
    total = step(3);
  }
  CHECK(total.item() == 3 * kOneLongRow);
  CHECK(all(output.borrowed() == 4).item<bool>());
}

TEST_CASE("streams: an input may be dropped straight after the call [cuda]" * doctest::skip(!cuda_available())) {
  const HostStream side;
  const auto filled_with = [](int32_t value) { return full({kOneLongRow}, value, DType::Int32, kCuda).realize(); };
  const auto sum_on_side = [&](const Tensor& x) {
    const StreamGuard guard(kCuda, side.handle());
    return sum(x).realize();
  };
  CHECK(sum_on_side(filled_with(1)).item() == kOneLongRow);

  SUBCASE("onepass's memory is not used again while the stream still needs it") {
    Tensor total;
    Tensor next;
    {
      const Gate gate(side);
      total = sum_on_side(filled_with(2));
      next = filled_with(7);
    }
    CHECK(total.item() == 2 * kOneLongRow);
    CHECK(sum(next).item() == 7 * kOneLongRow);
  }
  SUBCASE("the host's memory keeps its owner until then") {
    const HostBuffer input(kOneLongRow);
    auto owner = std::make_shared<int>();
    const std::weak_ptr<int> watch = owner;
    Tensor total;
    {
      const Gate gate(side);
      const StreamGuard guard(kCuda, side.handle());
      input.fill(5, side);
      total = sum_on_side(input.borrowed(std::move(owner)));
      CHECK_FALSE(watch.expired());
    }
    CHECK(total.item() == 5 * kOneLongRow);
    synchronize(kCuda);
    CHECK(watch.expired());
  }
}

TEST_CASE("streams: a warm realize is captured, and each replay sees new values [cuda]" *
          doctest::skip(!cuda_available())) {
  const HostStream side;
  const HostBuffer input(kOneLongRow);
  const StreamGuard guard(kCuda, side.handle());
  input.fill(1, side);
  const Tensor x = input.borrowed();
  const Tensor calls = vector_on(kCuda, {0}, DType::Int64);
  // A reduction and a scan across the grid, two kernels with a temporary between them, and an update in place.
  const auto program = [&]() -> Tensors { return {sum(x), cumsum(x, 0), sum(cumsum(x.view({-1, 1024}), 1), 0)}; };
  const auto step = [&] {
    Tensors results = program();
    for (const Tensor& result : results) result.realize();
    (calls += 1).realize();
    return results;
  };
  for (const int i : {0, 1}) REQUIRE(explain(program()[i]).kernels.back().layout.extent(1, Level::Grid) > 1);
  step();
  side.finish();

  Tensors results;
  const HostGraph graph(side, [&] { results = step(); });
  for (const int32_t value : {2, 5, -3}) {
    CAPTURE(value);
    input.fill(value, side);
    graph.replay();
    CHECK(results[0].item() == value * kOneLongRow);
    CHECK(all(results[1] == arange(1, kOneLongRow + 1, 1, DType::Int64, kCuda) * value).item<bool>());
    CHECK(all(results[2] == arange(1, 1025, 1, DType::Int64, kCuda) * (value * kOneLongRow / 1024)).item<bool>());
  }
  CHECK(calls.item() == 4);
}

}  // namespace
}  // namespace onepass::testing
