"""tinygrad 0.14, under `TinyJit` and without BEAM search."""

# mypy: allow-untyped-calls, disable-error-code="import-not-found"

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
from tinygrad.device import Buffer, Device
from tinygrad.dtype import dtypes
from tinygrad.engine.jit import TinyJit
from tinygrad.engine.realize import get_runtime, lower_and_compile
from tinygrad.tensor import Tensor
from tinygrad.uop import Ops

from .peer import Array, Axes, Function, Peer
from .workload import Input, Values


def share_primary_context() -> None:
    """In a context of its own, each of tinygrad's calls would come straight after a switch from the stopwatch's."""
    from tinygrad.runtime.autogen import cuda

    cuda.cuCtxCreate_v2 = lambda context, flags, device: cuda.cuDevicePrimaryCtxRetain(context, device)


class Tinygrad(Peer):
    def __init__(self, device: str) -> None:
        self.version = version("tinygrad")
        self.device = device.upper()  # Its default, NV, goes around the driver, where CUPTI would see nothing.
        if device == "cuda":
            share_primary_context()
        self.synchronize()

    def empty(self, x: Input) -> Array:
        return Tensor.empty(*x.shape, dtype=x.dtype, device=self.device)

    def compile(self, function: Function, inputs: list[Input]) -> Function:
        for node in lower_and_compile(Tensor.schedule_linear(*function(*map(self.empty, inputs)))).toposort():
            if node.op is Ops.PROGRAM:
                get_runtime(self.device, node)

        def realized(*arrays: Array) -> list[Array]:
            results = list(function(*arrays))
            Tensor.realize(*results)
            return results

        jitted = TinyJit(realized)

        def run(*arrays: Array) -> Sequence[Array]:
            results: list[Array] = jitted(*arrays)
            self.synchronize()
            return results

        return run

    def upload(self, x: Input) -> Array:
        array = self.empty(x)
        buffer = array.uop.buffer.ensure_allocated()
        buffer.copy_from(Buffer("PYTHON", buffer.size, buffer.dtype, opaque=x.raw().data))
        return array

    def sample(self, x: Array, step: int) -> Values:
        if x.dtype != dtypes.bfloat16:
            return np.asarray(x.numpy().ravel()[::step], np.float64)
        halves = np.frombuffer(x._buffer().as_memoryview(), np.uint16)[::step]  # `numpy` would compile a kernel.
        return (halves.astype(np.uint32) << 16).view(np.float32).astype(np.float64)

    def synchronize(self) -> None:
        Device[self.device].synchronize()

    def reduce(self, op: str, x: Array, dim: Axes, keepdim: bool = False) -> Array:
        match op:
            case "softmax" | "log_softmax" | "cumsum" | "cumprod":
                return getattr(x, op)(dim)
            case "amax" | "amin":
                return getattr(x, op[1:])(dim, keepdim)
            case "logsumexp":  # It cannot drop several axes, and samples do not depend on the shape.
                return x.logsumexp(dim, keepdim or isinstance(dim, tuple))
            case "l1_norm":
                return x.abs().sum(dim, keepdim)
            case "l2_norm":
                wide = x if x.dtype == dtypes.float64 else x.float()
                return wide.square().sum(dim, keepdim).sqrt().cast(x.dtype)
            case "inf_norm":
                return x.abs().max(dim, keepdim)
            case "count_nonzero":
                return (x != 0).sum(dim)
        return getattr(x, op)(dim, keepdim)

    def apply(self, op: str, x: Array) -> Array:
        return getattr(x, op)()

    def cast(self, x: Array, dtype: Any) -> Array:
        return x.cast(dtype)

    def where(self, condition: Array, x: Array, other: float) -> Array:
        return condition.where(x, other)

    def pick(self, x: Array, columns: Array) -> Array:
        return x.gather(1, columns[:, None])[:, 0]
