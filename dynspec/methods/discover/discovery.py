"""What discovery found, as the sentences, tables and figures draw on it, and as its fields."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas

from dynspec.methods.discover import scores
from dynspec.methods.discover.candidate import Candidate, Equations, PerTerm, Refinement
from dynspec.methods.discover.result import DiscoverResult, RankedCandidate, StateNoise
from dynspec.methods.discover.series import Series
from dynspec.methods.shared.library import Term

MOST_CANDIDATES = 20


@dataclass(frozen=True, eq=False)
class Discovery:
    equations: Equations
    series: Series
    found: Refinement

    @property
    def best(self) -> Candidate:
        return self.found.candidates[0]

    @cached_property
    def errors(self) -> pandas.DataFrame:
        return scores.errors_table(self.series, self.found.courses)

    @property
    def rivals(self) -> list[str]:
        return [each.changes_from(self.best) for each in self.found.candidates[1 : 1 + self.found.rivals]]

    @cached_property
    def errors_by_split(self) -> dict[str, float]:
        return scores.pooled(self.errors, "split")

    @cached_property
    def predictions(self) -> dict[str, float]:
        return scores.pooled(scores.predicted_experiments(self.errors), "experiment")

    def survival(self, state: str, term: Term) -> float:
        return self.found.survival.get(state, {}).get(term, 0.0) if self.found.survival else math.nan


def result(discovery: Discovery) -> DiscoverResult:
    best, found = discovery.best, discovery.found
    survival = {
        state: {t: discovery.survival(state, t) for t in terms} for state, terms in best.terms.items()
    }
    return DiscoverResult(
        terms=_by_text(best, best.terms),
        term_standard_errors=_by_text(best, best.errors),
        survival=_by_text(best, survival),
        parameters=best.estimates,
        standard_errors={name: best.other_errors.get(name) for name in best.estimates},
        candidates=[
            RankedCandidate(
                terms=_by_text(each, each.terms),
                score=each.criterion,
                difference=each.criterion - best.criterion,
                misfit=each.misfit,
            )
            for each in found.candidates[:MOST_CANDIDATES]
        ],
        rivals=discovery.rivals,
        fits=found.fits,
        noise={
            s: StateNoise(additive=n.additive, proportional=n.proportional) for s, n in found.noise.items()
        },
        errors={**discovery.errors_by_split},
        prediction_errors={**discovery.predictions},
    )


def _by_text(candidate: Candidate, numbers: PerTerm) -> dict[str, Any]:
    return {
        state: {term.shown(candidate.constants): numbers.get(state, {}).get(term) for term in terms}
        for state, terms in candidate.terms.items()
    }
