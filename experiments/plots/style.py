"""How every plot looks, and how it is made and saved with no display and no global settings."""

from __future__ import annotations

import io
import os
import textwrap
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's palette for the colour-blind, less its yellow, which is faint on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, BLACK = COLOURS
GREY = "#555555"
BAND_OPACITY = 0.2
SIZE = (6.0, 3.9)  # inches: the width of a page's text
DPI = 200


class _Figure(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png", dpi=110)
        return picture.getvalue()


def panels(columns: int = 1, rows: int = 1, size: tuple[float, float] | None = None) -> list[Axes]:
    """The Axes of a new figure, row by row. pyplot does not hold it, so it is freed like any object."""
    size = size or (SIZE if columns == rows == 1 else (4.8 * columns, 3.7 * rows))
    figure = _Figure(figsize=size, dpi=DPI, layout="constrained")
    axes = [figure.add_subplot(rows, columns, place + 1) for place in range(rows * columns)]
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
        ax._repr_png_ = figure._repr_png_  # pyright: ignore[reportAttributeAccessIssue]
    return axes


def new_axes(ax: Axes | None = None) -> Axes:
    """`ax`, or the Axes of a new figure."""
    if ax is not None and not isinstance(ax, Axes):
        raise TypeError(f"ax must be a matplotlib Axes, not {ax!r:.60}")
    return panels()[0] if ax is None else ax


def plain(text: object, width: int | None = None, lines: int = 2) -> str:
    """`text` so that matplotlib prints it as it is, never as mathematics; wrapped, if a `width` is given."""
    text = "".join(c if c.isprintable() else " " for c in str(text))
    if width is not None:
        text = textwrap.fill(text, width, max_lines=lines, placeholder=" …", break_on_hyphens=False)
    return text.replace("$", r"\$")


def label_axes(ax: Axes, x: str, y: str, title: str = "") -> None:
    """Name the axes and the plot. Pass the user's words through `plain` first."""
    ax.set_xlabel(x)
    ax.set_ylabel(y)
    if title:
        ax.set_title(title, fontsize="medium")


def save_figure(picture: Axes | Figure, path: str | os.PathLike[str], **settings: Any) -> Path:
    """Write the figure of `picture` as the suffix says: .png, .svg or .pdf. Equal plots give equal files."""
    from matplotlib import rc_context

    path = Path(path)
    undated = {".svg": {"Date": None}, ".pdf": {"CreationDate": None}}.get(path.suffix.lower())
    figure: Any = picture.get_figure()
    # Journals refuse the Type 3 fonts that a PDF gets by default.
    with rc_context({"pdf.fonttype": 42, "svg.hashsalt": "mixtime"}):
        figure.savefig(path, metadata=undated, **settings)
    return path
