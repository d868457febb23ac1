"""The table of a sweep, its grid and the seeds of its points."""

import functools
import itertools
import math
from types import SimpleNamespace

import exact
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mixtime.estimators import check, mixing_time, mixing_times, tv_curve
from mixtime.experiments import sweep
from mixtime.samplers import cycle, hypercube, random_walk, simulate


def echo(**point):
    return point


def draw(point, rng, threads):
    return np.random.default_rng(rng).random()


def seeds(grid, rng=0):
    return sweep(echo, grid, draw, rng=rng)["rng"].tolist()


def test_the_default_measure_brackets_the_exact_mixing_times():
    frame = sweep(cycle, {"n": [5, 9, 12]}, rng=0)
    assert list(frame)[:7] == ["n", "low", "estimate", "high", "start", "method", "status"]
    for row in frame.itertuples():
        assert row.low <= exact.cycle(row.n).mixing_time() <= row.high < 1.3 * row.low
        assert (row.start, row.error) == ("worst", "")
    again = mixing_time(cycle(12), rng=int(frame["rng"][2]))
    assert (again.low, again.high, again.work) == tuple(frame.loc[2, ["low", "high", "work"]])


def test_a_curve_has_a_row_for_each_time():
    measure = functools.partial(tv_curve, times=[0, 3, 8], trajectories=2000)
    frame = sweep(cycle, {"n": [5, 9]}, measure, rng=0)
    assert frame[["n", "time"]].to_numpy().tolist() == [[n, t] for n in (5, 9) for t in (0, 3, 8)]
    last = measure(cycle(9), rng=int(frame["rng"][5]))
    np.testing.assert_array_equal(
        frame[["low", "estimate", "high"]][3:].T, [last.low, last.estimate, last.high]
    )


def test_several_results_give_several_rows_or_columns():
    frame = sweep(cycle, {"n": [9]}, functools.partial(mixing_times, eps=[0.3, 0.1]), rng=0)
    assert frame["eps"].tolist() == [0.3, 0.1]
    named = sweep(cycle, {"n": [9]}, lambda chain, **run: {"t": mixing_time(chain, **run), "k": 2}, rng=0)
    assert named["t_low"][0] <= exact.cycle(9).mixing_time() <= named["t_high"][0]
    assert named["k"][0] == 2


def test_a_chain_that_fails_its_check_is_not_called_ok():
    def make(graph):
        return random_walk(graph).replace(target="uniform")

    frame = sweep(make, {"graph": [nx.complete_graph(4), nx.house_graph()]}, check, rng=0)
    assert frame["status"].tolist() == ["ok", "problems"]
    assert frame["problems"].map(bool).tolist() == [False, True]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (np.float32(0.5), {"estimate": [0.5], "status": ["ok"]}),
        ({"low": 1, "high": math.inf, "mood": "fine"}, {"low": [1], "high": [math.inf], "mood": ["fine"]}),
        (SimpleNamespace(low=1, estimate=2, high=3), {"low": [1], "estimate": [2], "high": [3]}),
        ({"k": np.arange(2), "c": "x"}, {"k": [0, 1], "c": ["x", "x"], "n": [7, 7]}),
        (pd.DataFrame({"v": [3, 4]}, pd.Index(["a", "b"], name="who")), {"who": ["a", "b"], "v": [3, 4]}),
        ({"n": 1, "error": 0.1}, {"n": [7], "n_measured": [1], "error_measured": [0.1], "error": [""]}),
        ({"k": []}, {"n": [7], "status": ["ok"]}),
    ],
)
def test_what_a_measure_may_return(value, expected):
    frame = sweep(echo, {"n": [7]}, lambda chain, **_: value)
    assert frame[list(expected)].to_dict("list") == expected


@pytest.mark.parametrize(
    ("value", "cause"),
    [(None, "must return"), ({"a": [1, 2], "b": [1, 2, 3]}, "b has 3"), ({"a": np.eye(2)}, "'a' must be")],
)
def test_a_value_that_makes_no_rows_is_an_error_row(value, cause):
    assert cause in sweep(echo, {"n": [7]}, lambda chain, **_: value)["error"][0]


def test_a_failing_point_is_a_row_with_its_error(caplog):
    frame = sweep(cycle, {"n": [0, 3, 5]}, lambda chain, **_: 1 / (chain.space.size - 3))
    assert frame["status"].tolist() == ["error", "error", "ok"]
    assert frame["error"][0] == "ValueError: n must be at least 1, not 0"
    assert frame["error"][1].startswith(f"ZeroDivisionError: division by zero (at {__file__}, line")
    np.testing.assert_array_equal(frame["estimate"], [np.nan, np.nan, 0.5])
    assert "2 of 3 points failed" in caplog.text


