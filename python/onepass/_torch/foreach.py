"""`torch._foreach_*`, with which optimizers update their parameters, as a call for each tensor."""

from collections.abc import Callable
from typing import Any

import torch

PREFIX = "_foreach_"

# Those that differ from the method of their name. As a bound, a number may take the place of a tensor.
_SPELLINGS: dict[str, Callable[..., Any]] = {
    "norm": lambda x, ord=2, dtype=None: torch.linalg.vector_norm(x, ord, dtype=dtype),
    "pow": torch.pow,
    "maximum": torch.Tensor.clamp_min,
    "maximum_": torch.Tensor.clamp_min_,
    "minimum": torch.Tensor.clamp_max,
    "minimum_": torch.Tensor.clamp_max_,
}
_SCALED = ("addcmul", "addcmul_", "addcdiv", "addcdiv_")


def calls_of(name: str, args: Any, kwargs: dict[str, Any]) -> list[tuple[Any, Any, dict[str, Any]]] | None:
    """A function and its arguments for each tensor; None if the call should stay whole."""
    op = name.removeprefix(PREFIX)
    function = _SPELLINGS.get(op) or getattr(torch.Tensor, op, None)
    if op in _SCALED and len(args) == 4:
        args, kwargs = args[:3], {"value": args[3]}
    lengths = {len(x) for x in (*args, *kwargs.values()) if isinstance(x, list | tuple)}
    has_other_form = not kwargs.keys() <= {"alpha", "value", "ord", "dtype"} or torch.is_tensor(kwargs.get("value"))
    if function is None or len(lengths) != 1 or 0 in lengths or has_other_form:
        return None

    def item(x: Any, place: int) -> Any:
        return x[place] if isinstance(x, list | tuple) else x

    return [
        (function, [item(x, place) for x in args], {key: item(x, place) for key, x in kwargs.items()})
        for place in range(*lengths)
    ]
