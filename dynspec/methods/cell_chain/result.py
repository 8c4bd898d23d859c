"""What result.json says about a `cell_chain`."""

from dynspec.formats.sections import Described
from dynspec.methods.sample.result import ChainMarginal


class CellResult(Described):
    posterior: dict[str, ChainMarginal]
    """By parameter. Unless `converged`, it describes the draws and not the posterior; empty without any."""
    error: float | None
    """The Euclidean distance between the data and a simulation, averaged over the posterior."""
    converged: bool
    """Whether R-hat, the effective sample sizes and the divergences are all within their limits."""
    faults: list[str]
    """Why not, in words."""
    skipped: bool
    """If so, it has informed no other cell's prior, and is in no analysis."""
    chain: int
    """Which of the chains of cells it is in, from 1."""
    tries: int
    """How often it was sampled."""
    divergences: int
    """How many of its draws came from a trajectory that diverged."""
    evaluations: int
    """Of the likelihood, over all tries."""
    cluster: int | None
    """From 1; null if it was skipped."""


class Link(Described):
    gene: str
    """The gene."""
    parameter: str
    """The parameter that goes with it."""
    correlation: float
    """Pearson's, between the log expression and the parameter on its unconstrained scale."""
    p_adjusted: float
    """Corrected for all pairs that were tested, by Holm's method."""


class CellChainResult(Described):
    cells: dict[str, CellResult]
    """In the order of the chain."""
    left_out: dict[str, str]
    """Cell: why it was not fitted."""
    clusters: int
    """How many were formed; 1 if there is no evidence of more."""
    markers: dict[str, list[str]]
    """Cluster: the genes that are significantly higher in it, the clearest first."""
    links: list[Link]
    """The significant correlations between genes and parameters, the strongest first."""
    prediction_errors: dict[str, float | None]
    """The median error of unfitted cells, by the source of their parameters: `similar`, `random`, `nominal`."""
