"""examples/llama/generate.py, between a stand-in for the tokenizers package and one for the program."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "examples/llama/generate.py"
FILES = {
    "tokenizers/__init__.py": """
import types

class Tokenizer:
    from_file = staticmethod(lambda path: Tokenizer())
    get_vocab_size = staticmethod(lambda: 256)
    encode = staticmethod(lambda text: types.SimpleNamespace(ids=text.encode()))
""",
    "tokenizers/decoders.py": "class DecodeStream: step = staticmethod(lambda tokenizer, token: chr(token))",
    "echo": '#!/bin/sh\nprintf "%s|" "$@" >&2; tr " " "\\n"',
    "a model/config.json": '{"vocab_size": 256}',
    "padded/config.json": '{"vocab_size": 320}',
    "other/config.json": '{"vocab_size": 50257}',
}


@pytest.fixture
def generate(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "echo").chmod(0o755)

    def run(*arguments, stdout=subprocess.PIPE):
        command = [sys.executable, SCRIPT, "--program", "./echo", *arguments]
        environment = os.environ | {"PYTHONPATH": str(tmp_path), "PYTHONUTF8": "1"}
        done = subprocess.run(command, cwd=tmp_path, env=environment, stdout=stdout, stderr=subprocess.PIPE, text=True)
        return done.stdout, done.stderr

    return run


def test_flags_may_stand_anywhere(generate):
    assert generate("--tokens", "3", "a model", "--nostop", "hi") == ("hihi", "a model|--stop=False|--tokens=3|")


def test_bad_input_is_named(generate):
    assert generate("padded", "hi")[0] == "hihi"
    assert "other/tokenizer.json: does not match other/config.json" in generate("other", "hi")[1]
    assert generate("none", "hi")[1].startswith("llama: none/config.json: is missing")
    assert generate("a model", b"caf\xe9")[1] == "llama: the prompt is not valid utf-8\n"


def test_it_ends_quietly_when_nobody_reads(generate):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as stdout:
        assert generate("a model", "hi", stdout=stdout)[1] == "a model|--stop=True|"
