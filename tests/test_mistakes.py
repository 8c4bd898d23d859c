"""Bad input: each mistake has its place and a remedy, and all come at once."""

import contextlib
import gzip

import numpy as np
import pandas
import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import dynspec
from dynspec.formats.formula import Scope, parse


def mistakes(path):
    with pytest.raises(dynspec.SpecError) as raised:
        dynspec.load(path)
    assert all(mistake.remedy and mistake.location for mistake in raised.value.mistakes)
    return raised.value.mistakes


def test_the_message_points_at_the_word(write):
    path = write("""
        model:
          states: {I: 1, R: 0}
          reactions:
            recovery: {equation: I -> R, rate: gama * I}
        parameters: {gamma: 1}
        """)
    assert str(*mistakes(path)).splitlines() == [
        f"{path}:4:40: unknown name 'gama' in the rate of reaction 'recovery'",
        "    recovery: {equation: I -> R, rate: gama * I}",
        "                                       ^^^^",
        "  Did you mean 'gamma'? Otherwise declare it under 'parameters'.",
    ]


def test_every_mistake_is_listed_at_once(write):
    write("time,cases,extra\n1,2.5,0\n2,many,0\n", "data.csv")
    path = write("""
        model:
          states: {x: 1}
          odes: {x: -kk * x, z: 1}
          define: {a: b, b: a}
          reaction: {}
        parameters:
          k: {value: 20, bounds: [1, 10]}
          k: 2
          m: {bounds: [1, two]}
          n: {prior: "lognormal(0, -1)"}
        observables:
          cases: {formula: m * x, noise: poisson}
        data: data.csv
        """)
    expected = [
        (3, "unknown name 'kk'"),
        (3, "'z' has an equation, but is not a state"),
        (4, "circular definition"),
        (5, "unknown key 'reaction'"),
        (7, "outside its range"),
        (8, "'k' is repeated"),
        (9, "must be a number"),
        (10, "'sigma' must be above 0"),
        (1, "column 'extra' matches nothing"),
        (2, "poisson noise cannot produce the value 2.5"),
        (3, "'many' in column 'cases' is not a number"),
    ]
    found = mistakes(path)
    assert [mistake.location.line for mistake in found] == [line for line, _ in expected]
    assert all(text in mistake.message for mistake, (_, text) in zip(found, expected, strict=True))
    assert "Did you mean 'reactions'" in found[3].remedy


MODEL = "model: {states: {x: 1}, odes: {x: -k*x}}\nparameters: {k: 1}\n"


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("", "holds no spec"),
        ("name: a", "no 'model'"),
        ("model: [1", "not valid YAML"),
        ("model:", "no 'model'"),
        ("model: 3", "must be a mapping"),
        ("dynspec: 2\nmodel: {}", "format 2"),
        ("model: !!python/object/apply:os.getcwd []", "tags are not supported"),
        ("extends: spec.yaml", "in a circle"),
        ("model: {states: {x: __import__('os')}}", "unknown function"),
        ("model: {states: {x: 2 x}}", "unexpected 'x'"),
        ("model: {states: {x: 1/0}}", "no real value"),
        ("model: {states: {x: 9^9^9}}", "beyond 1e308"),
        ("model: {states: {x: y, y: x}}", "circular"),
        ("model: {states: {time: 1, x: 1}}", "cannot be the name"),
        ("model: {states: {x: 1}}\nparameters: {x: 1}", "already a state"),
        ("model: {states: {x: 1}, reactions: {r: {equation: x = 2, rate: 1}}}", "cannot read the equation"),
        ("model: {states: {x: 1}, reactions: {r: {equation: x <->, mass_action: 1}}}", "needs 2 constant"),
        ("model: {states: {x: 1}, reactions: {r: {equation: x ->}}}", "needs one rate law"),
        ("model: {states: {x: 1}, events: {e: {set: {x: 0}}}}", "'model.events.e.when' is missing"),
        ("model: {states: {x: " + "(" * 200 + "1" + ")" * 200 + "}}", "levels of nesting"),
        ("model: " + "[" * 60 + "]" * 60, "over 50 levels"),
        (MODEL + "observables: {y: {formula: x, noise: normel(1)}}", "unknown distribution"),
        (MODEL + "observables: {y: {formula: x, noise: normal(0)}}", "not above 0"),
        (MODEL + "experiments: {e: {set: {q: 1}}}", "unknown name 'q'"),
        (MODEL + "experiments: {e: {schedule: [{at: 1, set: {k: x}}]}}", "set from a state"),
        (MODEL + "experiments: {e: {schedule: [{at: -1, add: {x: 1}}]}}", "before the experiment starts"),
        (
            MODEL + "experiments: {e: {schedule: [{at: 0, every: 1e-9, until: 9, add: {x: 1}}]}}",
            "100,000 times",
        ),
        (MODEL + "experiments: {e: {schedule: [{at: [0, 1], duration: 2, set: {k: 2}}]}}", "has ended"),
        ("model: {states: {x: 1}, odes: {x: 1}, events: {e: {when: x == 2}}}", "to equal a value"),
        ("model: {states: {x: 1}, events: {e: {when: 2}}}", "is a number"),
        (MODEL + "data: https://example.org/data.csv", "there is no file"),
    ],
)
def test_spec(write, spec, message):
    assert message in " ".join(mistake.message for mistake in mistakes(write(spec)))


