"""PEtab problems against closed forms, the petab library and the public suites."""

import math
import subprocess
import sys

import numpy as np
import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from petab_samples import save

import dynspec
from conformance import petab_benchmarks, petab_suite

V1_PARAMETERS = "parameterId|parameterScale|lowerBound|upperBound|nominalValue|estimate"
V1_PAIRS = "observableId|preequilibrationConditionId|simulationConditionId|time|measurement"
V2_PARAMETERS = "parameterId|lowerBound|upperBound|nominalValue|estimate"
V2_CHANGES = "conditionId|targetId|targetValue"
V2_PERIODS = "experimentId|time|conditionId"
V2_DATA = "observableId|experimentId|time|measurement"
OBSERVABLES = "observableId|observableFormula|noiseFormula"


def evaluate(path):
    objective = dynspec.load(path).objective()
    return objective.evaluate(objective.nominal, gradient=True)


def close(expected):
    return pytest.approx(expected, rel=1e-4, abs=1e-8)


@pytest.mark.parametrize(
    ("version", "case"),
    [(1, case) for case in ("0006", "0007", "0018", "0020")]
    + [(2, case) for case in ("0016", "0021", "0022", "0023", "0024", "0025", "0029", "0031")],
)
def test_suite_sample(corpora, version, case):
    folder = next(each for each in petab_suite.cases(version) if each.name == case)
    assert petab_suite.mismatches(folder) == []


def test_suite_math(corpora):
    cases = petab_suite.math_cases()
    assert cases and [wrong for case in cases for wrong in petab_suite.math_mismatches(case)] == []


@pytest.mark.parametrize("name", ["Boehm", "Beer", "Blasi", "Brannmark", "Isensee"])
def test_benchmark_sample(corpora, name):
    errors = petab_benchmarks.compare(next(b for b in petab_benchmarks.problems() if b.name.startswith(name)))
    assert errors.passes, errors


def test_loading_does_not_import_the_petab_library(tmp_path):
    script = "import sys, dynspec; dynspec.load(sys.argv[1]); sys.exit('petab' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script, save(tmp_path, 2)], check=False).returncode == 0


@pytest.mark.parametrize("version", [1, 2])
def test_pre_equilibration_and_steady_state(tmp_path, version):
    texts = {
        1: {"measurements": f"{V1_PAIRS}\ny|slow|fast|0.5|0\ny|slow|fast|inf|0"},
        2: {
            "experiments": f"{V2_PERIODS}\ne|0|fast\ne|-inf|slow",
            "measurements": f"{V2_DATA}\ny|e|0.5|0\ny|e|inf|0",
        },
    }
    result = evaluate(save(tmp_path, version, **texts[version]))
    assert result.simulated == close([0.683940, 0.5])
    assert result.gradient == close([0.683940**2 + 0.5**2])  # x is proportional to p = 1


def test_a_row_that_repeats_a_heading_is_not_the_header(tmp_path):
    conditions = "conditionId|conditionName\nplain|control\nother|Condition ID"
    path = save(tmp_path, 1, conditions=conditions, measurements=f"{V1_PAIRS}\ny||plain|1|0")
    assert evaluate(path).simulated == close([1 - math.exp(-1)])


def test_v1_blank_resets_a_parameter_but_keeps_a_state(tmp_path):
    conditions = "conditionId|u|x\nbefore|4|7\nduring|NaN|"
    path = save(tmp_path, 1, conditions=conditions, measurements=f"{V1_PAIRS}\ny|before|during|1|0")
    assert evaluate(path).simulated == close([1 - 0.75 * math.exp(-1)])


@pytest.mark.parametrize(("version", "expected"), [(1, 4), (2, 2)])
def test_only_v1_recomputes_an_assigned_constant_after_pre_equilibration(tmp_path, version, expected):
    texts = {
        1: {"measurements": f"{V1_PAIRS}\ny|slow|fast|1|0"},
        2: {"experiments": f"{V2_PERIODS}\ne|-inf|slow\ne|0|fast"},
    }
    path = save(tmp_path, version, observables=f"{OBSERVABLES}\ny|twice_u|1", **texts[version])
    assert evaluate(path).simulated == close([expected])


def test_a_parameter_takes_a_states_value_in_mid_experiment(tmp_path):
    path = save(
        tmp_path,
        2,
        conditions=f"{V2_CHANGES}\nnote|x0|x\nuse|u|x0",
        experiments=f"{V2_PERIODS}\ne|0|\ne|1|note\ne|2|use",
        observables=f"{OBSERVABLES}\ny|u|1",
        measurements=f"{V2_DATA}\ny|e|1.5|1\ny|e|3|0",
    )
    result, noted = evaluate(path), 1 - math.exp(-1)
    assert result.simulated == close([1, noted])
    assert result.gradient == close([noted**2])


