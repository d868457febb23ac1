"""Where the edges of an edge list begin, and which columns hold their ends and weights."""

import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass

from .headers import count_title_rows, is_header, is_pair, names_ends, remark_test
from .listing import (
    USUAL_WEIGHT,
    WEIGHT_NAMES,
    Options,
    choose_weight,
    counted,
    listed,
    plain_name,
    shown,
    weight_notes,
)
from .rows import SAMPLE_ROWS, Row, find_delimiter, is_number, split, split_rows

MAX_COLUMNS = 1000
_NOT_ENDS = ("id", "index", "edge", "edgeid", "row", *WEIGHT_NAMES)
# 1,234 might be a thousand and more; these cannot be.
_DECIMAL_COMMA = re.compile(r"[-+]?(?:0,\d+|\d{4,},\d+|\d+,(?:\d\d?|\d{4,}))(?:[eE][-+]?\d+)?")


@dataclass
class Layout:
    """How to read the rows of an edge list. Columns count from 0."""

    delimiter: str
    first_line: int  # Where the edges begin.
    width: int
    header: list[str]  # Empty if there is none.
    is_remark: Callable[[Row], bool]
    notes: list[str]
    tail: int = 0
    head: int = 1
    weight: int | None = None
    kind: int | None = None  # Gephi's column of "Directed" or "Undirected".
    decimal_comma: bool = False


def find_layout(text: bytes, remarks: list[str], konect: bool, options: Options) -> Layout:
    """Work out the layout from the first rows and from `remarks`, the comments above them."""
    delimiter = {"\\t": "\t"}.get(options.delimiter or "", options.delimiter)
    if delimiter is None:
        delimiter = find_delimiter(text, options.comments)
    elif len(delimiter) != 1 or not delimiter.isascii() or delimiter.isalnum() or delimiter in '"\r\n':
        raise ValueError(f"the delimiter must be a blank, a tab or one punctuation mark, not {delimiter!r}")
    rows = list(itertools.islice(split_rows(text, delimiter, options.comments), SAMPLE_ROWS))
    is_remark = remark_test(rows, delimiter)
    rows, notes = [row for row in rows if not is_remark(row)], []
    if options.header is not False and (title := count_title_rows(rows)):
        notes.append(f"Skipped {counted(title, 'title row')} above the header.")
        rows = rows[title:]
    _check_first_rows(rows, options)

    width, header = len(rows[0].fields), []
    if (
        is_header(rows, text, delimiter, options.comments, notes)
        if options.header is None
        else options.header
    ):
        header, rows = rows[0].fields, rows[1:]
        if not rows:
            raise ValueError(f"the file lists no edges below its header, {listed(header)}")
        notes.append(f"Took {listed(header)} for the header; header=False reads it as an edge.")
    elif remarks and len(names := split(remarks[-1].replace('"', ""), delimiter)) == width:
        header = names if names_ends(names) or is_pair(names) else []

    layout = Layout(delimiter, rows[0].line, width, header, is_remark, notes)
    columns = [[row.fields[at] for row in rows if at < len(row.fields)] for at in range(width)]
    others = _find_ends(layout, columns, options)
    if rows[0].attributes is None:
        _find_weight(layout, columns, others, konect, options)
    if len({layout.tail, layout.head, layout.weight}) < 3:
        raise ValueError("the two ends and the weight must be in different columns, which count from 1")
    return layout


def _check_first_rows(rows: list[Row], options: Options) -> None:
    if not rows:
        raise ValueError("the file lists no edges")
    first = rows[0]
    if first.filled < 2:
        raise ValueError(
            f"line {first.line}, {listed(first.fields)}, is not two vertices with a blank, comma, tab or "
            "semicolon between them; set delimiter to another character, or start a comment with '# '"
        )
    if len(first.fields) > MAX_COLUMNS:
        raise ValueError(f"line {first.line} has more than the limit of {MAX_COLUMNS:,} columns")
    if options.columns is None and _is_adjacency_table([row.fields for row in rows]):
        raise ValueError(
            "this looks like an adjacency table, not a list of edges; load it with NumPy or pandas and give "
            "the model that table, or set columns=(1, 2) if it does list edges"
        )


