"""A network's data: tables with one row per cell, and FCS files."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from dynspec.formats.fcs import is_fcs, read_fcs
from dynspec.formats.spec.data.censoring import LIMITS, check_limit_names, read_values, stated_limits
from dynspec.formats.spec.data.opening import check_unit, open_table
from dynspec.formats.spec.data.tables import LABELS, check_splits
from dynspec.formats.spec.network import node_specs
from dynspec.formats.spec.schema import DataSpec
from dynspec.formats.spec.source import Source
from dynspec.formats.tables import match_header, match_name
from dynspec.problem import DEFAULT_EXPERIMENT, Location, SpecError
from dynspec.problem.errors import bad_input, listing, suggest
from dynspec.problem.network import Snapshots, detection_limit

_EXPERIMENT = ("experiment", "condition")


@dataclass
class _File:
    values: dict[str, NDArray[np.float64]]
    experiments: list[str]
    experiment: NDArray[np.int64]  # per cell, among those
    labels: dict[str, list[str]] = field(default_factory=dict)
    limits: dict[str, float] = field(default_factory=dict)  # those that are typed, as in <0.05


def read_snapshots(source: Source) -> Snapshots | None:
    files = []
    for index, spec in enumerate(source.spec.data):
        try:
            files.append((_fcs_file if is_fcs(spec.file) else _table_file)(source, index, spec))
        except SpecError as error:
            source.mistakes.absorb(error)
    if not files or source.mistakes:
        return None
    if not any(len(each.experiment) for each in files):
        raise bad_input("the data hold no cells", source.key_at("data"), "Add a row of values for each cell.")
    columns, limits = {}, []
    for name, node in node_specs(source).items():
        column = np.concatenate([f.values.get(name, np.full(len(f.experiment), np.nan)) for f in files])
        if flaw := _flaw(column, node.measured):
            source.mistakes.add(
                f"the node '{name}' {flaw[0]}", source.key_at("model", "network", name), flaw[1]
            )
        elif node.measured:
            typed = max(each.limits.get(name, 0.0) for each in files)
            columns[name] = column
            limits.append(max(node.detection_limit or detection_limit(column), typed))
    if source.mistakes or not columns:
        return None
    experiments = list(dict.fromkeys(name for each in files for name in each.experiments))
    which = [np.array([experiments.index(n) for n in f.experiments], np.int64)[f.experiment] for f in files]
    labels = {
        label: np.array(
            [cell for f in files for cell in f.labels.get(label, [""] * len(f.experiment))], object
        )
        for label in LABELS
        if any(label in each.labels for each in files)
    }
    values = np.array([*columns.values()]).T
    return Snapshots(
        tuple(columns), values, np.array(limits), tuple(experiments), np.concatenate(which), labels
    )


def _flaw(values: NDArray[np.float64], is_measured: bool) -> tuple[str, str] | None:
    if np.isnan(values).all():
        remedy = "Name its column or channel under the data's 'columns', or give it 'measured: false'."
        return ("has no values", remedy) if is_measured else None
    if not is_measured:
        return "has values, but is not 'measured'", "List its column under the data's 'ignore'."
    if np.isinf(values).any():
        return "has an infinite value", "Correct it, or leave it empty."
    return None if (values > 0).any() else ("has no value above 0", "Give intensities on a linear scale.")


def _renamed(source: Source, spec: DataSpec, headers: Collection[str], at: Location) -> dict[str, str]:
    """For each channel that is not ignored, the name that it is read as."""
    names = {header: header for header in headers}
    for old, new in (spec.columns | dict.fromkeys(spec.ignore, "")).items():
        if header := match_name(old, headers):
            names[header] = new
        else:
            remedy = suggest(old, headers, f"Use one of: {listing(headers, 40)}.")
            source.mistakes.add(f"'{spec.file}' has no column '{old}'", at, remedy)
    known = [*node_specs(source), *_EXPERIMENT, *LABELS]
    return {header: match_name(name, known) or name for header, name in names.items() if name}


def _experiment(source: Source, spelled: str, at: Location) -> str:
    declared = list(source.typed("experiments"))
    if not declared or (len(declared) == 1 and not spelled):
        return spelled or (declared or [DEFAULT_EXPERIMENT])[0]
    if name := match_name(spelled, declared):
        return name
    if spelled:
        remedy = suggest(spelled, declared, "Declare it under 'experiments'.")
        source.mistakes.add(f"unknown experiment '{spelled}'", at, remedy)
    else:
        remedy = f"Give the table, or its entry under 'data', an 'experiment': {listing(declared)}."
        source.mistakes.add("some cells name no experiment", at, remedy)
    return spelled


def _headers(spec: DataSpec, names: dict[str, str], known: Collection[str], at: Location) -> dict[str, str]:
    headers: dict[str, str] = {}
    for header, name in names.items():
        if name in known and headers.setdefault(name, header) != header:
            raise bad_input(f"two columns of '{spec.file}' are both '{name}'", at, "List one under 'ignore'.")
    return headers


def _fcs_file(source: Source, index: int, spec: DataSpec) -> _File:
    at, nodes = source.at("data", index, "file"), node_specs(source)
    for key in spec.model_fields_set & {"sheet", "missing", "decimal", *LIMITS}:
        source.mistakes.add(f"only a table has '{key}'", source.key_at("data", index, key), "Remove it.")
    channels = read_fcs(source.files, source.path(spec.file, "data", index, "file"), at, spec.compensate)
    headers = _headers(spec, _renamed(source, spec, channels, at), nodes, at)
    if not headers:
        remedy = f"Under 'columns', give the node for each channel. It has: {listing(channels, 40)}."
        raise bad_input(f"'{spec.file}' has no channel for {listing(nodes)}", at, remedy)
    values = {name: channels[header] for name, header in headers.items()}
    count = len(next(iter(values.values())))
    return _File(values, [_experiment(source, spec.experiment or "", at)], np.zeros(count, np.int64))


def _table_file(source: Source, index: int, spec: DataSpec) -> _File:
    at, nodes = source.at("data", index, "file"), node_specs(source)
    known = [*nodes, *_EXPERIMENT, *LABELS]
    table = open_table(source, spec, [*nodes, *spec.columns], nodes, "data", index)
    names = {header: match_header(header, known) or header for header in table.columns}
    check_limit_names(source, index, nodes)
    for header in (header for header, name in names.items() if name not in known):
        remedy = suggest(names[header], known, "Add it to the network, or list it under the data's 'ignore'.")
        source.mistakes.add(f"column '{header}' is no node of the network", table.at(), remedy)
    headers = _headers(spec, names, known, at)
    spelled = next(
        (table.columns[headers[each]] for each in _EXPERIMENT if each in headers), [""] * len(table)
    )
    spellings, firsts, which = np.unique(np.array(spelled, str), return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    experiments = [
        _experiment(source, str(spellings[each]) or spec.experiment or "", table.at(firsts[each]))
        for each in order
    ]
    found = _File({}, experiments, np.argsort(order)[which])
    found.labels = {label: table.columns[headers[label]] for label in LABELS if label in headers}
    check_splits(source, table, found.labels.get("split", []))
    for name in nodes.keys() & headers.keys():
        check_unit(source, table, headers[name], name, "Convert the values, or spell the units alike.")
        limits = stated_limits(spec, [name] * len(table))
        if limit := nodes[name].detection_limit:
            limits.setdefault("lod", np.full(len(table), limit))
        read = read_values(table, headers[name], limits, {}, source.mistakes)
        for row in np.flatnonzero(read.side > 0)[:1]:
            message = f"'{table.columns[headers[name]][row]}' is above a limit, which a network cannot use"
            source.mistakes.add(message, table.at(row), "Write a number, or leave the cell empty.")
        is_below = (read.side < 0) & ~np.isnan(read.value)
        found.values[name] = np.where(is_below, 0.0, read.value)
        found.limits[name] = float(read.value[is_below].max(initial=0.0))
    return found
