"""The step of a `jit` function that PyTorch runs, because onepass lacks its op."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch._ops import OpOverload
from torch.utils._pytree import TreeSpec, tree_leaves, tree_unflatten

from .._trace.arrays import Library
from .._trace.steps import Step


class Operand(NamedTuple):
    """A view of the elements in a slot, taken in row-major order."""

    slot: int
    shape: Sequence[int]
    strides: Sequence[int]
    offset: int
    is_whole: bool
    has_gradient: bool
    device: torch.device

    def of(self, array: torch.Tensor) -> torch.Tensor:
        array = array if self.has_gradient else array.detach()
        if self.is_whole:
            return array.reshape(self.shape).to(self.device)
        return array.contiguous().view(-1)[self.offset :].as_strided(self.shape, self.strides).to(self.device)


class Eager(Step):
    """`leaves` and `tree` are its flattened (args, kwargs), with an Operand for each tensor."""

    def __init__(self, op: OpOverload, leaves: list[Any], tree: TreeSpec, outputs: Sequence[int], device: Any) -> None:
        self._op, self._leaves, self._tree, self._device = op, leaves, tree, device
        self.inputs = sorted({leaf.slot for leaf in leaves if type(leaf) is Operand})
        self.outputs = outputs

    def run(self, library: Library, arrays: Sequence[Any], numbers: Sequence[Any]) -> Sequence[Any]:
        slots = dict(zip(self.inputs, arrays, strict=True))
        with torch._C._DisableAutocast():  # The trace has its casts already.
            leaves = [leaf.of(slots[leaf.slot]) if type(leaf) is Operand else leaf for leaf in self._leaves]
            args, kwargs = tree_unflatten(leaves, self._tree)
            return [y.to(self._device) for y in tree_leaves(self._op(*args, **kwargs)) if isinstance(y, torch.Tensor)]
