#include "bench/workload.h"
#include "examples/custom_reductions/reductions.h"
#include "examples/fused/rows.h"
#include "uop/fail.h"

namespace onepass::bench {
namespace {

using fused::Expected;
using fused::Row;
using Inputs = std::vector<Row>;
using Results = std::vector<fused::ExpectedRow>;
namespace rows = fused::rows;

Results two_greatest(const Inputs& in) {
  Row x = in[0];
  const double greatest = std::exchange(*std::ranges::max_element(x), -HUGE_VAL);
  return {{Expected{greatest}}, {Expected{std::ranges::max(x)}}};
}

Results mean_where(const Inputs& in) {
  Row chosen;
  for (size_t i = 0; i < in[0].size(); ++i) {
    if (in[1][i] != 0) chosen.push_back(in[0][i]);
  }
  return {{rows::mean(chosen)}};
}

Results recurrence(const Inputs& in) {
  double h = 0;
  double magnitude = 0;  // What h would be if nothing cancelled.
  return {rows::each(in[0], [&](size_t t) {
    h = in[0][t] * h + in[1][t];
    magnitude = in[0][t] * magnitude + std::abs(in[1][t]);
    return Expected{h, rows::kRelative * magnitude};
  })};
}

}  // namespace

fused::Problem custom_problem(const std::string& name, const Shape& shape, DType dtype) {
  const fused::Input x = {shape, dtype};
  if (name == "top2") return {{x}, {-1}, [](const Tensors& in) { return custom::top2(in[0]); }, two_greatest};
  if (name == "masked_mean") {
    const auto run = [](const Tensors& in) { return Tensors{custom::masked_mean(in[0], in[1])}; };
    return {{x, {shape, DType::Bool}}, {-1}, run, mean_where};
  }
  if (name == "linear_recurrence") {
    const auto run = [](const Tensors& in) { return Tensors{custom::linear_recurrence(in[0], in[1])}; };
    return {{{shape, dtype, fused::Values::Uniform}, x}, {-1}, run, recurrence};
  }
  for (const auto& [known, function] : {std::pair("logsumexp_combine", &custom::logsumexp_combine),
                                        std::pair("logsumexp_summarise", &custom::logsumexp_summarise),
                                        std::pair("logsumexp_fastmath", &custom::logsumexp_fastmath)}) {
    if (name != known) continue;
    fused::Problem problem = operator_problem("logsumexp", shape, dtype, -1, false);
    problem.run = [function = function](const Tensors& in) { return Tensors{function(in[0])}; };
    return problem;
  }
  fail("there is no custom reduction '", name, "'; use one from examples/custom_reductions/reductions.h");
}

}  // namespace onepass::bench
