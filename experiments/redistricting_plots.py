"""The picture of an ensemble of districting plans."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .plots import plot
from .plots.legends import add_legend
from .plots.style import BLUE, GREY, SKY, VERMILION, label_axes, panels, plain, set_scale

if TYPE_CHECKING:
    from .redistricting import Ensemble

_WHISKERS = (1, 99)  # percentiles
_BINS = 40


def draw_ensemble(ensemble: Ensemble) -> Figure:
    """A panel for each thing that `Ensemble.plot` shows."""
    has_votes = ensemble.shares is not None
    names = ["seats", "efficiency gap", "mean-median"] if has_votes else ["cut edges", "population deviation"]
    first, *others, by_start, distance = panels(3 if has_votes else 2, 2)
    if has_votes:
        _draw_shares(first, ensemble)
    for ax, name in zip(others if has_votes else [first, *others], names, strict=True):
        _draw_histogram(ax, ensemble, name)
    _draw_starts(by_start, ensemble)
    plot(ensemble.mixing, distance).set_title("How long must a run be?", fontsize="medium")
    return first.figure.figure


def _draw_boxes(ax: Axes, samples: Any) -> None:
    ax.boxplot(
        samples,
        whis=_WHISKERS,
        showfliers=False,
        patch_artist=True,
        widths=0.5,
        label="ensemble, 1% to 99%",
        boxprops={"facecolor": SKY, "linewidth": 0.6},
        medianprops={"color": BLUE},
    )


def _draw_shares(ax: Axes, ensemble: Ensemble) -> None:
    """Box plots of the first party's vote share, from its weakest district to its strongest."""
    given: Any = ensemble.given_shares
    _draw_boxes(ax, ensemble.shares)
    ax.axhline(0.5, color=GREY, linewidth=0.6, linestyle=":")
    ax.plot(np.arange(len(given)) + 1, given, "o", color=VERMILION, markersize=5, zorder=3, label="the plan")
    set_scale(ax, "x", "linear", whole=True)
    label_axes(
        ax, "districts, in order of vote share", f"vote share of {plain(ensemble.party, 28)}", "Vote shares"
    )
    add_legend(ax)


def _draw_histogram(ax: Axes, ensemble: Ensemble, name: str) -> None:
    """The law of one statistic in the ensemble, with the plan's rank."""
    values, rank = ensemble.statistics[name], ensemble.rank(name)
    is_whole, bins = values.dtype.kind == "i", _BINS
    if is_whole:
        width = np.ptp(values) // _BINS + 1
        bins = np.arange(values.min() - 0.5, values.max() + width + 0.5, width).tolist()
    else:
        values = values.round(12)  # values that differ only by rounding cannot be split into bins
    ax.hist(values, bins, weights=np.full(len(values), 1 / len(values)), color=SKY, rwidth=0.9)
    ax.axvline(ensemble.given[name], color=VERMILION, label="the plan")
    set_scale(ax, "x", "linear", whole=is_whole)
    label_axes(ax, name, "share of the ensemble", f"{rank.below:.1%} below the plan, {rank.equal:.1%} equal")
    add_legend(ax)


def _draw_starts(ax: Axes, ensemble: Ensemble) -> None:
    origins = np.unique(ensemble.origins)
    _draw_boxes(ax, [ensemble.statistics["cut edges"][ensemble.origins == origin] for origin in origins])
    ax.axhline(ensemble.given["cut edges"], color=VERMILION, label="the plan")
    ax.set_xticks(origins + 1, [f"far plan {origin}" if origin else "the plan" for origin in origins])
    set_scale(ax, "y", "linear", whole=True)
    label_axes(ax, "start of the run", "cut edges", f"After {ensemble.steps:,} steps, by start")
    add_legend(ax)
