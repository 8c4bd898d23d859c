import io
import math
import pickle
from pathlib import Path

import numpy as np
import pytest
import scipy.integrate
import scipy.optimize
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st

import dynspec
from dynspec.objective.objective import Objective
from tests.tasks import do

SPECS = Path(__file__).parent.parent / "specs"
TIMES = np.arange(1.0, 9.0)
LINE = 1 + 2 * TIMES + np.array([0.3, -0.4, 0.1, 0.6, -0.7, 0.2, -0.3, 0.4])


@pytest.fixture
def spec(write):
    """A spec in which x is the time, and `formula` is observed."""

    def make(parameters, formula="a + b*x", noise="normal(0.5)", times=TIMES, values=LINE, ode="1"):
        write("time,y\n" + "".join(f"{t},{y}\n" for t, y in zip(times, values, strict=True)), "data.csv")
        return write(f"""
            model: {{states: {{x: 0}}, odes: {{x: "{ode}"}}}}
            parameters: {{{parameters}}}
            observables: {{y: {{formula: "{formula}", noise: "{noise}"}}}}
            data: data.csv
        """)

    return make


def doubts(outcome):
    return " ".join(outcome.doubts)


def test_the_optimiser_for_large_problems_steps_back_from_rejected_points(spec, monkeypatch):
    monkeypatch.setattr("dynspec.methods.fit.local.MOST_TRUST_REGION_PARAMETERS", 0)
    parameters = "a: {bounds: [-5, 5], value: 0}, c: {bounds: [-90, 90], value: 80}"
    path = spec(parameters, formula="a + x", ode="sqrt(c)")
    outcome = do("fit", path, starts=1, hierarchical=False)
    slope, intercept = np.polyfit(TIMES, LINE, 1)
    assert "L-BFGS-B" in outcome.choices["optimiser"]
    assert outcome.fields["parameters"] == pytest.approx({"a": intercept, "c": slope**2}, rel=1e-4)


@pytest.mark.parametrize("scale", ["linear", "log", "log10"])
@pytest.mark.parametrize("hierarchical", [False, True])
def test_a_line_matches_least_squares_on_every_search_scale(spec, scale, hierarchical):
    each = f"{{bounds: [0.01, 100], scale: {scale}}}"
    path = spec(f"a: {each}, b: {each}, s: {each}", noise="normal(s)")
    outcome = do("fit", path, starts=4, hierarchical=hierarchical)
    design = np.column_stack([np.ones(8), TIMES])
    (a, b), (squares,), *_ = np.linalg.lstsq(design, LINE)
    s = math.sqrt(squares / 8)
    errors = [*(s * np.sqrt(np.diag(np.linalg.inv(design.T @ design)))), s / math.sqrt(16)]
    assert outcome.fields["parameters"] == pytest.approx({"a": a, "b": b, "s": s}, rel=1e-3)
    assert list(outcome.fields["standard_errors"].values()) == pytest.approx(errors, rel=1e-3)
    assert outcome.fields["nllh"] == pytest.approx(-scipy.stats.norm.logpdf(LINE, design @ [a, b], s).sum())
    assert outcome.fields["converged"] == 4 and not outcome.doubts
    assert outcome.problem.parameters["b"].value == outcome.fields["parameters"]["b"]


def test_influenza_matches_scipy():
    data = dynspec.load(SPECS / "influenza.yaml").symbolic.measurements

    def nllh(logs):
        beta, gamma, phi = np.exp(logs)

        def rates(y, _):
            return [-beta * y[0] * y[1] / 763, beta * y[0] * y[1] / 763 - gamma * y[1]]

        ill = scipy.integrate.odeint(rates, [762, 1], [0, *data.time], rtol=1e-10, atol=1e-10)[1:, 1]
        return -scipy.stats.nbinom.logpmf(data.value, phi, phi / (phi + ill)).sum()

    expected = scipy.optimize.minimize(nllh, np.log([1.5, 0.5, 10]), method="Nelder-Mead")
    found = do("fit", SPECS / "influenza.yaml", starts=3, priors=False).fields
    assert found["nllh"] == pytest.approx(expected.fun, abs=1e-5)
    assert list(found["parameters"].values()) == pytest.approx(np.exp(expected.x), rel=2e-3)


