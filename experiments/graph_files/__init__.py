"""Graphs from files and from short names such as `grid:4x4`."""

from .loading import load_graph, read_graph

__all__ = ["load_graph", "read_graph"]
