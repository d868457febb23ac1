"""The compiled forms of the helpers in `moves`, chosen by how the state and the graph are stored."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.registry import cpu_target
from numba.extending import overload
from numpy import uint64

from .. import moves
from ..moves import COINS_A_DRAW, degree
from ..storage import SHORT_ROW
from ..streams import next_word
from .binding import packed_bits, packed_word
from .bits import I64, call_llvm, intrinsic, popcount
from .jit import INLINE
from .rng import compiled
from .source import Function, primitive
from .views import Access, View

BYTE = ir.IntType(8)
DECK = ir.VectorType(BYTE, SHORT_ROW)
CARD_MASK = ir.VectorType(ir.IntType(1), SHORT_ROW)


def _faster(helper: Function) -> Callable[[Function], None]:
    """Decorate a function of the argument types that returns a faster form of `helper`, or None."""

    def register(choose: Function) -> None:
        primitive(helper)
        options = {**INLINE, "boundscheck": True}
        overload(helper, strict=False, jit_options=options)(wraps(choose)(lambda *args: choose(*args) or helper))

    return register


def _has(table: Any, field: str) -> bool:
    return table[table.fields.index(field)] != types.none


@_faster(moves.degree)
def _degree(table: Any, v: Any) -> Any:
    if _has(table, "regular"):
        return lambda table, v: len(table.regular[v])
    return (lambda table, v: popcount(table.masks[v])) if _has(table, "masks") else None


@_faster(moves.first_edge)
def _first_edge(table: Any, v: Any) -> Any:
    return (lambda table, v: len(table.regular[v]) * np.int64(v)) if _has(table, "regular") else None


@_faster(moves.neighbours)
def _neighbours(table: Any, v: Any) -> Any:
    return (lambda table, v: table.regular[v]) if _has(table, "regular") else None


@_faster(moves.random_neighbour)
def _random_neighbour(table: Any, v: Any, rng: Any) -> Any:
    def regular(table: Any, v: Any, rng: Any) -> Any:
        return np.int64(table.regular[v, uint64(rng.integers(table.regular.shape[1]))])

    def irregular(table: Any, v: Any, rng: Any) -> Any:
        span = table.spans[v]
        return np.int64(table.heads[uint64((span >> 32) + rng.integers(span & 0xFFFFFFFF))])

    return regular if _has(table, "regular") else irregular


@_faster(moves.neighbour_sum)
def _neighbour_sum(x: Any, table: Any, v: Any) -> Any:
    def masked(x: Any, table: Any, v: Any) -> Any:
        _require(x, len(table.masks) <= len(x))
        return popcount(packed_word(x)[0] & table.masks[v])

    def padded(x: Any, table: Any, v: Any) -> Any:
        total = (degree(table, v) - table.padded.shape[1]) * x[v]
        for u in table.padded[v]:
            total += x[u]
        return total

    if packed_bits(x) == 1 and _has(table, "masks"):
        return masked
    return padded if _has(table, "padded") else None


@intrinsic
def _require(_: Any, x: Any, ok: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        Access(context, builder, x, args[0]).require(args[1])
        return context.get_dummy_value()

    return types.none(x, types.boolean), emit


def _deck_form(x: Any) -> Any:
    """The form of `x` if it is a whole arrangement, which stays valid however its cards are reordered."""
    is_deck = isinstance(x, View) and x.form.rule == "multiset" and x.form.whole and x.form.writable
    return x.form if is_deck else None


@_faster(moves.move_card)
def _move_card(x: Any, source: Any, destination: Any) -> Any:
    form = _deck_form(x)
    if form is None:
        return None
    bits = form.bits or 0
    card_mask = uint64(2**bits - 1)

    def in_word(x: Any, source: Any, destination: Any) -> None:
        _require(x, max(uint64(source), uint64(destination)) < uint64(len(x)))
        word, out, back = packed_word(x), uint64(source * bits & 63), uint64(destination * bits & 63)
        card, above = (word[0] >> out) & card_mask, (uint64(1) << out) - uint64(1)
        rest = (word[0] & above) | ((word[0] >> uint64(bits)) & ~above)
        above = (uint64(1) << back) - uint64(1)
        word[0] = (rest & above) | (card << back) | ((rest & ~above) << uint64(bits))

    def in_row(x: Any, source: Any, destination: Any) -> None:
        _require(x, max(uint64(source), uint64(destination)) < uint64(len(x)))
        _rotate_row(x, source, destination)

    return in_word if form.bits else in_row


def _spread(builder: Any, byte: Any) -> Any:
    first = builder.insert_element(ir.Constant(DECK, None), byte, I64(0))
    return _pick(builder, first, [0] * SHORT_ROW)


def _pick(builder: Any, deck: Any, positions: list[int]) -> Any:
    return builder.shuffle_vector(deck, deck, ir.Constant(ir.VectorType(ir.IntType(32), SHORT_ROW), positions))


@intrinsic
def _rotate_row(_: Any, x: Any, source: Any, destination: Any) -> Any:
    def in_register(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = Access(context, builder, x, args[0]).fields.data
        row = builder.bitcast(data, DECK.as_pointer())
        deck, places = builder.load(row, align=8), ir.Constant(DECK, list(range(SHORT_ROW)))
        card = _spread(builder, builder.extract_element(deck, args[1]))
        out, back = (_spread(builder, builder.trunc(position, BYTE)) for position in args[1:])
        moved = deck
        for shift, begin, end in (1, out, back), (-1, back, out):
            passed = builder.icmp_unsigned(">=", places, begin), builder.icmp_unsigned("<=", places, end)
            slid = _pick(builder, deck, [(i + shift) % SHORT_ROW for i in range(SHORT_ROW)])
            moved = builder.select(builder.and_(*passed), slid, moved)
        builder.store(builder.select(builder.icmp_unsigned("==", places, back), card, moved), row, align=8)
        return context.get_dummy_value()

    def in_memory(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = Access(context, builder, x, args[0]).fields.data
        out, back = (builder.gep(data, [position]) for position in args[1:])
        card, down = builder.load(out), builder.icmp_signed("<", args[1], args[2])
        to = builder.select(down, out, builder.gep(back, [I64(1)]))
        origin = builder.select(down, builder.gep(out, [I64(1)]), back)
        count = builder.select(down, builder.sub(args[2], args[1]), builder.sub(args[1], args[2]))
        cgutils.raw_memmove(builder, to, origin, count, x.form.dtype.bitwidth // 8)
        builder.store(card, back)
        return context.get_dummy_value()

    return types.none(x, types.int64, types.int64), in_register if x.form.short else in_memory


@cache
def _can_expand_bytes() -> bool:
    return "+avx512vbmi2" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


@_faster(moves.riffle_cards)
def _riffle_cards(x: Any, rng: Any) -> Any:
    form = _deck_form(x)
    if form is None or not (form.bits or form.short):
        return None
    bits = form.bits or 1
    card_mask, most_cards = uint64(2**bits - 1), 64 // bits

    def in_word(x: Any, rng: Any) -> None:
        word, coins = packed_word(x), _coins(rng, len(x), most_cards)
        top, deck = word[0], uint64(0)
        bottom = top >> uint64(popcount(coins) * bits & 63)
        for i in range(most_cards):
            from_top = (coins >> uint64(i)) & uint64(1)
            deck |= ((top if from_top else bottom) & card_mask) << uint64(i * bits)
            top, bottom = (top >> uint64(bits), bottom) if from_top else (top, bottom >> uint64(bits))
        word[0] = deck & (~uint64(0) >> uint64(-len(x) * bits & 63))

    def in_register(x: Any, rng: Any) -> None:
        _expand_piles(x, _coins(rng, len(x), SHORT_ROW))

    def on_stack(x: Any, rng: Any) -> None:
        coins, row, cards = _coins(rng, len(x), SHORT_ROW), _row_bytes(x), _stack_row(x)
        top, bottom = uint64(0), uint64(popcount(coins))
        for i in range(len(x)):
            from_top = (coins >> uint64(i)) & uint64(1)
            row[i] = cards[bottom + (top - bottom) * from_top]
            top, bottom = top + from_top, bottom + uint64(1) - from_top

    return in_word if form.bits else in_register if _can_expand_bytes() else on_stack


@compiled
def _coins(rng: Any, n: int, most: int) -> Any:
    """The coins that `riffle_cards` tosses for n cards, as bits. `most` is a constant from n to 64."""
    coins = next_word(rng) >> uint64(64 - COINS_A_DRAW)
    if most > COINS_A_DRAW and n > COINS_A_DRAW:
        coins |= next_word(rng) >> uint64(64 - COINS_A_DRAW) << uint64(COINS_A_DRAW)
    return coins & (~uint64(0) >> uint64(-n & 63))


@intrinsic
def _row_bytes(_: Any, x: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return Access(context, builder, x, args[0]).fields.data

    return types.CPointer(types.uint8)(x), emit


@intrinsic
def _stack_row(_: Any, x: Any) -> Any:
    """A copy of a short deck in the caller's frame."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        copy = cgutils.alloca_once(builder, BYTE, size=SHORT_ROW)
        cgutils.raw_memcpy(builder, copy, Access(context, builder, x, args[0]).fields.data, I64(SHORT_ROW), 1)
        return copy

    return types.CPointer(types.uint8)(x), emit


@intrinsic
def _expand_piles(_: Any, x: Any, coins: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        row = builder.bitcast(Access(context, builder, x, args[0]).fields.data, DECK.as_pointer())
        top, from_top = builder.load(row, align=8), builder.bitcast(args[1], CARD_MASK)
        cut = _spread(builder, builder.trunc(builder.ctpop(args[1]), BYTE))
        below_cut = builder.add(ir.Constant(DECK, list(range(SHORT_ROW))), cut)
        # The zeros after the last card belong to the bottom pile, and so stay where they are.
        bottom = call_llvm(builder, "llvm.x86.avx512.permvar.qi.512", DECK, top, below_cut)
        deck = ir.Constant(DECK, None)
        for pile, places in (top, from_top), (bottom, builder.not_(from_top)):
            spread = call_llvm(builder, "llvm.x86.avx512.mask.expand.v64i8", DECK, pile, ir.Constant(DECK, None), places)
            deck = builder.or_(deck, spread)
        builder.store(deck, row, align=8)
        return context.get_dummy_value()

    return types.none(x, types.uint64), emit
