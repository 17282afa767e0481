"""The plain Python types that the extension module returns."""

import enum
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ._core import Tensor


class DType(str, enum.Enum):
    """The type of a tensor's elements. Each equals its name, which may be passed in its place."""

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
    complex64 = "complex64"
    complex128 = "complex128"

    def __str__(self) -> str:
        return self.value

    def __repr__(self) -> str:
        return f"onepass.{self.value}"


class Extreme(NamedTuple):
    """What `max` and `min` give along an axis."""

    values: "Tensor"
    indices: "Tensor"
