"""A movie's features as measurements, so that `abc` can compare simulations with them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from dynspec.engines.native import Floats
from dynspec.methods.fields.camera import Camera, apparent_grain
from dynspec.methods.fields.features import average, observed_features
from dynspec.methods.fields.viewing import Viewing, look_at
from dynspec.methods.forward.model import Simulated
from dynspec.methods.forward.predictions import PARTS
from dynspec.problem import Measurements, Observable, Problem, SolveError
from dynspec.problem.expressions import ZERO

_ENTRIES = 8  # of a feature; its neighbouring ones say much the same
_STEPS_PER_FRAME = 2000


@dataclass(frozen=True, eq=False, kw_only=True)
class FeatureProblem(Problem):
    """A measurement's observable is a feature, and its time is the number of an entry of that."""

    viewing: Viewing
    grain: Sequence[float]


def with_features(problem: Problem) -> FeatureProblem:
    recording = look_at(problem.movies, may_crop=problem.model.is_homogeneous)
    target, rows = average(observed_features(recording)), []
    for name, values in target.items():
        entries = np.flatnonzero((values.ravel() != 0) & (values.ravel() != 1))
        stride = -(-len(entries) // (_ENTRIES * len(values))) or 1
        rows += [(name, entry, values.flat[entry]) for entry in entries[::stride]]
    names, numbers, values = (np.array(column) for column in zip(*rows, strict=True))
    overrides = np.empty(len(rows), object)
    overrides.fill(())
    experiments = np.full(len(rows), recording.viewing.experiment, object)
    data = Measurements(
        experiments, names.astype(object), numbers.astype(float), values, np.zeros_like(numbers), overrides
    )
    parts = {each.name: getattr(problem, each.name) for each in fields(Problem)}
    parts |= {
        "movies": (),
        "measurements": data,
        "observables": dict.fromkeys(target, Observable(ZERO, None)),
    }
    grain = [] if recording.viewing.is_calibrated else apparent_grain(target)
    return FeatureProblem(**parts, viewing=recording.viewing, grain=grain)


class FeatureModel:
    """In the place of a `ForwardModel`."""

    def __init__(self, problem: FeatureProblem, rows: Measurements) -> None:
        self._problem, self._rows, self._camera = problem, rows, Camera(problem, problem.viewing)

    def __call__(self, values: Floats, generator: np.random.Generator) -> Simulated:
        problem, rows, cause = self._problem, self._rows, ""
        parts = np.full((len(values), len(rows), PARTS), np.nan)
        budget = problem.solver.max_steps or _STEPS_PER_FRAME * problem.viewing.frames
        for own, point in zip(parts, values, strict=True):
            named = dict(zip(problem.estimated, point, strict=True))
            try:
                found = self._camera.features(named, problem.grain, generator, budget)
                own[:, 0] = [
                    found[name].flat[int(i)] for name, i in zip(rows.observable, rows.time, strict=True)
                ]
            except SolveError as error:
                cause = cause or str(error)
        return Simulated(parts, np.isnan(parts[..., 0]).any(axis=1), cause)