@pytest.mark.parametrize(
    ("table", "line", "message"),
    [
        ("age,x\n1,2", 1, "no column is headed 'time'"),
        ("time,x\n", 1, "no measurements"),
        ("time,x,x\n1,2,3", 1, "two columns"),
        ("time,x\n1,2\n2,3,4", 3, "3 cells"),
        ("time,x\n1,2\n,3", 3, "needs a time"),
        ("time,x\n-1,2", 2, "before the experiment starts"),
        ("time;x\n0,5;1.000", 2, "thousands separator"),
        ("time;x\n1;1,234", 2, "thousands separator"),
        ("time,observable,value\n1,x,2\n1,z,2", 3, "unknown observable 'z'"),
        ("time,x,sd\n1,2,0", 2, "not a positive number"),
        ("time,x,sd\n1,2,1\n2,2,", 3, "needs a value for 'sd'"),
    ],
)
def test_table(write, table, line, message):
    write(table, "data.csv")
    (found,) = mistakes(write(MODEL + "data: data.csv"))
    assert found.location.file.endswith("data.csv")
    assert (found.location.line, message in found.message) == (line, True)


def test_the_apostrophe_that_keeps_a_name_text_is_not_part_of_it(write):
    write("experiment,time,x\n'+EGF,1,2", "data.csv")
    assert list(dynspec.load(write(MODEL + "data: data.csv")).symbolic.experiments) == ["+EGF"]


def test_a_misspelt_override(write):
    with pytest.raises(dynspec.SpecError, match="Did you mean 'k'"):
        dynspec.load(write(MODEL), {"parameters.K": 2})


@pytest.mark.parametrize(
    ("header", "message"), [("subject", "matches nothing"), ("experiment", "unknown experiment")]
)
def test_an_inputs_rows_are_never_merged_or_dropped(write, header, message):
    write(f"{header},time,u\na,0,1\nb,1,2\n", "u.csv")
    path = write("model: {states: {x: 0}, odes: {x: u}, inputs: {u: u.csv}}\nexperiments: {a: }")
    assert message in str(*mistakes(path))


def test_definitions_and_aliases_that_explode_are_refused(write):
    doubling = {f"d{i}": f"sin(d{i - 1}) + cos(d{i - 1})" for i in range(1, 40)}
    assert "written out in full" in str(
        *mistakes(write(str({"model": {"states": {"d0": 1}, "define": doubling}})))
    )
    laughs = "".join(f"l{i}: &l{i} [{', '.join([f'*l{i - 1}'] * 9)}]\n" for i in range(1, 12))
    assert "aliases written out" in str(*mistakes(write("l0: &l0 a\n" + laughs)))


CLEAN = "time,x\n0.5,1.25\n2,-3\n"


@pytest.mark.parametrize(
    "content",
    [
        b"time;x\r\n0,5;1,25\r\n2;-3\r\n",
        b"time\tx\n0.5\t1.25\n2\t-3",
        b"time  x\n0.5   1.25\n2     -3\n",
        "Messung für Probe 7\n\n Time , X \n\n0.5,1.25\n,\n2,-3\n".encode("cp1252"),
        b',"time","x"\n0,"0.5","1.25"\n1,2,-3\n2,3,NA\n',
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("-", "−").encode(),
    ],
)
def test_tables_as_people_save_them(write, tmp_path, content):
    (tmp_path / "data.csv").write_bytes(content)
    data = dynspec.load(write(MODEL + "data: data.csv")).symbolic.measurements
    assert (data.time.tolist(), data.value.tolist()) == ([0.5, 2], [1.25, -3])


