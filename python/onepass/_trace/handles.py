"""A graph of PyTorch cannot hold Python objects, so it names them by handles."""

import sys
import uuid
import weakref
from types import ModuleType
from typing import Any

from .. import errors

# A handle that starts with this goes on to describe its operator in full, and so holds in any process.
OPERATOR_PREFIX = "operator:"

_handles: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()
_torch: ModuleType | None = None


def handle_of(target: object, description: str = "") -> str:
    """Registers `target` for as long as it lives, under a name that no other process gives anything."""
    global _torch
    _torch = sys.modules.get("torch")
    handle = f"{description}#{uuid.uuid4().hex}"
    _handles[handle] = target
    return handle


def resolve(handle: str) -> Any:
    if (target := _handles.get(handle)) is not None:
        return target
    if handle.startswith(OPERATOR_PREFIX):
        from .._operator import described_by

        return described_by(handle.removeprefix(OPERATOR_PREFIX).rpartition("#")[0])
    raise errors.Error(
        "this graph calls a jit function, or an operator with a kernel_map, that is gone or is of another process; "
        "export or compile it again in this one"
    )


def is_dynamo_tracing() -> bool:
    # torch.compile reads all of a dict that traced code looks in, and fails if an import changes it meanwhile.
    torch = _torch or sys.modules.get("torch")
    return torch is not None and torch.compiler.is_dynamo_compiling()
