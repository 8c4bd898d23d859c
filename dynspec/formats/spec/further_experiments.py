"""Experiments that a task adds to a finished Problem, whatever format that came from."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from dynspec.formats.document import Node
from dynspec.formats.files import Files
from dynspec.formats.spec.experiments import Changes, ExperimentReader
from dynspec.formats.spec.inputs import Input
from dynspec.formats.spec.schema import ExperimentSpec, Spec
from dynspec.formats.spec.source import Source
from dynspec.problem import Experiment, Expr, Location, Period, Problem
from dynspec.problem.errors import Mistakes, listing, suggest
from dynspec.problem.expressions import ZERO, names_in, substitute, symbol
from dynspec.problem.model import NO_STEADY_STATE
from dynspec.problem.rewriting import names_used, with_declared_values
from dynspec.problem.wiring import is_switch

_INPUT_PARTS = ("level", "slope", "since")  # see `read_input`


class FurtherExperiment(ExperimentSpec):
    values_from: str | None = None
    """The experiment whose inputs and own parameters it takes, if those differ between experiments."""


def with_experiments(
    problem: Problem, specs: Mapping[str, FurtherExperiment], node: Node | None = None
) -> Problem:
    """Raises `SpecError`. `node` holds the specs under "experiments", and only serves to place mistakes."""
    if not specs:
        return problem
    model, mistakes = problem.model, Mistakes()
    source = Source(Spec(), node or Node(None, Location(problem.name)), Files(), mistakes)
    groups = {"state": model.states, "definition": model.definitions, "constant": model.constants}
    source.kinds.update({name: kind for kind, names in groups.items() for name in names})
    source.kinds.update(dict.fromkeys(problem.parameters, "parameter"))
    adder = _Adder(problem, source, {})
    experiments = {name: adder.read(name, spec) for name, spec in specs.items()}
    mistakes.raise_if_any()
    problem = replace(problem, experiments={**problem.experiments, **experiments})
    current = {name: source.fresh_name(f"{name}_now", "constant") for name in adder.declared}
    return with_declared_values(problem, current, adder.declared) if current else problem


@dataclass
class _Adder:
    problem: Problem
    source: Source
    declared: dict[str, str]  # see `ExperimentReader`

    def read(self, name: str, spec: FurtherExperiment) -> Experiment:
        known, at = self.problem.experiments, self.source.key_at("experiments", name)
        self._check(name, spec)
        donor = known.get(spec.values_from or "") or next(iter(known.values()))
        start = donor.start if spec.start is None else spec.start
        first = {each: donor.periods[0].changes[each] for each in self._without_default()}
        inputs = [each for each in first if self._is_input(each)]
        if inputs and start != donor.start:
            remedy = "Declare it under the spec's 'experiments' instead."
            self.source.mistakes.add("a new experiment with inputs cannot have another 'start'", at, remedy)
        knots = [Period(p.start, {n: p.changes[n] for n in inputs if n in p.changes}) for p in donor.periods]
        table = Input(ZERO, inputs, lambda *_: [knots[0], *(each for each in knots[1:] if each.changes)])
        # The reader knows only constants to have a value for each experiment.
        held = {each: value for each, value in first.items() if each not in self.problem.model.states}
        model = replace(self.problem.model, constants={**self.problem.model.constants, **held})
        reader = ExperimentReader(self.source, model, [table], self._translate, self.declared)
        opening, *later = reader.read(name, spec, start, held).periods
        experiment = Experiment((Period(opening.start, {**first, **opening.changes}), *later))
        stated = set(self._translate(dict.fromkeys(spec.set, ZERO), True))
        if spec.equilibrate is not None:
            stated &= self._translate(dict.fromkeys(spec.equilibrate, ZERO), True).keys()
        stated |= self._bypassed(stated, experiment)
        if spec.values_from is None and (
            differing := [n for n in first if n not in stated and self._differs(n)]
        ):
            names = listing(dict.fromkeys(_input_of(n) if n in inputs else n for n in differing))
            remedy = f"Add 'values_from', with one of: {listing(known)}."
            if not set(differing) <= set(inputs):
                remedy += " Or give the values under 'set'" + ", except for inputs" * bool(inputs) + "."
            self.source.mistakes.add(
                f"'{name}' needs a value for {names}, since the experiments differ there", at, remedy
            )
        return experiment

    def _bypassed(self, stated: set[str], experiment: Experiment) -> set[str]:
        """The constants that serve only as initial values of states which the experiment sets itself."""
        model = self.problem.model
        afresh = (stated & model.states.keys()) - names_in(*experiment.periods[0].changes.values())
        rest = replace(model, states={**model.states, **dict.fromkeys(afresh, ZERO)})
        used = names_used(replace(self.problem, model=rest, experiments={"": experiment}))
        return names_in(*(model.states[state] for state in afresh)) - used

    def _check(self, name: str, spec: FurtherExperiment) -> None:
        known, model, path = self.problem.experiments, self.problem.model, ("experiments", name)

        def refuse(message: str, remedy: str, *keys: str) -> None:
            self.source.mistakes.add(message, self.source.key_at(*path, *keys), remedy)

        if name in known:
            refuse(
                f"there is an experiment '{name}' already", "Rename the new one, or leave out its settings."
            )
        if spec.values_from is not None and spec.values_from not in known:
            remedy = suggest(spec.values_from, known, f"Use one of: {listing(known)}.")
            refuse(f"there is no experiment '{spec.values_from}'", remedy, "values_from")
        if model.external and (
            spec.schedule or spec.equilibrate is not None or spec.set.keys() & model.states
        ):
            refuse(
                "a simulator of your own can only have its parameters set", "Steer it by those, under 'set'."
            )
        elif model.dynamics != "ode" and spec.equilibrate is not None:
            refuse(*NO_STEADY_STATE, "equilibrate")

    def _without_default(self) -> list[str]:
        """What every experiment sets, and the model alone has no meaningful value for."""
        problem = self.problem
        firsts = [each.periods[0].changes for each in problem.experiments.values()]
        return [
            name
            for name in firsts[0]
            if all(name in each for each in firsts)
            if (problem.model.constants.get(name) == ZERO and not is_switch(problem, name))
            or (name in problem.parameters and math.isnan(problem.parameters[name].nominal))
            or any(names_in(each[name]) & problem.estimated.keys() - {name} for each in firsts)
        ]

    def _is_input(self, name: str) -> bool:
        definition = self.problem.model.definitions.get(_input_of(name))
        return definition is not None and name in names_in(definition)

    def _differs(self, name: str) -> bool:
        courses = (_course(each, name) for each in self.problem.experiments.values())
        return len({tuple(each if self._is_input(name) else each[:1]) for each in courses}) > 1

    def _translate(self, changes: Changes, _: bool) -> Changes:
        """To the names that the model reads: a parameter's current value, and a species' amount."""
        model = self.problem.model
        current = {name: each for name, each in model.aliases.items() if name in self.problem.parameters}
        translated = {}
        for name, value in changes.items():
            value, amount = substitute(value, current), model.aliases.get(f"amount({name})")
            if name in model.definitions and str(amount) in model.states:
                translated[str(amount)] = value * symbol(str(amount)) / model.definitions[name]
            else:
                translated[str(current.get(name, name))] = value
        return translated


def _input_of(constant: str) -> str:
    name, _, part = constant.rstrip("_").rpartition("_")
    return name if part in _INPUT_PARTS else ""


def _course(experiment: Experiment, name: str) -> list[tuple[float, Expr]]:
    periods = [each for each in experiment.periods if name in each.changes]
    return [(each.start if index else 0.0, each.changes[name]) for index, each in enumerate(periods)]
