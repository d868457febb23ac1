"""The checks on plain arrays that Numba leaves out even when it checks bounds.

It does not check an array of indices that is written through, a mask, or `.flat`, and it lets `.flat`, `sort`
and `fill` change a read-only array. Any of those could reach another trajectory's state, or `params`.
"""

from typing import Any

import numpy as np
from numba.core import ir, types
from numba.core.errors import TypingError
from numba.core.rewrites.registry import Rewrite, register_rewrite
from numba.extending import overload

from . import source
from .bits import members_of
from .views import View

READ_ONLY = "it changes a readonly array in place"


def _check(array: Any, index: Any) -> None:
    raise NotImplementedError("compiled code only")


def _check_axes(shape: Any, index: Any) -> None:
    raise NotImplementedError("compiled code only")


@overload(_check, strict=False)
def _check_any(array: Any, index: Any) -> Any:
    def flat(array: Any, index: Any) -> None:
        if not 0 <= index < len(array):
            raise IndexError("an index of .flat is negative or out of bounds")

    if isinstance(array, types.NumpyFlatType):
        return flat
    if isinstance(index, types.BaseTuple):
        return lambda array, index: _check_axes(array.shape, index)
    return lambda array, index: _check_axes(array.shape, (index,))


@overload(_check_axes, strict=False)
def _check_first_axis(shape: Any, index: Any) -> Any:
    def numbers(shape: Any, index: Any) -> None:
        for i in np.asarray(index[0]).flat:
            if not -shape[0] <= i < shape[0]:
                raise IndexError("index is out of bounds")
        _check_axes(shape[1:], index[1:])

    def mask(shape: Any, index: Any) -> None:
        if index[0].shape != shape[:axes]:
            raise IndexError("a mask has the wrong shape")
        _check_axes(shape[axes:], index[1:])

    def from_the_end(shape: Any, index: Any) -> None:
        _check_axes(shape[::-1], index[:0:-1])

    if not len(index):
        return lambda shape, index: None
    first = index[0]
    if isinstance(first, types.Array) and first.dtype == types.boolean:
        axes = first.ndim
        return mask
    if isinstance(first, types.SliceType | types.NoneType):
        axes = int(isinstance(first, types.SliceType))
        return lambda shape, index: _check_axes(shape[axes:], index[1:])
    return from_the_end if first == types.ellipsis else numbers


def _holds_a_view(kind: Any) -> bool:
    return (
        any(map(_holds_a_view, members_of(kind)))
        if isinstance(kind, types.BaseTuple)
        else isinstance(kind, View)
    )


@register_rewrite("after-inference")
class _Guards(Rewrite):
    def __init__(self, state: Any) -> None:
        self.state, self.guarded = state, set()

    def match(self, func_ir: Any, block: Any, typemap: Any, calltypes: Any) -> bool:  # pyright: ignore[reportIncompatibleMethodOverride]
        if func_ir.func_id.modname != source.__name__ or not self.state.flags.boundscheck:
            return False  # no snapshot of a user's function
        self.block = block
        for statement in block.body:
            if self._changes_read_only(statement):
                raise TypingError(READ_ONLY, loc=statement.loc)
            if isinstance(statement, ir.Print) and any(
                _holds_a_view(typemap[v.name]) for v in statement.list_vars()
            ):
                raise TypingError("only plain arrays can be printed", loc=statement.loc)
        return any(map(self._unguarded, block.body))

    def apply(self) -> Any:
        body = []
        for statement in self.block.body:
            if arguments := self._unguarded(statement):
                self.guarded.add(id(statement))
                body += self._call_to_check(arguments, statement.loc)
            body.append(statement)
        self.block.body = body
        return self.block

    def _changes_read_only(self, statement: Any) -> bool:
        kind, value = None, getattr(statement, "value", None)
        if isinstance(statement, ir.SetItem | ir.StaticSetItem):
            kind = getattr(self.state.typemap[statement.target.name], "array_type", None)
        elif isinstance(value, ir.Expr) and value.op == "getattr" and value.attr in ("fill", "sort"):
            kind = self.state.typemap[value.value.name]
        return isinstance(kind, types.Array) and not kind.mutable

    def _unguarded(self, statement: Any) -> list[Any] | None:
        """The array and the index, if `statement` indexes in a way that nothing checks yet."""
        access: Any = statement.value if isinstance(statement, ir.Assign) else statement
        is_read = getattr(access, "op", None) in ("getitem", "static_getitem")
        if id(statement) in self.guarded or not (
            is_read or isinstance(statement, ir.SetItem | ir.StaticSetItem)
        ):
            return None
        is_static = not isinstance(access.index, ir.Var)
        array = access.value if is_read else access.target
        index = access.index_var if is_static else access.index
        if index is None:
            return None
        kind, by = self.state.typemap[array.name], self.state.typemap[index.name]
        is_fancy = isinstance(kind, types.Array) and any(isinstance(m, types.Array) for m in members_of(by))
        return [array, index] if is_fancy or isinstance(kind, types.NumpyFlatType) else None

    def _call_to_check(self, arguments: list[Any], loc: Any) -> list[Any]:
        typemap, context = self.state.typemap, self.state.typingctx
        function, result = (self.block.scope.redefine(name, loc) for name in ("$check", "$checked"))
        call, kinds = ir.Expr.call(function, arguments, (), loc), [typemap[a.name] for a in arguments]
        typemap[function.name], typemap[result.name] = context.resolve_value_type(_check), types.none
        self.state.calltypes[call] = context.resolve_function_type(typemap[function.name], kinds, {})
        return [ir.Assign(ir.Global("check", _check, loc), function, loc), ir.Assign(call, result, loc)]
