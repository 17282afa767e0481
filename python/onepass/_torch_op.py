"""Calls that PyTorch must see: the node of its autograd, and the custom op that stands for a call in its graphs.

Importing this module registers the op. Its arguments spell out its results, so that PyTorch's compile caches never
confuse two calls whose handles are equal in different processes.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ._arrays import Library, common_library, library_of
from ._differentiable import Differentiable
from ._program import handles

_NAME = "onepass::call"

_Launch = Callable[[Differentiable, Library, Sequence[Any], Sequence[float]], Sequence[Any]]

torch.library.define(
    _NAME, "(str handle, Tensor[] arrays, Scalar[] numbers, str[] dtypes, int[] ranks, SymInt[] sizes) -> Tensor[]"
)


def _run(handle: str, arrays: list[torch.Tensor], numbers: list[float], *_: object) -> list[torch.Tensor]:
    library = library_of(torch.Tensor)
    assert library is not None
    return [result.contiguous() for result in _record(_now, handles[handle], library, arrays, numbers)]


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


def _now(function: Differentiable, library: Library, arrays: Sequence[Any], numbers: Sequence[float]) -> Sequence[Any]:
    return function._launch(library, arrays, numbers)


def _dispatch(function: Differentiable, _: Library, arrays: Sequence[Any], numbers: Sequence[float]) -> Sequence[Any]:
    results = function._symbolic_results(arrays)
    dtypes = [dtype.value for dtype, _ in results]
    ranks = [len(shape) for _, shape in results]
    sizes = [size for _, shape in results for size in shape]
    return list(torch.ops.onepass.call(function._handle, list(arrays), list(numbers), dtypes, ranks, sizes))


def _in_memory(gradient: torch.Tensor) -> torch.Tensor:
    """Autograd may hand over zeros that have no memory, a sparse tensor, or one that is yet to be negated."""
    return torch.zeros_like(gradient) if gradient._is_zerotensor() else gradient.to_dense().resolve_neg()


class OnepassFunction(torch.autograd.Function):
    """It saves the arrays and nothing else."""

    @staticmethod
    def forward(ctx: Any, how: tuple[_Launch, Differentiable, Library, Sequence[float]], *arrays: Any) -> Any:
        launch, ctx.function, library, ctx.numbers = how
        ctx.save_for_backward(*arrays)
        ctx.set_materialize_grads(False)
        results = tuple(launch(ctx.function, library, arrays, ctx.numbers))
        constant = ctx.function._constant_results(ctx.needs_input_grad[1:])
        ctx.mark_non_differentiable(*itertools.compress(results, constant))
        return results

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        wanted, given = ctx.needs_input_grad[1:], tuple(gradient is not None for gradient in gradients)
        if not any(given):
            return (None,) * len(ctx.needs_input_grad)
        arrays = [*ctx.saved_tensors, *map(_in_memory, itertools.compress(gradients, given))]
        library = common_library(arrays)
        assert library is not None
        found = iter(call(ctx.function._pullback(wanted, given), library, arrays, ctx.numbers))
        return None, *(next(found) if is_wanted else None for is_wanted in wanted)


def has_backward_pass(arrays: Sequence[Any]) -> bool:
    return torch.is_grad_enabled() and any(x.requires_grad for x in arrays)


def _record(
    launch: _Launch, function: Differentiable, library: Library, arrays: Sequence[Any], numbers: Sequence[float]
) -> Sequence[Any]:
    if not has_backward_pass(arrays):
        return launch(function, library, arrays, numbers)
    function._check_gradient(library, arrays)
    return list(OnepassFunction.apply((launch, function, library, numbers), *arrays))  # type: ignore[no-untyped-call]


def call(function: Differentiable, library: Library, arrays: Sequence[Any], numbers: Sequence[float]) -> Sequence[Any]:
    for x in arrays:
        library.check(x)
    return _record(_dispatch if library.is_symbolic() else _now, function, library, arrays, numbers)
