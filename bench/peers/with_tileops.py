"""TileOPs 0.1, with each op's default configuration."""

# mypy: disable-error-code="import-not-found"

from functools import cache

import tileops
from tileops import norm, quantization, reduction

from .library import Library
from .peer import NORM_ORDERS, Array, Axes, Function


@cache  # An op keeps the kernels that it has compiled.
def operator(op: str, dim: Axes, keepdim: bool) -> Function:
    options: dict[str, object] = {"dim": dim, "keepdim": True} if keepdim else {"dim": dim}
    if op in NORM_ORDERS:
        op, options["ord"] = "vector_norm", NORM_ORDERS[op]
    name = "LogSumExp" if op == "logsumexp" else op.title().replace("_", "")
    function: Function = getattr(reduction, f"{name}FwdOp")(**options)
    return function


class TileOps(Library):
    def __init__(self, device: str) -> None:
        super().__init__(device)
        self.version = tileops.__version__

    def reduce(self, op: str, x: Array, dim: Axes, keepdim: bool = False) -> Array:
        return operator(op, dim, keepdim)(x)

    def programs(self) -> dict[str, Function]:
        add_rmsnorm, layernorm = norm.FusedAddRMSNormFwdOp(1e-6), cache(norm.LayerNormFwdOp)
        return {
            "add_rmsnorm": lambda x, residual, weight: add_rmsnorm(x, residual, weight)[::-1],
            "layernorm": lambda x, weight, bias: [layernorm(tuple(weight.shape), 1e-5)(x, weight, bias)],
            "quantize_rows": quantization.INT8QuantPerChannelFwdOp(),
        }
