"""Choosing the fastest tier on which a user's function compiles."""

import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numba
from numba.core.errors import NumbaWarning

from ..errors import CompileError, compile_error, definition
from . import fast_moves  # noqa: F401  (registers the compiled forms of the helpers)
from .binding import Tier
from .jit import jit
from .source import Function, global_generator_use

_refused: set[Any] = set()


def first_that_compiles(
    function: Function, tiers: Iterable[Tier], build: Callable[[Tier], tuple[Function, tuple[Any, ...]]]
) -> tuple[Tier, Function]:
    """The first of `tiers` that accepts `function`, and its kernel.

    `build(tier)` gives the source of a kernel that calls `function`, and arguments like those it will get.
    """
    if use := global_generator_use(function):
        raise CompileError(
            f"{use[0].__name__} draws from {use[1]}, which no seed reaches; draw from the step's rng instead"
            f"\n  in {definition(use[0])}"
        )
    *faster, last = tiers
    for tier in (*faster, last):
        source, arguments = build(tier)
        kernel: Any = jit(source)
        signature = tuple(map(numba.typeof, arguments))
        if (kernel, signature) in _refused:
            continue
        try:
            if signature not in kernel.overloads:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore", NumbaWarning)
                    kernel.compile(signature)
            return tier, kernel
        # Numba reports unsupported code with errors of many kinds.
        except Exception as error:
            if tier == last:
                raise compile_error(function, error) from None
            _refused.add((kernel, signature))
    raise AssertionError("the last tier is never refused in advance")
