"""Functions on lists of arrays as PyTorch sees them, and their gradients, which are such functions again."""

import abc
import functools
import itertools
from collections.abc import Sequence
from typing import Any

from .. import _core, _warnings, errors
from .._core import Device, Tensor
from .._types import DType
from .arrays import Library, Spec
from .handles import handle_of
from .program import Program, new_cache

Results = Sequence[tuple[DType, Sequence[int]]]
Mask = tuple[bool, ...]


class Differentiable(abc.ABC):
    """A function of arrays and then numbers, which always builds the same graph for the same dtypes and shapes."""

    _handle: str
    _number_dtypes: Sequence[str] = ()
    _host_arrays = 0  # How many of its first arrays are read on the host.

    @abc.abstractmethod
    def _on_tensors(self, tensors: Sequence[Tensor]) -> Sequence[Tensor]: ...

    @abc.abstractmethod
    def _symbolic_results(self, arrays: Sequence[Any]) -> Results:
        """The results' dtypes and shapes, for arrays that may have no memory."""

    @abc.abstractmethod
    def _launch(self, library: Library, arrays: Sequence[Any], numbers: Sequence[float]) -> Sequence[Any]: ...

    def _check_gradient(self, library: Library, arrays: Sequence[Any]) -> None:  # noqa: B027
        """Refuses a call whose gradient would not be that of `_on_tensors`."""

    def _gradient_targets(self) -> Sequence[Sequence[int]] | None:
        """For each result, the arrays that its gradient reaches. None if each may reach all."""
        return None

    def _saving(self, wanted: Mask) -> "Saving | None":
        """What to launch in its place before a backward pass to the `wanted` arrays; None if that saves nothing."""
        return None

    @functools.cached_property
    def _pullbacks(self) -> dict[tuple[Mask, Mask], "Differentiable"]:
        return {}

    def _pullback(self, wanted: Mask, given: Mask) -> "Differentiable":
        known = self._pullbacks.get((wanted, given))
        return known or self._pullbacks.setdefault((wanted, given), self._new_pullback(wanted, given))

    def _new_pullback(self, wanted: Mask, given: Mask) -> "Differentiable":
        return Pullback(self, wanted, given)


def pullback_handle(forward: Differentiable, wanted: Mask, given: Mask) -> str:
    """It spells out how to get the pullback from `forward`, so that only that needs to be registered."""
    digits = ("".join(str(int(bit)) for bit in mask) for mask in (wanted, given))
    return f"{forward._handle}/{'-'.join(digits)}"


def gradient_types(arrays: Sequence[Any], wanted: Mask) -> Results:
    return [(DType(str(x.dtype).removeprefix("torch.")), x.shape) for x in itertools.compress(arrays, wanted)]


class _Replayed(Differentiable):
    def __init__(self, handle: str, number_dtypes: Sequence[str]) -> None:
        self._handle = handle
        self._number_dtypes = number_dtypes
        self._programs = new_cache()

    def _launch(self, library: Library, arrays: Sequence[Any], numbers: Sequence[float]) -> Sequence[Any]:
        addresses, keys = zip(*map(library.inspect, arrays), strict=True)
        known = self._programs(keys)
        if known:
            program: Program = known[0]
        else:
            program = self.compile(library, Device(library.device(arrays[0])), list(map(library.spec, keys)))
            if program.is_reusable:
                known.append(program)
        return program.run(addresses, numbers)

    def compile(self, library: Library, device: Device, specs: Sequence[Spec]) -> Program:
        return Program(library, self._on_tensors, device, specs, self._number_dtypes)


