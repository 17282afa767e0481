"""A function on tensors, traced for one signature and then replayed on a library's arrays."""

import contextlib
import itertools
import sys
import weakref
from collections.abc import Callable, Hashable, Sequence
from types import ModuleType
from typing import Any

from . import _core, _warnings
from ._arrays import Library, Spec
from ._core import Device, Tensor

Function = Callable[[Sequence[Tensor]], Sequence[Tensor]]

_MOST_PROGRAMS = 1024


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
    """A Trace that allocates its results with a library's allocator, and runs on that library's current stream."""

    def __init__(
        self, library: Library, function: Function, device: Device, arrays: Sequence[Spec], numbers: Sequence[str] = ()
    ) -> None:
        self._stream = library.stream(device)
        with contextlib.closing(_core._StreamGuard(device, self._stream())):
            super().__init__(function, device, arrays, numbers)
        self._allocators = [library.allocator(dtype, shape, device) for dtype, shape in self.results]
        self._address = library.address
        self._run = self.replay.run
        # Constants that it uploads under capture exist only once that graph has been replayed.
        self.is_reusable = not library.is_capturing(device)

    def run(self, addresses: list[int], numbers: Sequence[float] = ()) -> list[Any]:
        if self.warnings:
            self.warn()
        results, written = [], []
        for allocate in self._allocators:
            results.append(result := allocate())
            written.append(self._address(result))
        self._run(addresses, numbers, written, self._stream())
        return results


def remember(cache: dict[Hashable, Any], key: Hashable, value: object) -> None:
    """Starting over costs little: the engine keeps plans and kernels, so only the tracing is repeated."""
    if len(cache) >= _MOST_PROGRAMS:
        cache.clear()
    cache[key] = value


# A graph of PyTorch cannot hold Python objects, so it names them. A number might be turned into a symbol.
handles: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()
_next_handle = itertools.count()
_torch: ModuleType | None = None


def handle_of(target: object) -> str:
    global _torch
    _torch = sys.modules.get("torch")
    handle = f"{type(target).__name__}{next(_next_handle)}"
    handles[handle] = target
    return handle


def is_dynamo_tracing() -> bool:
    # torch.compile reads all of a dict that traced code looks in, and fails if an import changes it meanwhile.
    torch = _torch or sys.modules.get("torch")
    return torch is not None and torch.compiler.is_dynamo_compiling()
