"""The known terms and the library, as functions of arrays of states."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np
import sympy

from dynspec.engines import symbolic
from dynspec.engines.kernel import Kernel, kernel
from dynspec.engines.native import Floats
from dynspec.engines.protocol import Protocol
from dynspec.methods.discover.candidate import Equations
from dynspec.methods.discover.paper.rows import Rows
from dynspec.methods.shared.library import Term
from dynspec.problem import TIME, Expr, RunError, limits
from dynspec.problem.expressions import ZERO, names_in, number, substitute

MAX_SUBSTEPS = 16
_STABLE_STEP = 2.0  # times the fastest rate; the Runge-Kutta method turns unstable at 2.8


class Field:
    """Parameters and the constants inside terms stand at their nominal values.

    `columns` are the distinct terms of all equations, and `column_of` says where each term is among them.
    A blind field has no known part where there is an unknown one. Its summands join the library instead,
    and `withheld` has their coefficients.
    """

    def __init__(self, equations: Equations, is_blind: bool = False) -> None:
        self.equations, self.states = equations, equations.states
        problem = equations.problem
        changed = {name for each in problem.experiments.values() for p in each.periods for name in p.changes}
        self._nominal = {name: number(each.nominal) for name, each in problem.parameters.items()}
        self._fixed = {name: value for name, value in self._nominal.items() if name not in changed}
        known = {state: substitute(formula, self._fixed) for state, formula in equations.known.items()}
        self.library = {state: list(terms) for state, terms in equations.library.items()}
        self.withheld: dict[str, dict[Term, float]] = {}
        for state in self.library if is_blind else ():
            self._withhold(state, known[state])
            known[state] = ZERO
        formulas = {term: self.formula(term) for terms in self.library.values() for term in terms}
        self.columns = {each: i for i, each in enumerate(dict.fromkeys(formulas.values()))}
        self.column_of = {term: self.columns[formula] for term, formula in formulas.items()}

        self._protocol = Protocol(replace(problem, model=problem.model.completed({})), problem.experiments)
        settings = sorted(names_in(*self.columns, *known.values()) - {*self.states, TIME.name})
        self._settings = [symbolic.variable(name) for name in settings]
        self._inputs = [*self._protocol.states, *self._settings, symbolic.CLOCK]
        self._known = [self._protocol.lower(formula) for formula in known.values()]
        used, others = names_in(*self.columns), enumerate([*settings, TIME.name], len(self.states))
        self.drivers = [index for index, name in others if name in used]  # the other inputs of the library

    def known(self, x: Floats, settings: Floats) -> Floats:
        return _evaluate(self._known_kernel, x, settings)

    def terms(self, x: Floats, settings: Floats) -> Floats:
        """[..., column]"""
        return _evaluate(self._library_kernel, x, settings)

    @cached_property
    def linearised(self) -> Kernel:
        """The known terms, followed by their Jacobian."""
        sparse = symbolic.Differentiator(self._protocol.states).jacobian(self._known)
        dense = np.full((len(self.states),) * 2, self._protocol.lower(ZERO), object)
        dense[np.repeat(np.arange(len(dense)), np.diff(sparse.start)), sparse.column] = sparse.entries
        return kernel(self._inputs, [*self._known, *dense.ravel()])

    def substeps(self, rows: Rows) -> int:
        """How many steps a solve takes from one row to the next: more for fast known terms, and for gaps."""
        count, some = len(self.states), slice(None, None, len(rows) // 1000 + 1)
        jacobians = _evaluate(self.linearised, rows.filled[some], rows.timed_settings[some])[:, count:]
        rates = np.linalg.eigvals(np.nan_to_num(jacobians, posinf=0, neginf=0).reshape(-1, count, count))
        stiffness = np.quantile(np.abs(rates).max(axis=1) * rows.steps[some], 0.95)
        if stiffness > _STABLE_STEP * MAX_SUBSTEPS:
            raise RunError(
                "the known terms are too fast for the time between measurements, as this method takes at "
                f"most {MAX_SUBSTEPS} steps there. Use 'method: integral'."
            )
        steps = rows.steps[rows.steps > 0]
        unevenness = min(np.quantile(steps, 0.95) / np.median(steps) / 2, 4.0)
        return int(np.ceil(max(stiffness / _STABLE_STEP, unevenness)))

    def settings_at(self, experiment: str, times: Floats) -> Floats:
        """[time, setting]"""
        entries = self._protocol.entries_at(experiment, times, self._settings)
        distinct, which = np.unique(entries, return_inverse=True)
        nodes = (self._protocol.entries.nodes[entry] for entry in distinct)
        values = [float(symbolic.replace(node, self._nominal_nodes)) for node in nodes]
        return np.array(values)[which].reshape(entries.shape)

    @cached_property
    def _nominal_nodes(self) -> dict[symbolic.Node, symbolic.Node]:
        return {symbolic.variable(name): self._protocol.lower(each) for name, each in self._nominal.items()}

    @cached_property
    def _known_kernel(self) -> Kernel:
        return kernel(self._inputs, self._known)

    @cached_property
    def _library_kernel(self) -> Kernel:
        return kernel(self._inputs, [self._protocol.lower(formula) for formula in self.columns])

    def formula(self, term: Term) -> Expr:
        """As it stands among the columns."""
        values = {name: number(each.nominal) for name, each in term.constants.items()}
        return substitute(self.equations.written_out(substitute(term.formula, values)), self._fixed)

    def _withhold(self, state: str, known: Expr) -> None:
        listed = {self.formula(term): term for term in self.library[state] if not term.constants}
        self.withheld[state] = {}
        known = sympy.expand_mul(known) if _multiplied_terms(known) <= limits.LIBRARY_TERMS else known
        for shape, coefficient in known.as_coefficients_dict().items() if known != 0 else ():
            if shape not in listed:
                self.library[state].append(Term(shape))
            self.withheld[state][listed.get(shape) or Term(shape)] = float(coefficient)


def _multiplied_terms(part: Expr) -> int:
    """A product of n sums has 2^n terms once multiplied out."""
    counts = [_multiplied_terms(each) for each in part.args]
    return sum(counts) if part.is_Add else math.prod(counts) if part.is_Mul else max(counts, default=1)


def _evaluate(function: Kernel, x: Floats, settings: Floats) -> Floats:
    """`settings` end with time, and may lack the leading axes of `x`."""
    inputs = joined(x, settings)
    return function(inputs.reshape(-1, inputs.shape[-1])).reshape(*x.shape[:-1], -1)


def joined(x: Floats, settings: Floats) -> Floats:
    inputs = np.empty((*x.shape[:-1], x.shape[-1] + settings.shape[-1]))
    inputs[..., : x.shape[-1]], inputs[..., x.shape[-1] :] = x, settings
    return inputs
