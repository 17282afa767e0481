"""Makes the backward pass of a cross entropy read its logits once, and save nothing else of their size."""

from typing import Any

import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import statically_known_true

aten = torch.ops.aten

_ZEROS = (aten.zeros.default, aten.zeros_like.default, aten.new_zeros.default)
_SCATTERS = (aten.scatter.value, aten.scatter.src, aten.scatter_add.default)


def log_softmax(x: torch.Tensor, dim: int, half_to_float: bool) -> Any:
    """A decomposition for training. It shows the two statistics of each row, which the forward pass can then save."""
    if not x.is_floating_point() or x.ndim == 0 or statically_known_true(x.numel() == 0):
        return NotImplemented
    wide = x.contiguous().to(torch.promote_types(x.dtype, torch.float32))
    shifted = wide - wide.amax(dim, keepdim=True)
    result = shifted - shifted.exp().sum(dim, keepdim=True).log()
    return result if half_to_float else result.to(x.dtype)


def skip_sums_of_one_hot_rows(graph: fx.Graph) -> None:
    """A row of the gradient of a label's logit has one element that is not zero, so its sum needs only that one."""
    for node in graph.find_nodes(op="call_function", target=aten.sum.dim_IntList):
        rows: Any = node.args[0]
        dims: Any = node.args[1]
        # The rows' other readers still check their indices.
        if (
            len(rows.users) > 1
            and len(dims or ()) == 1
            and rows.meta["val"].ndim > 0
            and _is_one_hot(rows, dims[0] % rows.meta["val"].ndim)
        ):
            with graph.inserting_before(node):
                node.update_arg(0, _hot_elements(graph, rows))


def _is_one_hot(node: Any, axis: int) -> bool:
    shape = node.meta["val"].shape
    if node.target is aten._to_copy.default:
        return _is_one_hot(node.args[0], axis)
    column = [*shape[:axis], 1, *shape[axis + 1 :]]
    if node.target is aten.mul.Tensor:
        rows, scale = node.args
        is_scaled = _has_shape(rows, shape) and _has_shape(scale, column) and scale.meta["val"].is_floating_point()
        return is_scaled and not _has_shape(rows, column) and _is_one_hot(rows, axis)
    if node.target not in _SCATTERS:
        return False
    base, dim, index, source = node.args
    is_whole = _has_shape(index, column) and (node.target is aten.scatter.value or _has_shape(source, column))
    return base.target in _ZEROS and dim % len(shape) == axis and is_whole


def _has_shape(node: Any, shape: Any) -> bool:
    x = node.meta["val"] if isinstance(node, fx.Node) else None
    is_alike = isinstance(x, torch.Tensor) and x.ndim == len(shape)
    return is_alike and all(statically_known_true(a == b) for a, b in zip(x.shape, shape, strict=True))  # type: ignore[union-attr]


def _hot_elements(graph: fx.Graph, node: Any) -> Any:
    if node.target is aten.scatter.value:
        return _call(graph, aten.full_like.default, node.args[2:], {"dtype": node.meta["val"].dtype})
    if node.target in _SCATTERS:
        return node.args[3]
    hot = _call(graph, node.target, (_hot_elements(graph, node.args[0]), *node.args[1:]), node.kwargs)
    if node.target is not aten.mul.Tensor:
        return hot
    # The other elements are zeros times the scale, which are NaN unless that is finite.
    return _call(graph, aten.add.Tensor, (hot, _call(graph, aten.mul.Tensor, (node.args[1], 0), {})), {})


def _call(graph: fx.Graph, op: Any, args: Any, kwargs: Any) -> fx.Node:
    node = graph.call_function(op, args, kwargs)
    with args[0].meta["val"].fake_mode:
        node.meta["val"] = op(*fx.map_arg(args, lambda source: source.meta["val"]), **kwargs)
    return node
