"""Hands the matrix products whose results need never be stored to `jit`, with all that follows from those results.

Attention that is written out is the usual case, and a search for the nearest centre another. This comes before
AOTAutograd, so that the backward pass is onepass's too, and computes the results again.
"""

import functools
import operator
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import torch
from torch import fx
from torch._subclasses.fake_tensor import FakeTensor
from torch.fx.experimental.symbolic_shapes import has_free_unbacked_symbols
from torch.utils._pytree import tree_leaves

from .. import _warnings, errors
from .._trace.jit import Jitted
from .library import example_of, is_for_tensor_cores, is_symbol
from .op import saves_in_graphs
from .symbolic import explain

_PRODUCTS = frozenset({"matmul", "mm", "bmm", "einsum"})  # A layer's weights, in `linear`, stay with cuBLAS.
_WRITING_OPERATORS = frozenset(
    {"setitem", "iadd", "isub", "imul", "itruediv", "ifloordiv", "imod", "ipow", "imatmul"}
    | {"iand", "ior", "ixor", "ilshift", "irshift"}
)
_ON_POSITIONS = frozenset(
    {"arange", "ones", "tril", "triu", "getitem", "unsqueeze", "view", "reshape", "to", "bool"}
    | {"add", "sub", "lt", "le", "gt", "ge", "and_", "or_", "invert"}
)
_PYTORCHS_MODULES = frozenset({"torch", "torch.functional", "torch.nn.functional", "torch._C._nn", "builtins"})
_DEEPEST = 256  # A deeper product is faster in cuBLAS, and costs more to compute again than to store.
_FEWEST_RESULTS = 2**16


def fuse_products(module: fx.GraphModule) -> None:
    """Changes Dynamo's graph in place."""
    if any(_name(node) == "_enter_dual_level" for node in module.graph.nodes):  # jit has no forward mode.
        return
    for node in list(module.graph.nodes):
        if not node._erased and _is_shallow_product(node):
            _Island(node).replace()
    module.recompile()


def _name(node: fx.Node) -> str:
    return str(getattr(node.target, "__name__", node.target)).partition(".")[0]


def _value(node: fx.Node) -> Any:
    return node.meta.get("example_value")


def _is_tensor(node: fx.Node) -> bool:
    """A plain one, whose size does not depend on data."""
    return type(_value(node)) is FakeTensor and not has_free_unbacked_symbols(_value(node))


def _size(node: fx.Node) -> int:
    return example_of(_value(node).numel()) if _is_tensor(node) else 0


def _bytes(node: fx.Node) -> int:
    return int(_size(node) * _value(node).element_size())


def _memories(nodes: Iterable[fx.Node]) -> set[int]:
    tensors = (x for node in nodes for x in tree_leaves(_value(node)) if type(x) is FakeTensor)
    return {x.untyped_storage()._cdata for x in tensors if x.layout is torch.strided}


def _is_shallow_product(node: fx.Node) -> bool:
    if _name(node) not in _PRODUCTS or _size(node) < _FEWEST_RESULTS or not is_for_tensor_cores(_value(node)):
        return False
    left = node.all_input_nodes[0]
    return _is_tensor(left) and example_of(_value(left).shape[-1]) <= _DEEPEST


def _is_operator(node: fx.Node) -> bool:
    return getattr(node.target, "__module__", None) == "_operator"


def _is_pytorchs(node: fx.Node) -> bool:
    is_function = _is_operator(node) or getattr(node.target, "__module__", None) in _PYTORCHS_MODULES
    return node.op == "call_method" or (is_function and "out" not in node.kwargs)


def _written_by(nodes: Iterable[fx.Node]) -> set[int]:
    """The memories that they may write to. A call that is not PyTorch's own may write to any of its arguments."""

    def writes(node: fx.Node) -> bool:
        if _is_operator(node):
            return _name(node) in _WRITING_OPERATORS
        is_in_place = node.kwargs.get("inplace") or any(
            argument is True for argument in node.args
        )  # As F.relu takes it.
        return _name(node).endswith("_") or (bool(is_in_place) and _memories([node]) <= _memories(node.all_input_nodes))

    def targets(node: fx.Node) -> Sequence[fx.Node]:
        if _is_pytorchs(node):
            return node.all_input_nodes[:1] if writes(node) else ()
        return () if node.op == "output" else node.all_input_nodes

    return _memories(target for node in nodes for target in targets(node))


def _closure(first: Iterable[fx.Node], step: Callable[[fx.Node], Iterable[fx.Node]]) -> set[fx.Node]:
    found: set[fx.Node] = set()
    stack = list(first)
    while stack:
        if (node := stack.pop()) not in found:
            found.add(node)
            stack += step(node)
    return found