def _is_adjacency_table(cells: list[list[str]]) -> bool:
    """It has the same labels along the top and down the side, or is square with zeros on the diagonal."""
    if len(cells) < 3 or any(len(row) != len(cells) for row in cells):
        return False
    if not all(is_number(cell) or not cell for row in cells[1:] for cell in row[1:]):
        return False
    labelled = not is_number(cells[0][0]) and cells[0][1:] == [row[0] for row in cells[1:]]
    return labelled or all(re.fullmatch(r"0[.,]?0*(e\+00)?", row[at]) for at, row in enumerate(cells))


def _find_ends(layout: Layout, columns: list[list[str]], options: Options) -> list[int]:
    """Set the columns of the ends and of the kind of edge, and return the others that hold anything."""
    names = layout.header
    used = [at for at, column in enumerate(columns) if any(column) or (names and names[at])]
    if names and not names[0] and len(used) > 2:
        used = [at for at in used if at]  # The index that pandas and R write.
    if options.columns is not None:
        if isinstance(options.columns, str) or len(options.columns) != 2:
            raise ValueError(f"columns must be a pair, like ('a', 'b') or (1, 2), not {options.columns!r}")
        layout.tail, layout.head = (_column(choice, layout) for choice in options.columns)
    elif ends := names_ends(names):
        layout.tail, layout.head = ends
    else:
        layout.tail, layout.head = [*used, 0, 1][:2]
        if names and (
            (len(used) > 2 and plain_name(names[layout.tail]) in _NOT_ENDS)
            or plain_name(names[layout.head]) == USUAL_WEIGHT
        ):
            raise ValueError(f"which of {listed(names)} are the ends of an edge? Set columns to those two")
    others = [at for at in used if at not in (layout.tail, layout.head)]
    for at in others:
        if columns[at] and {kind.lower() for kind in columns[at]} <= {"directed", "undirected"}:
            layout.kind = at
    return [at for at in others if at != layout.kind]


def _find_weight(
    layout: Layout, columns: list[list[str]], others: list[int], konect: bool, options: Options
) -> None:
    names = [name or f"column {at + 1}" for at, name in enumerate(layout.header or [""] * layout.width)]
    if options.weight not in (USUAL_WEIGHT, None):
        layout.weight = _column(str(options.weight), layout)
    elif layout.header:
        chosen = choose_weight([names[at] for at in others], options.weight)
        layout.weight = None if chosen is None else names.index(chosen)
    elif others and options.weight is not None:
        if not konect:
            _check_unnamed_columns([columns[at] for at in others], layout)
        layout.weight = others[0]
    chosen = None if layout.weight is None else names[layout.weight]
    layout.notes += weight_notes(chosen, [names[at] for at in others])
    if layout.weight is not None:
        layout.decimal_comma = any(map(_DECIMAL_COMMA.fullmatch, columns[layout.weight]))


def _check_unnamed_columns(candidates: list[list[str]], layout: Layout) -> None:
    """An unnamed column is taken for the weight only if it is the sole candidate and is not a clock."""
    fix = "set weight to the number of the column of weights, from 1, or weight=None"
    if len(candidates) > 1:
        raise ValueError(
            f"line {layout.first_line} has {layout.width} fields and no header; {fix}. "
            "Names with blanks need quotes, or commas or tabs between them"
        )
    if all(re.fullmatch(r"1\d{9}|1\d{12}", value) for value in candidates[0]):
        raise ValueError(f"line {layout.first_line}: {shown(candidates[0][0])} may be a time stamp; {fix}")


def _column(choice: str | int, layout: Layout) -> int:
    if choice in layout.header:
        return layout.header.index(str(choice))
    number = str(choice).removeprefix("column ")
    if number.isdecimal() and 1 <= int(number) <= layout.width:
        return int(number) - 1
    known = f"{listed(layout.header)}, or " if layout.header else ""
    raise ValueError(f"there is no column {choice!r}; the columns are {known}1 to {layout.width}")
