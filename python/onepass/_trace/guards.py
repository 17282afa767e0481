"""Finds what a function reads while it is traced, and writes the guards that tell whether it would read the same again.

Python shows which code runs, but not which values it loads. So each piece of code is scanned for names as it starts,
and every value is guarded that those names can reach from the function, its arguments and its globals. A guard fetches
its value from that of an earlier guard, so the guards keep no object of the user's alive.
`_core._check_guards` runs them.
"""

import collections
import contextlib
import contextvars
import datetime
import functools
import gc
import importlib.util
import operator
import os
import random
import re
import sys
import types
import weakref
from collections.abc import Callable, Hashable, Iterator, MappingView, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._core import _Fetch as Fetch
from .._core import _Test as Test
from .arrays import is_tensor, library_of
from .bytecode import Keys, merge, names_of

if TYPE_CHECKING:
    from .tracer import Tracer

_MOST_GUARDS = 100_000  # Checking more would cost as much as tracing again.

_ABSENT = object()
_ATOMS = frozenset({type(None), type(...), bool, int, float, str, bytes})
_SEQUENCES = (list, tuple, collections.deque)
_MAPPINGS = (dict, types.MappingProxyType)
_LIBRARIES = frozenset({"onepass", "torch", "numpy", "cupy"})
_MODULE_STORES = ("_parameters", "_buffers", "_modules")  # Where a torch.nn.Module keeps most of its attributes.

# What gives another answer each time, from state that cannot be seen.
_VOLATILE_TYPES = (Iterator, random.Random)
_VOLATILE_MODULES = ("time", "posix", "io", "_io")
_VOLATILE_BUILTINS = (input, eval, exec, datetime.datetime.now, datetime.datetime.today, datetime.date.today)

# The attributes that hold all that matters of an object of these types.
_PARTS = {
    types.MethodType: ("__func__", "__self__"),
    functools.partial: ("func", "args", "keywords"),
    slice: ("start", "stop", "step"),
}


class _Found:
    """An object that a guard has fetched."""

    def __init__(self, guard: int, value: Any, is_guess: bool = False) -> None:
        self.guard, self.value = guard, value
        self.is_guess = is_guess  # No name leads to it, but a name that the code computes might.
        self.is_open = False  # Whether all of its items are guarded.


