"""A function on tensors, traced for one signature and then replayed on a library's arrays."""

import contextlib
import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from .. import _core, _warnings
from .._core import Device, Tensor
from .arrays import Library, Recognizer, Spec

Function = Callable[[Sequence[Tensor]], Sequence[Tensor]]

_MOST_SIGNATURES = 1024


def new_cache() -> Callable[[Hashable], list[Any]]:
    """Gives each key a list to keep things in, and forgets the keys that were used least recently.

    Forgetting costs little: the engine keeps plans and kernels, so only the tracing is repeated. With batch invariance,
    each key has another list.
    """
    lists: Callable[..., list[Any]] = functools.lru_cache(_MOST_SIGNATURES)(lambda key, is_batch_invariant: [])
    return lambda key: lists(key, _core.is_batch_invariant())


class Trace:
    """What `function` does to arrays of these specs, followed by 0-d numbers of these dtypes. It compiles nothing."""

    def __init__(self, function: Function, device: Device, arrays: Sequence[Spec], numbers: Sequence[str] = ()) -> None:
        with _warnings.collect() as self.warnings:
            self.replay = _core._Replay(device, arrays, numbers, function)
        self.results = self.replay.results()

    def warn(self) -> None:
        for message in self.warnings:
            _warnings.warn(message)


class Program(Trace):
    """A compiled Trace that takes its memory from a library's allocator, and runs on that library's current stream.

    `layouts`, if given, are the arrays to allocate for the results, each as dense as the row-major one that it holds.
    """

    def __init__(
        self,
        library: Library,
        function: Function,
        device: Device,
        arrays: Sequence[Spec],
        numbers: Sequence[str] = (),
        layouts: Sequence[Spec] | None = None,
    ) -> None:
        self._stream = library.stream(device)
        with contextlib.closing(_core._StreamGuard(device, self._stream())):
            super().__init__(function, device, arrays, numbers)
        layouts = layouts or [Spec(dtype, shape) for dtype, shape in self.results]
        self._allocators = [library.allocator(layout, device) for layout in layouts]
        # On the CPU no library hoards memory, and onepass's own allocator saves a page fault for each page.
        size = self.replay.workspace_bytes(self._stream())
        self._workspace = library.allocator(Spec("uint8", [size]), device) if size and device.type != "cpu" else None
        self.recognize: Recognizer | None = None  # For its owner to set.
        self.is_batch_invariant = _core.is_batch_invariant()
        self._address = library.address
        self._run = self.replay.run
        # Constants that it uploads under capture exist only once that graph has been replayed.
        self.is_reusable = not library.is_capturing(device)

    def run(self, addresses: Sequence[int], numbers: Sequence[float] = ()) -> list[Any]:
        if self.warnings:
            self.warn()
        results, written = [], []
        for allocate in self._allocators:
            results.append(result := allocate())
            written.append(self._address(result))
        if self._workspace is None:
            self._run(addresses, numbers, written, 0, self._stream())
        else:
            workspace = self._workspace()
            self._run(addresses, numbers, written, self._address(workspace), self._stream())
        return results
