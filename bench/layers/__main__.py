"""Times layers of real models, forward and with backward, in onepass and in each peer that is installed.

It needs the Python package. Every system's results and gradients are compared with those of eager PyTorch.
"""

import argparse
import os
import re
import shlex
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import torch

from ..comparison import Comparison, Record
from ..tables import markdown
from .server import LayerServer
from .systems import SYSTEMS
from .workload import WORKLOADS


def main() -> None:
    parser = argparse.ArgumentParser("scripts/bench --layers", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="is searched for in 'group, with backward: name'")
    parser.add_argument("--systems", default=",".join(SYSTEMS), help="jit and any of the others (%(default)s)")
    parser.add_argument("--cpu", action="store_true", help="in float32, at a sixteenth of their size")
    parser.add_argument("--json", type=Path, default=Path("layers.json"), help="where the results go, as they come")
    parser.add_argument("--stopwatch", type=Path, required=True, help="libonepass_stopwatch.so")
    arguments = parser.parse_args()

    names = dict.fromkeys(["jit", *arguments.systems.split(",")])
    if unknown := names.keys() - SYSTEMS.keys():
        parser.error(f"there is no system '{unknown.pop()}'")
    systems = [SYSTEMS[name] for name in names if name == "jit" or find_spec(SYSTEMS[name].package)]
    workloads = [w for w in WORKLOADS if re.search(arguments.pattern, ": ".join(w.key))]
    if not workloads:
        parser.error(f"no workload matches '{arguments.pattern}'")
    device = os.environ["ONEPASS_DEVICE"] = "cpu" if arguments.cpu else "cuda"
    if arguments.cpu:
        workloads = [replace(w.in_float32().shrunk(16), device=device) for w in workloads]

    rows = [{"suite": w.key[0], "name": w.key[1], "floor_microseconds": 0} for w in workloads]
    run = {
        "device": "the CPU" if arguments.cpu else torch.cuda.get_device_name(),
        "workloads": [row | {"chosen": {"error": "not reached"}} for row in rows],
    }
    flags = filter(None, ["--cpu" * arguments.cpu, arguments.pattern])
    record = Record(run, arguments.json, shlex.join(["scripts/bench", "--layers", *flags]), systems, workloads)
    Comparison(record, workloads, systems, partial(LayerServer, device, arguments.stopwatch.resolve())).run()
    print(markdown(record.run), end="")


if __name__ == "__main__":
    main()
