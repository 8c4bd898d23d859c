"""What a spec may say about `sample`."""

import math
from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from dynspec.formats.sections import Positive, Section, any_spelling
from dynspec.methods.shared.splits import training
from dynspec.problem import Problem, limits
from dynspec.problem.errors import listing

Sampler = Literal["nuts", "adaptive-metropolis", "parallel-tempering"]
_OTHER_NAMES = {
    "am": "adaptive-metropolis",
    "metropolis": "adaptive-metropolis",
    "pt": "parallel-tempering",
    "tempering": "parallel-tempering",
}


class SampleOptions(Section):
    """Draw from the posterior of the parameters, by Markov chains that go on until they have converged."""

    sampler: Annotated[Literal["auto", Sampler], any_spelling(_OTHER_NAMES)] = "auto"
    """`auto` is NUTS; while chains stay in separate modes, adaptive Metropolis and then parallel tempering."""
    chains: int = Field(default=4, ge=2, le=1000)
    """How many independent chains to run."""
    draws: int = Field(default=1000, ge=20, le=10_000_000)
    """How many draws each chain keeps in the first round."""
    warmup: int = Field(default=300, ge=20, le=10_000_000)
    """How many draws each chain spends on tuning itself before that."""
    min_ess: Positive = 400
    """The effective sample size that every parameter needs, in the bulk and in the tails, to count as converged."""
    max_rounds: int = Field(default=6, ge=1, le=100)
    """The most rounds to run while the chains have not converged. A round at most doubles the draws."""
    patience: Positive = 600
    """The seconds after which no further round begins."""
    acceptance: float = Field(default=0.9, gt=0, lt=1)
    """For NUTS: the acceptance rate to tune for. It is raised if trajectories diverge."""
    max_depth: int = Field(default=10, ge=1, le=20)
    """For NUTS: a draw takes at most 2 to this power steps."""
    thin: int | None = Field(default=None, ge=1, le=1_000_000)
    """For the Metropolis samplers: the steps from one draw to the next. By default, 3 for each parameter."""
    temperatures: int = Field(default=6, ge=2, le=100)
    """For parallel tempering: how many tempered copies make up a chain."""


def has_room(options: SampleOptions, draws: int, parameters: int) -> bool:
    return options.chains * draws * parameters <= limits.SAMPLED_VALUES


def improper_priors(problem: Problem) -> Iterator[tuple[str, str]]:
    """A message and its remedy, if there are any."""
    names = [
        name for name, p in problem.estimated.items() if p.prior is None and math.isinf(p.upper - p.lower)
    ]
    if names:
        yield (
            f"the prior of {listing([repr(name) for name in names])} is improper: it is flat over an endless "
            "range, so there may be no posterior to draw from",
            f"Under 'parameters', give two finite bounds or a prior, as in {names[0]}: "
            '{prior: "lognormal(0, 2)"}.',
        )


def flaws(options: SampleOptions, problem: Problem) -> Iterator[tuple[tuple[str | int, ...], str, str]]:
    count = sum(each.lower < each.upper for each in problem.estimated.values())
    if not len(training(problem).measurements):
        remedy = "Name a table under 'data', with rows that no 'split' column holds out."
        yield (), "there are no data to learn from", remedy
    if not count:
        yield (), "there is no parameter to sample", "Give a parameter 'bounds' or a 'prior'."
    for message, remedy in improper_priors(problem):
        yield (), message, remedy
    if not has_room(options, options.draws, count):
        yield (
            ("draws",),
            f"the draws would hold over {limits.SAMPLED_VALUES:,} numbers",
            "Ask for fewer draws or chains.",
        )
