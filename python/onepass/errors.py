"""What onepass raises. Each is an `Error`, and also the built-in exception that Python code expects in its place."""

import builtins


class Error(RuntimeError):
    """A bad argument, bad data, or a failure of the device. onepass stays usable after it."""


class TypeError(Error, builtins.TypeError):
    """An argument of a type or form that the call does not take."""


class ValueError(Error, builtins.ValueError):
    """An argument of the right type whose value, shape or device is wrong."""


class DTypeError(TypeError, ValueError):
    """A tensor of a dtype that the call does not take."""


class IndexError(Error, builtins.IndexError):
    """An index that is out of range."""


class AxisError(IndexError, ValueError):
    """An axis that does not exist."""


class ZeroDivisionError(Error, builtins.ZeroDivisionError):
    """An integer division by zero."""


class BufferError(Error, builtins.BufferError):
    """Memory that cannot be shared as it was asked to be."""


class MemoryError(Error, builtins.MemoryError):
    """A device that is out of memory."""
