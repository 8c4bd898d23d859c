"""Studies of a drug: troughs, pre-dose samples, and the sheets that they come in. All data are synthetic."""

import numpy as np
import pytest
from prepared_tasks import doubts, perform, refusal

import dynspec
from dynspec.runs.report.model import describe

BOLUS = """
    model: {states: {gut: 0, x: 0}, odes: {gut: -gut, x: gut - k * x}}
    parameters: {k: {value: 0.1, bounds: [0.01, 1]}}
    observables: {conc: {formula: x / 2, noise: normal(0.1)}}
    experiments: {a: {schedule: [%s]}}
    data: data.csv
    """
DOSES = "{at: 0, every: 12, count: 3, add: {x: 10}%s}"
SAMPLED = np.array([0, 1, 12, 24, 36])


def concentration(k, is_given):
    since = SAMPLED[:, None] - [0, 12, 24]
    return (5 * np.exp(-k * since) * is_given(since, 0)).sum(axis=1)


@pytest.fixture
def bolus(write):
    write("time,conc\n" + "".join(f"{time},1\n" for time in SAMPLED), "data.csv")
    return lambda schedule: write(BOLUS % schedule)


def mistakes(path, overrides=None):
    with pytest.raises(dynspec.SpecError) as raised:
        dynspec.load(path, overrides)
    return raised.value.mistakes


def test_a_sample_at_the_time_of_a_bolus_is_not_guessed_at(bolus):
    (mistake,) = mistakes(bolus(DOSES % ""))
    assert mistake.message.endswith("jump: 0, 12, 24") and "'measured: before'" in mistake.remedy


@pytest.mark.parametrize("schedule", ["{at: 12, add: {gut: 10}}", "{at: 13, add: {x: 10}}"])
def test_a_dose_that_makes_no_sample_jump_needs_no_side(bolus, schedule):
    assert len(dynspec.load(bolus(schedule)).symbolic.measurements) == len(SAMPLED)


@pytest.mark.parametrize(("side", "is_given"), [("before", np.greater), ("after", np.greater_equal)])
def test_each_side_of_a_dose_has_its_closed_form_also_once_exported(bolus, tmp_path, side, is_given):
    def chi2(k):
        return np.sum((concentration(k, is_given) - 1) ** 2) / 0.01

    problem = dynspec.load(bolus(DOSES % f", measured: {side}"))
    found = problem.evaluate(gradient=True)
    assert found["chi2"] == pytest.approx(chi2(0.1), rel=1e-5)
    assert found["gradient"]["k"] == pytest.approx((chi2(0.100001) - chi2(0.099999)) / 4e-6, rel=1e-4)
    for to, name in (("dynspec", "again.yaml"), ("petab", "petab")):
        again = dynspec.load(problem.export(to, tmp_path / "out" / name).path)
        assert again.evaluate()["chi2"] == pytest.approx(chi2(0.1), rel=1e-5)


def test_changes_at_the_time_of_a_trough_keep_their_order(bolus):
    problem = dynspec.load(bolus("{at: 12, add: {x: 10}, measured: before}, {at: 12, set: {x: 3 * x}}"))
    assert problem.simulate([12, 13], ["x"])["x"].tolist() == pytest.approx([0, 30 * np.exp(-0.1)], rel=1e-5)


def test_samples_before_the_start_are_one_mistake(bolus, write):
    path = bolus("{at: 0, add: {gut: 1}}")
    write("time,conc\n-0.25,0\n-0.5,0\n-0.25,0\n1,1\n", "data.csv")
    (mistake,) = mistakes(path)
    assert "time -0.5" in mistake.message and "3 such rows" in mistake.message and mistake.location.line == 3


def test_a_labs_headers_are_quoted_as_saved_and_can_be_mapped(bolus, write):
    path, header = bolus("{at: 0, add: {gut: 1}}"), "Date,Clock time,Concentration (mg/L)"
    write(f"{header}\n2024-03-04,09:30,1\n2024-03-05,08:00,1\n", "data.csv")
    clock = {"time": {"unit": "h", "zero": "2024-03-04 08:00"}}
    (mistake,) = mistakes(path, clock)
    assert mistake.location.text == header and "'columns' as one of: conc, experiment" in mistake.remedy
    mapped = {"data": {"file": "data.csv", "columns": {"Concentration": "conc"}}}
    assert dynspec.load(path, clock | mapped).symbolic.measurements.time.tolist() == [1.5, 24]


