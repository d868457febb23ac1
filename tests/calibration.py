"""How often the intervals hold, and how wide they are, on chains whose exact answers are known.

`python tests/calibration.py [ROUNDS]` prints the table of docs/calibration.md; test_calibration.py
runs a part.
"""

import math
import sys
from collections import defaultdict
from functools import cache
from typing import NamedTuple

import exact
import exact_notions
import numpy as np
import zoo
from scipy import stats

from mixtime import estimators
from mixtime.samplers import Chain, Distribution, Finite

BUDGET = 3e8


def table_step(x, params, rng):
    u, state = rng.random(), 0
    for bound in params[0][x[0]]:
        state += u >= bound
    x[0] = state


def table_weight(x, params):
    return params[1][x[0]]


def from_matrix(matrix):
    truth = exact.from_table(matrix / matrix.sum(axis=1, keepdims=True))
    cumulative = np.cumsum(truth.matrix.toarray(), axis=1)[:, :-1]
    return Chain(
        table_step, Finite(len(matrix)), (cumulative, np.log(truth.target)), target=table_weight
    ), truth


def random_matrix(seed):
    rng = np.random.default_rng(seed)
    k = 10 + 3 * seed
    return (
        rng.random((k, k)) ** 8 * (rng.random((k, k)) < 0.2)
        + np.roll(np.eye(k), 1, 1) / 3
        + np.eye(k) * rng.random(k)
    )


def bottleneck(leak):
    return np.kron([[1, leak], [leak, 1]], np.ones((6, 6)))


def rare_heavy_state():
    """One state that is seldom entered and seldom left holds about half of the weight."""
    matrix = np.ones((12, 12))
    matrix[:, 0], matrix[0] = 0.1, [1100, *[1] * 11]
    return matrix


def two_states(distance_at_5):
    """d(t) = λ^t / 2."""
    second = (2 * distance_at_5) ** (1 / 5)
    return np.kron([[1 + second, 1 - second], [1 - second, 1 + second]], np.ones((6, 6)))


MATRICES = {
    **{f"random {seed}": random_matrix(seed) for seed in range(6)},
    "bottleneck": bottleneck(0.01),
    "narrow bottleneck": bottleneck(0.002),
    "rare heavy state": rare_heavy_state(),
    "just above eps": two_states(0.2503),
    "just below eps": two_states(0.2497),
    "nearly periodic": np.kron([[0.01, 1], [1, 0.01]], np.ones((6, 6))),
    "one-way ring": np.roll(np.eye(11), 1, 1) + np.eye(11) / 5,
}
NAMES = [*MATRICES, *zoo.ZOO]


@cache
def pair(name):
    return from_matrix(MATRICES[name]) if name in MATRICES else zoo.pair(name)


def without_counting(chain):
    """Leaves the estimator only witnesses and couplings."""
    return chain.replace(statistics=[statistic.function for statistic in chain.statistics])


class Trial(NamedTuple):
    call: str
    low_method: str
    high_method: str
    low: float
    truth: float
    high: float


def some_start(chain, truth, rng):
    """A start for the estimator and the same for the exact answer: the worst, a state or a distribution."""
    kind, chosen = rng.integers(3), [truth.states[i] for i in rng.choice(len(truth.states), 2, replace=False)]
    if kind == 0:
        return None, None
    if kind == 1:
        return np.array(chosen[0]), chosen[0]
    return Distribution([np.array(state) for state in chosen], [0.7, 0.3]), dict(
        zip(chosen, [0.7, 0.3], strict=True)
    )


def distance_trials(chain, truth, rng, **options):
    """`tv_curve` and `mixing_time`, as given, with nothing counted, and with the target withheld."""
    forms = [(chain, {}), (without_counting(chain), {"max_states": 1})]
    if chain.support is None and len(truth.states) == chain.space.size:
        unknown = chain.replace(target=None)
        forms += [(unknown, {}), (unknown, {"max_states": 1})]
    for form, limits in forms:
        (start, origin), eps = some_start(chain, truth, rng), rng.choice([0.25, 0.25, 0.1, 0.4, 0.004])
        answer = truth.mixing_time(eps, origin)
        result = estimators.mixing_time(form, eps, start=start, rng=rng, **limits, **options)
        yield Trial("mixing_time", result.low_method, result.high_method, result.low, answer, result.high)
        # One time a run, so that the trials are independent.
        time, count = rng.integers(2 * truth.mixing_time(0.25, origin) + 2), rng.choice([2, 10, 100, 3000])
        curve = estimators.tv_curve(
            form, [time], start=start, trajectories=count, rng=rng, **limits, **options
        )
        ends = curve.low[0], truth.curve([time], origin)[0], curve.high[0]
        yield Trial("tv_curve", curve.low_method[0], curve.high_method[0], *ends)


