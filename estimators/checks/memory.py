"""Whether working memory hides state.

The engine rebuilds a cache, and resets scratch, whenever it is called. So trajectories that are run in one call
and in many, on the same random numbers, can differ only if memory carries something that `x` does not.
"""

import numpy as np

from ...samplers.streams import new_streams
from .exam import Exam, equal, in_steps, size_of
from .findings import OVER_BUDGET, Finding

CALL_WORK = 6e4
MAX_CALLS = 256
MAX_TRAJECTORIES = 64
MAX_CALL_WORK = 5e7  # so that Ctrl-C is heard


def check_memory(exam: Exam, work: float, level: float) -> Finding:
    """Run the same trajectories with their memory kept up, and with it rebuilt again and again."""
    chain, program = exam.chain, exam.program
    rebuild = 2 * exam.start_cost + (
        0 if chain.cache is None else exam.cost_of(chain.cache) + exam.weigh_cost
    )
    work, call = min(work / 3, MAX_CALL_WORK), CALL_WORK + size_of(chain.work)
    calls = int(min(MAX_CALLS, work / 2 / (call + 4 * rebuild), work / (4 * program.cost)))
    if calls < 2:
        return OVER_BUDGET
    count = max(1, min(MAX_TRAJECTORIES, exam.afford(work / 2 / calls, rebuild + 8 * program.cost, calls)))
    # Short runs first, for the clearer evidence; a gap is odd, lest it match a sweep.
    longest = int(work / (count * calls * program.cost))
    gaps = np.linspace(-longest, 2 * longest, calls).clip(1).astype(np.int64) | 1
    states, numbers = exam.varied(count)[:, None], np.arange(count)
    streams = new_streams(exam.random.integers(2**63, size=3, dtype=np.uint64), 0, count)
    kept, time = program.advance(states, streams, gaps, numbers, 0)[0], 0
    for g, gap in enumerate(gaps):
        out, streams = program.advance(states, streams, np.array([gap]), numbers, time)
        before, states = states, out[0]
        for j in np.flatnonzero(~equal(states, kept[g]))[:1]:
            x, fresh, stale = before[j, 0], states[j, 0], kept[g, j, 0]
            fault = (
                "scratch memory hides state"
                if chain.cache is None
                else "the cache goes stale, or scratch hides state"
            )
            return Finding(
                "proved",
                f"{fault}: from {exam.show(x)} at time {time:,}, on the same random numbers, {in_steps(gap)} gave "
                f"{exam.show_change(x, stale)} with `work` as earlier steps had left it, and "
                f"{exam.show_change(x, fresh)} with `work` made afresh",
            )
        time += int(gap)
    return Finding("passed", f"rebuilding `work` changed nothing in {in_steps(count * time)}")