def test_a_unit_after_a_number_is_named_as_the_cause(bolus):
    (mistake,) = mistakes(bolus("{at: 13 h, add: {x: 1}}"))
    assert mistake.remedy.startswith("Leave out the unit")


@pytest.mark.parametrize("side", ["before", "after"])
def test_a_dosing_interval_has_the_peak_trough_and_area_of_its_closed_form(bolus, write, side):
    rates = np.linspace(0.05, 0.2, 201)
    write("k\n" + "\n".join(map(str, rates)), "members.csv")
    path = bolus(DOSES % f", measured: {side}")
    outcome = perform("predict", path, ensemble=str(path.parent / "members.csv"), draws=201, window=[12, 24])
    peak = 5 * (1 + np.exp(-12 * rates))
    trough = peak * np.exp(-12 * rates)
    exact = {"peak": peak, "peak_time": [12], "trough": trough, "area": (peak - trough) / rates}
    for name, values in exact.items():
        found = outcome.fields["summaries"]["a"]["conc"][name]
        expected = np.quantile(values, [0.5, 0.02, 0.98], method="nearest")
        assert [found["median"], *found["band"]] == pytest.approx(expected, rel=1e-4)
    assert "From time 12 to 24, conc has a peak of 6.116" in outcome.answer[-1]


def test_an_oral_dose_peaks_where_its_closed_form_does(bolus):
    path, when = bolus("{at: 0, add: {gut: 10}}"), np.log(10) / 0.9
    outcome = perform("predict", path, {"parameters.k.estimate": "false"}, draws=100, window=[0, 48])
    found = outcome.tables["summaries"].set_index("summary")["median"]
    assert found["peak"] == pytest.approx(5 * np.exp(-0.1 * when), rel=1e-4)
    assert found["peak_time"] == pytest.approx(when, rel=0.01)
    assert outcome.tables["predictions"]["time"].max() == 48


def test_a_course_with_a_gap_has_no_summary(bolus):
    options = {"source": "prior", "draws": 100, "variables": ["log(x - 1)"], "times": [13], "window": [0, 24]}
    outcome = perform("predict", bolus("{at: 12.5, add: {x: 10}}"), **options)
    assert outcome.tables["summaries"]["median"].isna().all() and "within the window" in doubts(outcome)


@pytest.mark.parametrize(("window", "message"), [([5, 5], "must end after"), ([-1, 5], "before 'a' starts")])
def test_a_window_that_cannot_be(bolus, window, message):
    assert message in refusal("predict", bolus("{at: 0, add: {gut: 1}}"), window=window)


def test_the_default_times_reach_the_peak_of_a_bolus(bolus):
    path = bolus("{at: 12.1, add: {x: 10}}")
    table = perform("predict", path, source="prior", draws=100).tables["predictions"]
    assert table["low"].max() == pytest.approx(5, rel=1e-5)


def test_a_sample_before_the_dose_leaves_the_axes_logarithmic(bolus, write):
    path = bolus("{at: 0, add: {gut: 10}}")
    write("time,conc\n0,<0.01\n2,3.8\n12,1.7\n24,0.5\n48,0.045\n96,<0.01\n", "data.csv")
    relative = {"observables.conc.noise": "lognormal(0.1)"}
    fit = perform("fit", path, relative, starts=2)
    assert "6 measurements, 2 of them beyond a limit," in fit.answer[0]
    predicted = perform("predict", path, relative, source="prior", draws=100)
    for plot in (fit.plots["fit"], predicted.plots["predictions"]):
        (axes,) = plot.draw().axes
        assert axes.get_yscale() == "log" and axes.get_ylim()[0] == pytest.approx(0.001)
        assert [line.get_mfc() for line in axes.lines if line.get_marker() == "v"] == ["none"]


def test_the_report_gives_repeated_doses_one_line(bolus):
    problem = dynspec.load(bolus("{at: 2, every: 12, count: 20, add: {gut: 1}}")).symbolic
    assert "at 20 times, 2, 14, … 230: gut =" in str(describe(problem).tables["Experiments"])
