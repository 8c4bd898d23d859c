"""Read an SBML file, and answer what PEtab and specs need to know about its ids."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from dynspec.formats.files import Files
from dynspec.formats.sbml.content import Content
from dynspec.formats.sbml.dynamics import Dynamics
from dynspec.formats.sbml.elements import read_content
from dynspec.formats.sbml.source import read_source
from dynspec.problem import Expr, Location, Problem
from dynspec.problem.errors import Mistakes, bad_input, suggest
from dynspec.problem.expressions import names_in, substitute, symbol


class SbmlModel:
    """A value that the file leaves out is NaN until `require_values` has ruled that out."""

    def __init__(self, content: Content, as_states: Collection[str], in_amounts: bool = False) -> None:
        self._content, self._dynamics = content, Dynamics(content, as_states, in_amounts)
        self.name = content.name
        self.model = self._dynamics.model
        self.parameters = self._dynamics.parameters
        self.scope_values: Mapping[str, Expr] = content.renamed
        self._names = {quantity.id: name for name, quantity in content.quantities.items()}

    def problem(self) -> Problem:
        self.require_values()
        return Problem(self.name, self.model, self.parameters)

    def require_values(self, given: Collection[str] = (), formulas: Iterable[Expr] = ()) -> None:
        """Raise for each value that the model or `formulas` need, unless the file or `given` has it."""
        content, model, mistakes = self._content, self.model, Mistakes()
        missing = {
            name: quantity
            for name, quantity in content.quantities.items()
            if quantity.value is None and quantity.id not in given
            if name not in content.initial and name not in content.assigned
        }
        if not missing:
            return
        used = [*formulas, *model.states.values(), *model.constants.values(), *model.definitions.values()]
        used += [part for terms in model.terms.values() for term in terms for part in term]
        used += [formula for event in model.events for formula in event.formulas]
        needed = {*names_in(*used), *model.states, *self._dynamics.amounts}
        for name, quantity in missing.items():
            if name in needed:
                lacks = {"compartment": "size", "species": "initial value"}.get(quantity.kind, "value")
                message = f"the {quantity.kind} '{quantity.id}' has no {lacks}"
                mistakes.add(message, quantity.at, "Give it one, or an initial assignment.")
        mistakes.raise_if_any()

    def changes(self, targets: Mapping[str, Expr], initial: bool) -> dict[str, Expr]:
        """`Period.changes` that give SBML ids new values, each in its SBML meaning.

        As PEtab has it, a concentration is set in the compartment's new size, and the other concentrations
        stay as they are. In the `initial` period those follow from their initial values instead.
        """
        amounts = self._dynamics.amounts
        wanted = {self._settable(id): value for id, value in targets.items()}
        changes = {name: value for name, value in wanted.items() if name not in amounts}
        direct = dict(changes)
        for name, state in amounts.items():
            old = self._written_out(self._dynamics.volume(name))
            new = substitute(old, direct)
            if name in wanted or (new != old and not initial):
                changes[state] = wanted.get(name, symbol(name)) * new
        return changes

    def _written_out(self, formula: Expr) -> Expr:
        rules = self._content.assigned
        while not rules.keys().isdisjoint(names_in(formula)):
            formula = substitute(formula, rules)
        return formula

    def _settable(self, id: str) -> str:
        if id not in self._names:
            remedy = suggest(id, self._names, "Use the id of a species, compartment or parameter.")
            raise bad_input(f"'{id}' is nothing that can be set in the model '{self.name}'", remedy=remedy)
        if self._names[id] in self._content.assigned:
            raise bad_input(f"'{id}' cannot be set: a rule determines it", remedy="Set what the rule uses.")
        return self._names[id]


def read_sbml(
    files: Files,
    path: Path,
    named_at: Location | None = None,
    *,
    as_states: Collection[str] = (),
    in_amounts: bool = False,
) -> SbmlModel:
    """The constants whose ids are in `as_states` become states without a rate.

    With `in_amounts`, the state behind each species that reacts is its amount.
    """
    source = read_source(files, path, named_at)
    if source.document.getModel() is None:
        raise bad_input("this SBML file has no model", source.at(source.document), "Add a <model>.")
    if source.document.isPackageEnabled("comp"):
        from dynspec.formats.sbml.composition import flatten

        flatten(files, source)
    content = read_content(source, as_states)
    if content.algebraic:
        from dynspec.formats.sbml.algebraic import solve_algebraic_rules

        solve_algebraic_rules(content)
    return SbmlModel(content, as_states, in_amounts)