@settings(max_examples=8, deadline=None, derandomize=True, database=None)
@given(st.integers(-12, 12), st.integers(-12, 12))
def test_the_units_of_linear_parameters_do_not_matter(tmp_path_factory, first, second):
    folder, (u, v) = tmp_path_factory.mktemp("units"), (10.0**first, 10.0**second)
    (folder / "d.csv").write_text(
        "time,y\n" + "".join(f"{t},{y}\n" for t, y in zip(TIMES, LINE, strict=True))
    )
    (folder / "s.yaml").write_text(
        "model: {states: {x: 0}, odes: {x: 1}}\ndata: d.csv\n"
        f"parameters: {{u: {u}, v: {v}, a: {{bounds: [{-9 * u}, {9 * u}]}}, "
        f"b: {{bounds: [-inf, inf], value: {v}, scale: linear}}}}\n"
        "observables: {y: {formula: a/u + b/v*x, noise: normal(0.5)}}"
    )
    found = do("fit", folder / "s.yaml", starts=2, hierarchical=False).fields
    b, a = np.polyfit(TIMES, LINE, 1)
    assert [found["parameters"]["a"] / u, found["parameters"]["b"] / v] == pytest.approx([a, b], rel=1e-3)
    assert found["converged"] == 2 and not found["on_bound"] and not found["undetermined"]


def test_noise_per_row(write):
    write("time,y,sd\n1,2,1\n2,3,2\n", "data.csv")
    path = write("""
        model: {states: {x: 0}, odes: {x: 1}}
        parameters: {a: {bounds: [0.01, 10], value: 1}}
        observables: {y: {formula: x, noise: normal(a * sd)}}
        data: data.csv
    """)
    assert dynspec.load(path).evaluate()["nllh"] == pytest.approx(3.156024, abs=1e-6)
    assert do("fit", path, starts=2).fields["parameters"]["a"] == pytest.approx(0.790569, abs=1e-4)


def test_a_prior_counts_once_and_can_be_left_out(spec):
    path = spec('a: {prior: "normal(0, 1)"}', "a", "normal(1)", [1], [2])
    mode, plain = do("fit", path, starts=2).fields, do("fit", path, starts=2, priors=False).fields
    assert (mode["parameters"]["a"], mode["standard_errors"]["a"]) == pytest.approx((1, 0.5**0.5), rel=1e-4)
    assert mode["nllh"] == pytest.approx(-mode["log_prior"], rel=1e-4)
    assert (plain["parameters"]["a"], plain["standard_errors"]["a"]) == pytest.approx((2, 1), rel=1e-4)
    assert plain["log_prior"] is None


@pytest.mark.parametrize("scale", ["linear", "log10"])
def test_the_mode_and_its_error_do_not_depend_on_the_search_scale(spec, scale):
    path = spec(f'a: {{prior: "gamma(4, 1)", scale: {scale}}}', "a", "normal(1)", [1], [3])
    found = do("fit", path, starts=2).fields
    assert found["parameters"]["a"] == pytest.approx(3, rel=1e-3)
    assert found["standard_errors"]["a"] == pytest.approx((1 + 3 / 9) ** -0.5, rel=1e-3)


def test_an_estimate_on_a_bound_has_no_standard_error(spec):
    outcome = do("fit", spec("a: {bounds: [-9, 9]}, b: {bounds: [0.1, 1.9]}"), starts=2)
    assert outcome.fields["on_bound"] == {"b": "upper"} and "b (upper)" in doubts(outcome)
    assert outcome.fields["standard_errors"] == {"a": pytest.approx(0.5 / 8**0.5), "b": None}
    assert outcome.fields["parameters"]["b"] <= 1.9


def test_a_precise_estimate_within_wide_bounds_is_not_on_them(spec):
    found = do("fit", spec("a: 1, b: {bounds: [0, 1e6], scale: linear}"), starts=2).fields
    assert found["on_bound"] == {} and found["standard_errors"]["b"] == pytest.approx(0.5 / 204**0.5)


def test_only_the_parameters_that_trade_off_are_undetermined(spec):
    free = "{bounds: [0.01, 100]}"
    outcome = do("fit", spec(f"a: {free}, b: {free}, c: {free}", "a + x", ode="b*c"), starts=1)
    errors = outcome.fields["standard_errors"]
    assert outcome.fields["undetermined"] == ["b", "c"] and "do not determine b, c" in doubts(outcome)
    assert errors == {
        "a": pytest.approx(0.5 * math.sqrt(1 / 8 + 4.5**2 / 42), rel=1e-4),
        "b": None,
        "c": None,
    }


def test_doubts_about_the_search_and_the_noise(spec):
    path = spec("a: {bounds: [0.01, 100]}, b: {bounds: [0.01, 100]}", noise="normal(0.01)")
    assert "only once" in doubts(do("fit", path, starts=1, hierarchical=False))
    assert "max_iterations" in doubts(do("fit", path, starts=1, max_iterations=1, hierarchical=False))
    assert "times as large as the noise allows" in doubts(do("fit", path, starts=2))


