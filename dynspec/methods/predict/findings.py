"""Finished predictions: their numbers, and what they mean in plain words."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pandas

from dynspec.engines.native import Floats
from dynspec.methods.forward.paths import clipping_doubt
from dynspec.methods.predict.bands import COLUMNS, Band
from dynspec.methods.predict.options import PredictOptions
from dynspec.methods.predict.result import Prediction, PredictResult, Summary
from dynspec.methods.predict.sources import Source, effective_size
from dynspec.methods.predict.window import SUMMARIES
from dynspec.methods.shared.wording import moment, percent
from dynspec.problem import Problem
from dynspec.problem.errors import listing

_MOST_NAMED = 4
_IN_EACH_TAIL = 2  # the fewest distinct draws that a band's limit can rest on


def table(bands: Sequence[Band]) -> pandas.DataFrame:
    counts = [len(each.series.times) for each in bands]
    frame = pandas.DataFrame(
        {
            "experiment": np.repeat([each.series.experiment for each in bands], counts),
            "variable": np.repeat([each.series.variable for each in bands], counts),
            "time": np.concatenate([each.series.times for each in bands]),
            **{name: np.concatenate([each.columns[name] for each in bands]) for name in COLUMNS},
        }
    )
    frame = frame.astype({"draws": int, "measured_draws": int})
    if any(each.series.is_measurable for each in bands):
        return frame
    return frame.drop(columns=[name for name in COLUMNS if name.startswith("measured_")])


def summaries(windows: Sequence[Band]) -> pandas.DataFrame:
    columns = ("median", "low", "high", "draws")
    rows = [
        (each.series.experiment, each.series.variable, name, *(each.columns[c][index] for c in columns))
        for each in windows
        for index, name in enumerate(SUMMARIES)
    ]
    return pandas.DataFrame(rows, columns=["experiment", "variable", "summary", *columns]).astype(
        {"draws": int}
    )


def result_of(
    options: PredictOptions, source: Source, bands: Sequence[Band], windows: Sequence[Band]
) -> PredictResult:
    within = dict[str, dict[str, dict[str, Summary]]]()
    for band in windows:
        numbers = zip(SUMMARIES, *(band.columns[name] for name in ("median", "low", "high")), strict=True)
        within.setdefault(band.series.experiment, {})[band.series.variable] = {
            name: Summary(median=median, band=(low, high)) for name, median, low, high in numbers
        }
    failed, last = _failed([*bands, *windows]), dict[str, dict[str, Prediction]]()
    for band in bands:
        series = band.series
        at = {name: column[-1] for name, column in band.columns.items()}
        last.setdefault(series.experiment, {})[series.variable] = Prediction(
            time=series.times[-1],
            median=at["median"],
            band=(at["low"], at["high"]),
            measured=(at["measured_low"], at["measured_high"]) if series.is_measurable else None,
        )
    counts = {"simulations": options.draws * len(last), "failed": sum(failed.values())}
    stated = {"source": source.kind, "draws": options.draws, "level": options.level}
    return PredictResult.model_validate({**stated, **counts, "last": last, "summaries": within})


def _failed(bands: Sequence[Band]) -> dict[str, int]:
    """By experiment."""
    failed = dict[str, int]()
    for band in bands:
        failed[band.series.experiment] = max(failed.get(band.series.experiment, 0), band.failed)
    return failed


def answer(problem: Problem, result: PredictResult, source: Source, bands: Sequence[Band]) -> list[str]:
    variables = listing(dict.fromkeys(each.series.variable for each in bands), 6)
    where = f" in {len(result.last):,} experiments" if len(result.last) > 1 else ""
    sentences = [
        f"Predicted {variables}{where}, with {percent(result.level)} bands from {result.draws:,} simulations.",
        f"The parameters come from {source.description}.",
    ]
    if problem.model.is_random:
        sentences.append("The bands include the model's own randomness.")
    for band in bands if len(bands) <= _MOST_NAMED else ():
        series = band.series
        each = result.last[series.experiment][series.variable]
        if each.median is not None:
            when = f"At {moment(each.time)}"
            when += f" of '{series.experiment}'" if len(problem.experiments) > 1 else ""
            sentences.append(
                f"{when}, {series.variable} is {each.median:.4g} ({_range(each.band)})"
                + (
                    f"; a measurement of it, {_range(m)}."
                    if (m := each.measured) and m[0] is not None
                    else "."
                )
            )
    return sentences


def window_answer(problem: Problem, result: PredictResult, window: tuple[float, float] | None) -> list[str]:
    courses = [(name, *each) for name, own in result.summaries.items() for each in own.items()]
    if window is None or len(courses) > _MOST_NAMED:
        return []
    sentences = []
    for experiment, variable, found in courses:
        if all(each.median is not None for each in found.values()):
            peak, trough, area = (
                f"{found[name].median:.4g} ({_range(found[name].band)})"
                for name in ("peak", "trough", "area")
            )
            where = f" of '{experiment}'" if len(problem.experiments) > 1 else ""
            sentences.append(
                f"From time {window[0]:g} to {window[1]:g}{where}, {variable} has a peak of {peak}, "
                f"a trough of {trough} and an area of {area}."
            )
    return sentences


def _range(limits: tuple[float | None, float | None]) -> str:
    return "{:.4g} to {:.4g}".format(*limits)


def doubts(
    result: PredictResult, source: Source, bands: Sequence[Band], windows: Sequence[Band]
) -> Iterator[str]:
    tail = (1 - result.level) / 2
    if source.draws.doubt:
        yield f"The bands cannot be trusted, as the draws are not from the posterior: {source.draws.doubt.rstrip('.')}."
    yield from source.doubts
    if source.draws.names and (size := effective_size(source.draws)) * tail < _IN_EACH_TAIL:
        yield (
            f"The sets of parameter values count as only {size:.0f}, so the bands are rough and likely too "
            f"narrow. At this level they need {math.ceil(round(_IN_EACH_TAIL / tail, 6)):,} or more."
        )
    if failed := {name: count for name, count in _failed([*bands, *windows]).items() if count}:
        counts = listing((f"{count:,} in '{name}'" for name, count in failed.items()), _MOST_NAMED)
        matters = ", and may be far off" if max(failed.values()) > tail * result.draws else ""
        yield (
            f"Of {result.draws:,} simulations, some failed: {counts}. The bands are of the others{matters}. "
            f"The first failure: {next(each.cause for each in (*bands, *windows) if each.failed).rstrip('.')}."
        )
    clipped = {each.series.experiment: each.clipped for each in sorted(bands, key=lambda each: each.clipped)}
    if count := sum(clipped.values()):
        yield clipping_doubt(count, result.draws * len(clipped))
    if gaps := [gap for each in bands if (gap := _gap(each, "draws", result.draws - each.failed))]:
        yield f"Values that are undefined or infinite are left out of the bands: {listing(gaps, _MOST_NAMED)}."
    broken = [each.series for each in windows if each.columns["draws"].min() < result.draws - each.failed]
    if gaps := [f"{each.variable} in '{each.experiment}'" for each in broken]:
        yield f"Courses with a gap within the window are left out of its summaries: {listing(gaps, _MOST_NAMED)}."
    measurable = [each for each in bands if each.series.is_measurable]
    if gaps := [gap for each in measurable if (gap := _gap(each, "measured_draws", each.columns["draws"]))]:
        yield f"No measurement can be drawn where the noise is undefined: {listing(gaps, _MOST_NAMED)}."


def _gap(band: Band, column: str, expected: int | Floats) -> str:
    missing, series = expected - band.columns[column], band.series
    if not (times := series.times[missing > 0]).size:
        return ""
    when = f"at time {times[0]:g}" if len(times) == 1 else f"at {len(times):,} times from {times[0]:g} on"
    return f"{series.variable} in '{series.experiment}' (up to {missing.max():,.0f} draws, {when})"
