"""The cost of a step that declares none, counted without a clock so that one seed gives one answer."""

import contextlib
import math
import sys
from typing import Any

import numpy as np

from .chain import Chain
from .compiler.binding import fresh
from .compiler.source import call_tree, has_loop, snapshot
from .storage import Layout

PILOT_STEPS = 24
PILOT_LINES = 50_000
MAX_LINES = 1_000_000
_SLOW_CALLS = {"exp", "log", "log1p", "tanh", "binomial", "poisson", "geometric", "normal", "exponential"}
_ALLOCATIONS = {"copy", "empty", "zeros", "ones", "full", "array", "arange", "permutation", "empty_like"}


class _TooLong(Exception):
    pass


def _lines_a_step(chain: Chain) -> float:
    """The mean number of lines that a few seeded, uncompiled steps run."""
    step, lines, steps = snapshot(chain.step), 0, 0
    x = chain.space.first() if chain.start is None else chain.start.copy()
    rng, work = np.random.default_rng(0), [] if chain.work is None else [fresh(chain.work)]
    own = {function.__code__ for function in call_tree(chain.step)}

    def count(frame: Any, event: str, _: Any) -> Any:
        nonlocal lines
        lines += 1
        if lines > MAX_LINES:
            raise _TooLong
        # The library's helpers are loops here, but a few instructions when compiled.
        return count if frame.f_code in own or frame.f_code.co_name.startswith("<") else None

    debugger = sys.gettrace()
    # The compiled run reports errors; here they only end the count.
    with contextlib.suppress(Exception), np.errstate(all="ignore"):
        if chain.cache is not None:
            snapshot(chain.cache)(x, chain.params, *work)
        try:
            sys.settrace(count)
            while steps < PILOT_STEPS and lines < PILOT_LINES:
                steps += 1
                step(x, chain.params, rng, *work)
        finally:
            sys.settrace(debugger)
    return max(lines, 4) / max(steps, 1)


def counted_cost(chain: Chain, layout: Layout, is_plain: bool) -> float:
    """The work of a step in about nanoseconds, to the nearest power of two."""
    names = {name for function in call_tree(chain.step) for name in function.__code__.co_names}
    lines, slow, sites = _lines_a_step(chain), len(names & _SLOW_CALLS), chain.space.sites
    vectorised = layout.packed and not slow and not has_loop(chain.step)
    cost = lines * (0.2 if vectorised else 0.6) + 10 * slow + 40 * len(names & _ALLOCATIONS)
    cost += 10 + sites if is_plain else 0
    cost += 2 * sites * len(names & {"shuffle", "permutation"}) + sites / 8 * ("sum" in names)
    return 2.0 ** round(math.log2(max(cost, 1)))
