"""What one call of an estimator shares among its methods: the chain, the seed, the budget and the record."""

import math
from functools import cache, cached_property
from importlib import metadata
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..samplers.chain import Chain, checked_chain
from ..samplers.program import Program
from ..samplers.runner import DEFAULT_BUDGET, Runner, Start
from ..samplers.simulation import checked_times, collect
from ..samplers.spaces import real_number, whole_number
from ..samplers.storage import Stored
from ..samplers.support import MAX_STATES, Support, list_support

MAX_TIMES = 10**5
DECLARATIONS = {
    "target": "the target",
    "support": "the listed support",
    "same_from_every_start": "the symmetry of starts",
    "reversible": "reversibility",
    "statistics": "a statistic's law or sufficiency",
    "sampler": "the exact sampler",
    "order": "monotonicity",
    "bounding": "the bounding chain",
    "coupling": "the coupling",
    "stationary_time": "the strong stationary time",
}


@cache
def version() -> str:
    """The version of mixtime."""
    return metadata.version("mixtime")


class Inquiry(Runner):
    """One question about `chain`. `level` is the chance that one end of the answer may be wrong.

    Methods plan with `left` and report with `spend`, in units of work; the clock is never consulted.
    """

    def __init__(
        self,
        chain: Chain,
        *,
        confidence_level: float = 0.95,
        budget: float | None = None,
        max_states: int = MAX_STATES,
        **running: Any,
    ) -> None:
        super().__init__(**running)
        self.chain = checked_chain(chain)
        self.confidence_level = probability(confidence_level, "confidence_level")
        self.level = (1 - self.confidence_level) / 2
        self.budget = DEFAULT_BUDGET if budget is None else real_number(budget, "budget", least=1)
        self.max_states = whole_number(max_states, "max_states", most=2**31 - 1)
        self.spent = 0.0
        self.relied_on: set[str] = set()  # keys of DECLARATIONS
        self.notes: list[str] = []

    @cached_property
    def program(self) -> Program:
        """The chain, compiled."""
        return Program(self.chain)

    @cached_property
    def support(self) -> Support | None:
        """The states of the target's support, if there are at most `max_states`."""
        return list_support(self.chain, self.max_states)

    @property
    def left(self) -> float:
        """The work that may still be done."""
        return max(0.0, self.budget - self.spent)

    def spend(self, work: float) -> None:
        """Count work against the budget."""
        self.spent += work

    def states(self, start: Start, times: NDArray[np.int64], count: int) -> Stored:
        """The states `[trajectory, time]` of a fresh run, paid for from the budget."""
        self.spend(count * float(times[-1]) * self.program.cost)
        words = collect(self, self.program, start, times, count, lambda states: states.words[:, :, 0])
        return Stored(self.program.layout, words)

    def rely_on(self, *declarations: str) -> None:
        """Record that the answer rests on these fields of the chain, as far as it declares them."""
        self.relied_on |= {name for name in declarations if _is_declared(getattr(self.chain, name))}

    def note(self, sentence: str) -> None:
        """Add a sentence to the result, once."""
        if sentence not in self.notes:
            self.notes.append(sentence)

    def record(self, quantity: str, start: str) -> dict[str, Any]:
        """The fields that every `Result` has."""
        return {
            "quantity": quantity,
            "chain": repr(self.chain),
            "parameters": self.chain.record,
            "start": start,
            "confidence_level": self.confidence_level,
            "seed": self.seed,
            "version": version(),
            "work": float(math.ceil(self.spent)),
            "assumptions": tuple(text for name, text in DECLARATIONS.items() if name in self.relied_on),
            "notes": tuple(self.notes),
        }


def distinct_times(times: Any) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
    """The times that a caller asked for, ascending and each once, and the place of each among those."""
    asked = checked_times(times)
    whole_number(len(asked), "the number of times", most=MAX_TIMES)
    return np.unique(asked, return_inverse=True)


def _is_declared(value: Any) -> bool:
    return value is not None and value is not False and not (isinstance(value, tuple) and not value)


def probability(value: Any, name: str) -> float:
    """`value` as a float strictly between 0 and 1, or an error that names it."""
    if not 0 < real_number(value, name) < 1:
        raise ValueError(f"{name} must lie strictly between 0 and 1, not {value}")
    return float(value)
