#include "examples/fused/catalog.h"

#include "examples/fused/programs.h"
#include "examples/fused/reference.h"
#include "uop/fail.h"

namespace fused {
namespace {

/// `program`, taking and returning lists.
template <class Result, class... Parameters>
std::function<Tensors(const Tensors&)> on_lists(Result (*program)(Parameters...)) {
  return [program](const Tensors& inputs) {
    return [&]<size_t... I>(std::index_sequence<I...>) { return Tensors{program(inputs[I]...)}; }
    (std::index_sequence_for<Parameters...>());
  };
}

}  // namespace

std::vector<Example> catalog(int64_t rows, int64_t columns) {
  const Input matrix = {{rows, columns}, DType::BFloat16};
  const Input table = {{rows, columns}, DType::Float32};
  const Input mask = {{rows, columns}, DType::Bool};
  const Input weights = {{columns}, DType::BFloat16};
  const Input labels = {{rows}, DType::Int64, Values::Label};
  const Input uniform = {{rows, 1}, DType::Float32, Values::Uniform};
#define FUSED_EXAMPLE(name, axis, ...)                                \
  {                                                                   \
#name, { {__VA_ARGS__}, {axis}, on_lists(name), reference::name } \
  }
  return {
      FUSED_EXAMPLE(add_rmsnorm, -1, matrix, matrix, weights),
      FUSED_EXAMPLE(layernorm, -1, matrix, weights, weights),
      FUSED_EXAMPLE(masked_softmax, -1, matrix, mask),
      FUSED_EXAMPLE(softmax_backward, -1, matrix, matrix),
      FUSED_EXAMPLE(cross_entropy, -1, matrix, labels),
      FUSED_EXAMPLE(entropy, -1, matrix),
      FUSED_EXAMPLE(kl_divergence, -1, matrix, matrix),
      FUSED_EXAMPLE(quantize_rows, -1, matrix),
      FUSED_EXAMPLE(sample, -1, matrix, uniform),
      FUSED_EXAMPLE(standardize_columns, 0, table),
      FUSED_EXAMPLE(row_statistics, -1, matrix),
      FUSED_EXAMPLE(cosine_similarity, -1, matrix, matrix),
  };
#undef FUSED_EXAMPLE
}

Problem find_program(const std::string& name, const std::vector<Input>& inputs) {
  for (auto& [known, problem] : catalog(1, 1)) {
    if (known != name) continue;
    if (inputs.size() != problem.inputs.size()) {
      onepass::fail(name, " takes ", problem.inputs.size(), " inputs, not ", inputs.size());
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      problem.inputs[i] = {inputs[i].shape, inputs[i].dtype, problem.inputs[i].values};
    }
    return problem;
  }
  onepass::fail("there is no program '", name, "'; use one from examples/fused/programs.h");
}

}  // namespace fused
