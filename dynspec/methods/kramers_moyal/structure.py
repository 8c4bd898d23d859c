"""The problems that are regressed: with the library's terms in place of `unknown`, or in units of intensity."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import sympy

from dynspec.engines.native import Floats
from dynspec.formats.export.names import Names, declared
from dynspec.formats.formula import NAME
from dynspec.methods.kramers_moyal.options import vocabulary
from dynspec.methods.shared import library
from dynspec.methods.shared.library import LibraryEntry, Term
from dynspec.problem import Parameter, Problem
from dynspec.problem.expressions import substitute, symbol
from dynspec.problem.fields import laplacian
from dynspec.problem.rewriting import mapped, names_used


@dataclass(frozen=True)
class Structure:
    problem: Problem  # with its `unknown`
    terms: Mapping[str, Mapping[str, Term]]  # by state, and by the name of their coefficients
    noises: Mapping[str, str]  # the amplitudes that were added, by state

    def completed(self, values: Mapping[str, float]) -> Problem:
        """Only with the terms and noises that `values` names."""
        parameters, parts = dict(self.problem.parameters), {}
        for state, terms in self.terms.items():
            kept = {name: term for name, term in terms.items() if name in values}
            parts[state] = sympy.Add(*(symbol(name) * term.formula for name, term in kept.items()))
            for name, term in kept.items():
                bounds = (0.0 if term.sign > 0 else -math.inf, 0.0 if term.sign < 0 else math.inf)
                parameters |= {name: Parameter(0.0, True, *bounds), **term.constants}
        added = {state: symbol(name) for state, name in self.noises.items() if name in values}
        parameters |= {each.name: Parameter(0.0, True, 0.0) for each in added.values()}
        model = replace(self.problem.model.completed(parts), noise=self.problem.model.noise or added)
        whole = replace(self.problem, model=model, parameters=parameters)
        spare = vocabulary(self.problem).constants.keys() - names_used(whole)
        whole = replace(
            whole, parameters={name: each for name, each in parameters.items() if name not in spare}
        )
        within = {n: min(max(values[n], p.lower), p.upper) for n, p in whole.estimated.items() if n in values}
        return whole.with_values(within)


def _names(problem: Problem) -> Names:
    return Names([*declared(problem.model), *problem.parameters, "x", "y"], valid=NAME.pattern)


def structure(problem: Problem, entries: Sequence[LibraryEntry], typical: Floats) -> Structure:
    """A spec that has no `noise` gets a constant one for each state, as in the paper."""
    model, names = problem.model, _names(problem)
    sizes = dict(zip(model.states, np.sqrt((typical**2).mean(axis=1)).tolist(), strict=True))
    offered, terms = library.lower(entries, vocabulary(problem, sizes)), {}
    for state, own in offered.items():
        formulas = [model.rate_of_change(state), *(term.formula for term in own)]
        if laplacian(state) not in model.inputs_of(formulas):
            own = [*own, Term(symbol(laplacian(state)), sign=1)]
        terms[state] = {names.fresh(f"k{position}_{state}"): term for position, term in enumerate(own, 1)}
    noises = {} if model.noise else {state: names.fresh(f"noise_{state}") for state in model.states}
    return Structure(problem, terms, noises)


def in_intensities(problem: Problem, typical: Floats) -> tuple[Problem, dict[str, tuple[str, str]]]:
    """The same equations for scale × field + offset, and the names of those two for each state."""
    model, names, added, fields = problem.model, _names(problem), {}, {}
    camera = {
        state: (names.fresh(f"scale_{state}"), names.fresh(f"offset_{state}")) for state in model.states
    }
    for (state, (scale, offset)), values in zip(camera.items(), typical, strict=True):
        low, middle, high = np.quantile(values, [0.001, 0.5, 0.999]).tolist()
        rest = float(model.states[state]) if model.states[state].is_number else 0.0
        size = (high - low) / max(abs(rest), 1.0)
        added[scale] = Parameter(size, True, size / 100, size * 100, "log10")
        added[offset] = Parameter(middle - size * rest, True)
        fields[state] = (symbol(state) - symbol(offset)) / symbol(scale)
        fields[laplacian(state)] = symbol(laplacian(state)) / symbol(scale)
    scaled = replace(
        model,
        reactions=(),
        definitions=mapped(model.definitions, lambda formula: substitute(formula, fields)),
        odes={s: symbol(camera[s][0]) * substitute(model.rate_of_change(s), fields) for s in model.states},
        noise={s: symbol(camera[s][0]) * substitute(each, fields) for s, each in model.noise.items()},
    )
    return replace(problem, model=scaled, parameters={**problem.parameters, **added}), camera
