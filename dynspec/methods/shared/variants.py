"""Rival versions of a problem, as a spec lists them for the tasks that compare models.

Such a task has the option `variants: Variants | None`, and names `prepare` below in its `Method`. Then
`{name: each.problem(context.problem) for name, each in context.prepared.items()}` are its problems.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from dynspec.formats.document import Node
from dynspec.formats.files import named_path
from dynspec.formats.origin import Origin
from dynspec.formats.sections import Number, shorthand
from dynspec.methods.base import Flaws
from dynspec.methods.shared.options import Names, Options
from dynspec.methods.shared.splits import training
from dynspec.problem import Parameter, Problem, SpecError
from dynspec.problem.errors import listing, suggest
from dynspec.problem.expressions import names_in
from dynspec.problem.rewriting import names_used


class Restriction(Options):
    fix: dict[str, Number] = Field(default_factory=dict)
    """Parameter: the value at which it is held."""
    without: Names = Field(default_factory=list)
    """The reactions to leave out."""


class VariantSpec(Restriction):
    spec: str | None = None
    """Another spec or PEtab problem with the same data. Its tasks are not run."""
    set: dict[str, Any] = Field(default_factory=dict)
    """Changes to the spec, as with `--set`: a path with dots, and its new value."""


def _spelled_out(value: Any) -> Any:
    return {"spec": value} if isinstance(value, str) else {} if value is None else value


Variants = dict[str, Annotated[VariantSpec, shorthand(_spelled_out, {"type": ["string", "null"]})]]


@dataclass(frozen=True)
class Variant:
    own: Problem | None = None  # None: the problem that the task works on
    fix: Mapping[str, float] = field(default_factory=dict)
    without: tuple[str, ...] = ()

    def problem(self, current: Problem) -> Problem:
        """`current` is `context.problem`."""
        return restricted(self.whole(current), self.fix, self.without)

    def whole(self, current: Problem) -> Problem:
        """Before `fix` and `without`. The run's --engine holds for every variant."""
        if self.own is None:
            return current
        return replace(self.own, solver=replace(self.own.solver, engine=current.solver.engine))


def prepare(options: Any, node: Node, origin: Origin) -> dict[str, Variant]:
    """`Method.prepare` for a task with the option `variants`. The task finds this in `context.prepared`."""
    variants = {}
    for name, spec in (options.variants or {}).items():
        at = node.find("variants", name)
        try:
            own = _own_problem(spec, at, origin)
        except SpecError as error:
            origin.mistakes.absorb(error)
            continue
        if own is not None and (difference := data_difference(origin.problem, own)):
            remedy = "Models can only be compared on the same measurements. Give each variant the same data."
            origin.mistakes.add(f"the variant '{name}' has other data: {difference}", at.named_at, remedy)
        for keys, message, remedy in restriction_flaws(spec, own or origin.problem):
            origin.mistakes.add(message, at.find(*keys).named_at, remedy)
        variants[name] = Variant(own, spec.fix, tuple(spec.without))
    return variants


def _own_problem(spec: VariantSpec, at: Node, origin: Origin) -> Problem | None:
    if spec.spec is None and not spec.set:
        return None
    layers, changes = origin.layers, at.find("set").entries if spec.set else {}
    if spec.spec is not None:
        named = at.find("spec")
        layers = origin.open(named_path(named.folder, spec.spec), named.at)
    problem = origin.read(layers.changed(changes))
    # A misspelt name would add a parameter that has no effect, and the variant would equal the original.
    declared = layers.tree.find("parameters").entries
    for key, change in changes.items():
        section, _, name = key.partition(".")
        name = name.partition(".")[0]
        if section == "parameters" and name and name not in declared and name not in names_used(problem):
            remedy = suggest(name, declared, "Use it in one of the variant's formulas.")
            origin.mistakes.add(f"nothing uses '{name}'", change.named_at, remedy)
    return problem


def data_difference(one: Problem, other: Problem) -> str:
    """Empty if both are fitted to the same numbers, whatever their order and their names."""
    tables = [
        np.column_stack([data.time, data.value, data.censoring])
        for data in (training(one).measurements, training(other).measurements)
    ]
    if len(tables[0]) != len(tables[1]):
        return f"{len(tables[1]):,} measurements to fit, in place of {len(tables[0]):,}"
    old, new = (table[np.lexsort(table.T[::-1])] for table in tables)
    rows = np.flatnonzero(~np.isclose(old, new, rtol=1e-12, atol=0.0).all(axis=1))
    if not len(rows):
        return ""
    return "{1:g} at time {0:g}".format(*new[rows[0]]) + ", in place of {1:g} at time {0:g}".format(
        *old[rows[0]]
    )


def parameters_named(problem: Problem, name: str) -> list[str]:
    """The parameter itself, or its copies if it has one for each experiment."""
    if name in problem.parameters:
        return [name]
    firsts = (each.periods[0].changes for each in problem.experiments.values())
    copies = names_in(*(changes[name] for changes in firsts if name in changes))
    return [each for each in problem.parameters if each in copies and each.startswith(f"{name}_")]


def restriction_flaws(restriction: Restriction, problem: Problem) -> Flaws:
    for name in restriction.fix:
        if not parameters_named(problem, name):
            remedy = suggest(name, problem.parameters, "Use a name that has a number or bounds as its value.")
            yield ("fix", name), f"'{name}' is not a parameter", remedy
    reactions = [reaction.name for reaction in problem.model.reactions]
    for index, name in enumerate(restriction.without):
        if name not in reactions:
            otherwise = f"Use one of: {listing(reactions)}." if reactions else "Fix a parameter instead."
            yield ("without", index), f"there is no reaction '{name}'", suggest(name, reactions, otherwise)


def restricted(problem: Problem, fix: Mapping[str, float], without: Iterable[str] = ()) -> Problem:
    """A reaction with `<->` goes in both directions."""
    fixed = {
        each: Parameter(value) for name, value in fix.items() for each in parameters_named(problem, name)
    }
    model = problem.model
    if gone := {each for name in without for each in (name, f"{name}_reverse")}:
        model = replace(model, reactions=tuple(each for each in model.reactions if each.name not in gone))
    return replace(problem, model=model, parameters={**problem.parameters, **fixed})
