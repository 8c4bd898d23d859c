"""The `waves` task."""

import math
import time
from dataclasses import replace

import numpy as np

from dynspec.methods.base import Context, Outcome, draw_seed
from dynspec.methods.fields.camera import Camera, apparent_grain
from dynspec.methods.fields.features import average, observed_features
from dynspec.methods.fields.reconstruction import Evidence, with_reconstructions
from dynspec.methods.fields.viewing import Viewing, cropped, look_at
from dynspec.methods.waves.findings import outcome_of
from dynspec.methods.waves.options import Stage, WavesOptions, weights_of
from dynspec.methods.waves.search import REJECTED, Coordinates, Judge, Quest, run_search
from dynspec.problem import RunError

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
    outcome = outcome_of(context, options, values, start_error, rounds)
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
