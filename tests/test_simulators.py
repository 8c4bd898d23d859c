import os
import signal
import subprocess
import sys
import time

import numpy as np
import pandas
import psutil
import pytest
from tasks import InProcess

import dynspec
from dynspec.cli import main
from dynspec.engines.external import attempts, process
from dynspec.methods.abc import task as abc
from dynspec.methods.abc.options import AbcOptions
from dynspec.methods.base import Context
from dynspec.methods.forward.model import ForwardModel

DECAY = """
    import numpy as np
    def simulate(k, x0, times, rng):
        return {"x": x0 * np.exp(-k * times), "u": np.full(len(times), rng.random())}
"""
# It leaves a helper in a process group of its own, tells both ids, and then waits if k is above 1.
SPAWNS = """
    import os, subprocess, sys, time
    def simulate(k, times):
        helper = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(60)"], process_group=0)
        with open("{0}.part", "w") as told:
            print(os.getpid(), helper.pid, file=told)
        os.rename("{0}.part", "{0}")
        time.sleep(60 * (k > 1))
        return {{"x": times, "u": times}}
"""


@pytest.fixture(autouse=True)
def no_idle_children():
    yield
    process.stop_idle()


@pytest.fixture
def spec(write):
    def make(code=DECAY, options="", rest="tasks: [simulate: {times: [0, 1]}]", simulator=None):
        write(code, "model.py")
        write("time,x,u\n1,1,1\n2,1,\n", "data.csv")
        simulator = simulator or "python: {file: model.py"
        return write(
            f"model: {{{simulator}, outputs: [x, u], {options}}}}}\n"
            "parameters: {k: {bounds: [0, 10], value: 0.5}, x0: 2}\n"
            "observables: {x: {formula: x, noise: normal(1)}, u: {formula: u, noise: normal(1)}}\n"
            f"data: data.csv\n{rest}\n"
        )

    return make


def forward(path, ks, seed=0):
    model = ForwardModel(dynspec.load(path, allow_code=True).symbolic)
    return model(np.array(ks, float)[:, None], np.random.default_rng(seed))


