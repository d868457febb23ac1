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

_refusals: dict[Any, str] = {}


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
    refusal = ""
    for tier in tiers:
        source, arguments = build(tier)
        kernel: Any = jit(source)
        signature = tuple(map(numba.typeof, arguments))
        refusal = _refusals.get((kernel, signature), "")
        if not refusal and signature not in kernel.overloads:
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore", NumbaWarning)
                    kernel.compile(signature)
            except Exception as error:  # Numba reports unsupported code with errors of many kinds
                refusal = _refusals[kernel, signature] = str(error) or type(error).__name__
        if not refusal:
            return tier, kernel
    raise compile_error(function, refusal)
