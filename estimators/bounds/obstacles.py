"""Reasons, seen in trajectories, why a distance does not fall. Simulation can only suspect them."""

import numpy as np

from ...samplers.runner import Start
from ...samplers.simulation import collect
from ..inquiry import Inquiry
from .cells import Cells

RUNS = 64
WINDOW = 2048
_MIN_VISITS = 8


def suspected_obstacle(inquiry: Inquiry, cells: Cells, start: Start, time: int) -> str | None:
    """A sentence, if from `time` on the trajectories keep to some cells, or return to them periodically."""
    work = RUNS * ((time + WINDOW) * inquiry.program.cost + WINDOW * cells.cost)
    if work > inquiry.left:
        return None
    inquiry.spend(work)
    times = time + np.arange(WINDOW)
    seen = collect(
        inquiry, inquiry.program, start, times, RUNS, lambda states: cells.find(states[:, :, 0])
    ).ravel()
    visited, first, place, visits = np.unique(
        seen, return_index=True, return_inverse=True, return_counts=True
    )
    phase = np.tile(np.arange(WINDOW), RUNS)
    period = np.gcd.reduce(phase - phase[first][place])
    if period > 1 and len(visited) * _MIN_VISITS < len(seen):
        return f"it seems to be periodic, with period {period}; lazy(chain) is not"
    # A chain that is only slow leaves each run in a part of its own; in a trap, all see the same cells.
    some, others = np.split(seen, 2)
    share = len(visited) / len(cells) if cells.law is None else cells.law[visited].sum()
    if share > 0.9 or np.isin(others, some).mean() < 0.999 or np.median(visits) < _MIN_VISITS:
        return None
    what = "states" if cells.values is None else f"values of {cells.name}"
    weight = "" if cells.law is None else f", which hold {share:.0%} of the target"
    return (
        f"after {time:,} steps it was seen in only {len(visited):,} of the {len(cells):,} {what}{weight}, "
        "so it seems to be reducible (its states are not connected), or to have a severe bottleneck"
    )
