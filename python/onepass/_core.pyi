"""The extension module. python/bindings/update_stub.py writes this file from the bindings."""

import builtins
import enum
from collections.abc import Callable, Iterator, Sequence
from typing import Any, overload

from numpy.typing import NDArray

import onepass._types
from onepass.errors import Error as Error

class Tensor:
    """
    A handle to a lazy array. Nothing runs until it is realized or read.

    A computed tensor keeps the value that it had when its expression was written. Views share
    their elements and see each other's `assign`s. Operands broadcast and promote as in PyTorch.
    """

    @overload
    def scatter(self, dim: builtins.int, index: Tensor, src: Tensor | builtins.float) -> Tensor:
        """
        `input` with each element of `src` at the position that `index` gives along `dim`.

        Of equal indices, the last wins. They are checked as in `gather`.
        """

    @overload
    def scatter(self, dim: builtins.int, index: Tensor, value: Tensor | builtins.float) -> Tensor:
        """The same with one value for all positions."""

    @overload
    def scatter(self, dim: builtins.int, index: Tensor, src: Tensor | builtins.float, *, reduce: str) -> Tensor: ...
    @overload
    def scatter(self, dim: builtins.int, index: Tensor, value: Tensor | builtins.float, *, reduce: str) -> Tensor:
        """`scatter_reduce` for 'add' or 'multiply'."""

    def scatter_add(self, dim: builtins.int, index: Tensor, src: Tensor) -> Tensor:
        """
        `input` with each element of `src` added at the position that `index` gives along `dim`.

        The sums have the same bits on every run.
        """

    def scatter_reduce(
        self, dim: builtins.int, index: Tensor, src: Tensor, reduce: str, *, include_self: builtins.bool = True
    ) -> Tensor:
        """
        `scatter_add` for the reduction 'sum', 'prod', 'mean', 'amax' or 'amin'.

        Without `include_self`, an element of `input` is kept only where no index names it.
        """

    def index_add(self, dim: builtins.int, index: Tensor, source: Tensor, *, alpha: builtins.float = 1) -> Tensor:
        """
        `input` with `alpha` times each slice of `source` along `dim` added to the slice that `index` names.
        """

    def index_put(
        self, indices: Sequence[Tensor | None], values: Tensor | builtins.float, accumulate: builtins.bool = False
    ) -> Tensor:
        """
        A new tensor: `input` once `input[indices] = values`, or with `accumulate`, once each value is added.

        None among the indices stands for a whole axis.
        """

    def bincount(self, weights: Tensor | None = None, minlength: builtins.int = 0) -> Tensor:
        """
        How often each of 0, 1, ... occurs in a vector of integers, or the sum of its `weights`.

        The result goes up to the greatest, which is read at once, and has at least `minlength` elements. Under `jit` it
        has exactly that many, and a greater value is an index out of range.
        """

    @property
    def dtype(self) -> onepass._types.DType:
        """The type of its elements."""

    @property
    def device(self) -> Device:
        """Where it lives and its kernels run."""

    @property
    def shape(self) -> tuple[builtins.int, ...]:
        """The size of each axis."""

    @property
    def ndim(self) -> builtins.int:
        """The number of axes."""

    def dim(self) -> builtins.int:
        """The number of axes."""

    def numel(self) -> builtins.int:
        """The number of elements."""

    @overload
    def size(self) -> tuple[builtins.int, ...]:
        """The size of each axis."""

    @overload
    def size(self, dim: builtins.int) -> builtins.int:
        """The size of one axis."""

    @overload
    def stride(self) -> tuple[builtins.int, ...]:
        """
        The stride of each axis, in elements. They hold before it is realized, and after.
        """

    @overload
    def stride(self, dim: builtins.int) -> builtins.int:
        """The stride of one axis."""

    def is_contiguous(self) -> builtins.bool:
        """Whether it is row-major."""

    def is_read_only(self) -> builtins.bool:
        """Whether `assign` would refuse it."""

    def is_realized(self) -> builtins.bool:
        """Whether the work that computes it has been queued."""

    @property
    def _is_number(self) -> builtins.bool: ...
    def __len__(self) -> builtins.int: ...
    def __hash__(self) -> builtins.int: ...
    def realize(self) -> Tensor:
        """Queues the work that computes it, does not wait, and returns it."""

    def assign(self, value: Tensor | builtins.float) -> Tensor:
        """
        Replaces its elements with `value`, broadcast and cast, and returns it.

        Views see the new elements; expressions written earlier keep the old ones. Like other work it is
        lazy: memory borrowed with `from_dlpack` changes when the tensor is realized.
        """

    def data_ptr(self) -> builtins.int:
        """
        Realizes it and returns the device's address of its first element, without waiting.
        """

    def numpy(self) -> NDArray[Any]:
        """
        Realizes it, waits, and returns a copy on the host. NumPy has no bfloat16, so that becomes float32.
        """

    def tolist(self) -> Any:
        """Its elements as nested lists of Python numbers."""

    def item(self) -> Any:
        """Its one element as a Python number."""

    def __bool__(self) -> builtins.bool: ...
    def __int__(self) -> builtins.int: ...
    def __index__(self) -> builtins.int: ...
    def __float__(self) -> builtins.float: ...
    def __array__(self, dtype: Any = None, copy: builtins.bool | None = None) -> NDArray[Any]: ...
    def __repr__(self) -> str: ...
    def to(
        self,
        *targets: onepass._types.DType | Device | str | Tensor,
        dtype: onepass._types.DType | str | None = None,
        device: Device | str | None = None,
        non_blocking: builtins.bool = False,
        copy: builtins.bool = False,
    ) -> Tensor:
        """
        It with another dtype, on another device, or both, which a tensor may stand for. If nothing changes,
        the result shares its elements, unless it is to be a `copy`. It never blocks.
        """

    def type_as(self, other: Tensor) -> Tensor:
        """`to(other)`."""

    def cpu(self) -> Tensor:
        """`to("cpu")`."""

    def cuda(self, device: builtins.int = 0) -> Tensor:
        """It on the GPU with that number."""

    def bool(self) -> Tensor:
        """`to("bool")`."""

    def int(self) -> Tensor:
        """`to("int32")`."""

    def long(self) -> Tensor:
        """`to("int64")`."""

    def half(self) -> Tensor:
        """`to("float16")`."""

    def bfloat16(self) -> Tensor:
        """`to("bfloat16")`."""

    def float(self) -> Tensor:
        """`to("float32")`."""

    def double(self) -> Tensor:
        """`to("float64")`."""

    __array_ufunc__: None = None

    def __getstate__(self) -> tuple[bytes, str, list[builtins.int], str, builtins.bool]: ...
    def __setstate__(self, arg: tuple[bytes, str, Sequence[builtins.int], str, builtins.bool], /) -> None: ...
    def __copy__(self) -> Tensor: ...
    def __deepcopy__(self, memo: object) -> Tensor: ...
    def __eq__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __ne__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __lt__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __le__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __gt__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __ge__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __add__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __radd__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __iadd__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __sub__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __rsub__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __isub__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __mul__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __rmul__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __imul__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __truediv__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __rtruediv__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __itruediv__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __floordiv__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __rfloordiv__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __ifloordiv__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __mod__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __rmod__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __imod__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __pow__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __rpow__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __ipow__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __and__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __rand__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __iand__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __or__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __ror__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __ior__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __xor__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __rxor__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __ixor__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __lshift__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __rlshift__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __ilshift__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __rshift__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __rrshift__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __irshift__(self, arg: Tensor | builtins.float, /) -> Tensor: ...
    def __neg__(self) -> Tensor: ...
    def __abs__(self) -> Tensor: ...
    def __invert__(self) -> Tensor: ...
    def __pos__(self) -> Tensor: ...
    def mul(self, other: Tensor | builtins.float) -> Tensor:
        """`input * other`; on bools, and."""

    def floor_divide(self, other: Tensor | builtins.float) -> Tensor:
        """`input // other`, which rounds down."""

    def remainder(self, other: Tensor | builtins.float) -> Tensor:
        """`input % other`, with the sign of `other`."""

    def fmod(self, other: Tensor | builtins.float) -> Tensor:
        """The remainder with the sign of `input`."""

    def xlogy(self, other: Tensor | builtins.float) -> Tensor:
        """`input * log(other)`, but 0 where `input` is 0 and `other` is not NaN."""

    def atan2(self, other: Tensor | builtins.float) -> Tensor:
        """
        The angle of the point whose height is `input` and whose abscissa is `other`.
        """

    def maximum(self, other: Tensor | builtins.float) -> Tensor:
        """The larger of the two; NaN if either is."""

    def minimum(self, other: Tensor | builtins.float) -> Tensor:
        """The smaller of the two; NaN if either is."""

    def max2(self, other: Tensor | builtins.float) -> Tensor:
        """TileLang's name for `maximum`."""

    def min2(self, other: Tensor | builtins.float) -> Tensor:
        """TileLang's name for `minimum`."""

    def eq(self, other: Tensor | builtins.float) -> Tensor:
        """`input == other`."""

    def ne(self, other: Tensor | builtins.float) -> Tensor:
        """`input != other`."""

    def lt(self, other: Tensor | builtins.float) -> Tensor:
        """`input < other`."""

    def le(self, other: Tensor | builtins.float) -> Tensor:
        """`input <= other`."""

    def gt(self, other: Tensor | builtins.float) -> Tensor:
        """`input > other`."""

    def ge(self, other: Tensor | builtins.float) -> Tensor:
        """`input >= other`."""

    def logical_and(self, other: Tensor | builtins.float) -> Tensor:
        """Whether both are nonzero."""

    def logical_or(self, other: Tensor | builtins.float) -> Tensor:
        """Whether either is nonzero."""

    def logical_xor(self, other: Tensor | builtins.float) -> Tensor:
        """Whether just one is nonzero."""

    def bitwise_and(self, other: Tensor | builtins.float) -> Tensor:
        """`input & other`, on integers and bools."""

    def bitwise_or(self, other: Tensor | builtins.float) -> Tensor:
        """`input | other`, on integers and bools."""

    def bitwise_xor(self, other: Tensor | builtins.float) -> Tensor:
        """`input ^ other`, on integers and bools."""

    def bitwise_left_shift(self, other: Tensor | builtins.float) -> Tensor:
        """`input << other`. A count outside the width gives 0."""

    def bitwise_right_shift(self, other: Tensor | builtins.float) -> Tensor:
        """`input >> other`, which keeps the sign."""

    def copysign(self, other: Tensor | builtins.float) -> Tensor:
        """The magnitude of `input` with the sign bit of `other`."""

    def neg(self) -> Tensor:
        """`-input`."""

    def abs(self) -> Tensor:
        """The absolute value."""

    def abs2(self) -> Tensor:
        """TileLang's name for `abs`. It is not the square."""

    def square(self) -> Tensor:
        """`input * input`."""

    def reciprocal(self) -> Tensor:
        """`1 / input`."""

    def floor(self) -> Tensor:
        """Rounds down."""

    def ceil(self) -> Tensor:
        """Rounds up."""

    def trunc(self) -> Tensor:
        """Rounds toward zero."""

    def erf(self) -> Tensor:
        """The error function."""

    def sigmoid(self) -> Tensor:
        """`1 / (1 + exp(-input))`."""

    def sign(self) -> Tensor:
        """-1, 0 or 1 in the dtype of `input`; 0 for NaN."""

    def relu(self) -> Tensor:
        """`maximum(input, 0)`, with no gradient at 0."""

    def expm1(self) -> Tensor:
        """`exp(input) - 1`, accurate near 0."""

    def asin(self) -> Tensor:
        """The inverse sine."""

    def acos(self) -> Tensor:
        """The inverse cosine."""

    def atan(self) -> Tensor:
        """The inverse tangent."""

    def sinh(self) -> Tensor:
        """The hyperbolic sine."""

    def cosh(self) -> Tensor:
        """The hyperbolic cosine."""

    def asinh(self) -> Tensor:
        """The inverse hyperbolic sine."""

    def acosh(self) -> Tensor:
        """The inverse hyperbolic cosine."""

    def atanh(self) -> Tensor:
        """The inverse hyperbolic tangent."""

    def isnan(self) -> Tensor:
        """Whether each element is NaN."""

    def isinf(self) -> Tensor:
        """Whether each element is an infinity."""

    def isfinite(self) -> Tensor:
        """Whether each element is neither NaN nor an infinity."""

    def logical_not(self) -> Tensor:
        """Whether each element is zero."""

    def bitwise_not(self) -> Tensor:
        """`~input`, on integers and bools."""

    def clone(self) -> Tensor:
        """A row-major copy. Being lazy, it fuses into whatever reads it."""

    def contiguous(self) -> Tensor:
        """The same elements if they are row-major already, else a `clone`."""

    def exp(self, fastmath: builtins.bool = False) -> Tensor:
        """
        e to the power of `input`.

        Integers give float32. `fastmath` allows the hardware's approximation, which promises nothing about
        NaN, infinities and the sign of zero.
        """

    def exp2(self, fastmath: builtins.bool = False) -> Tensor:
        """
        2 to the power of `input`.

        Integers give float32. `fastmath` allows the hardware's approximation, which promises nothing about
        NaN, infinities and the sign of zero.
        """

    def exp10(self, fastmath: builtins.bool = False) -> Tensor:
        """
        10 to the power of `input`.

        Integers give float32. `fastmath` allows the hardware's approximation, which promises nothing about
        NaN, infinities and the sign of zero.
        """

    def log(self, fastmath: builtins.bool = False) -> Tensor:
        """
        The natural logarithm.

        Integers give float32. `fastmath` allows the hardware's approximation, which promises nothing about
        NaN, infinities and the sign of zero.
        """

    def log2(self, fastmath: builtins.bool = False) -> Tensor:
        """
        The logarithm to base 2.

        Integers give float32. `fastmath` allows the hardware's approximation, which promises nothing about
        NaN, infinities and the sign of zero.
        """

    def log10(self, fastmath: builtins.bool = False) -> Tensor:
        """
        The logarithm to base 10.

        Integers give float32. `fastmath` allows the hardware's approximation, which promises nothing about
        NaN, infinities and the sign of zero.
        """

    def log1p(self, fastmath: builtins.bool = False) -> Tensor:
        """
        `log(1 + input)`, accurate near 0.

        Integers give float32. `fastmath` allows the hardware's approximation, which promises nothing about
        NaN, infinities and the sign of zero.
        """

    def sin(self, fastmath: builtins.bool = False) -> Tensor:
        """
        The sine.

        Integers give float32. `fastmath` allows the hardware's approximation, which promises nothing about
        NaN, infinities and the sign of zero.
        """

    def cos(self, fastmath: builtins.bool = False) -> Tensor:
        """
        The cosine.

        Integers give float32. `fastmath` allows the hardware's approximation, which promises nothing about
        NaN, infinities and the sign of zero.
        """

    def tan(self, fastmath: builtins.bool = False) -> Tensor:
        """
        The tangent.

        Integers give float32. `fastmath` allows the hardware's approximation, which promises nothing about
        NaN, infinities and the sign of zero.
        """

    def tanh(self, fastmath: builtins.bool = False) -> Tensor:
        """
        The hyperbolic tangent.

        Integers give float32. `fastmath` allows the hardware's approximation, which promises nothing about
        NaN, infinities and the sign of zero.
        """

    def sqrt(self, fastmath: builtins.bool = False) -> Tensor:
        """
        The square root.

        Integers give float32. `fastmath` allows the hardware's approximation, which promises nothing about
        NaN, infinities and the sign of zero.
        """

    def rsqrt(self, fastmath: builtins.bool = False) -> Tensor:
        """
        `1 / sqrt(input)`.

        Integers give float32. `fastmath` allows the hardware's approximation, which promises nothing about
        NaN, infinities and the sign of zero.
        """

    def fabsf(self, fastmath: builtins.bool = False) -> Tensor:
        """TileLang's name for `abs`. It is exact in both modes."""

    def divf(self, other: Tensor | builtins.float, fastmath: builtins.bool = False) -> Tensor:
        """`input / other`. `fastmath` allows the hardware's approximation."""

    def copysignf(self, other: Tensor | builtins.float, fastmath: builtins.bool = False) -> Tensor:
        """TileLang's name for `copysign`. It is exact in both modes."""

    def add(self, other: Tensor | builtins.float, *, alpha: Tensor | builtins.float | None = None) -> Tensor:
        """`input + alpha * other`; on bools, or."""

    def sub(self, other: Tensor | builtins.float, *, alpha: Tensor | builtins.float | None = None) -> Tensor:
        """`input - alpha * other`."""

    def round(self, *, decimals: builtins.int = 0) -> Tensor:
        """The nearest multiple of `10 ** -decimals`; ties go to even."""

    def pow(self, exponent: Tensor | builtins.float) -> Tensor:
        """`input ** exponent`."""

    def div(self, other: Tensor | builtins.float, *, rounding_mode: str | None = None) -> Tensor:
        """
        `input / other`, which is float32 for integers, or the quotient rounded by "floor" or "trunc".
        """

    def clamp(self, min: Tensor | builtins.float | None = None, max: Tensor | builtins.float | None = None) -> Tensor:
        """
        `input` limited to [min, max]. NaN if any of the three is; `max` if it is below `min`.
        """

    def bitcast(self, dtype: onepass._types.DType | str) -> Tensor:
        """
        The same bytes as another dtype. If its size differs, the last axis grows or shrinks to fit.
        """

    def lerp(self, end: Tensor | builtins.float, weight: Tensor | builtins.float) -> Tensor:
        """
        `input + weight * (end - input)`, which is exactly `end` at a weight of 1.
        """

    def masked_fill(self, mask: Tensor, value: Tensor | builtins.float) -> Tensor:
        """`input` with `value` where the bool tensor `mask` holds."""

    def where(self, condition: Tensor, other: Tensor | builtins.float) -> Tensor:
        """Itself where the bool tensor `condition` holds, and `other` elsewhere."""

    def amax(self, dim: builtins.int | Sequence[builtins.int] | None = None, keepdim: builtins.bool = False) -> Tensor:
        """The largest element over `dim`, by default every axis; NaN if any is."""

    def amin(self, dim: builtins.int | Sequence[builtins.int] | None = None, keepdim: builtins.bool = False) -> Tensor:
        """The smallest element over `dim`, by default every axis; NaN if any is."""

    def argmax(
        self, dim: builtins.int | Sequence[builtins.int] | None = None, keepdim: builtins.bool = False
    ) -> Tensor:
        """
        The position of the first NaN or maximum along `dim`, or in row-major order.
        """

    def argmin(
        self, dim: builtins.int | Sequence[builtins.int] | None = None, keepdim: builtins.bool = False
    ) -> Tensor:
        """
        The position of the first NaN or minimum along `dim`, or in row-major order.
        """

    def l1_norm(
        self, dim: builtins.int | Sequence[builtins.int] | None = None, keepdim: builtins.bool = False
    ) -> Tensor:
        """The sum of magnitudes over `dim`, by default every axis. Floats only."""

    def l2_norm(
        self, dim: builtins.int | Sequence[builtins.int] | None = None, keepdim: builtins.bool = False
    ) -> Tensor:
        """
        The root of the sum of squares over `dim`, by default every axis. Floats only.
        """

    def inf_norm(
        self, dim: builtins.int | Sequence[builtins.int] | None = None, keepdim: builtins.bool = False
    ) -> Tensor:
        """The largest magnitude over `dim`, by default every axis. Floats only."""

    def all(self, dim: builtins.int | Sequence[builtins.int] | None = None, keepdim: builtins.bool = False) -> Tensor:
        """
        Whether all elements over `dim` are nonzero. An empty list reduces nothing.
        """

    def any(self, dim: builtins.int | Sequence[builtins.int] | None = None, keepdim: builtins.bool = False) -> Tensor:
        """
        Whether any element over `dim` is nonzero. An empty list reduces nothing.
        """

    def logsumexp(
        self, dim: builtins.int | Sequence[builtins.int] | None = -1, keepdim: builtins.bool = False
    ) -> Tensor:
        """`log(sum(exp(input)))` over `dim`, in one pass and without overflow."""

    def count_nonzero(self, dim: builtins.int | Sequence[builtins.int] | None = None) -> Tensor:
        """How many elements over `dim`, by default every axis, are nonzero."""

    def sum(
        self,
        dim: builtins.int | Sequence[builtins.int] | None = None,
        keepdim: builtins.bool = False,
        *,
        dtype: onepass._types.DType | str | None = None,
    ) -> Tensor:
        """
        The sum over `dim`, by default every axis. Integers and bools give int64.
        """

    def mean(
        self,
        dim: builtins.int | Sequence[builtins.int] | None = None,
        keepdim: builtins.bool = False,
        *,
        dtype: onepass._types.DType | str | None = None,
    ) -> Tensor:
        """The mean over `dim`, by default every axis. Floats only."""

    def prod(
        self,
        dim: builtins.int | Sequence[builtins.int] | None = None,
        keepdim: builtins.bool = False,
        *,
        dtype: onepass._types.DType | str | None = None,
    ) -> Tensor:
        """
        The product along one axis, by default of all elements. Integers and bools give int64.
        """

    def vector_norm(
        self,
        ord: builtins.float = 2,
        dim: builtins.int | Sequence[builtins.int] | None = None,
        keepdim: builtins.bool = False,
        *,
        dtype: onepass._types.DType | str | None = None,
    ) -> Tensor:
        """
        `sum(abs(input) ** ord) ** (1 / ord)` over `dim`, by default every axis. Floats only.

        Order 0 counts the nonzero elements, and the infinities give the greatest and the least magnitude.
        """

    def softmax(
        self, dim: builtins.int | Sequence[builtins.int] | None = None, dtype: onepass._types.DType | str | None = None
    ) -> Tensor:
        """
        `exp(input)` over its sum along `dim`. Leaving out `dim` is deprecated.
        """

    def log_softmax(
        self, dim: builtins.int | Sequence[builtins.int] | None = None, dtype: onepass._types.DType | str | None = None
    ) -> Tensor:
        """
        `input - logsumexp(input)` along `dim`. Leaving out `dim` is deprecated.
        """

    def cumsum(
        self, dim: builtins.int | Sequence[builtins.int] | None = -1, dtype: onepass._types.DType | str | None = None
    ) -> Tensor:
        """The running sum along `dim`. Integers and bools give int64."""

    def cumprod(
        self, dim: builtins.int | Sequence[builtins.int] | None = -1, dtype: onepass._types.DType | str | None = None
    ) -> Tensor:
        """The running product along `dim`. Integers and bools give int64."""

    def logcumsumexp(self, dim: builtins.int = -1) -> Tensor:
        """`log(cumsum(exp(input)))` along `dim`, without overflow."""

    def cummax(self, dim: builtins.int = -1) -> onepass._types.Extreme:
        """
        The running maximum along `dim`, and the position of its latest occurrence.
        """

    def cummin(self, dim: builtins.int = -1) -> onepass._types.Extreme:
        """
        The running minimum along `dim`, and the position of its latest occurrence.
        """

    @overload
    def var(
        self,
        dim: builtins.int | Sequence[builtins.int] | None = None,
        unbiased: builtins.bool | None = None,
        keepdim: builtins.bool = False,
        *,
        correction: builtins.float | None = None,
    ) -> Tensor: ...
    @overload
    def var(self, unbiased: builtins.bool) -> Tensor:
        """
        The variance over `dim`, in one pass. It divides by the count less `correction`, by default 1.
        """

    @overload
    def std(
        self,
        dim: builtins.int | Sequence[builtins.int] | None = None,
        unbiased: builtins.bool | None = None,
        keepdim: builtins.bool = False,
        *,
        correction: builtins.float | None = None,
    ) -> Tensor: ...
    @overload
    def std(self, unbiased: builtins.bool) -> Tensor:
        """The square root of `var`."""

    @overload
    def var_mean(
        self,
        dim: builtins.int | Sequence[builtins.int] | None = None,
        unbiased: builtins.bool | None = None,
        keepdim: builtins.bool = False,
        *,
        correction: builtins.float | None = None,
    ) -> tuple[Tensor, Tensor]: ...
    @overload
    def var_mean(self, unbiased: builtins.bool) -> tuple[Tensor, Tensor]:
        """`var` and `mean`, from one pass if they are realized together."""

    @overload
    def max(self) -> Tensor:
        """The extreme of all elements."""

    @overload
    def max(self, other: Tensor) -> Tensor:
        """The extreme of each pair of elements."""

    @overload
    def max(self, dim: builtins.int, keepdim: builtins.bool = False) -> onepass._types.Extreme:
        """The extreme along `dim`, and its position."""

    @overload
    def min(self) -> Tensor:
        """The extreme of all elements."""

    @overload
    def min(self, other: Tensor) -> Tensor:
        """The extreme of each pair of elements."""

    @overload
    def min(self, dim: builtins.int, keepdim: builtins.bool = False) -> onepass._types.Extreme:
        """The extreme along `dim`, and its position."""

    def sort(
        self, dim: builtins.int = -1, descending: builtins.bool = False, stable: builtins.bool | None = None
    ) -> onepass._types.Extreme:
        """
        The elements in order along `dim`, and their positions. It is always stable, and NaN is greatest.
        """

    def argsort(
        self, dim: builtins.int = -1, descending: builtins.bool = False, stable: builtins.bool | None = None
    ) -> Tensor:
        """The positions of `sort`."""

    def topk(
        self, k: builtins.int, dim: builtins.int = -1, largest: builtins.bool = True, sorted: builtins.bool = True
    ) -> onepass._types.Extreme:
        """
        The `k` largest or smallest elements along `dim`, always in order, and their positions. A tie goes to the lower.
        """

    def kthvalue(
        self, k: builtins.int, dim: builtins.int = -1, keepdim: builtins.bool = False
    ) -> onepass._types.Extreme:
        """
        The `k`th smallest element along `dim`, counted from 1, and its position.
        """

    @overload
    def median(self) -> Tensor:
        """The median of all elements: of two, the lower."""

    @overload
    def median(self, dim: builtins.int, keepdim: builtins.bool = False) -> onepass._types.Extreme:
        """The median along `dim`, or the first NaN, and its position."""

    def filter_logits(
        self,
        top_k: Tensor | builtins.float | None = None,
        top_p: Tensor | builtins.float | None = None,
        min_p: Tensor | builtins.float | None = None,
    ) -> Tensor:
        """
        `logits` with -inf outside the set that the filters keep along the last axis.

        They apply in this order, each to what the last one left, and ties at a threshold stay. Each is a number, or a
        tensor with one value for each row.
        """

    def sample(
        self,
        temperature: Tensor | builtins.float = 1.0,
        top_k: Tensor | builtins.float | None = None,
        top_p: Tensor | builtins.float | None = None,
        min_p: Tensor | builtins.float | None = None,
        seed: Tensor | builtins.float | None = None,
    ) -> Tensor:
        """
        An int64 token for each row, from the softmax of `filter_logits(logits / temperature, ...)`.

        Each option is a number, or a tensor with one value for each row. Temperature 0 is `argmax`.
        """

    def multinomial(
        self,
        num_samples: builtins.int,
        replacement: builtins.bool = False,
        *,
        seed: Tensor | builtins.float | None = None,
    ) -> Tensor:
        """
        `num_samples` positions from each row, with chances in proportion to its elements.
        """

    @overload
    def reshape(self, shape: Sequence[builtins.int]) -> Tensor: ...
    @overload
    def reshape(self, *shape: builtins.int) -> Tensor:
        """
        Another shape, in which one size may be -1: a view if strides allow, else a copy.
        """

    @overload
    def view(self, shape: Sequence[builtins.int]) -> Tensor: ...
    @overload
    def view(self, *shape: builtins.int) -> Tensor:
        """`reshape` that raises rather than copy."""

    @overload
    def permute(self, dims: Sequence[builtins.int]) -> Tensor: ...
    @overload
    def permute(self, *dims: builtins.int) -> Tensor:
        """A view with the axes in this order."""

    @overload
    def repeat(self, repeats: Sequence[builtins.int]) -> Tensor: ...
    @overload
    def repeat(self, *repeats: builtins.int) -> Tensor:
        """
        A copy with the whole of it so many times along each axis. Further counts add axes.
        """

    @overload
    def expand(self, shape: Sequence[builtins.int]) -> Tensor: ...
    @overload
    def expand(self, *shape: builtins.int) -> Tensor:
        """
        A view that repeats axes of size 1 and adds axes in front. -1 keeps a size.
        """

    def flatten(self, start_dim: builtins.int = 0, end_dim: builtins.int = -1) -> Tensor:
        """
        `reshape` that merges the axes from `start_dim` to `end_dim`, both included.
        """

    def transpose(self, dim0: builtins.int, dim1: builtins.int) -> Tensor:
        """A view with two axes swapped."""

    def squeeze(self, dim: builtins.int | Sequence[builtins.int] | None = None) -> Tensor:
        """
        A view without those of the axes `dim` that have size 1; by default, all such.
        """

    def unsqueeze(self, dim: builtins.int) -> Tensor:
        """A view with a new axis of size 1."""

    def narrow(self, dim: builtins.int, start: builtins.int, length: builtins.int) -> Tensor:
        """A view of `length` elements from `start` along `dim`."""

    def select(self, dim: builtins.int, index: builtins.int) -> Tensor:
        """A view of the slice at `index`, without the axis."""

    @overload
    def flip(self, dims: builtins.int | Sequence[builtins.int]) -> Tensor:
        """A copy with these axes reversed."""

    @overload
    def flip(self, *dims: builtins.int) -> Tensor: ...
    @property
    def mT(self) -> Tensor:
        """A view with the last two axes swapped."""

    @property
    def T(self) -> Tensor:
        """A view with the axes in reverse order."""

    def gather(self, dim: builtins.int, index: Tensor) -> Tensor:
        """
        `input` at the positions that `index` gives along `dim`; the result has the shape of `index`.

        An index outside [0, size) touches no other memory, and makes the next read or `synchronize` raise.
        """

    def index_select(self, dim: builtins.int, index: Tensor) -> Tensor:
        """
        The slices along `dim` that the vector `index` names. Its entries are checked as in `gather`.
        """

    def assign_at(self, dim: builtins.int, start: Tensor, value: Tensor) -> Tensor:
        """
        `input.narrow(dim, start, value.size(dim)).assign(value)` for a `start` that is a tensor of one integer,
        so that another start needs no other plan. The result shares the elements of `input`.

        A start that is out of range acts as the nearest that is not, and makes the next read raise.
        """

    def pad(self, pad: Sequence[builtins.int], mode: str = "constant", value: builtins.float | None = None) -> Tensor:
        """
        `input` with a border: of `value`, or one that is to "reflect" it, "replicate" its edge or be "circular".

        `pad` holds (before, after) for the last axis, then for the one before it, and so on. A negative width crops.
        """

    def split(self, split_size: builtins.int | Sequence[builtins.int], dim: builtins.int = 0) -> tuple[Tensor, ...]:
        """
        Views of pieces along `dim`: of the listed sizes, or all of one size but for a shorter last one.
        """

    def chunk(self, chunks: builtins.int, dim: builtins.int = 0) -> tuple[Tensor, ...]:
        """`split` by the least size that gives at most `chunks` pieces."""

    def unbind(self, dim: builtins.int = 0) -> tuple[Tensor, ...]:
        """A view of each slice along `dim`, without the axis."""

    def repeat_interleave(
        self,
        repeats: Tensor | builtins.float,
        dim: builtins.int | None = None,
        *,
        output_size: builtins.int | None = None,
    ) -> Tensor:
        """
        Each slice along `dim` so many times in a row; with no `dim`, each element of the flattened `input`.

        A tensor holds a count for each slice. Their total is then read, unless it is given as `output_size`.
        """

    def roll(
        self, shifts: builtins.int | Sequence[builtins.int], dims: builtins.int | Sequence[builtins.int] | None = None
    ) -> Tensor:
        """
        The elements moved along each of `dims` by its shift, and around the ends. With no `dims`, in row-major order.
        """

    def tril(self, diagonal: builtins.int = 0) -> Tensor:
        """
        Each matrix with zeros above a diagonal. Positive ones lie above the main one.
        """

    def triu(self, diagonal: builtins.int = 0) -> Tensor:
        """
        Each matrix with zeros below a diagonal. Positive ones lie above the main one.
        """

    def matmul(self, other: Tensor) -> Tensor:
        """
        `input @ other`. Axes before the last two broadcast, and a vector is a row on the left and a column on
        the right. The two share one dtype; 16-bit floats are accumulated in float32 and rounded once.
        """

    def __matmul__(self, arg: Tensor, /) -> Tensor: ...
    def detach(self) -> Tensor:
        """A lazy copy that does not require grad."""

    def requires_grad_(self, requires_grad: builtins.bool = True) -> Tensor:
        """
        Marks its elements as ones that `grad` may be asked about, and returns it.

        What is computed from it from now on requires grad too, and keeps its graph when it is realized. An
        `assign` to a marked tensor is an update: the new elements are marked, and no gradient passes them.
        """

    @property
    def requires_grad(self) -> builtins.bool:
        """
        Whether it is marked, or is a float that was computed from a marked tensor.
        """

    @requires_grad.setter
    def requires_grad(self, arg: builtins.bool, /) -> None: ...
    def __getitem__(self, key: object | None) -> Tensor:
        """
        Integers, 0-d tensors, slices with a positive step, None and ... give a view. Other tensors or lists of
        integers give a copy, and are checked like the index of `gather`, except that they may be negative.
        """

    def __setitem__(self, key: object | None, value: Tensor | builtins.float) -> None:
        """
        Writes `value` to the elements that the key names; of equal indices, the last wins. With a bool tensor in
        the key, fills in one value where it holds.
        """

    def __iter__(self) -> Iterator[Tensor]: ...
    def __dlpack_device__(self) -> tuple[builtins.int, builtins.int]:
        """DLPack's code for its kind of device, and the device's number."""

    def __dlpack__(
        self,
        *,
        stream: builtins.int | None = None,
        max_version: tuple[builtins.int, builtins.int] | None = None,
        dl_device: tuple[builtins.int, builtins.int] | None = None,
        copy: builtins.bool | None = None,
    ) -> object:
        """
        Realizes it and shares its memory, as `torch.from_dlpack(x)` and its like ask. The consumer's stream is
        made to wait for the elements. A view with a negative stride goes as a copy.
        """

