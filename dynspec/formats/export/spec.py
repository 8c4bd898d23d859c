"""A problem as a spec that a person can edit, with its data table."""

import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from dynspec.formats.export.draft import Draft
from dynspec.formats.export.formulas import DYNSPEC, Printer, number_text
from dynspec.formats.export.names import Names, declared
from dynspec.formats.export.periods import at_start, first_changes
from dynspec.formats.export.priors import on_scale
from dynspec.formats.export.reactions import with_plain_coefficients
from dynspec.formats.export.rewriting import written_out
from dynspec.formats.export.spec_data import add_observables
from dynspec.formats.export.yaml_text import Inline, yaml_text
from dynspec.formats.formula import NAME
from dynspec.problem import (
    DEFAULT_EXPERIMENT,
    Event,
    Experiment,
    Expr,
    Model,
    Parameter,
    Period,
    Prior,
    Problem,
    SolverOptions,
)
from dynspec.problem.errors import Mistakes, bad_input
from dynspec.problem.expressions import ZERO, names_in, number, substitute, symbol
from dynspec.problem.fields import Space, laplacian
from dynspec.problem.rewriting import without_implied_noise

_RESERVED = "time|and|or|not|true|false|inf"


def write_spec(draft: Draft, problem: Problem, tasks: Sequence[Any] | None = None, seed: int = 0) -> None:
    if problem.model.is_random or any(
        each == "abc" or (isinstance(each, Mapping) and "abc" in each) for each in tasks or ()
    ):
        problem = without_implied_noise(problem)  # written out, it would change the method of `abc`
    space = problem.model.space
    names = [*declared(problem.model), *problem.parameters, *(space.coordinates if space else ())]
    ids = Names(names, _RESERVED, NAME.pattern)
    draft.note_renamed(ids)
    ids |= {laplacian(state): laplacian(ids[state]) for state in problem.model.states if space}
    draft.note_names("Movies are not copied. Name them under 'data' again", (m.name for m in problem.movies))
    writer = _Writer(draft, problem, ids)
    parameters = writer.parameters()
    draft.files[f"{draft.stem}.yaml"] = ""
    observables, data = add_observables(draft, problem, ids)
    is_plain = problem.experiments == {DEFAULT_EXPERIMENT: Experiment()}
    usual, estimate = asdict(SolverOptions()), "fit" if problem.model.dynamics == "ode" else "abc"
    document = _given(
        dynspec="1",
        name=problem.name,
        model=writer.model(),
        parameters=parameters,
        observables=observables,
        experiments={} if is_plain else {n: writer.experiment(e) for n, e in problem.experiments.items()},
        data=data,
        tasks=[estimate if data and problem.estimated else "simulate"] if tasks is None else list(tasks),
        seed=str(seed or ""),
        solver=Inline(
            {key: str(value) for key, value in asdict(problem.solver).items() if value != usual[key]}
        ),
    )
    draft.files[f"{draft.stem}.yaml"] = yaml_text(document)


def _given(**entries: Any) -> dict[str, Any]:
    return {key: value for key, value in entries.items() if value or value is False}


