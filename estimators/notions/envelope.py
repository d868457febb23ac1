"""The best of several methods' limits along a curve."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..bounds.probe import Probe, Times
from ..curves import MIN_TRAJECTORIES
from ..inquiry import Inquiry
from ..results import Curve
from .effort import Demand


class Envelope:
    """Limits at `times` for a quantity between 0 and `most`. The caller splits the error level."""

    def __init__(self, times: Times, most: float) -> None:
        self.times, self.trajectories = times, 0
        self.low, self.estimate, self.high = (np.full(len(times), value) for value in (0.0, np.nan, most))
        self.low_method = self.high_method = np.full(len(times), "")

    def add(
        self, method: str, trajectories: int, low: Any = None, estimate: Any = None, high: Any = None
    ) -> None:
        """Keep each of these limits where it is better than those so far."""
        self.trajectories = max(self.trajectories, trajectories)
        if low is not None:
            self.low_method = np.where(low > self.low, method, self.low_method)
            self.low = np.fmax(self.low, low)
        if high is not None:
            self.high_method = np.where(high < self.high, method, self.high_method)
            self.high = np.fmin(self.high, high)
        if estimate is not None:
            self.estimate = np.where(np.isnan(estimate), self.estimate, estimate)

    def add_meetings(self, inquiry: Inquiry, probe: Probe, level: float, work: float, demand: Demand) -> None:
        """Run a coupling or a strong stationary time, and keep its upper limits."""
        count = demand.size(inquiry, probe.work(self.times, 1), work, probe.enough())
        if count >= MIN_TRAJECTORIES and (high := probe.measure(self.times, count)[-1].high):
            inquiry.rely_on(*probe.relies_on)
            self.add(probe.method, count, high=high(level))

    def curve(self, places: NDArray[np.intp], record: dict[str, Any]) -> Curve:
        """The result, at `times[places]`."""
        low, high = np.minimum(self.low, self.high), np.maximum(self.low, self.high)
        return Curve(
            times=self.times[places],
            low=low[places],
            estimate=self.estimate.clip(low, high)[places],
            high=high[places],
            low_method=self.low_method[places],
            high_method=self.high_method[places],
            trajectories=self.trajectories,
            **record,
        )
