import math
import random
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import yaml

import dynspec
from conformance import export_checks as checks
from conformance import exports
from conformance.export_peer import PROBLEMS
from dynspec.cli import main

VERSIONS = {"petab": 2, "petab1": 1}
WHOLE = [*VERSIONS, "dynspec"]
TIMES = np.array([0, 0.4, 1.3, 2.2, 3.7, 5.1])

IN_A_VOLUME = """
<?xml version="1.0" encoding="UTF-8"?>
<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2"><model id="m">
<listOfCompartments><compartment id="V" size="2" constant="true"/></listOfCompartments>
<listOfSpecies><species id="S" compartment="V" initialAmount="6" hasOnlySubstanceUnits="false"
  boundaryCondition="false" constant="false"/></listOfSpecies>
<listOfReactions><reaction id="loss" reversible="false">
<listOfReactants><speciesReference species="S" stoichiometry="1" constant="true"/></listOfReactants>
<kineticLaw><math xmlns="http://www.w3.org/1998/Math/MathML"><ci>S</ci></math></kineticLaw>
</reaction></listOfReactions></model></sbml>
"""


@pytest.fixture
def decay(write):
    """decay(rows, **sections) loads a small problem, with these sections in place of its own."""

    def load(rows="time,y\n1,2\n2,1\n", **sections):
        write(rows, "data.csv")
        spec = {
            "model": {"states": {"x": 3}, "odes": {"x": "-k * x"}},
            "parameters": {"k": {"value": 0.5, "bounds": [0.1, 10]}},
            "observables": {"y": {"formula": "x", "noise": "normal(0.5)"}},
            "data": "data.csv",
        }
        return dynspec.load(write(yaml.safe_dump(spec | sections)))

    return load


def check_whole(problem, to, out):
    exported = problem.export(to, out)
    if to in VERSIONS:
        checks.check_valid_petab(exported.path, VERSIONS[to])
    checks.check_same_likelihood(problem, exported)
    return exported


def refusal(problem, to, out, **options):
    with pytest.raises(dynspec.SpecError) as caught:
        problem.export(to, out, **options)
    assert not out.exists()
    return str(caught.value)


@pytest.mark.parametrize("to", WHOLE)
@pytest.mark.parametrize("name", PROBLEMS)
def test_rewrites_keep_likelihood_and_gradient(name, to, tmp_path):
    problem = dynspec.load(PROBLEMS[name])
    exported = check_whole(problem, to, tmp_path)
    found, expected = (p.evaluate(gradient=True)["gradient"] for p in (dynspec.load(exported.path), problem))
    assert found == pytest.approx({exported.renamed.get(n, n): v for n, v in expected.items()}, rel=1e-5)


def random_experiment(draw):
    def changes(late):
        from_states = {"x": ["x + 1", "z * k", "flow"], "z": ["x", "z / 2 + c"]} if late else {}
        values = ["2", "0.5", "k", "2 * k", "u + 1", "c / 2", "1 + time / 9"]
        return {
            t: draw.choice(values + from_states.get(t, [])) for t in draw.sample("xzkuc", draw.randrange(3))
        }

    experiment = {"start": draw.choice([0, 0, 0.25])}
    if draw.random() < 0.4:
        experiment["equilibrate"] = changes(False) or True
    experiment["set"] = changes("equilibrate" in experiment)
    times = draw.choices([experiment["start"], 1, 1, 2.5], k=draw.randrange(4))
    return experiment | {"schedule": [{"at": t, "set": changes(True) or {"u": 3}} for t in times]}


@pytest.mark.parametrize("seed", range(8))
def test_any_experiments_survive(seed, decay, tmp_path):
    draw = random.Random(seed)
    problem = decay(
        "experiment,time,y\n" + "".join(f"{e},{t},2\n" for e in "abc" for t in (0.25, 1, 3)),
        model={
            "states": {"x": "c + k", "z": "x / 2"},
            "constants": {"c": "2 * u"},
            "define": {"flow": "k * x"},
            "odes": {"x": "c - flow", "z": "flow - u * z"},
        },
        parameters={"k": {"value": 0.7, "bounds": [0.1, 10]}, "u": 1.1},
        observables={"y": {"formula": "x + c * z + k", "noise": "normal(u)"}},
        experiments={name: random_experiment(draw) for name in "abc"},
    )
    for to in WHOLE:
        check_whole(problem, to, tmp_path / to)
    for name, each in problem.symbolic.experiments.items():
        if each.periods[0].start > -math.inf:
            exported = problem.export("sbml", tmp_path / name, experiment=name)
            checks.check_same_trajectories(problem, exported, TIMES, ["x", "z", "y"], name)


