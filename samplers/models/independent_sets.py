"""Uniform independent sets of a graph, by toggling."""

from typing import Any

from ..chain import Chain
from ..moves import neighbour_sum
from .catalogue import model
from .hardcore import Params, hardcore


def _toggle(x: Any, v: int, params: Params) -> None:
    x[v] = x[v] + neighbour_sum(x, params.table, v) == 0


def _step(x: Any, params: Params, rng: Any) -> None:
    _toggle(x, rng.integers(len(x)), params)


def _role(x: Any, y: Any, v: int, params: Params) -> int:
    """1 if v is free in both copies and held by one, 2 if it is blocked in both, else 0."""
    in_x, in_y = neighbour_sum(x, params.table, v) > 0, neighbour_sum(y, params.table, v) > 0
    return 2 * int(in_x & in_y) + int((in_x | in_y | (x[v] == y[v])) == 0)


def _paired(x: Any, y: Any, params: Params, rng: Any) -> None:
    # On the same vertex a disagreement only changes sides. So vertices are paired, v with s - v, and where
    # one is a disagreement and the other blocked, y plays the partner. That permutes y's choices.
    n = len(x)
    v, total = rng.integers(n), rng.integers(n)
    partner = total - v + (n if total < v else 0)
    crossed = _role(x, y, v, params) + _role(x, y, partner, params) == 3
    _toggle(x, v, params)
    _toggle(y, partner if crossed else v, params)


@model
def independent_sets(graph: Any) -> Chain:
    """Independent sets: one step toggles a uniform vertex if the set stays independent. It starts empty.

    The target is uniform on them, as for `hardcore(graph, 1)`, which supplies exact samples.
    """
    heat_bath = hardcore(graph, 1.0)
    return heat_bath.replace(
        step=_step,
        cost=heat_bath.cost,
        reversible=True,
        worst_starts=heat_bath.worst_starts,
        statistics=heat_bath.statistics,
        sampler=heat_bath,
        coupling=_paired,
        obstacle=None
        if len(heat_bath.params.table.heads)
        else "with no edges every step toggles, so it has period 2",
    )
