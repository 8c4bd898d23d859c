"""The `observables` section, and its join with the data."""

import itertools
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from dynspec.formats.formula import Scope, parse_call
from dynspec.formats.spec.data.tables import LABELS, Series
from dynspec.formats.spec.schema import ObservableSpec
from dynspec.formats.spec.source import Source
from dynspec.formats.tables import is_missing, match_name, missing_among
from dynspec.problem import Experiment, Expr, Measurements, Noise, Observable, Parameter, SpecError
from dynspec.problem.errors import listing, suggest
from dynspec.problem.expressions import ONE, names_in, number, symbol
from dynspec.problem.grouping import rows_by
from dynspec.problem.noise import families

_SD = "sd"
_SD_RANGE = (1e-8, 1e2)  # of an sd that nobody declared, relative to the largest measured value


def read_observables(
    source: Source, data: list[Series]
) -> tuple[dict[str, Observable], dict[str, Parameter]]:
    """The observables, and the sds that are estimated because nothing was said about them."""
    implied = {series.observable: ObservableSpec(formula=series.observable) for series in data}
    specs = source.spec.observables if source.typed("observables") else implied
    observables, sds = {}, {}
    for name, spec in specs.items():
        own = [series for series in data if series.observable == name]
        has_sd = any(not missing_among(each.cells(each.sd_column)).all() for each in own if each.sd_column)
        observables[name] = observable = _observable(source, name, spec, has_sd)
        if own and spec.noise is None and not has_sd:
            size = max(float(np.abs(series.value).max()) for series in own) or 1.0
            sd = source.fresh_name(f"sd_{name}", "parameter")
            sds[sd] = Parameter(0.1 * size, True, _SD_RANGE[0] * size, _SD_RANGE[1] * size, "log10")
            observables[name] = replace(
                observable, noise=Noise(families()["normal"], (symbol(sd),), implied=True)
            )
    return observables, sds


def _observable(source: Source, name: str, spec: ObservableSpec, has_sd: bool) -> Observable:
    path, slots = ("observables", name), list(dict.fromkeys([*spec.per_row, *[_SD] * has_sd]))
    scope = source.scope_with({slot: symbol(slot) for slot in slots})
    formula = source.parse(spec.formula, f"observable '{name}'", source.at(*path, "formula"), scope)
    text = spec.noise or (f"normal({_SD})" if has_sd else None)
    noise = (
        None
        if text is None
        else _noise(source, name, text, replace(scope, values={**scope.values, name: formula}))
    )
    used = names_in(formula, *(noise.arguments if noise else ()))
    for slot in slots:
        if slot in source.kinds and slot in used:
            message = f"'{slot}' is both a {source.kinds[slot]} and a column of the data"
            source.mistakes.add(message, source.key_at(*path), "Rename one of them, or 'ignore' the column.")
    return Observable(formula, noise, tuple(slot for slot in slots if slot in used))


def _noise(source: Source, name: str, text: str, scope: Scope) -> Noise | None:
    at, what = source.at("observables", name, "noise"), f"the noise of '{name}'"
    try:
        kind, arguments = parse_call(text, families(), scope, at, what)
    except SpecError as error:
        source.mistakes.absorb(error)
        return None
    family = families()[kind]
    if len(arguments) != len(family.arguments):
        source.mistakes.add(f"{what} has {len(arguments)} argument(s)", at, f'Write "{family.signature}".')
    elif any(each.is_number and not float(each) > 0 for each in arguments):
        source.mistakes.add(f"{what} has an argument that is not above 0", at, "Give it a positive value.")
    return Noise(family, tuple(arguments))


def assign_experiments(source: Source, data: list[Series], experiments: list[str]) -> list[Series]:
    """Name every row's experiment as the spec does."""
    assigned, known = [], dict.fromkeys(experiments)
    for series in data:
        names = series.experiment.copy()
        for spelled, rows in rows_by(names.tolist()).items():
            only = experiments[0] if len(experiments) == 1 and not spelled else None
            names[rows] = name = only or match_name(spelled, known)
            at = series.table.at(series.rows[rows[0]]) if name is None else None
            if name is None and spelled:
                remedy = suggest(spelled, experiments, "Declare it under 'experiments'.")
                source.mistakes.add(f"unknown experiment '{spelled}'", at, remedy)
            elif name is None:
                remedy = (
                    f"Give the table, or its entry under 'data', an 'experiment': {listing(experiments)}."
                )
                source.mistakes.add("some rows name no experiment", at, remedy)
        assigned.append(replace(series, experiment=names))
    return assigned


