"""What a call of a `jit` function does, once it has been traced."""

import abc
from collections.abc import Sequence
from typing import Any

from .arrays import Library
from .differentiable import Differentiable, Recording
from .numbers import Formula


class Step(abc.ABC):
    """A call keeps its arrays in numbered slots: the arguments, what the function captured, and what steps return."""

    inputs: Sequence[int]
    outputs: Sequence[int]

    @abc.abstractmethod
    def run(self, library: Library, arrays: Sequence[Any], numbers: Sequence[Any]) -> Sequence[Any]:
        """From the arrays of its inputs and the call's dynamic numbers, to the arrays of its outputs."""


class Fused(Step):
    """The work of onepass's kernels. It is the only step unless the function uses an op that onepass lacks."""

    def __init__(
        self, recording: Recording, inputs: Sequence[int], formulas: Sequence[Formula], outputs: Sequence[int]
    ) -> None:
        self.recording, self.inputs, self.formulas, self.outputs = recording, inputs, formulas, outputs

    def run(self, library: Library, arrays: Sequence[Any], numbers: Sequence[Any]) -> Sequence[Any]:
        return self.run_as(self.recording, library, arrays, [formula(numbers) for formula in self.formulas])

    def run_as(
        self, function: Differentiable, library: Library, arrays: Sequence[Any], numbers: Sequence[Any]
    ) -> Sequence[Any]:
        if not library.is_watched(arrays):
            return function._launch(library, arrays, numbers)
        from .._torch.op import call, has_backward_pass

        if self.recording.snapshot and has_backward_pass(arrays):
            arrays = [*arrays, *call(self.recording.snapshot, library, [arrays[-1].detach()], ())]
        return call(function, library, arrays, numbers)
