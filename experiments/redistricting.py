"""A districting plan beside an ensemble of others, and how long the chain that drew them must run."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..estimators import MixingTime, Result, mixing_time
from ..estimators.intervals import binomial_high, binomial_low
from ..samplers import Chain, cut_edges, election, population_deviation, recom, simulate
from ..samplers.graphs import Graph
from ..samplers.memory import require_memory
from ..samplers.models.redistricting.units import numbered_plan
from ..samplers.models.sites import site_graph
from ..samplers.runner import DEFAULT_BUDGET, as_seed
from ..samplers.spaces import real_number, whole_number

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_RUN_FACTOR = 10  # by default, a run is this many times the lower bound on the mixing time
_MIN_STEPS = 100
_MIN_SAMPLES, _MAX_SAMPLES = 100, 10_000  # by default
_MAX_DEFAULT_ENTRIES = 10**7  # samples times units


class Rank(NamedTuple):
    """The shares of the ensemble `below` a plan and `equal` to it.

    [`low`, `high`] covers both the chance of a lower value and that of one no higher, after such a run.
    """

    below: float
    equal: float
    low: float
    high: float


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Ensemble(Result):
    """The last `plans` of independent runs of `steps` steps, their statistics, and the given plan's."""

    plans: NDArray[Any]
    origins: NDArray[np.int64]  # the start of each run: 0 is the given plan, and the others are far from it
    steps: int
    statistics: dict[str, NDArray[Any]]  # by name, a value for each of `plans`
    given: dict[str, float]
    shares: NDArray[np.float64] | None  # the first party's ordered vote shares in each of `plans`
    given_shares: NDArray[np.float64] | None
    party: str
    mixing: MixingTime

    def rank(self, name: str) -> Rank:
        """Where the given plan stands on one of the `statistics`."""
        values, level = self.statistics[name], (1 - self.confidence_level) / 2
        is_equal = np.isclose(values, self.given[name], rtol=0, atol=1e-12)
        below, equal, count = (
            int((~is_equal & (values < self.given[name])).sum()),
            int(is_equal.sum()),
            len(values),
        )
        low, high = binomial_low(below, count, level), binomial_high(below + equal, count, level)
        return Rank(below / count, equal / count, float(low), float(high))

    def lines(self) -> list[str]:
        lines = [
            f"{len(self.plans):,} plans, each the end of its own run of {self.steps:,} steps",
            f"{'':<21}{'plan':>9}{'5%':>9}{'median':>9}{'95%':>9}{'below':>8}{'equal':>8}  rank within",
        ]
        for name, values in self.statistics.items():
            rank, spread = self.rank(name), np.quantile(values, [0.05, 0.5, 0.95], method="inverted_cdf")
            cells = "".join(
                f"{value:>9{',' if values.dtype.kind == 'i' else '.4f'}}"
                for value in [self.given[name], *spread]
            )
            lines.append(
                f"{name:<21}{cells}{rank.below:>8.1%}{rank.equal:>8.1%}  [{rank.low:.1%}, {rank.high:.1%}]"
            )
        return [*lines, f"Mixing time, to a distance of {self.mixing.eps:g}: {self.mixing.lines()[0]}"]

    def columns(self) -> dict[str, Any]:
        """A table with a row for each of `plans`."""
        shares = (
            {} if self.shares is None else {f"share {i + 1}": share for i, share in enumerate(self.shares.T)}
        )
        return {"plan": np.arange(len(self.plans)), "start": self.origins} | self.statistics | shares

    def plot(self) -> Figure:
        """Box plots and histograms with the given plan marked, and the bounds on the distance."""
        from .redistricting_plots import draw_ensemble

        return draw_ensemble(self)


