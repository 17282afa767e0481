"""TileOPs' reduction operators, with its constructors and PyTorch's answers.

    from onepass.ops import SoftmaxFwdOp

    softmax = SoftmaxFwdOp(dim=-1)
    probabilities = softmax(logits)  # logits is a torch.Tensor, and so is the result.

`Operator` describes what they share. Reduced axes are dropped, or become 1 under `keepdim`. Unless a class says
otherwise, `dim` is an axis, a list of axes, or None or an empty list for all of them. The 16-bit floats are computed in
float32 and rounded once, and a NaN makes its slice's result NaN. Where there is a `dtype`, the input is cast to it
first, and the result has it.
"""

import math
from collections.abc import Sequence
from typing import Any, TypeVar

from ._operator import KernelMap as KernelMap
from ._operator import Operator as Operator
from .backend import BUILTIN as BUILTIN

_Array = TypeVar("_Array")
_Dim = int | Sequence[int] | None
_DType = Any  # Of onepass, PyTorch or NumPy; a name; or None.


class _OneResult(Operator):
    def forward(self, x: _Array) -> _Array:
        """The result for `x`. Calling the operator is the same."""
        result: _Array = self._results(x)[0]
        return result

    def __call__(self, x: _Array) -> _Array:
        return self.forward(x)


class _OverAxes(_OneResult):
    dim: _Dim
    keepdim: bool

    def __init__(
        self,
        dim: _Dim = None,
        keepdim: bool = False,
        *,
        target: str | None = None,
        kernel_map: KernelMap | None = None,
        tune: bool = False,
    ) -> None:
        super().__init__({"dim": dim, "keepdim": keepdim}, target, kernel_map, tune)


class _Total(_OneResult):
    dim: _Dim
    keepdim: bool
    dtype: _DType

    def __init__(
        self,
        dim: _Dim = None,
        keepdim: bool = False,
        *,
        dtype: _DType = None,
        target: str | None = None,
        kernel_map: KernelMap | None = None,
        tune: bool = False,
    ) -> None:
        super().__init__({"dim": dim, "keepdim": keepdim, "dtype": dtype}, target, kernel_map, tune)


class _Softmax(_OneResult):
    dim: int | None
    dtype: _DType

    def __init__(
        self,
        dim: int | None = None,
        *,
        dtype: _DType = None,
        target: str | None = None,
        kernel_map: KernelMap | None = None,
        tune: bool = False,
    ) -> None:
        super().__init__({"dim": dim, "dtype": dtype}, target, kernel_map, tune)


class _Variance(Operator):
    dim: _Dim
    correction: float | None
    keepdim: bool

    def __init__(
        self,
        dim: _Dim = None,
        correction: float | None = 1,
        keepdim: bool = False,
        *,
        target: str | None = None,
        kernel_map: KernelMap | None = None,
        tune: bool = False,
    ) -> None:
        super().__init__({"dim": dim, "correction": correction, "keepdim": keepdim}, target, kernel_map, tune)


class _Norm(_OneResult):
    ord: float
    dim: _Dim
    keepdim: bool
    dtype: _DType


class CumulativeOp(_OneResult):
    """The base of the two scans, which are inclusive and run along one axis. Integers and bools give int64."""

    dim: int
    dtype: _DType

    def __init__(
        self,
        dim: int = -1,
        *,
        dtype: _DType = None,
        target: str | None = None,
        kernel_map: KernelMap | None = None,
        tune: bool = False,
    ) -> None:
        super().__init__({"dim": dim, "dtype": dtype}, target, kernel_map, tune)


class SumFwdOp(_Total):
    """The sum. Integers and bools give int64."""


class MeanFwdOp(_Total):
    """The mean of floats."""


class AmaxFwdOp(_OverAxes):
    """The largest element. A reduced axis must not be empty."""


class AminFwdOp(_OverAxes):
    """The smallest element. A reduced axis must not be empty."""


class ProdFwdOp(_OneResult):
    """The product along one axis. Integers and bools give int64."""

    dim: int
    keepdim: bool
    dtype: _DType

    def __init__(
        self,
        dim: int = -1,
        keepdim: bool = False,
        *,
        dtype: _DType = None,
        target: str | None = None,
        kernel_map: KernelMap | None = None,
        tune: bool = False,
    ) -> None:
        super().__init__({"dim": dim, "keepdim": keepdim, "dtype": dtype}, target, kernel_map, tune)


class VarFwdOp(_Variance, _OneResult):
    """The variance of floats. The divisor is max(0, count - correction), with a warning if that is 0."""


