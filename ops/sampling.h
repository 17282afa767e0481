#pragma once

#include "random.h"

/// Drawing from the distributions that lie along a tensor's last axis.
namespace onepass {

/// A number, or a tensor with one value for each row. A tensor's values are checked as the kernel runs, and a bad one
/// makes the next read or `synchronize` throw.
using RowOption = std::optional<Operand>;

/// They apply in this order, each to what the last one left. Logits that tie with the least one kept are kept too.
struct Filters {
  RowOption top_k = std::nullopt;  ///< Keeps the k greatest, or all if there are fewer. At least 1.
  RowOption top_p = std::nullopt;  ///< Keeps the fewest of the greatest whose probabilities add up to this.
  RowOption min_p = std::nullopt;  ///< Keeps those whose probability is at least this share of the greatest.
};

/// `logits`, with -inf for those that are filtered out.
Tensor filter_logits(const Tensor& logits, const Filters& filters);

struct SampleOptions {
  Operand temperature = 1;  ///< Divides the logits before they are filtered. 0 gives `argmax`.
  RowOption top_k = std::nullopt;
  RowOption top_p = std::nullopt;
  RowOption min_p = std::nullopt;
  /// As for `rand`; or one for each row, whose token then does not depend on the row's place in the batch.
  Seed seed = std::nullopt;
};

/// An int64 token for each row, from the softmax of its filtered logits. The greatest logit of a row must be finite.
Tensor sample(const Tensor& logits, const SampleOptions& options = {});

/// So many int64 positions for each row, with chances in proportion to `probabilities`. Those must be finite and not
/// negative, and enough of them above 0. `seed` is as for `sample`.
Tensor multinomial(const Tensor& probabilities, int64_t num_samples, bool replacement = false,
                   const Seed& seed = std::nullopt);

}  // namespace onepass
