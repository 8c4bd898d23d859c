"""The findings of `refine: false`: the candidates as they were proposed, and how the best one fares."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from dynspec.engines.protocol import Protocol
from dynspec.engines.simulation import Simulator
from dynspec.methods.discover.candidate import Candidate, Course, Equations, Refinement, Scatter
from dynspec.methods.discover.completion import complete, experiment_names
from dynspec.methods.discover.refine.protocols import protocols
from dynspec.methods.discover.refine.tracks import tracks
from dynspec.methods.discover.scores import comparisons
from dynspec.methods.discover.series import Floats, Series
from dynspec.methods.shared.results import INDISTINCT
from dynspec.problem import Problem, RunError
from dynspec.problem.errors import listing
from dynspec.problem.expressions import names_in, symbol
from dynspec.problem.initial import initial_parameters

_FINE_POINTS = 400
_TOLERATED = 0.1  # a misfit beyond the noise, as a share of a state's sd


def unrefined(equations: Equations, series: Series, candidates: Sequence[Candidate]) -> Refinement:
    best = candidates[0]
    if not math.isfinite(best.criterion):
        raise RunError(
            "no candidate could be ranked: each one blew up, or has more terms than there are values to "
            "validate on. Use 'refine: true'."
        )
    courses = list(_starts(equations, series))
    problem = complete(equations.problem, series, best, courses, {})
    courses = [_solved(problem, *each) for each in zip(experiment_names(courses), courses, strict=True)]
    noise, missed = _judge(series, courses)
    rivals = sum(each.criterion - best.criterion < INDISTINCT for each in candidates[1:])
    doubts = []
    if missed:
        doubts.append(
            f"No candidate fits: the best one misses {listing(missed)} by more than the noise explains."
        )
    if held := _held(equations, best):
        doubts.append(f"Without refinement, these stay at their starting values: {listing(held)}.")
    finite = [each for each in candidates if math.isfinite(each.criterion)]
    return Refinement(finite, {}, noise, courses, rivals, not missed, doubts, {})


def _starts(equations: Equations, series: Series) -> Iterator[Course]:
    """From the first smoothed values; those of the training rows, where there are any."""
    phases, training = protocols(equations), series.only("train")
    for track in tracks(series, phases):
        own = (each for each in training.trajectories if each.experiment == track.experiment)
        fitted = tuple(each for each in own if each.replicate in track.replicates)
        first = next(tracks(replace(series, trajectories=fitted), phases)) if fitted else track
        start = equations.problem.experiments[track.experiment].start
        times = np.union1d(track.times, np.linspace(start, track.times[-1], _FINE_POINTS))
        yield Course(track.experiment, track.replicates, first.smoothed[0], times, np.empty(0))


def _solved(problem: Problem, experiment: str, course: Course) -> Course:
    """As far as the solution goes, to within a factor of two."""
    protocol, states = Protocol(problem, [experiment]), list(map(symbol, problem.model.states))
    values, count = np.full((len(course.times), len(states)), np.nan), len(course.times)
    while count and np.isnan(values[0]).any():
        simulator = Simulator(protocol, states, {experiment: course.times[:count]}, for_search=True)
        values[:count] = simulator.batch([], np.empty((1, 0))).values[0]
        count //= 2
    return replace(course, values=values)


def _judge(series: Series, courses: Sequence[Course]) -> tuple[dict[str, Scatter], list[str]]:
    """The scatter about the best candidate, and the states in which it is more than noise."""
    training = series.only("train")
    residuals = [each.values - predicted for each, predicted in comparisons(training, courses)]
    noise, missed = {}, []
    for column, state in enumerate(series.states):
        own = [
            r[np.isfinite(t.values[:, column]), column]
            for r, t in zip(residuals, training.trajectories, strict=True)
        ]
        if not any(map(len, own)):
            continue
        # Noise changes from one time to the next, while a misfit persists.
        variance, of_noise = _mean_square(own), _mean_square([np.diff(each) for each in own]) / 2
        if math.isfinite(variance):
            noise[state] = Scatter(math.sqrt(variance), 0.0)
        if not variance <= 2 * of_noise + _TOLERATED**2 * np.nanvar(training.values[:, column]):
            missed.append(state)
    return noise, missed


def _mean_square(parts: Sequence[Floats]) -> float:
    joined = np.concatenate(parts)
    return float(joined @ joined) / max(len(joined), 1)


def _held(equations: Equations, best: Candidate) -> list[str]:
    problem = equations.problem
    changes = [f for each in problem.experiments.values() for p in each.periods for f in p.changes.values()]
    initial = {n for each in problem.experiments.values() for n in initial_parameters(problem, each).values()}
    own = (names_in(*equations.known.values(), *changes) & problem.estimated.keys()) - initial
    return sorted(own - best.parameters.keys()) + [
        name for _, term in sorted(best.structure, key=str) for name in term.constants
    ]
