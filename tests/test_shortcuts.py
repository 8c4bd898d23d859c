"""What is done by hand for speed, against the library or the plain way that it replaces."""

import io
import math
import sys
from pathlib import Path

import numpy as np
import pandas
import pytest
from scipy import stats

import dynspec
from dynspec.cli.new import files_of
from dynspec.methods.predict import approximation
from dynspec.methods.predict.blocks import blocks
from dynspec.methods.shared.importing import postponed
from dynspec.problem.priors import Prior
from dynspec.runs.tables import table_csv
from dynspec.runs.tasks import load_with_tasks

SPECS = Path(__file__).parent.parent / "specs"
NETWORK = """
model:
  network: {A: {}, B: {activators: A}, C: {inhibitors: B}}
parameters: {%s}
experiments: {rest: {}, pushed: {stimulate: A, set: {%s}}}
data: cells.csv
"""


def test_csv_is_what_pandas_writes():
    frame = pandas.DataFrame(
        {
            "a,b": [1.0, -0.0, math.nan, math.inf, -2.5, 1 / 3],
            "count": range(-2, 4),
            "flag": [True, False] * 3,
            "text": ["x", 'say "é"', None, "", "two\nlines", "x"],
            "mixed": [1, True, 1.0, None, "z", -1],
        }
    )
    for each in (frame, frame[["a,b"]], frame[["text"]], frame[:0]):
        expected = each.to_csv(index=False, lineterminator="\r\n")
        assert table_csv(each, "")[1].decode("utf-8-sig") == expected


def test_csv_keeps_every_digit_across_blocks(monkeypatch):
    monkeypatch.setattr("dynspec.runs.tables._BLOCK_CELLS", 1)
    values = np.random.default_rng(0).integers(-(2**63), 2**63, (2500, 2)).view(float)
    values[:600, 0] = 10.0 ** np.arange(-300, 300)
    values[np.isnan(values)] = 0
    content = table_csv(pandas.DataFrame(values), "")[1]
    assert np.array_equal(np.loadtxt(io.BytesIO(content), delimiter=",", skiprows=1), values)


@pytest.mark.parametrize(
    ("prior", "reference"),
    [
        (Prior("normal", (1, 2)), stats.norm(1, 2)),
        (Prior("lognormal", (0, 1)), stats.lognorm(1)),
        (Prior("halfnormal", (2,)), stats.halfnorm(scale=2)),
        (Prior("halfcauchy", (3,)), stats.halfcauchy(scale=3)),
        (Prior("laplace", (4, 0.5)), stats.laplace(4, 0.5)),
        (Prior("exponential", (4,)), stats.expon(scale=4)),
    ],
    ids=lambda each: getattr(each, "name", ""),
)
def test_far_tails_of_priors_are_scipys(prior, reference):
    low, high = reference.ppf(1e-30), reference.isf(1e-30)
    assert prior.mass(-math.inf, low) == pytest.approx(reference.cdf(low), rel=1e-9, abs=0)
    assert prior.mass(high, math.inf) == pytest.approx(1e-30, rel=1e-9, abs=0)
    assert prior.quantiles(0.5, high, math.inf) == pytest.approx(reference.isf(5e-31))
    assert prior.quantiles(np.array([0.0, 1.0]), *prior.support).tolist() == list(prior.support)


def test_the_t_distribution_is_scipys():
    points, reference = (
        approximation._draw_t(2000, 3, np.random.default_rng(0)),
        stats.multivariate_t([0] * 3, df=4),
    )
    assert np.ptp(approximation._log_t(points) - reference.logpdf(points)) < 1e-10
    assert stats.kstest((points**2).mean(axis=1), stats.f(3, 4).cdf).pvalue > 0.01


@pytest.mark.parametrize(
    ("parameters", "changes", "count"),
    [("", "", 3), ("C_c: B_c", "", 2), ("C_c: 2", "C_c: 2 * A_c", 2), ("C_c: B_c, A_c: C_c", "", 1)],
)
def test_the_blocks_of_a_network_share_out_its_likelihood(tmp_path, parameters, changes, count):
    cells = pandas.DataFrame(np.random.default_rng(0).gamma(9, size=(20, 3)), columns=[*"ABC"])
    cells.assign(experiment=["rest", "pushed"] * 10).to_csv(tmp_path / "cells.csv", index=False)
    (tmp_path / "spec.yaml").write_text(NETWORK % (parameters, changes))
    whole = dynspec.load(tmp_path / "spec.yaml")
    parts, values = blocks(whole.symbolic), {n: 1.3 * p.nominal for n, p in whole.symbolic.estimated.items()}
    assert len(parts) == count and sorted(name for each in parts for name in each.estimated) == sorted(values)
    expected, total = whole.evaluate(values)["nllh"], 0.0
    for whole.symbolic in parts:
        total += whole.evaluate({name: values[name] for name in whole.symbolic.estimated})["nllh"]
    assert total == pytest.approx(expected)


def test_a_simulation_is_not_overwritten_by_the_next():
    problem = dynspec.load(SPECS / "influenza.yaml")
    first = problem.simulate([1, 5], ["S", "I"], {"beta": 2})
    kept = first.copy()
    assert not problem.simulate([1, 5], ["S", "I"], {"beta": 1}).equals(kept)
    assert first.equals(kept) and problem.simulate([1, 5], ["S", "I"], {"beta": 2}).equals(kept)


def test_a_postponed_module_loads_when_it_is_used(monkeypatch):
    monkeypatch.delitem(sys.modules, "colorsys", raising=False)
    with postponed("colorsys", ONE_THIRD=None):
        import colorsys

        assert colorsys.ONE_THIRD is None
    assert "colorsys" not in sys.modules
    assert colorsys.ONE_THIRD == 1 / 3 and sys.modules["colorsys"] is not colorsys


@pytest.mark.parametrize("template", sorted(SPECS.glob("*.yaml")), ids=lambda path: path.stem)
def test_new_finds_the_files_that_loading_reads(template):
    assert set(files_of(template)) == set(load_with_tasks(template)[0].files)
