"""What a `jit` function writes to its arguments and to the arrays that it captures."""

from collections.abc import Sequence
from typing import Any

from .. import _core
from .._core import Tensor
from .arrays import Library
from .program import Function


class Writes:
    """The last step of a trace gives the function's results, and then the new value of each of these `slots`."""

    def __init__(self, slots: Sequence[int]) -> None:
        self.slots = slots

    def in_place(self, step: Function) -> Function:
        """For a trace of one step: kernels that leave the new values in the arrays, and touch only what changes."""

        def function(tensors: Sequence[Tensor]) -> Sequence[Tensor]:
            results = step(tensors)
            count = len(results) - len(self.slots)
            for slot, value in zip(self.slots, results[count:], strict=True):
                tensors[slot].assign(value)
            return results[:count]

        return function

    def to_read(self, library: Library, arrays: dict[int, Any]) -> dict[int, Any]:
        """What the steps read where the library does the writing. A backward pass may need the old values."""
        regions = [(library.spec(library.inspect(x)[1]), library.locate(x), s in self.slots) for s, x in arrays.items()]
        _core._check_apart(regions)
        is_watched = library.is_watched(list(arrays.values()))
        return arrays | {slot: arrays[slot].clone() for slot in self.slots if is_watched}

    def copy_back(self, library: Library, arrays: dict[int, Any], results: Sequence[Any]) -> Sequence[Any]:
        """Writes the new values, and returns the rest."""
        count = len(results) - len(self.slots)
        for slot, value in zip(self.slots, results[count:], strict=True):
            library.write(arrays[slot], value)
        return results[:count]
