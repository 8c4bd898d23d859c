import json
import os
import pickle
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

import pytest
import sympy
from running import SPEC, draw, numbers, study

import dynspec
from dynspec.problem.expressions import compare, extreme, piecewise
from dynspec.runs.executor import TaskExecutor
from dynspec.runs.progress import Reporter
from dynspec.runs.workers import local
from dynspec.runs.workers.job import Job

MANY = SPEC.replace("starts: 6", "starts: 60")
WITH_TESTS = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def map_draws(tmp_path, count, notes=None, seed=0, task="fit", stage="starts", **shared):
    shared |= {"marker": tmp_path / "marker", "parent": os.getpid()}
    with closing(local.LocalWorkers(count, 1, ([] if notes is None else notes).append)) as workers:
        return TaskExecutor(workers, seed, task, None, Reporter()).map(stage, draw, shared, range(6))


def column(results, name):
    return [result[name] for result in results]


@pytest.fixture(scope="module")
def in_process(tmp_path_factory):
    folder = tmp_path_factory.mktemp("in_process")
    return dynspec.run(study(folder, MANY), out=folder / "run", workers=1, seed=7)


def test_each_seed_task_stage_and_unit_has_its_own_numbers(tmp_path):
    settings = [{}, {"seed": 1}, {"task": "fit-2"}, {"stage": "other"}]
    assert len({value for each in settings for value in column(map_draws(tmp_path, 1, **each), "draw")}) == 24


def test_two_processes_give_the_numbers_of_one(in_process, tmp_path):
    class SlowUntilHelped(Reporter):
        helped = False

        def unit_finished(self):
            self.helped |= threading.current_thread() is not threading.main_thread()
            time.sleep(0 if self.helped else 2)

    run = dynspec.run(
        study(tmp_path, MANY), out=tmp_path / "run", workers=2, seed=7, reporter=SlowUntilHelped()
    )
    assert run.provenance.attempts[0].workers == "2 processes"
    assert numbers(run) == numbers(in_process)


def test_helpers_start_only_for_long_work_and_use_one_thread_each(tmp_path, monkeypatch):
    monkeypatch.setattr(local, "_cores", lambda: 2)
    with monkeypatch.context() as patched:
        patched.setattr("loky.ProcessPoolExecutor", pytest.fail)
        short = map_draws(tmp_path, None)
    monkeypatch.setattr(local, "WORTHWHILE", 0.5)
    long = map_draws(tmp_path, None, wait=True)
    assert [len(set(column(each, "pid"))) for each in (short, long)] == [1, 2]
    assert column(long, "draw") == column(short, "draw")
    assert set(column(long, "threads")) == {1}


def test_the_unit_of_a_lost_process_is_done_by_another(tmp_path):
    notes = []
    survived = map_draws(tmp_path, 2, notes, wait=True, die=True)
    assert column(survived, "draw") == column(map_draws(tmp_path, 1), "draw")
    assert "was lost" in notes[0]


def test_an_error_in_a_helper_reaches_the_caller(tmp_path):
    with pytest.raises(dynspec.SolveError, match="no solution"):
        map_draws(tmp_path, 2, wait=True, **{"raise": dynspec.SolveError("no solution")})


def test_a_script_needs_no_main_guard_and_its_helpers_do_not_outlive_it(tmp_path):
    psutil = pytest.importorskip("psutil")
    (tmp_path / "script.py").write_text(
        "import os, running\n"
        "from dynspec.runs.workers import job, local\n"
        "print('started', flush=True)\n"
        "shared = {'marker': 'marker', 'parent': os.getpid(), 'wait': True}\n"
        "local.LocalWorkers(2, 1, print).run(job.Job(running.draw, shared, 0, 0), range(3), {}.setdefault)\n"
        "os._exit(0)\n"
    )
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, env=WITH_TESTS, capture_output=True, timeout=120
    )
    assert (done.returncode, done.stdout.split()) == (0, [b"started"])
    helper = int((tmp_path / "marker").read_text())
    wait_for(
        lambda: not any(each.pid == helper and each.status() != "zombie" for each in psutil.process_iter())
    )


