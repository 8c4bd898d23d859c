"""`select` against least squares, and on synthetic families whose generating model is known."""

import itertools
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prepared_tasks import doubts, perform, refusal
from running import numbers, study
from select_samples import NAMES, least_nllh, measured, save_spec, subsets

import dynspec
from dynspec.methods.select.space import Family, Setting, Subspace
from dynspec.methods.shared.variants import Variant

SPECS = Path(__file__).parent.parent / "specs"
FEW = {"starts": 3}


@pytest.fixture
def polynomial(tmp_path):
    return save_spec(tmp_path, measured())


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr("dynspec.runs.writer.figure_files", lambda _: {"svg": b"<svg></svg>"})


def models(outcome):
    return {each["name"]: each for each in outcome.fields["models"]}


def exact(values, on):
    return least_nllh(values, {name: "estimate" if name in on else 0 for name in NAMES})


def test_aicc_counts_only_estimated_parameters(write):
    # Ten residuals of 0, whose sd makes each add 0.5 to the negative log-likelihood.
    write("time,y\n" + "".join(f"{time},{1 + 2 * time}\n" for time in range(10)), "data.csv")
    path = write(f"""
        model: {{define: {{x: c * (a + b * t)}}}}
        parameters: {{a: {{bounds: [0, 5]}}, b: {{bounds: [0, 5]}}, c: 1, sd: {math.exp(0.5) / math.sqrt(2 * math.pi)}}}
        observables: {{y: {{formula: x, noise: normal(sd)}}}}
        data: data.csv
        """)
    best = perform("select", path, terms=["b"], fit=FEW).fields["models"][0]
    assert (best["nllh"], best["parameter_count"], best["score"]) == pytest.approx((5, 2, 15.714286))


@pytest.mark.parametrize(
    ("criterion", "penalty"),
    [
        ("aic", lambda k: 2 * k),
        ("AICc", lambda k: 2 * k * 15 / (14 - k)),
        ("BIC", lambda k: k * math.log(15)),
    ],
)
def test_scores_and_weights_are_those_of_least_squares(polynomial, criterion, penalty):
    outcome = perform("select", polynomial, terms=NAMES, criterion=criterion, fit=FEW)
    scores = {on: 2 * exact(measured(), on) + penalty(len(on)) for on in subsets()}
    support = {on: math.exp((min(scores.values()) - score) / 2) for on, score in scores.items()}
    assert len(models(outcome)) == 16
    for each in models(outcome).values():
        on = tuple(each["terms"])
        assert each["score"] == pytest.approx(scores[on], abs=1e-3)
        assert each["weight"] == pytest.approx(support[on] / sum(support.values()), abs=1e-3)
    share = sum(value for on, value in support.items() if "c1" in on) / sum(support.values())
    assert outcome.fields["term_weights"]["c1"] == pytest.approx(share, abs=1e-3)
    rivals = [on for on, score in scores.items() if 0 < score - min(scores.values()) < 2]
    assert len(outcome.fields["rivals"]) == len(rivals)
    assert ("cannot tell" in doubts(outcome)) == bool(rivals)


@pytest.mark.parametrize("search", ["forward", "backward", "both"])
def test_stepwise_searches_find_the_generating_reactions(search):
    terms = ["excretion", "shortcut", "reversal", "efflux"]
    outcome = perform(
        "select", SPECS / "metabolites.yaml", terms=terms, search=search, criterion="BIC", fit=FEW
    )
    assert outcome.fields["terms"] == ["excretion"]
    assert outcome.fields["parameters"]["k_excrete"] == pytest.approx(0.15, rel=0.05)
    assert list(outcome.problem.estimated) == ["k_convert", "k_conjugate", "k_excrete", "noise"]
    for each in models(outcome).values():  # efflux has two parameters
        assert each["parameter_count"] == 3 + len(each["terms"]) + ("efflux" in each["terms"])
    assert search == "both" or len(models(outcome)) < 16


WAVE = """
    model: {define: {x: a * sin(w * t) + b * t + c}}
    parameters: {a: 1, w: {bounds: [0.1, 30], value: 25}, b: {bounds: [-1, 1]}, c: {bounds: [-1, 1]}}
    observables: {y: {formula: x, noise: normal(0.1)}}
    data: data.csv
    """


