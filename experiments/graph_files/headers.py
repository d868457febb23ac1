"""Which of the first rows of an edge list are remarks, a title or a header, and not edges."""

import re
from collections.abc import Callable

from .listing import WEIGHT_NAMES, listed, plain_name
from .rows import BLANKS, Row, is_number, looks_like_edge, split_rows

_END = r"(?:n(?:ode)?|vertex)?(?:ids?|name|label)?"
_TAIL = rf"(?:node|id)?(?:source|src|from|origin|start|sender){_END}"
_HEAD = rf"(?:node|id)?(?:target|tgt|trg|dst|dest|destination|to|end|receiver|recipient){_END}"
_PAIR = re.compile(r"u v|i j|x y|head tail|tail head|(\w+)(?:0 \1[1]|1 \1[2]|a \1b)")
_TITLE_ROWS = 10


def remark_test(sample: list[Row], delimiter: str) -> Callable[[Row], bool]:
    """A test for rows like "#comment" that are no edges, being unlike the unmarked rows of `sample`."""
    plain = [row.fields for row in sample if not row.marked]
    numbered = bool(plain) and all(is_number(field) for fields in plain[1:] or plain for field in fields[:2])
    widths = {len(fields) for fields in plain or (row.fields for row in sample)}
    edge = re.compile(looks_like_edge(delimiter))

    def is_remark(row: Row) -> bool:
        if not row.marked:
            return False
        if row.filled < 2 or len(row.fields) not in widths or names_ends(row.fields):
            return True
        return numbered and not edge.match(delimiter.join(row.fields))

    return is_remark


def count_title_rows(rows: list[Row]) -> int:
    """How many rows stand above an unmistakable header, being too narrow or too wordy to be edges."""
    for at, row in enumerate(rows[:_TITLE_ROWS]):
        if names_ends(row.fields):
            return at if all(above.filled != row.filled for above in rows[:at]) else 0
    return 0


def names_ends(names: list[str]) -> tuple[int, int] | None:
    """The columns called source and target, or the like, if there are both."""
    plain = list(map(plain_name, names))
    for patterns in ("source", "target"), (_TAIL, _HEAD):
        tails, heads = ([at for at, name in enumerate(plain) if re.fullmatch(p, name)] for p in patterns)
        if tails and heads:
            return tails[0], heads[0]
    return None


def is_pair(names: list[str]) -> bool:
    """Whether the first two names go together, as node1 and node2 do."""
    return bool(_PAIR.fullmatch(" ".join(plain_name(name)[:50] for name in names[:2])))


def is_header(rows: list[Row], text: bytes, delimiter: str, comments: bool | None, notes: list[str]) -> bool:
    """Whether the first row names the columns. Raises if nothing in the file tells."""
    first = rows[0].fields
    below = [row.fields for row in rows[1:] if row.fields != first]
    filled = [at for at, name in enumerate(first) if name]
    ends = [first[at] for at in names_ends(first) or filled[:2]]
    doubt = ValueError(
        f"line {rows[0].line}, {listed(first)}, may be a header or an edge; set header=True or header=False"
    )
    if any(plain_name(first[at]) in WEIGHT_NAMES for at in filled[2:]):
        return True
    if names_ends(first):
        if all(_recurs(name, first, text, delimiter, comments) for name in ends):
            raise doubt
        return True
    if not first[0] and below and all(fields[0] for fields in below):
        return True  # Above the index that pandas and R write.
    if not below or rows[0].attributes is not None or any(map(is_number, ends)):
        return False
    if any(_recurs(name, first, text, delimiter, comments) for name in ends):
        return False
    if numeric := [at for at in filled if all(is_number(row[at]) for row in below if at < len(row))]:
        return not any(is_number(first[at]) for at in numeric)

    def alike(outline: Callable[[str], str]) -> bool:
        return set(map(outline, ends)) <= {outline(name) for fields in below for name in fields}

    if not alike(lambda name: re.sub(r"\d+", "0", name)):
        if is_pair(ends):
            return True
        # Files split by blanks seldom have a header, so there it is enough to be written like the rest.
        if max(map(len, ends)) > 1 and not (delimiter == BLANKS and alike(_letter_case)):
            raise doubt
    notes.append(f"Took {listed(first)} for an edge, though it meets no other; header=True skips it.")
    return False


def _letter_case(name: str) -> str:
    return re.sub(r"[^\W\d_]+|\d+", lambda run: "0" if run[0].isdigit() else "aA"[run[0][0].isupper()], name)


def _recurs(name: str, first: list[str], text: bytes, delimiter: str, comments: bool | None) -> bool:
    """Whether `name` is a field of some row unlike the first."""
    # A search of the bytes settles most cases without splitting every row.
    word = re.compile(re.escape(name.split('"')[0][-100:].encode()) + rb"\W")
    if not ((once := word.search(text)) and word.search(text, once.start() + 1)):
        return False
    return any(name in row.fields and row.fields != first for row in split_rows(text, delimiter, comments))
