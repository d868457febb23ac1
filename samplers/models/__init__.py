"""The built-in chains, one a module. They use only what any user's chain can."""

from .cafeteria import cafeteria
from .catalogue import MODELS
from .colorings import colorings
from .curie_weiss import curie_weiss
from .cycle import cycle
from .hardcore import hardcore
from .hypercube import hypercube
from .independent_sets import independent_sets
from .ising import ising
from .perfect_matchings import perfect_matchings
from .potts import potts
from .random_transpositions import random_transpositions
from .random_walk import random_walk
from .redistricting import Election, cut_edges, election, flip, population_deviation, recom, reversible_recom
from .riffle import riffle
from .substitution import substitution
from .top_to_random import top_to_random

__all__ = [
    "MODELS",
    "Election",
    "cafeteria",
    "colorings",
    "curie_weiss",
    "cut_edges",
    "cycle",
    "election",
    "flip",
    "hardcore",
    "hypercube",
    "independent_sets",
    "ising",
    "perfect_matchings",
    "population_deviation",
    "potts",
    "random_transpositions",
    "random_walk",
    "recom",
    "reversible_recom",
    "riffle",
    "substitution",
    "top_to_random",
]
