"""One cell: sample it, judge the chains, try again, and keep only what later cells and the analyses need."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dynspec.engines.native import Floats
from dynspec.methods.base import Serial, UnitResult
from dynspec.methods.cell_chain import courses
from dynspec.methods.cell_chain.options import CellChainOptions
from dynspec.methods.cell_chain.population import problem_of
from dynspec.methods.cell_chain.transfer import LearnedPosterior, Mixture, from_z
from dynspec.methods.posterior import mixing
from dynspec.methods.posterior.draws import Draws
from dynspec.methods.posterior.summary import summarise
from dynspec.methods.sample.options import SampleOptions
from dynspec.methods.sample.posterior import Posterior
from dynspec.methods.sample.rounds import Sampling, sample
from dynspec.methods.sample.whitening import Whitening
from dynspec.methods.shared.packing import packed
from dynspec.problem import Measurements, Prior, Problem

MOST_DIVERGENT = 0.01  # of the draws
SURPRISE = 3.5  # prior sds between a learned prior's mean and the posterior's
_UNGUIDED = 4  # times as many starts, without an earlier cell's posterior
_THESIS_RHAT = 4.0
_HIGHEST_ACCEPTANCE = 0.99


@dataclass(frozen=True, eq=False)
class Legacy:
    """What a cell is handed by those before it."""

    mixture: Mixture | None = None
    priors: Mapping[str, Prior] | None = None  # by the thesis's rule
    start: Floats | None = None  # the last cell's medians
    adaptation: Whitening | None = None


@dataclass(frozen=True, eq=False)
class Step:
    """The cells that are sampled side by side. It holds no other cell's data, so that it travels lightly."""

    problem: Problem
    options: CellChainOptions
    shared: NDArray[np.bool_]  # by parameter: whether its prior is transferred
    acting: NDArray[np.bool_]  # by parameter: whether it acts on the response, and not only on the noise
    cells: Mapping[int, tuple[Measurements, Legacy]]


def fit_cell(step: Step, unit: int, generator: np.random.Generator) -> UnitResult:
    began, options, (rows, legacy) = time.process_time(), step.options, step.cells[unit]
    own = Posterior(problem_of(step.problem, rows, options.initial), legacy.priors)
    posterior = LearnedPosterior(own, legacy.mixture, step.shared) if legacy.mixture else own
    record: UnitResult = {"tries": 0, "evaluations": 0, "surprising": False}
    sampling = _sample(posterior, legacy, options, generator, record)
    if sampling and legacy.mixture and _surprises(posterior, sampling, legacy.mixture, step.shared):
        posterior, record["surprising"] = own, True
        sampling = _sample(own, Legacy(start=_medians(sampling)), options, generator, record)
    if sampling is None:
        record |= {"posterior": {}, "error": np.nan, "converged": False, "skipped": True, "divergences": 0}
    else:
        record |= _described(posterior, sampling, step)
    return record | {"seconds": time.process_time() - began}


def _sample(
    posterior: Posterior,
    legacy: Legacy,
    options: CellChainOptions,
    generator: np.random.Generator,
    record: UnitResult,
) -> Sampling | None:
    """The last try that gave draws. Each has smaller steps than the one before, or else more draws."""
    passed = options.model_dump(include={"chains", "draws", "warmup", "acceptance", "max_depth"})
    settings = SampleOptions(sampler="nuts", max_rounds=1, **passed)
    known, adaptation, sampling = [] if legacy.start is None else [legacy.start], legacy.adaptation, None
    count = len(posterior.names) ** 2 // 4 if options.starts is None else options.starts
    count *= 1 if known else _UNGUIDED
    for attempt in range(options.tries):
        record["tries"] += 1
        try:
            starts = [*known, *_prior_points(posterior, count, generator)]
            sampling = sample(posterior, starts, settings, Serial(generator), adaptation)
        except (RuntimeError, np.linalg.LinAlgError) as error:  # ours, or the sampler's
            record["faults"] = [str(error)]
            continue
        record["evaluations"] += sampling.evaluations
        if _accepted(sampling, options) is not None or (attempt and sampling.convergence.is_split):
            break  # more draws do not join modes
        known = [np.median(chain, axis=0) for chain in sampling.draws.values]
        adaptation = None if sampling.convergence.is_split else sampling.adaptation
        smaller_steps = max(min(1 - (1 - settings.acceptance) / 4, _HIGHEST_ACCEPTANCE), settings.acceptance)
        change = {"acceptance": smaller_steps} if _diverges(sampling) else {"draws": 2 * settings.draws}
        settings = settings.model_copy(update=change)
    return sampling


