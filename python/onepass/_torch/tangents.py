"""Spares a backward pass the gradients of results that the loss does not use, such as a language model's logits.

Autograd would fill a tensor of zeros for each, and the pass would read it.
"""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import torch
from torch import Tensor, fx

from .support import is_view

_LARGE = 1 << 22  # In bytes. Fewer zeros take less time to write than to avoid.


class _Results(torch.autograd.Function):
    """Passes them on. An unused one's gradient is zeros without memory, which AOTAutograd takes as they are."""

    @staticmethod
    def forward(ctx: Any, *results: Tensor) -> Any:
        ctx.set_materialize_grads(False)
        ctx.forms = [(y.shape, y.dtype, y.device) for y in results]
        return tuple(y.detach() for y in results)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> Any:
        zeros: Any = torch.zeros if torch.compiler.is_compiling() else torch._efficientzerotensor
        return tuple(
            zeros(shape, dtype=dtype, device=device) if gradient is None else gradient
            for gradient, (shape, dtype, device) in zip(gradients, ctx.forms, strict=True)
        )


def marking_unused_results(compiled: Callable[..., Sequence[Any]]) -> Callable[..., Sequence[Any]]:
    def run(*arguments: Any) -> Sequence[Any]:
        first_node = torch._C._autograd._get_sequence_nr()
        results = compiled(*arguments)
        wanted = [y for y in results if isinstance(y, Tensor) and y.requires_grad]
        may_pass = len(wanted) > 1 and torch.is_grad_enabled() and _are_new(wanted, first_node)
        if not may_pass or max(y.nbytes for y in wanted) < _LARGE:
            return results
        passed = dict(zip(map(id, wanted), _Results.apply(*wanted), strict=True))  # type: ignore[no-untyped-call]
        return [passed.get(id(y), y) for y in results]

    return run


def _are_new(results: Sequence[Any], first_node: int) -> bool:
    """Whether they are plain tensors that this call made, so that nothing else could notice a write to one."""
    return len(set(map(id, results))) == len(results) and all(
        type(y) is Tensor
        and y.layout is torch.strided
        and not y._is_view()
        and y.grad_fn is not None
        and type(y.grad_fn).__name__ == "CompiledFunctionBackward"
        and y.grad_fn._sequence_nr() >= first_node
        for y in results
    )


def is_tangent(node: fx.Node) -> bool:
    return node.op == "placeholder" and "tangents" in node.name


def taking_unused_results(
    run: Callable[[list[Any]], Any], graph: fx.Graph, ours: Collection[fx.Node]
) -> Callable[[list[Any]], Any]:
    """Gives such zeros memory: one element, if only the nodes that are `ours` read them."""

    def is_ours(node: fx.Node) -> bool:
        return all(user in ours and (not is_view(user) or is_ours(user)) for user in node.users)

    inputs = graph.find_nodes(op="placeholder")
    tangents = [(place, is_ours(node)) for place, node in enumerate(inputs) if is_tangent(node)]

    def with_memory(arguments: list[Any]) -> Any:
        for place, may_repeat in tangents:
            arguments[place] = _in_memory(arguments[place], may_repeat)
        return run(arguments)

    return with_memory if tangents else run


def _in_memory(x: Any, may_repeat: bool) -> Any:
    if not isinstance(x, Tensor) or not x._is_zerotensor():
        return x
    return torch.zeros(() if may_repeat else x.shape, dtype=x.dtype, device=x.device).expand(x.shape)
