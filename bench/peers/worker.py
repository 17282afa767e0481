"""A peer in a process of its own, which may crash or hang without taking the run with it."""

import importlib
import multiprocessing
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from .peer import Function, Peer
from .programs import function_of
from .stopwatch import Stopwatch
from .workload import Workload

START_SECONDS = 150
COMPILE_SECONDS = 45
RUN_SECONDS = {"cuda": 20, "cpu": 120}
SLOWEST_CALL_SECONDS = {"cuda": 0.1, "cpu": 5}


@dataclass(frozen=True)
class System:
    name: str
    package: str
    factory: str
    share_of_cores: float
    """How many processes compile for it, for each core."""
    environment: dict[str, str] = field(default_factory=dict)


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
}


class Failure(Exception):
    """A peer could not run a workload."""


class Server:
    """The worker's side. `Worker` calls its methods."""

    def __init__(self, system: System, device: str, library: Path) -> None:
        os.environ.update(system.environment)
        module, name = system.factory.split(".")
        self.peer: Peer = getattr(importlib.import_module(f".{module}", __package__), name)(device)
        self.stopwatch = Stopwatch(library)
        self.functions: dict[tuple[str, str], Function] = {}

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


def describe(error: Exception) -> Failure:
    if isinstance(error, Failure):
        return error
    return Failure(f"{type(error).__name__}: {' '.join(str(error).split())}"[:400])


def serve(parent: Connection, system: System, device: str, library: Path) -> None:
    try:
        server = Server(system, device, library)
    except Exception as error:
        parent.send(describe(error))
        return
    parent.send({system.name: server.peer.version, "onepass's compiler": server.stopwatch.compiler})
    while True:
        try:
            method, workload = parent.recv()
        except EOFError:
            return
        try:
            parent.send(getattr(server, method)(workload))
        except Exception as error:
            server.peer.synchronize()  # If the device is ruined this ends the process, and a new one carries on.
            parent.send(describe(error))


class Worker:
    """The parent's side. The process starts when it is needed, and again after it has died or been stopped."""

    def __init__(self, system: System, device: str, library: Path) -> None:
        self.system = system
        self.versions: dict[str, str] = {}
        self._arguments = (system, device, library)
        self._process: BaseProcess | None = None
        self._compiled: set[tuple[str, str]] = set()
        self._broken: Failure | None = None

    def compile(self, workload: Workload) -> None:
        seconds = COMPILE_SECONDS
        if self._process is None:
            self._start()
            seconds = START_SECONDS  # A system finishes starting during its first compile.
        if workload.key not in self._compiled:
            self._ask(("compile", workload), "compiling", seconds)
            self._compiled.add(workload.key)

    def measure(self, workload: Workload) -> dict[str, float]:
        self.compile(workload)
        self._compiled.remove(workload.key)
        return dict(self._ask(("measure", workload), "running", RUN_SECONDS[workload.device]))

    def stop(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.join(30)
            self._pipe.close()
        self._process = None
        self._compiled.clear()

    def _start(self) -> None:
        if self._broken:
            raise self._broken
        context = multiprocessing.get_context("spawn")
        self._pipe, other_end = context.Pipe()
        process = context.Process(target=serve, args=(other_end, *self._arguments), daemon=True)
        process.start()
        self._process = process
        other_end.close()
        try:
            self.versions = self._ask(None, "starting", START_SECONDS)
        except Failure as failure:
            self._broken = failure
            self.stop()
            raise

    def _ask(self, request: tuple[str, Workload] | None, doing: str, seconds: float) -> Any:
        try:
            if request is not None:
                self._pipe.send(request)
            if not self._pipe.poll(seconds):
                raise TimeoutError
            reply = self._pipe.recv()
        except (EOFError, OSError) as error:
            self.stop()
            cause = f"took more than {seconds} s" if isinstance(error, TimeoutError) else "died"
            raise Failure(f"{cause} while {doing}") from None
        if isinstance(reply, Failure):
            raise reply
        return reply
