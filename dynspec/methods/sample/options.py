"""What a spec may say about `sample`."""

from typing import Literal

from pydantic import Field

from dynspec.formats.sections import Number, Positive
from dynspec.methods.base import Flaws
from dynspec.methods.shared.flaws import NOTHING_TO_ESTIMATE, improper_priors, missing_data
from dynspec.methods.shared.options import Options, Probability
from dynspec.problem import Problem, limits

Sampler = Literal["nuts", "adaptive-metropolis", "parallel-tempering"]


class SampleOptions(Options):
    """Draw from the posterior of the parameters, by Markov chains that go on until they have converged."""

    sampler: Literal["auto", Sampler] = "auto"
    """`auto` is NUTS; while chains stay in separate modes, adaptive Metropolis and then parallel tempering."""
    chains: int = Field(default=4, ge=2, le=1000)
    """How many independent chains to run."""
    draws: int = Field(default=1000, ge=20, le=10_000_000)
    """How many draws each chain keeps in the first round."""
    warmup: int = Field(default=300, ge=20, le=10_000_000)
    """How many draws each chain spends on tuning itself before that."""
    min_ess: Positive = 400
    """The effective sample size that every parameter needs, in the bulk and in the tails, to count as converged."""
    max_rhat: Number = Field(default=1.01, gt=1)
    """The largest R-hat of a parameter that counts as converged."""
    max_rounds: int = Field(default=6, ge=1, le=100)
    """The most rounds to run while the chains have not converged. A round at most doubles the draws."""
    max_seconds: Positive = 600
    """A limit on the wall-clock time: no further round begins after it."""
    acceptance: Probability = 0.9
    """For NUTS: the acceptance rate to tune for. It is raised if trajectories diverge."""
    max_depth: int = Field(default=10, ge=1, le=20)
    """For NUTS: a draw takes at most 2 to this power steps."""
    thin: int | None = Field(default=None, ge=1, le=1_000_000)
    """For the Metropolis samplers: the steps from one draw to the next. By default, 3 for each parameter."""
    temperatures: int = Field(default=6, ge=2, le=100)
    """For parallel tempering: how many tempered copies make up a chain."""


def has_room(options: SampleOptions, draws: int, parameters: int) -> bool:
    return options.chains * draws * parameters <= limits.SAMPLED_VALUES


def flaws(options: SampleOptions, problem: Problem) -> Flaws:
    count = sum(each.lower < each.upper for each in problem.estimated.values())
    yield from missing_data(problem, "learn from")
    if not count:
        yield NOTHING_TO_ESTIMATE
    yield from improper_priors(problem)
    if not has_room(options, options.draws, count):
        yield (
            ("draws",),
            f"the draws would hold over {limits.SAMPLED_VALUES:,} numbers",
            "Ask for fewer draws or chains.",
        )
