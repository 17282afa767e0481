"""A workload, as `onepass_bench --export_to` leaves it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]


@dataclass(frozen=True)
class Input:
    path: Path
    offset: int
    size: int
    shape: tuple[int, ...]
    dtype: str

    def raw(self) -> NDArray[np.uint8]:
        """Its bytes, mapped rather than read."""
        return np.asarray(np.memmap(self.path, np.uint8, "c", self.offset, (self.size,)))


@dataclass(frozen=True)
class Sample:
    """Every `step`th element of one of onepass's results, which have been checked against float64."""

    step: int
    values: Values

    def deviation(self, values: Values) -> float:
        """The size of the difference, relative to that of the sample. It is at most 1, which is also what NaN gives."""
        if values.shape != self.values.shape:
            raise ValueError("a result has the wrong number of elements")
        gap, size = float(np.linalg.norm(values - self.values)), float(np.linalg.norm(self.values))
        return gap / size if gap < size else float(gap != 0)


@dataclass(frozen=True)
class Workload:
    suite: str
    name: str
    entry: dict[str, Any]
    device: str
    inputs: list[Input]
    samples: list[Sample]

    @property
    def key(self) -> tuple[str, str]:
        return self.suite, self.name


def read_workloads(folder: Path) -> list[Workload]:
    """The operators and programs in `folder`. Custom reductions are left out: the peers have no counterpart."""
    index = folder / "workloads.jsonl"
    lines = map(json.loads, index.read_text().splitlines() if index.exists() else [])
    return [
        Workload(
            line["suite"],
            line["name"],
            line["entry"],
            line["device"].partition(":")[0],
            [Input(folder / x["file"], x["offset"], x["bytes"], tuple(x["shape"]), x["dtype"]) for x in line["inputs"]],
            [Sample(y["step"], np.array(y["values"], np.float64)) for y in line["samples"]],
        )
        for line in lines
        if "custom" not in line["entry"]
    ]
