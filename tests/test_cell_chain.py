import json
import re
from types import SimpleNamespace

import numpy as np
import pandas
import pytest
from scipy import stats

import dynspec
from conformance.cell_populations import small
from dynspec.methods.cell_chain import clusters, findings, fitting, genes, ordering
from dynspec.methods.cell_chain.transfer import LearnedPosterior, Mixture
from dynspec.methods.sample.posterior import Posterior
from dynspec.runs.tasks import load_with_tasks
from tests.tasks import do

QUICK = {"chains": 2, "warmup": 60, "draws": 150, "min_ess": 20, "max_rhat": 1.2, "starts": 0}
LINE = """
model: {states: {x: 0}, odes: {x: slope}}
parameters: {slope: {prior: "normal(0, 2)"}}
observables: {x: {formula: x, noise: "normal(1)"}}
data: {file: traces.csv, traces: true}
"""
TIMES = np.arange(4.0)


def line(write, cells, spec=LINE):
    write(pandas.DataFrame(cells, pandas.Index(TIMES, name="time")).to_csv(), "traces.csv")
    return write(spec)


def conjugate(values, mean, variance):
    precision = 1 / variance + TIMES @ TIMES
    return (mean / variance + TIMES @ values) / precision, 1 / precision


def measured(write, table, traces):
    write(table, "traces.csv")
    rows = dynspec.load(write(LINE.replace("traces: true", f"traces: {traces}"))).symbolic.measurements
    return sorted(zip(rows.labels["cell"], rows.time.tolist(), rows.value.tolist(), strict=True))


def test_a_column_per_cell_equals_a_cell_column(write):
    expected = [("a", 0, 1), ("a", 1, 2.5), ("b", 0, 3)]
    assert measured(write, "time,a,b\n0,1,3\n1,2.5,\n", "true") == expected
    assert measured(write, "Traces\n\nTime;a;b\n0;1;3\n1;2,5;NA\n", "{observable: X}") == expected
    assert measured(write, "cell,time,x\nb,0,3\na,1,2.5\na,0,1\n", "true") == expected


def test_traces_are_smoothed_then_cropped_then_thinned(write):
    frame = pandas.DataFrame(np.random.default_rng(0).random((30, 2)), np.arange(-5, 25), ["a", "b"])
    settings = "{smooth: 4, crop: [0, 20], thin: {every: 5, after: 3}}"
    found = measured(write, frame.to_csv(index_label="time"), settings)
    expected = frame.rolling(5, center=True).mean().loc[[0, 1, 2, 3, 8, 13, 18]]
    assert [time for _, time, _ in found] == [*expected.index] * 2
    assert [value for *_, value in found] == pytest.approx(expected.to_numpy().T.ravel())


@pytest.mark.parametrize("transfer", ["population", "thesis", "none"])
def test_the_second_posterior_matches_its_closed_form(write, transfer):
    cells = {"a": 1.5 * TIMES, "b": 0.5 * TIMES}
    mean, variance = conjugate(cells["a"], 0, 4)
    prior = {
        "population": (mean / 2, (4 + variance) / 2 + mean**2 / 4),
        "thesis": (mean, 1.5**2 * variance),
        "none": (0, 4),
    }[transfer]
    options = QUICK | {"draws": 1500, "order": "given", "transfer": transfer}
    second = do("cell_chain", line(write, cells), **options).state.cells[1]
    mean, variance = conjugate(cells["b"], *prior)
    assert (second.prior.mean[0], second.prior.variance[0]) == pytest.approx(prior, rel=0.15, abs=0.01)
    assert second.marginals("mean") == pytest.approx(mean, abs=0.04)
    assert second.marginals("sd") == pytest.approx(variance**0.5, rel=0.1)


