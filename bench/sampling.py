"""Times `sample` on a GPU, on flat and on peaked logits."""

import argparse
import itertools
from pathlib import Path
from typing import Any

import onepass

from .stopwatch import Stopwatch

VOCABULARY = 128256
FILTERS: dict[str, dict[str, Any]] = {
    "none": {},
    "top-p 0.9": {"top_p": 0.9},
    "top-k 50, top-p 0.9": {"top_k": 50, "top_p": 0.9},
}
SPREADS = {"flat": 1.0, "peaked": 6.0}
"""The standard deviation of the logits."""


def microseconds(stopwatch: Stopwatch, rows: int, spread: float, filters: dict[str, Any]) -> float:
    logits = (onepass.randn(rows, VOCABULARY, device="cuda", seed=0) * spread).to("bfloat16").realize()
    return 1e6 * stopwatch.seconds(lambda: onepass.sample(logits, temperature=0.8, seed=1, **filters).realize())


def main() -> None:
    parser = argparse.ArgumentParser("scripts/bench --sampling", description=__doc__)
    parser.add_argument("--stopwatch", type=Path, required=True, help="libonepass_stopwatch.so")
    stopwatch = Stopwatch(parser.parse_args().stopwatch.resolve())
    print("| Logits | Filters | Floor |", " | ".join(map(str.title, SPREADS)), "|\n|---|---|---:|---:|---:|")
    for rows, (name, filters) in itertools.product((256, 4), FILTERS.items()):
        floor = 1e6 * stopwatch.floor(2 * rows * VOCABULARY, 8 * rows)
        times = [microseconds(stopwatch, rows, spread, filters) for spread in SPREADS.values()]
        print(f"| `bf16[{rows},{VOCABULARY}]` | {name} |", " | ".join(f"{time:.1f}" for time in [floor, *times]), "|")


if __name__ == "__main__":
    main()
