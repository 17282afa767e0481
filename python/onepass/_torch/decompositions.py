"""The ATen ops that PyTorch's own decompositions write in terms of those in aten.py."""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._decomp import get_decompositions
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_and

from .aten import TABLE

aten = torch.ops.aten

_NAMES = """
    addcdiv addcmul celu deg2rad elu elu_backward frac glu glu_backward hardshrink hardsigmoid
    hardsigmoid_backward hardswish hardswish_backward hardtanh hardtanh_backward heaviside isneginf isposinf leaky_relu
    leaky_relu_backward log_sigmoid_backward log_sigmoid_forward logaddexp logaddexp2 logit logit_backward mish
    mish_backward nan_to_num native_dropout_backward _prelu_kernel _prelu_kernel_backward rad2deg sigmoid_backward
    silu_backward softplus_backward softshrink special_entr tanh_backward threshold threshold_backward

    aminmax nansum std_mean trace _safe_softmax _softmax_backward_data _log_softmax_backward_data

    native_layer_norm native_layer_norm_backward native_group_norm native_group_norm_backward _fused_rms_norm
    _fused_rms_norm_backward native_batch_norm native_batch_norm_backward cudnn_batch_norm cudnn_batch_norm_backward
    _native_batch_norm_legit _native_batch_norm_legit_functional _native_batch_norm_legit_no_training

    binary_cross_entropy binary_cross_entropy_backward binary_cross_entropy_with_logits huber_loss huber_loss_backward
    mse_loss mse_loss_backward nll_loss_forward nll_loss_backward nll_loss2d_forward nll_loss2d_backward smooth_l1_loss
    smooth_l1_loss_backward soft_margin_loss soft_margin_loss_backward

    diag_embed diagonal_backward eye pixel_shuffle pixel_unshuffle rot90 select_backward slice_backward
"""


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    found = get_decompositions([getattr(aten, name) for name in _NAMES.split() if hasattr(aten, name)])
    found[aten.as_strided.default] = _as_strided
    return {op: function for op, function in found.items() if op not in TABLE and not _has_out_argument(op)}


def _as_strided(x: torch.Tensor, shape: Sequence[Any], strides: Sequence[Any], offset: Any = None) -> Any:
    """Some of PyTorch's decompositions spell a plain reshape in this way."""
    wanted = [1, *itertools.accumulate(reversed(shape[1:]), operator.mul)][::-1]
    is_reshape = sym_and(x.numel() == math.prod(shape), *map(operator.eq, strides, wanted))
    return (
        x.view(shape) if offset is None and statically_known_true(is_reshape) and x.is_contiguous() else NotImplemented
    )


def _convolution(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None, *options: Any) -> Any:
    """On a GPU, PyTorch adds the bias and sums its gradient in kernels of their own, where both could be fused."""
    if bias is None or not x.is_cuda:
        return NotImplemented
    return aten.convolution.default(x, weight, None, *options) + bias.view(-1, *[1] * (x.ndim - 2))


def _convolution_backward(gradient: torch.Tensor, *args: Any) -> Any:
    *others, (wants_input, wants_weight, wants_bias) = args
    if not wants_bias or not gradient.is_cuda:
        return NotImplemented
    order = gradient.dim_order()  # In the order of memory, it can join the kernel that computes the gradient.
    of_bias = gradient.permute(order).sum([place for place, axis in enumerate(order) if axis != 1])
    return *aten.convolution_backward.default(gradient, *others, [wants_input, wants_weight, False])[:2], of_bias


CONVOLUTIONS: dict[Any, Callable[..., Any]] = {
    aten.convolution.default: _convolution,
    aten.convolution_backward.default: _convolution_backward,
}


def _has_out_argument(op: Any) -> bool:
    return any(argument.is_out for argument in op._schema.arguments)
