"""One idea has one name and one type, in the options and results of all tasks."""

from collections import defaultdict

import pytest

from dynspec.methods import METHODS

# Names that the design fixes with several meanings, or that a method's own field has given another
HOMONYMS = {"options": {"parameters"}, "result": {"converged", "cells", "left_out", "terms"}}


def shape(schema):
    """Its types, without null, limits, and what an object holds."""
    if "anyOf" in schema:
        return frozenset().union(*map(shape, schema["anyOf"]))
    kinds = schema.get("type", "object")
    return frozenset([kinds] if isinstance(kinds, str) else kinds) - {"null"}


@pytest.mark.parametrize("part", ["options", "result"])
def test_a_name_has_one_type(part):
    shapes = defaultdict(set)
    for method in METHODS.values():
        for name, schema in getattr(method, part).model_json_schema()["properties"].items():
            shapes[name].add(shape(schema))
    assert {name for name, found in shapes.items() if len(found) > 1} == HOMONYMS[part]


@pytest.mark.parametrize("part", ["options", "result"])
def test_every_field_is_described(part):
    roots = [getattr(method, part).model_json_schema() for method in METHODS.values()]
    models = [each for root in roots for each in (root, *root.get("$defs", {}).values())]
    fields = [(model["title"], *field) for model in models for field in model["properties"].items()]
    assert len(fields) > 100
    assert [(title, name) for title, name, field in fields if not field.get("description")] == []


@pytest.mark.parametrize(
    ("kind", "name", "written", "meant"),
    [
        ("fit", "optimiser", "L_BFGS_B", "l-bfgs-b"),
        ("waves", "optimiser", "CMA", "cma-es"),
        ("sample", "sampler", "Parallel Tempering", "parallel-tempering"),
        ("discover", "method", "blind-differences", "blind_differences"),
        ("select", "criterion", "aicc", "AICc"),
        ("select", "search", "brute_force", "exhaustive"),
        ("predict", "source", "Prior", "prior"),
        ("predict", "ensemble", "CMA", "CMA"),
        ("simulate", "variables", "x", ["x"]),
    ],
)
def test_a_choice_is_read_in_any_spelling(kind, name, written, meant):
    assert getattr(METHODS[kind].options(**{name: written}), name) == meant