@pytest.mark.parametrize("to", ["sbml", *WHOLE])
def test_logarithms_and_roots_read_back(to, decay, tmp_path):
    formulas = {"a": "log(100)", "b": "sqrt(9)", "c": "log(h)", "d": "sqrt(n)", "e": "rem(-7, n - 5)"}
    problem = decay(
        model={"states": {"x": 3}, "odes": {"x": "-x"}, "define": formulas}, parameters={"h": 100, "n": 9}
    )
    frame = dynspec.load(problem.export(to, tmp_path / "out").path).simulate([0], list(formulas))
    assert frame.iloc[0, 1:].tolist() == pytest.approx([4.605170, 3, 4.605170, 3, -3])


def test_amounts_survive_two_exports(write, tmp_path):
    problem = dynspec.load(write(IN_A_VOLUME, "m.xml"))
    for name in ("once.xml", "twice.xml"):
        problem = dynspec.load(problem.export("sbml", tmp_path / name).path)
        frame = problem.simulate([0, 2], ["concentration(S)", "amount(S)"])
        assert frame.to_numpy()[:, 1:] == pytest.approx(np.outer([1, math.exp(-1)], [3, 6]), rel=1e-5)
    assert (tmp_path / "once.xml").read_text() == (tmp_path / "twice.xml").read_text()
    spec = problem.export("dynspec", tmp_path / "m.yaml").path
    assert "loss: {equation: S ->, rate: S / V}" in spec.read_text()
    assert dynspec.load(spec).simulate([0], ["S"])["S"][0] == 3


def test_sbml_runs_in_roadrunner(write, tmp_path):
    pytest.importorskip("roadrunner")
    problem = dynspec.load(
        write("""
        model:
          states: {α: 2, B: 0, count: 0}
          reactions: {r: {equation: 2 α -> B, rate: k * α^2 * sign(k)}}
          odes: {α: feed}
          events: {spill: {when: B > 0.5, set: {B: 0, count: count + 1}, delay: 0.1}}
        parameters: {k: 0.3, feed: 0.1}
        observables: {total: α + 2 * B}
        experiments:
          fed:
            set: {k: 2 * k}
            schedule: [{at: 1, every: 2, count: 2, add: {α: 1}}, {at: 2, set: {feed: 0.6}}]
        """)
    )
    exported = problem.export("sbml", tmp_path / "m.xml")
    assert exported.renamed == {"α": "alpha"}
    checks.check_valid_sbml(exported.path)
    checks.check_same_in_roadrunner(problem, exported, TIMES, ["α", "B", "count", "total"])


@pytest.mark.parametrize("to", WHOLE)
def test_reserved_names_and_functions_that_petab_lacks(to, decay, tmp_path):
    names = ["exp", "Time", "NA", "NO", "on", "pi", "inf", "lambda", "t", "null", "noiseParameter1_y"]
    problem = decay(
        model={"states": {"x": 3}, "odes": {"x": "-x / 9"}},
        parameters={name: {"value": i + 1, "bounds": [0.5, 20]} for i, name in enumerate(names)},
        observables={"y": {"formula": f"floor(x) + {' + '.join(names)}", "noise": "normal(0.1 * y)"}},
    )
    check_whole(problem, to, tmp_path / "out")


@pytest.mark.parametrize("to", WHOLE)
def test_formulas_and_labels_per_row(to, decay, tmp_path):
    problem = decay(
        "time,y,gain,replicate\n1,2,2*k,=1+1\n2,1,k,b\ninf,0.1,-3,b\n",
        observables={"y": {"formula": "gain * x", "noise": "laplace(1)", "per_row": ["gain"]}},
    )
    back = dynspec.load(check_whole(problem, to, tmp_path / "out").path)
    assert sorted(back.symbolic.measurements.labels["replicate"]) == ["=1+1", "b", "b"]
    assert any("'=1+1" in path.read_text() for path in tmp_path.rglob("*.?sv") if "out" in str(path))


