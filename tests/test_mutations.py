"""Any damage to the specs in specs/, or to their tasks, gives a Problem or a SpecError."""

import copy
import json
import shutil
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import dynspec
from dynspec.methods import METHODS
from dynspec.runs.tasks import load_with_tasks

SPECS = Path(__file__).parents[1] / "specs"
TREES = {
    path.name: yaml.load(path.read_text("utf-8"), yaml.BaseLoader) for path in sorted(SPECS.glob("*.yaml"))
}
WORDS = "x 0 1 -1 0.5 1e308 1e-320 inf -inf nan true time unknown data ² .. a/b 0:1:3 9^9^9 normal(1) $^{"
JUNK = st.recursive(
    st.sampled_from([None, "", "\0", "9" * 400, "x" * 5000, *WORDS.split(), *METHODS]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["x", "", "file"]), inner),
    max_leaves=3,
)
OPTIONS = [(kind, key) for kind, method in METHODS.items() for key in method.options.model_fields]
QUICK = settings(max_examples=200, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return shutil.copytree(SPECS, tmp_path_factory.mktemp("mutations") / "specs")


def places(tree):
    for key in list(tree) if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        yield from places(tree[key]) if isinstance(tree[key], dict | list) else ()


@st.composite
def damaged(draw):
    tree = copy.deepcopy(TREES[draw(st.sampled_from(list(TREES)))])
    anywhere = st.sampled_from(list(places(tree)))
    (holder, key), (other, other_key) = draw(anywhere), draw(anywhere)
    value = copy.deepcopy(draw(JUNK | st.sampled_from([other[other_key], str(other_key)])))
    match draw(st.sampled_from(["replace", "remove", "rename", "option"])):
        case "remove":
            del holder[key]
        case "rename" if isinstance(holder, dict):
            holder[str(value)] = holder.pop(key)
        case "option":
            kind, option = draw(st.sampled_from(OPTIONS))
            tree["tasks"] = [{kind: {option: value}}]
        case _:
            holder[key] = value
    return json.dumps(tree)


def check(folder, text):
    (folder / "damaged.yaml").write_text(text, "utf-8")
    try:
        study, tasks = load_with_tasks(folder / "damaged.yaml")
    except dynspec.SpecError as error:
        assert error.mistakes and all(each.message in str(error) for each in error.mistakes)
    else:
        assert study.problem.experiments and tasks


@QUICK
@given(damaged())
@example(
    json.dumps(
        TREES["transition.yaml"] | {"data": {"file": "transition_cells.csv", "cells": {"sample": "no"}}}
    )
)
def test_a_damaged_key_or_value(folder, text):
    check(folder, text)


@QUICK
@given(
    st.sampled_from(list(TREES)),
    st.integers(0, 10**4),
    st.integers(0, 9),
    st.text("{}[]:,-&*!|>?#'\" \n\ta1", max_size=3),
)
def test_damaged_text(folder, name, position, removed, typed):
    text = (SPECS / name).read_text("utf-8")
    position %= len(text)
    check(folder, text[:position] + typed + text[position + removed :])
