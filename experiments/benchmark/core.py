"""The seven core workloads through the public API, beside NumPy, JAX and plain Numba."""

import statistics
from collections.abc import Iterator
from typing import Any

import networkx as nx

from ... import samplers
from . import peers
from .timing import Row, nanoseconds, one_core, simulation_time


def workloads() -> tuple[dict[str, Any], dict[str, tuple[str, samplers.Chain, int, int]]]:
    """The graphs; and the title, chain, steps and trajectories of each workload."""
    graphs = {
        "walk": nx.random_regular_graph(8, 10_000, seed=1),
        "ising4": nx.grid_2d_graph(4, 4, periodic=True),
        "ising32": nx.grid_2d_graph(32, 32, periodic=True),
        "independent": nx.grid_2d_graph(5, 5),
    }
    return graphs, {
        "cycle": ("cycle(64)", samplers.cycle(64), 2000, 200_000),
        "walk": ("walk, 8-regular, 10^4 vertices", samplers.random_walk(graphs["walk"]), 1000, 100_000),
        "ising4": ("Ising, 4×4 torus", samplers.ising(graphs["ising4"], 0.4), 1000, 100_000),
        "ising32": ("Ising, 32×32 torus", samplers.ising(graphs["ising32"], 0.4), 20_000, 2000),
        "independent": (
            "independent sets, 5×5",
            samplers.independent_sets(graphs["independent"]),
            1000,
            100_000,
        ),
        "top_to_random": ("top_to_random(52)", samplers.top_to_random(52), 1000, 50_000),
        "riffle": ("riffle(52)", samplers.riffle(52), 200, 100_000),
    }


def core() -> Iterator[Row]:
    """Nanoseconds a step on one core."""
    (graphs, chains), ratios = workloads(), []
    with one_core():
        tools = {
            "NumPy": peers.with_numpy(graphs),
            "JAX": peers.with_jax(graphs),
            "Numba": peers.with_numba(graphs),
        }
        for name, (title, *run) in chains.items():
            theirs = {
                tool: nanoseconds(*runs[name]) if name in runs else None for tool, runs in tools.items()
            }
            ours = simulation_time(*run)  # pyright: ignore[reportArgumentType]
            ratios.append(min(filter(None, theirs.values())) / ours)
            yield {"workload": title, "mixtime": ours, **theirs, "× fastest": ratios[-1]}
    yield {
        "workload": "geometric mean",
        **dict.fromkeys(["mixtime", *tools]),
        "× fastest": statistics.geometric_mean(ratios),
    }


def threads() -> Iterator[Row]:
    """Nanoseconds a step on one thread and on two."""
    for title, chain, steps, trajectories in workloads()[1].values():
        one, two = (simulation_time(chain, steps, 4 * trajectories, count) for count in (1, 2))
        yield {"workload": title, "1 thread": one, "2 threads": two, "×": one / two}
