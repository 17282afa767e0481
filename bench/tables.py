"""A run's JSON as Markdown."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import geometric_mean

from .results import ONEPASS, Row, Run, mean_share, suites_of, systems_of

INEXACT = 0.05


def table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> str:
    rule = ["---"] * text_columns + ["---:"] * (len(header) - text_columns)
    return "\n".join(
        "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in [header, rule, *rows]
    )


def setting(run: Run) -> str:
    if "peers" not in run:
        return f"Measured on {run['device']}."
    versions = ", ".join(f"{name} {run['versions'][name]}" for name in run["peers"] if name in run["versions"])
    text = (
        f"Measured on {run['date']} on {run['device']}, {run['cores']} host cores, by `{run['command']}`: {versions}."
    )
    return text + (" onepass was timed in a later run than its peers." if run.get("separate_runs") else "")


def summary_row(suite: str, rows: list[Row], systems: list[str]) -> list[str]:
    cells = [f"{suite} ({len(rows)})"]
    for share, count in (mean_share(rows, system) for system in systems):
        cells.append("none ran" if count == 0 else f"{share:.0%}" + (f" ({count} ran)" if count < len(rows) else ""))
    best = [(row.floor, row.times[row.fastest_peer], row.times[ONEPASS]) for row in rows if row.fastest_peer]
    if not best:
        return [*cells, "", ""]
    share = geometric_mean(floor / peer for floor, peer, _ in best)
    return [*cells, f"{share:.0%}", f"{geometric_mean(peer / ours for _, peer, ours in best):.2f}"]


def slower(rows: list[Row]) -> list[str]:
    lines = [
        [f"`{row.name}`", row.suite, peer, f"{row.times[peer]:.1f}", f"{row.times[ONEPASS]:.1f}", f"{row.speed_up:.2f}"]
        for row in sorted(rows, key=lambda row: row.speed_up or 0)
        if row.is_slower and (peer := row.fastest_peer)
    ]
    compared = sum(row.fastest_peer is not None for row in rows)
    claim = (
        f"onepass is slower than the fastest peer, by more than 5% and 0.2 µs, on {len(lines)} of {compared} workloads"
    )
    if not lines:
        return [claim + "."] if compared else []
    return [claim + ":", table(["Workload", "Suite", "Fastest peer", "Its µs", "onepass µs", "Speed-up"], lines, 3)]


def gaps(rows: list[Row]) -> list[str]:
    """What did not run, and what gave other results."""
    groups: dict[tuple[str, str], list[str]] = defaultdict(list)
    for row in rows:
        for system, error in row.errors.items():
            groups[system, f"no time: {error[:100]}"].append(row.name)
        for system, deviation in row.deviations.items():
            if deviation > INEXACT:
                groups[system, f"timed, but off by more than {INEXACT:.0%}"].append(row.name)
    lines = [
        [
            system,
            what,
            ", ".join(f"`{name}`" for name in names[:4]) + (f" and {len(names) - 4} more" if names[4:] else ""),
        ]
        for (system, what), names in sorted(groups.items())
    ]
    return [table(["System", "Outcome", "Workloads"], lines, 3)] if lines else []


def workload_row(row: Row, systems: list[str]) -> list[str]:
    times = [f"{row.times[system]:.1f}" if system in row.times else "" for system in systems]
    share = f"{row.floor / row.times[ONEPASS]:.0%}" if ONEPASS in row.times else ""
    return [f"`{row.name}`", f"{row.floor:.1f}", *times, share, f"{row.speed_up:.2f}" if row.speed_up else ""]


def markdown(run: Run, each_workload: bool = True) -> str:
    suites, systems = suites_of(run), systems_of(run)
    rows = [row for suite in suites.values() for row in suite]
    parts = [
        setting(run),
        "Geometric means of share, which is the floor's time over a system's own, and of onepass's speed-up over the "
        "fastest peer on each workload:",
        table(
            ["Suite", *systems, "Fastest peer", "Speed-up"], (summary_row(*item, systems) for item in suites.items())
        ),
        *slower(rows),
        *gaps(rows),
    ]
    for name, suite in suites.items() if each_workload else []:
        header = ["Workload, in µs", "Floor", *systems, "Share", "Speed-up"]
        parts += [f"### {name}", table(header, (workload_row(row, systems) for row in suite))]
    return "\n\n".join(parts) + "\n"
