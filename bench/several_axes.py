"""Times programs that reduce along several axes on a GPU: eager, under Inductor, and under onepass.jit.

python -m bench.several_axes [NAME ...]
"""

import argparse
import statistics
from collections.abc import Callable
from typing import Any

import torch
import torch._functorch.config
import torch.nn.functional as F
from torch import Tensor

import onepass

Function = Callable[..., Any]


def kernel_density(x: Tensor, y: Tensor) -> Tensor:
    return (-(x[:, None] - y).square().sum(-1)).logsumexp(-1)


def nearest_centre(points: Tensor, centres: Tensor) -> Tensor:
    return (centres.float().square().sum(-1) - 2 * (points @ centres.T).float()).argmin(-1)


def late_interaction(queries: Tensor, documents: Tensor) -> Tensor:
    scores = queries.flatten(0, 1) @ documents.flatten(0, 1).T
    return scores.reshape(*queries.shape[:2], *documents.shape[:2]).amax(-1).float().sum(1)


def linear_cross_entropy(hidden: Tensor, weight: Tensor, labels: Tensor) -> Tensor:
    return F.cross_entropy((hidden @ weight.T).float(), labels)


def gated_projection(x: Tensor, gate: Tensor, up: Tensor) -> Tensor:
    return F.silu(x @ gate.T) * (x @ up.T)


def row_and_column_maxima(x: Tensor) -> tuple[Tensor, Tensor]:
    return x.abs().amax(1), x.abs().amax(0)


def rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    return F.rms_norm(x, weight.shape, weight, 1e-6)


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return F.layer_norm(x, weight.shape, weight, bias)


# The shapes of each program's arguments. A number stands for that many labels.
CASES: list[tuple[Function, list[Any]]] = [
    (kernel_density, [[65536, 3], [16384, 3]]),
    (nearest_centre, [[1048576, 128], [1024, 128]]),
    (late_interaction, [[32, 32, 128], [1000, 300, 128]]),
    (linear_cross_entropy, [[8192, 2048], [128256, 2048], 8192]),
    (gated_projection, [[8192, 4096], [14336, 4096], [14336, 4096]]),
    (gated_projection, [[8, 4096], [14336, 4096], [14336, 4096]]),
    (row_and_column_maxima, [[16384, 4096]]),
    (rms_norm, [[16384, 4096], [4096]]),
    (layer_norm, [[16384, 4096], [4096], [4096]]),
    (layer_norm, [[512, 1024], [1024], [1024]]),
]
BACKWARD = (rms_norm, layer_norm)


def draw(program: Function, shape: int | list[int]) -> Tensor:
    if isinstance(shape, int):
        return torch.randint(shape, (shape,))
    dtype = torch.float32 if program is kernel_density else torch.bfloat16
    return torch.randn(shape, dtype=dtype, requires_grad=program in BACKWARD)


def call_to_time(function: Function, inputs: list[Tensor]) -> Callable[[], Any]:
    """The backward pass if the inputs require grad, or else the forward one."""
    if not inputs[0].requires_grad:
        return lambda: function(*inputs)
    y, gradient = function(*inputs), inputs[0].detach().flip(0)
    return lambda: torch.autograd.grad(y, inputs, gradient, retain_graph=True)


def microseconds(call: Callable[[], Any]) -> float:
    """The summed duration of a call's kernels, with an empty L2: the median of 5."""
    filler = torch.zeros(64 << 20)
    times = []
    for _ in range(5):
        filler.sum().item()
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            call()
            torch.cuda.synchronize()
        times.append(sum(event.self_device_time_total for event in profile.key_averages()))
    return float(statistics.median(times))


def disagreement(actual: Any, expected: Any) -> float:
    """The share of integers that differ, or the relative error of floats."""
    if not isinstance(actual, Tensor):
        return max(map(disagreement, actual, expected))
    if not actual.is_floating_point():
        return float((actual != expected).float().mean())
    return float((actual.double() - expected.double()).norm() / expected.double().norm())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*")
    names = parser.parse_args().names
    torch.set_default_device("cuda")
    torch._functorch.config.donated_buffer = False  # Each backward pass runs several times.

    print(f"PyTorch {torch.__version__} on {torch.cuda.get_device_name()}\n")
    print("| Program, in µs | Eager | torch.compile | onepass | Difference from eager |\n|---|---:|---:|---:|---:|")
    for program, shapes in CASES:
        if names and program.__name__ not in names:
            continue
        inputs = [draw(program, shape) for shape in shapes]
        calls = [
            call_to_time(f, inputs) for f in (program, torch.compile(program, dynamic=False), onepass.jit(program))
        ]
        expected, _, actual = (call() for call in calls)
        figures = " | ".join(f"{microseconds(call):.1f}" for call in calls)
        name = f"`{program.__name__}`{' backward' * (program in BACKWARD)} `{shapes[0]}`"
        print(f"| {name} | {figures} | {disagreement(actual, expected):.0e} |", flush=True)


if __name__ == "__main__":
    main()
