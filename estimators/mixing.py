"""The mixing time, bracketed by all the methods that apply."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..samplers.chain import Chain
from ..samplers.spaces import real_number, whole_number
from ..samplers.support import MAX_STATES
from .curves import curve_from, survey
from .evidence import Evidence
from .inquiry import Inquiry, probability
from .methods import Methods
from .probe import Probe, Reading
from .pursuit import REFINING_LEVEL, SEARCH_LEVEL, Pursuit, grid, is_tight
from .results import Curve, MixingTime
from .verification import verifying

MAX_STEPS = 2**53
CURVE_POINTS = 64
CURVE_WORK = 1e9
STEPPING_STONE = 0.05  # the distance through which a smaller one is approached
MEETING_PATIENCE = 50  # a coupling that has not met in this many times the lower end is given up


def mixing_time(
    chain: Chain,
    eps: float = 0.25,
    *,
    start: Any = None,
    rtol: float = 0.05,
    max_steps: int | None = None,
    of: Any = None,
    confidence_level: float = 0.95,
    budget: float | None = None,
    max_states: int = MAX_STATES,
    check: bool = True,
    rng: Any = None,
    threads: int | None = None,
    progress: bool | None = None,
    executor: Any = None,
) -> MixingTime:
    """The first time at which the distance to the target is at most `eps`, with an interval that holds.

    `start` is a state, a label, a `Distribution` or "default"; left out, it is the worst start. The interval
    is refined until high ≤ (1 + `rtol`) low, or the `budget` is spent: 6e10 units of work by default, each
    about a nanosecond of one core. `max_steps` caps the horizon. Supports of up to `max_states` are counted
    state by state. With `of`, a function of `(x, params)`, only that feature is watched, which gives no
    `high`. Unless `check` is false, the target and the declarations that are used are tested, and `Refuted`
    is raised if one fails. An `executor` runs shards of the trajectories; the answer stays the same.
    """
    (result,) = mixing_times(
        chain,
        [probability(eps, "eps")],
        start=start,
        rtol=rtol,
        max_steps=max_steps,
        of=of,
        check=check,
        **{"confidence_level": confidence_level, "budget": budget, "max_states": max_states},
        **{"rng": rng, "threads": threads, "progress": progress, "executor": executor},
    )
    return result


def mixing_times(
    chain: Chain,
    eps: Iterable[float],
    *,
    start: Any = None,
    rtol: float = 0.05,
    max_steps: int | None = None,
    of: Any = None,
    check: bool = True,
    **options: Any,
) -> list[MixingTime]:
    """`mixing_time` for each of several `eps`, from one run and one budget. The keywords are the same."""
    levels = [probability(value, "eps") for value in eps]
    if not levels:
        raise ValueError("eps must hold at least one distance")
    rtol = real_number(rtol, "rtol", least=0)
    max_steps = MAX_STEPS if max_steps is None else whole_number(max_steps, "max_steps", least=0)
    with Inquiry(chain, **options) as inquiry:
        methods = Methods(inquiry, start, of=of, slack=min(levels) / 500)
        bracketing = _Bracketing(methods, rtol, max_steps)
        with verifying(inquiry, check):
            for done, level in enumerate(distinct := sorted(set(levels), reverse=True)):
                bracketing.bracket(level, 0.85 * inquiry.left / (len(distinct) - done))
            readings = bracketing.survey(min(levels))
        return [bracketing.result(level, readings) for level in levels]


class _Bracketing:
    """Shares a budget among the methods, the most telling first, and reads the answer off the evidence."""

    def __init__(self, methods: Methods, rtol: float, max_steps: int) -> None:
        self.methods, self.inquiry, self.rtol, self.max_steps = methods, methods.inquiry, rtol, max_steps
        self.evidence = Evidence(self.inquiry)
        self.pursuits: list[Pursuit] = []
        self._probes: dict[str, list[Probe]] = {}

    def _pursue(self, kind: str, eps: float) -> list[Pursuit]:
        if kind not in self._probes:
            self._probes[kind] = getattr(self.methods, kind)()
        pursuits = [
            Pursuit(self.evidence, probe, eps, self.rtol, self.max_steps) for probe in self._probes[kind]
        ]
        for probe in self._probes[kind]:
            if self.methods.feature is not None:  # its distance may rise again
                probe.only("low")  # pyright: ignore[reportAttributeAccessIssue]
            if probe.pool:
                probe.pool.racing = None
        self.pursuits += pursuits
        return pursuits

    def _ends(self, eps: float) -> tuple[int, float]:
        return self.evidence.earliest(eps)[0], self.evidence.latest(eps)[0]

    def bracket(self, eps: float, work: float) -> None:
        """Gather evidence on t_mix(eps)."""
        limit = self.inquiry.spent + work
        if eps >= STEPPING_STONE / 2:
            self._close_in(eps, work)
            return
        self._close_in(STEPPING_STONE, work / 4)
        if self._ends(STEPPING_STONE)[0] <= self.max_steps:
            self._close_in(eps, (limit - self.inquiry.spent) * 0.7)
        if self._ends(eps)[1] > 2 * self._ends(eps)[0] and self.methods.feature is None:
            self._extend(eps, limit - self.inquiry.spent)

    def _close_in(self, eps: float, work: float) -> None:
        limit = self.inquiry.spent + work

        def left() -> float:
            return max(0, limit - self.inquiry.spent)

        counting = self._pursue("histograms", eps)
        for pursuit in counting:
            pursuit.search(left() * (0.7 if pursuit.probe.is_full else 0.3))
            is_alone = pursuit.probe.covers and pursuit.probe.bounds_below
            pursuit.refine(left() * (1 if is_alone else 0.8 if pursuit.probe.is_full else 0.2))
        if any(pursuit.obstacle for pursuit in counting) or self._is_done(eps):
            return
        if not any(pursuit.probe.is_full and pursuit.centre is not None for pursuit in counting):
            self._compete(self._pursue("witnesses", eps), 0.6 * left(), math.inf)
        is_covered = (
            any(pursuit.probe.covers for pursuit in counting)
            and self._ends(eps)[1] < 1.5 * self._ends(eps)[0] + 2
        )
        if not (
            is_covered or self._is_done(eps) or self.methods.feature or any(p.obstacle for p in self.pursuits)
        ):
            farthest = MEETING_PATIENCE * max(self._ends(eps)[0], self.inquiry.chain.space.sites)
            self._compete(self._pursue("couplings", eps), left(), farthest)

    def _is_done(self, eps: float) -> bool:
        low, high = self._ends(eps)
        return is_tight(low, high, self.rtol) or low > self.max_steps

    def _compete(self, pursuits: list[Pursuit], work: float, farthest: float) -> None:
        """Let each of some one-sided methods find its crossing, then refine them, the most promising first."""
        limit = self.inquiry.spent + work
        for done, pursuit in enumerate(pursuits):
            pursuit.search((limit - self.inquiry.spent) / (1 + len(pursuits) - done), farthest)
            if pursuit.probe.bounds_below and pursuit.centre is None and pursuit.reading is not None:
                break  # it still tells the laws apart as far out as the budget goes
        tried = [pursuit for pursuit in pursuits if pursuit.reading is not None]
        tried.sort(
            key=lambda p: (
                p.centre is None and p.probe.bounds_above,
                (p.centre or p.horizon) * (-1) ** p.probe.bounds_below,
            )
        )
        for done, pursuit in enumerate(tried):
            pursuit.refine((limit - self.inquiry.spent) * (0.75 if done < len(tried) - 1 else 1))

    def _extend(self, eps: float, work: float) -> None:
        """Carry a worst-start bound δ at one time t to its multiples: d(mt) ≤ δ (2δ)^(m−1)."""
        worst = self
        if not self.methods.is_worst:
            worst = _Bracketing(Methods(self.inquiry, None, slack=self.methods.slack), 0.25, self.max_steps)
            worst._close_in(STEPPING_STONE, work / 2)
        time, method = worst.evidence.latest(STEPPING_STONE)
        probes = [p.probe for p in worst.pursuits if p.probe.covers and p.probe.method in method]
        if not probes:
            return
        # A fresh run at a time fixed by now, so that the choice of time costs no error level.
        probe, times, work = (
            probes[0],
            np.array([max(1, math.ceil(1.3 * time))]),
            min(work / 2, self.inquiry.left),
        )
        if probe.pool and not probe.pool.race(probe, times, probe.least(0.25), work):
            return
        count = probe.affordable(times, 100 * probe.enough(), work)
        if count < probe.least(0.25):
            return
        bound = next(reading.high for reading in probe.measure(times, count) if reading.high)
        multiples = np.arange(1, 2000)

        def high(level: float) -> Any:
            delta = min(0.5, bound(level).max())
            return (
                np.minimum(1, delta * (2 * delta) ** (multiples - 1))
                if delta < 0.5
                else np.ones(len(multiples))
            )

        name = f"submultiplicativity from {probe.method}"
        self.evidence.add(
            Reading(name, times[0] * multiples, count, high(0.5), high=high), REFINING_LEVEL, "refining"
        )

    def survey(self, eps: float) -> list[Reading]:
        """Measure the whole curve, up to somewhat beyond the answer, with the methods that gave its ends."""
        low, high = self._ends(eps)
        ran = [pursuit for pursuit in self.pursuits if pursuit.reading is not None]
        methods = self.evidence.earliest(eps)[1], self.evidence.latest(eps)[1]
        probes: list[Probe] = []
        for method in filter(None, methods):
            probes += [
                p.probe for p in sorted(ran, key=lambda p: -p.spent) if method.startswith(p.probe.method)
            ][:1]
        probes = list(dict.fromkeys(probes + [p.probe for p in ran if p.probe.is_full]))
        is_open = high == math.inf and not any(pursuit.centre for pursuit in ran)
        horizon = low if is_open else max(2 * low + 4, 1.2 * high if high < 10 * (low + 1) else 0)
        points = min([CURVE_POINTS, *(4 * probe.resolution for probe in probes)])
        times = grid(0, min(horizon, self.max_steps), points)
        work = min(self.inquiry.left, max(CURVE_WORK, self.inquiry.spent / 6)) / max(1, len(probes))
        share = (1 - SEARCH_LEVEL - REFINING_LEVEL) / max(1, len(probes))
        return [reading for probe in probes for reading in survey(self.evidence, probe, times, work, share)]

    def _curve(self, readings: list[Reading]) -> Curve:
        shown = readings or self.evidence.readings
        times = np.unique(np.concatenate([[0], *(reading.times for reading in shown)]))
        return curve_from(self.evidence, shown, times, "TV distance", self.methods.label)

    def result(self, eps: float, surveyed: list[Reading]) -> MixingTime:
        """The answer for one `eps`."""
        (low, low_method), (high, high_method) = self.evidence.earliest(eps), self.evidence.latest(eps)
        low, high, curve = min(low, high), max(low, high), self._curve(surveyed)
        pursuits = [
            pursuit for pursuit in self.pursuits if pursuit.eps == eps and pursuit.reading is not None
        ]
        estimates = [p.centre for p in pursuits if p.probe.is_full and p.centre is not None]
        if high < math.inf and any(pursuit.probe.is_full for pursuit in pursuits):
            estimates.append(high)  # the last round ended above eps, just before it
        state = self._slowest_start(eps, low_method) if self.methods.needs_all else None
        record = self.inquiry.record(f"t_mix({eps:g})", self.methods.label)
        record["notes"] += tuple(self._advice(pursuits, eps, low, high))
        return MixingTime(
            low=int(low),
            estimate=int(np.clip(estimates[0], low, high)) if estimates else math.nan,
            high=high,
            low_method=low_method,
            high_method=high_method,
            status="one-sided" if high == math.inf else "ok" if is_tight(low, high, self.rtol) else "wide",
            eps=eps,
            curve=curve,
            worst_start="" if state is None else self.inquiry.chain.describe(state),
            worst_state=state,
            **record,
        )

    def _slowest_start(self, eps: float, method: str) -> Any:
        """The start of the largest sample that showed the chain still far just before the lower end."""
        time = self.evidence.earliest(eps)[0] - 1
        readings = [r for r in self.evidence.readings if r.slowest and r.method == method and time in r.times]
        if not readings:
            return self.methods.origin if method else None
        best = max(readings, key=lambda reading: reading.centre[reading.times.searchsorted(time)])
        return best.slowest[best.times.searchsorted(time)]  # pyright: ignore[reportOptionalSubscript]

    def _advice(self, pursuits: list[Pursuit], eps: float, low: float, high: float) -> list[str]:
        """Why the interval is not tighter, and what would help."""
        chain, counting = self.inquiry.chain, [pursuit for pursuit in pursuits if pursuit.probe.is_full]
        if is_tight(low, high, self.rtol):
            return []
        if high < math.inf:
            if not any(p.probe.covers and p.probe.method in self.evidence.latest(eps)[1] for p in counting):
                return [
                    "The two ends come from different methods, and a larger budget would not make them meet."
                ]
            if high - low == 1:
                return [
                    f"The distance at time {low:,} is too close to {eps:g} to tell on which side it lies."
                ]
            return ["The budget ran out before the interval was within rtol; a larger one would narrow it."]
        if self.methods.feature is not None:
            return [
                f"Only the feature {self.methods.feature.name} was watched, and that gives no upper bound."
            ]
        obstacles = [chain.obstacle, *(pursuit.obstacle for pursuit in pursuits)]
        obstacles += [
            p.probe.obstacle(p.horizon) for p in counting if p.centre is None and not any(obstacles)
        ]
        if obstacle := next(filter(None, obstacles), None):
            return [
                f"It does not mix: {obstacle}."
                if obstacle == chain.obstacle
                else f"It did not mix: {obstacle}."
            ]
        if low > self.max_steps or any(p.horizon >= self.max_steps and p.centre is None for p in pursuits):
            return [f"The horizon was capped at max_steps = {self.max_steps:,}; raise it to look further."]
        advice = [
            f"The {p.probe.method} did not meet in {p.horizon:,} steps."
            for p in pursuits
            if not p.probe.bounds_below and p.centre is None
        ]
        if not any(pursuit.centre is not None for pursuit in pursuits):
            return [
                *advice,
                "The budget ran out first; a larger one would look further, and lazy(chain) cures a period.",
            ]
        if self.methods.needs_all:
            return [
                *advice,
                "Nothing bounds every start within the budget: give a start, raise the budget, or declare an order, a bounding chain or same_from_every_start.",
            ]
        return [
            *advice,
            "An upper bound needs a larger budget, or a coupling that meets and exact samples of the target.",
        ]
