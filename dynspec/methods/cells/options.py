"""What a spec may say about `cells`, and what result.json says about it."""

from collections.abc import Iterable

from dynspec.formats.sections import Described, Section
from dynspec.problem import Problem


class CellsOptions(Section):
    """Turn single cells into proportions. It is done first whenever `data` holds cells, and is set up there."""


class CellsResult(Described):
    cells: dict[str, int]
    """How many cells of each state were used."""
    left_out: int
    """How many failed a filter, or had no state or no pseudotime."""
    bins: dict[str, int]
    """For each sample, how many bins hold cells."""


def flaws(options: CellsOptions, problem: Problem) -> Iterable[tuple[tuple[str | int, ...], str, str]]:
    return ()
