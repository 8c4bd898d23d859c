"""What discovery found, as fields, sentences and tables."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas

from dynspec.methods.discover import scores
from dynspec.methods.discover.candidate import Candidate, Equations, PerTerm, Refinement
from dynspec.methods.discover.completion import SPEC_NAME, experiment_names
from dynspec.methods.discover.result import DiscoverResult, RankedCandidate, StateNoise
from dynspec.methods.discover.series import Series
from dynspec.methods.shared.frames import with_distinct_columns
from dynspec.methods.shared.library import Term, formula_text
from dynspec.problem.errors import listing

MOST_CANDIDATES = 20
# A held-out error is bad above this share of the state's sd, and this multiple of the training error.
_BAD_SHARE, _BAD_MULTIPLE = 0.3, 3.0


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
        return [changes(self.best, each) for each in self.found.candidates[1 : 1 + self.found.rivals]]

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


def answer(discovery: Discovery) -> Iterator[str]:
    best, found = discovery.best, discovery.found
    offered = sum(map(len, discovery.equations.library.values()))
    size = f"{best.size or 'none'} of the library's {offered} terms"
    if not found.fits:
        yield f"No candidate fits the data. The closest has {size}:"
    elif found.rivals:
        yield f"The data cannot tell {found.rivals + 1} candidates apart. The first has {size}:"
    else:
        yield f"The best candidate has {size}:"
    model = discovery.equations.problem.model.completed({})
    for state in discovery.equations.library:
        known = model.rate_of_change(state)
        yield f"{state}' = {sum_text(best, state, '' if known == 0 else formula_text(known))}"
    if values := best.estimates:
        errors = {name: best.other_errors.get(name, math.nan) for name in values}
        if estimates := [f"{n} = {values[n]:.4g} ± {e:.2g}" for n, e in errors.items() if math.isfinite(e)]:
            yield f"Also estimated, with standard errors: {listing(estimates)}."
    for rival in found.candidates[1 : 1 + min(found.rivals, 3)]:
        yield f"As good: the same {changes(best, rival)}."
    yield from _on_held_out(discovery)
    yield f"The model is written as the spec {SPEC_NAME}.yaml, and later tasks work on it."


def doubts(discovery: Discovery) -> Iterator[str]:
    errors = discovery.errors
    usual = errors["state"].map(scores.pooled(errors[errors["split"] == "train"], "state"))
    is_bad = (errors["relative"] > _BAD_SHARE) & (errors["rmse"] > _BAD_MULTIPLE * usual)
    if len(bad := errors[is_bad & (errors["split"] != "train") & np.isfinite(errors["rmse"])]):
        worst = bad.loc[bad["relative"].idxmax()]
        yield (
            f"The best candidate predicts held-out rows badly: in '{worst['experiment']}', "
            f"it misses {worst['state']} by {worst['relative']:.2g} times that state's sd."
        )
    if len(failed := errors[np.isinf(errors["rmse"])]):
        where = listing(dict.fromkeys(f"'{name}'" for name in failed["experiment"]))
        yield f"The best candidate's solution blows up before the last measurement of {where}."


def _on_held_out(discovery: Discovery) -> Iterator[str]:
    errors, by_split = discovery.errors, discovery.errors_by_split
    ends = errors[~errors["experiment"].isin(list(discovery.predictions))].groupby("split")["last_time"].max()
    split = "test" if "test" in by_split else "validation"
    if math.isfinite(by_split.get(split, math.inf)):
        reach = f", which go on to time {ends[split]:g}" if ends.get(split, -math.inf) > ends["train"] else ""
        yield (
            f"Its root mean square error is {by_split['train']:.3g} on the training rows, "
            f"and {by_split[split]:.3g} on the {split} rows{reach}."
        )
    if discovery.predictions:
        each = (f"{error:.3g} for '{name}'" for name, error in discovery.predictions.items())
        yield f"It predicts other experiments with a root mean square error of {listing(each)}."


def changes(best: Candidate, other: Candidate) -> str:
    """As in "with x^2 in x', without y in y'"."""
    parts = []
    for word, has, lacks in (("with", other, best), ("without", best, other)):
        own = ((state, term) for state, terms in has.terms.items() for term in terms)
        if names := [
            f"{term.text()} in {state}'" for state, term in own if (state, term) not in lacks.structure
        ]:
            parts.append(f"{word} {listing(names, 6)}")
    return "; ".join(parts)


def tables(discovery: Discovery) -> dict[str, pandas.DataFrame]:
    best, found = discovery.best, discovery.found
    terms = [
        (
            state,
            _text(best, term),
            value,
            best.errors.get(state, {}).get(term, math.nan),
            discovery.survival(state, term),
        )
        for state, own in best.terms.items()
        for term, value in own.items()
    ]
    candidates = [
        {"rank": rank, "score": each.criterion, "difference": each.criterion - best.criterion}
        | {
            "term_count": each.size,
            "misfit": each.misfit,
            "changes": changes(best, each),
            "origin": each.origin,
        }
        | {f"{state}'": sum_text(each, state) for state in discovery.equations.library}
        for rank, each in enumerate(found.candidates[:MOST_CANDIDATES], 1)
    ]
    values = best.estimates
    optional = {
        "parameters": pandas.DataFrame(
            [(name, value, best.other_errors.get(name, math.nan)) for name, value in values.items()],
            columns=["parameter", "estimate", "standard_error"],
        ),
        "survival": survival_table(discovery),
    }
    return {
        "terms": pandas.DataFrame(
            terms, columns=["equation", "term", "coefficient", "standard_error", "survival"]
        ),
        "candidates": pandas.DataFrame(candidates),
        **{name: frame for name, frame in optional.items() if len(frame)},
        "errors": discovery.errors,
        "trajectories": _trajectories(discovery),
    }


def survival_table(discovery: Discovery) -> pandas.DataFrame:
    """Of the best candidate's terms, and of any other that a resample chose."""
    survival, chosen = discovery.found.survival, discovery.best.structure
    rows = [
        (state, term.text(), discovery.survival(state, term), (state, term) in chosen)
        for state, terms in (discovery.equations.library.items() if survival else ())
        for term in terms
        if (state, term) in chosen or discovery.survival(state, term)
    ]
    return pandas.DataFrame(rows, columns=["equation", "term", "survival", "in_best"])