def test_a_condition_sets_a_stoichiometry(tmp_path):
    path = save(tmp_path, 2, conditions=f"{V2_CHANGES}\nslow|n|3")
    assert evaluate(path).simulated == close([3 * (1 - math.exp(-1))])


def test_mapping_names_a_local_parameter_and_a_species(tmp_path):
    path = save(
        tmp_path,
        2,
        mapping="petabEntityId|modelEntityId|name\ng|make.gain|\nprotein|x|\nslow||Slow decay",
        parameters=f"{V2_PARAMETERS}\ng|0|10|3|true",
        conditions=f"{V2_CHANGES}\nslow|protein|3",
        observables=f"{OBSERVABLES}\ny|protein|1",
    )
    result = evaluate(path)
    assert dynspec.load(path).objective().names == ["g"]
    assert result.simulated == close([3])
    assert result.gradient == close([2.5 * (1 - math.exp(-1))])


def test_the_parameter_table_replaces_an_initial_assignment(tmp_path):
    parameters = f"{V2_PARAMETERS}\ntwice_u|0|10|7|true"
    result = evaluate(save(tmp_path, 2, parameters=parameters, observables=f"{OBSERVABLES}\ny|twice_u|1"))
    assert (result.simulated, result.gradient) == (close([7]), close([6.5]))


def test_a_value_that_the_model_lacks_may_come_from_the_conditions(tmp_path):
    path = save(tmp_path, 1, ("model", 'id="u" value="1"', 'id="u"'))
    assert evaluate(path).simulated == close([1 - math.exp(-1)])


def test_noise_per_row(tmp_path):
    path = save(
        tmp_path,
        1,
        parameters=f"{V1_PARAMETERS}\na|lin|0.1|10|1|1",
        observables=f"{OBSERVABLES}\ny|x|a * noiseParameter1_y",
        measurements="observableId|simulationConditionId|time|measurement|noiseParameters\n"
        "y|slow|0|1|1\ny|slow|0|1|2\ny|slow|0|0|2",
    )
    assert evaluate(path).pointwise[:2].sum() == close(3.156024)
    overrides = dynspec.load(path).symbolic.measurements.overrides
    assert overrides[1] is overrides[2]


def test_formulas_use_other_observables(tmp_path):
    result = evaluate(save(tmp_path, 2, observables=f"{OBSERVABLES}\ny|2 * z|y + z\nz|x + 1|1"))
    z = 2 - math.exp(-1)
    assert (result.simulated[0], result.noise_arguments[0, 0]) == (close(2 * z), close(3 * z))


def test_several_files_with_different_columns(tmp_path):
    path = save(
        tmp_path,
        1,
        ("problem", "conditions.tsv]", "conditions.tsv, more.tsv]"),
        more="x0|conditionId\n3|primed",
        measurements="observableId|simulationConditionId|time|measurement\ny|primed|1|0\ny|fast|1|0",
    )
    assert evaluate(path).simulated == close([1 + 2 * math.exp(-1), (1 - math.exp(-2)) / 2])


@pytest.mark.parametrize("distribution", ["normal", "laplace"])
@pytest.mark.parametrize("transformation", ["lin", "log", "log10"])
def test_noise_agrees_with_the_petab_library(tmp_path, transformation, distribution):
    from petab.v1.calculate import calculate_single_llh

    header = f"{OBSERVABLES}|observableTransformation|noiseDistribution"
    path = save(tmp_path, 1, observables=f"{header}\ny|x|0.3|{transformation}|{distribution}")
    expected = calculate_single_llh(0.5, 1 - math.exp(-1), transformation, distribution, 0.3)
    assert -evaluate(path).nllh == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("scale", ["lin", "log", "log10"])
@pytest.mark.parametrize(
    "kind",
    [
        *("uniform", "normal", "laplace", "logNormal", "logLaplace"),
        *("parameterScaleUniform", "parameterScaleNormal", "parameterScaleLaplace"),
    ],
)
def test_v1_priors_agree_with_the_petab_library(tmp_path, kind, scale):
    from petab.v1.priors import Prior

    header = f"{V1_PARAMETERS}|objectivePriorType|objectivePriorParameters"
    path = save(tmp_path, 1, parameters=f"{header}\np|{scale}|0.5|10|2|1|{kind}|0.2;3")
    objective = dynspec.load(path).objective()
    density = Prior(kind, (0.2, 3), (0.5, 10), scale).distribution.pdf(2.0)  # of the natural value
    if kind.startswith("parameterScale"):
        density *= {"lin": 1, "log": 2, "log10": 2 * math.log(10)}[scale]
    assert objective.prior.log_density(objective.nominal) == pytest.approx(math.log(density))


