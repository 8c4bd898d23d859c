"""The tables of a fit."""

import numpy as np
import pandas

from dynspec.methods.fit.findings import Fit
from dynspec.methods.shared.frames import row_keys, side_by_side

_CENSORING = np.array(["below", "", "above"], object)


def parameters(fit: Fit) -> pandas.DataFrame:
    uncertainty = fit.uncertainty
    notes = dict.fromkeys(uncertainty.loose, "loosely determined")
    notes |= dict.fromkeys(uncertainty.undetermined, "undetermined")
    notes |= {name: f"on its {side} bound" for name, side in uncertainty.on_bound.items()}
    rows = [
        (name, each.value, uncertainty.standard_errors[name], each.lower, each.upper, notes.get(name, ""))
        for name, each in fit.problem.estimated.items()
    ]
    columns = ["parameter", "estimate", "standard_error", "lower_bound", "upper_bound", "note"]
    return pandas.DataFrame(rows, columns=columns).astype({"standard_error": float})


def starts(fit: Fit, names: list[str], points: list[list[float]]) -> pandas.DataFrame:
    """Best first. `points` are where the starts ended, in natural units."""
    summary = pandas.DataFrame(fit.starts, columns=["value", "ending", "evaluations", "redrawn"])
    summary.insert(0, "start", range(len(summary)))
    order = np.argsort(summary["value"].to_numpy(), kind="stable")
    return side_by_side(summary, points, names).iloc[order].reset_index(drop=True)


def residuals(fit: Fit) -> pandas.DataFrame:
    data, evaluation = fit.problem.measurements, fit.evaluation
    columns = row_keys(data) | {"measured": data.value}
    if data.censoring.any():
        columns["censored"] = _CENSORING[data.censoring + 1]
    columns |= {"simulated": evaluation.simulated, "residual": evaluation.residuals}
    return pandas.DataFrame(columns | {"nllh": evaluation.pointwise})
