"""Times a training step of four models from transformers on a GPU: eager, under Inductor, and under onepass.

    python -m bench.models [--models llama,bert] [--backends eager,onepass] [--kernels 20]

Each pair runs in a process of its own, with empty compile caches. The weights are seeded, and nothing is downloaded.
"""

import argparse
import collections
import concurrent.futures
import multiprocessing
import os
import re
import statistics
import tempfile
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import transformers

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


def measure(name: str, backend: str) -> Result:
    """A step is the forward and the backward pass, with no optimizer."""
    torch.manual_seed(0)
    with torch.device("cuda"):
        model, batch = MODELS[name]()
    model = model.bfloat16().train()
    run = model if backend == "eager" else torch.compile(model, backend=backend)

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", default=",".join(MODELS))
    parser.add_argument("--backends", default="eager,inductor,onepass")
    parser.add_argument("--kernels", type=int, default=0, help="how many of the slowest other kernels to list")
    options = parser.parse_args()

    print(f"PyTorch {torch.__version__} on {torch.cuda.get_device_name()}\n")
    print("| Model | Backend | Step, ms | Of which other | Peak memory, GB | First call, s | Loss |")
    print("|---|---|---:|---:|---:|---:|---:|")
    for name in options.models.split(","):
        for backend in options.backends.split(","):
            with tempfile.TemporaryDirectory() as caches:
                os.environ.update(dict.fromkeys(["ONEPASS_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR"], caches))
                with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                    first_call, step, other, peak, loss = process.submit(measure, name, backend).result()
            figures = f"{step:.1f} | {sum(other.values()):.1f} | {peak:.1f} | {first_call:.1f} | {loss:.3f}"
            print(f"| {name} | {backend} | {figures} |", flush=True)
            for kernel, milliseconds in collections.Counter(other).most_common(options.kernels):
                print(f"    {milliseconds:6.2f} {kernel[:140]}")


if __name__ == "__main__":
    main()
