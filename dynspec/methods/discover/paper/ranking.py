"""The paper's second selection: solve each sparse model from the validation samples, and rank by AICc."""

import math
from collections.abc import Sequence

import numpy as np

from dynspec.engines.native import Floats
from dynspec.methods.discover.candidate import Candidate
from dynspec.methods.discover.paper.field import Field
from dynspec.methods.discover.paper.regression import Sparse
from dynspec.methods.discover.paper.rows import HORIZON, Rows, Stretches, march
from dynspec.methods.shared import criteria
from dynspec.methods.shared.library import Term

_MOST_SAMPLES = 50
_FEWEST_SAMPLES = 30  # with fewer, the correction would outweigh the fit, so each time counts as a sample
_AT_ONCE = 50  # models


def aicc(squares: float, terms: int, samples: int) -> float:
    """n ln(RSS/n) + 2k + 2(k + 1)(k + 2)/(n - k - 2)"""
    nllh = samples / 2 * math.log(max(squares, 1e-300) / samples)
    return criteria.aicc(nllh, terms + 1, samples) - 2


def rank(field: Field, models: Sequence[Sparse], validation: Rows, spreads: Floats) -> list[Candidate]:
    """The best model with each choice of terms, best first. One that blows up has an infinite criterion."""
    stretches = validation.stretches(
        validation.whole_starts(_MOST_SAMPLES), HORIZON, field.substeps(validation)
    )
    coefficients = np.array([model.coefficients for model in models])
    parts = np.split(coefficients, range(_AT_ONCE, len(models), _AT_ONCE))
    squares = np.concatenate([_squares(field, part, stretches, spreads) for part in parts]).tolist()
    measured, samples = np.isfinite(stretches.targets), len(stretches.start)
    samples = samples if samples >= _FEWEST_SAMPLES else int(measured.sum())
    scored = [
        (aicc(total, int(np.count_nonzero(model.coefficients)), samples), total, model)
        for total, model in zip(squares, models, strict=True)
    ]
    best: dict[bytes, Candidate] = {}
    for criterion, total, model in sorted(scored, key=lambda each: each[:2]):
        if (key := (model.coefficients != 0).tobytes()) not in best:
            misfit = math.sqrt(total / max(measured.sum(), 1))
            best[key] = Candidate(
                _terms(field, model), criterion=criterion, misfit=misfit, origin=model.origin
            )
    return list(best.values())


def _squares(field: Field, coefficients: Floats, stretches: Stretches, spreads: Floats) -> Floats:
    is_used = np.expand_dims(coefficients.any(axis=2), 1)  # a term that a model lacks may be undefined

    def rate(x: Floats, settings: Floats) -> Floats:
        return field.known(x, settings) + np.where(is_used, field.terms(x, settings), 0.0) @ coefficients

    start = np.broadcast_to(stretches.start, (len(coefficients), *stretches.start.shape))
    with np.errstate(all="ignore"):
        states = np.stack(march(rate, stretches._replace(start=start))[1:], axis=1)
        errors = ((states - stretches.targets) / spreads)[:, np.isfinite(stretches.targets)]
        return np.nan_to_num((errors**2).sum(axis=1), nan=math.inf, posinf=math.inf)


def _terms(field: Field, model: Sparse) -> dict[str, dict[Term, float]]:
    """Of a blind field's whole equations, what the known terms leave."""
    found: dict[str, dict[Term, float]] = {}
    for state, terms in field.library.items():
        own, withheld = model.coefficients[:, field.states.index(state)], field.withheld.get(state, {})
        by_column = {field.column_of[term]: term for term in [*terms, *withheld]}
        values = {term: float(own[column]) - withheld.get(term, 0.0) for column, term in by_column.items()}
        found[state] = {term: value for term, value in values.items() if value}
    return found
