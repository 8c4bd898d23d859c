"""Where the sets of parameter values come from. Never from a fit's starts: those that agree show no uncertainty."""

import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from dynspec.formats.ensembles import Ensemble
from dynspec.methods import METHODS
from dynspec.methods.base import Context, Outcome
from dynspec.methods.posterior.draws import Draws, kish_size, prior_quantiles
from dynspec.methods.predict.options import PredictOptions
from dynspec.methods.shared.flaws import improper_priors
from dynspec.methods.shared.splits import training
from dynspec.problem import Problem, RunError, SpecError
from dynspec.problem.errors import Mistake, bad_input, listing
from dynspec.problem.rewriting import without_implied_noise

_SAMPLERS = ("sample", "abc")
_SAME = 1e-3  # a spread this small, relative to the value, is an optimiser's tolerance


@dataclass(frozen=True)
class Source:
    kind: str  # see `PredictResult.source`
    draws: Draws
    description: str  # completes "The bands come from ..."
    reason: str
    doubts: Sequence[str] = ()
    others: Mapping[str, Outcome] = field(default_factory=dict)  # the tasks that were run for it


def source_of(options: PredictOptions, context: Context) -> Source:
    problem = context.problem
    if context.prepared is not None:
        return _ensemble(context.prepared, problem)
    if not (without_implied_noise(problem) if problem.model.is_random else problem).estimated:
        return Source("fixed", Draws([], np.empty((1, 1, 0))), "the stated values", "nothing is estimated")
    if options.source == "prior":
        return _prior(problem, options.draws, context, "as asked")
    if not len(training(problem).measurements):
        return _prior(problem, options.draws, context, "there are no data")
    if options.source == "approximation":
        return _approximation(context, "as asked")
    if problem.model.network and not _earlier_posterior(context):
        return _approximation(context, "no 'sample' came before, and on a network that takes minutes")
    return _posterior(context)


def _earlier_posterior(context: Context) -> Source | None:
    for kind, outcome in reversed(list(context.earlier.items())):
        draws = outcome.draws
        if kind in _SAMPLERS and draws is not None and _is_about(draws, context.problem):
            return Source(kind, draws, f"the posterior of '{kind}'", "it came before")
    return None


def _posterior(context: Context) -> Source:
    if earlier := _earlier_posterior(context):
        return earlier
    kind = "abc" if context.problem.model.is_random else "sample"
    method = METHODS[kind]
    options = method.options()
    if found := list(method.flaws(options, context.problem)):
        needs = f"'predict' needs a posterior, and '{kind}' cannot give one"
        raise SpecError(*(Mistake(f"{needs}: {message}", None, remedy) for _, message, remedy in found))
    outcome = pkgutil.resolve_name(method.run)(options, replace(context, prepared=None))
    if outcome.draws is None:
        raise RunError(f"'predict' needs a posterior, and '{kind}' gave none. {' '.join(outcome.doubts)}")
    reason = "none came before, and a fit alone does not show the uncertainty"
    others = {**outcome.others, kind: outcome}
    return Source(kind, outcome.draws, f"the posterior of '{kind}'", reason, others=others)


def _is_about(draws: Draws, problem: Problem) -> bool:
    """`abc` may do without an sd that nobody declared."""
    needed = {
        name for name, each in without_implied_noise(problem).estimated.items() if each.lower < each.upper
    }
    return needed <= set(draws.names) <= problem.estimated.keys()


def _approximation(context: Context, reason: str) -> Source:
    from dynspec.methods.fit.task import best_fit
    from dynspec.methods.predict.approximation import approximate

    fit = best_fit(context)
    draws, failed = approximate(fit.state, context.executor)
    if draws is None:
        source = _posterior(replace(context, earlier={"fit": fit, **context.earlier}))
        reason = "the posterior is too far from normal for draws around the fit to stand in for it"
        return replace(source, reason=reason, others={"fit": fit, **source.others})
    doubts = [f"The likelihood is undefined at {failed:,} points around the fit, which count as impossible."]
    description = "draws around the fit, reweighted to the posterior"
    return Source("approximation", draws, description, reason, doubts if failed else (), {"fit": fit})


def _prior(problem: Problem, count: int, context: Context, reason: str) -> Source:
    problem = without_implied_noise(problem)  # nobody chose the bounds of those sds
    for _, message, remedy in improper_priors(problem):
        raise bad_input(message, remedy=remedy)
    (drawn,) = context.executor.map("draws from the prior", _draw_prior, (problem, count), [0])
    draws = Draws(
        list(problem.estimated), np.reshape(drawn["values"], (len(problem.estimated), count)).T[None]
    )
    return Source("prior", draws, "the prior, without regard to any data", reason)


def _draw_prior(shared: tuple[Problem, int], _: int, generator: np.random.Generator) -> dict[str, object]:
    problem, count = shared
    hypercube = ((each, (generator.permutation(count) + 0.5) / count) for each in problem.estimated.values())
    return {"values": [prior_quantiles(each, shares).tolist() for each, shares in hypercube]}


def _ensemble(ensemble: Ensemble, problem: Problem) -> Source:
    differing = [name for name in ensemble.names if name not in problem.parameters]
    if differing := differing + [name for name in problem.estimated if name not in ensemble.names]:
        message = f"the ensemble does not match the model that an earlier task chose, in {listing(differing)}"
        raise bad_input(message, remedy="Give an ensemble of that model.")
    weights = None if ensemble.weights is None else ensemble.weights[None]
    draws, doubts = Draws(ensemble.names, ensemble.values[None], weights), []
    if (np.ptp(ensemble.values, axis=0) <= _SAME * np.abs(ensemble.values).max(axis=0)).all():
        doubts.append(
            "The ensemble's members are all but equal, as starts that reached one optimum are, so the bands "
            "show no uncertainty of the parameters. Remove 'ensemble', to use the posterior."
        )
    return Source("ensemble", draws, f"an ensemble of {len(ensemble.values):,} members", "as given", doubts)


def effective_size(draws: Draws) -> float:
    """Kish's, with equal members pooled."""
    _, which = np.unique(draws.pooled, axis=0, return_inverse=True)
    return kish_size(np.bincount(which.ravel(), draws.shares).astype(float))
