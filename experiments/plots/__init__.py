"""Plots of results, fit for a paper. docs/plots.md shows each kind."""

from .dispatch import plot
from .style import panels, save_figure

__all__ = ["panels", "plot", "save_figure"]
