"""The `cells` task."""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import pandas

from dynspec.formats.cells.entry import CellEntry
from dynspec.formats.cells.proportions import Cells
from dynspec.methods.base import Context, Outcome, Plot, UnitResult
from dynspec.methods.cells.figures import draw_map, draw_proportions
from dynspec.methods.cells.options import CellsOptions
from dynspec.methods.cells.preparation import Prepared
from dynspec.methods.cells.result import CellsResult
from dynspec.methods.cells.tables import cell_table, proportions, wide
from dynspec.problem.errors import listing

_FEW_CELLS = 10  # in a bin
_MUCH_LEFT_OUT = 0.3
_CLEAR_SCORE = 0.25  # sds above the mean, of a state's markers in its own cluster


def run(options: CellsOptions, context: Context) -> Outcome:
    prepared: Prepared = context.prepared
    entries, problem = list(prepared.entries), None
    waiting = [index for index, entry in enumerate(entries) if entry.cells is None]
    labelled = context.executor.map("labelling", _label, prepared.entries, waiting) if waiting else []
    maps, choices, doubts = {}, {}, []
    for number, (index, found) in enumerate(zip(waiting, labelled, strict=True), 1):
        entries[index], suffix = _with_labels(entries[index], found), f"_{number}" * (len(waiting) > 1)
        caption = "The cells in the first two diffusion components."
        maps[f"diffusion_map{suffix}"] = Plot(caption, partial(draw_map, found, _states(entries[index])))
        choices[f"resolution{suffix}"] = (
            f"{found['resolution']:.3g} ({len(found['states_of_clusters'])} clusters)"
        )
        doubts += _unclear_states(entries[index], found)
    if waiting:
        problem = replace(
            prepared.problem_with(entries), name=context.problem.name, solver=context.problem.solver
        )
    only = next(iter((problem or context.problem).experiments))
    table = pandas.concat([proportions(entry, only) for entry in entries], ignore_index=True)
    result = _result(entries, table)
    used, bins = sum(result.cells.values()), table.drop_duplicates(["experiment", "time"])
    answer = [
        f"Put {used:,} cells ({listing(f'{count:,} {state}' for state, count in result.cells.items())}) into "
        f"{len(bins):,} bins of pseudotime"
        + (f", in {len(result.bins)} samples." if len(result.bins) > 1 else ".")
    ]
    if result.left_out:
        lost = f"Left out {result.left_out:,} cells: {_reasons_left_out(entries)}."
        (doubts if result.left_out > _MUCH_LEFT_OUT * (used + result.left_out) else answer).append(lost)
    if few := int((bins["cells"] < _FEW_CELLS).sum()):
        doubts.append(
            f"{few} of the bins hold fewer than {_FEW_CELLS} cells. Fewer 'bins' would be more certain."
        )
    doubts += [
        f"No bin is held out by 'test_from: {start:g}', as the last one is at time {last:.3g}."
        for entry in entries
        if (start := entry.spec.test_from) is not None and (last := entry.proportions()[1].max()) < start
    ]
    tables = {"proportions": wide(table)}
    if waiting:
        tables["cells"] = pandas.concat(
            [cell_table(entries[index], only) for index in waiting], ignore_index=True
        )
    caption = "The proportion of each state, with one sd to either side. Open circles are held out."
    axis = " or ".join(dict.fromkeys(entry.spec.time for entry in entries))
    plots = {"proportions": Plot(caption, partial(draw_proportions, table, axis)), **maps}
    return Outcome(result.model_dump(), answer, doubts, tables, plots, choices, problem)


def _label(entries: list[CellEntry], index: int, generator: np.random.Generator) -> UnitResult:
    from dynspec.methods.cells.labelling import label

    entry = entries[index]
    assert entry.counts is not None and entry.spec.counts is not None
    return label(entry.counts, entry.spec.counts, generator)


def _states(entry: CellEntry) -> list[str]:
    assert entry.counts is not None
    return list(entry.counts.markers)


def _with_labels(entry: CellEntry, found: UnitResult) -> CellEntry:
    assert entry.counts is not None
    names, kept = entry.counts.names, found["kept"]
    state, pseudotimes = np.full(len(names), -1), np.full((len(names), len(found["roots"])), np.nan)
    state[kept], pseudotimes[kept] = found["state"], found["pseudotimes"]
    return replace(entry, cells=Cells(names, entry.counts.samples, tuple(_states(entry)), state, pseudotimes))


def _unclear_states(entry: CellEntry, found: UnitResult) -> list[str]:
    assert entry.counts is not None
    meant, scores = np.array(found["states_of_clusters"]), np.array(found["scores_of_clusters"])
    return [
        f"The cells taken for {state} hardly stand out in its markers, so they may be of another state."
        for index, (state, genes) in enumerate(entry.counts.markers.items())
        if genes and scores[meant == index, index].max(initial=0) < _CLEAR_SCORE
    ]


def _reasons_left_out(entries: list[CellEntry]) -> str:
    reasons = Counter[str]()
    for entry in entries:
        assert entry.cells is not None
        lost, has_state = ~entry.cells.is_placed, entry.cells.state >= 0
        if entry.counts:
            stateless = "failed a filter or lay apart from the others"
        else:
            stateless = "had no state" + (" or a label under 'without'" if entry.spec.without else "")
        reasons[stateless] += int((lost & ~has_state).sum())
        reasons["had no pseudotime"] += int((lost & has_state).sum())
    return listing(f"{count:,} {reason}" for reason, count in reasons.items() if count)


def _result(entries: list[CellEntry], table: pandas.DataFrame) -> CellsResult:
    used, left_out = Counter[str](), 0
    for cells in (entry.cells for entry in entries if entry.cells):
        placed = cells.is_placed
        counts = np.bincount(cells.state[placed], minlength=len(cells.states))
        used.update(dict(zip(cells.states, counts.tolist(), strict=True)))
        left_out += int((~placed).sum())
    bins = table.groupby("experiment", sort=False)["time"].nunique()
    return CellsResult(cells=used, left_out=left_out, bins=bins.to_dict())
