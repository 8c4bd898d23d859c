"""The best candidate as a whole problem, whose coefficients, initial values and noise can be estimated anew."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import sympy

from dynspec.formats.export.draft import Draft
from dynspec.formats.export.names import Names, declared
from dynspec.formats.export.spec import write_spec
from dynspec.formats.formula import NAME
from dynspec.methods.discover.candidate import Candidate, Course, Scatter
from dynspec.methods.discover.series import Series
from dynspec.methods.shared.library import Term, vocabulary
from dynspec.methods.shared.splits import training
from dynspec.problem import Experiment, Expr, Noise, Parameter, Problem
from dynspec.problem.expressions import substitute, symbol
from dynspec.problem.initial import initial_parameters, is_unbounded
from dynspec.problem.noise import families
from dynspec.problem.rewriting import names_used

SPEC_NAME = "discovered"
_RANGE = 10.0  # a coefficient's bounds lie this factor to either side of it
_NOISE_RANGE = 1e3
_NEGLIGIBLE = 0.05  # an additive sd, as a share of the proportional one at a typical level


def complete(
    problem: Problem, series: Series, best: Candidate, courses: Sequence[Course], noise: Mapping[str, Scatter]
) -> Problem:
    draft = _Completion(problem, series, best)
    draft.parameters |= {name: _at(problem.parameters[name], each) for name, each in best.parameters.items()}
    model = problem.model.completed({state: draft.part(best, state) for state in best.terms})
    draft.start_from(courses, best)
    for state, scatter in noise.items():
        draft.set_noise(state, scatter)
    whole = replace(
        problem,
        model=model,
        observables=draft.observables,
        experiments=draft.experiments,
        measurements=replace(problem.measurements, experiment=draft.experiment_of_row),
    )
    used = names_used(whole)
    order = [*draft.discovered, *draft.parameters]  # before the many initial values, in every later table
    kept = {name: draft.parameters[name] for name in order if name in used or name not in draft.obsolete}
    return replace(whole, parameters=kept)


def spec_files(problem: Problem) -> dict[str, bytes]:
    """With the training rows only, as PEtab could not express the others."""
    data, draft = training(problem).measurements, Draft(SPEC_NAME)
    labels = {name: column for name, column in data.labels.items() if name != "split"}
    write_spec(draft, replace(problem, measurements=replace(data, labels=labels)))
    return draft.contents


def experiment_names(courses: Sequence[Course]) -> list[str]:
    """Replicates that start from different states become experiments of their own."""
    counts = Counter(course.experiment for course in courses)
    names = Names(counts, reserved="", valid=".+")
    return [
        each.experiment
        if counts[each.experiment] == 1
        else names.fresh(f"{each.experiment}_{each.replicates[0]}")
        for each in courses
    ]


def coefficient_names(problem: Problem, best: Candidate) -> dict[tuple[str, Term], str]:
    names = Names([*declared(problem.model), *problem.parameters], valid=NAME.pattern)
    return {
        (state, term): names.fresh(f"k{position}_{state}")
        for state, terms in best.terms.items()
        for position, term in enumerate(terms, 1)
    }


class _Completion:
    def __init__(self, problem: Problem, series: Series, best: Candidate) -> None:
        self.problem, self.series, self.coefficients = problem, series, coefficient_names(problem, best)
        taken = [*declared(problem.model), *problem.parameters, *self.coefficients.values()]
        self.names, self.discovered = Names(taken, valid=NAME.pattern), list[str]()
        self.parameters, self.observables = dict(problem.parameters), dict(problem.observables)
        self.experiments, self.experiment_of_row = (
            dict(problem.experiments),
            problem.measurements.experiment.copy(),
        )
        self.obsolete = set(vocabulary(problem).constants)  # each term has had its own copies of these

    def add(self, wish: str, parameter: Parameter) -> Expr:
        name = self.names.fresh(wish)
        self.parameters[name] = parameter
        return symbol(name)

    def part(self, best: Candidate, state: str) -> Expr:
        """Each coefficient is a positive parameter, behind its sign."""
        summands = []
        for term, coefficient in best.terms[state].items():
            factor = symbol(self.coefficients[state, term])
            self.parameters[str(factor)] = _around(abs(coefficient), _RANGE)
            constants = {
                name: self.add(name, _at(each, best.constants.get(name, each.nominal)))
                for name, each in term.constants.items()
            }
            self.discovered += map(str, [factor, *constants.values()])
            summands.append((factor if coefficient > 0 else -factor) * substitute(term.formula, constants))
        return sympy.Add(*summands)

    def start_from(self, courses: Sequence[Course], best: Candidate) -> None:
        data, states = self.problem.measurements, self.series.states
        labels = (data.labels.get(key, [""] * len(data)) for key in ("replicate", "cell"))
        replicate_of_row = np.array([" ".join(pair).strip() for pair in zip(*labels, strict=True)], object)
        trained = {(each.experiment, each.replicate) for each in self.series.only("train").trajectories}
        for course, name in zip(courses, experiment_names(courses), strict=True):
            experiment = self.problem.experiments[course.experiment]
            first, *later = experiment.periods
            changes = dict(first.changes)
            is_fitted = any((course.experiment, each) in trained for each in course.replicates)
            for state, old in initial_parameters(self.problem, experiment).items():
                value = float(course.initial[states.index(state)])
                if old in best.parameters or not np.isfinite(value):
                    continue
                parameter = self._initial(self.problem.parameters[old], state, value, is_fitted)
                if name == course.experiment:
                    self.parameters[old] = parameter
                else:
                    new = self.add(f"{state}_0_{name}", parameter)
                    changes = {key: substitute(formula, {old: new}) for key, formula in changes.items()}
                    changes |= {} if new in changes.values() else {state: new}
                    self.obsolete.add(old)
            self.experiments[name] = Experiment((replace(first, changes=changes), *later))
            if name != course.experiment:
                own = np.flatnonzero(data.experiment == course.experiment)
                self.experiment_of_row[own[np.isin(replicate_of_row[own], course.replicates)]] = name
        for name in set(data.experiment) - set(self.experiment_of_row):
            del self.experiments[name]

    def _initial(self, old: Parameter, state: str, value: float, is_fitted: bool) -> Parameter:
        """With bounds, which a search and a sampler need. Without training rows, it could not be estimated."""
        if not is_unbounded(old):
            return _at(old, value)
        column = self.series.states.index(state)
        reach = float(self.series.sizes[column])
        is_positive = value > 0 and not (self.series.values[:, column] < 0).any()
        digits = 1 - math.floor(math.log10(reach or 1.0))
        lower, upper = round(value - reach, digits), round(value + reach, digits)
        return (
            Parameter(value, True, max(lower, 0.0) if is_positive else lower, upper)
            if is_fitted
            else Parameter(value)
        )

    def set_noise(self, state: str, scatter: Scatter) -> None:
        """Only where the spec left the noise unsaid."""
        name, observable = f"sd_{state}", self.observables.get(state)
        usual = Noise(families()["normal"], (symbol(name),))
        if not observable or observable.noise != usual or name not in self.problem.estimated:
            return
        self.parameters[name] = _at(self.parameters[name], scatter.additive)
        if scatter.proportional:
            typical = scatter.proportional * self.series.sizes[self.series.states.index(state)]
            if scatter.additive < _NEGLIGIBLE * typical:
                self.parameters[name] = Parameter(scatter.additive)
            share = self.add(f"cv_{state}", _around(scatter.proportional, _NOISE_RANGE))
            sd = sympy.sqrt(symbol(name) ** 2 + (share * symbol(state)) ** 2)
            self.observables[state] = replace(observable, noise=replace(usual, arguments=(sd,)))


def _around(value: float, factor: float) -> Parameter:
    return Parameter(value, True, float(f"{value / factor:.2g}"), float(f"{value * factor:.2g}"), "log10")


def _at(parameter: Parameter, value: float) -> Parameter:
    return replace(parameter, value=min(max(float(value), parameter.lower), parameter.upper))
