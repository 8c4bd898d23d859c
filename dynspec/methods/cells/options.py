"""What a spec may say about `cells`."""

from collections.abc import Iterable

from dynspec.methods.base import Flaw
from dynspec.methods.shared.options import Options
from dynspec.problem import Problem


class CellsOptions(Options):
    """Turn single cells into proportions. It is done first whenever `data` holds cells, and is set up there."""


def flaws(options: CellsOptions, problem: Problem) -> Iterable[Flaw]:
    return ()
