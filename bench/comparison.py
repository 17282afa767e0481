"""Several systems on the same workloads: many processes compile at once, and then take turns to be timed."""

import json
import os
import platform
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

from .results import ONEPASS, Run
from .worker import Failure, Server, System, Worker, Workload

CORES = len(os.sched_getaffinity(0))


class Record:
    """A run in the form of onepass_bench's JSON, to which results are added and saved as they come."""

    def __init__(
        self, run: Run, path: Path, command: str, systems: list[System], workloads: Sequence[Workload]
    ) -> None:
        self.run, self.path = run, path
        self.run.update(command=command, date=date.today().isoformat(), cores=CORES, versions={})
        self.run["peers"] = [system.name for system in systems if system.name != ONEPASS]
        self.rows = {(row["suite"], row["name"]): row for row in self.run["workloads"]}
        for workload in workloads:
            self.rows[workload.key]["peers"] = {name: {"error": "not reached"} for name in self.run["peers"]}
        self.save()

    def add(self, worker: Worker, workload: Workload, outcome: dict[str, Any]) -> None:
        row = self.rows[workload.key]
        if worker.system.name == ONEPASS:
            row.update(chosen=outcome, floor_microseconds=outcome.pop("floor_microseconds", 0))
        else:
            row["peers"][worker.system.name] = outcome
        self.run["versions"].update(worker.versions, Python=platform.python_version())

    def save(self) -> None:
        draft = self.path.with_name(self.path.name + ".part")
        draft.write_text(json.dumps(self.run, indent=1) + "\n")
        draft.replace(self.path)


class Comparison:
    def __init__(
        self, record: Record, workloads: Sequence[Workload], systems: list[System], start: Callable[[System], Server]
    ) -> None:
        self.record = record
        self.start = time.monotonic()
        self.total = len(workloads) * len(systems)
        self.steps = {"compiled": 0, "timed": 0}
        # The workers of one system draw from one queue, and each keeps what it has compiled.
        self.queues: dict[Worker, Iterator[Workload]] = {}
        for system in systems:
            queue = iter(workloads)
            for _ in range(min(len(workloads), max(1, round(system.share_of_cores * CORES)))):
                self.queues[Worker(system, partial(start, system))] = queue

    def run(self) -> None:
        try:
            with ThreadPool(len(self.queues)) as pool:
                compiled = pool.map(self.compile_share, self.queues, chunksize=1)
            for worker, workloads in zip(self.queues, compiled, strict=True):
                self.time_share(worker, workloads)
                worker.stop()
        finally:
            self.record.save()

    def compile_share(self, worker: Worker) -> list[Workload]:
        compiled = []
        for workload in self.queues[worker]:
            try:
                worker.compile(workload)
                compiled.append(workload)
            except Failure as failure:
                self.fail(worker, workload, failure)
            self.advance("compiled", worker)
        return compiled

    def time_share(self, worker: Worker, workloads: list[Workload]) -> None:
        for workload in workloads:
            try:
                self.record.add(worker, workload, worker.measure(workload))
            except Failure as failure:
                self.fail(worker, workload, failure)
            self.record.save()
            self.advance("timed", worker)

    def fail(self, worker: Worker, workload: Workload, failure: Failure) -> None:
        self.record.add(worker, workload, {"error": str(failure)})
        self.say(f"{worker.system.name} skips {workload.key[1]}: {str(failure)[:160]}")

    def advance(self, step: str, worker: Worker) -> None:
        self.steps[step] += 1
        if self.steps[step] % max(1, self.total // 20) == 0:
            self.say(f"{step} {self.steps[step]} of {self.total}, the last for {worker.system.name}")

    def say(self, message: str) -> None:
        print(f"{time.monotonic() - self.start:4.0f} s  {message}", file=sys.stderr, flush=True)
