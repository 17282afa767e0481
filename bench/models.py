"""Times a training step of four models from transformers on a GPU: eager, under Inductor, and under onepass.

    python -m bench.models [--models llama,bert] [--backends eager,onepass] [--kernels 20] [--side-by-side]

Each pair runs in a process of its own, with empty compile caches, and is timed alone. The weights are seeded, and
nothing is downloaded.
"""

import argparse
import collections
import concurrent.futures
import contextlib
import itertools
import multiprocessing
import os
import re
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from threading import Barrier
from typing import Any, NamedTuple

import torch
import transformers

from .inductor import StoppedShort

Batch = dict[str, torch.Tensor]

# Matrix products, convolutions and attention, by the names of cuBLAS's, cuDNN's and FlashAttention's kernels.
_HEAVY = re.compile(
    r"gemm|nvjet|cutlass|xmma|conv(?!ert)|grad_.*engine|[dw]grad|flash|fmha|sdpa|attention", re.IGNORECASE
)


def _config(name: str, **changes: Any) -> Any:
    return transformers.AutoConfig.for_model(name, **changes)


def _tokens(rows: int, length: int, vocabulary: int) -> Batch:
    ids = torch.randint(vocabulary, (rows, length))
    return {"input_ids": ids, "labels": ids}


def llama() -> tuple[Any, Batch]:
    sizes = {"hidden_size": 2048, "intermediate_size": 8192, "num_attention_heads": 32, "num_key_value_heads": 8}
    config = _config("llama", vocab_size=128256, num_hidden_layers=8, use_cache=False, **sizes)
    return transformers.LlamaForCausalLM(config), _tokens(4, 2048, config.vocab_size)


def qwen3() -> tuple[Any, Batch]:
    sizes = {"hidden_size": 1024, "intermediate_size": 3072, "num_attention_heads": 16, "num_key_value_heads": 8}
    config = _config("qwen3", num_hidden_layers=8, use_cache=False, **sizes)
    return transformers.Qwen3ForCausalLM(config), _tokens(4, 2048, config.vocab_size)


def bert() -> tuple[Any, Batch]:
    config = _config("bert")
    return transformers.BertForMaskedLM(config), _tokens(32, 512, config.vocab_size)


def convnext() -> tuple[Any, Batch]:
    model = transformers.ConvNextForImageClassification(_config("convnext", num_labels=1000))
    images = torch.randn(128, 3, 224, 224, dtype=torch.bfloat16)
    return model, {"pixel_values": images, "labels": torch.randint(1000, (128,))}


MODELS: dict[str, Callable[[], tuple[Any, Batch]]] = {make.__name__: make for make in (llama, qwen3, bert, convnext)}


class Result(NamedTuple):
    first_call: float  # In seconds.
    step: float  # In milliseconds, as are the next.
    other: dict[str, float]  # The kernels that are not _HEAVY.
    peak: float  # In GB.
    loss: float


def _compile_ahead(model: Any, batch: Batch, backend: str) -> Any:
    """Compiles both passes, but runs neither: they would crowd the GPU's memory, and spoil Inductor's tuning."""
    from onepass._torch.backend import compile_graph

    torch._functorch.config.force_non_lazy_backward_lowering = True
    compiler, may_run = compile_graph if backend == "onepass" else torch._dynamo.lookup_backend(backend), False

    def stopping_short(graph: torch.fx.GraphModule, inputs: list[torch.Tensor]) -> Any:
        kernels = compiler(graph, inputs)

        def run(*arguments: Any) -> Any:
            if not may_run:
                raise StoppedShort
            return kernels(*arguments)

        return run

    compiled = torch.compile(model, backend=stopping_short)
    with contextlib.suppress(StoppedShort):
        compiled(**batch)
    may_run = True
    return compiled


def measure(name: str, backend: str, all_compiled: Barrier, gpu: AbstractContextManager[Any]) -> Result:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as caches:
        os.environ.update(dict.fromkeys(["ONEPASS_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR"], caches))
        try:
            torch.manual_seed(0)
            with torch.device("cuda"):
                model, batch = MODELS[name]()
            model = model.bfloat16().train()
            torch.cuda.empty_cache()
            start = time.perf_counter()
            run = model if backend == "eager" else _compile_ahead(model, batch, backend)
            compiling = time.perf_counter() - start
            with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]):  # Its first start is slow.
                pass
        finally:
            all_compiled.wait()
        with gpu:
            try:
                result = _time_steps(model, run, batch)
            finally:
                model.zero_grad()
                torch.cuda.empty_cache()
    return result._replace(first_call=compiling + result.first_call)


def _time_steps(model: Any, run: Any, batch: Batch) -> Result:
    """A step is the forward and the backward pass, with no optimizer."""

    def step() -> tuple[float, float]:
        model.zero_grad()
        torch.cuda.synchronize()
        start = time.perf_counter()
        loss = run(**batch).loss
        loss.backward()
        return loss.item(), time.perf_counter() - start

    loss, first_call = step()
    step()
    torch.cuda.reset_peak_memory_stats()
    seconds = statistics.median(step()[1] for _ in range(5))
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        step()
    other: dict[str, float] = collections.defaultdict(float)
    for event in profile.key_averages():
        if not _HEAVY.search(event.key):
            other[f"{event.count} x {event.key}"] += event.self_device_time_total / 1e3
    return Result(first_call, seconds * 1e3, dict(other), torch.cuda.max_memory_allocated() / 1e9, loss)


def _print_row(title: str, result: "concurrent.futures.Future[Result]", kernels: int) -> None:
    if error := result.exception():
        print(f"| {title} | failed: {error!r} |", flush=True)
        return
    first_call, step, other, peak, loss = result.result()
    print(
        f"| {title} | {step:.1f} | {sum(other.values()):.1f} | {peak:.1f} | {first_call:.1f} | {loss:.3f} |", flush=True
    )
    for kernel, milliseconds in collections.Counter(other).most_common(kernels):
        print(f"    {milliseconds:6.2f} {kernel[:140]}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", default=",".join(MODELS))
    parser.add_argument("--backends", default="eager,inductor,onepass")
    parser.add_argument("--kernels", type=int, default=0, help="how many of the slowest other kernels to list")
    parser.add_argument("--side-by-side", action="store_true", help="compile all at once, which lengthens first calls")
    options = parser.parse_args()

    print(f"PyTorch {torch.__version__} on {torch.cuda.get_device_name()}\n")
    print("| Model | Backend | Step, ms | Of which other | Peak memory, GB | First call, s | Loss |")
    print("|---|---|---:|---:|---:|---:|---:|")
    pairs = list(itertools.product(options.models.split(","), options.backends.split(",")))
    spawn = multiprocessing.get_context("spawn")
    for together in [pairs] if options.side_by_side else [[pair] for pair in pairs]:
        with spawn.Manager() as shared, concurrent.futures.ProcessPoolExecutor(len(together), spawn) as processes:
            turns = shared.Barrier(len(together)), shared.Lock()
            results = {processes.submit(measure, *pair, *turns): pair for pair in together}
            for result in concurrent.futures.as_completed(results):
                _print_row(" | ".join(results[result]), result, options.kernels)


if __name__ == "__main__":
    main()
