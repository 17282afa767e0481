"""Layers that no rule or layout was tuned on. They show how well the other figures carry over."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .workload import workload


@workload("held out", "*bf16[6,2500,28,128] *bf16[128]")
def head_norm(q: Tensor, weight: Tensor) -> Tensor:
    return F.rms_norm(q, weight.shape, weight, 1e-6).transpose(1, 2).contiguous()


@workload("held out", "*bf16[20000,2560] *bf16[20000,2560] *bf16[2560]")
def gated_norm(x: Tensor, gate: Tensor, weight: Tensor) -> Tensor:
    h = x.float() * F.silu(gate.float())
    return weight * (h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + 1e-5)).to(x.dtype)


@workload("held out", "*f32[6144,9216] *f32[6144,1]")
def weight_norm(direction: Tensor, length: Tensor) -> Tensor:
    return direction * (length / direction.square().sum(1, keepdim=True).sqrt())


@workload("held out", "*f32[400000,80] f32[400000,80]")
def focal_loss(logits: Tensor, targets: Tensor) -> Tensor:
    truth, p = (targets > 1).float(), logits.sigmoid()
    loss = -(truth * F.logsigmoid(logits) + (1 - truth) * F.logsigmoid(-logits))
    return (loss * (1 - p * truth - (1 - p) * (1 - truth)).square()).sum(-1)


@workload("held out", "*f16[256,384,1024] i64[256,384]<2")
def pooled_embedding(hidden: Tensor, mask: Tensor) -> Tensor:
    weights = mask[..., None].float()
    return F.normalize((hidden * weights).sum(1) / weights.sum(1).clamp(min=1), dim=-1)


@workload("held out", "*bf16[1500,65024] bf16[1500,65024]")
def distillation(student: Tensor, teacher: Tensor) -> Tensor:
    log_p = (teacher.float() / 2).log_softmax(-1)
    return (log_p.exp() * (log_p - (student.float() / 2).log_softmax(-1))).sum(-1)


@workload("held out", "*bf16[24000,3072] *bf16[1] *bf16[3072] *bf16[3072]")
def dynamic_tanh(x: Tensor, steepness: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return (steepness * x).tanh() * weight + bias


@workload("held out", "*bf16[96,56,56,192]")
def shifted_windows(x: Tensor) -> Tensor:
    batch, height, width, channels = x.shape
    windows = x.roll((-3, -3), (1, 2)).reshape(batch, height // 7, 7, width // 7, 7, channels)
    return windows.transpose(2, 3).reshape(-1, 49, channels)


@workload("held out", "*bf16[12,4,6000,128]")
def repeat_heads(keys: Tensor) -> Tensor:
    batch, heads, length, size = keys.shape
    return keys[:, :, None].expand(batch, heads, 7, length, size).reshape(batch, 7 * heads, length, size)


@workload("held out", "*f16[48,672,28,28] *f16[48,672]")
def squeeze_and_excite(x: Tensor, bias: Tensor) -> Tensor:
    return x * (x.mean((2, 3)) + bias).sigmoid()[..., None, None]
