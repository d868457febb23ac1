"""Choosing the fastest tier on which a user's function compiles."""

import traceback
import warnings
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numba
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import NumbaWarning
from numba.core.typing.npydecl import NumpyRulesInplaceArrayOperator

from ..errors import CompileError, compile_error, first_use
from . import fast_decks, fast_moves, guards, view_indexing  # noqa: F401  (they register themselves with Numba)
from .binding import Tier
from .jit import forget, jit
from .source import Function, fingerprint, global_generator_use

Build = Callable[[Tier], tuple[Function, tuple[Any, ...]]]

_chosen: dict[Hashable, tuple[Tier, Function]] = {}


def first_that_compiles(
    function: Function, tiers: Sequence[Tier], build: Build, key: Hashable = None
) -> tuple[Tier, Function]:
    """The first of `tiers` that accepts `function`, and its kernel.

    `build(tier)` gives the source of a kernel that calls `function`, and arguments like those it will get.
    `key`, if given, stands for all else that `build` depends on, and saves building the same kernel twice.
    """
    if key is None:
        return _choose(function, tiers, build)
    key = fingerprint(function), tuple(tiers), key
    if key not in _chosen:
        _chosen[key] = _choose(function, tiers, build)
    return _chosen[key]


def _choose(function: Function, tiers: Sequence[Tier], build: Build) -> tuple[Tier, Function]:
    if use := global_generator_use(function):
        raise CompileError(
            f"{use[0].__name__} draws from {use[1]}, which no seed reaches; draw from the step's rng instead"
            f"\n  at {first_use(use[0], use[1].rpartition('.')[2])}"
        )
    refusal = ""
    for tier in tiers:
        source, arguments = build(tier)
        try:
            # The lock also keeps two threads from swapping the warning filters at once.
            with global_compiler_lock, warnings.catch_warnings():
                warnings.simplefilter("ignore", NumbaWarning)
                kernel: Any = jit(source)
                kernel.compile(tuple(map(numba.typeof, arguments)))
        except Exception as error:  # Numba reports unsupported code with errors of many kinds
            refusal = _told_in_full(error)
            forget(source)
        else:
            return tier, kernel
    raise compile_error(function, refusal)


def _told_in_full(error: Exception) -> str:
    """Numba's message, with the cause and the lines that some of its errors hold only in their traceback."""
    text = str(error) or type(error).__name__
    for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
        if isinstance(frame.f_locals.get("self"), NumpyRulesInplaceArrayOperator):
            text = guards.READ_ONLY if isinstance(error, AttributeError) else text
        if loc := getattr(frame.f_locals.get("constraint", frame.f_locals.get("inst")), "loc", None):
            text += f"\n at {loc.filename} ({loc.line})"
    return text
