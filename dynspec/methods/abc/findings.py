"""The answer of `abc` in plain words, and the reasons to doubt it."""

from collections.abc import Iterator

import numpy as np

from dynspec.methods.abc.checks import Check
from dynspec.methods.abc.inference import Inference
from dynspec.methods.abc.options import AbcOptions, without_noise
from dynspec.methods.forward.paths import clipping_doubt
from dynspec.methods.posterior.summary import quantiles, summarise
from dynspec.methods.shared.wording import counted, medians
from dynspec.problem.errors import listing

_FEWEST_EFFECTIVE = 100
_NOTABLE_FAILURES = 0.01  # of the last generation's simulations
_STILL_NARROWING = 0.75  # a spread, relative to that of two generations before
_MOST_OUTLIERS = 1 / 3  # of the data; if more are missed, the model is what is wrong


def answer(found: Inference, simulations: int, failed: int, check: Check | None) -> list[str]:
    last = found.last
    effort = f"{counted(len(found.generations), 'generation')} and {simulations:,} simulations"
    if found.is_tempered:
        sentences = [
            f"There is no posterior yet: after {effort}, the temperature is {last.level:.3g}, not 1."
        ]
    else:
        kind = (
            "the posterior under the noise model" if found.method == "exact" else "an approximate posterior"
        )
        sentences = [
            f"After {effort}, {len(last.particles):,} weighted particles describe {kind}, "
            f"with an effective sample size of {last.particles.ess:,.0f}."
        ]
        if found.has_variants:
            sentences = [_about_variants(found), *sentences, *_about_the_best(found)]
    if failed:
        sentences.append(f"{failed:,} simulations failed, and their particles were rejected.")
    if check:
        sentences.append(f"{check.covered.mean():.0%} of the data lie within their 90% predictive intervals.")
        if check.far.any() and not _is_misfit(found, check):
            sentences.append(f"These lie far outside, and may be outliers: {_far_rows(check)}.")
    return sentences


def doubts(found: Inference, options: AbcOptions, check: Check | None) -> Iterator[str]:
    more = f"Raise '{found.stopped}' and use --resume."
    if found.is_tempered:
        yield (
            f"The run reached '{found.stopped}' at temperature {found.last.level:.3g}. Its particles are spread "
            f"more widely than the posterior, and are not reported as that. {more}"
        )
    elif (ess := found.particles(found.best).ess) < _FEWEST_EFFECTIVE:
        whose = f" of '{found.models.names[found.best]}'" * found.has_variants
        yield f"The effective sample size{whose} is only {ess:.0f}, so the figures are rough. Raise 'population'."
    if found.last.failed > _NOTABLE_FAILURES * found.last.simulations:
        yield (
            f"{found.last.failed / found.last.simulations:.0%} of the last generation's simulations failed, so the "
            "result leaves out whatever values make the model fail. "
            f"The first failed because {found.last.cause}"
        ).rstrip(".") + "."
    if check and check.clipped[0]:
        yield clipping_doubt(*check.clipped)
    if found.method == "distance":
        yield from _about_distances(found, options, more)
    if check and _is_misfit(found, check):
        remedy = "The model or its noise does not fit them."
        if found.method == "exact":
            remedy += " If they are outliers, use laplace or student noise, or 'method: distance'."
        count = f"{check.far.sum():,} of the data"
        yield f"{count} lie far outside their predictive intervals: {_far_rows(check)}. {remedy}"
    elif not check and not found.is_tempered:
        yield "Too few simulations were left, or succeeded, for a predictive check."


def _about_distances(found: Inference, options: AbcOptions, more: str) -> Iterator[str]:
    problem = found.models.each[found.best].problem
    if problem.model.dynamics == "ode" and not problem.model.external and without_noise(problem):
        yield (
            f"The model is deterministic, and {listing(without_noise(problem))} has no noise, so the spread of the "
            "particles shows the threshold and not the uncertainty. Declare 'noise', or set 'method: exact'."
        )
    elif found.stopped != "threshold" and (narrowing := _still_narrowing(found)):
        yield f"The last generations still narrowed {listing(narrowing)}, so the posterior is likely narrower. {more}"
    if options.learn and not found.learned:
        yield "The run ended before the regression was used. Lower 'after', or raise the budget."
    if found.has_variants:
        yield (
            "With distances, the probabilities of variants depend on the threshold and on what is compared. "
            "They can mislead if summaries leave out what tells the variants apart."
        )


def _about_variants(found: Inference) -> str:
    first, second = np.argsort(-found.probabilities, kind="stable")[:2]
    names, probabilities = found.models.names, found.probabilities
    if not probabilities[second]:
        return f"'{names[first]}' is the most probable variant: no other has any particles left."
    return (
        f"'{names[first]}' is the most probable variant, at {probabilities[first]:.3f} "
        f"± {found.standard_errors[first]:.3f}. Next is '{names[second]}', at {probabilities[second]:.2g}."
    )


def _about_the_best(found: Inference) -> Iterator[str]:
    name = found.models.names[found.best]
    if draws := found.draws(found.best):
        yield f"In '{name}', the medians and 90% intervals are {medians(summarise(draws))}."
    yield f"The posterior, the predictive check and any later tasks are of '{name}' alone."


def _still_narrowing(found: Inference) -> list[str]:
    before, now = found.draws(found.best, max(len(found.generations) - 3, 0)), found.draws(found.best)
    if not (before and now):
        return []
    old, new = (np.ptp(quantiles(each, (0.1, 0.9)), axis=0) for each in (before, now))
    return [
        name for name, is_narrower in zip(now.names, new < _STILL_NARROWING * old, strict=True) if is_narrower
    ]


def _is_misfit(found: Inference, check: Check) -> bool:
    return bool(check.far.mean() > (0 if found.method == "exact" else _MOST_OUTLIERS))


def _far_rows(check: Check) -> str:
    rows = check.rows.select(check.far)
    return listing(
        (f"{n} = {v:g} at {t:g}" for n, v, t in zip(rows.observable, rows.value, rows.time, strict=True)), 5
    )
