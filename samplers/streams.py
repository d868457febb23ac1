"""The random numbers of a step: one SFC64 stream a trajectory, and the laws drawn from it.

SFC64 is Chris Doty-Humphrey's generator, the one in `numpy.random.SFC64`. It uses only adds and shifts,
so eight streams advance in one vector instruction. The methods mirror `numpy.random.Generator`.
"""

import math
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from .compiler.bits import address, high_product, high_product_32, stack_words
from .compiler.jit import jit, kernel
from .compiler.rng import (
    STREAM_FRAME,
    STREAM_WORDS,
    compiled,
    is_given,
    is_integer,
    is_sticky,
    method,
    require,
    stream_at,
    words,
)

METHODS = "integers random uniform normal exponential binomial poisson geometric choice shuffle permutation"


@compiled
def next_word(rng: Any) -> Any:
    """The stream's next 64 bits."""
    state = words(rng)
    a, b, c, counter = state[0], state[1], state[2], state[3]
    word = a + b + counter
    state[0] = b ^ (b >> uint64(11))
    state[1] = c + (c << uint64(3))
    state[2] = ((c << uint64(24)) | (c >> uint64(40))) + word
    state[3] = counter + uint64(1)
    return word


def _scramble(word: Any) -> Any:
    """The output function of SplitMix64 (Steele, Lea and Flood 2014)."""
    word = (word ^ (word >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> uint64(27))) * uint64(0x94D049BB133111EB)
    return word ^ (word >> uint64(31))


@kernel
def _seed(key: NDArray[uint64], first: int, streams: NDArray[uint64]) -> None:
    for k in range(3):
        base, row = key[k], streams[k]
        for j in range(len(row)):
            row[j] = _scramble(base + uint64(first + j) * uint64(0x9E3779B97F4A7C15))


def new_streams(key: NDArray[uint64], first: int, count: int) -> NDArray[uint64]:
    """The streams of `count` trajectories from number `first` on, one a column. `key` has three words."""
    streams = np.ones((STREAM_WORDS, count), uint64)
    _seed(key, first, streams)
    return streams


@kernel
def draw_uniforms(streams: NDArray[uint64], out: NDArray[np.float64]) -> None:
    """Fill `out` with one `random()` from each stream."""
    frame = stack_words(STREAM_FRAME)
    for j in range(len(out)):
        for k in range(STREAM_WORDS):
            frame[k] = streams[k, j]
        out[j] = stream_at(frame, False).random()
        for k in range(STREAM_WORDS):
            streams[k, j] = frame[k]


class Replay:
    """One trajectory's stream for an uncompiled step: it gives the numbers that the compiled step got."""

    def __init__(self, stream: Any) -> None:
        self.words = np.append(np.asarray(stream, uint64), uint64(0))

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in METHODS.split():
            raise AttributeError(f"rng has no method {name!r}; it has: {METHODS.replace(' ', ', ')}")

        def draw(*args: Any, **keywords: Any) -> Any:
            args = tuple(np.asarray(arg) if isinstance(arg, np.ndarray | list) else arg for arg in args)
            return _compiled_method(name, tuple(keywords))(self.words, *args, *keywords.values())

        return draw


def _compiled_method(name: str, keywords: tuple[str, ...]) -> Callable[..., Any]:
    # Numba needs the method and its keywords spelled out in the source.
    named = "".join(f", {keyword}=args[{i - len(keywords)}]" for i, keyword in enumerate(keywords))
    source = f"lambda frame, *args: stream_at(address(frame), False).{name}(*args[: len(args) - {len(keywords)}]{named})"
    return jit(eval(source, {"__name__": __name__, "stream_at": stream_at, "address": address}))


@compiled
def _below(rng: Any, n: Any) -> Any:
    """Uniform on 0..n-1, as the high half of word × n. The bias is below n / 2^64 up to n = 2^32, then nil."""
    if is_sticky(rng):
        require(rng, uint64(n - 1) < uint64(0xFFFFFFFF))
        return high_product_32(next_word(rng), n)
    word, size = next_word(rng), uint64(n)
    if uint64(n - 1) >= uint64(1 << 32):
        if n <= 0:
            raise ValueError("rng.integers was given an empty range")
        # Lemire (2019): redraw the few words that would make some results likelier than others.
        while word * size < size and word * size < (uint64(0) - size) % size:
            word = next_word(rng)
    return high_product(word, size)


@method("integers")
def _integers(rng: Any, low: Any, high: Any = None, size: Any = None) -> Any:
    def many(rng: Any, low: Any, high: Any = None, size: Any = None) -> Any:
        out = np.empty(size, np.int64)
        for i in range(out.size):
            out.flat[i] = rng.integers(low, high)
        return out

    if not is_integer(low) or (is_given(high) and not is_integer(high)):
        return None
    if is_given(size):
        return many
    if is_given(high):
        return lambda rng, low, high=None, size=None: (
            np.int64(low) + _below(rng, np.int64(high) - np.int64(low))
        )
    return lambda rng, low, high=None, size=None: _below(rng, np.int64(low))


@method("random")
def _random(rng: Any, size: Any = None) -> Any:
    def many(rng: Any, size: Any = None) -> Any:
        out = np.empty(size)
        for i in range(out.size):
            out.flat[i] = rng.random()
        return out

    return (
        many if is_given(size) else lambda rng, size=None: np.int64(next_word(rng) >> uint64(11)) * 2.0**-53
    )


