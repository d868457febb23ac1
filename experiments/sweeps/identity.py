"""Hashes of values by their content, the same in every process and after a trip through cloudpickle.

The compiler's fingerprint knows only what Numba can compile. A sweep must also know graphs, chains,
classes and their instances, whose pickles change with caches, hash seeds and the order of imports.
"""

import copyreg
import dataclasses
import hashlib
import importlib
import io
import sys
from collections.abc import Iterator
from functools import _lru_cache_wrapper, cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np

from ...samplers.chain import Chain
from ...samplers.compiler.source import is_library
from ...samplers.graphs import is_instance
from .inputs import is_installed, modules_imported, values_read

_ATOMS = frozenset({type(None), type(...), bool, int, float, complex, str, bytes, range})
_LIKE_ATOMS = frozenset({np.bool_, np.int64, np.float64, np.str_})
# Objects of these classes say where and when work runs or is reported, and not what comes out.
_PLUMBING = {
    "_thread": ("lock", "RLock"),
    "threading": ("Event", "Barrier", "Semaphore"),
    "concurrent": ("Executor",),
    "distributed": ("Client",),
    "logging": ("Logger",),
    "tqdm": ("tqdm",),
    "os": ("_Environ",),
}
_WRITTEN_IN_C = 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE
_ALWAYS_USED = {"mixtime.samplers", "mixtime.estimators", "numba", "numpy", "scipy"}
_BOOKKEEPING = frozenset(
    {
        *("__dict__", "__weakref__", "__module__", "__doc__", "__slotnames__", "__slots__", "_abc_impl"),
        *("__annotations__", "__annotate_func__", "__annotations_cache__", "__orig_bases__"),
        *("__firstlineno__", "__static_attributes__", "__dataclass_fields__", "__dataclass_params__"),
    }
)


class Unidentifiable(Exception):
    """The content of a value is out of sight."""


def content_hash(value: Any) -> str:
    """A hash of `value` and of all the user's code and data that it reaches. Libraries count by name."""
    return _Hasher(value).hexdigest()


def code_hash(value: Any) -> str:
    """Like `content_hash`, but it also changes with Python, mixtime and the libraries that are reached."""
    hasher = _Hasher(value)
    releases = sorted(map(_release, hasher.packages | _ALWAYS_USED))
    return content_hash((hasher.hexdigest(), sys.version_info[:2], releases))


@cache
def _release(package: str) -> tuple[str, str]:
    """The version of a well-known library, or else a hash of the package's source."""
    if package in sys.stdlib_module_names:
        return "python", ""
    module = importlib.import_module(package)
    if is_library(package):
        return package, module.__version__
    places = map(Path, getattr(module, "__path__", None) or [str(module.__file__)])
    files = [
        file for place in places for file in ([place] if place.is_file() else sorted(place.rglob("*.py")))
    ]
    return package, content_hash([file.read_bytes() for file in files])


def library_of(module: str | None) -> str | None:
    """The installed package that the module of this name is part of; None for the user's own code."""
    names, file = (module or "").split("."), getattr(sys.modules.get(module or ""), "__file__", None)
    if names[0] == "mixtime":
        return ".".join([*names, "samplers"][:2])
    if file is None:
        return names[0] if is_library(module) else None
    is_script = names[0] in ("__main__", "__mp_main__")
    return names[0] if is_installed(file) and not is_script else None


