#include "uop/op.h"

#include <array>
#include <cstddef>

namespace onepass {

const char* name_of(Op op) {
  // clang-format off
  static constexpr std::array kNames = {
      "const", "define_var", "buffer", "define_global", "param", "iota", "sum", "prod", "mean", "amax", "amin",
      "argmax", "argmin", "all", "any", "count_nonzero", "var", "std", "norm", "logsumexp", "softmax", "log_softmax",
      "cumsum", "cumprod", "matmul", "detach", "scatter",
      "cast", "bitcast", "neg", "abs", "not", "round", "floor", "ceil", "trunc", "exp", "exp2",
      "exp10", "log", "log2", "log10", "log1p", "sin", "cos", "tan", "tanh", "sigmoid", "erf", "sqrt", "rsqrt", "add", "sub",
      "mul", "div", "rem", "max", "min", "pow", "copysign", "and", "or", "xor", "shl", "shr", "threefry",
      "less", "less_equal",
      "equal", "not_equal", "where", "mul_acc", "check", "view", "gather", "reduce_axis", "scan_axis",
      "sort", "threshold", "reduce_by_key", "distribute", "copy", "assign",
      "pin", "axis", "digit", "affine", "clamp", "reduce", "scan", "tally",
      "load", "store", "special", "define_local", "peer",
      "after", "range", "acc", "end", "gep", "vectorize", "keep", "shuffle", "warp_fold", "barrier",
      "atomic", "post", "await", "fetch",
      "settle", "fragment", "wmma", "raise",
      "tensor_map", "fetch_box", "descriptor", "finish", "mbarrier", "arrive", "wait", "group",
  };
  // clang-format on
  static_assert(kNames.size() == kOpCount);
  return kNames.at(static_cast<size_t>(op));
}

}  // namespace onepass
