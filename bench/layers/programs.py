"""Layers of real models in plain PyTorch, with the sizes at which they are timed.

The groups rows and elementwise are bound by memory, selection and scatter move data by value, and products put a
reduction beside a matrix product.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from .workload import workload


def normalised(x: Tensor, dims: int | tuple[int, ...], eps: float = 1e-5) -> Tensor:
    variance, mean = torch.var_mean(x.float(), dims, correction=0, keepdim=True)
    return (x.float() - mean) * (variance + eps).rsqrt()


@workload(
    "rows",
    "*bf16[16384,4096] *bf16[4096]",
    "*bf16[262144,128] *bf16[128]",
    native=lambda x, w: F.rms_norm(x, w.shape, w, 1e-6),
)
def rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    wide = x.float()
    return weight * (wide * (wide.pow(2).mean(-1, keepdim=True) + 1e-6).rsqrt()).to(x.dtype)


@workload(
    "rows",
    "*bf16[16384,4096] *bf16[4096] *bf16[4096]",
    "*bf16[65536,768] *bf16[768] *bf16[768]",
    native=lambda x, w, b: F.layer_norm(x, w.shape, w, b),
)
def layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return (normalised(x, -1) * weight + bias).to(x.dtype)


@workload(
    "rows",
    "*bf16[2048,128256] i64[2048]<128256",
    "*bf16[4096,50257] i64[4096]<50257",
    native=lambda x, y: F.cross_entropy(x, y, reduction="none"),
)
def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return -logits.float().log_softmax(-1).gather(-1, labels[:, None])[:, 0]


@workload("rows", "*bf16[1024,151936] i64[1024]<151936")
def log_prob_and_entropy(logits: Tensor, tokens: Tensor) -> tuple[Tensor, ...]:
    log_p = (logits.float() / 0.7).log_softmax(-1)
    return log_p.gather(-1, tokens[:, None])[:, 0], -(log_p.exp() * log_p).sum(-1)


@workload("rows", "*bf16[1024,128256] bf16[1024,128256]")
def jensen_shannon(student: Tensor, teacher: Tensor) -> Tensor:
    log_q, log_p = student.float().log_softmax(-1), teacher.float().log_softmax(-1)
    log_m = (0.5 * log_p.exp() + 0.5 * log_q.exp()).log()
    return 0.5 * (log_p.exp() * (log_p - log_m) + log_q.exp() * (log_q - log_m)).sum(-1)


@workload("rows", "*bf16[32,320,64,64] *bf16[320] *bf16[320]", native=lambda x, w, b: F.silu(F.group_norm(x, 32, w, b)))
def group_norm_silu(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    h = normalised(x.reshape(x.shape[0], 32, -1), -1).reshape(x.shape) * weight[:, None, None] + bias[:, None, None]
    return (h * h.sigmoid()).to(x.dtype)


@workload("rows", "*bf16[32,4096,320] *bf16[320] *bf16[320]")
def group_norm_channels_last(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    h = normalised(x.reshape(*x.shape[:2], 32, -1), (1, 3)).reshape(x.shape)
    return (h * weight + bias).to(x.dtype)


@workload(
    "rows",
    "*bf16[64,256,56,56] *f32[256] *f32[256]",
    native=lambda x, w, b: F.relu(F.batch_norm(x, None, None, w, b, training=True)),
)
def batch_norm_relu(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return (normalised(x, (0, 2, 3)) * weight[:, None, None] + bias[:, None, None]).clamp(min=0).to(x.dtype)


@workload("rows", "bf16[16384,7168]")
def quantize_groups(x: Tensor) -> tuple[Tensor, ...]:
    groups = x.float().reshape(x.shape[0], -1, 128)
    scale = groups.abs().amax(-1, keepdim=True).clamp(min=1e-10) / 127
    return (groups / scale).round().to(torch.int8).reshape(x.shape), scale


@workload("rows", "bf16[16384,7168]")
def quantize_blocks(x: Tensor) -> tuple[Tensor, ...]:
    blocks = x.float().reshape(x.shape[0] // 128, 128, -1, 128)
    scale = blocks.abs().amax((1, 3), keepdim=True).clamp(min=1e-10) / 127
    return (blocks / scale).round().to(torch.int8).reshape(x.shape), scale


@workload("rows", "bf16[16384,4096]")
def row_and_column_maxima(x: Tensor) -> tuple[Tensor, ...]:
    return x.abs().amax(1), x.abs().amax(0)


@workload("rows", "*f32[16384,2048] f32[16384,2048]")
def discounted_returns(rewards: Tensor, values: Tensor) -> Tensor:
    discount = (torch.arange(rewards.shape[-1], device=rewards.device) * math.log(0.999)).exp()
    return ((rewards - values) * discount).flip(-1).cumsum(-1).flip(-1) / discount


@workload("elementwise", "*bf16[8192,14336] *bf16[8192,14336]", native=lambda g, u: F.silu(g) * u)
def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return (gate.float() * gate.float().sigmoid()).to(gate.dtype) * up


@workload("elementwise", "*bf16[16384,4096] *bf16[4096]", native=lambda x, b: F.gelu(x + b, approximate="tanh"))
def bias_gelu(x: Tensor, bias: Tensor) -> Tensor:
    h = (x + bias).float()
    return (0.5 * h * (1 + (0.7978845608 * (h + 0.044715 * h * h * h)).tanh())).to(x.dtype)


@workload("elementwise", "*bf16[8,2048,32,128] bf16[2048,128] bf16[2048,128]")
def rotary(q: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    q = q.transpose(1, 2)
    return q * cos + torch.cat((-q[..., 64:], q[..., :64]), -1) * sin


@workload("elementwise", "f32[33554432] f32[33554432] f32[33554432] f32[33554432]")
def adamw(weight: Tensor, gradient: Tensor, m: Tensor, v: Tensor) -> tuple[Tensor, ...]:
    m, v = 0.9 * m + 0.1 * gradient, 0.999 * v.abs() + 0.001 * gradient * gradient
    return weight * 0.9999 - 1e-3 * m / (v.sqrt() + 1e-8), m, v


@workload("elementwise", "bf16[8192,16384]", "f32[8191,8193]")
def transpose(x: Tensor) -> Tensor:
    return x.transpose(0, 1).contiguous()


@workload("elementwise", "bf16[64,256,56,56]")
def to_channels_last(x: Tensor) -> Tensor:
    return x.permute(0, 2, 3, 1).contiguous()


@workload("elementwise", "bf16[16384,1536] bf16[16384,512] bf16[16384,512] bf16[16384,1000]")
def concatenate(*parts: Tensor) -> Tensor:
    return torch.cat(parts, -1)


@workload("scatter", "*bf16[32000,2048] i64[8192]<32000", native=lambda w, i: F.embedding(i, w))
def embedding(table: Tensor, tokens: Tensor) -> Tensor:
    return table[tokens]


@workload("scatter", "f32[1048576,64] i64[1048576]<50000")
def sum_by_segment(x: Tensor, segment: Tensor) -> Tensor:
    return torch.zeros(50000, x.shape[1], device=x.device).index_add(0, segment, x)


@workload("scatter", "i64[33554432]<256")
def histogram(values: Tensor) -> Tensor:
    return torch.zeros(256, dtype=torch.int64, device=values.device).scatter_add(0, values, torch.ones_like(values))


@workload("selection", "bf16[256,128256]", "bf16[4,128256]", "f32[65536,1024]")
def top_50(x: Tensor) -> tuple[Tensor, ...]:
    return tuple(x.topk(50))


@workload("selection", "f32[65536,256]")
def route_to_experts(logits: Tensor) -> tuple[Tensor, ...]:
    weights, experts = logits.softmax(-1).topk(8)
    return weights / weights.sum(-1, keepdim=True), experts


@workload("selection", "f32[16384,2048]")
def sort_rows(x: Tensor) -> tuple[Tensor, ...]:
    return tuple(x.sort(stable=True))


@workload("selection", "bf16[256,128256] f32[256,1]", "bf16[4,128256] f32[4,1]")
def sample_top_p(logits: Tensor, noise: Tensor) -> Tensor:
    p, tokens = (logits.float() * 3).softmax(-1).sort(descending=True, stable=True)
    total = torch.where(p.cumsum(-1) - p < 0.9, p, 0).cumsum(-1)
    return tokens.gather(-1, (total < noise.sigmoid() * total[:, -1:]).sum(-1, keepdim=True))


def causal(scores: Tensor) -> Tensor:
    position = torch.arange(scores.shape[-1], device=scores.device)
    return scores.masked_fill(position[:, None] < position, -math.inf)


def scores_of(q: Tensor, k: Tensor) -> Tensor:
    return (q @ k.transpose(-1, -2)).float() / math.sqrt(q.shape[-1])


@workload(
    "products",
    "*bf16[2,16,4096,128] " * 3,
    "*bf16[8,16,1024,64] " * 3,
    native=lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True),
)
def causal_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return causal(scores_of(q, k)).softmax(-1).to(v.dtype) @ v


@workload("products", "*bf16[2,16,4096,128] " * 3)
def soft_capped_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return causal((scores_of(q, k) / 30).tanh() * 30).softmax(-1).to(v.dtype) @ v


@workload(
    "products",
    "bf16[32,8,4,128] bf16[32,8,4096,128] bf16[32,8,4096,128]",
    "bf16[1,8,4,128] bf16[1,8,32768,128] bf16[1,8,32768,128]",
    native=F.scaled_dot_product_attention,
)
def decode_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return scores_of(q, k).softmax(-1).to(v.dtype) @ v


@workload("products", "*bf16[8192,2048] *bf16[128256,2048] i64[8192]<128256")
def linear_cross_entropy(hidden: Tensor, weight: Tensor, labels: Tensor) -> Tensor:
    return cross_entropy((hidden * 0.05) @ weight.T, labels).mean()


@workload("products", "bf16[1048576,128] bf16[1024,128]")
def nearest_centre(points: Tensor, centres: Tensor) -> Tensor:
    return (centres.float().square().sum(-1) - 2 * (points @ centres.T).float()).argmin(-1)


@workload("products", "bf16[32,32,128] bf16[1000,300,128]")
def late_interaction(queries: Tensor, documents: Tensor) -> Tensor:
    scores = queries.reshape(-1, 128) @ documents.reshape(-1, 128).T
    return scores.reshape(*queries.shape[:2], *documents.shape[:2]).amax(-1).float().sum(1)


@workload("products", "f32[65536,3] f32[16384,3]")
def kernel_density(x: Tensor, y: Tensor) -> Tensor:
    return (-(x[:, None] - y).square().sum(-1)).logsumexp(-1)


@workload(
    "products", "bf16[8192,4096] bf16[14336,4096] bf16[14336,4096]", "bf16[8,4096] bf16[14336,4096] bf16[14336,4096]"
)
def gated_projection(x: Tensor, gate: Tensor, up: Tensor) -> Tensor:
    return swiglu((x * 0.02) @ gate.T, x @ up.T)
