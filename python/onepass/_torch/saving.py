"""Chooses what a forward pass saves for its backward pass."""

import dataclasses
from typing import Any
from unittest import mock

import torch
from torch import fx
from torch._functorch import config, partitioners
from torch._functorch.compile_utils import fx_graph_cse
from torch.fx.experimental.symbolic_shapes import has_free_unbacked_symbols
from torch.utils._ordered_set import OrderedSet
from torch.utils._pytree import tree_leaves
from torch.utils.checkpoint import CheckpointPolicy

from .aten import TABLE
from .library import example_of
from .log_softmax import WEIGHTS
from .nodes import insert_call
from .sums import shorten_sums
from .support import PRODUCTS, is_view
from .tangents import is_tangent

aten = torch.ops.aten

_COSTLY_NAMES = """
    sort topk kthvalue median searchsorted bucketize scatter scatter_add scatter_reduce index_add index_copy index_put
    index_reduce segment_reduce embedding_dense_backward
"""
_COSTLY = frozenset(getattr(aten, name) for name in _COSTLY_NAMES.split())
_STATISTICS = (aten.sum.dim_IntList, aten.mean.dim)
_LEAST_SHRINKING = 16


def split_passes(joint: fx.GraphModule, *args: Any, num_fwd_outputs: int, **kwargs: Any) -> Any:
    """By PyTorch's minimum cut, which is told what onepass fuses. It would save the results of all other ops."""
    known = partitioners.get_default_op_list()
    fused = OrderedSet(op.overloadpacket for op in TABLE if op.namespace == "aten") - PRODUCTS
    fused.add(WEIGHTS)
    ours = dataclasses.replace(
        known,
        fusible_ops=known.fusible_ops | fused,
        recomputable_ops=known.recomputable_ops | (fused - _COSTLY),
        view_ops=known.view_ops | OrderedSet(op.overloadpacket for op in TABLE if _is_one_view(op)),
    )
    _reuse_means(joint.graph)
    shorten_sums(joint.graph, _gradients_in(joint.graph))
    joint.graph.eliminate_dead_code()
    _forbid_rereading_mutated_inputs(joint.graph)

    # While the cut is made, the statistics count among the results. So the forward pass computes and saves them.
    statistics = _statistics_of_backward(joint.graph, num_fwd_outputs)
    count = num_fwd_outputs + len(statistics)
    _replace_results(joint, slice(num_fwd_outputs, num_fwd_outputs), statistics)
    if config.cse:  # The cut's own would merge the views that come next.
        joint.graph = fx_graph_cse(joint.graph)
    _view_shared_operands(joint.graph)
    with mock.patch.object(partitioners, "get_default_op_list", lambda: ours), config.patch(cse=False):
        forward, backward = partitioners.min_cut_rematerialization_partition(
            joint, *args, num_fwd_outputs=count, **kwargs
        )
    _replace_results(forward, slice(num_fwd_outputs, count), [])
    for node in _gradients_in(backward.graph):
        node.meta["is_gradient"] = True
    return forward, backward


def _reuse_means(joint: fx.Graph) -> None:
    """PyTorch's derivative of `var_mean` takes the mean again."""
    for both in joint.find_nodes(op="call_function", target=aten.var_mean.correction):
        means = [user for user in both.users if user.args[1:] == (1,) and not _is_returned(user)]
        for again in list(both.args[0].users) if means and both.kwargs.get("keepdim") else ():
            if (
                again.target is aten.mean.dim
                and again.args == (*both.args, True)
                and again > means[0]
                and not again.kwargs
            ):
                again.replace_all_uses_with(means[0])


def _view_shared_operands(joint: fx.Graph) -> None:
    """The cut never computes the later readers of a tensor again, since it takes that for a residual stream. A mask
    that is broadcast in every layer is none, and a view for each reader hides that they share it."""
    for node in list(joint.nodes):
        is_pointwise = node.target in TABLE and torch.Tag.pointwise in node.target.tags
        for source in node.all_input_nodes if is_pointwise else ():
            is_shared = source.op == "call_function" and node is not min(source.users)
            if (
                is_shared
                and all(isinstance(x.meta.get("val"), torch.Tensor) for x in (source, node))
                and _is_small_beside(source, node, 2)
            ):
                with joint.inserting_before(node):
                    node.replace_input_with(source, insert_call(node, aten.alias.default, source))


def _is_returned(node: fx.Node) -> bool:
    """The caller may then write to it before the backward pass."""
    return any(user.op == "output" or (is_view(user) and _is_returned(user)) for user in node.users)


def _gradients_in(graph: fx.Graph) -> set[fx.Node]:
    gradients: set[fx.Node] = set()
    for node in graph.nodes:
        if is_tangent(node) or not gradients.isdisjoint(node.all_input_nodes):
            gradients.add(node)
    return gradients


def _statistics_of_backward(joint: fx.Graph, num_fwd_outputs: int) -> list[fx.Node]:
    """The small sums and means that only the backward pass needs, of what the forward pass has at hand."""
    results = tree_leaves(joint.output_node().args)[:num_fwd_outputs]
    forward = {node for node in results if isinstance(node, fx.Node)}
    for node in reversed(joint.nodes):
        if node in forward:
            forward.update(node.all_input_nodes)
    at_hand, statistics = set(forward), []
    for node in joint.nodes:
        is_cheap = node.target in TABLE and node.target.overloadpacket not in PRODUCTS | _COSTLY
        is_free_to_move = node not in forward and node.meta.get("partitioner_tag") != "must_be_in_backward"
        if is_cheap and is_free_to_move and at_hand.issuperset(node.all_input_nodes):
            at_hand.add(node)
            if node.target in _STATISTICS and _is_small_beside(node, node.args[0]):
                statistics.append(node)
    return statistics


def _is_small_beside(node: fx.Node, source: Any, factor: int = _LEAST_SHRINKING) -> bool:
    sizes = [x.meta["val"].numel() for x in (node, source)]
    return not has_free_unbacked_symbols(sizes) and example_of(sizes[0]) * factor <= example_of(sizes[1])


def _replace_results(module: fx.GraphModule, places: slice, nodes: list[fx.Node]) -> None:
    if not nodes and places.start == places.stop:
        return
    output = module.graph.output_node()
    results = tree_leaves(output.args)
    results[places] = nodes
    output.args = (results,)
    if "desc" in output.meta:
        output.meta["desc"] = list(output.meta["desc"])
        output.meta["desc"][places] = [None] * len(nodes)
    module.recompile()


def _forbid_rereading_mutated_inputs(joint: fx.Graph) -> None:
    """They hold their new values by the time of the backward pass, so what reads them cannot be computed again."""
    outputs = joint.output_node().meta.get("desc", ())
    mutated = [output.mutated_input for output in outputs if hasattr(output, "mutated_input")]
    aliases = [node for node in joint.find_nodes(op="placeholder") if node.meta.get("desc") in mutated]
    while aliases:
        for user in aliases.pop().users:
            if is_view(user):
                aliases.append(user)
            else:
                user.meta.setdefault("recompute", CheckpointPolicy.MUST_SAVE)


def _is_one_view(op: Any) -> bool:
    return bool(op.is_view and str(op._schema.returns[0].type) == "Tensor")