class Snapshot(_Replayed):
    """Copies of the borrowed memory that a graph reads. Its one array only says where they go."""

    def __init__(self, graph: _core._Recording) -> None:
        super().__init__(handle_of(self), ())
        self._graph = graph

    def _on_tensors(self, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
        return self._graph.borrowed()

    def _symbolic_results(self, arrays: Sequence[Any]) -> Results:
        return [(x.dtype, x.shape) for x in self._graph.borrowed()]


class Recording(_Replayed):
    """The graph that a user's function built when it ran: so its gradient is of the very graph that gave its results.

    The results of its `snapshot` may follow its arrays. It then reads those, and no memory that others can change.
    """

    def __init__(
        self, device: Device, arrays: Sequence[Tensor], numbers: Sequence[Tensor], results: Sequence[Tensor]
    ) -> None:
        super().__init__(handle_of(self), [number.dtype for number in numbers])
        self._graph = _core._Recording(device, [*arrays, *numbers], results)
        self._marked = [x.requires_grad for x in arrays]
        self._targets = [self._graph.gradient_targets(result) for result in range(len(results))]
        self.specs = [Spec(x.dtype, x.shape) for x in arrays]
        self.types: Results = self._graph.results()
        self.snapshot = Snapshot(self._graph) if self._graph.borrowed() else None
        self._savings: dict[Mask, Saving | None] = {}

    def _on_tensors(self, tensors: Sequence[Tensor], graph: _core._Recording | None = None) -> Sequence[Tensor]:
        start, end, graph = len(self._marked), len(tensors) - len(self._number_dtypes), graph or self._graph
        return graph([*tensors[:start], *tensors[end:], *(tensors[start:end] or graph.borrowed())])

    def _saving(self, wanted: Mask) -> "Saving | None":
        if wanted not in self._savings:
            try:
                saving = Saving(self, self._graph.saving(list(itertools.compress(range(len(self._marked)), wanted))))
            except errors.Error:  # It has no gradient, which is for a backward pass to say if there ever is one.
                saving = None
            self._savings[wanted] = saving if saving and saving.count else None
        return self._savings[wanted]

    def _symbolic_results(self, arrays: Sequence[Any]) -> Results:
        return self.types

    def _check_gradient(self, library: Library, arrays: Sequence[Any]) -> None:
        for x, is_marked in zip(arrays, self._marked, strict=False):
            if x.requires_grad and not is_marked:
                raise errors.Error(
                    "jit: a tensor requires grad, but did not when this call was recorded; record it again with "
                    "tensors that do"
                )

    def _gradient_targets(self) -> Sequence[Sequence[int]]:
        return self._targets


class Saving(_Replayed):
    """A Recording with `count` further results: the statistics, such as each row's mean, that its pullbacks read."""

    def __init__(self, forward: Recording, graph: _core._Recording) -> None:
        super().__init__(handle_of(self), forward._number_dtypes)
        self._forward, self._graph = forward, graph
        self.count = len(graph.results()) - len(forward.types)

    def _on_tensors(self, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
        return self._forward._on_tensors(tensors, self._graph)

    def _symbolic_results(self, arrays: Sequence[Any]) -> Results:
        return self._graph.results()

    def _new_pullback(self, wanted: Mask, given: Mask) -> Differentiable:
        return Pullback(self, wanted, given, self.count)


class Pullback(_Replayed):
    """From the arrays of `forward` and the gradients of its `given` results, to the gradients of the `wanted` arrays.

    The last `saved` results of `forward` come between those two; it then has no pullback of its own. It computes again
    whatever else it needs of the forward pass, which fuses with the rest.
    """

    def __init__(self, forward: Differentiable, wanted: Mask, given: Mask, saved: int = 0) -> None:
        super().__init__(pullback_handle(forward, wanted, given), forward._number_dtypes)
        self._forward, self._wanted, self._given, self._saved = forward, wanted, given, saved

    def _on_tensors(self, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
        rest = iter(tensors)
        # In a clone each element has a gradient of its own, even if the array repeats it.
        arrays = [next(rest).clone().requires_grad_() if wanted else next(rest) for wanted in self._wanted]
        saved = list(itertools.islice(rest, self._saved))
        seeds = [next(rest) for given in self._given if given]
        with _warnings.collect():
            results = self._forward._on_tensors([*arrays, *rest])
        outputs, inputs = list(itertools.compress(results, self._given)), list(itertools.compress(arrays, self._wanted))
        gradients = _core.grad(outputs, inputs, seeds, materialize_grads=True)
        return _core._reading_saved(gradients, results[-self._saved :], saved) if saved else gradients

    def _symbolic_results(self, arrays: Sequence[Any]) -> Results:
        return gradient_types(arrays, self._wanted)
