"""The shape of `cells`, in an entry of `data`."""

# ruff: noqa: RUF012  (pydantic copies each default)

from typing import Annotated, Literal

from pydantic import Field, model_validator

from dynspec.formats.sections import SCALAR, Number, Positive, Section, or_one

COMPUTED = ("total_counts", "pct_counts_mt")  # what can be regressed out without being a column
Names = Annotated[list[str], or_one(SCALAR)]


class CountsSpec(Section):
    """How scanpy gets from counts to states and pseudotimes. It needs the extra `singlecell`."""

    markers: Annotated[dict[str, Names], Field(min_length=2)]
    """State: the genes that are high in it. Pseudotime starts in the first; any other may have `[]`."""
    layer: str | None = None
    """Where an AnnData file has the counts: `X`, `raw` or a layer. By default the layer `counts`, else `X`."""
    min_genes: Annotated[int, Field(ge=1)] = 200
    """A cell in which fewer genes were seen is left out."""
    min_cells: Annotated[int, Field(ge=1)] = 3
    """A gene that was seen in fewer cells is left out."""
    max_mitochondrial: Annotated[Number, Field(ge=0, le=100)] = 8.0
    """A cell with a higher percentage of its counts in genes named `MT-...` is left out."""
    batch: str | None = None
    """A column of batches, which ComBat corrects for."""
    regress_out: Names = []
    """`total_counts`, `pct_counts_mt`, or columns of numbers such as scores of the cell cycle."""
    variable_genes: Annotated[int, Field(ge=10)] = 2000
    """How many of the most variable genes are used, besides the markers."""
    components: Annotated[int, Field(ge=2, le=200)] = 30
    """How many principal components are used."""
    neighbours: Annotated[int, Field(ge=3, le=200)] = 15
    """Of each cell, in the graph."""
    resolution: Positive | None = None
    """Of Leiden's clustering. By default, one that gives a cluster for each state."""
    roots: Annotated[int, Field(ge=1, le=100)] = 5
    """From how many cells the diffusion pseudotime is computed."""


class CellsSpec(Section):
    """The file holds single cells. The data are the proportions of their states, in bins of pseudotime."""

    state: str | None = None
    """The column of each cell's state or cluster. By default `state`."""
    pseudotime: Names = []
    """Its column, or one for each root. By default `pseudotime`, `dpt_pseudotime`, or `pseudotime_1` and so on."""
    states: dict[str, Names] = {}
    """State: the labels that count as it. A label that is a state's name needs no entry."""
    without: Names = []
    """The labels of cells to leave out."""
    counts: CountsSpec | None = None
    """Finds states and pseudotimes from counts, in place of the four keys above."""
    sample: str | None = None
    """The column that tells samples apart; each is an experiment. By default `experiment`, if there is one."""
    bins: Annotated[int, Field(ge=2, le=1000)] = 12
    """How many equal bins pseudotime is divided into."""
    time: Literal["pseudotime", "bin"] = "pseudotime"
    """The time of a bin: the pseudotime of its centre, or its number from 0."""
    augment: Annotated[int, Field(ge=0, le=1000)] = 0
    """How many trajectories to draw around each sample's proportions for training; a quarter as many validate."""
    test: Names = []
    """The samples that are held out, to be predicted."""
    test_from: Number | None = None
    """The time from which bins are held out, to test extrapolation."""

    @model_validator(mode="after")
    def _has_one_route(self) -> "CellsSpec":
        if self.counts and (
            given := sorted({"state", "pseudotime", "states", "without"} & self.model_fields_set)
        ):
            raise ValueError(f"'counts' cannot be combined with '{given[0]}'. Remove one of the two.")
        return self
