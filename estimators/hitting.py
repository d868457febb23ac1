"""Hitting and return times."""

import math
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from .inquiry import probability
from .results import Curve, Interval, Result


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class HittingTime(Interval):
    """The mean of τ, the first time t ≥ 1 in the goal, with its `survival` curve P(τ > t)."""

    survival: Curve

    def quantile(self, q: float) -> Interval:
        """The first time by which the goal has been reached with probability `q`."""
        curve, left = self.survival, 1 - probability(q, "q")

        def first(column: Any) -> float:
            return next(iter(curve.times[column <= left].tolist()), math.inf)

        high, estimate = first(curve.high), first(curve.estimate)
        low = int(curve.times[curve.low > left].max(initial=0)) + 1
        return self._derived(
            f"{q:g}-quantile of the {self.quantity.removeprefix('mean ')}",
            min(low, high),
            math.nan if estimate == math.inf else int(np.clip(estimate, low, high)),
            max(low, high),
            "survival curve",
        )

    def _derived(self, quantity: str, low: float, estimate: float, high: float, method: str) -> Interval:
        record = {field.name: getattr(self.survival, field.name) for field in fields(Result)}
        return Interval(
            low=low,
            estimate=estimate,
            high=high,
            low_method=method,
            high_method=method,
            status="ok" if high < math.inf else "one-sided",
            **record | {"quantity": quantity},
        )
