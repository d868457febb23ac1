"""Matrix Market and DIMACS, which declare their size and number the vertices from 1."""

import io
import math
import re
from array import array
from typing import Any

import numpy as np

from .listing import NUMBER, Listing, Options, check_size, check_unnamed_weight, counted, shown, two_sides
from .unpacking import line_number

_BANNER = re.compile(
    rb"\s*%%?MatrixMarket[ \t]+matrix[ \t]+(coordinate|array)[ \t]+(pattern|integer|real|double)"
    rb"[ \t]+(general|symmetric|skew-symmetric)[ \t]*\n",
    re.IGNORECASE,
)
_SIZE = re.compile(rb"(?:\s|%.*+)*+((\d{1,18})[ \t]+(\d{1,18})(?:[ \t]+(\d{1,18}))?[ \t]*(?=\n))?")


def read_matrix_market(text: bytes, options: Options) -> Listing:
    """A square matrix is an adjacency table; any other joins its rows to its columns."""
    from scipy.io import mmread
    from scipy.sparse import coo_array

    check_unnamed_weight(options.weight, "Matrix Market")
    text, valued, symmetry = _checked_matrix(text)
    try:
        matrix: Any = coo_array(mmread(io.BytesIO(text)))
    except (ValueError, OverflowError) as error:
        raise ValueError(f"this is not valid Matrix Market: {error}") from error
    rows, columns = matrix.shape
    directed = rows == columns and symmetry != b"symmetric" and (matrix != matrix.T).nnz > 0
    keep = slice(None) if directed or rows != columns else matrix.row >= matrix.col
    weights = matrix.data[keep].astype(np.float64) if valued and options.weight is not None else None
    listing = Listing(
        "Matrix Market",
        range(1, rows + 1),
        matrix.row[keep],
        matrix.col[keep],
        weights,
        directed,
        not directed,
    )
    if weights is not None:
        listing.notes.append("The entries are the weights; weight=None ignores them.")
    if rows != columns:
        listing.labels, listing.attributes = two_sides(range(1, rows + 1), range(1, columns + 1))
        listing.heads = listing.heads + rows
        listing.notes.append("The matrix is not square, so it joins rows L1, L2, ... to columns R1, R2, ...")
    return listing


def _checked_matrix(text: bytes) -> tuple[bytes, bool, bytes]:
    """Text that is safe to give SciPy, whether it has values, and its symmetry.

    SciPy allocates whatever the size line asks for, and reads "1,5" as 1 without a word.
    """
    if not (banner := _BANNER.match(text)):
        raise ValueError(
            "line 1 should be like '%%MatrixMarket matrix coordinate real general', "
            "with pattern, integer or real entries"
        )
    form, field, symmetry = (word.lower() for word in banner.groups())
    size: Any = _SIZE.match(text, banner.end())
    sparse, valued = form == b"coordinate", field != b"pattern"
    where = f"line {line_number(text, size.end())}"
    if not size[1] or bool(size[4]) != sparse:
        raise ValueError(f"{where} should give the numbers of rows, columns{' and entries' * sparse}")
    rows, columns = int(size[2]), int(size[3])
    if not rows * columns or (rows != columns and symmetry != b"general"):
        raise ValueError(f"{where}: a {symmetry.decode()} matrix of a graph cannot be {rows} by {columns}")
    entries = int(size[4]) if sparse else rows * columns
    check_size(rows if rows == columns else rows + columns, entries)
    fields = [r"\d++"] * (2 * sparse) + [r"-?\d++" if field == b"integer" else NUMBER] * valued
    entry = r"[ \t]++".join(fields)
    if bad := re.compile(rf"\n(?![ \t]*+(?:{entry}[ \t]*+)?\n)(.+)".encode()).search(text, size.end()):
        raise ValueError(
            f"line {line_number(text, bad.start(1))}: {shown(bad[1].decode())} is no entry of a "
            f"{form.decode()} {field.decode()} matrix"
        )
    if not sparse and symmetry != b"general":
        entries = rows * (rows + (1 if symmetry == b"symmetric" else -1)) // 2
    if (found := len(re.compile(rb"\n[ \t]*+(?=\S)()").findall(text, size.end()))) != entries:
        raise ValueError(f"{where} declares {counted(entries, 'entry', 'entries')}, but {found:,} follow")
    blank_lines = b"%\n" * (line_number(text, size.start(1)) - 2)
    opening = b"%%MatrixMarket matrix " + b" ".join([form, field, symmetry]) + b"\n" + blank_lines
    return opening + text[size.start(1) :], valued, symmetry


def read_dimacs(text: bytes, options: Options) -> Listing:
    """A `p` line with the sizes, then edges `e u v` or arcs `a u v`, each with or without a weight."""
    check_unnamed_weight(options.weight, "DIMACS")
    n = declared = None
    ends, weights, kinds, values = array("i"), array("d"), set(), {}
    for number, line in enumerate(io.BytesIO(text), 1):
        if not (fields := line.split()) or fields[0].startswith(b"c"):
            continue
        try:
            match fields:
                case [b"p", _, vertices, edges] if n is None and vertices.isdigit() and edges.isdigit():
                    n, declared = int(vertices), int(edges)
                    check_size(n, declared)
                case _ if n is None:
                    raise ValueError("a line like 'p edge VERTICES EDGES' must come first")
                case [b"e" | b"a" as kind, tail, head, *weight] if len(weight) <= 1:
                    ends.extend((_vertex(tail, n), _vertex(head, n)))
                    weights.extend(map(_finite, weight))
                    kinds.add((kind, len(weight)))
                    if len(kinds) > 1:
                        raise ValueError(
                            "edges and arcs, or lines with and without a weight, cannot be mixed"
                        )
                case [b"n", vertex, value]:
                    values[_vertex(vertex, n)] = value.decode() if value.isalpha() else _finite(value)
                case _:
                    raise ValueError("expected 'e U V' or 'a U V WEIGHT'")
        except ValueError as error:
            raise ValueError(f"line {number}, {shown(line.decode().strip())}: {error}") from None
    if n is None or declared is None:
        raise ValueError("there is no line like 'p edge VERTICES EDGES'")
    tails, heads = np.asarray(ends).reshape(-1, 2).T
    # Some files count each edge twice, and list it once.
    if len(tails) < declared != 2 * len(tails):
        raise ValueError(f"the 'p' line declares {counted(declared, 'edge')}, but only {len(tails):,} follow")
    listing = Listing(
        "DIMACS", range(1, n + 1), tails, heads, directed=any(kind == b"a" for kind, _ in kinds)
    )
    if len(tails) != declared:
        listing.notes.append(f"The 'p' line declares {counted(declared, 'edge')}, and {len(tails):,} follow.")
    if weights and options.weight is not None:
        listing.weights = np.asarray(weights)
        listing.notes.append("The last number of each line is its weight; weight=None ignores them.")
    if values:
        listing.attributes = {"value": [values.get(v) for v in range(n)]}
    return listing


def _vertex(field: bytes, n: int) -> int:
    if field.isdigit() and 1 <= (vertex := int(field)) <= n:
        return vertex - 1
    raise ValueError(f"vertices are numbered from 1 to {n}")


def _finite(field: bytes) -> float:
    if re.fullmatch(NUMBER.encode(), field) and math.isfinite(value := float(field)):
        return value
    raise ValueError(f"{shown(field.decode())} is not a finite number")
