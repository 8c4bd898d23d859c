"""From libSBML's elements to a Content, with every inconsistency on the way collected."""

import math
from collections import ChainMap
from collections.abc import Collection, Iterator, Mapping

import sympy

from dynspec.formats.sbml.content import Content, Kind, Quantity
from dynspec.formats.sbml.mathml import Names, Translator, located, real
from dynspec.formats.sbml.source import Element, Source
from dynspec.problem import TIME, Event, Expr, Location, Reaction
from dynspec.problem.errors import Mistakes, suggest
from dynspec.problem.expressions import ZERO, as_condition, as_number, symbol


def read_content(source: Source, settable: Collection[str]) -> Content:
    """`settable` are ids that must stay names, even where a number could take their place."""
    return _Reader(source, settable).read()


def _each(items: Element) -> list[Element]:
    return list(map(items.get, range(items.size())))


class _Reader:
    def __init__(self, source: Source, settable: Collection[str]) -> None:
        self.source, self.model, self.mistakes = source, source.document.getModel(), Mistakes()
        self.content = Content(self.model.getId() or source.path.stem)
        self.rules = _each(self.model.getListOfRules())
        self.reactions = _each(self.model.getListOfReactions())
        self.settable = {*settable, *self._targets()}
        self.ids: dict[str, Location] = {}
        functions = {
            each.getId(): each.getMath()
            for each in _each(self.model.getListOfFunctionDefinitions())
            if self._claim(each) and each.getBody() is not None
        }
        self.translate = Translator(functions, self.content.rate_of)

    def read(self) -> Content:
        self._declare()
        self.mistakes.raise_if_any()
        self._read_rules()
        self.content.reactions = [self._reaction(each) for each in self.reactions]
        self.content.events = list(self._events())
        self._refuse_constraints()
        self.mistakes.raise_if_any()
        return self.content

    def _targets(self) -> Iterator[str]:
        yield from (rule.getVariable() for rule in self.rules)
        yield from (each.getSymbol() for each in _each(self.model.getListOfInitialAssignments()))
        for event in _each(self.model.getListOfEvents()):
            yield from (each.getVariable() for each in _each(event.getListOfEventAssignments()))

    def _claim(self, element: Element) -> bool:
        id, at = element.getId(), self.source.at(element)
        if id in self.ids:
            self.mistakes.add(
                f"the id '{id}' is repeated", at, f"It first stands on line {self.ids[id].line}."
            )
        return self.ids.setdefault(id, at) is at

    def _declare(self) -> None:
        model, content = self.model, self.content
        compartments, species = _each(model.getListOfCompartments()), _each(model.getListOfSpecies())
        parameters = _each(model.getListOfParameters())
        references = [
            reference
            for reaction in self.reactions
            for side in (reaction.getListOfReactants(), reaction.getListOfProducts())
            for reference in _each(side)
            if reference.isSetId() and model.getLevel() > 2
        ]
        for element in (*compartments, *species, *parameters, *self.reactions, *references):
            self._claim(element)
        self.mistakes.raise_if_any()
        content.places.update(self.ids)
        for id, at in self.ids.items():
            content.symbols[id] = symbol(content.new_name(id, at) if id == TIME.name else id)
        for function in _each(model.getListOfFunctionDefinitions()):
            content.symbols.pop(function.getId(), None)
        for each in compartments:
            self._add("compartment", each, each.getSize() if each.isSetSize() else None)
        for each in parameters:
            self._add("parameter", each, each.getValue() if each.isSetValue() else None)
        points = {each.getId() for each in compartments if each.getSpatialDimensionsAsDouble() == 0}
        for each in species:
            self._add_species(each, points)
        for each in references:
            value = each.getStoichiometry() if each.isSetStoichiometry() else None
            is_free = not each.getConstant() and any(rule.isAlgebraic() for rule in self.rules)
            if value is None or is_free or each.getId() in self.settable:
                self._add("stoichiometry", each, value)
            else:
                content.symbols[each.getId()] = real(value)

    def _add(self, kind: Kind, element: Element, value: float | None) -> Quantity:
        id = element.getId()
        quantity = Quantity(kind, id, self.ids[id], value, element.getConstant())
        self.content.quantities[self.content.symbols[id].name] = quantity
        return quantity

    def _add_species(self, element: Element, points: Collection[str]) -> None:
        if element.isSetInitialAmount():
            value = element.getInitialAmount()
        else:
            value = element.getInitialConcentration() if element.isSetInitialConcentration() else None
        species = self._add("species", element, value)
        species.compartment = self._find(element.getCompartment(), species.at, "compartment")
        is_point = element.getCompartment() in points
        species.is_concentration = not (element.getHasOnlySubstanceUnits() or is_point)
        species.value_is_amount = element.isSetInitialAmount()
        species.is_boundary = element.getBoundaryCondition()
        factor = element.getConversionFactor() or self.model.getConversionFactor()
        if factor and (name := self._find(factor, species.at, "parameter")):
            species.conversion = symbol(name)

    def _find(self, id: str, at: Location, kind: str | None = None) -> str | None:
        """Our name of a quantity, which must be of the given kind."""
        quantities, found = self.content.quantities, self.content.symbols.get(id, ZERO)
        if found.is_Symbol and found.name in quantities and kind in (None, quantities[found.name].kind):
            return found.name
        known = [each.id for each in quantities.values() if kind in (None, each.kind)]
        what = kind or "species, compartment or parameter"
        self.mistakes.add(f"there is no {what} '{id}'", at, suggest(id, known, "Declare it in the model."))
        return None

    def _formula(self, holder: Element, what: str, names: Names | None = None) -> Expr | None:
        """None where the formula is left out, as SBML level 3 version 2 allows."""
        tree = None if holder is None else holder.getMath()
        if tree is None:
            return None
        with located(self.mistakes, what, lambda: self.source.at(holder)):
            return self.translate(tree, names or self.content.symbols)
        return ZERO

    def _number(self, holder: Element, what: str, names: Names | None = None) -> Expr | None:
        formula = self._formula(holder, what, names)
        return None if formula is None else as_number(formula)

    def _assign(self, into: dict[str, Expr], holder: Element, id: str, what: str) -> None:
        at, content = self.source.at(holder), self.content
        name, formula = self._find(id, at), self._number(holder, f"the {what} for '{id}'")
        if name is None or formula is None:
            return
        if name in into or name in content.assigned or (into is content.assigned and name in content.rates):
            self.mistakes.add(
                f"the {what} for '{id}' conflicts with another rule or assignment", at, "Keep one."
            )
        elif content.quantities[name].is_constant and into is not content.initial:
            self.mistakes.add(
                f"'{id}' is constant, but the {what} changes it", at, 'Declare it constant="false".'
            )
        into[name] = formula
        if into is content.assigned or into is content.initial:
            content.places[name] = at

    def _read_rules(self) -> None:
        content = self.content
        for rule in self.rules:
            if rule.isAssignment():
                self._assign(content.assigned, rule, rule.getVariable(), "assignment rule")
            elif rule.isRate():
                self._assign(content.rates, rule, rule.getVariable(), "rate rule")
            elif (formula := self._number(rule, "an algebraic rule")) is not None:
                content.algebraic.append((formula, self.source.at(rule)))
        for each in _each(self.model.getListOfInitialAssignments()):
            self._assign(content.initial, each, each.getSymbol(), "initial assignment")

    def _reaction(self, element: Element) -> Reaction:
        id, law = element.getId(), element.getKineticLaw()
        if element.isSetFast() and element.getFast():
            remedy = 'Set fast="false", and give it large rate constants.'
            self.mistakes.add(f"fast reactions are not supported: '{id}' is one", self.ids[id], remedy)
        local = {} if law is None else self._local_parameters(id, law)
        names = ChainMap(local, self.content.symbols) if local else None
        rate = self._number(law, f"the kinetic law of '{id}'", names)
        if rate is None:
            self.mistakes.add(f"the reaction '{id}' has no kinetic law", self.ids[id], "Give it a rate.")
        reactants, products = (
            self._side(element.getListOfReactants()),
            self._side(element.getListOfProducts()),
        )
        return Reaction(self.content.symbols[id].name, reactants, products, rate, element.getReversible())

    def _local_parameters(self, reaction: str, law: Element) -> dict[str, Expr]:
        """Each becomes a parameter of the model, named as libSBML would promote it."""
        local = {}
        for each in _each(
            law.getListOfLocalParameters() if law.getLevel() > 2 else law.getListOfParameters()
        ):
            at, id = self.source.at(each), each.getId()
            if id in local:
                self.mistakes.add(f"the local parameter '{id}' is repeated", at, "Keep one.")
            name = self.content.new_name(f"{reaction}_{id}", at)
            value = each.getValue() if each.isSetValue() else None
            self.content.quantities[name] = Quantity("parameter", name, at, value, True)
            local[id] = symbol(name)
        return local

    def _side(self, references: Element) -> Mapping[str, Expr]:
        content = self.content
        side: dict[str, Expr] = {}
        for reference in _each(references):
            at = self.source.at(reference)
            name = self._find(reference.getSpecies(), at, "species")
            if name is None or content.quantities[name].is_boundary:
                continue
            if content.quantities[name].is_constant or name in content.assigned or name in content.rates:
                message = f"a reaction changes '{reference.getSpecies()}', which is constant or has a rule"
                self.mistakes.add(message, at, 'Give the species boundaryCondition="true".')
            side[name] = side.get(name, ZERO) + self._stoichiometry(reference, at)
        return side

    def _stoichiometry(self, reference: Element, at: Location) -> Expr:
        if reference.getLevel() > 2 and reference.isSetId():
            return self.content.symbols[reference.getId()]
        if reference.isSetStoichiometryMath():
            formula = self._number(reference.getStoichiometryMath(), "a stoichiometry")
            if formula is not None:
                return formula
        if math.isnan(reference.getStoichiometry()):
            self.mistakes.add(
                f"the stoichiometry of '{reference.getSpecies()}' is missing", at, "Give it one."
            )
        return real(reference.getStoichiometry())

    def _events(self) -> Iterator[Event]:
        for index, element in enumerate(_each(self.model.getListOfEvents()), 1):
            name = element.getId() or self.content.new_name(f"event{index}", self.source.at(element))
            assignments: dict[str, Expr] = {}
            for each in _each(element.getListOfEventAssignments()):
                self._assign(assignments, each, each.getVariable(), "event assignment")
            trigger = element.getTrigger()
            condition = self._formula(trigger, f"the trigger of '{name}'")
            if condition is not None:
                yield Event(
                    name,
                    as_condition(condition),
                    assignments,
                    delay=self._number(element.getDelay(), f"the delay of '{name}'"),
                    priority=self._number(element.getPriority(), f"the priority of '{name}'"),
                    fires_at_start=not trigger.getInitialValue(),
                    persistent=trigger.getPersistent(),
                    uses_trigger_values=element.getUseValuesFromTriggerTime(),
                )

    def _refuse_constraints(self) -> None:
        for each in _each(self.model.getListOfConstraints()):
            if self._formula(each, "a constraint") not in (None, sympy.true):
                remedy = "Remove it: a constraint does not change the dynamics."
                self.mistakes.add("constraints are not supported", self.source.at(each), remedy)
