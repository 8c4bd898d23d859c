"""Which terms of the library make up `unknown`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dynspec.engines.native import Floats
from dynspec.methods.kramers_moyal.averages import Averages, Binner
from dynspec.methods.kramers_moyal.elimination import Quadratic, Selection, best_of
from dynspec.methods.kramers_moyal.estimation import Estimate, estimate
from dynspec.methods.kramers_moyal.regression import Equations, residual_variances, sample_count
from dynspec.methods.kramers_moyal.structure import Structure
from dynspec.problem import Problem

_LEAST_NOISE = 0.2  # of a state's residual variance; the noise of other states explains less than that


@dataclass(frozen=True)
class Search:
    names: Sequence[str]  # of the values in a `Selection`
    paths: Mapping[str, Sequence[Selection]]  # by state
    repeats: Mapping[
        str, Sequence[Sequence[Selection]]
    ]  # the path of each movie, or of each quarter of the only one
    chosen: Problem

    def survival(self, state: str, name: str) -> float:
        index = list(self.names).index(name)
        return float(np.mean([index in best_of(path).kept for path in self.repeats[state]]))


def search(
    structure: Structure, binner: Binner, is_corrected: bool, generator: np.random.Generator
) -> Search:
    volume = binner.movies[0].space.cell_volume
    plain = dict(zip(structure.problem.model.states, residual_variances(binner.sampled(None)), strict=True))
    start = {name: 0.0 for terms in structure.terms.values() for name in terms}
    start |= {name: float(np.sqrt(plain[state] * volume)) for state, name in structure.noises.items()}
    equations = Equations(structure.completed(start))
    found = estimate(equations, binner, is_corrected, generator)
    sources: dict[int, list[Averages]] = defaultdict(list)
    for part in found.parts:
        sources[part.source].append(part)
    whole, owns = found.part(found.table.averages), [found.part(parts) for parts in sources.values()]
    covariance, values, paths = found.covariance(), equations.named(found.values), {}
    repeats: dict[str, list[Sequence[Selection]]] = {}
    for state, terms in structure.terms.items():
        quadratic = _quadratic(structure, found, state, whole, covariance)
        paths[state], repeats[state] = quadratic.path(), []
        for parts, (own, information) in zip(sources.values(), owns, strict=True):
            share = sample_count(parts) / quadratic.samples
            alone = replace(quadratic, values=own, information=information, size=quadratic.size * share)
            repeats[state].append(replace(alone, samples=sample_count(parts)).path())
        best = best_of(paths[state])
        values |= {equations.names[i]: float(best.values[i]) for i in (*quadratic.free, *best.kept)}
        values = {n: v for n, v in values.items() if n not in terms or equations.names.index(n) in best.kept}
    for state, name in structure.noises.items():
        own = found.table.variances[equations.states.index(state)]
        camera = found.table.camera[equations.states.index(state)] / binner.movies[0].interval
        if values[name] ** 2 / volume < max(_LEAST_NOISE * (own - camera), 0.02 * own):
            del values[name]
    return Search(equations.names, paths, repeats, structure.completed(values))


def _quadratic(
    structure: Structure, found: Estimate, state: str, whole: tuple[Floats, Floats], covariance: Floats
) -> Quadratic:
    equations, (values, information) = found.table.equations, whole
    level, slopes = found.table.model(found.values)
    rows = found.table.rows == equations.states.index(state)
    signs = {equations.names.index(name): int(term.sign) for name, term in structure.terms[state].items()}
    own = [i for i, name in enumerate(equations.names) if name in structure.problem.parameters]
    free = [i for i in own if slopes[rows, i].any()]
    block = np.ix_(list(signs), list(signs))
    inflation = max(float(np.trace(covariance[block] @ information[block])) / len(signs), 1.0)
    samples = sample_count(found.table.averages)
    return Quadratic(values, information, signs, free, samples, inflation, float(level[rows] @ level[rows]))
