"""The cost of a step that declares none, counted without a clock so that one seed gives one answer.

A few seeded steps run uncompiled, and each line, array operation, draw and helper is charged about the
nanoseconds that its compiled form takes.
"""

import contextlib
import dis
import math
import sys
from contextvars import ContextVar
from itertools import pairwise
from typing import Any

import numpy as np

from . import moves
from .chain import Chain
from .compiler.binding import fresh
from .compiler.source import call_tree, code_tree, has_loop, rebuilt, snapshot
from .storage import SHORT_ROW, Layout

PILOT_STEPS = 24
PILOT_LINES = 50_000
MAX_LINES = 2_000_000
_DIVISION = 1.5
_CONSTANT_LOADS = ("LOAD_CONST", "LOAD_SMALL_INT")
_ALLOCATION = 15
_SLOW_FUNCTIONS = {"exp", "log", "log1p", "expm1", "log2", "tanh", "sin", "cos", "pow", "lgamma"}
_ALLOCATIONS = {"copy", "empty", "zeros", "ones", "full", "array", "arange"}
_DRAWS = {
    "binomial": 25,
    "poisson": 20,
    "geometric": 15,
    "exponential": 8,
    "normal": 25,
    "standard_normal": 25,
}


class _TooLong(Exception):
    pass


class _Pilot:
    """The charges so far. It also stands in for `rng`."""

    def __init__(self, chain: Chain, layout: Layout, is_plain: bool) -> None:
        self.layout, self.is_plain, self.lines, self.work = layout, is_plain, 0, 0.0
        start = chain.start
        if start is None:  # a typical state, if any will do
            start = chain.space.first() if callable(chain.target) else chain.space.sample(rng=0)
        self.state = start.copy().view(_Charged)
        self._own = {code for part in call_tree(chain.step) for code in code_tree(part.__code__)}
        self._rng = np.random.default_rng(0)

    def trace(self, frame: Any, event: str, _: Any) -> Any:
        code = frame.f_code
        if code.co_filename == moves.__file__:
            self.work += self._helper_work(code.co_name, frame.f_locals)
        elif code in self._own:
            self.lines += 1
            if self.lines > MAX_LINES:
                raise _TooLong
            return self.trace
        return None

    def _helper_work(self, name: str, arguments: dict[str, Any]) -> float:
        """The library's helpers are loops here, but often a few instructions when compiled."""
        sites, is_deck = self.layout.space.sites, self.layout.space.counts is not None and not self.is_plain
        if name == "riffle_cards":
            return 0 if is_deck and sites <= SHORT_ROW else 3 * sites
        if name == "move_card":
            return sites / 60 if is_deck else sites / 2
        if name == "neighbour_sum" and not (self.layout.packed and self.layout.bits == 1):
            return moves.degree(arguments["table"], arguments["v"]) / 3
        return 0

    def __getattr__(self, name: str) -> Any:
        def draw(*args: Any, **keywords: Any) -> Any:
            args = tuple(np.asarray(arg) if isinstance(arg, _Charged) else arg for arg in args)
            drawn = getattr(self._rng, name)(*args, **keywords)
            if name == "shuffle":
                self.work += 2 * len(args[0])
            elif np.ndim(drawn):
                self.work += _ALLOCATION + np.size(drawn) * _DRAWS.get(name, 2)
            else:
                self.work += _DRAWS.get(name, 0) + len(keywords.get("p", ())) / 2
            return drawn

        return draw


_pilot: ContextVar[_Pilot] = ContextVar("pilot")


class _Charged(np.ndarray):
    """An array whose operations are charged to the running pilot."""

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
        result = getattr(ufunc, method)(*_viewed(inputs), **{k: _viewed(v) for k, v in keywords.items()})
        size = max(map(np.size, _viewed(inputs)))
        _pilot.get().work += size / 16 if method == "reduce" else _ALLOCATION + size / 4
        return keywords["out"][0] if "out" in keywords else _viewed(result, _Charged)

    def __array_function__(self, function: Any, kinds: Any, args: Any, keywords: Any) -> Any:
        size = max(array.size for array in (self, *args) if isinstance(array, np.ndarray))
        halvings = math.log2(size + 1)
        known = {np.searchsorted: 5 * halvings, np.sum: size / 16, np.dot: size / 4}
        known |= dict.fromkeys((np.sort, np.argsort, np.unique), 3 * size * halvings)
        _pilot.get().work += known.get(function, _ALLOCATION + size)
        return _viewed(function(*_viewed(args), **{k: _viewed(v) for k, v in keywords.items()}), _Charged)

    def __setitem__(self, index: Any, value: Any) -> None:
        pilot = _pilot.get()
        if isinstance(index, slice | np.ndarray):
            pilot.work += np.asarray(self)[index].size / 2
        elif self is pilot.state and len(self) > 1 and not 0 <= value < pilot.layout.space.sizes[index]:
            pilot.is_plain = True  # only plain arrays can pass through a value outside the space
        super().__setitem__(index, value)


def _viewed(value: Any, kind: type = np.ndarray) -> Any:
    if isinstance(value, tuple):
        return rebuilt(value, (_viewed(member, kind) for member in value))
    return value.view(kind) if isinstance(value, np.ndarray) else value


def _run(pilot: _Pilot, chain: Chain) -> int:
    """Take a few steps, and return their number. Errors are the compiled run's to report."""
    step, params, steps = snapshot(chain.step), _viewed(chain.params, _Charged), 0
    work, debugger = [] if chain.work is None else [fresh(chain.work)], sys.gettrace()
    if chain.cache is not None:
        with contextlib.suppress(Exception):
            snapshot(chain.cache)(np.asarray(pilot.state), chain.params, *work)
    while steps < PILOT_STEPS and pilot.lines + pilot.work < PILOT_LINES:
        steps += 1
        sys.settrace(pilot.trace)
        try:
            with contextlib.suppress(Exception):
                step(pilot.state, params, pilot, *work)
        finally:
            sys.settrace(debugger)
    return steps


def _divisions(function: Any) -> int:
    """How many divisions by a variable stand in the code. Their test for zero keeps a step off the lanes."""
    pairs = (pair for code in code_tree(function.__code__) for pair in pairwise(dis.get_instructions(code)))
    return sum(
        op.opname == "BINARY_OP" and op.argrepr[0] in "%/" and not before.opname.startswith(_CONSTANT_LOADS)
        for before, op in pairs
    )


def counted_cost(chain: Chain, layout: Layout, is_plain: bool) -> float:
    """The work of a step in about nanoseconds, to the nearest power of two."""
    pilot, space = _Pilot(chain, layout, is_plain), chain.space
    token = _pilot.set(pilot)
    with np.errstate(all="ignore"):
        steps = _run(pilot, chain)
    _pilot.reset(token)
    names = {name for function in call_tree(chain.step) for name in function.__code__.co_names}
    work = pilot.work / steps + 10 * len(names & _SLOW_FUNCTIONS) + _ALLOCATION * len(names & _ALLOCATIONS)
    work += _DIVISION * sum(map(_divisions, call_tree(chain.step)))
    is_vectorised = layout.packed and not work and not has_loop(chain.step)
    work += pilot.lines / steps * (0.2 if is_vectorised else 0.6)
    if pilot.is_plain:  # every step ends with a look at every site
        work += 6 + (space.sites / 16 if space.counts is None else space.sites)
    return 2.0 ** round(math.log2(max(work, 1)))
