"""The statistics of plans, against values worked out from their definitions."""

import statistics

import networkx as nx
import numpy as np
import pytest

from mixtime import samplers as mt


def voting_path(first, second):
    graph = nx.path_graph(len(first))
    for name, votes in ("first", first), ("second", second):
        nx.set_node_attributes(graph, dict(enumerate(votes)), name)
    return graph


def test_a_small_election():
    graph, plan = voting_path([50, 40, 20, 20, 45], [5, 5, 30, 30, 55]), list("nnsse")
    result = mt.election(graph, plan, "first", "second")
    assert result.seats == 1
    assert result.shares.tolist() == [0.4, 0.45, 0.9]
    assert result.efficiency_gap == pytest.approx(((10 + 10 + 5) - (40 + 40 + 45)) / 300)
    assert result.mean_median == pytest.approx(0.45 - 1.75 / 3)
    assert mt.cut_edges(graph, plan) == 2
    assert mt.population_deviation(graph, plan) == pytest.approx(0.4)


def test_ties_and_empty_districts_favour_no_one():
    result = mt.election(voting_path([7, 0], [7, 0]), [0, 1], "first", "second")
    assert (result.seats, result.efficiency_gap, result.shares.tolist()) == (0, 0, [0.5, 0.5])


def test_many_plans_keep_their_axes():
    generator = np.random.default_rng(0)
    first, second = generator.random((2, 4000))
    graph, plans = voting_path(first, second), generator.integers(5, size=(100, 3, 4000), dtype=np.uint8)
    result, reverse = (
        mt.election(graph, plans, "first", "second"),
        mt.election(graph, plans, "second", "first"),
    )
    np.testing.assert_allclose(result.efficiency_gap, -reverse.efficiency_gap)
    cut, deviation = mt.cut_edges(graph, plans), mt.population_deviation(graph, plans, "first")
    for place in (0, 0), (99, 2):
        x = plans[place]
        votes = [(first[x == district].sum(), second[x == district].sum()) for district in range(5)]
        shares = sorted(a / (a + b) for a, b in votes)
        wasted = [(a - (a + b) / 2, b) if a > b else (a, b - (a + b) / 2) for a, b in votes]
        assert result.shares[place] == pytest.approx(shares)
        assert result.seats[place] == sum(a > b for a, b in votes)
        assert result.efficiency_gap[place] == pytest.approx(sum(b - a for a, b in wasted) / np.sum(votes))
        assert result.mean_median[place] == pytest.approx(statistics.median(shares) - statistics.mean(shares))
        assert cut[place] == np.count_nonzero(np.diff(x))
        assert deviation[place] == pytest.approx(max(abs(a * 5 / first.sum() - 1) for a, _ in votes))


@pytest.mark.parametrize(
    ("plans", "message"),
    [
        ([[1, 1, 2]], "every district number"),
        ([[0, 1]], "rows of 3"),
        ([[0, -1, 1]], "from 0"),
        ("CD", "'CD'"),
    ],
)
def test_bad_plans_are_refused(plans, message):
    with pytest.raises(ValueError, match=message):
        mt.population_deviation(nx.path_graph(3), plans)
