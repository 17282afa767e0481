"""The ATen ops that onepass computes, for `jit` and for the torch.compile backend alike.

Each entry takes the op's arguments, with onepass tensors in place of PyTorch's. To add an op, add its line here; one
that PyTorch can write in terms of these goes in decompositions.py instead. Devices are not the entries' concern, and
nor are the strides of a result that is no view.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch._ops import OpOverload

from .. import _core, errors
from .._core import Tensor
from .library import name_of, order_of

TABLE: dict[OpOverload, Callable[..., Any]] = {}


class Unsupported(Exception):
    """An entry leaves these arguments to PyTorch. The message says why."""


def _add(names: str, function: Callable[..., Any]) -> None:
    for name in names.split():
        packet, _, overload = name.partition(".")
        TABLE[getattr(getattr(torch.ops.aten, packet), overload or "default")] = function


def _add_namesakes(names: str, overloads: str = "default") -> None:
    """For ops whose namesake in onepass takes the same arguments."""
    for name, overload in itertools.product(names.split(), overloads.split()):
        _add(f"{name}.{overload}", getattr(_core, name))


def _entry(names: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def add(function: Callable[..., Any]) -> Callable[..., Any]:
        _add(names, function)
        return function

    return add


def _is_float(x: Tensor) -> bool:
    return "float" in x.dtype


def _positions(x: Tensor, dim: int) -> Tensor:
    """0, 1, ... along an axis of `x`, to broadcast with it."""
    return _core.arange(x.shape[dim]).reshape(-1, *[1] * (x.ndim - 1 - dim % x.ndim))


def _in_place_of(x: Tensor, value: Tensor) -> Tensor:
    """`value` with the dtype and shape of `x`, which then has a gradient of zeros rather than none."""
    value = value.to(x.dtype).expand(x.shape)
    return _core.where(_core.full((), True), value, x) if x.requires_grad else value


def lower(op: OpOverload, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """What `op` returns. It raises Unsupported, or the error of one of onepass's functions."""
    results = TABLE[op](*args, **kwargs)
    # Where no operand says which float to use, onepass takes float32.
    if torch.get_default_dtype() is not torch.float32 and isinstance(results, Tensor) and results.dtype == "float32":
        operands = [x for arg in args for x in (arg if isinstance(arg, list | tuple) else [arg])]
        if not kwargs.get("dtype") and not any(isinstance(x, Tensor) and _is_float(x) for x in operands):
            raise Unsupported("the default dtype is not float32")
    return results


# Pointwise

_add_namesakes("abs neg sign reciprocal floor ceil trunc round maximum minimum isnan isinf")
_add_namesakes("exp exp2 expm1 log log2 log10 log1p sqrt rsqrt erf sigmoid relu silu gelu softplus")
_add_namesakes("sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh")
_add_namesakes("logical_not logical_and logical_or logical_xor bitwise_not")
_add_namesakes("eq ne lt le gt ge mul fmod copysign", "Tensor Scalar")
_add_namesakes("remainder bitwise_and bitwise_or bitwise_xor", "Tensor Scalar Scalar_Tensor")
_add_namesakes("bitwise_left_shift bitwise_right_shift", "Tensor Scalar_Tensor")
_add("bitwise_left_shift.Tensor_Scalar __lshift__.Tensor __lshift__.Scalar", _core.bitwise_left_shift)
_add("bitwise_right_shift.Tensor_Scalar __rshift__.Tensor __rshift__.Scalar", _core.bitwise_right_shift)
_add("add.Tensor add.Scalar", lambda a, b, alpha=1: _core.add(a, b, alpha=None if alpha == 1 else alpha))
_add("sub.Tensor sub.Scalar", lambda a, b, alpha=1: _core.sub(a, b, alpha=None if alpha == 1 else alpha))
_add("rsub.Tensor rsub.Scalar", lambda a, b, alpha=1: _core.sub(b, a, alpha=None if alpha == 1 else alpha))
_add("div.Tensor div.Scalar div.Tensor_mode div.Scalar_mode", _core.div)
_add("floor_divide floor_divide.Scalar", _core.floor_divide)
_add("pow.Tensor_Tensor pow.Tensor_Scalar pow.Scalar", _core.pow)
_add("xlogy.Tensor xlogy.Scalar_Self xlogy.Scalar_Other", _core.xlogy)
_add("round.decimals", _core.round)
_add("clamp_max clamp_max.Tensor", lambda x, high: _clamp(x, max=high))
_add("where.self", _core.where)
_add("masked_fill.Scalar masked_fill.Tensor", _core.masked_fill)
_add("sgn", _core.sign)
_add("lerp.Tensor lerp.Scalar", _core.lerp)