class Device:
    """Where a tensor lives and its kernels run. It equals its name."""

    def __init__(self, name: Device | str) -> None:
        """
        "cpu", "cuda", "cuda:N", or "sim", the simulator that checks GPU programs on the host.
        """

    @property
    def type(self) -> str:
        """ "cpu", "cuda" or "sim"."""

    @property
    def index(self) -> int:
        """Its number among the devices of its type."""

    def __str__(self) -> str: ...
    def __repr__(self) -> str: ...
    def __eq__(self, arg: object, /) -> bool: ...
    def __hash__(self) -> int: ...
    def __reduce__(self) -> tuple[Any, ...]: ...

def default_device() -> Device:
    """ONEPASS_DEVICE if it is set; else cuda if there is a GPU; else cpu."""

def cuda_available() -> bool:
    """
    Whether there is a driver and a GPU of compute capability 8.0 or more. Asking initialises CUDA.
    """

def add_nvrtc_folder(folder: str) -> None:
    """
    One more place to look for NVRTC, after the loader's path, the CUDA toolkit and NVIDIA's wheels.
    """

def current_stream(device: Device | str | None = None) -> int:
    """
    The handle of the stream that this thread's work goes to; 1 is the legacy stream.
    """

class _StreamGuard:
    def __init__(self, arg0: Device | str, arg1: int, /) -> None: ...
    def close(self) -> None: ...