@pytest.fixture
def wave(write):
    times = np.sort(np.random.default_rng(0).uniform(0, 10, 30))
    write("time,y\n" + "".join(f"{time},{math.sin(2 * time)}\n" for time in times), "data.csv")
    return write(WAVE)


def test_a_larger_model_never_fits_worse(wave):
    # One start is far too few among these many optima, so each model would end in its own.
    outcome = perform("select", wave, terms=["b", "c"], fit={"starts": 1, "nominal_start": False})
    for small, large in itertools.permutations(models(outcome).values(), 2):
        assert not set(small["terms"]) < set(large["terms"]) or large["nllh"] <= small["nllh"] + 1e-3


def test_a_lucky_variant_helps_the_one_that_contains_it(wave):
    variants = {"free": None, "known": {"fix": {"w": 2}}}
    outcome = perform("select", wave, variants=variants, fit={"starts": 1})
    free, known = (models(outcome)[name] for name in variants)
    assert free["nllh"] == pytest.approx(known["nllh"], abs=1e-3)
    assert not free["confirmed"] and "'free' is not confirmed" in doubts(outcome).replace("'known', ", "")


def test_bounds_that_exclude_the_off_value_are_named(polynomial):
    outcome = perform("select", polynomial, {"parameters.c3.bounds": "[1, 5]"}, terms=["c3"], fit=FEW)
    assert outcome.fields["terms"] == [] and "the bounds of c3 keep it" in doubts(outcome)


def test_parameters_without_effect_do_not_count(tmp_path):
    spec = """
        model:
          states: {x: 10, P: 0}
          odes: {x: -k * x - g * P * x, P: make * x / (K + x) - lose * P}
        parameters: {k: {bounds: [0.01, 9]}, g: {bounds: [0, 9]}, make: {bounds: [0, 9]}, lose: {bounds: [0.1, 9]},
          K: {bounds: [0.1, 9]}}
        observables: {y: {formula: x, noise: "normal(0.5)"}}
        data: data.csv
        """
    outcome = perform("select", study(tmp_path, spec), terms=["make"], criterion="AIC", fit=FEW)
    assert {name: each["parameter_count"] for name, each in models(outcome).items()} == {
        "no terms": 1,
        "make": 5,
    }
    assert "K" not in outcome.problem.estimated


def test_without_options_every_scaled_term_is_in_doubt(tmp_path):
    spec = """
        model:
          states: {x: 10, z: 0}
          odes: {x: -V * x / (K + x)}
          reactions: {exchange: {equation: x <-> z, mass_action: [a, b]}, known: {equation: z ->, mass_action: 1}}
        parameters: {V: {bounds: [0, 9]}, K: {bounds: [1, 9]}, a: {bounds: [0, 9]}, b: {bounds: [0, 9]}}
        observables: {y: {formula: x, noise: "normal(0.5)"}}
        data: data.csv
        """
    outcome = perform("select", study(tmp_path, spec), fit=FEW)
    sizes = {name: each["parameter_count"] for name, each in models(outcome).items()}
    assert sizes == {"no terms": 0, "V": 2, "exchange": 2, "V + exchange": 4}
    assert "too few for the AICc of 'V + exchange'" in doubts(outcome)


def test_variants_of_other_specs_and_settings(polynomial, write):
    write(
        "extends: spec.yaml\nmodel: {define: {x: c0 + c1*t}}\nparameters: {c2: null, c3: null}", "line.yaml"
    )
    variants = {"line": "line.yaml", "cubic": None, "square": {"set": {"model.define.x": "c0 + c2*t^2"}}}
    outcome = perform("select", polynomial, variants=variants, fit=FEW)
    assert outcome.fields["best"] == "square" and models(outcome)["square"]["parameter_count"] == 2
    assert models(outcome)["line"]["nllh"] == pytest.approx(exact(measured(), ("c0", "c1")), abs=1e-3)
    crossed = perform(
        "select", polynomial, variants={"line": "line.yaml", "cubic": None}, terms=["c3"], fit=FEW
    )
    assert set(models(crossed)) == {"line", "cubic: c3", "cubic: no terms"}


