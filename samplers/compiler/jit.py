"""Compiling a function, once a process and once a disk, under a key that covers all the code in it."""

import contextlib
import hashlib
import os
import pickle
import sys
import tempfile
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any, ParamSpec, TypeVar

import llvmlite
import numba
import numpy as np
from numba.core import serialize, types
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime.nrt import rtsys

from .interrupts import ctrl_c_deferred
from .source import Function, fingerprint, numba_options, snapshot

P = ParamSpec("P")
R = TypeVar("R")

MAX_CACHED_FILES = 4000
INLINE: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}

_compiled: dict[str, Function] = {}
_spliced: set[CodeType] = set()

# A child forked while another thread compiles would inherit a lock that nobody releases.
if hasattr(os, "register_at_fork"):
    _release = global_compiler_lock.release
    os.register_at_fork(
        before=global_compiler_lock.acquire, after_in_parent=_release, after_in_child=_release
    )


def cache_folder() -> Path:
    """Where machine code is kept between runs. It may be deleted at any time."""
    default = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache"), "mixtime")
    return Path(os.environ.get("MIXTIME_CACHE_DIR", default)).expanduser()


@cache
def _toolchain() -> str:
    """All that shapes machine code apart from the function itself."""
    here = Path(__file__).parent
    sources = [*sorted(here.glob("*.py")), here.parent / "draws.py", here.parent / "moves.py"]
    settings = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_"))
    versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
    return fingerprint([path.read_bytes() for path in sources], settings, versions)


def _checksum(payload: bytes) -> bytes:
    return hashlib.sha256(payload).hexdigest().encode()


class _DiskCache(NullCache):
    """One file a compiled signature, written atomically, and run only if its checksum fits.

    Numba's own cache is keyed by one source file's date, and its shared index races between processes.
    """

    def __init__(self, key: str) -> None:
        self.key = key

    def _path(self, signature: Any, codegen: Any) -> Path:
        return (
            cache_folder() / f"{fingerprint(self.key, _toolchain(), signature, codegen.magic_tuple())}.code"
        )

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            checksum, _, payload = self._path(sig, target_context.codegen()).read_bytes().partition(b" ")
        except OSError:
            return None
        if checksum != _checksum(payload):
            return None
        rtsys.initialize(target_context)
        return CompileResult._rebuild(target_context, *pickle.loads(payload))

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:  # it holds addresses of this process
            return
        path, payload = self._path(sig, cres.codegen), serialize.dumps(cres._reduce())
        # A read-only or full disk costs a compile next time, and no more.
        with contextlib.suppress(OSError):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent, suffix=".code", delete=False) as file:
                file.write(_checksum(payload) + b" " + payload)
            Path(file.name).replace(path)
            files = list(path.parent.glob("*.code"))
            if len(files) > MAX_CACHED_FILES:
                for old in sorted(files, key=os.path.getmtime)[: MAX_CACHED_FILES // 2]:
                    old.unlink()


def jit(function: Function, *, checked: bool = True) -> Function:
    """`function` as it is now, compiled with all that it calls. It runs without the GIL.

    `checked` puts bounds checks on every array.
    """
    key = fingerprint(function, checked)
    if key not in _compiled:
        copies: list[FunctionType] = []

        def compile_lazily(copy: FunctionType) -> Function:
            copies.append(copy)
            # Symbols are global to the process: equal names would let cached code link to a stranger's.
            copy.__qualname__ = f"{copy.__name__}_{key}_{len(copies)}"
            options: dict[str, Any] = (
                {"nogil": True, "no_cfunc_wrapper": True} if len(copies) == 1 else INLINE
            )
            if copy.__code__ in _spliced:
                options = {"inline": "always"}
            options = options | numba_options(copy)
            declared = options.pop("declared", None)
            lazy = numba.njit(boundscheck=checked, **options)(copy)
            return lazy if declared is None else _with_number_types(lazy, declared)

        with ctrl_c_deferred():
            dispatcher: Any = snapshot(function, compile_lazily)
        dispatcher.compile = ctrl_c_deferred()(dispatcher.compile)
        dispatcher._cache = _DiskCache(key)
        _compiled.setdefault(key, dispatcher)
    return _compiled[key]


def _with_number_types(dispatcher: Any, declared: tuple[Any, ...]) -> Function:
    """Keep the casts in a user's signature, the result's type first, but leave arrays free to be views."""
    compile_for = dispatcher.compile
    result, *numbers = (kind if isinstance(kind, types.Number | types.Boolean) else None for kind in declared)

    def compile_with_casts(given: Any) -> Any:
        arguments = [actual if kind is None else kind for kind, actual in zip(numbers, given, strict=True)]
        return compile_for(tuple(arguments) if result is None else result(*arguments))

    dispatcher.compile = compile_with_casts
    return dispatcher


def forget(function: Function) -> None:
    """Drop what `jit` made of `function`, which still points at the lines where its code stood then."""
    _compiled.pop(fingerprint(function, True), None)


def spliced(function: Function) -> Function:
    """Have a thin wrapper pasted into its caller, which saves compiling it by itself."""
    _spliced.add(function.__code__)
    return function


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Decorate a function of this library, called from Python, that is compiled at its first call."""
    compiled = cache(lambda: jit(function, checked=False))
    return wraps(function)(lambda *args: compiled()(*args))  # pyright: ignore[reportReturnType]