class RegisterLayout:
    """
    Says which thread and register holds each element.

    Each axis is split into digits, one for each of the levels vector, lane, register, warp,
    cluster, grid and loop. A kernel's layout has two axes: its rows, then a row's elements.
    """

    def __init__(self, text: str) -> None:
        """
        Reads what `str` gives, such as "[warp 4][vector 8, lane 32]". A level left out has extent 1.
        """

    @property
    def rank(self) -> int:
        """The number of axes."""

    def size(self, axis: int) -> int:
        """The number of elements that the digits of `axis` cover."""

    def extent(self, axis: int, level: str) -> int:
        """The digit of `axis` at a level, such as "lane"."""

    def __str__(self) -> str: ...
    def __repr__(self) -> str: ...
    def __eq__(self, arg: RegisterLayout, /) -> bool: ...
    def __hash__(self) -> int: ...
    def __reduce__(self) -> tuple[Any, ...]: ...

class RegisterTensor:
    """
    A tile that a group of threads holds in registers, as lowering sees each value.

    Without a layout of its own, it infers one from the tiles that it is combined with.
    """

    @staticmethod
    def create(
        dtype: onepass._types.DType | str, shape: Sequence[int], layout: RegisterLayout | None = None
    ) -> RegisterTensor:
        """A tile of zeros. The layout must cover the shape."""

    @property
    def dtype(self) -> onepass._types.DType:
        """The type of its elements."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each axis."""

    @property
    def has_layout(self) -> bool:
        """Whether a layout has been given or inferred."""

    @property
    def layout(self) -> RegisterLayout:
        """Raises until a layout has been given or inferred."""

    def squeeze(self, dim: int) -> RegisterTensor:
        """The tile without an axis of size 1."""

    @overload
    def __add__(self, arg: RegisterTensor, /) -> RegisterTensor: ...
    @overload
    def __add__(self, arg: float, /) -> RegisterTensor: ...
    def __radd__(self, arg: float, /) -> RegisterTensor: ...
    @overload
    def __sub__(self, arg: RegisterTensor, /) -> RegisterTensor: ...
    @overload
    def __sub__(self, arg: float, /) -> RegisterTensor: ...
    def __rsub__(self, arg: float, /) -> RegisterTensor: ...
    @overload
    def __mul__(self, arg: RegisterTensor, /) -> RegisterTensor: ...
    @overload
    def __mul__(self, arg: float, /) -> RegisterTensor: ...
    def __rmul__(self, arg: float, /) -> RegisterTensor: ...
    @overload
    def __truediv__(self, arg: RegisterTensor, /) -> RegisterTensor: ...
    @overload
    def __truediv__(self, arg: float, /) -> RegisterTensor: ...
    def __rtruediv__(self, arg: float, /) -> RegisterTensor: ...

