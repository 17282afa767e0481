"""Finds how the sizes of a function's results follow from those of its arguments.

onepass traces with plain integers, so it tries other sizes and fits a formula to what it gets. The op that runs the
function checks the formula in every call.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from .._trace.arrays import Key
from .._trace.differentiable import Results
from .library import example_of, is_symbol, order_of, strides_in_order

Place = tuple[int, int]  # An array and one of its axes.
Point = list[int]  # A size for each variable.
Formula = Callable[[Sequence[Any]], Any]  # Of the variables.


class _Irregular(Exception):
    pass


def infer_sizes(
    arrays: Sequence[Any], keys: Sequence[Key], first: Results, probe: Callable[[tuple[Key, ...]], Results | None]
) -> Callable[[Sequence[Any]], Results] | None:
    """A function from symbolic arrays to the results' types, or None. It makes torch.compile guard on what it assumes.

    `probe` raises for sizes that the function refuses, and gives None if its results differ in more than their sizes.
    """

    def size_at(place: Place, among: Sequence[Any] = arrays) -> Any:
        return among[place[0]].shape[place[1]]

    def sizes_with(changes: Sequence[tuple[Sequence[Place], int]]) -> list[int] | None:
        try:
            results = probe(_resized(keys, {place: size for places, size in changes for place in places}))
        except Exception:
            return None
        if results is None:
            raise _Irregular
        return [size for _, shape in results for size in shape]

    def samples_of(places: Sequence[Place]) -> dict[int, list[int]]:
        now = example_of(size_at(places[0]))
        tried = {size: sizes_with([(places, size)]) for size in {2, now + 1, 2 * now, 3 * now, 64 * now} - {now}}
        return {size: sizes for size, sizes in tried.items() if sizes is not None}

    symbols: dict[Any, list[Place]] = {}
    for i, x in enumerate(arrays):
        for axis, size in enumerate(x.shape):
            if is_symbol(size):
                symbols.setdefault(size.node.expr, []).append((i, axis))

    variables: list[tuple[list[Place], dict[int, list[int]]]] = []
    tied: dict[int, list[Place]] = {}  # Sizes that cannot change alone may be able to with those that equal them.
    try:
        for places in symbols.values():
            if len(samples := samples_of(places)) > 1:
                variables.append((places, samples))
            else:
                tied.setdefault(example_of(size_at(places[0])), []).extend(places)
        for places in tied.values():
            if len(samples := samples_of(places)) > 1 and all(size_at(p) == size_at(places[0]) for p in places):
                variables.append((places, samples))
            else:
                list(map(int, map(size_at, places)))
        origin = [example_of(size_at(places[0])) for places, _ in variables]
        far = [size * (2 + v % 2) for v, size in enumerate(origin)]
        jointly = sizes_with([(places, size) for (places, _), size in zip(variables, far, strict=True)])
    except _Irregular:
        return None

    points = [(origin, [size for _, shape in first for size in shape]), *([(far, jointly)] if jointly else [])]
    for v, (_, samples) in enumerate(variables):
        points += [([*origin[:v], size, *origin[v + 1 :]], sizes) for size, sizes in samples.items()]
    formulas = [_fit([(point, sizes[i]) for point, sizes in points]) for i in range(len(points[0][1]))]
    if not all(formulas):
        return None

    def results(symbolic: Sequence[Any]) -> Results:
        point = [size_at(places[0], symbolic) for places, _ in variables]
        sizes = (formula(point) for formula in formulas if formula)
        return [(dtype, [next(sizes) for _ in shape]) for dtype, shape in first]

    return results


def _fit(samples: Sequence[tuple[Point, int]]) -> Formula | None:
    """A sum of multiples of the variables, or a multiple of a product of them. The first sample is the origin."""
    origin, size = samples[0]
    slopes = {}
    for point, other in samples[1:]:
        moved = [v for v in range(len(origin)) if point[v] != origin[v]]
        if len(moved) == 1 and other != size:
            slopes[moved[0]] = (other - size) // (point[moved[0]] - origin[moved[0]])
    divisor = math.prod(origin[v] for v in slopes)
    common = math.gcd(size, divisor)

    def linear(point: Sequence[Any]) -> Any:
        return size + sum(slope * (point[v] - origin[v]) for v, slope in slopes.items())

    def product(point: Sequence[Any]) -> Any:
        return size // common * math.prod(point[v] for v in slopes) // (divisor // common)

    return next((formula for formula in (linear, product) if all(formula(p) == n for p, n in samples)), None)


def _resized(keys: Sequence[Key], sizes: dict[Place, int]) -> tuple[Key, ...]:
    """Each with its axes in the same order, and dense."""
    resized = []
    for i, (dtype, shape, strides, *rest) in enumerate(keys):
        shape = tuple(sizes.get((i, axis), size) for axis, size in enumerate(shape))
        resized.append((dtype, shape, strides_in_order(shape, order_of(strides)), *rest))
    return tuple(resized)
