"""A layer with the sizes at which it is timed."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import torch
from torch import Tensor

Function = Callable[..., Any]
F = TypeVar("F", bound=Function)

_DTYPES = {"bf16": "bfloat16", "f16": "float16", "f32": "float32", "i64": "int64"}


@dataclass(frozen=True)
class Input:
    dtype: str
    shape: tuple[int, ...]
    has_gradient: bool
    bound: int | None
    """Integers are drawn below it."""

    @staticmethod
    def parse(text: str) -> "Input":
        """Reads "bf16[8,128]", "*bf16[8,128]" for one that gets a gradient, or "i64[8]<128"."""
        match = re.fullmatch(r"(\*?)(\w+)\[([\d,]+)\](?:<(\d+))?", text)
        if match is None:
            raise ValueError(f"'{text}' does not describe an input")
        star, dtype, shape, bound = match.groups()
        return Input(dtype, tuple(map(int, shape.split(","))), bool(star), int(bound) if bound else None)

    def draw(self, device: str) -> Tensor:
        if self.bound is not None:
            return torch.randint(self.bound, self.shape, device=device)
        return torch.randn(self.shape, dtype=getattr(torch, _DTYPES[self.dtype]), device=device)


@dataclass(frozen=True)
class Workload:
    group: str
    program: str
    inputs: tuple[Input, ...]
    backward: bool
    device: str = "cuda"

    @property
    def key(self) -> tuple[str, str]:
        first = self.inputs[0]
        name = f"{self.program} {first.dtype}[{','.join(map(str, first.shape))}]"
        return self.group + ", with backward" * self.backward, name

    def draw(self) -> list[Tensor]:
        return [x.draw(self.device).requires_grad_(self.backward and x.has_gradient) for x in self.inputs]

    def in_float32(self) -> "Workload":
        return replace(self, inputs=tuple(x if x.bound else replace(x, dtype="f32") for x in self.inputs))

    def shrunk(self, factor: int) -> "Workload":
        """The first input's leading sizes are divided by `factor` in all, wherever they occur."""
        smaller: dict[int, int] = {}
        for size in self.inputs[0].shape:
            smaller.setdefault(size, math.ceil(size / factor))
            factor = math.ceil(factor / size)

        def shrink(x: Input) -> Input:
            bound = None if x.bound is None else smaller.get(x.bound, x.bound)
            return replace(x, shape=tuple(smaller.get(size, size) for size in x.shape), bound=bound)

        return replace(self, inputs=tuple(map(shrink, self.inputs)))


WORKLOADS: list[Workload] = []
PROGRAMS: dict[str, Function] = {}
NATIVE: dict[str, Function] = {}
"""PyTorch's own fused forms, which eager mode is timed with."""


def workload(group: str, *sizes: str, native: Function | None = None) -> Callable[[F], F]:
    """Each of `sizes` lists the inputs. Where some get a gradient, it is timed with the backward pass as well."""

    def add(function: F) -> F:
        PROGRAMS[function.__name__] = function
        NATIVE[function.__name__] = native or function
        for text in sizes:
            inputs = tuple(map(Input.parse, text.split()))
            for backward in sorted({False, any(x.has_gradient for x in inputs)}):
                WORKLOADS.append(Workload(group, function.__name__, inputs, backward))
        return function

    return add
