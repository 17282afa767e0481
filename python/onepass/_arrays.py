"""What onepass needs to know of each array library. PyTorch and CuPy are imported only once their arrays appear."""

import abc
import functools
import operator
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._core import Device, Error
from ._types import DType

ALIGNMENT = 16

# An array's (dtype, shape, strides, device, address modulo ALIGNMENT, ...), in its library's own terms.
Key = tuple[Any, ...]


class Spec(NamedTuple):
    """All that a kernel depends on of an array."""

    dtype: str
    shape: Sequence[int]
    strides: Sequence[int] | None = None  # In elements.
    misalignment: int = 0


class Library(abc.ABC):
    """`is_watched`, `inspect`, `address`, and the functions that `allocator` and `stream` return, run in every call."""

    address: Callable[[Any], int]

    def is_symbolic(self) -> bool:
        """Whether only PyTorch's dispatcher can make a call now: its arrays may have no memory, or it is recording."""
        return False

    def is_watched(self, arrays: Sequence[Any]) -> bool:
        """Whether PyTorch must see a call on these arrays: it `is_symbolic`, or a gradient may be asked for."""
        return False

    @abc.abstractmethod
    def inspect(self, x: Any) -> tuple[int, Key]:
        """The address of the first element, and the key."""

    @abc.abstractmethod
    def spec(self, key: Key) -> Spec: ...

    @abc.abstractmethod
    def device(self, x: Any) -> Any:
        """It has a `type` and an `index`, and `str` gives its name."""

    @abc.abstractmethod
    def allocator(self, dtype: DType, shape: Sequence[int], device: Device) -> Callable[[], Any]:
        """A function that returns a new row-major array."""

    def stream(self, device: Device) -> Callable[[], int]:
        """A function that returns the library's current stream."""
        return int

    def is_capturing(self, device: Device) -> bool:
        return False

    def check(self, x: Any) -> None:  # noqa: B027
        """Refuses an array that no kernel may be given, whoever wrote it."""


