"""One trace of a `jit` function, and the conditions under which it gives what the function would."""

import contextlib
import enum
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from .. import _core, _warnings, errors
from .._core import Device, Explanation
from .arrays import Key, Library, Recognizer, Spec, StandIn, common_library
from .differentiable import Recording
from .guards import Reads
from .numbers import Number
from .outline import Leaves, Outline, array_types, rebuild
from .program import Function, Program, Trace
from .steps import Fused
from .tracer import Tracer
from .writes import Writes

if TYPE_CHECKING:
    from .._torch.warm import WarmCall


class Signature(NamedTuple):
    """What a trace depends on of a call, apart from what its guards and assumptions check."""

    outline: Outline  # Of (args, kwargs).
    keys: tuple[Key, ...]
    modes: Any


class GuardedTrace:
    """It keeps none of the call's arguments, and none of the arrays that the function captured."""

    def __init__(self, tracer: Tracer, function: Callable[..., Any], signature: Signature, leaves: Leaves) -> None:
        self.library, self.device, self._keys = tracer.library, tracer.device, signature.keys
        reads = tracer.reads = Reads(function, leaves.statics, tracer)
        tracer.arrays = leaves.arrays
        kinds = array_types(signature.outline)
        arrays = [tracer.argument(kinds[place], key) for place, key in enumerate(signature.keys)]
        numbers = [Number(tracer, operator.itemgetter(place), n) for place, n in enumerate(leaves.numbers)]
        numbers = [n._fixed() for n in numbers] if tracer.fixes_values else numbers
        args, kwargs = rebuild(signature.outline, arrays, numbers, leaves.statics)
        before = _contents((args, kwargs))
        with _warnings.collect() as self._warnings, tracer.running():
            returned = function(*args, **kwargs)
        if _contents((args, kwargs)) != before:
            raise errors.Error("jit: the function changes a list or dict that it was given; return a new one instead")

        if reads.has_reseeded:
            raise errors.Error("jit: the function seeds or saves a generator after it has drawn; do that outside it")

        results = Leaves(are_results=True)
        self.outline = results.outline(returned)
        self.statics = results.statics
        for value in self.statics:
            if not reads.has_reached(value) and all(value is not given for given in leaves.statics):
                _check_result(value)
        self.formulas = [number._formula for number in results.numbers]
        written = tracer.written()
        self._writes = Writes(list(written)) if written else None
        # An argument that has been written to is returned itself, as `x.add_(1)` returns it.
        own = {id(x): slot for slot, x in enumerate(arrays) if slot in written}
        self._echoes = {place: own[id(y)] for place, y in enumerate(results.arrays) if id(y) in own}
        tensors = [y for y in map(tracer.result, (y for y in results.arrays if id(y) not in own)) if y is not None]
        if len(tensors) + len(self._echoes) < len(results.arrays):
            raise errors.TypeError("jit: the function returns an array of another library than that of its arguments")
        self._returns_one_array = len(tensors) == 1 and results.arrays[0] is returned
        self.steps = tracer.steps_to([*tensors, *written.values()])
        self._only = self.steps[0] if len(self.steps) == 1 and isinstance(self.steps[0], Fused) else None
        self.fused = None if written else self._only  # All that a call does, if one step is.

        self.guards, self.assumptions, self.captured = reads.guards, tracer.assumptions, tracer.captured
        self.scanned, self.asks_for_grad = frozenset(reads.scanned), reads.has_named("requires_grad")
        self.is_volatile, self.context = reads.is_volatile, tracer.context
        self.questions, self.is_batch_invariant = tracer.questions, _core.is_batch_invariant()
        self.changes_state = _core._check_guards(self.guards, leaves.statics) is None  # A replay would not.
        # Constants that it uploads under capture exist only once that graph has been replayed.
        self.is_reusable = not (self.is_volatile or self.changes_state or self.library.is_capturing(self.device))
        self.watchers: list[Any] = []
        self._held = reads.held
        self._program: Program | None = None
        self._warm: WarmCall | None = None  # In its place, if the call has a backward pass.
        self._takes_only_arrays = not kwargs and list(map(id, args)) == list(map(id, arrays))
        self.recognize: Recognizer | None = None  # Tells a call's `args` as this trace's, once there is a Program.

    def holds_for(self, numbers: Sequence[Any]) -> bool:
        try:
            return all(formula(numbers) == value for formula, value in self.assumptions)
        except ArithmeticError:
            return False

    def answers_alike(self, arrays: Sequence[Any]) -> bool:
        return all(repr(question(arrays[place])) == answer for place, question, answer in self.questions)

    def run(self, arrays: Sequence[Any], addresses: list[int], captured: Sequence[Any], numbers: Sequence[Any]) -> Any:
        """For arrays that have memory, and the keys that were traced."""
        program, warm, fused = self._program, self._warm, self._only
        if fused is None or (program is None and warm is None):
            return self._run_first(arrays, addresses, captured, numbers)
        if self._warnings:
            self.warn()
        if captured:
            addresses += map(self.library.address, captured)
        if self._writes is not None:
            given = [*arrays, *captured]
            self.library.will_write([given[slot] for slot in self._writes.slots])
        values = [formula(numbers) for formula in fused.formulas] if fused.formulas else ()
        results = program.run(addresses, values) if program else warm.run((*arrays, *captured), addresses, values)  # type: ignore[union-attr]
        return results[0] if self._returns_one_array else self.returned(results, numbers, arrays)

    def _run_first(
        self, arrays: Sequence[Any], addresses: list[int], captured: Sequence[Any], numbers: Sequence[Any]
    ) -> Any:
        """Compiles what later calls launch directly, unless they must go through PyTorch's dispatcher."""
        library = common_library([*arrays, *captured]) if captured else self.library
        assert library is not None
        if self._only is None or self.context or library.is_symbolic() or library.is_capturing(self.device):
            return self.run_steps(library, arrays, captured, numbers)
        recording = self._only.recording
        if not library.is_watched([*arrays, *captured]) or (self._writes and not any(recording._gradient_targets())):
            function = self._function_of(recording)
            self._program = Program(library, function, self.device, self._specs(captured), recording._number_dtypes)
        elif self._writes or recording.snapshot:
            return self.run_steps(library, arrays, captured, numbers)
        else:
            from .._torch.warm import WarmCall

            self._warm = WarmCall(recording, library, self.device, [*arrays, *captured])
        if self._takes_only_arrays and self.is_reusable and not self.questions:
            self.recognize = library.recognizer(arrays)
        return self.run(arrays, addresses, captured, numbers)

    def run_steps(
        self, library: Library, arrays: Sequence[Any], captured: Sequence[Any], numbers: Sequence[Any]
    ) -> Any:
        self.warn()
        if self.fused is not None and self.context is None:
            return self.returned(self.fused.run(library, [*arrays, *captured], numbers), numbers)
        given = dict(enumerate(arrays)) | dict(zip(self.captured, captured, strict=True))
        slots = given if self._writes is None else self._writes.to_read(library, given)
        last_reader = {slot: step for step in self.steps for slot in step.inputs}
        for step in self.steps:
            inputs = [slots.pop(slot) if last_reader[slot] is step else slots[slot] for slot in step.inputs]
            with (self.context or contextlib.nullcontext)():
                results = step.run(library, inputs, numbers)
            slots.update((slot, y) for slot, y in zip(step.outputs, results, strict=True) if slot in last_reader)
        if self._writes is not None:
            results = self._writes.copy_back(library, given, results)
        return self.returned(results, numbers, arrays)

    def returned(self, results: Sequence[Any], numbers: Sequence[Any], arrays: Sequence[Any] = ()) -> Any:
        for place, slot in self._echoes.items():
            results = [*results[:place], arrays[slot], *results[place:]]
        echoed = [formula(numbers) for formula in self.formulas] if self.formulas else ()
        return rebuild(self.outline, results, echoed, self.statics)

    def warn(self) -> None:
        for message in self._warnings:
            _warnings.warn(message)

    def explain(self, captured: Sequence[Any]) -> Explanation:
        given = dict(zip([*range(len(self._keys)), *self.captured], self._specs(captured), strict=True))
        parts = []
        for step in self.steps:
            if isinstance(step, Fused):
                recording = step.recording
                specs = [given.get(slot, spec) for slot, spec in zip(step.inputs, recording.specs, strict=True)]
                trace = Trace(self._function_of(recording), self.device, specs, recording._number_dtypes)
                parts.append(trace.replay.explain())
        return _core._joined(parts)

    def _function_of(self, recording: Recording) -> Function:
        return self._writes.in_place(recording._on_tensors) if self._writes and self._only else recording._on_tensors

    def _specs(self, captured: Sequence[Any]) -> list[Spec]:
        return [self.library.spec(key) for key in (*self._keys, *(self.library.inspect(x)[1] for x in captured))]


