"""Past a limit the refusal is quick and clear; the page on limits says what the code does."""

import ast
import inspect
import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import oversized
import pytest

from dynspec.problem import limits

ROOT = Path(__file__).parents[1]


def stated_limits():
    """(name, what it limits), from each number and the text below it."""
    for first, second in itertools.pairwise(ast.parse(inspect.getsource(limits)).body):
        if isinstance(first, ast.Assign) and isinstance(first.targets[0], ast.Name):
            yield first.targets[0].id, second.value.value


def test_the_page_states_each_limit():
    def row(name, what):
        value = getattr(limits, name)
        size = f"{value >> 30} GiB" if value >> 30 else f"{value >> 20} MiB"
        return f"| {what} | {size if name.endswith('BYTES') else f'{value:,}'} |"

    lines = (ROOT / "docs/limits.md").read_text("utf-8").partition("## Names")[0].splitlines()
    rows = [line for line in lines if line.startswith("| ") and line != "| What | At most |"]
    assert rows == [row(*each) for each in stated_limits()]


def test_each_limit_is_in_force_somewhere():
    code = "".join(path.read_text("utf-8") for path in (ROOT / "dynspec").rglob("*.py"))
    assert [name for name, _ in stated_limits() if f"limits.{name}" not in code] == []


@pytest.fixture(scope="module")
def tried(tmp_path_factory):
    command = [sys.executable, oversized.__file__, tmp_path_factory.mktemp("oversized")]
    paths = {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(command, env=os.environ | paths, capture_output=True, text=True, timeout=500)
    found = {name: outcome for name, outcome, _ in map(json.loads, done.stdout.splitlines())}
    return found, f"status {done.returncode} after {list(found)[-1:]}\n{done.stderr}"


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_under_a_cap_on_memory_and_time_each_input_is_solved_or_refused_by_name(tried):
    found, ending = tried
    assert list(found) == list(oversized.CASES), ending
    for name, (_, expected) in oversized.CASES.items():
        if isinstance(expected, str):
            assert expected in str(found[name]), name
        else:
            assert found[name] == pytest.approx(expected, rel=1e-3, abs=1e-9), name
