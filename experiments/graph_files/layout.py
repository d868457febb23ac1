"""Which rows of an edge list are edges, and which columns hold their ends and weights."""

import itertools
import re
from dataclasses import dataclass, field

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
from .rows import BLANKS, SAMPLE_ROWS, Row, find_delimiter, split, split_rows

_END = r"(?:n(?:ode)?|vertex)?(?:ids?|name|label)?"
_TAIL = re.compile(rf"(?:node|id)?(?:source|src|from|origin|start|sender){_END}")
_HEAD = re.compile(rf"(?:node|id)?(?:target|tgt|trg|dst|dest|destination|to|end|receiver|recipient){_END}")
_LETTER_PAIRS = {("u", "v"), ("i", "j"), ("x", "y"), ("head", "tail"), ("tail", "head")}
_NUMBER = re.compile(r"[-+]?(?:\d++[.,]?\d*+|\.\d++)(?:[eE][-+]?\d++)?")
_DECIMAL_COMMA = re.compile(r"[-+]?(?:0,\d+|\d{4,},\d+|\d+,(?:\d\d?|\d{4,}))(?:[eE][-+]?\d+)?")
_TITLE_ROWS = 10


@dataclass
class Layout:
    """How to read the rows of an edge list. Columns count from 0."""

    delimiter: str
    first_line: int  # Where the edges begin.
    width: int
    header: list[str] | None
    tail: int = 0
    head: int = 1
    weight: int | None = None
    kind: int | None = None  # Gephi's column of "Directed" or "Undirected".
    decimal_comma: bool = False
    notes: list[str] = field(default_factory=list)


def find_layout(text: bytes, remarks: list[str], konect: bool, options: Options) -> Layout:
    """Work out the layout from the first rows and from `remarks`, the comments above them."""
    delimiter = {"\\t": "\t"}.get(options.delimiter or "", options.delimiter)
    if delimiter is None:
        delimiter = find_delimiter(text, options.comments)
    elif len(delimiter) != 1 or delimiter in '"\r\n':
        raise ValueError(f"the delimiter must be one character, and no quote or line end, not {delimiter!r}")
    rows = _without_remarks(
        list(itertools.islice(split_rows(text, delimiter, options.comments), SAMPLE_ROWS))
    )
    notes = []
    if options.header is not False and (title := _title_rows(rows)):
        notes.append(f"Skipped {counted(title, 'title row')} above the header.")
        rows = rows[title:]
    if not rows:
        raise ValueError("the file lists no edges")
    if sum(map(bool, rows[0].fields)) < 2:
        raise ValueError(
            f"line {rows[0].line}, {listed(rows[0].fields)}, is not two vertices with a blank, comma, tab or "
            "semicolon between them; set delimiter to another character, or start a comment with '# '"
        )
    _refuse_adjacency_table(rows, options)
    layout = Layout(delimiter, rows[0].line, len(rows[0].fields), None, notes=notes)
    if _is_header(rows, text, delimiter) if options.header is None else options.header:
        layout.header, rows = rows[0].fields, rows[1:]
        if not rows:
            raise ValueError(f"the file lists no edges below its header, {listed(layout.header)}")
        layout.first_line = rows[0].line
        notes.append(f"Took {listed(layout.header)} for the header; header=False reads it as an edge.")
    elif remarks and len(names := split(remarks[-1].replace('"', ""), delimiter)) == layout.width:
        layout.header = names if _named_ends(names) else None
    _find_columns(layout, rows, konect, options)
    return layout


def is_number(field: str) -> bool:
    """Whether a field is written as a decimal number."""
    return bool(_NUMBER.fullmatch(field))


def _without_remarks(rows: list[Row]) -> list[Row]:
    """Drop the rows like "#comment" that cannot be edges, as they are unlike all unmarked rows."""
    plain = [row.fields for row in rows if not row.marked]
    if not plain:
        return rows
    numbered = all(is_number(field) for fields in plain[1:] or plain for field in fields[:2])
    width = len(plain[-1])
    return [
        row
        for row in rows
        if not row.marked
        or (
            sum(map(bool, row.fields)) > 1
            and len(row.fields) == width
            and (not numbered or _named_ends(row.fields))
        )
    ]


def _title_rows(rows: list[Row]) -> int:
    """How many rows stand above an unmistakable header, being too narrow or too wordy to be edges."""
    for at, row in enumerate(rows[:_TITLE_ROWS]):
        if _named_ends(row.fields):
            filled = sum(map(bool, row.fields))
            return at if all(sum(map(bool, above.fields)) != filled for above in rows[:at]) else 0
    return 0


def _named_ends(names: list[str]) -> tuple[int, int] | None:
    """The columns called source and target, or the like."""
    plain = list(map(plain_name, names))
    for tail_name, head_name in (("source".__eq__, "target".__eq__), (_TAIL.fullmatch, _HEAD.fullmatch)):
        tails = [at for at, name in enumerate(plain) if tail_name(name)]
        heads = [at for at, name in enumerate(plain) if head_name(name)]
        if tails and heads:
            return tails[0], heads[0]
    return None


