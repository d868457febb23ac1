"""Errors in a user's functions, told in a few lines that point at the user's own code."""

import dis
import itertools
import linecache
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import cloudpickle
import numba
import numpy as np

from .compiler.source import Function, call_tree
from .compiler.views import Fault
from .draws import METHODS

_LIBRARY = str(Path(__file__).parent) + os.sep
_MAX_CAUSE = 300
_NUMERICS = tuple(package.__path__[0] + os.sep for package in (np, numba))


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
    code = _own_part(function).__code__
    return place(code.co_filename, code.co_firstlineno)


def _own_part(function: Function) -> Function:
    """The first function of the user's inside `function`, which a combinator may have wrapped."""
    tree = call_tree(function)
    return next((part for part in tree if not part.__code__.co_filename.startswith(_LIBRARY)), tree[0])


def _line_of(function: Function, is_wanted: Callable[[Any, Any], bool]) -> str | None:
    """The first line of the user's with an instruction that `is_wanted`, given the one before it."""
    for part in call_tree(function):
        file = part.__code__.co_filename
        for before, instruction in itertools.pairwise(dis.get_instructions(part)):
            if not file.startswith(_LIBRARY) and instruction.positions and is_wanted(instruction, before):
                return place(file, instruction.positions.lineno)
    return None


def first_use(function: Function, name: str) -> str:
    """The line on which `function` first mentions `name`."""
    return _line_of(function, lambda instruction, _: instruction.argval == name) or definition(function)


def _returns_a_value(instruction: Any, before: Any) -> bool:
    if instruction.opname == "RETURN_VALUE":
        return before.opname != "LOAD_CONST" or before.argval is not None
    return instruction.opname == "RETURN_CONST" and instruction.argval is not None


def compile_error(function: Function, refusal: str) -> CompileError:
    """The cause and the user's line, out of all that Numba says."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", refusal)
    if "it returns a value" in text:
        where = _line_of(function, _returns_a_value)
    elif unknown := re.search(r"name '(\w+)' is not defined", text):
        where = first_use(function, unknown[1])
    else:
        where = _mentioned_line(function, text)
    return CompileError(
        f"{function.__name__} cannot be compiled: {_cause(text)}\n  at {where or definition(function)}"
    )


def _mentioned_line(function: Function, text: str) -> str | None:
    files = {part.__code__.co_filename for part in call_tree(function)}
    own = {Path(file).resolve(): file for file in files if not file.startswith(_LIBRARY)}
    for a, b, c, d in re.findall(r'File "(.+?)", line (\d+)|(?: at|Raised from) (.+?) \((\d+)\)', text):
        if file := own.get(Path(a or c).resolve()):
            return place(file, int(b or d))
    return None


def _cause(text: str) -> str:
    if returned := re.search(r"it returns a value[^\n]*", text):
        return returned.group()
    if re.search(
        r"readonly array in place|setitem\((readonly |(?!array|list)\w+\()|lowering \w+\(.*\)\.\w+ =", text
    ):
        return "it writes to params or to a global array, which are read-only; declare `work` for memory"
    if re.search(r">>> [gs]etitem\((readonly )?array\(.*?\), float", text):
        return "it uses a float as an index"
    if attribute := re.search(r"Unknown attribute '(\w+)' of type [Rr]ng", text):
        return f"rng has no method {attribute[1]!r}; it has: {', '.join(METHODS)}"
    if call := re.search(r">>> (\w+)\(Rng,? ?([^\n]*)\)", text):
        return f"rng.{call[1].lstrip('_')} does not take the arguments ({call[2]})"
    if call := re.search(r">>> ([^\n]*)", text):
        return f"Numba has no form of {call[1]}"[:_MAX_CAUSE]
    lines = [line.strip() for line in text.splitlines() if line.strip() and not line.startswith("Failed in")]
    return lines[0][:_MAX_CAUSE] if lines else "no reason given"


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


def failure(attempt: Callable[[], Any], compiled: Exception) -> tuple[Exception, str | None] | None:
    """What `attempt` raises where compiled code raised `compiled`, and the user's innermost line."""
    is_division = isinstance(compiled, ZeroDivisionError)
    try:
        with np.errstate(all="ignore"), np.errstate(**_DIVISIONS if is_division else {}):
            attempt()
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if not frame.filename.startswith((_LIBRARY, *_NUMERICS))]
        return compiled if is_division else error, place(own[-1].filename, own[-1].lineno) if own else None
    return None


class _DivisionLog:
    """Gets NumPy's warnings, and raises where compiled code does: on a division by zero, not on log(0)."""

    def write(self, warning: str) -> None:
        if re.search("encountered in .*(divide|remainder|divmod|power)", warning):
            raise ZeroDivisionError(warning)


_DIVISIONS: dict[str, Any] = {"divide": "log", "invalid": "log", "call": _DivisionLog()}


def told(cause: Exception | str) -> str:
    """A cause in words, with the kind of an exception whose text may not speak for itself."""
    if isinstance(cause, str | ValueError | IndexError | ZeroDivisionError) and str(cause):
        return str(cause)
    if isinstance(cause, Fault):
        return "a check failed in compiled code only; does it read scratch memory that it has not written?"
    return repr(cause)


def run_time_error(cause: Exception, message: str, **attributes: Any) -> StepError:
    """A `StepError` that is also of the kind of `cause`, where that is a common one."""
    kind = StepError
    if isinstance(cause, IndexError):
        kind = StepIndexError
    elif isinstance(cause, ZeroDivisionError):
        kind = StepZeroDivisionError
    error = kind(f"{message}\n  The error's replay() repeats this call uncompiled, for a debugger.")
    vars(error).update(attributes)
    return error


def shown(state: Any) -> str:
    """A state on one line."""
    return np.array2string(np.asarray(state), 10**6, separator=", ", threshold=64, formatter={"int": str})
