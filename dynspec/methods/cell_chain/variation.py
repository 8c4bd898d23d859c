"""How parameters vary along the chain, within cells and between them. All of it is in the coordinates z."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas

from dynspec.engines.native import Floats
from dynspec.methods.cell_chain.chain import Chain


@dataclass(frozen=True, eq=False)
class Estimates:
    """Of the accepted cells, and of the parameters that act on the response."""

    values: Floats  # [cell, parameter]
    spread: Floats  # [parameter]: the sd over all cells' posteriors together

    @property
    def standardised(self) -> Floats:
        """A parameter that the data say little about stays near 0, where scaling to [0, 1] would inflate it."""
        return (self.values - self.values.mean(axis=0)) / self.spread


def comparable_means(chain: Chain, width: float = 1.0) -> Estimates:
    """Each cell's posterior mean as it would be under one prior for all, by a normal approximation.

    The priors change along a chain that is ordered by expression, so the plain means would follow genes even
    where the traces say nothing. That prior has `width` times the population's sds.
    """
    means = np.array([cell.mean for cell in chain.accepted])
    within = np.mean([np.diag(cell.covariance) for cell in chain.accepted], axis=0)
    centre, variance = means.mean(axis=0), means.var(axis=0) + within
    aligned = []
    for cell in chain.accepted:
        prior = cell.prior
        units = np.sqrt(np.outer(prior.variance, prior.variance))
        shares, axes = np.linalg.eigh(cell.covariance / units)
        gain = (axes * (1 / shares.clip(1e-12, 1.0) - 1)) @ axes.T / units  # the data's precision
        pull = (cell.mean - prior.mean) / prior.variance + gain @ (cell.mean - centre)
        aligned.append(centre + np.linalg.solve(gain + np.diag(1 / (width**2 * variance)), pull))
    return Estimates(np.array(aligned)[:, chain.acting], np.sqrt(variance)[chain.acting])


def unit_columns(values: Floats) -> Floats:
    """Centred and of length 1, so that their products are correlations; 0 if constant."""
    centred = values - values.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    return np.divide(centred, lengths, out=np.zeros_like(centred), where=np.ptp(values, axis=0) > 0)


def drift(chain: Chain, estimates: Estimates) -> pandas.DataFrame:
    cells, acting = chain.accepted, chain.acting
    natural = np.array([cell.marginals("mean") for cell in cells])[:, acting]
    means, end = np.array([cell.mean for cell in cells])[:, acting], max(len(cells) // 10, 1)
    kept = np.median([np.diag(cell.covariance) / cell.prior.variance for cell in cells], axis=0)[acting]
    columns = unit_columns(means)
    return pandas.DataFrame(
        {
            "parameter": chain.names,
            **dict(zip(("q05", "q50", "q95"), np.quantile(natural, (0.05, 0.5, 0.95), axis=0), strict=True)),
            "informed": (1 - kept).clip(0),
            "drift": (means[-end:].mean(axis=0) - means[:end].mean(axis=0)) / estimates.spread,
            "autocorrelation": (columns[1:] * columns[:-1]).sum(axis=0),
        }
    )


def correlations(chain: Chain, estimates: Estimates) -> pandas.DataFrame:
    def own(covariance: Floats) -> Floats:
        sds = np.sqrt(np.diag(covariance))
        return (covariance / np.outer(sds, sds))[np.ix_(chain.acting, chain.acting)]

    within = np.quantile([own(cell.covariance) for cell in chain.accepted], (0.5, 0.05, 0.95), axis=0)
    columns, names = unit_columns(estimates.values), chain.names
    between = columns.T @ columns
    pairs = itertools.combinations(range(len(names)), 2)
    rows = [(names[i], names[j], between[i, j], *within[:, i, j]) for i, j in pairs]
    return pandas.DataFrame(
        rows, columns=["first", "second", "between", "within", "within_q05", "within_q95"]
    )


def sensitivity(chain: Chain) -> pandas.DataFrame:
    rows = [
        (cell.name, name, *distances)
        for cell in chain.accepted
        for name, distances in zip(chain.names, cell.record["sensitivity"], strict=True)
    ]
    return pandas.DataFrame(rows, columns=["cell", "parameter", "at_q01", "at_q99"])


def about_focal_cell(chain: Chain, focal: int, similar: Sequence[str]) -> pandas.DataFrame:
    """Each cell's draws in the first two principal components of the focal cell's standardised draws."""

    def draws(index: int) -> Floats:
        return chain.posterior.to_z(chain.accepted[index].array("draws"))[:, chain.acting]

    own = draws(focal)
    centre, sds = own.mean(axis=0), own.std(axis=0)
    axes = np.linalg.svd((own - centre) / sds, full_matrices=False)[2][:2]
    axes = np.vstack([axes, np.zeros((2 - len(axes), len(centre)))])
    rows = []
    for index, cell in enumerate(chain.accepted):
        scores = (draws(index) - centre) / sds @ axes.T
        relation = "focal" if index == focal else "similar" if cell.name in similar else "other"
        distance = np.linalg.norm(scores, axis=1).mean()
        rows.append((cell.name, relation, distance, *scores.mean(axis=0), *scores.std(axis=0)))
    return pandas.DataFrame(rows, columns=["cell", "relation", "distance", "pc1", "pc2", "pc1_sd", "pc2_sd"])