@overload
def scatter(input: Tensor, dim: int, index: Tensor, src: Tensor | float) -> Tensor:
    """
    `input` with each element of `src` at the position that `index` gives along `dim`.

    Of equal indices, the last wins. They are checked as in `gather`.
    """

@overload
def scatter(input: Tensor, dim: int, index: Tensor, value: Tensor | float) -> Tensor:
    """The same with one value for all positions."""

@overload
def scatter(input: Tensor, dim: int, index: Tensor, src: Tensor | float, *, reduce: str) -> Tensor: ...
@overload
def scatter(input: Tensor, dim: int, index: Tensor, value: Tensor | float, *, reduce: str) -> Tensor:
    """`scatter_reduce` for 'add' or 'multiply'."""

def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """
    `input` with each element of `src` added at the position that `index` gives along `dim`.

    The sums have the same bits on every run.
    """

def scatter_reduce(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """
    `scatter_add` for the reduction 'sum', 'prod', 'mean', 'amax' or 'amin'.

    Without `include_self`, an element of `input` is kept only where no index names it.
    """

def index_add(input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: float = 1) -> Tensor:
    """
    `input` with `alpha` times each slice of `source` along `dim` added to the slice that `index` names.
    """

def index_put(
    input: Tensor, indices: Sequence[Tensor | None], values: Tensor | float, accumulate: bool = False
) -> Tensor:
    """
    A new tensor: `input` once `input[indices] = values`, or with `accumulate`, once each value is added.

    None among the indices stands for a whole axis.
    """

def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """
    How often each of 0, 1, ... occurs in a vector of integers, or the sum of its `weights`.

    The result goes up to the greatest, which is read at once, and has at least `minlength` elements. Under `jit` it
    has exactly that many, and a greater value is an index out of range.
    """

@overload
def _segment_reduce(arg0: Tensor, arg1: str, arg2: Tensor, arg3: int, /) -> Tensor: ...
@overload
def _segment_reduce(arg0: Sequence[Tensor], arg1: _Reducer, arg2: Tensor, arg3: int, /) -> list[Tensor]: ...
def _dropout_mask(arg0: Tensor, arg1: Sequence[int], arg2: float, /) -> Tensor: ...
def _add_gradients(arg0: Tensor, arg1: Tensor, /) -> Tensor: ...
def _share_passes(arg: Sequence[Tensor], /) -> None: ...
def _as_number(arg: Tensor, /) -> Tensor: ...
def _from_host(
    arg0: int,
    arg1: int,
    arg2: onepass._types.DType | str,
    arg3: Sequence[int],
    arg4: onepass._types.DType | str,
    arg5: Device | str | None,
    /,
) -> Tensor: ...
def mul(input: Tensor | float, other: Tensor | float) -> Tensor:
    """`input * other`; on bools, and."""

def floor_divide(input: Tensor | float, other: Tensor | float) -> Tensor:
    """`input // other`, which rounds down."""

def remainder(input: Tensor | float, other: Tensor | float) -> Tensor:
    """`input % other`, with the sign of `other`."""

def fmod(input: Tensor | float, other: Tensor | float) -> Tensor:
    """The remainder with the sign of `input`."""

def xlogy(input: Tensor | float, other: Tensor | float) -> Tensor:
    """`input * log(other)`, but 0 where `input` is 0 and `other` is not NaN."""

def atan2(input: Tensor | float, other: Tensor | float) -> Tensor:
    """
    The angle of the point whose height is `input` and whose abscissa is `other`.
    """

def maximum(input: Tensor | float, other: Tensor | float) -> Tensor:
    """The larger of the two; NaN if either is."""

def minimum(input: Tensor | float, other: Tensor | float) -> Tensor:
    """The smaller of the two; NaN if either is."""

def max2(input: Tensor | float, other: Tensor | float) -> Tensor:
    """TileLang's name for `maximum`."""

def min2(input: Tensor | float, other: Tensor | float) -> Tensor:
    """TileLang's name for `minimum`."""

def eq(input: Tensor | float, other: Tensor | float) -> Tensor:
    """`input == other`."""

def ne(input: Tensor | float, other: Tensor | float) -> Tensor:
    """`input != other`."""

def lt(input: Tensor | float, other: Tensor | float) -> Tensor:
    """`input < other`."""

def le(input: Tensor | float, other: Tensor | float) -> Tensor:
    """`input <= other`."""

def gt(input: Tensor | float, other: Tensor | float) -> Tensor:
    """`input > other`."""

def ge(input: Tensor | float, other: Tensor | float) -> Tensor:
    """`input >= other`."""

def logical_and(input: Tensor | float, other: Tensor | float) -> Tensor:
    """Whether both are nonzero."""

def logical_or(input: Tensor | float, other: Tensor | float) -> Tensor:
    """Whether either is nonzero."""

def logical_xor(input: Tensor | float, other: Tensor | float) -> Tensor:
    """Whether just one is nonzero."""

def bitwise_and(input: Tensor | float, other: Tensor | float) -> Tensor:
    """`input & other`, on integers and bools."""

def bitwise_or(input: Tensor | float, other: Tensor | float) -> Tensor:
    """`input | other`, on integers and bools."""

def bitwise_xor(input: Tensor | float, other: Tensor | float) -> Tensor:
    """`input ^ other`, on integers and bools."""

def bitwise_left_shift(input: Tensor | float, other: Tensor | float) -> Tensor:
    """`input << other`. A count outside the width gives 0."""

def bitwise_right_shift(input: Tensor | float, other: Tensor | float) -> Tensor:
    """`input >> other`, which keeps the sign."""

def copysign(input: Tensor | float, other: Tensor | float) -> Tensor:
    """The magnitude of `input` with the sign bit of `other`."""

def neg(input: Tensor) -> Tensor:
    """`-input`."""

def abs(input: Tensor) -> Tensor:
    """The absolute value."""

def abs2(input: Tensor) -> Tensor:
    """TileLang's name for `abs`. It is not the square."""

def square(input: Tensor) -> Tensor:
    """`input * input`."""

def reciprocal(input: Tensor) -> Tensor:
    """`1 / input`."""

def floor(input: Tensor) -> Tensor:
    """Rounds down."""

def ceil(input: Tensor) -> Tensor:
    """Rounds up."""

def trunc(input: Tensor) -> Tensor:
    """Rounds toward zero."""

def erf(input: Tensor) -> Tensor:
    """The error function."""

def sigmoid(input: Tensor) -> Tensor:
    """`1 / (1 + exp(-input))`."""

def sign(input: Tensor) -> Tensor:
    """-1, 0 or 1 in the dtype of `input`; 0 for NaN."""

def relu(input: Tensor) -> Tensor:
    """`maximum(input, 0)`, with no gradient at 0."""

def expm1(input: Tensor) -> Tensor:
    """`exp(input) - 1`, accurate near 0."""

def asin(input: Tensor) -> Tensor:
    """The inverse sine."""

def acos(input: Tensor) -> Tensor:
    """The inverse cosine."""

def atan(input: Tensor) -> Tensor:
    """The inverse tangent."""

def sinh(input: Tensor) -> Tensor:
    """The hyperbolic sine."""

def cosh(input: Tensor) -> Tensor:
    """The hyperbolic cosine."""

def asinh(input: Tensor) -> Tensor:
    """The inverse hyperbolic sine."""

def acosh(input: Tensor) -> Tensor:
    """The inverse hyperbolic cosine."""

def atanh(input: Tensor) -> Tensor:
    """The inverse hyperbolic tangent."""

def isnan(input: Tensor) -> Tensor:
    """Whether each element is NaN."""

def isinf(input: Tensor) -> Tensor:
    """Whether each element is an infinity."""

def isfinite(input: Tensor) -> Tensor:
    """Whether each element is neither NaN nor an infinity."""

def logical_not(input: Tensor) -> Tensor:
    """Whether each element is zero."""

def bitwise_not(input: Tensor) -> Tensor:
    """`~input`, on integers and bools."""

def clone(input: Tensor) -> Tensor:
    """A row-major copy. Being lazy, it fuses into whatever reads it."""

def contiguous(input: Tensor) -> Tensor:
    """The same elements if they are row-major already, else a `clone`."""

def exp(input: Tensor, fastmath: bool = False) -> Tensor:
    """
    e to the power of `input`.

    Integers give float32. `fastmath` allows the hardware's approximation, which promises nothing about
    NaN, infinities and the sign of zero.
    """

def exp2(input: Tensor, fastmath: bool = False) -> Tensor:
    """
    2 to the power of `input`.

    Integers give float32. `fastmath` allows the hardware's approximation, which promises nothing about
    NaN, infinities and the sign of zero.
    """

def exp10(input: Tensor, fastmath: bool = False) -> Tensor:
    """
    10 to the power of `input`.

    Integers give float32. `fastmath` allows the hardware's approximation, which promises nothing about
    NaN, infinities and the sign of zero.
    """

def log(input: Tensor, fastmath: bool = False) -> Tensor:
    """
    The natural logarithm.

    Integers give float32. `fastmath` allows the hardware's approximation, which promises nothing about
    NaN, infinities and the sign of zero.
    """

def log2(input: Tensor, fastmath: bool = False) -> Tensor:
    """
    The logarithm to base 2.

    Integers give float32. `fastmath` allows the hardware's approximation, which promises nothing about
    NaN, infinities and the sign of zero.
    """

def log10(input: Tensor, fastmath: bool = False) -> Tensor:
    """
    The logarithm to base 10.

    Integers give float32. `fastmath` allows the hardware's approximation, which promises nothing about
    NaN, infinities and the sign of zero.
    """

def log1p(input: Tensor, fastmath: bool = False) -> Tensor:
    """
    `log(1 + input)`, accurate near 0.

    Integers give float32. `fastmath` allows the hardware's approximation, which promises nothing about
    NaN, infinities and the sign of zero.
    """

def sin(input: Tensor, fastmath: bool = False) -> Tensor:
    """
    The sine.

    Integers give float32. `fastmath` allows the hardware's approximation, which promises nothing about
    NaN, infinities and the sign of zero.
    """

def cos(input: Tensor, fastmath: bool = False) -> Tensor:
    """
    The cosine.

    Integers give float32. `fastmath` allows the hardware's approximation, which promises nothing about
    NaN, infinities and the sign of zero.
    """

def tan(input: Tensor, fastmath: bool = False) -> Tensor:
    """
    The tangent.

    Integers give float32. `fastmath` allows the hardware's approximation, which promises nothing about
    NaN, infinities and the sign of zero.
    """

def tanh(input: Tensor, fastmath: bool = False) -> Tensor:
    """
    The hyperbolic tangent.

    Integers give float32. `fastmath` allows the hardware's approximation, which promises nothing about
    NaN, infinities and the sign of zero.
    """

def sqrt(input: Tensor, fastmath: bool = False) -> Tensor:
    """
    The square root.

    Integers give float32. `fastmath` allows the hardware's approximation, which promises nothing about
    NaN, infinities and the sign of zero.
    """

def rsqrt(input: Tensor, fastmath: bool = False) -> Tensor:
    """
    `1 / sqrt(input)`.

    Integers give float32. `fastmath` allows the hardware's approximation, which promises nothing about
    NaN, infinities and the sign of zero.
    """

def fabsf(input: Tensor, fastmath: bool = False) -> Tensor:
    """TileLang's name for `abs`. It is exact in both modes."""

def divf(input: Tensor | float, other: Tensor | float, fastmath: bool = False) -> Tensor:
    """`input / other`. `fastmath` allows the hardware's approximation."""

def copysignf(input: Tensor | float, other: Tensor | float, fastmath: bool = False) -> Tensor:
    """TileLang's name for `copysign`. It is exact in both modes."""

def add(input: Tensor | float, other: Tensor | float, *, alpha: Tensor | float | None = None) -> Tensor:
    """`input + alpha * other`; on bools, or."""

def sub(input: Tensor | float, other: Tensor | float, *, alpha: Tensor | float | None = None) -> Tensor:
    """`input - alpha * other`."""

def round(input: Tensor, *, decimals: int = 0) -> Tensor:
    """The nearest multiple of `10 ** -decimals`; ties go to even."""

def pow(input: Tensor | float, exponent: Tensor | float) -> Tensor:
    """`input ** exponent`."""

def div(input: Tensor | float, other: Tensor | float, *, rounding_mode: str | None = None) -> Tensor:
    """
    `input / other`, which is float32 for integers, or the quotient rounded by "floor" or "trunc".
    """

def clamp(input: Tensor, min: Tensor | float | None = None, max: Tensor | float | None = None) -> Tensor:
    """
    `input` limited to [min, max]. NaN if any of the three is; `max` if it is below `min`.
    """

def bitcast(input: Tensor, dtype: onepass._types.DType | str) -> Tensor:
    """
    The same bytes as another dtype. If its size differs, the last axis grows or shrinks to fit.
    """

def lerp(input: Tensor, end: Tensor | float, weight: Tensor | float) -> Tensor:
    """
    `input + weight * (end - input)`, which is exactly `end` at a weight of 1.
    """

def masked_fill(input: Tensor, mask: Tensor, value: Tensor | float) -> Tensor:
    """`input` with `value` where the bool tensor `mask` holds."""

def where(condition: Tensor, input: Tensor | float, other: Tensor | float) -> Tensor:
    """
    `input` where the bool tensor `condition` holds, and `other` elsewhere.
    """

def result_type(tensor1: Tensor | float, tensor2: Tensor | float) -> onepass._types.DType:
    """The dtype that the two promote to."""

def promote_types(type1: onepass._types.DType | str, type2: onepass._types.DType | str) -> onepass._types.DType:
    """
    The smallest dtype that holds both, where any float counts as holding any integer.
    """

def silu(input: Tensor) -> Tensor:
    """`input * sigmoid(input)`."""

def logsigmoid(input: Tensor) -> Tensor:
    """`log(sigmoid(input))`, without overflow."""

def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """
    `input` times the chance that a standard normal number is below it, or the approximation of that by "tanh".
    """

def softplus(input: Tensor, beta: float = 1, threshold: float = 20) -> Tensor:
    """
    `log(1 + exp(beta * input)) / beta`; or `input`, where `beta * input` is above `threshold`.
    """

def rms_norm(
    input: Tensor, normalized_shape: Sequence[int], weight: Tensor | None = None, eps: float | None = None
) -> Tensor:
    """
    `input / sqrt(mean(input ** 2) + eps) * weight`, over the last axes, whose sizes `normalized_shape` repeats.

    `eps` is by default the epsilon of float32, or of float64 for that dtype.
    """

def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-05,
) -> Tensor:
    """
    `(input - mean) / sqrt(variance + eps) * weight + bias`, over the last axes, as in `rms_norm`.
    """

