"""An entry of `data` that holds cells, and the table of measurements that it stands for."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dynspec.formats.cells.base import Expression, Floats, Labels
from dynspec.formats.cells.proportions import Cells, Proportions, augmented, binned
from dynspec.formats.spec.schema.cells import CellsSpec
from dynspec.formats.tables import Table
from dynspec.problem import Location, limits
from dynspec.problem.errors import bad_input


@dataclass(frozen=True)
class Counts:
    """Cells that have yet to be given a state and a pseudotime."""

    names: Labels
    samples: Labels
    expression: Expression
    markers: dict[str, list[int]]  # state: columns of the expression
    batches: Labels | None
    covariates: Floats  # [covariate, cell]


@dataclass(frozen=True)
class CellEntry:
    spec: CellsSpec
    cells: Cells | None  # None until the task `cells` has labelled the counts
    counts: Counts | None = None

    def proportions(self) -> tuple[Proportions, Floats, NDArray[np.bool_]]:
        """With the time of each row, and whether it is held out."""
        assert self.cells is not None
        spec, found = self.spec, binned(self.cells, self.spec.bins)
        times = found.centres if spec.time == "pseudotime" else found.bins.astype(float)
        is_late = times >= (np.inf if spec.test_from is None else spec.test_from)
        return found, times, is_late | np.isin(found.samples, spec.test)

    def table(self, seed: int, at: Location) -> Table:
        """Wide, as a user would have written it. Mistakes in it are reported `at` the entry."""
        (found, times, is_test), count = self.proportions(), self.spec.augment
        rows, values, sds = np.arange(len(times)), found.values, found.sds
        splits, replicates = np.where(is_test, "test", "train"), np.full(len(rows), "")
        if count:
            trained, tested, total = rows[~is_test], rows[is_test], count + count // 4
            if total * values[trained].size > limits.AUGMENTED_VALUES:
                message = f"augmenting would draw more than {limits.AUGMENTED_VALUES:,} values"
                raise bad_input(message, at, "Lower 'augment' or 'bins'.")
            drawn = augmented(values[trained], sds[trained], total, np.random.default_rng(seed))
            number, rows = (
                np.repeat(np.arange(total), len(trained)),
                np.append(np.tile(trained, total), tested),
            )
            values = np.vstack([*drawn, values[tested]])
            splits = np.append(np.where(number < count, "train", "validation"), splits[tested])
            replicates = np.append(np.char.add("drawn ", (number + 1).astype(str)), replicates[tested])
            # Draws hold no news: together they weigh as much as the proportion that they were drawn around.
            copies = np.select([splits == "train", splits == "validation"], [count, count // 4], 1)
            sds = sds[rows] * np.sqrt(copies)[:, None]
        columns = {"time": times[rows], "experiment": found.samples[rows]}
        columns |= {"split": splits} if (splits != "train").any() else {}
        columns |= {"replicate": replicates} if count else {}
        for index, state in enumerate(found.states):
            columns |= {state: values[:, index], f"{state}_sd": sds[:, index]}
        cells = {name: [*map(str, column.tolist())] for name, column in columns.items()}
        return Table(at.file, at.line or 1, cells, [at.line or 1] * len(rows), ",")


CellEntries = dict[tuple[Path, str], CellEntry]  # by file, and by all else that the entry depends on
