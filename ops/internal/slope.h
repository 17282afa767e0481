#pragma once

#include "ops/internal/base.h"

/// Derivatives for functions whose own steps would give a poor one, or none.
namespace onepass::api {

/// The coefficients of a proxy: no gradient flows into them from it, yet a gradient that they are part of can be
/// differentiated again. Build the proxy from what `hold` returns while this is alive.
class Coefficients {
 public:
  Coefficients() = default;
  Coefficients(const Coefficients&) = delete;
  Coefficients& operator=(const Coefficients&) = delete;
  // A node passes gradients only to the sources that required grad when it was built.
  ~Coefficients() {
    for (const auto& [held, value] : held_) held.differentiate_as(copy_of(value));
  }

  UOp hold(const UOp& value) {
    return held_.emplace_back(UOp(Op::Detach, value.dtype(), value.shape(), {value}), value).first;
  }

 private:
  absl::InlinedVector<std::pair<UOp, UOp>, 2> held_;
};

/// The new node `y`, a function of `x` whose derivative `slope` builds. That must not use `y`.
template <class Slope>
UOp with_slope(UOp y, const UOp& x, Slope slope) {
  if (x.requires_grad()) y.differentiate_as(ir::operator*(x, Coefficients().hold(slope())));
  return y;
}

}  // namespace onepass::api
