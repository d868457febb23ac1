"""Combining the readings of several methods and rounds, with the error level split among them."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..inquiry import Inquiry
from ..intervals import round_share
from ..refutation import Refuted
from .probe import Probe, Reading, Times

CONTRADICTION_LEVEL = 1e-6
RESERVED_LEVEL = 0.04  # the share of each side's error level that pays for a stand-in for the target


@dataclass(frozen=True)
class _Limits:
    """One side of a reading: at the level that it was granted, and at one that chance cannot explain."""

    reading: Reading
    values: NDArray[np.float64]
    certain: NDArray[np.float64] | None


class Evidence:
    """All that is known of a distance. Unless it is a feature's, the distance never rises with time."""

    def __init__(self, inquiry: Inquiry, never_rises: bool = True) -> None:
        self.inquiry, self.never_rises = inquiry, never_rises
        self.readings: list[Reading] = []
        self._lows: list[_Limits] = []
        self._highs: list[_Limits] = []
        self._rounds: dict[Any, int] = {}

    def take(self, probe: Probe, times: Times, count: int, share: float, account: str = "") -> Reading:
        """Measure, with at most the `share` of each side's error level that belongs to `account`.

        The rounds of a named account divide that share among them.
        """
        self.inquiry.rely_on(*probe.relies_on)
        readings = probe.measure(times, count)
        for reading in readings:
            self.add(reading, share, account)
        return readings[-1]

    def add(self, reading: Reading, share: float, account: str = "") -> None:
        """Enter a reading that is already made."""
        self.readings.append(reading)
        strict = CONTRADICTION_LEVEL / (
            2 * len(reading.times) * len(self.readings) * (len(self.readings) + 1)
        )
        for side, bound, entries in ("low", reading.low, self._lows), ("high", reading.high, self._highs):
            if bound is not None:
                j = self._rounds[account, side] = self._rounds.get((account, side), 0) + 1
                level = self.inquiry.level * (1 - RESERVED_LEVEL) * share * (round_share(j) if account else 1)
                entries.append(
                    _Limits(reading, bound(level), bound(strict) if reading.among is None else None)
                )
        self._check_agreement()

    def _check_agreement(self) -> None:
        for low, high in itertools.product(self._lows, self._highs):
            is_new = self.readings[-1] in (low.reading, high.reading)
            if not is_new or low.certain is None or high.certain is None:
                continue
            times, floor = low.reading.times, low.certain
            ceiling = self._carried(high.reading.times, high.certain, times, later=True)
            for t in np.flatnonzero(floor > ceiling + 1e-9)[:1]:
                raise Refuted(
                    f"at time {times[t]:,} the distance is above {floor[t]:.3f} ({low.reading.method}) "
                    f"and below {ceiling[t]:.3f} ({high.reading.method}), so the target or a declaration "
                    f"of {self.inquiry.chain} is false; check(chain) can tell which"
                )

    def _carried(
        self, known: Times, values: NDArray[np.float64], times: Times, later: bool
    ) -> NDArray[np.float64]:
        """Limits at `known` times, carried to `times`: upper ones hold `later` too, lower ones earlier."""
        place = known.searchsorted(times, "right") - 1 if later else known.searchsorted(times)
        inside = place.clip(0, len(known) - 1)
        holds = (place == inside) & (self.never_rises | (known[inside] == times))
        return np.where(holds, values[..., inside], 1.0 if later else 0.0)

    def lower_curve(self, times: Times) -> tuple[NDArray[np.float64], NDArray[np.str_]]:
        """The lower limit at each time, and its method. It rests on one fixed time of each reading."""
        rows = [self._carried(low.reading.times, low.values, times, later=False) for low in self._lows]
        rows, methods = (
            np.array([np.zeros(len(times)), *rows]),
            np.array(["", *(low.reading.method for low in self._lows)]),
        )
        return rows.max(0).clip(0, 1), methods[rows.argmax(0)]

    def upper_curve(self, times: Times) -> tuple[NDArray[np.float64], NDArray[np.str_]]:
        """The upper limit at each time, and its method."""
        rows, methods = self._over_starts(
            lambda high: self._carried(high.reading.times, high.values, times, later=True),
            np.ones(len(times)),
        )
        return rows.min(0).clip(0, 1), methods[rows.argmin(0)]

    def _over_starts(self, limit: Any, trivial: Any) -> tuple[NDArray[np.float64], NDArray[np.str_]]:
        """The `limit` of each upper reading; those with a row a start are joined into their worst."""
        rows, methods = [trivial], [""]
        for high in self._highs:
            if high.reading.among is None:
                rows.append(limit(high))
                methods.append(high.reading.method)
        if raced := [high for high in self._highs if high.reading.among is not None]:
            rows.append(self._by_start(limit, trivial).max(0))
            methods.append(raced[-1].reading.method)
        return np.array(rows), np.array(methods)

    def _by_start(self, limit: Any, trivial: Any) -> NDArray[np.float64]:
        best = np.full((len(self.inquiry.support or ()), *np.shape(trivial)), trivial)
        for high in self._highs:
            if (among := high.reading.among) is not None:
                best[among] = np.minimum(best[among], limit(high))
        return best

    def earliest(self, eps: float) -> tuple[int, str]:
        """The lower end for t_mix(eps), and its method.

        A reading counts up to the end of its unbroken run of lower limits above `eps`. It can then be wrong
        only through its limit at the first of its times from t_mix on, so its times need no union bound.
        """
        ends = [(0, "")]
        for low in self._lows:
            run = int(np.logical_and.accumulate(low.values > eps).sum())
            ends += [(int(low.reading.times[run - 1]) + 1, low.reading.method)] if run else []
        return max(ends, key=lambda end: end[0])

    def latest(self, eps: float) -> tuple[float, str]:
        """The upper end for t_mix(eps), and its method: from unbroken runs that reach the horizon."""
        ends, methods = self._over_starts(lambda high: _settled_time(high, eps), math.inf)
        return (int(ends.min()) if ends.min() < math.inf else math.inf), str(methods[ends.argmin()])

    def ends(self, eps: float) -> tuple[int, float]:
        """Both ends for t_mix(eps)."""
        return self.earliest(eps)[0], self.latest(eps)[0]

    def unsettled(self, eps: float, time: float) -> NDArray[np.intp]:
        """The states of the support from which a distance of `eps` by `time` is not yet certified."""
        return np.flatnonzero(self._by_start(lambda high: _settled_time(high, eps), math.inf) > time)


def _settled_time(high: _Limits, eps: float) -> Any:
    run = np.logical_and.accumulate(high.values[..., ::-1] <= eps, axis=-1).sum(-1)
    return np.append(high.reading.times, math.inf)[len(high.reading.times) - run]
