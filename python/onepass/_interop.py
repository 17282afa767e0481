"""Tensors from other libraries' data, and NVRTC from their wheels."""

import contextlib
import functools
import importlib.util
import os
import sys
from collections.abc import Callable
from typing import Any

from . import _core, errors
from ._core import Tensor
from ._streams import device_of

_DLPACK_VERSION = (1, 0)
_DLPACK_CUDA_DEVICES = (2, 13)


def from_dlpack(x: Any) -> Tensor:
    """A tensor over the memory of any array that speaks DLPack, or of a capsule, with no copy.

    The memory is read when a result that depends on it is realized, and `assign` writes to it. It is kept alive for as
    long as queued work needs it, and onepass's current stream waits for the producer's.
    """
    if isinstance(x, Tensor):
        return x
    if not hasattr(x, "__dlpack__"):
        return _core._from_capsule(x)
    if getattr(x, "requires_grad", False):
        raise errors.BufferError("from_dlpack: the tensor requires grad, which onepass would lose; pass x.detach()")
    if getattr(x, "is_neg", bool)():
        raise errors.BufferError(
            "from_dlpack: the tensor is a negated view, which DLPack cannot describe; pass x.resolve_neg()"
        )
    kind, index = x.__dlpack_device__()
    on_gpu = kind in _DLPACK_CUDA_DEVICES
    consumer = _core._consumer_stream(index) if on_gpu else None
    with device_of(x) if on_gpu else contextlib.nullcontext():
        try:
            capsule = x.__dlpack__(stream=consumer, max_version=_DLPACK_VERSION)
        except TypeError:
            capsule = x.__dlpack__(stream=consumer)
    return _core._from_capsule(capsule, _version_counter(x))


def _version_counter(x: Any) -> Callable[[], None] | None:
    """What tells PyTorch of a write to `x`, so that its backward pass refuses saved values that have changed."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(x, torch.Tensor) or x.is_inference():
        return None
    return functools.partial(torch.autograd.graph.increment_version, x)


def use_nvrtc_wheels() -> None:
    """Tells the engine where NVIDIA's wheels for CUDA 13 and 12 put NVRTC."""
    package = importlib.util.find_spec("nvidia")
    for root in (package and package.submodule_search_locations) or ():
        for folder in ("cu13", "cuda_nvrtc"):
            _core.add_nvrtc_folder(os.path.join(root, folder, "lib"))
