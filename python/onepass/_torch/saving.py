"""Chooses what a forward pass saves for its backward pass."""

import dataclasses
from typing import Any
from unittest import mock

import torch
from torch import fx
from torch._functorch import partitioners
from torch.utils._ordered_set import OrderedSet
from torch.utils.checkpoint import CheckpointPolicy

from .aten import TABLE
from .support import PRODUCTS, is_view

_COSTLY = """
    sort topk kthvalue median searchsorted bucketize scatter scatter_add scatter_reduce index_add index_copy index_put
    index_reduce segment_reduce embedding_dense_backward
"""


def split_passes(joint: fx.GraphModule, *args: Any, **kwargs: Any) -> Any:
    """By PyTorch's minimum cut, which is told what onepass fuses. It would save the results of all other ops."""
    known = partitioners.get_default_op_list()
    fused = OrderedSet(op.overloadpacket for op in TABLE if op.namespace == "aten") - PRODUCTS
    ours = dataclasses.replace(
        known,
        fusible_ops=known.fusible_ops | fused,
        recomputable_ops=known.recomputable_ops | (fused - {getattr(torch.ops.aten, name) for name in _COSTLY.split()}),
        view_ops=known.view_ops | OrderedSet(op.overloadpacket for op in TABLE if _is_one_view(op)),
    )
    _forbid_rereading_mutated_inputs(joint.graph)
    with mock.patch.object(partitioners, "get_default_op_list", lambda: ours):
        return partitioners.min_cut_rematerialization_partition(joint, *args, **kwargs)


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
