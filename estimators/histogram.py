"""Bounds from histograms: of states, of a sufficient statistic, or of a feature.

High: the plug-in distance has a mean of at least the truth (Jensen), and is concentrated (McDiarmid).
Low: one half of the sample picks the cells that look too likely, and the other measures their excess.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..samplers.runner import Start
from ..samplers.starts import Fixed
from ..samplers.storage import Stored
from .cells import Cells, counting_work, histograms
from .debias import Debiaser
from .inquiry import Inquiry
from .intervals import binomial_high, binomial_low, deviation
from .obstacles import suspected_obstacle
from .probe import Arm, Pool, Probe, Reading, Times

MAX_LEADS = 3
_COUNTS_A_RACE = 2**23
_FIT_WORK = 1e6  # of one debiased estimate


class Histogram(Probe):
    """The distance of `cells` from one start to their known law, or to that of `arm`."""

    bounds_below = bounds_above = is_full = True

    def __init__(self, inquiry: Inquiry, cells: Cells, start: Start, arm: Arm | None = None) -> None:
        self.inquiry, self.cells, self.start, self.arm = inquiry, cells, start, arm
        self.method = f"histogram of {cells.name}" + (f" against {arm.name}" if arm else "")
        self.relies_on = arm.relies_on if arm else ("target",)
        self.resolution = 16 if len(cells) < 2**20 else 6

    def only(self, side: str) -> "Histogram":
        """Use just the "low" or the "high" bound, as the distance measured is not the one asked for."""
        self.bounds_below, self.bounds_above, self.is_full = side == "low", side == "high", False
        return self

    def least(self, eps: float) -> int:
        noise = self.cells.effective_size / 16 * (16 if self.arm else 1)
        return math.ceil(max(16, noise) / min(eps, 0.25, 1 - eps) ** 2)

    def enough(self) -> int:
        return int(max(10**5, self.cells.effective_size * (256 if self.arm else 32)))

    def work(self, times: Times, count: int) -> float:
        fitting = len(times) * min(_FIT_WORK, 1000 * len(self.cells))
        return counting_work(self.inquiry, self.cells, times, count) + self._arm_work(times, count) + fitting

    def _arm_work(self, times: Times, count: int) -> float:
        if self.arm is None:
            return 0
        return counting_work(self.inquiry, self.cells, self.arm.times(times), count) + count * self.arm.cost

    def _reference(self, times: Times, count: int) -> NDArray[Any] | None:
        """The arm's counts `[time, half, cell]`."""
        if self.arm is None:
            return None
        arm_times = self.arm.times(times)
        counts = np.empty((len(arm_times), 2, len(self.cells)), np.int64)
        for part, found in histograms(self.inquiry, self.cells, self.arm.place(count), arm_times, count):
            counts[part] = found
        return np.broadcast_to(counts, (len(times), *counts.shape[1:]))

    def _plug_in(self, counts: NDArray[Any], count: int, other: Any) -> Any:
        """The distance from histograms, along the last axis, to the law `other`."""
        distance = np.abs(counts - count * other).sum(-1) / (2 * count)
        # Values that share the last cell may all differ.
        return distance + np.minimum(counts[..., -1] / count, other[-1]) * self.cells.open_ended

    def measure(self, times: Times, count: int) -> list[Reading]:
        return [self._compare(self.start, times, count, self._reference(times, count))]

    def _compare(self, start: Start, times: Times, count: int, reference: NDArray[Any] | None) -> Reading:
        law, halves = self.cells.law, ((count + 1) // 2, count // 2)
        debiased = Debiaser(law, count) if reference is None and law is not None else None
        plug_in, centre, hits, others = np.zeros((4, len(times)))
        for part, counts in histograms(self.inquiry, self.cells, start, times, count):
            for t, (learning, testing) in zip(range(len(times))[part], counts, strict=True):
                other: Any = (
                    (law, law, law) if reference is None else (*reference[t], reference[t].sum(0) / count)
                )
                excess = learning > (halves[0] * other[0] if reference is None else other[0])
                hits[t], others[t] = testing.sum(where=excess), other[1].sum(where=excess)
                plug_in[t] = self._plug_in(total := learning + testing, count, other[2])
                # Between two samples, the plug-in errs upward and the tested excess downward.
                centre[t] = (
                    debiased(total)
                    if debiased
                    else (plug_in[t] + (hits[t] - others[t]) / max(1, halves[1])) / 2
                )
        slack, sizes = (self.arm.slack, (count, count)) if self.arm else (0, (count,))

        def low(level: float) -> NDArray[np.float64]:
            if reference is None:
                return binomial_low(hits, halves[1], level) - others
            return (
                binomial_low(hits, halves[1], level / 2) - binomial_high(others, halves[1], level / 2) - slack
            )

        return Reading(
            self.method,
            times,
            count,
            centre,
            low if self.bounds_below else None,
            (lambda level: plug_in + deviation(level, *sizes) + slack) if self.bounds_above else None,
            is_estimate=self.is_full,
        )

    def obstacle(self, time: int) -> str | None:
        return suspected_obstacle(self.inquiry, self.cells, self.start, time)


class WorstHistogram(Histogram):
    """The largest such distance over the starts of `pool`.

    A run from every start gives `high`, with no correction for their number: it can be wrong only if the
    bound of the truly worst start is. It also picks the starts that a fresh, larger run measures for `low`.
    """

    pool: Pool

    def __init__(self, inquiry: Inquiry, cells: Cells, pool: Pool, arm: Arm | None = None) -> None:
        super().__init__(inquiry, cells, Fixed(pool.likely[:1]), arm)
        self.pool = pool  # pyright: ignore[reportIncompatibleVariableOverride]

    def _lead_count(self, count: int) -> int:
        pool = self.pool
        return count * (
            1 if pool.racing is None or self.arm else int(np.clip(len(pool.everyone or ()) / 16, 1, 8))
        )

    def work(self, times: Times, count: int) -> float:
        starts, leading = len(self.pool.states), super().work(times, self._lead_count(count))
        if starts == 1 and self.pool.racing is None:
            return leading
        return (
            starts * counting_work(self.inquiry, self.cells, times, count, rows=1) + min(starts, 2) * leading
        )

    def measure(self, times: Times, count: int) -> list[Reading]:
        states, racing, readings = self.pool.states, self.pool.racing, []
        lead_at = np.zeros(len(times), np.intp)
        if len(states) > 1 or racing is not None:
            distances = distances_from(self, states, times, count)
            leads = _leads(distances, 1 / math.sqrt(count))
            lead_at = leads[distances[leads].argmax(0)]
            if racing is not None:
                slack, sizes = (self.arm.slack, (count, count)) if self.arm else (0, (count,))
                high = lambda level: distances + deviation(level, *sizes) + slack  # noqa: E731
                readings = [
                    Reading(
                        f"{self.method}, from every start",
                        times,
                        count,
                        distances.max(0),
                        None,
                        high,
                        among=racing,
                    )
                ]
            self._narrow(states, distances, leads, count)
        count, leads = self._lead_count(count), np.unique(lead_at)
        reference, choice = self._reference(times, count), np.searchsorted(leads, lead_at)
        runs = [self._compare(Fixed(states[lead : lead + 1]), times, count, reference) for lead in leads]
        self.start = Fixed(states[lead_at[-1:]])
        return [
            *readings,
            replace(
                runs[0],
                centre=np.choose(choice, [run.centre for run in runs]),
                low=lambda level: np.choose(choice, [run.low(level) for run in runs]),  # pyright: ignore[reportOptionalCall]
                high=None,
                slowest=list(states[lead_at].unpack()),
            ),
        ]

    def _narrow(
        self, states: Stored, distances: NDArray[np.float64], leads: NDArray[np.intp], count: int
    ) -> None:
        """Keep as likely starts the leads, and the few others that are within noise of them at the end."""
        behind = distances[:, -1].max() - distances[:, -1]
        close = np.argsort(-distances.sum(1), kind="stable")
        close = close[behind[close] < 4 / math.sqrt(count)][: max(MAX_LEADS, len(self.pool.likely) // 2)]
        self.pool.likely = states[np.union1d(leads, close)]


def distances_from(probe: Histogram, states: Stored, times: Times, count: int) -> NDArray[np.float64]:
    """The plug-in distance `[start, time]` of `count` trajectories from each of `states`."""
    cells, reference = probe.cells, probe._reference(times, count)
    distances, size = np.empty((len(states), len(times))), max(1, _COUNTS_A_RACE // (len(times) * len(cells)))
    for first in range(0, len(states), size):
        some = states[first : first + size]
        for part, counts in histograms(
            probe.inquiry, cells, Fixed(some, count), times, count * len(some), len(some), count
        ):
            for t, found in zip(range(len(times))[part], counts, strict=True):
                other = cells.law if reference is None else reference[t].sum(0) / count
                distances[first : first + size, t] = probe._plug_in(found, count, other)
    return distances


def _leads(distances: NDArray[np.float64], noise: float) -> NDArray[np.intp]:
    """A few starts among which, at every time, one is within `noise` of the slowest."""
    leads = [distances.sum(1).argmax()]
    while len(leads) < MAX_LEADS:
        gains = np.maximum(distances - distances[leads].max(0) - 2 * noise, 0).sum(1)
        if gains.max() == 0:
            break
        leads.append(gains.argmax())
    return np.array(leads)
