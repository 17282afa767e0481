"""Continues a text with a Llama."""

import argparse
import contextlib
import json
import signal
import subprocess
import sys
from pathlib import Path

from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

PROGRAM = Path(__file__).parents[2] / "build/examples/llama/onepass_llama"
FLAGS = ("tokens", "dtype", "temperature", "top_k", "top_p", "seed", "logits")
PADDING = 1024  # A model may have this many tokens that its tokenizer does not.


def read_tokenizer(folder: Path) -> Tokenizer:
    file = folder / "config.json"
    try:
        vocabulary = int(json.loads(file.read_bytes())["vocab_size"])
        tokenizer = Tokenizer.from_file(str(file := folder / "tokenizer.json"))
    except Exception as error:  # The library raises nothing more specific.
        sys.exit(f"llama: {file}: is missing, cut off or malformed: {error}")
    if not 0 <= vocabulary - (size := tokenizer.get_vocab_size()) < PADDING:
        sys.exit(f"llama: {file}: does not match {folder / 'config.json'}: it has {size} tokens, not {vocabulary}")
    return tokenizer


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds config.json, the weights and tokenizer.json")
    parser.add_argument("prompt")
    parser.add_argument("--program", type=Path, default=PROGRAM)
    passed_on = parser.add_argument_group("for onepass_llama, whose --help explains them")
    for flag in FLAGS:
        passed_on.add_argument(f"--{flag}")
    passed_on.add_argument("--nostop", action="store_true")
    args = parser.parse_args()
    if not args.program.is_file():
        sys.exit(f"llama: {args.program} does not exist; build the target onepass_llama")
    if args.prompt.encode(errors="replace").decode() != args.prompt:
        sys.exit(f"llama: the prompt is not valid {sys.getfilesystemencoding()}")
    tokenizer = read_tokenizer(args.folder)

    options = [f"--{flag}={value}" for flag in FLAGS if (value := getattr(args, flag)) is not None]
    command = [args.program.absolute(), args.folder, f"--stop={not args.nostop}", *options]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as program:
        assert program.stdin and program.stdout
        with contextlib.suppress(BrokenPipeError), program.stdin:  # If it has ended already, it has said why.
            print(*tokenizer.encode(args.prompt).ids, file=program.stdin)
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # To end quietly before a reader such as `head`.
        stream, unsaid = DecodeStream(), args.prompt
        for line in program.stdout:
            text = stream.step(tokenizer, int(line)) if line.strip() else "\n"
            print(unsaid, text or "", sep="", end="", flush=True)
            unsaid = ""
    return program.returncode


if __name__ == "__main__":
    sys.exit(main())
