"""From counts to a state and pseudotimes for each cell, by scanpy.

The steps are those of Wu, McDermott and MacLean, PLOS Computational Biology 21:e1012762 (2025).
"""

import warnings
from typing import Any

import numpy as np
import pandas
import scanpy
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components

from dynspec.formats.cells.base import Floats
from dynspec.formats.cells.entry import Counts
from dynspec.formats.spec.schema.cells import COMPUTED, CountsSpec
from dynspec.methods.base import UnitResult
from dynspec.problem import RunError

_TOTAL = 1e4  # counts in a cell, once normalised
_FEWEST_CELLS = 50
_FIRST_RESOLUTION, _MOST_CLUSTERINGS = 0.4, 14
_EXTREME = 0.02  # the share of cells at an end of a diffusion component, over which the roots are spread
_LEAST_CONNECTED = 0.95  # the share of cells that the graph must join
_DIFFUSION_COMPONENTS = 10
_MOST_FOR_EXACT_NEIGHBOURS = 100_000


def label(counts: Counts, spec: CountsSpec, generator: np.random.Generator) -> UnitResult:
    """`kept` lists the cells that `state`, `pseudotimes` and `map` are about."""
    seed = int(generator.integers(1 << 31))
    with warnings.catch_warnings(action="ignore"):
        cells, scores = _normalised(_filtered(counts, spec), counts, spec)
        cells, scores = _connected(_embedded(cells, spec, seed), scores)
        scanpy.tl.diffmap(cells, _DIFFUSION_COMPONENTS, random_state=seed)
        plane = cells.obsm["X_diffmap"][:, 1:3]  # column 0 is the stationary state
        roots = _roots(plane, scores[:, 0], spec.roots)
        pseudotimes = np.column_stack([_pseudotime(cells, root) for root in roots])
        clusters, resolution = _clusters(cells, len(counts.markers), spec.resolution, seed)
    is_marked = np.array([bool(genes) for genes in counts.markers.values()])
    meant, means = _states_of(clusters, scores, is_marked, np.median(pseudotimes, axis=1))
    return {
        "kept": cells.obs["row"].to_numpy(),
        "state": meant[clusters],
        "pseudotimes": pseudotimes,
        "map": plane,
        "roots": roots,
        "resolution": resolution,
        "states_of_clusters": meant,
        "scores_of_clusters": means,
    }


def _filtered(counts: Counts, spec: CountsSpec) -> Any:
    cells = scanpy.AnnData(counts.expression.values.copy())
    cells.X.eliminate_zeros()
    is_mitochondrial = np.char.startswith(np.char.upper(counts.expression.genes), "MT-")
    totals, seen = np.asarray(cells.X.sum(axis=1), float).ravel(), cells.X.getnnz(axis=1)
    cells.obs["row"], cells.var["column"] = np.arange(cells.n_obs), np.arange(cells.n_vars)
    cells.obs["total_counts"] = totals
    cells.obs["pct_counts_mt"] = share = 100 * (cells.X @ is_mitochondrial.astype(float)) / totals.clip(1e-9)
    is_poor, is_dying = seen < spec.min_genes, share > spec.max_mitochondrial
    if (left := np.sum(~is_poor & ~is_dying)) < max(_FEWEST_CELLS, spec.neighbours + 1):
        raise RunError(
            f"only {left} of {cells.n_obs:,} cells pass the filters: {is_poor.sum():,} have fewer than "
            f"{spec.min_genes} genes, and {is_dying.sum():,} over {spec.max_mitochondrial:g}% mitochondrial counts.\n"
            "  Under 'counts', lower 'min_genes' or raise 'max_mitochondrial'."
        )
    cells = cells[~is_poor & ~is_dying]
    is_common = cells.X.getnnz(axis=0) >= spec.min_cells
    for state, genes in counts.markers.items():
        if genes and not is_common[genes].any():
            raise RunError(
                f"no marker of '{state}' was seen in {spec.min_cells} cells.\n  Choose other markers."
            )
    return cells[:, is_common].copy()


