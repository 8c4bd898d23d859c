"""What result.json says about a `fit`."""

from typing import Literal

from dynspec.methods.shared.results import Estimates, Finite


class FitResult(Estimates):
    nllh: float
    """The negative log-likelihood at the estimates, constants included and priors not."""
    converged: int
    """How many starts reached the best value, to within 0.1."""
    starts: int
    """How many starts were run."""
    stopped: Literal["confirmed", "starts", "max_starts", "max_seconds"]
    """Why there were no more starts: the best value was confirmed, or that option's number was reached."""
    failed: int
    """How many starts found no point at which the model could be evaluated."""
    chi2: float
    """The sum of the squared standardised residuals."""
    log_prior: float | None
    """The log prior density at the estimates; null if no prior counted."""
    on_bound: dict[str, str]
    """The estimates that lie on a bound, each with "lower" or "upper"."""
    undetermined: list[str]
    """The parameters that can change, alone or together, without changing the fit."""
    errors: dict[str, Finite]
    """The root mean square error on each split, without censored values; null where the model cannot be solved."""
    held_out: dict[str, float | None]
    """The negative log-likelihood of the "validation" and "test" rows; null where it is undefined."""