def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0,
) -> Tensor:
    """
    The loss of logits whose classes lie along axis 1, or along their only one.

    `target` holds integer labels and lacks that axis, or holds probabilities. A label that is `ignore_index` has
    a loss of 0 and does not count in the mean; the others are checked like the index of `gather`.
    """

def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """
    int64 with a new last axis, which is 1 at each label and else 0.

    With a `num_classes` of -1, it reads the greatest label to find their number.
    """

def amax(input: Tensor, dim: int | Sequence[int] | None = None, keepdim: bool = False) -> Tensor:
    """The largest element over `dim`, by default every axis; NaN if any is."""

def amin(input: Tensor, dim: int | Sequence[int] | None = None, keepdim: bool = False) -> Tensor:
    """The smallest element over `dim`, by default every axis; NaN if any is."""

def argmax(input: Tensor, dim: int | Sequence[int] | None = None, keepdim: bool = False) -> Tensor:
    """
    The position of the first NaN or maximum along `dim`, or in row-major order.
    """

def argmin(input: Tensor, dim: int | Sequence[int] | None = None, keepdim: bool = False) -> Tensor:
    """
    The position of the first NaN or minimum along `dim`, or in row-major order.
    """

def l1_norm(input: Tensor, dim: int | Sequence[int] | None = None, keepdim: bool = False) -> Tensor:
    """The sum of magnitudes over `dim`, by default every axis. Floats only."""

