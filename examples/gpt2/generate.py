"""Continues a text with GPT-2. Other options, such as --tokens, --temperature and --seed, go to onepass_gpt2."""

import argparse
import contextlib
import subprocess
import sys
from pathlib import Path

from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

PROGRAM = Path(__file__).parents[2] / "build/examples/gpt2/onepass_gpt2"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds config.json, model.safetensors and tokenizer.json")
    parser.add_argument("prompt")
    parser.add_argument("--program", type=Path, default=PROGRAM)
    args, options = parser.parse_known_args()
    if not args.program.is_file():
        sys.exit(f"gpt2: {args.program} does not exist; build the target onepass_gpt2")
    try:
        tokenizer = Tokenizer.from_file(str(args.folder / "tokenizer.json"))
    except Exception as error:  # The library raises nothing more specific.
        sys.exit(f"gpt2: {args.folder / 'tokenizer.json'}: {error}")

    command = [args.program, args.folder, *options]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as program:
        assert program.stdin and program.stdout
        with contextlib.suppress(BrokenPipeError), program.stdin:  # If it has ended already, it has said why.
            print(*tokenizer.encode(args.prompt).ids, file=program.stdin)
        stream, unsaid = DecodeStream(), args.prompt
        for line in program.stdout:
            text = stream.step(tokenizer, int(line)) if line.strip() else "\n"
            print(unsaid, text or "", sep="", end="", flush=True)
            unsaid = ""
    return program.returncode


if __name__ == "__main__":
    sys.exit(main())
