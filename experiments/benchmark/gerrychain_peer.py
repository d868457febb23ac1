"""`recom` and `flip` against GerryChain: the same graph, bounds and start, on one thread."""

import itertools
import time
from collections.abc import Iterator
from typing import Any

from ...samplers import Chain, flip, recom, simulate
from ...samplers.graphs import Graph
from ..graph_files import load_graph
from .timing import Row

TOLERANCE = 0.05


def peer_chain(
    model: str, graph: Graph, plan: Any, population: str | None, tolerance: float, seed: int = 0
) -> Iterator[Any]:
    """The partitions of GerryChain's default "recom" or "flip" from `plan`, which is the first of them."""
    import gerrychain  # pyright: ignore[reportMissingImports]
    import networkx as nx
    from gerrychain import constraints, proposals, updaters  # pyright: ignore[reportMissingImports]

    people = graph.attributes[population] if population else [1] * len(graph)
    network = nx.Graph()
    network.add_nodes_from((v, {"people": people[v], "district": int(plan[v])}) for v in range(len(graph)))
    network.add_edges_from(zip(graph.tails.tolist(), graph.heads.tolist(), strict=True))
    tally = {"population": updaters.Tally("people", alias="population")}
    start = gerrychain.Partition(gerrychain.Graph.from_networkx(network), "district", tally)
    if model == "recom":
        proposal, rules = proposals.build_recom_proposal_fn("people", sum(people) / len(start), tolerance), []
    else:
        balanced = constraints.within_percent_of_ideal_population(start, tolerance)
        proposal, rules = proposals.propose_random_flip, [constraints.single_flip_contiguous, balanced]
    return iter(gerrychain.MarkovChain(proposal, rules, initial_partition=start, total_steps=10**9, rng=seed))


def _peer_time(partitions: Iterator[Any], seconds: float) -> float:
    next(itertools.islice(partitions, 1, None))
    began, steps = time.process_time(), 0
    while time.process_time() - began < seconds:
        steps += sum(1 for _ in itertools.islice(partitions, 10))
    return (time.process_time() - began) / steps * 1e9


def _own_time(chain: Chain, seconds: float) -> float:
    simulate(chain, 1, rng=0, threads=1)  # compiles
    steps, began = round(seconds * 1e9 / (chain.cost or 1)), time.process_time()
    simulate(chain, steps, rng=0, threads=1, progress=False)
    return (time.process_time() - began) / steps * 1e9


def redistricting(counties: str | None = None, seconds: float = 2.0) -> Iterator[Row]:
    """Nanoseconds a step on one core. Our `flip` counts a hold as a step; GerryChain draws again instead."""
    workloads: list[Any] = [("20×20 grid", "grid:20x20", 4, None), ("100×100 grid", "grid:100x100", 18, None)]
    workloads[1:1] = [] if counties is None else [("Iowa", counties, 4, "TOTPOP")]
    for name, source, districts, population in workloads:
        graph = load_graph(source)[0]
        for model in recom, flip:
            chain = model(graph, districts, population, TOLERANCE)
            peer = peer_chain(model.__name__, graph, chain.start, population, TOLERANCE)
            ours, theirs = _own_time(chain, seconds), _peer_time(peer, seconds)
            title = f"{model.__name__}, {name}, {districts} districts"
            yield {"workload": title, "mixtime": ours, "GerryChain": theirs, "×": theirs / ours}
