"""Every model and combinator on a small instance, each beside its exact matrix."""

import math
from functools import cache

import exact
import networkx as nx
import numpy as np

from mixtime import samplers as mt

HOUSE = nx.house_graph()
GRID = nx.grid_2d_graph(2, 3)
ROOMS = nx.grid_2d_graph(3, 4)
LOOPED = nx.Graph([("a", "b"), ("b", "c"), ("c", "c"), ("c", "d"), ("b", "d")])
SIGNED = nx.Graph([(0, 1, {"weight": 1.5}), (1, 2, {"weight": -1}), (2, 0), (2, 3, {"weight": 0.3})])
ONE_WAY = nx.DiGraph([(0, 1), (1, 2), (2, 0), (2, 3), (3, 0, {"weight": 4}), (3, 1)])
SIZES = [2, 3, 2]


def log_tilt(x, params):
    return -math.inf if x[0] == 1 and x[1] == 2 else params[0] * x[1] * (x[0] - x[2])


def tilt_change(x, i, value, params):
    a, b, c = value if i == 0 else x[0], value if i == 1 else x[1], value if i == 2 else x[2]
    return -math.inf if a == 1 and b == 2 else params[0] * (b * (a - c) - x[1] * (x[0] - x[2]))


def tilt(x):
    return math.exp(log_tilt(x, (0.7,)))


def log_closeness(x, params):
    total = 0.0
    for i in range(len(x)):
        total -= params[0] * abs(x[i] - i)
    return total


def closeness_change(x, y, sites, params):
    total = 0.0
    for i in sites:
        total -= params[0] * (abs(y[i] - i) - abs(x[i] - i))
    return total


def closeness(x):
    return math.exp(log_closeness(x, (0.4,)))


def degree_ratio(x, y, params):
    return math.log(params[1][x[0]] / params[1][y[0]])


def scan_matrix():
    first, second, third = (exact.heat_bath(SIZES, tilt, [i]) for i in range(3))
    return exact.Exact(first.states, first.matrix @ second.matrix @ third.matrix, first.weights)


def combined(first, second, combine):
    return exact.Exact(first.states, combine(first.matrix, second.matrix), first.weights)


def model(name, *args):
    return lambda: (getattr(mt, name)(*args), getattr(exact, name)(*args))


def swaps(**options):
    chain = mt.metropolis(mt.random_transpositions(4), log_closeness, (0.4,), **options)
    return chain, exact.metropolis(exact.random_transpositions(4), closeness)


ZOO = {
    "cafeteria": model("cafeteria"),
    "cycle": model("cycle", 7),
    "hypercube": model("hypercube", 5),
    "walk": model("random_walk", LOOPED),
    "regular walk": model("random_walk", nx.petersen_graph()),
    "weighted walk": model("random_walk", nx.karate_club_graph()),
    "directed walk": model("random_walk", ONE_WAY),
    "ising": model("ising", HOUSE, 0.4, 0.2),
    "antiferromagnet": model("ising", GRID, -0.3),
    "spin glass": model("ising", SIGNED, 0.5, -0.1),
    "curie_weiss": model("curie_weiss", 6, 0.8),
    "potts": model("potts", nx.cycle_graph(4), 3, 0.7),
    "negative potts": model("potts", nx.path_graph(3), 3, -1.2),
    "colorings": model("colorings", nx.path_graph(4), 4),
    "independent_sets": model("independent_sets", HOUSE),
    "hardcore": model("hardcore", HOUSE, 1.7),
    "bipartite hardcore": model("hardcore", GRID, 0.8),
    "perfect_matchings": model("perfect_matchings", ROOMS),
    "top_to_random": model("top_to_random", 5),
    "riffle": model("riffle", 5),
    "random_transpositions": model("random_transpositions", 4),
    "lazy": lambda: (mt.lazy(mt.top_to_random(4), 0.3), exact.top_to_random(4).lazy(0.3)),
    "lazy with a cache": lambda: (mt.lazy(mt.curie_weiss(4, 0.5)), exact.curie_weiss(4, 0.5).lazy()),
    "glauber": lambda: (mt.glauber(mt.Product(SIZES), log_tilt, (0.7,)), exact.heat_bath(SIZES, tilt)),
    "local glauber": lambda: (
        mt.glauber(mt.Product(SIZES), log_tilt, (0.7,), change=tilt_change),
        exact.heat_bath(SIZES, tilt),
    ),
    "scan": lambda: (mt.glauber(mt.Product(SIZES), log_tilt, (0.7,), scan=True), scan_matrix()),
    "metropolis": swaps,
    "local metropolis": lambda: swaps(change=closeness_change),
    "constrained metropolis": lambda: (
        mt.metropolis(mt.independent_sets(HOUSE), log_closeness, (0.4,)),
        exact.metropolis(exact.independent_sets(HOUSE), closeness),
    ),
    "hastings": lambda: (
        mt.metropolis(
            mt.random_walk(HOUSE), log_closeness, (0.4, [d for _, d in HOUSE.degree]), hastings=degree_ratio
        ),
        exact.metropolis(exact.random_walk(HOUSE), closeness),
    ),
    "mixture": lambda: (
        mt.mixture([mt.top_to_random(4), mt.riffle(4)], [0.8, 0.2]),
        combined(exact.top_to_random(4), exact.riffle(4), lambda p, q: 0.8 * p + 0.2 * q),
    ),
    "sequence": lambda: (
        mt.sequence([mt.curie_weiss(4, 1.2), mt.ising(nx.complete_graph(4), 0.3)]),
        combined(exact.curie_weiss(4, 1.2), exact.curie_weiss(4, 1.2), lambda p, q: p @ q),
    ),
}


@cache
def pair(name):
    """The chain of that name, and its `Exact`."""
    return ZOO[name]()


def one_step_fit(chain, truth, draws=40_000):
    """The smallest p-value of the law of one step, from a few starts."""
    starts = [np.array(truth.states[i]) for i in np.linspace(0, len(truth.states) - 1, 4).astype(int)]
    return min(truth.fit(mt.simulate(chain, 1, draws, start=x, rng=1), truth.law(1, x)) for x in starts)