def _is_header(rows: list[Row], text: bytes, delimiter: str) -> bool:
    first, below = rows[0].fields, [row.fields for row in rows[1:] if row.fields != rows[0].fields]
    if _named_ends(first) or (not first[0] and below and all(fields[0] for fields in below)):
        return True
    filled = [at for at, name in enumerate(first) if name]
    ends = [first[at] for at in filled[:2]]
    if not below or rows[0].attributes is not None or any(map(is_number, ends)):
        return False
    if any(plain_name(first[at]) in WEIGHT_NAMES for at in filled[2:]):
        return True
    if any(_recurs(name, text, delimiter, rows[0]) for name in ends):
        return False
    numeric = [at for at in filled if all(is_number(fields[at]) for fields in below if at < len(fields))]
    if numeric:
        return not any(is_number(first[at]) for at in numeric)
    # Edges like "n1 n2", "n3 n4" look alike with their numbers taken out; a header does not.
    stems = [re.sub(r"\d+", "0", name) for name in ends]
    if {re.sub(r"\d+", "0", name) for fields in below for name in fields} >= set(stems):
        return False
    tail, head = map(plain_name, ends)
    if (tail, head) in _LETTER_PAIRS or (
        tail[:-1] == head[:-1] != "" and tail[-1] + head[-1] in ("12", "01", "ab")
    ):
        return True
    if delimiter == BLANKS or max(map(len, ends)) == 1:
        return False
    raise ValueError(
        f"line {rows[0].line}, {listed(first)}, may be a header or an edge, as neither name comes again; "
        "set header=True or header=False"
    )


def _recurs(name: str, text: bytes, delimiter: str, first: Row) -> bool:
    """Whether `name` is a field of some row unlike the first."""
    written = name.split('"')[0].encode()
    return text.count(written) > 1 and any(
        name in row.fields and row.fields != first.fields for row in split_rows(text, delimiter, None)
    )


def _refuse_adjacency_table(rows: list[Row], options: Options) -> None:
    cells = [row.fields for row in rows]
    labelled = len(cells[0]) > 2 and cells[0][1:] == [fields[0] for fields in cells[1:]]
    square = len(cells) > 2 and all(
        len(fields) == len(cells) and all(map(is_number, fields)) for fields in cells
    )
    bare = square and all(float(fields[at].replace(",", ".")) == 0 for at, fields in enumerate(cells))
    if options.columns is None and (bare or (labelled and all(is_number(f) or not f for f in cells[1][1:]))):
        raise ValueError(
            "this looks like an adjacency table, not a list of edges; load it with NumPy or pandas and give "
            "the model that table, or set columns=(1, 2) if it does list edges"
        )


def _find_columns(layout: Layout, rows: list[Row], konect: bool, options: Options) -> None:
    names = layout.header or []
    columns = [
        [row.fields[at] for row in rows if at < len(row.fields)] for at in range(min(layout.width, 1000))
    ]
    used = [at for at, column in enumerate(columns) if any(column) or (names and names[at])]
    if names and not names[0] and len(used) > 2:
        used = [at for at in used if at]  # The index that pandas and R write.
    if options.columns is not None:
        if isinstance(options.columns, str) or len(options.columns) != 2:
            raise ValueError(
                f"columns must be a pair, like ('from', 'to') or (1, 2), not {options.columns!r}"
            )
        layout.tail, layout.head = (_column(choice, layout) for choice in options.columns)
    elif ends := _named_ends(names):
        layout.tail, layout.head = ends
    elif (
        names
        and len(used) > 2
        and plain_name(names[used[0]]) in ("id", "index", "edge", "edgeid", "row", *WEIGHT_NAMES)
    ):
        raise ValueError(f"which of {listed(names)} are the ends of an edge? Set columns to those two")
    else:
        layout.tail, layout.head = [*used, 0, 1][:2]
    others = [at for at in used if at not in (layout.tail, layout.head)]
    kinds = [
        at
        for at in others
        if {kind.lower() for kind in columns[at]}
        in ({"directed"}, {"undirected"}, {"directed", "undirected"})
    ]
    layout.kind = kinds[0] if kinds else None
    others = [at for at in others if at != layout.kind]

    if rows[0].attributes is not None:
        return
    if options.weight not in (USUAL_WEIGHT, None):
        layout.weight = _column(str(options.weight), layout)
    elif names:
        chosen = choose_weight([names[at] for at in others], options.weight)
        layout.weight = None if chosen is None else names.index(chosen)
    elif others and options.weight is not None:
        if not konect:
            _check_third_column(rows[0], columns[others[0]], len(others))
        layout.weight = others[0]
    if len({layout.tail, layout.head, layout.weight}) < 3:
        raise ValueError("the two ends and the weight must be in different columns, which count from 1")
    titles = [(names[at] if names else "") or f"column {at + 1}" for at in range(layout.width)]
    layout.notes += weight_notes(
        None if layout.weight is None else titles[layout.weight], [titles[at] for at in others]
    )
    if layout.weight is not None:
        weights = (row.fields[layout.weight] for row in rows if layout.weight < len(row.fields))
        layout.decimal_comma = any(map(_DECIMAL_COMMA.fullmatch, weights))


def _check_third_column(row: Row, column: list[str], extra_columns: int) -> None:
    """An unnamed column is taken for the weight only if it is the sole candidate and is not a clock."""
    fix = "set weight to the number of the column of weights, from 1, or weight=None"
    if extra_columns > 1:
        raise ValueError(
            f"line {row.line}, {listed(row.fields)}, has {len(row.fields)} fields and no header; {fix}. "
            "Names with blanks need quotes, or commas or tabs between them"
        )
    if all(re.fullmatch(r"\d{10}|\d{13}", value) for value in column):
        raise ValueError(f"line {row.line}: {shown(column[0])} may be a weight or a time stamp; {fix}")


def _column(choice: str | int, layout: Layout) -> int:
    names = layout.header or []
    if choice in names:
        return names.index(str(choice))
    number = str(choice).removeprefix("column ")
    if number.isdecimal() and 1 <= int(number) <= layout.width:
        return int(number) - 1
    known = f"{listed(names)}, or " if names else ""
    raise ValueError(f"there is no column {choice!r}; the columns are {known}1 to {layout.width}")
