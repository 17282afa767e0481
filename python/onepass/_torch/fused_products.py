"""Hands the matrix products whose results need never be stored to `jit`, with all that follows from those results.

Attention that is written out is the usual case, and a search for the nearest centre another. This comes before
AOTAutograd, so that the backward pass is onepass's too, and computes the results again.
"""

import functools
import operator
from collections.abc import Callable, Collection, Iterable
from typing import Any

import torch
from torch import fx
from torch._subclasses.fake_tensor import FakeTensor
from torch.fx.experimental.symbolic_shapes import has_free_unbacked_symbols

from .. import _warnings, errors
from .._trace.jit import Jitted
from .library import example_of, is_symbol
from .op import saves_in_graphs
from .symbolic import explain

_PRODUCTS = frozenset({"matmul", "mm", "bmm", "einsum"})  # A layer's weights, in `linear`, stay with cuBLAS.
_WRITING_OPERATORS = frozenset(
    {"setitem", "iadd", "isub", "imul", "itruediv", "ifloordiv", "imod", "ipow", "imatmul"}
    | {"iand", "ior", "ixor", "ilshift", "irshift"}
)
_PYTORCHS_MODULES = frozenset(
    {"torch", "torch.functional", "torch.nn.functional", "torch._C._nn", "_operator", "builtins"}
)
_ON_POSITIONS = frozenset(
    "arange ones tril triu getitem unsqueeze view reshape to bool add sub lt le gt ge and_ or_ invert".split()
)
_DEEPEST = 256  # A deeper product is faster in cuBLAS, and costs more to compute again than to store.
_FEWEST_RESULTS = 2**16


def fuse_products(module: fx.GraphModule) -> int:
    """Changes Dynamo's graph in place, and returns how many calls it has made."""
    count = 0
    for node in list(module.graph.nodes):
        if not node._erased and _is_shallow_product(node):
            count += _Island(node).replace()
    module.recompile()
    return count


def _is_for_tensor_cores(x: torch.Tensor) -> bool:
    return x.is_cuda and x.dtype in (torch.float16, torch.bfloat16)


def _name(node: fx.Node) -> str:
    return str(getattr(node.target, "__name__", node.target)).partition(".")[0]


def _value(node: fx.Node) -> Any:
    return node.meta.get("example_value")


def _size(node: fx.Node) -> int:
    """The elements of a plain tensor; 0 for all else."""
    x = _value(node)
    return example_of(x.numel()) if type(x) is FakeTensor and not has_free_unbacked_symbols(x) else 0


def _is_shallow_product(node: fx.Node) -> bool:
    if _name(node) not in _PRODUCTS or _size(node) < _FEWEST_RESULTS or not _is_for_tensor_cores(_value(node)):
        return False
    left = node.all_input_nodes[0]
    return _size(left) > 0 and example_of(_value(left).shape[-1]) <= _DEEPEST


def _writes(node: fx.Node) -> bool:
    """To its first argument."""
    if getattr(node.target, "__module__", None) == "_operator":
        return _name(node) in _WRITING_OPERATORS
    return _name(node).endswith("_") or bool(node.kwargs.get("inplace")) or _is_given(node)


def _is_given(node: fx.Node) -> bool:
    """Whether it returns its first argument, after something that may be a write, as in `F.relu(x, True)`."""
    is_same = bool(node.all_input_nodes) and _value(node) is _value(node.all_input_nodes[0])
    return is_same and node.op == "call_function" and node.args[-1] is True


def _is_plain_call(node: fx.Node) -> bool:
    """Whether it is one of PyTorch's own functions, which has no effect unless it `_writes`."""
    is_own = node.op == "call_method" or getattr(node.target, "__module__", None) in _PYTORCHS_MODULES
    has_value = _size(node) > 0 or isinstance(_value(node), tuple)
    return is_symbol(_value(node)) or (is_own and has_value and "out" not in node.kwargs)


def _closure(first: Iterable[fx.Node], step: Callable[[fx.Node], Iterable[fx.Node]]) -> set[fx.Node]:
    found: set[fx.Node] = set()
    stack = list(first)
    while stack:
        if (node := stack.pop()) not in found:
            found.add(node)
            stack += step(node)
    return found


