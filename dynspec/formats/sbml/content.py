"""What an SBML model says, in SymPy, before anything is made a state."""

from dataclasses import dataclass, field
from typing import Literal

import sympy

from dynspec.formats.sbml.mathml import real
from dynspec.problem import TIME, Event, Expr, Location, Reaction
from dynspec.problem.expressions import ONE, ZERO, as_number, symbol

Kind = Literal["compartment", "species", "parameter", "stoichiometry"]


@dataclass
class Quantity:
    """Anything that has a value. A species' symbol means its concentration if `is_concentration`."""

    kind: Kind
    id: str
    at: Location
    value: float | None
    is_constant: bool
    compartment: str | None = None
    is_concentration: bool = False
    value_is_amount: bool = False
    is_boundary: bool = False
    conversion: Expr = ONE

    def stated_value(self, as_amount: bool) -> Expr:
        """The value in its attributes, or NaN. `as_amount` matters only for a species."""
        value = sympy.nan if self.value is None else real(self.value)
        if self.compartment is None or self.value_is_amount == as_amount:
            return value
        return value * symbol(self.compartment) if as_amount else value / symbol(self.compartment)


@dataclass
class Content:
    """Everything is keyed by our names, which are the SBML ids unless `symbols` says otherwise."""

    name: str
    symbols: dict[str, Expr] = field(default_factory=dict)  # by SBML id
    places: dict[str, Location] = field(default_factory=dict)  # also the names that are taken
    quantities: dict[str, Quantity] = field(default_factory=dict)
    initial: dict[str, Expr] = field(default_factory=dict)
    assigned: dict[str, Expr] = field(default_factory=dict)
    rates: dict[str, Expr] = field(default_factory=dict)
    algebraic: list[tuple[Expr, Location]] = field(default_factory=list)
    reactions: list[Reaction] = field(default_factory=list)  # in substance per time, without boundary species
    events: list[Event] = field(default_factory=list)
    rate_names: dict[str, str] = field(default_factory=dict)  # the name that stands for rateOf(key)

    @property
    def definitions(self) -> dict[str, Expr]:
        return self.assigned | {reaction.name: reaction.rate for reaction in self.reactions}

    @property
    def renamed(self) -> dict[str, Expr]:
        """The ids that are not names of ours, and what they stand for."""
        return {id: value for id, value in self.symbols.items() if not value.is_Symbol or value.name != id}

    def new_name(self, wanted: str, at: Location) -> str:
        while wanted in self.places or wanted == TIME.name:
            wanted += "_"
        self.places[wanted] = at
        return wanted

    def rate_of(self, formula: Expr) -> Expr:
        """The chain rule, down to names whose rates are defined once the states are known."""
        terms = []
        for free in sorted(formula.free_symbols, key=str):
            if free != TIME and free.name not in self.rate_names:
                self.rate_names[free.name] = self.new_name(f"rateOf_{free.name}", self.places[free.name])
            terms.append(slope(formula, free) * (ONE if free == TIME else symbol(self.rate_names[free.name])))
        return sympy.Add(*terms)


def slope(formula: Expr, by: Expr) -> Expr:
    """The derivative by a real symbol, between the jumps."""
    stand_in = sympy.Dummy(real=True)
    reals = {free: sympy.Dummy(real=True) for free in formula.free_symbols} | {by: stand_in}
    derivative = formula.xreplace(reals).diff(stand_in)
    jumps = dict.fromkeys(derivative.atoms(sympy.Subs, sympy.Derivative, sympy.DiracDelta), ZERO)
    kinks = {step: as_number(step.args[0] > 0) for step in derivative.atoms(sympy.Heaviside)}
    return derivative.xreplace(jumps | kinks).xreplace({new: old for old, new in reals.items()})
