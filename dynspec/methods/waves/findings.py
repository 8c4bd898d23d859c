"""What the searches of `waves` found: its fields, sentences, tables and figure."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas
from matplotlib.figure import Figure

from dynspec.methods.base import Context, Outcome, Plot, UnitResult
from dynspec.methods.shared.drawing import colour_of, name_panel, panels
from dynspec.methods.shared.wording import about_bounds, counted
from dynspec.methods.waves.options import WavesOptions
from dynspec.methods.waves.result import WavesResult
from dynspec.methods.waves.search import REJECTED


def outcome_of(
    context: Context, options: WavesOptions, values: dict[str, float], start_error: float,
    rounds: Sequence[Sequence[UnitResult]],
) -> Outcome:  # fmt: skip
    problem, earlier = context.problem, context.earlier.get("kramers_moyal")
    rows: list[dict[str, Any]] = [
        {"stage": stage, "start": unit, **{key: each[key] for key in ("error", "simulations", "failed")}}
        for stage, searches in enumerate(rounds, 1)
        for unit, each in enumerate(searches, 1)
    ]
    simulations, failed = (sum(row[key] for row in rows) for key in ("simulations", "failed"))
    found = earlier.state.terms if earlier and earlier.state else {}
    result = WavesResult(
        parameters=values,
        terms={
            s: {term.shown(values): values[n] for n, term in own.items() if n in values}
            for s, own in found.items()
        },
        start_error=start_error if start_error < REJECTED / 12 else None,
        simulations=simulations,
        failed=failed,
        stopped="max_seconds" if any(each["was_cut"] for found in rounds for each in found) else "complete",
    )
    origin = "the estimates of 'kramers_moyal'" if earlier else "the stated values"
    answer = [
        f"Tuned {counted(len(values), 'parameter')} with {simulations:,} simulations"
        + (f", of which {failed:,} blew up or took too many steps." if failed else "."),
        f"The search started from {origin}, "
        + (
            "which cannot be simulated."
            if result.start_error is None
            else f"with a feature error of {start_error:.3f}."
        ),
        "Quite different values can make alike patterns, so these are one such set, and have no standard errors.",
    ]
    doubts = []
    if result.stopped == "max_seconds":
        doubts.append(f"The limit of {options.max_seconds:g} s cut searches short. Raise 'max_seconds'.")
    if not options.reconstructions:
        doubts.append("With 'reconstructions: 0', nothing shows whether the model's patterns are the data's.")
    own = problem.estimated
    if bound := [
        n
        for n, v in values.items()
        if any(math.isclose(v, b, rel_tol=0.02) for b in (own[n].lower, own[n].upper))
    ]:
        doubts.append(about_bounds(bound))
    table = pandas.DataFrame({"parameter": list(values), "initial": [each.nominal for each in own.values()]})
    movie = problem.movies[0]
    return Outcome(
        fields=result.model_dump(),
        answer=answer,
        doubts=doubts,
        tables={
            "parameters": table.assign(estimate=list(values.values())),
            "starts": pandas.DataFrame(rows),
        },
        plots={"starts": Plot("The feature error along each search.", partial(_draw_searches, rounds))},
        choices={
            "optimiser": options.optimiser,
            "movie": f"frames {movie.interval:g} apart, with pixels of {movie.space.spacing:.4g}",
            "scale": "known" if movie.is_calibrated else "estimated, with the offset and the camera's noise",
        },
        problem=problem.with_values(values),
    )


def _draw_searches(rounds: Sequence[Sequence[UnitResult]]) -> Figure:
    figure, axes = panels(len(rounds))
    for stage, (panel, searches) in enumerate(zip(axes, rounds, strict=True), 1):
        for unit, each in enumerate(searches):
            counts, found = np.reshape(each["history"], (-1, 2)).T
            panel.plot(counts, np.where(found < REJECTED / 2, found, np.nan), color=colour_of(unit))
        panel.set_ylim(0, min(panel.get_ylim()[1], 2))
        name_panel(panel, f"stage {stage}", "simulations", "feature error")
    return figure
