"""What onepass needs to know of each array library. PyTorch and CuPy are imported only once their arrays appear."""

import abc
import functools
import operator
import sys
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import errors
from .._core import Device, Tensor
from .._types import DType

if TYPE_CHECKING:
    from .tracer import Tracer

ALIGNMENT = 16

# An array's (dtype, shape, strides, device, address modulo ALIGNMENT, ...), in its library's own terms.
Key = tuple[Any, ...]


class Spec(NamedTuple):
    """All that a kernel depends on of an array."""

    dtype: str
    shape: Sequence[int]
    strides: Sequence[int] | None = None  # In elements, and row-major if absent.
    misalignment: int = 0


# Gives the addresses of arrays that are in every way like some earlier ones, and None for any other values.
Recognizer = Callable[[Sequence[Any]], list[int] | None]


class Library(abc.ABC):
    """`is_symbolic`, `modes`, `inspect`, `address`, and what `allocator` and `stream` return, run in every call."""

    address: Callable[[Any], int]

    def is_symbolic(self) -> bool:
        """Whether only PyTorch's dispatcher can make a call now: its arrays may have no memory, or it is recording."""
        return False

    def is_watched(self, arrays: Sequence[Any]) -> bool:
        """Whether PyTorch must see a call on these arrays: it `is_symbolic`, or a gradient may be asked for."""
        return False

    def modes(self) -> Hashable:
        """The settings of the calling thread that change what the library computes."""
        return None

    @abc.abstractmethod
    def inspect(self, x: Any) -> tuple[int, Key]:
        """The address of the first element, and the key."""

    def recognizer(self, arrays: Sequence[Any]) -> Recognizer | None:
        """A quicker way to tell that a call has the keys and modes of this one, which is not watched."""
        return None

    @abc.abstractmethod
    def spec(self, key: Key) -> Spec: ...

    @abc.abstractmethod
    def device(self, x: Any) -> Any:
        """It has a `type` and an `index`, and `str` gives its name."""

    def device_name(self, key: Key) -> str:
        return str(key[3])

    @abc.abstractmethod
    def allocator(self, spec: Spec, device: Device) -> Callable[[], Any]:
        """A function that returns a new array."""

    @abc.abstractmethod
    def tracer(self) -> type["Tracer"]: ...

    def stream(self, device: Device) -> Callable[[], int]:
        """A function that returns the library's current stream."""
        return int

    def is_capturing(self, device: Device) -> bool:
        return False

    def check(self, x: Any) -> None:  # noqa: B027
        """Refuses an array that no kernel may be given, whoever wrote it."""

    def will_write(self, arrays: Sequence[Any]) -> None:  # noqa: B027
        """Kernels are about to change these arrays."""

    def write(self, x: Any, value: Any) -> None:
        x[...] = value

    def locate(self, x: Any) -> int:
        """An address that tells which arrays overlap, even if they have no memory."""
        return self.address(x)


class NumPy(Library):
    address = staticmethod(operator.attrgetter("ctypes.data"))

    def inspect(self, x: Any) -> tuple[int, Key]:
        address = x.ctypes.data
        return address, (x.dtype, x.shape, x.strides, "cpu", address % ALIGNMENT)

    def will_write(self, arrays: Sequence[Any]) -> None:
        if not all(getattr(x.flags, "writeable", True) for x in arrays):  # CuPy has no such flag.
            raise errors.ValueError("jit: the function writes to an array that is read-only; pass a copy")

    def spec(self, key: Key) -> Spec:
        dtype, shape, strides, _, misalignment = key
        if not dtype.isnative or any(n > 1 and step % dtype.itemsize for n, step in zip(shape, strides, strict=True)):
            raise errors.ValueError(
                f"cannot read {dtype.str} with the strides {strides} in bytes; pass a contiguous copy in native order"
            )
        return Spec(dtype.name, shape, [step // dtype.itemsize for step in strides], misalignment)

    def device(self, x: Any) -> Device:
        return Device("cpu")

    def allocator(self, spec: Spec, device: Device) -> Callable[[], Any]:
        return functools.partial(np.empty, spec.shape, self.dtype(spec.dtype))

    def tracer(self) -> type["Tracer"]:
        from .tracer import NumPyTracer

        return NumPyTracer

    @staticmethod
    def dtype(dtype: str) -> np.dtype[Any]:
        try:
            return np.dtype(DType(dtype).value)
        except TypeError:
            raise errors.DTypeError(f"a result is {dtype}, which NumPy lacks; cast it to float32") from None


class CuPy(NumPy):
    address = staticmethod(operator.attrgetter("data.ptr"))

    def __init__(self) -> None:
        self.cupy = sys.modules["cupy"]

    def inspect(self, x: Any) -> tuple[int, Key]:
        memory = x.data
        return memory.ptr, (x.dtype, x.shape, x.strides, memory.device_id, memory.ptr % ALIGNMENT)

    def device(self, x: Any) -> Device:
        return Device(f"cuda:{x.device.id}")

    def device_name(self, key: Key) -> str:
        return f"cuda:{key[3]}"

    def allocator(self, spec: Spec, device: Device) -> Callable[[], Any]:
        cupy, index, element = self.cupy, device.index, self.dtype(spec.dtype)

        def allocate() -> Any:
            with cupy.cuda.Device(index):
                return cupy.empty(spec.shape, element)

        return allocate

    def stream(self, device: Device) -> Callable[[], int]:
        current, index = self.cupy.cuda.get_current_stream, device.index
        return lambda: current(index).ptr

    def is_capturing(self, device: Device) -> bool:
        return bool(self.cupy.cuda.get_current_stream(device.index).is_capturing())


class StandIn:
    """What a traced function sees in place of an array. To onepass it is a tensor, whatever else it inherits."""

    __slots__ = ()


@functools.cache
def _instance(library: type[Library]) -> Library:
    return library()


def _library_of(kind: type) -> Library | None:
    """None unless `kind` is a type of another library's arrays."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if issubclass(kind, StandIn):
        return None
    if torch is not None and issubclass(kind, torch.Tensor):
        from .._torch.library import Torch, TorchSubclass

        return _instance(Torch if kind in (torch.Tensor, torch.nn.Parameter) else TorchSubclass)
    if cupy is not None and issubclass(kind, cupy.ndarray):
        return _instance(CuPy)
    if issubclass(kind, np.ndarray):
        if hasattr(kind, "mask"):
            raise errors.TypeError("a masked array's mask would be ignored; pass x.filled(value)")
        return _instance(NumPy)
    return None


library_of: Callable[[type], Library | None] = functools.lru_cache(maxsize=256)(_library_of)


def is_tensor(kind: type) -> bool:
    return issubclass(kind, Tensor | StandIn)


def common_library(arrays: Sequence[Any]) -> Library | None:
    """None for onepass tensors. Plain tensors of PyTorch may be mixed with its subclasses; nothing else may be."""
    libraries = set(map(library_of, map(type, arrays)))
    if len(libraries) <= 1:
        return libraries.pop() if libraries else None
    general, special = sorted(libraries, key=lambda library: len(type(library).__mro__))[-2:]
    if len(libraries) == 2 and special and special.is_symbolic() and isinstance(special, type(general)):
        return special
    names = sorted({f"{type(x).__module__}.{type(x).__name__}" for x in arrays})
    raise errors.TypeError(f"jit: the arguments mix {' and '.join(names)}; pass one kind of array")
