"""A model's drift and diffusivity at the bins' mean states, and their weighted regression."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy
import symengine as se
from numpy.typing import NDArray

from dynspec.engines.kernel import Kernel, kernel
from dynspec.engines.native import Floats
from dynspec.engines.symbolic import Differentiator, Lowering, variable
from dynspec.formats.export.periods import at_start, first_changes
from dynspec.methods.kramers_moyal.averages import Averages
from dynspec.methods.kramers_moyal.binning import COUNT, RESIDUAL, SQUARE, SWING, X
from dynspec.methods.shared.information import principal_axes
from dynspec.problem import TIME, Problem
from dynspec.problem.expressions import symbol
from dynspec.problem.fields import laplacian

_LEAST_INFORMATION = 1e-13  # an eigenvalue, once the information has a unit diagonal
_LEAST_PART = 1e-10  # a squared entry of an eigenvector; less may be rounding
_LEAST_AMPLITUDE = 1e-4  # of its nominal value; at 0, its square has no slope to come back by


class Equations:
    """The rows are each state's drift, and then the squared amplitude of each noise. Values are natural."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.names, model = problem, list(problem.estimated), problem.model
        self.states = list(model.states)
        self.owners = [*range(len(self.states)), *(self.states.index(name) for name in model.noise)]
        self.lower, self.upper, self.nominal = (
            np.array([getattr(each, key) for each in problem.estimated.values()], float)
            for key in ("lower", "upper", "nominal")
        )
        in_drift = model.inputs_of(map(model.rate_of_change, self.states))
        of_noise = np.isin(self.names, list(model.inputs_of(model.noise.values()) - in_drift))
        self.lower = np.where(of_noise & (self.lower == 0), _LEAST_AMPLITUDE * self.nominal, self.lower)
        self._kernels: dict[tuple[str, int], tuple[Kernel, list[int]]] = {}

    def named(self, values: Floats) -> dict[str, float]:
        return dict(zip(self.names, values.tolist(), strict=True))

    def at(self, experiment: str, row: int, points: Floats, values: Floats) -> tuple[Floats, Floats]:
        """The row at `points[bin, (x, y, time, states, Laplacians)]`, and its derivatives by the parameters."""
        if (experiment, row) not in self._kernels:
            self._kernels[experiment, row] = self._compile(experiment, row)
        function, columns = self._kernels[experiment, row]
        found = function(np.hstack([points, np.broadcast_to(values, (len(points), len(values)))]))
        slopes = np.zeros((len(points), len(values)))
        slopes[:, columns] = found[:, 1:]
        return found[:, 0], slopes

    def _compile(self, experiment: str, row: int) -> tuple[Kernel, list[int]]:
        problem, model = self.problem, self.problem.model
        changes = first_changes(model, problem.experiments[experiment])
        resolve = at_start(model, problem.experiments[experiment].start, changes)
        state, fixed = self.states[self.owners[row]], problem.parameters.keys() - problem.estimated.keys()
        node = Lowering(model.definitions)(
            model.rate_of_change(state) if row < len(self.states) else model.noise[state] ** 2
        )
        settings = (model.constants.keys() | changes.keys()) - model.states.keys()
        node = node.xreplace({variable(name): Lowering({})(resolve(symbol(name))) for name in settings})
        node = node.xreplace(
            {variable(name): se.RealDouble(problem.parameters[name].value) for name in fixed}
        )
        coordinates = model.space.coordinates if model.space else ()
        places = [variable(name) if name in coordinates else se.Symbol(name) for name in "xy"]
        inputs = [
            *places,
            *map(variable, (TIME.name, *self.states, *map(laplacian, self.states), *self.names)),
        ]
        slopes = Differentiator({variable(name): i for i, name in enumerate(self.names)}).jacobian([node])
        return kernel(inputs, [node, *slopes.entries]), slopes.column


