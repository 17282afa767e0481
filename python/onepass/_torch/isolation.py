"""Gives a trace the state of a fresh thread, with only the caller's Modes.

A trace may start anywhere: inside a custom op, where autograd is off; under the fake tensors of torch.compile; or in a
checkpointed region, which counts what autograd saves.
"""

import concurrent.futures
import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils._device import DeviceContext
from torch.utils._python_dispatch import _disable_current_modes

from .library import AUTOCAST_DEVICES, Modes

_C: Any = torch._C
_ops: Any = torch._ops

with concurrent.futures.ThreadPoolExecutor(1) as _fresh:
    _KEYS = _fresh.submit(lambda: (_C._dispatch_tls_local_include_set(), _C._dispatch_tls_local_exclude_set())).result()


@contextlib.contextmanager
def isolated(modes: Modes) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if _C._len_torch_dispatch_stack() or _ops._len_torch_dispatch_stack_pre_dispatch():  # It imports much.
            stack.enter_context(_disable_current_modes())
        stack.enter_context(_only_default_device())
        stack.callback(_C._set_tracing_state, _C._get_tracing_state())
        _C._set_tracing_state(None)
        stack.enter_context(_C._DisablePythonDispatcher())
        stack.enter_context(_C._ForceDispatchKeyGuard(*_KEYS))
        stack.enter_context(torch.inference_mode(modes.inference))
        stack.enter_context(torch.set_grad_enabled(modes.grad))
        stack.enter_context(torch.autograd.set_multithreading_enabled(False))
        if _C._autograd._top_saved_tensors_default_hooks(True):
            stack.enter_context(torch.autograd.graph.saved_tensors_hooks(torch.Tensor.detach, lambda x: x))
        for kind, dtype in zip(AUTOCAST_DEVICES, modes.autocast or (), strict=False):
            if dtype is not None:
                stack.callback(torch.set_autocast_dtype, kind, torch.get_autocast_dtype(kind))
                torch.set_autocast_dtype(kind, dtype)
                torch.set_autocast_enabled(kind, True)
        # The cache would hand the traced cast of a parameter to the caller's own ops.
        stack.callback(torch.set_autocast_cache_enabled, torch.is_autocast_cache_enabled())
        torch.set_autocast_cache_enabled(False)
        yield


@contextlib.contextmanager
def _only_default_device() -> Iterator[None]:
    """Takes away the torch function modes, except that of `torch.set_default_device`."""

    def replace(modes: list[object]) -> list[object]:
        old = [_C._pop_torch_function_stack() for _ in range(_C._len_torch_function_stack())]
        for mode in modes:
            _C._push_on_torch_function_stack(mode)
        return old[::-1]

    outer = replace([])
    replace([mode for mode in outer if isinstance(mode, DeviceContext)])
    try:
        yield
    finally:
        replace(outer)
