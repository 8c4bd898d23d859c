"""The derivatives of the model's value at each measurement."""

import numpy as np

from dynspec.engines.native import Entry, Floats, Struct
from dynspec.objective.likelihood import FISHER, Likelihood, clear_part_gradients, gather_part_gradients
from dynspec.objective.objective import Objective


class Rows(Struct):
    likelihood: Likelihood
    derivatives: Floats  # [measurement, parameter]


@Entry
def fill_rows(r: Rows) -> int:
    k = r.likelihood
    for m in range(k.observations.count):
        touched = gather_part_gradients(k, m)
        for i in range(touched):
            r.derivatives[m * k.count + k.touched[i]] = k.part_gradients[k.touched[i]]
        clear_part_gradients(k, touched)
    return 0


def jacobian(objective: Objective, x: Floats) -> Floats:
    """[measurement, parameter] in natural units, at a point of `objective.full`. Raises `SolveError`."""
    full = objective.full
    shape = len(full.problem.measurements), len(x)
    rows = Rows(likelihood=full.evaluator("forward")(x, FISHER), derivatives=np.zeros(shape))
    fill_rows(rows)
    return rows.derivatives / full.space.slopes(x)