@dataclass(frozen=True)
class Table:
    """Averages as rows of a regression: a row for each bin of each of the `Equations`' rows."""

    equations: Equations
    averages: Sequence[Averages]
    variances: Floats  # of each state's residuals, per time
    camera: Floats  # what the camera adds to each state's squared residual

    @cached_property
    def _blocks(self) -> list[tuple[Averages, int, Floats, Floats]]:
        owners = list(enumerate(self.equations.owners))
        blocks = [(each, row, each.sums[owner]) for each in self.averages for row, owner in owners]
        return [(each, row, sums, sums[:, X:] / sums[:, [COUNT]]) for each, row, sums in blocks]

    @cached_property
    def rows(self) -> np.ndarray:
        return np.concatenate([np.full(len(sums), row) for _, row, sums, _ in self._blocks])

    @cached_property
    def weights(self) -> Floats:
        """The inverse of each average's sd."""
        found = []
        for each, row, sums, _ in self._blocks:
            variance, movie = self.variances[self.equations.owners[row]], each.movie
            if row < len(each.sums):
                found.append(np.sqrt(sums[:, COUNT] * movie.interval / variance))
            else:
                found.append(np.sqrt(sums[:, COUNT] / 2) / (variance * movie.space.cell_volume))
        return np.concatenate(found)

    @cached_property
    def unexplained(self) -> Floats:
        """Weighted, as is all below. Without an expectation, these are the plain Kramers-Moyal averages."""
        found = []
        for each, row, sums, _ in self._blocks:
            mean = sums[:, RESIDUAL] / sums[:, COUNT]
            if row >= len(each.sums):
                mean = (sums[:, SQUARE] - sums[:, SWING]) / sums[:, COUNT] - self.camera[
                    self.equations.owners[row]
                ]
                mean *= each.movie.space.cell_volume
            found.append(mean / each.movie.interval)
        return self.weights * np.concatenate(found)

    def model(self, values: Floats) -> tuple[Floats, Floats]:
        found = [
            self.equations.at(each.movie.experiment, row, at, values) for each, row, _, at in self._blocks
        ]
        level, slopes = (np.concatenate(part) for part in zip(*found, strict=True))
        return self.weights * level, self.weights[:, None] * slopes

    def regress(self, target: Floats, first: Floats) -> tuple[Floats, float]:
        """The values and the sum of squares. One step solves it where the model is linear in them."""
        equations, last = self.equations, {}

        def residuals(values: Floats) -> Floats:
            level, last["slopes"] = self.model(values)
            return np.nan_to_num(level - target, nan=1e100, posinf=1e100, neginf=-1e100)

        found = scipy.optimize.least_squares(
            residuals,
            np.clip(first, equations.lower, equations.upper),
            lambda _: np.nan_to_num(last["slopes"]),
            (equations.lower, equations.upper),
            x_scale="jac",
            ftol=1e-13,
            xtol=1e-11,
            max_nfev=100,
        )
        return found.x, 2 * found.cost


def residual_variances(averages: Sequence[Averages]) -> Floats:
    """Of each state, per time, within the bins."""
    squares = sum(
        np.array([(s[:, SQUARE] - s[:, RESIDUAL] ** 2 / s[:, COUNT]).sum() for s in each.sums])
        / each.movie.interval
        for each in averages
    )
    return np.maximum(squares / sample_count(averages), 1e-300)


def sample_count(averages: Sequence[Averages]) -> int:
    return int(sum(each.sums[0][:, COUNT].sum() for each in averages))


def whitener(information: Floats) -> Floats:
    """W, such that W' information W = 1. It has a column for each direction that the data determine."""
    sizes, strengths, directions, known = _directions(information)
    return directions[:, known] / np.sqrt(strengths[known]) / sizes[:, None]


def are_determined(information: Floats) -> NDArray[np.bool_]:
    """Not if it has any part in a direction that the data leave open. A noise's part is always a small one."""
    _, _, directions, known = _directions(information)
    return (directions[:, ~known] ** 2).sum(axis=1) < _LEAST_PART


def _directions(information: Floats) -> tuple[Floats, Floats, Floats, NDArray[np.bool_]]:
    sizes, strengths, directions = principal_axes(information)
    return sizes, strengths, directions, strengths > _LEAST_INFORMATION * strengths.max(initial=0.0)