def test_values_of_every_kind_reach_the_factory_and_get_distinct_labels():
    values = [
        *(1.5, "=a", None, (2, 3), np.eye(4), np.ones((4, 4)), abs),
        *(nx.path_graph(3), nx.star_graph(2), lambda: 1, lambda: 2),
    ]
    received = []
    frame = sweep(lambda v: received.append(v), {"v": values}, draw)
    assert all(a is b for a, b in zip(values, received, strict=True))
    assert frame["v"][:4].tolist() == values[:4]
    assert frame["v"].map(str).nunique() == frame["rng"].nunique() == len(values)


def test_the_ways_to_give_values():
    grid = {
        "a": range(2),
        "b": np.array([0.5]),
        "fixed": "text",
        "graph": nx.path_graph(9),
        "start": iter([4]),
    }
    frame = sweep(echo, grid | {"named": {"few": [1], "many": [1, 2]}}, lambda p, **_: len(p["named"]))
    assert frame[["a", "named", "estimate"]].to_numpy().tolist() == [
        [a, *named] for a in (0, 1) for named in (("few", 1), ("many", 2))
    ]
    assert frame.loc[0, ["b", "fixed", "start_parameter", "start"]].tolist() == [0.5, "text", 4, ""]


@pytest.mark.parametrize(
    ("arguments", "keywords", "cause"),
    [
        ((cycle, [4, 8]), {}, "dict of lists"),
        ((cycle, {"n": []}), {}, "no values for n"),
        ((cycle, {"m": [4]}), {}, "unexpected keyword argument 'm'"),
        ((cycle, {}), {}, "missing a required argument: 'n'"),
        ((cycle(4), {"n": [4]}), {}, "the factory must be a function"),
        ((cycle, {"n": [4]}, lambda chain: 0), {}, r"the measure cannot be called with \(chain, rng"),
        ((cycle, {"n": [4]}, tv_curve), {}, "missing a required argument: 'times'"),
        ((echo, dict.fromkeys("abc", range(1000))), {}, "limit of 1,000,000 points"),
        ((cycle, {"n": [4]}), {"executor": 4}, "concurrent.futures.Executor"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(arguments, keywords, cause, tmp_path):
    with pytest.raises((TypeError, ValueError), match=cause):
        sweep(*arguments, out=tmp_path / "out", **keywords)
    assert not (tmp_path / "out").exists()


def test_a_seed_depends_on_its_own_point_alone():
    small = sweep(echo, {"a": [1, 2], "b": [0.0, 0.5]}, draw, rng=3).set_index(["a", "b"])
    large = sweep(echo, {"b": [0.5, 0.25, 0], "a": np.arange(3, 0, -1)}, draw, rng=3).set_index(["a", "b"])
    pd.testing.assert_frame_equal(large.loc[small.index], small)


def test_different_points_and_sweeps_have_different_seeds():
    found = seeds({"a": [1, 12, "1", True], "b": [23, 3, 1, 12]}) + seeds({"a": [1], "b": [3]}, rng=1)
    assert len(set(found)) == 17
    assert seeds({"a": [1]}, rng=None) != seeds({"a": [1]}, rng=None)


def independence(rngs):
    """The least p-value of the agreement between the first draws of nearby trajectories of nearby points."""
    chain = hypercube(1)
    bits = np.array([simulate(chain, 1, 512, rng=rng)[:, 0] for rng in rngs])
    pairs = itertools.product((1, 2, 20), (0, 1, -1))
    agreements = [bits[gap:] == np.roll(bits[:-gap], shift, axis=1) for gap, shift in pairs]
    return min(stats.binomtest(int(same.sum()), same.size).pvalue for same in agreements)


def test_the_streams_of_neighbouring_points_and_seeds_are_independent():
    by_point = seeds({"n": range(10), "beta": 0.1 + np.arange(20) * 2.0**-56})
    by_seed = [seeds({"n": [1]}, rng)[0] for rng in range(100)]
    assert independence(by_point) > 1e-5
    assert independence(by_seed) > 1e-5
    assert stats.kstest(np.array(by_point + by_seed) / 2**53, "uniform").pvalue > 1e-5


def test_points_that_share_a_stream_now_and_then_would_be_noticed():
    shared = seeds({"n": range(200)})
    shared[1::10] = shared[::10]
    assert independence(shared) < 1e-9
