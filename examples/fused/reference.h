#pragma once

#include "examples/fused/check.h"

/// What each of programs.h should give for one row. Every function here is a Reference.
namespace fused::reference {

using Inputs = std::vector<Row>;
using Results = std::vector<ExpectedRow>;

Results add_rmsnorm(const Inputs& in);
Results layernorm(const Inputs& in);
Results masked_softmax(const Inputs& in);
Results softmax_backward(const Inputs& in);
Results cross_entropy(const Inputs& in);
Results entropy(const Inputs& in);
Results kl_divergence(const Inputs& in);
/// A quantised value may be off by one.
Results quantize_rows(const Inputs& in);
/// A token is right if the distribution function brackets the uniform number there, within 1e-5.
Results sample(const Inputs& in);
Results standardize_columns(const Inputs& in);
Results row_statistics(const Inputs& in);
Results cosine_similarity(const Inputs& in);

}  // namespace fused::reference
