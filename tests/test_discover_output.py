"""What a reader of `discover` and `cells` is told and shown."""

import re

import numpy as np
import pandas
import pytest

import dynspec
from dynspec.formats.formula import Scope, parse
from dynspec.methods.discover.candidate import Candidate
from dynspec.methods.shared.library import Term
from dynspec.problem import Parameter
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
