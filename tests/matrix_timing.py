"""Where an exact sparse matrix beats simulation. `python tests/matrix_timing.py` prints the table."""

import time

import exact
import networkx as nx
import numpy as np
from scipy import sparse

from mixtime import samplers as mt
from mixtime.estimators import mixing_time


def ring(n):
    shift = sparse.csr_array((np.ones(n), (np.arange(n), (np.arange(n) + 1) % n)))
    return exact.Exact([(i,) for i in range(n)], sparse.eye_array(n) / 2 + (shift + shift.T) / 4, np.ones(n))


def torus(rows, columns, beta):
    """The Ising heat bath, built with array operations."""
    graph, n = exact.numbered(nx.grid_2d_graph(rows, columns, periodic=True)), rows * columns
    states, weights = np.arange(2**n), np.zeros(2**n)
    for u, v in graph.edges:
        weights += beta * (1 - 2 * ((states >> u ^ states >> v) & 1))
    flipped = states[:, None] ^ 1 << np.arange(n)
    chances = 1 / (1 + np.exp(weights[:, None] - weights[flipped])) / n
    moves = sparse.csr_array((chances.ravel(), flipped.ravel(), np.arange(0, n * 2**n + 1, n)))
    truth = exact.Exact(range(2**n), moves + sparse.diags_array(1 - chances.sum(axis=1)), np.exp(weights))
    truth.number = {(0,): 0}
    return truth


def timed(run):
    began = time.perf_counter()
    return run(), time.perf_counter() - began


def ising(rows, columns):
    return lambda: torus(rows, columns, 0.3), mt.ising(nx.grid_2d_graph(rows, columns, periodic=True), 0.3)


if __name__ == "__main__":
    cases = {
        "cycle(64)": (lambda: ring(64), mt.cycle(64)),
        "cycle(500)": (lambda: ring(500), mt.cycle(500)),
        "Ising 4×4": ising(4, 4),
        "Ising 4×5": ising(4, 5),
        "Ising 3×7": ising(3, 7),
    }
    print("| chain | states | exact | matrix, s | mixtime | mixtime, s |\n|---|--:|--:|--:|--:|--:|")
    for title, (build, chain) in cases.items():
        answer, theirs = timed(lambda build=build: build().mixing_time(start=0))
        mixing_time(chain, start="default", budget=1e9, rng=0)
        found, ours = timed(lambda chain=chain: mixing_time(chain, start="default", threads=1, rng=0))
        bracket = f"[{found.low:,}, {found.high:,}]"
        print(
            f"| {title} | {chain.space.size:,} | {answer:,} | {theirs:.2f} | {bracket} | {ours:.2f} |",
            flush=True,
        )
