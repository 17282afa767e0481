"""TileOPs' 21 reduction operators, with its constructors and PyTorch's answers.

    from onepass.ops import SoftmaxFwdOp

    softmax = SoftmaxFwdOp(dim=-1)
    probabilities = softmax(logits)  # logits is a torch.Tensor, and so is the result.

`Operator` describes what they share. Reduced axes are dropped, or become 1 under `keepdim`. Unless a class says
otherwise, `dim` is an axis, a list of axes, or None or an empty list for all of them. The 16-bit floats are computed in
float32 and rounded once, and a NaN makes its slice's result NaN.
"""

import math
from collections.abc import Sequence
from typing import ClassVar, TypeVar

from ._operator import KernelMap as KernelMap
from ._operator import Operator as Operator
from .backend import BUILTIN as BUILTIN

_Array = TypeVar("_Array")
_Dim = int | Sequence[int] | None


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


class _OverLastAxis(_OneResult):
    dim: _Dim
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


class _WithoutKeepdim(_OneResult):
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


class _Variance(Operator):
    dim: _Dim
    correction: float
    keepdim: bool

    def __init__(
        self,
        dim: _Dim = None,
        correction: float = 1,
        keepdim: bool = False,
        *,
        target: str | None = None,
        kernel_map: KernelMap | None = None,
        tune: bool = False,
    ) -> None:
        super().__init__({"dim": dim, "correction": correction, "keepdim": keepdim}, target, kernel_map, tune)


class _Norm(_OneResult):
    _order: ClassVar[float]
    ord: float
    dim: _Dim
    keepdim: bool

    def __init__(
        self,
        ord: float | None = None,
        dim: _Dim = None,
        keepdim: bool = False,
        *,
        target: str | None = None,
        kernel_map: KernelMap | None = None,
        tune: bool = False,
    ) -> None:
        ord = self._order if ord is None else ord
        super().__init__({"ord": ord, "dim": dim, "keepdim": keepdim}, target, kernel_map, tune)


class CumulativeOp(_OneResult):
    """The base of the two scans, which are inclusive and run along one axis. Integers and bools give int64."""

    dim: int

    def __init__(
        self,
        dim: int = -1,
        *,
        target: str | None = None,
        kernel_map: KernelMap | None = None,
        tune: bool = False,
    ) -> None:
        super().__init__({"dim": dim}, target, kernel_map, tune)


class SumFwdOp(_OverAxes):
    """The sum. Integers and bools give int64."""


class MeanFwdOp(_OverAxes):
    """The mean of floats."""


class AmaxFwdOp(_OverAxes):
    """The largest element. A reduced axis must not be empty."""


class AminFwdOp(_OverAxes):
    """The smallest element. A reduced axis must not be empty."""


class ProdFwdOp(_OverLastAxis):
    """The product along one axis. Integers and bools give int64."""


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


class SoftmaxFwdOp(_WithoutKeepdim):
    """The softmax of floats along one axis. None is deprecated: it means axis 0 at ranks 0, 1 and 3, else 1."""


class LogSoftmaxFwdOp(_WithoutKeepdim):
    """The logarithm of the softmax, with `dim` as for that."""


class LogSumExpFwdOp(_OverLastAxis):
    """log(sum(exp(x))) over an axis, or a list of at least one. Integers and bools give float32."""


class L1NormFwdOp(_Norm):
    """The sum of the magnitudes of floats. `ord` can only be 1."""

    _order = 1


class L2NormFwdOp(_Norm):
    """The root of the sum of the squares of floats. `ord` can only be 2."""

    _order = 2


class InfNormFwdOp(_Norm):
    """The largest magnitude of floats. `ord` can only be infinity, and a reduced axis must not be empty."""

    _order = math.inf


class CumsumFwdOp(CumulativeOp):
    """The running sum."""


class CumprodFwdOp(CumulativeOp):
    """The running product."""


class AllFwdOp(_OverAxes):
    """Whether all elements, of any dtype, are nonzero. An empty list of axes reduces nothing."""


class AnyFwdOp(_OverAxes):
    """Whether any element, of any dtype, is nonzero. An empty list of axes reduces nothing."""


class CountNonzeroFwdOp(_WithoutKeepdim):
    """How many elements, of any dtype, are nonzero, as int64."""
