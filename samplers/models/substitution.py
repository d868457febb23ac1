"""Metropolis on the keys of a substitution cipher, scored by pairs of letters (Diaconis 2009)."""

import re
import string
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..chain import Chain
from ..spaces import Permutations
from ..weighted import metropolis

ENGLISH = string.ascii_lowercase
MAX_ALPHABET = 1024
_SMOOTHING = 0.5  # added to the count of every pair, so that none is impossible
_MIN_GROUPS = 8


class _Pairs(NamedTuple):
    """Tables by two symbols. The last row and column stand for a break, which no key changes."""

    counts: NDArray[np.float64]  # in the ciphertext
    log_chances: NDArray[np.float64]  # of the second symbol after the first, in the reference


def _swap(x: Any, params: Any, rng: Any) -> None:
    i, j = rng.integers(len(x)), rng.integers(len(x))
    x[i], x[j] = x[j], x[i]


def _symbol_score(x: Any, a: int, pairs: _Pairs) -> float:
    """The score of all pairs that hold the cipher symbol a. The pair aa is counted twice."""
    counts, log_chances, gap, own = pairs.counts, pairs.log_chances, len(x), x[a]
    total = counts[a, gap] * log_chances[own, gap] + counts[gap, a] * log_chances[gap, own]
    for b in range(len(x)):
        total += counts[a, b] * log_chances[own, x[b]] + counts[b, a] * log_chances[x[b], own]
    return total


def _sites_score(x: Any, sites: Any, pairs: _Pairs) -> float:
    """The score of all pairs that hold one of the cipher symbols `sites`."""
    total = 0.0
    for a in sites:
        total += _symbol_score(x, a, pairs)
        for b in sites:
            total -= pairs.counts[a, b] * pairs.log_chances[x[a], x[b]]
    return total


def score(x: Any, pairs: _Pairs) -> float:
    """The log likelihood of the reading under the key x."""
    return _sites_score(x, range(len(x)), pairs)


def _change(x: Any, y: Any, sites: Any, pairs: _Pairs) -> float:
    return _sites_score(y, sites, pairs) - _sites_score(x, sites, pairs)


def default_reference() -> str:
    """English that comes with Python: the prose of its `help` topics, without the examples."""
    from pydoc_data.topics import topics

    lines = dict.fromkeys(line for name in sorted(topics) for line in topics[name].splitlines())
    return "\n".join(line for line in lines if re.fullmatch(r" ?[A-Za-z][A-Za-z ,.;:’-]+", line))


def _pair_counts(text: str, role: str, alphabet: str, breaks: bool) -> NDArray[np.float64]:
    """How often each symbol follows each. Any run of characters outside the alphabet is one break."""
    if not isinstance(text, str):
        raise TypeError(f"{role} must be a str, not {text!r:.60}; read a file with Path.read_text")
    gap, points = (
        len(alphabet),
        np.frombuffer(" ".join(text.lower().split()).encode("utf-32-le", "replace"), "<u4"),
    )
    numbers = np.full(0x110000, gap, np.int32)
    numbers[list(map(ord, alphabet))] = range(gap)
    symbols = (
        np.concatenate([[gap], numbers[points], [gap]]) if breaks else numbers[points][numbers[points] < gap]
    )
    if np.count_nonzero(symbols < gap) < max(2, sum(map(str.isalpha, text[:10_000])) / 2):
        raise ValueError(
            f"{role} has too few letters of the alphabet {alphabet!r:.60}; for another script, give its alphabet"
        )
    counts = np.bincount(symbols[:-1] * (gap + 1) + symbols[1:], minlength=(gap + 1) ** 2).astype(float)
    counts[-1] = 0
    return counts.reshape(gap + 1, gap + 1)


def _shows_words(ciphertext: str) -> bool:
    """False for text that is run together, or cut into groups or lines of one length."""
    groups = str(ciphertext).split()
    lengths = set(map(len, groups[:-1]))
    is_regular = len(lengths) <= 1 and (
        len(groups) >= _MIN_GROUPS or len(groups[0]) > 25 if groups else False
    )
    return not (is_regular and "".join(groups).isalpha())


def _checked_alphabet(alphabet: str) -> str:
    if not isinstance(alphabet, str):
        raise TypeError(f"the alphabet must be a str, not {alphabet!r:.60}")
    if not 2 <= len(alphabet) <= MAX_ALPHABET or len(set(alphabet.lower())) != len(alphabet):
        raise ValueError(
            f"the alphabet must have 2 to {MAX_ALPHABET} characters that differ in more than case, not {alphabet!r:.60}"
        )
    return alphabet.lower()


def substitution(ciphertext: str, reference: str | None = None, *, alphabet: str = ENGLISH) -> Chain:
    """Keys to `ciphertext`: `x[i]` is the letter for which the i-th of `alphabet` stands.

    One step proposes to swap the meanings of two independently chosen letters. A key weighs the likelihood
    of its reading, letter after letter, under the smoothed pair frequencies of `reference`, by default
    English. Case is ignored. Breaks between words count as a symbol, if the ciphertext shows them.
    """
    alphabet, breaks = _checked_alphabet(alphabet), _shows_words(ciphertext)
    counts = _pair_counts(ciphertext, "the ciphertext", alphabet, breaks)
    known = _pair_counts(
        default_reference() if reference is None else reference, "the reference", alphabet, breaks
    )
    known += _SMOOTHING
    pairs = _Pairs(counts, np.log(known / known.sum(1, keepdims=True)))
    swaps = Chain(
        _swap, Permutations(len(alphabet)), target="uniform", site_labels=alphabet, value_labels=alphabet
    )
    chain = metropolis(swaps, score, pairs, change=_change)
    return chain.replace(name="substitution", parameters={"alphabet": alphabet}, cost=20 + 5 * len(alphabet))


def translate(text: str, key: Any, alphabet: str = ENGLISH) -> str:
    """`text` with the i-th letter of `alphabet` replaced by the `key[i]`-th. Case and all else are kept."""
    alphabet = _checked_alphabet(alphabet)
    if fault := Permutations(len(alphabet)).fault(np.asarray(key)):
        raise ValueError(f"the key is not an ordering of the alphabet: {fault}")
    table = {letter: alphabet[meaning] for letter, meaning in zip(alphabet, key, strict=True)}
    cased = {c: table[c.lower()] for c in set(text) if c.lower() in table}
    return text.translate({ord(c): new.upper() if c.isupper() else new for c, new in cased.items()})
