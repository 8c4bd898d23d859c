"""Fresh simulations of a learned model, beside the data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas
import scipy

from dynspec.engines.native import Floats
from dynspec.formats.export.draft import Draft
from dynspec.formats.export.spec import write_spec
from dynspec.methods.base import Executor, Outcome, Plot, UnitResult
from dynspec.methods.fields import figures
from dynspec.methods.fields.animation import animation
from dynspec.methods.fields.camera import Camera
from dynspec.methods.fields.features import Features, average, errors, period, reach, total_error
from dynspec.methods.fields.result import Reconstruction, Scales
from dynspec.methods.fields.viewing import Recording, Viewing
from dynspec.problem import Problem, SolveError

_FEWEST_WINDOWS = 3
_STEPS_PER_FRAME = 20_000


@dataclass(frozen=True)
class Evidence:
    recording: Recording
    observed: Sequence[Features]  # of each window
    weights: Mapping[str, float]
    grain: Sequence[float] = field(default_factory=list)
    units: Floats | None = None  # [state, (scale, offset)], if the movies show every field

    def as_fields(self, window: Floats) -> Floats | None:
        """None unless the window gives the value of every field."""
        if self.units is None:
            return None
        scales, offsets = self.units.T.reshape(2, -1, *[1] * (window.ndim - 2))
        return (window - offsets) / scales * self.recording.viewing.space.inside


def with_reconstructions(
    outcome: Outcome, problem: Problem, evidence: Evidence, count: int, executor: Executor
) -> Outcome:
    """Adds the learned model as a spec, and how `count` simulations of it compare with the data."""
    viewing = evidence.recording.viewing
    outcome = replace(outcome, files={**outcome.files, **_spec_files(problem, viewing)})
    if not count:
        return outcome
    camera, (window, own) = Camera(problem, viewing), next(evidence.recording.windows())
    seen, start = evidence.as_fields(window), {}
    if seen is not None and not evidence.recording.skipped:
        start = dict(zip(viewing.channels, seen[0], strict=True))
    origin = "the first frame" if start else "the model's initial values"
    choices = {**outcome.choices, "simulations start from": origin}
    if max(count, len(evidence.observed)) < _FEWEST_WINDOWS:
        count = _FEWEST_WINDOWS
        choices["reconstructions"] = f"{count} (the data are too short to show the spread of replicates)"
    outcome = replace(outcome, choices=choices)
    results = executor.map("reconstructions", _reconstruct, (camera, start, evidence.grain), range(count))
    good = [each for each in results if "features" in each]
    doubts = list(outcome.doubts)
    if len(good) < count:
        cause = next(each["cause"] for each in results if "cause" in each)
        doubts.append(f"{count - len(good)} of {count} simulations of this model failed: {cause}")
    if not good:
        return replace(outcome, doubts=doubts)
    simulated = [{name: np.array(values) for name, values in each["features"].items()} for each in good]
    result, table = _compared(evidence, simulated)
    sentence, doubt = _verdict(result, evidence, simulated)
    generator = np.random.default_rng(good[0]["seed"])
    fields = camera.fields(start, generator)
    shown = {"data": own.levels(window), "model": camera.levels(fields, evidence.grain, generator)}
    shown = {label: np.where(viewing.space.inside, levels, np.nan) for label, levels in shown.items()}
    plots = {
        "patterns": Plot(
            f"The data and one simulation, in sds from the mean: {figures.patterns_shown(viewing.space)}.",
            partial(
                figures.draw_patterns, shown, viewing.channels, viewing.space, camera.times - camera.times[0]
            ),
        ),
        "features": Plot(
            "The features of the first channel: each window of the data, and each simulation.",
            partial(figures.draw_features, evidence.observed, simulated, viewing, result.p_values),
        ),
    }
    if len(problem.model.states) == 2:
        seen = window if viewing.is_calibrated and len(viewing.channels) == 2 else seen
        plots["phase_plane"] = Plot(
            "The nullclines without diffusion, over the states that points pass through.",
            partial(figures.draw_phase_plane, camera.simulator, viewing.experiment, fields, seen),
        )
    found: dict[str, Any] = {"reconstruction": result.model_dump()}
    if evidence.grain and not outcome.fields.get("intensity"):
        found["intensity"] = camera.calibration(fields, evidence.grain)
    return replace(
        outcome,
        fields={**outcome.fields, **found},
        answer=[*outcome.answer, *sentence],
        doubts=[*doubts, *doubt],
        tables={**outcome.tables, "features": table},
        plots={**plots, **outcome.plots},
        files={**outcome.files, "animation.gif": animation([each[0] for each in shown.values()])},
    )


def _spec_files(problem: Problem, viewing: Viewing) -> dict[str, bytes]:
    start = problem.experiments[viewing.experiment].start
    count = viewing.frames + round(viewing.settle / viewing.interval)
    times = f"{start:g}:{start + (count - 1) * viewing.interval:.6g}:{count}"
    write_spec(draft := Draft("learned"), replace(problem, movies=()), [{"simulate": {"times": times}}])
    return draft.contents


def _reconstruct(
    shared: tuple[Camera, Mapping[str, Any], Sequence[float]], _: int, generator: np.random.Generator
) -> UnitResult:
    (camera, start, grain), seed = shared, int(generator.integers(2**53))
    try:
        found = camera.features(
            start, grain, np.random.default_rng(seed), _STEPS_PER_FRAME * camera.viewing.frames
        )
    except SolveError as error:
        return {"cause": str(error)}
    return {"seed": seed, "features": {name: values.tolist() for name, values in found.items()}}


def _against_the_others(many: Sequence[Features]) -> list[dict[str, float]]:
    return [errors(each, average([*many[:i], *many[i + 1 :]])) for i, each in enumerate(many)]


def _mean_error(each: Sequence[Mapping[str, float]], weights: Mapping[str, float]) -> float:
    return float(np.mean([total_error(one, weights) for one in each]))


def _scales(found: Features, viewing: Viewing) -> Scales:
    lags, pixels = period(found["temporal_autocorrelation"][0]), reach(found["spatial_autocorrelation"][0])
    return Scales(period=lags and lags * viewing.interval, length=pixels and pixels * viewing.space.spacing)


def _compared(evidence: Evidence, simulated: Sequence[Features]) -> tuple[Reconstruction, pandas.DataFrame]:
    target, viewing = average(evidence.observed), evidence.recording.viewing
    theirs = _against_the_others(evidence.observed) if len(evidence.observed) >= _FEWEST_WINDOWS else []
    ours = [errors(each, target) for each in simulated]
    rows: list[dict[str, Any]] = []
    for name in target:
        model, data = [each[name] for each in ours], [each[name] for each in theirs]
        row: dict[str, Any] = {
            "feature": name,
            "weight": evidence.weights.get(name, 0.0),
            "error": np.mean(model),
        }
        p = float(scipy.stats.mannwhitneyu(model, data).pvalue) if data else None
        rows.append(row | {"spread": np.mean(data) if data else None, "p_value": p})
    result = Reconstruction(
        error=_mean_error(ours, evidence.weights),
        spread=_mean_error(theirs, evidence.weights) if theirs else None,
        p_values={row["feature"]: row["p_value"] for row in rows},
        data=_scales(target, viewing),
        model=_scales(average(simulated), viewing),
    )
    return result, pandas.DataFrame(rows).astype({"spread": float, "p_value": float})


def _verdict(
    result: Reconstruction, evidence: Evidence, simulated: Sequence[Features]
) -> tuple[list[str], list[str]]:
    spread, source = result.spread, "the data's windows"
    if spread is None and len(simulated) >= _FEWEST_WINDOWS:
        spread, source = _mean_error(_against_the_others(simulated), evidence.weights), "the simulations"
    sentences = [
        f"Fresh simulations have a feature error of {result.error:.3f}"
        + ("." if spread is None else f"; {source} differ by {spread:.3f} among themselves.")
    ]
    for name, label in (("period", "The period"), ("length", "The correlation length")):
        pair = [getattr(each, name) for each in (result.data, result.model)]
        if any(pair):
            data, model = ("not defined" if each is None else f"{each:.3g}" for each in pair)
            sentences.append(f"{label} is {data} in the data, and {model} in the model.")
    if spread is None or result.error <= 2 * spread:
        return sentences, []
    return sentences, ["The model's patterns differ from the data's by over twice the spread of replicates."]
