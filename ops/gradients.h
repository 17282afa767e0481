#pragma once

#include "tensor.h"

namespace onepass {

struct GradOptions {
  /// An input that the loss does not depend on gets zeros, rather than an error.
  bool materialize_grads = false;
};

/// The gradient of `loss`, which has one element, with respect to each of `inputs`. Each of those requires grad: see
/// Tensor::requires_grad_. Where there is no derivative, as at a tie, the choice is PyTorch's.
///
/// The gradients are lazy tensors like any others, so they fuse, and can be differentiated again. They use what has
/// been realized of the loss's graph and compute the rest again.
Tensors grad(const Tensor& loss, const Tensors& inputs, const GradOptions& options = {});
/// The same for a loss that is not given, but whose gradients with respect to `outputs` are: `grad_outputs`, each with
/// the shape and dtype of its output.
Tensors grad(const Tensors& outputs, const Tensors& inputs, const Tensors& grad_outputs,
             const GradOptions& options = {});

/// A lazy copy of `x` that does not require grad.
Tensor detach(const Tensor& x);

}  // namespace onepass
