"""The benchmark's stopwatch, through the C interface of bench/stopwatch_library.cc."""

import ctypes
from collections.abc import Callable
from pathlib import Path


class Stopwatch:
    def __init__(self, library: Path) -> None:
        self.library = ctypes.CDLL(str(library))
        compiler = ctypes.c_char_p()
        self._call("onepass_stopwatch_open", ctypes.byref(compiler))
        self.compiler = (compiler.value or b"").decode().partition("\n")[0]

    def seconds(self, call: Callable[[], object]) -> float:
        errors: list[Exception] = []

        def guarded() -> None:  # An exception cannot pass through C.
            try:
                call()
            except Exception as error:
                errors.append(error)

        seconds = ctypes.c_double()
        try:
            self._call("onepass_stopwatch_seconds", ctypes.CFUNCTYPE(None)(guarded), ctypes.byref(seconds))
        finally:
            if errors:
                raise errors[0]
        return seconds.value

    def parts(self) -> list[float]:
        """The seconds of each kernel, copy and memset of the call that was timed last."""
        first, count = ctypes.POINTER(ctypes.c_double)(), ctypes.c_size_t()
        self._call("onepass_stopwatch_parts", ctypes.byref(first), ctypes.byref(count))
        return list(first[: count.value])

    def floor(self, bytes_read: int, bytes_written: int) -> float:
        seconds = ctypes.c_double()
        self._call("onepass_stopwatch_floor", *map(ctypes.c_int64, (bytes_read, bytes_written)), ctypes.byref(seconds))
        return seconds.value

    def _call(self, name: str, *arguments: object) -> None:
        function = self.library[name]
        function.restype = ctypes.c_char_p
        if message := function(*arguments):
            raise RuntimeError(message.decode())
