"""The estimates in words and tables, and the reasons to doubt them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pandas

from dynspec.methods.base import Outcome, Plot
from dynspec.methods.fields.result import Intensity
from dynspec.methods.kramers_moyal import figures
from dynspec.methods.kramers_moyal.estimation import Estimate
from dynspec.methods.kramers_moyal.options import KramersMoyalOptions
from dynspec.methods.kramers_moyal.regression import are_determined, sample_count
from dynspec.methods.kramers_moyal.result import KramersMoyalResult
from dynspec.methods.shared.wording import about_bounds, about_undetermined, counted
from dynspec.problem import Problem
from dynspec.problem.errors import listing

_LARGEST_MISFIT = 0.05  # of a drift, relative to its root mean square


def outcome_of(
    problem: Problem, found: Estimate, camera: Mapping[str, tuple[str, str]], options: KramersMoyalOptions
) -> Outcome:
    equations = found.table.equations
    values, slopes = equations.named(found.values), found.table.model(found.values)[1]
    is_known = are_determined(slopes.T @ slopes)
    errors = {
        name: float(error) if known else None
        for name, error, known in zip(values, np.sqrt(np.diag(found.covariance())), is_known, strict=True)
    }
    intensity = {}
    for state, variance in zip(equations.states, found.camera_variances, strict=True):
        scale, offset = (values[name] for name in camera[state]) if camera else (1.0, 0.0)
        if camera or variance:
            intensity[state] = Intensity(scale=scale, offset=offset, noise=math.sqrt(variance))
    own, samples = {name: values[name] for name in problem.estimated}, sample_count(found.table.averages)
    result = KramersMoyalResult(
        parameters=own, standard_errors={n: errors[n] for n in own}, samples=samples, intensity=intensity
    )
    table = pandas.DataFrame({"parameter": list(values), "estimate": list(values.values())})
    table["standard_error"] = np.array(list(errors.values()), float)
    movies = counted(len(problem.movies), "movie")
    noisy = [f"{each.noise:.3g} in {state}" for state, each in intensity.items() if each.noise]
    return Outcome(
        fields=result.model_dump(),
        answer=[
            f"Estimated {counted(len(own), 'parameter')} from {samples:,} changes of a pixel in {movies}.",
            *([f"The camera adds noise with an sd of {listing(noisy)}."] if noisy else []),
        ],
        doubts=list(_doubts(found, errors, [offset for _, offset in camera.values()])),
        tables={"parameters": table},
        plots={
            "averages": Plot(
                "The Kramers-Moyal averages of the fullest bins.", partial(figures.draw_averages, found)
            )
        },
        choices={
            "frame interval": f"{problem.movies[0].interval:g}, and "
            + (
                "corrected for by simulating from each frame"
                if options.correct
                else "not corrected for (as asked)"
            ),
            "pixel": f"{problem.movies[0].space.spacing:.4g}",
        },
        problem=problem.with_values(own),
    )


def _doubts(found: Estimate, errors: Mapping[str, float | None], offsets: Sequence[str]) -> Iterator[str]:
    table, equations = found.table, found.table.equations
    values = equations.named(found.values)
    if unknown := [name for name, error in errors.items() if error is None]:
        yield f"{about_undetermined(unknown)} Fix one of them."
    sized = {name: error for name, error in errors.items() if name not in offsets}
    if loose := [name for name, error in sized.items() if error and error > abs(values[name]) / 2]:
        yield f"The data say little about {listing(loose)}: the standard error is over half the estimate."
    gaps = np.minimum(found.values - equations.lower, equations.upper - found.values)
    if bound := [name for name, gap in zip(values, gaps, strict=True) if gap < 1e-3 * (errors[name] or 0.0)]:
        yield about_bounds(bound)
    level = table.model(found.values)[0]
    for row, state in enumerate(equations.states):
        rows = table.rows == row
        excess = ((found.target - level)[rows] ** 2).sum() - 2 * rows.sum()
        if (misfit := math.sqrt(max(excess, 0.0) / (found.target[rows] ** 2).sum())) > _LARGEST_MISFIT:
            yield f"The equation of {state} misses its averages by {misfit:.0%}, so its form is probably wrong."