class Reads:
    """What `function` has read so far, of its own variables and of `arguments`, while `tracer` was `watching`."""

    def __init__(self, function: object, arguments: Sequence[Any], tracer: "Tracer") -> None:
        self.guards: list[tuple[int, int, Any, int, Any]] = []
        self.is_volatile = False  # Whether the function reads something that no guard can check.
        self.has_drawn = False  # Whether a random op of PyTorch is waiting to run,
        self.has_reseeded = False  # and whether a generator has been touched since.
        self.referents: list[Any] = []  # Once one of these has died, the guards can never pass again.
        self.handed: list[Any] = []  # What a check of the guards would have returned.
        self.held: list[Any] = []  # What must live as long as the guards.
        self.scanned: set[tuple[types.CodeType, int]] = set()

        self._tracer = tracer
        self._visits: set[Hashable] = set()
        self._found: dict[int, _Found] = {}
        self._edges: dict[Hashable, _Found | None] = {}
        self._objects: list[_Found] = []  # Those that have attributes.
        self._attributes: dict[str, Keys] = {}
        self._cells: dict[str, Keys] = {}
        self._optional: set[str] = set()
        self._is_guessing = False
        self._compares = False
        self._reflective_code: set[types.CodeType] = set()
        self._started: set[types.CodeType] = set()
        self._wanted: set[types.CodeType] = set()  # Code of libraries that is scanned like the user's.
        self._waiting: dict[types.CodeType, list[Callable[[], object]]] = collections.defaultdict(list)
        self._import: types.FrameType | None = None

        self.include(function)
        for place, argument in enumerate(arguments):
            if type(argument) not in _ATOMS:
                self._reach(-1, Fetch.ARGUMENT, place, argument)

    def include(self, function: object) -> None:
        """Guards what it reads if it runs."""
        if not self.has_reached(function):
            self._reach(-1, Fetch.CONSTANT, function, function)

    def has_reached(self, value: object) -> bool:
        return id(value) in self._found

    def has_named(self, attribute: str) -> bool:
        return attribute in self._attributes

    def hand_over(self, value: object) -> None:
        """Makes a check of the guards return what is then in the place of `value`."""
        self.handed.append(value)
        if self.has_reached(value):
            self._add(self._found[id(value)].guard, Fetch.SOURCE, None, Test.RETURN)
        else:
            self.is_volatile = True
            self._add(-1, Fetch.CONSTANT, value, Test.RETURN)

    def require(self, value: object, condition: Callable[[Any], bool]) -> None:
        """Guards on a condition of what is in the place of `value`."""
        if self.has_reached(value):
            self._add(self._found[id(value)].guard, Fetch.CALL, condition, Test.IS, True)
        else:
            self.is_volatile = True

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        outer: Any = sys.getprofile()
        sys.setprofile(self._on_event)
        try:
            yield
        finally:
            sys.setprofile(outer if callable(outer) else None)
            if outer is not None and not callable(outer):  # cProfile, before Python 3.12.
                outer.enable()

    def _on_event(self, frame: types.FrameType, event: str, called: object) -> None:
        if self._import is not None:
            if event == "return" and frame is self._import:
                self._import = None
        elif event == "call":
            code, module = frame.f_code, frame.f_globals.get("__name__") or ""
            visit = code, id(frame.f_globals), code in self._wanted
            if module.startswith("importlib._bootstrap"):
                self._import = frame
            elif visit not in self._visits:
                self._visits.add(visit)
                with self._tracer.unobserved():
                    self._start(code, module, frame.f_globals)
        elif event == "c_call":
            self._on_builtin(frame, called)

    def _on_builtin(self, frame: types.FrameType, called: Any) -> None:
        caller, owner = str(frame.f_globals.get("__name__")), type(called.__self__)
        is_scanned = (frame.f_code, id(frame.f_globals)) in self.scanned
        if owner.__name__ == "Generator" and _package_of(owner.__module__) == "torch":
            self.is_volatile = True
            self.has_reseeded |= self.has_drawn
        elif caller == "threading" and (called.__name__ == "acquire" or called.__name__.startswith("start")):
            self.is_volatile = True  # What another thread reads is not seen.
        elif called.__name__.startswith("_get_") and (is_scanned or caller == "torch" or "torch.backends" in caller):
            with contextlib.suppress(TypeError):  # One of PyTorch's settings, unless it takes arguments.
                if type(setting := called()) in _ATOMS:
                    self._reach(self._constant(called), Fetch.CALL, _result_of, setting)
        elif not is_scanned:
            return
        elif called in _VOLATILE_BUILTINS or (called.__module__ in _VOLATILE_MODULES and called is not os.fspath):
            self.is_volatile = True
        elif called in (getattr, hasattr, vars) and frame.f_code in self._reflective_code:
            # A chain of computed names goes on from what the variables hold by now.
            for value in frame.f_locals.values():
                if (found := self._found.get(id(value))) and found.is_guess:
                    found.is_guess = False
                    with self._tracer.unobserved():
                        self._guard_objects()

    def _start(self, code: types.CodeType, module: str, variables: dict[str, Any]) -> None:
        self._started.add(code)
        for resume in self._waiting.pop(code, ()):
            resume()
        is_module_getattr = code.co_name == "__getattr__" and module == "torch.nn.modules.module"
        if (_is_foreign(module) and code not in self._wanted) or is_module_getattr:
            return
        self.scanned.add((code, id(variables)))
        self._wanted.update(inner for inner in code.co_consts if isinstance(inner, types.CodeType))

        names = names_of(code)
        if names.is_reflective:
            self._reflective_code.add(code)
        self._optional |= names.optional
        self._compares |= names.compares
        for name, keys in names.attributes.items():
            merge(self._attributes, name, keys)
        for name, keys in names.cells.items():
            merge(self._cells, name, keys)
        source = self._constant(variables)
        for name, keys in (dict.fromkeys(variables) if "globals" in names.globals else names.globals).items():
            self._is_guessing = name not in names.globals
            self._reach(source, Fetch.ITEM, name, variables.get(name, _ABSENT), keys)
        self._is_guessing = False
        for name in names.imports:
            whole = importlib.util.resolve_name(name, variables.get("__package__") or module)
            for part in {whole, whole.partition(".")[0]}:
                self._reach(self._constant(sys.modules), Fetch.ITEM, part, sys.modules.get(part, _ABSENT))
        self._guard_objects()

    def _guard_objects(self) -> None:
        count = -1
        while count != len(self._attributes):  # An object may bring names of its own.
            count = len(self._attributes)
            for found in self._objects:  # It grows meanwhile.
                self._guard_attributes(found)
        # Their == runs no Python code.
        namespaces = [found for found in self._objects if type(found.value) is types.SimpleNamespace]
        for found in namespaces if self._compares and len(namespaces) > 1 else ():
            self._derive(found, vars)
        self._is_guessing = False

    def _add(self, source: int, fetch: Fetch, key: Any, test: Test = Test.NOTHING, expected: Any = None) -> int:
        self.guards.append((source, fetch.value, key, test.value, expected))
        return len(self.guards) - 1

    def _step(self, source: int, fetch: Fetch, key: Any, name: Hashable = None) -> int:
        """A guard that only fetches a value for others."""
        edge = "step", source, fetch, key if name is None else name
        found = self._edges.get(edge) or self._edges.setdefault(edge, _Found(self._add(source, fetch, key), key))
        assert found is not None
        return found.guard

    def _constant(self, value: object) -> int:
        return self._step(-1, Fetch.CONSTANT, value, id(value))

    def _reach(self, source: int, fetch: Fetch, key: Any, value: Any, keys: Keys = None) -> None:
        """Guards `value`, which is what that fetch gives now, and those of its items that `keys` names."""
        self.is_volatile |= len(self.guards) > _MOST_GUARDS
        if self.is_volatile:
            return
        edge = source, fetch, id(key) if fetch is Fetch.CONSTANT else key
        if edge not in self._edges:
            self._edges[edge] = None
            if value is _ABSENT:
                self._add(source, fetch, key, Test.MISSING)
            elif type(value) in _ATOMS:
                self._add(source, fetch, key, Test.EQUALS, value)
            elif id(value) in self._found:
                self._edges[edge] = self._found[id(value)]
                self._add(source, fetch, key, Test.IS_SAME_AS, self._found[id(value)].guard)
            else:
                guard = self._add(source, fetch, key, *self._test_for(value))
                self._edges[edge] = self._found[id(value)] = _Found(guard, value, self._is_guessing)
                self._look_inside(self._found[id(value)])
        if found := self._edges[edge]:
            found.is_guess &= self._is_guessing
            self._guard_items(found, keys)

    def _derive(self, found: _Found, function: Callable[[Any], Any]) -> None:
        self._reach(found.guard, Fetch.CALL, function, function(found.value))

    def _expect(self, found: _Found, function: Callable[[Any], Any]) -> None:
        self._add(found.guard, Fetch.CALL, function, Test.EQUALS, function(found.value))

    def _test_for(self, value: Any) -> tuple[Test, Any]:
        """An object that has no `==` of its own must stay the same one. Any other may be replaced by a like one."""
        kind: Any = type(value)
        if kind in _PARTS or _is_array(kind) or isinstance(kind.__eq__, types.FunctionType):
            return Test.HAS_TYPE, kind
        if kind.__hash__ is None or issubclass(kind, (tuple, frozenset, np.generic, weakref.ref, *_MAPPINGS)):
            return Test.HAS_TYPE, kind
        if kind.__eq__ is not object.__eq__:
            return Test.EQUALS, value
        if not kind.__weakrefoffset__ or issubclass(kind, types.ModuleType):
            return Test.IS, value
        self.referents.append(value)
        return Test.IS_REFERENT, weakref.ref(value)

    def _look_inside(self, found: _Found) -> None:
        value, kind = found.value, type(found.value)
        home = value.__name__ if kind is types.ModuleType else str(kind.__module__)
        self.is_volatile |= issubclass(kind, _VOLATILE_TYPES) or home.startswith("numpy.random")

        if is_tensor(kind):
            self.held.append(_plain(value).clone())  # So that no later value gets the address of this one.
            return self._expect(found, _state_of_tensor)
        if _is_array(kind):
            describe = self._tracer.describer(value)
            self.is_volatile |= describe is None
            self._expect(found, describe or type)
        elif kind in _PARTS:
            for name in _PARTS[kind]:
                self._reach(found.guard, Fetch.ATTRIBUTE, name, getattr(value, name))
        elif kind is types.FunctionType:
            if _package_of(value.__globals__.get("__name__")) not in _LIBRARIES:
                self._wanted.add(value.__code__)
            self._when_started(value.__code__, lambda: self._guard_function(found))
        elif kind is types.BuiltinFunctionType and not isinstance(value.__self__, types.ModuleType | type | None):
            self._reach(found.guard, Fetch.ATTRIBUTE, "__self__", value.__self__)
        elif issubclass(kind, weakref.ref):
            self._derive(found, weakref.ref.__call__)
        elif kind in (operator.attrgetter, operator.methodcaller):
            self._attributes.update(dict.fromkeys(re.findall(r"\w+", repr(value))))
        elif issubclass(kind, MappingView):
            self._derive(found, tuple)
        elif kind is memoryview:
            self._expect(found, bytes)
        elif kind is contextvars.ContextVar:
            self._derive(found, operator.methodcaller("get", None))
        elif kind is functools._lru_cache_wrapper:
            self._guard_cached_results(found)
        elif issubclass(kind, np.generic | complex) or kind.__name__ == "Decimal":
            self._expect(found, repr)  # Unlike ==, it tells the two zeros apart.
        elif _is_opaque_and_mutable(kind):
            self._expect(found, repr)

        is_of_library = issubclass(kind, type) and _is_foreign(value.__module__)
        if not is_of_library and _package_of(kind.__module__) != "onepass":
            self._objects.append(found)
            self._watch_methods(found)

    def _when_started(self, code: types.CodeType, work: Callable[[], object]) -> None:
        if code in self._started:
            work()
        else:
            self._waiting[code].append(work)

    def _guard_function(self, found: _Found) -> None:
        function = found.value
        if _package_of(function.__globals__.get("__name__")) not in _LIBRARIES:
            self._add(found.guard, Fetch.ATTRIBUTE, "__code__", Test.IS, function.__code__)
            for name in ("__defaults__", "__kwdefaults__"):
                self._reach(found.guard, Fetch.ATTRIBUTE, name, getattr(function, name))
        else:  # A library's decorator holds the user's function.
            self._guard_cells(found, dict.fromkeys(function.__code__.co_freevars))

    def _guard_cells(self, found: _Found, names: dict[str, Keys]) -> None:
        for place, name in enumerate(found.value.__code__.co_freevars):
            if name in names:
                cell = self._step(self._step(found.guard, Fetch.ATTRIBUTE, "__closure__"), Fetch.ITEM, place)
                self._reach(cell, Fetch.ATTRIBUTE, "cell_contents", _contents(found.value, place), names[name])

    def _guard_cached_results(self, found: _Found) -> None:
        """A hit in the cache of `functools.cache` runs no code, yet hands out an object."""
        self._expect(found, _cache_size)
        for part in gc.get_referents(found.value):
            if part is not vars(found.value) and type(part) is not type:
                self._reach(-1, Fetch.CONSTANT, part, part)

    def _guard_items(self, found: _Found, keys: Keys) -> None:
        value, kind = found.value, type(found.value)
        is_mapping = issubclass(kind, _MAPPINGS)
        if found.is_open or not (is_mapping or issubclass(kind, (set, frozenset, *_SEQUENCES))):
            return
        if keys is not None and kind in (dict, list, tuple, set, collections.deque):
            for key in keys:
                self._reach(found.guard, Fetch.ITEM, key, _item(value, key))
            return
        found.is_open = True
        self._expect(found, len)
        if issubclass(kind, _SEQUENCES):
            for place, item in enumerate(value):
                self._reach(found.guard, Fetch.ITEM, place, item)
        elif value and all(type(key) is str for key in value):
            self._expect(found, tuple)
        elif value:
            self._derive(found, tuple)
        for key in list(value) if is_mapping else ():
            self._reach(found.guard, Fetch.ITEM, key, _item(value, key))

    def _watch_methods(self, found: _Found) -> None:
        """A method is guarded only if it runs, which Python's operators make it do without naming it."""
        for owner in _classes_of(found.value):
            if id(owner) in self._edges:
                continue
            self._edges[id(owner)] = None
            for name, entry in vars(owner).items():
                for path, function in _functions_in(entry):
                    self._wanted.add(function.__code__)
                    self._when_started(function.__code__, functools.partial(self._guard_method, owner, name, path))

    def _guard_method(self, owner: type, name: str, path: str | None) -> None:
        entry, members = vars(owner).get(name), self._members(owner)
        if path is None:
            self._reach(members, Fetch.ITEM, name, entry)
        else:
            self._reach(self._step(members, Fetch.ITEM, name), Fetch.ATTRIBUTE, path, getattr(entry, path))

    def _members(self, owner: type) -> int:
        return self._step(-1, Fetch.CONSTANT, vars(owner), ("members", id(owner)))

    def _guard_attributes(self, found: _Found) -> None:
        value, kind = found.value, type(found.value)
        self._is_guessing = found.is_guess
        if kind is types.FunctionType and value.__code__ in self._started:
            self._guard_cells(found, self._cells)
        own = None if issubclass(kind, type) else _own_attributes(value)
        is_of_library = issubclass(kind, types.ModuleType) and _is_foreign(value.__name__)
        is_whole = bool(self._reflective_code) and not (is_of_library or found.is_guess or _is_array(kind))

        def named(members: Any) -> list[str]:
            if is_whole:
                return [name for name in members if name in self._attributes or not str(name).startswith("__")]
            return list(members.keys() & self._attributes.keys())

        def guard(source: Callable[[], int], members: Any, names: Sequence[str]) -> None:
            for name in names:
                keys = None if is_whole else self._attributes.get(name)
                self._is_guessing = found.is_guess or name not in self._attributes
                self._reach(source(), Fetch.ITEM, name, members.get(name, _ABSENT), keys)

        self.is_volatile |= value is np and "random" in self._attributes  # NumPy imports it only on first use.
        optional = [] if is_of_library or kind is types.FunctionType else list(self._optional)
        inherited: list[str] = []
        for owner in reversed(_classes_of(value)):
            members = vars(owner)
            names = [name for name in named(members) if name != "__dict__"]
            for name in names:
                if not issubclass(kind, type) and _is_field(members[name]):
                    self._is_guessing = found.is_guess or name not in self._attributes
                    self._reach(found.guard, Fetch.ATTRIBUTE, name, getattr(value, name, _ABSENT))
            if not _is_foreign(owner.__module__):
                data = [name for name in names if not hasattr(type(members[name]), "__get__")]
                missing = [name for name in (*inherited, *optional) if name not in members]
                guard(functools.partial(self._members, owner), members, [*data, *missing])
            inherited += [name for name in names if name in self._attributes]
        if own is None:
            return
        in_own = functools.partial(self._step, found.guard, Fetch.ATTRIBUTE, "__dict__")
        guard(in_own, own, [*named(own), *inherited, *optional])
        if is_whole and kind is not types.FunctionType:
            self._reach(in_own(), Fetch.CALL, len, len(own))
        for store in _MODULE_STORES:
            if isinstance(stored := own.get(store), dict):
                in_store = functools.partial(self._step, in_own(), Fetch.ITEM, store)
                guard(in_store, stored, [*named(stored), *optional])
        if _is_array(kind) and "grad" in self._attributes:
            self._reach(found.guard, Fetch.ATTRIBUTE, "grad", getattr(value, "grad", _ABSENT))


