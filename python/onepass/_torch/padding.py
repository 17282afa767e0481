"""Pads the large matrix products that PyTorch runs, such as onto a vocabulary of 30,522 words.

cuBLAS has its fast 16-bit kernels only for rows of a multiple of 16 bytes. The copies are onepass's, so they fuse with
the kernels before and after the product.
"""

import copy
import functools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import has_free_unbacked_symbols, statically_known_true

from .library import example_of, is_for_tensor_cores, is_symbol
from .nodes import insert_call

aten = torch.ops.aten

_ALIGNED = 8  # In elements.
_LEAST_MULTIPLICATIONS = 2**32
_LEAST_FOR_EACH_COPY = 256  # Multiplications for each element that the padding copies.
_MATRICES = ((0, 1), (1, 2), (0, 2))  # The axes of both factors and of the result, among rows, depth and columns.

_Padded = dict[tuple[fx.Node, int, int], fx.Node]  # Both products of a backward pass share a padded gradient.


def with_padded_products(module: fx.GraphModule) -> fx.GraphModule:
    if not any(any(_margins(node)) for node in module.graph.nodes):
        return module
    module = fx.GraphModule(module, copy.deepcopy(module.graph))
    padded: _Padded = {}
    for node in list(module.graph.nodes):
        if any(margins := _margins(node)):
            with module.graph.inserting_before(node):
                node.replace_all_uses_with(_Product(node, padded).widened(*margins))
            module.graph.erase_node(node)
    return module


def _margins(node: Any) -> Sequence[int]:
    """How many zeros to add to the rows, the depth and the columns."""
    if node.target not in (aten.mm.default, aten.addmm.default) or not is_for_tensor_cores(node.meta["val"]):
        return ()
    a, b, result = (x.meta["val"] for x in (*node.args[-2:], node))
    if has_free_unbacked_symbols([a, b]):
        return ()
    sizes = (*a.shape, b.shape[1])
    margins = [0, 0, 0]
    for x, axes in zip((a, b, result), _MATRICES, strict=True):
        inner = axes[example_of(x.stride(1)) == 1]
        margins[inner] = 0 if is_symbol(sizes[inner]) else -sizes[inner] % _ALIGNED
    examples = [example_of(size) for size in sizes]
    copied = sum(examples[i] * examples[j] for i, j in _MATRICES if margins[i] or margins[j])
    return margins if math.prod(examples) >= max(_LEAST_MULTIPLICATIONS, _LEAST_FOR_EACH_COPY * copied) else ()


class _Product:
    def __init__(self, node: Any, padded: _Padded) -> None:
        self._node, self._padded = node, padded
        self._call = functools.partial(insert_call, node)

    def widened(self, rows: int, depth: int, columns: int) -> fx.Node:
        *bias, a, b = self._node.args
        operands = [self._bias(x, rows, columns) for x in bias]
        operands += [self._matrix(a, rows, depth), self._matrix(b, depth, columns)]
        return self._trimmed(self._call(self._node.target, *operands, **self._node.kwargs), [rows, columns])

    def _trimmed(self, y: fx.Node, margins: Sequence[int]) -> fx.Node:
        for axis, margin in enumerate(margins):
            y = self._call(aten.slice.Tensor, y, axis, 0, -margin) if margin else y
        return self._call(aten.clone.default, y, memory_format=torch.contiguous_format) if any(margins) else y

    def _matrix(self, x: Any, rows: int, columns: int) -> Any:
        """It keeps its order in memory."""
        if not rows and not columns:
            return x
        if x.target is aten.t.default:
            return self._call(aten.t.default, self._matrix(x.args[0], columns, rows))
        if (x, rows, columns) not in self._padded:
            self._padded[x, rows, columns] = self._pad(x, rows, columns)
            self._share_with_sums(x, self._padded[x, rows, columns], columns)
        return self._padded[x, rows, columns]

    def _share_with_sums(self, x: fx.Node, padded: fx.Node, columns: int) -> None:
        """The gradient of a bias then comes from the kernel that writes the padded gradient."""
        for user in list(x.users):
            if user.target is aten.sum.dim_IntList and user.args[1:] == ([0], True) and user > self._node:
                total = self._call(aten.sum.dim_IntList, padded, [0], True, **user.kwargs)
                user.replace_all_uses_with(self._trimmed(total, [0, columns]))
                user.graph.erase_node(user)

    def _pad(self, x: Any, rows: int, columns: int) -> fx.Node:
        if example_of(x.meta["val"].stride(1)) == 1:
            return self._call(aten.constant_pad_nd.default, x, [0, columns, 0, rows])
        across = self._call(aten.constant_pad_nd.default, self._call(aten.t.default, x), [0, rows, 0, columns])
        return self._call(aten.t.default, across)

    def _bias(self, x: Any, rows: int, columns: int) -> Any:
        """An axis that is broadcast stays so."""
        axes = zip(reversed(x.meta["val"].shape), (columns, rows), strict=False)
        margins = [0 if statically_known_true(size == 1) else margin for size, margin in axes]
        widths = [width for margin in margins for width in (0, margin)]
        return self._call(aten.constant_pad_nd.default, x, widths) if any(margins) else x
