"""JAX, under `jit`."""

# mypy: allow-untyped-calls, disable-error-code="import-not-found"

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .peer import NORM_ORDERS, Array, Axes, Function, Peer
from .workload import Input, Values


def is_wide(x: Input) -> bool:
    """JAX has no 64-bit types by default, and is left that way unless an input needs them."""
    return x.dtype in ("float64", "int64")


class Jax(Peer):
    def __init__(self, device: str) -> None:
        self.version = jax.__version__
        jax.config.update("jax_platforms", device)
        self.synchronize()

    def compile(self, function: Function, inputs: list[Input]) -> Function:
        wide = any(map(is_wide, inputs))
        with jax.enable_x64(wide):
            compiled = jax.jit(function).lower(*(jax.ShapeDtypeStruct(x.shape, x.dtype) for x in inputs)).compile()

        def run(*arrays: Array) -> Sequence[Array]:
            with jax.enable_x64(wide):
                return [result.block_until_ready() for result in compiled(*arrays)]

        return run

    def upload(self, x: Input) -> Array:
        with jax.enable_x64(is_wide(x)):
            return jax.device_put(x.raw().view(jnp.dtype(x.dtype)).reshape(x.shape)).block_until_ready()

    def sample(self, x: Array, step: int) -> Values:
        return np.asarray(x).ravel()[::step].astype(np.float64)

    def synchronize(self) -> None:
        np.asarray(jax.device_put(np.zeros(1, np.float32)))

    def reduce(self, op: str, x: Array, dim: Axes, keepdim: bool = False) -> Array:
        if op in NORM_ORDERS:
            return jnp.linalg.vector_norm(x, ord=NORM_ORDERS[op], axis=dim, keepdims=keepdim)
        if op == "var_mean":
            return self.reduce("var", x, dim, keepdim), self.reduce("mean", x, dim, keepdim)
        if op in ("var", "std"):
            return getattr(jnp, op)(x, axis=dim, ddof=1, keepdims=keepdim)
        function = getattr(jax.nn if op in ("softmax", "log_softmax", "logsumexp") else jnp, op)
        return function(x, axis=dim, keepdims=True) if keepdim else function(x, axis=dim)

    def apply(self, op: str, x: Array) -> Array:
        return getattr(jax.lax if op == "rsqrt" else jnp, op)(x)

    def cast(self, x: Array, dtype: Any) -> Array:
        return x.astype(dtype)

    def where(self, condition: Array, x: Array, other: float) -> Array:
        return jnp.where(condition, x, other)

    def pick(self, x: Array, columns: Array) -> Array:
        return jnp.take_along_axis(x, columns[:, None], axis=1)[:, 0]
