"""What the tests of one chain share: ways to run it, states to run it from, and what all that costs.

Costs are in units of work, and are worked out from sizes alone, so that one seed gives one verdict.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...samplers.chain import Chain, Function
from ...samplers.compiler.source import has_loop
from ...samplers.evaluation import Evaluator, log_weigher
from ...samplers.program import Program, Streams
from ...samplers.runner import Batch, Runner
from ...samplers.simulation import collect
from ...samplers.starts import Fixed
from ...samplers.storage import Layout, Stored
from ...samplers.support import Support

POOL_SHARE = 0.04  # of the work, to draw the pool, and again to run on from it
MAX_POOL_DRAWS = 128
MAX_WORDS = 2**22  # of states that a test holds at once


class LeftSupport(Exception):
    """A trajectory left the support. Whichever test sees that, no further test has a meaning."""


@dataclass(frozen=True)
class _Picked:
    states: Stored
    picks: NDArray[np.int64]

    def place(self, numbers: NDArray[np.int64], streams: Streams) -> tuple[Stored, Streams]:
        return self.states[self.picks[numbers]], streams


def joined(parts: Sequence[Stored]) -> Stored:
    """Lists of states, end to end."""
    return Stored(parts[0].layout, np.concatenate([part.to(parts[0].layout).words for part in parts]))


def equal(first: Stored, second: Stored) -> NDArray[np.bool_]:
    """Which states are the same in two arrays of them."""
    return (first.words == second.to(first.layout).words).all(-1)


def rows_of(states: Stored) -> NDArray[Any]:
    """The states, unpacked into the narrowest integers."""
    values = states.layout.space.values
    return states.unpack(np.min_scalar_type(values - 1) if values <= 2**16 else np.int64)


def distinct(states: Stored) -> Stored:
    """`states` without repeats."""
    places = {row.tobytes(): j for j, row in enumerate(states.words)}
    return states[np.fromiter(places.values(), np.int64)]


def doublings(longest: float) -> NDArray[np.int64]:
    """The times 1, 2, 4, … up to `longest`."""
    return 1 << np.arange(max(1, int(longest)).bit_length())


def in_steps(count: int) -> str:
    """A number of steps, in words."""
    return "1 step" if count == 1 else f"{count:,} steps"


def size_of(value: Any) -> int:
    """The number of numbers in an array or a tuple of them."""
    return sum(map(size_of, value)) if isinstance(value, tuple) else np.size(value)


@dataclass(eq=False)
class Exam:
    """The examination of the chain of `program`, with `work` for all its tests.

    `support` is its list of states, if that is at hand. `declarations` names the fields to test; no other is
    used. Unless `thorough`, the tests leave out whatever would compile code that an estimator has no use for.
    """

    program: Program
    support: Support | None
    runner: Runner
    work: float
    declarations: Collection[str]
    thorough: bool
    measured: dict[str, Any] = field(default_factory=dict)  # figures for the report
    memo: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.chain: Chain = self.program.chain
        self.space, self.layout = self.chain.space, self.program.layout
        self.random = self.runner.generator()
        self.start_cost = 30 + 4 * self.layout.words  # of a trajectory, before it takes a step
        self.row_cost = 30 + self.space.sites * (3 if self.space.sites <= 64 else 0.5)  # to unpack and store

    def cost_of(self, function: Any) -> float:
        """The work of `function(x, params)`. One with a loop is taken to read all of `x` and of `params`."""
        if not callable(function):
            return 0
        sites = self.space.sites
        return 10 + (
            2 * sites + size_of(self.chain.params) / 2 if sites > 1 and has_loop(function) else sites / 4
        )

    @cached_property
    def weigh_cost(self) -> float:
        """The work of `weigh`, a state."""
        is_converted = self.layout.packed != Layout.compact(self.space).packed
        return self.cost_of(self.chain.target) + self.row_cost * is_converted

    @cached_property
    def weigh(self) -> Callable[[Stored], NDArray[np.float64]]:
        """The function from states to their log weights."""
        return log_weigher(self.chain, Layout.compact(self.space))

    def afford(self, work: float, each: float, held: int = 1) -> int:
        """How many trials of the work `each` fit into `work`, and into memory if each keeps `held` states."""
        return int(min(work / each, MAX_WORDS / (held * self.layout.words) if held else np.inf))

    def show(self, state: Stored) -> str:
        """One state in the user's labels."""
        return self.chain.describe(state.unpack())

    def show_change(self, before: Stored, after: Stored) -> str:
        """The state `after`, by where it differs from `before` if it is too long to show."""
        old, new = before.unpack(), after.unpack()
        sites = np.flatnonzero(old != new)
        if self.space.sites <= 24 or not 0 < len(sites) <= 4:
            return self.show(after)
        return "the same but for " + " and ".join(f"{self.site(i)} = {self.value(new[i])}" for i in sites)

    def site(self, i: int) -> str:
        """A site in the user's labels."""
        return f"x[{i}]" + (
            "" if self.chain.site_labels is None else f" (site {self.chain.site_labels[i]!r})"
        )

    def value(self, value: int) -> str:
        """The value of a site in the user's labels."""
        return str(value) if self.chain.value_labels is None else repr(self.chain.value_labels[value])

    def paths(self, starts: Sequence[Stored], times: Any, program: Program | None = None) -> Stored:
        """The states `[j, t, copy]` at ascending `times`, from `starts[copy][j]`."""
        program, fixed = program or self.program, tuple(map(Fixed, starts))
        words = collect(self.runner, program, fixed, times, len(starts[0]), lambda states: states.words)
        return Stored(program.layout, words)

    def run(self, starts: Stored, steps: int, program: Program | None = None) -> Stored:
        """Where each of `starts` is after `steps` steps."""
        return self.paths([starts], [steps], program)[:, 0, 0] if len(starts) else starts

    def run_mixed(self, starts: Stored, times: Any) -> tuple[Stored, NDArray[np.int64]]:
        """Where each of `starts` is after one of `times`, taken in turn; and after which."""
        ends = np.empty((len(starts), self.layout.words), np.uint64)
        for i, time in enumerate(times):
            ends[i :: len(times)] = self.run(starts[i :: len(times)], time).to(self.layout).words
        return Stored(self.layout, ends), np.asarray(times)[np.arange(len(starts)) % len(times)]

    def step_from(
        self, states: Stored, picks: Any, read: Callable[[Stored, Any], Any], program: Program | None = None
    ) -> NDArray[np.int64]:
        """The whole number `read(end, pick)` after one step from each of `states[picks]`. No state is kept."""
        program, out = program or self.program, np.empty(len(picks), np.int64)

        def handle(batch: Batch) -> None:
            part = slice(batch.first, batch.first + len(batch))
            out[part] = read(batch.run(1)[:, 0], picks[part])

        if len(picks):
            self.runner.visit(program, _Picked(states, picks), len(picks), 1, handle)
        return out

    def some(self, states: Stored, count: int) -> Stored:
        """`count` independent, uniform choices from `states`."""
        return states[self.random.integers(len(states), size=count)].to(self.layout)

    def uniform(self, count: int) -> Stored:
        """Uniform states of the whole space."""
        space = self.space
        if space.counts is None and space.sizes.min() == space.values:  # several times as fast
            narrow = np.min_scalar_type(space.values - 1)
            return self.layout.store(
                self.random.integers(space.values, size=(count, space.sites), dtype=narrow)
            )
        return self.layout.store(space.sample(count, rng=self.random))

    def nearby(self, states: Stored, swaps: float = 0.0, site: int | None = None) -> Stored:
        """Each state with one random site changed or, with the chance `swaps`, exchanged with another.

        The move is symmetric. In a space of arrangements every move is an exchange.
        """
        rows, random, sizes = rows_of(states), self.random, self.space.sizes
        each, (i, j) = np.arange(len(rows)), random.integers(len(sizes), size=(2, len(rows)))
        i = i if site is None else np.full(len(rows), site)
        is_swap = (sizes[i] == sizes[j]) & (random.random(len(rows)) < swaps) | (
            self.space.counts is not None
        )
        j = np.where(is_swap, j, i)
        # Jumps of every scale, since a site may have a billion values.
        jump = (sizes[i] ** random.random(len(rows))).astype(np.int64) * random.choice([-1, 1], len(rows))
        new = np.where(is_swap, rows[each, j], (rows[each, i] + jump) % sizes[i])
        rows[each, j] = rows[each, i]
        rows[each, i] = new
        return self.layout.store(rows)

    @cached_property
    def is_allowed(self) -> Callable[[Stored], NDArray[np.bool_]] | None:
        """The function that tells which states the declared `support` has, if that can be told."""
        chain, support = self.chain, self.support
        if chain.support is not None and support is not None:
            return lambda states: support.find(states) >= 0
        if not (callable(chain.support) and self.thorough):
            return None
        evaluate = Evaluator(_on_every_prefix(chain.support), chain.params, self.layout)
        return lambda states: evaluate(states) > 0

    def inside(self, states: Stored) -> NDArray[np.bool_]:
        """Which states are in the support."""
        has_weight = self.weigh(states) > -np.inf
        return has_weight if self.is_allowed is None else has_weight & self.is_allowed(states)

    def require_inside(self, starts: Stored, ends: Stored, steps: int) -> None:
        """Raise `LeftSupport` unless all `ends` are in the support."""
        for j in np.flatnonzero(~self.inside(ends))[:1]:
            why = "has the weight 0" if self.weigh(ends[j : j + 1])[0] == -np.inf else "`support` leaves out"
            raise LeftSupport(
                f"the chain leaves the support: in {in_steps(steps)} it went from {self.show(starts[j])} to "
                f"{self.show_change(starts[j], ends[j])}, which {why}"
            )

    @cached_property
    def takes_any_state(self) -> bool:
        """Whether `inside` can be trusted. Else a declared start may hint at a rule that the step needs."""
        chain = self.chain
        is_free = chain.start is None and chain.support is None
        return chain.target is not None or self.support is not None or self.is_allowed is not None or is_free

    @cached_property
    def named(self) -> Stored:
        """The states of the support that the chain names, its default start first, and the ends of the space."""
        chain, space = self.chain, self.space
        states = [space.first() if chain.start is None else chain.start, *chain.worst_starts]
        states += [] if chain.order is None else [chain.order.top, chain.order.bottom]
        states += [space.first(), space.last()] if self.takes_any_state else []
        most = max(1, self.afford(POOL_SHARE * self.work, self.weigh_cost + 4 * space.sites))
        candidates = distinct(self.layout.store(states[:most]))
        return candidates[self.inside(candidates)]

    @cached_property
    def pool(self) -> Stored:
        """Varied states of the support: named ones, uniform ones, and where the chain goes from both."""
        work, each = POOL_SHARE * self.work, self.weigh_cost + self.row_cost + 10 * self.space.sites
        count, seeds = min(MAX_POOL_DRAWS, self.afford(work, each, 8)), [self.named]
        if self.support is not None:
            seeds.append(self.some(self.support.states, max(1, count)))
        elif self.takes_any_state and count:
            seeds.append((drawn := self.uniform(count))[self.inside(drawn)])
        states = joined(seeds)
        if len(states) and count:
            starts = joined([self.some(part, -(-count // 2)) for part in seeds if len(part)])
            steps = 1 + int(min(work / len(starts) / self.program.cost, 1000 * self.space.sites))
            for part, time in (starts[::2], 1 + steps // 32), (starts[1::2], steps):
                self.require_inside(part, ends := self.run(part, time), time)
                states = joined([states, ends])
        return distinct(states)

    def varied(self, count: int) -> Stored:
        """`count` independent choices from the pool, a quarter of them among the named states."""
        picks = self.random.integers(len(self.pool), size=count)
        named = self.random.integers(len(self.named) or len(self.pool), size=count)
        return self.pool[np.where(self.random.random(count) < 0.25, named, picks)]


def _on_every_prefix(allowed: Function) -> Function:
    def support(x: Any, params: Any) -> bool:
        for i in range(len(x)):  # noqa: SIM110  (Numba has no generators)
            if not allowed(x, i, params):
                return False
        return True

    return support
