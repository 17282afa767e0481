"""The custom op that stands for a call in PyTorch's graphs. Importing this module registers it.

The op's arguments spell out its results, so that PyTorch's compile caches never confuse two calls whose handles are
equal in different processes.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import torch

from ._arrays import library_of
from ._program import handles
from ._types import DType

_NAME = "onepass::call"

torch.library.define(
    _NAME, "(str handle, Tensor[] arrays, Scalar[] numbers, str[] dtypes, int[] ranks, SymInt[] sizes) -> Tensor[]"
)


def _run(handle: str, arrays: list[torch.Tensor], numbers: list[float], *_: object) -> list[torch.Tensor]:
    with torch.no_grad():
        return [result.contiguous() for result in handles[handle]._launch(library_of(torch.Tensor), arrays, numbers)]


def _fake(
    handle: str, arrays: list[torch.Tensor], numbers: list[float], dtypes: list[str], ranks: list[int], sizes: list[int]
) -> list[torch.Tensor]:
    remaining = iter(sizes)
    return [
        arrays[0].new_empty(list(itertools.islice(remaining, rank)), dtype=getattr(torch, dtype))
        for dtype, rank in zip(dtypes, ranks, strict=True)
    ]


torch.library.impl(_NAME, "CompositeExplicitAutograd", _run)
torch.library.register_fake(_NAME, _fake)


def dispatch(
    handle: str, arrays: Sequence[Any], numbers: Sequence[float], results: Sequence[tuple[DType, Sequence[int]]]
) -> list[Any]:
    """Has the dispatcher call `_launch` of the object behind `handle`, which gives results like these."""
    dtypes = [dtype.value for dtype, _ in results]
    ranks = [len(shape) for _, shape in results]
    sizes = [size for _, shape in results for size in shape]
    return list(torch.ops.onepass.call(handle, list(arrays), list(numbers), dtypes, ranks, sizes))
