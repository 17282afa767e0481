"""A system's side of the layers."""

import importlib
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..results import ONEPASS
from ..stopwatch import Stopwatch
from ..worker import System
from . import held_out, programs, systems, variants  # noqa: F401  # Importing layers fills PROGRAMS.
from .workload import PROGRAMS, Function, Workload


class Call:
    """One step of a workload on seeded inputs. It gives the results, and then the gradients."""

    def __init__(self, workload: Workload) -> None:
        torch.manual_seed(0)
        self.inputs = workload.draw()
        self.leaves = [x for x in self.inputs if x.requires_grad]
        self.cotangents: list[Tensor] = []

    def __call__(self, function: Function) -> list[Tensor]:
        returned = function(*self.inputs)
        results = [returned] if isinstance(returned, Tensor) else list(returned)
        if not self.leaves:
            return results
        self.cotangents = self.cotangents or [torch.randn(y.shape, device=y.device).to(y.dtype) for y in results]
        return [*results, *torch.autograd.grad(results, self.leaves, self.cotangents)]

    def least_traffic(self, results: Sequence[Tensor]) -> tuple[int, int]:
        """The bytes read and written. A backward pass reads the inputs again."""
        read = self.inputs * (2 if self.leaves else 1) + self.cotangents
        return sum(x.nbytes for x in read), sum(y.nbytes for y in results)


def deviation(actual: Tensor, expected: Tensor) -> float:
    """The share of integers that differ, or the relative error of floats. It is at most 1, also for NaN."""
    if not expected.is_floating_point():
        return float((actual != expected).float().mean())
    gap, size = (float(torch.linalg.vector_norm(x.detach().float())) for x in (actual - expected, expected))
    return gap / size if gap < size else float(gap != 0)


class LayerServer:
    def __init__(self, device: str, library: Path, system: System) -> None:
        self.device, self.system = device, system
        self.stopwatch = Stopwatch(library)
        version = getattr(importlib.import_module(system.package), "__version__", "")
        self.versions = {system.name: str(version), "onepass's compiler": self.stopwatch.compiler}
        self.compiled: dict[Workload, tuple[Function, float]] = {}

    def compile(self, workload: Workload) -> None:
        call = Call(workload)
        start = time.perf_counter()
        function = getattr(systems, self.system.factory)(workload.program, call.inputs)
        if self.system.factory not in ("eager", "inductor"):  # The others compile on their first call.
            call(function)
        self.compiled[workload] = function, time.perf_counter() - start
        self.release_memory()

    def measure(self, workload: Workload) -> dict[str, Any]:
        function, first_call = self.compiled.pop(workload)
        call = Call(workload)
        expected = call(PROGRAMS[workload.program])
        outcome: dict[str, Any] = {"first_call_seconds": first_call}
        outcome["deviation"] = max(map(deviation, call(function), expected))
        outcome["microseconds"] = 1e6 * self.stopwatch.seconds(lambda: call(function))
        outcome["kernels"] = [round(1e6 * seconds, 1) for seconds in self.stopwatch.parts()]
        if self.system.name == ONEPASS:
            outcome["floor_microseconds"] = 1e6 * self.stopwatch.floor(*call.least_traffic(expected))
        return outcome

    def release_memory(self) -> None:
        if self.device == "cuda":
            torch.cuda.empty_cache()

    def synchronize(self) -> None:
        if self.device == "cuda":
            torch.cuda.synchronize()