def _trajectories(discovery: Discovery) -> pandas.DataFrame:
    courses, states = discovery.found.courses, discovery.series.states
    values = np.concatenate([np.empty((0, 1 + len(states))), *(np.c_[c.times, c.values] for c in courses)])
    frame = pandas.DataFrame(values, columns=["time", *states])
    names = np.repeat(experiment_names(courses), [len(each.times) for each in courses])
    frame.insert(0, "experiment", names, allow_duplicates=True)
    return with_distinct_columns(frame)


def _text(candidate: Candidate, term: Term, digits: int = 6) -> str:
    """Values replace names in the text, not in the formula, which would multiply a Hill term's K^n out."""
    values = {name: candidate.constants.get(name, each.nominal) for name, each in term.constants.items()}
    shown = {name: f"({v:.{digits}g})" if v < 0 else f"{v:.{digits}g}" for name, v in values.items()}
    return re.sub(r"[\w.]+", lambda word: shown.get(word[0], word[0]), term.text())


def sum_text(candidate: Candidate, state: str, text: str = "") -> str:
    """`text`, with the candidate's terms for this state added to it."""
    for term, value in candidate.terms.get(state, {}).items():
        factor = _text(candidate, term, 4)
        factor = f"({factor})" if term.formula.is_Add or factor.startswith("-") else factor
        product = f"{abs(value):.4g}" + (
            factor[1:] if factor == "1" or factor.startswith("1/") else f"*{factor}"
        )
        text += (" - " if value < 0 else " + ") + product if text else "-" * (value < 0) + product
    return text or "0"


def _by_text(candidate: Candidate, numbers: PerTerm) -> dict[str, Any]:
    return {
        state: {_text(candidate, term): numbers.get(state, {}).get(term) for term in terms}
        for state, terms in candidate.terms.items()
    }