class _Writer:
    def __init__(self, draft: Draft, problem: Problem, ids: Names) -> None:
        self.draft, self.problem, self.ids, self.text = draft, problem, ids, Printer(DYNSPEC, ids)

    def formulas(self, formulas: Mapping[str, Expr]) -> Inline:
        return Inline({self.ids[name]: self.text(formula) for name, formula in formulas.items()})

    def model(self) -> dict[str, Any]:
        model = self.problem.model
        if not model.states and not model.definitions:  # a spec must have one of them
            model = replace(model, states={self.ids.declare("unused"): ZERO})
        labels, is_random = Names((), valid=".+"), model.dynamics != "ode"
        for each in model.reactions if is_random else ():
            if not all(count.is_Number for count in (*each.reactants.values(), *each.products.values())):
                message = (
                    f"a stochastic spec cannot express the variable coefficients of reaction '{each.name}'"
                )
                raise bad_input(message, remedy="Keep the model in SBML, under 'model.sbml'.")
        reactions = {
            labels.fresh(each.name): Inline(
                equation=f"{self.side(each.reactants)} -> {self.side(each.products)}".strip(),
                rate=self.text(each.rate),
            )
            for reaction in model.reactions
            for each in with_plain_coefficients(reaction)
        }
        return _given(
            dynamics=model.dynamics if is_random else None,
            states=self.formulas(model.states),
            constants=dict(self.formulas(model.constants)),
            define=dict(self.formulas(model.definitions)),
            odes=dict(self.formulas(model.odes)),
            reactions=reactions,
            noise=self.formulas(model.noise),
            space=model.space and self.space(model.space),
            events={labels.fresh(each.name): self.event(each) for each in model.events},
        )

    def space(self, space: Space) -> Inline:
        mask = "" if space.mask is None else f"{self.draft.stem}_mask.npy"
        if space.mask is not None:
            np.save(stream := io.BytesIO(), space.mask)
            self.draft.files[mask] = stream.getvalue()
        entries = _given(
            shape=tuple(map(str, space.shape)),
            spacing=number_text(space.spacing),
            boundary=space.boundary,
            mask=mask,
            method="" if space.method == "heun" else space.method,
            step=space.step and number_text(space.step),
        )
        return Inline(entries)

    def side(self, members: Mapping[str, Expr]) -> str:
        counts = {name: np.format_float_positional(float(n), trim="-") for name, n in members.items()}
        return " + ".join(
            self.ids[name] if n == "1" else f"{n} {self.ids[name]}" for name, n in counts.items()
        )

    def event(self, event: Event) -> Inline:
        entries = _given(
            when=self.text(event.trigger),
            set=self.formulas(event.assignments),
            factors=self.formulas(event.factors),
            delay=None if event.delay is None else self.text(event.delay),
            priority=None if event.priority is None else self.text(event.priority),
            at_start=None if event.fires_at_start else False,
            persistent=None if event.persistent else False,
            values_from=None if event.uses_trigger_values else "firing",
        )
        return Inline(entries)

    def parameters(self) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        problem, mistakes = self.problem, Mistakes()
        always_set = set.intersection(*({*each.periods[0].changes} for each in problem.experiments.values()))
        for name, each in problem.parameters.items():
            if each.estimated:
                entries[self.ids[name]] = _estimated(name, each, mistakes)
            elif math.isnan(each.value):
                entries[self.ids[name]] = "0" if name in always_set else self.text(number(each.value))
            else:
                entries[self.ids[name]] = number_text(each.value)
        mistakes.raise_if_any()
        estimated = problem.estimated.items()
        lost = (name for name, each in estimated if each.start_prior and not _start_prior(each))
        self.draft.note_names("A spec cannot combine the prior with the start prior of", lost)
        self.draft.note_names(
            "A spec has no place for the parameterType of", (n for n, p in estimated if p.role)
        )
        return entries

    def experiment(self, experiment: Experiment) -> Inline:
        first, *later = experiment.periods
        entries: dict[str, Any] = {"start": number_text(experiment.start) if experiment.start else None}
        if first.start == -math.inf:
            entries["equilibrate"] = self.formulas(first.changes) or True
            first = _after_equilibration(self.problem.model, experiment, later.pop(0) if later else Period())
        return Inline(_given(**entries, set=self.formulas(first.changes), schedule=self.schedule(later)))

    def schedule(self, periods: list[Period]) -> list[Inline]:
        """Equal changes share an entry, unless the order at one instant is at stake."""
        are_apart = len({period.start for period in periods}) == len(periods)
        groups: dict[object, list[Period]] = {}
        for index, period in enumerate(each for each in periods if each.changes):
            groups.setdefault(frozenset(period.changes.items()) if are_apart else index, []).append(period)
        entries, sampled = [], set(self.problem.measurements.time.tolist())
        for group in groups.values():
            changes, times = group[0].changes, tuple(number_text(each.start) for each in group)
            steps = {name: value - symbol(name) for name, value in changes.items()}
            added = {name: step for name, step in steps.items() if name not in names_in(step)}
            others = self.formulas({name: value for name, value in changes.items() if name not in added})
            side = "after" if added and any(each.start in sampled for each in group) else None
            at = times[0] if len(times) == 1 else times
            entries.append(Inline(_given(at=at, set=others, add=self.formulas(added), measured=side)))
        return entries


def _after_equilibration(model: Model, experiment: Experiment, period: Period) -> Period:
    """In a spec the settings of `equilibrate` end with it, so those that last are stated again."""
    given = first_changes(model, experiment)
    resolve = at_start(model, experiment.start, given)
    lasting = {name: resolve(symbol(name)) for name in given if name not in model.states}
    changes = {
        name: substitute(written_out(value, model, set(lasting)), lasting)
        for name, value in period.changes.items()
    }
    return Period(period.start, lasting | changes)


def _start_prior(each: Parameter) -> Prior | None:
    """Both priors of a spec are densities on one scale."""
    start = each.start_prior
    return start and on_scale(start, (each.prior or start).of)


def _prior_text(prior: Prior | None) -> str:
    return f"{prior.name}({', '.join(map(number_text, prior.arguments))})" if prior else ""


def _estimated(name: str, each: Parameter, mistakes: Mistakes) -> Inline:
    prior, start = _covering(each), _start_prior(each)
    if each.value < each.lower or each.value > each.upper:
        message = f"a spec cannot express the value {each.value:g} of '{name}', which is outside its bounds"
        mistakes.add(message, remedy="Give it another value with --at, or widen the bounds.")
    scale = "linear" if each.value == 0 else each.scale
    is_usual = each.lower != 0 and scale == ("log10" if each.lower > 0 else "linear")
    is_implied = (each.lower, each.upper) == (prior.support if prior else None)
    of = next((p.of for p in (prior, start) if p), "linear")
    entries = _given(
        value="" if math.isnan(each.value) else number_text(each.value),
        bounds=() if is_implied else (number_text(each.lower), number_text(each.upper)),
        prior=_prior_text(prior),
        prior_of="" if of == "linear" else of,
        start_prior="" if start == prior else _prior_text(start),
        scale="" if is_usual else scale,
    )
    return Inline(entries)


def _covering(each: Parameter) -> Prior | None:
    """The prior, widened if the rounding of its logarithmic range would shut out a value on a bound."""
    prior = each.prior
    if (
        not prior
        or prior.name != "uniform"
        or not (each.value < prior.support[0] or each.value > prior.support[1])
    ):
        return prior
    low, high = prior.arguments
    slack = 4 * math.ulp(max(1.0, abs(low), abs(high)))
    return replace(prior, arguments=(low - slack, high + slack))
