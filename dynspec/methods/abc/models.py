"""The models that ABC draws from.

A particle is a point of independent standard normal coordinates, which each prior's quantiles turn into a
parameter. So no proposal falls outside the bounds, and neither units nor search scales matter.
"""

import threading
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from dynspec.engines.native import Floats, Ints
from dynspec.methods.abc.noise import NoiseModel
from dynspec.methods.abc.options import SummarySpec
from dynspec.methods.abc.summaries import Summary
from dynspec.methods.fields.statistics import FeatureModel, FeatureProblem
from dynspec.methods.forward.model import ForwardModel
from dynspec.methods.posterior.draws import prior_quantiles
from dynspec.methods.shared.splits import training
from dynspec.problem import Measurements, Problem

_LAST_SHARE = 1 - 2.0**-53
_resident = threading.local()  # a worker's compiled models; the threads of a Dask worker must not share them


@dataclass(frozen=True)
class Outputs:
    data: Floats  # [simulation, what is compared]
    log_likelihoods: Floats  # 0 unless they were asked for
    failed: NDArray[np.bool_]
    cause: str  # of the first failure
    clipped: tuple[int, int] = (0, 0)  # the trajectories of one model that were held at 0, and all of them


class Model:
    def __init__(self, problem: Problem, rows: Measurements) -> None:
        self.problem, self.rows, self.names = problem, rows, list(problem.estimated)
        self._forward = (
            FeatureModel(problem, rows)
            if isinstance(problem, FeatureProblem)
            else ForwardModel(problem, rows)
        )
        self._noise = NoiseModel(problem, rows)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.problem, self.rows)

    def natural(self, points: Floats) -> Floats:
        """The parameters' values at `points[particle, coordinate]`, whose further coordinates are ignored."""
        shares = ndtr(points).clip(np.finfo(float).tiny, _LAST_SHARE)
        values = np.empty((len(points), len(self.names)))
        for index, each in enumerate(self.problem.estimated.values()):
            values[:, index] = prior_quantiles(each, shares[:, index])
        return values

    def simulate(self, points: Floats, generator: np.random.Generator, exact: bool) -> Outputs:
        """The data that might be measured; or if `exact`, noiseless ones with their likelihood."""
        simulated = self._forward(self.natural(points), generator)
        parts, cause = simulated.parts, simulated.cause
        values = self._noise.log_densities(parts) if exact else self._noise.draw(parts, generator)
        undefined = ~(values < np.inf) if exact else ~np.isfinite(values)
        failed = simulated.failed | undefined.any(axis=1)
        if not cause and failed.any():
            cause = self._noise.explain(parts[failed.argmax()], int(undefined[failed.argmax()].argmax()))
        if not exact:
            return Outputs(
                values, np.zeros(len(points)), failed, cause, (simulated.clipped, simulated.trajectories)
            )
        with np.errstate(over="ignore", invalid="ignore"):
            return Outputs(parts[..., 0], values.sum(axis=1), failed, cause)


class Models:
    """One model, or rivals on the same data. A worker compiles them once, however often they are sent."""

    def __init__(
        self, problems: Mapping[str, Problem], summaries: Mapping[str, SummarySpec], data: Measurements
    ) -> None:
        self._arguments, self._token = (problems, summaries, data), uuid.uuid4().hex
        self.names, self.data = list(problems), data
        self.each = [
            Model(each, _ordered_like(training(each).measurements, data)) for each in problems.values()
        ]
        self.dimensions = [len(model.names) for model in self.each]
        self._summaries = [Summary(name, each.formula, each.per, data) for name, each in summaries.items()]

    def __reduce__(self) -> tuple[Any, ...]:
        return _received, (self._token, self._arguments)

    @cached_property
    def observed(self) -> Floats:
        return self._summarised(self.data.value[None])[0]

    @cached_property
    def labels(self) -> list[str]:
        """Of what is compared."""
        if self._summaries:
            return [label for summary in self._summaries for label in summary.labels]
        data, several = self.data, len(set(self.data.experiment)) > 1
        rows = zip(data.observable, data.time, data.experiment, strict=True)
        return [f"{name} at {time:g}" + f" in {experiment}" * several for name, time, experiment in rows]

    @cached_property
    def sources(self) -> list[str]:
        """The observable or the summary that each label belongs to."""
        named = zip(self._arguments[1], self._summaries, strict=True)
        return [name for name, summary in named for _ in summary.labels] or list(self.data.observable)

    def simulate(self, which: Ints, points: Floats, generator: np.random.Generator, exact: bool) -> Outputs:
        """`which` is the model of each point."""
        data, log_likelihoods = np.empty((len(points), len(self.data))), np.empty(len(points))
        failed, cause = np.empty(len(points), bool), ""
        for index, model in enumerate(self.each):
            if len(chosen := np.flatnonzero(which == index)):
                own = model.simulate(points[chosen], generator, exact)
                data[chosen], log_likelihoods[chosen], failed[chosen] = (
                    own.data,
                    own.log_likelihoods,
                    own.failed,
                )
                cause = cause or own.cause
        data = self._summarised(data)
        if self._summaries and (undefined := ~np.isfinite(data) & ~failed[:, None]).any():
            cause = cause or f"the summary '{self.labels[undefined.any(axis=0).argmax()]}' is not finite"
            failed |= undefined.any(axis=1)
        return Outputs(data, log_likelihoods, failed, cause)

    def _summarised(self, values: Floats) -> Floats:
        return np.hstack([summary(values) for summary in self._summaries]) if self._summaries else values


def _received(token: str, arguments: tuple[Any, ...]) -> Models:
    if getattr(_resident, "token", None) != token:
        _resident.models, _resident.token = Models(*arguments), token
    return _resident.models


def _ordered_like(rows: Measurements, data: Measurements) -> Measurements:
    """A variant has the same numbers, but may have them in another order."""

    def order(each: Measurements) -> Ints:
        names = (each.observable.astype(str), each.experiment.astype(str))
        return np.lexsort((*names, each.censoring, each.value, each.time))

    return rows.select(order(rows)[np.argsort(order(data))])
