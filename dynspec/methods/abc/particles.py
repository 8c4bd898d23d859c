"""Particles in columns, and the generations that they form."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import softmax

from dynspec.engines.native import Floats, Ints
from dynspec.methods.posterior.draws import kish_size

_MODEL, _NUMBER, _SCORE, _LOG_WEIGHT, _POINT = range(5)


@dataclass(frozen=True)
class Particles:
    table: Floats  # a row for each: the columns above, its coordinates, and its simulated data
    dimension: int

    @classmethod
    def of(cls, *columns: Any, points: Floats, data: Floats) -> "Particles":
        return cls(np.column_stack([*columns, points, data]), points.shape[1])

    @classmethod
    def joined(cls, parts: Sequence["Particles"]) -> "Particles":
        return cls(np.vstack([part.table for part in parts]), parts[0].dimension)

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, rows: Any) -> "Particles":
        return Particles(self.table[rows], self.dimension)

    @property
    def models(self) -> Ints:
        return self.table[:, _MODEL].astype(np.int64)

    @property
    def numbers(self) -> Ints:
        """Where each stands among its generation's proposals."""
        return self.table[:, _NUMBER].astype(np.int64)

    @property
    def scores(self) -> Floats:
        """Distances, or log-likelihoods."""
        return self.table[:, _SCORE]

    @property
    def log_weights(self) -> Floats:
        return self.table[:, _LOG_WEIGHT]

    @property
    def points(self) -> Floats:
        return self.table[:, _POINT : _POINT + self.dimension]

    @property
    def data(self) -> Floats:
        return self.table[:, _POINT + self.dimension :]

    def without_data(self) -> "Particles":
        return Particles(self.table[:, : _POINT + self.dimension].copy(), self.dimension)

    @cached_property
    def weights(self) -> Floats:
        """They sum to 1."""
        return softmax(self.log_weights)

    @property
    def ess(self) -> float:
        return kish_size(self.weights) if len(self) else 0.0


@dataclass(frozen=True)
class Generation:
    stage: str  # its name, which tells apart all that a change of budget can make of it
    level: float  # the temperature or the threshold; inf for the calibration, which accepts all
    particles: Particles
    proposals: int  # up to the last one that it kept
    simulations: int  # with the surplus of its last batches
    failed: int
    cause: str  # of the first failure
    seconds: float

    @property
    def acceptance(self) -> float:
        return len(self.particles) / max(self.proposals, 1)

    def probabilities(self, models: int) -> Floats:
        return np.bincount(self.particles.models, self.particles.weights, models).astype(float)
