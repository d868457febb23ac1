"""Detailed balance: of the chain with its target, and of a proposal with equal weights, which is symmetry."""

from typing import Any

import numpy as np

from ...samplers.program import Program
from ...samplers.storage import Stored
from . import samples
from .comparison import compare
from .exam import Exam, equal, rows_of
from .findings import Finding
from .flows import Flows, listed_flows, paired_flows
from .questions import Pairs
from .significance import Clue, imbalance, judged, strongest

MIN_CROSSINGS = 100  # with fewer, a test that passes has shown nothing
LOOP_LENGTHS = 3, 4, 7, 16
NO_WAY_BACK = Finding("untested", "too few steps were seen to go between the same two states")


def check_reversibility(exam: Exam, work: float, level: float) -> Finding:
    """Whether the chain is reversible. That it is not is a problem only if it says that it is."""
    chain, source = exam.chain, samples.direct(exam)
    if chain.target is None:
        clue = _loops(exam, work)
    else:
        clue = _between_states(exam, exam.program, work, source, has_weights=True)
    if clue is None:
        return NO_WAY_BACK
    exam.measured["reversible"] = clue.p_value > level
    law = "any law" if chain.target is None else "its target"
    fault = f"the chain is declared reversible, but is not in detailed balance with {law}"
    if chain.reversible:
        return judged(clue, level, fault, "detailed balance held")
    return judged(
        clue,
        level,
        f"the chain is not reversible for {law}, which is no fault",
        "detailed balance held",
        "note",
    )


def check_proposal(exam: Exam, work: float, level: float) -> Finding:
    """Whether the proposal goes from x to y as often as from y to x."""
    proposal = exam.chain.proposal
    if proposal is None or proposal.space != exam.space:
        return Finding("proved", f"the proposal, {proposal}, is not on the chain's space, {exam.space}")
    # A symmetric proposal keeps the uniform law, but one with a rule of its own may not take every state.
    is_free = not callable(proposal.target) and proposal.support is None and proposal.start is None
    source = samples.Source(exam.uniform, exam.row_cost + 15 * exam.space.sites) if is_free else None
    clue = _between_states(exam, Program(proposal), work, source, has_weights=False)
    fault = f"the proposal, {proposal}, is not symmetric, so the filter needs a Hastings ratio"
    return (
        NO_WAY_BACK
        if clue is None
        else judged(clue, level, fault, "its moves were as likely as their reverses")
    )


def _between_states(
    exam: Exam, program: Program, work: float, source: samples.Source | None, has_weights: bool
) -> Clue | None:
    flows, turned = listed_flows(exam, program, work), None
    if flows is None:
        turned = source and _turned_around(exam, program, source, work / 2)
        flows = paired_flows(exam, program, work / 2 if turned else work)
    if flows is None or len(flows.tails) < MIN_CROSSINGS:
        return turned
    return strongest(turned, _crossings(exam, flows, flows.log_weights * has_weights))


def _crossings(exam: Exam, flows: Flows, weights: Any) -> Clue | None:
    """Thin the steps from the lighter state of each pair by the ratio of weights: then both ways are as likely."""
    size, tails, heads = len(flows.states), flows.tails, flows.heads
    kept = weights[tails] + exam.random.exponential(size=len(tails)) > weights[heads]
    tails, heads = tails[kept], heads[kept]
    if not len(tails):
        return None
    pairs, pair = np.unique(np.minimum(tails, heads) * size + np.maximum(tails, heads), return_inverse=True)
    is_up, pilot = tails < heads, len(tails) // 4
    up, down = (np.bincount(pair[way], minlength=len(pairs)) for way in (is_up, ~is_up))
    scaled = ", in proportion to their weights," if np.ptp(weights) else ""

    def one_pair(i: int) -> str:
        x, y = flows.states[pairs[i] // size], flows.states[pairs[i] % size]
        return f"{up[i]:,} steps{scaled} went from {exam.show(x)} to {exam.show_change(x, y)}, and {down[i]:,} back"

    # Many pairs together: each pointed uphill, or the way that the pilot mostly went, or that it was first seen.
    lean = np.bincount(pair[:pilot], 2.0 * is_up[:pilot] - 1, len(pairs))[pair[pilot:]]
    sign = np.where(is_up, 1, -1)
    ways = {
        "to the heavier state": np.round(weights[heads] - weights[tails], 9),
        "the way that a pilot run favoured": lean * sign[pilot:],
        "in one fixed direction": sign,
    }
    along, against = (np.array([np.sum(side * way > 0) for way in ways.values()]) for side in (1, -1))
    return strongest(
        imbalance(up, down, one_pair),
        imbalance(
            along,
            against,
            lambda i: (
                f"between {len(pairs):,} pairs of states, {along[i]:,} steps{scaled} went {list(ways)[i]}, "
                f"and {against[i]:,} back"
            ),
        ),
    )


def _turned_around(exam: Exam, program: Program, source: samples.Source, work: float) -> Clue | None:
    """From an exact sample, a reversible step is as likely as its reverse. This needs no move to recur."""
    is_deck = exam.space.counts is not None and exam.space.counts.max() == 1 == exam.space.counts.min()

    def draw(count: int) -> Pairs:
        before = source.draw(count)
        after = exam.run(before, 1, program).to(exam.layout)
        return Pairs(_relative(before, after), _relative(after, before)) if is_deck else Pairs(before, after)

    what = (
        "a step from an exact sample, as a permutation, and its inverse"
        if is_deck
        else "an exact sample and the next state"
    )
    each = source.cost + exam.start_cost + program.cost + 20 * is_deck * exam.space.sites
    return compare(exam, draw, work, each, what, exchangeable=True)


def _relative(origin: Stored, decks: Stored) -> Stored:
    """`decks` with each card renamed by its position in `origin`."""
    positions = rows_of(origin).argsort(1, kind="stable")
    return decks.layout.store(np.take_along_axis(positions, rows_of(decks), 1))


def _loops(exam: Exam, work: float) -> Clue | None:
    """Kolmogorov's criterion: a reversible chain goes round a loop as often one way as the other."""
    each = 4 * exam.start_cost + np.mean(LOOP_LENGTHS) * exam.program.cost
    found = 0

    def draw(count: int) -> Pairs:
        nonlocal found
        parts = []
        for length in LOOP_LENGTHS:
            paths = exam.paths([exam.varied(count)], [0, 1, length - 1, length])[:, :, 0]
            parts.append(paths.words[equal(paths[:, 0], paths[:, 3]) & ~equal(paths[:, 1], paths[:, 2])])
        loops = Stored(exam.layout, np.concatenate(parts))
        found += len(loops)
        return Pairs(loops[:, 1], loops[:, 2], (loops[:, 0],))

    clue = compare(exam, draw, work / 2, len(LOOP_LENGTHS) * each, "the first and the last stop on a loop")
    return clue if found >= MIN_CROSSINGS else None