@pytest.mark.parametrize("bounds", ["[1, 7]", "[2, .inf]", "[-.inf, 3]", "[-.inf, .inf]"])
def test_a_learned_prior_is_normal_in_z_whatever_the_bounds(write, bounds):
    spec = line(write, {"a": TIMES}, LINE.replace('2)"', f'2)", bounds: {bounds}'))
    mixture = Mixture(np.array([0.4]), np.array([0.25]))
    learned = LearnedPosterior(Posterior(dynspec.load(spec).symbolic), mixture, np.array([True]))
    assert learned.prior(np.array([1.4])) - learned.prior(np.array([0.4])) == pytest.approx(-2)
    assert learned.to_z(learned.prior_quantiles(stats.norm.cdf([1.0])))[0] == pytest.approx(0.9)


def test_the_default_does_not_depend_on_units(write):
    found = []
    for unit in (1, 1e-6):
        spec = LINE.replace("x: slope", f"x: slope / {unit}").replace("(0, 2)", f"(0, {2 * unit})")
        path = line(write, {"a": TIMES, "b": 2 * TIMES, "c": TIMES + 1}, spec)
        last = do("cell_chain", path, **QUICK | {"draws": 600}).state.cells[-1]
        found.append(np.array([last.prior.mean[0], last.prior.variance[0] ** 0.5]) / unit)
    assert found[1] == pytest.approx(found[0], abs=0.05)


def test_a_cell_unlike_the_others_gets_the_specs_prior(write, monkeypatch):
    monkeypatch.setattr(fitting, "SURPRISE", 1.5)
    outcome = do(
        "cell_chain", line(write, {"a": TIMES, "b": TIMES, "odd": -4 * TIMES}), order="given", **QUICK
    )
    assert outcome.state.cells[2].prior.variance[0] == pytest.approx(4, rel=0.01)
    assert "1 cell (odd) unlike" in outcome.choices["priors"]


def test_a_cell_with_two_modes_is_skipped_early_and_says_where_they_are(write):
    spec = line(write, {"a": 9 * TIMES}, LINE.replace("x: slope", "x: slope^2"))
    (cell,) = do("cell_chain", spec, **QUICK | {"starts": 5}).fields["cells"].values()
    assert cell["skipped"] and cell["tries"] == 2
    ends = re.search(r"separate modes, near (\S+) and (\S+)\. ", cell["faults"][0]).groups()
    assert [*map(float, ends)] == pytest.approx([-3, 3], abs=0.05)


def test_a_cell_that_the_prior_rules_out_is_named(write):
    spec = line(write, {"a": TIMES, "steep": 9 * TIMES}, LINE.replace("normal(0, 2)", "normal(1, 0.01)"))
    doubts = do("cell_chain", spec, order="given", transfer="none", **QUICK).doubts
    assert any("flat line: 1 cell (steep)" in doubt for doubt in doubts)


def test_the_learned_prior_finds_the_spread_of_weakly_measured_cells():
    """Each of 200 columns is a population with sd 0.2, measured with sd 0.3, and sampled with an ESS of 100."""
    generator, mixture = np.random.default_rng(0), Mixture(np.zeros(200), np.full(200, 0.25))
    for values in generator.normal(0.3, np.hypot(0.2, 0.3), (1000, 200)):
        variance = 1 / (1 / mixture.variance + 1 / 0.09)
        mean = variance * (mixture.mean / mixture.variance + values / 0.09)
        mixture = mixture.joined_by(mean, variance * generator.chisquare(100, 200) / 100)
    assert mixture.mean.mean() == pytest.approx(0.3, abs=0.01)
    assert np.sqrt(mixture.variance).mean() == pytest.approx(0.2, rel=0.04)


