"""From the arrays that Python passes to a kernel to the `x`, `params` and `work` that a step sees."""

from dataclasses import dataclass, replace
from typing import Any

import numba
import numpy as np
from numba.core import cgutils, types
from numba.core.errors import TypingError
from numba.extending import lower_builtin, overload, overload_method, type_callable
from numba.np.arrayobj import populate_array

from ..storage import Layout
from .bits import I64, address, intrinsic, popcount, shifted
from .jit import INLINE
from .lookups import CAPACITIES, capacity_for
from .rng import FAULT, STREAM_FRAME, compiled, is_integer
from .source import primitive
from .views import RECORD_WORDS, WORDS, Access, Fault, Form, View

RECORD = STREAM_FRAME  # a kernel's frame is a stream's, then the record of writes, then the packed states
FIRST_STATE = RECORD + RECORD_WORDS
MAX_CONSTANT_WIDTH = 8  # loops over table rows this short are unrolled


@dataclass(frozen=True)
class Tier:
    """How much of a step's data are views. Each tier accepts more code than the one before, more slowly."""

    state_view: bool
    table_views: bool


TIERS = Tier(True, True), Tier(True, False), Tier(False, False)
PLAIN = TIERS[-1]


def state_type(layout: Layout, tier: Tier, writable: bool, sticky: bool = False) -> Any:
    """The type of `x`."""
    if not tier.state_view:
        return types.Array(types.int64, 1, "C")
    space = layout.space
    form = Form(types.uint64, bits=layout.bits) if layout.packed else Form(numba.from_dtype(layout.dtype))
    if space.sites == 1:
        form = Form(form.dtype, width=1, bits=form.bits, rule="single")
    elif space.counts is not None:
        form = replace(form, rule="multiset", short=layout.is_short_deck)
    else:
        form = replace(form, rule="same_limit" if space.sizes.min() == space.values else "own_limits")
    return View(replace(form, writable=writable, sticky=sticky, binary=space.values == 2))


def limits_of(layout: Layout) -> np.ndarray:
    """The array that `state_at` and `settle` take: the sites, then the size of each, then any counts."""
    space = layout.space
    # A sticky view may look up the size of any of 64 sites before its fault is noticed.
    spare = np.zeros(64, np.int64) if space.counts is None else np.tile(space.counts, 2)
    return np.concatenate([[space.sites], space.sizes, spare])


def data_type(value: Any, tier: Tier, writable: bool = False, sticky: bool = False) -> Any:
    """The type under which a step sees `value`, a number, an array or a tuple of such."""
    if isinstance(value, tuple):
        members = [data_type(member, tier, writable, sticky) for member in value]
        return types.BaseTuple.from_types(members, type(value))
    if not isinstance(value, np.ndarray):
        return numba.typeof(value)
    dtype = numba.from_dtype(value.dtype)
    if not tier.table_views:
        return types.Array(dtype, value.ndim, "C", readonly=not writable)
    width = value.shape[-1] if value.ndim > 1 and value.shape[-1] <= MAX_CONSTANT_WIDTH else None
    capacity = capacity_for(value.size) if sticky and value.dtype.kind in "iuf" else None
    return View(Form(dtype, value.ndim, width, writable=writable, sticky=sticky, capacity=capacity))


def has_lookups(kind: Any) -> bool:
    """Whether a type from `data_type` holds a table that is read through `lookups`."""
    if isinstance(kind, types.BaseTuple):
        return any(map(has_lookups, kind))  # pyright: ignore[reportArgumentType]
    return isinstance(kind, View) and kind.form.capacity is not None


def unnamed(value: Any) -> Any:
    """`value` as a kernel's argument: with plain tuples, so that cached code refers to no class of the user's."""
    if isinstance(value, np.ndarray):
        if value.size < max(CAPACITIES):
            value = np.resize(value, max(CAPACITIES))[: value.size].reshape(value.shape)
        value = value.view()
        value.flags.writeable = False  # one signature, whether or not it came through a pickle
    return tuple(map(unnamed, value)) if isinstance(value, tuple) else value


