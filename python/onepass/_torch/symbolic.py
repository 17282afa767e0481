"""A call of a `jit` function that goes through PyTorch's dispatcher, as under torch.compile and torch.export."""

import functools
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

import torch
from torch._guards import Guard, TracingContext

from .. import _core, errors
from .._core import Explanation, Tensor
from .._trace.arrays import Key, Library, common_library, library_of
from .._trace.differentiable import Differentiable, Mask, Results, gradient_types, pullback_handle
from .._trace.guarded import GuardedTrace
from .._trace.handles import handle_of
from .._trace.jit import Jitted
from .._trace.numbers import DTYPES, kind_of
from .._trace.outline import Leaves, Outline
from .._trace.program import new_cache
from .library import TorchSubclass, example_of, is_symbol
from .sizes import infer_sizes

is_under_dynamo = ContextVar("is_under_dynamo", default=False)

# From a call's arrays, to the function that serves them and its numbers.
_Find = Callable[[Sequence[Any]], tuple[Differentiable, Sequence[Any]]]


def call(jitted: Jitted, outline: Outline, leaves: Leaves) -> Any:
    library = common_library(leaves.arrays)
    assert library is not None
    traces = _Traces(jitted, outline, leaves, library.modes())
    numbers = list(map(example_of, leaves.numbers))
    context = TracingContext.try_get() if is_under_dynamo.get() else None
    is_recorded = context is not None or _is_recording()
    # Unlike torch.compile's, other graphs may be differentiated whether or not their examples were.
    traces.marks_all = is_recorded and context is None
    found, captured = traces.find(leaves.arrays, numbers)
    if context is not None and found.changes_state:  # It may only have filled a cache.
        found, captured = traces.find(leaves.arrays, numbers)
    if traces.marks_all and found.asks_for_grad:
        traces.marks_all = False
        found, captured = traces.find(leaves.arrays, numbers)

    if context is not None:
        from torch._dynamo.exc import Unsupported
        from torch._dynamo.source import GlobalStateSource

        if captured or found.is_volatile or found.changes_state or found.questions:
            raise Unsupported(
                "onepass.jit: the function reads a tensor that it was not passed, or state that changes at each call, "
                "so it runs outside the graph"
            )
        context.guards_context.dynamo_guards.add(Guard(GlobalStateSource(), traces.add_guard_to))
    if is_recorded:
        jitted.in_graphs[id(found)] = found

    arrays, symbols = [*leaves.arrays, *captured], [n for n in leaves.numbers if is_symbol(n)]
    library = common_library(arrays) or library
    sizes = [size for x in arrays for size in x.shape if is_symbol(size)]
    any_size = traces.for_any_size(found, arrays, leaves.numbers) if (symbols or sizes) and not captured else None
    if any_size is None or found.fused is None:
        list(map(int, sizes))  # Which makes torch.compile guard on each.
        return found.run_steps(library, leaves.arrays, captured, [kind_of(n)(n) for n in leaves.numbers])

    jitted.in_graphs[id(any_size)] = any_size
    # torch.compile compiles again for each float that it gives to an op, unless that op is plain arithmetic.
    hosts = [torch.ones((), dtype=getattr(torch, DTYPES[kind_of(n)]), device="cpu") * n for n in symbols]
    found.warn()
    return found.returned(found.fused.run_as(any_size, library, [*hosts, *arrays], ()), leaves.numbers)


def explain(jitted: Jitted, arrays: Sequence[Any]) -> Explanation | None:
    """The kernels of a call on fake tensors, at the sizes of their examples. None if PyTorch would run a part of it."""
    leaves = Leaves()
    outline = leaves.of_call(arrays, {})
    library = common_library(arrays)
    assert library is not None
    found, captured = _Traces(jitted, outline, leaves, library.modes()).find(arrays, ())
    return found.explain(captured) if found.fused is not None and not captured else None


def _is_recording() -> bool:
    proxy = torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.PROXY)
    return proxy is not None or torch.compiler.is_compiling() or torch._C._is_tracing()


