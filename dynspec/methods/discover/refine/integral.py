"""The method `integral`: regress the measurements on the integrals of the terms along the smoothed data.

No derivative is estimated. Each block of times has its own intercept, so errors of the integrals do not pile up.
"""

from dataclasses import replace

import numpy as np
from scipy.integrate import cumulative_trapezoid

from dynspec.methods.discover.candidate import Candidate, Equations
from dynspec.methods.discover.refine.grid import Grid
from dynspec.methods.discover.refine.moves import Moves, Proposal
from dynspec.methods.discover.refine.noise import MOST_MODEL_ERROR, TIGHT, Noise
from dynspec.methods.discover.refine.stepper import Guess
from dynspec.methods.discover.refine.subsets import Regression
from dynspec.methods.discover.refine.workspace import Workspace
from dynspec.methods.discover.series import Floats, Series

_BLOCKS = (16, 5, 50)  # in visits; the first ranks the candidates
_STRICTNESS = (3.0, 1.0)  # multiples of the prices; likewise
_PASSES = 4  # of linearising the known part in its parameters


def propose(equations: Equations, series: Series) -> list[Candidate]:
    """Best first. Nothing in this method is random."""
    space = Workspace(equations, series)
    with np.errstate(all="ignore"):
        return [
            replace(space.candidate(guess), criterion=score, origin="integral regression")
            for guess, score in regress(space)
        ]


def regress(space: Workspace) -> list[tuple[Guess, float]]:
    system, values = space.system, space.system.nominal
    weights = Noise.before_any_model(space.grid).weights(TIGHT, MOST_MODEL_ERROR / 2, wary=True).visits
    for _ in range(_PASSES if system.parameters else 0):
        moves = Moves(system, space.prices, _regression(space, values, weights, _BLOCKS[0]))
        values = _guess(space, values, moves.explore(())[0]).values
    regressions = [_regression(space, values, weights, size) for size in _BLOCKS]
    found: dict[tuple[int, ...], Proposal] = {}
    for regression in regressions:
        start: tuple[int, ...] = ()
        for strictness in _STRICTNESS:
            best = Moves(system, space.prices, regression, strictness).explore(start)[0]
            start = found.setdefault(best.slots, best).slots
    judge = Moves(system, space.prices, regressions[0], _STRICTNESS[0])
    scored = [(_guess(space, values, each), judge.proposal(slots).score) for slots, each in found.items()]
    return sorted(scored, key=lambda pair: pair[1])


def _guess(space: Workspace, values: Floats, proposal: Proposal) -> Guess:
    system, values = space.system, values.copy()
    values[: len(system.parameters)] += proposal.changes
    lower = np.where(system.lower >= 0, np.maximum(system.lower, system.nominal / 1e3), system.lower)
    return Guess(
        proposal.slots, proposal.coefficients, np.clip(values, lower, system.upper), space.grid.nodes
    )


def _regression(space: Workspace, values: Floats, weights: Floats, size: int) -> Regression:
    """Each equation is scaled by what all its terms together leave unexplained, if that exceeds the noise."""
    system, grid = space.system, space.grid
    n, slots, parameters = len(system.states), len(system.slots), len(system.parameters)
    inputs, blocks = grid.inputs(values), _blocks(grid, size)
    gram = np.zeros((slots + parameters + 1,) * 2)
    for state in np.flatnonzero(grid.seen.any(axis=0)):
        own = np.flatnonzero((system.owners == state) & space.is_defined)
        known, slopes = system.rates.each(inputs, np.full(len(inputs), system.function_of[state]))
        rates = np.column_stack([space.rates[:, n + own], slopes[:, n : n + parameters], -known])
        rows = cumulative_trapezoid(np.nan_to_num(rates, posinf=0, neginf=0), grid.times, axis=0, initial=0)
        rows[:, -1] += grid.means[:, state]
        rows = _centred(rows, weights[:, state], blocks)
        lengths = np.linalg.norm(rows[:, :-1], axis=0)
        scaled = rows[:, :-1] / np.where(lengths > 0, lengths, 1.0)
        solution, _, rank, _ = np.linalg.lstsq(scaled, rows[:, -1], rcond=1e-6)
        spare = grid.seen[:, state].sum() - len(np.unique(blocks[grid.seen[:, state]])) - rank
        left = np.sum((rows[:, -1] - scaled @ solution) ** 2) / max(spare, 1)
        columns = np.concatenate([own, slots + np.arange(parameters + 1)])
        gram[np.ix_(columns, columns)] += rows.T @ rows / max(left, 1.0)
    return Regression.of(gram)


def _blocks(grid: Grid, size: int) -> np.ndarray:
    """The block of each visit. None reaches across a new track or a dose."""
    breaks = np.unique(grid.first_visit[[*grid.openings, *grid.restarts[0], -1]])
    lengths = np.diff(breaks)
    counts = np.maximum(np.round(lengths / size), 1).astype(int)
    parts = zip(np.cumsum(counts) - counts, counts, lengths, strict=True)
    return np.concatenate([first + np.arange(length) * count // length for first, count, length in parts])


def _centred(rows: Floats, weights: Floats, blocks: np.ndarray) -> Floats:
    """Weighted, and less the weighted mean of their block."""
    firsts = np.flatnonzero(np.diff(blocks, prepend=-1))
    totals = np.add.reduceat(weights**2, firsts)
    means = np.add.reduceat(weights[:, None] ** 2 * rows, firsts) / np.where(totals > 0, totals, 1.0)[:, None]
    return weights[:, None] * (rows - means[blocks])
