"""Other forms and sizes of the layers in programs.py, which rules and layouts have been checked against too."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from .programs import normalised
from .workload import workload


@workload("variants", "*bf16[12000,5120] *bf16[12000,5120] *bf16[5120]")
def residual_gemma_norm(x: Tensor, residual: Tensor, weight: Tensor) -> tuple[Tensor, ...]:
    h = x + residual
    wide = h.float()
    return h, (wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + 1e-6) * (1 + weight.float())).to(x.dtype)


@workload("variants", "*bf16[24,1024,1152] *bf16[24,1152] *bf16[24,1152]")
def adaptive_layer_norm(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    return (normalised(x, -1) * (1 + scale[:, None]) + shift[:, None]).to(x.dtype)


@workload("variants", "*f16[3000,32064] i64[3000]<32064")
def smoothed_loss_with_z(logits: Tensor, labels: Tensor) -> Tensor:
    capped = (logits.float() / 30).tanh() * 30
    return F.cross_entropy(capped, labels, label_smoothing=0.1) + 1e-4 * capped.logsumexp(-1).square().mean()


@workload("variants", "*bf16[48,12,577,577] bf16[12,577,577]")
def biased_attention_weights(scores: Tensor, bias: Tensor) -> Tensor:
    return (scores.float() / math.sqrt(64) + bias).softmax(-1).to(scores.dtype)


@workload("variants", "*f32[16,96,150,150] *f32[96]")
def instance_norm(x: Tensor, weight: Tensor) -> Tensor:
    return F.leaky_relu(normalised(x, (2, 3)) * weight[:, None, None], 0.2)


@workload("variants", "*bf16[96,28,28,768] *bf16[768] *bf16[768]")
def global_response_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    size = x.float().square().sum((1, 2), keepdim=True).sqrt()
    return (weight * (x * (size / (size.mean(-1, keepdim=True) + 1e-6))) + bias + x).to(x.dtype)


@workload("variants", "*bf16[10000,11008]")
def packed_geglu(x: Tensor) -> Tensor:
    gate, up = x.chunk(2, -1)
    return F.gelu(gate) * up


@workload("variants", "*f16[6,3000,40,80] f16[3000,1,40] f16[3000,1,40]")
def interleaved_rotary(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    even, odd = x[..., ::2], x[..., 1::2]
    return torch.stack((even * cos - odd * sin, odd * cos + even * sin), -1).flatten(-2)


@workload("variants", "*bf16[20,192,60,60] *bf16[20,96,60,60]")
def join_and_pad(x: Tensor, skip: Tensor) -> Tensor:
    return F.pad(torch.cat((x, skip), 1), (2, 2, 2, 2))


@workload("variants", "*f32[12,192,120,160]")
def pixel_shuffle(x: Tensor) -> Tensor:
    batch, channels, height, width = x.shape
    pixels = x.reshape(batch, channels // 4, 2, 2, height, width).permute(0, 1, 4, 2, 5, 3)
    return pixels.reshape(batch, channels // 4, 2 * height, 2 * width)
