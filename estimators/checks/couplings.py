"""The declarations behind upper bounds by coupling: an order, a bounding chain, a pairwise coupling."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...samplers.declarations import Bounding, Order
from ...samplers.evaluation import Evaluator
from ...samplers.program import Program
from ...samplers.spaces import Space
from ...samplers.storage import Layout, Stored
from .comparison import compare, pair_cost
from .exam import Exam, doublings, equal, in_steps, joined, rows_of
from .findings import OVER_BUDGET, Finding
from .questions import Pairs
from .significance import judged, strongest

MAX_ORIGINS = 32  # few, so that the same move recurs
LOOKS = 10  # about how often a run is looked at

Relation = Callable[[Stored, Stored], NDArray[np.bool_]]


def _below(exam: Exam, order: Order) -> Relation:
    """The function that tells where x ≤ y, for two lists of states."""
    below, sites = order.below, exam.space.sites
    if below is None:
        rises, falls = order.top > order.bottom, order.top < order.bottom

        def site_by_site(lower: Stored, upper: Stored) -> NDArray[np.bool_]:
            x, y = rows_of(lower), rows_of(upper)
            return ((x == y) | np.where(x < y, rises, falls)).all(-1)

        return site_by_site

    def side_by_side(both: Any, params: Any) -> bool:
        half = len(both) // 2
        return below(both[:half], both[half:], params)

    layout = Layout.compact(Space(np.full(2 * sites, exam.space.values), None, "two states"))
    evaluate = Evaluator(side_by_side, exam.chain.params, layout)
    return lambda lower, upper: (
        evaluate(layout.store(np.concatenate([rows_of(lower), rows_of(upper)], -1))) > 0
    )


def _looks(exam: Exam, program: Program, work: float, look: float) -> tuple[NDArray[np.int64], int]:
    """The times at which to look at runs of `program`, at the work `look` each, and how many runs to make."""
    times = doublings(min(LOOKS * look, work / 8) / program.cost)
    each = len(times) * look + times[-1] * program.cost
    return times, exam.afford(work, each, 2 * len(times) + 2)


def check_order(exam: Exam, work: float, level: float, order: Order) -> Finding:
    """Every state lies between the ends, and two states in order stay so on the same random numbers."""
    below, program = _below(exam, order), Program(exam.chain, 2)
    look = 2 * exam.row_cost + 2 * exam.space.sites + exam.cost_of(order.below)
    times, count = _looks(exam, program, 0.7 * work, look + 2 * exam.start_cost)
    if count < 3:
        return OVER_BUDGET
    states = exam.varied(count // 3) if exam.support is None else exam.some(exam.support.states, count // 3)
    states = joined([exam.pool[:count], states])[: max(count // 3, min(count, len(exam.pool)))]
    top, bottom = (exam.some(exam.layout.store([end]), len(states)) for end in (order.top, order.bottom))
    for j in np.flatnonzero(~(below(bottom, states) & below(states, top)))[:1]:
        return Finding(
            "proved", f"the order does not have {exam.show(states[j])} between its bottom and its top"
        )
    near = exam.nearby(states)
    is_other, is_up, is_down = (
        exam.inside(near) & ~equal(states, near),
        below(states, near),
        below(near, states),
    )
    for j in np.flatnonzero(is_other & is_up & is_down)[:1]:
        x, y = exam.show(states[j]), exam.show_change(states[j], near[j])
        return Finding("proved", f"`below` is not an order: it puts each of {x} and {y} below the other")
    is_up, is_down = is_up & is_other, is_down & is_other
    lower = joined([states[is_up], near[is_down], bottom, states])
    upper = joined([near[is_up], states[is_down], states, top])
    paths = exam.paths([lower, upper], [0, *times], program)
    for t, j in np.argwhere(~below(paths[:, :, 0], paths[:, :, 1]).T)[:1]:
        (x, y), (u, v) = ((paths[j, when, 0], paths[j, when, 1]) for when in (t - 1, t))
        return Finding(
            "proved",
            f"the step is not monotone: {exam.show(x)} is below {exam.show_change(x, y)}, but "
            f"{in_steps(np.diff([0, *times])[t - 1])} on the same random numbers took the first to "
            f"{exam.show_change(x, u)} and the second to {exam.show_change(y, v)}",
        )
    return Finding("passed", f"{len(lower):,} pairs of states stayed in order for {in_steps(times[-1])}")


class _Undetermined(Exception):
    pass


def check_bounding(exam: Exam, work: float, level: float, bounding: Bounding) -> Finding:
    """The set of all states keeps hold of every single one, and a single one moves as the chain does."""
    program, sets = Program(bounding.chain, 2), bounding.chain
    look = 4 * exam.row_cost + 12 * exam.space.sites
    times, count = _looks(exam, program, work / 2, look)
    if count < 1:
        return OVER_BUDGET

    def encoded(states: Stored) -> Stored:
        return program.layout.store(bounding.encode(states.unpack()))

    everything = program.layout.store([sets.default_start])[np.zeros(count, np.int64)]
    starts, times = exam.varied(count), np.append(0, times)
    rows = bounding.decode(exam.paths([everything, encoded(starts)], times, program).unpack())
    for j in np.flatnonzero((rows[:, 0, 1] != starts.unpack()).any(-1))[:1]:
        return Finding(
            "proved", f"the bounding chain's `decode` does not undo its `encode` of {exam.show(starts[j])}"
        )
    for t, j, i in np.argwhere(((rows[:, :, 0] >= 0) & (rows[:, :, 0] != rows[:, :, 1])).swapaxes(0, 1))[:1]:
        return Finding(
            "proved",
            f"the bounding chain loses a state: after {in_steps(times[t])} it says that {exam.site(i)} is "
            f"{rows[j, t, 0, i]} from every start, but on the same random numbers it is {rows[j, t, 1, i]} from "
            f"{exam.show(starts[j])}",
        )
    origins = exam.varied(MAX_ORIGINS)

    def follow(starts: list[Stored], steps: int) -> Stored:
        ends = exam.paths([encoded(starts[0])] * 2, [steps], program)[:, 0, 0]
        rows = bounding.decode(ends.unpack())
        for j in np.flatnonzero(((rows < 0) | (rows >= exam.space.sizes)).any(-1))[:1]:
            raise _Undetermined(
                f"from {exam.show(starts[0][j])} alone it is at no one state after {in_steps(steps)}"
            )
        return exam.layout.store(rows)

    fault = "from a single state, the bounding chain does not move as the chain does"
    try:
        clue = _moves_alike(exam, [origins], follow, program.cost, look, work / 2, "the bounding chain")
    except _Undetermined as error:
        return Finding("proved", f"{fault}: {error}")
    return judged(clue, level, fault, "it held every state that it was run beside, and moves as the chain")


def check_coupling(exam: Exam, work: float, level: float) -> Finding:
    """Each of the two copies moves as the chain does, whether the other is far, near or equal."""
    program, first = Program(exam.chain, coupling=exam.chain.coupling), exam.varied(MAX_ORIGINS)
    near = exam.nearby(first)
    kind = np.arange(MAX_ORIGINS) % 8
    second = exam.varied(MAX_ORIGINS)
    is_near = (kind >= 4) & exam.inside(near)
    second.words[is_near], second.words[kind == 0] = near.words[is_near], first.words[kind == 0]

    def clue(copy: int) -> Any:
        def follow(starts: list[Stored], steps: int) -> Stored:
            return exam.paths(starts[:: 1 - 2 * copy], [steps], program)[:, 0, copy].to(exam.layout)

        origins = [first, second][:: 1 - 2 * copy]
        return _moves_alike(
            exam, origins, follow, program.cost, 3 * exam.row_cost, work / 2, f"the coupling's {'xy'[copy]}"
        )

    fault = "a copy in the coupling does not move as the chain does"
    return judged(strongest(clue(0), clue(1)), level, fault, "both copies moved as the chain does")


def _moves_alike(
    exam: Exam,
    origins: list[Stored],
    follow: Callable[[list[Stored], int], Stored],
    step_cost: float,
    each: float,
    work: float,
    name: str,
) -> Any:
    """Compare the chain from `origins[0]` with `follow(origins, steps)`, after one step and after many."""
    step_cost += exam.program.cost
    longest = int(max(2, min(2 * exam.space.sites + 4, pair_cost(exam) / step_cost)))

    def clue(steps: int) -> Any:
        def draw(count: int) -> Pairs:
            picks = exam.random.integers(MAX_ORIGINS, size=count)
            starts = [part[picks] for part in origins]
            return Pairs(exam.run(starts[0], steps), follow(starts, steps), tuple(starts))

        cost = each + 3 * exam.start_cost + 2 * len(origins) * exam.row_cost + steps * step_cost
        return compare(exam, draw, work / 2, cost, f"the chain and {name}, {in_steps(steps)} from one start")

    return strongest(clue(1), clue(longest))
