"""Steering one method toward the time at which its curve crosses ε: first further out, then closer in."""

import math

import numpy as np
from numpy.typing import NDArray

from .evidence import Evidence
from .probe import Probe, Reading, Times

GROWTH = 3  # of the sample, from one round to the next
SEARCH_LEVEL, REFINING_LEVEL = 0.1, 0.85  # shares of the error level; the rest is for the curve
STUCK_SHARE = 0.03  # of the budget: if this much work shows no escape from a trap, all of it cannot time one
LAST_STEP_SHARE = 0.08  # of the budget, for telling t from t + 1
DECLARED_OBSTACLE_WORK = 1e8


def crossing(reading: Reading, eps: float) -> int | None:
    """The time after which the centre of a reading stays at or below `eps`; None if it ends above."""
    times, above = reading.times, np.flatnonzero(reading.centre > eps)
    if not len(above):
        return int(times[0])
    if (last := above[-1]) == len(times) - 1:
        return None
    fraction = (reading.centre[last] - eps) / (reading.centre[last] - reading.centre[last + 1])
    return int(times[last]) + max(1, math.ceil(fraction * (times[last + 1] - times[last]) - 1e-9))


def grid(first: float, last: float, points: int) -> NDArray[np.int64]:
    """Up to `points` whole times from `first` to `last`."""
    return np.unique(np.linspace(min(first, last), last, points).round().astype(np.int64))


def is_tight(low: float, high: float, rtol: float) -> bool:
    """Whether an interval meets the tolerance."""
    return high <= low * (1 + rtol)


class Pursuit:
    """The rounds of one probe. Each is planned from those before and run afresh, so its bounds stay valid.

    `centre` is the latest guess of the crossing, and None while the curve has not been seen to cross.
    """

    def __init__(self, evidence: Evidence, probe: Probe, eps: float, rtol: float, max_steps: int) -> None:
        self.evidence, self.inquiry, self.probe = evidence, evidence.inquiry, probe
        self.eps, self.rtol, self.max_steps = eps, rtol, max_steps
        self.count, self.horizon, self.spent = probe.least(eps), 0, 0.0
        self.centre: int | None = None
        self.reading: Reading | None = None
        self.obstacle: str | None = None

    def _round(self, times: Times, count: int, level: float, account: str) -> None:
        before = self.inquiry.spent
        self.reading = self.evidence.take(self.probe, times, count, level, account)
        self.centre, self.horizon = crossing(self.reading, self.eps), int(times[-1])
        self.spent += self.inquiry.spent - before

    def search(self, work: float, farthest: float = math.inf) -> None:
        """Look further and further out until the curve crosses, within `work` and up to the time `farthest`."""
        limit, probe, low = self.inquiry.spent + work, self.probe, self.evidence.earliest(self.eps)[0]
        farthest = min(farthest, self.max_steps)
        horizon = max(2 * self.horizon, 8, self.inquiry.chain.space.sites if not low else 3 * low // 2)
        while (
            self.centre is None and (self.reading is None or self.horizon < farthest) and not self._is_stuck()
        ):
            horizon = int(min(horizon, farthest))
            # The last round goes as far as what is left will take it.
            while probe.work(times := self._search_grid(horizon), self.count) > limit - self.inquiry.spent:
                horizon = 4 * horizon // 5
                if horizon <= 1.3 * self.horizon:
                    return
            self._round(times, self.count, SEARCH_LEVEL, "search")
            horizon *= 4 if probe.work(times, self.count) < work / 100 else 2

    def _search_grid(self, horizon: int) -> Times:
        return grid(self.horizon, horizon, self.probe.resolution)

    def _is_stuck(self) -> bool:
        if self.reading is None or self.obstacle:
            return self.obstacle is not None
        if self.inquiry.chain.obstacle and self.spent > DECLARED_OBSTACLE_WORK and self.horizon >= 1000:
            self.obstacle = self.inquiry.chain.obstacle
        elif self.spent > STUCK_SHARE * self.inquiry.budget:
            self.obstacle = self.probe.obstacle(self.horizon)
        return self.obstacle is not None

    def refine(self, work: float) -> None:
        """Close in on the crossing with larger samples, until the tolerance is met or `work` is spent."""
        limit, probe, pool, rounds = self.inquiry.spent + work, self.probe, self.probe.pool, 0
        if pool and self.centre is not None:
            times = grid(self.centre / 2, min(2 * self.centre + 2, self.max_steps), probe.resolution)
            pool.race(probe, times, 2 * self.count, work)
        while self.reading is not None and (times := self._window(rounds)) is not None:
            count = probe.affordable(times, GROWTH * self.count, limit - self.inquiry.spent)
            if count < 1.3 * self.count:
                return
            self.count, rounds = count, rounds + 1
            self._round(times, count, REFINING_LEVEL, "refining")
            self._drop_settled_starts()
            if self.centre is None and self.horizon < self.evidence.latest(self.eps)[0] - 1:
                self.search(
                    limit - self.inquiry.spent
                )  # a slower start has turned up, or the first guess was early

    def _drop_settled_starts(self) -> None:
        if (pool := self.probe.pool) and pool.racing is not None:
            low = self.evidence.earliest(self.eps)[0]
            goal = low * (1 + self.rtol) if self.probe.bounds_below else self.centre or 0
            unsettled = self.evidence.unsettled(self.eps, goal)
            pool.racing = unsettled if len(unsettled) else pool.racing

    def _window(self, rounds: int) -> Times | None:
        """The times of the next round; None if it could not gain enough."""
        probe, (low, _), (high, _) = (
            self.probe,
            self.evidence.earliest(self.eps),
            self.evidence.latest(self.eps),
        )
        pool, centre = probe.pool, min(self.horizon + 1 if self.centre is None else self.centre, high)
        above = probe.bounds_above and (pool is None or pool.racing is not None)
        if (
            is_tight(low, high, self.rtol)
            or self.obstacle
            or low > self.max_steps
            or not (above or probe.bounds_below)
        ):
            return None
        if above and probe.bounds_below:
            first, last, gap = low, 2 * centre + 2 - (0 if pool else min(low, centre)), high - low
            if self.centre is None and high == math.inf and low > self.horizon * (1 - self.rtol):
                return None
        else:
            gap = high - centre if above else centre - low
            # A first guess is too rough to stop on, unless it is far behind what is known.
            if gap <= (centre * self.rtol / 2 if rounds else -centre / 5) or (
                self.centre is None and above and not rounds
            ):
                return None
            reach = max(min(gap, centre), centre / 5 if not rounds else 0)
            first, last = (
                (max(low, centre - reach / 2 - 1), centre + reach + 1)
                if above
                else (low, max(low, centre) + reach / 2 + 1)
            )
        if gap <= 1 and self.spent > LAST_STEP_SHARE * self.inquiry.budget:
            return None
        return grid(first, max(0, min(last, high - 1, self.max_steps)), probe.resolution)
