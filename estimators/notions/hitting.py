"""Hitting and return times. No run is dropped: those that are cut off count in both ends."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from ...samplers.chain import Chain, checked_chain
from ...samplers.spaces import real_number, whole_number
from ...samplers.starts import Distribution, Fixed
from ...samplers.support import MAX_STATES
from ..bounds.methods import Methods
from ..inquiry import Inquiry, probability
from ..intervals import binomial_high, binomial_low, round_share
from ..mixing import MAX_STEPS
from ..results import Curve, Interval, Result
from ..verification import verifying
from .ceiling import Ceiling, CeilingSearch
from .effort import NOTHING_AFFORDABLE
from .passages import Goal, Passages, as_goal, first_passages, passage_work

FIRST_CAP = 32
FIRST_RUNS, MIN_RUNS = 4096, 32
MAX_RUNS = 2**32  # the sums of a `Mean` hold no more
MAX_GROWTH = 32  # of the sample, from one round to the next
SEARCH_SHARE = 0.005  # of the budget, for a round that is mostly cut off
CEILING_LEVEL = 0.2  # the share of the upper end's error level that bounds the worst start


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class HittingTime(Interval):
    """The mean of τ, the first time t ≥ 1 in the goal, with its `survival` curve P(τ > t)."""

    survival: Curve

    def quantile(self, q: float) -> Interval:
        """The first time by which the goal has been reached with probability `q`."""
        curve, left = self.survival, 1 - probability(q, "q")

        def first(column: Any) -> float:
            return next(iter(curve.times[column <= left].tolist()), math.inf)

        high, estimate = first(curve.high), first(curve.estimate)
        low = int(curve.times[curve.low > left].max(initial=0)) + 1
        return _derived(
            curve,
            f"{q:g}-quantile of the {self.quantity.removeprefix('mean ')}",
            (
                min(low, high),
                math.nan if estimate == math.inf else int(np.clip(estimate, low, high)),
                max(low, high),
            ),
            "survival curve",
        )


def _derived(source: Result, quantity: str, values: tuple[float, float, float], method: str) -> Interval:
    record: dict[str, Any] = {field.name: getattr(source, field.name) for field in fields(Result)} | {
        "quantity": quantity
    }
    (low, estimate, high), methods = values, {"low_method": method, "high_method": method}
    status = "ok" if high < math.inf else "one-sided"
    return Interval(low=low, estimate=estimate, high=high, status=status, **methods, **record)


def hitting_time(
    chain: Chain,
    start: Any,
    goal: Any,
    *,
    rtol: float = 0.02,
    max_steps: int | None = None,
    confidence_level: float = 0.95,
    budget: float | None = None,
    max_states: int = MAX_STATES,
    check: bool = True,
    rng: Any = None,
    threads: int | None = None,
    progress: bool | None = None,
    executor: Any = None,
) -> HittingTime:
    """The mean of the first time t ≥ 1 in `goal`, with its quantiles and its survival curve.

    `start` is a state, a label, a `Distribution`, "default", or None for the worst. `goal` is a state, a
    label, a Python set of those, or a predicate of `(x, params)` or of `x` alone. `high` is finite only if
    every start can be shown to reach the goal, as a rare run might lead anywhere. `max_steps` caps the length
    of a run. The other keywords are those of `mixing_time`.
    """
    rtol = real_number(rtol, "rtol", least=0)
    max_steps = (
        MAX_STEPS if max_steps in (None, math.inf) else whole_number(max_steps, "max_steps", most=MAX_STEPS)
    )
    running = {"rng": rng, "threads": threads, "progress": progress, "executor": executor}
    with Inquiry(
        chain, confidence_level=confidence_level, budget=budget, max_states=max_states, **running
    ) as inquiry:
        rounds = _Rounds(Methods(inquiry, start), as_goal(inquiry, goal), rtol, max_steps)
        with verifying(inquiry, check):
            rounds.search()
            rounds.refine()
        return rounds.result()


def return_time(chain: Chain, state: Any, **options: Any) -> HittingTime:
    """The time to come back to `state`; staying put counts. The keywords are those of `hitting_time`."""
    if isinstance(state, Distribution) or state is None:
        raise TypeError(f"a return time needs one state, not {state!r}")
    state = checked_chain(chain).state(state, "the state")
    return hitting_time(chain, state, state, **options)


def stationary_probability(chain: Chain, state: Any, **options: Any) -> Interval:
    """π(`state`) by Kac's formula, as 1 over the mean return time. The keywords are those of `hitting_time`.

    A positive `low` also shows that every start leads to `state`, so that there is just one stationary law.
    """
    time = return_time(chain, state, **options)
    values = 1 / time.high, 1 / time.estimate, 1 / time.low
    result = _derived(time, f"stationary probability of {time.start}", values, "Kac's formula")
    return replace(result, start="", status=time.status)


class _Rounds:
    """Fresh runs with a growing cap and sample. They divide each error level among them."""

    def __init__(self, methods: Methods, goal: Goal, rtol: float, max_steps: int) -> None:
        self.methods, self.inquiry, self.goal = methods, methods.inquiry, goal
        self.rtol, self.max_steps = rtol, max_steps
        self.runs: list[tuple[Passages, float]] = []
        self.ceiling = Ceiling(math.inf)
        self.states, self.covers = None, True  # whether the starts that are run are all that is asked about
        if methods.is_worst:
            support = self.inquiry.support
            least = MIN_RUNS * passage_work(self.inquiry, goal, 8 * FIRST_CAP)
            self.covers = support is not None and len(support) * least < SEARCH_SHARE * self.inquiry.budget
            self.states = support.states if support is not None and self.covers else methods.pool().likely
            self.inquiry.rely_on("support", "target")
        self.groups = 1 if self.states is None else len(self.states)

    def _run(self, count: int, cap: int) -> None:
        start = self.methods.start if self.states is None else Fixed(self.states, count)
        j = len(self.runs) + 1
        run = first_passages(self.inquiry, self.goal, start, count, cap, groups=self.groups)
        self.runs.append((run, self.inquiry.level * round_share(j)))

    def _affordable(self, cap: int, work: float) -> int:
        """The runs from each start that `work` buys, if those that were last cut off would be again."""
        steps = cap
        if self.runs:
            run = self.runs[-1][0]
            steps = np.mean(run.capped.value + run.unfinished / run.count * max(0, cap - run.cap))
        return int(work / self.groups / passage_work(self.inquiry, self.goal, float(steps)))

    def _is_cut(self, run: Passages) -> bool:
        """Whether enough of its runs were cut off to matter to the mean."""
        negligible = max(self.rtol / 8 * run.capped.value.max(), run.capped.standard_error.max() / 2)
        return bool(run.unfinished.max() / run.count * run.cap > negligible)

    def search(self) -> None:
        """Raise the cap until few runs are cut off, and then bound what those may hide."""
        inquiry, cap, count = self.inquiry, min(FIRST_CAP, self.max_steps), FIRST_RUNS // self.groups
        while (most := self._affordable(cap, inquiry.left / 6)) >= (MIN_RUNS if self.runs else 1):
            count = min(count, self._affordable(cap, SEARCH_SHARE * inquiry.budget))
            self._run(count := min(most, max(count, MIN_RUNS)), cap)
            if cap == self.max_steps or not self._is_cut(self.runs[-1][0]):
                break
            cap = min(4 * cap, self.max_steps)
        if any(run.unfinished.min() < run.count for run, _ in self.runs):
            scale = min(math.ceil(2 * self.runs[-1][0].capped.value.max()), self.max_steps)
            search = CeilingSearch(inquiry, self.goal, scale, self.max_steps, CEILING_LEVEL * inquiry.level)
            self.ceiling = search.run(self.methods.start, 0.4 * inquiry.left)

    def refine(self) -> None:
        """Enlarge the sample until the interval is within the tolerance, or the budget is spent."""
        while self.runs and len(self.runs) < 60:
            (run, level), low, high = self.runs[-1], self._low(), self._high()
            is_stopped = run.cap == self.max_steps and self._is_cut(run)
            if high == math.inf or is_stopped or not self.covers:
                high = float(run.capped.high(level).max())  # all that a larger sample could settle
            if high <= low * (1 + self.rtol) or run.unfinished.min() == run.count:
                return
            longest = max(int(run.times[run.waiting.max(0) > 0].max()) for run, _ in self.runs)
            if self._is_cut(run) and not is_stopped:
                # A larger sample has found a rare, long excursion: follow it further before sampling more.
                cap, wanted, least = 8 * longest, run.count, run.count / 4
            else:
                growth = np.clip(1.3 * ((high / low - 1) / max(self.rtol, 1e-9)) ** 2, 2, MAX_GROWTH)
                cap, wanted, least = 3 * longest // 2 + 1, int(growth * run.count), 1.5 * run.count
            cap = min(cap, self.max_steps)
            count = min(wanted, self._affordable(cap, 0.8 * self.inquiry.left), MAX_RUNS)
            if count < least:
                return
            self._run(count, cap)

    def _low(self) -> float:
        return max([1.0, *(float(run.capped.low(level / self.groups).max()) for run, level in self.runs)])

    def _high(self) -> float:
        """E τ ≤ E min(τ, cap) + P(τ > cap) H, where H is the ceiling."""
        highs = [1 + self.ceiling.value]
        for run, level in self.runs if self.covers else []:
            level *= (1 - CEILING_LEVEL) / 2
            hidden = binomial_high(run.unfinished, run.count, level) * self.ceiling.value
            highs.append(float((run.capped.high(level) + hidden).max()))
        return min(highs)

    def _estimate(self, low: float) -> float:
        """The mean of the largest run that is not cut short, unless another has shown that it misses much."""
        whole = [run for run, _ in self.runs if not self._is_cut(run)]
        mean = float(max(whole, key=lambda run: run.count).capped.value.max()) if whole else math.nan
        return mean if mean * (1 + self.rtol) >= low else math.nan

    def _survival(self) -> Curve:
        times = max(
            (run.times for run, _ in self.runs), key=lambda times: times[-1], default=np.zeros(1, int)
        )
        low, estimate, high = (times == 0) * 1.0, np.full(len(times), np.nan), np.ones(len(times))
        for run, level in sorted(self.runs, key=lambda entry: entry[0].count):
            waiting, after = run.waiting.max(0), run.times.searchsorted(times)
            # As the curve never rises, an upper limit holds at later times, and a lower one at earlier ones.
            low = np.maximum(low, np.append(binomial_low(waiting, run.count, level / self.groups), 0)[after])
            if self.covers:
                before = run.times.searchsorted(times, "right") - 1
                high = np.minimum(high, binomial_high(waiting, run.count, level)[before])
            estimate = np.where(times <= run.cap, np.append(waiting, 0)[after] / run.count, estimate)
        low, high = np.minimum(low, high), np.maximum(low, high)
        return Curve(
            times=times,
            low=low,
            estimate=estimate.clip(low, high),
            high=high,
            low_method=np.where(low > 0, "counted runs", ""),
            high_method=np.where(high < 1, "counted runs", ""),
            trajectories=max((run.count for run, _ in self.runs), default=0),
            **self.inquiry.record(f"P(not yet at {self.goal.name})", self.methods.label),
        )

    def result(self) -> HittingTime:
        """The answer."""
        low, high = sorted([self._low(), self._high()])
        survival, is_tight = self._survival(), high <= low * (1 + self.rtol)
        record = self.inquiry.record(f"mean time to reach {self.goal.name}", self.methods.label)
        record["notes"] += () if is_tight else tuple(self._advice(high))
        return HittingTime(
            low=low,
            estimate=float(np.clip(self._estimate(low), low, high)),
            high=high,
            low_method="capped runs" if low > 1 else "",
            high_method=f"capped runs and {self.ceiling.method}" if high < math.inf else "",
            status="one-sided" if high == math.inf else "ok" if is_tight else "wide",
            survival=survival,
            **record,
        )

    def _advice(self, high: float) -> list[str]:
        if not self.runs:
            return [NOTHING_AFFORDABLE]
        advice, cut = [], [run for run, _ in self.runs if run.unfinished.any()]
        if not self.covers:
            advice.append("Not every start was tried: the estimate is for the worst of those that were.")
        longest = max(cut, key=lambda run: run.cap, default=None)
        if longest and (self._is_cut(self.runs[-1][0]) or math.isnan(self._estimate(self._low()))):
            remedy = "raise max_steps" if longest.cap == self.max_steps else "give a larger budget"
            doubt = ", and they may never" if high == math.inf else ""
            advice.append(
                f"{longest.unfinished.max():,} of {longest.count:,} runs had not arrived after "
                f"{longest.cap:,} steps{doubt}; {remedy} to look further."
            )
        elif high < math.inf and self.covers:
            advice.append(
                "The budget ran out before the interval was within rtol; a larger one would narrow it."
            )
        if high == math.inf and self.ceiling.reason:
            advice.append(f"An upper end needs every start to reach the goal. {self.ceiling.reason}")
        return advice
