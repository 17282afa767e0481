// Sampling as users spell it: a count of the running sums of a softmax that fall short of a number.

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "tests/support/plans.h"

namespace onepass::testing {
namespace {

constexpr int64_t kSearchedRows = 66;

/// Whether each count is that of running sums in float64, for an amount within a rounding error of the given one.
Verdict counts_sums_below(const Tensor& counts, const Tensor& logits, const Values& amounts) {
  const Values found = counts.to_vector<double>();
  const Values sums = logits.realize().to(kCpu).to(DType::Float64).softmax(-1).cumsum(-1).to_vector<double>();
  const int64_t length = logits.size(-1);
  for (size_t row = 0; row < found.size(); ++row) {
    const auto below = [&](double amount) {
      return static_cast<double>(
          std::ranges::count_if(std::span(&sums[row * length], length), [&](double sum) { return sum < amount; }));
    };
    if (found[row] < below(amounts[row] * (1 - 2e-5)) || found[row] > below(amounts[row] * (1 + 2e-5)))
      return {absl::StrCat("row ", row, " has ", found[row], ", not ", below(amounts[row]))};
  }
  return {};
}

DEVICE_TEST("rising scans: a search finds what the whole scan does") {
  for (const int64_t length : {8192, 9001, 20488}) {
    INFO("rows of ", length);
    Array x = random_array({kSearchedRows, length}, 1, 1000, 3);
    const auto fill = [&](int64_t row, int64_t first, int64_t end, double value) {
      std::fill(&x.values[row * length + first], &x.values[row * length + end - 1] + 1, value);
    };
    fill(8, 0, 5000, -kInf);
    fill(9, 100, length - 1, -kInf);
    fill(10, 0, length, -kInf);
    fill(11, 7000, 7001, kNan);
    fill(12, 7000, 7001, kInf);
    fill(13, 0, 4000, 960);
    Values amounts = {0, -1, 2, kNan, kInf, 1e-9, 0.999, 0.5, 1e-3, 0.9999, 0.5, 0.5, 0.5, 0x1p-84};
    while (amounts.size() < kSearchedRows) amounts.push_back(static_cast<double>(amounts.size() - 13) / 54);
    const Tensor logits = to_tensor(x, DType::Float32, device);
    const Tensor amount = vector_on(device, amounts).unsqueeze(1);
    CHECK(counts_sums_below(count_nonzero((logits / 0.8).softmax(-1).cumsum(-1) < amount, -1), logits / 0.8, amounts));
  }
}

DEVICE_TEST("rising scans: ties, checks and a scan beneath") {
  constexpr int64_t kLength = 8192;
  const Tensor even = zeros({kSearchedRows, kLength}, DType::BFloat16, device).realize().to(DType::Float32);
  CHECK(holds((even.softmax(1).cumsum(1) < 0.25).sum(1), Values(kSearchedRows, 2047)));
  CHECK(holds((0.25 >= even.softmax(1).cumsum(1)).to(DType::Int32).sum(1), Values(kSearchedRows, 2048)));

  const Values amounts(kSearchedRows, 0.375);
  const auto rising = [&] { return (even + 0x1p-10).cumsum(1); };
  CHECK(counts_sums_below((rising().softmax(1).cumsum(1) < 0.375).sum(1), rising(), amounts));

  const Tensor places = (arange(kLength, {}, device) + 1).realize();
  CHECK_REFUSED((index_select(even, 1, places).softmax(1).cumsum(1) < 0.5).sum(1).to_vector<int64_t>(), "8192");
}

TEST_CASE("rising scans: one kernel reads a long row once, unless its sums are needed too") {
  const Tensor logits = stand_in({256, 1 << 20}, DType::BFloat16);
  const Tensor sums = logits.to(DType::Float32).softmax(-1).cumsum(-1);
  const Tensor count = (sums < stand_in({256, 1})).sum(-1);
  CHECK(explain(count).kernels.size() == 1);
  CHECK(bytes_read(explain(count)) <= bytes_of(logits) + 256 * 4);
  CHECK(bytes_read(explain(count, sums)) <= 2 * bytes_of(logits) + 256 * 4);
}

}  // namespace
}  // namespace onepass::testing
