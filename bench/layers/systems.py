"""How each system runs a layer. Each function returns it ready for inputs like these."""

# mypy: disable-error-code="import-not-found"

from functools import cache, lru_cache, partial
from typing import Any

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
    "flex": System("FlexAttention", "torch", "flex", 1 / 4),
    "liger": System("Liger", "liger_kernel", "liger", 1 / 16),
    "quack": System("QuACK", "quack", "quack", 1 / 4),
    "tileops": System("TileOPs", "tileops", "tileops", 1 / 8),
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


def flex(program: str, inputs: list[Tensor]) -> Function:
    from torch.nn.attention.flex_attention import create_block_mask, flex_attention

    changes: dict[str, Function] = {
        "causal_attention": lambda score, b, h, i, j: score,
        "soft_capped_attention": lambda score, b, h, i, j: (score / 30).tanh() * 30,
    }
    change, length = _shipped(program, changes), inputs[0].shape[-2]
    mask = create_block_mask(lambda b, h, i, j: j <= i, None, None, length, length, inputs[0].device)
    return partial(torch.compile(flex_attention, dynamic=False), score_mod=change, block_mask=mask)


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
    from quack.linear_cross_entropy import chunked_linear_cross_entropy
    from quack.rmsnorm import layernorm_bwd, layernorm_fwd
    from quack.topk import topk

    wide = cache(Tensor.float)  # Its layer norm takes float32 parameters, which a model would keep that way.

    class LayerNorm(torch.autograd.Function):
        @staticmethod
        def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Any:
            y, *statistics = layernorm_fwd(x, wide(weight), wide(bias), 1e-5, return_rstd=True, return_mean=True)
            context.save_for_backward(x, weight, *statistics)
            return y

        @staticmethod
        def backward(context: Any, *gradients: Tensor) -> Any:
            x, weight, *statistics = context.saved_tensors
            return layernorm_bwd(x, weight, gradients[0], *statistics)

    kernels: dict[str, Function] = {
        "rms_norm": lambda x, weight: ops.rmsnorm(x, weight, eps=1e-6),
        "layer_norm": LayerNorm.apply,
        "cross_entropy": lambda logits, labels: ops.cross_entropy(logits, labels, reduction="none"),
        "route_to_experts": lambda logits: topk(logits, 8, softmax=True),
        "linear_cross_entropy": lambda x, weight, y: chunked_linear_cross_entropy(x * 0.05, weight, y, tuned=False),
    }
    if inputs[0].shape[-1] % 2:  # It does not compile for 16-bit rows of odd length.
        del kernels["cross_entropy"]
    if inputs[0].shape[-1] <= 4096:  # Its top-k takes only short rows, and only a power of two of each.
        kernels["top_50"] = lambda x: [part[:, :50] for part in topk(x, 64)]
    return _shipped(program, kernels)


def tileops(program: str, inputs: list[Tensor]) -> Function:
    from tileops import elementwise, moe, norm, quantization

    if any(x.requires_grad for x in inputs):
        raise Failure("it has no backward pass")
    row = tuple(inputs[0].shape[-1:])
    quantize, swiglu = quantization.INT8QuantPerTokenGroupFwdOp(), elementwise.SiLUAndMulFwdOp()
    # Its SwiGLU takes both halves in one tensor, which a model's projection would write that way.
    packed = lru_cache(1)(lambda *halves: torch.cat(halves, -1))

    def quantize_groups(x: Tensor) -> tuple[Tensor, ...]:
        values, scale = quantize(x)
        return values, scale[..., None]

    kernels: dict[str, Function] = {
        "rms_norm": norm.RMSNormFwdOp(row, 1e-6),
        "layer_norm": norm.LayerNormFwdOp(row, 1e-5),
        "quantize_groups": quantize_groups,
        "swiglu": lambda gate, up: swiglu(packed(gate, up)),
        "route_to_experts": moe.FusedTopKFwdOp(8, renormalize=True),
    }
    return _shipped(program, kernels)
