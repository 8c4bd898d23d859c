"""What the profiles mean, in plain words."""

import math
from collections.abc import Iterator, Sequence

import scipy

from dynspec.methods.profile.information import LocalView
from dynspec.methods.profile.profiles import Profile
from dynspec.methods.profile.result import ProfileResult
from dynspec.methods.profile.sides import Side
from dynspec.methods.profile.walk import UNRESOLVED
from dynspec.methods.shared.wording import MOST_NAMED, counted, percent
from dynspec.problem import Problem
from dynspec.problem.errors import listing

_TOO_MANY_MISSES = 1.8  # times as many as the level allows
_FAILURES = {
    "unsolvable": "the model cannot be solved beyond",
    "unconverged": "the searches do not converge beyond",
    "inexact": "the solver is too inexact at",
    "better": "the fit still improves at",
}


def answer(result: ProfileResult, profiles: Sequence[Profile]) -> list[str]:
    sentences = []
    if closed := [each for each in profiles if each.verdict == "identifiable"]:
        shown = listing((f"{each.name} ({_range(*each.reached)})" for each in closed), MOST_NAMED)
        verdict = (
            f"All {len(closed)} are identifiable"
            if len(closed) == len(profiles) > MOST_NAMED
            else "Identifiable"
        )
        sentences.append(f"{verdict}, with {percent(result.level)} intervals: {shown}.")
    if half := [each for each in profiles if each.verdict == "one-sided"]:
        sentences.append(f"Limited on one side only: {listing(map(_one_sided, half), MOST_NAMED)}.")
    if flat := [each for each in profiles if each.verdict == "flat"]:
        shown = listing((each.name + _made_up_for(each) for each in flat), MOST_NAMED)
        sentences.append(f"Flat, so not determined by the data: {shown}.")
    if failed := [each.name for each in profiles if each.verdict == "unresolved"]:
        sentences.append(f"Unresolved: {listing(failed, MOST_NAMED)}.")
    if result.improvement:
        sentences.append(
            f"An optimum that is better by {result.improvement:.3g} was found on the way. It replaces the fit, "
            f"with a negative log-likelihood of {result.nllh:.2f}, and the profiles are taken from it."
        )
    if result.priors:
        sentences.append(
            "The priors count, as in the fit, so these are profiles of the posterior density. "
            "For the likelihood alone, fit with 'priors: false'."
        )
    if weak := result.weak_directions:
        weakest = listing((f"{name} {weight:+.2f}" for name, weight in weak[0].weights.items()), MOST_NAMED)
        count = f"{len(weak)} weak directions. The weakest" if weak[1:] else "1 weak direction. It"
        sentences.append(f"The Fisher information has {count} is, in relative changes: {weakest}.")
    return sentences


def _range(low: float, high: float) -> str:
    """With enough digits to tell the ends apart."""
    share = (high - low) / max(abs(low), abs(high)) if high > low else 1.0
    digits = max(4, 2 - math.floor(math.log10(share)))
    return f"{low:.{digits}g} to {high:.{digits}g}"


def _one_sided(profile: Profile) -> str:
    side = next(filter(profile.is_limited, profile.sides))
    return f"{profile.name} {'≤' if side.sign > 0 else '≥'} {side.edge:.4g}{_made_up_for(profile)}"


def _made_up_for(profile: Profile) -> str:
    return f" (compensated by {listing(profile.compensating, 3)})" if profile.compensating else ""


def note(profile: Profile) -> str:
    """Whatever there is to say about each side."""
    if profile.is_constant:
        return "no parameter changes it"
    notes = (
        (word, _about_side(profile, side)) for word, side in zip(("low", "high"), profile.sides, strict=True)
    )
    return "; ".join(f"{word}: {text}" for word, text in notes if text)


def _about_side(profile: Profile, side: Side) -> str:
    if side.ending in UNRESOLVED:
        return f"{_FAILURES[side.ending]} {side.edge:.4g}"
    if side.ending == "limit":
        return "its bound" if side.edge in profile.bounds else f"open to {side.edge:.4g}"
    if side.held_by:
        return f"{side.edge:.4g}, by the bounds of {listing(side.held_by, 3)} alone"
    if side.is_from_priors:
        return "ended by the priors alone"
    if side.narrowed_by:
        return f"narrowed by the bounds of {listing(side.narrowed_by, 3)}"
    return "the likelihood jumps there" if side.ending == "jump" else ""


def doubts(
    result: ProfileResult, profiles: Sequence[Profile], problem: Problem, view: LocalView | None
) -> list[str]:
    return [*_about_data(result, problem, view), *_about_ends(profiles)]


def _about_data(result: ProfileResult, problem: Problem, view: LocalView | None) -> Iterator[str]:
    count, measured = len(problem.estimated), len(problem.measurements)
    if count > measured:
        yield (
            f"With {count} parameters and {counted(measured, 'measurement')}, the data cannot determine "
            "them all. Fix some, add priors, or measure more."
        )
    elif view and view.noise:
        coverage = _coverage(result.level, measured, count - len(view.noise))
        if 1 - coverage > _TOO_MANY_MISSES * (1 - result.level):
            yield (
                f"The noise is estimated from only {measured} measurements, so the intervals are too narrow: "
                f"expect them to hold the true value about {coverage:.0%} of the time. State the noise, or "
                "raise 'level'."
            )
    if not view:
        yield "There are no weak directions or sensitivities: there would be too many, or they are not finite."


def _coverage(level: float, measured: int, fitted: int) -> float:
    """Exact for a linear model with one unknown sd, where the likelihood ratio is a function of F."""
    spare = measured - fitted
    return float(
        scipy.special.fdtr(1, spare, spare * math.expm1(scipy.special.chdtri(1, 1 - level) / measured))
    )


def _about_ends(profiles: Sequence[Profile]) -> Iterator[str]:
    sides = [(each.name, side) for each in profiles for side in each.sides]
    remedies = {
        "unsolvable": "Narrower bounds, or other 'solver' settings, may help.",
        "unconverged": "Raise 'max_iterations'.",
        "inexact": "Lower 'solver.rtol'.",
        "better": "The likelihood may have no maximum: bound the parameters that run away.",
    }
    for ending, remedy in remedies.items():
        if failed := [f"{name} = {side.edge:.4g}" for name, side in sides if side.ending == ending]:
            yield f"Left open, because {_FAILURES[ending]} {listing(failed, MOST_NAMED)}. {remedy}"
    if names := dict.fromkeys(name for name, side in sides if side.is_from_priors):
        yield f"The priors alone, and not the data, end the interval of {listing(names)}."
    if names := dict.fromkeys(name for name, side in sides if side.narrowed_by):
        bounded = dict.fromkeys(name for _, side in sides for name in side.narrowed_by)
        yield f"The interval of {listing(names)} would be wider without the bounds of {listing(bounded)}."
    if split := [f"{each.name} from {_range(*gap)}" for each in profiles for gap in each.gaps]:
        yield f"Separate optima fit the data, which reject values in between: {listing(split, MOST_NAMED)}."