def l2_norm(input: Tensor, dim: int | Sequence[int] | None = None, keepdim: bool = False) -> Tensor:
    """
    The root of the sum of squares over `dim`, by default every axis. Floats only.
    """

def inf_norm(input: Tensor, dim: int | Sequence[int] | None = None, keepdim: bool = False) -> Tensor:
    """The largest magnitude over `dim`, by default every axis. Floats only."""

def all(input: Tensor, dim: int | Sequence[int] | None = None, keepdim: bool = False) -> Tensor:
    """
    Whether all elements over `dim` are nonzero. An empty list reduces nothing.
    """

def any(input: Tensor, dim: int | Sequence[int] | None = None, keepdim: bool = False) -> Tensor:
    """
    Whether any element over `dim` is nonzero. An empty list reduces nothing.
    """

def logsumexp(input: Tensor, dim: int | Sequence[int] | None = -1, keepdim: bool = False) -> Tensor:
    """`log(sum(exp(input)))` over `dim`, in one pass and without overflow."""

def count_nonzero(input: Tensor, dim: int | Sequence[int] | None = None) -> Tensor:
    """How many elements over `dim`, by default every axis, are nonzero."""

def sum(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: onepass._types.DType | str | None = None,
) -> Tensor:
    """
    The sum over `dim`, by default every axis. Integers and bools give int64.
    """

def mean(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: onepass._types.DType | str | None = None,
) -> Tensor:
    """The mean over `dim`, by default every axis. Floats only."""

def prod(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: onepass._types.DType | str | None = None,
) -> Tensor:
    """
    The product along one axis, by default of all elements. Integers and bools give int64.
    """

def vector_norm(
    input: Tensor,
    ord: float = 2,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: onepass._types.DType | str | None = None,
) -> Tensor:
    """
    `sum(abs(input) ** ord) ** (1 / ord)` over `dim`, by default every axis. Floats only.

    Order 0 counts the nonzero elements, and the infinities give the greatest and the least magnitude.
    """

def softmax(
    input: Tensor, dim: int | Sequence[int] | None = None, dtype: onepass._types.DType | str | None = None
) -> Tensor:
    """
    `exp(input)` over its sum along `dim`. Leaving out `dim` is deprecated.
    """

def log_softmax(
    input: Tensor, dim: int | Sequence[int] | None = None, dtype: onepass._types.DType | str | None = None
) -> Tensor:
    """
    `input - logsumexp(input)` along `dim`. Leaving out `dim` is deprecated.
    """

def cumsum(
    input: Tensor, dim: int | Sequence[int] | None = -1, dtype: onepass._types.DType | str | None = None
) -> Tensor:
    """The running sum along `dim`. Integers and bools give int64."""

def cumprod(
    input: Tensor, dim: int | Sequence[int] | None = -1, dtype: onepass._types.DType | str | None = None
) -> Tensor:
    """The running product along `dim`. Integers and bools give int64."""

def logcumsumexp(input: Tensor, dim: int = -1) -> Tensor:
    """`log(cumsum(exp(input)))` along `dim`, without overflow."""

def cummax(input: Tensor, dim: int = -1) -> onepass._types.Extreme:
    """
    The running maximum along `dim`, and the position of its latest occurrence.
    """

def cummin(input: Tensor, dim: int = -1) -> onepass._types.Extreme:
    """
    The running minimum along `dim`, and the position of its latest occurrence.
    """

