"""Rates from the best of a grid of networks, along its own solutions."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dynspec.engines.native import Floats
from dynspec.methods.base import Executor, UnitResult
from dynspec.methods.discover.candidate import Equations
from dynspec.methods.discover.options import DiscoverOptions
from dynspec.methods.discover.paper.field import Field, joined
from dynspec.methods.discover.paper.network import Networks
from dynspec.methods.discover.paper.regression import Slopes
from dynspec.methods.discover.paper.rows import HORIZON, Rows, march
from dynspec.methods.discover.paper.training import grid, train
from dynspec.problem import RunError

_MOST_SOLUTIONS = 200


@dataclass(frozen=True)
class _Training:
    equations: Equations
    is_blind: bool
    rows: Rows
    validation: Rows
    options: DiscoverOptions


def learned_slopes(
    field: Field, rows: Rows, validation: Rows, options: DiscoverOptions, executor: Executor
) -> tuple[list[Slopes], list[dict[str, Any]]]:
    """At the data's step and at half of it; and a row for each network, best first."""
    training = _Training(field.equations, bool(field.withheld), rows, validation, options)
    (trained,) = executor.map("grids of networks", _train, training, [0])
    if not np.isfinite(trained["networks"][0]["validation_loss"]):
        raise RunError(
            "the solutions of every network blew up. Use lower learning rates, or 'method: integral'."
        )
    networks = Networks(field, rows, options.network.hidden)
    weights = np.array(trained["weights"])

    def learned(x: Floats, settings: Floats) -> Floats:
        return networks.output(weights, joined(x, settings))

    substeps = field.substeps(rows)
    stretches = rows.stretches(rows.whole_starts(_MOST_SOLUTIONS), HORIZON, 2 * substeps)
    with np.errstate(all="ignore"):
        states = np.array(march(lambda *at: field.known(*at) + learned(*at), stretches)[:-1])
    problems = []
    for name, stride in (("the data's step", 2 * substeps), ("half steps", substeps)):
        is_within = stretches.steps[::stride, :, 0] > 0
        at = states[::stride][is_within], stretches.settings[0, ::stride][is_within]
        problems.append(Slopes(field.terms(*at), learned(*at), f"network at {name}"))
    return problems, trained["networks"]


def _train(training: _Training, _: int, generator: np.random.Generator) -> UnitResult:
    options, rows = training.options, training.rows
    networks = Networks(Field(training.equations, training.is_blind), rows, options.network.hidden)
    members = grid(options.network, rows, is_thorough=not options.refine)
    found = train(networks, rows, training.validation, members, generator)
    table = [
        {key: getattr(each.member, key) for key in ("window", "batch_size", "learning_rate", "steps")}
        | {"best_step": each.step, "validation_loss": each.loss}
        for each in found
    ]
    return {"weights": found[0].weights.tolist(), "networks": table}
