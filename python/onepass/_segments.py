"""Reductions of runs of slices."""

from collections.abc import Sequence
from typing import overload

from . import _core
from ._core import Tensor
from ._reducer import Reducer, _like, _members


@overload
def segment_reduce(input: Tensor, reducer: str | Reducer, offsets: Tensor, dim: int = 0) -> Tensor: ...
@overload
def segment_reduce(input: Sequence[Tensor], reducer: Reducer, offsets: Tensor, dim: int = 0) -> tuple[Tensor, ...]: ...
def segment_reduce(
    input: Tensor | Sequence[Tensor], reducer: str | Reducer, offsets: Tensor, dim: int = 0
) -> Tensor | tuple[Tensor, ...]:
    """Reduces each run of slices along `dim`, from `offsets[i]` up to `offsets[i + 1]`, in order.

    Args:
        input: A tensor, or for a `Reducer` the members of each single element's state.
        reducer: "sum", "prod", "mean", "amax", "amin", or a `Reducer`. An empty run gives the identity, or NaN for a
            mean.
        offsets: Integers that never fall: one vector, or one for each position on the axes before `dim`.
    """
    if isinstance(reducer, Reducer):
        return _like(input, _core._segment_reduce(_members(input), reducer._core, offsets, dim))
    if not isinstance(input, Tensor):
        raise TypeError(f"segment_reduce: {reducer!r} takes one tensor")
    return _core._segment_reduce(input, reducer, offsets, dim)