def _normalised(cells: Any, counts: Counts, spec: CountsSpec) -> tuple[Any, Floats]:
    """The variable genes and the markers, scaled; and each cell's mean over each state's markers.

    Genes are chosen first, as what follows makes the matrix dense.
    """
    scanpy.pp.normalize_total(cells, target_sum=_TOTAL)
    scanpy.pp.log1p(cells)
    scanpy.pp.highly_variable_genes(cells, n_top_genes=min(spec.variable_genes, cells.n_vars))
    is_marker = cells.var["column"].isin([gene for genes in counts.markers.values() for gene in genes])
    cells = cells[:, (cells.var["highly_variable"] | is_marker).to_numpy()].copy()
    cells.X, rows = cells.X.toarray(), cells.obs["row"].to_numpy()
    if counts.batches is not None:
        cells.obs["batch"] = pandas.Categorical(counts.batches[rows])
        sizes = cells.obs["batch"].value_counts()
        if sizes.min() < 2:
            raise RunError(
                f"batch '{sizes.idxmin()}' has a single cell.\n  Remove it, or merge it with another."
            )
        if len(sizes) > 1:
            cells.X = np.array(scanpy.pp.combat(cells, "batch", inplace=False), np.float32, order="C")
    for index, values in enumerate(counts.covariates):
        cells.obs[f"covariate {index}"] = values[rows]
    named = [name for name in COMPUTED if name in spec.regress_out]
    named += [f"covariate {index}" for index in range(len(counts.covariates))]
    if varying := [name for name in named if cells.obs[name].std() > 0]:
        scanpy.pp.regress_out(cells, varying)
    scanpy.pp.scale(cells, max_value=10)
    chosen = (cells.var["column"].isin(genes).to_numpy() for genes in counts.markers.values())
    return cells, np.column_stack([cells.X[:, own].sum(axis=1) / max(own.sum(), 1) for own in chosen])


def _embedded(cells: Any, spec: CountsSpec, seed: int) -> Any:
    scanpy.pp.pca(cells, min(spec.components, min(cells.shape) - 1), random_state=seed)
    # The Gaussian kernel is the one that diffusion maps are defined with.
    exact = "sklearn" if cells.n_obs <= _MOST_FOR_EXACT_NEIGHBOURS else None
    scanpy.pp.neighbors(
        cells, spec.neighbours, use_rep="X_pca", method="gauss", transformer=exact, random_state=seed
    )
    return cells


def _connected(cells: Any, scores: Floats) -> tuple[Any, Floats]:
    """Pseudotime is defined within one component of the graph."""
    _, component = connected_components(cells.obsp["connectivities"], directed=False)
    is_main = component == np.bincount(component).argmax()
    if is_main.mean() < _LEAST_CONNECTED:
        raise RunError(
            f"the cells fall into separate groups, the largest with {is_main.mean():.0%}, so no pseudotime joins "
            "them.\n  Under 'counts', name the 'batch' or raise 'neighbours'; or leave out other types of cell."
        )
    return (cells, scores) if is_main.all() else (cells[is_main].copy(), scores[is_main])


def _roots(plane: Floats, score: Floats, count: int) -> Any:
    """Of the four ends of the first two diffusion components, the one with most of the first state's markers."""
    size = min(max(round(_EXTREME * len(plane)), count, 10), len(plane))
    ends = [np.argsort(sign * component, kind="stable")[:size] for component in plane.T for sign in (1, -1)]
    end = max(ends, key=lambda cells: score[cells].mean())
    return end[np.linspace(0, size - 1, count).round().astype(int)]


def _pseudotime(cells: Any, root: int) -> Floats:
    cells.uns["iroot"] = int(root)
    scanpy.tl.dpt(cells, _DIFFUSION_COMPONENTS)
    return cells.obs["dpt_pseudotime"].to_numpy(float)


def _clusters(cells: Any, wanted: int, given: float | None, seed: int) -> tuple[Any, float]:
    """Without a `given` resolution, bisects for the coarsest clustering that has `wanted` clusters or more."""
    resolution, low, high = given or _FIRST_RESOLUTION, None, None
    enough: list[tuple[Any, float]] = []
    for _ in range(1 if given else _MOST_CLUSTERINGS):
        scanpy.tl.leiden(
            cells, resolution, flavor="igraph", n_iterations=2, directed=False, random_state=seed
        )
        clusters = cells.obs["leiden"].cat.codes.to_numpy()
        count = clusters.max() + 1
        if count >= wanted:
            enough.append((clusters, resolution))
        if count == wanted:
            break
        low, high = (resolution, high) if count < wanted else (low, resolution)
        resolution = (low * high) ** 0.5 if low and high else resolution * (2 if low else 0.5)
    if not enough:
        raise RunError(
            f"the cells form {count} clusters, for {wanted} states.\n  Under 'counts', raise 'resolution'."
        )
    return min(enough, key=lambda each: each[0].max())


def _states_of(clusters: Any, scores: Floats, is_marked: Any, pseudotime: Floats) -> tuple[Any, Floats]:
    """Each cluster's state, and its mean scores. Each state gets the cluster that suits it best.

    States without markers take theirs in the order of pseudotime. A further cluster joins the nearest in scores.
    """
    members = [clusters == cluster for cluster in range(clusters.max() + 1)]
    means, when = (np.array([each[own].mean(axis=0) for own in members]) for each in (scores, pseudotime))
    # For a state without markers, a cluster suits as far as it is not high in any others.
    suits = np.where(is_marked, means, -means.max(axis=1, keepdims=True))
    own = linear_sum_assignment(suits.T, maximize=True)[1]
    own[~is_marked] = sorted(own[~is_marked], key=lambda cluster: when[cluster])
    places = np.column_stack([means, when / pseudotime.std()])
    return np.linalg.norm(places[:, None] - places[own], axis=2).argmin(axis=1), means
