"""Which nodes of an ATen graph onepass computes."""

import contextlib
import operator
from typing import Any

import torch
from torch import fx
from torch.utils._pytree import tree_leaves, tree_map

from .. import _core, _warnings, errors
from .._core import Device, Tensor
from .._trace.arrays import Spec
from .._types import DType
from .aten import TABLE, Unsupported, lower
from .dropout import draw_seeds
from .library import example_of, name_of, order_of, strides_in_order

aten = torch.ops.aten

_DTYPES = frozenset(getattr(torch, dtype.value) for dtype in DType if "complex" not in dtype)
PRODUCTS = frozenset({aten.mm, aten.bmm, aten.mv, aten.dot, aten.addmm, aten.baddbmm})


def tensors_of(node: fx.Node) -> list[torch.Tensor]:
    """The fake tensors that it gives."""
    return [x for x in tree_leaves(node.meta.get("val")) if isinstance(x, torch.Tensor)]


def is_view(node: fx.Node) -> bool:
    if node.target is operator.getitem:
        return is_view(node.all_input_nodes[0])
    return node.target is aten._unsafe_view.default or getattr(node.target, "is_view", False)


def why_left(node: fx.Node) -> str | None:
    """Why the call of an op stays with PyTorch; None if it need not."""
    op: Any = node.target
    if op not in TABLE:
        is_random = torch.Tag.nondeterministic_seeded in getattr(op, "tags", ()) and "attention" not in str(op)
        return "it draws PyTorch's random numbers" if is_random or op is draw_seeds else "onepass lacks it"
    if op.overloadpacket in PRODUCTS and not _core.is_batch_invariant():
        return "PyTorch's matrix products are faster"
    results = tensors_of(node)
    tensors = results + [x for source in node.all_input_nodes for x in tensors_of(source)]
    if not results or any("val" not in source.meta for source in node.all_input_nodes):
        return "its types are not known"
    if len(devices := {x.device for x in tensors}) > 1 or results[0].device.type not in ("cpu", "cuda"):
        return f"it is on {' and '.join(sorted(map(str, devices)))}"
    for x in tensors:
        if x.dtype not in _DTYPES or x.layout is not torch.strided:
            return f"onepass does not compute in {x.dtype if x.layout is torch.strided else x.layout}"
    if node.kwargs.get("pin_memory"):
        return "its result is in pinned memory"
    try:
        if not is_view(node) and not all(map(_is_dense, results)):
            return "its result has gaps"
        return _why_it_fails(node, results)
    except (Unsupported, errors.Error, TypeError) as error:
        return str(error).partition("\n")[0]


def _is_dense(x: torch.Tensor) -> bool:
    shape, strides = ([example_of(size) for size in sizes] for sizes in (x.shape, x.stride()))
    dense = strides_in_order(shape, order_of(strides))
    has_no_gaps = 0 in shape or all(size == 1 or a == b for size, a, b in zip(shape, strides, dense, strict=True))
    return has_no_gaps and example_of(x.storage_offset()) == 0


def _why_it_fails(node: fx.Node, results: list[torch.Tensor]) -> str | None:
    """Tries it for the present sizes."""
    op: Any = node.target
    with contextlib.closing(_core._Tracing(Device("cpu"))) as tracing, _warnings.collect():

        def stand_in(x: Any) -> Any:
            return tracing.array(_spec_of(x)) if isinstance(x, torch.Tensor) else example_of(x)

        args, kwargs = fx.map_arg((node.args, node.kwargs), lambda source: tree_map(stand_in, source.meta["val"]))
        ours = lower(op, args, kwargs)
    found = [Spec(y.dtype, y.shape) for y in ([ours] if isinstance(ours, Tensor) else ours)]
    return None if found == list(map(_spec_of, results)) else "onepass would give it another dtype or shape"


def _spec_of(x: torch.Tensor) -> Spec:
    return Spec(name_of(x.dtype), tuple(map(example_of, x.shape)))
