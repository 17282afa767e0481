"""The CUDA streams and current devices of PyTorch and CuPy, neither of which is imported here."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from . import _core, errors
from ._core import Device


@contextlib.contextmanager
def stream(stream: Any, device: Device | str | None = None) -> Iterator[None]:
    """Sends this thread's work on tensors to a CUDA stream, rather than to the legacy one, for a `with` block.

    `stream` is a handle, a stream of PyTorch or CuPy, or has `__cuda_stream__`. `device` is by default that stream's,
    else the default one. Operator objects and `jit` functions do not need this: they follow the current stream of their
    arrays' library.
    """
    handle, own_device = _parse(stream)
    with contextlib.closing(_core._StreamGuard(device or own_device or _core.default_device(), handle)):
        yield


def _parse(stream: Any) -> tuple[int, str | None]:
    """Its handle, and its device if it tells."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(stream, torch.Stream):
        if stream.device.type != "cuda":
            return 0, str(stream.device)
        fields = {name: getattr(stream, name) for name in ("stream_id", "device_index", "device_type")}
        return torch.cuda.Stream(**fields).cuda_stream, str(stream.device)
    if hasattr(stream, "ptr") and hasattr(stream, "device_id"):
        return stream.ptr, f"cuda:{max(stream.device_id, 0)}"
    if hasattr(stream, "cuda_stream"):
        return stream.cuda_stream, str(stream.device)
    if hasattr(stream, "__cuda_stream__"):
        return stream.__cuda_stream__()[1], None
    if not isinstance(stream, int) or stream < 0:
        raise errors.TypeError(
            f"stream: {stream!r} is no stream; pass one of PyTorch or CuPy, or a cudaStream_t as an int"
        )
    return stream, None


def capturing() -> tuple[int, int] | None:
    """The device index and the handle of either library's current stream, if it is under capture."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    # Another thread may be halfway through importing either.
    cuda = getattr(torch, "cuda", None)
    if cuda is not None and cuda.is_initialized() and cuda.is_current_stream_capturing():
        current = cuda.current_stream()
        return current.device_index, current.cuda_stream
    cuda = getattr(cupy, "cuda", None)
    if cuda is not None and (current := cuda.get_current_stream()).ptr != 0 and current.is_capturing():
        return cuda.runtime.getDevice(), current.ptr
    return None


def owner_of(index: int, handle: int) -> Any:
    """An object under which `handle` stays valid, if that is a current stream which its library did not merely wrap."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch is not None and torch.cuda.is_initialized():
        current = torch.cuda.current_stream(index)
        # PyTorch never destroys its own. One that it wraps has its handle as its id.
        if current.cuda_stream == handle and current.stream_id != handle:
            return current
    if cupy is not None:
        current = cupy.cuda.get_current_stream(index)
        if current.ptr == handle and isinstance(current, cupy.cuda.Stream):
            return current
    return None


def device_of(x: Any) -> contextlib.AbstractContextManager[Any]:
    """Makes the GPU of the array `x` current in its library, which exports from that one alone."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    scope: contextlib.AbstractContextManager[Any] = contextlib.nullcontext()
    if torch is not None and isinstance(x, torch.Tensor):
        scope = torch.cuda.device(x.device)
    elif cupy is not None and isinstance(x, cupy.ndarray):
        scope = cupy.cuda.Device(x.device.id)
    return scope
