"""What a run of several tasks tells its reader."""

import pytest

import dynspec
from dynspec.cli import main


@pytest.fixture
def line(write, monkeypatch):
    monkeypatch.setattr("dynspec.runs.writer.figure_files", lambda _: {"svg": b"<svg></svg>"})
    write("time,y\n0,1.1\n1,0.9\n2,1.1\n", "data.csv")
    return write("""
        model: {states: {x: a}, odes: {x: b}}
        parameters: {a: {bounds: [-5, 5]}, b: {bounds: [-5, 5]}}
        observables: {y: {formula: x, noise: normal(0.5)}}
        data: data.csv
    """)


def test_a_fit_of_the_losing_model_is_said_to_be_replaced(line, tmp_path):
    tasks = "[fit, {select: {terms: [b], criterion: AIC}}, profile]"
    run = dynspec.run(line, tmp_path / "run", overrides={"tasks": tasks}, workers=1)
    assert run["select"].best == "no terms"
    assert "The earlier 'fit' was of another model, so one was run" in run["profile"].answer[-1]
    assert "states: 1; an adjoint pays from 17 parameters and 10 states" in run["fit"].choices["gradient"]


def test_a_failed_run_says_where_its_finished_tasks_are(line, write, tmp_path, capsys):
    out, tasks = str(tmp_path / "run"), "tasks=[fit, {profile: {predictions: {root: sqrt(-a)}}}]"
    assert main(["run", str(line), "--out", out, "--workers", "1", "--set", tasks]) == 1
    errors = capsys.readouterr().err
    assert "cannot be profiled" in errors and f"Finished work is kept in {out}." in errors


def test_too_few_data_for_aicc_are_refused_before_any_fit(line, write, tmp_path, capsys):
    write("time,y\n0,1.1\n1,0.9\n", "data.csv")
    assert main(["validate", str(line), "--set", "tasks=[fit, {select: {terms: [b]}}]"]) == 2
    assert "too few for the AICc" in capsys.readouterr().err
    for options in ("{terms: [a, b]}", "{terms: [b], criterion: AIC}"):
        assert main(["validate", str(line), "--set", f"tasks=[{{select: {options}}}]"]) == 0
