"""One point of a sweep, built and measured in whichever process it was sent to.

Its key is worked out in that process too, so it describes the code and the data that really ran.
"""

import traceback
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import cloudpickle

from ..saving import to_json
from .identity import Unidentifiable, code_hash, content_hash, library_of
from .inputs import file_hash, files_read
from .tables import rows_of, storable


@dataclass(frozen=True)
class Outcome:
    """What became of a point: a `result` as JSON data, an `error`, or neither if it was stored already."""

    key: str = ""
    result: Any = None
    files: dict[str, str] = field(default_factory=dict)  # the hash of each file that the measure read
    error: str = ""
    unidentified: str = ""  # why the key matches no other


@dataclass(frozen=True)
class Recipe:
    """What all the points of a sweep share."""

    factory: Callable[..., Any]
    measure: Callable[..., Any]
    settings: dict[str, Any]  # keywords of the measure that change no result
    is_keyed: bool

    @cached_property
    def measure_hash(self) -> str:
        """The measure as it was before it first ran, and so before it filled any cache of its own."""
        return code_hash(self.measure)


@dataclass
class Task:
    """A point, with the `files` of each key that is stored for it."""

    recipe: Recipe
    arguments: dict[str, Any]
    rng: int
    stored: dict[str, dict[str, str]]
    bytes_sent: int = 0

    def __reduce__(self) -> Any:
        fields = cloudpickle.dumps(vars(self))
        self.bytes_sent = len(fields)
        return _Parcel, (fields, uuid.uuid4().hex)


@dataclass(frozen=True)
class _Parcel:
    """A task on its way to another process. cloudpickle carries a script's or a notebook's code by value.

    It is opened only inside `perform`: an import that failed any earlier would break a whole process pool.
    """

    fields: bytes = field(repr=False)
    ticket: str  # keeps Dask from answering with what an equal task gave before


def perform(task: Task | _Parcel) -> Outcome:
    """Measure the point, unless its result is stored. An error is part of the outcome."""
    try:
        task = Task(**cloudpickle.loads(task.fields)) if isinstance(task, _Parcel) else task
        recipe = task.recipe
        chain = recipe.factory(**task.arguments)
        if not recipe.is_keyed:
            return Outcome(result=_measure(task, chain))
        try:
            key, unidentified = content_hash((recipe.measure_hash, code_hash(chain), task.rng)), ""
        except Unidentifiable as error:
            key, unidentified = uuid.uuid4().hex, str(error)
        if key in task.stored and all(file_hash(path) == was for path, was in task.stored[key].items()):
            return Outcome(key)
        with files_read() as files:
            result = _measure(task, chain)
        return Outcome(key, result, files, unidentified=unidentified)
    except Exception as error:
        return Outcome(error=describe(error) + _users_line(error))


def _measure(task: Task, chain: Any) -> Any:
    value = storable(task.recipe.measure(chain, rng=task.rng, **task.recipe.settings))
    rows_of(value)  # a value that makes no rows is this point's error, and is not stored
    return to_json(value)


def describe(error: BaseException) -> str:
    """An error as one cell of a table."""
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def _users_line(error: Exception) -> str:
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if not library_of(frame.f_globals.get("__name__")):
            return f" (at {frame.f_code.co_filename}, line {line})"
    return ""