def _package_of(module: object) -> str:
    return str(module).partition(".")[0]


def _is_foreign(module: object) -> bool:
    return _package_of(module) in _LIBRARIES or _package_of(module) in sys.stdlib_module_names


def _is_array(kind: type) -> bool:
    return is_tensor(kind) or issubclass(kind, np.ndarray) or library_of(kind) is not None


def _is_opaque_and_mutable(kind: Any) -> bool:
    """Such as bytearray."""
    is_known = kind is types.SimpleNamespace or issubclass(kind, (set, *_SEQUENCES, *_MAPPINGS))
    return kind.__hash__ is None and not is_known and not isinstance(kind.__eq__, types.FunctionType)


def _plain(tensor: Any) -> Any:
    """A function may have stored a stand-in of an earlier trace."""
    return getattr(tensor, "_inner", tensor)


def _state_of_tensor(tensor: Any) -> Hashable:
    x = _plain(tensor)
    return _core._position(x), x.shape, x.stride(), x.is_realized(), x.requires_grad


def _result_of(function: Any) -> Any:
    return function()


def _cache_size(function: Any) -> int:
    return int(function.cache_info().currsize)


def _contents(function: Any, place: int) -> Any:
    try:
        return function.__closure__[place].cell_contents
    except ValueError:
        return _ABSENT


