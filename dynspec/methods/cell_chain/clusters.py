"""Ward's clustering of the cells, and whether there are clusters at all."""

import numpy as np
from numpy.typing import NDArray
from scipy.cluster import hierarchy

from dynspec.engines.native import Floats, Ints

LEVEL = 0.01
_MOST_CLUSTERS = 8
_CELLS_PER_CLUSTER = 5
_REFERENCES = 399
_UNIFORM_REFERENCES = 9999
_MOST_TESTED = 300  # cells
_INFORMED = 0.5  # the share of a parameter's variance that lies between cells, if it may split them alone


def cluster(points: Floats, count: int | None, generator: np.random.Generator) -> Ints:
    """From 1, the largest first. Without a `count`, groups are split for as long as they hold clusters.

    The points are in units of each parameter's sd over all posteriors together.
    """
    if count:
        labels = _ward(points, count)
    else:
        informed = points[:, points.var(axis=0) > _INFORMED]
        labels, waiting, found = np.empty(len(points), np.int64), [np.arange(len(points))], 0
        while waiting:
            members, side = waiting.pop(), None
            if found + len(waiting) + 2 <= _MOST_CLUSTERS and len(members) >= 2 * _CELLS_PER_CLUSTER:
                if _holds_clusters(points[members], generator):
                    side = _ward(points[members], 2) == 1
                else:
                    side = _above_a_gap(informed[members], generator)
            if side is None:
                labels[members], found = found, found + 1
            else:
                waiting += [members[~side], members[side]]
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels] + 1


def _ward(points: Floats, count: int) -> Ints:
    return np.asarray(hierarchy.fcluster(hierarchy.ward(points), count, "maxclust") - 1, np.int64)


def _above_a_gap(points: Floats, generator: np.random.Generator) -> NDArray[np.bool_] | None:
    """The upper group, if one parameter alone falls into two. Among the others' scatter, Ward's tree can miss that.

    The reference is uniform, as no other distribution with one mode splits as well.
    """
    if not points.shape[1]:
        return None
    tested = np.sort(points[generator.permutation(len(points))[:_MOST_TESTED]].T)
    column = int(_between(tested).max(axis=1).argmax())
    references = np.sort(generator.random((_UNIFORM_REFERENCES, tested.shape[1])))
    as_good = (_between(references).max(axis=1) >= _between(tested[[column]]).max()).sum()
    if (as_good + 1) / (_UNIFORM_REFERENCES + 1) > LEVEL / points.shape[1]:
        return None
    values = np.sort(points[:, column])
    return points[:, column] > values[_CELLS_PER_CLUSTER - 1 + _between(values[None]).argmax()]


def _between(rows: Floats) -> Floats:
    """For each cut of a sorted row that leaves two clusters: the share of its variance that lies between them."""
    centred, count = rows - rows.mean(axis=1, keepdims=True), rows.shape[1]
    below = np.arange(_CELLS_PER_CLUSTER, count - _CELLS_PER_CLUSTER + 1)
    between = centred.cumsum(axis=1)[:, below - 1] ** 2 / (below * (count - below))
    return between / centred.var(axis=1, keepdims=True).clip(1e-300)


def _holds_clusters(points: Floats, generator: np.random.Generator) -> bool:
    """By the gap statistic (Tibshirani et al., JRSS B 63:411, 2001), against normal clouds of the same shape."""
    points = points[generator.permutation(len(points))[:_MOST_TESTED]]
    most = min(len(points) // _CELLS_PER_CLUSTER, _MOST_CLUSTERS)
    sds = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    clouds = (generator.standard_normal((len(points), len(sds))) * sds for _ in range(_REFERENCES))
    scatter = np.array([_log_scatter(each, most) for each in (points, *clouds)])
    gaps = ((scatter[1:].mean(axis=0) - scatter) / scatter[1:].std(axis=0)).max(axis=1)
    return bool((gaps >= gaps[0]).mean() <= LEVEL)


def _log_scatter(points: Floats, most: int) -> Floats:
    """The share of the sum of squares that is left within 2 to `most` clusters."""
    sums = np.cumsum(hierarchy.ward(points)[:, 2] ** 2)[::-1]
    return np.log(sums[1:most] / sums[0])
