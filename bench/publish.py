"""Prints the benchmark's JSON as Markdown tables, and draws its chart."""

import argparse
import json
from pathlib import Path

from .results import Run
from .tables import markdown


def with_peers_from(run: Run, earlier: Run) -> Run:
    if run["device"] != earlier["device"]:
        raise ValueError(f"the runs are from {run['device']} and {earlier['device']}; use two from one device")
    peers = {(row["suite"], row["name"]): row.get("peers", {}) for row in earlier["workloads"]}
    workloads = [row | {"peers": peers.get((row["suite"], row["name"]), {})} for row in run["workloads"]]
    return earlier | {"workloads": workloads, "separate_runs": True}


def main() -> None:
    parser = argparse.ArgumentParser("python3 -m bench.publish", description=__doc__)
    parser.add_argument("json", type=Path, help="what scripts/bench wrote, with or without --peers")
    parser.add_argument("--chart", type=Path, help="an .svg or .png file to draw; it needs matplotlib")
    parser.add_argument("--brief", action="store_true", help="leave out the table of each suite")
    parser.add_argument("--peers-from", type=Path, help="take the peers' times from this earlier run")
    arguments = parser.parse_args()
    try:
        run = json.loads(arguments.json.read_text())
        if arguments.peers_from:
            run = with_peers_from(run, json.loads(arguments.peers_from.read_text()))
    except (OSError, ValueError) as error:
        parser.error(str(error))
    print(markdown(run, each_workload=not arguments.brief), end="")
    if arguments.chart:
        from .chart import draw

        draw(run, arguments.chart)


if __name__ == "__main__":
    main()
