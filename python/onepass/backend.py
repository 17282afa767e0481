"""Targets: outside sets of kernels that serve operator objects in place of the built-in ones.

A backend registers them when it is imported:

    from onepass.backend import register_detector, register_kernel_builder

    def build_sum(x, *, dim, keepdim):      # x has a device, a dtype and a shape.
        return lambda tensor: acme.sum(tensor, dim, keepdim)

    register_kernel_builder("SumFwdOp", "acme", build_sum)
    register_detector("acme", lambda device: device.type == "acme")

and names that module in its pyproject.toml, to be imported at the first call of any operator:

    [project.entry-points."onepass.backends"]
    acme = "acme_onepass"

An operator uses its own `target`, else the process's default, else the one target whose detector accepts the input's
device, else the built-in kernels. Its first call that succeeds fixes the choice.
"""

import os
import threading
from collections.abc import Callable
from typing import Any, Final, NamedTuple

from . import _core, _warnings

__all__ = [
    "BUILTIN",
    "Builder",
    "TensorSpec",
    "default_target",
    "register_detector",
    "register_kernel_builder",
    "registered_targets",
    "set_default_target",
    "unregister_target",
]

BUILTIN: Final = "builtin"
"""The target that asks for the built-in kernels."""


class TensorSpec(NamedTuple):
    """What a kernel is built for, in the terms of the caller's array library. The kernel must take any strides."""

    device: Any
    dtype: Any
    shape: tuple[int, ...]


Builder = Callable[..., Callable[[Any], Any]]
"""Takes a TensorSpec and the operator's arguments by keyword. Returns a kernel, which gets the caller's own array."""

_discovery = threading.RLock()  # Held while backends are imported, which may call an operator.
_discovered = False
os.register_at_fork(before=_discovery.acquire, after_in_parent=_discovery.release, after_in_child=_discovery.release)


def register_kernel_builder(op: str, target: str, build_kernel: Builder) -> None:
    """Lets `target` serve the operator class named `op`. Each operator object builds once for each TensorSpec."""
    _core._register_builder(op, target, build_kernel)


def register_detector(target: str, detect: Callable[[Any], bool]) -> None:
    """Has `target` serve the devices that `detect` accepts, unless another target is named."""
    _core._register_detector(target, detect)


def unregister_target(target: str) -> None:
    """Forgets all that was registered for `target`. Operators that have chosen it keep it."""
    _core._unregister_target(target)


def registered_targets() -> list[str]:
    """The names of the outside targets, those of installed backends included."""
    _discover()
    return _core._registered_targets()


def set_default_target(target: str | None) -> None:
    """Sets the target of operators that name none and have not chosen yet."""
    _core._set_default_target(target)


def default_target() -> str | None:
    """What `set_default_target` set last."""
    return _core._default_target()


def _discover() -> None:
    """Imports the installed backends, once."""
    global _discovered
    with _discovery:
        if _discovered:
            return
        _discovered = True
        from importlib.metadata import entry_points

        failures = []
        for entry in sorted(entry_points(group="onepass.backends"), key=lambda entry: entry.name):
            try:
                _core._register_or_undo(entry.load)
            except Exception as error:
                failures.append(f"the backend '{entry.name}' failed to load, and is left out: {error!r}")
    # Last, because a warning may be set to raise.
    for failure in failures:
        _warnings.warn(failure)