class _Traces:
    """Those of one call in a graph, which may be for many sizes and numbers."""

    def __init__(self, jitted: Jitted, outline: Outline, leaves: Leaves, modes: Any) -> None:
        self.marks_all = False
        self._jitted, self._outline, self._modes = jitted, outline, modes
        self._statics, self._requires_grad = leaves.statics, [x.requires_grad for x in leaves.arrays]
        self._arrays = leaves.arrays  # Only for a function that asks more of them than their keys say.
        self._guards: dict[Any, list[Any]] = {}  # Traces that ran the same code have like guards.

    def find(self, arrays: Sequence[Any], numbers: Sequence[Any]) -> tuple[GuardedTrace, list[Any]]:
        return self._find(self._keys_of(arrays), numbers)

    def _keys_of(self, arrays: Sequence[Any]) -> tuple[Key, ...]:
        keys = (TorchSubclass().inspect(x)[1] for x in arrays)
        return tuple(
            (*key[:-1], flag or (self.marks_all and key[0].is_floating_point))
            for key, flag in zip(keys, self._requires_grad, strict=False)
        )

    def _find(self, keys: tuple[Key, ...], numbers: Sequence[Any]) -> tuple[GuardedTrace, list[Any]]:
        leaves, library = Leaves(), library_of(torch.Tensor)
        assert library is not None
        leaves.arrays, leaves.statics, leaves.numbers = self._arrays, self._statics, list(numbers)
        found, captured = self._jitted.find(library, (self._outline, keys, self._modes), leaves)
        self._guards.setdefault(found.scanned, found.guards)
        return found, captured

    def add_guard_to(self, builder: Any, guard: Guard) -> None:
        """Makes torch.compile compile again when something changes that the function has read."""

        def holds(_: object) -> bool:
            return all(_core._check_guards(guards, self._statics) is not None for guards in self._guards.values())

        reason = ["a onepass.jit function reads what it read before"]
        add = builder.guard_manager.root.add_lambda_guard
        try:
            add(holds, reason, None)
        except TypeError:  # Older versions take no stack.
            add(holds, reason)

    def for_any_size(self, first: GuardedTrace, arrays: Sequence[Any], numbers: Sequence[Any]) -> "AnySize | None":
        """None if one graph cannot serve other sizes and numbers."""
        if first.fused is None or first.context is not None:
            return None
        examples, recording = list(map(example_of, numbers)), first.fused.recording
        varies = list(map(is_symbol, numbers))
        count, cache = sum(varies), new_cache()

        def form_of(trace: GuardedTrace) -> Any:
            """All of a trace that the graph depends on, but the sizes of its results."""
            if trace.fused is None or trace.captured or trace.is_volatile:
                return None
            own = trace.fused.recording
            types = [(dtype, len(shape)) for dtype, shape in own.types]
            return trace.outline, types, own._gradient_targets(), own.snapshot is None

        def probe(keys: tuple[Key, ...]) -> Results | None:
            trace, _ = self._find(keys, examples)
            return trace.fused.recording.types if trace.fused and form_of(trace) == form_of(first) else None

        results = infer_sizes(arrays, self._keys_of(arrays), recording.types, probe)
        if results is None:
            return None

        def find(arrays: Sequence[Any]) -> tuple[Differentiable, Sequence[Any]]:
            """It checks no guards, so that a backward pass finds the trace of its forward pass."""
            hosts = iter(arrays)
            now = [next(hosts).item() if is_host else n for is_host, n in zip(varies, examples, strict=True)]
            own = arrays[count : count + len(self._requires_grad)]
            known: list[GuardedTrace] = cache(tuple((x.shape, x.stride()) for x in own))
            trace = next((trace for trace in known if trace.holds_for(now)), None)
            if trace is None:
                trace, _ = self.find(own, now)
                if form_of(trace) != form_of(first):
                    raise errors.Error(
                        "jit: for these sizes or numbers the function returns other things than when the graph was "
                        "compiled; compile with dynamic=False"
                    )
                known[:] = [trace, *known[:7]]
            assert trace.fused is not None
            return trace.fused.recording, [formula(now) for formula in trace.fused.formulas]

        targets = [[count + target for target in own] for own in recording._gradient_targets()]
        return AnySize(None, count, find, lambda arrays: results(arrays[count:]), targets)


class AnySize(Differentiable):
    """Stands in a graph for the traces of all sizes. Its first arrays are on the host, and hold dynamic numbers."""

    def __init__(
        self,
        handle: str | None,
        host_arrays: int,
        find: _Find,
        results: Callable[[Sequence[Any]], Results],
        targets: Sequence[Sequence[int]] | None,
    ) -> None:
        self._handle = handle or handle_of(self)
        self._host_arrays, self._find, self._results, self._targets = host_arrays, find, results, targets

    def _on_tensors(self, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
        raise NotImplementedError

    def _symbolic_results(self, arrays: Sequence[Any]) -> Results:
        return self._results(arrays)

    def _launch(self, library: Library, arrays: Sequence[Any], numbers: Sequence[float]) -> Sequence[Any]:
        function, own_numbers = self._find(arrays)
        return function._launch(library, arrays[self._host_arrays :], own_numbers)

    def _gradient_targets(self) -> Sequence[Sequence[int]] | None:
        return self._targets

    def _new_pullback(self, wanted: Mask, given: Mask) -> Differentiable:
        def find(arrays: Sequence[Any]) -> tuple[Differentiable, Sequence[Any]]:
            function, numbers = self._find(arrays)
            return function._pullback(wanted[self._host_arrays :], given), numbers

        results = functools.partial(gradient_types, wanted=wanted)
        return AnySize(pullback_handle(self, wanted, given), self._host_arrays, find, results, None)
