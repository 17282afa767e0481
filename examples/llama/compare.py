"""Checks onepass_llama against transformers, and then times the two. It needs no network."""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch
import transformers
from transformers import AutoModelForCausalLM, GenerationConfig, LlamaConfig

PROGRAM = Path(__file__).parents[2] / "build/examples/llama/onepass_llama"
PROMPT = [504, 3575, 282, 4649, 314, 253, 2240, 338]
CHECKED_TOKENS = 100
TOLERANCE = 1e-3
LLAMA_3_2_1B: dict[str, Any] = {
    "vocab_size": 128256,
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 16,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "max_position_embeddings": 131072,
    "rms_norm_eps": 1e-5,
    "tie_word_embeddings": True,
    "rope_scaling": {
        "rope_type": "llama3",
        "rope_theta": 500000.0,
        "factor": 32.0,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 8192,
    },
}


class Run(NamedTuple):
    """All but the first two are of the steps after the first."""

    tokens: list[int]
    first_seconds: float
    steps: float
    seconds: float
    host_seconds: float
    launches: float
    plans: float
    compiles: float


def write_random_model(folder: Path, device: str) -> None:
    if any(folder.glob("*.safetensors")):
        sys.exit(f"{folder} holds a model already; leave out --random to use it")
    torch.manual_seed(0)
    with torch.device(device):
        model = AutoModelForCausalLM.from_config(LlamaConfig(**LLAMA_3_2_1B), dtype=torch.bfloat16)  # type: ignore[no-untyped-call, unused-ignore]
    model.save_pretrained(folder)


def generate(model: Any, prompt: list[int], count: int, **options: Any) -> Any:
    given = torch.tensor([prompt], device=model.device)
    return model.generate(given, attention_mask=torch.ones_like(given), max_new_tokens=count, **options)


@contextmanager
def started(args: argparse.Namespace, *options: str) -> Iterator[subprocess.Popen[str]]:
    """onepass_llama, waiting for prompts."""
    command = [args.program.absolute(), args.folder, "--nostop", f"--dtype={args.dtype}", *options]
    variables = os.environ | {"ONEPASS_DEVICE": args.device, "DEBUG": "0"}
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, env=variables, text=True) as program:
        yield program


def run_onepass(program: subprocess.Popen[str], prompt: list[int]) -> Run:
    assert program.stdin and program.stdout and program.stderr
    print(*prompt, file=program.stdin, flush=True)
    tokens = []
    while line := program.stdout.readline().strip():
        tokens.append(int(line))
    summary = program.stderr.readline()
    if not summary.startswith("The first step"):
        sys.exit(summary or f"onepass_llama ended with status {program.wait()}")
    return Run(tokens, *map(float, re.findall(r"[0-9][0-9.]*", summary)))


def check_answers(args: argparse.Namespace, model: Any, prompt: list[int]) -> bool:
    """Only float32 is expected to agree token for token. In 16 bits, a near tie may go either way."""
    with tempfile.NamedTemporaryFile() as file:
        with started(args, f"--tokens={CHECKED_TOKENS}", f"--logits={file.name}") as program:
            tokens = run_onepass(program, prompt).tokens
        ours = torch.frombuffer(bytearray(file.read()), dtype=torch.float32).view(CHECKED_TOKENS, -1)
    theirs = model(torch.tensor([prompt + tokens[:-1]], device=model.device)).logits[0, -CHECKED_TOKENS:].float().cpu()
    apart = float((ours - theirs).abs().max())
    print(f"Over {CHECKED_TOKENS} tokens the logits differ by at most {apart:.2g}; the largest is {theirs.max():.3g}")
    if args.dtype != "float32":
        return apart <= float(theirs.abs().max()) / 16
    same = generate(model, prompt, CHECKED_TOKENS)[0].tolist() == prompt + tokens
    print(f"The greedy tokens, {len(set(tokens))} of them distinct, {'are identical' if same else 'DIFFER'}")
    return bool(same) and apart <= TOLERANCE


def time_onepass(args: argparse.Namespace, model: Any, prompt: list[int]) -> bool:
    with started(args, f"--tokens={args.tokens}") as program:
        runs = [run_onepass(program, prompt) for _ in range(args.turns)]
    first, steps = runs[0], runs[0].steps
    seconds = statistics.median(run.seconds for run in runs) / steps
    weights = sum(p.nbytes for p in model.parameters())
    print(
        f"onepass: {1e6 * seconds:.0f} us a token, which reads the weights at {weights / seconds / 1e9:.0f} GB/s, with "
        f"{1e6 * statistics.median(run.host_seconds for run in runs) / steps:.1f} us of host time and "
        f"{first.launches / steps:.1f} kernels\n"
        f"  The first token took {first.first_seconds:.1f} s, and {steps:.0f} more made {first.plans:.0f} plans and "
        f"{first.compiles:.0f} compiles"
    )
    return first.plans == first.compiles == 0


def time_transformers(args: argparse.Namespace, model: Any, prompt: list[int], peer: str) -> None:
    options = {"cache_implementation": "static"} if peer == "compiled" else {}  # With that, `generate` compiles.
    generate(model, prompt, args.tokens if options else 2, **options)
    times = []
    for _ in range(args.turns):
        start = time.perf_counter()
        generate(model, prompt, args.tokens, **options).tolist()
        times.append(time.perf_counter() - start)
    print(f"transformers, {peer}: {1e6 * statistics.median(times) / args.tokens:.0f} us a token")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds config.json and the weights")
    parser.add_argument("--device", default="cpu", help="cpu or cuda")
    parser.add_argument("--dtype", default="float32", choices=["float32", "bfloat16", "float16"])
    parser.add_argument("--program", type=Path, default=PROGRAM)
    parser.add_argument("--tokens", type=int, default=1001, help="how many to time")
    parser.add_argument("--turns", type=int, default=3, help="how often to time each system")
    parser.add_argument("--peers", nargs="*", default=["eager"], choices=["eager", "compiled"])
    parser.add_argument("--random", action="store_true", help="first write seeded weights, shaped as Llama 3.2 1B's")
    args = parser.parse_args()
    if not args.program.is_file():
        sys.exit(f"{args.program} does not exist; build the target onepass_llama")

    torch.set_grad_enabled(False)
    if args.random:
        write_random_model(args.folder, args.device)
    if not args.folder.is_dir():
        sys.exit(f"{args.folder} is not a folder")
    model: Any = AutoModelForCausalLM.from_pretrained(args.folder, local_files_only=True, dtype=args.dtype)
    model.to(args.device)
    # Greedy, and with no end token to stop at.
    model.generation_config = GenerationConfig()  # type: ignore[no-untyped-call, unused-ignore]
    prompt = [token % model.config.vocab_size for token in PROMPT]
    versions = f"transformers {transformers.__version__} and PyTorch {torch.__version__}"
    print(f"{args.folder} in {args.dtype} on {args.device}, beside {versions}")
    passed = [check_answers(args, model, prompt), time_onepass(args, model, prompt)]
    for peer in args.peers:
        time_transformers(args, model, prompt, peer)
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
