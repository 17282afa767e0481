"""Kernels on the CPU share PyTorch's threads, once its tensors are in use."""

import ctypes
import os

from . import _core

_IMPORTER = os.getpid()


def share_threads_of(library: str) -> None:
    """Not in a forked child, where OpenMP may wait for threads that it does not have."""
    if os.getpid() == _IMPORTER:
        _core._run_kernels_on(ctypes.cast(ctypes.CDLL(library).torch_parallel_for, ctypes.c_void_p).value or 0)
        os.register_at_fork(after_in_child=lambda: _core._run_kernels_on(0))
