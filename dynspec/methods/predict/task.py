"""The `predict` task."""

from dataclasses import replace

import pandas

from dynspec.engines.native import Floats
from dynspec.methods.base import Context, Outcome
from dynspec.methods.posterior.draws import Draws
from dynspec.methods.predict import findings
from dynspec.methods.predict.bands import bands_of
from dynspec.methods.predict.figures import plots
from dynspec.methods.predict.options import PredictOptions
from dynspec.methods.predict.series import Series, in_window, request_of
from dynspec.methods.predict.sources import source_of
from dynspec.problem import Problem, RunError
from dynspec.problem.expressions import names_in


def run(options: PredictOptions, context: Context) -> Outcome:
    request = request_of(options, options.extended(context.problem))
    source = source_of(options, context)
    problem, values = _varied(request.problem, source.draws, options.draws)
    unknown = {name for name, each in request.problem.estimated.items() if each.lower < each.upper} - {
        *problem.estimated
    }
    series = [_with_known_noise(problem, each, unknown) for each in request.series]
    if options.window:
        series += [in_window(problem, each, options.window) for each in series]
    every = bands_of(problem, series, values, options.level, context.executor)
    bands = [each for each in every if not each.series.is_window]
    windows = [each for each in every if each.series.is_window]
    if all(each.failed == options.draws for each in bands):
        raise RunError(f"all {options.draws:,} simulations failed. The first failure: {bands[0].cause}")
    result, table = findings.result_of(options, source, bands, windows), findings.table(bands)
    last = table.groupby(["experiment", "variable"], sort=False).tail(1).loc[:, :"mean"].iloc[:, :-1]
    tables = {"summaries": findings.summaries(windows)} if windows else {}
    tables |= {"last": last.reset_index(drop=True), "predictions": table}
    if problem.estimated:
        tables["ensemble"] = pandas.DataFrame(values, columns=list(problem.estimated))
    is_new = source.kind == "approximation" or source.kind in source.others
    return Outcome(
        fields=result.model_dump(),
        answer=findings.answer(problem, result, source, bands)
        + findings.window_answer(problem, result, options.window),
        doubts=[*findings.doubts(result, source, bands, windows), *request.doubts],
        tables=tables,
        plots=plots(problem, bands, options.level),
        choices={"source": f"{source.kind} ({source.reason})", **request.choices},
        draws=source.draws if is_new else None,
        others=source.others,
    )


def _with_known_noise(problem: Problem, series: Series, unknown: set[str]) -> Series:
    """An sd that the draws say nothing about gives no band."""
    is_known = names_in(*problem.observables[series.observable].formulas).isdisjoint(unknown)
    return series if is_known else replace(series, is_measurable=False)


def _varied(problem: Problem, draws: Draws, count: int) -> tuple[Problem, Floats]:
    """The problem that estimates just what the draws give, and `count` equally likely rows of that."""
    parameters = {
        name: replace(each, value=each.nominal, estimated=name in draws.names)
        for name, each in problem.parameters.items()
    }
    problem = replace(problem, parameters=parameters)
    members = draws.values.reshape(draws.values.shape[0] * draws.values.shape[1], len(draws.names))
    chosen = draws.resampled(count) if draws.names else [0] * count
    return problem, members[chosen][:, [list(draws.names).index(name) for name in problem.estimated]]
