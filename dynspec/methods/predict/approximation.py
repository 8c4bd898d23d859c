"""A posterior without chains: draws around the fit's modes, weighted by how far they are from the real thing.

This is importance sampling from a mixture of t distributions, which is widened to what each round has found.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from dynspec.engines.native import Floats
from dynspec.methods.base import Executor, UnitResult
from dynspec.methods.fit.findings import Fit
from dynspec.methods.posterior.draws import Draws, kish_size
from dynspec.methods.sample.modes import find_modes
from dynspec.methods.sample.posterior import LogDensity, Posterior
from dynspec.methods.sample.task import starting_points

LEAST_EFFECTIVE = 400  # draws, as `sample` asks of its chains
_BATCH, _ROUNDS = 500, (2, 2, 8)  # the batches of each round
_DEGREES = 4  # of freedom: tails that are heavier than most posteriors'


@dataclass(frozen=True)
class _Mixture:
    posterior: Posterior
    parts: Sequence[tuple[float, Floats, Floats]]  # share, centre and root, in the posterior's z


def approximate(fit: Fit, executor: Executor) -> tuple[Draws | None, int]:
    """The draws, if any is possible, and at how many points the likelihood was undefined."""
    posterior = Posterior(fit.problem)
    modes = find_modes(posterior, starting_points(fit, posterior))
    parts = [(mode.share, mode.whitening.centre, mode.whitening.root) for mode in modes]
    for number, batches in enumerate(_ROUNDS, 1):
        units = executor.map(f"weights of round {number}", _weigh, _Mixture(posterior, parts), range(batches))
        z, values, logs = (np.concatenate([each[key] for each in units]) for key in ("z", "values", "logs"))
        if not np.isfinite(logs).any():
            return None, len(logs)
        weights = scipy.special.softmax(logs)
        if kish_size(weights) > 2 * z.shape[1] + 2:
            spread = np.atleast_2d(np.cov(z.T, aweights=weights))
            variances, axes = np.linalg.eigh(spread)
            found = (0.5, weights @ z, axes * np.sqrt(np.maximum(variances, 1e-12 * variances.max())))
            parts = [*((share / 2, centre, root) for share, centre, root in parts), found]
    kept = weights > 0
    return Draws(posterior.names, values[kept][None], weights[kept][None]), sum(e["failed"] for e in units)


def _weigh(mixture: _Mixture, _: int, generator: np.random.Generator) -> UnitResult:
    shares, size = np.array([share for share, *_ in mixture.parts]), len(mixture.posterior.names)
    standard = scipy.stats.multivariate_t(np.zeros(size), np.eye(size), _DEGREES)
    counts = generator.multinomial(_BATCH, shares / shares.sum())
    z = np.concatenate(
        [
            centre + standard.rvs(count, generator).reshape(count, size) @ root.T
            for count, (_, centre, root) in zip(counts, mixture.parts, strict=True)
            if count
        ]
    )
    proposed = [
        math.log(share)
        + standard.logpdf(np.linalg.solve(root, (z - centre).T).T)
        - np.linalg.slogdet(root)[1]
        for share, centre, root in mixture.parts
    ]
    density, logs, values = LogDensity(mixture.posterior, gradient=False), [], []
    for point in z:
        logs.append(density(point))
        values.append(density.values.copy())
    logs = np.array(logs) - scipy.special.logsumexp(proposed, axis=0)
    return {"z": z, "values": values, "logs": logs, "failed": int(density.native.failures)}
