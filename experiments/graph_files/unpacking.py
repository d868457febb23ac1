"""From a path to text, within the size limit."""

import bz2
import gzip
import lzma
import zlib
from pathlib import Path
from typing import Any

MAX_BYTES = 2**31
_UNPACKERS = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_GZIP_MAGIC = b"\x1f\x8b"


def format_suffix(path: Path) -> str:
    """The suffix of the file's name once it is unpacked, in lower case."""
    return (path.with_suffix("") if path.suffix.lower() in _UNPACKERS else path).suffix.lower()


def read_bytes(path: Path) -> bytes:
    """The file's contents, unpacked if they are compressed."""
    too_large = ValueError(f"the file holds more than the limit of {MAX_BYTES:,} bytes")
    if path.stat().st_size > MAX_BYTES:
        raise too_large
    with path.open("rb") as file:
        suffix = ".gz" if file.peek().startswith(_GZIP_MAGIC) else path.suffix.lower()
        stream: Any = _UNPACKERS[suffix](file) if suffix in _UNPACKERS else file
        chunks, size = [], 0
        try:
            while chunk := stream.read(2**22):
                chunks.append(chunk)
                size += len(chunk)
                if size > MAX_BYTES:
                    raise too_large
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise ValueError(f"the file is damaged or cut short: {error}") from error
    return b"".join(chunks)


def as_utf8(data: bytes, encoding: str | None) -> bytes:
    """The text in UTF-8, which is a quarter the size of a wide `str`, with "\\n" ending every line."""
    encoding = encoding or "utf-8"
    fix = "set encoding to the file's own, such as 'cp1252' or 'utf-16'; if it is an archive, unpack it"
    try:
        text = data.decode(encoding).removeprefix("\ufeff").encode()
    except LookupError as error:
        raise ValueError(f"{encoding!r} is not a known text encoding") from error
    except UnicodeDecodeError as error:
        raise ValueError(f"line {line_number(data, error.start)} is not {encoding} text; {fix}") from error
    if b"\0" in text:
        raise ValueError(f"line {line_number(text, text.index(0))} holds a NUL byte, as text does not; {fix}")
    if b"\r" in text:
        text = text.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return text if text.endswith(b"\n") else text + b"\n"


def line_number(text: bytes, position: int) -> int:
    """The line, from 1, that holds `position`."""
    return text.count(b"\n", 0, position) + 1
