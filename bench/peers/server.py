"""A peer's side of the operators and the fused programs."""

import importlib
import time
from collections.abc import Callable
from pathlib import Path

from ..stopwatch import Stopwatch
from ..worker import Failure, System
from .peer import Function, Peer
from .programs import function_of
from .workload import Workload

SLOWEST_CALL_SECONDS = {"cuda": 0.1, "cpu": 5}

SYSTEMS = {
    "eager": System("PyTorch eager", "torch", "with_torch.Eager", 0),
    # XLA times candidates as it compiles, and more processes would disturb each other at that.
    "jax": System(
        "JAX",
        "jax",
        "with_jax.Jax",
        1 / 8,
        {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "XLA_FLAGS": "--xla_gpu_enable_command_buffer="},
    ),
    "compile": System("torch.compile", "torch", "with_torch.Compiled", 1 / 2),
    "tinygrad": System("tinygrad", "tinygrad", "with_tinygrad.Tinygrad", 1 / 4, {"JIT": "2", "PARALLEL": "0"}),
    "tileops": System("TileOPs", "tileops", "with_tileops.TileOps", 3 / 4, {"TILELANG_PRINT_ON_COMPILATION": "0"}),
    "quack": System("QuACK", "quack", "with_quack.Quack", 1 / 8),
}


class PeerServer:
    def __init__(self, device: str, library: Path, system: System) -> None:
        module, name = system.factory.split(".")
        self.peer: Peer = getattr(importlib.import_module(f".{module}", __package__), name)(device)
        self.stopwatch = Stopwatch(library)
        self.functions: dict[tuple[str, str], Function] = {}
        self.versions = {system.name: self.peer.version, "onepass's compiler": self.stopwatch.compiler}

    def synchronize(self) -> None:
        self.peer.synchronize()

    def compile(self, workload: Workload) -> None:
        self.functions[workload.key] = self.peer.compile(function_of(self.peer, workload), workload.inputs)

    def measure(self, workload: Workload) -> dict[str, float]:
        function = self.functions.pop(workload.key)  # It may hold on to its results.
        arrays = [self.peer.upload(x) for x in workload.inputs]
        deviation = max(
            sample.deviation(self.peer.sample(result, sample.step))
            for sample, result in zip(workload.samples, function(*arrays), strict=True)
        )
        # The second call may still be doing something once, so a slow one gets another chance.
        limit = SLOWEST_CALL_SECONDS[workload.device]
        if all(self.wall_seconds(lambda: function(*arrays)) > limit for _ in range(2)):
            raise Failure(f"too slow: a call takes more than {limit} s")
        return {"microseconds": 1e6 * self.stopwatch.seconds(lambda: function(*arrays)), "deviation": deviation}

    def wall_seconds(self, call: Callable[[], object]) -> float:
        start = time.perf_counter()
        call()
        self.peer.synchronize()
        return time.perf_counter() - start
