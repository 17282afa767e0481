"""Runs each ```python block in README.md and docs/*.md, as a program of its own.

One that says "cuda" without asking whether that is "available" is always parsed, but runs only with a GPU.
ONEPASS_MANUAL names another tree to take them from, such as that of a release.
"""

import os
import pathlib
import re

import pytest

import onepass

ROOT = pathlib.Path(os.environ.get("ONEPASS_MANUAL") or pathlib.Path(__file__).parents[2])


def samples():
    for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]):
        text = page.read_text(encoding="utf-8")
        for block in re.finditer(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
            # The padding gives tracebacks the page's line numbers.
            above = text.count("\n", 0, block.start(1))
            yield pytest.param(page, "\n" * above + block[1], id=f"{page.relative_to(ROOT)}:{above + 1}")


@pytest.mark.parametrize(("page", "source"), list(samples()))
def test_sample(page, source):
    code = compile(source, page, "exec")
    if "cuda" in source and "available" not in source and not onepass.cuda_available():
        pytest.skip("no GPU")
    exec(code, {"__name__": "__main__"})