def _draws(function: Callable[..., Any]) -> None:
    """Make `function` the method of `rng` that has its name."""
    method(function.__name__)(wraps(function)(lambda *args, **keywords: function))


@_draws
def uniform(rng: Any, low: float = 0.0, high: float = 1.0) -> float:
    return low + (high - low) * rng.random()


@_draws
def exponential(rng: Any, scale: float = 1.0) -> float:
    return -scale * math.log(1 - rng.random())


@_draws
def normal(rng: Any, loc: float = 0.0, scale: float = 1.0) -> float:
    """Box and Muller (1958)."""
    return loc + scale * math.sqrt(rng.exponential(2.0)) * math.cos(2 * math.pi * rng.random())


@_draws
def geometric(rng: Any, p: float) -> int:
    """The number of trials up to and including the first success."""
    if not 0 < p <= 1:
        raise ValueError("rng.geometric needs 0 < p <= 1")
    return 1 if p == 1 else 1 + int(min(rng.exponential() / -math.log1p(-p), 2.0**62))


@_draws
def poisson(rng: Any, lam: float = 1.0) -> int:
    """Products of uniforms for a small mean, else Hörmann's (1993) transformed rejection, PTRS."""
    if not 0 <= lam <= 1e15:
        raise ValueError("rng.poisson needs a mean from 0 to 1e15")
    if lam < 10:
        count, product, floor = 0, rng.random(), math.exp(-lam)
        while product >= floor:
            count, product = count + 1, product * rng.random()
        return count
    b = 0.931 + 2.53 * math.sqrt(lam)
    a = -0.059 + 0.02483 * b
    while True:
        u, v = rng.random() - 0.5, 1 - rng.random()
        edge = max(0.5 - abs(u), 1e-9)
        k = math.floor((2 * a / edge + b) * u + lam + 0.43)
        if edge >= 0.07 and v <= 0.9277 - 3.6224 / (b - 2):
            return k
        hat = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / edge**2 + b)
        if k >= 0 and math.log(hat) <= k * math.log(lam) - lam - math.lgamma(k + 1):
            return k


@_draws
def binomial(rng: Any, n: int, p: float) -> int:
    if n < 0 or not 0 <= p <= 1:
        raise ValueError("rng.binomial needs n >= 0 and 0 <= p <= 1")
    rare = min(p, 1.0 - p)
    count = _few_successes(rng, n, rare) if n * rare < 30 else _many_successes(rng, n, rare)
    return count if p <= 0.5 else n - count


@compiled
def _few_successes(rng: Any, n: int, p: float) -> int:
    """Inversion."""
    count, mass, u, odds = 0, math.exp(n * math.log1p(-p)), rng.random(), p / (1 - p)
    while u >= mass > 0 and count < n:
        u, count = u - mass, count + 1
        mass *= odds * (n - count + 1) / count
    return count


@compiled
def _many_successes(rng: Any, n: int, p: float) -> int:
    """Hörmann's (1993) transformed rejection, BTRS."""
    spread, mode = math.sqrt(n * p * (1 - p)), math.floor((n + 1) * p)
    b = 1.15 + 2.53 * spread
    a = -0.0873 + 0.0248 * b + 0.01 * p
    while True:
        u, v = rng.random() - 0.5, 1 - rng.random()
        edge = max(0.5 - abs(u), 1e-9)
        k = math.floor((2 * a / edge + b) * u + n * p + 0.5)
        if k < 0 or k > n:
            continue
        if edge >= 0.07 and v <= 0.92 - 4.2 / b:
            return k
        hat = v * (2.83 + 5.1 / b) * spread / (a / edge**2 + b)
        ways = math.lgamma(mode + 1) + math.lgamma(n - mode + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
        if math.log(hat) <= ways + (k - mode) * math.log(p / (1 - p)):
            return k


@_draws
def shuffle(rng: Any, x: Any) -> None:
    """Fisher and Yates."""
    for i in range(len(x) - 1, 0, -1):
        j = _below(rng, i + 1)
        x[i], x[j] = x[j] + 0, x[i] + 0  # adding copies the rows of a table


@method("permutation")
def _permutation(rng: Any, x: Any) -> Any:
    def of_range(rng: Any, x: Any) -> Any:
        order = np.arange(x)
        rng.shuffle(order)
        return order

    return of_range if is_integer(x) else lambda rng, x: x[rng.permutation(len(x))]


@method("choice")
def _choice(rng: Any, a: Any, size: Any = None, replace: Any = None, p: Any = None) -> Any:
    def weighted(rng: Any, a: Any, size: Any = None, replace: Any = None, p: Any = None) -> Any:
        total = 0.0
        for chance in p:
            total += chance if chance >= 0 else math.nan
        if len(p) != a or not abs(total - 1) < 1e-8:
            raise ValueError("rng.choice needs one probability an item, none negative, that sum to 1")
        u, i = rng.random() * total, 0
        while i < a - 1 and u >= p[i]:
            u, i = u - p[i], i + 1
        return i

    if is_given(size) or is_given(replace):
        return None
    if not is_integer(a):
        return lambda rng, a, size=None, replace=None, p=None: a[rng.choice(len(a), None, None, p)]
    return weighted if is_given(p) else lambda rng, a, size=None, replace=None, p=None: rng.integers(a)
