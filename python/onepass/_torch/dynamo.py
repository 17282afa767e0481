"""The way through torch.compile's tracer, which alone imports this module.

The tracer does not look inside `call` and `results`. It runs them on fake tensors, and they end in the custom op.
"""

from typing import Any

import torch

from .._trace.handles import resolve
from .symbolic import is_under_dynamo


def call(handle: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return _call(handle, args, kwargs)


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _call(handle: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """After a graph break it runs as plain Python, which the tracer must still keep out of."""
    token = is_under_dynamo.set(True)
    try:
        return resolve(handle)(args, kwargs)
    finally:
        is_under_dynamo.reset(token)


def results(handle: str, x: torch.Tensor) -> tuple[torch.Tensor, ...]:
    return tuple(resolve(handle)._results(x))


torch.compiler.allow_in_graph([call, results])  # type: ignore[no-untyped-call]