def trace(
    function: Callable[..., Any], library: Library, device: Device, signature: Signature, leaves: Leaves
) -> tuple[GuardedTrace, list[Any], list[Any]]:
    """Also returns the arrays that the function captured, and the objects without which its guards cannot pass.

    If the function fails, that may be for want of the value of a dynamic number or of a captured array. So it is then
    traced again with those.
    """
    for fixes_values in (False, True):
        with contextlib.closing(library.tracer()(library, device, signature.modes, fixes_values)) as tracer:
            try:
                return GuardedTrace(tracer, function, signature, leaves), tracer.reads.handed, tracer.reads.referents
            except Exception:
                if fixes_values or not (leaves.numbers or tracer.captured):
                    raise
    raise AssertionError


def _contents(value: Any) -> Any:
    """What tells whether the lists and dicts in `value` have been changed."""
    if type(value) in (list, tuple):
        return list(map(_contents, value))
    return {key: _contents(item) for key, item in value.items()} if isinstance(value, dict) else id(value)


def _check_result(value: Any) -> None:
    """Every call returns this very object, so one that the function has made must be constant and hold no tensor."""
    kind = type(value)
    has_fields = bool(kind.__dictoffset__) or bool(getattr(kind, "__slots__", ())) or isinstance(value, Iterator)
    holds_tensors = isinstance(value, tuple | frozenset) and any(isinstance(item, StandIn) for item in value)
    if not isinstance(value, type | enum.Enum) and (has_fields or holds_tensors or kind.__hash__ is None):
        raise errors.TypeError(f"jit: cannot look for tensors in a {kind.__name__}; return a tuple or a dict")