def first_site(x, params):
    return x[0]


def notion_trials(chain, truth, rng, **options):
    """The other estimators, one number each."""
    start, goal = (truth.states[i] for i in rng.choice(len(truth.states), 2))
    time, count = rng.integers(2 * truth.mixing_time() + 2), rng.choice([10, 100, 3000])
    options |= {"rng": rng}

    def interval(call, result, answer):
        return Trial(call, result.low_method, result.high_method, result.low, answer, result.high)

    def point(call, curve, answers):
        return Trial(call, curve.low_method[0], curve.high_method[0], curve.low[0], answers[0], curve.high[0])

    answer = exact_notions.hitting_times(truth, goal.__eq__)[truth.number[start]]
    yield interval(
        "hitting_time", estimators.hitting_time(chain, np.array(start), np.array(goal), **options), answer
    )
    yield interval(
        "relaxation_time", estimators.relaxation_time(chain, **options), exact_notions.relaxation_time(truth)
    )
    result = estimators.autocorrelation_time(chain, first_site, **options)
    yield interval("autocorrelation_time", result, exact_notions.autocorrelation_time(truth, first_site))
    curve = estimators.pairwise_curve(chain, [time], trajectories=count, **options)
    yield point("pairwise_curve", curve, exact_notions.pairwise(truth, [time]))
    kind = rng.choice(["kl", "chi_squared", "hellinger", "separation"])
    curve = estimators.divergence_curve(
        chain, [time], kind, start=np.array(start), trajectories=count, **options
    )
    yield point("divergence_curve", curve, exact_notions.divergences(truth, kind, [time], start))
    law = estimators.law_at(chain, [time], start=np.array(start), trajectories=count, **options)
    i = law.labels.index(chain.label(goal))
    yield Trial(
        "law_at",
        "counts",
        "counts",
        law.low[0, i],
        truth.law(time, start)[truth.number[goal]],
        law.high[0, i],
    )
    law = estimators.stationary_law(chain, trajectories=count, **options)
    i = law.labels.index(chain.label(goal))
    yield Trial(
        "stationary_law", "counts", "counts", law.low[i], truth.target[truth.number[goal]], law.high[i]
    )


def trials(names, rounds, seed=0, confidence_level=0.95):
    rng = np.random.default_rng(seed)
    options = {"budget": BUDGET, "check": False, "confidence_level": confidence_level, "progress": False}
    for _ in range(rounds):
        for name in names:
            yield from distance_trials(*pair(name), rng, **options)
            yield from notion_trials(*pair(name), rng, **options)


def family(method):
    """The method's name without what is particular to a chain."""
    if method.startswith("histogram of states against time"):
        return "histogram against a late time"
    return method.partition(" (")[0].partition(" from ")[0].rstrip(",") if method else "trivial"


class Tally(NamedTuple):
    ends: int
    misses: int
    gap: float  # the median distance from the end to the truth: relative if the truth is above 1

    def p_value(self, level):
        return stats.binom.sf(self.misses - 1, self.ends, level)


def tallies(found):
    """By call, side and method."""
    gaps = defaultdict(list)
    for trial in found:
        scale = max(trial.truth, 1)
        gaps[trial.call, "low", family(trial.low_method)].append((trial.truth - trial.low) / scale)
        gaps[trial.call, "high", family(trial.high_method)].append((trial.high - trial.truth) / scale)
    return {
        key: Tally(len(values), sum(value < -1e-9 for value in values), np.median(values))
        for key, values in sorted(gaps.items())
    }


if __name__ == "__main__":
    results = list(trials(NAMES, int(sys.argv[1]) if sys.argv[1:] else 8))
    held = sum(trial.low - 1e-9 <= trial.truth <= trial.high + 1e-9 for trial in results)
    print(f"{held:,} of {len(results):,} intervals on {len(NAMES)} chains hold.\n")
    print("| Call | End | Method | Ends | Coverage | Median gap |\n|---|---|---|--:|--:|--:|")
    for key, tally in tallies(results).items():
        if key[2] != "trivial":
            gap = "∞" if math.isinf(tally.gap) else f"{tally.gap:.3f}"
            coverage = 1 - tally.misses / tally.ends
            print(f"| `{key[0]}` | {key[1]} | {key[2]} | {tally.ends} | {coverage:.1%} | {gap} |")
    sys.exit(any(tally.p_value(0.025) < 1e-3 for tally in tallies(results).values()))
