"""The known parts and the whole library with their derivatives, compiled once for all candidates."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dynspec.engines.kernel import kernel
from dynspec.engines.symbolic import Differentiator, Lowering, variable
from dynspec.methods.discover.candidate import Equations
from dynspec.methods.discover.refine.protocols import Phase, estimate
from dynspec.methods.discover.series import Floats
from dynspec.methods.shared.library import Term
from dynspec.problem import TIME, Expr, Parameter
from dynspec.problem.expressions import names_in, substitute, symbol

_MOST_STARTS = 9  # of one term


@dataclass(frozen=True)
class Slot:
    """A term in one equation. One with constants has a slot for each of several values to start them from."""

    state: int
    term: Term
    inner: tuple[int, ...]  # where its constants are among the system's values


class Functions:
    """Formulas of time, states, values and settings, and their derivatives by the states and values."""

    def __init__(self, formulas: Sequence[Expr], moving: Sequence[str], settings: Sequence[str]) -> None:
        nodes = list(map(Lowering({}), formulas))
        slopes = Differentiator({variable(name): i for i, name in enumerate(moving)}).jacobian(nodes)
        inputs = [variable(name) for name in (TIME.name, *moving, *settings)]
        self.count, self.moving, self.inputs = len(nodes), len(moving), len(inputs)
        self.start, self.column = np.array(slopes.start, int), np.array(slopes.column, int)
        self.kernel = kernel(inputs, [*nodes, *slopes.entries])

    def each(self, inputs: Floats, functions: np.ndarray) -> tuple[Floats, Floats]:
        """For each row of inputs, the value and the derivatives of one function."""
        outputs, slopes = self.kernel(inputs), np.zeros((len(inputs), self.moving))
        for function in np.unique(functions):
            rows = np.flatnonzero(functions == function)[:, None]
            entries = np.arange(self.start[function], self.start[function + 1])
            slopes[rows, self.column[entries]] = outputs[rows, self.count + entries]
        return outputs[np.arange(len(inputs)), functions], slopes


class System:
    """Its "values" are the estimated parameters that matter to the states, and then the slots' constants."""

    def __init__(self, equations: Equations, protocols: Mapping[str, Sequence[Phase]]) -> None:
        self.states = equations.states
        phases = list(itertools.chain(*protocols.values()))
        restarts = list(dict.fromkeys(f for phase in phases for f in phase.restarts.values()))
        self._variants = {
            name: list(dict.fromkeys(p.settings[name] for p in phases if not p.settings[name].is_number))
            for name in phases[0].settings
        }
        used = names_in(*restarts, *itertools.chain(*self._variants.values()))
        own = {n: each for n, each in equations.problem.estimated.items() if estimate(n).name in used}
        self.parameters = list(own)
        values = {estimate(name).name: (each, each.nominal) for name, each in own.items()}
        self.slots: list[Slot] = []
        formulas = list(equations.known.values())
        for state, terms in equations.library.items():
            for term, starts in ((each, start) for each in terms for start in _starts(each)):
                inner = tuple(range(len(values), len(values) + len(starts)))
                copies = {name: f"{name}#{index}" for name, index in zip(starts, inner, strict=True)}
                values |= {copies[name]: (term.constants[name], start) for name, start in starts.items()}
                formula = substitute(term.formula, {name: symbol(copy) for name, copy in copies.items()})
                formulas.append(equations.written_out(formula))
                self.slots.append(Slot(self.states.index(state), term, inner))
        self.nominal = np.array([start for _, start in values.values()], float)
        self.lower = np.array([each.lower for each, _ in values.values()], float)
        self.upper = np.array([each.upper for each, _ in values.values()], float)
        self.owners = np.array([slot.state for slot in self.slots], int)
        self.signs = np.array([slot.term.sign for slot in self.slots], int)
        firsts: dict[tuple[int, Term], int] = {}
        self.first_of = np.array([firsts.setdefault((s.state, s.term), i) for i, s in enumerate(self.slots)])

        # A setting is a number plus each formula that it ever has, times a switch. So all inputs are numbers.
        switched = {
            name: symbol(name) + sum(symbol(f"{name}?{i}") * f for i, f in enumerate(variants))
            for name, variants in self._variants.items()
        }
        settings = [
            each
            for name, variants in self._variants.items()
            for each in (name, *(f"{name}?{i}" for i in range(len(variants))))
        ]
        distinct = {formula: i for i, formula in enumerate(dict.fromkeys(formulas))}
        self.function_of = np.array([distinct[formula] for formula in formulas])  # known parts, then slots
        moving = [*self.states, *values]
        self.rates = Functions([substitute(formula, switched) for formula in distinct], moving, settings)
        self.restarts = Functions(restarts, moving, ())
        self.restart_of = {formula: i for i, formula in enumerate(restarts)}

    def settings(self, phase: Phase) -> list[float]:
        numbers = []
        for name, variants in self._variants.items():
            value = phase.settings[name]
            numbers += [float(value) if value.is_number else 0.0, *(float(value == f) for f in variants)]
        return numbers

    def terms(self, slots: Sequence[int]) -> tuple[int, ...]:
        """The same for all candidates that differ only in where their constants started."""
        return tuple(self.first_of[list(slots)].tolist())

    def inner(self, slots: Sequence[int]) -> list[int]:
        """The values that a candidate with these slots estimates."""
        return [*range(len(self.parameters)), *(index for slot in slots for index in self.slots[slot].inner)]


def _starts(term: Term) -> Iterator[dict[str, float]]:
    choices = 5 if len(term.constants) == 1 else 3
    combinations = itertools.product(*(_spread(each)[:choices] for each in term.constants.values()))
    for values in itertools.islice(combinations, _MOST_STARTS):
        yield dict(zip(term.constants, values, strict=True))


def _spread(constant: Parameter) -> list[float]:
    low, high, middle = constant.lower, constant.upper, constant.nominal
    if constant.scale == "linear" and math.isfinite(high - low):
        others = [low + share * (high - low) for share in (0.3, 0.7, 0.1, 0.9)]
    else:
        others = [middle * factor for factor in (1 / 3, 3, 1 / 10, 10)]
    return list(dict.fromkeys([middle, *(value for value in others if low <= value <= high)]))
