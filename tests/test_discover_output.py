"""What a reader of `discover` and `cells` is told and shown."""

import re

import numpy as np
import pandas
import pytest
from scipy.special import lambertw

import dynspec
from dynspec.formats.formula import Scope, parse
from dynspec.formats.values import read_values
from dynspec.methods.discover.candidate import Candidate
from dynspec.methods.shared.library import Term
from dynspec.problem import Parameter
from dynspec.runs.tasks import load_with_tasks
from tests.tasks import do

TIMES = np.linspace(0, 4, 30)


def decay(start, seed, **labels):
    x = start * np.exp(-0.5 * TIMES) + 0.02 * np.random.default_rng(seed).standard_normal(len(TIMES))
    return pandas.DataFrame({"time": TIMES, "x": x, "x_sd": 0.02, **labels})


@pytest.fixture
def outcome(write):
    frames = [decay(2, 0, experiment="a", split="train"), decay(3, 1, experiment="b", split="test")]
    write(pandas.concat(frames).to_csv(index=False), "data.csv")
    spec = "model: {odes: {x: -k*x + unknown}}\nparameters: {k: {bounds: [0.01, 10]}}\ndata: data.csv"
    return do("discover", write(spec), library={"polynomial": [2, 3]})


def test_the_answer_gives_the_known_terms_estimates_and_names_its_measures(outcome):
    answer = "\n".join(outcome.answer)
    value, error = map(float, re.search(r"k = ([\d.]+) ± (\d\.\d+)", answer).groups())
    assert value == pytest.approx(0.5, abs=3 * error) and error < 0.01
    assert re.search(r"root mean square error of 0\.0\d+ for 'b'", answer)
    assert outcome.choices["noise"] == "the data's sds for x"


def test_the_figures_show_stated_sds_and_the_range_of_rivals(outcome):
    (bars,) = outcome.plots["fit"].draw().axes[0].collections
    assert [high - low for (_, low), (_, high) in bars.get_segments()] == pytest.approx([0.04] * len(TIMES))
    panel = outcome.plots["evidence"].draw().axes[0]
    assert {2, 6} < set(panel.get_yticks()) and panel.get_ylim()[1] < 1e3


@pytest.mark.parametrize(("value", "shown"), [(2.01503, "2.015"), (3e-7, "3e-07"), (-2.0, "(-2)")])
def test_a_hill_term_shows_its_half_saturation_constant(value, shown):
    term = Term(parse("x^2/(K^2 + x^2)", Scope()), {"K": Parameter(1.0)})
    assert Candidate({"x": {term: 3.0}}, {"K": value}).sum_text("x") == f"3*x^2/({shown}^2 + x^2)"


def test_cells_says_why_cells_are_left_out_and_that_nothing_is_held_out(write, tmp_path):
    rows = [f"{'AB'[i > 14]},{i / 29}" for i in range(30)] + ["doublet,0.5", "doublet,0.6", "A,"]
    write("\n".join(["state,pseudotime", *rows]), "cells.csv")
    spec = write(
        "model: {states: {A: 1, B: 0}, odes: {A: -A, B: A}}\n"
        "data: {file: cells.csv, cells: {bins: 2, without: doublet, test_from: 9}}\ntasks: [cells]"
    )
    task = dynspec.run(spec, out=tmp_path / "out", workers=1)["cells"]
    assert "2 had no state or a label under 'without', 1 had no pseudotime" in task["answer"][1]
    assert task["doubts"] == ["No bin is held out by 'test_from: 9', as the last one is at time 0.75."]
    assert list(task.tables["proportions"])[-4:] == ["A", "B", "A_sd", "B_sd"]


LATE = """
model: {odes: {glucose: unknown}}
data: data.csv
tasks: [discover: {library: [{polynomial: 1}, {terms: "glucose/(K + glucose)"}]}]
"""


@pytest.fixture(scope="module")
def late(tmp_path_factory):
    """A run on saturated uptake, in two experiments that start at 2 and 3.5."""
    folder, generator, frames = tmp_path_factory.mktemp("late"), np.random.default_rng(0), []
    for name, start, first in (("low", 2, 3), ("high", 3.5, 7)):
        exact = lambertw(first * np.exp(first - 2 * TIMES)).real
        values = generator.normal(exact, 0.02)
        frames.append(pandas.DataFrame({"experiment": name, "time": start + TIMES, "glucose": values}))
    pandas.concat(frames).to_csv(folder / "data.csv", index=False)
    (folder / "spec.yaml").write_text(LATE)
    return dynspec.run(folder / "spec.yaml", out=folder / "run", workers=1)


@pytest.fixture
def discovered(late):
    return late.path / "tasks/discover/discovered.yaml"


def test_the_report_gives_the_starts_that_discovery_uses(late):
    page = late.report.read_text()
    assert "at time 3.5" in page and "at time 0" not in page


def test_the_discovered_parameters_are_named_and_come_first(late, discovered):
    assert late["discover"].tables["terms"]["parameter"].tolist() == ["k1_glucose"]
    parameters = dynspec.load(discovered).symbolic.estimated
    assert list(parameters)[:2] == ["k1_glucose", "K_glucose"]
    assert len(str(parameters["glucose_0_high"].upper)) <= 4
    assert "glucose/(K + glucose) in" in (late.path / "tasks/discover/evidence.svg").read_text()


def test_one_experiment_is_exported_without_the_others_parameters(discovered, tmp_path):
    exported = dynspec.load(discovered).export("dynspec", tmp_path / "low.yaml", experiment="low")
    names = dynspec.load(exported.path).objective().names
    assert set(names) == {"k1_glucose", "K_glucose", "glucose_0_low", "sd_glucose"}


def test_latex_has_no_placeholders_or_long_numbers(discovered, tmp_path):
    text = dynspec.load(discovered).export("latex", tmp_path / "model.tex").path.read_text()
    assert r"\mathrm{d}\,\mathrm{glucose}" in text
    assert not re.search(r"\} = 0\$|[1-9]\d{6}", text)


def test_values_are_read_from_a_posteriors_medians(discovered, write):
    table = write("parameter,mean,sd,q05,q50,q95\nK_glucose,1.5,1,0.5,1.25,3", "posterior.csv")
    assert read_values(table, dynspec.load(discovered).symbolic) == {"K_glucose": 1.25}


def test_a_new_experiment_may_set_the_states_whose_initial_values_were_estimated(discovered):
    def simulated(value):
        new = {"new": {"set": {"glucose": value}}}
        return do("simulate", discovered, times=[2], variables=["glucose"], experiments=new)

    assert next(iter(simulated("5").tables.values()))["glucose"].tolist() == [5]
    with pytest.raises(dynspec.SpecError, match="needs a value for glucose_0"):
        simulated("2 * glucose")


def test_too_early_times_are_told_the_latest_start(discovered):
    with pytest.raises(dynspec.SpecError, match=r"from 3\.5 on"):
        load_with_tasks(discovered, {"tasks": [{"simulate": {"times": "0:9:10"}}]})
