"""Discovery's refinement, on synthetic data from SciPy's solver."""

import itertools

import numpy as np
import pandas
import pytest
from scipy.integrate import solve_ivp
from scipy.optimize import least_squares

import dynspec
from benchmarks.textbook import DEVELOPMENT
from dynspec.methods.discover import task
from dynspec.methods.discover.candidate import Candidate
from dynspec.methods.discover.options import DiscoverOptions
from dynspec.methods.discover.refine import propose, refine
from dynspec.methods.discover.refine.subsets import Regression
from tests.tasks import InProcess

TIMES = np.linspace(0, 12, 80)
PREDATION = {"x": {"x": 1.0, "x*y": -0.5}, "y": {"y": -0.8, "x*y": 0.3}}
BOTH = "model: {odes: {x: unknown, y: unknown}}"


def predation(_, u):
    return [u[0] - 0.5 * u[0] * u[1], 0.3 * u[0] * u[1] - 0.8 * u[1]]


def solution(rates, start, times=TIMES):
    return solve_ivp(rates, (times[0], times[-1]), start, "LSODA", times, rtol=1e-10, atol=1e-12).y.T


def table(values, times=TIMES, additive=0.0, proportional=0.0, seed=0, **labels):
    sds = np.hypot(additive, proportional * values)
    noisy = np.random.default_rng(seed).normal(values, sds)
    return pandas.DataFrame({"time": times, **dict(zip("xyz", noisy.T, strict=False)), **labels})


@pytest.fixture
def discover(write, tmp_path):
    def run(spec, *tables, library=({"polynomial": 2},), seeds=None):
        pandas.concat(tables).to_csv(tmp_path / "data.csv", index=False)
        problem = dynspec.load(write(f"{spec}\ndata: data.csv\n")).symbolic
        equations, series, _ = task.prepare(DiscoverOptions(library=list(library), holdout=0), problem)
        starts = seeds(equations) if seeds else propose(equations, series)
        return refine(equations, series, starts, InProcess(0))

    return run


def named(per_term):
    return {state: {term.text(): value for term, value in terms.items()} for state, terms in per_term.items()}


def assert_terms(found, expected, rel=0.05):
    assert named(found.candidates[0].terms) == {s: pytest.approx(t, rel=rel) for s, t in expected.items()}


@pytest.mark.parametrize("seed", range(4))
def test_the_best_subsets_are_those_of_brute_force(seed):
    generator = np.random.default_rng(seed)
    columns = generator.normal(size=(30, 8)) + generator.normal(size=(30, 1))
    costs = generator.uniform(0, 2, (7, 2))

    def score(subset):
        chosen = columns[:, [0, *subset]]
        coefficients, (left,), *_ = np.linalg.lstsq(chosen, columns[:, -1])
        return left + sum(costs[j, int(c < 0)] for j, c in zip(subset, coefficients[1:], strict=True))

    subsets = [list(each) for size in range(4) for each in itertools.combinations(range(1, 7), size)]
    found = Regression.of(columns.T @ columns).best([0], list(range(1, 7)), costs, depth=3, keep=5)
    assert found == sorted(subsets, key=score)[:5]


def test_estimates_and_errors_are_those_of_single_shooting(discover):
    data = table(solution(predation, [4, 1]), additive=0.1).assign(x_sd=0.1, y_sd=0.1)
    best = discover(BOTH, data).candidates[0]

    def residuals(p):
        course = solution(lambda _, u: [(p[0] + p[1] * u[1]) * u[0], (p[2] + p[3] * u[0]) * u[1]], p[4:])
        return ((course - data[["x", "y"]].to_numpy()) / 0.1).ravel()

    reference = least_squares(residuals, [1, -0.5, -0.8, 0.3, 4, 1], diff_step=1e-6)
    errors = np.sqrt(np.diag(np.linalg.inv(reference.jac.T @ reference.jac)))[:4]
    values, ours = (
        [v for terms in each.values() for v in terms.values()] for each in (best.terms, best.errors)
    )
    assert np.all(np.abs(values - reference.x[:4]) < 0.3 * errors)
    assert ours == pytest.approx(errors, rel=0.1)


def test_exact_data_give_exact_coefficients_without_any_seed(discover):
    found = discover(BOTH, table(solution(predation, [4, 1])), seeds=lambda _: [])
    assert_terms(found, PREDATION, rel=1e-4)
    assert found.fits and not found.rivals and not found.doubts
    assert named(found.survival) == {state: dict.fromkeys(terms, 1.0) for state, terms in PREDATION.items()}


def test_a_chaotic_series_with_proportional_noise(discover):
    data = DEVELOPMENT["Lorenz"].measure(0)
    found = discover("model: {odes: {x: unknown, y: unknown, z: unknown}}", data)
    lorenz = {"x": {"x": -10, "y": 10}, "y": {"x": 28, "y": -1, "x*z": -1}, "z": {"z": -8 / 3, "x*y": 1}}
    assert_terms(found, lorenz)
    assert found.noise["x"].proportional == pytest.approx(0.05, rel=0.15)
    assert found.candidates[0].misfit < 0.15 and "chaos" in found.doubts[0]