COLD_START = """
import sys, time
import numba
from dynspec.engines import native

class Number(native.Struct):
    value: int

def double(number: Number) -> int:
    return 2 * number.value

double.__module__ = "dynspec.engines"
save = numba.core.caching.Cache.save_overload
numba.core.caching.Cache.save_overload = lambda *all: (time.sleep(2), save(*all))  # a slow compile
print("ready", flush=True)
sys.stdin.read()
print(native.Entry(double)(Number(value=21)))
"""


def test_one_process_compiles_a_cold_solver_and_the_other_waits(tmp_path):
    (tmp_path / "cold.py").write_text(COLD_START)
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = os.environ | {"DYNSPEC_CACHE": str(tmp_path / "cache"), "NUMBA_DEBUG_CACHE": "1"}
    both = [
        subprocess.Popen([sys.executable, tmp_path / "cold.py"], env=environment, **options) for _ in "ab"
    ]
    assert [each.stdout.readline() for each in both] == ["ready\n"] * 2
    for each in both:
        each.stdin.close()
    said = "".join(each.stdout.read() for each in both)
    assert [each.wait() for each in both] == [0, 0]
    assert [said.count(words) for words in ("data saved", "data loaded", "\n42\n")] == [1, 1, 2]


def test_formulas_reach_a_worker_unchanged():
    x, y = sympy.symbols("x y")
    formula = piecewise([(x, compare("<", x, x)), (x, compare(">", y, x))], extreme(sympy.Max, [x, x + 1]))
    formula += sympy.Mul(2, x + y, evaluate=False) ** y
    assert sympy.srepr(pickle.loads(Job(draw, formula, 0, 0).packed()).shared) == sympy.srepr(formula)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A scheduler and two workers on loopback, each in a folder of its own."""
    distributed = pytest.importorskip("distributed")
    processes = []

    def start(*arguments):
        folder = tmp_path_factory.mktemp("dask")
        here = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *arguments, *here]
        processes.append(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL))
        return folder

    try:
        file = start("scheduler", "--port", "0", "--scheduler-file", "scheduler.json") / "scheduler.json"
        wait_for(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        address = json.loads(file.read_text())["address"]
        for threads in ("2", "1"):
            start("worker", address, "--no-nanny", "--nthreads", threads)
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


class Killer(Reporter):
    def __init__(self, process):
        self.process = process

    def unit_finished(self):
        self.process.kill()


def test_a_cluster_gives_the_same_numbers_also_when_a_worker_and_then_the_scheduler_die(
    in_process, cluster, tmp_path
):
    address, (scheduler, _, worker) = cluster
    spec, options = study(tmp_path, MANY), {"seed": 7, "scheduler": address}
    assert numbers(dynspec.run(spec, out=tmp_path / "whole", **options)) == numbers(in_process)
    assert numbers(dynspec.run(spec, out=tmp_path / "a", reporter=Killer(worker), **options)) == numbers(
        in_process
    )

    import dask

    with (
        dask.config.set({"distributed.comm.timeouts.connect": "2s"}),
        pytest.raises(dynspec.RunError, match="lost"),
    ):
        dynspec.run(spec, out=tmp_path / "b", reporter=Killer(scheduler), **options)
    assert dynspec.open(tmp_path / "b").result.unfinished.done >= 1
    assert numbers(dynspec.run(spec, out=tmp_path / "b", seed=7, resume=True)) == numbers(in_process)


def test_an_unreachable_scheduler_is_told_before_anything_is_written(tmp_path):
    dask = pytest.importorskip("dask")
    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "0.5s"}):
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(dynspec.RunError, match="no Dask scheduler answers"):
            dynspec.run(study(tmp_path), out=tmp_path / "run", scheduler=f"127.0.0.1:{deaf.getsockname()[1]}")
    assert not (tmp_path / "run").exists()


def test_a_missing_extra_gives_its_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(dynspec.SpecError, match='pip install "distributed>='):
        dynspec.run(study(tmp_path), out=tmp_path / "run", scheduler="127.0.0.1:0")
