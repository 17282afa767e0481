"""A system in a process of its own, which may crash or hang without taking the run with it."""

import multiprocessing
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, Protocol

START_SECONDS = 150
COMPILE_SECONDS = 45
RUN_SECONDS = {"cuda": 20, "cpu": 120}


@dataclass(frozen=True)
class System:
    name: str
    package: str
    factory: str
    """Its class, as module.name."""
    share_of_cores: float
    """How many processes compile for it, for each core."""
    environment: dict[str, str] = field(default_factory=dict)


class Failure(Exception):
    """A system could not run a workload."""


class Workload(Protocol):
    @property
    def key(self) -> tuple[str, str]:
        """Its suite and its name."""

    @property
    def device(self) -> str: ...


class Server(Protocol):
    """The worker's side. `Worker` calls its methods."""

    versions: dict[str, str]

    def compile(self, workload: Any) -> None:
        """Other processes are compiling at the same time, so this should time nothing."""

    def measure(self, workload: Any) -> dict[str, Any]: ...

    def synchronize(self) -> None:
        """Raises if a failure has left the device unusable."""


def describe(error: Exception) -> Failure:
    if isinstance(error, Failure):
        return error
    return Failure(f"{type(error).__name__}: {' '.join(str(error).split())}"[:400])


def serve(parent: Connection, system: System, start: Callable[[], Server]) -> None:
    os.environ.update(system.environment)
    try:
        server = start()
    except Exception as error:
        parent.send(describe(error))
        return
    parent.send(server.versions)
    while True:
        try:
            method, workload = parent.recv()
        except EOFError:
            return
        try:
            parent.send(getattr(server, method)(workload))
        except Exception as error:
            server.synchronize()  # If the device is ruined this ends the process, and a new one carries on.
            parent.send(describe(error))


class Worker:
    """The parent's side. The process starts when it is needed, and again after it has died or been stopped."""

    def __init__(self, system: System, start: Callable[[], Server]) -> None:
        self.system = system
        self.versions: dict[str, str] = {}
        self._arguments = (system, start)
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

    def measure(self, workload: Workload) -> dict[str, Any]:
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
