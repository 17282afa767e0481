"""The shortest way through torch.autograd, for a call of a `jit` function that is in every way like an earlier one."""

import contextlib
import itertools
import math
import types
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

from .._core import Device, is_batch_invariant
from .._trace.arrays import Library, Recognizer, Spec
from .._trace.differentiable import Recording
from .._trace.program import Program, Trace
from .op import OnepassFunction

_MOST_PULLBACKS = 4  # They differ in the strides of the gradients.
# A GPU computes the statistics of so few again in less time than the host takes to allocate and save a tensor.
_FEW_ELEMENTS = {"cuda": 2**16}


def _is_little_work(recording: Recording, device: Device, specs: Sequence[Spec]) -> bool:
    few = _FEW_ELEMENTS.get(device.type, 0)
    if is_batch_invariant() or any(math.prod(spec.shape) > few for spec in specs):
        return False
    plan = Trace(recording._on_tensors, device, specs, recording._number_dtypes).replay.explain()
    return all(kernel.rows * kernel.length <= few for kernel in plan.kernels)


class WarmCall:
    """For arrays with the keys of `arrays`, of which some require grad."""

    def __init__(self, recording: Recording, library: Library, device: Device, arrays: Sequence[Any]) -> None:
        self.recording, self.library = recording, library
        needed = tuple(x.requires_grad for x in arrays)
        specs = [library.spec(library.inspect(x)[1]) for x in arrays]
        self.saving = recording._saving(needed)
        if self.saving and _is_little_work(recording, device, specs):
            self.saving = None
        targets = recording._gradient_targets()
        self.count = len(targets)
        self.given = tuple(any(needed[target] for target in own) for own in targets)
        self.constants = [place for place, is_given in enumerate(self.given) if not is_given]
        reached = set(itertools.chain(*targets))
        self.wanted = tuple(is_needed and place in reached for place, is_needed in enumerate(needed))
        self.wants_all, self.gives_all = all(self.wanted), all(self.given)
        self.pullback = (self.saving or recording)._pullback(self.wanted, self.given)
        self.pullbacks: list[tuple[Recognizer, Program]] = []

        with self._compiling_pullback(device, specs):
            self.program = (self.saving or recording).compile(library, device, specs)

    @contextlib.contextmanager
    def _compiling_pullback(self, device: Device, specs: list[Spec]) -> Iterator[None]:
        """Leaves the plan for dense gradients in the engine's cache. Any error is for a backward pass to raise."""
        results = [Spec(*result) for result in (self.saving or self.recording)._symbolic_results(())]
        specs = [*specs, *results[self.count :], *itertools.compress(results, self.given)]
        with ThreadPoolExecutor(1) as beside:
            if any(self.given):
                with contextlib.suppress(RuntimeError):  # No thread can start while the interpreter shuts down.
                    beside.submit(self.pullback.compile, self.library, device, specs)  # type: ignore[attr-defined]
            yield

    def run(self, arrays: Sequence[Any], addresses: list[int], numbers: Sequence[Any]) -> Sequence[Any]:
        apply: Any = OnepassWarmFunction.apply if torch._C._are_functorch_transforms_active() else _apply
        results: Sequence[Any] = apply((self, addresses, numbers), *arrays)
        return results

    def learn(self, arrays: Sequence[Any]) -> None:
        """Remembers the Program that a backward pass has just launched on these arrays."""
        library = self.library
        are_plain = all(type(x) in (torch.Tensor, torch.nn.Parameter) and x.layout == torch.strided for x in arrays)
        if not are_plain or torch.is_grad_enabled() or library.is_symbolic() or any(x._is_zerotensor() for x in arrays):
            return
        programs = self.pullback._programs(tuple(library.inspect(x)[1] for x in arrays))  # type: ignore[attr-defined]
        if programs and (recognize := library.recognizer(arrays)) is not None:
            self.pullbacks.append((recognize, programs[0]))


class OnepassWarmFunction(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, how: tuple[WarmCall, list[int], Sequence[Any]], *arrays: Any) -> Any:
        call, addresses, numbers = ctx.how = how
        results = call.program.run(addresses, numbers)
        ctx.save_for_backward(*arrays, *results[call.count :])
        ctx.set_materialize_grads(False)
        if call.constants:
            ctx.mark_non_differentiable(*(results[place] for place in call.constants))
        return tuple(results[: call.count])

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        call, _, numbers = ctx.how
        saved = ctx.saved_tensors
        arrays = saved + (gradients if call.gives_all else tuple(itertools.compress(gradients, call.given)))
        for recognize, program in call.pullbacks:
            if (addresses := recognize(arrays)) is not None:
                found = program.run(addresses, numbers)
                return None, *(found if call.wants_all else [found.pop(0) if own else None for own in call.wanted])

        # A checkpoint lets the saved tensors be unpacked only once.
        general = types.SimpleNamespace(needs_input_grad=ctx.needs_input_grad, saved_tensors=saved, numbers=numbers)
        general.function, general.saving = call.recording, call.saving
        results = OnepassFunction.backward(general, *gradients)
        if len(call.pullbacks) < _MOST_PULLBACKS:
            call.learn(arrays)
        return results


# What `Function.apply` and its node's `apply` end in, after checks that take longer than a launch.
_apply = super(torch.autograd.Function, OnepassWarmFunction).apply
OnepassWarmFunction._backward_cls.apply = OnepassWarmFunction.backward  # type: ignore[attr-defined]
