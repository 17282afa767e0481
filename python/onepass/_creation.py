"""Tensors from Python's and other libraries' data."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core, errors
from ._core import Device, Tensor
from ._types import DType, dtype_name

_DTYPE_OF_NUMBER = {bool: "bool", int: "int64", float: "float32", complex: "complex64"}


def tensor(
    data: Any, dtype: DType | str | None = None, device: Device | str | None = None, *, requires_grad: bool = False
) -> Tensor:
    """A copy of an array, of a number, or of nested lists of those, on `device` or else the default one.

    Arrays keep their dtype. As in PyTorch, Python's floats count as float32 and its integers as int64, and what the
    lists hold promotes to one dtype.
    """
    found: set[str] = set()
    values = _on_host(data, found)
    dtype = dtype_name(dtype) if dtype is not None else functools.reduce(_core.promote_types, found or {"float32"})
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise errors.ValueError(f"tensor: the lists do not have one shape: {error}") from None
    if "int" in dtype and array.size > 0 and not hasattr(data, "dtype"):
        _check_range(array, dtype)
    if "complex" in dtype and not np.iscomplexobj(array):
        array = array.astype(np.complex128)
    elif array.dtype.name in ("uint16", "uint32", "uint64", "object"):
        array = array.astype(np.int64 if "int" in dtype else np.float64)
    array = np.asarray(array, array.dtype.newbyteorder("="), order="C")
    x = _core._from_host(array.ctypes.data, array.size, array.dtype.name, array.shape, dtype, device)
    return x.requires_grad_() if requires_grad else x


def _on_host(data: Any, found: set[str]) -> Any:
    """`data` in a form that NumPy reads. Adds the dtypes of what it holds to `found`."""
    if isinstance(data, Sequence) and not isinstance(data, str | bytes | bytearray | memoryview):
        kinds = set(map(type, data))
        if not kinds <= _DTYPE_OF_NUMBER.keys():
            return [_on_host(item, found) for item in data]
        found.update(_DTYPE_OF_NUMBER[kind] for kind in kinds)
        return data
    if type(data) in _DTYPE_OF_NUMBER:
        found.add(_DTYPE_OF_NUMBER[type(data)])
        return data
    if hasattr(
        data, "resolve_neg"
    ):  # PyTorch's, which may be on a GPU, require grad, or have a dtype that NumPy lacks.
        found.add(name := dtype_name(data.dtype))
        return (data.float() if name.startswith(("bfloat16", "float8")) else data).numpy(force=True)
    array = np.asarray(data)
    if array.dtype.kind in "OSU":
        raise errors.TypeError(f"tensor: cannot take {type(data).__name__}; pass numbers, arrays or lists of those")
    found.add(data.dtype if isinstance(data, Tensor) else array.dtype.name)
    return array


def _check_range(numbers: NDArray[Any], dtype: str) -> None:
    """Refuses numbers that would wrap, as `full` does."""
    for end in np.array([numbers.min(), numbers.max()], numbers.dtype).tolist():
        try:
            _core.full((), end, dtype=dtype, device="cpu")
        except (TypeError, errors.ValueError):
            raise errors.ValueError(f"tensor: {end} does not fit in {dtype}") from None
