"""QuACK 0.6, whose only operator is a softmax of rows."""

# mypy: disable-error-code="import-not-found"

from functools import cache

import quack
from quack.rmsnorm import layernorm_fwd
from quack.softmax import softmax_bwd
from torch import Tensor

from ..worker import Failure
from .library import NO_KERNEL, Library
from .peer import Array, Axes, Function


class Quack(Library):
    def __init__(self, device: str) -> None:
        super().__init__(device)
        self.version = quack.__version__

    def reduce(self, op: str, x: Array, dim: Axes, keepdim: bool = False) -> Array:
        if op != "softmax" or dim not in (-1, x.ndim - 1):
            raise Failure(NO_KERNEL)
        return quack.softmax(x.view(-1, x.shape[-1])).view(x.shape)

    def programs(self) -> dict[str, Function]:
        wide = cache(Tensor.float)  # Its layer norm takes float32 parameters, which a model would keep that way.
        return {
            "add_rmsnorm": lambda x, residual, w: quack.rmsnorm(x, w, residual=residual, eps=1e-6, prenorm=True)[::-1],
            "layernorm": lambda x, weight, bias: [layernorm_fwd(x, wide(weight), wide(bias), 1e-5)],
            "softmax_backward": lambda y, dy: [softmax_bwd(dy, y)],
            "cross_entropy": lambda x, labels: [quack.cross_entropy(x, labels, reduction="none")],
        }
