"""Districting plans and the chains on them, from the definitions and with none of the product's code."""

import itertools
import math
from collections import Counter
from fractions import Fraction

import networkx as nx
from exact import Exact, put, uniform


def canonical(plan):
    numbers = {}
    return tuple(numbers.setdefault(district, len(numbers)) for district in plan)


class Plans:
    """All divisions of `graph` into `count` contiguous districts of `low` to `high` people."""

    def __init__(self, graph, count, low, high, population=None):
        self.graph, self.count = nx.convert_node_labels_to_integers(graph), count
        people, n = dict(self.graph.nodes(data=population, default=1)) if population else None, len(graph)
        subsets = (s for size in range(1, n + 1) for s in itertools.combinations(range(n), size))
        self.districts = {
            frozenset(s)
            for s in subsets
            if low <= (sum(map(people.get, s)) if people else len(s)) <= high
            and nx.is_connected(self.graph.subgraph(s))
        }
        self.states = sorted(map(self.plan, self.divisions(frozenset(self.graph), count)))

    def divisions(self, left, count):
        if not left or not count:
            yield from [] if left or count else [[]]
            return
        for district in self.districts:
            if min(left) in district and district <= left:
                yield from ([district, *rest] for rest in self.divisions(left - district, count - 1))

    def plan(self, parts):
        return canonical(next(i for i, part in enumerate(parts) if v in part) for v in self.graph)

    def parts(self, x):
        return [frozenset(v for v in self.graph if x[v] == district) for district in range(self.count)]

    def cut(self, x):
        return [(u, v) for u, v in self.graph.edges if x[u] != x[v]]

    def trees(self, x):
        return math.prod(
            round(nx.number_of_spanning_trees(self.graph.subgraph(part))) for part in self.parts(x)
        )

    def flip(self):
        """Metropolis-Hastings, where a uniform cut edge offers one of its ends to the other's district."""
        states = set(self.states)

        def offers(x):
            arcs = [arc for u, v in self.cut(x) for arc in ((u, v), (v, u))]
            counts = Counter(canonical(put(x, u, x[v])) for u, v in arcs)
            return {y: Fraction(count, len(arcs)) for y, count in counts.items() if y in states}

        def moves(x):
            taken = {y: min(chance, offers(y)[x]) for y, chance in offers(x).items()}
            return [(y, float(chance)) for y, chance in [*taken.items(), (x, 1 - sum(taken.values()))]]

        return Exact.from_moves(self.states, moves, uniform)

    def recom_law(self, x, choose=lambda cuts: cuts[-1:]):
        """The law of one step, over every order of the edges. `choose` gets the cuts, lightest first."""
        parts, law = self.parts(x), Counter()
        pairs = {frozenset((x[u], x[v])) for u, v in self.cut(x)}
        for pair in pairs:
            region = frozenset().union(*(parts[district] for district in pair))
            rest, outcomes = [part for part in parts if not part & region], Counter()
            orders = itertools.permutations(self.graph.subgraph(region).edges)
            for tree, ways in Counter(map(kruskal, orders)).items():
                sides = [side_of(tree, edge) for edge in tree]
                cuts = choose([side for side in sides if {side, region - side} <= self.districts])
                for side in cuts:
                    outcomes[self.plan([side, region - side, *rest])] += ways / len(cuts)
            law.update({y: ways / outcomes.total() / len(pairs) for y, ways in outcomes.items()})
        return law

    def recom(self):
        return Exact.from_moves(self.states, lambda x: self.recom_law(x).items())


def kruskal(edges):
    part, tree = {}, []
    for u, v in edges:
        if v not in part.setdefault(u, {u}):
            joined = part[u] | part.get(v, {v})
            part |= dict.fromkeys(joined, joined)
            tree.append((u, v))
    return tuple(tree)


def side_of(tree, edge):
    side = {edge[0]}
    for _ in tree:
        side = side.union(*(other for other in tree if other != edge and side.intersection(other)))
    return frozenset(side)
