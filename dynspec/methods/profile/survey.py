"""All profiles from one optimum: each side is walked, and then checked against what the others found."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from dynspec.engines.native import Floats
from dynspec.methods.base import Executor, UnitResult
from dynspec.methods.fit.search import SAME_VALUE
from dynspec.methods.profile.axis import covariance, make_axis
from dynspec.methods.profile.causes import Marks, explained, pressed_bounds
from dynspec.methods.profile.options import ProfileOptions, locate
from dynspec.methods.profile.quantities import Estimate, Point, Prediction, Quantity
from dynspec.methods.profile.sides import Explorer, Side
from dynspec.methods.profile.terrain import Terrain
from dynspec.methods.profile.walk import ON_THRESHOLD, Levels
from dynspec.problem import RunError

Found = tuple[Floats, float]  # the parameters of a fit, and its height
_FIRST_BATCH = 32  # sides; a better optimum spoils all that have been walked, and most turn up early
_MOST_CHECKS = 6
_MOST_WITNESSES = 200  # for a prediction, to which each costs a simulation


@dataclass
class Survey:
    """What all units share. Unit 2i is the low side of the i-th name, and unit 2i + 1 its high side."""

    terrain: Terrain
    options: ProfileOptions
    optimum: Floats
    best: float
    known: Sequence[Found]  # other fits, best first
    sides: list[Side] = field(default_factory=list)
    witnesses: Sequence[Found] = ()  # fits below the threshold that the sides have yet to be checked against
    _explorers: dict[str, Explorer] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_explorers": {}}

    @cached_property
    def names(self) -> list[str]:
        chosen = self.terrain.names if self.options.parameters is None else self.options.parameters
        return list(dict.fromkeys([*chosen, *self.options.predictions]))

    @cached_property
    def levels(self) -> Levels:
        return Levels(self.best, self.best + float(scipy.special.chdtri(1, 1 - self.options.level)) / 2)

    @cached_property
    def other_optima(self) -> list[Floats]:
        distinct, last = [], self.best
        for values, height in self.known:
            if height > last + SAME_VALUE:
                distinct.append(values)
                last = height
        return distinct

    @cached_property
    def is_pressed(self) -> Marks:
        return pressed_bounds(self.terrain, self.optimum, self.best)

    @cached_property
    def _curvature(self) -> tuple[Floats | None, Floats]:
        information = self.terrain.information(self.optimum, self.terrain.priors)
        return information, covariance(information, len(self.optimum))

    def explorer(self, name: str) -> Explorer:
        if name not in self._explorers:
            quantity = self._quantity(name)
            axis = make_axis(quantity, self.optimum, *self._curvature)
            quantity.finest = axis.first_step / 10
            self._explorers[name] = Explorer(quantity, axis, self.levels, self.optimum)
        return self._explorers[name]

    def _quantity(self, name: str) -> Quantity:
        if name not in self.options.predictions:
            return Estimate(self.terrain, name)
        prediction = Prediction(
            self.terrain, *locate(name, self.options.predictions[name], self.terrain.problem)
        )
        if reason := prediction.why_undefined(self.optimum):
            raise RunError(f"the prediction '{name}' cannot be profiled from the best fit: {reason}")
        return prediction

    @property
    def better(self) -> Point | None:
        """The lowest point of any side that has found a better optimum."""
        points = (point for side in self.sides if side.ending == "better" for point in side.points)
        return min(points, key=lambda each: each.height, default=None)

    def take(self, executor: Executor, label: str, is_last: bool) -> bool:
        """Fills in `sides`; stops at a better optimum unless `is_last`. False if the checkpoints are stale."""
        for name in self.options.predictions:
            self.explorer(name)  # one that is undefined should fail now
        units = range(2 * len(self.names))
        while batch := units[len(self.sides) : _FIRST_BATCH + 4 * len(self.sides)]:
            self.sides += map(Side.decode, executor.map(f"sides{label}", walk_side, self, batch))
            # A resumed fit with a time limit may have gone further than the one that these were walked from.
            if not all(np.allclose(each.points[0].values, self.optimum, 1e-6, 0.0) for each in self.sides):
                return False
            if self.better and not is_last:
                return True
        self.witnesses = self._below_threshold(self.sides, self.known)
        for count in range(1, _MOST_CHECKS + 1):
            stage = f"checks{label}" if count == 1 else f"checks{label}, pass {count}"
            grown = []
            for unit, result in enumerate(executor.map(stage, check_side, self, units)):
                if result:
                    old, self.sides[unit] = self.sides[unit], Side.decode(result)
                    grown += [self.sides[unit]] * _differs(old, self.sides[unit])
            self.witnesses = self._below_threshold(grown, ())
            if not self.witnesses or (self.better and not is_last):
                break
        return True

    def _below_threshold(self, sides: Sequence[Side], known: Sequence[Found]) -> list[Found]:
        """The most telling first: the far ends of the sides, and then the fit's other optima."""
        far = [(each.values, each.height) for side in sides for each in side.points[1:][-2:]]
        near = [(each.values, each.height) for side in sides for each in side.points[1:-2]]
        return [each for each in (*far, *known, *near) if each[1] < self.levels.threshold - ON_THRESHOLD]


def _differs(old: Side, new: Side) -> bool:
    return (old.edge, old.gaps) != (new.edge, new.gaps)


def walk_side(survey: Survey, unit: int, _: np.random.Generator) -> UnitResult:
    return survey.explorer(survey.names[unit // 2]).walk(1 if unit % 2 else -1).encode()


def check_side(survey: Survey, unit: int, generator: np.random.Generator) -> UnitResult:
    """Empty for a side that was checked before, and still stands."""
    explorer, old = survey.explorer(survey.names[unit // 2]), survey.sides[unit]
    quantity = explorer.quantity
    witnesses = survey.witnesses if isinstance(quantity, Estimate) else survey.witnesses[:_MOST_WITNESSES]
    points = [Point(at, height, x) for x, height in witnesses if math.isfinite(at := quantity.of(x))]
    new = explorer.check(old, points, survey.other_optima, survey.options.starts, generator)
    is_same = old.is_checked and new.ending == old.ending and not _differs(old, new)
    return {} if is_same else explained(explorer, new, survey.is_pressed).encode()