@pytest.mark.parametrize("name", ["data.xlsx", "data.parquet", "data.csv.gz"])
def test_other_containers(write, tmp_path, name):
    frame, path = pandas.DataFrame({"time": [0.5, 2, 3], "x": [1 / 3, -3, np.nan]}), tmp_path / name
    if name.endswith("gz"):
        path.write_bytes(gzip.compress(frame.to_csv().encode()))
    else:
        (frame.to_excel if name.endswith("xlsx") else frame.to_parquet)(path)
    data = dynspec.load(write(MODEL + f"data: {name}")).symbolic.measurements
    assert (data.time.tolist(), data.value.tolist()) == ([0.5, 2], [1 / 3, -3])


WORDS = "x k t 0 1 -1 2.5 1e308 inf true + - * / ^ ( ) , < == && ! exp( log( sqrt( max( piecewise( mod( factorial("
SHAPES = (
    "({} + {}); ({} - {}); {} * {}; {} / {}; ({})^{}; ({} < {}); ({} == {}); ({} && !{}); max({}, {}); "
    "log({}, {}); mod({}, {}); piecewise({}, {}, 1); exp({}); factorial({}); sqrt({}); abs({}); sin({}); "
    "floor({}); acosh({}); sign({})"
)
ATOMS = st.sampled_from(["x", "k", "t", "0", "1", "(-1)", "2.5", "1e308", "inf", "true"])
FORMULAS = st.recursive(
    ATOMS,
    lambda inner: st.tuples(
        st.sampled_from(SHAPES.split("; ")),
        inner,
        inner,
    ).map(lambda parts: parts[0].format(*parts[1:])),
    max_leaves=10,
)
QUICK = settings(max_examples=300, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))


@QUICK
@given(st.lists(st.sampled_from(WORDS.split()), max_size=12).map(" ".join) | st.text(max_size=20) | FORMULAS)
def test_any_text_is_a_formula_or_a_mistake(text):
    with contextlib.suppress(dynspec.SpecError):
        assert {each.name for each in parse(text, Scope({"x", "k"})).free_symbols} <= {"x", "k", "time"}


@settings(QUICK, max_examples=100)
@given(FORMULAS)
def test_any_formula_simulates_or_fails_cleanly(write, text):
    spec = {
        "model": {"states": {"x": 1}, "odes": {"x": text}},
        "parameters": {"k": 2},
        "solver": {"max_steps": 999},
    }
    with contextlib.suppress(dynspec.SpecError, dynspec.SolveError):
        assert np.isfinite(dynspec.load(write(yaml.safe_dump(spec))).simulate([1]).x[0])


JUNK = st.recursive(
    st.sampled_from(
        [None, "", "x", "k", 1, -1, 0, "inf", "nan", True, "a b", "data.csv", "normal(1)", "x -> 2 x"]
    ),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["x", "k", "set", "at"]), inner)
    ),
    max_leaves=4,
)
FULL = """
model:
  states: {x: 1}
  odes: {x: -k*f(x) + u}
  functions: {f: {arguments: [a], formula: a}}
  inputs: {u: {file: data.csv, column: y}}
  reactions: {r: {equation: x <->, mass_action: [k, 1]}}
  events: {e: {when: x < 0.5, set: {x: 1}, delay: 1}}
parameters: {k: {value: 1, bounds: [0.1, 2], prior: "normal(1, 1)", scale: log, per: experiment}, c: 1}
observables: {y: {formula: x, noise: normal(c)}}
experiments: {a: {set: {x: 2}, equilibrate: {c: 2}, schedule: [{at: 1, every: 1, count: 2, duration: 1, set: {c: 3}}]}}
data: [{file: data.csv, experiment: a}]
solver: {rtol: 1e-6}
"""


@QUICK
@given(st.data())
def test_any_damage_to_a_spec_gives_a_problem_or_mistakes(write, data):
    write("time,y\n1,2\n", "data.csv")
    spec = holder = yaml.safe_load(FULL)
    while True:
        key = data.draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
        if not isinstance(holder[key], dict | list) or data.draw(st.integers(0, 3)) == 0:
            break
        holder = holder[key]
    holder[key] = data.draw(JUNK)
    try:
        assert dynspec.load(write(yaml.safe_dump(spec))).symbolic.model.states
    except dynspec.SpecError as error:
        assert error.mistakes
