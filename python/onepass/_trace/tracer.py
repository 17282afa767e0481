"""Runs a user's function once, on stand-ins for its arrays and dynamic numbers, and keeps the steps that it takes."""

import contextlib
import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core, errors
from .._core import Device, Tensor
from .._interop import from_dlpack
from .arrays import CuPy, Key, Library, Spec, library_of
from .differentiable import Recording
from .guards import Reads
from .numbers import DTYPES, Formula, Number, kind_of
from .numpy_methods import stand_in_for
from .steps import Fused, Step


class Segment(NamedTuple):
    """A Fused step, until it is known which of its outputs the later steps need."""

    outputs: dict[int, Tensor]


class Tracer:
    """While `running`, it converts what goes to and comes from onepass's functions: see bindings/stand_ins.h.

    If `fixes_values`, the values of dynamic numbers and of captured arrays are built into the trace, and guarded.
    """

    def __init__(self, library: Library, device: Device, modes: Any, fixes_values: bool) -> None:
        self.library, self.device, self.modes, self.fixes_values = library, device, modes, fixes_values
        self.assumptions: list[tuple[Formula, object]] = []
        self.captured: list[int] = []  # The slots of the arrays that the guards hand over.
        self.context: Callable[[], contextlib.AbstractContextManager[Any]] | None = None  # For the steps to run in.
        self.questions: list[tuple[int, Callable[[Any], Any], str]] = []  # See `ask`.
        self.arrays: Sequence[Any] = ()
        self.reads: Reads

        self._stack = contextlib.ExitStack()
        self._stack.callback(_core._StreamGuard(device, library.stream(device)()).close)
        self._tracing = _core._Tracing(device)
        self._stack.callback(self._tracing.close)
        self._slots: list[Tensor] = []
        self._numbers: dict[Formula, Tensor] = {}
        self._steps: list[Step | Segment] = []
        self._refusal: Exception | None = None

    def close(self) -> None:
        self.arrays = ()
        self._stack.close()

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        outer = _core._swap_tracer(self)
        try:
            with self.reads.watching():
                yield
        except Exception as error:
            if self._refusal is None or self._refusal is error:
                raise
            raise self._refusal from None
        finally:
            _core._swap_tracer(outer)
        if self._refusal is not None:
            raise self._refusal

    @contextlib.contextmanager
    def noting_refusals(self) -> Iterator[None]:
        """Real arrays would not raise a plain Error, so the function must not be able to hide one by catching it."""
        try:
            yield
        except errors.Error as error:
            if type(error) is errors.Error:
                self._refusal = self._refusal or error
            raise

    @contextlib.contextmanager
    def unobserved(self) -> Iterator[None]:
        """For work on plain tensors and on real arrays."""
        outer = _core._swap_tracer(None)
        try:
            yield
        finally:
            _core._swap_tracer(outer)

    def argument(self, kind: type, key: Key) -> Any:
        """A stand-in for the next array argument."""
        raise NotImplementedError

    def written(self) -> dict[int, Tensor]:
        """The values that the function has left in those arguments and captured arrays that it wrote to, by slot."""
        return {}

    def from_tensor(self, x: Tensor) -> Any:
        raise NotImplementedError

    def to_tensor(self, value: Any) -> Tensor | None:
        """None if `value` stands for no tensor."""
        try:
            return self._to_tensor(value)
        except Exception as error:  # A binding can only take it for an argument of the wrong type.
            self._refusal = error
            raise

    def _to_tensor(self, value: Any) -> Tensor | None:
        if type(value) is not Number:
            return value if isinstance(value, Tensor) else None
        if value._formula not in self._numbers:
            self._numbers[value._formula] = self._tracing.number(DTYPES[kind_of(value)])
        return _core._as_number(self._numbers[value._formula])

    def result(self, value: Any) -> Tensor | None:
        return self._to_tensor(value)

    def to_number(self, value: Any) -> Any:
        return value._fixed() if type(value) is Number else None

    def number_as_stand_in(self, number: Number) -> Any:
        with self.unobserved():
            x = self._to_tensor(number)
            assert x is not None
            return self.from_tensor(x)

    def assume(self, formula: Formula, value: object) -> None:
        self.assumptions.append((formula, value))

    def ask(self, place: int, question: Callable[[Any], Any]) -> Any:
        """About one of the caller's arrays, beyond its key. The trace holds while the answer has the same `repr`."""
        with self.unobserved():
            answer = question(self.arrays[place])
        self.questions.append((place, question, repr(answer)))
        return answer

    def describer(self, array: Any) -> Callable[[Any], Hashable] | None:
        """Gives all that the function may have read of an array that it has not been passed. None if nothing can."""
        return _contents if isinstance(array, np.ndarray) and not array.dtype.hasobject else None

    def new_slot(self, spec: Spec) -> Tensor:
        self._slots.append(self._tracing.array(spec))
        return self._slots[-1]

    def steps_to(self, results: Sequence[Tensor]) -> list[Step]:
        """The last step's outputs are the results."""
        last = Segment(dict(enumerate(results, len(self._slots))))
        if not self._steps:
            return [self._fused(last.outputs, takes_all=True)]
        steps: list[Step] = [self._fused(last.outputs)]
        needed = set(steps[0].inputs)
        for step in reversed(self._steps):
            if isinstance(step, Segment):
                outputs = {slot: y for slot, y in step.outputs.items() if slot in needed}
                if not outputs:
                    continue
                step = self._fused(outputs)
            needed.update(step.inputs)
            steps.append(step)
        return steps[::-1]

    def _fused(self, outputs: dict[int, Tensor], takes_all: bool = False) -> Fused:
        results, count = list(outputs.values()), len(self._slots)
        reads = _core._Recording(self.device, [*self._slots, *self._numbers.values()], results).reads()
        # It needs one array at least, to know its library and device by.
        inputs = [slot for slot in range(count) if takes_all or reads[slot]] or [0]
        formulas = list(itertools.compress(self._numbers, reads[count:]))
        arrays, numbers = [self._slots[slot] for slot in inputs], [self._numbers[formula] for formula in formulas]
        return Fused(Recording(self.device, arrays, numbers, results), inputs, formulas, list(outputs))


class NumPyTracer(Tracer):
    """For NumPy and CuPy. The function sees onepass's tensors, which `isinstance` takes for the caller's kind too."""

    def __init__(self, library: Library, device: Device, modes: Any, fixes_values: bool) -> None:
        super().__init__(library, device, modes, fixes_values)
        self._arguments: list[Tensor] = []

    def argument(self, kind: type, key: Key) -> Any:
        self._arguments.append(_core._writable(self.new_slot(self.library.spec(key))))
        return _core._as_subclass(self._arguments[-1], stand_in_for(kind))

    def written(self) -> dict[int, Tensor]:
        position = _core._position
        return {slot: x for slot, x in enumerate(self._arguments) if position(x) != position(self._slots[slot])}

    def from_tensor(self, x: Tensor) -> Any:
        kind = self.library.cupy.ndarray if isinstance(self.library, CuPy) else np.ndarray
        return _core._as_subclass(x, stand_in_for(kind))

    def _to_tensor(self, value: Any) -> Tensor | None:
        if library_of(type(value)) is not self.library:
            return super()._to_tensor(value)
        self.reads.is_volatile |= not self.reads.has_reached(value)
        copy: Tensor = from_dlpack(value).clone().realize()
        return copy


def _contents(array: Any) -> Hashable:
    return array.dtype, array.shape, array.strides, array.tobytes()
