"""The methods of a step's `rng`, which mirror those of `numpy.random.Generator`.

The bits come from SFC64, Chris Doty-Humphrey's generator and the one in `numpy.random.SFC64`. It uses only
adds and shifts, so eight streams advance in one vector instruction.
"""

import math
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
from numpy import uint64

from .compiler.bits import high_product, high_product_32, overload
from .compiler.jit import INLINE
from .compiler.rng import compiled, is_given, is_integer, is_sticky, method, require, words

METHODS = (
    *("integers", "random", "uniform", "normal", "standard_normal", "exponential", "binomial", "poisson"),
    *("geometric", "choice", "shuffle", "permutation"),
)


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


@compiled
def _below(rng: Any, n: Any) -> Any:
    """Uniform on 0..n-1, as the high half of word × n. Biased by under n / 2^64 up to 2^32, then exact."""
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


def _repeated(draw: Any, dtype: Any, size: Any, *args: Any) -> Any:
    """`draw(*args)` or, given a `size`, an array of such draws."""
    raise NotImplementedError("compiled code only")


@overload(_repeated, strict=False, jit_options=INLINE)
def _once_or_many(draw: Any, dtype: Any, size: Any, *args: Any) -> Any:
    def many(draw: Any, dtype: Any, size: Any, *args: Any) -> Any:
        out = np.empty(size, dtype)
        for i in range(out.size):
            out.flat[i] = draw(*args)
        return out

    return many if is_given(size) else lambda draw, dtype, size, *args: draw(*args)


@compiled
def _between(rng: Any, low: int, high: int) -> int:
    return low + _below(rng, high - low)


@method("integers")
def _integers(
    rng: Any, low: Any, high: Any = None, size: Any = None, dtype: Any = None, endpoint: Any = None
) -> Any:
    def below(
        rng: Any, low: Any, high: Any = None, size: Any = None, dtype: Any = None, endpoint: Any = None
    ) -> Any:
        return _below(rng, np.int64(low))

    def any_form(
        rng: Any, low: Any, high: Any = None, size: Any = None, dtype: Any = None, endpoint: Any = None
    ) -> Any:
        first, end = (0, np.int64(low)) if high is None else (np.int64(low), np.int64(high))
        return _repeated(_between, np.int64, size, rng, first, end + (1 if endpoint else 0))

    if not is_integer(low) or (is_given(high) and not is_integer(high)):
        return None
    return any_form if any(map(is_given, (high, size, endpoint))) else below


@compiled
def _fraction(rng: Any) -> float:
    return np.int64(next_word(rng) >> uint64(11)) * 2.0**-53


@method("random")
def _random(rng: Any, size: Any = None) -> Any:
    if is_given(size):
        return lambda rng, size=None: _repeated(_fraction, np.float64, size, rng)
    return lambda rng, size=None: _fraction(rng)


def _draws(function: Callable[..., Any]) -> None:
    """Make `function` the method of `rng` that has its name."""
    method(function.__name__)(wraps(function)(lambda *args, **keywords: function))


@_draws
def uniform(rng: Any, low: float = 0.0, high: float = 1.0, size: Any = None) -> Any:
    return low + (high - low) * rng.random(size)


@_draws
def exponential(rng: Any, scale: float = 1.0, size: Any = None) -> Any:
    return scale * _repeated(_exponential, np.float64, size, rng)


@_draws
def standard_normal(rng: Any, size: Any = None) -> Any:
    return _repeated(_normal, np.float64, size, rng)


@_draws
def normal(rng: Any, loc: float = 0.0, scale: float = 1.0, size: Any = None) -> Any:
    return loc + scale * rng.standard_normal(size)


@_draws
def geometric(rng: Any, p: float, size: Any = None) -> Any:
    return _repeated(_geometric, np.int64, size, rng, np.float64(p))


@_draws
def poisson(rng: Any, lam: float = 1.0, size: Any = None) -> Any:
    return _repeated(_poisson, np.int64, size, rng, np.float64(lam))


@_draws
def binomial(rng: Any, n: int, p: float, size: Any = None) -> Any:
    return _repeated(_binomial, np.int64, size, rng, np.int64(n), np.float64(p))


@compiled
def _exponential(rng: Any) -> float:
    return -math.log(1 - rng.random())


@compiled
def _normal(rng: Any) -> float:
    """Box and Muller (1958)."""
    return math.sqrt(2 * _exponential(rng)) * math.cos(2 * math.pi * rng.random())


@compiled
def _geometric(rng: Any, p: float) -> int:
    """The number of trials up to and including the first success."""
    if not 0 < p <= 1:
        raise ValueError("rng.geometric needs 0 < p <= 1")
    return 1 if p == 1 else 1 + int(min(_exponential(rng) / -math.log1p(-p), 2.0**62))


@compiled
def _poisson(rng: Any, lam: float) -> int:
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


@compiled
def _binomial(rng: Any, n: int, p: float) -> int:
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


@compiled
def _weighted(rng: Any, n: int, p: Any) -> int:
    total = 0.0
    for chance in p:
        total += chance if chance >= 0 else math.nan
    if len(p) != n or not abs(total - 1) < 1e-6:
        raise ValueError("rng.choice needs one probability an item, none negative, that sum to 1")
    u, i, below = rng.random() * total, 0, 0.0 + p[0]
    while u >= below and i < n - 1:
        i, below = i + 1, below + p[i + 1]
    return i


@compiled
def _distinct(rng: Any, n: int, size: Any) -> Any:
    """Each draw is a rank among the items left, which the ranks before it turn into an item."""
    out = np.empty(size, np.int64)
    items = out.reshape(-1)
    if len(items) > n:
        raise ValueError("rng.choice cannot draw more items than there are without replacement")
    for k in range(len(items)):
        items[k] = _below(rng, n - k)
    for k in range(len(items) - 2, -1, -1):
        for later in range(k + 1, len(items)):
            items[later] += items[later] >= items[k]
    return out


@method("choice")
def _choice(rng: Any, a: Any, size: Any = None, replace: Any = True, p: Any = None) -> Any:
    def uniform_items(rng: Any, a: Any, size: Any = None, replace: Any = True, p: Any = None) -> Any:
        return rng.integers(0, a, size) if replace else _distinct(rng, a, size)

    def weighted(rng: Any, a: Any, size: Any = None, replace: Any = True, p: Any = None) -> Any:
        if not replace and size is not None:
            raise ValueError("rng.choice takes p only with replacement")
        return _repeated(_weighted, np.int64, size, rng, a, p)

    if not is_integer(a) and is_given(size):
        return lambda rng, a, size=None, replace=True, p=None: np.asarray(a)[
            rng.choice(len(a), size, replace, p)
        ]
    if not is_integer(a):
        return lambda rng, a, size=None, replace=True, p=None: a[rng.choice(len(a), None, True, p)]
    if is_given(p):
        return weighted
    return (
        uniform_items if is_given(size) else lambda rng, a, size=None, replace=True, p=None: rng.integers(a)
    )