def measurements(
    source: Source,
    data: list[Series],
    observables: Mapping[str, Observable],
    experiments: Mapping[str, Experiment],
) -> Measurements:
    data = [
        _with_strict_limits(series, observables[series.observable])
        for series in data
        if series.observable in observables
    ]
    if not data:
        return Measurements()
    for series in data:
        _check_values(source, series, observables[series.observable], experiments)
    labels = [label for label in LABELS if any(series.table.find(label) for series in data)]
    return Measurements(
        experiment=np.concatenate([series.experiment for series in data]),
        observable=np.concatenate([np.full(len(series.rows), series.observable, object) for series in data]),
        time=np.concatenate([series.time for series in data]),
        value=np.concatenate([series.value for series in data]),
        censoring=np.concatenate([series.censoring for series in data]),
        overrides=np.concatenate(
            [_overrides(source, series, observables[series.observable]) for series in data]
        ),
        labels={label: np.concatenate([series.cells(label) for series in data]) for label in labels},
        named_cells=tuple(source.named_cells),
    )


def _with_strict_limits(series: Series, observable: Observable) -> Series:
    """For counts, <=5 is <6. For other noise the two are the same."""
    if observable.noise is None or observable.noise.family.support != "count":
        return series
    strict = np.where(series.censoring < 0, np.floor(series.value) + 1, np.ceil(series.value) - 1)
    return replace(series, value=np.where(series.is_inclusive, strict, series.value))


def _check_values(
    source: Source, series: Series, observable: Observable, experiments: Mapping[str, Experiment]
) -> None:
    starts = {
        name: experiments[name].start if name in experiments else -np.inf for name in set(series.experiment)
    }
    early = np.flatnonzero(series.time < [starts[name] for name in series.experiment])
    if len(early):
        i = early[np.argmin(series.time[early])]
        time, start = series.time[i], starts[series.experiment[i]]
        message = f"time {time:g} is before the experiment starts, at {start:g}"
        message += f" (the earliest of {len(early):,} such rows)" * (len(early) > 1)
        remedy = (
            "Give the model or the experiment an earlier 'start'. The initial values then hold at that time, "
            f"so put a dose at {start:g} in a 'schedule'."
        )
        source.mistakes.add(message, series.table.at(series.rows[i]), remedy)
    if observable.noise is None:
        return
    family, value = observable.noise.family, series.value
    is_count = family.support == "count"
    beyond = (family.support != "real") & (
        (value < 0) | ((value == 0) & (not is_count or series.censoring < 0))
    )
    for i, at in series.places(np.where(series.censoring == 0, family.cannot_produce(value), beyond)):
        message = f"{family.name} noise cannot produce the value {value[i]:g} of '{series.observable}'"
        remedy = (
            "Counts are whole numbers from 0 up."
            if is_count
            else "Write a value below a detection limit as <limit."
        )
        source.mistakes.add(message, at, f"{remedy} Otherwise choose another noise.")


def _overrides(source: Source, series: Series, observable: Observable) -> NDArray[np.object_]:
    columns = [_row_values(source, series, name) for name in observable.placeholders]
    rows = zip(*columns, strict=True) if columns else itertools.repeat(())
    return np.fromiter(rows, object, len(series.rows))


def _row_values(source: Source, series: Series, name: str) -> list[Expr]:
    header = series.sd_column if name == _SD and series.sd_column else name
    cells = series.cells(header)
    for _, at in series.places(missing_among(cells)):
        source.mistakes.add(
            f"'{series.observable}' needs a value for '{name}' here", at, f"Fill in column '{header}'."
        )
    if name == _SD and name not in getattr(source.spec.observables.get(series.observable), "per_row", ()):
        values = series.numbers(header)[series.rows]
        for i, at in series.places((values <= 0) | np.isinf(values)):
            source.mistakes.add(
                f"the sd {values[i]:g} is not a positive number", at, "Correct it, or remove the row."
            )
        distinct, which = np.unique(values, return_inverse=True)
        return np.fromiter(map(number, distinct.tolist()), object)[which].tolist()
    parameters = {each for each, kind in source.kinds.items() if kind in ("parameter", "constant")}
    scope, parsed = Scope(parameters, remedy="A cell may hold numbers and parameters."), {}
    texts = series.table.formulas(header)
    for row, cell in zip(series.rows, cells, strict=True):
        if cell not in parsed:
            at = series.table.at(row)
            parsed[cell] = (
                ONE if is_missing(cell) else source.parse(texts[row], f"column '{header}'", at, scope)
            )
    return [parsed[cell] for cell in cells]
