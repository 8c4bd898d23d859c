"""One chain of pyPESTO's adaptive Metropolis sampler, alone or under its parallel tempering.

They run in whitened coordinates, with two changes. Adaptation ends with the warm-up, as a proposal that
follows the chain's recent past biases the draws. And some proposals use what is known of the modes.
"""

from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from pypesto.sample import AdaptiveMetropolisSampler, AdaptiveParallelTemperingSampler

from dynspec.engines.native import Floats
from dynspec.methods.sample.chain import Chain
from dynspec.methods.sample.modes import Mode
from dynspec.methods.sample.posterior import LogDensity, Posterior
from dynspec.methods.sample.whitening import Whitening
from dynspec.methods.shared.pypesto_adapter import seeded_globally

_STEP = 2.38  # sds, over the root of the dimension: the best step on a normal distribution
_HOTTEST = 1e4
_JUMPS, _LOCAL_STEPS = 0.2, 0.6  # the shares of proposals, where there are several modes


class _Metropolis(AdaptiveMetropolisSampler):
    def __init__(self, modes: Sequence[Whitening]) -> None:
        size = len(modes[0].centre)
        options = {"cov0": _STEP**2 / size, "decay_constant": 0.6, "threshold_sample": 100 * size}
        super().__init__(options | {"show_progress": False})
        self._modes, self._steps, self._is_own = modes, 0, True
        self._shapes = [_shape(each.root) for each in modes]
        self._root: Floats | None = None

    def stop_adapting(self) -> None:
        variances, axes = np.linalg.eigh(self._cov)
        self._root = axes * np.sqrt(np.abs(variances))

    def forget(self) -> None:
        for trace in (self.trace_x, self.trace_neglogpost, self.trace_neglogprior):
            del trace[:-1]

    def _propose_parameter(self, x: Floats) -> Floats:
        """Each kind is symmetric, and which is tried does not depend on x. A jump maps one mode onto another."""
        modes, share = self._modes, np.random.random()
        self._is_own = len(modes) == 1 or share > _JUMPS + _LOCAL_STEPS
        if self._is_own:
            return (
                super()._propose_parameter(x)
                if self._root is None
                else x + self._root @ np.random.randn(len(x))
            )
        one, other = np.random.permutation(len(modes))[:2]
        if share < _JUMPS:
            return modes[other].centre + self._shapes[other] @ np.linalg.solve(
                self._shapes[one], x - modes[one].centre
            )
        return x + modes[one].root @ np.random.randn(len(x)) * (_STEP / len(x) ** 0.5)

    def _update_proposal(self, x: Floats, lpost: float, log_p_acc: float, _: int) -> None:
        if self._root is None and self._is_own:
            self._steps += 1
            super()._update_proposal(x, lpost, log_p_acc, self._steps)


def metropolis(
    posterior: Posterior,
    whitening: Whitening,
    first: Floats,
    generator: np.random.Generator,
    *,
    draws: int,
    warmup: int,
    thin: int,
    temperatures: int,
    modes: Sequence[Mode],
) -> Chain:
    """`first` is a z at which the model can be solved. Only the likelihood is tempered."""
    function = LogDensity(posterior, whitening, gradient=False)
    prior = LogDensity(posterior, whitening, gradient=False, prior_only=True)
    known = [mode.whitening.seen_from(whitening) for mode in modes]
    sampler: Any = _Metropolis(known)
    copies = [sampler]
    if temperatures > 1:
        options = {"show_progress": False, "warm_start_parallel_chains": 1.0, "eta": 10}
        betas = np.geomspace(1, 1 / _HOTTEST, temperatures)
        sampler = AdaptiveParallelTemperingSampler(sampler, betas, options=options)
        copies = sampler.samplers
    # Of a `pypesto.Problem`, the samplers use only this. Its wrappers would cost more than a small model.
    everywhere = np.full(len(first), np.inf)
    problem = SimpleNamespace(
        objective=_negated(function), x_priors=_negated(prior), lb=-everywhere, ub=everywhere
    )
    values, densities = np.empty((draws, len(first))), np.empty(draws)
    with seeded_globally(generator), np.errstate(divide="ignore"):
        sampler.initialize(problem, whitening.to_y(first))
        sampler.sample(warmup * thin)
        failures = function.native.failures
        sampler.adjust_betas = lambda *_: None
        for each in copies:
            each.stop_adapting()
        for draw in range(draws):
            sampler.sample(thin)
            for each in copies:
                each.forget()
            last = copies[0].get_last_sample()
            prior(last.x)
            values[draw], densities[draw] = prior.values, last.lpost
    # Hot copies roam the whole prior, so their failures say nothing about the posterior.
    failures = function.native.failures - failures if temperatures == 1 else 0
    return Chain(values, {"lp": densities}, function.native.evaluations, failures, function.last_failure())


def _shape(root: Floats) -> Floats:
    """Symmetric, so that a jump turns as little as it can; and of volume 1, so that it needs no Jacobian."""
    axes, sds, _ = np.linalg.svd(root)
    return (axes * sds / np.exp(np.log(sds).mean())) @ axes.T


def _negated(function: LogDensity) -> Callable[[Floats], float]:
    """A plain function, which pyPESTO's deep copies leave as it is."""
    return lambda y: -function(y)
