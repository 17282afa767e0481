"""Calls that PyTorch must see: the node of its autograd, and the custom op that stands for a call in its graphs.

Importing this module registers the op. Its arguments spell out its results, so that it needs no state while compiling.
"""

import itertools
import json
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

import torch

from .. import errors
from .._trace.arrays import Library, common_library, library_of
from .._trace.differentiable import Differentiable
from .._trace.handles import resolve

_SCHEMA = "(str handle, Tensor[] arrays, str numbers, str[] dtypes, int[] ranks, SymInt[] sizes) -> Tensor[]"

_Launch = Callable[[Differentiable, Library, Sequence[Any], Sequence[float]], Sequence[Any]]

# It holds for a graph that is sure not to be differentiated again, which would have to see through the statistics.
saves_in_graphs = ContextVar("saves_in_graphs", default=False)

_exported: set[Differentiable] = set()  # An exported program may outlive all else that refers to its functions.


def _function_of(handle: str) -> Differentiable:
    """See `pullback_handle`."""
    name, *pullbacks = handle.split("/")
    function: Differentiable = resolve(name)
    for masks in pullbacks:
        function = function._pullback(*(tuple(digit == "1" for digit in mask) for mask in masks.split("-")))
    return function


def _run(
    handle: str, arrays: list[torch.Tensor], numbers: str, dtypes: list[str], ranks: list[int], sizes: list[int]
) -> list[torch.Tensor]:
    library = library_of(torch.Tensor)
    assert library is not None
    results = _record(_now, _function_of(handle), library, arrays, () if numbers == "[]" else json.loads(numbers))
    if [size for y in results for size in y.shape] != sizes:
        raise errors.Error(
            f"jit: the function gives the shapes {[list(y.shape) for y in results]}, which do not follow from its "
            "arguments' as they did when the graph was compiled; compile with dynamic=False"
        )
    return [result.contiguous() for result in results]


def _fake(
    handle: str, arrays: list[torch.Tensor], numbers: str, dtypes: list[str], ranks: list[int], sizes: list[int]
) -> list[torch.Tensor]:
    remaining = iter(sizes)
    return [
        arrays[-1].new_empty(list(itertools.islice(remaining, rank)), dtype=getattr(torch, dtype))
        for dtype, rank in zip(dtypes, ranks, strict=True)
    ]


# The second is for a call that reads numbers from tensors on the host, which a CUDA graph would not do again.
_UNSAFE = [tag for name, tag in torch.Tag.__members__.items() if name == "cudagraph_unsafe"]  # From PyTorch 2.8 on.
for _name, _tags in (("onepass::call", []), ("onepass::call.reading_numbers", _UNSAFE)):
    torch.library.define(_name, _SCHEMA, tags=(torch.Tag.pt2_compliant_tag, *_tags))
    torch.library.impl(_name, "CompositeExplicitAutograd", _run)
    torch.library.register_fake(_name, _fake)


def _now(function: Differentiable, library: Library, arrays: Sequence[Any], numbers: Sequence[float]) -> Sequence[Any]:
    return function._launch(library, arrays, numbers)


def _dispatch(function: Differentiable, _: Library, arrays: Sequence[Any], numbers: Sequence[float]) -> Sequence[Any]:
    if torch.compiler.is_exporting():
        _exported.add(function)
    results = function._symbolic_results(arrays)
    dtypes = [dtype.value for dtype, _ in results]
    ranks = [len(shape) for _, shape in results]
    sizes = [size for _, shape in results for size in shape]
    op = torch.ops.onepass.call.reading_numbers if function._host_arrays else torch.ops.onepass.call.default
    as_text = json.dumps(list(numbers), default=lambda number: number.item())
    return list(op(function._handle, list(arrays), as_text, dtypes, ranks, sizes))


def _in_memory(gradient: torch.Tensor) -> torch.Tensor:
    """Autograd may hand over zeros that have no memory, a sparse tensor, or one that is yet to be negated."""
    return torch.zeros_like(gradient) if gradient._is_zerotensor() else gradient.to_dense().resolve_neg()


class OnepassFunction(torch.autograd.Function):
    """It saves the arrays, and outside most of PyTorch's graphs the small statistics that the backward pass needs."""

    @staticmethod
    def forward(ctx: Any, how: tuple[_Launch, Differentiable, Library, Sequence[float]], *arrays: Any) -> Any:
        launch, ctx.function, library, ctx.numbers = how
        saves = launch is _now or saves_in_graphs.get()
        ctx.saving = saving = ctx.function._saving(ctx.needs_input_grad[1:]) if saves else None
        results = tuple(launch(saving or ctx.function, library, arrays, ctx.numbers))
        results, saved = (results[: -saving.count], results[-saving.count :]) if saving else (results, ())
        ctx.save_for_backward(*arrays, *saved)
        ctx.set_materialize_grads(False)
        if (targets := ctx.function._gradient_targets()) is not None:
            wanted = ctx.needs_input_grad[1:]
            is_constant = [not any(wanted[target] for target in own) for own in targets]
            ctx.mark_non_differentiable(*itertools.compress(results, is_constant))
        return results

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        wanted, given = ctx.needs_input_grad[1:], tuple(gradient is not None for gradient in gradients)
        if (targets := ctx.function._gradient_targets()) is not None:
            reached = set(itertools.chain(*itertools.compress(targets, given)))
            wanted = tuple(is_wanted and place in reached for place, is_wanted in enumerate(wanted))
        if not (any(given) and any(wanted)):
            return (None,) * len(ctx.needs_input_grad)
        function, saved = ctx.saving or ctx.function, ctx.saved_tensors
        if torch.is_grad_enabled():  # A second derivative flows through the statistics too.
            function, saved = ctx.function, saved[: len(wanted)]
        arrays = [*saved, *map(_in_memory, itertools.compress(gradients, given))]
        library = common_library(arrays)
        assert library is not None
        found = iter(call(function._pullback(wanted, given), library, arrays, ctx.numbers))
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
