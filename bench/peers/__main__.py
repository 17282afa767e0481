"""Runs the benchmark, and then each peer that is installed on the same workloads.

Any other argument goes to onepass_bench; the suites are by default operators, large and fused.
"""

import argparse
import json
import shlex
import signal
import subprocess
import sys
import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from ..comparison import Comparison, Record
from ..tables import markdown
from .server import SYSTEMS, PeerServer
from .workload import read_workloads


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
            parser.error(f"the peer '{key}' needs the Python package '{SYSTEMS[key].package}'")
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
        record = Record(json.loads(arguments.json.read_text()), arguments.json, command, systems, workloads)
        start = partial(PeerServer, workloads[0].device, bench.with_name("libonepass_stopwatch.so"))
        Comparison(record, workloads, systems, start).run()
    print(f"\n{markdown(record.run, each_workload=False)}\nAll results are in {arguments.json}.")
    return status


if __name__ == "__main__":
    sys.exit(main())
