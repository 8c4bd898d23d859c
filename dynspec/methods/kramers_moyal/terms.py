"""The terms that were found for `unknown`, in words and tables."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import pandas

from dynspec.methods.base import Outcome, Plot
from dynspec.methods.kramers_moyal import figures
from dynspec.methods.kramers_moyal.elimination import best_of
from dynspec.methods.kramers_moyal.search import Search
from dynspec.methods.kramers_moyal.structure import Structure
from dynspec.methods.shared.wording import sum_text
from dynspec.problem.errors import listing


def with_terms(outcome: Outcome, terms: Structure, searched: Search) -> Outcome:
    values, errors = outcome.fields["parameters"], outcome.fields["standard_errors"]
    found, found_errors, shares, runners, sentences = {}, {}, {}, [], []
    rows: list[dict[str, Any]] = []
    for state, offered in terms.terms.items():
        names = {term.shown(values): name for name, term in offered.items() if name in values}
        found[state] = {text: values[name] for text, name in names.items()}
        found_errors[state] = {text: errors[name] for text, name in names.items()}
        shares[state] = {text: searched.survival(state, name) for text, name in names.items()}
        for name, term in offered.items():
            row = {"equation": state, "term": term.shown(values), "parameter": name if name in values else ""}
            rows.append(
                row
                | {
                    "coefficient": values.get(name),
                    "standard_error": errors.get(name),
                    "survival": searched.survival(state, name),
                }
            )
        chosen = ((values[name], offered[name].factor(values)) for name in names.values())
        sentences.append(f"The unknown part of {state} is {sum_text(chosen)}.")
        best = best_of(searched.paths[state])
        for each in searched.paths[state]:
            own = dict(zip(searched.names, each.values.tolist(), strict=True))
            kept = [(each.values[i], offered[searched.names[i]].factor(own)) for i in each.kept]
            if len(kept) <= len(best.kept) + 1 and each.criterion < math.inf:
                gap = each.criterion - best.criterion
                runners.append(
                    {
                        "equation": state,
                        "term_count": len(kept),
                        "difference": gap,
                        "terms": sum_text(kept),
                    }
                )
    unsure = [
        f"{row['term']} in {row['equation']}" for row in rows if row["parameter"] and row["survival"] <= 0.5
    ]
    doubts = [f"Chosen in at most half of the movies or their parts: {listing(unsure)}."] if unsure else []
    if noises := [f"{values[name]:.4g} in {state}" for state, name in terms.noises.items() if name in values]:
        sentences.append(f"The noise is {listing(noises)}.")
    if not terms.problem.movies[0].is_calibrated:
        sentences.append("The fields are in units of intensity.")
    library = pandas.DataFrame(rows).astype({"coefficient": float, "standard_error": float})
    plot = Plot("The elimination of terms.", partial(figures.draw_elimination, searched, terms))
    return replace(
        outcome,
        fields={**outcome.fields, "terms": found, "term_standard_errors": found_errors, "survival": shares},
        answer=[*sentences, *outcome.answer],
        doubts=[*outcome.doubts, *doubts],
        tables={
            "terms": library[library["parameter"] != ""],
            **outcome.tables,
            "library": library,
            "candidates": pandas.DataFrame(runners),
        },
        plots={**outcome.plots, "elimination": plot},
        state=terms,
    )
