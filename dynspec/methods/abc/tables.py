"""The tables of `abc`."""

import numpy as np
import pandas

from dynspec.methods.abc.inference import Inference


def generations(found: Inference) -> pandas.DataFrame:
    level, names = "temperature" if found.method == "exact" else "threshold", found.models.names
    rows = []
    for number, each in enumerate(found.generations, 1):
        row = {
            "generation": number,
            level: each.level,
            "simulations": each.simulations,
            "failed": each.failed,
        }
        row |= {"particles": len(each.particles), "acceptance": each.acceptance, "ess": each.particles.ess}
        shares = zip(names, each.probabilities(len(names)), strict=True)
        rows.append(row | {f"probability_{name}": share for name, share in shares if found.has_variants})
    return pandas.DataFrame(rows)


def variants(found: Inference) -> pandas.DataFrame:
    columns = {
        "variant": found.models.names,
        "probability": found.probabilities,
        "standard_error": found.standard_errors,
        "parameter_count": found.models.dimensions,
        "particles": np.bincount(found.last.particles.models, minlength=len(found.probabilities)),
    }
    return pandas.DataFrame(columns).sort_values(
        "probability", ascending=False, kind="stable", ignore_index=True
    )


def compared(found: Inference) -> pandas.DataFrame:
    """In the order of the history's arrays."""
    columns = {"compared": found.models.labels, "measured": found.models.observed}
    if found.metric and not found.metric.regression:
        columns["weight"] = found.metric.weights
    if found.learned:
        columns |= {
            f"informs_{name}": each
            for name, each in zip(found.targets, found.learned.information.T, strict=True)
        }
    return pandas.DataFrame(columns)
