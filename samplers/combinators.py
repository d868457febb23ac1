"""New chains from old ones. Each drops every declaration that it cannot show to stay true."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .chain import Chain, Function, checked_chain
from .compiler.returns import no_result
from .compiler.source import fingerprint
from .declarations import probabilities
from .spaces import real_number
from .support import list_support

MAX_PARTS = 64
_MAX_STATES_COMPARED = 10**6


def on_part(function: Any, part: int, before: int = 1) -> Any:
    """`function` on `params[part]`, which follows `before` arguments. What is no function passes as it is."""

    def after_one(x: Any, params: Any, *rest: Any) -> Any:
        return function(x, params[part], *rest)

    def after_two(x: Any, y: Any, params: Any, *rest: Any) -> Any:
        return function(x, y, params[part], *rest)

    if not callable(function):
        return function
    wrapper = after_one if before == 1 else after_two
    wrapper.__name__ = function.__name__
    return wrapper


def _about_the_target(chain: Chain, part: int) -> dict[str, Any]:
    """The fields that hold for any chain with the target of `chain` and with its params at `params[part]`."""
    statistics = [dataclasses.replace(s, function=on_part(s.function, part)) for s in chain.statistics]
    return {
        "target": on_part(chain.target, part),
        "support": on_part(chain.support, part, before=2),
        "listable": chain.listable,
        "sampler": on_part(chain.sampler, part),
        "statistics": statistics,
    }


def lazy(chain: Chain, hold: float = 0.5) -> Chain:
    """The chain that stays put with probability `hold`, and else takes a step of `chain`.

    Its law at any time is a mixture of laws of `chain`, so all that is declared of `chain` carries over.
    """
    hold, step, coupling = real_number(hold, "hold", 0, 1), checked_chain(chain).step, chain.coupling

    def lazy_step(x: Any, params: Any, rng: Any, *work: Any) -> None:
        if rng.random() >= params[0]:
            no_result(step(x, params[1], rng, *work))

    def lazy_coupling(x: Any, y: Any, params: Any, rng: Any) -> None:
        if rng.random() >= params[0]:
            coupling(x, y, params[1], rng)  # pyright: ignore[reportOptionalCall]

    order, bounding, time = chain.order, chain.bounding, chain.stationary_time
    return dataclasses.replace(
        chain,
        step=lazy_step,
        params=(hold, chain.params),
        cache=on_part(chain.cache, 1),
        cost=chain.cost and chain.cost + (0.25 if chain.cost < 1 else 3),
        order=order and dataclasses.replace(order, below=on_part(order.below, 1, before=2)),
        bounding=bounding and dataclasses.replace(bounding, chain=lazy(bounding.chain, hold)),
        coupling=coupling and lazy_coupling,
        stationary_time=time and type(time)(lazy(time.clock, hold), on_part(time.reached, 1)),
        obstacle="it holds with probability 1, and so never moves" if hold == 1 else None,
        name="lazy",
        parameters={"chain": repr(chain), "hold": hold},
        **_about_the_target(chain, 1),
    )


def mixture(chains: Sequence[Chain], weights: ArrayLike | None = None) -> Chain:
    """The chain that takes a step of one of `chains`, chosen with the probabilities `weights` (equal ones).

    It has their target if they can be shown to share one, and the default start of the first.
    """
    chains = _checked_parts(chains)
    chances = probabilities(np.full(len(chains), 1 / len(chains)) if weights is None else weights, "weights")
    if len(chances) != len(chains):
        raise ValueError(f"there are {len(chains)} chains and {len(chances)} weights")
    choose, steps = len(chains), _part_steps(chains)

    def among(first: int, end: int) -> Function:
        if end - first == 1:
            part = steps[first]
            return lambda u, x, params, rng, *work: part(x, params, rng, *work)
        middle = (first + end) // 2
        lower, upper = among(first, middle), among(middle, end)

        def either(u: float, x: Any, params: Any, rng: Any, *work: Any) -> None:
            if u < params[choose][middle - 1]:
                lower(u, x, params, rng, *work)
            else:
                upper(u, x, params, rng, *work)

        return either

    chosen = among(0, len(chains))

    def mixture_step(x: Any, params: Any, rng: Any, *work: Any) -> None:
        chosen(rng.random(), x, params, rng, *work)

    combined = _combined("mixture", mixture_step, chains, (tuple(np.cumsum(chances).tolist()),))
    reversible = combined.target is not None and all(chain.reversible for chain in chains)
    return combined.replace(
        reversible=reversible, parameters={**combined.record, "weights": chances.tolist()}
    )


def sequence(chains: Sequence[Chain]) -> Chain:
    """The chain whose one step is a step of each of `chains` in turn.

    It has their target if they can be shown to share one, and the default start of the first.
    """
    chains = _checked_parts(chains)

    def in_turn(steps: list[Function]) -> Function:
        if len(steps) == 1:
            return steps[0]
        earlier, later = in_turn(steps[: len(steps) // 2]), in_turn(steps[len(steps) // 2 :])

        def sequence_step(x: Any, params: Any, rng: Any, *work: Any) -> None:
            earlier(x, params, rng, *work)
            later(x, params, rng, *work)

        return sequence_step

    return _combined("sequence", in_turn(_part_steps(chains)), chains, ())


def _checked_parts(chains: Sequence[Chain]) -> list[Chain]:
    if isinstance(chains, Chain):
        raise TypeError("give the chains as one list")
    chains = [checked_chain(chain) for chain in chains]
    if not 0 < len(chains) <= MAX_PARTS:
        raise ValueError(
            f"from 1 to {MAX_PARTS} chains can be combined, not {len(chains)}; loop in one step instead"
        )
    for chain in chains:
        if chain.space != chains[0].space:
            raise ValueError(f"the chains must share a space, but have {chains[0].space} and {chain.space}")
        for labels in "site_labels", "value_labels":
            own, first = getattr(chain, labels), getattr(chains[0], labels)
            if own is not None and first is not None and list(own) != list(first):
                raise ValueError(f"{chains[0]} and {chain} must list the same vertices in the same order")
    return chains


def _part_steps(chains: list[Chain]) -> list[Function]:
    """The step of each chain, on the params and the work of all."""

    def part_step(part: int, step: Function, cache: Any, has_work: bool) -> Function:
        def without_work(x: Any, params: Any, rng: Any, *work: Any) -> None:
            no_result(step(x, params[part], rng))

        def with_scratch(x: Any, params: Any, rng: Any, work: Any) -> None:
            no_result(step(x, params[part], rng, work[part]))

        def with_cache(x: Any, params: Any, rng: Any, work: Any) -> None:
            cache(x, params[part], work[part])  # the other chains do not keep it up
            no_result(step(x, params[part], rng, work[part]))

        return with_cache if cache else with_scratch if has_work else without_work

    return [part_step(i, chain.step, chain.cache, chain.work is not None) for i, chain in enumerate(chains)]


def _combined(name: str, step: Function, chains: list[Chain], extra: tuple[Any, ...]) -> Chain:
    first, works = chains[0], tuple(chain.work for chain in chains)
    shared = _about_the_target(first, 0) if all(_same_target(first, chain) for chain in chains[1:]) else {}
    shared["statistics"] = [dataclasses.replace(s, sufficient_from=()) for s in shared.get("statistics", ())]
    costs = [chain.cost + (chain.space.sites if chain.cache else 0) for chain in chains if chain.cost]
    return Chain(
        step,
        first.space,
        (*(chain.params for chain in chains), *extra),
        start=first.start,
        work=works if any(work is not None for work in works) else None,
        cost=sum(costs) + 2 if len(costs) == len(chains) else None,
        worst_starts=first.worst_starts if "target" in shared else (),
        name=name,
        parameters={"chains": [repr(chain) for chain in chains]},
        canonical=first.canonical if all(chain.canonical for chain in chains) else None,
        site_labels=first.site_labels,
        value_labels=first.value_labels,
        labels_only=first.labels_only,
        **shared,
    )


def _same_target(first: Chain, second: Chain) -> bool:
    if first.target is None or second.target is None:
        return False
    if first.target == second.target == "uniform":
        return True
    if fingerprint(first.target, first.params) == fingerprint(second.target, second.params):
        return True
    one, other = (list_support(chain, _MAX_STATES_COMPARED) for chain in (first, second))
    if one is None or other is None or not np.array_equal(one.states.words, other.states.words):
        return False
    return np.allclose(one.probabilities, other.probabilities, rtol=1e-10, atol=0)  # pyright: ignore[reportArgumentType]
