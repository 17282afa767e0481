"""The names through which a piece of Python code can read what lies outside it."""

import dis
import functools
import itertools
import re
from collections.abc import Hashable, Sequence
from types import CodeType

# The keys by which code reads a value, if that is a container. None if it may read all of it.
Keys = frozenset[Hashable] | None

# A store counts as a load, since a replay may skip it only if it would change nothing.
_GLOBAL_LOADS = {"STORE_GLOBAL", "LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"}
_ATTRIBUTE_LOADS = {"LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM"}
_CELL_LOADS = {"STORE_DEREF", "LOAD_DEREF", "LOAD_CLASSDEREF", "LOAD_FROM_DICT_OR_DEREF"}
_CONSTANT_LOADS = {"LOAD_CONST", "LOAD_SMALL_INT"}
_PADDING = {"EXTENDED_ARG", "NOP", "PUSH_NULL", "PRECALL"}

_WRITE_ONLY_METHODS = {"append", "appendleft", "extend", "add"}
_PROBES = {"getattr", "hasattr"}
_REFLECTION = {"vars", "dir", "globals", "attrgetter", "methodcaller", "__dict__", "__getattribute__"}


def merge(table: dict[str, Keys], name: str, keys: Keys) -> None:
    known = table.get(name, frozenset())
    table[name] = None if known is None or keys is None else known | keys


class Names:
    """It errs on the side of too many: a branch that is not taken counts, and an attribute may be of any object."""

    def __init__(self, code: CodeType) -> None:
        self.globals: dict[str, Keys] = {}
        self.attributes: dict[str, Keys] = {}
        self.cells: dict[str, Keys] = {}  # The variables of closures.
        self.optional: set[str] = set()  # Attributes whose absence the code may notice.
        self.imports: list[str] = []  # A relative one starts with dots.
        self.is_reflective = False  # Whether it may read attributes or globals that it does not name.
        self.compares = False  # Whether it uses == or !=.

        instructions = [i for i in dis.get_instructions(code) if i.opname not in _PADDING]
        for place, instruction in enumerate(instructions):
            op, name, following = instruction.opname, instruction.argval, instructions[place + 1 : place + 8]
            if op in _CELL_LOADS:
                merge(self.cells, name, _keys_read(following))
            elif op in _GLOBAL_LOADS or op in _ATTRIBUTE_LOADS:
                merge(self.globals if op in _GLOBAL_LOADS else self.attributes, name, _keys_read(following))
                self.is_reflective |= name in _REFLECTION
                if name in _PROBES:
                    self._add_probe(following)
            elif op in ("STORE_ATTR", "DELETE_ATTR"):
                merge(self.attributes, name, frozenset())
                self.optional.add(name)
            elif op == "COMPARE_OP":
                self.compares |= name in ("==", "!=")
            elif op == "IMPORT_NAME":
                self.imports.append("." * instructions[place - 2].argval + name)
            elif op == "MATCH_CLASS":
                self.is_reflective = True
        if "format" in self.attributes:  # As in "{0.scale}".format(config).
            for text in code.co_consts:
                self.attributes.update(dict.fromkeys(re.findall(r"\.(\w+)", text) if isinstance(text, str) else ()))
        if "AttributeError" in self.globals:
            self.optional.update(self.attributes)

    def _add_probe(self, following: Sequence[dis.Instruction]) -> None:
        """`getattr(a.b, "c")` is as good as `a.b.c`. With any other name it may read anything."""
        name, after, *_ = *itertools.dropwhile(lambda i: i.opname in _ATTRIBUTE_LOADS, following[1:]), None, None
        is_literal = name and name.opname == "LOAD_CONST" and isinstance(name.argval, str)
        if name and is_literal and after and after.opname.startswith(("CALL", "LOAD_CONST", "LOAD_SMALL_INT")):
            merge(self.attributes, name.argval, None)
            self.optional.add(name.argval)
        else:
            self.is_reflective = True


def _keys_read(following: Sequence[dis.Instruction]) -> Keys:
    """Of the value that was just loaded. It knows `value[constant]`, `value.get(constant)` and `value.append(...)`."""
    if len(following) < 3 or any(i.is_jump_target for i in following[:3]):
        return None
    first, second, third = following[:3]
    if first.opname in _CONSTANT_LOADS and (second.opname == "BINARY_SUBSCR" or second.argrepr == "[]"):
        return frozenset([first.argval]) if isinstance(first.argval, str | int) else None
    if first.opname not in _ATTRIBUTE_LOADS:
        return None
    if first.argval == "get" and second.opname in _CONSTANT_LOADS and third.opname.startswith("CALL"):
        return frozenset([second.argval])
    return frozenset() if first.argval in _WRITE_ONLY_METHODS else None


names_of = functools.lru_cache(maxsize=4096)(Names)
