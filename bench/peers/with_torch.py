"""PyTorch, eager and compiled."""

import os
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from ..inductor import compile_without_running
from .peer import NORM_ORDERS, Array, Axes, Function, Peer
from .workload import Input, Values


class Torch(Peer):
    def __init__(self, device: str) -> None:
        self.version = str(torch.__version__)
        self.device = device
        torch.set_num_threads(len(os.sched_getaffinity(0)))  # As many as onepass has.

    def compile(self, function: Function, inputs: list[Input]) -> Function:
        return function  # The stopwatch waits for the default stream, which is where PyTorch works.

    def upload(self, x: Input) -> Array:
        return torch.from_numpy(x.raw()).to(self.device, copy=True).view(getattr(torch, x.dtype)).view(x.shape).detach()

    def sample(self, x: Array, step: int) -> Values:
        return np.asarray(x.flatten()[::step].cpu().double().numpy())

    def synchronize(self) -> None:
        if self.device == "cuda":
            torch.cuda.synchronize()

    def reduce(self, op: str, x: Array, dim: Axes, keepdim: bool = False) -> Array:
        if op in NORM_ORDERS:
            return torch.linalg.vector_norm(x, NORM_ORDERS[op], dim, keepdim)
        if op in ("softmax", "log_softmax", "cumsum", "cumprod", "count_nonzero"):
            return getattr(torch, op)(x, dim)
        return getattr(torch, op)(x, dim=dim, keepdim=keepdim)

    def apply(self, op: str, x: Array) -> Array:
        return getattr(torch, op)(x)

    def cast(self, x: Array, dtype: Any) -> Array:
        return x.to(getattr(torch, dtype) if isinstance(dtype, str) else dtype)

    def where(self, condition: Array, x: Array, other: float) -> Array:
        return torch.where(condition, x, other)

    def pick(self, x: Array, columns: Array) -> Array:
        return x.gather(1, columns[:, None])[:, 0]


class Eager(Torch):
    def fused_program(self, name: str) -> Function | None:
        programs: dict[str, Function] = {
            "add_rmsnorm": lambda x, residual, w: [h := x + residual, functional.rms_norm(h, w.shape, w, 1e-6)],
            "layernorm": lambda x, weight, bias: [functional.layer_norm(x, weight.shape, weight, bias, 1e-5)],
            "softmax_backward": lambda y, dy: [torch._softmax_backward_data(dy, y, -1, y.dtype)],
            "cross_entropy": lambda x, labels: [functional.cross_entropy(x.float(), labels, reduction="none")],
        }
        return programs.get(name)


class Compiled(Torch):
    def compile(self, function: Function, inputs: list[Input]) -> Function:
        examples = [torch.empty(x.shape, dtype=getattr(torch, x.dtype), device=self.device) for x in inputs]
        return compile_without_running(function, examples)
