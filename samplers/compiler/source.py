"""What a function's result depends on, and private copies of it that later edits cannot reach.

Numba freezes globals when it compiles and never looks at them again. So a function is known here by a
fingerprint of its code and of all that it refers to, and what gets compiled is a snapshot.
"""

import dis
import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np
from numba.core import types
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic

Function = Callable[..., Any]

_LIBRARIES = {"numpy", "numba", "llvmlite", "scipy", "pandas", "networkx", "matplotlib"}
_GLOBAL_GENERATORS = ("random", "numpy.random")
_PROCESS = uuid.uuid4().hex
_primitives: set[Function] = set()


def primitive(function: Function) -> None:
    """Mark a function that has its own compiled form, so that snapshots leave it as it is."""
    _primitives.add(function)


def _is_library(module: str | None) -> bool:
    package = (module or "").partition(".")[0]
    return package in _LIBRARIES or package in sys.stdlib_module_names


def _own_function(value: Any) -> FunctionType | None:
    """The Python function behind `value`, unless Numba has its own implementation of it."""
    if isinstance(value, Dispatcher):
        value = value.py_func
    if isinstance(value, FunctionType) and value not in _primitives and not _is_library(value.__module__):
        return value
    return None


def _code_tree(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _code_tree(constant)


@lru_cache(maxsize=4096)
def _dotted_names(code: CodeType) -> list[list[str]]:
    """Each use of a name from outside the function, with the attributes that follow: np, random, rand."""
    names: list[list[str]] = []
    for part in _code_tree(code):
        following = False
        for op in dis.get_instructions(part):
            if op.opname == "LOAD_GLOBAL" or (op.opname == "LOAD_DEREF" and op.argval in code.co_freevars):
                names.append([op.argval])
                following = True
            elif following and op.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                names[-1].append(op.argval)
            elif op.opname != "EXTENDED_ARG":
                following = False
    return names


def _references(function: FunctionType) -> dict[tuple[str, ...], Any]:
    """The values that `function` takes from outside, by dotted name, followed through modules."""
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    found = {}
    for root, *attributes in _dotted_names(function.__code__):
        if root not in cells and root not in function.__globals__:
            continue
        path, value = (root,), cells[root].cell_contents if root in cells else function.__globals__[root]
        for attribute in attributes:
            if not isinstance(value, ModuleType) or not hasattr(value, attribute):
                break
            path, value = (*path, attribute), getattr(value, attribute)
        found[path] = value
    return found


def call_tree(function: Function) -> list[FunctionType]:
    """`function` and every function of the user's that it may call."""
    tree, pending = [], [function]
    while pending:
        own = _own_function(pending.pop())
        if own is not None and own not in tree:
            tree.append(own)
            pending.extend(_references(own).values())
    return tree


@lru_cache(maxsize=4096)
def _loops(code: CodeType) -> bool:
    return any("BACKWARD" in op.opname for part in _code_tree(code) for op in dis.get_instructions(part))


def has_loop(function: Function) -> bool:
    """Whether `function`, or anything that it calls, contains a loop."""
    return any(_loops(part.__code__) for part in call_tree(function))


def global_generator_use(function: Function) -> tuple[FunctionType, str] | None:
    """A function in the call tree that draws from `np.random` or `random`, and the name that it uses."""
    for part in call_tree(function):
        for path, value in _references(part).items():
            owner = getattr(value, "__self__", value)
            module = getattr(value, "__module__", None) or type(owner).__module__
            if module.lstrip("_").startswith(_GLOBAL_GENERATORS) and _is_library(module):
                return part, ".".join(path)
    return None


def fingerprint(*values: Any) -> str:
    """A hash of data and functions: their code, constants, closures and the globals that they use."""
    digest = hashlib.sha256()
    seen: dict[int, int] = {}
    for value in values:
        for piece in _pieces(value, seen):
            digest.update(piece if isinstance(piece, bytes | memoryview) else repr(piece).encode())
    return digest.hexdigest()[:32]


def _pieces(value: Any, seen: dict[int, int]) -> Iterator[Any]:
    parts: Any = ()
    if function := _own_function(value):
        if id(function) in seen:
            yield "again", seen[id(function)]
            return
        seen[id(function)] = len(seen)
        parts = function.__code__, function.__defaults__, function.__kwdefaults__, _references(function)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_exceptiontable, value.co_names, value.co_varnames, value.co_freevars
        parts = value.co_argcount, value.co_consts
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield value.dtype, value.shape
        yield memoryview(np.ascontiguousarray(value).reshape(-1).view(np.uint8))
    elif isinstance(value, tuple | list):
        yield len(value), getattr(value, "_fields", type(value).__name__)
        parts = value
    elif isinstance(value, dict):
        parts = (list(value.items()),)
    elif isinstance(value, set | frozenset):
        yield sorted(map(fingerprint, value))
    elif isinstance(value, partial):
        parts = value.func, value.args, value.keywords
    elif isinstance(value, types.BaseTuple):
        yield getattr(value, "fields", None)
        parts = (tuple(value),)  # pyright: ignore[reportArgumentType]
    elif isinstance(value, type) and issubclass(value, tuple):
        parts = value.__name__, getattr(value, "_fields", None), getattr(value, "_field_defaults", None)
    else:
        yield _name_or_bytes(value)
    for part in parts:
        yield from _pieces(part, seen)


def _name_or_bytes(value: Any) -> Any:
    if value is None or isinstance(value, int | float | str | bytes | np.generic | types.Type):
        return value
    if isinstance(value, ModuleType):
        return value.__name__
    module = getattr(value, "__module__", None) or ""
    if isinstance(value, _Intrinsic | FunctionType) and (
        module.startswith("mixtime.") or _is_library(module)
    ):
        return module, getattr(value, "__name__", None)
    try:
        return cloudpickle.dumps(value)
    except (TypeError, pickle.PicklingError):
        # Its content is out of sight, so it matches only itself.
        return _PROCESS, os.getpid(), id(value)


def snapshot(function: Function, convert: Callable[[FunctionType], Function] = lambda copy: copy) -> Function:
    """A copy of `function` and of its call tree, with each function passed through `convert`."""
    copies: dict[FunctionType, Function] = {}

    def copy_of(value: Any) -> Any:
        original = _own_function(value)
        if original is None:
            return value.copy() if isinstance(value, np.ndarray) else value
        if original not in copies:
            code = original.__code__
            cells = {name: CellType(None) for name in code.co_freevars}
            scope = {"__name__": original.__module__, "__builtins__": original.__builtins__}
            copy = FunctionType(code, scope, original.__name__, original.__defaults__, tuple(cells.values()))
            copy.__kwdefaults__ = original.__kwdefaults__
            # Registered before its references are copied, so that recursion ends.
            copies[original] = convert(copy)
            outside = ModuleType("outside")
            for path, referent in _references(original).items():
                _place(outside, path, copy_of(referent))
            for name in {path[0] for path in _references(original)}:
                if name in cells:
                    cells[name].cell_contents = getattr(outside, name)
                else:
                    scope[name] = getattr(outside, name)
        return copies[original]

    return copy_of(function)


def _place(module: ModuleType, path: tuple[str, ...], value: Any) -> None:
    """Set a dotted name, with stand-ins for the modules on the way."""
    for name in path[:-1]:
        module = vars(module).setdefault(name, ModuleType(name))
    vars(module).setdefault(path[-1], value)