def _item(container: Any, key: Any) -> Any:
    try:
        return dict.get(container, key, _ABSENT) if isinstance(container, dict) else container[key]
    except (LookupError, TypeError):
        return _ABSENT


def _own_attributes(value: Any) -> dict[str, Any] | None:
    with contextlib.suppress(Exception):
        return value.__dict__ if type(value.__dict__) is dict else None
    return None


def _classes_of(value: Any) -> list[type]:
    """Those in which an attribute of `value` is looked up, except the ones whose code reads nothing of the user's."""
    kind = type(value)
    owners = value.__mro__ if issubclass(kind, type) else kind.__mro__
    if _is_array(kind) or issubclass(kind, types.ModuleType):
        return [owner for owner in owners if not _is_foreign(owner.__module__)]
    return [owner for owner in owners if _package_of(owner.__module__) not in ("builtins", "onepass", "numpy")]


def _functions_in(entry: Any) -> list[tuple[str | None, types.FunctionType]]:
    """The Python functions of a class's member, each with the attribute that holds it."""
    if type(entry) is types.FunctionType:
        return [(None, entry)]
    if not isinstance(entry, property | staticmethod | classmethod | functools.cached_property):
        return []
    parts = ((path, getattr(entry, path, None)) for path in ("fget", "__func__", "func"))
    return [(path, part) for path, part in parts if type(part) is types.FunctionType]


def _is_field(entry: Any) -> bool:
    """Whether a class's member gives an instance's state without running Python code, as a slot does."""
    if isinstance(entry, property):
        return type(entry.fget) is not types.FunctionType
    return isinstance(entry, types.MemberDescriptorType | types.GetSetDescriptorType)
