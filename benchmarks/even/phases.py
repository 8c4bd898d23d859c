"""`python -m benchmarks.even.phases FILE CLOCK WORDS...` is `dynspec WORDS...`, and notes in FILE where its time went.

Each moment counts for the innermost phase. A function is wrapped only once the command has imported it.
"""

import functools
import importlib._bootstrap
import json
import re
import sys
import threading
import time
from pathlib import Path

CLOCKS = {"wall": time.perf_counter, "cpu": time.process_time}
START, LOADING, WORK, OUTPUT = PHASES = ("start-up", "loading", "work", "output")
READING_THE_SOLVER = {"numba.core.ccallback": {"CFunc.compile": START}}
FUNCTIONS = READING_THE_SOLVER | {
    "dynspec.formats.loading": {"load_study": LOADING},
    "dynspec.runs.writer": {"RunWriter.add": OUTPUT},
    "dynspec.runs.tables": {"table_csv": OUTPUT},
    "dynspec.runs.report.page": {"write_report": OUTPUT},
    "dynspec.cli.display": {"Display.task_finished": OUTPUT},
}


class Stopwatch:
    def __init__(self, clock):
        self.seconds = dict.fromkeys(PHASES, 0.0)
        self._clock, self._since, self._phase = clock, clock(), START

    def _switch(self, phase):
        now, previous = self._clock(), self._phase
        self.seconds[previous] += now - self._since
        self._since, self._phase = now, phase
        return previous

    def timed(self, function, phase):
        @functools.wraps(function)
        def wrapper(*arguments, **options):
            if threading.current_thread() is not threading.main_thread():
                return function(*arguments, **options)
            previous = self._switch(phase)
            try:
                return function(*arguments, **options)
            finally:
                self._switch(previous)

        return wrapper

    def watch(self, functions):
        """Imports count as start-up, and `functions` as the phases that it gives."""
        usual, waiting = importlib._bootstrap._find_and_load, dict(functions)

        def wrap(name):
            for path, phase in waiting.pop(name, {}).items():
                *owners, last = path.split(".")
                owner = functools.reduce(getattr, owners, sys.modules[name])
                setattr(owner, last, self.timed(getattr(owner, last), phase))

        def load(name, *more):
            module = usual(name, *more)
            wrap(name)
            return module

        for name in waiting.keys() & sys.modules.keys():
            wrap(name)
        importlib._bootstrap._find_and_load = self.timed(load, START)


def peak_megabytes():
    """Linux's `ru_maxrss` would start from that of the parent."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def main():
    record, clock, *sys.argv[1:] = sys.argv[1:]
    stopwatch = Stopwatch(CLOCKS[clock])
    stopwatch.watch(FUNCTIONS)
    status = stopwatch.timed(importlib.import_module("dynspec.cli").main, WORK)()
    Path(record).write_text(json.dumps([stopwatch.seconds, peak_megabytes()]))
    return status


if __name__ == "__main__":
    sys.exit(main())
