"""Dropout under the backend: PyTorch's generator draws one seed, from which the kernel that needs the mask makes it.

The seed is an ordinary random op of the graph, so it follows `torch.manual_seed`, is drawn again for a checkpoint, and
changes from replay to replay of a CUDA graph.
"""

import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch import fx

from .. import _core
from .._interop import from_dlpack
from .aten import TABLE

aten = torch.ops.aten

_SEEDS = (-(2**63), 2**63 - 1)
_SEED_STEP = 2  # So that all seeds are aligned alike, and like layers share their kernels.


@torch.library.custom_op("onepass::dropout_mask", mutates_args=())
def _mask(seed: torch.Tensor, shape: Sequence[int], keep: float) -> torch.Tensor:
    return torch.from_dlpack(_core._dropout_mask(from_dlpack(seed), shape, keep))  # type: ignore[attr-defined]


_mask.register_fake(lambda seed, shape, keep: seed.new_empty(shape, dtype=torch.bool))
TABLE[torch.ops.onepass.dropout_mask.default] = _core._dropout_mask


def native_dropout(x: torch.Tensor, p: float, train: bool | None, *, devices: Sequence[str]) -> Any:
    """A decomposition, for tensors on those kinds of device. A chance too small for the mask's 16 bits is PyTorch's."""
    if x.device.type not in devices or not x.is_floating_point() or train is False or not 2**-8 <= p <= 1 - 2**-8:
        return NotImplemented
    # The mask lies in memory as x does.
    order = x.dim_order()
    mask = _mask(torch.randint(*_SEEDS, (), device=x.device), [x.shape[axis] for axis in order], 1 - p)
    mask = mask.permute([order.index(axis) for axis in range(x.ndim)])
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    return (wide * mask * (1 / (1 - p))).to(x.dtype), mask


def draw_seeds(count: int, device: torch.device) -> tuple[torch.Tensor, ...]:
    return torch.randint(*_SEEDS, (count, _SEED_STEP), device=device)[:, 0].unbind()


def draw_seeds_together(graph: fx.Graph) -> None:
    """Replaces the draws of seeds by one for each device, ahead of all other ops."""
    seeds: dict[torch.device, list[fx.Node]] = {}
    for node in graph.find_nodes(op="call_function", target=aten.randint.low):
        if node.args[:2] == _SEEDS and not node.args[2]:
            seeds.setdefault(node.meta["val"].device, []).append(node)
    for device, nodes in seeds.items():
        with graph.inserting_before(next(node for node in graph.nodes if node.op != "placeholder")):
            together = graph.call_function(draw_seeds, (len(nodes), device))
        together.meta["val"] = tuple(node.meta["val"] for node in nodes)
        for place, node in enumerate(nodes):
            node.target, node.args, node.kwargs = operator.getitem, (together, place), {}
