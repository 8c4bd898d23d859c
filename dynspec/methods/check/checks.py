"""The checks, in order: each compares the result that the user would get with one from another route."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from dynspec.engines import choice
from dynspec.engines.amici.build import is_installed
from dynspec.engines.native import Floats
from dynspec.extras import install_command
from dynspec.methods.check.differences import GRADIENT_RTOL, against_differences, typical_steps
from dynspec.methods.check.finding import Finding, judged
from dynspec.methods.forward.trajectories import Trajectories
from dynspec.objective.objective import Objective
from dynspec.problem import Problem, SolveError, SpecError

VALUE_RTOL, VALUE_ATOL = 1e-5, 0.005
TRAJECTORY_RTOL = 1e-4  # of each variable's peak
_FLAT = 10.0  # near an optimum, gradients are compared as if they were this long, per typical step
_NUDGE = 0.02  # in typical steps
_TIGHT_RTOLS = (1e-11, 1e-10, 1e-9)

Comparison = Callable[[Problem], tuple[bool, str]]


def check_likelihood(problem: Problem, values: Mapping[str, float] | None = None) -> Iterator[Finding]:
    """At `values`; by default at a seeded point beside the nominal one, whose gradient may well be 0."""
    objective = Objective(problem.with_values(values or {}))
    problem, x = objective.problem, objective.nominal
    if values is None:
        nudge = _NUDGE * typical_steps(objective.space, x) * np.random.default_rng(0).uniform(0.5, 1, len(x))
        x = np.where(x + nudge <= objective.upper, x + nudge, np.maximum(x - nudge, objective.lower))
    value, gradient = objective.value_and_gradient(x)
    steps = typical_steps(objective.space, x)

    def compare(other: Problem) -> tuple[bool, str]:
        other_value, other_gradient = Objective(other).value_and_gradient(x)
        length = max(float(np.linalg.norm(other_gradient * steps)), _FLAT)
        distance, gap = np.linalg.norm((gradient - other_gradient) * steps) / length, abs(value - other_value)
        is_close = gap <= max(VALUE_RTOL * abs(other_value), VALUE_ATOL) and distance <= GRADIENT_RTOL
        return bool(
            is_close
        ), f"nllh {value:.8g} and {other_value:.8g}; the gradients differ by {distance:.0e}"

    finding, precise = _against_tight(problem, compare)
    if len(x):
        yield against_differences(gradient, Objective(precise), x)
        other = "forward" if objective.choices["gradient"].value == "adjoint" else "adjoint"
        yield _compared("forward against adjoint gradient", compare, _with(problem, gradient=other))
    else:
        yield Finding("gradient against finite differences", "skipped", "no parameter is estimated")
    yield _against_other_engine(problem, compare)
    yield finding


def check_trajectories(problem: Problem, times: Floats) -> Iterator[Finding]:
    def simulate(each: Problem) -> Any:
        frame = Trajectories(each).frame(list(times), None, {})
        return frame.iloc[:, 2 if len(each.experiments) > 1 else 1 :]

    def compare(other: Problem) -> tuple[bool, str]:
        ours, theirs = usual.to_numpy(float), simulate(other).to_numpy(float)
        with np.errstate(invalid="ignore", divide="ignore"):
            gaps = np.abs(ours - theirs) / np.nanmax(np.abs(theirs), axis=0, initial=0.0)
        is_same = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
        worst = np.where(is_same, 0.0, np.nan_to_num(gaps, nan=np.inf)).max(axis=0)
        if not worst.size:
            return True, "there are no variables"
        detail = f"'{usual.columns[worst.argmax()]}' differs most, by {worst.max():.0e} of its peak"
        return bool(worst.max() <= TRAJECTORY_RTOL), detail

    usual = simulate(problem)
    yield Finding("gradient against finite differences", "skipped", "the trajectories are checked instead")
    yield _against_other_engine(problem, compare)
    yield _against_tight(problem, compare)[0]


def _with(problem: Problem, **options: Any) -> Problem:
    return replace(problem, solver=replace(problem.solver, **options))


def _compared(subject: str, compare: Comparison, other: Problem) -> Finding:
    try:
        return judged(subject, *compare(other))
    except SolveError as error:
        return judged(subject, False, str(error))


def _against_other_engine(problem: Problem, compare: Comparison) -> Finding:
    subject = "JIT against AMICI"
    if not is_installed():
        return Finding(subject, "skipped", f"AMICI is not installed. Run: {install_command('amici')}")
    other = "jit" if choice.choose_engine(problem.solver).value == "amici" else "amici"
    try:
        rtol = min(problem.solver.rtol or 1.0, choice.SIMULATION_RTOL)
        return _compared(subject, compare, _with(problem, engine=other, rtol=rtol))
    except SpecError as error:
        return Finding(subject, "skipped", error.mistakes[0].message)


def _against_tight(problem: Problem, compare: Comparison) -> tuple[Finding, Problem]:
    """Also returns the problem with the tightest tolerances at which it can be solved."""
    subject, given = "usual against tight tolerances", problem.solver
    for rtol in _TIGHT_RTOLS:
        rtol = min(rtol, (given.rtol or 1.0) / 10)
        steps = max(given.max_steps or 0, choice.SIMULATION_STEPS // 10)
        precise = _with(problem, rtol=rtol, atol=None, max_steps=steps)
        try:
            is_close, detail = compare(precise)
        except SolveError as error:
            failure = error
            continue
        remedy = "" if is_close else ". Set solver.rtol lower, and solver.atol lower or not at all."
        return judged(subject, is_close, f"{detail} (at rtol {rtol:g}){remedy}"), precise
    return judged(subject, False, str(failure)), problem