class _Hasher:
    def __init__(self, value: Any) -> None:
        self.packages: set[str] = set()
        self._digest = hashlib.sha256()
        self._seen: dict[int, tuple[int, Any]] = {}  # holding an object keeps its id from being reused
        try:
            self._add(value)
        except Unidentifiable:
            raise
        except Exception as error:  # such as pickle's refusal, or a list that holds itself
            raise Unidentifiable(f"{type(error).__name__}: {error}") from error

    def hexdigest(self) -> str:
        return self._digest.hexdigest()[:32]

    def _add(self, value: Any) -> None:
        kind = type(value)
        if kind in _LIKE_ATOMS:
            self._add(value.item())
        elif kind is bytes:
            self._digest.update(b"bytes %d:%b" % (len(value), value))
        elif kind in _ATOMS:
            self._digest.update(f"{value:x},".encode() if kind is int else f"={value!r},".encode())
        elif kind in (tuple, list, dict):
            self._digest.update(f"{kind.__name__} {len(value)}:".encode())
            for member in value.items() if kind is dict else value:
                self._add(member)
        elif kind in (set, frozenset):
            hashers = list(map(_Hasher, value))
            self.packages.update(*(hasher.packages for hasher in hashers))
            self._add(("set", sorted(hasher.hexdigest() for hasher in hashers)))
        elif kind in (np.ndarray, np.memmap):
            self._add(
                ("array", str(value.dtype), value.shape, value.tolist() if value.dtype.hasobject else None)
            )
            if not value.dtype.hasobject:
                self._digest.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        elif kind is CodeType:
            names = value.co_names, value.co_varnames, value.co_freevars
            counts = value.co_argcount, value.co_kwonlyargcount
            self._add(("code", value.co_code, value.co_exceptiontable, value.co_consts, names, counts))
        elif id(value) in self._seen:
            self._add(("again", self._seen[id(value)][0]))
        else:
            self._seen[id(value)] = len(self._seen), value
            self._add(self._parts(value))

    def _library(self, module: str | None) -> str | None:
        if package := library_of(module):
            self.packages.add(package)
        return package

    def _parts(self, value: Any) -> tuple[Any, ...]:
        if isinstance(value, FunctionType):
            return "function", *self._function_parts(value)
        if isinstance(value, ModuleType):
            if self._library(value.__name__):
                return "module", value.__name__
            return "module", {name: v for name, v in sorted(vars(value).items()) if not name.startswith("__")}
        if isinstance(value, type):
            module = str(value.__module__)
            if (self._library(module) and _is_importable(value)) or value.__flags__ & _WRITTEN_IN_C:
                return "class", module, value.__qualname__
            members = {name: v for name, v in sorted(vars(value).items()) if name not in _BOOKKEEPING}
            return "class", value.__name__, value.__bases__, members
        if _is_plumbing(value):
            return ("plumbing",)
        return "object", *(_wrapped_parts(value) or self._object_parts(value))

    def _function_parts(self, function: FunctionType) -> Iterator[Any]:
        code, module = function.__code__, function.__globals__.get("__name__")
        library = self._library(module)
        is_known = library is not None and (library.startswith("mixtime.") or is_library(library))
        if is_known and library_of(function.__module__) and _is_importable(function):
            yield function.__module__, function.__qualname__
            return
        yield function.__name__, function.__defaults__, function.__kwdefaults__
        outside = values_read(function)
        if library is None:
            yield code, outside, list(modules_imported(function))
            yield {name: value for name, value in vars(function).items() if not name.startswith("__")}
        else:
            # A library's closure may hold the user's step, and the user may have changed a setting in it.
            yield module, code.co_qualname, code.co_firstlineno
            yield {
                path: value
                for path, value in outside.items()
                if path[0] in code.co_freevars
                or (not is_known and isinstance(value, int | float | np.ndarray))
            }

    def _object_parts(self, value: Any) -> tuple[Any, ...]:
        kind = type(value)
        if isinstance(value, Chain):
            return kind, {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
        if is_instance(value, "networkx", "Graph"):
            edges = {
                node: {other: dict(data) for other, data in row.items()} for node, row in value.adjacency()
            }
            return kind, value.graph, dict(value.nodes(data=True)), edges
        if "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(value):
            entries = value.tocoo(copy=True)
            entries.sum_duplicates()
            return kind, entries.shape, entries.coords, entries.data
        reducer = copyreg.dispatch_table.get(kind)  # pyright: ignore[reportAttributeAccessIssue]
        recipe = reducer(value) if reducer else value.__reduce_ex__(4)
        if isinstance(recipe, str):  # the name of a global
            module = getattr(value, "__module__", None) or kind.__module__
            if not self._library(module):
                raise Unidentifiable(f"{module}.{recipe} shows only its name")
            return module, recipe
        parts: list[Any] = [*recipe, None, None, None]
        maker, arguments, state, members, items = parts[:5]
        if isinstance(state, dict):
            state = {k: v for k, v in state.items() if not _is_cached(kind, k)} or None
        return kind, maker, arguments, state, list(members or ()), list(items or ())


def _is_cached(kind: type, name: Any) -> bool:
    return isinstance(name, str) and isinstance(getattr(kind, name, None), cached_property)


def _is_importable(value: Any) -> bool:
    found: Any = sys.modules.get(value.__module__)
    for name in value.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is value


def _is_plumbing(value: Any) -> bool:
    if isinstance(value, io.IOBase):
        return value in (sys.stdout, sys.stderr) or value.closed or not value.readable()
    return any(k.__name__ in _PLUMBING.get(k.__module__.partition(".")[0], ()) for k in type(value).__mro__)


def _wrapped_parts(value: Any) -> tuple[Any, ...]:
    """What is inside the wrappers that pickle refuses, or knows only by name; () for any other value."""
    match value:
        case staticmethod() | classmethod():
            return type(value), value.__func__
        case MethodType():
            return value.__func__, value.__self__
        case property():
            return value.fget, value.fset
        case cached_property():
            return (value.func,)
        case MappingProxyType():
            return (dict[Any, Any](value),)
    is_memo = isinstance(value, _lru_cache_wrapper)
    if (is_memo or library_of(type(value).__module__) == "numba") and hasattr(value, "__wrapped__"):
        return type(value), value.__wrapped__
    return ()
