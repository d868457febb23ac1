"""Edge lists: SNAP, KONECT, CSV, TSV and the files of `networkx.write_edgelist`."""

import itertools
import math
import re
import unicodedata
from array import array
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .layout import Layout, find_layout
from .listing import (
    USUAL_WEIGHT,
    Listing,
    Options,
    as_integers,
    check_size,
    choose_weight,
    counted,
    listed,
    shown,
    two_sides,
    weight_notes,
)
from .plain_tables import read_plain_table
from .rows import BLANKS, MARKERS, SAMPLE_ROWS, Row, is_number, lines_of, split_rows

_MISSING_VALUES = {"NA", "N/A", "n/a", "NaN", "nan", "None", "null", "NULL", "#N/A", "#DIV/0!", "#REF!"}
_KONECT = re.compile(r"\s*%\s*(sym|asym|bip)\s+(\w+)\s*")
_KONECT_SIZE = re.compile(r"^% *(\d{1,12}) +\d+ +\d+$", re.MULTILINE)
_SNAP_SIZE = re.compile(r"\bEdges: *(\d{1,12})\b")
_KONECT_MULTIGRAPHS = ("positive", "dynamic", "multi")
_UNDIRECTED = re.compile(r"\b(?:un-?|non-?|not )directed\b|\bdirected\W{1,4}(?:false|no|0)\b", re.IGNORECASE)


def read_edge_list(text: bytes, options: Options) -> Listing:
    """One edge a row. The comments at the top may give the direction, the size and the columns' names."""
    check_size(edges=text.count(b"\n") - SAMPLE_ROWS)
    opening = [] if options.comments is False else _opening_comments(text)
    konect = _KONECT.fullmatch(opening[0]) if opening else None
    layout = find_layout(text, [line.lstrip(MARKERS) for line in opening], bool(konect), options)
    if listing := read_plain_table(text, layout, options):
        listing.notes += _comment_notes(text, 0, options)
    else:
        listing = _read_rows(text, layout, options)
    listing.notes[:0] = layout.notes + _label_notes(listing.labels)
    if not layout.header and options.header is None and not konect:
        _refuse_size_line(listing, layout)

    said = "\n".join(opening)
    declared = (_KONECT_SIZE if konect else _SNAP_SIZE).search(said)
    if declared and (promised := int(declared[1])) > (found := len(listing.tails)):
        listing.notes.append(f"The file declares {promised:,} edges but lists {found:,}: is it cut short?")
    if konect:
        listing.form, listing.directed = "a KONECT edge list", konect[1] == "asym"
        listing.multigraph = konect[2].startswith(_KONECT_MULTIGRAPHS)
        return _number_sides_apart(listing) if konect[1] == "bip" else listing
    if listing.directed is None and re.search(r"\b(?:un|non)?directed\b", said, re.IGNORECASE):
        listing.directed = not _UNDIRECTED.search(said)
    return listing


def _opening_comments(text: bytes) -> list[str]:
    lines = filter(None, (line.strip() for _, line in itertools.islice(lines_of(text), SAMPLE_ROWS)))
    return list(itertools.takewhile(lambda line: line[0] in MARKERS, lines))


