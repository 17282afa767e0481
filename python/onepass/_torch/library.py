"""PyTorch as a library of arrays."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import _C
from torch.autograd import forward_ad

from .. import errors
from .._core import Device
from .._threads import share_threads_of
from .._trace.arrays import ALIGNMENT, Key, Library, Recognizer, Spec
from .._trace.tracer import Tracer

AUTOCAST_DEVICES = ("cpu", "cuda")

_GUARDS: Any = _C._dynamo.guards

share_threads_of(_C.__file__)


class Modes(NamedTuple):
    """Names the parts of `Torch.modes`, which returns a plain tuple because that is quicker to make."""

    grad: bool
    inference: bool
    default_dtype: torch.dtype
    autocast: tuple[torch.dtype | None, ...] | None  # For each of AUTOCAST_DEVICES, unless it is off for all.


class Torch(Library):
    address = staticmethod(torch.Tensor.data_ptr)

    def is_symbolic(self) -> bool:
        return bool(_C._len_torch_dispatch_stack() or _C._is_tracing())

    def is_watched(self, arrays: Sequence[Any]) -> bool:
        for x in arrays:
            if x.requires_grad and _C.is_grad_enabled():
                return True
        return bool(_C._len_torch_dispatch_stack() or _C._is_tracing())

    def modes(self) -> tuple[Any, ...]:
        grad, autocast = _C.is_grad_enabled(), None
        if _C._is_any_autocast_enabled():
            autocast = tuple(
                torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else None for kind in AUTOCAST_DEVICES
            )
        return grad, not grad and _C.is_inference_mode_enabled(), _C.get_default_dtype(), autocast

    def check(self, x: Any) -> None:
        if forward_ad._current_level >= 0 and forward_ad.unpack_dual(x).tangent is not None:  # type: ignore[no-untyped-call]
            raise errors.ValueError("a tensor has a tangent, but onepass has no forward mode; pass its primal")

    def inspect(self, x: Any) -> tuple[int, Key]:
        if forward_ad._current_level >= 0:
            self.check(x)
        try:
            address, strides, has_sign = x.data_ptr(), x.stride(), x.is_neg() or x.is_conj()
        except RuntimeError as error:
            raise errors.ValueError(_why_not_in_memory(x)) from error
        return address, (x.dtype, x.shape, strides, x.device, address % ALIGNMENT, has_sign, x.requires_grad)

    def will_write(self, arrays: Sequence[Any]) -> None:
        torch.autograd.graph.increment_version(arrays)

    def write(self, x: Any, value: Any) -> None:
        with torch.set_grad_enabled(value.requires_grad):
            x.copy_(value)

    def recognizer(self, arrays: Sequence[Any]) -> Recognizer | None:
        """By torch.compile's own guards, which also see the dispatch modes, and refuse one tensor in two places."""
        address_of, count = self.address, len(arrays)
        if any(address_of(x) % ALIGNMENT for x in arrays):
            return None
        are_alike = _GUARDS.TensorGuards(*arrays, dynamic_dims_sizes=None, dynamic_dims_strides=None).check
        has_same_modes = _GUARDS.GlobalStateGuard().check

        def recognize(arrays: Sequence[Any]) -> list[int] | None:
            for x in arrays:
                if getattr(x, "is_nested", True):  # PyTorch's guard would abort the process.
                    return None
            if len(arrays) != count or not (are_alike(*arrays) and has_same_modes()) or forward_ad._current_level >= 0:
                return None
            addresses = []
            for x in arrays:
                addresses.append(address := address_of(x))
                if address % ALIGNMENT:
                    return None
            return addresses

        return recognize

    def spec(self, key: Key) -> Spec:
        dtype, shape, strides, _, misalignment, has_sign, _ = key
        if has_sign:
            raise errors.ValueError("a tensor is a negated or conjugated view; pass x.resolve_neg().resolve_conj()")
        return Spec(name_of(dtype), shape, strides, misalignment)

    def device(self, x: Any) -> Any:
        return x.device

    def allocator(self, spec: Spec, device: Device) -> Callable[[], Any]:
        shape, dtype = tuple(spec.shape), getattr(torch, spec.dtype)
        strides = row_major(shape) if spec.strides is None else tuple(spec.strides)
        # What PyTorch's own generated code calls. These skip the dispatcher, but know only the current GPU.
        if device.type == "cpu":
            return functools.partial(_GUARDS._empty_strided_cpu, shape, strides, dtype)
        if torch.cuda.device_count() == 1:
            return functools.partial(_GUARDS._empty_strided_cuda, shape, strides, dtype)
        return functools.partial(torch.empty_strided, shape, strides, dtype=dtype, device=torch.device(str(device)))

    def tracer(self) -> type[Tracer]:
        from .tracer import TorchTracer

        return TorchTracer

    def stream(self, device: Device) -> Callable[[], int]:
        if device.type != "cuda":
            return int
        # torch.cuda.current_stream() alone would take microseconds.
        return functools.partial(_C._cuda_getCurrentRawStream, device.index)

    def is_capturing(self, device: Device) -> bool:
        if device.type != "cuda":
            return False
        with torch.cuda.device(device.index):
            return torch.cuda.is_current_stream_capturing()


