from pathlib import Path

import numpy as np
import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import odeint

import dynspec
from dynspec.formats.formula import Scope, parse
from dynspec.methods.discover import options
from dynspec.methods.discover.candidate import Candidate
from dynspec.methods.shared.library import Term
from tests.tasks import do

SPECS = Path(__file__).parent.parent / "specs"
TIMES = np.linspace(0, 6, 61)
PREDATION = "{x: 1.3*x + unknown, y: -1.8*y + unknown}"


def predation(x, _):
    return x * [1.3 - 0.9 * x[1], 0.8 * x[0] - 1.8]


def logistic(x, _):
    return x - 0.001 * x**2


def table(rate, start, times=TIMES, noise=0.01, seed=0, **labels):
    exact = odeint(rate, start, times, rtol=1e-10, atol=1e-12)
    values = exact * (1 + noise * np.random.default_rng(seed).standard_normal(exact.shape))
    return pandas.DataFrame(values, columns=list("xyz")[: len(start)]).assign(time=times, **labels)


@pytest.fixture
def spec(write):
    def save(odes, *tables, more=""):
        write(pandas.concat(tables).to_csv(index=False), "data.csv")
        return write(f"model:\n  odes: {odes}\ndata: data.csv\n{more}")

    return save


def assert_terms(outcome, rel=0.03, **expected):
    assert outcome.fields["terms"] == {
        state: pytest.approx(each, rel=rel) for state, each in expected.items()
    }


def written(outcome, folder):
    for name, content in outcome.files.items():
        (folder / name).write_bytes(content)
    return folder / "discovered.yaml"


@pytest.mark.parametrize(
    "method", ["integral", "hybrid", "network", "differences", "blind_differences", "weak"]
)
def test_every_method_finds_predation(method):
    network = {"windows": 5, "batch_sizes": 10} if method in options.NEURAL else {}
    outcome = do("discover", SPECS / "lotka_volterra.yaml", method=method, network=network)
    assert_terms(outcome, prey={"predator*prey": -0.9}, predator={"predator*prey": 0.8})
    fields = outcome.fields
    assert fields["fits"] and not fields["rivals"] and not outcome.doubts
    assert fields["survival"]["prey"]["predator*prey"] > 0.9
    assert 0.002 < fields["term_standard_errors"]["prey"]["predator*prey"] < 0.02
    assert f"{fields['errors']['test']:.3g} on the test rows" in " ".join(outcome.answer)
    assert fields["errors"]["test"] < 0.2 and fields["prediction_errors"]["many_prey"] < 0.2


@pytest.mark.parametrize("method", ["hybrid", "differences"])
def test_the_papers_procedure_alone(spec, method):
    path = spec(
        PREDATION, *(table(predation, [2.5, 0.7], TIMES[:41], seed=i, replicate=i) for i in range(10))
    )
    outcome = do("discover", path, method=method, refine=False, threshold=0.1, library={"polynomial": [2, 2]})
    assert_terms(outcome, 0.05, x={"x*y": -0.9}, y={"x*y": 0.8})
    assert outcome.fields["term_standard_errors"]["x"] == {"x*y": None} and outcome.fields["fits"]
    criteria = [each["score"] for each in outcome.fields["candidates"]]
    assert criteria == sorted(criteria)


def test_regression_selects_among_the_stated_parts(spec):
    path, parts = spec(PREDATION, table(predation, [2.5, 0.7])), [{"terms": "x*y"}, {"terms": "x^2"}]
    outcome = do("discover", path, method="differences", refine=False, parts=parts)
    assert_terms(outcome, x={"x*y": -0.9}, y={"x*y": 0.8})
    assert {term for each in outcome.fields["candidates"] for term in each["terms"]["x"]} <= {"x*y", "x^2"}


def test_a_blind_method_reports_what_the_known_terms_leave(spec):
    path = spec("{x: 0.25*x + unknown}", table(logistic, [10], np.linspace(0, 10, 100), noise=0))
    outcome = do("discover", path, method="weak", refine=False, library={"terms": "x^2"})
    assert_terms(outcome, x={"x": 0.75, "x^2": -0.001})


