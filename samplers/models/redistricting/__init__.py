"""Chains on districting plans, and the statistics of plans. `x[i]` is the district of unit i."""

from .flip import flip
from .recom import recom
from .reversible_recom import reversible_recom
from .statistics import Election, cut_edges, election, population_deviation

__all__ = ["Election", "cut_edges", "election", "flip", "population_deviation", "recom", "reversible_recom"]
