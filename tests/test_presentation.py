"""How a study reads: in the terminal, in the report's tables, and in the figures."""

import pandas
import pytest
from matplotlib.colors import to_hex
from petab_samples import save
from tasks import do

import dynspec
from dynspec.cli.display import Display
from dynspec.methods.base import Outcome
from dynspec.methods.shared.drawing import even_parts
from dynspec.runs.report.grid import grid


@pytest.mark.parametrize(
    ("rounds", "said"),
    [
        ([(20, 20), (80, 80)], "100 of 100"),
        ([(20, 20), (80, 30)], "50 of 100"),
        ([(20, 20), (80, 0), (100, 0)], "20 of 100"),
        ([(20, 0), (80, 0)], ""),
    ],
)
def test_resuming_counts_the_finished_starts_of_all_rounds(rounds, said, capsys):
    display = Display()
    display.task_started("fit")
    for total, done in rounds:
        display.stage_started("starts", total, done)
        display.stage_finished()
    display.task_finished("fit", Outcome({}, []), 0.0)
    assert capsys.readouterr().err == (said and f"fit: {said} starts are done already.\n")


def test_the_terminal_repeats_no_choice_and_shows_no_empty_column(capsys):
    display, tables = Display(), {"table": pandas.DataFrame({"name": ["k"], "note": [""]})}
    for method in ("stiff", "nonstiff"):
        choices = {"engine": "jit", "method": method}
        display.task_finished("fit", Outcome({}, [], tables=tables, choices=choices), 0.0)
    printed = capsys.readouterr().out
    assert [printed.count(each) for each in ("engine:", "method:", "name", "note")] == [1, 2, 2, 0]


def test_the_report_shows_no_empty_column():
    shown = grid(["name", "note", "value"], [["a", "", 1.0], ["b", "", 0]], 2)
    assert (shown.columns, shown.numeric) == (["name", "value"], [False, True])
    assert grid(["name", "note"], [["a", ""], ["b", "on a bound"]], 2).columns == ["name", "note"]


def test_no_panel_is_left_alone_on_a_page():
    for count in range(50):
        parts = even_parts(range(count), 12)
        assert [item for part in parts for item in part] == list(range(count))
        assert len(parts) == -(-count // 12)
        assert all(min(count, 6) <= len(part) <= 12 for part in parts)


@pytest.fixture
def two_observables(write):
    rows = ["a,y,1,2,0.5", "a,y,2,4,0.25", "b,y,1,2,1", "b,y,2,5,1", "b,z,1,1,1", "b,z,2,2,1"]
    write("\n".join(["experiment,observable,time,value,sd", *rows]), "data.csv")
    return write("""
        model: {states: {x: 0}, odes: {x: k}}
        parameters: {k: {bounds: [0.1, 10]}}
        observables: {y: {formula: x}, z: {formula: x / 2}}
        data: data.csv
    """)


def test_a_fit_shows_stated_sds_and_keeps_an_experiments_colour(two_observables):
    y, z = do("fit", two_observables, starts=1).plots["fit"].draw().axes
    assert [bar.tolist() for bar in y.collections[0].get_segments()] == [
        [[1, 1.5], [1, 2.5]],
        [[2, 3.75], [2, 4.25]],
    ]
    colours = [{line.get_label(): to_hex(line.get_color()) for line in on.lines} for on in (y, z)]
    assert colours[0]["b"] == colours[1]["b"] != colours[0]["a"]


def test_a_profiles_answer_begins_with_the_predictions(two_observables):
    predictions = {f"times_{n}": f"{n} * k" for n in range(2, 8)}
    answer = do("profile", two_observables, predictions=predictions, starts=0).answer[0]
    assert answer.startswith("All 7 are identifiable, with 95% intervals: times_2 (")


def test_a_spec_for_a_petab_problem_is_named_after_its_own_file(write, tmp_path):
    assert dynspec.load(save(tmp_path, 2)).symbolic.name == tmp_path.name
    assert dynspec.load(write("petab: problem.yaml", "turnover.yaml")).symbolic.name == "turnover"


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ("twice_u: 1", "(?s)the model computes it.*Change u instead"),
        ("pp: 1", "not a parameter of this problem"),
        ("p: {per: experiment}", "cannot take a formula"),
    ],
)
def test_a_change_that_a_petab_problem_cannot_take_says_why(write, tmp_path, entry, said):
    save(tmp_path, 2)
    with pytest.raises(dynspec.SpecError, match=said):
        dynspec.load(write(f"petab: problem.yaml\nparameters: {{{entry}}}"))
