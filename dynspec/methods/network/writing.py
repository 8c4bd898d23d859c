"""A learned network as a spec that stands alone, with its cells."""

import io
from typing import Any

import numpy as np
import pyarrow
import pyarrow.csv

from dynspec.formats.export.formulas import number_text
from dynspec.formats.export.yaml_text import Inline, yaml_text
from dynspec.formats.spreadsheets import inert
from dynspec.problem import Problem
from dynspec.problem.wiring import interventions

SPEC, CELLS = "network.yaml", "cells.csv"


def spec_files(problem: Problem) -> dict[str, bytes]:
    network, cells = problem.model.network, problem.snapshots
    assert network is not None and cells is not None
    nodes = {}
    for name, node in network.nodes.items():
        keys = {"activators": node.activators, "inhibitors": node.inhibitors, "sites": node.sites == 2 and 2}
        nodes[name] = _stated(keys | {"detection_limit": cells.limit(name)})
    document = {
        "dynspec": "1",
        "name": f"{problem.name}, learned",
        "model": {"network": nodes},
        "experiments": {
            name: _stated(
                {kind: _stated(each, zeros=True) for kind, each in interventions(problem, name).items()}
            )
            for name in problem.experiments
        },
        "data": CELLS,
        "tasks": ["fit", "simulate"],
    }
    columns = {"experiment": np.array([*map(inert, cells.experiments)], object)[cells.experiment]}
    columns |= {name: np.array([*map(inert, each)], object) for name, each in cells.labels.items()}
    table = io.BytesIO()
    pyarrow.csv.write_csv(pyarrow.table(columns | {name: cells.column(name) for name in cells.nodes}), table)
    return {SPEC: yaml_text(document).encode(), CELLS: table.getvalue()}


def _stated(keys: dict[str, Any], zeros: bool = False) -> Inline:
    kept = {key: value for key, value in keys.items() if value or zeros}
    return Inline({k: number_text(v) if isinstance(v, int | float) else v for k, v in kept.items()})
