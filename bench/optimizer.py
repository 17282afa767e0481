"""Times a step of AdamW with a global clip, in place, over the 272 float32 tensors of SmolLM2-135M, on a GPU."""

import argparse
from pathlib import Path

import torch
from torch import Tensor

import onepass

from .stopwatch import Stopwatch

WIDTH, KEYS, HIDDEN, VOCABULARY, LAYERS = 576, 192, 1536, 49152, 30
LAYER = [*2 * [(WIDTH,), (WIDTH, WIDTH), (KEYS, WIDTH), (HIDDEN, WIDTH)], (WIDTH, HIDDEN)]
SHAPES = [(VOCABULARY, WIDTH), (WIDTH,), *LAYERS * LAYER]


def step(weights: list[Tensor], gradients: list[Tensor], means: list[Tensor], squares: list[Tensor]) -> None:
    total = sum((gradient.square().sum() for gradient in gradients[1:]), gradients[0].square().sum())
    scale = (1 / (total.sqrt() + 1e-6)).clamp(max=1)
    for weight, gradient, mean, square in zip(weights, gradients, means, squares, strict=True):
        clipped = gradient * scale
        mean.copy_(0.9 * mean + 0.1 * clipped)
        square.copy_(0.99 * square + 0.01 * clipped * clipped)
        weight.copy_(0.999 * weight - 0.1 * mean / (square.sqrt() + 1e-8))


def main() -> None:
    parser = argparse.ArgumentParser("scripts/bench --optimizer", description=__doc__)
    parser.add_argument("--stopwatch", type=Path, required=True, help="libonepass_stopwatch.so")
    stopwatch = Stopwatch(parser.parse_args().stopwatch.resolve())
    state = [[torch.rand(shape, device="cuda") for shape in SHAPES] for _ in range(4)]
    expected = [[x.clone() for x in tensors] for tensors in state]
    jitted = onepass.jit(step)
    jitted(*state)
    step(*expected)
    torch.testing.assert_close(state, expected)

    seconds = stopwatch.seconds(lambda: jitted(*state))
    launches = len(stopwatch.parts())
    size = sum(weight.nbytes for weight in state[0])
    floor = stopwatch.floor(5 * size, 3 * size)  # The clip has to read the gradients before the update does.
    print(f"{launches} launches take {1e6 * seconds:.0f} us, which is {floor / seconds:.0%} of the floor")


if __name__ == "__main__":
    main()
