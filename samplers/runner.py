"""Running many trajectories: seeds, batches, threads, shards on other machines, progress and Ctrl-C.

Trajectory j of a run has its own stream, fixed by the run's key and j, and results are whole counts or are
stored under j. So the clock may size the batches, and nothing in a result depends on it.
"""

import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass
from typing import Any, Protocol, Self

import cloudpickle
import numpy as np
from numpy.typing import ArrayLike, NDArray

from .memory import physical_memory
from .program import Program, Streams
from .spaces import whole_number
from .storage import Stored
from .streams import new_streams

DEFAULT_BUDGET = 6e10  # units of work, each about a nanosecond on one core
CALL_SECONDS = 0.02  # compiled code returns to Python about this often
BATCH_BYTES = 2**21
MAX_BATCH = 2**15
QUIET_SECONDS = 1.0  # a shorter call shows no bar
SHARD_WORK = 5e8
MIN_REMOTE_WORK = 1e6
MAX_SHARDS = 1024
SHARDS_IN_FLIGHT = 256


class Start(Protocol):
    """Where trajectories begin."""

    def place(self, numbers: NDArray[np.int64], streams: Streams) -> tuple[Stored, Streams]:
        """The starts of the trajectories `numbers`, and their streams after any draws."""
        ...


class _Stopped(Exception):
    pass


class _Pace:
    """How many steps one thread takes in a compiled call, and how many it has taken."""

    def __init__(self, stop: threading.Event, cost: float) -> None:
        self.stop, self.steps, self.done = stop, max(1, int(2e4 / cost)), 0

    def record(self, steps: int, seconds: float) -> None:
        self.done += steps
        if seconds > CALL_SECONDS or 4 * steps > self.steps:
            self.steps = max(1, int(steps * min(8, CALL_SECONDS / max(seconds, 1e-7))))


