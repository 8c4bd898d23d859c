"""Prints a table of every command and task. docs/benchmarks.md has the method."""

import argparse
import contextlib
import gc
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from sympy.core.cache import clear_cache
from threadpoolctl import threadpool_limits

from benchmarks.even.phases import CLOCKS, LOADING, OUTPUT, PHASES, READING_THE_SOLVER, START, WORK, Stopwatch
from benchmarks.even.rows import ROWS
from dynspec.engines import kernel

SCALES = (1, 10)
ENVIRONMENT = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
ENVIRONMENT["PYTHONPATH"] = str(Path(__file__).resolve().parents[2])


@dataclass(frozen=True)
class Timing:
    command: float
    phases: dict[str, float]
    megabytes: float
    python: float | None


def children_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def time_command(words, clock):
    """Whatever passes outside the command's own phases, such as Python's start and exit, is start-up."""
    shutil.rmtree("out", ignore_errors=True)
    now = children_seconds if clock == "cpu" else CLOCKS[clock]
    probe = [sys.executable, "-m", "benchmarks.even.phases", "phases.json", clock, *words]
    began = now()
    done = subprocess.run(probe, env=os.environ | ENVIRONMENT, capture_output=True, text=True)
    total = now() - began
    if done.returncode:
        sys.exit(f"dynspec {' '.join(words)} failed:\n{done.stdout}{done.stderr}")
    if "Compiling dynspec's solver" in done.stderr or "AMICI has built" in done.stderr:  # only ever once
        return time_command(words, clock)
    phases, megabytes = json.loads(Path("phases.json").read_text())
    return total, phases | {START: total - phases[LOADING] - phases[WORK] - phases[OUTPUT]}, megabytes


def time_python(call, scale, stopwatch):
    """As in a session that has its libraries, but has never seen this model."""
    shutil.rmtree("out", ignore_errors=True)
    clear_cache()
    kernel._by_content.cache_clear()
    gc.collect()
    before = stopwatch.seconds[WORK]
    with threadpool_limits(1):
        stopwatch.timed(call, WORK)(scale)
    return stopwatch.seconds[WORK] - before


def measure(row, scale, root, options, stopwatch):
    folder = root / f"{row.problem.__name__}-{scale}"
    if not folder.exists():
        folder.mkdir()
        row.problem(folder, scale)
    with contextlib.chdir(folder):
        command = time_command(row.command(scale), options.clock)
        has_python = row.python and not options.short
        return Timing(*command, time_python(row.python, scale, stopwatch) if has_python else None)


def line(row, timings):
    """Each cell holds the usual size's figure, and then the large one's."""

    def cell(figures, digits=2):
        return " / ".join(f"{each:,.{digits}f}" for each in figures if each is not None)

    jobs = [each.command - each.phases[START] for each in timings]
    cells = [
        row.name,
        row.grows,
        cell(each.command for each in timings),
        *(cell(each.phases[phase] for each in timings) for phase in PHASES),
        cell(each.python for each in timings),
        cell((each.megabytes for each in timings), 0),
        cell((each / jobs[0] for each in jobs[1:]), 1),
    ]
    return f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.even", description=__doc__)
    parser.add_argument("--only", nargs="+", metavar="NAME", choices=[row.name for row in ROWS])
    parser.add_argument("--short", action="store_true", help="only the commands, at the usual size")
    parser.add_argument("--clock", choices=CLOCKS, default="wall", help="cpu, on a busy machine")
    options = parser.parse_args()
    stopwatch = Stopwatch(CLOCKS[options.clock])
    stopwatch.watch(READING_THE_SOLVER)
    columns = ["Row", "What grows", "Command", *map(str.capitalize, PHASES), "Python", "Peak MB", "Growth"]
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    with tempfile.TemporaryDirectory() as root:
        for row in ROWS:
            if row.name in (options.only or [row.name]):
                scales = SCALES if row.grows and not options.short else SCALES[:1]
                timings = [measure(row, scale, Path(root), options, stopwatch) for scale in scales]
                print(line(row, timings), flush=True)


if __name__ == "__main__":
    main()