def _prior_points(posterior: Posterior, count: int, generator: np.random.Generator) -> Floats:
    """The medians, and points twice as far out as the prior's draws: a climb costs far less than a missed mode."""
    medians = posterior.prior_quantiles(np.array([0.5]))
    steps = 2 * posterior.prior_sds * generator.standard_normal((count, len(posterior.names)))
    columns = map(from_z, (posterior.to_z(medians) + steps).T, posterior.lower, posterior.upper)
    return np.vstack([medians, np.transpose(list(columns))])


def _medians(sampling: Sampling) -> Floats:
    return np.asarray(np.median(sampling.draws.pooled, axis=0), float)


def _surprises(posterior: Posterior, sampling: Sampling, mixture: Mixture, shared: NDArray[np.bool_]) -> bool:
    """Whether the cell is so unlike those before it that their prior would bend its posterior."""
    distances = np.abs(posterior.to_z(_medians(sampling)) - mixture.mean) / np.sqrt(mixture.variance)
    return bool((distances[shared] > SURPRISE).any())


def _diverges(sampling: Sampling) -> bool:
    return sampling.convergence.divergences > MOST_DIVERGENT * sampling.convergence.draws


def _faults(sampling: Sampling, options: CellChainOptions) -> Iterator[str]:
    found = sampling.convergence
    if not found.rhat.max() <= options.max_rhat:
        worst = int(found.rhat.argmax())
        fault = f"R-hat of {found.names[worst]} is {found.rhat.max():.3f}"
        if found.is_split:
            medians = np.median(sampling.draws.values[..., worst], axis=1)
            fault += (
                f": the chains stay in separate modes, near {medians.min():.3g} and {medians.max():.3g}. "
                "Bounds can choose one"
            )
        yield fault
    if not found.smallest_ess >= options.min_ess:
        yield f"the smallest ESS is {found.smallest_ess:.0f}"
    if _diverges(sampling):
        yield f"{found.divergences:,} of {found.draws:,} trajectories diverged"
    if found.missed_modes:
        yield "no chain visited one of the modes"


def _accepted(sampling: Sampling, options: CellChainOptions) -> list[int] | None:
    """The Markov chains to keep. The thesis lets one go, if the others then agree on the log density."""
    every = list(range(options.chains))
    if not any(_faults(sampling, options)):
        return every
    subsets = [every, *(every[:i] + every[i + 1 :] for i in every if options.chains > 2)]
    densities = sampling.draws.statistics["lp"][..., None]
    for chains in subsets if options.accept == "thesis" else ():
        halves = densities[chains, : densities.shape[1] // 2 * 2].reshape(2 * len(chains), -1)
        # The classic R-hat: the one of ranks hardly ever reaches this limit.
        if halves.var() < _THESIS_RHAT**2 * halves.var(axis=1).mean():
            return chains
    return None


def _described(posterior: Posterior, sampling: Sampling, step: Step) -> dict[str, Any]:
    options, objective = step.options, posterior.objective
    faults, chains = list(_faults(sampling, options)), _accepted(sampling, options)
    draws = Draws(posterior.names, sampling.draws.values[chains or slice(None)])
    summary = summarise(draws)
    found = sampling.convergence
    if len(draws.values) < options.chains:
        found = replace(found, rhat=mixing.rhat(draws.values), tail_ess=mixing.tail_ess(draws.values))
    for each, rhat, ess in zip(summary.values(), found.rhat, found.tail_ess, strict=True):
        each |= {"rhat": float(rhat), "ess_tail": float(ess)}
    simulated = courses.simulate(objective, courses.evenly(draws.pooled, courses.SIMULATED_DRAWS))
    record = {
        "posterior": summary,
        "error": courses.mean_distance(simulated, objective.problem.measurements.value),
        "converged": not faults,
        "faults": faults,
        "skipped": chains is None,
        "divergences": found.divergences,
    }
    if chains is None:
        return record
    z, prior, fitted = posterior.to_z(draws.pooled), Mixture.of_prior(posterior), np.median(simulated, axis=0)
    return record | {
        "moments": packed(np.vstack([z.mean(axis=0), prior.mean, prior.variance, np.cov(z, rowvar=False)])),
        "adaptation": packed(sampling.adaptation.root),
        "draws": packed(courses.evenly(draws.pooled, options.stored_draws)),
        "fitted": packed(fitted),
        "sensitivity": courses.sensitivities(objective, draws.pooled, np.flatnonzero(step.acting)),
        "residual_correlation": courses.residual_correlation(objective, fitted),
    }
