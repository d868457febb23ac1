"""Errors in a user's functions, told in a few lines that point at the user's own code."""

import linecache
import re
import sys
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from .compiler.source import Function, call_tree
from .streams import METHODS

_LIBRARY = str(Path(__file__).parent)


class StepError(ValueError):
    """A function of the user's failed.

    After a failure at run time, `state` is the state that it was given and `replay()` calls it again,
    uncompiled and with the same random numbers, for a debugger to follow. For a step, `trajectory` and
    `time` say when: it is the step from `time` to `time + 1`.
    """

    state: Any = None
    trajectory: int | None = None
    time: int | None = None
    replay: Callable[[], Any] | None = None

    def __reduce__(self) -> Any:
        # `replay` is a closure, which the standard pickle of a process pool refuses.
        return _restore, (type(self), self.args, cloudpickle.dumps(vars(self)))


def _restore(kind: type[StepError], args: tuple[Any, ...], attributes: bytes) -> StepError:
    error = kind(*args)
    vars(error).update(cloudpickle.loads(attributes))
    return error


class CompileError(StepError, TypeError):
    """A function cannot be compiled."""


class StepIndexError(StepError, IndexError):
    """An index was out of range."""


class StepZeroDivisionError(StepError, ZeroDivisionError):
    """There was a division by zero."""


def place(file: str, line: int | None) -> str:
    """A file and line, with the code that stands there."""
    code = linecache.getline(file, line or 0).strip()
    return f"{file}, line {line}" + (f": {code}" if code else "")


def definition(function: Function) -> str:
    """Where `function` is defined."""
    code = call_tree(function)[0].__code__
    return place(code.co_filename, code.co_firstlineno)


def compile_error(function: Function, refusal: str) -> CompileError:
    """The cause and the user's line, out of all that Numba says."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", refusal)
    tree = call_tree(function)
    own = {part.__code__.co_filename for part in tree if not part.__code__.co_filename.startswith(_LIBRARY)}
    files = own or {tree[0].__code__.co_filename}
    mentions = re.findall(r'File "(.+?)", line (\d+)| at (.+?) \((\d+)\)', text)
    lines = [(a or c, int(b or d)) for a, b, c, d in mentions]
    lines = [
        (file, line) for name, line in lines for file in files if Path(name).resolve() == Path(file).resolve()
    ]
    where = (
        place(*lines[0]) if lines else definition(next(f for f in tree if f.__code__.co_filename in files))
    )
    return CompileError(f"{function.__name__} cannot be compiled: {_cause(text)}\n  at {where}")


def _cause(text: str) -> str:
    if returned := re.search(r"it returns a value[^\n]*", text):
        return returned.group()
    if re.search(r"setitem\((readonly array|(Named)?(Uni)?Tuple|\w+\((readonly|int|float))", text):
        return "it writes to params or to a global array, which are read-only; declare `work` for memory"
    if attribute := re.search(r"Unknown attribute '(\w+)' of type [Rr]ng", text):
        return f"rng has no method {attribute[1]!r}; it has: {METHODS.replace(' ', ', ')}"
    if call := re.search(r">>> (\w+)\(Rng,? ?([^\n]*)\)", text):
        return f"rng.{call[1].lstrip('_')} does not take the arguments ({call[2]})"
    if call := re.search(r">>> ([^\n]*)", text):
        return f"Numba has no form of {call[1]}"
    lines = [line.strip() for line in text.splitlines()]
    return next((line for line in lines if line and not line.startswith("Failed in")), "no reason given")[
        :300
    ]


class Watched(np.ndarray):
    """A state that remembers the line of the last write to each of its sites."""

    written: dict[int, str]

    def __array_finalize__(self, source: Any) -> None:
        self.root = getattr(source, "root", self)
        if self.root is self:
            self.written = {}

    def __setitem__(self, index: Any, value: Any) -> None:
        before = np.array(self.root)
        super().__setitem__(index, value)
        caller = sys._getframe(1)
        for site in np.flatnonzero(np.asarray(self.root) != before).tolist():
            self.root.written.pop(site, None)
            self.root.written[site] = place(caller.f_code.co_filename, caller.f_lineno)

    def last_write(self, sites: Iterable[int]) -> str | None:
        """The line that last changed one of `sites`."""
        wanted = set(sites)
        return next((line for site, line in reversed(self.written.items()) if site in wanted), None)


def failure(attempt: Callable[[], Any]) -> tuple[Exception, str] | None:
    """What `attempt` raises, if anything, and the innermost line of the user's on the way."""
    try:
        with np.errstate(all="ignore"), np.errstate(divide="raise"):
            attempt()
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [f for f in frames if not f.filename.startswith(_LIBRARY) and "site-packages" not in f.filename]
        frame = (own or frames)[-1]
        return error, place(frame.filename, frame.lineno)
    return None


def run_time_error(cause: Exception, message: str, **attributes: Any) -> StepError:
    """A `StepError` that is also of the kind of `cause`, where that is a common one."""
    kind = StepError
    if isinstance(cause, IndexError):
        kind = StepIndexError
    elif isinstance(cause, ZeroDivisionError | FloatingPointError):
        kind = StepZeroDivisionError
    error = kind(f"{message}\n  The error's replay() repeats this call uncompiled, for a debugger.")
    vars(error).update(attributes)
    return error


def shown(state: Any) -> str:
    """A state on one line."""
    return np.array2string(np.asarray(state), 10**6, separator=", ", threshold=64, formatter={"int": str})
