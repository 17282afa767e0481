"""Takes long sums out of PyTorch's backward pass, so that it reads the logits of a loss only once.

sum(a + b)         = sum(a) + sum(b)
sum(one_hot(g))    = g
sum(expand(g) * f) = g * sum(f), of which the forward pass can work out the sum, since f needs no gradient
"""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import statically_known_true

from .nodes import insert_call

aten = torch.ops.aten

_ZEROS = (aten.zeros.default, aten.zeros_like.default, aten.new_zeros.default)
_SCATTERS = (aten.scatter.value, aten.scatter.src, aten.scatter_add.default)
_ADD, _MUL, _SUM = aten.add.Tensor, aten.mul.Tensor, aten.sum.dim_IntList
_MOST_TERMS = 8
_DEEPEST_FORMULA = 16
_SMALL_UNIT = 2.0**-24


def shorten_sums(joint: fx.Graph, gradients: set[fx.Node]) -> None:
    """What it leaves unused stays in the graph."""
    for node in joint.find_nodes(op="call_function", target=_SUM):
        rows, dims = node.args[:2]
        if node in gradients and len(dims or ()) == 1 and not node.kwargs and rows.meta["val"].ndim > 0:
            with joint.inserting_before(node):
                _Sum(node, gradients).shorten()


class _Sum:
    def __init__(self, node: Any, gradients: set[fx.Node]) -> None:
        self._node, self._gradients = node, gradients
        self._rows = node.args[0]
        self._shape = self._rows.meta["val"].shape
        self._axis = node.args[1][0] % len(self._shape)
        self._column = [*self._shape[: self._axis], 1, *self._shape[self._axis + 1 :]]
        self._factors: dict[fx.Node, tuple[Any, Any] | None] = {}
        self._unit: Any = None  # What stands for the gradient in those.

    def shorten(self) -> None:
        # The rows' other readers still check their indices.
        if len(self._rows.users) < 2 or _has_shape(self._rows, self._column):
            return
        terms = [self._rows]
        while len(terms) < _MOST_TERMS and (pair := next(filter(self._is_pair, terms), None)):
            terms.remove(pair)
            terms += pair.args
        columns = [self._hot_elements(term) or self._scaled_sum(term) for term in terms]
        if all(columns):
            self._node.update_arg(0, functools.reduce(functools.partial(self._call, _ADD), columns))

    def _is_pair(self, node: Any) -> bool:
        like = node.meta["val"]
        is_alike = (_has_shape(term, like.shape) and term.meta["val"].dtype == like.dtype for term in node.args)
        return node.target is _ADD and not node.kwargs and all(is_alike)

    def _hot_elements(self, node: Any) -> Any:
        """The one element of each row that is not zero, as in the gradient of a label's logit."""
        if node.target is aten._to_copy.default and (hot := self._hot_elements(node.args[0])):
            return self._call(node.target, hot, **node.kwargs)
        if node.target is _MUL and _has_shape(node.args[0], self._shape) and _has_shape(node.args[1], self._column):
            rows, scale = node.args
            if not scale.meta["val"].is_floating_point() or not (hot := self._hot_elements(rows)):
                return None
            # The other elements are zeros times the scale, which are NaN unless that is finite.
            return self._call(_ADD, self._call(_MUL, hot, scale), self._call(_MUL, scale, 0))
        if node.target not in _SCATTERS:
            return None
        base, dim, index, source = node.args
        if base.target not in _ZEROS or dim % len(self._shape) != self._axis or not _has_shape(index, self._column):
            return None
        if node.target is aten.scatter.value:
            return self._call(aten.full_like.default, index, source, dtype=node.meta["val"].dtype)
        return source if _has_shape(source, self._column) else None

    def _scaled_sum(self, node: Any) -> Any:
        """A small gradient may keep a product finite until it meets a zero. So a small number stands for it in all
        but a product of two values, whose sum the forward pass often has anyway."""
        for unit in (1, _SMALL_UNIT):
            like = node.meta["val"]
            self._unit = self._call(aten.scalar_tensor.default, unit, dtype=like.dtype, device=like.device)
            self._factors.clear()
            gradient, values = self._factored(node, _DEEPEST_FORMULA) or (None, None)
            if values is None or not _has_shape(values, self._shape):
                return None
            if values < self._unit or (values.target is _MUL and all(x < self._unit for x in values.all_input_nodes)):
                break
        total = self._call(_SUM, values, [self._axis], True)
        return self._call(_MUL, gradient, total if unit == 1 else self._call(_MUL, total, 1 / unit))

    def _factored(self, node: Any, depth: int) -> tuple[Any, Any] | None:
        """A gradient that is the same along the row, and values without one, whose product it is."""
        if node not in self._factors:
            is_wide = node in self._gradients and node.meta["val"].dtype in (torch.float32, torch.float64)
            is_plain = is_wide and node.meta["val"].dtype == self._rows.meta["val"].dtype and depth > 0
            self._factors[node] = self._factor(node, depth) if is_plain else None
        return self._factors[node]

    def _factor(self, node: Any, depth: int) -> tuple[Any, Any] | None:
        like, from_end = node.meta["val"], self._axis - len(self._shape)
        if like.ndim < -from_end or statically_known_true(like.shape[from_end] == 1):
            return node, self._unit
        if node.target is aten.expand.default:
            return self._factored(node.args[0], depth - 1)
        carriers = [source for source in node.args if isinstance(source, fx.Node) and source in self._gradients]
        is_linear = {
            aten.neg: True,
            aten.add: len(carriers) == 2,
            aten.sub: len(carriers) == 2,
            aten.mul: len(carriers) == 1,
            aten.div: carriers == list(node.args[:1]),
        }.get(getattr(node.target, "overloadpacket", node.target))
        if not is_linear or node.kwargs:
            return None
        found = {source: factors for source in carriers if (factors := self._factored(source, depth - 1))}
        if found.keys() != set(carriers) or len({gradient for gradient, _ in found.values()}) > 1:
            return None
        args: Any = fx.map_arg(node.args, lambda source: found[source][1] if source in found else source)
        others = [x for x in args if x is not self._unit or x.args != (1,)]
        is_copy = node.target is _MUL and len(others) == 1 and isinstance(others[0], fx.Node)
        values = others[0] if is_copy else self._call(node.target, *args)
        return (found[carriers[0]][0], values) if getattr(values.meta["val"], "dtype", None) == like.dtype else None

    def _call(self, op: Any, *args: Any, **kwargs: Any) -> Any:
        node = insert_call(self._node, op, *args, **kwargs)
        if not self._gradients.isdisjoint(node.all_input_nodes):
            self._gradients.add(node)
        return node


def _has_shape(node: Any, shape: Sequence[Any]) -> bool:
    x = node.meta["val"] if isinstance(node, fx.Node) else None
    if not isinstance(x, torch.Tensor) or x.ndim != len(shape):
        return False
    return all(statically_known_true(a == b) for a, b in zip(x.shape, shape, strict=True))
