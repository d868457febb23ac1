"""What a function's result depends on, and private copies of it that later edits cannot reach.

Numba freezes globals when it compiles and never looks at them again. So a function is known here by a
fingerprint of its code and of all that it refers to, and what gets compiled is a snapshot.
"""

import dis
import enum
import graphlib
import hashlib
import inspect
import os
import pickle
import sys
import sysconfig
import uuid
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np
from numba.core import types
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic
from numba.np.ufunc.dufunc import DUFunc

from .bits import members_of

Function = Callable[..., Any]

_LIBRARIES = {"numpy", "numba", "llvmlite", "scipy", "pandas", "networkx", "matplotlib"}
_STANDARD_FILES = (sysconfig.get_path("stdlib") + os.sep, "<frozen ")
_GLOBAL_GENERATORS = ("random", "numpy.random")
_PROCESS = uuid.uuid4().hex
_primitives: set[Function] = set()


def primitive(function: Function) -> None:
    """Mark a function that has its own compiled form, so that snapshots leave it as it is."""
    _primitives.add(function)


def is_library(module: str | None, file: str | None = None) -> bool:
    package = (module or "").partition(".")[0]
    # A user's file may have the name of a standard module, such as queue.py.
    is_standard = package in sys.stdlib_module_names and (file is None or file.startswith(_STANDARD_FILES))
    return is_standard or package in _LIBRARIES


def _own_function(value: Any) -> FunctionType | None:
    """The Python function behind `value`, unless Numba has its own implementation of it."""
    if isinstance(value, Dispatcher):
        value = value.py_func
    if not isinstance(value, FunctionType) or value in _primitives:
        return None
    return None if is_library(value.__module__, value.__code__.co_filename) else value


def numba_options(function: Any) -> dict[str, Any]:
    """Those arguments of a user's `@njit` that change what the function computes."""
    if not hasattr(function, "py_func"):
        return getattr(function, "numba_options", {})
    signatures = [] if function._can_compile else function.nopython_signatures
    options = {
        "error_model": function.targetoptions.get("error_model"),
        "locals": dict(function.locals),
        "declared": (signatures[0].return_type, *signatures[0].args) if len(signatures) == 1 else None,
    }
    return {name: value for name, value in options.items() if value}


