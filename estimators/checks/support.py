"""Whether the chain keeps to its support, and whether a declared support is all of it."""

import numpy as np

from ...samplers.storage import Stored
from .exam import Exam, in_steps, joined
from .findings import OVER_BUDGET, Finding


def _starts(exam: Exam, count: int) -> Stored:
    """Every listed state if that many are few enough, else varied ones."""
    support = exam.support
    if support is None:
        return exam.varied(count)
    picks = (
        np.arange(count) % len(support)
        if count >= len(support)
        else exam.random.integers(len(support), size=count)
    )
    return support.states[picks].to(exam.layout)


def check_moves(exam: Exam, work: float, level: float) -> Finding:
    """Take single steps from many states, and longer runs from some. The engine itself guards the space."""
    each = exam.start_cost + exam.row_cost + exam.weigh_cost + 20
    each += (
        0 if exam.support or exam.is_allowed is None else exam.cost_of(exam.chain.support) * exam.space.sites
    )
    count = exam.afford(work / 2, each + exam.program.cost, 2)
    if count < 1:
        return OVER_BUDGET
    starts, total = _starts(exam, count), count
    exam.require_inside(starts, exam.run(starts, 1), 1)
    if count >= 64:
        steps = int(16 * each / exam.program.cost) + 2
        runs = max(1, min(count, exam.afford(work / 2, 2 * each + steps * exam.program.cost)))
        exam.require_inside(starts := exam.varied(runs), ends := exam.run(starts, steps), steps)
        exam.require_inside(ends, exam.run(ends, 1), 1)
        total += runs * (steps + 1)
    return Finding("passed", f"it kept to the space and the support in {in_steps(total)}")


def check_support(exam: Exam, work: float, level: float) -> Finding:
    """Look near the known states, and at random, for one that has weight but is not in the declared support."""
    if exam.chain.target is None:
        return Finding("untested", "with no target, the declared support is the only one")
    each = 3 * exam.row_cost + exam.weigh_cost + 100 + 5 * exam.space.sites
    if exam.is_allowed is None or (count := exam.afford(work / 2, each, 4)) < 1:
        return OVER_BUDGET
    states = joined([exam.nearby(_starts(exam, count), swaps=0.3), exam.uniform(count)])
    states = states[exam.weigh(states) > -np.inf]
    for j in np.flatnonzero(~exam.is_allowed(states))[:1]:
        hint = '; "uniform" means the whole space, so give a log weight instead' * (
            exam.chain.target == "uniform"
        )
        return Finding(
            "proved", f"the declared support leaves out {exam.show(states[j])}, which has weight{hint}"
        )
    return Finding("passed", f"it has all of {len(states):,} states of positive weight that were tried")


def check_named_starts(exam: Exam, work: float, level: float) -> Finding:
    """Whether the likely worst starts are states of the support."""
    states = exam.layout.store(exam.chain.worst_starts)
    for j in np.flatnonzero(exam.weigh(states) == -np.inf)[:1]:
        return Finding("proved", f"the worst start {exam.show(states[j])} has the weight 0")
    return Finding("passed", "all are in the support")
