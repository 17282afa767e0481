"""The figures that come from a run's JSON."""

from dataclasses import dataclass
from statistics import geometric_mean
from typing import Any

Run = dict[str, Any]

ONEPASS = "onepass"


@dataclass(frozen=True)
class Row:
    """A workload. Times are in microseconds."""

    suite: str
    name: str
    floor: float
    times: dict[str, float]
    """Of each system that ran it."""
    errors: dict[str, str]
    """Of each that did not."""
    deviations: dict[str, float]
    """How far each system's results are from the reference, relative to their size."""

    @property
    def fastest_peer(self) -> str | None:
        """None unless onepass and some peer both ran it. An inexact peer counts, which can only understate our lead."""
        peers = [system for system in self.times if not system.startswith(ONEPASS)]
        return min(peers, key=self.times.__getitem__) if peers and ONEPASS in self.times else None

    @property
    def speed_up(self) -> float | None:
        return self.times[self.fastest_peer] / self.times[ONEPASS] if self.fastest_peer else None

    @property
    def is_slower(self) -> bool:
        """Than the fastest peer, by more than both 5% and 0.2 microseconds."""
        if not self.fastest_peer:
            return False
        best = self.times[self.fastest_peer]
        return self.times[ONEPASS] - best > max(0.05 * best, 0.2)


def suites_of(run: Run) -> dict[str, list[Row]]:
    suites: dict[str, list[Row]] = {}
    for workload in run["workloads"]:
        outcomes = {ONEPASS: workload["chosen"], **workload.get("peers", {})}
        row = Row(
            workload["suite"],
            workload["name"],
            workload["floor_microseconds"],
            {system: outcome["microseconds"] for system, outcome in outcomes.items() if not outcome.get("error")},
            {system: outcome["error"] for system, outcome in outcomes.items() if outcome.get("error")},
            {system: outcome["deviation"] for system, outcome in outcomes.items() if "deviation" in outcome},
        )
        suites.setdefault(row.suite, []).append(row)
    return suites


def systems_of(run: Run) -> list[str]:
    return [ONEPASS, *run.get("peers", [])]


def mean_share(rows: list[Row], system: str) -> tuple[float, int]:
    """The geometric mean of floor / time over the workloads that `system` ran, and their number."""
    shares = [row.floor / row.times[system] for row in rows if system in row.times]
    return geometric_mean(shares) if shares else 0, len(shares)
