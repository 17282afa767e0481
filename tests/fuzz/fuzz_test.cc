#include <cfloat>

#include "tests/fuzz/folds.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/support/tensors.h"

namespace onepass::testing {
namespace {

void check_programs(uint64_t count, const fuzz::Options& options) {
  const Warnings expected;
  fuzz::Tally tally;
  double sharp_shares = 0;  // Each program counts the same, since one may have more elements than all the others.
  for (uint64_t seed = 0; seed < count; ++seed) {
    const fuzz::Outcome outcome = fuzz::check_program(seed, options);
    REQUIRE_MESSAGE(outcome.failure.empty(), "\n", outcome.failure);
    tally += outcome.tally;
    sharp_shares += static_cast<double>(outcome.tally.sharp_elements) / std::max<double>(outcome.tally.elements, 1);
  }
  // Wide intervals and refused layouts would let anything pass.
  CHECK(sharp_shares > 0.75 * count);
  CHECK(tally.refused_pins < tally.runs / 4);
}

TEST_CASE("fuzz: an entropy of logits masked with the least finite number has a sharp answer") {
  constexpr DType kType = DType::Float32;
  const std::vector<fuzz::Cell> x = {fuzz::Cell::of(-FLT_MAX), fuzz::Cell::of(1.25), fuzz::Cell::of(2.5)};
  std::vector<fuzz::Cell> terms = fuzz::folds::softmax(x, kType);
  const std::vector<fuzz::Cell> logs = fuzz::folds::log_softmax(x, kType);
  for (size_t i = 0; i < x.size(); ++i) terms[i] = fuzz::multiply(terms[i], logs[i], kType);
  CHECK(fuzz::folds::sum(terms, kType).is_sharp());
}

TEST_CASE("fuzz: random programs [sim]") { check_programs(80, {.device = Device::sim()}); }

HARDWARE_TEST("fuzz: random programs") {
  check_programs(32, {.device = device, .alternatives = 0, .random_layouts = 1});
}

DEVICE_TEST("fuzz: a row has the same bits in any batch") {
  const Warnings expected;
  for (uint64_t seed = 0; seed < 8; ++seed) {
    const std::string failure = fuzz::check_program(seed, {.device = device, .is_batch_invariant = true}).failure;
    REQUIRE_MESSAGE(failure.empty(), "\n", failure);
  }
}

}  // namespace
}  // namespace onepass::testing