def test_priors_and_held_out_rows_do_not_count(polynomial):
    lines = (polynomial.parent / "data.csv").read_text().splitlines()
    rows = [f"{lines[0]},split", *(f"{line},train" for line in lines[1:]), "1,99,test"]
    (polynomial.parent / "data.csv").write_text("\n".join(rows))
    prior = {"parameters.c0.prior": "normal(5, 0.01)"}
    full = models(perform("select", polynomial, prior, terms=["c3"], criterion="BIC", fit=FEW))["c3"]
    assert full["score"] == pytest.approx(2 * exact(measured(), NAMES) + 4 * math.log(15), abs=1e-3)


def test_a_model_that_cannot_be_evaluated_is_reported(tmp_path):
    noise = {"observables.y.noise": "lognormal(0.2)"}
    outcome = perform("select", study(tmp_path), noise, terms=["x0"], criterion="AIC", fit={"starts": 2})
    assert models(outcome)["no terms"]["weight"] == 0 and "'no terms' could not be evaluated" in doubts(
        outcome
    )


def test_later_tasks_get_the_winner_and_a_search_can_be_extended(polynomial, tmp_path, no_figures):
    def run(out, most, **more):
        select = {"terms": NAMES, "criterion": "BIC", "search": "backward", "max_models": most, "fit": FEW}
        return dynspec.run(
            polynomial, tmp_path / out, overrides={"tasks": [{"select": select}, {"fit": FEW}]}, **more
        )

    cut = run("a", 3, workers=1)
    assert cut.tasks[0]["stopped"] == "max_models" and "Raise 'max_models'" in cut.tasks[0]["doubts"][-1]
    resumed, whole = run("a", 50, resume=True, workers=1), run("b", 50, workers=1)
    assert numbers(resumed) == numbers(whole)
    selected, fit = whole.tasks
    assert selected["terms"] == list(fit["parameters"]) == ["c0", "c2"]
    saved = dynspec.load(whole.path / selected["files"]["selected.yaml"])
    assert saved.evaluate()["nllh"] == pytest.approx(selected["nllh"])


def test_a_later_task_that_needs_a_dropped_term_is_explained(tmp_path, no_figures):
    tasks = f"[{{select: {{terms: [c3], criterion: BIC, fit: {FEW}}}}}, {{profile: {{parameters: [c3]}}}}]"
    with pytest.raises(dynspec.SpecError, match="c3"):
        dynspec.run(save_spec(tmp_path, measured()), tmp_path / "run", overrides={"tasks": tasks}, workers=1)
    assert dynspec.open(tmp_path / "run").tasks[0]["terms"] == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "there is no choice"),
        ({"terms": ["c22"]}, "Did you mean 'c2'"),
        ({"terms": {"a": {"without": "r"}}}, "there is no reaction 'r'"),
        ({"variants": {"a": None}}, "only one model"),
        ({"variants": {"a": None, "b": {"fix": {"q": 1}}}}, "'q' is not a parameter"),
        ({"variants": {"a": None, "b": "absent.yaml"}}, "there is no file"),
        ({"variants": {"a": None, "b": {"set": {"parameters.cc0": 1}}}}, "nothing uses 'cc0'"),
        ({"variants": {"a": None, "b": "fewer.yaml"}}, "has other data"),
        ({"terms": NAMES, "search": "exhaustive", "max_models": 9}, "there are 16 models"),
        ({"terms": NAMES, "fit": {"priors": True}}, "without priors"),
    ],
)
def test_mistakes(polynomial, write, options, message):
    write("time,y\n0,1\n", "fewer.csv")
    write("extends: spec.yaml\ndata: fewer.csv", "fewer.yaml")
    assert message in refusal("select", polynomial, **options)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(
        st.lists(st.sampled_from(["on", "off", "either"]), min_size=4, max_size=4), min_size=1, max_size=3
    ),
    st.sets(st.sampled_from(NAMES)),
    st.integers(0, 2),
    st.integers(0, 2),
)
def test_steps_are_the_models_at_that_distance(rows, on, added, removed):
    def states(name, kind):
        return [Setting(name)] * (kind != "off") + [Setting(name, False, ((name, 0.0),))] * (kind != "on")

    family = Family("", Variant(), [Subspace("", list(map(states, NAMES, row))) for row in rows])
    near = {
        each for each in family.models() if (len({*each.on} - on), len(on - {*each.on})) == (added, removed)
    }
    assert set(family.steps(on, added, removed)) == near
