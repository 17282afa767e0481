"""The way through torch.compile's tracer, which alone imports this module.

The tracer does not look inside these two. It calls them on fake tensors, and those calls end in the custom op.
"""

from typing import Any

import torch

from ._program import handles


def call(handle: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return handles[handle](args, kwargs)


def results(handle: str, x: torch.Tensor) -> tuple[torch.Tensor, ...]:
    return tuple(handles[handle]._results(x))


torch.compiler.allow_in_graph([call, results])  # type: ignore[no-untyped-call]
