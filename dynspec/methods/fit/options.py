"""What a spec may say about `fit`."""

from collections.abc import Iterator
from importlib.util import find_spec
from typing import Annotated, Literal

from pydantic import AliasChoices, Field

from dynspec.formats.sections import Positive, Section, any_spelling
from dynspec.methods.shared.splits import training
from dynspec.problem import Problem

PATIENCE = 600.0  # seconds after which a fit without `starts` or `max_seconds` begins no further start
OWN_OPTIMISERS = ("auto", "trust-region")
GLOBAL_OPTIMISERS = ("cma-es", "scatter-search", "differential-evolution", "dlib", "pyswarm")
# Those that keep within bounds, each with the statuses that mean convergence
SCIPY_OPTIMISERS = {
    "l-bfgs-b": (0,), "tnc": (0, 1, 2), "slsqp": (0,), "trust-constr": (1, 2), "nelder-mead": (0,), "powell": (0,),
}  # fmt: skip
_PACKAGES = {"ipopt": "cyipopt", "nlopt": "nlopt", "dlib": "dlib", "pyswarm": "pyswarm"}
_OTHER_NAMES = {"cma": "cma-es", "cmaes": "cma-es", "ess": "scatter-search", "scipy": "l-bfgs-b"}
Optimiser = Literal[
    "auto", "trust-region", "fides", "l-bfgs-b", "tnc", "slsqp", "trust-constr", "nelder-mead", "powell",
    "cma-es", "scatter-search", "differential-evolution", "ipopt", "nlopt", "dlib", "pyswarm",
]  # fmt: skip


class FitOptions(Section):
    """Estimate the parameters from the data, by local searches from many starting points."""

    starts: int | None = Field(default=None, ge=1, le=1_000_000)
    """How many searches to run. By default, they go on until the best value is confirmed or a budget ends."""
    confirmations: int = Field(default=5, ge=1, le=1_000_000)
    """Without `starts`: how many searches must reach the best value."""
    max_starts: int = Field(default=1000, ge=1, le=1_000_000)
    """Without `starts`: the most searches to run."""
    max_seconds: Positive | None = None
    """A limit on the wall-clock time, which also cuts short the searches that are under way."""
    optimiser: Annotated[Optimiser, any_spelling(_OTHER_NAMES)] = Field(
        default="auto", validation_alias=AliasChoices("optimiser", "optimizer")
    )
    """dynspec's own trust-region method, or one of pyPESTO's optimisers."""
    nominal_start: bool = True
    """Whether the first search starts from the parameters' stated values. All others start at random."""
    priors: bool = True
    """Whether declared priors count, which gives the posterior's mode. If not, the likelihood alone does."""
    hierarchical: Literal["auto"] | bool = "auto"
    """Whether scalings, offsets and noise sds are solved for at each point, instead of searched for.

    `auto` does so where a closed form gives the same optimum. `true` adds those that need iteration.
    """
    max_iterations: int = Field(default=1000, ge=1, le=1_000_000_000)
    """The most steps that one search may take."""


def flaws(options: FitOptions, problem: Problem) -> Iterator[tuple[tuple[str | int, ...], str, str]]:
    if not len(problem.measurements):
        yield (), "there are no data to fit", "Name a table under 'data'."
    elif not len(training(problem).measurements):
        yield (), "every measurement is held out", "Mark the rows to fit as 'train' in the 'split' column."
    if not problem.estimated:
        yield (), "there is no parameter to estimate", "Give a parameter 'bounds' or a 'prior'."
    if (package := _PACKAGES.get(options.optimiser)) and not find_spec(package):
        yield ("optimiser",), f"'{options.optimiser}' is not installed", f"Run: pip install {package}"