def _read_rows(text: bytes, layout: Layout, options: Options) -> Listing:
    """The general way, a row at a time, which can name the line of any fault."""
    index: dict[str, int] = {}
    ends, weights, kinds, attributes = array("i"), array("d"), set(), []
    marked: dict[str, Row] = {}
    repeated_headers = marked_edges = 0
    for row in split_rows(text, layout.delimiter, options.comments):
        fields = row.fields
        if row.line < layout.first_line or (row.marked and layout.is_remark(row)):
            continue
        if fields == layout.header and not (is_number(fields[layout.tail]) or fields[layout.tail] in index):
            repeated_headers += 1
            continue
        if len(fields) != layout.width:
            fields = _fitted(row, layout)
        tail, head = fields[layout.tail], fields[layout.head]
        if not tail or not head:
            raise ValueError(f"line {row.line}, {listed(fields)}, lacks one of the two vertices of an edge")
        if row.marked:
            marked_edges += 1
            marked.setdefault(fields[0], row)
        ends.append(index.setdefault(tail, len(index)))
        ends.append(index.setdefault(head, len(index)))
        if layout.weight is not None:
            weights.append(_weight(fields[layout.weight], row.line, layout))
        if layout.kind is not None:
            kinds.add(fields[layout.kind].lower())
        if row.attributes:
            attributes.append((len(ends) // 2 - 1, row.line, row.attributes))
    if not ends:
        raise ValueError("the file lists no edges")
    tails, heads = np.asarray(ends).reshape(-1, 2).T
    _refuse_doubtful_comments(marked, index, heads, layout)
    if options.comments is None:
        _refuse_edges_lost_as_comments(text, index, layout)
    listing = Listing(
        "an edge list", as_integers(list(index)), tails, heads, np.asarray(weights) if weights else None
    )
    listing.notes += _comment_notes(text, marked_edges, options)
    if repeated_headers:
        listing.notes.append(f"Skipped {counted(repeated_headers, 'repeat')} of the header.")
    if len(kinds) > 1 and options.directed is None:
        raise ValueError(f"the edges are of mixed kinds, {listed(sorted(kinds))}; set directed=True or False")
    listing.directed = "directed" in kinds if kinds else None
    if layout.weight is None and (attributes or options.weight != USUAL_WEIGHT):
        _take_attributes(listing, attributes, layout, options)
    return listing


def _comment_notes(text: bytes, marked_edges: int, options: Options) -> list[str]:
    count = text.count(b"\n#") + text.count(b"\n%") + text.startswith((b"#", b"%")) - marked_edges
    if count <= 0 or options.comments is False:
        return []
    return [f"Skipped {counted(count, 'comment line')}."]


def _label_notes(labels: Sequence[Any]) -> list[str]:
    """Labels stay as written, so point out those that a spreadsheet may have spoilt."""
    if not isinstance(labels[0], str):
        return []
    notes = []
    if missing := [label for label in labels if label in _MISSING_VALUES]:
        notes.append(f"Took {listed(missing)} for the names of vertices, not for missing values.")
    first_spelling: dict[str, str] = {}
    for label in labels:
        plain = " ".join(unicodedata.normalize("NFKC", label).split()).removesuffix(".0")
        if (other := first_spelling.setdefault(plain, label)) != label:
            notes.append(f"Kept apart labels that differ only in spelling, such as {other!a} and {label!a}.")
            break
    return notes


def _fitted(row: Row, layout: Layout) -> list[str]:
    """Spreadsheets add or leave out empty fields at the end of a row."""
    if layout.delimiter != BLANKS and not any(row.fields[layout.width :]):
        return (row.fields + [""] * layout.width)[: layout.width]
    delimiter = "a blank" if layout.delimiter == BLANKS else repr(layout.delimiter)
    raise ValueError(
        f"line {row.line}, {listed(row.fields)}, has {counted(len(row.fields), 'field')} where the first row "
        f"has {layout.width}; a name that holds {delimiter} needs double quotes around it"
    )


def _weight(written: Any, line: int, layout: Layout) -> float:
    value = written
    if layout.decimal_comma:
        value = None if "." in written else written.replace(",", ".")
    try:
        if math.isfinite(weight := float(value)):  # pyright: ignore[reportArgumentType]
            return weight
    except (TypeError, ValueError, OverflowError):
        pass
    fault = "is missing" if written == "" else f"{shown(written)} is not a plain finite number"
    blanks = ". Names with blanks need quotes, or commas or tabs between them" * (layout.delimiter == BLANKS)
    raise ValueError(f"line {line}: the weight {fault}; correct it, or set weight=None{blanks}")


def _take_attributes(
    listing: Listing, attributes: list[tuple[int, int, dict[str, Any]]], layout: Layout, options: Options
) -> None:
    """Find the weights in the dictionaries that end the rows, each given with its edge and line."""
    names = list(dict.fromkeys(name for *_, data in attributes for name in data))
    chosen = choose_weight(names, options.weight)
    listing.notes += weight_notes(chosen, names)
    if chosen is not None:
        listing.weights = np.ones(len(listing.tails))
        for edge, line, data in attributes:
            listing.weights[edge] = _weight(data.get(chosen, 1), line, layout)


def _refuse_doubtful_comments(
    marked: dict[str, Row], index: dict[str, int], heads: np.ndarray, layout: Layout
) -> None:
    """A row like "#a b" is an edge if "#a" also ends one, or if nothing suggests an edge commented out."""
    seen_as_head = np.bincount(heads, minlength=len(index)) > 0
    for label, row in marked.items():
        if label in index and seen_as_head[index[label]]:
            continue
        if layout.delimiter == BLANKS or label[1:] in index:
            raise _edge_or_comment(row.line, row.fields)


def _refuse_edges_lost_as_comments(text: bytes, index: dict[str, int], layout: Layout) -> None:
    """A line skipped as a comment may be an edge if it starts with a label, such as "# 1", of other rows."""
    if not any(label[0] in MARKERS for label in index):
        return
    kept = {
        row.line
        for row in split_rows(text, layout.delimiter, None)
        if row.marked and not layout.is_remark(row)
    }
    for number, line in lines_of(text):
        if line[0] in MARKERS and number not in kept:
            first = line.split(None if layout.delimiter == BLANKS else layout.delimiter)[0]
            if first.strip() in index:
                raise _edge_or_comment(number, [line.strip()])


def _edge_or_comment(line: int, fields: list[str]) -> ValueError:
    return ValueError(
        f"line {line}, {listed(fields)}, may be an edge or a comment; "
        "set comments=False if it is an edge, or comments=True"
    )


def _refuse_size_line(listing: Listing, layout: Layout) -> None:
    """Some files open with the numbers of vertices and edges, which would pass for an edge."""
    if len(listing.tails) < 3:
        return
    n, m = listing.labels[int(listing.tails[0])], listing.labels[int(listing.heads[0])]
    if m == len(listing.tails) - 1:
        rest = np.union1d(listing.tails[1:], listing.heads[1:])
        if n == len(rest) < len(listing.labels):
            raise ValueError(
                f"line {layout.first_line} may be an edge or the numbers of vertices and edges, {n} and {m}; "
                "set header=True to skip it, or header=False"
            )


def _number_sides_apart(listing: Listing) -> Listing:
    import pandas as pd

    (tails, left), (heads, right) = pd.factorize(listing.tails), pd.factorize(listing.heads)
    labels, attributes = two_sides(*([listing.labels[v] for v in side.tolist()] for side in (left, right)))
    note = f"It is bipartite: L marks the first column's {len(left):,} vertices, R the other {len(right):,}."
    return replace(
        listing,
        labels=labels,
        tails=tails,
        heads=heads + len(left),
        attributes=attributes,
        notes=[note, *listing.notes],
    )
