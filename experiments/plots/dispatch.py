"""`plot`, which tells from what it is given what to draw."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from matplotlib.axes import Axes

from ...estimators.results import Curve, MixingTime, Result
from .curves import plot_curves
from .style import new_axes
from .tables import plot_table


def plot(result: Any, ax: Axes | None = None, **options: Any) -> Axes:
    """Draw `result` on `ax`, or on a new figure, and return the Axes. It needs no display."""
    draw, arguments = _choose(result)
    known = [name for name, p in inspect.signature(draw).parameters.items() if p.kind is p.KEYWORD_ONLY]
    for name in sorted(options.keys() - set(known))[:1]:
        raise TypeError(f"this kind of plot has no option {name!r}; it has: {', '.join(known)}")
    ax = new_axes(ax)
    draw(ax, *arguments, **options)
    return ax


def _choose(result: Any) -> tuple[Callable[..., None], tuple[Any, ...]]:
    if hasattr(result, "groupby") and hasattr(result, "columns"):
        return plot_table, (result,)
    if isinstance(result, Mapping):
        members, labels = list(result.values()), list(result)
    else:
        is_many = isinstance(result, Iterable) and not isinstance(result, str | Result)
        members, labels = list(result) if is_many else [result], None
    if not members:
        raise ValueError("there is nothing to plot")
    if all(isinstance(member, Curve | MixingTime) for member in members):
        return plot_curves, (members, labels)
    kinds = " and ".join(dict.fromkeys(type(member).__name__ for member in members))
    raise TypeError(
        f"cannot plot {kinds}: plot takes curves, mixing times, laws or hitting times, "
        "alone or in a list or dict, or the DataFrame of a sweep"
    )
