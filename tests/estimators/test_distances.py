import math

import exact_notions
import numpy as np
import pandas as pd
import pytest

from mixtime.estimators import chi_squared, hellinger_distance, kl_divergence, separation, tv_distance

FAIR = [1 / 6] * 6
OTHERS = {
    "kl": kl_divergence,
    "chi_squared": chi_squared,
    "hellinger": hellinger_distance,
    "separation": separation,
}


def test_the_loaded_dice():
    assert tv_distance(FAIR, [1 / 3, *[1 / 12] * 4, 1 / 3]) == pytest.approx(1 / 3)
    assert tv_distance(FAIR, [1 / 4, *[1 / 8] * 4, 1 / 4]) == pytest.approx(1 / 6)
    with pytest.raises(ValueError, match=r"sum to 1\.08333"):
        tv_distance(FAIR, [1 / 6, 1 / 6, 1 / 8, 1 / 8, 1 / 8, 9 / 24])


def test_random_vectors_obey_the_definitions_and_the_inequalities():
    rng = np.random.default_rng(0)
    for _ in range(200):
        p, q = rng.dirichlet(np.ones(rng.integers(2, 9)), 2)
        for kind, distance in OTHERS.items():
            assert distance(p, q) == pytest.approx(exact_notions.divergence(kind, p, q), abs=1e-9)
            assert distance(p, p) == 0
        d = tv_distance(p, q)
        assert hellinger_distance(p, q) ** 2 <= d <= separation(p, q) + 1e-12
        assert 2 * d**2 <= kl_divergence(p, q) <= math.log1p(chi_squared(p, q))


def test_states_that_one_side_lacks():
    narrow, wide = [1, 0, 0], [0.5, 0.5, 0]
    assert [distance(narrow, wide) for distance in OTHERS.values()] == pytest.approx(
        [math.log(2), 1, math.sqrt(1 - math.sqrt(0.5)), 1]
    )
    assert kl_divergence(wide, narrow) == chi_squared(wide, narrow) == math.inf
    assert separation(wide, narrow) == 0.5


def test_labels_are_matched_in_any_order():
    assert tv_distance({"a": 0.25, "b": 0.75}, pd.Series({"b": 0.75, "a": 0.25})) == 0
    assert tv_distance({"a": 0.25, "b": 0.75}, {"c": 0.5, "b": 0.5}) == 0.5
    assert tv_distance(pd.Series([0.25, 0.75], ["z", "a"]), [0.25, 0.75]) == 0


@pytest.mark.parametrize(
    ("p", "q", "message"),
    [
        ([0.5, 0.5], FAIR, "2 probabilities and q has 6"),
        ({"rice": -0.5, "pasta": 1.5}, {"rice": 1}, "'rice' the probability -0.5"),
        ([math.nan, 1], [0, 1], "nan"),
        ([], [], "non-empty"),
        ({1: 0.5, 2: 0.5}, [0.5, 0.5], "both by label"),
        (pd.Series([0.5, 0.5], ["a", "a"]), {"a": 1}, "'a' 2 times"),
    ],
)
def test_bad_vectors_are_refused(p, q, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tv_distance(p, q)
