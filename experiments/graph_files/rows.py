"""From the lines of an edge list to rows of fields."""

import ast
import csv
import functools
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from .listing import shown

BLANKS = " "
MARKERS = "#%"
SAMPLE_ROWS = 1000
_DELIMITERS = ("\t", ";", "|", ",", BLANKS)  # The comma comes late, as it also turns up in names and numbers.
_PLAIN_COMMENT = re.compile(r"[#%]+(?:\s|$)|//\s|sep=.$")
_NUMBER = re.compile(r"[-+]?(?:\d++[.,]?\d*+|\.\d++)(?:[eE][-+]?\d++)?")
_WORD = re.compile(r'"((?:[^"]|"")*+)"(?!\S)|(\([^()]*+\)(?!\S)|\S+)')
_DICTIONARY = re.compile(r"\W\{['}]")
# Numbers between mixed blanks, a decimal comma and tuples would each mislead a count of fields.
_BLANKS_ONLY = re.compile(r"[-+.\deE\s]+|(?:[^\s,;|]+ +){2}-?\d+(?:,\d+)?|\([^()]*\) \(.*")


class Row(NamedTuple):
    """One line of an edge list, in pieces."""

    line: int
    fields: list[str]
    marked: bool  # It starts with # or %, and may yet be a comment.
    attributes: dict[Any, Any] | None  # The dict that `networkx.write_edgelist` puts last.

    @property
    def filled(self) -> int:
        """The number of fields that are not empty."""
        return sum(map(bool, self.fields))


def lines_of(text: bytes) -> Iterator[tuple[int, str]]:
    """Each line with its number."""
    return enumerate(io.TextIOWrapper(io.BytesIO(text), "utf-8", newline="\n"), 1)


def is_comment(line: str, comments: bool | None) -> bool:
    """Whether a line is surely a comment. "#python" may be a label, but "# python" is not."""
    if comments is False:
        return False
    line = line.strip()
    return bool(_PLAIN_COMMENT.match(line)) or (bool(comments) and line.startswith(tuple(MARKERS)))


def is_number(field: str) -> bool:
    """Whether a field is written as a number, with a decimal point or comma or neither."""
    return bool(_NUMBER.fullmatch(field))


def looks_like_edge(delimiter: str) -> str:
    """A pattern for the lines, like "#python,7", that are edges even where the other vertices are numbers."""
    between = re.escape(delimiter)
    return "(?!)" if delimiter == BLANKS else rf"[#%][^\s\d#%{between}][^\s{between}]*+{between}\d"


def split_rows(text: bytes, delimiter: str, comments: bool | None) -> Iterator[Row]:
    """The rows that are neither empty nor surely comments."""
    lines = lines_of(text)
    further_lines = (line for _, line in lines)
    for number, line in lines:
        opening = line.lstrip()[:1]
        if opening in "#%/s" and is_comment(line, comments):
            continue
        attributes = None
        if "{" in line:
            line, attributes = _split_attributes(line, delimiter, number)
        try:
            fields = split(line, delimiter, further_lines)
        except csv.Error as error:
            raise ValueError(
                f"line {number}, {shown(line.strip())}: {error}; a field that holds a quote is itself "
                "written in quotes, with the inner one doubled"
            ) from None
        if any(fields):
            yield Row(number, fields, comments is None and opening in MARKERS, attributes)


def split(line: str, delimiter: str, further_lines: Iterator[str] | None = None) -> list[str]:
    """The fields of a line, stripped. A quoted field may run on into `further_lines`."""
    if delimiter != BLANKS:
        if '"' not in line:
            return list(map(str.strip, line.split(delimiter)))
        lines = itertools.chain([line.rstrip(" \n") + "\n"], further_lines or ())
        fields = next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
        return list(map(str.strip, fields))
    if "#" in line:
        # From the third word on, # opens a comment.
        words = list(_WORD.finditer(line))[2:]
        line = line[: next((word.start() for word in words if word[0][0] == "#"), None)]
    if '"' in line or "(" in line:
        return [bare or quoted.replace('""', '"') for quoted, bare in _WORD.findall(line)]
    return line.split()


def find_delimiter(text: bytes, comments: bool | None) -> str:
    """The delimiter that best splits the first lines into edges."""
    lines = (line for _, line in lines_of(text) if line.strip() and not is_comment(line, comments))
    sample = [line[:10_000].strip("\n ") for line in itertools.islice(lines, SAMPLE_ROWS)]
    sample = [_DICTIONARY.split(line)[0] for line in sample]
    sample = [line for line in sample if line[:1] not in MARKERS] or sample
    below_header = sample[1:] or sample
    if all(map(_BLANKS_ONLY.fullmatch, below_header)) and any(" " in line for line in below_header):
        return BLANKS
    return max(_DELIMITERS, key=lambda delimiter: _fit(sample, delimiter))


def _fit(sample: list[str], delimiter: str) -> tuple[int, bool]:
    """How many lines the delimiter splits well, and whether the first two columns then share their labels."""
    rows = []
    for line in sample:
        try:
            fields = split(line, delimiter)
        except csv.Error:
            fields = line.split(delimiter)
        if sum(map(bool, fields)) > 1:
            rows.append(fields)
    tails, heads = ({fields[at] for fields in rows} for at in (0, 1))
    shared = 3 * len(tails & heads) > min(len(tails), len(heads))
    # A mark that is on most lines is no accident, even if some lines are faulty. Blanks may be, and a tab
    # may be one blank among others, so their lines count only where they agree in width.
    if delimiter != BLANKS and len(rows) > (len(sample) - 1 if delimiter == "\t" else len(sample) / 2):
        return len(rows), shared
    return max(Counter(map(len, rows)).values(), default=0), shared


def _split_attributes(line: str, delimiter: str, number: int) -> tuple[str, dict[Any, Any] | None]:
    between = r"\s" if delimiter == BLANKS else re.escape(delimiter)
    found = re.search(rf"{between}(?=\{{['}}])", line)
    if not found or not line.rstrip().endswith("}") or len(line[: found.start()].strip()) < 3:
        return line, None
    written = line[found.end() :].strip()
    if (attributes := _dictionary(written)) is None:
        raise ValueError(f"line {number}: {shown(written)} is not a dictionary of plain values")
    return line[: found.start()], attributes


@functools.lru_cache(1024)
def _dictionary(written: str) -> dict[Any, Any] | None:
    try:
        value = ast.literal_eval(re.sub(r"\bnp\.\w+\(([^()]*)\)", r"\1", written))
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return None
    return value if isinstance(value, dict) and all(isinstance(key, str) for key in value) else None
