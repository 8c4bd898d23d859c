"""The `sample` task: start from the fit's optima, sample, and judge the chains."""

import math

import numpy as np

from dynspec.engines.native import Floats
from dynspec.methods.base import Context, Outcome
from dynspec.methods.fit.findings import Fit
from dynspec.methods.fit.task import best_fit
from dynspec.methods.posterior.summary import summarise, summary_table
from dynspec.methods.sample import findings
from dynspec.methods.sample.figures import plots
from dynspec.methods.sample.options import SampleOptions
from dynspec.methods.sample.posterior import Posterior
from dynspec.methods.sample.result import SampleResult
from dynspec.methods.sample.rounds import Sampling, sample
from dynspec.methods.shared import splits
from dynspec.objective.space import SearchSpace

_MOST_OPTIMA = 30
_WITHIN_REACH = (
    15.0  # in log density: an optimum that is lower still would have to be millions of times wider
)


def run(options: SampleOptions, context: Context) -> Outcome:
    fit, posterior = best_fit(context), Posterior(splits.training(context.problem))
    sampling = sample(posterior, starting_points(fit.state, posterior), options, context.executor)
    convergence, summary = sampling.convergence, summarise(sampling.draws)
    for each, rhat, ess in zip(summary.values(), convergence.rhat, convergence.tail_ess, strict=True):
        each |= {"rhat": float(rhat), "ess_tail": float(ess)}
    return Outcome(
        fields=_result(sampling, summary).model_dump(),
        answer=findings.answer(sampling, summary),
        doubts=list(findings.doubts(sampling)),
        tables={"posterior": summary_table(summary).drop(columns="ess_tail")},
        plots=plots(sampling),
        choices=findings.choices(sampling),
        draws=sampling.draws,
        others={"fit": fit},
    )


def starting_points(fit: Fit, posterior: Posterior) -> list[Floats]:
    """In natural units. The priors' medians are among them, as an optimum on a bound may hold no mass."""
    space, limit = SearchSpace(fit.problem.estimated), fit.search.best["value"] + _WITHIN_REACH
    good = sorted((each for each in fit.starts if each["value"] < limit), key=lambda each: each["value"])
    points = space.to_natural(np.array([each["x"] for each in good[:: math.ceil(len(good) / _MOST_OPTIMA)]]))
    return [*points[:, np.isin(space.names, posterior.names)], *posterior.prior_quantiles(np.array([0.5]))]


def _result(sampling: Sampling, summary: dict[str, dict[str, float]]) -> SampleResult:
    convergence, (chains, draws, _) = sampling.convergence, sampling.draws.values.shape
    return SampleResult(
        converged=not convergence.faults,
        faults=convergence.faults,
        posterior=summary,  # type: ignore[arg-type]
        sampler=sampling.rounds[-1].sampler,
        chains=chains,
        draws=draws,
        divergences=convergence.divergences,
        failed=sum(chain.failures for chain in sampling.chains),
        rounds=len(sampling.rounds),
        stopped=sampling.stopped,
        evaluations=sampling.evaluations,
    )
