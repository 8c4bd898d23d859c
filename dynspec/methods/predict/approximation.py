"""A posterior without chains: draws around the fit's modes, weighted by how far they are from the real thing.

This is importance sampling from a mixture of t distributions, which is widened to what each round has found.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dynspec.engines.native import Floats
from dynspec.methods.base import Executor, UnitResult, draw_seed
from dynspec.methods.fit.findings import Fit
from dynspec.methods.posterior.draws import Draws, kish_size
from dynspec.methods.predict.blocks import blocks
from dynspec.methods.sample.modes import find_modes
from dynspec.methods.sample.posterior import LogDensity, Posterior
from dynspec.methods.sample.task import starting_points

LEAST_EFFECTIVE = 400  # draws, as `sample` asks of its chains
_BATCH, _ROUNDS = 500, (2, 2, 8, 16, 32)  # the batches of each round
_USUAL_ROUNDS = 3  # the others follow only if the draws count for too few, but not by far
_DEGREES = 4  # of freedom: tails that are heavier than most posteriors'


@dataclass(frozen=True)
class _Mixture:
    posterior: Posterior
    parts: Sequence[tuple[float, Floats, Floats]]  # share, centre and root, in the posterior's z


def approximate(fit: Fit, executor: Executor) -> tuple[Draws | None, int]:
    """The draws, unless they count as too few; and at how many points the likelihood was undefined.

    Independent blocks are weighed one by one, since together their errors would multiply.
    """
    found, failed = [], 0
    for number, block in enumerate(blocks(fit.problem)):
        draws, failures = _weighted(
            fit, Posterior(block), executor, f", block {number + 1}" if number else ""
        )
        if draws is None or kish_size(draws.shares) < LEAST_EFFECTIVE:
            return None, failures
        found.append(draws)
        failed += failures
    # The block with the most uneven weights keeps them, so that they still tell how much the draws count for.
    worst, *others = sorted(found, key=lambda each: kish_size(each.shares))
    generator, count = np.random.default_rng(draw_seed(executor)), len(worst.pooled)
    values = [worst.pooled, *(each.pooled[generator.permutation(each.resampled(count))] for each in others)]
    names = [name for each in (worst, *others) for name in each.names]
    return Draws(names, np.hstack(values)[None], worst.weights), failed


def _weighted(fit: Fit, posterior: Posterior, executor: Executor, label: str) -> tuple[Draws | None, int]:
    modes = find_modes(posterior, starting_points(fit, posterior))
    parts = [(mode.share, mode.whitening.centre, mode.whitening.root) for mode in modes]
    for number, batches in enumerate(_ROUNDS, 1):
        units = executor.map(
            f"weights of round {number}{label}", _weigh, _Mixture(posterior, parts), range(batches)
        )
        z, values, logs = (np.concatenate([each[key] for each in units]) for key in ("z", "values", "logs"))
        if not np.isfinite(logs).any():
            return None, len(logs)
        weights = np.exp(logs - np.logaddexp.reduce(logs))
        effective = kish_size(weights)
        if number >= _USUAL_ROUNDS and not LEAST_EFFECTIVE / 20 < effective < LEAST_EFFECTIVE:
            break
        if effective > 2 * z.shape[1] + 2:
            spread = np.atleast_2d(np.cov(z.T, aweights=weights))
            variances, axes = np.linalg.eigh(spread)
            found = (0.5, weights @ z, axes * np.sqrt(np.maximum(variances, 1e-12 * variances.max())))
            parts = [*((share / 2, centre, root) for share, centre, root in parts), found]
    kept = weights > 0
    return Draws(posterior.names, values[kept][None], weights[kept][None]), sum(e["failed"] for e in units)


def _draw_t(count: int, size: int, generator: np.random.Generator) -> Floats:
    """From the standard t distribution. scipy.stats would take as long to import as all the weighing."""
    return generator.standard_normal((count, size)) / np.sqrt(
        generator.chisquare(_DEGREES, (count, 1)) / _DEGREES
    )


def _log_t(points: NDArray[np.floating]) -> Floats:
    """Up to a constant."""
    return -(_DEGREES + points.shape[1]) / 2 * np.log1p((points**2).sum(axis=1) / _DEGREES)


def _weigh(mixture: _Mixture, _: int, generator: np.random.Generator) -> UnitResult:
    shares, size = np.array([share for share, *_ in mixture.parts]), len(mixture.posterior.names)
    counts = generator.multinomial(_BATCH, shares / shares.sum())
    z = np.concatenate(
        [
            centre + _draw_t(count, size, generator) @ root.T
            for count, (_, centre, root) in zip(counts, mixture.parts, strict=True)
            if count
        ]
    )
    proposed = [
        math.log(share) + _log_t(np.linalg.solve(root, (z - centre).T).T) - np.linalg.slogdet(root)[1]
        for share, centre, root in mixture.parts
    ]
    density, logs, values = LogDensity(mixture.posterior, gradient=False), [], []
    for point in z:
        logs.append(density(point))
        values.append(density.values.copy())
    logs = np.array(logs) - np.logaddexp.reduce(proposed, axis=0)
    return {"z": z, "values": values, "logs": logs, "failed": int(density.native.failures)}
