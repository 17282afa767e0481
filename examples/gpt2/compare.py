"""Checks onepass_gpt2 against transformers in eager mode, and then times the two in turns. It needs no network."""

import argparse
import copy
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
from transformers import GenerationConfig, GPT2Config, GPT2LMHeadModel

PROGRAM = Path(__file__).parents[2] / "build/examples/gpt2/onepass_gpt2"
PROMPT = [464, 3139, 286, 4881, 318, 257, 1748, 326]  # "The capital of France is a city that"
CHECKED_TOKENS = 50
TOLERANCE = 1e-3
MOST_COMPILES = 100


class Run(NamedTuple):
    tokens: list[int]
    seconds: float
    cpu_seconds: float
    launches: int = 0
    plans: int = 0
    compiles: int = 0


def write_random_model(folder: Path, changes: str) -> None:
    """Every weight is random, even those that training would start at 0 or 1."""
    if (folder / "model.safetensors").exists():
        sys.exit(f"{folder} holds a model already; leave out --random to use it")
    config = GPT2Config()
    if changes:
        config.update_from_string(changes)
    torch.manual_seed(0)
    model = GPT2LMHeadModel(config)
    for weights in model.parameters():
        weights.add_(0.05 * torch.randn_like(weights))
    model.save_pretrained(folder)


def generate(model: GPT2LMHeadModel, prompt: list[int], count: int, **options: bool) -> Any:
    given = torch.tensor([prompt], device=model.device)
    return model.generate(given, attention_mask=torch.ones_like(given), max_new_tokens=count, **options)


def run_transformers(model: GPT2LMHeadModel, prompt: list[int], count: int) -> Run:
    start, cpu_start = time.perf_counter(), time.process_time()
    tokens = generate(model, prompt, count)[0, len(prompt) :].tolist()
    return Run(tokens, time.perf_counter() - start, time.process_time() - cpu_start)


@contextmanager
def started(args: argparse.Namespace, *options: str) -> Iterator[subprocess.Popen[str]]:
    """onepass_gpt2 with an empty kernel cache, waiting for prompts."""
    command = [args.program, args.folder, "--nostop", *options]
    with tempfile.TemporaryDirectory() as cache:
        variables = os.environ | {"ONEPASS_DEVICE": args.device, "ONEPASS_CACHE_DIR": cache, "DEBUG": "0"}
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
    if not summary.startswith(f"{len(tokens)} tokens"):
        sys.exit(summary or f"onepass_gpt2 ended with status {program.wait()}")
    _, seconds, cpu_seconds, *counts = re.findall(r"[0-9.]+", summary)
    return Run(tokens, float(seconds), float(cpu_seconds), *map(int, counts))


def distance(a: torch.Tensor, b: torch.Tensor) -> float:
    return float((a - b).abs().max())


def check_answers(args: argparse.Namespace, model: GPT2LMHeadModel, prompt: list[int]) -> bool:
    with tempfile.NamedTemporaryFile() as file:
        with started(args, f"--tokens={CHECKED_TOKENS}", f"--logits={file.name}") as program:
            tokens = run_onepass(program, prompt).tokens
        logits = torch.frombuffer(bytearray(file.read()), dtype=torch.float32).view(CHECKED_TOKENS, -1)
    theirs = generate(model, prompt, CHECKED_TOKENS, output_logits=True, return_dict_in_generate=True)
    same = theirs.sequences[0].tolist() == prompt + tokens
    print(
        f"{CHECKED_TOKENS} greedy tokens, {len(set(tokens))} of them distinct, {'are identical' if same else 'DIFFER'}"
    )

    # Float64 shows whose rounding a difference is.
    single = torch.cat(theirs.logits).cpu()
    double = copy.deepcopy(model).double()(theirs.sequences[:, :-1]).logits[0, -CHECKED_TOKENS:].cpu()
    apart, our_error, their_error = map(distance, (logits, logits, single), (single, double, double))
    print(f"Their logits differ by at most {apart:.2g}; the limit is {TOLERANCE}")
    print(f"From transformers in float64, onepass differs by {our_error:.2g}, and transformers by {their_error:.2g}")
    return bool(same) and apart <= TOLERANCE


def check_speed(args: argparse.Namespace, model: GPT2LMHeadModel, prompt: list[int]) -> bool:
    with started(args, f"--tokens={args.tokens}") as program:
        first = run_onepass(program, prompt)
        print(
            f"The first {args.tokens} tokens take {first.seconds:.1f} s, {first.launches} launches, {first.plans} "
            f"plans and {first.compiles} compiles; the limit is {MOST_COMPILES} compiles"
        )
        turns = [
            (run_onepass(program, prompt), run_transformers(model, prompt, args.tokens)) for _ in range(args.turns)
        ]
    for name, runs in zip(["onepass", "transformers"], zip(*turns, strict=True), strict=False):
        rates = [len(run.tokens) / run.seconds for run in runs]
        cpu_time = statistics.median(run.cpu_seconds / len(run.tokens) for run in runs)
        print(
            f"{name:12} {statistics.median(rates):7.1f} tokens a second ({min(rates):.1f} to {max(rates):.1f}), "
            f"{1000 * cpu_time:.2f} ms of CPU time a token"
        )
    return first.compiles <= MOST_COMPILES


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds config.json and model.safetensors")
    parser.add_argument("--device", default="cpu", help="cpu or cuda")
    parser.add_argument("--program", type=Path, default=PROGRAM)
    parser.add_argument("--tokens", type=int, default=500, help="how many to time")
    parser.add_argument("--turns", type=int, default=3, help="how often to time each system, after a first run")
    parser.add_argument(
        "--random",
        nargs="?",
        const="",
        metavar="CHANGES",
        help="first write seeded random weights to the folder: GPT-2's shapes, with changes like n_layer=6,n_embd=96",
    )
    args = parser.parse_args()
    if not args.program.is_file():
        sys.exit(f"{args.program} does not exist; build the target onepass_gpt2")

    torch.set_grad_enabled(False)
    if args.random is not None:
        write_random_model(args.folder, args.random)
    if not args.folder.is_dir():
        sys.exit(f"{args.folder} is not a folder")
    model = GPT2LMHeadModel.from_pretrained(args.folder, local_files_only=True).to(args.device, torch.float32)
    # Greedy, and with no end-of-text token to stop at.
    model.generation_config = GenerationConfig()  # type: ignore[no-untyped-call, unused-ignore]
    prompt = [token % model.config.vocab_size for token in PROMPT]
    torch.set_num_threads(min(len(os.sched_getaffinity(0)), torch.get_num_threads()))  # Under taskset, like onepass.
    versions = f"transformers {transformers.__version__} and PyTorch {torch.__version__}"
    print(f"{args.folder} on {args.device}, beside {versions}")
    return 0 if all([check_answers(args, model, prompt), check_speed(args, model, prompt)]) else 1


if __name__ == "__main__":
    sys.exit(main())
