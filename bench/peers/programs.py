"""The programs of examples/fused/programs.h, written once for all peers."""

from collections.abc import Sequence
from functools import partial

from .peer import Array, Axes, Function, Peer
from .workload import Workload


def f32(p: Peer, x: Array) -> Array:
    return p.cast(x, "float32")


def add_rmsnorm(p: Peer, x: Array, residual: Array, weight: Array) -> Sequence[Array]:
    stream = x + residual
    h = f32(p, stream)
    return stream, p.cast(h * p.apply("rsqrt", p.reduce("mean", h * h, -1, True) + 1e-6) * f32(p, weight), x.dtype)


def layernorm(p: Peer, x: Array, weight: Array, bias: Array) -> Sequence[Array]:
    h, n = f32(p, x), x.shape[-1]
    variance, centre = p.reduce("var_mean", h, -1, True)
    scale = p.apply("rsqrt", variance * ((n - 1) / n) + 1e-5)
    return [p.cast((h - centre) * scale * f32(p, weight) + f32(p, bias), x.dtype)]


def masked_softmax(p: Peer, scores: Array, mask: Array) -> Sequence[Array]:
    return [p.cast(p.reduce("softmax", p.where(mask, f32(p, scores) * 0.125, float("-inf")), -1), scores.dtype)]


def softmax_backward(p: Peer, output: Array, gradient: Array) -> Sequence[Array]:
    y, dy = f32(p, output), f32(p, gradient)
    return [p.cast(y * (dy - p.reduce("sum", y * dy, -1, True)), output.dtype)]


def cross_entropy(p: Peer, logits: Array, labels: Array) -> Sequence[Array]:
    x = f32(p, logits)
    return [p.reduce("logsumexp", x, -1) - p.pick(x, labels)]


def entropy(p: Peer, logits: Array) -> Sequence[Array]:
    log_p = p.reduce("log_softmax", f32(p, logits), -1)
    return [-p.reduce("sum", p.apply("exp", log_p) * log_p, -1)]


def kl_divergence(p: Peer, p_logits: Array, q_logits: Array) -> Sequence[Array]:
    log_p, log_q = p.reduce("log_softmax", f32(p, p_logits), -1), p.reduce("log_softmax", f32(p, q_logits), -1)
    return [p.reduce("sum", p.apply("exp", log_p) * (log_p - log_q), -1)]


def quantize_rows(p: Peer, x: Array) -> Sequence[Array]:
    h = f32(p, x)
    scale = p.reduce("amax", p.apply("abs", h), -1, True) / 127
    return p.cast(p.apply("round", h / scale), "int8"), scale


def sample(p: Peer, logits: Array, uniform: Array) -> Sequence[Array]:
    cdf = p.reduce("cumsum", p.reduce("softmax", f32(p, logits) / 0.8, -1), -1)
    return [p.reduce("count_nonzero", cdf < uniform, -1)]


def standardize_columns(p: Peer, x: Array) -> Sequence[Array]:
    variance, centre = p.reduce("var_mean", x, 0, True)
    return [(x - centre) * p.apply("rsqrt", variance)]


def row_statistics(p: Peer, x: Array) -> Sequence[Array]:
    variance, centre = p.reduce("var_mean", x, -1)
    return p.reduce("amin", x, -1), p.reduce("amax", x, -1), p.reduce("argmax", x, -1), variance, centre


def cosine_similarity(p: Peer, first: Array, second: Array) -> Sequence[Array]:
    a, b = f32(p, first), f32(p, second)
    return [p.reduce("sum", a * b, -1) * p.apply("rsqrt", p.reduce("sum", a * a, -1) * p.reduce("sum", b * b, -1))]


def operator(p: Peer, op: str, dim: Axes, keepdim: bool, x: Array) -> Sequence[Array]:
    result = p.reduce(op, x, dim, keepdim)
    return list(result) if op == "var_mean" else [result]


def function_of(peer: Peer, workload: Workload) -> Function:
    entry = workload.entry
    if "program" in entry:
        return peer.fused_program(entry["program"]) or partial(globals()[entry["program"]], peer)
    dim = entry["dim"]
    if dim is None and entry["op"] not in ("argmax", "argmin"):
        dim = list(range(len(entry["shape"])))
    return partial(
        operator, peer, entry["op"], tuple(dim) if isinstance(dim, list) else dim, entry.get("keepdim", False)
    )
