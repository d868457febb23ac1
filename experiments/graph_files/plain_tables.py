"""The quick way through an edge list, by pandas, open to files that hold nothing in need of a decision."""

import io
import itertools
import re
from typing import Any

import numpy as np

from .layout import Layout
from .listing import INTEGER, NUMBER, Listing, Options, as_integers
from .rows import BLANKS, MARKERS, is_comment, looks_like_edge

_CHUNK_ROWS = 2**21  # Bounds the number of Python strings alive at once.


def read_plain_table(text: bytes, layout: Layout, options: Options) -> Listing | None:
    """The edges, if all rows have the same fields: unquoted vertices and plain numbers. Otherwise None."""
    if layout.delimiter not in (BLANKS, "\t", ",", ";", "|") or layout.width > 100:
        return None
    start = sum(map(len, itertools.islice(io.BytesIO(text), layout.first_line - 1)))
    body = uncommented = b"\n" + text[start:]
    if options.comments is not False and (b"\n#" in body or b"\n%" in body):
        edge = "(?!)" if options.comments else looks_like_edge(layout.delimiter)
        uncommented = re.sub(rf"\n(?!{edge})[#%].*".encode(), b"", body)
    if _all_rows_match(uncommented, INTEGER % 17, layout):
        return _numbered(uncommented, layout)
    name = r'[^\s"{(#]++' if layout.delimiter == BLANKS else rf'[^\n"{{{re.escape(layout.delimiter)}]++'
    return _named(body, layout) if _all_rows_match(body, name, layout) else None


def _all_rows_match(body: bytes, vertex: str, layout: Layout) -> bool:
    fields = [vertex if at in (layout.tail, layout.head) else NUMBER for at in range(layout.width)]
    if layout.delimiter == BLANKS:
        row = r"[ \t]*+" + r"[ \t]++".join(fields) + r"[ \t]*+"
    else:
        row = re.escape(layout.delimiter).join(fields)
    if layout.decimal_comma or not re.search(rb"[^\n]", body):
        return False
    return not re.search(rf"\n(?!{row}\n|\n|\Z)".encode(), body)


def _numbered(body: bytes, layout: Layout) -> Listing:
    return _listing(*_factorized(_read_csv(body, layout, np.int64), layout))


def _named(body: bytes, layout: Layout) -> Listing | None:
    index: dict[str, int] = {}
    ends, weights = [], []
    for table in _read_csv(body, layout, object, chunksize=_CHUNK_ROWS):
        labels, chunk_ends, chunk_weights = _factorized(table, layout)
        ends.append(np.array([index.setdefault(label, len(index)) for label in labels], np.int32)[chunk_ends])
        weights.append(chunk_weights)
    if (layout.header and layout.header[layout.tail] in index) or not all(
        label == label.strip()
        and label[0] not in MARKERS
        and not (label[0] == "/" and is_comment(label + layout.delimiter + "x", None))
        and (layout.delimiter != BLANKS or len(label.split()) == 1)
        for label in index
    ):
        return None
    joined = None if layout.weight is None else np.concatenate(weights)
    return _listing(as_integers(list(index)), np.concatenate(ends), joined)


def _read_csv(body: bytes, layout: Layout, vertex_type: type, chunksize: int | None = None) -> Any:
    import pandas as pd

    types: Any = {layout.tail: vertex_type, layout.head: vertex_type}
    if layout.weight is not None:
        types[layout.weight] = np.float64
    return pd.read_csv(
        io.BytesIO(body),
        sep=r"\s+" if layout.delimiter == BLANKS else layout.delimiter,
        header=None,
        usecols=list(types),
        dtype=types,
        na_filter=False,
        chunksize=chunksize,
    )


def _factorized(table: Any, layout: Layout) -> tuple[list[Any], np.ndarray, np.ndarray | None]:
    """The labels in order of appearance, the ends of the edges as indices of those, and the weights."""
    import pandas as pd

    ends, labels = pd.factorize(np.column_stack([table[layout.tail], table[layout.head]]).ravel())
    weights = None if layout.weight is None else table[layout.weight].to_numpy(np.float64, copy=True)
    return labels.tolist(), ends.astype(np.int32), weights


def _listing(labels: list[Any], ends: np.ndarray, weights: np.ndarray | None) -> Listing:
    return Listing("an edge list", labels, ends[0::2], ends[1::2], weights)