@pytest.mark.parametrize(
    ("noise", "cells"),
    [
        ("normal(2 * sd)", ["0.2", "0.6"]),
        ("normal(k * sd)", ["0.1;1", "0.3;1"]),
        ("normal(sd)", ["0.1", "0.3"]),
    ],
)
def test_a_lone_number_under_noise_parameters_is_the_spread(noise, cells, decay, tmp_path):
    problem = decay("time,y,sd\n1,2,0.1\n2,1,0.3\n", observables={"y": {"formula": "x", "noise": noise}})
    for to in VERSIONS:
        table = check_whole(problem, to, tmp_path / to).path.with_name("spec_measurements.tsv")
        assert [line.split("\t")[-1] for line in table.read_text().splitlines()[1:]] == cells


@pytest.mark.parametrize(
    ("prior", "targets"),
    [
        ("halfnormal(2)", WHOLE),
        ("loglaplace(0, 2)", WHOLE),
        ("gamma(2, 3)", ["petab", "dynspec"]),
        ("halfcauchy(2)", ["petab", "dynspec"]),
        ("beta(2, 3)", ["dynspec"]),
    ],
)
def test_a_prior_is_kept_or_refused(prior, targets, decay, tmp_path):
    problem = decay(parameters={"k": {"value": 0.5, "prior": prior}})
    for to in WHOLE:
        if to in targets:
            check_whole(problem, to, tmp_path / to)
        else:
            assert f"{prior.partition('(')[0]} prior of 'k" in refusal(problem, to, tmp_path / to)


@pytest.mark.parametrize(
    ("to", "written"),
    [
        ("petab", {"prior": "normal(-1, 0.5)", "prior_of": "log10"}),
        ("petab1", {"prior": "loguniform(0.1, 10)"}),
    ],
)
def test_a_prior_on_another_scale_is_the_same_distribution(to, written, decay, tmp_path):
    problem = decay(parameters={"k": {"bounds": [0.1, 10], **written}})
    exported = problem.export(to, tmp_path / "out")
    assert "another optimum: k" in exported.notes[0]
    priors = (
        next(iter(each.symbolic.estimated.values())).prior for each in (problem, dynspec.load(exported.path))
    )
    expected, found = (each.quantiles(np.array([0.1, 0.5, 0.8]), 0.1, 10) for each in priors)
    assert found == pytest.approx(expected)


@pytest.mark.parametrize("to", VERSIONS)
def test_petab_refuses_everything_at_once(to, decay, tmp_path):
    problem = decay(
        "time,y,split\n1,2,train\n2,<1,test\n",
        observables={"y": {"formula": "x", "noise": "student(1, 4)"}},
        parameters={"k": {"prior": "beta(2, 2)"}},
    )
    message = refusal(problem, to, tmp_path / "out")
    for cause in ("student noise of 'y'", "censored values of y", "'split'", "beta prior of 'k"):
        assert cause in message
    back = dynspec.load(check_whole(problem, "dynspec", tmp_path / "spec").path).symbolic.measurements
    assert (back.censoring.tolist(), back.labels["split"].tolist()) == ([0, -1], ["train", "test"])


def test_sbml_refuses_by_name(decay, tmp_path):
    out = tmp_path / "m.xml"
    problem = decay(
        "experiment,time,y\na,1,2\n",
        model={
            "states": {"x": 3},
            "odes": {"x": "-k * x"},
            "events": {"e": {"when": "time >= 2", "set": {"x": "2*x"}}},
        },
        experiments={
            "a": {"equilibrate": True},
            "b": {"start": 1},
            "c": {"schedule": [{"at": 2, "add": {"x": 1}}]},
        },
    )
    assert "--experiment (a, b, c)" in refusal(problem, "sbml", out)
    assert "pre-equilibration of 'a'" in refusal(problem, "sbml", out, experiment="a")
    assert "event 'e' of the same instant" in refusal(problem, "sbml", out, experiment="c")
    assert "no experiment 'd'" in refusal(problem, "sbml", out, experiment="d")
    assert "function 'erf'" in refusal(decay(model={"states": {"x": "erf(k)"}}), "sbml", out)
    assert "not a name for a petab file" in refusal(problem, "petab", out)


def test_a_spec_keeps_its_tasks_seed_and_solver(decay, tmp_path):
    problem = decay(tasks=[{"fit": {"starts": 3}}], seed=7, solver={"rtol": 1e-9})
    back = dynspec.load(problem.export("dynspec", tmp_path / "out").path)
    assert [task.plain() for task in back.study.tasks] == [{"fit": {"starts": "3"}}]
    assert (back.study.seed, back.symbolic.solver.rtol) == (7, 1e-9)