class StdFwdOp(_Variance, _OneResult):
    """The square root of the variance."""


class VarMeanFwdOp(_Variance):
    """The variance and the mean, from one pass."""

    def forward(self, x: _Array) -> tuple[_Array, _Array]:
        """The variance of `x` and its mean. Calling the operator is the same."""
        variance, mean = self._results(x)
        return variance, mean

    def __call__(self, x: _Array) -> tuple[_Array, _Array]:
        return self.forward(x)


class ArgmaxFwdOp(_OverAxes):
    """The int64 position of the first NaN, else of the first maximum: along one axis, or in row-major order."""


class ArgminFwdOp(_OverAxes):
    """The int64 position of the first NaN, else of the first minimum: along one axis, or in row-major order."""


class SoftmaxFwdOp(_Softmax):
    """The softmax of floats along one axis. None is deprecated: it means axis 0 at ranks 0, 1 and 3, else 1."""


class LogSoftmaxFwdOp(_Softmax):
    """The logarithm of the softmax, with `dim` as for that."""


class LogSumExpFwdOp(_OneResult):
    """log(sum(exp(x))) over an axis, or a list of at least one. Integers and bools give float32."""

    dim: int | Sequence[int]
    keepdim: bool

    def __init__(
        self,
        dim: int | Sequence[int] = -1,
        keepdim: bool = False,
        *,
        target: str | None = None,
        kernel_map: KernelMap | None = None,
        tune: bool = False,
    ) -> None:
        super().__init__({"dim": dim, "keepdim": keepdim}, target, kernel_map, tune)


class VectorNormFwdOp(_Norm):
    """The norm of floats whose order is `ord`: 1, 2 or infinity. `dtype` may only widen the input."""

    def __init__(
        self,
        ord: float = 2,
        dim: _Dim = None,
        keepdim: bool = False,
        *,
        dtype: _DType = None,
        target: str | None = None,
        kernel_map: KernelMap | None = None,
        tune: bool = False,
    ) -> None:
        super().__init__({"ord": ord, "dim": dim, "keepdim": keepdim, "dtype": dtype}, target, kernel_map, tune)


class L1NormFwdOp(_Norm):
    """The sum of the magnitudes of floats. `ord` can only be 1."""

    def __init__(
        self,
        ord: float = 1,
        dim: _Dim = None,
        keepdim: bool = False,
        *,
        dtype: _DType = None,
        target: str | None = None,
        kernel_map: KernelMap | None = None,
        tune: bool = False,
    ) -> None:
        super().__init__({"ord": ord, "dim": dim, "keepdim": keepdim, "dtype": dtype}, target, kernel_map, tune)


class L2NormFwdOp(_Norm):
    """The root of the sum of the squares of floats. `ord` can only be 2."""

    def __init__(
        self,
        ord: float = 2,
        dim: _Dim = None,
        keepdim: bool = False,
        *,
        dtype: _DType = None,
        target: str | None = None,
        kernel_map: KernelMap | None = None,
        tune: bool = False,
    ) -> None:
        super().__init__({"ord": ord, "dim": dim, "keepdim": keepdim, "dtype": dtype}, target, kernel_map, tune)


class InfNormFwdOp(_Norm):
    """The largest magnitude of floats. `ord` can only be infinity, and a reduced axis must not be empty."""

    def __init__(
        self,
        ord: float = math.inf,
        dim: _Dim = None,
        keepdim: bool = False,
        *,
        dtype: _DType = None,
        target: str | None = None,
        kernel_map: KernelMap | None = None,
        tune: bool = False,
    ) -> None:
        super().__init__({"ord": ord, "dim": dim, "keepdim": keepdim, "dtype": dtype}, target, kernel_map, tune)


class CumsumFwdOp(CumulativeOp):
    """The running sum."""


class CumprodFwdOp(CumulativeOp):
    """The running product."""


class AllFwdOp(_OverAxes):
    """Whether all elements, of any dtype, are nonzero. An empty list of axes reduces nothing."""


class AnyFwdOp(_OverAxes):
    """Whether any element, of any dtype, is nonzero. An empty list of axes reduces nothing."""


class CountNonzeroFwdOp(_OneResult):
    """How many elements, of any dtype, are nonzero, as int64."""

    dim: _Dim

    def __init__(
        self,
        dim: _Dim = None,
        *,
        target: str | None = None,
        kernel_map: KernelMap | None = None,
        tune: bool = False,
    ) -> None:
        super().__init__({"dim": dim}, target, kernel_map, tune)