def test_v1_without_a_prior_is_flat_on_the_parameter_scale(tmp_path):
    path = save(tmp_path, 1, parameters=f"{V1_PARAMETERS}\np|log10|3e-5|3e5|1|1")
    objective = dynspec.load(path).objective()
    parameter = objective.problem.parameters["p"]
    assert objective.prior.is_flat
    assert objective.prior.log_density(objective.nominal) == pytest.approx(-math.log(10))
    assert (parameter.lower, parameter.upper) == (3e-5, 3e5)


def test_v1_initialization_prior_only_steers_the_starts(tmp_path):
    header = f"{V1_PARAMETERS}|initializationPriorType|initializationPriorParameters|parameterType"
    path = save(tmp_path, 1, parameters=f"{header}\np|log10|1e-3|1e3|1|1|parameterScaleUniform|1;2|scaling")
    objective, generator = dynspec.load(path).objective(), np.random.default_rng(0)
    assert all(1 <= objective.prior.draw_start(generator)[0] <= 2 for _ in range(20))
    assert objective.prior.is_flat and objective.lower == close([-3])
    assert objective.problem.parameters["p"].role == "scaling"


def test_v2_scales_and_bounds(tmp_path):
    rows = "p|1e-3|10|1|true||\nx0|0|10|1|true||\nV|-inf|inf||true|log-uniform|2;8\ntwice_u|3|3||true||"
    path = save(tmp_path, 2, parameters=f"{V2_PARAMETERS}|priorDistribution|priorParameters\n{rows}")
    problem = dynspec.load(path).symbolic
    found = {name: (each.scale, each.lower, each.upper) for name, each in problem.estimated.items()}
    assert found == {"p": ("log10", 1e-3, 10), "x0": ("linear", 0, 10), "V": ("log10", 2, 8)}
    assert (problem.parameters["V"].nominal, problem.parameters["twice_u"].value) == (close(4), 3)


@settings(max_examples=10, deadline=None, derandomize=True, database=None)
@given(
    periods=st.dictionaries(st.integers(1, 8), st.tuples(st.integers(1, 4), st.integers(0, 3)), max_size=4),
    times=st.lists(st.integers(0, 20), min_size=1, max_size=6),
)
def test_periods_in_any_row_order_follow_the_closed_form(tmp_path_factory, periods, times):
    changes = "".join(f"\nc{t}|u|{u}\nc{t}|x|x + {dose}" for t, (u, dose) in periods.items())
    path = save(
        tmp_path_factory.mktemp("periods"),
        2,
        conditions=V2_CHANGES + changes,
        experiments=V2_PERIODS + "".join(f"\ne|{t}|c{t}" for t in periods) + "\ne|0|",
        measurements=V2_DATA + "".join(f"\ny|e|{t / 2}|0" for t in times),
    )

    def exact(end):
        x, u, now = 0.0, 1, 0
        for start, (rate, dose) in [*sorted(p for p in periods.items() if p[0] <= end), (end, (1, 0))]:
            x, u, now = 1 / u + (x - 1 / u) * math.exp(-u * (start - now)) + dose, rate, start
        return x

    assert evaluate(path).simulated == close([exact(t / 2) for t in times])


def test_tables_as_a_spreadsheet_saves_them(tmp_path):
    path = save(tmp_path, 2, ("problem", "measurements.tsv", "measurements.csv"))
    frame = pandas.read_csv(tmp_path / "measurements.tsv", sep="\t").rename(columns=str.upper)
    frame.to_csv(tmp_path / "measurements.csv", sep=";", decimal=",", encoding="utf-8-sig", index=False)
    assert evaluate(path).residuals == close([0.5 - (1 - math.exp(-1))])


@pytest.mark.parametrize(("condition", "expected"), [("other", 0), ("NA", 0.25)])
def test_na_is_an_empty_cell_unless_it_is_an_id(tmp_path, condition, expected):
    conditions = f"conditionId|u\nslow|NA\n{condition}|4"
    path = save(tmp_path, 1, conditions=conditions, measurements=f"{V1_PAIRS}\ny|NA|slow|0|0")
    assert evaluate(path).simulated == close([expected])