class Batch:
    """Consecutive trajectories in flight: `states[j, copy]` at `time`, of the trajectories `numbers`."""

    def __init__(self, job: "Job", first: int, count: int, pace: _Pace) -> None:
        self.program, self.first, self.time, self._pace = job.program, first, 0, pace
        self.numbers = np.arange(first, first + count)
        self.streams, copies = new_streams(job.key, first, count), []
        for start in job.starts:
            states, self.streams = start.place(self.numbers, self.streams)
            copies.append(states.to(self.program.layout).words)
        words = copies[0][:, None] if len(copies) == 1 else np.stack(copies, axis=1)
        self.states = Stored(self.program.layout, words)

    def __len__(self) -> int:
        return len(self.numbers)

    def at(self, times: ArrayLike) -> Iterator[tuple[int, Stored]]:
        """Run on to the ascending `times`. Yields `(i, states[t, j, copy])`, where t counts from `times[i]`."""
        times, index, pace = np.asarray(times, np.int64), 0, self._pace
        while index < len(times) and len(self):
            if pace.stop.is_set():
                raise _Stopped
            reach = self.time + max(1, pace.steps // len(self))
            end = int(times.searchsorted(reach, "right"))
            end = min(end, index + max(1, BATCH_BYTES // self.states.words.nbytes))
            stops = times[index:end] if end > index else np.array([reach])
            gaps, began = stops - self.time, time.perf_counter()
            gaps[1:] = stops[1:] - stops[:-1]
            out, self.streams = self.program.advance(self.states, self.streams, gaps, self.numbers, self.time)
            steps, self.states, self.time = int(stops[-1]) - self.time, out[-1], int(stops[-1])
            if end > index:
                yield index, out
            pace.record(max(1, steps) * out.shape[1], time.perf_counter() - began)
            index = end

    def run(self, steps: int) -> Stored:
        """Take `steps` more steps, and return `states`."""
        for _ in self.at([self.time + steps]):
            pass
        return self.states

    def keep(self, wanted: NDArray[np.bool_]) -> None:
        """Go on with only some of the trajectories."""
        self.states, self.numbers, self.streams = (
            self.states[wanted],
            self.numbers[wanted],
            self.streams[:, wanted],
        )


@dataclass
class Job:
    """All that a thread or another machine needs to run any of the trajectories of one run."""

    program: Program
    starts: tuple[Start, ...]
    steps: int
    key: NDArray[np.uint64]
    shape: tuple[int, ...]
    dtype: Any
    handle: Callable[[NDArray[Any], Batch], None]

    def batch_size(self, pace: _Pace, share: int) -> int:
        """Trajectories in the next batch, at most about `share`."""
        layout = self.program.layout
        fits = BATCH_BYTES // (8 * layout.words * self.program.copies)
        # A large state should take many steps once it is in the cache.
        affordable = pace.steps // max(1, min(self.steps, 16 * layout.space.sites))
        size = max(1, min(MAX_BATCH, fits, affordable, share))
        return -(-size // 64) * 64 if layout.packed else size


def _run_on_threads(job: Job, span: range, threads: int, report: Callable[[int], None]) -> NDArray[Any]:
    stop, lock, cursor = threading.Event(), threading.Lock(), span.start
    size = math.prod(job.shape) * np.dtype(job.dtype).itemsize
    threads = max(1, min(threads, len(span), physical_memory() // (4 * size + 1)))
    paces = [_Pace(stop, job.program.chain.cost or 100) for _ in range(threads)]
    totals: list[NDArray[Any]] = []
    errors: list[BaseException] = []

    def work(pace: _Pace) -> None:
        nonlocal cursor
        try:
            counts = np.zeros(job.shape, job.dtype)
            while True:
                with lock:
                    # Batches shrink toward the end, so that the threads finish together.
                    share = len(span) if threads == 1 else (span.stop - cursor) // (2 * threads)
                    first, cursor = cursor, min(span.stop, cursor + job.batch_size(pace, share))
                    count = cursor - first
                if not count:
                    break
                job.handle(counts, Batch(job, first, count, pace))
            totals.append(counts)
        except _Stopped:
            pass
        except BaseException as error:
            errors.append(error)
            stop.set()

    # Daemons, so that even a step that never returns cannot outlast Ctrl-C.
    workers = [threading.Thread(target=work, args=(pace,), daemon=True) for pace in paces]
    try:
        for worker in workers:
            worker.start()
        for worker in workers:
            while worker.join(0.1) or worker.is_alive():
                report(sum(pace.done for pace in paces))
    finally:
        stop.set()
    if errors:
        raise errors[0]
    for counts in totals[1:]:
        totals[0] += counts
    return totals[0]


def _run_shard(job: bytes, span: range, threads: int) -> NDArray[Any]:
    return _run_on_threads(cloudpickle.loads(job), span, threads, lambda steps: None)


def _run_on_executor(
    job: Job, spans: list[range], threads: int, executor: Executor, report: Callable[[int], None]
) -> NDArray[Any]:
    # cloudpickle carries functions from a script or a notebook by value.
    payload, total, done = cloudpickle.dumps(job), np.zeros(job.shape, job.dtype), 0
    window = max(2, min(SHARDS_IN_FLIGHT, physical_memory() // (8 * total.nbytes + 1)))
    running: dict[Future[NDArray[Any]], range] = {}
    try:
        while spans or running:
            while spans and len(running) < window:
                span = spans.pop()
                running[executor.submit(_run_shard, payload, span, threads)] = span
            for future in wait(running, 0.1, FIRST_COMPLETED).done:
                total += future.result()
                done += len(running.pop(future)) * job.steps
            report(done)
    finally:
        for future in running:
            future.cancel()
    return total


def as_seed(rng: Any) -> int:
    """The integer that stands for `rng`, which is anything that `np.random.default_rng` takes."""
    generator = np.random.default_rng(rng)
    return int(rng) if isinstance(rng, int | np.integer) else int(generator.integers(2**53))


def available_threads() -> int:
    """The number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Runner:
    """The runs of one public call. Each gets fresh, independent streams from the call's seed.

    `progress` is True, False, or None for a bar only on a terminal or in a notebook. With an `executor`,
    counting runs are split into shards, each on `threads` threads (1 if left out).
    """

    def __init__(
        self, rng: Any = None, threads: int | None = None, progress: bool | None = None, executor: Any = None
    ) -> None:
        self.seed = as_seed(rng)
        self.threads = None if threads is None else whole_number(threads, "threads", most=4096)
        if executor is not None and not isinstance(executor, Executor):
            raise TypeError(
                f"executor must be a concurrent.futures.Executor, such as client.get_executor(), not {executor!r}"
            )
        self.progress, self.executor = progress, executor
        self._seeds = np.random.SeedSequence(self.seed)
        self._began, self._steps = time.monotonic(), 0
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def generator(self) -> np.random.Generator:
        """A fresh NumPy generator, for choices made outside any trajectory."""
        return np.random.default_rng(self._seeds.spawn(1)[0])

    def visit(
        self, program: Program, starts: Any, count: int, steps: int, handle: Callable[[Batch], None]
    ) -> None:
        """Call `handle`, on several threads at once, on batches that make up `count` trajectories.

        `starts` is a `Start`, or a tuple with one for each copy. `steps` is how far `handle` means to run.
        """
        job = self._job(program, starts, steps, (0,), bool, lambda _, batch: handle(batch))
        _run_on_threads(job, range(count), self.threads or available_threads(), self._reporter(count * steps))

    def tally(
        self,
        program: Program,
        starts: Any,
        count: int,
        steps: int,
        shape: tuple[int, ...],
        handle: Callable[[NDArray[Any], Batch], None],
        dtype: Any = np.int64,
    ) -> NDArray[Any]:
        """Like `visit`, but `handle(counts, batch)` adds to an array of whole `counts`, which is returned.

        `handle` may run on another machine, so it must change nothing else.
        """
        job, report = self._job(program, starts, steps, shape, dtype, handle), self._reporter(count * steps)
        if self.executor is None or (work := count * steps * program.cost) < MIN_REMOTE_WORK:
            return _run_on_threads(job, range(count), self.threads or available_threads(), report)
        size = -(-count // max(2, min(MAX_SHARDS, math.ceil(work / SHARD_WORK))))
        spans = [range(first, min(count, first + size)) for first in range(0, count, size)]
        return _run_on_executor(job, spans, self.threads or 1, self.executor, report)

    def _job(self, program: Program, starts: Any, steps: int, *tally: Any) -> Job:
        key = self._seeds.spawn(1)[0].generate_state(3, np.uint64)
        return Job(program, starts if isinstance(starts, tuple) else (starts,), int(steps), key, *tally)

    def _reporter(self, steps: int) -> Callable[[int], None]:
        before = self._steps
        self._steps += int(steps)

        def report(done: int) -> None:
            if self.progress is False or time.monotonic() - self._began < QUIET_SECONDS:
                return
            if self._bar is None:
                from tqdm.auto import tqdm

                hidden = False if self.progress else None
                self._bar = tqdm(unit=" steps", unit_scale=True, leave=False, disable=hidden, initial=before)
            self._bar.total = self._steps
            self._bar.update(min(before + done, self._steps) - self._bar.n)

        return report