def code_tree(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from code_tree(constant)


@lru_cache(maxsize=4096)
def _dotted_names(code: CodeType) -> list[tuple[str, ...]]:
    """Each use of a name from outside the function, with the attributes that follow: np, random, rand."""
    names: list[list[str]] = []
    for part in code_tree(code):
        following = False
        for op in dis.get_instructions(part):
            if op.opname == "LOAD_GLOBAL" or (op.opname == "LOAD_DEREF" and op.argval in code.co_freevars):
                names.append([op.argval])
                following = True
            elif following and op.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                names[-1].append(op.argval)
            elif op.opname != "EXTENDED_ARG":
                following = False
    return list(dict.fromkeys(map(tuple, names)))


def references(function: FunctionType) -> dict[tuple[str, ...], Any]:
    """The values that `function` takes from outside, by dotted name, followed through modules."""
    code, found = function.__code__, {}
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    for root, *attributes in _dotted_names(code):
        try:
            path, value = (root,), cells[root].cell_contents if root in cells else function.__globals__[root]
        except (KeyError, ValueError):  # a builtin, or a name with no value yet
            continue
        for attribute in attributes:
            if not isinstance(value, ModuleType) or not hasattr(value, attribute):
                break
            path, value = (*path, attribute), getattr(value, attribute)
        if isinstance(value, ModuleType):
            # Held in a variable, a module may be asked for any name that the code mentions.
            names = [name for part in code_tree(code) for name in part.co_names if name in vars(value)]
            found |= {(*path, name): getattr(value, name) for name in names}
        found[path] = value
    return found


def _callees(function: FunctionType) -> list[FunctionType]:
    defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    return [own for value in [*references(function).values(), *defaults] if (own := _own_function(value))]


def call_tree(function: Function) -> list[FunctionType]:
    """`function` and every function of the user's that it may call."""
    tree = [getattr(function, "py_func", function)]
    for caller in tree:
        tree.extend(callee for callee in dict.fromkeys(_callees(caller)) if callee not in tree)
    return tree


@lru_cache(maxsize=4096)
def _loops(code: CodeType) -> bool:
    return any("BACKWARD" in op.opname for part in code_tree(code) for op in dis.get_instructions(part))


@lru_cache(maxsize=4096)
def _while_loops(code: CodeType) -> bool:
    for part in code_tree(code):
        ops = list(dis.get_instructions(part))
        # A `for` jumps back to its FOR_ITER, or to the prefix of that instruction.
        heads = {
            op.offset - back
            for op in ops
            if op.opname == "FOR_ITER"
            for back in (0, 2 * ((op.arg or 0) > 255))
        }
        if any("BACKWARD" in op.opname and op.argval not in heads for op in ops):
            return True
    return False


def has_loop(function: Function, only_open: bool = False) -> bool:
    """Whether `function`, or anything that it calls, loops or recurses. `only_open` excepts `for`."""
    tree = call_tree(function)
    if any((_while_loops if only_open else _loops)(part.__code__) for part in tree):
        return True
    try:
        graphlib.TopologicalSorter({part: _callees(part) for part in tree}).prepare()
    except graphlib.CycleError:
        return True
    return False


def global_generator_use(function: Function) -> tuple[FunctionType, str] | None:
    """A function in the call tree that draws from `np.random` or `random`, and the name that it uses."""
    for part in call_tree(function):
        for path, value in references(part).items():
            owner = getattr(value, "__self__", value)
            module = getattr(value, "__module__", None) or type(owner).__module__
            is_draw = module.lstrip("_").startswith(_GLOBAL_GENERATORS) and is_library(module)
            if is_draw and not _own_function(value):
                return part, ".".join(path)
    return None


def fingerprint(*values: Any) -> str:
    """A hash of data and functions: their code, constants, closures and the globals that they use."""
    return hashlib.sha256(repr(_essence(values, {})).encode()).hexdigest()[:32]


def _essence(value: Any, seen: dict[FunctionType, int]) -> Any:
    """`value` as nested lists of atoms, whose `repr` tells it from any other value."""
    if value is None or isinstance(value, int | float | str | np.generic):
        return value
    if isinstance(value, tuple | list):
        return getattr(value, "_fields", type(value).__name__), [_essence(part, seen) for part in value]
    if function := _own_function(value):
        if function in seen:
            return "again", seen[function], _essence(numba_options(value), seen)
        seen[function] = len(seen)
        settings = function.__defaults__, function.__kwdefaults__, numba_options(value)
        outside = [(path, _essence(referent, seen)) for path, referent in references(function).items()]
        return _code_hash(function.__code__), outside, any(settings) and _essence(settings, seen)
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return (
            value.dtype,
            value.shape,
            _essence(np.ascontiguousarray(value).ravel().view(np.uint8).data, seen),
        )
    if isinstance(value, bytes | memoryview):
        return hashlib.sha256(value).digest()
    if isinstance(value, types.Type) and not isinstance(value, types.BaseTuple):
        return value
    return "other", _essence(_parts(value), seen)


@lru_cache(maxsize=4096)
def _code_hash(code: CodeType) -> str:
    names = code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
    arguments = code.co_argcount, code.co_kwonlyargcount, code.co_flags & inspect.CO_VARARGS
    return fingerprint(code.co_code, code.co_exceptiontable, names, arguments, code.co_consts)


def _parts(value: Any) -> Any:
    """What defines a value of a less common kind."""
    if isinstance(value, CodeType):
        return _code_hash(value)
    if isinstance(value, dict):
        return list(value.items())
    if isinstance(value, set | frozenset):
        return sorted(map(fingerprint, value))
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if isinstance(value, types.BaseTuple):
        return getattr(value, "fields", None), members_of(value)
    if isinstance(value, type) and issubclass(value, tuple):
        return value.__name__, getattr(value, "_fields", None), getattr(value, "_field_defaults", None)
    if isinstance(value, type) and issubclass(value, enum.Enum):
        return value.__name__, [(name, member.value) for name, member in value.__members__.items()]
    if isinstance(value, enum.Enum):
        return type(value), value.name
    if isinstance(value, ModuleType):
        return value.__name__
    if isinstance(value, DUFunc):
        return value._dispatcher.py_func, value._frozen and value.types  # pyright: ignore[reportAttributeAccessIssue]
    module = getattr(value, "__module__", None) or ""
    if isinstance(value, FunctionType) or (isinstance(value, _Intrinsic) and module.startswith("mixtime.")):
        return module, getattr(value, "__name__", None)
    try:
        return cloudpickle.dumps(value)
    except (TypeError, pickle.PicklingError):
        # Its content is out of sight, so it matches only itself.
        return _PROCESS, os.getpid(), id(value)


def snapshot(function: Function, convert: Callable[[FunctionType], Function] = lambda copy: copy) -> Function:
    """A copy of `function` and of its call tree, with each function passed through `convert`."""
    copies: dict[Any, Function] = {}

    def copy_of(value: Any) -> Any:
        if isinstance(value, tuple):
            return rebuilt(value, map(copy_of, value))
        original = _own_function(value)
        if original is None:
            return value.copy("K") if isinstance(value, np.ndarray) else value
        if value not in copies:
            code, defaults = _without_keyword_only(original)
            cells = {name: CellType() for name in code.co_freevars}
            # Cached code imports its function's module, and the user's may not exist in another process.
            scope: dict[str, Any] = {"__name__": __name__, "__builtins__": original.__builtins__}
            copy = FunctionType(code, scope, original.__name__, copy_of(defaults), tuple(cells.values()))
            copy.__kwdefaults__ = original.__kwdefaults__ if code.co_kwonlyargcount else None
            vars(copy)["numba_options"] = numba_options(value)
            # Registered before its references are copied, so that recursion ends.
            copies[value] = convert(copy)
            outside: dict[str, Any] = {}
            for path, referent in sorted(references(original).items(), key=lambda item: -len(item[0])):
                _place(outside, path, copy_of(referent))
            for name, referent in outside.items():
                if name in cells:
                    cells[name].cell_contents = referent
                else:
                    scope[name] = referent
        return copies[value]

    return copy_of(function)


def rebuilt(like: tuple[Any, ...], members: Iterable[Any]) -> tuple[Any, ...]:
    """`members` as a tuple, with the names of `like` if that has any."""
    return type(like)(*members) if hasattr(like, "_fields") else tuple(members)


def _without_keyword_only(function: FunctionType) -> tuple[CodeType, tuple[Any, ...] | None]:
    """The code and defaults of `function`, with its optional keyword-only arguments as ordinary ones.

    Numba takes the last arguments of a call for the keyword-only ones, given or not.
    """
    code, optional = function.__code__, function.__kwdefaults__ or {}
    names = code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount]
    if not names or len(optional) < len(names) or code.co_flags & inspect.CO_VARARGS:
        return code, function.__defaults__
    code = code.replace(co_argcount=code.co_argcount + len(names), co_kwonlyargcount=0)
    return code, (*(function.__defaults__ or ()), *(optional[name] for name in names))


def _place(names: dict[str, Any], path: tuple[str, ...], value: Any) -> None:
    """Set a dotted name, with stand-ins for the modules on the way."""
    for name in path[:-1]:
        names = vars(names.setdefault(name, ModuleType(f"<{name}>")))
    names.setdefault(path[-1], value)
