"""A model as SBML Level 3 Version 2.

The XML is written here because libSBML rounds every number to 15 digits when it writes.
"""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from dynspec.formats.export.compartments import find_species, needs_late_factors
from dynspec.formats.export.mathml import element, mathml
from dynspec.formats.export.names import Names, declared
from dynspec.formats.export.reactions import with_plain_coefficients
from dynspec.problem import Event, Expr, Model, Parameter, Reaction
from dynspec.problem.errors import bad_input
from dynspec.problem.expressions import ONE, names_in, symbol


def sbml_ids(model: Model, parameters: Mapping[str, Parameter]) -> Names:
    """The SBML id of each state, constant, definition and parameter."""
    return Names([*declared(model), *parameters])


def sbml_text(
    model: Model,
    parameters: Mapping[str, Parameter],
    ids: Names | None = None,
    title: str = "model",
    plain: Collection[str] | None = None,
) -> str:
    """The symbol `ids[name]` has the value of `name`. By default the ids are those of `sbml_ids`.

    With `plain`, species return to their compartments; see `find_species`.
    """
    writer = _Writer(model, sbml_ids(model, parameters) if ids is None else ids, plain)
    namespace = "http://www.sbml.org/sbml/level3/version2/core"
    root = element("sbml", writer.whole(parameters, title), xmlns=namespace, level="3", version="2")
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


_LISTS = ("Compartments", "Species", "Parameters", "InitialAssignments", "Rules", "Reactions", "Events")


def _flag(value: bool) -> str:
    return "true" if value else "false"


def _double(value: float) -> str:
    return {"nan": "NaN", "inf": "INF", "-inf": "-INF"}.get(text := repr(float(value)), text)


def _listed(**lists: list[Element]) -> list[Element]:
    return [element(f"listOf{name}", *members) for name, members in lists.items() if members]


