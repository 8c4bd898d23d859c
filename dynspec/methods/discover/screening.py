"""What the data say of a library before any search: too many terms, undefined ones, and collinear ones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from dynspec.methods.base import Flaws
from dynspec.methods.discover.candidate import Equations
from dynspec.methods.discover.options import DiscoverOptions
from dynspec.methods.discover.paper.field import Field
from dynspec.methods.discover.series import Floats, Series
from dynspec.methods.shared import library
from dynspec.methods.shared.library import LibraryEntry, Term, vocabulary
from dynspec.problem import Problem, SpecError
from dynspec.problem.errors import bad_input, listing

_FEWEST_TIMES = 4
_COLLINEAR = 1e-5  # what other terms leave of one, as a share of its size
_TAKES_PART = 1e-3  # a term's weight in such a combination
_MOST_ROWS = 2000  # to look for collinear terms in
_MOST_NAMED = 3


def data_flaws(options: DiscoverOptions, problem: Problem) -> Flaws:
    """Of a library that has no others."""
    try:
        series = Series.of(problem).only("train")
    except SpecError as error:
        yield from (((), each.message, each.remedy) for each in error.mistakes)
        return
    words = vocabulary(problem, series.typical)
    for state, terms in library.lower(options.library, words).items():
        points = sum(len(np.unique(each.times)) for each in series.trajectories)
        if points < max(_FEWEST_TIMES, len(terms) / 2):
            message = (
                f"there are too few points for this library: {points}, for {len(terms)} terms of '{state}'"
            )
            remedy = f"Offer fewer terms, or measure more: a point for each two terms, and at least {_FEWEST_TIMES}."
            yield ("library",), message, remedy
            break
    state = problem.model.incomplete[0]
    typed = {
        (index, position): library.lower([LibraryEntry(terms=[text])], words)[state][0]
        for index, entry in enumerate(options.library)
        for position, text in enumerate(entry.terms or ())
    }
    undefined = _OnData(Equations(problem, {state: list(typed.values())}), series).undefined if typed else {}
    for (index, position), term in typed.items():
        if term in undefined:
            text = (options.library[index].terms or ())[position]
            remedy = "Remove it, or make it safe there, as in sqrt(max(x, 0)) or log(x + 1)."
            yield (
                ("library", index, "terms", position),
                f"the term '{text}' is undefined {undefined[term]}",
                remedy,
            )


def screen(equations: Equations, series: Series) -> tuple[Equations, list[str]]:
    """Without the terms that are undefined on the data, and with sentences on what is amiss."""
    data = _OnData(equations, series.only("train"))
    kept = {
        s: [term for term in terms if term not in data.undefined] for s, terms in equations.library.items()
    }
    doubts = []
    if data.undefined:
        names = listing(dict.fromkeys(term.text() for term in data.undefined))
        doubts.append(
            f"Left out as undefined on the data: {names}; the first {next(iter(data.undefined.values()))}."
        )
        if empty := [state for state, terms in kept.items() if not terms]:
            message = f"every term for {listing(empty)} is undefined on the data: {names}"
            raise bad_input(message, remedy="Offer terms that allow for the data's zero or negative values.")
    times = len(
        {(each.experiment, time) for each in data.series.trajectories for time in each.times.tolist()}
    )
    if times <= (most := max(map(len, kept.values()))):
        doubts.append(
            f"There are too few points for the library: {times} distinct times, for {most} terms. "
            "Other combinations of terms may fit as well."
        )
    relations = list(dict.fromkeys(each for terms in kept.values() for each in data.collinear(terms)))
    if relations:
        more = f"; and {len(relations) - _MOST_NAMED} more" if len(relations) > _MOST_NAMED else ""
        doubts.append(
            f"Some terms are collinear on the data, and can stand in for each other: "
            f"{'; '.join(relations[:_MOST_NAMED])}{more}."
        )
    return replace(equations, library=kept), doubts


class _OnData:
    """The terms at the measured rows. What a row lacks is interpolated; an unmeasured state is arbitrary."""

    def __init__(self, equations: Equations, series: Series) -> None:
        self.series, self.field = series, Field(equations)
        parts = [
            np.column_stack(
                [_filled(each.times, each.values), self.field.settings_at(each.experiment, each.times)]
            )
            for each in series.trajectories
        ]
        self.times = np.concatenate([each.times for each in series.trajectories])
        x, settings = np.hsplit(np.concatenate(parts), [len(series.states)])
        self.values = self.field.terms(x, np.column_stack([settings, self.times]))

    @cached_property
    def undefined(self) -> dict[Term, str]:
        """Where each such term is."""
        wrong = ~np.isfinite(self.values)
        counts, firsts = wrong.sum(axis=0), self.times[wrong.argmax(axis=0)]
        return {
            term: f"at {counts[column]:,} of {len(wrong):,} measured points, as at time {firsts[column]:g}"
            for term, column in self.field.column_of.items()
            if counts[column]
        }

    def collinear(self, terms: Sequence[Term]) -> Iterator[str]:
        """Each term that is a combination of earlier ones, with those."""
        # An activating Hill function is 1 less the repressing one, on any data: that is no news.
        ratios = {term: term.formula.as_numer_denom() for term in terms if not term.constants}
        repressing = {
            (bottom - top, bottom) for top, bottom in ratios.values() if top.is_number and bottom != 1
        }
        terms = [term for term, ratio in ratios.items() if ratio not in repressing]
        values = self.values[:: len(self.values) // _MOST_ROWS + 1, [self.field.column_of[t] for t in terms]]
        if len(np.unique(values, axis=0)) <= len(terms):  # so few points make anything collinear
            return
        factor = values / np.maximum(np.linalg.norm(values, axis=0), 1e-300)
        factor = np.asarray(np.linalg.qr(factor, mode="r"))  # the same angles, in fewer rows
        independent: list[int] = []
        basis = np.empty((len(factor), 0))
        for index, column in enumerate(factor.T):
            rest = column - basis @ (basis.T @ column)
            rest -= basis @ (basis.T @ rest)
            if np.linalg.norm(rest) > _COLLINEAR:
                independent.append(index)
                basis = np.column_stack([basis, rest / np.linalg.norm(rest)])
                continue
            weights = np.linalg.lstsq(factor[:, independent], column)[0]
            others = [
                terms[i].text() for i, w in zip(independent, weights, strict=True) if abs(w) > _TAKES_PART
            ]
            yield (
                f"{terms[index].text()} with {listing(others, 5)}"
                if others
                else f"{terms[index].text()} is 0"
            )


def _filled(times: Floats, values: Floats) -> Floats:
    arbitrary = np.random.default_rng(0).uniform(0.5, 1.5, values.shape) if np.isnan(values).any() else values
    for_each = zip(values.T, np.isfinite(values).T, arbitrary.T, strict=True)
    return np.transpose(
        [
            np.where(ok, each, np.interp(times, times[ok], each[ok])) if ok.any() else other
            for each, ok, other in for_each
        ]
    )