def test_starts_that_cannot_be_evaluated_are_redrawn(spec):
    outcome = do("fit", spec("a: {bounds: [-90, 10]}, b: 2", "sqrt(a) + b*x"), starts=4)
    assert outcome.fields["converged"] == 4 and outcome.fields["failed"] == 0
    assert outcome.tables["starts"]["redrawn"].sum() > 4
    assert outcome.fields["parameters"]["a"] == pytest.approx(np.mean(LINE - 2 * TIMES) ** 2, rel=1e-3)


def test_a_search_that_ends_where_the_model_stops_being_solvable_is_no_optimum(spec):
    path = spec("a: 1, b: {bounds: [0.1, 10]}", "a + b*x + 1e-9*sqrt(1.5 - b)")
    assert "still improves with b" in doubts(do("fit", path, starts=2))


def test_a_fit_without_any_good_start_fails(spec):
    with pytest.raises(dynspec.RunError, match=r"no start succeeded.*'y'"):
        do("fit", spec("a: {bounds: [-9, -1]}, b: 2", "sqrt(a) + b*x"), starts=2)


@pytest.mark.parametrize("bug", [NotImplementedError, ValueError, ZeroDivisionError, dynspec.RunError])
def test_other_errors_are_not_taken_for_rejected_points_by_fides(spec, monkeypatch, bug):
    evaluate, calls = Objective.evaluate, iter(range(1000))

    def faulty(self, x, **wanted):
        if next(calls) == 2:
            raise bug("not a failed solve")
        return evaluate(self, x, **wanted)

    monkeypatch.setattr(Objective, "evaluate", faulty)
    with pytest.raises(bug, match="not a failed solve"):
        do("fit", spec("a: 1, b: {bounds: [0.01, 100]}", "a + x", ode="b"), starts=2, optimiser="fides")


def test_the_first_start_is_the_nominal_point(spec):
    path = spec("a: {bounds: [0.1, 100], value: 50.1, scale: linear}", "sin(a*x)", values=np.sin(50 * TIMES))
    assert do("fit", path, starts=1).fields["parameters"]["a"] == pytest.approx(50)
    assert abs(do("fit", path, starts=1, nominal_start=False).fields["parameters"]["a"] - 50) > 1


def test_adjoint_gradients_reach_the_same_optimum():
    forward = do("fit", SPECS / "signalling.yaml", starts=1)
    adjoint = do("fit", SPECS / "signalling.yaml", {"solver.gradient": "adjoint"}, starts=3)
    assert adjoint.choices["curvature"].startswith("BFGS")
    assert adjoint.fields["nllh"] == pytest.approx(forward.fields["nllh"], abs=1e-3)


def test_held_out_rows_are_scored_and_not_fitted(spec, write):
    path = spec("a: {bounds: [-99, 99]}", "a", "normal(1)")
    write("time,y,split\n1,1,train\n2,3,\n3,5,Test\n", "data.csv")
    found = do("fit", path, starts=2).fields
    assert found["parameters"]["a"] == pytest.approx(2, abs=1e-4)
    assert found["held_out"] == {"test": pytest.approx(-scipy.stats.norm.logpdf(3), abs=1e-3)}


def test_the_curve_is_the_model_between_the_measurements(spec):
    path = spec("value: {bounds: [0.1, 1]}", "exp(-value*x)", times=[1, 8], values=np.exp([-0.5, -4]))
    outcome = do("fit", path, starts=1)
    times, values = outcome.plots["fit"].draw().axes[0].lines[0].get_data()
    assert len(times) >= 200 and values == pytest.approx(np.exp(-0.5 * times), rel=1e-2)
    assert outcome.tables["starts"].columns.is_unique


def test_figures_of_many_awkward_experiments(write):
    names = [f"_$\\dose{{{index}$" for index in range(100)]
    rows = [f"{name},{t},{1 + index},\n" for index, name in enumerate(names) for t in (1, 2)]
    rows += [f"{name},inf,,{'<' * (index % 2)}{1 + index}\n" for index, name in enumerate(names[:9])]
    write("experiment,time,y,z\n" + "".join(rows), "data.csv")
    experiments = ", ".join(f"'{name}': {{set: {{u: {1 + index}}}}}" for index, name in enumerate(names))
    path = write(f"""
        model: {{states: {{x: 1}}, odes: {{x: k*(u - x)}}}}
        parameters: {{u: 0, k: {{bounds: [0.1, 10]}}}}
        observables: {{y: {{formula: x, noise: lognormal(0.1)}}, z: {{formula: x, noise: normal(1)}}}}
        experiments: {{{experiments}}}
        data: data.csv
    """)
    figures = {name: plot.draw() for name, plot in do("fit", path, starts=1).plots.items()}
    panels = [panel for name in ("fit", "fit_2") for panel in figures[name].axes]
    legends = [len(panel.get_legend().get_texts()) for panel in panels if panel.get_legend()]
    assert legends == [5] * 20 and panels[-1].get_xlabel() == "u"
    for name in ("fit_2", "residuals", "waterfall"):
        figures[name].savefig(io.BytesIO(), format="svg")