@pytest.mark.parametrize("choice", [{}, {"method": "weak", "refine": False}])
@pytest.mark.parametrize(("amount", "duration", "power"), [(1, 1, 1), (1e-6, 3600, 1), (1e3, 1e-3, 1.5)])
def test_units_and_uneven_times_do_not_matter(spec, choice, amount, duration, power):
    frame = table(logistic, [10], 10 * np.linspace(0, 1, 80) ** power, noise=0.002)
    path = spec("{x: unknown}", frame.assign(x=frame.x * amount, time=frame.time * duration))
    outcome = do("discover", path, library={"polynomial": 2}, **choice)
    assert_terms(outcome, x={"x": 1 / duration, "x^2": -0.001 / duration / amount})


def test_a_constant_inside_a_term(spec, tmp_path):
    frame = table(lambda x, _: -2 * x / (3 + x), [10], np.linspace(0, 12, 60))
    path = spec("{x: unknown}", frame, more="parameters: {K: {bounds: [0.1, 100]}}")
    outcome = do("discover", path, library=[{"polynomial": 1}, {"terms": "x/(K + x)"}])
    ((text, coefficient),) = outcome.fields["terms"]["x"].items()
    (constant,) = outcome.fields["parameters"].values()
    assert (coefficient, constant) == pytest.approx((-2, 3), rel=0.05)
    assert f"{constant:.6g}" in text and "K" not in outcome.problem.parameters
    solved = dynspec.load(written(outcome, tmp_path)).simulate(frame.time)
    assert solved.x.tolist() == pytest.approx(frame.x.tolist(), rel=0.05)


@pytest.mark.parametrize("choice", [{}, {"method": "differences", "refine": False, "threshold": 0.1}])
def test_replicates_with_their_own_starts_become_experiments(spec, tmp_path, choice):
    frames = [
        table(predation, start, TIMES + 1900, 0.002, replicate=i) for i, start in enumerate([[1, 3], [3, 1]])
    ]
    outcome = do("discover", spec(PREDATION, *frames), library={"polynomial": [2, 2]}, **choice)
    solved = dynspec.load(written(outcome, tmp_path)).simulate(TIMES + 1900)
    assert list(solved.experiment.unique()) == ["default_0", "default_1"]
    assert solved.x.tolist() == pytest.approx(pandas.concat(frames).x.tolist(), rel=0.1)
    assert set(outcome.problem.measurements.experiment) == {"default_0", "default_1"}


def test_held_out_times_are_not_fitted(spec):
    frame = table(predation, [0.5, 4])
    frame.loc[frame.time > 4.55, "x"] += 10
    outcome = do("discover", spec(PREDATION, frame), holdout=0.25)
    assert_terms(outcome, x={"x*y": -0.9}, y={"x*y": 0.8})
    assert outcome.fields["errors"]["test"] == pytest.approx(10 / 2**0.5, rel=0.02)


def test_it_says_when_the_best_candidate_extrapolates_badly(spec):
    frame = table(logistic, [10], np.linspace(0, 10, 50), noise=0.05)
    outcome = do("discover", spec("{x: unknown}", frame), library={"terms": "x"}, holdout=0.8)
    assert outcome.fields["fits"] and any("predicts held-out rows badly" in each for each in outcome.doubts)


@pytest.mark.parametrize("choice", [{}, {"method": "differences", "refine": False}])
def test_it_says_when_no_candidate_fits(spec, choice):
    outcome = do(
        "discover",
        spec("{x: unknown, y: unknown}", table(predation, [0.5, 4])),
        library={"polynomial": 1},
        **choice,
    )
    assert not outcome.fields["fits"] and outcome.answer[0].startswith("No candidate fits")


def test_collinear_terms_are_named_once(spec):
    frame = table(lambda x, _: -x, [1.0])
    path = spec("{x: unknown, y: x}", frame.assign(y=1 - frame.x))
    outcome = do("discover", path, library=[{"polynomial": 1}, {"hill": 2, "of": "x"}])
    (doubt,) = [each for each in outcome.doubts if "collinear" in each]
    assert doubt.endswith("y with 1, x.")


