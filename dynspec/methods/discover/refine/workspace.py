"""What the regression, the search and the findings share."""

from functools import cached_property

import numpy as np

from dynspec.methods.discover.candidate import Candidate, Equations
from dynspec.methods.discover.refine.grid import Grid
from dynspec.methods.discover.refine.prices import Prices
from dynspec.methods.discover.refine.protocols import protocols
from dynspec.methods.discover.refine.stepper import Guess
from dynspec.methods.discover.refine.system import System
from dynspec.methods.discover.refine.tracks import tracks
from dynspec.methods.discover.series import Floats, Series
from dynspec.methods.shared.library import Term
from dynspec.problem.errors import bad_input, listing

_LEAST_POINTS = 3  # beyond those that the initial values and parameters take up


class Workspace:
    def __init__(self, equations: Equations, series: Series) -> None:
        self.equations, self.series, self.protocols = equations, series, protocols(equations)
        self.system = system = System(equations, self.protocols)
        training = series.only("train")
        if not training.trajectories:
            raise bad_input("no measurement of a state is left to fit", remedy="Mark some rows as 'train'.")
        self.grid = grid = Grid(system, self.protocols, list(tracks(training, self.protocols)))
        if (spare := grid.points - len(system.parameters)) < _LEAST_POINTS:
            count = grid.seen.sum()
            raise bad_input(
                f"there are too few points to discover equations from: {count}, at distinct times",
                remedy=f"Even one term needs {count + _LEAST_POINTS - spare}. Measure at more times.",
            )
        is_defined = np.isfinite(self.rates.sum(axis=0))
        if undefined := [state for state, fine in zip(system.states, is_defined, strict=False) if not fine]:
            raise bad_input(
                f"the known part of the equation of {listing(undefined)} is undefined on the data",
                remedy="Look for a division by zero, or a root or logarithm of a value that is not positive.",
            )
        self.is_defined = is_defined[len(system.states) :]
        self.prices = Prices(system, grid.points, self.is_defined)

    @cached_property
    def rates(self) -> Floats:
        """By visit: the known parts and then the slots, on the smoothed data."""
        system = self.system
        return system.rates.kernel(self.grid.inputs(system.nominal))[:, system.function_of]

    def guess(self, candidate: Candidate) -> Guess:
        """Without the terms that are undefined or have the wrong sign."""
        system, chosen = self.system, {}
        values = system.nominal.copy()
        for index, name in enumerate(system.parameters):
            values[index] = candidate.parameters.get(name, values[index])
        for index in np.unique(system.first_of[self.is_defined]).tolist():
            slot = system.slots[index]
            coefficient = candidate.terms.get(system.states[slot.state], {}).get(slot.term, 0.0)
            if coefficient and np.isfinite(coefficient) and coefficient * slot.term.sign >= 0:
                chosen[index] = coefficient
                for name, at in zip(slot.term.constants, slot.inner, strict=True):
                    values[at] = candidate.constants.get(name, values[at])
        values = np.clip(values, system.lower, system.upper)
        return Guess(tuple(chosen), np.array(list(chosen.values())), values, self.grid.nodes)

    def candidate(self, guess: Guess) -> Candidate:
        others = self.by_name(guess.slots, guess.values[self.system.inner(guess.slots)])
        parameters = {name: others.pop(name) for name in self.system.parameters}
        return Candidate(self.by_term(guess.slots, guess.coefficients), others, parameters)

    def by_term(self, slots: tuple[int, ...], numbers: Floats) -> dict[str, dict[Term, float]]:
        found: dict[str, dict[Term, float]] = {state: {} for state in self.equations.library}
        for index, number in zip(slots, numbers, strict=True):
            slot = self.system.slots[index]
            found[self.system.states[slot.state]][slot.term] = float(number)
        return found

    def by_name(self, slots: tuple[int, ...], numbers: Floats) -> dict[str, float]:
        """Of the parameters, and then the constants in these slots."""
        constants = (name for slot in slots for name in self.system.slots[slot].term.constants)
        return dict(zip([*self.system.parameters, *constants], map(float, numbers), strict=True))