def test_random_starts_find_the_best_fit_of_boehm(corpora):
    (path,) = (corpora / "petab-benchmarks").glob("**/Boehm_JProteomeRes2014.yaml")
    found = do("fit", path, nominal_start=False).fields
    assert found["nllh"] == pytest.approx(138.22, abs=0.01) and found["converged"] > 1


def test_to_pypesto_serves_pypesto_scripts():
    import pypesto.optimize

    problem = dynspec.load(SPECS / "influenza.yaml")
    converted, objective = pickle.loads(pickle.dumps(problem.to_pypesto())), problem.objective()
    x, step = objective.nominal, 1e-4 * np.eye(3)
    value, gradient = converted.objective(x, (0, 1))
    assert value == pytest.approx(objective.value(x) - objective.prior.log_density(x))
    differences = [(converted.objective(x + h) - converted.objective(x - h)) / 2e-4 for h in step]
    assert gradient == pytest.approx(differences, rel=1e-3)
    assert problem.to_pypesto(priors=False).objective(x) == pytest.approx(objective.value(x))
    np.random.seed(0)
    result = pypesto.optimize.minimize(converted, n_starts=4, progress_bar=False)
    expected = do("fit", SPECS / "influenza.yaml", starts=2).fields
    assert result.optimize_result.fval[0] == pytest.approx(expected["nllh"] - expected["log_prior"], abs=1e-3)


def test_residuals_at_one_time_stand_apart_by_experiment(write):
    write("experiment,time,y\nlow,1,1.1\nlow,1,0.9\nhigh,1,2.1\n", "data.csv")
    path = write("""
        model: {states: {x: 0}, odes: {x: k * dose}}
        parameters: {k: {bounds: [0.1, 10]}, dose: 1}
        observables: {y: {formula: x, noise: normal(0.1)}}
        experiments: {low: {set: {dose: 1}}, high: {set: {dose: 2}}}
        data: data.csv
    """)
    panel = do("fit", path, starts=1).plots["residuals"].draw().axes[0]
    assert [label.get_text() for label in panel.get_xticklabels()] == ["low", "high"]
    assert list(np.round(panel.lines[-1].get_xdata())) == [0, 0, 1]


def test_errors_are_given_by_split(write):
    write("time,y,split\n0,1,train\n1,3,train\n2,6,test\n", "data.csv")
    path = write("""
        model: {states: {x: a}, odes: {x: 0}}
        parameters: {a: {bounds: [0, 10]}}
        observables: {y: {formula: x, noise: normal(1)}}
        data: data.csv
    """)
    assert do("fit", path, starts=1).fields["errors"] == pytest.approx({"train": 1, "test": 4}, rel=1e-4)


@pytest.mark.parametrize("prior", ["", ', prior: "normal(0, 0.2)"'])
def test_the_curvature_gives_the_errors_at_a_fold(spec, prior):
    """The data lie beyond the parabola's tip, where its slope, and so the information, is nearly 0."""
    parameters = f"a: {{bounds: [-3, 3], value: 1{prior}}}"
    outcome = do("fit", spec(parameters, formula="0.05*a + a^2*x", values=-np.ones(8)), starts=2)
    a = outcome.fields["parameters"]["a"]
    slopes, residuals = 0.05 + 2 * a * TIMES, 0.05 * a + a**2 * TIMES + 1
    curvature = (slopes @ slopes + 2 * residuals @ TIMES) / 0.25 + 25 * bool(prior)
    assert outcome.fields["standard_errors"]["a"] == pytest.approx(curvature**-0.5, rel=1e-3)
    assert "curvature" in outcome.choices["standard errors"]


def test_a_kink_is_not_taken_for_curvature(spec):
    path = spec("a: {bounds: [-9, 9]}", formula="a", noise="laplace(0.5)", times=[1, 2, 3], values=[1, 2, 4])
    outcome = do("fit", path, starts=2)
    assert outcome.fields["standard_errors"]["a"] == pytest.approx(0.5 / 3**0.5)
    assert "standard errors" not in outcome.choices
