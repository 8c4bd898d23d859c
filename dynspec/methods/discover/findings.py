"""What discovery found in plain words, and the reasons to doubt it."""

import math
from collections.abc import Iterator

import numpy as np

from dynspec.methods.discover import scores
from dynspec.methods.discover.completion import SPEC_NAME
from dynspec.methods.discover.discovery import Discovery
from dynspec.methods.shared.library import formula_text
from dynspec.methods.shared.wording import quoted
from dynspec.problem.errors import listing

_MOST_RIVALS = 3  # that are named
# A held-out error is bad above this share of the state's sd, and this multiple of the training error.
_BAD_SHARE, _BAD_MULTIPLE = 0.3, 3.0


def answer(discovery: Discovery) -> Iterator[str]:
    best, found = discovery.best, discovery.found
    offered = sum(map(len, discovery.equations.library.values()))
    size = f"{best.size or 'none'} of the library's {offered} terms"
    if not found.fits:
        yield f"No candidate fits the data. The closest has {size}:"
    else:
        yield f"The best candidate has {size}:"
    model = discovery.equations.problem.model.completed({})
    for state in discovery.equations.library:
        known = model.rate_of_change(state)
        yield f"{state}' = {best.sum_text(state, '' if known == 0 else formula_text(known))}"
    if values := best.estimates:
        errors = {name: best.other_errors.get(name, math.nan) for name in values}
        if estimates := [f"{n} = {values[n]:.4g} ± {e:.2g}" for n, e in errors.items() if math.isfinite(e)]:
            yield f"Also estimated, with standard errors: {listing(estimates)}."
    yield from _on_held_out(discovery)
    yield f"The model is written as the spec {SPEC_NAME}.yaml, and later tasks work on it."


def doubts(discovery: Discovery) -> Iterator[str]:
    if rivals := discovery.rivals:
        others = "the next one" if len(rivals) == 1 else f"the next {len(rivals)}"
        yield f"The data cannot tell the best candidate from {others}." + "".join(
            f" As good: the same {each}." for each in rivals[:_MOST_RIVALS]
        )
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
        where = quoted(dict.fromkeys(failed["experiment"]))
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
