"""Where exact samples come from. Each source is exact only if the declarations behind it are true."""

from collections.abc import Callable
from functools import wraps
from typing import NamedTuple

import numpy as np

from ...samplers.chain import Chain
from ...samplers.meeting import enclosure
from ...samplers.perfect import PerfectSampler
from ...samplers.program import Program
from ...samplers.storage import Stored
from .exam import Exam

PILOT_SHARE = 0.02  # of the work, to see whether coupled copies meet
MIN_WORK_TO_COUPLE = 3e8  # less would not repay a compile, or buy enough samples


class Source(NamedTuple):
    """`draw(count)` gives independent samples, at the work `cost` each. `doubt` names what they rest on."""

    draw: Callable[[int], Stored]
    cost: float
    doubt: str = ""

    def unless(self, fault: str) -> str:
        """The sentence `fault`, weakened by the chance that the samples are to blame."""
        return f"{fault}, unless {self.doubt} is wrong" if self.doubt else fault


def _once(find: Callable[[Exam], Source | None]) -> Callable[[Exam], Source | None]:
    @wraps(find)
    def remembered(exam: Exam) -> Source | None:
        if find.__name__ not in exam.memo:
            exam.memo[find.__name__] = find(exam)
        return exam.memo[find.__name__]

    return remembered


@_once
def direct(exam: Exam) -> Source | None:
    """Samples of a target that is uniform or listed. They rest on nothing else."""
    space, support = exam.space, exam.support
    if exam.chain.target == "uniform" and exam.chain.support is None:
        return Source(exam.uniform, exam.row_cost + space.sites * (2 if space.counts is None else 15))
    if support is None or support.probabilities is None:
        return None
    cumulative = np.cumsum(support.probabilities)[:-1]

    def draw(count: int) -> Stored:
        # In order, the search stays in the processor's cache.
        picks = cumulative.searchsorted(np.sort(exam.random.random(count)), "right")
        return support.states[exam.random.permutation(picks)].to(exam.layout)

    return Source(draw, 60 + exam.row_cost)


@_once
def declared(exam: Exam) -> Source | None:
    """Samples from the chain's `sampler`."""
    chain, sampler = exam.chain, exam.chain.sampler if "sampler" in exam.declarations else None
    if isinstance(sampler, Chain):
        return _from_the_past(exam, sampler, "the sampler") if sampler.space == chain.space else None
    if sampler is None:
        return None
    program, blank = (
        Program(Chain(sampler, chain.space, chain.params)),
        exam.layout.store([chain.space.first()]),
    )
    cost = program.cost + exam.start_cost + exam.row_cost
    return Source(
        lambda count: exam.run(exam.some(blank, count), 1, program).to(exam.layout), cost, "the sampler"
    )


@_once
def coupled(exam: Exam) -> Source | None:
    """Samples of the chain's own stationary law, whatever its target says, by coupling from the past."""
    name, doubt = ("order", "the order") if exam.chain.order else ("bounding", "the bounding chain")
    return _from_the_past(exam, exam.chain, doubt) if name in exam.declarations else None


def best(exam: Exam) -> Source | None:
    """The source that rests on the least."""
    return direct(exam) or declared(exam) or coupled(exam)


def _from_the_past(exam: Exam, chain: Chain, doubt: str) -> Source | None:
    if (not exam.thorough and exam.work < MIN_WORK_TO_COUPLE) or (enclosed := enclosure(chain)) is None:
        return None
    sampler = PerfectSampler(exam.runner, chain, enclosed, PILOT_SHARE * exam.work)
    if sampler.length is None:
        return None
    return Source(lambda count: sampler.draw(count).to(exam.layout), sampler.cost, doubt)
