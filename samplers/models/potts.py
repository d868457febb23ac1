"""The Potts model on a graph, by heat bath."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..chain import Chain
from ..moves import Neighbours, index_and_uniform, neighbour_table, neighbours
from ..spaces import Product, real_number, whole_number
from .catalogue import model
from .sites import MAX_SET_VALUES, bounding_sets, loop_cost, site_graph

MAX_COLOURS = 2**16


class _Params(NamedTuple):
    table: Neighbours
    beta: float
    q: int
    decay: NDArray[np.float64]  # exp(-|β| k): weights relative to the likeliest colour cannot overflow


def _step(x: Any, params: _Params, rng: Any, scratch: Any) -> None:
    (v, u), counts = index_and_uniform(len(x), rng), scratch[0]  # a short row has a constant length
    for colour in range(len(counts)):
        counts[colour] = 0
    for other in neighbours(params.table, v):
        counts[x[other]] += 1
    sign, best, total = 1 if params.beta > 0 else -1, -len(x), 0.0
    for count in counts:
        best = max(best, sign * count)
    for count in counts:
        total += params.decay[np.uint64(best - sign * count)]
    chosen, rest = 0, u * total
    for colour in range(len(counts) - 1):
        rest -= params.decay[np.uint64(best - sign * counts[colour])]
        chosen += rest >= 0
    x[v] = chosen


def _log_weight(x: Any, params: _Params) -> float:
    agreeing = 0
    for v in range(len(x)):
        for other in neighbours(params.table, v):
            agreeing += x[other] == x[v]
    return params.beta * agreeing / 2


def _bounding_step(x: Any, params: _Params, rng: Any, hopes: Any) -> None:
    # The heat bath picks the colour with the largest log weight plus Gumbel noise. A colour stays possible
    # if its best case reaches the largest worst case.
    v, assured = rng.integers(len(x)), -math.inf
    for colour in range(params.q):
        surely = maybe = 0
        for other in neighbours(params.table, v):
            surely, maybe = surely + (x[other] == 1 << colour), maybe + (x[other] >> colour & 1)
        noise = -math.log(rng.exponential() + 1e-300)
        assured = max(assured, noise + min(params.beta * surely, params.beta * maybe))
        hopes[colour] = noise + max(params.beta * surely, params.beta * maybe)
    possible = 0
    for colour in range(params.q):
        possible |= int(hopes[colour] >= assured) << colour
    x[v] = possible


@model
def potts(graph: Any, q: int, beta: float) -> Chain:
    """The Potts model with q colours: one step redraws one uniform vertex given its neighbours.

    The weight of a state is exp(β · the number of edges whose ends agree). It starts with one colour.
    """
    graph, q, beta = site_graph(graph), whole_number(q, "q", most=MAX_COLOURS), real_number(beta, "beta")
    n, looping, bounding = len(graph), loop_cost(graph), None
    params = _Params(neighbour_table(graph), beta, q, np.exp(-abs(beta) * np.arange(graph.degrees.max() + 1)))
    if q <= MAX_SET_VALUES:
        cost = q * (15 + looping)
        bounding = bounding_sets(Chain(_bounding_step, Product(n, 2**q), params, work=np.zeros(q), cost=cost))
    return Chain(
        _step,
        Product(n, q),
        params,
        target=_log_weight,
        work=np.zeros((1, q), np.int64),
        reversible=True,
        worst_starts=[np.zeros(n, np.int64)],
        bounding=bounding,
        site_labels=graph.labels,
        cost=2 + looping + 1.2 * q,
    )
