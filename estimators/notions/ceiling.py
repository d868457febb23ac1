"""A bound on the mean time to a goal from the worst start, which limits what cut-off runs may hide.

If the slowest start arrives within T steps with probability at least p, its mean H satisfies
H ≤ T + (1 − p) H, and so H ≤ T / p. Only the limit of that one start has to hold.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...samplers.errors import StepError
from ...samplers.runner import Start
from ...samplers.starts import Fixed
from ...samplers.storage import Stored
from ..inquiry import Inquiry
from ..intervals import binomial_low
from .passages import Goal, first_passages, passage_work
from .settling import find_settling, why_unsettled

MIN_RUNS, MAX_RUNS = 8, 256  # from each start
CHEAP_SHARE = 0.1  # of the work: if a run from every start costs less, no shortcut is sought
PATIENCE = 30  # times the first round's work, for starts that keep missing the goal
_SLACK = 0.01


@dataclass(frozen=True)
class Ceiling:
    """From no start outside the goal is the mean hitting time above `value`; or why that is not known."""

    value: float
    method: str = ""
    reason: str = ""


@dataclass(frozen=True)
class CeilingSearch:
    """Tries caps from `scale` up to `max_steps`. The bound is false with probability at most `level`."""

    inquiry: Inquiry
    goal: Goal
    scale: int
    max_steps: int
    level: float

    def run(self, start: Start, work: float) -> Ceiling:
        """From every start if they are few, and else from `start` once it has been forgotten."""
        inquiry, limit = self.inquiry, self.inquiry.spent + work
        states = None if inquiry.support is None else inquiry.support.states
        needed = math.inf if states is None else len(states) * MIN_RUNS * self._work(self.scale)
        if needed > CHEAP_SHARE * work and (settling := find_settling(inquiry, self.level / 2, work / 3)):
            value = self._after_settling(start, settling.steps(_SLACK), limit)
            if value < math.inf or needed > limit - inquiry.spent:
                reason = "No run that had forgotten its start was seen to; a larger budget might help."
                return Ceiling(value, f"a tail bound from {settling.method}", reason)
        if states is None or needed > limit - inquiry.spent:
            return Ceiling(math.inf, reason=why_unsettled(inquiry))
        try:
            return self._from_every_start(states, min(limit, inquiry.spent + work / 10 + PATIENCE * needed))
        except StepError as error:
            cause = str(error).splitlines()[0]
            return Ceiling(math.inf, reason=f"From another state of the space, {cause}. Declare the support.")

    def _work(self, cap: int, delay: int = 0) -> float:
        return passage_work(self.inquiry, self.goal, cap, delay)

    def _rounds(self) -> Iterator[tuple[int, float]]:
        """The cap and the error level of each round. Half of the level is kept for `find_settling`."""
        for j in range(1, 2 + math.ceil(math.log(self.max_steps / self.scale, 4))):
            yield min(self.scale * 4 ** (j - 1), self.max_steps), self.level / 2 / (j * (j + 1))

    def _count(self, each: float, limit: float) -> int:
        """The runs from each start, if one from all of them costs `each`; 0 if too few can be paid for."""
        count = int(np.clip(1e8 / each, MIN_RUNS, MAX_RUNS))
        count = int(min(count, (limit - self.inquiry.spent) / each))
        return count if count >= MIN_RUNS else 0

    def _from_every_start(self, states: Stored, limit: float) -> Ceiling:
        inquiry, states = self.inquiry, states[~self.goal.holds(states)]
        bounds, racing, tried = np.full(len(states), math.inf), np.arange(len(states)), 0
        for cap, level in self._rounds():
            if not len(racing) or not (count := self._count(len(racing) * self._work(cap), limit)):
                break
            run = first_passages(
                inquiry, self.goal, Fixed(states[racing], count), count, cap, groups=len(racing)
            )
            arrived = count - run.unfinished
            with np.errstate(divide="ignore"):
                by_hits = cap / binomial_low(np.arange(count + 1), count, level)
            bounds[racing] = np.minimum(bounds[racing], by_hits[arrived])
            racing, tried = racing[2 * arrived < count], cap
        if bounds.max(initial=0) < math.inf:
            inquiry.rely_on("support", "target")
            return Ceiling(float(bounds.max(initial=0)), "a tail bound from every start")
        stuck = inquiry.chain.describe(states[int(bounds.argmax())].unpack())
        return Ceiling(math.inf, reason=f"From {stuck}, no run reached the goal in {tried:,} steps.")

    def _after_settling(self, start: Start, delay: int, limit: float) -> float:
        """After `delay` steps, any start's chance to arrive is within the slack of that from `start`."""
        bound = math.inf
        for cap, level in self._rounds():
            if not (count := self._count(self._work(cap, delay), limit)):
                break
            arrived = (
                count - first_passages(self.inquiry, self.goal, start, count, cap, delay=delay).unfinished[0]
            )
            chance = float(binomial_low(arrived, count, level)) - _SLACK
            bound = min(bound, (delay + cap) / chance) if chance > 0 else bound
            if chance > 0.2:
                break
        return bound
