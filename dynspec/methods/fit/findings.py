"""A finished fit: its numbers, and what they mean in plain words."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from dynspec.methods.base import UnitResult
from dynspec.methods.fit.multistart import Multistart
from dynspec.methods.fit.options import PATIENCE, FitOptions
from dynspec.methods.fit.uncertainty import Uncertainty
from dynspec.methods.shared.wording import MOST_NAMED, about_bounds, about_undetermined, counted
from dynspec.objective.objective import Evaluation
from dynspec.problem import Problem
from dynspec.problem.errors import listing

_HEAVY_TAILED = ("student", "laplace", "loglaplace", "log10laplace")


@dataclass(frozen=True)
class Fit:
    problem: Problem  # with the estimates as its nominal values, and only the rows that were fitted
    options: FitOptions
    search: Multistart
    evaluation: Evaluation
    uncertainty: Uncertainty
    log_prior: float | None

    @cached_property
    def estimates(self) -> dict[str, float]:
        return {name: each.value for name, each in self.problem.estimated.items()}

    @property
    def starts(self) -> Sequence[UnitResult]:
        return self.search.starts

    @property
    def converged(self) -> int:
        return self.search.converged

    @property
    def failed(self) -> int:
        return sum(start["x"] is None for start in self.starts)


def answer(fit: Fit) -> list[str]:
    counts = f"{counted(len(fit.estimates), 'parameter')} to {counted(len(fit.problem.measurements), 'measurement')}"
    if censored := int((fit.problem.measurements.censoring != 0).sum()):
        counts += f", {censored:,} of them beyond a limit,"
    sentences = [
        f"The best fit of {counts} has a negative log-likelihood of {fit.evaluation.nllh:.2f}.",
        f"{fit.converged} of {counted(len(fit.starts), 'start')} reached it{_why_no_more(fit)}.",
    ]
    if fit.log_prior is not None:
        sentences.append("The priors count, so the estimates are the posterior's mode.")
    if len(fit.estimates) <= MOST_NAMED:
        errors = fit.uncertainty.standard_errors
        shown = [
            f"{name} = {value:.4g}" + (f" ± {errors[name]:.2g}" if errors[name] else "")
            for name, value in fit.estimates.items()
        ]
        sentences.append(f"Estimates (± standard error): {', '.join(shown)}.")
    return sentences


def _why_no_more(fit: Fit) -> str:
    return {
        "starts": "",
        "confirmed": ", so the search stopped: the best value is confirmed",
        "max_starts": ", and the budget of starts ended the search",
        "max_seconds": f", and the budget of {fit.options.max_seconds or PATIENCE:g} s ended the search",
    }[fit.search.stopped]


def about_held_out(split: str, nllh: float | None) -> str:
    score = "no defined likelihood" if nllh is None else f"a negative log-likelihood of {nllh:.2f}"
    return f"The {split} data, which were not fitted, have {score}."


def doubts(fit: Fit) -> list[str]:
    return [*_about_search(fit), *_about_estimates(fit), *_about_misfit(fit)]


def _about_search(fit: Fit) -> Iterator[str]:
    stopped, ending = fit.search.stopped, fit.search.best["ending"]
    if fit.converged == 1 and stopped != "confirmed":
        yield f"The best value was found only once, so a better fit may exist. Raise '{stopped}'."
    elif stopped in ("max_starts", "max_seconds") and fit.converged < fit.options.confirmations:
        yield f"The best value is not confirmed, so a better fit may exist. Raise '{stopped}'."
    if option := {"iteration limit": "max_iterations", "time limit": "max_seconds"}.get(ending):
        yield f"The best search had not converged when it reached its limit. Raise '{option}'."
    elif ending != "converged":
        yield "The best search ended in a numerical failure, so it may not have reached an optimum."
    elif name := fit.uncertainty.sloping:
        yield (
            f"The best search stopped where the fit still improves with {name}, so this is no optimum. "
            "The model may jump there, or be unsolvable just beyond."
        )
    if fit.failed:
        yield (
            f"{counted(fit.failed, 'start')} found no point at which the model could be evaluated. "
            "Narrower bounds would help."
        )


def _about_estimates(fit: Fit) -> Iterator[str]:
    uncertainty, measured = fit.uncertainty, len(fit.problem.measurements)
    if len(fit.estimates) > measured:
        yield f"There are more parameters ({len(fit.estimates)}) than measurements ({measured})."
    if uncertainty.on_bound:
        names = (f"{name} ({side})" for name, side in uncertainty.on_bound.items())
        yield f"{about_bounds(names)} No standard error is given."
    if uncertainty.undetermined:
        yield f"{about_undetermined(uncertainty.undetermined)} Fix a value, add a prior, or measure more."
    if uncertainty.loose:
        yield (
            f"The data say little about {listing(uncertainty.loose)}: "
            "the standard error spans a factor of ten, or all that the bounds allow."
        )
    if uncertainty.unavailable:
        yield f"There are no standard errors: {uncertainty.unavailable.rstrip('.')}."


def _about_misfit(fit: Fit) -> Iterator[str]:
    data = fit.problem.measurements
    light = [
        name
        for name, each in fit.problem.observables.items()
        if each.noise and each.noise.family.name not in _HEAVY_TAILED
    ]
    residuals = fit.evaluation.residuals[np.isin(data.observable, light) & (data.censoring == 0)]
    chi2, count = float(residuals @ residuals), len(residuals)
    if count and chi2 > 2 * count and scipy.special.chdtrc(count, chi2) < 1e-3:
        yield (
            f"The residuals are {math.sqrt(chi2 / count):.2g} times as large as the noise allows. "
            "The model or its noise is wrong, and the standard errors are too small."
        )