def test_bad_cells_are_reported_and_end_nothing(write):
    nan = np.nan
    cells = {
        "a": 5 + TIMES,
        "flat": TIMES * 0 + 2,
        "empty": TIMES * nan,
        "low": TIMES / 9,
        "late": [nan, 2, 3, 4],
    }
    cells |= {"unsolved": 50 + TIMES, "gappy": [1, 2, nan, 4], "b": 2 + TIMES}
    spec = line(write, cells, LINE.replace("x: slope", "x: slope + 1e-9 * sqrt(40 - x)"))
    outcome = do("cell_chain", spec, order="given", initial="x", responders="1", **QUICK)
    found = outcome.fields["cells"]
    assert outcome.fields["left_out"] == {
        "empty": "no values",
        "flat": "a flat trace",
        "low": "a peak below 1",
        "late": "no value of 'x' at the start",
    }
    assert [(name, cell["skipped"]) for name, cell in found.items()] == [
        ("a", False), ("unsolved", True), ("gappy", False), ("b", False),
    ]  # fmt: skip
    assert found["unsolved"]["tries"] == 3 and not found["unsolved"]["converged"]
    assert found["a"]["posterior"]["slope"]["mean"] == pytest.approx(1, abs=0.15)  # from its own start, 5
    assert "1 cell (unsolved)" in outcome.doubts[0] and "gaps: 1 cell (gappy)" in outcome.doubts[-1]


def test_an_unconverged_cell_passes_nothing_on_unless_asked(write):
    spec, options = line(write, {"a": TIMES, "b": TIMES}), QUICK | {"min_ess": 1e5, "tries": 2, "draws": 30}
    strict, lenient = (do("cell_chain", spec, accept=each, **options) for each in ("converged", "thesis"))
    assert [(c["converged"], c["skipped"], c["tries"]) for c in strict.fields["cells"].values()] == [
        (0, 1, 2)
    ] * 2
    assert [(c["converged"], c["skipped"], c["tries"]) for c in lenient.fields["cells"].values()] == [
        (0, 0, 1)
    ] * 2


def test_the_walk_visits_each_part_of_a_graph_in_turn():
    points = np.array([[0], [101], [2], [50], [1], [100], [51]], float)
    assert ordering.walk(points, 1, 0) == ([0, 4, 2, 3, 6, 5, 1], 3)
    assert ordering.walk(points[:1], 10, 0) == ([0], 1)


def test_similar_traces_follow_each_other(write):
    cells = {f"c{slope}": slope * TIMES for slope in (1, -3, 1.1, -3.1, 1.2, -3.2)}
    order = do("cell_chain", line(write, cells), order="traces", neighbours=2, **QUICK).fields["cells"]
    assert np.count_nonzero(np.diff(["-" in name for name in order])) == 1


@pytest.mark.parametrize("count", [1, 2, 4])
def test_clusters_are_counted(count):
    generator = np.random.default_rng(count)
    truth = np.arange(80) % count
    labels = clusters.cluster(generator.normal(9 * np.eye(4)[truth], [1, 1, 1, 0.3]), None, generator)
    assert len(set(labels)) == len(set(zip(labels, truth, strict=True))) == count


def test_two_types_that_differ_in_one_parameter_are_found_among_few_cells():
    generator, truth = np.random.default_rng(0), np.arange(31) % 2
    points = generator.normal(np.outer(truth, [0, 7, 0, 0, 0]))
    assert clusters.cluster(points / points.std(axis=0), None, generator).tolist() == (truth + 1).tolist()
    points[:, 1] *= 0.5 / points[:, 1].std()  # the data say little about it
    assert set(clusters.cluster(points, None, generator)) == {1}


@pytest.mark.parametrize("shape", ["uniform", "lognormal", "standard_cauchy"])
def test_no_gap_is_found_in_a_parameter_with_one_mode(shape):
    generator = np.random.default_rng(0)
    assert clusters._above_a_gap(getattr(generator, shape)(size=(200, 3)), generator) is None


def test_the_answer_names_genes_of_each_parameter():
    pairs = [*((f"Rec{i}", "a") for i in range(6)), ("Dusp1", "b")]
    links = [SimpleNamespace(gene=gene, parameter=name, correlation=0.9) for gene, name in pairs]
    result = SimpleNamespace(cells={}, left_out={}, markers={}, links=links, prediction_errors={})
    answer = list(findings.answer(result, SimpleNamespace(tables={"links": None}), None))
    assert answer[-1] == "Genes that go with 'b': Dusp1 (r = 0.90)."


