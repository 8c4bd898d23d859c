"""What result.json says about a `sample`."""

from typing import Literal

from dynspec.formats.sections import Described
from dynspec.methods.posterior.summary import Marginal
from dynspec.methods.sample.options import Sampler

Stop = Literal["converged", "max_rounds", "max_seconds", "divergences", "size"]


class ChainMarginal(Marginal):
    """One parameter's posterior, in natural units, and how well the chains have mixed in it."""

    rhat: float | None
    """How much the chains disagree: 1 if not at all; null if they never moved."""
    ess_tail: float
    """The effective sample size of the 5% and 95% quantiles."""


class SampleResult(Described):
    converged: bool
    """Whether R-hat, the effective sample sizes and the divergences are all within their limits."""
    faults: list[str]
    """Why not, in words."""
    posterior: dict[str, ChainMarginal]
    """By parameter. Unless `converged`, it describes the draws and not the posterior."""
    sampler: Sampler
    """The one that made the draws."""
    chains: int
    """How many independent chains there are."""
    draws: int
    """Per chain, without the warm-up."""
    divergences: int
    """How many of the draws came from a trajectory that diverged."""
    failed: int
    """At how many proposed points the model could not be solved, after the warm-up."""
    rounds: int
    """How many rounds were run."""
    stopped: Stop
    """Why there was no further round."""
    evaluations: int
    """Of the likelihood, over all rounds and with the warm-ups."""
