"""Counting single steps between known states, which needs their weights only up to a constant."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...samplers.program import Program
from ...samplers.storage import Stored
from .exam import Exam, equal

MAX_STEPS = 2**22  # that are kept for analysis
STEP_WORK = 90  # of drawing, finding and analysing one
MIN_STEPS_A_STATE = 16
MAX_PAIRS = 64


class Flows(NamedTuple):
    """The steps that moved from `states[tails]` to `states[heads]`, out of many from uniform ones of `states`."""

    states: Stored
    log_weights: NDArray[np.float64]
    tails: NDArray[np.int64]
    heads: NDArray[np.int64]

    def halves(self) -> tuple["Flows", "Flows"]:
        """A pilot and a test sample. Given their sizes, they are independent."""
        parts = slice(len(self.tails) // 4), slice(len(self.tails) // 4, None)
        pilot, rest = (self._replace(tails=self.tails[part], heads=self.heads[part]) for part in parts)
        return pilot, rest


def _step_count(exam: Exam, program: Program, work: float) -> int:
    return min(MAX_STEPS, int(work / (STEP_WORK + exam.start_cost + program.cost)))


def _flows(
    states: Stored, weights: NDArray[np.float64], tails: NDArray[np.int64], heads: NDArray[np.int64]
) -> Flows:
    moved = (heads >= 0) & (heads != tails)
    return Flows(states, weights, tails[moved], heads[moved])


def listed_flows(exam: Exam, program: Program, work: float) -> Flows | None:
    """Steps of `program` from all over the support; None unless it is listed, and `work` covers it well."""
    support, count = exam.support, _step_count(exam, program, work)
    if support is None or count < MIN_STEPS_A_STATE * len(support):
        return None
    tails = exam.random.integers(len(support), size=count)
    heads = exam.step_from(support.states, tails, lambda ends, _: support.find(ends), program)
    return _flows(support.states, exam.weigh(support.states), tails, heads)


def paired_flows(exam: Exam, program: Program, work: float) -> Flows | None:
    """Steps of `program` there and back along a few moves that it was seen to make."""
    count = _step_count(exam, program, work)
    if count < 1000:
        return None
    tries = min(4 * MAX_PAIRS, exam.afford(work / 8, exam.weigh_cost + program.cost + exam.start_cost, 2))
    ends = exam.run(starts := exam.varied(tries + 1), 1, program).to(exam.layout)
    # A move is one of about as many as there are sites, and each pair should be crossed often.
    wanted = np.clip(count // (200 * exam.space.sites), 4, MAX_PAIRS)
    moves = np.flatnonzero(~equal(starts, ends) & exam.inside(ends))[:wanted]
    states = Stored(
        exam.layout, np.stack([starts.words[moves], ends.words[moves]], 1).reshape(-1, exam.layout.words)
    )
    tails, partners = (
        exam.random.integers(max(1, len(states)), size=count * bool(len(moves))),
        states.to(program.layout),
    )

    def crossed(ends: Stored, tails: NDArray[np.int64]) -> NDArray[np.int64]:
        return np.where(equal(ends, partners[tails ^ 1]), tails ^ 1, -1)

    return _flows(states, exam.weigh(states), tails, exam.step_from(partners, tails, crossed, program))