@overload
def var(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor: ...
@overload
def var(input: Tensor, unbiased: bool) -> Tensor:
    """
    The variance over `dim`, in one pass. It divides by the count less `correction`, by default 1.
    """

@overload
def std(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor: ...
@overload
def std(input: Tensor, unbiased: bool) -> Tensor:
    """The square root of `var`."""

@overload
def var_mean(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> tuple[Tensor, Tensor]: ...
@overload
def var_mean(input: Tensor, unbiased: bool) -> tuple[Tensor, Tensor]:
    """`var` and `mean`, from one pass if they are realized together."""

@overload
def max(input: Tensor) -> Tensor:
    """The extreme of all elements."""

@overload
def max(input: Tensor, other: Tensor) -> Tensor:
    """The extreme of each pair of elements."""

@overload
def max(input: Tensor, dim: int, keepdim: bool = False) -> onepass._types.Extreme:
    """The extreme along `dim`, and its position."""

@overload
def min(input: Tensor) -> Tensor:
    """The extreme of all elements."""

@overload
def min(input: Tensor, other: Tensor) -> Tensor:
    """The extreme of each pair of elements."""

@overload
def min(input: Tensor, dim: int, keepdim: bool = False) -> onepass._types.Extreme:
    """The extreme along `dim`, and its position."""

def sort(input: Tensor, dim: int = -1, descending: bool = False, stable: bool | None = None) -> onepass._types.Extreme:
    """
    The elements in order along `dim`, and their positions. It is always stable, and NaN is greatest.
    """

def argsort(input: Tensor, dim: int = -1, descending: bool = False, stable: bool | None = None) -> Tensor:
    """The positions of `sort`."""

def topk(input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> onepass._types.Extreme:
    """
    The `k` largest or smallest elements along `dim`, always in order, and their positions. A tie goes to the lower.
    """

def kthvalue(input: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> onepass._types.Extreme:
    """
    The `k`th smallest element along `dim`, counted from 1, and its position.
    """

@overload
def median(input: Tensor) -> Tensor:
    """The median of all elements: of two, the lower."""

@overload
def median(input: Tensor, dim: int, keepdim: bool = False) -> onepass._types.Extreme:
    """The median along `dim`, or the first NaN, and its position."""

def filter_logits(
    logits: Tensor,
    top_k: Tensor | float | None = None,
    top_p: Tensor | float | None = None,
    min_p: Tensor | float | None = None,
) -> Tensor:
    """
    `logits` with -inf outside the set that the filters keep along the last axis.

    They apply in this order, each to what the last one left, and ties at a threshold stay. Each is a number, or a
    tensor with one value for each row.
    """

def sample(
    logits: Tensor,
    temperature: Tensor | float = 1.0,
    top_k: Tensor | float | None = None,
    top_p: Tensor | float | None = None,
    min_p: Tensor | float | None = None,
    seed: Tensor | float | None = None,
) -> Tensor:
    """
    An int64 token for each row, from the softmax of `filter_logits(logits / temperature, ...)`.

    Each option is a number, or a tensor with one value for each row. Temperature 0 is `argmax`.
    """

def multinomial(
    input: Tensor, num_samples: int, replacement: bool = False, *, seed: Tensor | float | None = None
) -> Tensor:
    """
    `num_samples` positions from each row, with chances in proportion to its elements.
    """

def reshape(input: Tensor, shape: Sequence[int]) -> Tensor:
    """
    Another shape, in which one size may be -1: a view if strides allow, else a copy.
    """

def view(input: Tensor, shape: Sequence[int]) -> Tensor:
    """`reshape` that raises rather than copy."""

def permute(input: Tensor, dims: Sequence[int]) -> Tensor:
    """A view with the axes in this order."""

def repeat(input: Tensor, repeats: Sequence[int]) -> Tensor:
    """
    A copy with the whole of it so many times along each axis. Further counts add axes.
    """

def expand(input: Tensor, shape: Sequence[int]) -> Tensor:
    """
    A view that repeats axes of size 1 and adds axes in front. -1 keeps a size.
    """

def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """
    `reshape` that merges the axes from `start_dim` to `end_dim`, both included.
    """

def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """A view with two axes swapped."""

def squeeze(input: Tensor, dim: int | Sequence[int] | None = None) -> Tensor:
    """
    A view without those of the axes `dim` that have size 1; by default, all such.
    """

def unsqueeze(input: Tensor, dim: int) -> Tensor:
    """A view with a new axis of size 1."""

def narrow(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    """A view of `length` elements from `start` along `dim`."""

def select(input: Tensor, dim: int, index: int) -> Tensor:
    """A view of the slice at `index`, without the axis."""

def flip(input: Tensor, dims: int | Sequence[int]) -> Tensor:
    """A copy with these axes reversed."""

def gather(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """
    `input` at the positions that `index` gives along `dim`; the result has the shape of `index`.

    An index outside [0, size) touches no other memory, and makes the next read or `synchronize` raise.
    """

def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """
    The slices along `dim` that the vector `index` names. Its entries are checked as in `gather`.
    """

def assign_at(input: Tensor, dim: int, start: Tensor, value: Tensor) -> Tensor:
    """
    `input.narrow(dim, start, value.size(dim)).assign(value)` for a `start` that is a tensor of one integer,
    so that another start needs no other plan. The result shares the elements of `input`.

    A start that is out of range acts as the nearest that is not, and makes the next read raise.
    """

def pad(input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None) -> Tensor:
    """
    `input` with a border: of `value`, or one that is to "reflect" it, "replicate" its edge or be "circular".

    `pad` holds (before, after) for the last axis, then for the one before it, and so on. A negative width crops.
    """

def searchsorted(
    sorted_sequence: Tensor,
    input: Tensor | float,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """
    The position at which each value of `input` would go into a sorted row: before its equals, or to their `right`.

    One row serves values of any shape; otherwise the two agree on every axis but the last.
    """

def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """The tensors joined along `dim`, in their promoted dtype."""

def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """The tensors, of one shape, joined along a new axis."""

def split(tensor: Tensor, split_size_or_sections: int | Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """
    Views of pieces along `dim`: of the listed sizes, or all of one size but for a shorter last one.
    """

def chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """`split` by the least size that gives at most `chunks` pieces."""

def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """A view of each slice along `dim`, without the axis."""

def repeat_interleave(
    input: Tensor, repeats: Tensor | float, dim: int | None = None, *, output_size: int | None = None
) -> Tensor:
    """
    Each slice along `dim` so many times in a row; with no `dim`, each element of the flattened `input`.

    A tensor holds a count for each slice. Their total is then read, unless it is given as `output_size`.
    """

def roll(input: Tensor, shifts: int | Sequence[int], dims: int | Sequence[int] | None = None) -> Tensor:
    """
    The elements moved along each of `dims` by its shift, and around the ends. With no `dims`, in row-major order.
    """

def tril(input: Tensor, diagonal: int = 0) -> Tensor:
    """
    Each matrix with zeros above a diagonal. Positive ones lie above the main one.
    """

def triu(input: Tensor, diagonal: int = 0) -> Tensor:
    """
    Each matrix with zeros below a diagonal. Positive ones lie above the main one.
    """

def matmul(input: Tensor, other: Tensor) -> Tensor:
    """
    `input @ other`. Axes before the last two broadcast, and a vector is a row on the left and a column on
    the right. The two share one dtype; 16-bit floats are accumulated in float32 and rounded once.
    """

def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
    seed: Tensor | float | None = None,
) -> Tensor:
    """
    `softmax(query @ key.mT * scale + mask) @ value`, over the last two axes.

    `attn_mask` holds bools that are true where a query may see a key, or floats to add to the scores. Under
    `is_causal`, query i sees the keys up to i. A query that sees none gets zeros. `scale` is by default
    `1 / sqrt(query.shape[-1])`. Under `enable_gqa`, neighbouring heads of `query` share one of `key` and `value`.
    `seed` is for the dropout, as `rand` takes it.
    """

def einsum(equation: str, *operands: Tensor | Sequence[Tensor]) -> Tensor:
    """
    A sum of products in Einstein's notation, such as "bij,bjk->bik". They are multiplied from left to right.
    """

@overload
def grad(loss: Tensor, inputs: Tensor | Sequence[Tensor], *, materialize_grads: bool = False) -> list[Tensor]:
    """
    The list of the gradients of `loss`, which has one element, with respect to `inputs`, which require grad.

    They are lazy tensors like any others, so they fuse and can be differentiated again. An input that the
    loss does not depend on is an error, or gets zeros under `materialize_grads`.
    """

@overload
def grad(
    outputs: Tensor | Sequence[Tensor],
    inputs: Tensor | Sequence[Tensor],
    grad_outputs: Tensor | Sequence[Tensor],
    *,
    materialize_grads: bool = False,
) -> list[Tensor]:
    """
    The same for a loss whose gradients with respect to `outputs` are `grad_outputs`.
    """

def detach(input: Tensor) -> Tensor:
    """A lazy copy that does not require grad."""

def empty(
    *size: int | Sequence[int],
    dtype: onepass._types.DType | str | None = None,
    device: Device | str | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Uninitialised memory, allocated now; float32 by default."""

def zeros(
    *size: int | Sequence[int],
    dtype: onepass._types.DType | str | None = None,
    device: Device | str | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """
    Zeros, float32 by default. They take no memory unless they are realized.
    """

def ones(
    *size: int | Sequence[int],
    dtype: onepass._types.DType | str | None = None,
    device: Device | str | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """
    Ones, float32 by default. They take no memory unless they are realized.
    """

def full(
    size: Sequence[int],
    fill_value: float,
    *,
    dtype: onepass._types.DType | str | None = None,
    device: Device | str | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """
    One value everywhere. The dtype is by default bool, int64 or float32, like the value.
    """

@overload
def arange(
    start: float,
    end: float | None = None,
    step: float = 1,
    *,
    dtype: onepass._types.DType | str | None = None,
    device: Device | str | None = None,
    requires_grad: bool = False,
) -> Tensor: ...
@overload
def arange(
    *,
    end: float,
    dtype: onepass._types.DType | str | None = None,
    device: Device | str | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """
    start, start + step, ... up to but without `end`; given one number, from 0 up to that. The dtype is by
    default float32 if any of the three is a float, else int64.
    """

def full_like(
    input: Tensor,
    fill_value: float,
    *,
    dtype: onepass._types.DType | str | None = None,
    device: Device | str | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """
    `full` with the shape of `input`, and by default its dtype and device. It works inside a Reducer too.
    """

def zeros_like(
    input: Tensor,
    *,
    dtype: onepass._types.DType | str | None = None,
    device: Device | str | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """`full_like` with 0."""

def ones_like(
    input: Tensor,
    *,
    dtype: onepass._types.DType | str | None = None,
    device: Device | str | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """`full_like` with 1."""

def rand(
    *size: int | Sequence[int],
    dtype: onepass._types.DType | str | None = None,
    device: Device | str | None = None,
    requires_grad: bool = False,
    seed: Tensor | int | None = None,
) -> Tensor:
    """
    Uniform in [0, 1), with the same bits on every device; float32 by default.

    A kernel generates the elements that it uses. `seed` is an integer or a 0-d int64 tensor, and always gives
    the same numbers. Without one, each call takes the next seed of the process, which `jit` refuses.
    """

def rand_like(
    input: Tensor,
    *,
    dtype: onepass._types.DType | str | None = None,
    device: Device | str | None = None,
    requires_grad: bool = False,
    seed: Tensor | int | None = None,
) -> Tensor:
    """`rand` with the shape of `input`, and by default its dtype and device."""

def randn(
    *size: int | Sequence[int],
    dtype: onepass._types.DType | str | None = None,
    device: Device | str | None = None,
    requires_grad: bool = False,
    seed: Tensor | int | None = None,
) -> Tensor:
    """
    Normal, with mean 0 and variance 1; float32 by default.

    A kernel generates the elements that it uses. `seed` is an integer or a 0-d int64 tensor, and always gives
    the same numbers. Without one, each call takes the next seed of the process, which `jit` refuses.
    """

def randn_like(
    input: Tensor,
    *,
    dtype: onepass._types.DType | str | None = None,
    device: Device | str | None = None,
    requires_grad: bool = False,
    seed: Tensor | int | None = None,
) -> Tensor:
    """
    `randn` with the shape of `input`, and by default its dtype and device.
    """

def manual_seed(seed: int) -> None:
    """
    Restarts the seeds of the process, which until then differ from run to run.
    """

def _from_capsule(capsule: object, after_write: Callable[[], None] | None = None) -> Tensor: ...
def _consumer_stream(arg: int, /) -> int: ...

class Kernel:
    """One kernel of a plan."""

    @property
    def name(self) -> str:
        """Its name in profiles."""

    @property
    def scope(self) -> str:
        """The `name_scope`s that its work was written in, between slashes."""

    @property
    def members(self) -> int:
        """How many independent kernels are launched as this one."""

    @property
    def ops(self) -> list[str]:
        """The ops fused into it, as they were written."""

    @property
    def source(self) -> str:
        """CUDA C++ for cuda and sim, C for cpu."""

    @property
    def rows(self) -> int:
        """Its reductions run along this many rows."""

    @property
    def length(self) -> int:
        """The number of elements in a row."""

    @property
    def layout(self) -> RegisterLayout:
        """How rows and their elements are spread over threads and registers."""

    @property
    def alternatives(self) -> list[RegisterLayout]:
        """The other layouts that `tune` would time."""

    @property
    def bytes_read(self) -> int:
        """An input that is read in two passes counts twice."""

    @property
    def bytes_written(self) -> int:
        """The size of its results."""

    @property
    def operations(self) -> int:
        """Elementwise ops and steps of reductions, over all elements."""

    @property
    def boundaries(self) -> list[str]:
        """Why values that it reads were left to earlier kernels."""

    def __repr__(self) -> str: ...

class Explanation:
    """What `realize` would do."""

    @property
    def kernels(self) -> list[Kernel]:
        """In the order of their launches."""

    @property
    def temporary_bytes(self) -> int:
        """Of all that only passes between its kernels."""

    def to_dot(self) -> str:
        """The graph in Graphviz's language, with each kernel as a cluster."""

class Stats:
    """Counters of this process."""

    @property
    def launches(self) -> int:
        """Kernels launched."""

    @property
    def compiles(self) -> int:
        """Kernels that were in neither the memory nor the disk cache."""

    @property
    def live_bytes(self) -> int:
        """Device memory that onepass has allocated and still uses."""

    @property
    def plans(self) -> int:
        """Graphs that no earlier plan could serve."""

    def __repr__(self) -> str: ...

def realize(*tensors: Tensor) -> None:
    """
    Queues the work that computes the tensors, and does not wait. They share kernels where they can.
    """

def explain(*tensors: Tensor) -> Explanation:
    """The kernels that `realize` would launch. Nothing is compiled or run."""

def stats() -> Stats:
    """The counters of this process as they are now."""

def synchronize(device: Device | str | None = None) -> None:
    """
    Waits for the device. Raises if a kernel has met bad data, such as an index out of range, since the last wait.
    """

def set_num_threads(count: int) -> None:
    """
    Limits the threads of a kernel on the CPU, and of compiles, in the whole process.
    """

def _run_kernels_on(arg: int, /) -> None: ...
def get_num_threads() -> int:
    """At first, and at most, one for each core."""

def pin(input: Tensor, layout: RegisterLayout) -> Tensor:
    """
    `input`, computed by a kernel that ends there and has this layout.

    Give each output of one kernel the same layout. `realize` refuses one that cannot work, with the reason.
    """

def tune(input: Tensor) -> Tensor:
    """
    `input`, computed by a kernel that ends there and has the fastest of its candidate layouts.

    They are timed once, and the winner is kept in the disk cache.
    """

class _Reducer:
    def __init__(
        self,
        name: str,
        identity: Sequence[float],
        combine: Callable[[Sequence[Tensor], Sequence[Tensor]], Sequence[Tensor]],
        summarise: Callable[[_Tile], Sequence[Tensor]] | None,
    ) -> None: ...
    def reduce(
        self,
        sources: Sequence[Tensor],
        dim: int | Sequence[int] | None,
        keepdim: bool,
        init: Sequence[Tensor | float],
        condition: Tensor | None,
    ) -> list[Tensor]: ...
    def scan(
        self,
        arg0: Sequence[Tensor],
        arg1: int,
        arg2: bool,
        arg3: bool,
        arg4: Sequence[Tensor | float],
        arg5: Tensor | None,
        /,
    ) -> list[Tensor]: ...

class _Tile:
    def size(self) -> int: ...
    def member(self, arg: int, /) -> Tensor: ...
    def sum(self, arg: Tensor, /) -> Tensor: ...
    def amax(self, arg: Tensor, /) -> Tensor: ...
    def amin(self, arg: Tensor, /) -> Tensor: ...
    def fold(self, arg0: _Reducer, arg1: Sequence[Tensor], /) -> list[Tensor]: ...

class _Operator:
    """An operator's built-in kernels, and who serves it."""

    def __init__(
        self, name: str, arguments: dict[str, Any], target: str | None, kernel_map: dict[str, Any], tune: bool
    ) -> None: ...
    @property
    def kernel_key(self) -> str: ...
    @property
    def chosen_target(self) -> str | None: ...
    @property
    def is_builtin(self) -> bool: ...
    def run_builtin(self, arg: Tensor, /) -> list[Tensor]: ...
    def check_gradient(self, arg: object, /) -> None: ...
    def serve(self, arg0: object, arg1: bool, arg2: object, arg3: dict[str, Any], arg4: object, /) -> list[object]: ...

def _register_builder(arg0: str, arg1: str, arg2: object, /) -> None: ...
def _register_detector(arg0: str, arg1: object, /) -> None: ...
def _unregister_target(arg: str, /) -> None: ...
def _registered_targets() -> list[str]: ...
def _set_default_target(target: str | None) -> None: ...
def _default_target() -> str | None: ...
def _register_or_undo(arg: object, /) -> None: ...

class name_scope:
    """
    `with name_scope(name):` names the work that is written in the block. Its kernels carry the name in
    `explain`, in the lines of DEBUG and in the NVTX ranges that Nsight shows. Scopes nest.
    """

    def __init__(self, name: str) -> None: ...
    def __enter__(self) -> None: ...
    def __exit__(self, *error: object) -> None: ...

class batch_invariant:
    """
    In `with batch_invariant():`, the bits of a row's results depend on that row alone: not on the other rows,
    their number or its address. It applies to the work that this thread writes, realizes or calls in the block.
    """

    def __init__(self) -> None: ...
    def __enter__(self) -> None: ...
    def __exit__(self, *error: object) -> None: ...

def is_batch_invariant() -> bool:
    """
    Whether this thread is in `with batch_invariant():`, or ONEPASS_BATCH_INVARIANT is 1.
    """

class _Tracing:
    def __init__(self, arg: Device | str, /) -> None: ...
    def array(self, arg: tuple[onepass._types.DType | str, Sequence[int], Sequence[int] | None, int], /) -> Tensor: ...
    def number(self, arg: onepass._types.DType | str, /) -> Tensor: ...
    def close(self) -> None: ...

def _position(arg: Tensor, /) -> tuple[int, int, int]: ...
def _writable(arg: Tensor, /) -> Tensor: ...
def _check_apart(
    arg: Sequence[tuple[tuple[onepass._types.DType | str, Sequence[int], Sequence[int] | None, int], int, bool]], /
) -> None: ...
def _restrided(arg0: Tensor, arg1: Sequence[int], arg2: Sequence[int], arg3: int, /) -> Tensor: ...
def _differentiated_as(arg0: Tensor, arg1: Tensor, /) -> Tensor: ...
def _as_subclass(arg0: Tensor, arg1: type, /) -> object: ...
def _tracer() -> Any: ...
def _swap_tracer(next: Any) -> Any:
    """
    Returns the last one. The caller keeps `next` alive until it is swapped out.
    """

class _Replay:
    def __init__(
        self,
        arg0: Device | str,
        arg1: Sequence[tuple[onepass._types.DType | str, Sequence[int], Sequence[int] | None, int]],
        arg2: Sequence[onepass._types.DType | str],
        arg3: Callable[[Sequence[Tensor]], Sequence[Tensor]],
        /,
    ) -> None: ...
    def results(self) -> list[tuple[onepass._types.DType, list[int]]]: ...
    def explain(self) -> Explanation: ...
    def workspace_bytes(self, arg: int, /) -> int: ...
    def run(self, arg0: Sequence[int], arg1: Sequence[float], arg2: Sequence[int], arg3: int, arg4: int, /) -> None: ...

def _joined(arg: Sequence[Explanation], /) -> Explanation: ...

class _Recording:
    def __init__(self, arg0: Device | str, arg1: Sequence[Tensor], arg2: Sequence[Tensor], /) -> None: ...
    def results(self) -> list[tuple[onepass._types.DType, list[int]]]: ...
    def reads(self) -> list[bool]: ...
    def gradient_targets(self, arg: int, /) -> list[int]: ...
    def borrowed(self) -> list[Tensor]: ...
    def saving(self, arg: Sequence[int], /) -> _Recording: ...
    def __call__(self, arg: Sequence[Tensor], /) -> list[Tensor]: ...

def _reading_saved(arg0: Sequence[Tensor], arg1: Sequence[Tensor], arg2: Sequence[Tensor], /) -> list[Tensor]: ...

class _Fetch(enum.Enum):
    ARGUMENT = 0

    CONSTANT = 1

    SOURCE = 2

    ATTRIBUTE = 3

    ITEM = 4

    CALL = 5

class _Test(enum.Enum):
    NOTHING = 0

    MISSING = 1

    IS = 2

    IS_REFERENT = 3

    HAS_TYPE = 4

    EQUALS = 5

    IS_SAME_AS = 6

    RETURN = 7

def _check_guards(guards: list[Any], arguments: list[Any], /) -> list[Any] | None:
    """None if a guard fails; else the values of those whose test is RETURN."""
