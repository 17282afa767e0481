"""`log_softmax` in a graph with a backward pass."""

from collections.abc import Callable
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from .. import _core
from .aten import TABLE

aten = torch.ops.aten


@torch.library.custom_op("onepass::softmax_weights", mutates_args=())
def _weights(log_weights: torch.Tensor) -> torch.Tensor:
    """`exp`, where it may be the hardware's."""
    return log_weights.exp()


_weights.register_fake(torch.exp)
WEIGHTS = torch.ops.onepass.softmax_weights
TABLE[WEIGHTS.default] = lambda log_weights: _core.exp(log_weights, fastmath=True)


def _log_softmax(x: torch.Tensor, dim: int, half_to_float: bool) -> Any:
    """It shows the two statistics of each row, which the forward pass can then save."""
    if not x.is_floating_point() or x.ndim == 0 or statically_known_true(x.numel() == 0):
        return NotImplemented
    wide = x.contiguous().to(torch.promote_types(x.dtype, torch.float32))
    shifted = wide - wide.amax(dim, keepdim=True)
    result = shifted - shifted.exp().sum(dim, keepdim=True).log()
    return result if half_to_float else result.to(x.dtype)


def _backward(gradient: torch.Tensor, result: torch.Tensor, dim: int, input_dtype: torch.dtype) -> Any:
    dtype = torch.promote_types(result.dtype, torch.float32)
    wide = gradient.to(dtype)
    return (wide - _weights(result.to(dtype)) * wide.sum(dim, keepdim=True)).to(input_dtype).contiguous()


LOG_SOFTMAX: dict[Any, Callable[..., Any]] = {
    aten._log_softmax.default: _log_softmax,
    aten._log_softmax_backward_data.default: _backward,
}
