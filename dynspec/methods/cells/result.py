"""What result.json says about `cells`."""

from dynspec.formats.sections import Described


class CellsResult(Described):
    cells: dict[str, int]
    """How many cells of each state were used."""
    left_out: int
    """How many failed a filter, or had no state or no pseudotime."""
    bins: dict[str, int]
    """For each sample, how many bins hold cells."""
