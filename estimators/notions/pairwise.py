"""The largest distance between the laws from two starts, d̄(t)."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...samplers.chain import Chain
from ...samplers.starts import Fixed
from ..bounds.cells import Cells, histograms, state_cells
from ..bounds.methods import Methods
from ..bounds.probe import Times
from ..curves import tv_curve
from ..inquiry import Inquiry, distinct_times
from ..intervals import binomial_high, binomial_low, deviation
from ..results import Curve
from ..verification import verifying
from .effort import Demand, counting_rates, delegate
from .envelope import Envelope
from .settling import has_worst_curve, meeting_probes, why_unsettled

MAX_PAIRED_STATES = 2048
PAIRING_WORK = 1e10  # beyond this, the bounds through d are about as good
RUNS_A_STATE = 256  # from each start; the noise of a plug-in between two histograms is then about 0.035


def pairwise_curve(
    chain: Chain, times: ArrayLike, *, trajectories: int | None = None, check: bool = True, **options: Any
) -> Curve:
    """d̄(t), the largest total-variation distance between the laws from two starts, at each of `times`.

    It needs no target. Where the states are few, every pair is compared. Elsewhere d ≤ d̄ ≤ 2d, a likely pair
    and the declared couplings bound it, and there is no estimate. The keywords are those of `tv_curve`.
    """
    (distinct, places), demand = distinct_times(times), Demand(trajectories, options)
    with Inquiry(chain, **options) as inquiry:
        with verifying(inquiry, check):
            envelope = pairwise_limits(inquiry, distinct, inquiry.level, 0.9 * inquiry.left, demand)
        if (envelope.high == 1).all() and not has_worst_curve(inquiry):
            inquiry.note(why_unsettled(inquiry))
        return envelope.curve(places, inquiry.record("TV distance between the two furthest starts", ""))


def pairwise_limits(
    inquiry: Inquiry, times: Times, level: float, work: float, demand: Demand, wants_low: bool = True
) -> Envelope:
    """Limits for d̄ at the ascending `times`, of which each may be wrong with probability `level`."""
    envelope, limit, support = Envelope(times, 1.0), inquiry.spent + work, inquiry.support
    if support is not None and len(support) <= MAX_PAIRED_STATES and (cells := state_cells(inquiry)):
        size, fixed = len(cells), len(times) * len(cells) ** 2 * (3 + len(cells) / 2)
        each = size * counting_rates(inquiry, cells, times)[1]
        room = (work if demand.count else min(work, PAIRING_WORK)) - fixed
        count = demand.size(inquiry, each, room, RUNS_A_STATE * size) if fixed < work else 0
        if count >= (4 if demand.count else RUNS_A_STATE / 4) * size:
            _compare_all_pairs(inquiry, cells, envelope, count // 2, level)
            return envelope
    probes, starts = meeting_probes(inquiry), Methods(inquiry, None).known_starts
    questions: dict[str, dict[str, Any]] = {}
    if wants_low and len(starts) > 1:
        questions["two likely starts"] = {"start": starts[0], "against": starts[1]}
    if has_worst_curve(inquiry) or (wants_low and not questions):
        questions["d ≤ d̄ ≤ 2d"] = {}
    parts = len(probes) + len(questions)
    for done, probe in enumerate(probes):
        envelope.add_meetings(inquiry, probe, level / parts, (limit - inquiry.spent) / (parts - done), demand)
    for done, (name, question) in enumerate(questions.items(), len(probes)):
        share = (limit - inquiry.spent) / (parts - done) if demand.is_capped else None
        curve = delegate(
            inquiry, tv_curve, level / parts, share, times=times, trajectories=demand.count, **question
        )
        envelope.add(name, curve.trajectories, low=curve.low, high=None if question else 2 * curve.high)
    return envelope


def _compare_all_pairs(inquiry: Inquiry, cells: Cells, envelope: Envelope, half: int, level: float) -> None:
    """The plug-in of the truly furthest pair bounds it from above, so the pairs need no correction.

    For `low`, one half of the sample picks a pair and the cells that tell it apart; the other measures.
    """
    from scipy.spatial.distance import pdist

    size, times, count = len(cells), envelope.times, 2 * half
    if size == 1:
        envelope.add("a single state", 0, low=0, estimate=0, high=0)
        return
    inquiry.rely_on("support", "target")
    inquiry.spend(len(times) * size**3 / 2)
    starts, pairs = Fixed(inquiry.support.states, count), np.transpose(np.triu_indices(size, 1))  # pyright: ignore[reportOptionalMemberAccess]
    largest, chosen, ours, theirs = np.zeros((4, len(times)))
    for part, counts in histograms(inquiry, cells, starts, times, size * count, 2 * size, half):
        for t, found in zip(range(len(times))[part], counts, strict=True):
            learning, testing = found[::2], found[1::2]
            plug_in = pdist(learning + testing, "cityblock") / (2 * count)
            x, y = pairs[pair := pdist(learning, "cityblock").argmax()]
            largest[t], chosen[t] = plug_in.max(), plug_in[pair]
            ours[t], theirs[t] = testing[[x, y]].sum(1, where=learning[x] > learning[y])
    envelope.add(
        "histograms of every pair of starts",
        count,
        low=binomial_low(ours, half, level / 2) - binomial_high(theirs, half, level / 2),
        estimate=(chosen + (ours - theirs) / half) / 2,  # the first errs upward, and the second downward
        high=largest + deviation(level, count, count),
    )
