"""Irreducibility and period on a listed support. A step that was seen exists, so both can be proved."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...samplers.graphs import Graph
from ...samplers.support import Support
from .exam import Exam, LeftSupport, in_steps
from .findings import Finding

MIN_STEPS_A_STATE = 64
FIRST_ROUND = 2**12
MAX_ROUND = 2**22
STEP_WORK = 60
SORTING_WORK = 120  # of a step that has to be kept, as all do until one is seen to hold
STEPS_TO_CALL_TRANSIENT = 10**4  # from each state of the one closed class


class _Classes(NamedTuple):
    """The communicating class of each state, and the classes that no step was seen to leave."""

    of: NDArray[np.int32]
    closed: NDArray[np.int32]

    @classmethod
    def seen_in(cls, graph: Graph, both_ways: bool) -> "_Classes":
        if both_ways:
            graph = Graph.from_edges(graph.labels, graph.tails, graph.heads)
        of = graph.components()
        tails = of[graph.tails]
        return cls(of, np.setdiff1d(of, tails[tails != of[graph.heads]]))

    def members(self, count: int, random: np.random.Generator) -> NDArray[np.int64]:
        """States of the closed classes, each class as likely as another."""
        sizes, chosen = np.bincount(self.of), random.choice(self.closed, count)
        return self.of.argsort(kind="stable")[
            (sizes.cumsum() - sizes)[chosen] + random.integers(sizes[chosen])
        ]


def check_connectivity(exam: Exam, support: Support, work: float) -> Finding | None:
    """Gather steps in growing rounds until they connect the support. None if that is left undecided.

    A stationary target has no transient states, so then a step that was seen one way can be undone. That matters
    in a cold chain, whose uphill steps are too rare to see.
    """
    size, each = len(support), STEP_WORK + exam.start_cost + exam.program.cost
    if work < MIN_STEPS_A_STATE * size * (each + SORTING_WORK):
        return None
    everyone, has_target, random = np.arange(size), exam.chain.target is not None, exam.random
    graph, heads = Graph.from_edges(range(size), everyone[:0], everyone[:0], directed=True), everyone
    strong = classes = _Classes(everyone.astype(np.int32), everyone.astype(np.int32))
    tried, holds, count, total, last_merge, period = (
        np.zeros(size, np.int64),
        np.zeros(size, bool),
        FIRST_ROUND + 2 * size,
        0,
        0,
        0,
    )
    while work > 0:
        # Every state alike; the closed classes, to find a way out; and the last ends, which favours hubs.
        tails = np.concatenate(
            [
                np.resize(everyone, count),
                classes.members(count // 2, random),
                random.choice(heads, count // 2),
            ]
        )
        heads = exam.step_from(support.states, tails, lambda ends, _: support.find(ends))
        for tail in tails[heads < 0][:1]:
            raise LeftSupport(
                f"the chain leaves the support: a step from {exam.show(support.states[tail])} did"
            )
        tried += np.bincount(tails, minlength=size)
        holds[tails[tails == heads]] = True
        is_new = strong.of[tails] != strong.of[heads] if holds.any() else slice(None)
        ends = np.concatenate([graph.tails, tails[is_new]]), np.concatenate([graph.heads, heads[is_new]])
        graph, before = (
            Graph.from_edges(graph.labels, *ends, directed=True),
            (classes.of.max(), len(classes.closed)),
        )
        strong = _Classes.seen_in(graph, False)
        classes = _Classes.seen_in(graph, True) if has_target and strong.of.any() else strong
        total, work = total + len(tails), work - len(tails) * each - (len(ends[0]) + size) * SORTING_WORK
        last_merge = total if (classes.of.max(), len(classes.closed)) != before else last_merge
        if not classes.of.any():
            period = 1 if holds.any() else 0 if strong.of.any() else graph.period()
            if period == 1:
                given = ", given that the target is stationary" if strong.of.any() else ""
                text = f"the steps that were seen prove it irreducible and aperiodic on all {size:,} states{given}"
                return Finding("passed", text)
        count = int(max(size, min(2 * count, MAX_ROUND, work / (2 * each))))
    if period > 1:
        text = f"in {in_steps(total)} from all {size:,} states, every way back to a state took a multiple of {period}"
        return Finding(
            "suspected", f"the chain is periodic, with period {period}, and lazy(chain) is not: {text}"
        )
    return _reducible(exam, support, classes, tried) if classes.of.any() and 2 * last_merge <= total else None


def _reducible(exam: Exam, support: Support, classes: _Classes, tried: NDArray[np.int64]) -> Finding:
    smallest = classes.closed[np.bincount(classes.of)[classes.closed].argmin()]
    is_in = classes.of == smallest
    apart = ~is_in & np.isin(classes.of, classes.closed) if len(classes.closed) > 1 else ~is_in
    here, there = (exam.show(support.states[part.argmax()]) for part in (is_in, apart))
    mass = (
        "" if support.probabilities is None else f" ({support.probabilities[is_in].sum():.3g} of the target)"
    )
    evidence = (
        f"from {here} it reached only {is_in.sum():,} of the {len(support):,} states{mass}, and never {there}, "
        f"in at least {in_steps(tried[is_in].min())} from each of those"
    )
    if len(classes.closed) > 1:
        return Finding(
            "suspected", f"the chain is reducible, with {len(classes.closed):,} closed classes: {evidence}"
        )
    if tried[is_in].min() >= STEPS_TO_CALL_TRANSIENT:
        return Finding("suspected", f"the chain is reducible, with transient states: {evidence}")
    return Finding(
        "note", f"every state leads to one class, but some are transient or rarely entered: {evidence}"
    )
