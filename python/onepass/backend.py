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

import threading
from collections.abc import Callable
from typing import Any, Final, NamedTuple

from . import _warnings
from ._core import Error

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

_detectors: dict[str, Callable[[Any], bool]] = {}
_builders: dict[tuple[str, str], Builder] = {}
_default: str | None = None
_lock = threading.RLock()  # Held while backends are imported, which register and so take it again.
_discovered = False


def _register(table: dict[Any, Any], key: object, target: str, function: object, what: str) -> None:
    if target in ("", BUILTIN):
        raise Error(f"a target cannot be named '{target}'")
    if not callable(function):
        raise TypeError(f"{what} must be callable, not {function!r}")
    with _lock:
        if key in table:
            raise Error(f"the target '{target}' already has {what}")
        table[key] = function


def register_kernel_builder(op: str, target: str, build_kernel: Builder) -> None:
    """Lets `target` serve the operator class named `op`. Each operator object builds once for each TensorSpec."""
    _register(_builders, (op, target), target, build_kernel, f"a builder for {op}")


def register_detector(target: str, detect: Callable[[Any], bool]) -> None:
    """Has `target` serve the devices that `detect` accepts, unless another target is named."""
    _register(_detectors, target, target, detect, "a detector")


def unregister_target(target: str) -> None:
    """Forgets all that was registered for `target`. Operators that have chosen it keep it."""
    with _lock:
        _detectors.pop(target, None)
        for key in [key for key in _builders if key[1] == target]:
            del _builders[key]


def registered_targets() -> list[str]:
    """The names of the outside targets, those of installed backends included."""
    with _lock:
        _discover()
        return sorted({*_detectors, *(target for _, target in _builders)})


def set_default_target(target: str | None) -> None:
    """Sets the target of operators that name none and have not chosen yet."""
    global _default
    _default = target


def default_target() -> str | None:
    """What `set_default_target` set last."""
    return _default


def _discover() -> None:
    global _builders, _default, _detectors, _discovered
    if _discovered:
        return
    _discovered = True
    from importlib.metadata import entry_points

    failures = []
    for entry in sorted(entry_points(group="onepass.backends"), key=lambda entry: entry.name):
        before = dict(_builders), dict(_detectors), _default
        try:
            entry.load()
        except Exception as error:
            _builders, _detectors, _default = before
            failures.append(f"the backend '{entry.name}' failed to load, and is left out: {error!r}")
    # Last, because a warning may be set to raise.
    for failure in failures:
        _warnings.warn(failure)


def _choose(op: str, requested: str | None, device: Any) -> tuple[str, Builder | None]:
    """The target that serves the class `op` on `device`, and its builder unless it is BUILTIN."""
    with _lock:
        known = registered_targets()
        detectors, builders = dict(_detectors), dict(_builders)
    target = requested if requested is not None else _default
    if target is None:
        accepting = [name for name, detect in detectors.items() if detect(device)]
        if len(accepting) > 1:
            raise Error(f"{op}: the targets {' and '.join(accepting)} each accept {device}; name one as `target`")
        target = accepting[0] if accepting else BUILTIN
    if target == BUILTIN:
        return target, None
    if target not in known:
        raise Error(f"{op}: there is no target '{target}'; use one of {', '.join([BUILTIN, *known])}")
    if (op, target) not in builders:
        raise Error(f"{op}: the target '{target}' has no builder for it; register one, or pass BUILTIN as `target`")
    return target, builders[op, target]
