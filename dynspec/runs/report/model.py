"""The problem, as the report describes it."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Any

from markupsafe import Markup

from dynspec.formats.export.latex import equations
from dynspec.formats.export.latex_math import formula
from dynspec.formats.spec.troughs import MOMENT
from dynspec.methods.shared.wording import counted
from dynspec.problem import Event, Experiment, Expr, Observable, Parameter, Period, Problem
from dynspec.problem.expressions import symbol
from dynspec.problem.wiring import measurement_counts
from dynspec.problem.written import as_written
from dynspec.runs.report.grid import Grid, grid
from dynspec.runs.report.mathml import typeset

_MOST_EQUATIONS = 100
_MOST_PERIODS, _MOST_CHANGES, _MOST_TIMES = 8, 24, 8


@dataclass(frozen=True)
class Description:
    size: str
    equations: list[Markup]
    equations_left_out: int
    tables: dict[str, tuple[int, Grid]]  # by title, each with its number of rows


def describe(problem: Problem) -> Description:
    problem = as_written(problem)
    model, data = problem.model, problem.measurements
    counts = {
        "state": len(model.states),
        "estimated parameter": len(problem.estimated),
        "experiment": len(problem.experiments),
        "measurement": len(data),
        "grid cell": model.space.cells if model.space else 0,
        "movie": len(problem.movies),
    }
    by_observable, by_experiment = measurement_counts(problem)
    always_set = set.intersection(*(set(each.periods[0].changes) for each in problem.experiments.values()))
    initial = {n: f for n, f in {**model.states, **model.constants}.items() if n not in always_set}
    external = model.external
    outputs = external.outputs if external else {}
    initial = {name: value for name, value in initial.items() if name not in outputs}
    varied = problem.experiments if [*problem.experiments.values()] != [Experiment()] else {}
    tables: dict[str, tuple[int, list[str], Iterable[list[Any]]]] = {
        "Outputs of your own simulator": (
            len(outputs),
            ["output", "along", "from"],
            ([name, axis, external and external.label] for name, axis in outputs.items()),
        ),
        "Initial values": (
            len(initial),
            ["name", "value at the start"],
            ([n, _math(f)] for n, f in initial.items()),
        ),
        "Events": (len(model.events), ["event", "when", "sets"], map(_event, model.events)),
        "What is measured": (
            len(problem.observables),
            ["observable", "formula", "noise", "measurements"],
            (
                [n, _math(each.formula), _noise(each), by_observable[n]]
                for n, each in problem.observables.items()
            ),
        ),
        "Parameters, as given": (
            len(problem.parameters),
            ["parameter", "value", "estimated between", "prior"],
            (_parameter(*each) for each in problem.parameters.items()),
        ),
        "Experiments": (
            len(varied),
            ["experiment", "settings", "measurements"],
            ([n, _protocol(each), by_experiment[n]] for n, each in varied.items()),
        ),
    }
    every = equations(problem)
    return Description(
        ", ".join(counted(count, noun) for noun, count in counts.items() if count),
        [typeset(each) for each in every[:_MOST_EQUATIONS]],
        max(len(every) - _MOST_EQUATIONS, 0),
        {
            title: (total, grid(columns, rows, total))
            for title, (total, columns, rows) in tables.items()
            if total
        },
    )


def _math(expression: Expr) -> str:
    return f"{float(expression):.6g}" if expression.is_Number else typeset(formula(expression))


def _joined(parts: Iterable[str], total: int, most: int, separator: str) -> Markup:
    rest = [f"and {total - most} more"] if total > most else []
    return Markup(separator).join([*islice(parts, most), *rest])


def _changes(changes: Mapping[str, Expr]) -> Markup:
    parts = (
        f"{target} as given" if value == symbol(target) else Markup("{} = {}").format(target, _math(value))
        for target, value in changes.items()
    )
    return _joined(parts, len(changes), _MOST_CHANGES, ", ") or Markup("no change")


def _event(event: Event) -> list[str]:
    when = _math(event.trigger)
    if event.delay is not None:
        when = Markup("{}, after a delay of {}").format(when, _math(event.delay))
    changes = {target: value * event.factors.get(target, 1) for target, value in event.assignments.items()}
    return [event.name, when, _changes(changes)]


def _noise(observable: Observable) -> str:
    if (noise := observable.noise) is None:
        return ""
    family = noise.family.name.replace("_", " ")
    arguments = Markup(", ").join(map(_math, noise.arguments))
    return Markup("{}({})").format(family, arguments) if arguments else family


def _parameter(spelled: str, each: Parameter) -> list[str | float]:
    prior = ""
    if each.prior is not None:
        prior = f"{each.prior.name}({', '.join(f'{argument:.6g}' for argument in each.prior.arguments)})"
        prior += "" if each.prior.of == "linear" else f" of its {each.prior.of}"
    bounds = f"{each.lower:.6g} and {each.upper:.6g}".replace("inf", "∞")
    return [spelled, float(each.value), bounds if each.estimated else "fixed", prior]


def _protocol(experiment: Experiment) -> Markup:
    """A change that is repeated, such as a dose, takes one line."""
    first, *later = experiment.periods
    repeats = [[*group] for _, group in groupby(later, lambda each: each.changes)]
    groups = [[first], *repeats]
    steps = (Markup("{}: {}").format(_when(group), _changes(group[0].changes)) for group in groups)
    return _joined(steps, len(groups), _MOST_PERIODS, "<br>")


def _when(periods: list[Period]) -> str:
    if math.isinf(periods[0].start):
        return "until steady state"
    times = ["just after 0" if each.start == MOMENT else f"{each.start:.6g}" for each in periods]
    if len(times) > _MOST_TIMES:
        return f"at {len(times):,} times, {times[0]}, {times[1]}, … {times[-1]}"
    return f"at time{'s' * (len(times) > 1)} {', '.join(times)}"