class _Writer:
    def __init__(self, model: Model, ids: Names, plain: Collection[str] | None) -> None:
        self.model, self.ids = model, ids
        self.lists: dict[str, list[Element]] = {name: [] for name in _LISTS}
        self.species = find_species(model, plain)
        self.species_names = {each.name for each in self.species.values()}
        self.compartments = {each.compartment for each in self.species.values()}
        self.cell = ids.fresh("cell") if None in self.compartments else ""
        # The states that SBML holds as a concentration, and its name.
        self.amounts = {state: each.name for state, each in self.species.items() if each.name != state}

    def whole(self, parameters: Mapping[str, Parameter], title: str) -> Element:
        model = self.model
        if self.cell:
            cell = element("compartment", id=self.cell, spatialDimensions="3", size="1", constant="true")
            self.lists["Compartments"].append(cell)
        for name, formula in model.states.items():
            self.quantity(name, formula)
        for name, parameter in parameters.items():
            self.quantity(name, parameter.nominal, constant=True)
        for name, formula in model.constants.items():
            self.quantity(name, formula, constant=True)
        concentrations = set(self.amounts.values())
        for name, formula in model.definitions.items():
            if name not in concentrations:
                self.quantity(name, None)
                self.rule("assignmentRule", name, formula)
        for state, name in self.amounts.items():
            self.add("Parameters", "parameter", state, constant="false")
            self.rule("assignmentRule", state, symbol(name) * self.size(state))
        plain = (each for reaction in self.reactions() for each in with_plain_coefficients(reaction))
        self.lists["Reactions"] = [self.reaction(each) for each in plain]
        self.lists["Events"] = [self.event(each) for each in model.events]
        return element("model", *_listed(**self.lists), id=self.ids.fresh(title))

    def add(self, where: str, tag: str, name: str, **attributes: str) -> None:
        self.lists[where].append(Element(tag, {"id": self.ids[name], **attributes}))

    def holding(self, tag: str, formula: Expr, **attributes: str) -> Element:
        made = Element(tag, attributes)
        made.append(mathml(formula, self.ids))
        return made

    def rule(self, tag: str, name: str, formula: Expr) -> None:
        self.lists["Rules"].append(self.holding(tag, formula, variable=self.ids[name]))

    def size(self, name: str) -> Expr:
        """What the species' symbol is multiplied by to give its amount."""
        species = self.species[name]
        return symbol(species.compartment or "") if species.is_concentration else ONE

    def initial(self, name: str, value: Expr | float | None, attribute: str) -> dict[str, str]:
        """The attribute for a number; any other formula becomes an initial assignment."""
        if value is None or isinstance(value, int | float) or (value.is_Number and math.isfinite(value)):
            return {} if value is None else {attribute: _double(value)}
        assignment = self.holding("initialAssignment", value, symbol=self.ids[name])
        self.lists["InitialAssignments"].append(assignment)
        return {}

    def quantity(self, name: str, value: Expr | float | None, constant: bool = False) -> None:
        if name in self.compartments:
            is_sizeless = isinstance(value, float) and math.isnan(value)
            size = {} if is_sizeless else self.initial(name, value, "size")
            self.add(
                "Compartments", "compartment", name, spatialDimensions="3", **size, constant=_flag(constant)
            )
        elif name in self.species:
            self.one_species(name, value)
        else:
            self.add(
                "Parameters",
                "parameter",
                name,
                **self.initial(name, value, "value"),
                constant=_flag(constant),
            )

    def one_species(self, name: str, value: Expr | None) -> None:
        species, size = self.species[name], self.size(name)
        value = value / size if name in self.amounts else value
        if value is not None and (value * size).is_Number:
            initial = self.initial(species.name, value * size, "initialAmount")
        else:
            initial = self.initial(species.name, value, "initialConcentration")
        self.add(
            "Species",
            "species",
            species.name,
            compartment=self.ids[species.compartment] if species.compartment else self.cell,
            **initial,
            hasOnlySubstanceUnits=_flag(not species.is_concentration),
            boundaryCondition="false",
            constant="false",
        )

    def reactions(self) -> Iterator[Reaction]:
        """In SBML's terms, where a reaction changes amounts."""

        def side(given: Mapping[str, Expr]) -> dict[str, Expr]:
            return {
                self.species[name].name: n if name in self.amounts else n * self.size(name)
                for name, n in given.items()
            }

        for each in self.model.reactions:
            yield Reaction(each.name, side(each.reactants), side(each.products), each.rate)
        for name, formula in self.model.odes.items():
            if len(self.model.terms[name]) == 1 and name not in self.amounts:
                self.rule("rateRule", name, formula)
            else:  # SBML allows no rate rule for a species that reacts
                yield Reaction(f"{name}_change", {}, side({name: ONE}), formula)

    def reaction(self, reaction: Reaction) -> Element:
        def references(side: Mapping[str, Expr]) -> list[Element]:
            return [
                element("speciesReference", species=self.ids[name], stoichiometry=_double(n), constant="true")
                for name, n in side.items()
            ]

        others = (names_in(reaction.rate) & self.species_names) - {*reaction.reactants, *reaction.products}
        lists = _listed(
            Reactants=references(reaction.reactants),
            Products=references(reaction.products),
            Modifiers=[
                element("modifierSpeciesReference", species=self.ids[name]) for name in sorted(others)
            ],
        )
        law = self.holding("kineticLaw", reaction.rate)
        return element("reaction", *lists, law, id=self.ids.fresh(reaction.name), reversible="true")

    def event(self, event: Event) -> Element:
        flags = {"initialValue": _flag(not event.fires_at_start), "persistent": _flag(event.persistent)}
        parts = [self.holding("trigger", event.trigger, **flags)]
        timing = {"priority": event.priority, "delay": event.delay}
        parts += [self.holding(tag, formula) for tag, formula in timing.items() if formula is not None]
        factors = {name: factor for name, factor in event.factors.items() if name not in self.amounts}
        if needs_late_factors(self.model, replace(event, factors=factors)):
            remedy = "Compute all its values on firing, with 'values_from: firing'."
            raise bad_input(f"SBML cannot express the 'factors' of event '{event.name}'", remedy=remedy)
        assignments = [
            self.holding(
                "eventAssignment",
                value * factors.get(name, ONE),
                variable=self.ids[self.amounts.get(name, name)],
            )
            for name, value in event.assignments.items()
        ]
        return element(
            "event",
            *parts,
            *_listed(EventAssignments=assignments),
            id=self.ids.fresh(event.name),
            useValuesFromTriggerTime=_flag(event.uses_trigger_values),
        )
