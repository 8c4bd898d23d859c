"""The checks of options against a problem that several tasks make."""

import math
from collections.abc import Callable, Iterable
from typing import Any

from dynspec.methods.base import Flaw, Flaws, Keys
from dynspec.methods.shared.splits import training
from dynspec.methods.shared.wording import quoted
from dynspec.problem import Problem, SpecError
from dynspec.problem.errors import listing, suggest

NOTHING_TO_ESTIMATE: Flaw = (), "there is no parameter to estimate", "Give a parameter 'bounds' or a 'prior'."
NO_UNKNOWN = "the model has no part to discover", "Add '+ unknown' to an equation under 'odes'."


def under(keys: Keys, flaws: Iterable[Flaw]) -> list[Flaw]:
    return [((*keys, *inner), message, remedy) for inner, message, remedy in flaws]


def raised(keys: Keys, check: Callable[..., Any], *arguments: Any) -> list[Flaw]:
    """The mistakes of the `SpecError` that the call raises, if it does."""
    try:
        check(*arguments)
    except SpecError as error:
        return [(keys, each.message, each.remedy) for each in error.mistakes]
    return []


def one_of(name: str, known: Iterable[str]) -> str:
    """The remedy for a name that is not known."""
    known = list(known)
    return suggest(name, known, f"Use one of: {listing(known)}.")


def missing_data(problem: Problem, purpose: str) -> Flaws:
    if not len(problem.measurements):
        yield (), f"there are no data to {purpose}", "Name a table under 'data'."
    elif not len(training(problem).measurements):
        yield (), "every measurement is held out", "Mark the rows to fit as 'train' in the 'split' column."


def improper_priors(problem: Problem) -> Flaws:
    if names := [
        n for n, p in problem.estimated.items() if p.prior is None and math.isinf(p.upper - p.lower)
    ]:
        message = f"the prior of {quoted(names)} is improper: it is flat over an endless range"
        example = f'{names[0]}: {{prior: "lognormal(0, 2)"}}'
        yield (), message, f"Under 'parameters', give two finite bounds or a prior, as in {example}."