def have_ended(told):
    deadline, ids = time.monotonic() + 20, [int(each) for each in told.read_text().split()]

    def is_alive(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    while any(map(is_alive, ids)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return len(ids) == 2 and not any(map(is_alive, ids))


def test_a_function_is_given_what_it_names(spec):
    problem = dynspec.load(spec(rest="experiments: {default: {set: {x0: 6 * k}}}"), allow_code=True)
    frame = problem.simulate([2, 0], ["x", "x / x0"], {"k": 1})
    assert frame.to_numpy() == pytest.approx(np.array([[2, 6 * np.exp(-2), np.exp(-2)], [0, 6, 1]]))


@pytest.mark.parametrize("draw", ["rng.random()", "np.random.rand()", "random.random()"])
def test_each_particle_has_a_seed_of_its_own(spec, draw):
    code = DECAY.replace("rng.random()", f"{draw} / (k > 0)").replace("numpy as np", "random, numpy as np")
    path = spec(code if draw.startswith("rng") else code.replace(", rng)", ")"))
    draws = forward(path, [1] * 400).parts[:, 2, 0]
    assert len(set(draws)) == 400 and abs(draws.mean() - 0.5) < 0.05
    assert abs(np.corrcoef(draws[1:], draws[:-1])[0, 1]) < 0.15
    assert forward(path, [0, 1, 1]).parts[1:, 2, 0].tolist() == draws[1:3].tolist()
    assert forward(path, [1], seed=1).parts[0, 2, 0] != draws[0]


@pytest.mark.parametrize(
    "statement, cause",
    [
        ("1 / 0", "raised ZeroDivisionError: division by zero (model.py, line 3), with k = 2"),
        ("raise SystemExit(3)", "raised SystemExit: 3"),
        ("import os; os.kill(os.getpid(), 9)", "was ended by signal 9"),
        ("import time; time.sleep(60)", "did not finish within its time_limit of 1 s"),
        ("x0 = np.nan", "returned nan for 'x' at time 1"),
        ("return {'x': times}", "returned no 'u', only: x"),
        ("return {'x': [1, 2, 3], 'u': 1}", "returned 'x' with shape (3,), and (2,) was asked for"),
    ],
)
def test_a_failure_costs_one_particle(spec, statement, cause):
    code = DECAY.replace("rng):", f"rng):\n        if k == 2: {statement}")
    found = forward(spec(code, "time_limit: 1" * ("sleep" in statement)), [1, 2, 3])
    assert found.failed.tolist() == [False, True, False] and cause in found.cause
    assert found.parts[[0, 2], 0, 0] == pytest.approx(2 * np.exp([-1, -3]))


def test_abc_counts_failures_and_stops_if_there_is_nothing_else(spec):
    def infer(limit):
        path = spec(DECAY.replace("rng):", f"rng):\n        assert k < {limit}, 'too fast'"))
        problem, options = dynspec.load(path, allow_code=True).symbolic, AbcOptions(population=50)
        return abc.run(options, Context(problem, InProcess(0), {}, {}))

    found = infer(5)
    assert (
        0 < found.fields["failed"] < found.fields["simulations"] and found.fields["posterior"]["k"]["q95"] < 5
    )
    assert "AssertionError: too fast" in " ".join([*found.answer, *found.doubts])
    with pytest.raises(dynspec.RunError, match="AssertionError: too fast"):
        infer(0)


def test_a_batch_that_fails_is_tried_singly(spec):
    code = """
        import numpy as np
        def simulate(k, times):
            assert (k != 2).all()
            return {"x": np.outer(k, times), "u": np.full((len(k), len(times)), len(k))}
    """
    path = spec(code, "batch: true")
    assert forward(path, [1, 3]).parts[..., 0].tolist() == [[1, 2, 2], [3, 6, 2]]
    found = forward(path, [1, 2, 3])
    assert found.failed.tolist() == [False, True, False] and found.parts[2, :, 0].tolist() == [3, 6, 1]


def test_a_simulator_that_never_works_is_given_up(spec, monkeypatch):
    monkeypatch.setattr(attempts, "MOST_LOSSES_WITHOUT_SUCCESS", 2)
    with pytest.raises(dynspec.RunError, match=r"(?s)crashed or hung 2 times.*status 7, with k = 1"):
        forward(spec("import os\ndef simulate(): os._exit(7)"), [1, 2, 3])
    with pytest.raises(dynspec.RunError, match="could not be loaded: it raised ModuleNotFoundError"):
        forward(spec("import no_such_module\ndef simulate(): pass"), [1])


def test_a_program_gets_its_words_as_they_are(spec, tmp_path):
    code = """
        import sys
        assert sys.argv[2] == "; echo $HOME"
        lines = [line.split() for line in sys.stdin]
        k, given = float(sys.argv[1]), dict(lines)
        if k == 2: sys.exit("no such rate")
        print("A banner\\ntime,x,u")
        for t in (3, 2, 1): print(t, k * t * int(given["x0"]), given["seed"], sep=",")
    """
    path = spec(
        code, simulator=f"command: {{run: ['{sys.executable}', -S, model.py, '{{k}}', '; echo $HOME']"
    )
    found = forward(path, [1, 2, 3])
    assert (
        found.parts[[0, 2], :2, 0].tolist() == [[2, 4], [6, 12]]
        and found.parts[0, 2, 0] != found.parts[2, 2, 0]
    )
    assert "exited with status 1, saying: no such rate" in found.cause


def test_outputs_are_asked_for_along_their_own_axes(write):
    write("def simulate(times, depth): return {'size': times + len(depth), 'share': -depth}", "model.py")
    write("time,size\n1,0\n2,0\n", "growth.csv")
    write("depth,share\n0,0\n50,0\n70,0\n", "profile.csv")
    path = write("""
        model: {python: {file: model.py, outputs: {size: time, share: depth}}}
        data: [growth.csv, profile.csv]
    """)
    problem = dynspec.load(path, allow_code=True)
    found = ForwardModel(problem.symbolic)(np.ones((1, 2)), np.random.default_rng(0))
    assert found.parts[0, :, 0].tolist() == [4, 5, 0, -50, -70]
    assert problem.simulate([3]).to_dict("list") == {"time": [3], "size": [3]}
    assert problem.simulate([3], ["share"]).to_dict("list") == {"depth": [3], "share": [-3]}
    with pytest.raises(dynspec.SpecError, match="along time and along depth"):
        problem.simulate([3], ["size", "share"])
    tasks = {"tasks": "[simulate, simulate: {variables: [share], synthetic: true, times: [5]}]"}
    run = dynspec.run(path, path.parent / "run", overrides=tasks, allow_code=True, workers=1)
    assert pandas.read_csv(run.path / "tasks/simulate/trajectories.csv")["time"].max() == 2
    assert pandas.read_csv(run.path / "tasks/simulate-2/synthetic_data.csv")["observable"].tolist() == [
        "share"
    ]


def test_code_runs_only_when_it_is_allowed(spec, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    mark = tmp_path / "ran"
    path = str(spec(f"    open('{mark}', 'w'){DECAY}"))

    def outcome(*arguments):
        status, has_run = main(list(arguments)), mark.exists()
        mark.unlink(missing_ok=True)
        process.stop_idle()
        return status, has_run

    assert outcome("validate", path) == (0, False)
    assert outcome("run", path, "--out", "run") == outcome("simulate", path) == (2, False)
    assert capsys.readouterr().err.count("add --allow-code") == 2 and not (tmp_path / "run").exists()
    assert outcome("simulate", path, "--allow-code") == (0, True)
    assert outcome("run", path, "--out", "run", "--allow-code") == (0, True)
    assert (tmp_path / "run/inputs/model.py").read_text() == (tmp_path / "model.py").read_text()
    for command in (("report", "run"), ("pack", "run"), ("validate", "run.omex")):
        assert outcome(*command) == (0, False)
    assert outcome("reproduce", "run.omex") == outcome("run", "run.omex", "--allow-code") == (2, False)
    (tmp_path / "model.py").unlink()
    assert outcome("reproduce", "run.omex", "--allow-code") == (0, True)
    assert "every number is identical" in capsys.readouterr().out
    assert pandas.read_csv("run/tasks/simulate/trajectories.csv")["x"].tolist() == [2, 2 * np.exp(-0.5)]


@pytest.mark.parametrize(
    "arguments",
    [
        ("evaluate",),
        ("check",),
        *(("export", "--to", to, "--out", "out") for to in ("sbml", "petab", "dynspec", "latex")),
        *(("validate", "--set", f"tasks=[{task}]") for task in ("fit", "profile", "sample", "discover")),
    ],
)
def test_whatever_needs_equations_refuses_by_name(spec, arguments, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main([arguments[0], str(spec()), *arguments[1:]]) == 2
    assert "a simulator of your own (simulate() in model.py) and has no equations" in capsys.readouterr().err


@pytest.mark.parametrize(
    "code, options, message",
    [
        (DECAY.replace("x0, times", "x_0, times"), "", "model.py:2:17: nothing gives 'x_0'"),
        (DECAY, "function: simulat", "Did you mean 'simulate'"),
        ("def simulate(:", "", "not valid Python"),
        (DECAY, "files: [helper.py]", "there is no file"),
    ],
)
def test_mistakes_are_found_without_running(spec, code, options, message):
    with pytest.raises(dynspec.SpecError, match=message):
        dynspec.load(spec(code, options))


def test_no_process_outlives_a_run_or_a_time_limit(spec, tmp_path):
    told = tmp_path / "ids"
    dynspec.run(spec(SPAWNS.format(told)), tmp_path / "run", allow_code=True, workers=1)
    assert have_ended(told)
    told.unlink()
    assert forward(spec(SPAWNS.format(told), "time_limit: 1.5"), [2]).failed.all() and have_ended(told)


def test_no_process_outlives_a_killed_dynspec(spec, tmp_path):
    told = tmp_path / "ids"
    command = ["simulate", spec(SPAWNS.format(told)), "--allow-code", "--set", "parameters.k=2"]
    with subprocess.Popen([sys.executable, "-m", "dynspec", *command]) as running:
        while not told.exists() and running.poll() is None:
            time.sleep(0.05)
        os.kill(running.pid, signal.SIGKILL)
    assert have_ended(told)
