import io
import json
import math
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas
import pytest

import dynspec
from dynspec.cli import COMMANDS, main

ROOT = Path(__file__).parent.parent
INFLUENZA = ROOT / "specs" / "influenza.yaml"
DYNSPEC = [sys.executable, "-m", "dynspec"]


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """cli(*arguments) gives (status, standard output, standard error), from within tmp_path."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (main([str(each) for each in arguments]), *capsys.readouterr())


@pytest.fixture
def decay(write):
    write("time,y\n1,0.5\n", "data.csv")
    return write("""
        model: {states: {x: x0}, odes: {x: -k*x}}
        parameters: {k: {bounds: [0.1, 10.1], value: 1}, x0: 1}
        observables: {y: {formula: x, noise: normal(1)}}
        data: data.csv
        tasks: [fit: {starts: 2}]
    """)


def test_help_version_and_usage(cli):
    assert cli("--version") == (0, f"dynspec {dynspec.__version__}\n", "")
    assert cli()[0] == cli("rnu")[0] == cli("run")[0] == cli("run", INFLUENZA, "--set", "seed")[0] == 2
    manual = (ROOT / "docs" / "commands.md").read_text()
    for name in COMMANDS:
        status, printed, _ = cli(name, "--help")
        assert status == 0 and f"dynspec {name}" in printed and f"dynspec {name}" in manual


def test_new_never_overwrites(cli, write, tmp_path):
    mine = write("my own counts", "influenza.csv")
    status, _, errors = cli("new")
    assert status == 2 and "'influenza.csv' exists already" in errors
    assert list(tmp_path.iterdir()) == [mine] and mine.read_text() == "my own counts"
    assert "Did you mean 'signalling'?" in cli("new", "signaling")[2]


def test_validate_goes_through_every_file(cli, write):
    bad = write("model: {states: {x: 1}, odes: {x: -kk*x}}\nparameters: {k: 1}\ntasks: [simulate: {time: 1}]")
    status, printed, errors = cli("validate", bad, "absent.yaml", INFLUENZA)
    assert status == 2 and "influenza.yaml is valid: 3 states" in printed
    for part in ("spec.yaml:1:36:", "Did you mean 'times'?", "2 mistakes", "no file 'absent.yaml'"):
        assert part in errors


def test_run_fits_and_keeps_an_existing_folder(cli, decay):
    status, printed, _ = cli("run", decay, "--out", "a", "--seed", 3, "--set", "parameters.x0=2")
    assert status == 0 and "standard_error" in printed and "1.3863" in printed
    assert dynspec.open("a")["fit"]["parameters"]["k"] == pytest.approx(math.log(4), rel=1e-4)
    before = Path("a/result.json").read_bytes()
    assert cli("run", decay, "--out", "a")[0] == 2 and Path("a/result.json").read_bytes() == before
    table = pandas.read_csv(io.StringIO(cli("simulate", decay, "--times", 1, "--at", "a/result.json")[1]))
    assert table["x"][0] == pytest.approx(0.25, rel=1e-4)


def test_names_are_never_markup_or_formulas(cli, write):
    path = write(
        'model: {states: {x: 1}}\nexperiments: {"[/red]": {}, "=1+\\e[2J": {}}\ntasks: [simulate: {times: 1}]'
    )
    status, printed, _ = cli("run", path)
    assert status == 0 and "[/red]" in printed and "\x1b" not in printed
    assert "\n'=1+" in cli("simulate", path)[1]


def test_a_failed_solve_is_status_1_with_a_message(cli, write):
    path = write("model: {states: {x: 1}, odes: {x: x^2}}")
    for command in ("simulate", "run"):
        status, printed, errors = cli(command, path)
        assert (status, printed) == (1, "") and "'x'" in errors and "'default'" in errors


def test_simulate_prints_csv(cli, decay):
    status, printed, _ = cli("simulate", decay, "--times", "0:2:3", "--variables", "x,max(x, 0.5)", "k")
    table = pandas.read_csv(io.StringIO(printed))
    assert status == 0 and list(table) == ["time", "x", "max(x, 0.5)", "k"]
    assert table.iloc[2].tolist() == pytest.approx([2, math.exp(-2), 0.5, 1])
    status, _, errors = cli("simulate", decay, "--times", "0:2", "--variables", "z", "--experiment", "e")
    assert status == 2 and all(flag in errors for flag in ("--times:", "--variables:", "--experiments:"))


def test_evaluate_works_in_natural_units(cli, decay, write):
    status, printed, _ = cli(
        "evaluate", decay, "--at", write("k: 2\nx0: 3", "at.yaml"), "--gradient", "--json"
    )
    found, x = json.loads(printed), 3 * math.exp(-2)
    assert status == 0 and found.pop("gradient") == {"k": pytest.approx((0.5 - x) * x, rel=1e-4)}
    chi2 = (x - 0.5) ** 2
    expected = {"nllh": (chi2 + math.log(2 * math.pi)) / 2, "chi2": chi2, "log_prior": -math.log(10)}
    assert found == pytest.approx(expected, rel=1e-4)


def test_evaluate_outside_the_bounds_and_with_bad_values(cli, decay, write):
    status, printed, errors = cli("evaluate", decay, "--at", write('{"k": 0}', "at.json"), "--json")
    assert status == 0 and "outside its bounds" in errors
    assert json.loads(printed)["chi2"] == pytest.approx(0.25) and json.loads(printed)["log_prior"] is None
    status, _, errors = cli("evaluate", decay, "--at", write("kk: 1\nx0: high", "at.yaml"))
    assert status == 2 and "at.yaml:1:1" in errors and "at.yaml:2:5" in errors


def test_a_closed_pipe_ends_quietly():
    command = [*DYNSPEC, "simulate", INFLUENZA, "--times", "0:10:20001"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"time,")
        process.stdout.close()
        assert b"Error" not in process.stderr.read() and process.wait() == 141


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_leaves_a_partial_run(tmp_path):
    tasks = "tasks=[simulate: {variables: [I]}, fit: {starts: 100000}]"
    with subprocess.Popen(
        [*DYNSPEC, "run", INFLUENZA, "--out", tmp_path / "a", "--workers", "1", "--set", tasks],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as process:
        try:
            assert process.stdout.readline().startswith("simulate")
            process.send_signal(signal.SIGINT)
            _, errors = process.communicate(timeout=120)
        finally:
            process.kill()
    assert process.returncode == 130 and "--resume" in errors and "Traceback" not in errors
    assert dynspec.open(tmp_path / "a").status == "interrupted"


def test_ctrl_c_in_a_finaliser_still_stops_the_command(monkeypatch, capsys):
    class Dying:
        def __del__(self):
            raise KeyboardInterrupt

    def work(arguments):
        Dying()
        for _ in range(3000):
            time.sleep(0.01)
        return 0

    monkeypatch.setattr("dynspec.cli.schema.main", work)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    try:
        assert main(["schema"]) == 130
    finally:
        signal.signal(signal.SIGINT, usual)
    assert capsys.readouterr().err == "Interrupted.\n"
