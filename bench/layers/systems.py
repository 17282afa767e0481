"""How each system runs a layer. Each function returns it ready for inputs like these."""

# mypy: disable-error-code="import-not-found"

import torch
from torch import Tensor

from ..inductor import compile_without_running
from ..results import ONEPASS
from ..worker import Failure, System
from .workload import NATIVE, PROGRAMS, Function

SYSTEMS = {
    "jit": System(ONEPASS, "onepass", "jit", 1 / 4),
    "backend": System(f"{ONEPASS} as a backend", "onepass", "backend", 1 / 4),
    "eager": System("PyTorch eager", "torch", "eager", 0),
    "compile": System("torch.compile", "torch", "inductor", 1 / 2),
    "liger": System("Liger", "liger_kernel", "liger", 1 / 16),
    "quack": System("QuACK", "quack", "quack", 1 / 8),
}


def jit(program: str, inputs: list[Tensor]) -> Function:
    import onepass

    return onepass.jit(PROGRAMS[program])


def backend(program: str, inputs: list[Tensor]) -> Function:
    from onepass._torch.backend import compile_graph

    return torch.compile(PROGRAMS[program], backend=compile_graph, dynamic=False, fullgraph=True)


def eager(program: str, inputs: list[Tensor]) -> Function:
    return NATIVE[program]


def inductor(program: str, inputs: list[Tensor]) -> Function:
    return compile_without_running(PROGRAMS[program], inputs)


def _shipped(program: str, kernels: dict[str, Function]) -> Function:
    if program not in kernels:
        raise Failure("it has no such kernel")
    return kernels[program]


def liger(program: str, inputs: list[Tensor]) -> Function:
    from liger_kernel.transformers import functional as ops

    kernels: dict[str, Function] = {
        "rms_norm": lambda x, weight: ops.liger_rms_norm(x, weight, 1e-6, in_place=False),
        "layer_norm": lambda x, weight, bias: ops.liger_layer_norm(x, weight, bias, 1e-5),
        "cross_entropy": lambda logits, labels: ops.liger_cross_entropy(logits, labels, reduction="none"),
        "swiglu": ops.liger_swiglu,
        "linear_cross_entropy": lambda x, weight, y: ops.liger_fused_linear_cross_entropy(x * 0.05, weight, y),
    }
    return _shipped(program, kernels)


def quack(program: str, inputs: list[Tensor]) -> Function:
    import quack as ops

    kernels: dict[str, Function] = {
        "rms_norm": ops.rmsnorm,
        "cross_entropy": lambda logits, labels: ops.cross_entropy(logits, labels, reduction="none"),
    }
    return _shipped(program, kernels)
