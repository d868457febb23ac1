"""How states lie in memory: packed into one word where they fit, else as rows of the narrowest integers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .spaces import Space

SHORT_ROW = 64  # bytes: a deck of up to this many cards moves as one vector


@dataclass(frozen=True)
class Layout:
    """States of `space` at `bits` a site. A stored state is `words` 64-bit words, with zeros to spare."""

    space: Space
    bits: int
    packed: bool

    @classmethod
    def compact(cls, space: Space, may_pack: bool = True) -> "Layout":
        """The smallest layout for `space`."""
        needed = max(1, (space.values - 1).bit_length())
        if space.counts is not None and space.sites <= 16:
            needed = max(needed, 4) if needed > 1 else 1  # few widths, so that few kernels are compiled
        if may_pack and space.sites * needed <= 64:
            return cls(space, 64 if space.sites == 1 else needed, True)
        return cls(space, 64 if space.sites == 1 else next(b for b in (8, 16, 32, 64) if b >= needed), False)

    @classmethod
    def plain(cls, space: Space) -> "Layout":
        """Rows of int64."""
        return cls(space, 64, False)

    @property
    def is_short_deck(self) -> bool:
        """Whether states are arrangements stored in exactly `SHORT_ROW` bytes."""
        is_deck = self.space.counts is not None and not self.packed
        return is_deck and self.bits == 8 and self.space.sites <= SHORT_ROW

    @cached_property
    def words(self) -> int:
        """Words a state."""
        return SHORT_ROW // 8 if self.is_short_deck else -(-self.space.sites * self.bits // 64)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of a site in a row."""
        return np.dtype(np.int64 if self.bits == 64 else f"uint{self.bits}")

    @cached_property
    def _shifts(self) -> NDArray[np.uint64]:
        return np.arange(self.space.sites, dtype=np.uint64) * np.uint64(self.bits)

    def store(self, states: ArrayLike) -> "Stored":
        """Valid states, along the last axis, in this layout."""
        states = np.asarray(states)
        if self.packed:
            return Stored(self, (states.astype(np.uint64) << self._shifts).sum(-1, keepdims=True))
        words = np.zeros((*states.shape[:-1], self.words), np.uint64)
        words.view(self.dtype)[..., : self.space.sites] = states
        return Stored(self, words)


@dataclass(frozen=True)
class Stored:
    """An array of states as the engine keeps them. Indexing acts on the axes before the state's own."""

    layout: Layout
    words: NDArray[np.uint64]

    def __len__(self) -> int:
        return len(self.words)

    def __getitem__(self, index: Any) -> "Stored":
        return Stored(self.layout, self.words[index])

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape without the state's own axis."""
        return self.words.shape[:-1]

    def unpack(self, dtype: Any = np.int64) -> NDArray[Any]:
        """The states as integers, with the sites along the last axis."""
        layout = self.layout
        if layout.packed and layout.bits < 64:
            sites = self.words >> layout._shifts
            sites &= np.uint64(2**layout.bits - 1)
            return sites.view(np.int64).astype(dtype, copy=False)
        return self.words.view(layout.dtype)[..., : layout.space.sites].astype(dtype)

    def to(self, layout: Layout) -> "Stored":
        """The same states in another layout."""
        is_same = (layout.bits, layout.packed) == (self.layout.bits, self.layout.packed)
        return self if is_same else layout.store(self.unpack())