class NumPy(Library):
    address = staticmethod(operator.attrgetter("ctypes.data"))

    def inspect(self, x: Any) -> tuple[int, Key]:
        address = x.ctypes.data
        return address, (x.dtype, x.shape, x.strides, None, address % ALIGNMENT)

    def spec(self, key: Key) -> Spec:
        dtype, shape, strides, _, misalignment = key
        if not dtype.isnative or any(n > 1 and step % dtype.itemsize for n, step in zip(shape, strides, strict=True)):
            raise Error(
                f"cannot read {dtype.str} with the strides {strides} in bytes; pass a contiguous copy in native order"
            )
        return Spec(dtype.name, shape, [step // dtype.itemsize for step in strides], misalignment)

    def device(self, x: Any) -> Device:
        return Device("cpu")

    def allocator(self, dtype: DType, shape: Sequence[int], device: Device) -> Callable[[], Any]:
        return functools.partial(np.empty, shape, self.dtype(dtype))

    @staticmethod
    def dtype(dtype: DType) -> np.dtype[Any]:
        try:
            return np.dtype(dtype.value)
        except TypeError:
            raise Error(f"a result is {dtype}, which NumPy lacks; cast it to float32") from None


class CuPy(NumPy):
    address = staticmethod(operator.attrgetter("data.ptr"))

    def __init__(self) -> None:
        self.cupy = sys.modules["cupy"]

    def inspect(self, x: Any) -> tuple[int, Key]:
        memory = x.data
        return memory.ptr, (x.dtype, x.shape, x.strides, memory.device_id, memory.ptr % ALIGNMENT)

    def device(self, x: Any) -> Device:
        return Device(f"cuda:{x.device.id}")

    def allocator(self, dtype: DType, shape: Sequence[int], device: Device) -> Callable[[], Any]:
        cupy, index, element = self.cupy, device.index, self.dtype(dtype)

        def allocate() -> Any:
            with cupy.cuda.Device(index):
                return cupy.empty(shape, element)

        return allocate

    def stream(self, device: Device) -> Callable[[], int]:
        current, index = self.cupy.cuda.get_current_stream, device.index
        return lambda: current(index).ptr

    def is_capturing(self, device: Device) -> bool:
        return bool(self.cupy.cuda.get_current_stream(device.index).is_capturing())


class Torch(Library):
    def __init__(self) -> None:
        self.torch = sys.modules["torch"]
        self.address = self.torch.Tensor.data_ptr
        self.modes = self.torch._C._len_torch_dispatch_stack
        self.is_tracing = self.torch._C._is_tracing
        self.is_grad_enabled = self.torch.is_grad_enabled
        self.forward_ad = self.torch.autograd.forward_ad

    def is_symbolic(self) -> bool:
        return bool(self.modes() or self.is_tracing())

    def is_watched(self, arrays: Sequence[Any]) -> bool:
        for x in arrays:
            if x.requires_grad and self.is_grad_enabled():
                return True
        return bool(self.modes() or self.is_tracing())

    def check(self, x: Any) -> None:
        if self.forward_ad._current_level >= 0 and self.forward_ad.unpack_dual(x).tangent is not None:
            raise Error("a tensor has a tangent, but onepass has no forward mode; pass its primal")

    def inspect(self, x: Any) -> tuple[int, Key]:
        if self.forward_ad._current_level >= 0:
            self.check(x)
        address = x.data_ptr()
        return address, (x.dtype, x.shape, x.stride(), x.device, address % ALIGNMENT, x.is_neg() or x.is_conj())

    def spec(self, key: Key) -> Spec:
        dtype, shape, strides, _, misalignment, has_pending_sign = key
        if has_pending_sign:
            raise Error("a tensor is a negated or conjugated view; pass x.resolve_neg().resolve_conj()")
        return Spec(str(dtype), shape, strides, misalignment)

    def device(self, x: Any) -> Any:
        return x.device

    def allocator(self, dtype: DType, shape: Sequence[int], device: Device) -> Callable[[], Any]:
        if device.type == "cuda" and self.torch.cuda.device_count() == 1:
            # As PyTorch's own generated code does. It skips the dispatcher, but knows only the current device.
            strides = self.torch.empty(shape, device="meta").stride()
            empty = self.torch._C._dynamo.guards._empty_strided_cuda
            return functools.partial(empty, tuple(shape), strides, getattr(self.torch, dtype))
        # A method of a tensor that has the dtype and the device takes less parsing than torch.empty's keywords.
        with self.torch.inference_mode(False):
            like = self.torch.empty(0, dtype=getattr(self.torch, dtype), device=str(device))
        return functools.partial(like.new_empty, tuple(shape))

    def stream(self, device: Device) -> Callable[[], int]:
        if device.type != "cuda":
            return int
        # What PyTorch's own generated code calls: torch.cuda.current_stream() alone would take microseconds.
        return functools.partial(self.torch._C._cuda_getCurrentRawStream, device.index)

    def is_capturing(self, device: Device) -> bool:
        if device.type != "cuda":
            return False
        with self.torch.cuda.device(device.index):
            return bool(self.torch.cuda.is_current_stream_capturing())


class TorchSubclass(Torch):
    """Such as the fake tensors that torch.compile and torch.export trace with."""

    def is_symbolic(self) -> bool:
        return True

    def is_watched(self, arrays: Sequence[Any]) -> bool:
        return True


@functools.cache
def _instance(library: type[Library]) -> Library:
    return library()


def _library_of(kind: type) -> Library | None:
    """None unless `kind` is a type of array."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch is not None and issubclass(kind, torch.Tensor):
        return _instance(Torch if kind in (torch.Tensor, torch.nn.Parameter) else TorchSubclass)
    if cupy is not None and issubclass(kind, cupy.ndarray):
        return _instance(CuPy)
    if issubclass(kind, np.ndarray):
        if hasattr(kind, "mask"):
            raise Error("a masked array's mask would be ignored; pass x.filled(value)")
        return _instance(NumPy)
    return None


library_of: Callable[[type], Library | None] = functools.lru_cache(maxsize=256)(_library_of)


def common_library(arrays: Sequence[Any]) -> Library | None:
    """None for onepass tensors. Plain tensors of PyTorch may be mixed with its subclasses; nothing else may be."""
    libraries = set(map(library_of, map(type, arrays)))
    if len(libraries) <= 1:
        return libraries.pop() if libraries else None
    if all(isinstance(library, Torch) for library in libraries):
        return next(library for library in libraries if isinstance(library, TorchSubclass))
    names = sorted({f"{type(x).__module__}.{type(x).__name__}" for x in arrays})
    raise Error(f"jit: the arguments mix {' and '.join(names)}; pass one kind of array")
