"""Rounds of chains, until they have converged or a budget ends. `sample` needs no task around it."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dynspec.engines.native import Floats
from dynspec.methods.base import Executor, UnitResult
from dynspec.methods.posterior.draws import Draws
from dynspec.methods.sample.chain import Chain
from dynspec.methods.sample.convergence import MOST_DIVERGENT, Convergence, assess
from dynspec.methods.sample.modes import Mode, dispersed, find_modes
from dynspec.methods.sample.nuts import nuts
from dynspec.methods.sample.options import SampleOptions, Sampler, has_room
from dynspec.methods.sample.posterior import Posterior
from dynspec.methods.sample.result import Stop
from dynspec.methods.sample.whitening import Whitening

_HIGHEST_ACCEPTANCE = 0.99
_ACROSS_MODES: dict[Sampler, Sampler] = {
    "nuts": "adaptive-metropolis",
    "adaptive-metropolis": "parallel-tempering",
}
_UNSETTLED_RHAT = 1.1  # above it, the draws so far count as warm-up
_LATER_WARMUP = 0.4  # of the first, for a chain that has learned its whitening


@dataclass(frozen=True, eq=False)
class Round:
    """What the chains of one round share."""

    posterior: Posterior
    options: SampleOptions
    modes: Sequence[Mode]
    sampler: Sampler
    draws: int
    warmup: int
    acceptance: float
    whitenings: Sequence[Whitening]  # by chain
    firsts: Sequence[Floats] = ()  # by chain; without them, each starts around its whitening's centre
    continues: bool = False  # whether the draws add to those before


@dataclass(frozen=True, eq=False)
class Sampling:
    draws: Draws
    convergence: Convergence
    adaptation: Whitening  # for a later call, on a similar posterior
    chains: Sequence[Chain]
    rounds: Sequence[Round]
    stopped: Stop
    evaluations: int  # by the chains of all rounds


def sample(
    posterior: Posterior,
    starts: Iterable[Floats],
    options: SampleOptions,
    executor: Executor,
    adaptation: Whitening | None = None,
) -> Sampling:
    """The chains begin at the modes uphill of `starts`, which are in natural units. Raises `SolveError`.

    An earlier `adaptation` takes the place of the modes' own curvature, which allows a shorter warm-up.
    """
    began, count, modes = time.time(), options.chains, find_modes(posterior, starts)
    homes = [modes[chain % len(modes)].whitening for chain in range(count)]
    homes = [replace(adaptation, centre=each.centre) if adaptation else each for each in homes]
    sampler = "nuts" if options.sampler == "auto" else options.sampler
    rounds = [
        Round(posterior, options, modes, sampler, options.draws, options.warmup, options.acceptance, homes)
    ]
    chains: list[Chain] = []
    evaluations = 0
    while True:
        units = range((len(rounds) - 1) * count, len(rounds) * count)
        new = [Chain.restored(each) for each in executor.map("chains", run_chain, rounds[-1], units)]
        evaluations += sum(chain.evaluations for chain in new)
        chains = list(map(Chain.followed_by, chains, new)) if rounds[-1].continues else new
        convergence = assess(posterior, chains, modes, options.min_ess, options.max_rhat)
        if stopped := _reason_to_stop(rounds, convergence, time.time() - began):
            break
        rounds.append(_next_round(rounds, chains, convergence))
    statistics = {
        name: np.stack([chain.statistics[name] for chain in chains]) for name in chains[0].statistics
    }
    doubt = "the chains have not converged" if convergence.faults else ""
    draws = Draws(posterior.names, np.stack([chain.values for chain in chains]), None, statistics, doubt)
    adaptation = homes[0].learned(posterior.to_z(chains[0].values if convergence.is_split else draws.pooled))
    return Sampling(draws, convergence, adaptation, chains, rounds, stopped, evaluations)


def run_chain(plan: Round, unit: int, generator: np.random.Generator) -> UnitResult:
    posterior, options, index = plan.posterior, plan.options, unit % plan.options.chains
    whitening = plan.whitenings[index]
    first = plan.firsts[index] if plan.firsts else dispersed(posterior, whitening, generator)
    start = (posterior, whitening, first, generator)
    lengths: dict[str, Any] = {"draws": plan.draws, "warmup": plan.warmup}
    if plan.sampler == "nuts":
        return vars(nuts(*start, **lengths, acceptance=plan.acceptance, max_depth=options.max_depth))
    from dynspec.methods.sample.metropolis import metropolis

    temperatures = options.temperatures if plan.sampler == "parallel-tempering" else 1
    thin = options.thin or 3 * len(first)
    return vars(metropolis(*start, **lengths, thin=thin, temperatures=temperatures, modes=plan.modes))


def _reason_to_stop(rounds: Sequence[Round], convergence: Convergence, seconds: float) -> Stop | None:
    last, options = rounds[-1], rounds[-1].options
    if not convergence.faults:
        return "converged"
    if len(rounds) >= options.max_rounds:
        return "max_rounds"
    is_hopeless = (
        convergence.divergences > 3 * MOST_DIVERGENT * convergence.draws and convergence.divergences > 3
    )
    if is_hopeless and last.acceptance >= _HIGHEST_ACCEPTANCE and not _other_sampler(last, convergence):
        return "divergences"
    if not has_room(options, 2 * convergence.draws // options.chains, len(convergence.names)):
        return "size"
    return "max_seconds" if seconds > options.max_seconds else None


def _other_sampler(last: Round, convergence: Convergence) -> Sampler | None:
    return (
        _ACROSS_MODES.get(last.sampler) if last.options.sampler == "auto" and convergence.is_split else None
    )


def _next_round(rounds: Sequence[Round], chains: Sequence[Chain], convergence: Convergence) -> Round:
    """Each chain goes on from its own end with its own whitening, so that R-hat compares independent ones."""
    last, length = rounds[-1], len(chains[0].values)
    if sampler := _other_sampler(last, convergence):
        return replace(rounds[0], sampler=sampler)
    z = [last.posterior.to_z(chain.values) for chain in chains]
    later = replace(
        last, firsts=[each[-1] for each in z], draws=length, warmup=last.options.warmup, continues=False
    )
    if last.sampler == "nuts" or len(last.modes) == 1:  # otherwise the draws span the gaps between modes
        later = replace(later, whitenings=list(map(Whitening.learned, last.whitenings, z)))
    if convergence.diverges and last.acceptance < _HIGHEST_ACCEPTANCE:
        return replace(later, acceptance=min(1 - (1 - last.acceptance) / 4, _HIGHEST_ACCEPTANCE))
    if convergence.rhat.max() > _UNSETTLED_RHAT:
        return replace(later, draws=2 * length, warmup=2 * max(last.warmup, last.options.warmup))
    warmup = max(round(_LATER_WARMUP * later.warmup), 20) if last.sampler == "nuts" else later.warmup
    return replace(later, warmup=warmup, continues=True)