def _sources(nodes: Collection[fx.Node]) -> list[fx.Node]:
    """What they read from outside, in order."""
    return list(dict.fromkeys(s for node in sorted(nodes) for s in node.all_input_nodes if s not in nodes))


class _Island:
    """A product, the nodes as large that follow from it, all that reads those, and all that lies between."""

    def __init__(self, product: fx.Node) -> None:
        self._product, self._graph = product, product.graph

        def goes_on(node: fx.Node) -> bool:
            is_large = _size(node) >= _size(product) and _name(node) not in _PRODUCTS
            return node is product or is_large or isinstance(_value(node), tuple)

        core = _closure([product], lambda node: node.users if goes_on(node) else ())
        self._last = max(core)
        later = _closure([product], lambda node: [user for user in node.users if user <= self._last])
        self._nodes = _closure(core, lambda node: later.intersection(node.all_input_nodes))
        self._results = [node for node in sorted(self._nodes) if not self._nodes.issuperset(node.users)]

    def replace(self) -> None:
        """With one call in the place of its last node, if that means the same."""
        if not (self._has_new_results() and self._can_wait()) or (extracted := self._extracted()) is None:
            return
        inputs, function = extracted
        with self._graph.inserting_before(self._last.next):
            call = self._graph.call_function(_fused_if_better(function, _bytes(self._product)), tuple(inputs))
            for place, node in enumerate(self._results):
                result = self._graph.call_function(operator.getitem, (call, place))
                node.replace_all_uses_with(result, lambda user: user not in self._nodes, propagate_meta=True)
        for node in sorted(self._nodes, reverse=True):
            self._graph.erase_node(node)

    def _has_new_results(self) -> bool:
        """Whether they are small, and like those of `jit` contiguous and in memory of their own."""
        if not self._results or not all(_is_tensor(node) and _value(node).is_contiguous() for node in self._results):
            return False
        own = _memories(self._results) - _memories(_sources(self._nodes))
        return len(own) == len(self._results) and sum(map(_bytes, self._results)) < _bytes(self._product)

    def _can_wait(self) -> bool:
        """Whether no mode changes and no result is read before its end, and what it reads stays as it is from its start
        on: its backward pass reads that again."""
        rest = [node for node in self._graph.nodes if node >= self._product]

        def only_computes(node: fx.Node) -> bool:
            return is_symbol(_value(node)) or (_is_pytorchs(node) and bool(_memories([node]) or _name(node) == "size"))

        others = [node for node in rest if node <= self._last and node not in self._nodes]
        return (
            all(map(only_computes, [*self._nodes, *others]))
            and all(self._nodes.isdisjoint(node.all_input_nodes) for node in others)
            and _written_by(rest).isdisjoint(_memories(_sources(self._nodes)))
        )

    def _with_positions(self) -> set[fx.Node]:
        """Its nodes, and those that follow from sizes alone, as a causal mask does: a kernel can then skip tiles."""
        written = _written_by(self._graph.nodes)

        @functools.cache
        def is_of_sizes(node: fx.Node) -> bool:
            if not _is_tensor(node) or _value(node).requires_grad or _name(node) not in _ON_POSITIONS:
                return False
            tensors = [source for source in node.all_input_nodes if not is_symbol(_value(source))]
            return _is_pytorchs(node) and written.isdisjoint(_memories([node])) and all(map(is_of_sizes, tensors))

        return _closure(self._nodes, lambda node: filter(is_of_sizes, node.all_input_nodes))

    def _extracted(self) -> tuple[list[fx.Node], Callable[..., Any]] | None:
        """Its inputs, and it as a function of those; None if that would need a size that none of them has."""
        nodes = self._with_positions()
        sources = _sources(nodes)
        inputs = list(filter(_is_tensor, sources))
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
            return None
        for node in sorted(nodes | numbers):
            new[node] = (
                graph.call_method("size", sizes[_value(node).node.expr])
                if is_size(node)
                else graph.node_copy(node, new.__getitem__)
            )
        graph.output([new[node] for node in self._results])
        return inputs, fx.GraphModule(torch.nn.Module(), graph).forward


def _fused_if_better(function: Callable[..., Any], product_bytes: int) -> Callable[..., Any]:
    """It decides while AOTAutograd traces it, since only then are autocast and the other modes those of its place."""
    jitted = Jitted(function, ())

    def stores_little(arrays: Sequence[torch.Tensor]) -> bool:
        if torch._C._are_functorch_transforms_active():
            return False
        try:
            with _warnings.collect():
                plan = explain(jitted, arrays)
        except errors.Error:
            return False
        return plan is not None and plan.temporary_bytes < product_bytes

    def fused_products(*arrays: torch.Tensor) -> Any:
        if not stores_little(arrays):
            return function(*arrays)
        token = saves_in_graphs.set(True)
        try:
            return jitted(arrays, {})
        finally:
            saves_in_graphs.reset(token)

    return fused_products
