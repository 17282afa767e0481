"""Runs the benchmark, and then each peer that is installed on the same workloads.

Many processes compile at once, and then take turns to be timed. Any other argument goes to onepass_bench; the suites
are by default operators, large and fused.
"""

import argparse
import json
import os
import platform
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import date
from importlib.util import find_spec
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

from ..tables import markdown
from .worker import SYSTEMS, Failure, System, Worker
from .workload import Workload, read_workloads

CORES = len(os.sched_getaffinity(0))


class Record:
    """onepass_bench's JSON, with the peers' results added and saved as they come."""

    def __init__(self, path: Path, command: str, systems: list[System], workloads: list[Workload]) -> None:
        self.path = path
        self.run: dict[str, Any] = json.loads(path.read_text())
        self.run.update(command=command, date=date.today().isoformat(), cores=CORES, versions={})
        self.run["peers"] = [system.name for system in systems]
        self.rows = {(row["suite"], row["name"]): row for row in self.run["workloads"]}
        for workload in workloads:
            self.rows[workload.key]["peers"] = {system.name: {"error": "not reached"} for system in systems}
        self.save()

    def add(self, worker: Worker, workload: Workload, outcome: dict[str, Any]) -> None:
        self.rows[workload.key]["peers"][worker.system.name] = outcome
        self.run["versions"].update(worker.versions, Python=platform.python_version())

    def save(self) -> None:
        draft = self.path.with_name(self.path.name + ".part")
        draft.write_text(json.dumps(self.run, indent=1) + "\n")
        draft.replace(self.path)


class Comparison:
    def __init__(self, record: Record, workloads: list[Workload], systems: list[System], library: Path) -> None:
        self.record = record
        self.start = time.monotonic()
        self.total = len(workloads) * len(systems)
        self.steps = {"compiled": 0, "timed": 0}
        # The workers of one system draw from one queue, and each keeps what it has compiled.
        self.queues: dict[Worker, Iterator[Workload]] = {}
        for system in systems:
            queue = iter(workloads)
            for _ in range(min(len(workloads), max(1, round(system.share_of_cores * CORES)))):
                self.queues[Worker(system, workloads[0].device, library)] = queue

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
        self.say(f"{worker.system.name} skips {workload.name}: {str(failure)[:160]}")

    def advance(self, step: str, worker: Worker) -> None:
        self.steps[step] += 1
        if self.steps[step] % max(1, self.total // 20) == 0:
            self.say(f"{step} {self.steps[step]} of {self.total}, the last for {worker.system.name}")

    def say(self, message: str) -> None:
        print(f"{time.monotonic() - self.start:4.0f} s  {message}", file=sys.stderr, flush=True)


def parse_arguments() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser("scripts/bench --peers", description=__doc__, allow_abbrev=False)
    parser.add_argument(
        "--bench", type=Path, required=True, help="onepass_bench, with libonepass_stopwatch.so beside it"
    )
    parser.add_argument("--json", type=Path, default=Path("peers.json"), help="where the results go, as they come")
    parser.add_argument(
        "--peers",
        metavar="=LIST",
        help=f"some of {','.join(SYSTEMS)}; by default all that are installed, or on the CPU only eager",
    )
    arguments, rest = parser.parse_known_args([word for word in sys.argv[1:] if word != "--peers"])
    arguments.peers = arguments.peers.split(",") if arguments.peers else []
    for key in arguments.peers:
        if key not in SYSTEMS:
            parser.error(f"there is no peer '{key}'; use some of {','.join(SYSTEMS)}")
        if not find_spec(SYSTEMS[key].package):
            parser.error(f"the peer '{key}' needs `pip install {SYSTEMS[key].package}`")
    if not arguments.bench.is_file():
        parser.error(f"{arguments.bench} does not exist; scripts/bench builds it")
    return arguments, rest


def main() -> int:
    arguments, rest = parse_arguments()
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    peers = f"--peers={','.join(arguments.peers)}" if arguments.peers else "--peers"
    command = shlex.join(["scripts/bench", peers, *rest])
    if all(word.startswith("-") for word in rest):
        rest = ["operators", "large", "fused", *rest]
    bench = arguments.bench.resolve()
    with tempfile.TemporaryDirectory(prefix="onepass-peers-") as folder:
        suites = Path(__file__).parents[1] / "workloads"
        flags = [f"--suites={suites}", f"--json={arguments.json}", f"--export_to={folder}"]
        status = subprocess.run([bench, *flags, *rest], check=False).returncode
        workloads = read_workloads(Path(folder))
        if not workloads:
            print("bench: there is no workload to give to the peers", file=sys.stderr)
            return status or 2
        wanted = arguments.peers or (SYSTEMS if workloads[0].device == "cuda" else ["eager"])
        systems = [system for key, system in SYSTEMS.items() if key in wanted and find_spec(system.package)]
        if not systems:
            print("bench: no peer is installed; try `pip install torch`", file=sys.stderr)
            return 2
        record = Record(arguments.json, command, systems, workloads)
        Comparison(record, workloads, systems, bench.with_name("libonepass_stopwatch.so")).run()
    print(f"\n{markdown(record.run, each_workload=False)}\nAll results are in {arguments.json}.")
    return status


if __name__ == "__main__":
    sys.exit(main())
