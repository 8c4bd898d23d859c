"""What a spec may say about `cell_chain`."""

# ruff: noqa: RUF012  (pydantic copies each default)

from typing import Annotated, Literal

from pydantic import Field

from dynspec.formats.sections import Number, Positive, or_just, shorthand
from dynspec.methods.base import Flaws
from dynspec.methods.sample import options as sample
from dynspec.methods.shared.flaws import one_of
from dynspec.methods.shared.options import FurtherStarts, Names, Options, Probability
from dynspec.problem import Problem
from dynspec.problem.errors import listing

_OR_NAMES = shorthand(
    lambda v: {v: v} if isinstance(v, str) else {str(n): n for n in v} if isinstance(v, list) else v,
    {"type": ["string", "array"]},
)


class ExpressionSpec(Options):
    file: str
    """An AnnData file; or a table with a column `cell` and one for each gene, or the other way round."""
    layer: str | None = None
    """Of an AnnData file: `X`, `raw` or a layer. By default `X`."""
    sheet: str | None = None
    """Of a workbook. By default the first."""
    ignore: Names = []
    """Columns of numbers that are not genes."""
    normalise: bool | None = None
    """Whether to scale cells to one total and take logarithms. By default, if all values are counts."""
    genes: int = Field(default=2000, ge=1, le=100_000)
    """How many of the most variable genes are used."""


class RespondersSpec(Options):
    peak: Number
    """A cell whose prepared trace stays below this is left out."""
    observable: str | None = None
    """Whose trace counts. Needed if several are measured."""


class CellChainOptions(Options):
    """Sample each cell's own posterior, under a prior that is learned from the cells before it."""

    expression: Annotated[ExpressionSpec | None, or_just("file")] = None
    """The cells' gene expression."""
    responders: Annotated[RespondersSpec | None, or_just("peak")] = None
    """The peak that a cell must reach to be fitted."""
    initial: Annotated[dict[str, str], _OR_NAMES] = {}
    """State: the observable whose first value in each cell is that state's initial value."""
    order: Literal["auto", "expression", "traces", "random", "given"] = "auto"
    """By what the cells are ordered. `auto` is `expression` if there is any, else `random`."""
    neighbours: int = Field(default=10, ge=1, le=1000)
    """Of each cell, in the graph of similarity."""
    transfer: Literal["population", "thesis", "none"] = "population"
    """A cell's prior comes from all cells so far; from the last one alone; or from the spec."""
    widen: Positive = 1.5
    """For `thesis`: the factor on the last posterior's sds."""
    clip: tuple[Positive, Positive] = (0.001, 5.0)
    """For `thesis`: the smallest and the largest sd of a prior, in natural units."""
    keep_priors: Names | None = None
    """Parameters that have the spec's prior in every cell. By default those of the noise."""
    pass_adaptation: bool = True
    """Whether a cell's sampler starts with what the one before it has learned."""
    side_by_side: int | None = Field(default=None, ge=1, le=10_000)
    """Into how many chains of cells the order is cut. By default one for every 50 cells, and at most 8."""
    max_cells: int | None = Field(default=None, ge=1)
    """How many cells to fit. The others can be predicted."""
    chains: int = Field(default=4, ge=2, le=100)
    """How many Markov chains sample each cell."""
    draws: int = Field(default=500, ge=20, le=100_000)
    """How many draws each of them keeps."""
    warmup: int = Field(default=500, ge=20, le=100_000)
    """How many draws each spends on tuning itself before that."""
    acceptance: Probability = 0.9
    """The acceptance rate to tune for. It is raised for a further try."""
    max_depth: int = Field(default=10, ge=1, le=20)
    """A draw takes at most 2 to this power steps."""
    starts: FurtherStarts | None = None
    """From how many random points a cell's modes are sought. By default n²/4, for n parameters."""
    min_ess: Positive = 100
    """The effective sample size that every parameter needs, in the bulk and in the tails."""
    max_rhat: Number = Field(default=1.05, gt=1)
    """The largest R-hat of a cell that has converged."""
    accept: Literal["converged", "thesis"] = "converged"
    """Which cells pass on their posterior and are analysed. `thesis` asks only R-hat < 4 of the log density."""
    tries: int = Field(default=3, ge=1, le=10)
    """How often a cell is sampled before it is skipped."""
    stored_draws: int = Field(default=200, ge=20, le=100_000)
    """How many of each cell's draws are stored."""
    clusters: int | None = Field(default=None, ge=1, le=10)
    """How many clusters of cells to form. By default as many as the posteriors give evidence of."""
    focal: str | None = None
    """The cell whose principal components the others are shown in. By default the most typical one."""
    predict: int = Field(default=100, ge=0)
    """How many of the unfitted cells to predict, at most."""


def flaws(options: CellChainOptions, problem: Problem) -> Flaws:
    data = problem.measurements
    yield from sample.flaws(sample.SampleOptions(chains=options.chains, draws=options.draws), problem)
    if len(data) and "cell" not in data.labels:
        remedy = "Add a column 'cell' or, for one column per cell, 'traces' to the entry under 'data'."
        yield (), "the data do not say which cell they come from", remedy
    elif len(data) and (unnamed := data.labels["cell"] == "").any():
        message = f"{unnamed.sum():,} measurements name no cell, the first at time {data.time[unnamed][0]:g}"
        yield (), message, "Fill in the column 'cell'."
    if options.order == "expression" and not options.expression:
        yield ("order",), "there is no expression to order the cells by", "Name a file under 'expression'."
    if options.clip[0] > options.clip[1]:
        yield ("clip",), "the smallest sd exceeds the largest", "Write [smallest, largest]."
    measured = list(dict.fromkeys(data.observable))
    named = [
        (("keep_priors",), name, "estimated", list(problem.estimated)) for name in options.keep_priors or ()
    ]
    for state, observable in options.initial.items():
        is_state = state in problem.model.states
        wanted = (observable, "measured", measured) if is_state else (state, "a state", problem.model.states)
        named.append((("initial",), *wanted))  # type: ignore[arg-type]
    if options.responders and options.responders.observable:
        named.append((("responders",), options.responders.observable, "measured", measured))
    elif options.responders and len(measured) > 1:
        remedy = f"Write {{peak: ..., observable: ...}}, with one of: {listing(measured)}."
        yield ("responders",), "it is not clear whose peak is meant", remedy
    for path, name, what, known in named:
        if name not in known:
            yield path, f"'{name}' is not {what}", one_of(name, known)
