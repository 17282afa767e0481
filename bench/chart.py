"""The README's chart: each system's mean share, a panel for each suite."""

# mypy: disable-error-code="import-not-found"

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from .results import ONEPASS, Run, mean_share, suites_of, systems_of

OURS, THEIRS, INK, FAINT = "#1f6feb", "#aeb7c2", "#1f2328", "#656d76"


def draw(run: Run, path: Path) -> None:
    suites, systems = suites_of(run), systems_of(run)
    figure = Figure(figsize=(1.4 + 2.7 * max(2, len(suites)), 1.25 + 0.34 * len(systems)), layout="constrained")
    figure.suptitle(f"Share of memory speed on {run['device']}", x=0.01, ha="left", color=INK, weight="bold")
    note = "100% is a kernel that only moves the same bytes. Geometric means over each suite's workloads."
    figure.supxlabel(note, x=0.01, ha="left", size=9, color=FAINT)
    panels = figure.subplots(1, len(suites), sharey=True, squeeze=False)[0]
    for panel, (name, rows) in zip(panels, suites.items(), strict=True):
        for y, system in enumerate(systems):
            share, count = mean_share(rows, system)
            panel.barh(y, share, height=0.68, color=OURS if system == ONEPASS else THEIRS)
            label = (f"{share:.0%}" if count else "") + (f" ({count} ran)" if count < len(rows) else "")
            inside = share > 0.6
            panel.annotate(
                label,
                (min(share, 1), y),
                (-4 if inside else 4, 0),
                textcoords="offset points",
                ha="right" if inside else "left",
                va="center_baseline",
                color="white" if inside and system == ONEPASS else INK,
                weight="bold" if system == ONEPASS else "normal",
            )
        panel.barh(range(len(systems)), 1, height=0.68, color="#f0f2f5", zorder=0)
        panel.set_title(f"{name} ({len(rows)})", loc="left", size=10, color=INK)
        panel.set(xlim=(0, 1.04), ylim=(len(systems) - 0.5, -0.5), xticks=[], frame_on=False)
        panel.set_yticks(range(len(systems)), systems, color=INK)
        panel.tick_params(length=0)
    with matplotlib.rc_context({"svg.hashsalt": ONEPASS}):  # The same figures give the same file.
        figure.savefig(path, dpi=150, facecolor="white", metadata={"Date": None})