def ensemble(
    graph: Any,
    plan: Any,
    *,
    population: str | None = None,
    votes: tuple[str, str] | None = None,
    model: Callable[..., Chain] = recom,
    tolerance: float = 0.05,
    samples: int | None = None,
    steps: int | None = None,
    eps: float = 0.25,
    confidence_level: float = 0.95,
    budget: float | None = None,
    rng: Any = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Ensemble:
    """Rank `plan`, a node attribute or a district for each unit, among the plans that `model` draws.

    `votes` names the columns of two parties. Half of the `budget` goes to bounding the mixing time. Then
    `samples` runs of `steps` steps set out, in equal numbers, from `plan` and from plans far from it. By
    default they are ten times as long as the lower bound, and as many as the rest of the budget allows.
    """
    graph, seed = site_graph(graph), as_seed(rng)
    given, names = numbered_plan(graph, plan)
    chain = model(graph, len(names), population, tolerance, plan)
    given_values, given_shares = _measure(graph, given, population, votes)
    budget = DEFAULT_BUDGET if budget is None else real_number(budget, "budget", least=2)
    samples = None if samples is None else whole_number(samples, "samples")
    steps = None if steps is None else whole_number(steps, "steps")
    require_memory((samples or 0) * 4 * len(graph), "the ensemble", "ask for fewer samples")
    generator, running = np.random.default_rng(seed), {"threads": threads, "progress": progress}
    mixing = mixing_time(
        chain, eps, confidence_level=confidence_level, budget=budget / 2, rng=generator, **running
    )
    cost, starts = chain.cost or 1, chain.worst_starts or [given]
    samples, steps = _sizes(mixing, samples, steps, budget / 2 / cost, len(graph))
    counts, dtype = (
        [len(range(i, samples, len(starts))) for i in range(len(starts))],
        np.min_scalar_type(len(names)),
    )
    runs = [(start, count) for start, count in zip(starts, counts, strict=True) if count]
    plans = np.concatenate(
        [
            simulate(chain, steps, count, start=start, dtype=dtype, rng=generator, **running)
            for start, count in runs
        ]
    )
    statistics, shares = _measure(graph, plans, population, votes)
    return Ensemble(
        quantity="Ensemble",
        chain=mixing.chain,
        parameters=mixing.parameters,
        start="the plan" + (f" and {len(runs) - 1} more, far from it" if len(runs) > 1 else ""),
        confidence_level=mixing.confidence_level,
        seed=seed,
        version=mixing.version,
        work=mixing.work + samples * steps * cost,
        assumptions=mixing.assumptions,
        notes=tuple(_caveats(chain, mixing, steps)),
        plans=plans,
        origins=np.repeat(np.arange(len(counts)), counts),
        steps=steps,
        statistics=statistics,
        given={name: value.item() for name, value in given_values.items()},
        shares=shares,
        given_shares=given_shares,
        party="" if votes is None else votes[0] if isinstance(votes[0], str) else "the first party",
        mixing=mixing,
    )


def _measure(graph: Graph, plans: NDArray[Any], population: Any, votes: Any) -> tuple[dict[str, Any], Any]:
    """The statistics of one plan or many, by name, and the ordered vote shares."""
    values = {
        "cut edges": cut_edges(graph, plans),
        "population deviation": population_deviation(graph, plans, population),
    }
    if votes is None:
        return values, None
    if isinstance(votes, str) or len(votes) != 2:
        raise ValueError(f"votes must name the columns of two parties, not {votes!r:.60}")
    result = election(graph, plans, *votes)
    partisan = {
        "seats": result.seats,
        "efficiency gap": result.efficiency_gap,
        "mean-median": result.mean_median,
    }
    return values | partisan, result.shares


def _sizes(
    mixing: MixingTime, samples: int | None, steps: int | None, affordable: float, units: int
) -> tuple[int, int]:
    """The number and the length of the runs, where the caller left them open. `affordable` is in steps."""
    if steps is None:
        wanted = max(_MIN_STEPS, _RUN_FACTOR * mixing.low, mixing.high if mixing.high < math.inf else 0)
        steps = max(1, int(min(wanted, affordable / (samples or _MIN_SAMPLES))))
    most = min(_MAX_SAMPLES, _MAX_DEFAULT_ENTRIES / units, affordable / steps)
    return samples or max(_MIN_SAMPLES, int(most)), steps


def _caveats(chain: Chain, mixing: MixingTime, steps: int) -> list[str]:
    """What the mixing time says of runs of `steps` steps."""
    if chain.obstacle:
        return [f"The chain does not mix, so the ranks say nothing: {chain.obstacle}."]
    if steps < mixing.low:
        return [
            f"The runs are too short to mix, which takes {mixing.low:,} steps or more: distrust the ranks."
        ]
    if steps >= mixing.high:
        return [f"The runs are long enough: each plan's law is within {mixing.eps:g} of the stationary one."]
    caveats = [
        "No bound shows that the runs are long enough. "
        "The ranks are those of runs of this length, and may differ under the stationary law."
    ]
    if mixing.high == math.inf and mixing.curve.low[-1] > mixing.eps:
        caveats.append(
            "Runs still recalled their starts when the budget ran out; a larger one would raise the bound."
        )
    return caveats