def test_a_familys_undefined_terms_are_left_out(spec):
    path = spec("{x: unknown}", table(lambda x, _: -x, [-1.0]))
    outcome = do("discover", path, library=[{"polynomial": 1}, {"hill": 2.5}], method="weak", refine=False)
    assert "Left out as undefined on the data: 1/(x^2.5 + 1)" in outcome.doubts[-1]
    assert_terms(outcome, x={"x": -1})


@pytest.mark.parametrize(
    ("rows", "task", "message"),
    [
        (61, "{library: {terms: [x, 'log(x - 1)']}}", r"4:42: the term 'log\(x - 1\)' is undefined at 34 of 61"),
        (4, "{library: {polynomial: 3}}", r"4:29: there are too few points for this library: 4, for 10 terms"),
        (61, "{library: {polynomial: 1, of: z}}", r"4:49: unknown variable 'z'"),
        (61, "{network: {epochs: 1}}", r"the method 'integral' has no network"),
        (61, "{method: weak, parts: [{terms: x^4}]}", r"4:42: the library does not have x\^4"),
        (61, "{threshold: 1}", r"4:31: the method 'integral' needs no threshold"),
    ],
)  # fmt: skip
def test_bad_input_is_located(spec, tmp_path, rows, task, message):
    path = spec(PREDATION, table(predation, [0.5, 4])[:rows], more=f"tasks: [discover: {task}]")
    with pytest.raises(dynspec.SpecError, match=message):
        dynspec.run(path, out=tmp_path / "out")


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    st.dictionaries(
        st.sampled_from(["1", "x", "-x", "1 - x", "1/x", "1/x + 1", "1/(1 + x^2)", "x/2", "-1/x", "exp(-x)"]),
        st.sampled_from([-1e-7, -2.5, 1.0, 3e8]),
    )
)
def test_a_printed_equation_reads_back(coefficients):
    candidate = Candidate({"x": {Term(parse(text, Scope())): each for text, each in coefficients.items()}})
    printed, meant = parse(candidate.sum_text("x"), Scope()), candidate.part("x")
    assert float(printed.subs("x", 0.3)) == pytest.approx(float(meant.subs("x", 0.3)), abs=1e-6)


def test_it_says_when_the_data_cannot_tell_candidates_apart(spec):
    frame = table(lambda x, _: -x, [0.1], TIMES / 3)
    outcome = do("discover", spec("{x: unknown}", frame), library={"terms": ["sin(x)", "tanh(x)"]})
    assert len(outcome.fields["rivals"]) == 1
    said = " ".join([*outcome.answer, *outcome.doubts])
    assert said.count("cannot tell") == said.count(f"As good: the same {outcome.fields['rivals'][0]}.") == 1


def test_later_tasks_and_the_written_spec_take_the_winner(tmp_path):
    overrides = {"tasks": "[discover, fit: {starts: 1}]"}
    run = dynspec.run(SPECS / "lotka_volterra.yaml", out=tmp_path / "out", overrides=overrides, workers=1)
    found, fitted, path = run["discover"], run["fit"], run["discover"].files["discovered.yaml"]
    assert fitted.parameters["k1_prey"] == pytest.approx(-found.terms["prey"]["predator*prey"], rel=0.005)
    error = found.term_standard_errors["prey"]["predator*prey"]
    assert fitted.standard_errors["k1_prey"] == pytest.approx(error, rel=0.3)
    assert do("fit", path, starts=1).fields["nllh"] == pytest.approx(fitted.nllh, abs=0.01)
    sampled = do("sample", path, chains=2, draws=100, warmup=100, min_ess=20, max_rounds=1)
    assert sampled.fields["posterior"]["k1_prey"]["sd"] == pytest.approx(error, rel=0.5)
    problem = dynspec.load(path)
    exported = dynspec.load(problem.export("petab", tmp_path / "petab").path)
    values = [each.objective().value(each.objective().nominal) for each in (problem, exported)]
    assert values[0] == pytest.approx(values[1], abs=1e-3)
