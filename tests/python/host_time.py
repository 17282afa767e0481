"""Prints the host time of a warm call, beside PyTorch eager's: python tests/python/host_time.py [device]"""

import statistics
import sys
import time
from collections.abc import Callable

import torch

import onepass

CALLS = 200  # In a row: too few to fill the GPU's queue, which would make the host wait.
ROUNDS = 100


def microseconds(calls: list[Callable[[], object]], device: str) -> list[float]:
    """The median for each call. They take turns, so that all see the same machine."""
    samples: list[list[float]] = [[] for _ in calls]
    for _ in range(ROUNDS):
        for call, times in zip(calls, samples, strict=True):
            call()
            if device != "cpu":
                torch.cuda.synchronize(device)
            start = time.perf_counter()
            for _ in range(CALLS):
                call()
            times.append((time.perf_counter() - start) / CALLS * 1e6)
    return [statistics.median(times) for times in samples]


def norm(x, weight):
    return torch.nn.functional.rms_norm(x, weight.shape, weight)


def report(device: str, where: str) -> None:
    x = torch.randn(4, 64, device=device)
    total, softmax = onepass.ops.SumFwdOp(dim=-1), onepass.ops.SoftmaxFwdOp(dim=-1)
    jitted = onepass.jit(lambda x: x.sum(-1))
    rows, weight, gradient = x.clone().requires_grad_(), x[0].clone().requires_grad_(), x.clone()
    jitted_norm = onepass.jit(norm)

    def with_backward(function):
        return lambda: torch.autograd.grad(function(rows, weight), (rows, weight), gradient)

    for name, ours, eager in [
        ("SumFwdOp", lambda: total(x), lambda: torch.sum(x, -1)),
        ("SoftmaxFwdOp", lambda: softmax(x), lambda: torch.softmax(x, -1)),
        ("jit sum", lambda: jitted(x), lambda: torch.sum(x, -1)),
        ("norm, back", with_backward(jitted_norm), with_backward(norm)),
    ]:
        a, b = microseconds([ours, eager], device)
        print(f"{name:13} {where:15} onepass {a:6.2f} us   eager {b:6.2f} us   ratio {a / b:.2f}")


def main() -> None:
    device = sys.argv[1] if len(sys.argv) > 1 else "cuda" if torch.cuda.is_available() else "cpu"
    print(f"PyTorch {torch.__version__} on {torch.cuda.get_device_name(device) if device != 'cpu' else device}")
    report(device, "" if device == "cpu" else "default stream")
    if device != "cpu":
        with torch.cuda.stream(torch.cuda.Stream(device)):
            report(device, "side stream")


if __name__ == "__main__":
    main()
