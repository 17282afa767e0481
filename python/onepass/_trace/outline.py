"""Takes nested arguments and results apart, and puts them together again."""

import collections
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from .. import errors
from .arrays import Library, is_tensor, library_of
from .numbers import Number, kind_of

# A value without its leaves, as nested tuples. Each starts with one of these tags or with a container's type. Equal
# outlines are of values that a function cannot tell apart, unless it looks inside an object that is not a container.
Outline = tuple[Any, ...]
_ARRAY, _NUMBER, _STATIC = "array", "number", "static"

_PLAIN = frozenset({type(None), bool, int, str, bytes})
# torch.compile's symbolic numbers. Converting one makes it guard on the value.
_SYMBOLIC = {"SymBool": bool, "SymInt": int, "SymFloat": float}


class Dynamic(NamedTuple):
    """An argument that is a number, and may change without a new trace."""

    value: Any


class _DictSubclass:
    """Copies one without calling the methods that it may override."""

    @staticmethod
    def parts_of(value: dict[Any, Any]) -> list[Any]:
        base: Any = collections.OrderedDict if isinstance(value, collections.OrderedDict) else dict
        items = dict(base.items(value))
        own = vars(value) if type(value).__dictoffset__ else {}
        mirrored = [name for name, part in own.items() if name in items and items[name] is part]
        others = {name: part for name, part in own.items() if name not in mirrored}
        factory = value.default_factory if isinstance(value, collections.defaultdict) else None
        return [type(value), items, mirrored, others, factory]

    @staticmethod
    def _make(parts: list[Any]) -> Any:
        kind, items, mirrored, others, factory = parts
        base: Any = collections.OrderedDict if issubclass(kind, collections.OrderedDict) else dict
        made = base.__new__(kind)
        for key, item in items.items():
            base.__setitem__(made, key, item)
        if mirrored or others:
            vars(made).update(others | {name: items[name] for name in mirrored})
        if factory is not None:
            made.default_factory = factory
        return made


class Leaves:
    """What outlines leave out. An argument that occurs twice is here once, while results never share an array."""

    __slots__ = ("_are_results", "_places", "arrays", "is_mixed", "library", "numbers", "statics")

    def __init__(self, are_results: bool = False) -> None:
        self._are_results = are_results
        self.arrays: list[Any] = []
        self.numbers: list[Any] = []
        self.statics: list[Any] = []
        self.library: Library | None = None  # Of the last array.
        self.is_mixed = False
        self._places: dict[int, int] = {}

    def of_call(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Outline:
        """The outline of `(args, kwargs)`, by a shorter way."""
        return tuple, (list, *map(self.outline, args)), self.outline(kwargs) if kwargs else (dict, ())

    def outline(self, value: Any) -> Outline:
        kind = type(value)
        library = library_of(kind)
        if library is not None or (kind not in _PLAIN and is_tensor(kind)):
            count = len(self.arrays)
            place = count if self._are_results else self._places.setdefault(id(value), count)
            if place == count:
                self.arrays.append(value)
                if count and library is not self.library:
                    self.is_mixed = True
                self.library = library
            return _ARRAY, place, kind
        if kind in _PLAIN:
            return self._static(value, value)
        if kind is float:
            return self._static(value, value.hex())
        if kind is Dynamic or kind is Number:
            return self._number(value.value if kind is Dynamic else value)
        if kind is tuple or kind is list or (issubclass(kind, tuple) and hasattr(kind, "__match_args__")):
            return kind, *map(self.outline, value)
        if issubclass(kind, dict) and kind not in (dict, collections.OrderedDict):
            return _DictSubclass, *map(self.outline, _DictSubclass.parts_of(value))
        if issubclass(kind, dict):
            keys = tuple([key if type(key) is str else self.outline(key) for key in value])
            return kind, keys, *map(self.outline, value.values())
        if kind.__name__ in _SYMBOLIC:
            return self.outline(_SYMBOLIC[kind.__name__](value))
        # An outline must not keep an object alive. Guards tell two with one hash apart.
        return self._static(value, None if self._are_results else _hash_of(value))

    def _static(self, value: Any, key: Hashable) -> Outline:
        self.statics.append(value)
        return _STATIC, len(self.statics) - 1, type(value), key

    def _number(self, number: Any) -> Outline:
        if type(number) is int and not -(2**63) <= number < 2**63:
            raise errors.ValueError(f"jit: the dynamic number {number} does not fit in int64")
        self.numbers.append(number)
        return _NUMBER, len(self.numbers) - 1, kind_of(number)


def _hash_of(value: object) -> int:
    try:
        return hash(value)
    except TypeError as error:
        raise errors.TypeError(f"jit: an argument that is no array must be hashable: {error}") from None


def rebuild(outline: Outline, arrays: Sequence[Any], numbers: Sequence[Any], statics: Sequence[Any]) -> Any:
    kind = outline[0]
    if kind is _ARRAY:
        return arrays[outline[1]]
    if kind is _NUMBER:
        return numbers[outline[1]]
    if kind is _STATIC:
        return statics[outline[1]]
    if issubclass(kind, dict):
        keys = [key if type(key) is str else rebuild(key, arrays, numbers, statics) for key in outline[1]]
        return kind(zip(keys, [rebuild(item, arrays, numbers, statics) for item in outline[2:]], strict=True))
    make: Any = getattr(kind, "_make", kind)
    return make([rebuild(item, arrays, numbers, statics) for item in outline[1:]])


def array_types(outline: Outline) -> dict[int, type]:
    """The type of each array, by its place among the leaves."""
    kind = outline[0]
    if isinstance(kind, str):
        return {outline[1]: outline[2]} if kind is _ARRAY else {}
    items = (
        [*(key for key in outline[1] if type(key) is not str), *outline[2:]] if issubclass(kind, dict) else outline[1:]
    )
    return {place: found for item in items for place, found in array_types(item).items()}
