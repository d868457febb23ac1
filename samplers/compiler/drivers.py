"""The loops around a step. Each function here returns a kernel's source, for `jit` to compile.

A *move* is `move(states, params, rng, works)`: one step of a tuple of coupled copies, often just one.
Both drivers have the signature `advance(starts, streams, gaps, out, limits, params, works, position)`:
from `starts[j, copy]` they make `gaps[g]` moves, write the states to `out[g, j, copy]`, and go on to the
next g. They update `streams[:, j]`, and raise if a check fails.
"""

from typing import Any

from .binding import CHECKSUM, FIRST_STATE, borrow, no_result, put_all, states_at
from .bits import address, shifted, stack_words
from .jit import spliced
from .rng import FAULT, STREAM_FRAME, STREAM_WORDS, stream_at, words
from .source import Function
from .views import Fault

LANES = 64


def on_copy(step: Function, copy: int, has_work: bool) -> Function:
    """The move that applies `step` to one copy."""

    def move(states: Any, params: Any, rng: Any, works: Any) -> None:
        no_result(step(states[copy], params, rng))

    def move_with_work(states: Any, params: Any, rng: Any, works: Any) -> None:
        no_result(step(states[copy], params, rng, works[copy]))

    return spliced(move_with_work if has_work else move)


def on_pair(coupling: Function) -> Function:
    """The move that applies `coupling(x, y, params, rng)` to two copies."""

    def move(states: Any, params: Any, rng: Any, works: Any) -> None:
        no_result(coupling(states[0], states[1], params, rng))

    return spliced(move)


def on_same_numbers(first: Function, second: Function, sticky: bool) -> Function:
    """The move that makes two moves with the same numbers, and then skips all that either drew."""

    def move(states: Any, params: Any, rng: Any, works: Any) -> None:
        own, twin = words(rng), stack_words(STREAM_FRAME)
        for k in range(STREAM_FRAME):
            twin[k] = own[k]
        first(states, params, rng, works)
        second(states, params, stream_at(twin, sticky), works)
        own[FAULT] |= twin[FAULT]
        if twin[STREAM_WORDS - 1] > own[STREAM_WORDS - 1]:  # the last word counts the draws
            for k in range(STREAM_WORDS):
                own[k] = twin[k]

    return move


def across_lanes(move: Function, settle: Any, kinds: Any, tables: Any, sticky: bool) -> Function:
    """The driver for packed states: time outside, trajectories inside, which LLVM turns into vector code."""
    copies = len(kinds)
    frame_size, lanes_size = FIRST_STATE + copies, LANES * (STREAM_WORDS + copies)

    def advance(
        starts: Any, streams: Any, gaps: Any, out: Any, limits: Any, params: Any, works: Any, position: Any
    ) -> None:
        # On the stack, where LLVM can see that no table overlaps them.
        frame, lanes = stack_words(frame_size), stack_words(lanes_size)
        packed = shifted(lanes, STREAM_WORDS * LANES)
        rng, data = stream_at(frame, sticky), borrow(params, tables, frame)
        states = states_at(kinds, shifted(frame, FIRST_STATE), 1, address(limits), frame)
        total, source, stream = len(starts), address(starts), address(streams)
        for first in range(0, total, LANES):
            count = min(LANES, total - first)
            for lane in range(count):
                for k in range(STREAM_WORDS):
                    lanes[k * LANES + lane] = stream[k * total + first + lane]
                for c in range(copies):
                    packed[c * LANES + lane] = source[(first + lane) * copies + c]
            for g in range(len(gaps)):
                for _ in range(address(gaps)[g]):
                    frame[FAULT] = 0
                    for lane in range(count):
                        for k in range(STREAM_WORDS):
                            frame[k] = lanes[k * LANES + lane]
                        for c in range(copies):
                            frame[FIRST_STATE + c] = packed[c * LANES + lane]
                        frame[CHECKSUM] = 0
                        move(states, data, rng, None)
                        settle(states, None)
                        for k in range(STREAM_WORDS):
                            lanes[k * LANES + lane] = frame[k]
                        for c in range(copies):
                            packed[c * LANES + lane] = frame[FIRST_STATE + c]
                    if frame[FAULT]:
                        raise Fault
                target = shifted(address(out), (g * total + first) * copies)
                for lane in range(count):
                    for c in range(copies):
                        target[lane * copies + c] = packed[c * LANES + lane]
            for lane in range(count):
                for k in range(STREAM_WORDS):
                    stream[k * total + first + lane] = lanes[k * LANES + lane]

    return advance


def one_by_one(
    move: Function, settle: Any, kinds: Any, tables: Any, memory: Any, cache: Function | None, counting: bool
) -> Function:
    """The driver for rows: one trajectory at a time, so that its state stays in the nearest cache.

    With `counting`, `position` holds the trajectory being run and the number of moves that it has begun.
    """
    copies = len(kinds)

    def build_caches(states: Any, params: Any, works: Any) -> None:
        for c in range(copies):
            cache(states[c], params, works[c])  # pyright: ignore[reportOptionalCall]

    prepare = spliced(build_caches if cache else lambda states, params, works: None)

    def advance(
        starts: Any, streams: Any, gaps: Any, out: Any, limits: Any, params: Any, works: Any, position: Any
    ) -> None:
        frame = stack_words(FIRST_STATE)
        rng, data, work = stream_at(frame, False), borrow(params, tables, frame), borrow(works, memory, frame)
        total, width, stream, at = len(starts), starts.shape[2], address(streams), address(position)
        for j in range(total):
            at[0], at[1] = j, 0
            for k in range(STREAM_WORDS):
                frame[k] = stream[k * total + j]
            source = shifted(address(starts), j * copies * width)
            for g in range(len(gaps)):
                target = shifted(address(out), (g * total + j) * copies * width)
                for k in range(copies * width):
                    target[k] = source[k]
                source, states = target, states_at(kinds, target, width, address(limits), frame)
                if g == 0:
                    prepare(states, data, work)
                for _ in range(address(gaps)[g]):
                    if counting:
                        at[1] += 1
                    frame[CHECKSUM] = 0
                    move(states, data, rng, work)
                    settle(states, address(limits))
            for k in range(STREAM_WORDS):
                stream[k * total + j] = frame[k]

    return advance


def over_states(function: Function, kinds: Any, tables: Any) -> Function:
    """The loop `(states, limits, params, out, position)` that writes `function(x, params)` to rows of `out`.

    It returns what `put_all` says of the last value.
    """

    def evaluate(states: Any, limits: Any, params: Any, out: Any, position: Any) -> Any:
        frame, room, form = stack_words(FIRST_STATE), out.shape[1], (0, False)
        data = borrow(params, tables, frame)
        for j in range(len(states)):
            address(position)[0] = j
            x = states_at(kinds, shifted(address(states), j * states.shape[1]), 0, address(limits), frame)[0]
            last, form = form, put_all(shifted(address(out), j * room), room, function(x, data))
            if j and form[0] != last[0]:
                raise ValueError("its value must have the same length in every state")
        return form

    return evaluate