def test_nothing_is_overwritten_unasked_or_left_half_written(decay, tmp_path, monkeypatch):
    problem, out = decay(), tmp_path / "out"
    out.mkdir()
    (out / "p_parameters.tsv").write_text("mine")
    with pytest.raises(dynspec.SpecError, match=r"would overwrite .*p_parameters\.tsv"):
        problem.export("petab", out / "p.yaml")
    rename = Path.rename

    def fail_last(source, target):
        if target.suffix == ".xml":
            raise OSError(28, "No space left on device")
        return rename(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", fail_last)
        with pytest.raises(dynspec.SpecError, match="No space"):
            problem.export("petab", out / "p.yaml", overwrite=True)
        assert "No space" in refusal(problem, "petab", tmp_path / "new")
    assert {each.name: each.read_text() for each in out.iterdir()} == {"p_parameters.tsv": "mine"}
    assert set(problem.export("petab", out / "p.yaml", overwrite=True).files) == set(out.iterdir())


def test_a_name_cannot_leave_the_folder(decay, tmp_path):
    exported = decay(name="../../up: <b>").export("petab", tmp_path / "out")
    assert {path.parent for path in exported.files} == {tmp_path / "out"}
    assert dynspec.load(exported.path).symbolic.estimated.keys() == {"k"}


def test_command_line(decay, write, tmp_path, capsys):
    out = tmp_path / "m.xml"
    command = ["export", str(decay().study.path), "--to", "sbml", "--out", str(out)]
    assert main([*command, "--at", str(write("k: 0.25", "best.yaml"))]) == 0
    printed = capsys.readouterr()
    assert printed.out == f"{out}\n" and "nominal values" in printed.err
    assert dynspec.load(out).symbolic.parameters["k"].value == 0.25
    assert main(command) == 2
    assert main([*command, "--overwrite"]) == 0


@pytest.fixture
def awkward_document(decay, tmp_path):
    label = r"\input{secret} 50% #1 $&^~_ 漢"
    problem = decay(
        "time,y\n1,2\n",
        name=label,
        model={
            "states": {"x": 3, "β_max_é": 0},
            "reactions": {label: {"equation": "2 x ->", "rate": "k * x^2 / (1e-7 + abs(x))"}},
            "odes": {"β_max_é": "piecewise(floor(x)^k^2, time > 1 and not x < 1, sqrt(k))"},
            "events": {label: {"when": "x < 1", "set": {"x": 2}, "delay": 1}},
        },
        experiments={label: {"schedule": [{"at": 1, "add": {"x": 1}, "measured": "after"}]}},
    )
    return problem.export("latex", tmp_path / "m.tex").path


def test_names_stay_text_in_latex(awkward_document):
    text = awkward_document.read_text()
    assert r"\frac{\mathrm{d}x}{\mathrm{d}t} = -\frac{2 \cdot k \cdot {x}^{2}}{" in text
    assert r"\input" not in text and r"50\% \#1 \$\&" in text and text.isascii()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles(awkward_document):
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-draftmode", awkward_document.name]
    done = subprocess.run(command, cwd=awkward_document.parent, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    "sample",
    [
        ["petab-suite", "v1-0003", "v1-0018", "v2-0016", "v2-0023"],
        ["petab-benchmarks", "Boehm"],
        ["sbml-suite", "0000", "0094"],
    ],
)
def test_a_sample_of_the_corpora(sample, corpora):
    pytest.importorskip("roadrunner")
    assert exports.main(sample) == 0


@pytest.mark.parametrize("start", [1900, -3])
def test_sbml_counts_time_from_a_start_other_than_zero(decay, tmp_path, start):
    event = {"when": f"time >= {start + 3}", "set": {"x": "x + 10"}}
    problem = decay(
        f"time,y\n{start + 1},2\n",
        model={"start": start, "states": {"x": "time"}, "odes": {"x": "time"}, "events": {"e": event}},
        experiments={"dosed": {"schedule": [{"at": start + 2, "add": {"x": 100}}]}},
    )
    exported = problem.export("sbml", tmp_path / "late.xml")
    assert any(f"the start, which is time {start}" in note for note in exported.notes)
    checks.check_valid_sbml(exported.path)
    exact = start + start * TIMES + TIMES**2 / 2 + 100 * (TIMES > 2) + 10 * (TIMES > 3)
    assert checks.roadrunner_trajectories(exported.path, TIMES, ["y"])[:, 0] == pytest.approx(exact, rel=1e-8)
    checks.check_same_trajectories(problem, exported, TIMES, ["x"], "dosed")
