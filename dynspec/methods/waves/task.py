"""The `waves` task."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas
from matplotlib.figure import Figure

from dynspec.methods.base import Context, Outcome, Plot, UnitResult, draw_seed
from dynspec.methods.fields.camera import Camera, apparent_grain
from dynspec.methods.fields.features import average, observed_features
from dynspec.methods.fields.reconstruction import Evidence, with_reconstructions
from dynspec.methods.fields.viewing import Viewing, cropped, look_at
from dynspec.methods.shared.drawing import COLOURS, name_panel, panels
from dynspec.methods.waves.options import Stage, WavesOptions, weights_of
from dynspec.methods.waves.result import WavesResult
from dynspec.methods.waves.search import REJECTED, Coordinates, Judge, Quest, run_search
from dynspec.problem import RunError
from dynspec.problem.errors import listing

_SMALL_DOMAIN = 2500  # cells
_SIDE_BY_SIDE = 2  # the searches that a stage's time is shared out for


def run(options: WavesOptions, context: Context) -> Outcome:
    problem, earlier = context.problem, context.earlier.get("kramers_moyal")
    recording = look_at(problem.movies, options.settle, options.thresholds, problem.model.is_homogeneous)
    viewing, observed = recording.viewing, observed_features(recording)
    noisy = earlier is not None and any(each["noise"] for each in earlier.fields["intensity"].values())
    grain = apparent_grain(average(observed)) if noisy or not viewing.is_calibrated else []
    coordinates, stages = (
        Coordinates(problem.estimated, grain),
        options.stages or _usual_stages(earlier is not None),
    )
    whole = Quest(
        Camera(problem, viewing), coordinates, average(observed), weights_of(options), [coordinates.start],
        0.0, 0, options.optimiser, 0.0, math.inf,
    )  # fmt: skip
    generator, deadline = (
        np.random.default_rng(draw_seed(context.executor)),
        time.time() + options.max_seconds,
    )
    start_error, starts, rounds = Judge(whole).mean(coordinates.start, generator), whole.starts, []
    for number, stage in enumerate(stages, 1):
        part = _part(viewing, stage.cells) if problem.model.is_homogeneous else viewing
        seconds = (deadline - time.time()) / (len(stages) - number + 1)
        quest = replace(whole, weights=weights_of(options, stage), starts=starts, reach=stage.reach)
        quest = replace(quest, simulations=stage.max_simulations, deadline=time.time() + seconds)
        quest = replace(quest, seconds=seconds / math.ceil(stage.starts / _SIDE_BY_SIDE))
        if part is not viewing:
            quest = replace(
                quest,
                camera=Camera(problem, part, is_rough=True),
                target=average(observed_features(recording, part)),
            )
        rounds.append(context.executor.map(f"stage {number}", run_search, quest, range(stage.starts)))
        starts = [np.array(each["x"]) for each in sorted(rounds[-1], key=lambda each: each["error"])]
    finalists = [*starts[:3], coordinates.start]
    scores = [*(Judge(whole).mean(x, generator) for x in starts[:3]), start_error]
    if min(scores) >= REJECTED / 2:
        raise RunError(
            f"no search found parameters at which the model can be simulated: {rounds[-1][0]['cause']}"
        )
    values, grain = coordinates(finalists[int(np.argmin(scores))])
    outcome = _outcome(context, options, values, start_error, rounds)
    evidence = Evidence(recording, observed, whole.weights, grain)
    return with_reconstructions(
        outcome, problem.with_values(values), evidence, options.reconstructions, context.executor
    )


def _usual_stages(is_near: bool) -> list[Stage]:
    wide = Stage(
        starts=2 if is_near else 4, max_simulations=1000, cells=_SMALL_DOMAIN, reach=0.1 if is_near else 0.4
    )
    return [wide, Stage(starts=2, max_simulations=600, reach=0.05)]


def _part(viewing: Viewing, cells: int | None) -> Viewing:
    space = viewing.space
    if cells is None or space.cells < 1.5 * cells:
        return viewing
    side = round(cells ** (1 / len(space.shape)))
    return replace(viewing, space=cropped(space, tuple(min(size, side) for size in space.shape)))


def _outcome(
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
            s: {term.text(values): values[n] for n, term in own.items() if n in values}
            for s, own in found.items()
        },
        start_error=start_error if start_error < REJECTED / 12 else None,
        simulations=simulations,
        failed=failed,
        stopped="max_seconds" if any(each["was_cut"] for found in rounds for each in found) else "complete",
    )
    origin = "the estimates of 'kramers_moyal'" if earlier else "the stated values"
    answer = [
        f"Tuned {len(values)} parameters with {simulations:,} simulations"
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
    own = problem.estimated
    if bound := [
        n
        for n, v in values.items()
        if any(math.isclose(v, b, rel_tol=0.02) for b in (own[n].lower, own[n].upper))
    ]:
        doubts.append(f"On a bound: {listing(bound)}. The data may prefer a value beyond it.")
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
            panel.plot(
                counts, np.where(found < REJECTED / 2, found, np.nan), color=COLOURS[unit % len(COLOURS)]
            )
        panel.set_ylim(0, min(panel.get_ylim()[1], 2))
        name_panel(panel, f"stage {stage}", "simulations", "feature error")
    return figure
