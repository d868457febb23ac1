"""Which tests apply to a chain, and running them in turn with one error level and one budget."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from ...samplers.chain import Chain
from ...samplers.errors import CompileError, StepError
from ...samplers.meeting import enclosure
from ...samplers.program import Program
from . import samples
from .balance import check_proposal, check_reversibility
from .couplings import check_bounding, check_coupling, check_order
from .ergodicity import check_ergodicity, check_move_rate
from .exam import Exam, LeftSupport
from .findings import Finding
from .memory import check_memory
from .sampler import check_sampler
from .stationarity import check_stationarity
from .stationary_time import check_stationary_time
from .statistics import check_law, check_sufficiency
from .support import check_moves, check_named_starts, check_support
from .symmetry import check_symmetry
from .weights import check_weights

POOL_COST = 0.1  # the share of the work that the tests have in common


class Test(NamedTuple):
    """`run(exam, work, level)` tests the `topic`, with work in proportion to `share`."""

    topic: str
    run: Callable[[Exam, float, float], Finding]
    share: float = 1.0
    is_basic: bool = False  # if it fails, the chain is not one that the other tests make sense of


def planned(exam: Exam) -> list[Test]:
    """The tests that every chain gets, and those of its `declarations`."""
    chain, declarations, tests = exam.chain, exam.declarations, []
    if chain.work is not None:
        tests.append(Test("scratch" if chain.cache is None else "cache", check_memory, 0.5, is_basic=True))
    if exam.thorough or callable(chain.target) or exam.is_allowed is not None:
        tests.append(Test("moves", check_moves, 0.4, is_basic=True))
    if chain.proposal is not None:
        tests.append(Test("proposal", check_proposal))
    tests += _of_declarations(exam)
    if exam.thorough or chain.target is not None:
        tests.append(Test("stationarity", check_stationarity, 3))
    if callable(chain.target) and exam.support is None and chain.sampler is None:
        is_coupled = exam.work >= samples.MIN_WORK_TO_COUPLE and {"order", "bounding"} & set(declarations)
        tests += [Test("weights", check_weights, 6)] if exam.thorough or is_coupled else []
    if exam.thorough or "reversible" in declarations:
        tests.append(Test("reversibility", check_reversibility))
    if exam.thorough:
        tests += [Test("move rate", check_move_rate, 0.3), Test("ergodicity", check_ergodicity, 2)]
    return tests


def _of_declarations(exam: Exam) -> Iterator[Test]:
    chain, declarations, time = exam.chain, exam.declarations, exam.chain.stationary_time
    if chain.support is not None and "support" in declarations:
        yield Test("support", check_support, 0.3)
    if chain.worst_starts and exam.thorough:
        yield Test("worst starts", check_named_starts, 0)
    if chain.order is not None and "order" in declarations:
        yield Test("order", partial(check_order, order=chain.order), 0.7)
    if chain.bounding is not None and "bounding" in declarations:
        yield Test("bounding chain", partial(check_bounding, bounding=chain.bounding))
    if chain.coupling is not None and "coupling" in declarations:
        yield Test("coupling", check_coupling, 1.5)
    if chain.sampler is not None and "sampler" in declarations:
        if (
            isinstance(chain.sampler, Chain)
            and chain.sampler.space == chain.space
            and enclosure(chain.sampler)
        ):
            yield Test("sampler's chain", partial(_check_inner, inner=chain.sampler))
        yield Test("sampler", check_sampler, 2)
    for statistic in chain.statistics if "statistics" in declarations else ():
        if statistic.law is not None:
            yield Test(f"law of {statistic.name}", partial(check_law, statistic=statistic), 0.7)
        if len(statistic.sufficient_from):
            yield Test(
                f"sufficiency of {statistic.name}", partial(check_sufficiency, statistic=statistic), 1.5
            )
    if chain.same_from_every_start and "same_from_every_start" in declarations:
        yield Test("symmetry of starts", check_symmetry, 0.7)
    if time is not None and "stationary_time" in declarations:
        yield Test("stationary time", partial(check_stationary_time, time=time))


def _check_inner(exam: Exam, work: float, level: float, inner: Chain) -> Finding:
    """Test all that coupling `inner` from the past rests on."""
    own = Exam(
        Program(inner), None, exam.runner, work, ["order" if inner.order else "bounding"], thorough=False
    )
    for finding in examine(own, planned(own), level):
        if finding.is_problem:
            return finding._replace(text=f"in the sampler, {inner}, {finding.text}")
    return Finding("passed", f"nothing was found against {inner}")


def examine(exam: Exam, tests: list[Test], level: float) -> Iterator[Finding]:
    """The finding of each test. The chance that any refutes a sound chain is at most `level`."""
    unit, halted = (1 - POOL_COST) * exam.work / (sum(test.share for test in tests) or 1), None
    for test in tests:
        try:
            if halted is None and not len(exam.pool):
                halted = "no state of the support is known, so declare a `start`"
            finding = (
                Finding("untested", halted)
                if halted
                else test.run(exam, unit * test.share, level / len(tests))
            )
            is_basic = test.is_basic
        except (LeftSupport, StepError) as error:
            if isinstance(error, CompileError) or (isinstance(error, StepError) and not exam.thorough):
                raise
            finding, is_basic = Finding("proved", _first_lines(error)), True
        if finding.is_problem and is_basic:
            halted = "the problem above has to be mended first"
        yield finding._replace(topic=test.topic)


def _first_lines(error: Exception) -> str:
    """The error as one clause, without its advice about `replay`."""
    lines = [line.strip() for line in str(error).splitlines() if "replay()" not in line]
    return "a function of the chain, " * isinstance(error, StepError) + "; ".join(lines).replace(
        " failed", ", failed", 1
    )
