"""Sharing out an inquiry's budget: sizing a sample, and asking another estimator."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ...samplers.spaces import whole_number
from ..bounds.cells import Cells, counting_work
from ..bounds.probe import Times
from ..inquiry import DECLARATIONS, Inquiry
from ..results import Result

R = TypeVar("R", bound=Result)

QUICK_WORK = 2e9  # a sample grows beyond the least that is wanted only while it costs less than this
NOTHING_AFFORDABLE = "The budget allowed no trajectories, so the limits are the trivial ones."


def sample_size(each: float, work: float, least: float, most: float = 10**6) -> int:
    """How many trajectories to run at `each` work: from `least` to `most`, or as many as `work` buys."""
    return int(min(np.clip(QUICK_WORK / each, least, max(least, most)), max(work, 0) / each))


def counting_rates(inquiry: Inquiry, cells: Cells, times: Times, rows: int = 1) -> tuple[float, float]:
    """The work of `histograms`: fixed, and for each trajectory."""
    fixed = counting_work(inquiry, cells, times, 0, rows)
    return fixed, counting_work(inquiry, cells, times, 1, rows) - fixed


class Demand:
    """The `trajectories` that a caller asked for. They override the default budget, but not a given one."""

    def __init__(self, trajectories: Any, options: dict[str, Any]) -> None:
        self.count = None if trajectories is None else whole_number(trajectories, "trajectories")
        self.is_capped = self.count is None or options.get("budget") is not None

    def size(self, inquiry: Inquiry, each: float, work: float, least: float, most: float = 10**6) -> int:
        """The sample that was asked for, or else `sample_size`."""
        if self.count is None:
            return sample_size(each, work, least, most)
        count = int(min(self.count, max(work, 0) / each)) if self.is_capped else self.count
        if count < self.count:
            inquiry.note(
                f"The budget allowed {count:,} of the {self.count:,} trajectories that were asked for."
            )
        return count


def share_of(inquiry: Inquiry, level: float, work: float | None) -> dict[str, Any]:
    """The keywords of a call that gets the error `level` on each side, `work`, and a seed of its own."""
    return {
        "confidence_level": 1 - 2 * level,
        "budget": None if work is None else max(1, work),
        "max_states": inquiry.max_states,
        "rng": inquiry.generator(),
        "threads": inquiry.threads,
        "progress": inquiry.progress,
        "executor": inquiry.executor,
    }


def delegate(
    inquiry: Inquiry, estimator: Callable[..., R], level: float, work: float | None, **question: Any
) -> R:
    """Ask `estimator` about the chain. `inquiry` takes over its work, and its assumptions to check."""
    result = estimator(inquiry.chain, check=False, **share_of(inquiry, level, work), **question)
    inquiry.spend(result.work)
    inquiry.rely_on(*(name for name, text in DECLARATIONS.items() if text in result.assumptions))
    return result
