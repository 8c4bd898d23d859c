"""What a term must gain in twice the log-likelihood.

This is BIC with a prior over terms, as in Chen and Chen's extended BIC (Biometrika 95:759, 2008): of many terms,
some fit by chance. A term competes with those of its equation that are no more complex than it is;
one that another equation has too, as with any reaction, competes only with the other terms in use.
"""

import math
from collections.abc import Sequence

import numpy as np
import sympy

from dynspec.methods.discover.refine.system import System
from dynspec.methods.shared.criteria import aic, aicc
from dynspec.methods.shared.library import Term

_NOT_POLYNOMIAL = 2.5  # the degree that such a term counts as


class Prices:
    def __init__(self, system: System, points: int, is_usable: np.ndarray) -> None:
        self._system, self._points = system, points
        degrees = {term: _degree(term) for term in {slot.term for slot in system.slots}}
        degree = np.array([degrees[slot.term] for slot in system.slots])
        is_first = system.first_of == np.arange(len(degree))
        simpler = [
            np.sum(is_first & (system.owners == owner) & (degree <= own))
            for owner, own in zip(system.owners, degree, strict=True)
        ]
        self._estimates = np.array([1 + len(slot.inner) for slot in system.slots])
        self._choice = 2 * np.log(simpler)
        each = self._estimates * math.log(max(points, 8)) + self._choice
        self.each = np.where(is_usable, each, np.inf)
        # With a positive and with a negative coefficient.
        self.by_sign = np.where(system.signs[:, None] == [-1, 1], np.inf, self.each[:, None])

    def estimates(self, slots: Sequence[int]) -> int:
        return int(self._estimates[list(slots)].sum()) + len(self._system.parameters)

    def total(self, slots: Sequence[int]) -> float:
        """With AICc's correction for few points."""
        count = self.estimates(slots)
        correction = aicc(0.0, count, self._points) - aic(0.0, count, self._points)
        by_formula = {self._system.function_of[len(self._system.states) + slot]: slot for slot in slots}
        repeats = [slot for slot in slots if slot not in by_formula.values()]
        rebate = sum(max(self._choice[slot] - 2 * math.log(len(by_formula)), 0.0) for slot in repeats)
        return float(self.each[list(slots)].sum() - rebate) + correction


def _degree(term: Term) -> float:
    if term.formula.is_number:
        return 1
    if term.constants or not term.formula.is_polynomial():
        return _NOT_POLYNOMIAL
    powers = (factor.as_base_exp() for factor in sympy.Mul.make_args(term.formula) if not factor.is_number)
    return float(sum(exponent for _, exponent in powers))