class _Island:
    """A product, the nodes as large that follow from it, all that reads those, and all that lies between."""

    def __init__(self, product: fx.Node) -> None:
        self._product, self._graph = product, product.graph

        def stays_large(node: fx.Node) -> bool:
            return node is product or (_size(node) >= _size(product) and _name(node) not in _PRODUCTS)

        core = _closure([product], lambda node: node.users if stays_large(node) else ())
        self._span, last = [product], max(core)
        while self._span[-1] is not last:
            self._span.append(self._span[-1].next)
        later = _closure([product], lambda node: [user for user in node.users if user <= last])
        self._nodes = _closure(core, lambda node: later.intersection(node.all_input_nodes))
        self._results = [node for node in sorted(self._nodes) if not self._nodes.issuperset(node.users)]

    def replace(self) -> bool:
        if not self._can_move():
            return False
        inputs, function = self._extracted()
        if function is None or not self._stores_little(jitted := Jitted(function, ()), inputs):
            return False

        def fused_products(*arrays: torch.Tensor) -> Any:
            token = saves_in_graphs.set(True)
            try:
                return jitted(arrays, {})
            finally:
                saves_in_graphs.reset(token)

        with self._graph.inserting_before(self._span[-1].next):
            call = self._graph.call_function(fused_products, tuple(inputs))
            for place, node in enumerate(self._results):
                result = self._graph.call_function(operator.getitem, (call, place))
                node.replace_all_uses_with(result, lambda user: user not in self._nodes, propagate_meta=True)
        for node in sorted(self._nodes, reverse=True):
            self._graph.erase_node(node)
        return True

    def _can_move(self) -> bool:
        """Whether it may all be done in the place of its last node, into new and contiguous results."""
        for node in self._span:
            if not _is_plain_call(node) or (_writes(node) and not {node, *node.all_input_nodes[:1]} <= self._nodes):
                return False
        return bool(self._results) and all(
            _size(node) > 0
            and _value(node).is_contiguous()
            and (len(self._results) == 1 or not _value(node)._is_view())
            and all(user in self._nodes or user > self._span[-1] for user in node.users)
            for node in self._results
        )

    def _extracted(self) -> tuple[list[fx.Node], Callable[..., Any] | None]:
        """Its inputs, and it as a function of those; None if that would need a size that none of them has."""
        nodes = self._nodes | _of_positions(self._nodes)
        sources = list(dict.fromkeys(s for node in sorted(nodes) for s in node.all_input_nodes if s not in nodes))
        inputs = [source for source in sources if _size(source) > 0]
        graph = fx.Graph()
        new = {source: graph.placeholder(source.name) for source in inputs}
        sizes = {
            size.node.expr: (new[source], axis)
            for source in inputs
            for axis, size in enumerate(_value(source).shape)
            if is_symbol(size)
        }

        def is_size(node: fx.Node) -> bool:
            return is_symbol(_value(node)) and _value(node).node.expr in sizes

        numbers = _closure(set(sources).difference(inputs), lambda n: () if is_size(n) else n.all_input_nodes)
        if not all(is_size(node) or (is_symbol(_value(node)) and node.op == "call_function") for node in numbers):
            return inputs, None
        for node in sorted(nodes | numbers):
            new[node] = (
                graph.call_method("size", sizes[_value(node).node.expr])
                if is_size(node)
                else graph.node_copy(node, new.__getitem__)
            )
        graph.output([new[node] for node in self._results])
        return inputs, fx.GraphModule(torch.nn.Module(), graph).forward

    def _stores_little(self, jitted: Jitted, inputs: list[fx.Node]) -> bool:
        try:
            with _warnings.collect():
                plan = explain(jitted, list(map(_value, inputs)))
        except errors.Error:
            return False
        results = sum(_size(node) * _value(node).element_size() for node in self._results)
        pairs = _size(self._product) * _value(self._product).element_size()
        return plan is not None and max(results, plan.temporary_bytes) < pairs


def _may_alias(node: fx.Node) -> bool:
    x = _value(node)
    return _size(node) > 0 and (x._is_view() or any(x is _value(source) for source in node.all_input_nodes))


def _of_positions(readers: Collection[fx.Node]) -> set[fx.Node]:
    """What they read that follows from sizes alone, as a causal mask does. A kernel can skip what it knows is masked."""

    @functools.cache
    def is_free(node: fx.Node) -> bool:
        tensors = [source for source in node.all_input_nodes if not is_symbol(_value(source))]
        if _size(node) == 0 or _value(node).requires_grad or _name(node) not in _ON_POSITIONS:
            return False
        aliases = _closure([node], lambda alias: filter(_may_alias, alias.users))
        others = {user for alias in aliases for user in alias.users}.difference(readers)
        return all(_is_plain_call(user) and not _writes(user) for user in others) and all(map(is_free, tensors))

    return _closure(readers, lambda node: filter(is_free, node.all_input_nodes)).difference(readers)
