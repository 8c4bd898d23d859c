"""Simulations as tables. The last one stays compiled, so that a loop over parameter values is fast."""

import logging
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas

from dynspec.engines.native import Floats
from dynspec.engines.protocol import Protocol
from dynspec.engines.simulation import Simulator
from dynspec.formats.variables import axis_of, default_variables, parse_variables
from dynspec.methods.forward.paths import Paths, clipping_doubt
from dynspec.methods.shared.grids import GRID_FORMS, grid_values
from dynspec.methods.simulate.options import NOT_RANDOM, USUAL_TRAJECTORIES
from dynspec.problem import TIME, Problem, SolveError, limits
from dynspec.problem.errors import bad_input, listing

if TYPE_CHECKING:
    from dynspec.methods.fields.simulation import Filming

_FIRST_BATCH = 16  # trajectories; batches then grow, so that a hopeless model fails early
_log = logging.getLogger("dynspec")


class Trajectories:
    def __init__(self, problem: Problem, seed: int = 0) -> None:
        """A random model draws from `seed` call after call, unless a call brings its own."""
        self._problem, self._generator = problem, np.random.default_rng(seed)
        self._protocols: dict[tuple[str, ...], Protocol] = {}
        self._request: tuple[Any, ...] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return Trajectories, (self._problem,)

    def frame(
        self,
        times: Sequence[float] | Floats | str,
        variables: Sequence[str] | None,
        parameters: Mapping[str, float],
        experiments: Sequence[str] | None = None,
        trajectories: int | None = None,
        bands: bool = False,
        seed: int | None = None,
    ) -> pandas.DataFrame:
        """`Paths.frame`, numbered if `trajectories` is given; or else `Paths.bands`."""
        if (trajectories is not None or bands) and not self._problem.model.is_random:
            raise bad_input(NOT_RANDOM[0], remedy=NOT_RANDOM[1])
        if trajectories is not None and not (isinstance(trajectories, Integral) and trajectories >= 1):
            raise bad_input(
                f"cannot simulate {trajectories!r} trajectories", remedy="Give a whole number from 1 up."
            )
        generator = self._seeded(seed)
        if self._problem.model.space:
            if trajectories not in (None, 1) or bands:
                remedy = "Use the task 'simulate' with 'trajectories', or call it again."
                raise bad_input("a table holds one simulation of a model in space", remedy=remedy)
            return self._field_frame(_as_times(times), variables, parameters, experiments, generator)
        count = trajectories or (USUAL_TRAJECTORIES if bands else 1)
        paths = self.paths(times, variables, parameters, experiments, count, generator)
        if paths.clipped:
            _log.warning(clipping_doubt(paths.clipped, count * len(paths.experiments)))
        return paths.bands() if bands else paths.frame(numbered=trajectories is not None)

    def movie(
        self,
        times: Sequence[float] | Floats | str,
        variables: Sequence[str] | None,
        parameters: Mapping[str, float],
        experiment: str | None,
        seed: int | None,
    ) -> Floats:
        known = self._problem.experiments
        if not self._problem.model.space:
            raise bad_input("only a model in space has movies", remedy="Give it a 'space', or use simulate.")
        if experiment is None and len(known) > 1:
            raise bad_input("there are several experiments", remedy=f"Choose one of: {listing(known)}.")
        chosen = experiment or next(iter(known))
        return self._filming(variables).movie(_as_times(times), parameters, chosen, self._seeded(seed))

    def _seeded(self, seed: int | None) -> np.random.Generator:
        if seed is not None and not (isinstance(seed, Integral) and seed >= 0):
            raise bad_input(f"{seed!r} is not a seed", remedy="Give a whole number from 0 up.")
        return self._generator if seed is None else np.random.default_rng(seed)

    def _filming(self, variables: Sequence[str] | None) -> "Filming":
        from dynspec.methods.fields.simulation import Filming

        return Filming(self._problem, [variables] if isinstance(variables, str) else variables)

    def _field_frame(
        self,
        times: Floats,
        variables: Sequence[str] | None,
        parameters: Mapping[str, float],
        experiments: Sequence[str] | None,
        generator: np.random.Generator,
    ) -> pandas.DataFrame:
        filming, chosen = self._filming(variables), list(experiments or self._problem.experiments)
        _check_rows(len(chosen) * len(times) * filming.simulator.space.cells)
        tables = [filming.table(filming.movie(times, parameters, each, generator), times) for each in chosen]
        for name, table in zip(chosen, tables, strict=True) if len(chosen) > 1 else ():
            table.insert(0, "experiment", name, allow_duplicates=True)
        return pandas.concat(tables, ignore_index=True)

    def paths(
        self,
        times: Sequence[float] | Floats | str,
        variables: Sequence[str] | None,
        parameters: Mapping[str, float],
        experiments: Sequence[str] | None = None,
        count: int = 1,
        generator: np.random.Generator | None = None,
    ) -> Paths:
        """Raises `SolveError` if any of them fails: the rest would be a biased sample."""
        asked, chosen = _as_times(times), tuple(experiments or self._problem.experiments)
        _check_rows(count * len(chosen) * len(asked))
        variables = [variables] if isinstance(variables, str) else variables
        request = (asked.tobytes(), None if variables is None else tuple(variables), chosen)
        if request != self._request:
            self._prepare(asked, default_variables(self._problem) if variables is None else variables, chosen)
            self._request = request
        self._problem.check_values(parameters)
        values, batches, done = np.array([list(parameters.values())], float), [], 0
        while done < count:
            size = min(max(7 * done, _FIRST_BATCH), count - done)
            solved = self._simulator.batch(
                list(parameters), values.repeat(size, 0), generator or self._generator
            )
            if solved.cause:
                raise SolveError(solved.cause)
            batches.append(solved)
            done += size
        found = np.concatenate([each.values for each in batches]) if len(batches) > 1 else batches[0].values
        found = found.reshape(count, len(chosen), len(asked), len(self._columns))
        return Paths(found, self._columns, chosen, sum(each.clipped for each in batches))

    def _prepare(self, times: Any, variables: Sequence[str], experiments: tuple[str, ...]) -> None:
        for name in experiments:
            self._problem.require_experiment(name)
        if experiments not in self._protocols:
            self._protocols[experiments] = Protocol(self._problem, experiments)
        formulas = parse_variables(self._problem, variables)
        self._simulator = Simulator(
            self._protocols[experiments], [TIME, *formulas], dict.fromkeys(experiments, times)
        )
        self._columns = pandas.Index([axis_of(self._problem, variables), *variables])


def _check_rows(rows: int) -> None:
    if rows > limits.SIMULATED_ROWS:
        message = f"this makes {rows:,} rows, and the limit is {limits.SIMULATED_ROWS:,}"
        raise bad_input(message, remedy="Ask for fewer times or trajectories.")


def _as_times(times: Any) -> Floats:
    try:
        return grid_values(times) if isinstance(times, str) else np.asarray(times, float).ravel()
    except ValueError as error:
        raise bad_input(f"times: {error}", remedy=f"Give {GRID_FORMS}.") from None
