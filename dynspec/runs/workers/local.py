"""This process, joined by further local ones when the work is long enough to repay starting them.

This process does units too, so nothing waits for a helper to start. A thread feeds each helper.
"""

import os
import signal
import sys
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Future
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController

from dynspec.runs.workers.job import Deliver, Job, perform_received, receive, stop_simulators

# A helper needs about two seconds to import its libraries and compile the model.
PATIENCE = 1.0  # seconds of work before its length is judged
WORTHWHILE = 2.0  # seconds of work that must seem to lie ahead for each process
_ENVIRONMENT = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
_ENVIRONMENT["LOKY_MAX_MEMORY_LEAK_SIZE"] = "1e18"  # or loky would replace a worker that holds a large model


class LocalWorkers:
    def __init__(self, count: int | None, threads: int, note: Callable[[str], None]) -> None:
        """`count` includes this process. None: one for each `threads` cores, once the work proves long."""
        self.eager, self.note = count is not None, note
        self.helpers = [_Helper() for _ in range((count or _cores() // threads) - 1)]
        self.busy = 0.0  # seconds spent in earlier stages

    @property
    def description(self) -> str:
        count = 1 + sum(helper.has_worked for helper in self.helpers)
        return "1 process" if count == 1 else f"{count} processes"

    def run(self, job: Job, units: Sequence[int], deliver: Deliver) -> None:
        stage = _Stage(units, deliver)
        helpers = [helper for helper in self.helpers if not helper.closed][: len(units) - 1]
        packed = job.packed() if helpers else b""  # now, while no unit is changing what is shared
        for count, helper in enumerate(helpers, 2):
            threading.Thread(target=self._feed, args=(helper, count, stage, packed), daemon=True).start()
        try:
            # As in every worker: the number of threads can change how sums round.
            with _thread_pools(len(sys.modules)).limit(limits=1):
                while (unit := stage.take(wait=True)) is not None:
                    stage.finish(unit, job.perform(unit))
        finally:
            stage.end()
            self.busy += stage.elapsed

    def close(self) -> None:
        for helper in self.helpers:
            helper.close()
        stop_simulators()

    def _feed(self, helper: "_Helper", count: int, stage: "_Stage", packed: bytes) -> None:
        """`count` is the number of processes once this helper has joined."""
        while not (self.eager or helper.pool or self._has_work_for(count, stage)):
            if stage.over.wait(0.1):
                return
        taken: deque[int] = deque()
        try:
            with helper.turn:
                if stage.waiting and not stage.over.is_set():
                    helper.submit(receive, uuid.uuid4().hex, packed).result()
                    self._keep_busy(helper, stage, taken)
        except BrokenExecutor:
            if not stage.over.is_set():
                self.note("A worker process was lost, perhaps for lack of memory. The others take over.")
            helper.close()
            stage.give_back(taken)
        except Exception as error:
            stage.end(error)

    def _keep_busy(self, helper: "_Helper", stage: "_Stage", taken: deque[int]) -> None:
        """While units are plenty, the helper has its next one at hand, and never waits for this process."""
        futures: deque[Future[str]] = deque()
        while True:
            depth = 2 if len(stage.waiting) > 2 * (len(self.helpers) + 1) else 1
            if len(taken) < depth and (unit := stage.take(wait=False)) is not None:
                taken.append(unit)
                futures.append(helper.submit(perform_received, unit))
            elif taken:
                stage.finish(taken[0], futures.popleft().result())
                taken.popleft()
                helper.has_worked = True
            else:
                return

    def _has_work_for(self, count: int, stage: "_Stage") -> bool:
        if not stage.waiting or stage.elapsed + self.busy < PATIENCE:
            return False
        return stage.seconds_ahead + self.busy > count * WORTHWHILE


class _Stage:
    """The queue of one stage's units."""

    def __init__(self, units: Sequence[int], deliver: Deliver) -> None:
        self.waiting, self.unfinished, self.deliver = deque(units), len(units), deliver
        self.changed, self.over = threading.Condition(), threading.Event()
        self.error: Exception | None = None
        self.started = time.monotonic()
        self.finish_times: list[float] = []

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.started

    @property
    def seconds_ahead(self) -> float:
        """For one process. The first unit also loads and compiles, so it counts only while it lasts."""
        if not self.finish_times:
            return self.elapsed
        return (self.elapsed - self.finish_times[0]) / len(self.finish_times) * len(self.waiting)

    def take(self, wait: bool) -> int | None:
        """With `wait`, None means that all are finished: a unit under way may yet be given back."""
        with self.changed:
            while wait and self.unfinished and not self.waiting and not self.error:
                self.changed.wait(0.5)
            if wait and self.error:
                raise self.error
            return self.waiting.popleft() if self.waiting and not self.over.is_set() else None

    def finish(self, unit: int, result: str) -> None:
        self.deliver(unit, result)
        with self.changed:
            self.unfinished -= 1
            self.finish_times.append(self.elapsed)
            self.changed.notify()

    def give_back(self, units: Sequence[int]) -> None:
        with self.changed:
            self.waiting.extend(units)
            self.changed.notify()

    def end(self, error: Exception | None = None) -> None:
        with self.changed:
            self.error = self.error or error
            self.over.set()
            self.changed.notify()


class _Helper:
    """One process. loky starts it without importing the user's script, which so needs no main guard."""

    def __init__(self) -> None:
        self.pool: Any = None
        self.has_worked = self.closed = False
        self.turn = threading.Lock()  # held by the thread that feeds it
        self._state = threading.Lock()

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        import loky

        with self._state:
            if self.closed:
                raise BrokenExecutor
            if self.pool is None:
                self.pool = loky.ProcessPoolExecutor(
                    1, initializer=_serve, initargs=(os.getpid(),), env=_ENVIRONMENT
                )
                _block_interrupts()
            return self.pool.submit(function, *arguments)

    def close(self) -> None:
        with self._state:
            self.closed = True
            if self.pool is not None:
                self.pool.shutdown(kill_workers=True)


@lru_cache(maxsize=1)
def _thread_pools(_modules: int) -> ThreadpoolController:
    """Finding them takes longer than a short stage, and only an import brings new ones."""
    return ThreadpoolController()


def _block_interrupts() -> None:
    """In this thread, and so in the helper that it starts, where Ctrl-C would print a traceback."""
    if os.name == "posix":
        from multiprocessing import resource_tracker

        resource_tracker.ensure_running()  # its first start lifts the block
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])


def _serve(parent: int) -> None:
    """In a helper: leave Ctrl-C to the parent, and do not outlive it."""

    def watch() -> None:
        while os.getppid() == parent or os.name == "nt":
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _cores() -> int:
    """Those that this process may use, within the limits that a container or a batch system sets."""
    import loky

    return int(loky.cpu_count())
