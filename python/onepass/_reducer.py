"""Reductions and scans with the user's own combiner."""

from collections.abc import Callable, Iterator, Sequence
from operator import itemgetter
from typing import Any, overload

from . import _core
from ._core import Tensor

Dim = int | Sequence[int] | None
Operand = Tensor | float


def _members(state: Any) -> list[Any]:
    return list(state) if isinstance(state, Sequence) else [state]


class Reducer:
    """An associative operation on a state, for `reduce` and `scan`.

        top2 = onepass.Reducer(
            "top2",
            (-math.inf, -math.inf),
            lambda a, b: (a[0].maximum(b[0]), a[0].minimum(b[0]).maximum(a[1].maximum(b[1]))),
        )
        first, second = onepass.reduce((x, onepass.full_like(x, -math.inf)), top2, dim=-1)

    Args:
        name: What errors and kernels call it.
        identity: The state of no elements. If it is a tuple, so is every state; if it is a number, a state is one
            tensor. For an integer member, an infinity stands for the end of its range.
        combine: Merges two states. In a scan, the first covers the elements that come first.
        summarise: Gives the state of a whole `Tile`, where that is cheaper than merging its elements one by one.

    The functions are traced, once for each list of source dtypes. They get 0-d tensors that have no value, and may
    apply only elementwise ops to those and to numbers. A member of the state has its source's dtype, except that the
    16-bit floats are carried in float32 and rounded once at the end.
    """

    def __init__(
        self,
        name: str,
        identity: float | Sequence[float],
        combine: Callable[[Any, Any], Tensor | Sequence[Tensor]],
        summarise: "Callable[[Tile], Tensor | Sequence[Tensor]] | None" = None,
    ) -> None:
        state: Callable[[Sequence[Tensor]], Any] = tuple if isinstance(identity, Sequence) else itemgetter(0)
        self._core = _core._Reducer(
            name,
            _members(identity),
            lambda left, right: _members(combine(state(left), state(right))),
            None if summarise is None else lambda tile: _members(summarise(Tile(tile))),
        )


def _like(sources: Tensor | Sequence[Tensor], results: list[Tensor]) -> Tensor | tuple[Tensor, ...]:
    return results[0] if isinstance(sources, Tensor) else tuple(results)


class Tile:
    """The elements that one thread holds in its registers. Those that a `condition` leaves out hold the identity.

    `tile[i]` is member `i` of each element's state. The methods fold an expression of the members over the tile, and
    what they return may be used in further folds.
    """

    def __init__(self, tile: _core._Tile) -> None:
        self._core = tile

    def __len__(self) -> int:
        return self._core.size()

    def __getitem__(self, member: int) -> Tensor:
        return self._core.member(range(len(self))[member])

    def __iter__(self) -> Iterator[Tensor]:
        return map(self._core.member, range(len(self)))

    def sum(self, x: Tensor) -> Tensor:
        """The sum of `x` over the tile; int64 for bools."""
        return self._core.sum(x)

    def amax(self, x: Tensor) -> Tensor:
        """The maximum of `x` over the tile."""
        return self._core.amax(x)

    def amin(self, x: Tensor) -> Tensor:
        """The minimum of `x` over the tile."""
        return self._core.amin(x)

    @overload
    def fold(self, reducer: Reducer, sources: Tensor) -> Tensor: ...
    @overload
    def fold(self, reducer: Reducer, sources: Sequence[Tensor]) -> tuple[Tensor, ...]: ...
    def fold(self, reducer: Reducer, sources: Tensor | Sequence[Tensor]) -> Tensor | tuple[Tensor, ...]:
        """`sources` merged over the tile by another reducer."""
        return _like(sources, self._core.fold(reducer._core, _members(sources)))


@overload
def reduce(
    sources: Tensor,
    reducer: Reducer,
    dim: Dim = None,
    keepdim: bool = False,
    *,
    init: Operand | Sequence[Operand] = (),
    condition: Tensor | None = None,
) -> Tensor: ...
@overload
def reduce(
    sources: Sequence[Tensor],
    reducer: Reducer,
    dim: Dim = None,
    keepdim: bool = False,
    *,
    init: Operand | Sequence[Operand] = (),
    condition: Tensor | None = None,
) -> tuple[Tensor, ...]: ...
def reduce(
    sources: Tensor | Sequence[Tensor],
    reducer: Reducer,
    dim: Dim = None,
    keepdim: bool = False,
    *,
    init: Operand | Sequence[Operand] = (),
    condition: Tensor | None = None,
) -> Tensor | tuple[Tensor, ...]:
    """Merges the elements along `dim`, by default every axis, and returns the state.

    A reducer that is found not to commute takes the elements in row-major order, at the cost of a scan.

    Args:
        sources: The state of each single element. Its members broadcast together; an `arange` gives positions.
        init: A state that enters each result once. Each member broadcasts to the results' shape.
        condition: A bool tensor. Elements count only where it holds.
    """
    return _like(sources, reducer._core.reduce(_members(sources), dim, keepdim, _members(init), condition))


@overload
def scan(
    sources: Tensor,
    reducer: Reducer,
    dim: int = -1,
    *,
    reverse: bool = False,
    exclusive: bool = False,
    init: Operand | Sequence[Operand] = (),
    condition: Tensor | None = None,
) -> Tensor: ...
@overload
def scan(
    sources: Sequence[Tensor],
    reducer: Reducer,
    dim: int = -1,
    *,
    reverse: bool = False,
    exclusive: bool = False,
    init: Operand | Sequence[Operand] = (),
    condition: Tensor | None = None,
) -> tuple[Tensor, ...]: ...
def scan(
    sources: Tensor | Sequence[Tensor],
    reducer: Reducer,
    dim: int = -1,
    *,
    reverse: bool = False,
    exclusive: bool = False,
    init: Operand | Sequence[Operand] = (),
    condition: Tensor | None = None,
) -> Tensor | tuple[Tensor, ...]:
    """The state after each element along `dim`.

    Args:
        sources: The state of each single element. Its members broadcast together.
        reverse: Start from the last element.
        exclusive: Leave each element out of its own result.
        init: The state before the first element. Each member broadcasts to the sources' shape without `dim`.
        condition: A bool tensor. Elements count only where it holds.
    """
    return _like(sources, reducer._core.scan(_members(sources), dim, reverse, exclusive, _members(init), condition))