def fresh(work: Any) -> Any:
    """A copy of working memory that may be written to."""
    if isinstance(work, tuple):
        members = map(fresh, work)
        return type(work)(*members) if hasattr(work, "_fields") else tuple(members)
    return work.copy() if isinstance(work, np.ndarray) else work


def _array_at(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    """An array that owns nothing, so that passing it around counts no references."""
    array = context.make_array(kind)(context, builder)
    strides = [I64(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    populate_array(array, builder.bitcast(data, array.data.type), shape, strides, strides[-1], None)
    return array._getvalue()


def _view_at(context: Any, builder: Any, kind: View, data: Any, shape: list[Any], frame: Any) -> Any:
    view = Access(context, builder, kind).fields
    view.data, view.shape = builder.bitcast(data, view.data.type), cgutils.pack_array(builder, shape)
    view.fault, view.writes = builder.gep(frame, [I64(FAULT)]), builder.gep(frame, [I64(RECORD)])
    return view


def _borrow(context: Any, builder: Any, value: Any, given: Any, wanted: Any, frame: Any) -> Any:
    if isinstance(wanted, types.BaseTuple):
        members = zip(cgutils.unpack_tuple(builder, value, len(given)), given, wanted, strict=True)  # pyright: ignore[reportArgumentType]
        return context.make_tuple(builder, wanted, [_borrow(context, builder, *m, frame) for m in members])
    if not isinstance(given, types.Array):
        return value
    array = context.make_array(given)(context, builder, value)
    # The mask changes no length; it tells LLVM that none is negative.
    shape = [builder.and_(length, I64(2**62 - 1)) for length in cgutils.unpack_tuple(builder, array.shape)]
    if isinstance(wanted, View):
        return _view_at(context, builder, wanted, array.data, shape, frame)._getvalue()
    return _array_at(context, builder, wanted, array.data, shape)


@intrinsic
def borrow(_: Any, value: Any, kind: Any, frame: Any) -> Any:
    """`value` under the type that `data_type` gave for it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _borrow(context, builder, args[0], value, kind.instance_type, args[2])

    return kind.instance_type(value, kind, frame), emit


@intrinsic
def states_at(_: Any, kinds: Any, data: Any, words: Any, limits: Any, frame: Any) -> Any:
    """A tuple of states of the type `kinds`, that lie `words` apart from `data` on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        _, first, stride, table, frame = args
        sites = builder.and_(builder.load(table), I64(2**31 - 1))
        states = []
        for copy, kind in enumerate(kinds.instance_type):
            at = builder.gep(first, [builder.mul(stride, I64(copy))])
            if isinstance(kind, View):
                view = _view_at(context, builder, kind, at, [sites], frame)
                view.limits = builder.gep(table, [I64(1)])
                view.limit = builder.load(view.limits)
                states.append(view._getvalue())
            else:
                states.append(_array_at(context, builder, kind, at, [sites]))
        return context.make_tuple(builder, kinds.instance_type, states)

    return kinds.instance_type(kinds, data, types.int64, limits, frame), emit


@intrinsic
def begin_step(_: Any, frame: Any) -> Any:
    """Clear the fault flag and the record of writes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        for word in range(FAULT, FIRST_STATE):
            builder.store(I64(0), builder.gep(args[0], [I64(word)]))
        return context.get_dummy_value()

    return types.none(frame), emit


@intrinsic
def _settle_views(_: Any, states: Any, limits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        for kind, state in zip(states, cgutils.unpack_tuple(builder, args[0]), strict=True):
            Access(context, builder, kind, state).settle()
        return context.get_dummy_value()

    return types.none(states, limits), emit


def settler(layout: Layout, tier: Tier) -> Any:
    """The function `(states, limits)` that ends a step by checking that its states are in the space."""
    if tier.state_view:
        return _settle_views
    return _settle_product if layout.space.counts is None else _settle_arrangement


@compiled
def _settle_product(states: Any, limits: Any) -> None:
    for x in states:
        data, outside = address(x), False
        for i in range(len(x)):
            outside |= np.uint64(data[i]) >= np.uint64(limits[1 + i])
        if outside:
            raise Fault


@compiled
def _settle_arrangement(states: Any, limits: Any) -> None:
    _settle_product(states, limits)
    values, counts = limits[1], shifted(limits, 1 + limits[0])
    left = shifted(counts, values)
    for x in states:
        data, excess = address(x), 0
        for value in range(values):
            left[value] = counts[value]
        for i in range(len(x)):
            left[data[i]] -= 1
        for value in range(values):
            excess |= left[value]
        if excess:
            raise Fault


def no_result(result: Any) -> None:
    """Wraps a call to a step: compiled, it refuses one that returns a value."""


primitive(no_result)


@lower_builtin(no_result, types.Any)
def _no_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return context.get_dummy_value()


@type_callable(no_result)
def _only_none(context: Any) -> Any:
    def typer(result: Any) -> Any:
        if result != types.none:
            raise TypingError("it returns a value, but must change x in place and return nothing")
        return types.none

    return typer


@intrinsic
def put(_: Any, out: Any, room: Any, value: Any) -> Any:
    """Write the bits of a number, as a float64 or int64, to `out` if `room` > 0. Says if it is a float."""
    wide = types.float64 if isinstance(value, types.Float) else types.int64

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        with builder.if_then(builder.icmp_signed(">", args[1], I64(0))):
            builder.store(builder.bitcast(args[2], I64), args[0])
        return context.get_constant(types.boolean, wide == types.float64)

    is_number = isinstance(value, types.Integer | types.Float | types.Boolean)
    return (types.boolean(out, types.int64, wide), emit) if is_number else None


def put_all(out: Any, room: int, value: Any) -> tuple[int, bool]:
    """`put` a number or a sequence of them. Returns its length, -1 for a number, and if it holds floats."""
    raise NotImplementedError("compiled code only")


primitive(put_all)


@overload(put_all, strict=False, inline="always")
def _put_all(out: Any, room: Any, value: Any) -> Any:
    def sequence(out: Any, room: Any, value: Any) -> Any:
        is_float = False
        for i in range(len(value)):
            is_float = put(shifted(out, i), room - i, value[i])
        return len(value), is_float

    if isinstance(value, types.Integer | types.Float | types.Boolean):
        return lambda out, room, value: (-1, put(out, room, value))
    return sequence


@intrinsic
def _reshaped(_: Any, view: Any, rows: Any, columns: Any) -> Any:
    result = View(replace(view.form, ndim=2, width=None, whole=False))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        access, shape = Access(context, builder, view, args[0]), list(args[1:])
        fits = builder.icmp_signed("==", access.count(shape), access.count(access.shape))
        small = builder.icmp_unsigned("<", builder.or_(*shape), I64(2**31))
        ok = builder.and_(fits, small)
        access.require(ok)
        return access.part(result, access.fields.offset, [builder.select(ok, n, I64(0)) for n in shape])

    return result(view, types.int64, types.int64), emit


@overload_method(View, "reshape", strict=False, jit_options=INLINE)
def _reshape(view: Any, rows: Any, columns: Any = None) -> Any:
    if isinstance(rows, types.UniTuple) and rows.count == 2:
        return lambda view, rows, columns=None: _reshaped(view, rows[0], rows[1])
    return (lambda view, rows, columns=None: _reshaped(view, rows, columns)) if is_integer(columns) else None


@intrinsic
def packed_word(_: Any, x: Any) -> Any:
    """A pointer to the word that holds a packed state."""
    return WORDS(
        x
    ), lambda context, builder, signature, args: Access(context, builder, x, args[0]).fields.data


def packed_bits(x: Any) -> int | None:
    """Bits a site, if `x` is the type of a whole packed state."""
    return x.form.bits if isinstance(x, View) and x.form.whole else None


@overload(sum, strict=False, jit_options=INLINE)
@overload(np.sum, strict=False, jit_options=INLINE)
@overload_method(View, "sum", strict=False, jit_options=INLINE)
def _sum(x: Any) -> Any:
    def loop(x: Any) -> Any:
        total = 0
        for value in x:
            total += value
        return total

    if not isinstance(x, View) or x.form.rule == "free" or x.form.ndim > 1:
        return None
    return (lambda x: popcount(packed_word(x)[0])) if packed_bits(x) == 1 else loop
