"""Go along the chains of cells. Each cell is one unit of work, and so has its own checkpoint."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dynspec.engines.native import Floats
from dynspec.methods.base import Executor, UnitResult
from dynspec.methods.cell_chain.fitting import Legacy, Step, fit_cell
from dynspec.methods.cell_chain.options import CellChainOptions
from dynspec.methods.cell_chain.population import Population, problem_of
from dynspec.methods.cell_chain.transfer import Mixture, noise_parameters, thesis_priors
from dynspec.methods.sample.posterior import Posterior
from dynspec.methods.sample.whitening import Whitening
from dynspec.methods.shared.packing import unpacked
from dynspec.problem import Measurements, Problem

_STAGE = "cells"
_CELLS_PER_CHAIN, _MOST_CHAINS = 50, 8


@dataclass(frozen=True, eq=False)
class Cell:
    """The arrays are in the sampler's coordinates z, and exist only for a cell that was not skipped."""

    name: str
    chain: int
    record: UnitResult

    def array(self, key: str) -> Floats:
        return unpacked(self.record[key])

    def marginals(self, field: str) -> Floats:
        """In natural units."""
        return np.array([each[field] for each in self.record["posterior"].values()], float)

    @property
    def mean(self) -> Floats:
        return self.array("moments")[0]

    @property
    def prior(self) -> Mixture:
        return Mixture(*self.array("moments")[1:3])

    @property
    def covariance(self) -> Floats:
        return self.array("moments")[3:]


@dataclass(frozen=True, eq=False)
class Chain:
    cells: list[Cell]  # chain after chain
    posterior: Posterior  # of some cell, for the names and coordinates that all share
    acting: NDArray[np.bool_]
    count: int  # of the chains side by side

    @cached_property
    def accepted(self) -> list[Cell]:
        return [cell for cell in self.cells if not cell.record["skipped"]]

    @cached_property
    def names(self) -> list[str]:
        """Of the parameters that the analyses are about."""
        return [name for name, acts in zip(self.posterior.names, self.acting, strict=True) if acts]


def sample_cells(
    problem: Problem,
    population: Population,
    order: Sequence[str],
    options: CellChainOptions,
    executor: Executor,
) -> Chain:
    """A unit's number is its place in the order. No cell depends on `max_cells`, which may thus grow later."""
    posterior = Posterior(problem_of(problem, population.data[order[0]], options.initial))
    noise = noise_parameters(problem)
    shared = ~np.isin(posterior.names, list(noise if options.keep_priors is None else options.keep_priors))
    acting = ~np.isin(posterior.names, list(noise)) | noise.issuperset(posterior.names)
    blank = Step(replace(problem, measurements=Measurements()), options, shared, acting, {})
    count = options.side_by_side or min(max(len(order) // _CELLS_PER_CHAIN, 1), _MOST_CHAINS)
    count = 1 if options.transfer == "none" else min(count, len(order))
    steps = _steps(len(order), count, options)
    mixture, legacies, cells = Mixture.of_prior(posterior), [Legacy()] * count, dict[int, Cell]()
    with executor.in_steps(_STAGE, sum(map(len, steps))):
        for places in steps:
            learned = mixture if options.transfer == "population" and mixture.count > 1 else None
            work = {
                unit: (population.data[order[unit]], replace(legacies[chain], mixture=learned))
                for unit, chain in places.items()
            }
            records = executor.map(_STAGE, fit_cell, replace(blank, cells=work), places)
            for (unit, chain), record in zip(places.items(), records, strict=True):
                cells[unit] = cell = Cell(order[unit], chain, record)
                if not record["skipped"]:
                    mixture = mixture.joined_by(cell.mean, np.diag(cell.covariance))
                    legacies[chain] = _legacy(cell, shared, options)
    return Chain([cells[unit] for unit in sorted(cells)], posterior, acting, count)


def _steps(total: int, count: int, options: CellChainOptions) -> list[dict[int, int]]:
    """For each step, its units and the chain of each."""
    pieces = np.array_split(np.arange(total), count)
    places = sorted(
        (depth, chain, unit)
        for chain, piece in enumerate(pieces)
        for depth, unit in enumerate(piece.tolist())
    )
    steps: dict[int, dict[int, int]] = {}
    for depth, chain, unit in places[: options.max_cells]:
        steps.setdefault(0 if options.transfer == "none" else depth, {})[unit] = chain
    return list(steps.values())


def _legacy(cell: Cell, shared: NDArray[np.bool_], options: CellChainOptions) -> Legacy:
    marginals = {
        name: each for (name, each), on in zip(cell.record["posterior"].items(), shared, strict=True) if on
    }
    return Legacy(
        priors=thesis_priors(marginals, options) if options.transfer == "thesis" else None,
        start=cell.marginals("q50"),
        adaptation=Whitening(cell.mean, cell.array("adaptation")) if options.pass_adaptation else None,
    )