class TorchSubclass(Torch):
    """Such as the fake tensors that torch.compile and torch.export trace with."""

    def is_symbolic(self) -> bool:
        return True

    def is_watched(self, arrays: Sequence[Any]) -> bool:
        return True

    def locate(self, x: Any) -> int:
        offset: int = example_of(x.storage_offset()) * x.itemsize
        return (hash(x.untyped_storage()._cdata >> 4) % 2**26 + 1 << 36) + offset

    def inspect(self, x: Any) -> tuple[int, Key]:
        """It may have no address, and symbolic sizes, for which the key has the present ones."""
        if x.is_nested:
            raise errors.ValueError(_why_not_in_memory(x))
        shape, strides = tuple(map(example_of, x.shape)), tuple(map(example_of, x.stride()))
        return 0, (x.dtype, shape, strides, x.device, 0, x.is_neg() or x.is_conj(), x.requires_grad)


def _why_not_in_memory(x: torch.Tensor) -> str:
    if x.is_nested:
        return "a tensor is nested; pass x.to_padded_tensor(0)"
    if x.layout is not torch.strided:
        return f"a tensor has the layout {x.layout}; pass x.to_dense()"
    return (
        "a tensor has no memory of its own, as under vmap, torch.func or is_grads_batched; "
        'use torch.compile(backend="onepass") for those'
    )


def name_of(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def is_for_tensor_cores(x: torch.Tensor) -> bool:
    return x.is_cuda and x.dtype in (torch.float16, torch.bfloat16)


def is_symbol(number: object) -> bool:
    return type(number) in (torch.SymInt, torch.SymFloat, torch.SymBool)


def example_of(number: Any) -> Any:
    """The value of a symbolic number in the call that is being compiled. Reading it adds no guard."""
    if not is_symbol(number):
        return number
    if number.node.hint is None:
        raise errors.ValueError(f"the number {number} depends on data, so it is not known while compiling")
    return number.node.pytype(number.node.hint)


def row_major(shape: Sequence[int]) -> tuple[int, ...]:
    strides = [1] * len(shape)
    for axis in reversed(range(1, len(shape))):
        strides[axis - 1] = strides[axis] * max(shape[axis], 1)
    return tuple(strides)


def order_of(strides: Sequence[int]) -> list[int]:
    """The axes, from the outermost in memory."""
    return sorted(range(len(strides)), key=lambda axis: -strides[axis])


def strides_in_order(shape: Sequence[int], order: Sequence[int]) -> tuple[int, ...]:
    """Those of a dense array whose axes lie in `order`."""
    dense = row_major([shape[axis] for axis in order])
    return tuple(dense[order.index(axis)] for axis in range(len(shape)))
