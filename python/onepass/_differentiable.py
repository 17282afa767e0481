"""Functions on lists of arrays as PyTorch sees them, and their gradients, which are such functions again."""

import abc
import contextlib
import functools
import itertools
from collections.abc import Hashable, Sequence
from typing import Any

from . import _core, _warnings
from ._arrays import Library, Spec
from ._core import Device, Tensor
from ._program import Function, Program, Trace, handle_of, remember
from ._types import DType

Results = Sequence[tuple[DType, Sequence[int]]]
Mask = tuple[bool, ...]


class Differentiable(abc.ABC):
    """A function of arrays and then numbers, which always builds the same graph for the same dtypes and shapes."""

    _handle: str
    _number_dtypes: Sequence[str] = ()

    @abc.abstractmethod
    def _on_tensors(self, tensors: Sequence[Tensor]) -> Sequence[Tensor]: ...

    @abc.abstractmethod
    def _symbolic_results(self, arrays: Sequence[Any]) -> Results:
        """The results' dtypes and shapes, for arrays that may have no memory."""

    @abc.abstractmethod
    def _launch(self, library: Library, arrays: Sequence[Any], numbers: Sequence[float]) -> Sequence[Any]: ...

    def _check_gradient(self, library: Library, arrays: Sequence[Any]) -> None:  # noqa: B027
        """Refuses a call whose results would not be those of `_on_tensors`."""

    def _constant_results(self, wanted: Mask) -> Mask:
        """Which results are floats that have no gradient for any `wanted` array. Empty if there can be none."""
        return ()

    @functools.cached_property
    def _pullbacks(self) -> dict[tuple[Mask, Mask], "Pullback"]:
        return {}

    def _pullback(self, wanted: Mask, given: Mask) -> "Pullback":
        known = self._pullbacks.get((wanted, given))
        return known or self._pullbacks.setdefault((wanted, given), Pullback(self, wanted, given))


class _Replayed(Differentiable):
    def __init__(self, number_dtypes: Sequence[str]) -> None:
        self._handle = handle_of(self)
        self._number_dtypes = number_dtypes
        self._programs: dict[Hashable, Program] = {}

    def _launch(self, library: Library, arrays: Sequence[Any], numbers: Sequence[float]) -> Sequence[Any]:
        addresses, keys = zip(*map(library.inspect, arrays), strict=True)
        program = self._programs.get(keys)
        if program is None:
            device, specs = Device(library.device(arrays[0])), list(map(library.spec, keys))
            program = Program(library, self._on_tensors, device, specs, self._number_dtypes)
            if program.is_reusable:
                remember(self._programs, keys, program)
        return program.run(list(addresses), numbers)


class Snapshot(_Replayed):
    """Copies of the borrowed memory that a graph reads. Its one array only says where they go."""

    def __init__(self, graph: _core._Recording) -> None:
        super().__init__(())
        self._graph = graph

    def _on_tensors(self, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
        return self._graph.borrowed()

    def _symbolic_results(self, arrays: Sequence[Any]) -> Results:
        return [(x.dtype, x.shape) for x in self._graph.borrowed()]


class Recording(_Replayed):
    """A user's function, which runs only once: so its gradient is of the very graph that gave its results.

    The results of its `snapshot` may follow its arrays. It then reads those, and no memory that others can change.
    """

    def __init__(
        self, library: Library, function: Function, device: Device, arrays: Sequence[Spec], numbers: Sequence[str]
    ) -> None:
        super().__init__(numbers)
        on_its_stream = _core._StreamGuard(device, library.stream(device)())
        with contextlib.closing(on_its_stream), _warnings.collect() as self._warnings:
            self._graph = _core._Recording(device, [(x.dtype, x.shape) for x in arrays], numbers, function)
        self.is_reusable = not library.is_capturing(device)  # As for a Program.
        self._device, self._arrays = device, arrays
        self._constants: dict[Mask, Mask] = {}
        self.snapshot = Snapshot(self._graph) if self._graph.borrowed() else None

    def _on_tensors(self, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
        for message in self._warnings:
            _warnings.warn(message)
        return self._apply(tensors)

    def _apply(self, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
        start, end = len(self._arrays), len(tensors) - len(self._number_dtypes)
        return self._graph([*tensors[:start], *tensors[end:], *(tensors[start:end] or self._graph.borrowed())])

    def _symbolic_results(self, arrays: Sequence[Any]) -> Results:
        return self._graph.results()

    def _constant_results(self, wanted: Mask) -> Mask:
        def examine(tensors: Sequence[Tensor]) -> Sequence[Tensor]:
            for x in itertools.compress(tensors, wanted):
                x.requires_grad_("float" in x.dtype)
            self._constants[wanted] = tuple("float" in y.dtype and not y.requires_grad for y in self._apply(tensors))
            return []

        if wanted not in self._constants:
            Trace(examine, self._device, self._arrays, self._number_dtypes)
        return self._constants[wanted]


class Pullback(_Replayed):
    """From the arrays of `forward` and the gradients of its `given` results, to the gradients of the `wanted` arrays.

    It computes again what it needs of the forward pass, which then fuses with the rest.
    """

    def __init__(self, forward: Differentiable, wanted: Mask, given: Mask) -> None:
        super().__init__(forward._number_dtypes)
        self._forward, self._wanted, self._given = forward, wanted, given

    def _on_tensors(self, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
        rest = iter(tensors)
        # In a clone each element has a gradient of its own, even if the array repeats it.
        arrays = [next(rest).clone().requires_grad_() if wanted else next(rest) for wanted in self._wanted]
        gradients = [next(rest) for given in self._given if given]
        with _warnings.collect():
            results = list(itertools.compress(self._forward._on_tensors([*arrays, *rest]), self._given))
        inputs = list(itertools.compress(arrays, self._wanted))
        return _core.grad(results, inputs, gradients, materialize_grads=True)

    def _symbolic_results(self, arrays: Sequence[Any]) -> Results:
        return [(DType(str(x.dtype).removeprefix("torch.")), x.shape) for x in itertools.compress(arrays, self._wanted)]
