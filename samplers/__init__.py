"""What a chain is and how it runs."""

from .chain import Chain
from .combinators import lazy, mixture, sequence
from .declarations import Bounding, Order, StationaryTime, Statistic
from .errors import StepError
from .models import (
    cafeteria,
    colorings,
    curie_weiss,
    cycle,
    hardcore,
    hypercube,
    independent_sets,
    ising,
    perfect_matchings,
    potts,
    random_transpositions,
    random_walk,
    riffle,
    top_to_random,
)
from .moves import (
    changed_sites,
    degree,
    first_edge,
    index_and_uniform,
    move_card,
    neighbour_sum,
    neighbour_table,
    neighbours,
    random_neighbour,
    riffle_cards,
)
from .perfect import exact_samples
from .simulation import record, simulate
from .spaces import Arrangements, Finite, Permutations, Product
from .starts import Distribution
from .weighted import glauber, metropolis

__all__ = [
    "Arrangements",
    "Bounding",
    "Chain",
    "Distribution",
    "Finite",
    "Order",
    "Permutations",
    "Product",
    "StationaryTime",
    "Statistic",
    "StepError",
    "cafeteria",
    "changed_sites",
    "colorings",
    "curie_weiss",
    "cycle",
    "degree",
    "exact_samples",
    "first_edge",
    "glauber",
    "hardcore",
    "hypercube",
    "independent_sets",
    "index_and_uniform",
    "ising",
    "lazy",
    "metropolis",
    "mixture",
    "move_card",
    "neighbour_sum",
    "neighbour_table",
    "neighbours",
    "perfect_matchings",
    "potts",
    "random_neighbour",
    "random_transpositions",
    "random_walk",
    "record",
    "riffle",
    "riffle_cards",
    "sequence",
    "simulate",
    "top_to_random",
]
