// The simulator catches faults planted in a pipeline, and accepts the correct one.

#include "renderer/render.h"
#include "tests/device/sim_support.h"

namespace onepass::sim_test {
namespace {

/// Multiplies the first 16 columns of each of 4 panels of ones by their transpose, through 2 stages.
struct SmallPipeline : Rig {
  static constexpr DType kHalf = DType::BFloat16;
  static constexpr int kSide = 64;
  static constexpr int kPanel = kSide * kSide;
  static constexpr int kTrips = 4;

  int announced = 2 * kPanel;
  int releasing_warps = 4;
  int box_start = 0;
  int factor_start = 0;
  int stride = kTrips * kSide;
  int under_way_at_release = 0;
  bool waits_for_boxes = true;
  bool waits_for_warps = true;
  bool waits_for_sums = true;

  static UOp step(Op op, UOps sources, int value = 0) {
    return {op, DType::Void, {}, std::move(sources), arg::Id{value}};
  }
  static UOp slot(const UOp& trip) { return trip % index(2); }
  static UOp lap(const UOp& trip) { return trip / index(2) % index(2); }

  [[nodiscard]] UOp produce(const UOp& stages, const UOp& filled, const UOp& emptied) const {
    const auto size = [](int value) { return variable(arg::Var::Role::Extent, value, DType::Index); };
    const UOp map(Op::TensorMap, kHalf, {},
                  {global(kHalf, Use::Read), size(0), size(kTrips * kSide), size(kSide), size(stride)}, arg::Id{kSide});
    const UOp branch = range(special(arg::Special::Producer));
    const UOp trip(Op::Range, DType::Index, {}, {index(kTrips), branch}, arg::Id{0});
    const UOp is_free = waits_for_warps ? step(Op::Wait, {emptied, slot(trip), index(1) - lap(trip)}) : group({});
    const UOp into = after(stages, step(Op::Arrive, {filled, slot(trip), boolean(true), is_free}, announced));
    const UOp at = slot(trip) * index(kPanel) + index(box_start);
    return end(
        {branch, end({trip, step(Op::FetchBox, {into, at, map, filled, slot(trip), trip * index(kSide), index(0)})})});
  }

  [[nodiscard]] UOp consume(const UOp& stages, const UOp& filled, const UOp& emptied) const {
    const UOp trip = range(index(kTrips));
    const UOp landed = waits_for_boxes ? after(stages, step(Op::Wait, {filled, slot(trip), lap(trip)})) : stages;
    const UOp factor(Op::Descriptor, kHalf, {}, {landed, slot(trip) * index(kPanel) + index(factor_start)},
                     arg::Panels{kSide, false});
    const UOp sums(Op::Acc, kF32, {32}, {constant(0, kF32), trip}, arg::Id{0});
    const UOp next(Op::Wmma, kF32, {32}, {factor, factor, sums});
    const UOp leads = equal(thread % index(32), index(0)) & less(thread, index(int64_t{32} * releasing_warps));
    const UOp all =
        end({trip, step(Op::Arrive, {emptied, slot(trip), leads, step(Op::Finish, {next}, under_way_at_release)}), sums,
             next});
    const UOp result = waits_for_sums ? after(after(sums, all), step(Op::Finish, {all})) : after(sums, all);
    return store(global(kF32, Use::Write), thread * index(32), result);
  }

  std::vector<float> sums() {
    const UOp stages(Op::DefineLocal, kHalf, {int64_t{2} * kPanel}, {}, arg::Id{kRequestedLocal});
    const UOp filled_stages(Op::Mbarrier, DType::Int64, {2}, {}, arg::Id{1});
    const UOp emptied(Op::Mbarrier, DType::Int64, {2}, {}, arg::Id{releasing_warps});
    const Program made =
        linearize("test", {.threads = kWarpgroupThreads, .requested_shared_bytes = 4 * kPanel, .has_producer = true},
                  group({produce(stages, filled_stages, emptied), consume(stages, filled_stages, emptied)}));
    const auto ones = filled(std::vector(size_t{kTrips} * kPanel, static_cast<uint16_t>(encode(1.0, kHalf))));
    const auto results = sim->allocate(kPanel * sizeof(float));
    std::vector<Argument> arguments = {{ones.get()}, {results.get()}};
    for (const UOp& size : std::span(made.params).subspan(2))
      arguments.push_back({nullptr, size.arg<arg::Var>().value});
    sim->load(made, "")->launch(1, arguments);
    return contents<float>(*results);
  }

  /// With one setting changed.
  template <class T>
  void check_fault(T& setting, T value, const char* words) {
    const T correct = std::exchange(setting, value);
    CHECK_THROWS_WITH_AS(sums(), doctest::Contains(words), Error);
    setting = correct;
  }
};

TEST_CASE_FIXTURE(SmallPipeline, "sim: a producer runs beside the warpgroups") {
  CHECK(sums() == std::vector<float>(kPanel, 16 * kTrips));
  sim = make_simulator({.warpgroups = false});
  CHECK_THROWS_WITH_AS(sums(), doctest::Contains("no TMA"), Error);
}

TEST_CASE_FIXTURE(SmallPipeline, "sim: a stage or a sum is not used before its wait") {
  check_fault(waits_for_boxes, false, "with no Wait for a box to land there");
  check_fault(waits_for_warps, false, "is copied to again before a Wait for the last copy");
  check_fault(waits_for_sums, false, "reads the sums of a warpgroup before a Finish");
  check_fault(under_way_at_release, 1, "is copied to while a Wmma may be reading it");
  check_fault(releasing_warps, 3, "is copied to while a Wmma may be reading it");
  check_fault(announced, announced + 16, "deadlock: this phase never ends");
}

TEST_CASE_FIXTURE(Rig, "sim: two warpgroups pass each turn that they take") {
  shape = {.threads = 2 * kWarpgroupThreads, .has_producer = true};
  const UOp produced = end({range(special(arg::Special::Producer)), group({})});
  const auto take = [] { return barrier(arg::Barrier::TakeTurn); };
  const auto pass = [] { return barrier(arg::Barrier::PassTurn); };
  CHECK_NOTHROW(run({}, {produced, take(), pass(), take(), pass()}, 1, {}));
  CHECK_THROWS_WITH_AS(run({}, {produced, take(), take()}, 1, {}), doctest::Contains("taken twice"), Error);
  CHECK_THROWS_WITH_AS(run({}, {produced, take()}, 1, {}), doctest::Contains("without passing its turn"), Error);
}

TEST_CASE_FIXTURE(SmallPipeline, "sim: boxes and factors are in bounds and aligned") {
  check_fault(stride, stride + 4, "misaligned tensor map");
  check_fault(stride, stride + 8, "out-of-bounds read");
  check_fault(box_start, kSide, "misaligned box");
  check_fault(box_start, kPanel, "out-of-bounds box");
  check_fault(factor_start, 56, "misaligned factor");
}

}  // namespace
}  // namespace onepass::sim_test