def test_names_that_all_but_match_are_paired(write):
    write("cell,G\na,1\nC_03,2\nAAAC-1,3\nother,4", "g.csv")
    options = QUICK | {"expression": "g.csv", "max_cells": 1, "predict": 0}
    cells = dict.fromkeys(["a", "c03", "AAAC", "d"], TIMES)
    spec = line(write, cells, f"{LINE}tasks: [cell_chain: {options}]")
    doubts = dynspec.run(spec, out=spec.parent / "run", workers=1)["cell_chain"]["doubts"]
    assert any(doubt.endswith("rename them: c03 and C_03, AAAC and AAAC-1.") for doubt in doubts)


def test_links_are_corrected_and_their_lines_robust():
    generator = np.random.default_rng(0)
    expression = generator.normal(size=(200, 50))
    values = np.column_stack(
        [2 * expression[:, 7] + generator.normal(0, 0.1, 200), generator.normal(size=200)]
    )
    values[np.argsort(expression[:, 7])[-10:], 0] = -4
    table = genes.links(expression, np.arange(50), values, ["k", "other"], 1)
    assert table[table["significant"]][["gene", "parameter"]].to_numpy().tolist() == [["7", "k"]]
    assert table["slope"][0] == pytest.approx(2, abs=0.05)
    assert genes.holm(np.array([0.04, 0.01, 0.03])) == pytest.approx([0.06, 0.03, 0.06])


@pytest.mark.parametrize(
    ("options", "expression", "words"),
    [
        ("expression: g.csv", "cell,G\nx,1\ny,2", "the traces have a, b, and 'g.csv' has x, y"),
        ("expression: g.csv", "cell,G\na,1\na,2", "more than once: a"),
        ("expression: absent.csv", "", "absent.csv"),
        ("order: expression", "", "no expression to order"),
        ("initial: y", "", "'y' is not a state"),
        ("keep_priors: slop", "", "Did you mean 'slope'"),
        ("focal: z", "", "no cell 'z'"),
    ],
)
def test_mistakes_are_found_on_loading(write, options, expression, words):
    write(expression, "g.csv")
    with pytest.raises(dynspec.SpecError, match=words):
        load_with_tasks(line(write, {"a": TIMES, "b": TIMES}, f"{LINE}tasks: [cell_chain: {{{options}}}]"))


def test_a_run_is_extended_from_its_checkpoints(tmp_path, monkeypatch):
    small(tmp_path, 24, 3)
    counts = pandas.read_csv(tmp_path / "genes.csv", index_col=0)
    counts.rename(index={"cell1": "stray"}).to_csv(tmp_path / "genes.csv")
    spec, sampled, sample = tmp_path / "spec.yaml", [], fitting._described
    text = spec.read_text()
    monkeypatch.setattr(fitting, "_described", lambda *given: sampled.append(1) or sample(*given))

    def run(count):
        options = QUICK | {"expression": "genes.csv", "side_by_side": 2, "max_cells": count}
        spec.write_text(f"{text}tasks: [cell_chain: {options}]")
        dynspec.run(spec, out=tmp_path / "run", workers=1, resume=True)
        return json.loads((tmp_path / "run/result.json").read_text())["tasks"][0]

    first, whole, folder = run(2), run(20), tmp_path / "run/tasks/cell_chain"
    assert len(sampled) == 20 and [cell["chain"] for cell in whole["cells"].values()] == [1] * 10 + [2] * 10
    assert all(
        whole["cells"][name]["posterior"] == cell["posterior"] for name, cell in first["cells"].items()
    )
    assert pandas.read_csv(folder / "unmatched.csv")["cell"].tolist() == ["cell1", "stray"]
    assert whole["prediction_errors"]["similar"] < whole["prediction_errors"]["nominal"]
    assert np.load(folder / "draws.npz")["values"].shape == (20, 200, 4)
    assert len(whole["figures"]) == 8
