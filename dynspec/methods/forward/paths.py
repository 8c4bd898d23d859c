"""Simulated trajectories as tables: one by one, or as the bands of an ensemble."""

from dataclasses import dataclass

import numpy as np
import pandas

from dynspec.engines.native import Floats

QUANTILES = {"q05": 0.05, "q25": 0.25, "q50": 0.5, "q75": 0.75, "q95": 0.95}


@dataclass(frozen=True)
class Paths:
    values: Floats  # [trajectory, experiment, time, column]
    columns: pandas.Index  # `time`, then the variables
    experiments: tuple[str, ...]
    clipped: int = 0  # see `Solved.clipped`

    def frame(self, numbered: bool) -> pandas.DataFrame:
        """`experiment` if there are several, `trajectory` if they are `numbered`, and then the columns."""
        count, experiments, times, width = self.values.shape
        rows = self.values.swapaxes(0, 1).reshape(-1, width)
        frame = pandas.DataFrame(rows, columns=self.columns, copy=False)
        if numbered:
            numbers = np.tile(np.repeat(np.arange(1, count + 1), times), experiments)
            frame.insert(0, "trajectory", numbers, allow_duplicates=True)
        return self._with_experiments(frame)

    def bands(self) -> pandas.DataFrame:
        """For each variable and time: the mean, the sd and the `QUANTILES` across trajectories."""
        values = np.ascontiguousarray(self.values[..., 1:].transpose(1, 3, 2, 0))
        experiments, variables, times, count = values.shape
        with np.errstate(invalid="ignore", over="ignore"):
            columns = {
                "mean": values.mean(axis=-1),
                "sd": values.std(axis=-1, ddof=1) if count > 1 else np.full(values.shape[:-1], np.nan),
                **dict(zip(QUANTILES, np.quantile(values, [*QUANTILES.values()], axis=-1), strict=True)),
            }
        keys = {
            "variable": np.tile(np.repeat(self.columns[1:], times), experiments),
            self.columns[0]: np.tile(self.values[0, 0, :, 0], experiments * variables),
        }
        return self._with_experiments(pandas.DataFrame(keys | {n: c.ravel() for n, c in columns.items()}))

    def _with_experiments(self, frame: pandas.DataFrame) -> pandas.DataFrame:
        if len(self.experiments) > 1:
            names = np.repeat(self.experiments, len(frame) // len(self.experiments))
            frame.insert(0, "experiment", names, allow_duplicates=True)
        return frame


def clipping_doubt(clipped: int, total: int) -> str:
    return (
        f"In {clipped:,} of {total:,} trajectories a count or a rate had to be held at 0. "
        "The Langevin equation is inaccurate for small counts, where 'dynamics: jump' is exact."
    )