@_entry("gelu_backward")
def _gelu_backward(gradient: Tensor, x: Tensor, approximate: str = "none") -> Tensor:
    """onepass's own derivative is cheaper than PyTorch's formula."""
    if gradient.dtype != x.dtype or gradient.shape != x.shape:
        raise Unsupported("its operands differ in dtype or shape")
    x = x.clone() if x.requires_grad else x.detach().requires_grad_()
    return _core.grad([_core.gelu(x, approximate=approximate)], [x], [gradient])[0]


@_entry("clamp clamp.Tensor clamp_min clamp_min.Tensor")
def _clamp(x: Tensor, min: Any = None, max: Any = None) -> Tensor:
    if x.dtype == "uint8" and any(isinstance(bound, int) and bound < 0 for bound in (min, max)):
        raise Unsupported("whether a negative bound wraps depends on the version of PyTorch")
    return x.clamp(min, max)


# Reductions and scans

_add_namesakes("amax amin argmax argmin logsumexp cumsum cumprod logcumsumexp cummax cummin")
_add("sum sum.dim_IntList", _core.sum)
_add("mean mean.dim", _core.mean)
_add("prod prod.dim_int", _core.prod)
_add("max max.dim", _core.max)
_add("min min.dim", _core.min)
_add("count_nonzero count_nonzero.dim_IntList", _core.count_nonzero)
_add("var.correction", _core.var)
_add("std.correction", _core.std)
_add("var_mean.correction", _core.var_mean)
_add("_softmax", lambda x, dim, half_to_float: (x.float() if half_to_float else x).softmax(dim))
_add("_log_softmax", lambda x, dim, half_to_float: (x.float() if half_to_float else x).log_softmax(dim))
_add("any any.dim any.dims", lambda x, *axes: x.any(*axes).to("uint8" if x.dtype == "uint8" else "bool"))
_add("all all.dim all.dims", lambda x, *axes: x.all(*axes).to("uint8" if x.dtype == "uint8" else "bool"))

_add("linalg_vector_norm", _core.vector_norm)


# Matrix products

_add("mm bmm mv dot", _core.matmul)


