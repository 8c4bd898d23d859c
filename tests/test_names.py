"""Whatever a user calls things stays text: in tables, pages, figures, the terminal, SQL and generated code."""

import contextlib
import csv
import io
import json
import math
import re
import sqlite3
from xml.etree import ElementTree

import bs4
import pytest

import dynspec
from dynspec.cli import main
from dynspec.engines.amici.translation import Translation
from dynspec.engines.jit.equations import Equations
from dynspec.engines.protocol import Protocol
from dynspec.formats.export.sbml import sbml_text
from dynspec.problem import DEFAULT_EXPERIMENT

# Each is a command somewhere: to a spreadsheet, matplotlib, rich, a browser, SQL or TeX.
NAMES = ["=1+1 $\\bad{$", "-ctrl [/red] <b>", "@x'); DROP TABLE models;--", '+a, "b" \\input{c}']


def saved(folder, tasks):
    first, second, third, fourth = NAMES
    spec = {
        "name": "".join(NAMES),
        "description": "\x1b[31m <script>",
        "model": {
            "states": {"x": 5},
            "reactions": {
                first: {"equation": "x ->", "mass_action": "k"},
                second: {"equation": "-> x", "rate": "_b"},
            },
            "events": {third: {"when": "time > 9", "set": {"x": 0}}},
        },
        "parameters": {"k": {"value": 0.5, "bounds": [0.1, 2]}, "_b": {"value": 1, "bounds": [0.1, 2]}},
        "observables": {"y": {"formula": "-x", "noise": "normal(0.5)"}},
        "experiments": {
            name: {"set": {"x": 5}, "schedule": [{"at": 9, "set": {"x": "-k"}}]} for name in NAMES
        },
        "data": "data.csv",
        "tasks": tasks,
    }
    rows = [(name, t, -2 - 3 * math.exp(-t / 2), fourth) for name in NAMES for t in (1, 2, 4)]
    with (folder / "data.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows([("experiment", "time", "y", "replicate"), *rows])
    (folder / "spec.yaml").write_text(json.dumps(spec))
    return folder / "spec.yaml"


def computed_cells(text, delimiter=","):
    def is_computed(cell):
        with contextlib.suppress(ValueError):
            float(cell)
            return False
        return cell.lstrip().startswith(("=", "+", "-", "@"))

    return [
        cell
        for row in csv.reader(io.StringIO(text), delimiter=delimiter)
        for cell in row
        if is_computed(cell)
    ]


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    folder, printed = tmp_path_factory.mktemp("names"), io.StringIO()
    variants = {NAMES[0]: None, NAMES[2]: {"without": [NAMES[1]]}, NAMES[1]: {"fix": {"k": 0.5}}}
    tasks = [
        {"simulate": {"variables": ["-x", "+ k"], "synthetic": True}},
        {"abc": {"variants": variants, "population": 40, "max_generations": 2}},
        {"fit": {"starts": 1}},
        {"select": {"variants": variants, "fit": {"starts": 1}}},
    ]
    with contextlib.redirect_stdout(printed):
        assert main(["run", str(saved(folder, tasks)), "--out", str(folder / "run"), "--workers", "1"]) == 0
    return folder / "run", printed.getvalue()


def test_in_the_tables_of_a_run(ran):
    texts = [path.read_text("utf-8-sig") for path in ran[0].glob("tasks/**/*.csv")]
    assert len(texts) > 5 and [cell for text in texts for cell in computed_cells(text)] == []
    assert set(next(iter(dynspec.open(ran[0])["simulate"].tables.values())).experiment) == set(NAMES)


def test_in_the_terminal(ran):
    assert NAMES[1] in ran[1] and "\x1b" not in ran[1]


def test_in_figures(ran):
    figures = [ElementTree.parse(path).getroot() for path in ran[0].glob("tasks/*/*.svg")]
    assert {text for figure in figures for text in figure.itertext()} >= set(NAMES)


def test_in_the_report(ran):
    page = bs4.BeautifulSoup((ran[0] / "report.html").read_text("utf-8"), "html.parser")
    assert page.h1.text == "".join(NAMES) and not page.find_all("script")
    assert {cell.text for cell in page.find_all("td")} >= set(NAMES)


def test_in_the_database_of_abc(ran):
    (path,) = ran[0].glob("tasks/abc/*.db")
    with contextlib.closing(sqlite3.connect(path)) as database:
        assert {name for (name,) in database.execute("SELECT name FROM models")} >= set(NAMES[:3])


def test_in_what_simulate_prints(tmp_path, capsys):
    assert main(["simulate", str(saved(tmp_path, [])), "--times", "0,1", "--variables=-x"]) == 0
    printed = capsys.readouterr().out
    assert computed_cells(printed) == [] and "'-x" in printed and f"'{NAMES[0]}" in printed


@pytest.mark.parametrize("target", ["dynspec", "petab"])
def test_in_exported_tables_which_still_load(tmp_path, target):
    problem = dynspec.load(saved(tmp_path, []))
    path = problem.export(target, tmp_path / "out" / ("m.yaml" if target == "dynspec" else "")).path
    tables = list(path.parent.glob("*.?sv"))
    found = [computed_cells(each.read_text(), "," if each.suffix == ".csv" else "\t") for each in tables]
    assert tables and not any(found)
    again = dynspec.load(path)
    assert again.evaluate()["nllh"] == pytest.approx(problem.evaluate()["nllh"])
    assert set(again.symbolic.measurements.labels["replicate"]) == {NAMES[3]}


def test_in_latex(tmp_path):
    text = dynspec.load(saved(tmp_path, [])).export("latex", tmp_path / "m.tex").path.read_text()
    assert r"\bad" not in text and r"\input" not in text and len(re.findall(r"(?<!\\)\$", text)) % 2 == 0


# Each means something to C++, LLVM, SymEngine or Python.
IN_CODE = ["x0", "double", "main", "exp", "NULL", "I", "lambda", "__import__", "inverse_area", "β"]


def decays(write, **more):
    reactions = {
        f'"); {name}': {"equation": f"{name} ->", "mass_action": n} for n, name in enumerate(IN_CODE)
    }
    return dynspec.load(
        write(
            json.dumps({"model": {"states": dict.fromkeys(IN_CODE, 10**4), "reactions": reactions, **more}})
        )
    )


@pytest.mark.parametrize("more", [{}, {"dynamics": "jump"}, {"space": {"shape": [4]}}], ids=str)
def test_in_generated_machine_code(write, more):
    problem = decays(write, **more)
    found = problem.movie([0, 0.1])[-1, :, 0] if "space" in more else problem.simulate([0.1])[IN_CODE].iloc[0]
    assert list(found) == pytest.approx([1e4 * math.exp(-n / 10) for n in range(len(IN_CODE))], rel=0.04)


def test_none_reaches_what_amici_turns_into_code(write):
    protocol = Protocol(decays(write).symbolic, [DEFAULT_EXPERIMENT])
    translation = Translation(Equations(protocol), set())
    words = set(re.findall(r"\w+", sbml_text(translation.model, translation.parameters)))
    assert "s9" in words and words.isdisjoint(IN_CODE)