def test_experiments_missing_values_and_uneven_times(discover):
    generator, parts = np.random.default_rng(1), []
    for name, start in {"a": [4, 1], "b": [1, 3]}.items():
        times = np.sort(generator.uniform(0, 12, 60))
        part = table(solution(predation, start, times), times, additive=0.1, experiment=name)
        part[["x", "y"]] = part[["x", "y"]].mask(generator.random((60, 2)) < 0.25)
        parts.append(part)
    found = discover(BOTH, *parts)
    assert_terms(found, PREDATION)
    assert (found.noise["y"].additive, found.noise["y"].proportional) == (pytest.approx(0.1, rel=0.2), 0)


@pytest.mark.parametrize(("starts", "courses"), [([[4, 1]] * 3, 1), ([[4, 1], [3, 2.5], [1, 1]], 3)])
def test_replicates_are_pooled_only_if_they_share_a_start(discover, starts, courses):
    parts = [table(solution(predation, s), additive=0.1, seed=i, replicate=i) for i, s in enumerate(starts)]
    found = discover(BOTH, *parts)
    assert_terms(found, PREDATION)
    assert len(found.courses) == courses


def test_courses_extrapolate_and_predict_an_unseen_experiment(discover):
    splits = np.where((TIMES < 1) | (TIMES > 9), "test", "train")
    seen = table(solution(predation, [4, 1]), additive=0.01, experiment="a", split=splits)
    unseen = table(solution(predation, [1, 3]), additive=0.01, experiment="b", split="test")
    found = discover(BOTH, seen, unseen)
    for course, start in zip(found.courses, ([4, 1], [1, 3]), strict=True):
        assert course.initial == pytest.approx(start, abs=0.03)
        assert course.values == pytest.approx(solution(predation, start, course.times), abs=0.1)


def test_a_constant_a_parameter_and_a_dose(discover):
    def rates(_, u):
        return [0.4 - 3 * u[0] / (2 + u[0])]

    first = solution(rates, [10], np.append(TIMES[:40], 6))
    values = np.concatenate([first[:-1], solution(rates, first[-1] + 8, np.append(6, TIMES[40:]))[1:]])
    spec = """
model: {states: {x: 10}, odes: {x: supply + unknown}}
parameters: {supply: {bounds: [0.01, 100]}}
experiments: {a: {schedule: [{at: 6, add: {x: 8}}]}}"""
    library = [{"polynomial": [1, 2]}, {"michaelis_menten": True}]
    found = discover(spec, table(values, proportional=0.01, experiment="a"), library=library)
    best = found.candidates[0]
    assert_terms(found, {"x": {"x/(K_x + x)": -3}})
    assert {**best.constants, **best.parameters} == pytest.approx({"K_x": 2, "supply": 0.4}, rel=0.1)
    assert best.other_errors.keys() == {"K_x", "supply"}
    (course,) = found.courses
    assert course.values[np.searchsorted(course.times, TIMES)] == pytest.approx(values, rel=0.03)


def test_a_state_that_is_never_measured(discover):
    data = table(solution(predation, [4, 1]), additive=0.05).drop(columns="y")
    found = discover("model: {states: {x: 4, y: 1}, odes: {x: unknown, y: 0.3*x*y - 0.8*y}}", data)
    assert_terms(found, {"x": PREDATION["x"]})


def test_sign_limits_hold_even_against_the_data(discover):
    library = [{"polynomial": [1, 2]}, {"terms": ["x*y"], "sign": "positive"}]
    found = discover(BOTH, table(solution(predation, [4, 1]), additive=0.05), library=library)
    products = [terms.get("x*y", 0) for each in found.candidates for terms in named(each.terms).values()]
    assert min(products) >= 0 < max(products)


@pytest.mark.parametrize(("damping", "is_kept"), [(0.0002, False), (0.02, True)])
def test_a_slight_term_must_move_the_solution(discover, damping, is_kept):
    times = np.linspace(0, 30, 100)
    exact = solution(lambda _, u: [u[1], -u[0] - damping * u[1]], [1, 0], times)
    parts = [
        table(exact, times, additive=0.02, seed=i, replicate=i) for i in range(100)
    ]  # both are significant
    spec = "model: {odes: {x: y, y: unknown}}"
    assert ("y" in named(discover(spec, *parts).candidates[0].terms)["y"]) == is_kept


def test_it_says_when_candidates_cannot_be_told_apart(discover):
    times = np.linspace(0, 0.3, 30)
    found = discover("model: {odes: {x: unknown}}", table(np.exp(-times)[:, None], times, additive=0.02))
    assert found.rivals
    assert max(found.survival["x"].values()) < 0.95


def test_it_says_when_no_candidate_fits(discover):
    found = discover(BOTH, table(solution(predation, [8, 1]), additive=0.05), library=[{"polynomial": 1}])
    assert not found.fits and found.doubts[0].startswith("No candidate fits")


def test_noise_alone_gives_no_terms_and_no_fit(discover):
    found = discover(BOTH, table(np.full((len(TIMES), 2), 5.0), additive=1.0))
    assert found.candidates[0].size == 0 and not found.fits


def test_seeds_that_blow_up_or_are_stiff_are_dropped(discover):
    def seeds(equations):
        _, linear, square = equations.library["x"]
        return [Candidate({"x": {square: 1e3}}), Candidate({"x": {linear: -1e12}})]

    data = table(solution(lambda _, u: 1 - 0.5 * u, [8]), additive=0.05)
    assert_terms(discover("model: {odes: {x: unknown}}", data, seeds=seeds), {"x": {"1": 1, "x": -0.5}})
