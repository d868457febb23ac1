"""The compiled forms of the graph and site helpers in `moves`, chosen by how their data are stored."""

from collections.abc import Callable
from functools import wraps
from types import FunctionType
from typing import Any

import numpy as np
from numba.core import types
from numpy import uint64

from .. import moves
from ..draws import next_word
from ..moves import degree, neighbours
from .bits import high_product, high_product_32, intrinsic, overload, popcount
from .jit import INLINE
from .rng import compiled, is_sticky, require
from .source import Function, primitive
from .view_methods import packed_bits, packed_word
from .views import LAST_SITES, REMEMBERED, WORDS, WRITE_COUNT, Access, View


def faster(helper: Function) -> Callable[[Function], None]:
    """Decorate a function of the argument types that returns a faster form of `helper`, or None."""

    def register(choose: Function) -> None:
        primitive(helper)
        options = {**INLINE, "boundscheck": True}
        overload(helper, strict=False, jit_options=options)(
            wraps(choose)(lambda *args: choose(*args) or helper)
        )

    return register


def _has(table: Any, field: str) -> bool:
    return table[table.fields.index(field)] != types.none


@faster(moves.degree)
def _degree(table: Any, v: Any) -> Any:
    if _has(table, "regular"):
        return lambda table, v: len(table.regular[v])
    return (lambda table, v: popcount(table.masks[v])) if _has(table, "masks") else None


@faster(moves.first_edge)
def _first_edge(table: Any, v: Any) -> Any:
    return (lambda table, v: len(table.regular[v]) * np.int64(v)) if _has(table, "regular") else None


@faster(moves.neighbours)
def _neighbours(table: Any, v: Any) -> Any:
    return (lambda table, v: table.regular[v]) if _has(table, "regular") else None


@faster(moves.random_neighbour)
def _random_neighbour(table: Any, v: Any, rng: Any) -> Any:
    def regular(table: Any, v: Any, rng: Any) -> Any:
        return np.int64(table.regular[v, uint64(rng.integers(table.regular.shape[1]))])

    def irregular(table: Any, v: Any, rng: Any) -> Any:
        span = table.spans[v]
        return np.int64(table.heads[uint64((span >> 32) + rng.integers(span & 0xFFFFFFFF))])

    return regular if _has(table, "regular") else irregular


@faster(moves.neighbour_sum)
def _neighbour_sum(x: Any, table: Any, v: Any) -> Any:
    def masked(x: Any, table: Any, v: Any) -> Any:
        require_of(x, len(table.masks) == len(x))
        return popcount(packed_word(x)[0] & table.masks[v])

    def listed(x: Any, table: Any, v: Any) -> Any:
        return _sum_over(x, table, neighbours(table, v))

    def padded(x: Any, table: Any, v: Any) -> Any:
        return _sum_over(x, table, table.padded[v]) + (degree(table, v) - table.padded.shape[1]) * x[v]

    if not isinstance(x, View) or x.form.rule == "free" or x.form.ndim > 1:
        return None
    if packed_bits(x) == 1 and _has(table, "masks"):
        return masked
    return padded if _has(table, "padded") else listed


@compiled
def _sum_over(x: Any, table: Any, vertices: Any) -> Any:
    # One check for all: `neighbour_table` lists only its own vertices.
    require_of(x, len(table.spans) == len(x))
    total = 0
    for u in vertices:
        total += _unchecked(x, u)
    return total


@intrinsic
def _unchecked(_: Any, x: Any, site: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        access = Access(context, builder, x, args[0])
        return access.read(builder.add(access.fields.offset, args[1]))

    return types.int64(x, types.int64), emit


@intrinsic
def require_of(_: Any, x: Any, ok: Any) -> Any:
    """Fault, in the manner of the view `x`, unless `ok`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        Access(context, builder, x, args[0]).require(args[1])
        return context.get_dummy_value()

    return types.none(x, types.boolean), emit


@faster(moves.index_and_uniform)
def _index_and_uniform(n: Any, rng: Any) -> Any:
    def one_product(n: Any, rng: Any) -> Any:
        require(rng, uint64(n - 1) < uint64(0xFFFFFFFF))
        word = next_word(rng) & ~uint64(0x7FF)
        index = high_product_32(word, n) if is_sticky(rng) else high_product(word, n)
        return index, np.int64(word * uint64(n) >> uint64(11)) * 2.0**-53

    return one_product


@faster(moves.changed_sites)
def _changed_sites(x: Any, before: Any, sites: Any) -> Any:
    def from_record(x: Any, before: Any, sites: Any) -> Any:
        record, count, site = _record(x), 0, -1
        if record[WRITE_COUNT] > REMEMBERED:
            return _scan_changes(x, before, sites)
        for _ in range(record[WRITE_COUNT]):
            following = len(x)
            for k in range(LAST_SITES, LAST_SITES + REMEMBERED):
                is_next = k - LAST_SITES < record[WRITE_COUNT] and site < np.int64(record[k]) < following
                following = np.int64(record[k]) if is_next else following
            site = following
            if site < len(x) and x[site] != before[site]:
                sites[count] = site
                count += 1
        return count

    return (
        from_record
        if isinstance(x, View) and x.form.whole and x.form.writable and x.form.rule != "free"
        else None
    )


_scan_changes = compiled(FunctionType(moves.changed_sites.__code__, dict(vars(moves))))


@intrinsic
def _record(_: Any, x: Any) -> Any:
    return WORDS(x), lambda context, builder, signature, args: Access(context, builder, x, args[0]).record(0)
