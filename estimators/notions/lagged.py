"""Diagnostics from lagged couplings (Biswas, Jacob and Vanetti 2019). They certify nothing."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...samplers.chain import Chain, Function
from ...samplers.meeting import copies_agree
from ...samplers.program import Program
from ...samplers.runner import Batch, Start
from ...samplers.spaces import whole_number
from ...samplers.storage import Stored
from ..bounds.methods import Methods
from ..bounds.probe import Times
from ..bounds.pursuit import grid
from ..inquiry import Inquiry, distinct_times
from ..results import ROWS_SHOWN, Result
from ..verification import verifying
from .effort import Demand

if TYPE_CHECKING:
    import pandas as pd

PILOT_PAIRS = 32
PATIENCE = 16  # times the pilot's longest meeting, after which a pair is given up
POINTS = 64
MAX_CHANCE_STATES = 2**16  # on a larger space, independent copies hardly meet
_TIMES_AT_ONCE = 256


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LaggedCoupling(Result):
    """Estimates, at each of `times`, of upper bounds on the distance to the stationary law.

    `tv` is for total variation, and `wasserstein` for the mean number of sites that differ. A rare run
    can carry these means, so they have no limits. They are NaN if a pair was cut off while still `unmet`.
    """

    times: NDArray[np.int64]
    tv: NDArray[np.float64]
    wasserstein: NDArray[np.float64]
    lag: int
    coupling: str
    trajectories: int
    unmet: int

    has_limits = False

    def columns(self) -> dict[str, NDArray[Any]]:
        """The columns of `to_frame`."""
        return {"time": self.times, "tv": self.tv, "wasserstein": self.wasserstein}

    def to_frame(self) -> pd.DataFrame:
        """A table with a row for each time."""
        import pandas as pd

        return pd.DataFrame(self.columns())

    def lines(self) -> list[str]:
        rows = [
            f"{self.times[i]:>10,} {self.tv[i]:>9.3f} {self.wasserstein[i]:>12.3f}"
            for i in grid(0, len(self.times) - 1, ROWS_SHOWN)
        ]
        return [
            f"{'time':>10} {'tv':>9} {'wasserstein':>12}",
            *rows,
            f"{self.trajectories:,} pairs at lag {self.lag:,}, coupled by {self.coupling}",
        ]


def lagged_coupling(
    chain: Chain,
    times: ArrayLike | None = None,
    *,
    lag: int | None = None,
    start: Any = "default",
    trajectories: int | None = None,
    check: bool = True,
    **options: Any,
) -> LaggedCoupling:
    """Diagnostics of the TV and the Hamming-Wasserstein distance from `start`. They bound nothing.

    One copy runs `lag` steps ahead of another, and then the two are coupled until they meet: by the declared
    coupling, on shared numbers or, failing those, by chance. A pilot chooses `lag` and `times` if they are
    left out. A well that no run leaves goes unseen, so use `tv_curve` for limits. The other keywords are the
    same as there.
    """
    asked, demand = None if times is None else distinct_times(times), Demand(trajectories, options)
    lag = None if lag is None else whole_number(lag, "lag")
    with Inquiry(chain, **options) as inquiry:
        methods = Methods(inquiry, "default" if start is None else start)
        inquiry.rely_on("coupling")
        with verifying(inquiry, check):
            pairs, length, has_met = _pairs_that_meet(inquiry, methods.start, lag)
            lag = lag or length
            distinct, places = asked or distinct_times(grid(0, length, POINTS))
            cap = PATIENCE * length if has_met else length
            each = pairs.work(lag, length, len(np.unique(distinct % lag)) * (1 + length // lag))
            count = demand.size(inquiry, each, inquiry.left / 2, 1000, 10**5) if has_met else 0
            inquiry.spend(count * each)
            sums, unmet = (
                pairs.follow(distinct, lag, cap, count) if count else (np.zeros((2, len(distinct))), 0)
            )
        tv, wasserstein = sums[:, places] / (count if count and not unmet else math.nan)
        if has_met and not count:
            inquiry.note("The budget allowed no pairs.")
        if unmet or not has_met:
            inquiry.note(
                f"Some pairs had not met after {cap:,} steps; declare a coupling, or raise the budget."
            )
        inquiry.note(
            "These are diagnostics: a rare run, or a well that no run leaves, can make them too small."
        )
        return LaggedCoupling(
            times=distinct[places],
            tv=np.minimum(tv, 1),
            wasserstein=np.minimum(wasserstein, chain.space.sites),
            lag=lag,
            coupling=pairs.method,
            trajectories=count,
            unmet=unmet,
            **inquiry.record("lagged-coupling diagnostics", methods.label),
        )


def _pairs_that_meet(inquiry: Inquiry, start: Start, lag: int | None) -> tuple[_Pairs, int, bool]:
    """The first coupling whose pilot meets, or else the last, and what its pilot found."""
    tried = []
    for method, coupling, share in _couplings(inquiry.chain):
        pairs = _Pairs(inquiry, Program(inquiry.chain, 2, coupling), start, method)
        tried.append((pairs, *pairs.pilot(lag, share * inquiry.left)))
        if tried[-1][-1]:
            break
    return tried[-1]


def _couplings(chain: Chain) -> list[tuple[str, Function | None, float]]:
    """The couplings to try in turn: each with its name, and the share of the budget for its pilot."""
    step = chain.step

    def independently(x: Any, y: Any, params: Any, rng: Any) -> None:
        have_met = True
        for i in range(len(x)):
            have_met &= x[i] == y[i]
        step(x, params, rng)
        if not have_met:
            step(y, params, rng)
        for i in range(len(x) if have_met else 0):
            y[i] = x[i]

    first = "the declared coupling" if chain.coupling else "shared numbers", chain.coupling
    # On shared numbers, two walkers on a ring keep their distance for ever.
    if chain.work is None and chain.space.at_most(MAX_CHANCE_STATES):
        return [(*first, 0.005), ("independent steps", independently, 0.1)]
    return [(*first, 0.1)]


def _lead(batch: Batch, lag: int) -> None:
    """Take the first copy `lag` steps ahead, and leave the second at its start."""
    start = batch.states.words[:, 1].copy()
    batch.run(lag).words[:, 1] = start


def _sites_apart(states: Stored) -> NDArray[np.int64]:
    """The Hamming distance between the copies, which lie along the last axis."""
    if states.layout.bits == 1:
        return np.bitwise_count(states.words[..., 0, 0] ^ states.words[..., 1, 0]).astype(np.int64)
    sites = states.unpack(np.uint8 if states.layout.bits <= 8 else np.int64)
    return (sites[..., 0, :] != sites[..., 1, :]).sum(-1)


@dataclass(frozen=True)
class _Pairs:
    inquiry: Inquiry
    program: Program
    start: Start
    method: str

    def work(self, lag: int, steps: float, looks: float) -> float:
        """Of one pair."""
        return 50 + (lag + steps) * self.program.cost + looks * (10 + 2 * self.program.chain.space.sites)

    def pilot(self, lag: int | None, budget: float) -> tuple[int, bool]:
        """A time by which a few pairs have all met or the budget ends, and whether they have.

        A lag that is left out grows with that time: the longer it is, the tighter the bounds.
        """
        inquiry, length = self.inquiry, max(8, self.program.chain.space.sites)
        limit = inquiry.spent + budget
        while (work := PILOT_PAIRS * self.work(lag or length, length, 1)) <= limit - inquiry.spent:

            def add(apart: NDArray[np.int64], batch: Batch, length: int = length) -> None:
                _lead(batch, lag or length)
                apart += np.count_nonzero(~copies_agree(batch.run(length)))

            inquiry.spend(work)
            if not inquiry.tally(self.program, (self.start,) * 2, PILOT_PAIRS, 2 * length, (1,), add)[0]:
                return length, True
            length *= 2
        return length // 2, False

    def follow(self, times: Times, lag: int, cap: int, count: int) -> tuple[NDArray[np.int64], int]:
        """The pairs and the sites apart, summed over t, t + lag, … for each t; and the pairs cut off."""
        phases, phase_of = np.unique(times % lag, return_inverse=True)
        last, most = cap // lag + 1, max(1, _TIMES_AT_ONCE // len(phases))

        def add(sums: NDArray[np.int64], batch: Batch) -> None:
            _lead(batch, lag)
            first = 0
            while len(batch) and first <= last:
                turns = np.arange(first, min(first + most, 2 * first + 1, last + 1))
                apart = np.zeros((2, len(turns) * len(phases)), np.int64)
                for index, states in batch.at(lag + (lag * turns[:, None] + phases).ravel()):
                    waiting = ~np.logical_or.accumulate(copies_agree(states), axis=0)
                    found = waiting.sum(1), _sites_apart(states).sum(1, where=waiting)
                    apart[:, index : index + len(states)] = found
                    batch.keep(waiting[-1])
                onward = apart.reshape(2, len(turns), -1)[:, ::-1].cumsum(1)[:, ::-1]
                turn = np.maximum(times // lag - first, 0)
                sums[:, :-1] += (turn < len(turns)) * onward[:, np.minimum(turn, len(turns) - 1), phase_of]
                first += len(turns)
            sums[0, -1] += len(batch)

        sums = self.inquiry.tally(self.program, (self.start,) * 2, count, lag + cap, (2, len(times) + 1), add)
        return sums[:, :-1], int(sums[0, -1])
