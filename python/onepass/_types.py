"""The plain Python types that the extension module returns."""

import builtins
import enum
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ._core import Tensor


def dtype_name(dtype: object) -> str:
    """The name of a dtype of onepass, PyTorch or NumPy, or of one of NumPy's scalar types."""
    return dtype.__name__ if isinstance(dtype, type) else str(dtype).removeprefix("torch.")


class DType(str, enum.Enum):
    """The type of a tensor's elements. Each equals its name, and that dtype of PyTorch or NumPy."""

    bool = "bool"
    uint8 = "uint8"
    int8 = "int8"
    int16 = "int16"
    int32 = "int32"
    int64 = "int64"
    float16 = "float16"
    bfloat16 = "bfloat16"
    float32 = "float32"
    float64 = "float64"
    float8_e4m3fn = "float8_e4m3fn"
    float8_e5m2 = "float8_e5m2"
    float8_e8m0fnu = "float8_e8m0fnu"
    complex64 = "complex64"
    complex128 = "complex128"

    def __eq__(self, other: object) -> builtins.bool:
        return self._value_ == dtype_name(other)

    def __ne__(self, other: object) -> builtins.bool:
        return not self == other

    __hash__ = str.__hash__

    def __str__(self) -> str:
        return self.value

    def __repr__(self) -> str:
        return f"onepass.{self.value}"


class Extreme(NamedTuple):
    """What `max`, `min`, `cummax` and `cummin` give along an axis."""

    values: "Tensor"
    indices: "Tensor"
