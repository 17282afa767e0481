"""What PyTorch says of an op without running it."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch._ops import OpOverload
from torch.utils._pytree import tree_leaves, tree_map_only

from .. import errors


def result_strides(op: OpOverload | None, args: Any, kwargs: dict[str, Any]) -> Iterator[Sequence[int] | None]:
    """Those of each tensor that it returns, and then None for ever. It gives only None if there is no op."""
    found = []
    if op is not None:
        args, kwargs = tree_map_only(torch.Tensor, functools.partial(_empty_like, device="meta"), (args, kwargs))
        try:
            results = op(*args, **(kwargs | {"device": "meta"} if "device" in kwargs else kwargs))
        except (RuntimeError, ValueError):  # Such as a view that only onepass's strides allow.
            results = ()
        found = [y.stride() for y in tree_leaves(results) if y is not None]
    return itertools.chain(found, itertools.repeat(None))


def fake_results(op: OpOverload, args: Any, kwargs: dict[str, Any]) -> Any:
    """What it returns, as tensors that have no memory."""
    from torch._subclasses import fake_tensor as fake

    try:
        with fake.FakeTensorMode(), torch._C._DisableAutocast():
            args, kwargs = tree_map_only(torch.Tensor, lambda x: _empty_like(x, x.device), (args, kwargs))
            return op(*args, **kwargs)
    except (fake.DataDependentOutputException, fake.DynamicOutputShapeException):
        raise errors.Error(
            f"jit: {op} needs the values of tensors, which have none in a traced function; use where() in place of a "
            "branch or a mask"
        ) from None


@functools.cache
def functional_form(op: OpOverload) -> OpOverload | None:
    """The op that returns what this one writes to its first argument, or to `out`. None if it writes to others."""
    arguments = op._schema.arguments
    written = [argument for argument in arguments if argument.alias_info and argument.alias_info.is_write]
    if len(written) != 1 or written[0].name not in ("self", "out") or str(written[0].type) != "Tensor":
        return None
    types = [str(argument.type) for argument in arguments if not argument.is_out]
    name = op.overloadpacket.__name__
    name = name.replace("__i", "__", 1) if name.startswith("__i") else name.removesuffix("_")
    for packet in filter(
        None, (getattr(getattr(torch.ops, op.namespace), n, None) for n in (name, f"{name}_functional"))
    ):
        for other in (getattr(packet, overload) for overload in packet.overloads()):
            if not other._schema.is_mutable and [str(argument.type) for argument in other._schema.arguments] == types:
                return other  # type: ignore[no-any-return]
    return None


def _empty_like(x: torch.Tensor, device: Any) -> torch.Tensor:
    return torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device=device)
