"""How well Markov chains have mixed: R-hat and effective sample sizes (ESS), for all parameters at once.

They follow Vehtari et al., Bayesian Analysis 16:667 (2021). ArviZ, against which they are tested, takes
seconds to load and to compile its own. Each takes values by chain, draw and parameter.
"""

import math

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
FEWEST_DRAWS = 8  # per chain


def rhat(values: Floats) -> Floats:
    """The larger of the values for location and for spread; infinite for a parameter that never moved."""
    halves = _halves(values)
    distances = np.abs(halves - np.median(halves, axis=(0, 1)))
    return np.maximum(_rhat(_normal_scores(halves)), _rhat(_normal_scores(distances)))


def bulk_ess(values: Floats) -> Floats:
    return _ess(_normal_scores(_halves(values)))


def tail_ess(values: Floats) -> Floats:
    """The smaller of those of the 5% and the 95% quantile."""
    low, high = np.quantile(values, (0.05, 0.95), axis=(0, 1))
    return np.minimum(*(_ess(_halves((values <= each).astype(float))) for each in (low, high)))


def ranks(values: Floats) -> Floats:
    """From 1 up, over all chains. Equal values share their mean rank."""
    columns = []
    for column in values.reshape(-1, values.shape[2]).T:
        _, position, counts = np.unique(column, return_inverse=True, return_counts=True)
        columns.append((np.cumsum(counts) - (counts - 1) / 2)[position])
    return np.stack(columns, axis=1).reshape(values.shape)


def _halves(values: Floats) -> Floats:
    """As chains of their own, so that a drift shows as disagreement."""
    half = values.shape[1] // 2
    return np.concatenate([values[:, :half], values[:, -half:]])


def _normal_scores(values: Floats) -> Floats:
    from scipy.special import ndtri

    return ndtri((ranks(values) - 3 / 8) / (values.shape[0] * values.shape[1] + 1 / 4))


def _variances(values: Floats) -> tuple[Floats, Floats]:
    """Within a chain, and over all of them."""
    within = values.var(axis=1, ddof=1).mean(axis=0)
    return within, within * (1 - 1 / values.shape[1]) + values.mean(axis=1).var(axis=0, ddof=1)


def _rhat(values: Floats) -> Floats:
    within, overall = _variances(values)
    return np.sqrt(np.divide(overall, within, out=np.full(len(within), math.inf), where=within > 0))


def _ess(values: Floats) -> Floats:
    """Autocorrelations are summed in pairs while those are positive and falling (Geyer's rule)."""
    chains, length, count = values.shape
    within, overall = _variances(values)
    spectrum = np.fft.rfft(values - values.mean(axis=1, keepdims=True), 2 * length, axis=1)
    covariances = np.fft.irfft((np.abs(spectrum) ** 2).mean(axis=0), axis=0)[:length] / length
    correlations = 1 - (within - covariances) / np.where(overall > 0, overall, 1.0)
    correlations[0] = 1.0
    pairs = correlations[: length - length % 2].reshape(-1, 2, count)
    sums = np.maximum(np.minimum.accumulate(pairs.sum(axis=1)), 0.0)
    first_left_out = pairs[np.argmin(sums > 0, axis=0), 0, np.arange(count)]
    time = 2 * sums.sum(axis=0) - 1 + np.where(sums[-1] > 0, 0.0, np.maximum(first_left_out, 0.0))
    return chains * length / np.maximum(time, 1 / math.log10(chains * length))
