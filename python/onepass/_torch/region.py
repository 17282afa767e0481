"""A part of an ATen graph that onepass computes, compiled for each set of sizes that it meets."""

import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import torch
from torch import fx

from .. import _core, errors
from .._core import Device, Tensor
from .._trace.arrays import ALIGNMENT, Key, Spec
from .._trace.program import Program, new_cache
from .aten import Unsupported, lower
from .library import Torch, example_of, is_symbol, order_of, strides_in_order

_TORCH = Torch()
_SUM = torch.ops.aten.sum.dim_IntList


class _Value(NamedTuple):
    """An input, or after those the result of an instruction."""

    place: int


class _Result(NamedTuple):
    place: int
    order: tuple[int, ...]  # Of its axes in memory.
    strides: tuple[int, ...] | None  # Unless they depend on sizes.


class _Refused(Exception):
    pass


class Region:
    """It takes its tensors, and then its numbers, such as symbolic sizes. Equal regions have equal `form`s."""

    def __init__(
        self,
        tensors: Sequence[fx.Node],
        numbers: Sequence[fx.Node],
        nodes: Sequence[fx.Node],
        results: Sequence[fx.Node],
    ) -> None:
        places = {node: place for place, node in enumerate([*tensors, *numbers, *nodes])}
        self._count, self._device = len(tensors), Device(results[0].meta["val"].device)
        self._instructions: list[tuple[Any, Any, Any]] = [
            (_op_of(node), *fx.map_arg((node.args, node.kwargs), lambda source: _Value(places[source])))
            for node in nodes
        ]
        self._results = [_result(places[node], node.meta["val"]) for node in results]
        self._programs = new_cache()
        self.form: Hashable = self._count, str(self._device), repr(self._instructions), tuple(self._results)

    def run(self, *inputs: Any) -> Sequence[Any]:
        addresses, keys = [], []
        try:
            for x in inputs[: self._count]:
                address, key = _TORCH.inspect(x)
                addresses.append(address)
                keys.append(key[:-1])
        except errors.ValueError:  # Such as a batch of gradients, which has no memory of its own.
            return self._run_in_pytorch(inputs)
        program = self.program_for(tuple(keys), inputs[self._count :])
        return self._run_in_pytorch(inputs) if program is None else program.run(addresses)

    def program_for(self, keys: tuple[Key, ...], numbers: tuple[Any, ...]) -> Program | None:
        """None if onepass cannot take these, although it could take the ones that the graph was compiled for."""
        known: list[Program | None] = self._programs((keys, repr(numbers) if numbers else None))
        if known:
            return known[0]
        try:
            program = self._compile(keys, numbers)
        except _Refused:
            program = None
        if program is None or program.is_reusable:
            known.append(program)
        return program

    def _compile(self, keys: Sequence[Key], numbers: Sequence[Any]) -> Program:
        layouts: list[Spec] = []

        def function(tensors: Sequence[Tensor]) -> list[Tensor]:
            try:
                results = self._lowered([*tensors, *numbers])
            except (Unsupported, errors.Error, TypeError):
                raise _Refused from None
            for y, (_, order, strides) in zip(results, self._results, strict=True):
                layouts.append(Spec(y.dtype, y.shape, strides or strides_in_order(y.shape, order)))
            return [y.permute(result.order) for y, result in zip(results, self._results, strict=True)]

        if any(has_sign for *_, has_sign in keys):
            raise _Refused
        return Program(_TORCH, function, self._device, [_TORCH.spec((*key, False)) for key in keys], (), layouts)

    def _lowered(self, inputs: Sequence[Any]) -> list[Tensor]:
        values = self._evaluate(list(inputs), _lower)
        ops = [op for op, *_ in self._instructions]
        _core._share_passes([y for op, y in zip(ops, values[len(inputs) :], strict=True) if op is _SUM])
        return [values[result.place] for result in self._results]

    def _run_in_pytorch(self, inputs: Sequence[Any]) -> list[torch.Tensor]:
        values = self._evaluate(list(inputs), lambda op, args, kwargs: op(*args, **kwargs))
        results = [values[result.place] for result in self._results]
        return [
            y.new_empty_strided(y.shape, strides or strides_in_order(y.shape, order)).copy_(y)
            for y, (_, order, strides) in zip(results, self._results, strict=True)
        ]

    def _evaluate(self, values: list[Any], apply: Callable[[Any, Any, Any], Any]) -> list[Any]:
        def fetch(x: Any) -> Any:
            if type(x) is _Value:
                return values[x.place]
            return list(map(fetch, x)) if isinstance(x, list | tuple) else x

        for op, args, kwargs in self._instructions:
            args, kwargs = fetch(args), {name: fetch(value) for name, value in kwargs.items()}
            values.append(op(*args) if op is operator.getitem else apply(op, args, kwargs))
        return values


def _add_gradients(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return a + b


def _lower(op: Any, args: Any, kwargs: Any) -> Any:
    return _core._add_gradients(*args) if op is _add_gradients else lower(op, args, kwargs)


def _op_of(node: fx.Node) -> Any:
    def is_float32(x: Any) -> bool:
        value = x.meta["val"] if isinstance(x, fx.Node) else None
        return isinstance(value, torch.Tensor) and value.dtype is torch.float32

    is_plain_sum = node.target is torch.ops.aten.add.Tensor and not node.kwargs and all(map(is_float32, node.args))
    return _add_gradients if is_plain_sum and node.meta.get("is_gradient") else node.target


def _result(place: int, y: torch.Tensor) -> _Result:
    strides = tuple(map(example_of, y.stride()))
    return _Result(place, tuple(order_of(strides)), None if any(map(is_symbol, (*y.shape, *y.stride()))) else strides)


def expected_key(x: torch.Tensor) -> Key:
    """That of the tensor which a fake one stands for, if its storage is aligned."""
    shape, strides = (tuple(map(example_of, sizes)) for sizes in (x.shape, x.stride()))
    return x.dtype, shape, strides, x.device, example_of(x.storage_offset()) * x.element_size() % ALIGNMENT, False