@_entry("addmm baddbmm")
def _addmm(x: Tensor, a: Tensor, b: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    if (alpha, beta) != (1, 1):
        raise Unsupported("it is scaled")
    return a @ b + x


# Views

_add("alias detach", lambda x: x)
_add("view _unsafe_view", _core.reshape)
_add("_reshape_alias", lambda x, shape, strides: x.reshape(shape))
_add("permute", _core.permute)
_add("transpose.int", _core.transpose)
_add("t", lambda x: x.T)
_add("expand", lambda x, shape, implicit=False: x.expand(shape))
_add("squeeze squeeze.dim", _core.squeeze)
_add("squeeze.dims", lambda x, dims: x.squeeze(dims) if dims else x)
_add("unsqueeze", _core.unsqueeze)
_add("select.int", _core.select)
_add("unbind.int", _core.unbind)
_add("split.Tensor unsafe_split.Tensor split_with_sizes unsafe_split_with_sizes", _core.split)


@_entry("view.dtype")
def _bitcast(x: Tensor, dtype: torch.dtype) -> Tensor:
    return x.bitcast(name_of(dtype))


@_entry("slice.Tensor")
def _slice(x: Tensor, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1) -> Tensor:
    x.size(dim)
    return x[(*[slice(None)] * (dim % x.ndim), slice(start, end, step))]


@_entry("diagonal")
def _diagonal(x: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    x = _slice(x, dim2, offset) if offset >= 0 else _slice(x, dim1, -offset)
    others = [axis for axis in range(x.ndim) if axis not in (dim1 % x.ndim, dim2 % x.ndim)]
    shape = [*(x.size(axis) for axis in others), min(x.size(dim1), x.size(dim2))]
    strides = [*(x.stride(axis) for axis in others), x.stride(dim1) + x.stride(dim2)]
    return _core._restrided(x, shape, strides, _core._position(x)[1])


@_entry("unfold")
def _unfold(x: Tensor, dim: int, size: int, step: int) -> Tensor:
    if x.ndim == 0 or step < 1 or not 0 <= size <= x.size(dim):
        raise Unsupported("no window fits")
    shape, strides = [*x.shape, size], [*x.stride(), x.stride(dim)]
    shape[dim % x.ndim], strides[dim % x.ndim] = (x.size(dim) - size) // step + 1, x.stride(dim) * step
    return _core._restrided(x, shape, strides, _core._position(x)[1])


# Copies

_add("clone lift_fresh_copy", lambda x, **options: x)
_add("_to_copy", lambda x, dtype=None, **options: x.to(dtype) if dtype else x)
_add("copy", lambda x, source, non_blocking=False: _in_place_of(x, source))
_add("flip", lambda x, dims: x.flip(dims) if dims else x)
_add("constant_pad_nd", lambda x, widths, value=0: x.pad(widths, value=value))
_add("roll", lambda x, shifts, dims=(): x.roll(shifts, dims or None))
_add_namesakes("stack repeat tril triu")
for _mode, _name in (("reflect", "reflection"), ("replicate", "replication")):
    _add(f"{_name}_pad1d {_name}_pad2d {_name}_pad3d", functools.partial(_core.pad, mode=_mode))


@_entry("cat")
def _cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """A tensor of shape [0] goes with any shape."""
    dtype = functools.reduce(torch.promote_types, [getattr(torch, x.dtype) for x in tensors])
    parts = [x.to(name_of(dtype)) for x in tensors if x.shape != (0,)]
    return _core.cat(parts, dim) if parts else tensors[0].to(name_of(dtype))


def _scatter_through(view: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def entry(x: Tensor, source: Tensor, *args: Any) -> Tensor:
        copy = x.clone()
        view(copy, *args).assign(source)
        return copy

    return entry


_add("slice_scatter", _scatter_through(_slice))
_add("select_scatter", _scatter_through(_core.select))
_add("diagonal_scatter", _scatter_through(_diagonal))


# Indexing

_add("gather", lambda x, dim, index, sparse_grad=False: x.gather(dim, index))
_add("index_select", _core.index_select)


@_entry("embedding")
def _embedding(
    table: Tensor, index: Tensor, padding: int = -1, by_frequency: bool = False, sparse: bool = False
) -> Tensor:
    if table.requires_grad and (by_frequency or sparse):
        raise Unsupported("its gradient has options")
    rows = table.index_select(0, index.flatten()).reshape(*index.shape, table.size(1))
    return (
        _core.where(index[..., None] == padding, rows.detach(), rows) if rows.requires_grad and padding >= 0 else rows
    )


@_entry("embedding_dense_backward")
def _embedding_backward(gradient: Tensor, index: Tensor, count: int, padding: int, by_frequency: bool) -> Tensor:
    index, width = index.flatten(), gradient.size(-1)
    sums = _core.zeros(count, width, dtype=gradient.dtype).index_add(0, index, gradient.reshape(index.numel(), width))
    if by_frequency:
        times = _core.zeros(count, dtype="int64").index_add(0, index, _core.ones(index.shape, dtype="int64"))
        sums = (sums / times.clamp(1, None)[:, None].to("float64" if sums.dtype == "float64" else "float32")).to(
            sums.dtype
        )
    return sums.masked_fill(_positions(sums, 0) == padding, 0) if padding >= 0 else sums


def as_arrays(indices: Sequence[Tensor | None]) -> list[Tensor | None]:
    """Unlike in `x[...]`, a 0-d index counts in ATen when it is decided where the indexed axes go."""
    if any(index is not None and index.dtype in ("bool", "uint8") for index in indices):
        raise Unsupported("a mask gives a shape that depends on data")
    shape = np.broadcast_shapes(*(index.shape for index in indices if index is not None))
    return [index.expand(shape) if index is not None and index.ndim == 0 else index for index in indices]


@_entry("index.Tensor _unsafe_index.Tensor")
def _index(x: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    return x[tuple(slice(None) if index is None else index for index in as_arrays(indices))]


@_entry("index_put _unsafe_index_put _index_put_impl")
def _index_put(
    x: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool = False, unsafe: bool = False
) -> Tensor:
    *others, mask = [index for index in indices if index is not None]
    if others or mask.dtype != "bool":
        return x.index_put(as_arrays(indices), values, accumulate)
    try:
        return x.index_put(indices, values, accumulate)
    except errors.IndexError:
        raise Unsupported("a mask gives a shape that depends on data") from None


@_entry("take")
def _take(x: Tensor, index: Tensor) -> Tensor:
    return x.flatten()[index.flatten()].reshape(index.shape)


@_entry("masked_scatter")
def _masked_scatter(x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    if source.numel() == 0:
        raise Unsupported("its source is empty")
    mask = mask.expand(np.broadcast_shapes(x.shape, mask.shape))
    places = (mask.flatten().cumsum(0) - 1).clamp(0, None)
    return _core.where(mask, source.flatten().index_select(0, places).reshape(mask.shape), x)


# Scatters


def _for_each_element(index: Tensor, dim: int, shape: Sequence[int]) -> Tensor:
    """The index of a scatter that does what a vector of indices of slices does."""
    return index.reshape(-1, *[1] * (len(shape) - 1 - dim % len(shape))).expand(shape) if shape else index.reshape(())


_add_namesakes("scatter", "src value reduce value_reduce")
_add_namesakes("scatter_add index_add bincount")
_add("scatter_reduce.two", _core.scatter_reduce)


@_entry("index_copy")
def _index_copy(x: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    source = source.reshape(()) if x.ndim == 0 else source.reshape(1) if source.ndim == 0 else source
    return x.scatter(dim, _for_each_element(index, dim, source.shape), source)


@_entry("index_reduce")
def _index_reduce(x: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, include_self: bool = True) -> Tensor:
    return x.scatter_reduce(dim, _for_each_element(index, dim, source.shape), source, reduce, include_self=include_self)


@_entry("index_fill.int_Scalar index_fill.int_Tensor")
def _index_fill(x: Tensor, dim: int, index: Tensor, value: Any) -> Tensor:
    named = _core.zeros(x.size(dim) if x.ndim else 1, dtype="bool").index_put([index.flatten()], True)
    return x.masked_fill(_for_each_element(named, dim, x.shape), value)


@_entry("segment_reduce")
def _segment_reduce(
    x: Tensor, reduce: str, lengths: Any = None, offsets: Any = None, axis: int = 0, initial: Any = None, **options: Any
) -> Tensor:
    if initial is not None or options.get("indices") is not None:
        raise Unsupported("it has an initial value or indices")
    return _core._segment_reduce(x, reduce, lengths.cumsum(-1).pad((1, 0)) if offsets is None else offsets, axis)


# Sorting and searching

_add("sort sort.stable", _core.sort)
_add("median median.dim", _core.median)
_add_namesakes("topk kthvalue")
_add_namesakes("searchsorted", "Tensor Scalar")
_add("bucketize.Tensor", lambda x, boundaries, **options: _core.searchsorted(boundaries, x, **options))


# New tensors


def _full(shape: Sequence[int], value: Any, dtype: Any = None, **options: Any) -> Tensor:
    if isinstance(value, complex):
        raise Unsupported("the value is complex")
    dtype = dtype or (torch.get_default_dtype() if isinstance(value, float) else None)
    return _core.full(shape, value, dtype=dtype)


def _full_like(x: Tensor, value: Any, dtype: Any = None, **options: Any) -> Tensor:
    return _full(x.shape, value, dtype or x.dtype)


_add("full", _full)
_add("zeros empty.memory_format", lambda shape, **options: _full(shape, 0.0, **options))
_add("ones", lambda shape, **options: _full(shape, 1.0, **options))
_add("scalar_tensor", lambda value, dtype=None, **options: _full((), value, dtype or torch.get_default_dtype()))
_add("full_like", _full_like)
_add("fill.Scalar zero", lambda x, value=0: _in_place_of(x, _full_like(x, value)))
_add("zeros_like empty_like", lambda x, **options: _full_like(x, 0, **options))
_add("ones_like", lambda x, **options: _full_like(x, 1, **options))
_add("fill.Tensor", _in_place_of)
_add("new_full", lambda x, shape, value, dtype=None, **options: _full(shape, value, dtype or x.dtype))
_add("new_zeros new_empty", lambda x, shape, dtype=None, **options: _full(shape, 0, dtype or x.dtype))
_add("new_ones", lambda x, shape, dtype=None, **options: _full(shape, 1, dtype or x.dtype))
_add("arange arange.start arange.start_step", lambda *bounds, dtype=None, **options: _core.arange(*bounds, dtype=dtype))


def arranged(x: Tensor, strides: Sequence[int]) -> Tensor:
    """A copy of `x` whose axes lie in the order of `strides`."""
    order = order_of(strides)
    return x.permute(order).clone().permute([order.index(axis) for axis in range(x.ndim)])
