"""The view from the optimum alone: the Fisher matrix's directions, and the observables' sensitivities."""

import math
from dataclasses import dataclass

import numpy as np
import scipy

from dynspec.engines.native import Floats
from dynspec.methods.profile.result import WeakDirection
from dynspec.methods.profile.terrain import Terrain, held_errors
from dynspec.objective.jacobian import jacobian
from dynspec.problem.grouping import rows_by

WEAK = 1.0  # a standard error in relative changes: a factor of e
_SINGULAR = 1e-13  # of the largest eigenvalue
_SMALL_WEIGHT = 0.05
_NEAR_ZERO = 10.0  # standard errors, with all else held


@dataclass(frozen=True)
class LocalView:
    names: list[str]
    errors: Floats  # the standard error along each direction, largest first
    directions: Floats  # [direction, parameter]
    simulated: Floats  # for each measurement
    derivatives: Floats  # [measurement, parameter], in natural units
    influence: dict[str, Floats]  # by observable: the root mean square of its relative sensitivities
    noise: list[str]  # the parameters that act on the noise alone

    @property
    def weak_directions(self) -> list[WeakDirection]:
        return [
            WeakDirection(
                weights={
                    self.names[index]: float(weights[index])
                    for index in np.argsort(-np.abs(weights), kind="stable")
                    if abs(weights[index]) >= _SMALL_WEIGHT * np.abs(weights).max()
                },
                standard_error=error if math.isfinite(error) else None,
            )
            for error, weights in zip(self.errors.tolist(), self.directions, strict=True)
            if error > WEAK
        ]


def local_view(terrain: Terrain, optimum: Floats) -> LocalView | None:
    """Of the data, without the priors. None if there are too many sensitivities, or they are not finite."""
    information = terrain.information(optimum, priors=False)
    if information is None:
        return None
    x, sizes = terrain.to_search(optimum), _sizes(terrain, optimum, information)
    simulated, derivatives = terrain.objective.evaluate(x).simulated, jacobian(terrain.objective, x)
    influence = {
        name: np.sqrt(np.mean((derivatives[rows] * sizes) ** 2, axis=0))
        / (np.abs(simulated[rows]).max() or 1.0)
        for name, rows in rows_by(terrain.problem.measurements.observable).items()
    }
    noise = [terrain.names[i] for i in np.flatnonzero((np.diag(information) > 0) & ~derivatives.any(axis=0))]
    errors, directions = _directions(information * sizes * sizes[:, None])
    return LocalView(terrain.names, errors, directions, simulated, derivatives, influence, noise)


def _sizes(terrain: Terrain, optimum: Floats, information: Floats) -> Floats:
    """What a change is relative to: the estimate, unless that is about 0 and the bounds allow 0."""
    lower, upper = terrain.bounds
    may_vanish = (lower <= 0) & (upper >= 0)
    least = np.where(may_vanish, np.minimum(_NEAR_ZERO * held_errors(information), upper - lower), 0.0)
    return np.maximum(np.abs(optimum), least)


def _directions(information: Floats) -> tuple[Floats, Floats]:
    values, vectors = np.linalg.eigh(information)
    is_flat = values <= _SINGULAR * values.max()
    if count := int(is_flat.sum()):
        # Any mixture of flat directions is flat. In echelon form, unrelated parameters stay apart.
        flat = vectors[:, is_flat]
        pivots = scipy.linalg.qr(flat.T, pivoting=True, mode="r")[1][:count]
        flat = flat @ np.linalg.inv(flat[np.sort(pivots)])
        vectors[:, is_flat] = flat / np.linalg.norm(flat, axis=0)
    directions = vectors.T.round(3)
    signs = np.sign(directions[np.arange(len(values)), np.abs(directions).argmax(axis=1)])
    errors = np.where(is_flat, math.inf, np.where(is_flat, 1.0, values) ** -0.5)
    return errors, directions * signs[:, None] + 0.0
