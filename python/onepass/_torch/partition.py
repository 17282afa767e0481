"""Gathers the nodes of an ATen graph that onepass computes into regions, between the ops that PyTorch runs.

PyTorch's ops keep their order. Each of onepass's waits for as long as a later one might fuse with it. Views and other
nodes that cost nothing belong to no region: each region that needs one repeats it, and for PyTorch's ops a view is made
by PyTorch, so that strides and aliasing are as the graph says.
"""

import functools
import itertools
import operator
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import torch
from torch import fx

from .library import example_of, is_symbol
from .region import Region, expected_key
from .support import is_view, tensors_of, why_left
from .tangents import taking_unused_results

aten = torch.ops.aten

_LOOKAHEAD = 256  # How many waiting nodes are considered for a region, beyond those that the graph has reached.


class Partition:
    def __init__(self, module: fx.GraphModule) -> None:
        self.left: dict[fx.Node, str] = {}  # The ops that run PyTorch's kernels, and why.
        self.region_count = 0
        self._module = module
        _reuse_sizes(module.graph)
        self._place = {node: place for place, node in enumerate(module.graph.nodes)}

        self._repeated: set[fx.Node] = set()
        self._waiting: dict[fx.Node, None] = {}  # onepass's nodes that are in no region yet, in order.
        self._sources: dict[fx.Node, set[fx.Node]] = {}  # What each reads, looking through repeated nodes.
        self._readers: dict[fx.Node, list[fx.Node]] = {node: [] for node in module.graph.nodes}
        for node in module.graph.nodes:
            self._classify(node)
        self._ours = frozenset(self._waiting)
        self.fused_count = len(self._ours)

        self._graph = fx.Graph()
        self._new: dict[fx.Node, fx.Node] = {}
        self._regions: dict[Hashable, Region] = {}
        self._jobs: dict[Hashable, Callable[[], object]] = {}
        self._build()

    def compile_jobs(self) -> list[Callable[[], object]]:
        """They compile the regions for the sizes of the graph's examples, and may run at the same time."""
        return list(self._jobs.values())

    def callable(self) -> Callable[[list[Any]], Any]:
        run = functools.partial(fx.GraphModule(self._module, self._graph).forward)
        return taking_unused_results(run, self._module.graph, self._ours | self._repeated)

    def _classify(self, node: fx.Node) -> None:
        self._sources[node] = set()
        for source in node.all_input_nodes:
            self._sources[node] |= self._sources[source] if source in self._repeated else {source}
        if node.op != "call_function" or not tensors_of(node):
            return
        if node.target is operator.getitem:
            (source,) = node.all_input_nodes
            is_ours = source in self._waiting or source in self._repeated
        elif reason := why_left(node):
            is_ours = False
            if not is_view(node):
                self.left[node] = reason
        else:
            is_ours = True
        if is_ours and (is_view(node) or _is_free(node)):
            self._repeated.add(node)
        elif is_ours:
            self._waiting[node] = None
            for source in self._sources[node]:
                self._readers[source].append(node)

    def _build(self) -> None:
        inputs = self._graph.placeholder("inputs")
        for node in reversed(self._module.graph.find_nodes(op="placeholder")):
            self._new[node] = self._graph.call_method("pop", (inputs,))
        for node in self._module.graph.nodes:
            if node in self._new or node in self._ours or node in self._repeated:
                continue
            needed = [source for source in map(self._stored, node.all_input_nodes) if source not in self._new]
            if needed or node in self.left:
                self._add_region(needed, self._place[node])
            self._new[node] = self._graph.node_copy(node, self._value)

    def _stored(self, node: fx.Node) -> fx.Node:
        """The node whose memory PyTorch needs in order to have this one."""
        while node in self._repeated and is_view(node):
            node = node.all_input_nodes[0]
        return node

    def _value(self, node: fx.Node) -> fx.Node:
        """A view is made again for each use, so that it keeps no memory alive."""
        return self._new[node] if node in self._new else self._graph.node_copy(node, self._value)

    def _choose(self, needed: list[fx.Node], place: int) -> set[fx.Node]:
        """The waiting nodes to compute now, given those that PyTorch's next op needs."""
        ready: dict[fx.Node, None] = {}
        seen = sum(1 for _ in itertools.takewhile(lambda node: self._place[node] < place, self._waiting))
        for node in itertools.islice(self._waiting, seen + _LOOKAHEAD):
            if all(source in self._new or source in ready for source in self._sources[node]):
                ready[node] = None

        chosen: set[fx.Node] = set()

        def take(nodes: Iterable[fx.Node]) -> None:
            stack = list(nodes)
            while stack:
                node = stack.pop()
                if node in ready and node not in chosen:
                    chosen.add(node)
                    stack += self._sources[node]

        take(source for node in needed for source in (self._sources[node] if node in self._repeated else [node]))
        # A node is complete if it would gain nothing by waiting: all of onepass's nodes that read it can run too.
        complete: set[fx.Node] = set()
        for node in reversed(ready):
            if all(reader in complete or reader in chosen for reader in self._readers[node]):
                complete.add(node)
        # One is settled if that also holds for all that it would take along.
        settled: set[fx.Node] = set()
        for node in ready:
            if node in complete and all(s in settled or s in chosen or s not in ready for s in self._sources[node]):
                settled.add(node)
        take(node for node in settled if self._place[node] < place)

        # Later nodes join if they read what the region computes or reads; so does one that shrinks what it computes.
        read = {source for node in chosen for source in self._sources[node] if source.op != "placeholder"}
        for node in ready:
            sources = {source for source in self._sources[node] if tensors_of(source)}
            is_near = not sources.isdisjoint(chosen) or not sources.isdisjoint(read)
            shrinks = any(source in chosen and _bytes(node) * 4 < _bytes(source) for source in sources)
            if (node in settled and is_near) or shrinks:
                take([node])
        # The parts of a tuple come with it.
        return chosen | {user for node in chosen for user in node.users if user.target is operator.getitem}

    def _add_region(self, needed: list[fx.Node], place: int) -> None:
        chosen = self._choose(needed, place)
        for node in chosen:
            del self._waiting[node]
        results = {*needed}
        for node in chosen:
            results |= self._to_store(node, node)
        by_device: dict[torch.device, list[fx.Node]] = {}
        for node in sorted(results, key=self._place.__getitem__):
            by_device.setdefault(node.meta["val"].device, []).append(node)
        for own in by_device.values():
            self._add_call(own)

    def _to_store(self, node: fx.Node, source: fx.Node) -> set[fx.Node]:
        """What the later readers of `node` need in memory. It is `source`, or a repeated node that reads only that."""
        stored: set[fx.Node] = set()
        for user in node.users:
            if user in self._repeated:
                stored |= self._to_store(user, source)
            elif user in self._waiting:
                stored.add(source)
            elif user not in self._ours:
                has_sizes = all(other in self._new for other in self._sources[node] - {source})
                stored.add(self._stored(node) if has_sizes else source)
        return stored

    def _add_call(self, results: list[fx.Node]) -> None:
        nodes: set[fx.Node] = set()
        inputs: set[fx.Node] = set()
        stack = list(results)
        while stack:
            node = stack.pop()
            if node in self._new and node not in self._repeated:
                inputs.add(node)
            elif node not in nodes:
                nodes.add(node)
                stack += node.all_input_nodes
        in_order = sorted(nodes, key=self._place.__getitem__)
        # Inputs in the order of their use, so that the like regions of a model's layers are one region.
        used = list(dict.fromkeys(source for node in in_order for source in node.all_input_nodes if source in inputs))
        tensors, numbers = [node for node in used if tensors_of(node)], [node for node in used if not tensors_of(node)]
        region = Region(tensors, numbers, in_order, results)
        region = self._regions.setdefault(region.form, region)
        self.region_count += 1

        keys = tuple(expected_key(node.meta["val"]) for node in tensors)
        examples = tuple(example_of(node.meta["val"]) for node in numbers)
        self._jobs[region.form, keys, examples] = functools.partial(region.program_for, keys, examples)

        def fused(*inputs: Any) -> Any:
            return region.run(*inputs)

        call = self._graph.call_function(fused, tuple(self._new[node] for node in (*tensors, *numbers)))
        for index, node in enumerate(results):
            self._new[node] = self._graph.call_function(operator.getitem, (call, index))


def _is_free(node: fx.Node) -> bool:
    """Whether it is a constant or a widening cast, which are cheaper to repeat than to store and read."""
    if node.target is aten._to_copy.default:
        return bool(node.meta["val"].element_size() > node.all_input_nodes[0].meta["val"].element_size())
    return not any(map(tensors_of, node.all_input_nodes))


def _bytes(node: fx.Node) -> int:
    return sum(example_of(x.numel()) * x.element_size() for x in tensors_of(node))


def _reuse_sizes(graph: fx.Graph) -> None:
    """Takes each symbolic size from the first node that has it, so that no tensor is stored only for its size."""
    known: dict[Any, fx.Node | tuple[fx.Node, int]] = {}
    for node in list(graph.nodes):
        value = node.meta.get("val")
        if is_symbol(value):
            first = known.setdefault(value.node.expr, node)
            if node.target is aten.sym_size.int and isinstance(first, tuple):
                node.args = first
            elif node.target is aten.sym_size.int and first is not node:
                node.replace_all_uses_with(first)
                graph.erase_node(node)
        elif isinstance(value, torch.Tensor):
            for axis, size in enumerate(value.shape):
                if isinstance(size, torch.SymInt):
                    known.setdefault(size.node.expr, (node, axis))
