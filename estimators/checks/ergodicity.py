"""Whether the chain moves at all, and what keeps it from mixing.

On a space too large to list, the only signs are things that never change: a state, a site, or a count.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...samplers.storage import Stored
from . import samples
from .connectivity import check_connectivity
from .exam import Exam, doublings, equal, in_steps, joined, rows_of
from .findings import OVER_BUDGET, Finding

MIN_CHANGES = 40  # of a usual site, before one that never changed is thought stuck
MIN_MOVES = 200  # before a count is thought to follow a rule
MAX_SUSPECTS = 3
TRAP_DEPTH = 2  # a start that outweighs all states near it by this much, in logs, has a reason to stay
STEPS_A_CHOICE = 300


def check_move_rate(exam: Exam, work: float, level: float) -> Finding:
    """How often a step changes the state. A chain that never does is frozen."""
    source = samples.direct(exam)
    each = 2 * exam.start_cost + exam.program.cost + (source.cost if source else 0)
    if (count := min(2**18, exam.afford(work / 4, each, 2))) < 1:
        return OVER_BUDGET
    starts, steps = source.draw(count) if source else exam.varied(count), 0
    rate = exam.measured["move_rate"] = float(1 - equal(starts, exam.run(starts, 1)).mean())
    if not rate and (exam.support is None or len(exam.support) > 1):
        steps = _steps_without_a_move(exam, exam.pool, work / 2)
    if steps:
        where = exam.show(exam.pool[0]) + f" and {len(exam.pool) - 1:,} other states" * (len(exam.pool) > 1)
        return Finding("suspected", f"the chain is frozen: it never moved in {in_steps(steps)} from {where}")
    origin = "exact samples" if source else "varied states"
    return Finding("note", f"{100 * rate:.3g}% of {count:,} steps from {origin} changed the state")


def _steps_without_a_move(exam: Exam, states: Stored, work: float) -> int:
    """How many steps were taken from `states`, if no run was ever seen elsewhere; else 0."""
    times = doublings(min(work / 64, 256 * exam.start_cost) / exam.program.cost)
    count = max(
        1, exam.afford(work, times[-1] * exam.program.cost + len(times) * exam.start_cost, len(times))
    )
    starts = states[np.arange(count) % len(states)]
    return int(count * times[-1]) * bool(equal(exam.paths([starts], times)[:, :, 0], starts[:, None]).all())


def check_ergodicity(exam: Exam, work: float, level: float) -> Finding:
    """Prove the chain irreducible and aperiodic, or look for a reason why it is not."""
    if exam.chain.obstacle:
        return Finding("proved", f"the chain never mixes: {exam.chain.obstacle}")
    if exam.support is not None and (finding := check_connectivity(exam, exam.support, work)):
        return finding
    each = 3 * exam.row_cost + 4 * exam.space.sites + 2 * exam.start_cost
    times = doublings(max(4 * exam.space.sites, 64))
    times = times[[0, 0, len(times) // 2, -1]] | 1
    count = exam.afford(work / 3, each + times.mean() * exam.program.cost + _count_cost(exam), 4)
    if count < MIN_MOVES:
        return OVER_BUDGET
    starts = joined(
        [exam.varied(count // 2), exam.some(exam.support.states if exam.support else exam.pool, count // 2)]
    )
    starts = starts[exam.random.permutation(len(starts))]
    ends, steps = exam.run_mixed(starts, times)
    before, after = rows_of(starts), rows_of(ends)
    changes = (before != after).sum(0)
    finding = (
        _stuck_site(exam, changes, times, work / 3)
        or _rule(exam, before, after, steps)
        or _stuck_start(exam, work / 4)
    )
    holds = "a step was seen to hold, which rules out a period; " * bool(
        equal(starts, ends)[steps == 1].any()
    )
    sought = "no stuck start, stuck site or conserved count was found"
    return finding or Finding("note", f"the states are too many to prove it irreducible; {holds}{sought}")


def _stuck_site(exam: Exam, changes: NDArray[np.int64], times: Any, work: float) -> Finding | None:
    """A site that never changed, not even between two states of the support that differ just there."""
    if not changes.any() or np.median(changes[changes > 0]) < MIN_CHANGES:
        return None
    stuck, work = np.flatnonzero(changes == 0), work / MAX_SUSPECTS
    for site in exam.random.permutation(stuck)[:MAX_SUSPECTS]:
        tries = max(1, exam.afford(work / 4, 2 * exam.row_cost + exam.weigh_cost, 4))
        variants = exam.nearby(originals := exam.varied(tries), site=site)
        differs = exam.inside(variants) & (rows_of(variants)[:, site] != rows_of(originals)[:, site])
        if not differs.any():
            continue  # the target may allow it no other value
        both, total = joined([originals[differs], variants[differs]]), 0
        for time in times[0], times[-1]:
            count = max(
                1, exam.afford(work / 3, 2 * exam.row_cost + exam.start_cost + time * exam.program.cost, 2)
            )
            starts, total = exam.some(both, count), total + count * time
            if (rows_of(starts)[:, site] != rows_of(exam.run(starts, time))[:, site]).any():
                break
        else:
            others = f" ({len(stuck) - 1:,} more were not seen to change)" * (len(stuck) > 1)
            return Finding(
                "suspected",
                f"the chain is reducible: {exam.site(site)} never changed in over {in_steps(total)}, though the "
                f"support has other values there and a usual site changed in {np.median(changes[changes > 0]):,.0f} runs{others}",
            )
    return None


def _is_deck(exam: Exam) -> bool:
    return exam.space.counts is not None and bool((exam.space.counts == 1).all())


def _count_cost(exam: Exam) -> float:
    return 16 * exam.space.sites * exam.space.sites.bit_length() * _is_deck(exam)


def _count(exam: Exam, rows: NDArray[Any]) -> tuple[str, NDArray[np.int64]]:
    """A whole number that a faulty step often changes by a rule: the cycles of a deck, else the sum of x."""
    if not _is_deck(exam):
        return "the sum of x", rows.sum(1, np.int64)
    cards = np.arange(rows.size)
    least, ahead = cards, (rows + cards[:: rows.shape[1], None]).ravel()
    for _ in range(rows.shape[1].bit_length()):  # pointer doubling finds the least card of each cycle
        least, ahead = np.minimum(least, least[ahead]), ahead[ahead]
    return "the number of cycles of the deck", (least == cards).reshape(rows.shape).sum(1)


def _rule(exam: Exam, before: NDArray[Any], after: NDArray[Any], steps: NDArray[np.int64]) -> Finding | None:
    """A count that every step changes by the same amount, modulo some number."""
    (name, first), last = _count(exam, before), _count(exam, after)[1]
    if (before != after).any(1).sum() < MIN_MOVES:
        return None
    shift = int((last - first)[steps == 1][0])
    modulus = int(np.gcd.reduce(last - first - shift * steps))
    shift, runs = (
        shift % modulus if modulus else shift,
        f"in {len(steps):,} runs of up to {in_steps(steps.max())}",
    )
    if modulus > 1 and shift:
        period = modulus // np.gcd(shift, modulus)
        return Finding(
            "suspected",
            f"the chain is periodic, with a period that {period} divides, and lazy(chain) is not: {runs}, every "
            f"step changed {name} by {shift} modulo {modulus}",
        )
    if modulus == 1 or shift:
        return None
    near = exam.nearby(exam.pool)
    states = joined([exam.pool, near[exam.inside(near)]] if exam.takes_any_state else [exam.pool])
    values = _count(exam, rows_of(states))[1]
    for j in np.flatnonzero((values - values[0]) % modulus if modulus else values - values[0])[:1]:
        return Finding(
            "suspected",
            f"the chain is reducible: {runs}, {name} never changed{f' modulo {modulus}' * bool(modulus)}, but it is "
            f"{values[0]} at {exam.show(states[0])} and {values[j]} at {exam.show_change(states[0], states[j])}",
        )
    return None


def _stuck_start(exam: Exam, work: float) -> Finding | None:
    """A named start that is never left, though its weight gives no reason for that."""
    starts = exam.named[: MAX_SUSPECTS + 1] if len(exam.pool) > 1 else exam.named[:0]
    for j in range(len(starts)):
        steps = _steps_without_a_move(exam, starts[[j]], work / 2 / len(starts))
        if steps < STEPS_A_CHOICE * exam.space.sites * min(exam.space.values, 64):
            continue
        tries = exam.afford(work / 2 / len(starts), exam.row_cost + exam.weigh_cost + 100, 2)
        near = exam.nearby(exam.some(starts[[j]], 1 + min(tries, 16 * exam.space.sites)))
        weights = exam.weigh(near[exam.inside(near) & ~equal(near, starts[j])])
        if not len(weights) or weights.max() > exam.weigh(starts[[j]])[0] - TRAP_DEPTH:
            text = f"it never left {exam.show(starts[j])} in {in_steps(steps)}, though it moves elsewhere"
            return Finding("suspected", f"the chain is reducible, with a frozen state: {text}")
    return None
