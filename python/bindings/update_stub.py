"""Rewrites onepass/_core.pyi from the installed module. Run it, with nanobind and ruff, after changing the bindings."""

import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from nanobind.stubgen import StubGen

from onepass import _core

HEADER = '''"""The extension module. python/bindings/update_stub.py writes this file from the bindings."""

import builtins
from numpy.typing import NDArray
'''


class Generator(StubGen):  # type: ignore[misc]
    """Leaves out the overloads that only rename keywords as NumPy does."""

    def put_nb_func(self, fn: Any, name: str | None = None, is_classmethod: bool = False) -> None:
        signatures = fn.__nb_signature__
        own = [signature for signature in signatures if not re.search(r"\b(axis|keepdims):", signature[0])]
        super().put_nb_func(
            type(type(fn).__name__, (), {"__nb_signature__": own or signatures})(), name, is_classmethod
        )


def main() -> None:
    generator = Generator(_core, include_private=True)
    generator.put(_core)
    # Inside Tensor, the names numpy, bool, int and float are its methods.
    text = generator.get().replace("import numpy.typing\n", "").replace("numpy.typing.", "")
    before, tensor, after = re.split(r"(?ms)(^class Tensor:.*?)(?=^\S)", text, maxsplit=1)
    qualified = [
        re.sub(r"(?<!def )\b(bool|int|float)\b", r"builtins.\1", line) if line.lstrip().startswith("def ") else line
        for line in tensor.splitlines(keepends=True)
    ]
    stub = Path(__file__).parents[1] / "onepass" / "_core.pyi"
    stub.write_text("".join([HEADER, before, *qualified, after]))
    for command in (["check", "--fix"], ["format"]):
        subprocess.run([sys.executable, "-m", "ruff", *command, "--quiet", stub], check=True)


if __name__ == "__main__":
    main()
