"""What a spec may say about `fit`."""

from importlib.util import find_spec
from typing import Literal

from pydantic import Field

from dynspec.formats.sections import Positive
from dynspec.methods.base import Flaws
from dynspec.methods.shared.flaws import NOTHING_TO_ESTIMATE, missing_data
from dynspec.methods.shared.options import OPTIMISER, Iterations, Options, Starts
from dynspec.problem import Problem

PATIENCE = 600.0  # seconds after which a fit without `starts` or `max_seconds` begins no further start
OWN_OPTIMISERS = ("auto", "trust-region")
GLOBAL_OPTIMISERS = ("cma-es", "scatter-search", "differential-evolution", "dlib", "pyswarm")
# Those that keep within bounds, each with the statuses that mean convergence
SCIPY_OPTIMISERS = {
    "l-bfgs-b": (0,), "tnc": (0, 1, 2), "slsqp": (0,), "trust-constr": (1, 2), "nelder-mead": (0,), "powell": (0,),
}  # fmt: skip
_PACKAGES = {"ipopt": "cyipopt", "nlopt": "nlopt", "dlib": "dlib", "pyswarm": "pyswarm"}
Optimiser = Literal[
    "auto", "trust-region", "fides", "l-bfgs-b", "tnc", "slsqp", "trust-constr", "nelder-mead", "powell",
    "cma-es", "scatter-search", "differential-evolution", "ipopt", "nlopt", "dlib", "pyswarm",
]  # fmt: skip


class FitOptions(Options):
    """Estimate the parameters from the data, by local searches from many starting points."""

    starts: Starts | None = None
    """How many searches to run. By default, they go on until the best value is confirmed or a budget ends."""
    confirmations: Starts = 5
    """Without `starts`: how many searches must reach the best value."""
    max_starts: Starts = 1000
    """Without `starts`: the most searches to run."""
    max_seconds: Positive | None = None
    """A limit on the wall-clock time, which also cuts short the searches that are under way."""
    optimiser: Optimiser = Field(default="auto", validation_alias=OPTIMISER)
    """dynspec's own trust-region method, or one of pyPESTO's optimisers."""
    nominal_start: bool = True
    """Whether the first search starts from the parameters' stated values. All others start at random."""
    priors: bool = True
    """Whether declared priors count, which gives the posterior's mode. If not, the likelihood alone does."""
    hierarchical: Literal["auto"] | bool = "auto"
    """Whether scalings, offsets and noise sds are solved for at each point, instead of searched for.

    `auto` does so where a closed form gives the same optimum. `true` adds those that need iteration.
    """
    max_iterations: Iterations = 1000
    """The most steps that one search may take."""


def flaws(options: FitOptions, problem: Problem) -> Flaws:
    yield from missing_data(problem, "fit")
    if not problem.estimated:
        yield NOTHING_TO_ESTIMATE
    if (package := _PACKAGES.get(options.optimiser)) and not find_spec(package):
        yield ("optimiser",), f"'{options.optimiser}' is not installed", f"Run: pip install {package}"
