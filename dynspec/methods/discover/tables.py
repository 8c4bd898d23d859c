"""The tables of `discover`."""

import math

import numpy as np
import pandas

from dynspec.methods.discover.completion import coefficient_names, experiment_names
from dynspec.methods.discover.discovery import MOST_CANDIDATES, Discovery
from dynspec.methods.shared.frames import with_distinct_columns


def tables(discovery: Discovery) -> dict[str, pandas.DataFrame]:
    best, found = discovery.best, discovery.found
    names = coefficient_names(discovery.equations.problem, best)
    terms = [
        (
            state,
            term.shown(best.constants),
            value,
            best.errors.get(state, {}).get(term, math.nan),
            discovery.survival(state, term),
            names[state, term],
        )
        for state, own in best.terms.items()
        for term, value in own.items()
    ]
    candidates = [
        {"rank": rank, "score": each.criterion, "difference": each.criterion - best.criterion}
        | {
            "term_count": each.size,
            "misfit": each.misfit,
            "changes": each.changes_from(best),
            "origin": each.origin,
        }
        | {f"{state}'": each.sum_text(state) for state in discovery.equations.library}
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
            terms, columns=["equation", "term", "coefficient", "standard_error", "survival", "parameter"]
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
