"""An entry of `data` that holds single cells: find its columns, and check them against the model."""

import re
from collections.abc import Collection

import numpy as np

from dynspec.formats.cells.base import CellFile, Expression, Labels, label_text
from dynspec.formats.cells.entry import CellEntry, Counts
from dynspec.formats.cells.proportions import Cells
from dynspec.formats.cells.reading import open_cells
from dynspec.formats.spec.data.censoring import LIMITS
from dynspec.formats.spec.data.opening import decimal_mark
from dynspec.formats.spec.schema import DataSpec
from dynspec.formats.spec.schema.cells import COMPUTED, CellsSpec, CountsSpec
from dynspec.formats.spec.source import Key, Source
from dynspec.formats.tables import match_name
from dynspec.problem.errors import Mistakes, bad_input, listing, suggest

_NUMBERED = re.compile(r"(dpt[ _]?)?pseudotime[ _]?\d+", re.IGNORECASE)
_LARGEST_LOGARITHM = 30  # counts that are not whole, as from pseudo-alignment, reach beyond it
_MOST_LABELS_REPORTED = 5


def read_cells(source: Source, index: int, data: DataSpec, observables: Collection[str]) -> CellEntry:
    """Raises `SpecError`. What has been read, or labelled since, is taken from `source.cells`."""
    path = source.path(data.file, "data", index, "file")
    key = path, f"{data.model_dump_json()} {list(observables)}"
    for other in {"columns", "ignore", "missing", *LIMITS} & data.model_fields_set:
        remedy = "Remove it, and name the columns to use under 'cells'."
        source.mistakes.add(f"a file of cells has no '{other}'", source.key_at("data", index, other), remedy)
    if key not in source.cells:
        spec = data.cells or CellsSpec()
        markers = [gene for genes in spec.counts.markers.values() for gene in genes] if spec.counts else None
        at = source.at("data", index, "file")
        file = open_cells(source.files, path, at, data.sheet, markers, decimal_mark(data))
        source.cells[key] = _Reader(source, index, spec, file, observables).entry(data.experiment or "")
    return source.cells[key]


def _spelled_alike(labels: Labels) -> Labels:
    """Of labels that differ only in letter case, the commonest stands for all."""
    distinct, which, counts = np.unique(labels, return_inverse=True, return_counts=True)
    usual = {label.lower(): label for label in distinct[np.argsort(counts, kind="stable")].tolist()}
    return np.array([usual[label.lower()] for label in distinct.tolist()])[which]


class _Reader:
    def __init__(
        self, source: Source, index: int, spec: CellsSpec, file: CellFile, observables: Collection[str]
    ) -> None:
        self.source, self.index, self.spec, self.file = source, index, spec, file
        self.observables, self.mistakes = observables, Mistakes()

    def entry(self, experiment: str) -> CellEntry:
        spec, file = self.spec, self.file
        column = (
            self._column(spec.sample, "sample") if spec.sample else match_name("experiment", file.columns)
        )
        self.mistakes.raise_if_any()
        samples = file.labels(column) if column else np.full(len(file.names), "")
        samples = _spelled_alike(np.where(samples == "", experiment, samples))
        known = list(dict.fromkeys(samples.tolist()))
        if "" in known and len(known) > 1:
            message = f"cell {file.names[samples == ''][0]} has no sample in column '{column}'"
            self.mistakes.add(
                message, file.at, "Fill it in, or give the entry an 'experiment' for such cells."
            )
        for position, name in enumerate(spec.test):
            if name not in known:
                remedy = (
                    f"Use one of: {listing(known)}." if any(known) else "Name their column under 'sample'."
                )
                self._add(f"there is no sample '{name}'", suggest(name, known, remedy), "test", position)
        if spec.counts:
            entry = CellEntry(spec, None, self._counts(spec.counts, samples, column))
        else:
            entry = CellEntry(spec, self._cells(samples))
        self.mistakes.raise_if_any()
        return entry

    def _cells(self, samples: Labels) -> Cells:
        spec, file = self.spec, self.file
        state_column = self._column(spec.state or "state", "state")
        named = spec.pseudotime or self._usual_pseudotimes()
        columns = [self._column(name, "pseudotime", position) for position, name in enumerate(named)]
        self.mistakes.raise_if_any()
        labels, which = np.unique(file.labels(state_column), return_inverse=True)
        meant = self._states_of(labels.tolist(), state_column)
        self.mistakes.raise_if_any()
        states = tuple(name for name in self.observables if name in meant)
        state = np.array([states.index(name) if name else -1 for name in meant], np.int64)[which]
        cells = Cells(file.names, samples, states, state, np.column_stack([*map(file.numbers, columns)]))
        placed = cells.is_placed
        if len(set(state[placed].tolist())) < 2:
            message = "fewer than two states have cells with a pseudotime"
            raise bad_input(message, file.at, f"Check the columns {listing([state_column, *columns])}.")
        if not np.ptp(np.median(cells.pseudotimes[placed], axis=1)):
            raise bad_input("all cells have the same pseudotime", file.at, f"Check {listing(columns)}.")
        return cells

    def _usual_pseudotimes(self) -> list[str]:
        columns = self.file.columns
        single = match_name("pseudotime", columns) or match_name("dpt_pseudotime", columns)
        return [name for name in columns if _NUMBERED.fullmatch(name)] or [single or "pseudotime"]

    def _states_of(self, labels: list[str], column: str) -> list[str | None]:
        """For each label, the state that it counts as; None if it is left out."""
        meant: dict[str, str | None] = {"": None}
        listed: list[tuple[str | None, list[str], tuple[str, ...]]] = [
            (None, self.spec.without, ("without",))
        ]
        listed += [(self._state(n, "states"), own, ("states", n)) for n, own in self.spec.states.items()]
        for state, own, keys in listed:
            for label in map(label_text, own):
                spellings = [each for each in labels if each.lower() == label.lower()]
                if not spellings:
                    remedy = suggest(
                        label, labels, f"Column '{column}' has: {listing(filter(None, labels))}."
                    )
                    self._add(f"no cell is labelled '{label}'", remedy, *keys)
                for each in spellings:
                    if meant.setdefault(each, state) != state:
                        self._add(f"'{each}' is listed twice", "Remove one of the two.", *keys)
        meant = {label: name for label in labels if (name := match_name(label, self.observables))} | meant
        if strange := [f"'{label}'" for label in labels if label not in meant]:
            self._add(
                f"column '{column}' has labels that are no state: {listing(strange, _MOST_LABELS_REPORTED)}",
                f"Under 'states', list the labels of each of {listing(self.observables)}; or use 'without'.",
                "state",
            )
        return [meant.get(label) for label in labels]

    def _counts(self, spec: CountsSpec, samples: Labels, sample_column: str | None) -> Counts:
        file = self.file
        batch = self._column(spec.batch, "counts", "batch") if spec.batch else None
        own = [(position, name) for position, name in enumerate(spec.regress_out) if name not in COMPUTED]
        columns = [self._column(name, "counts", "regress_out", position) for position, name in own]
        self.mistakes.raise_if_any()
        layer = spec.layer or ("counts" if "counts" in file.layers else None)
        expression = file.expression(layer, [*columns, batch or "", sample_column or ""])
        self._check_counts(expression)
        covariates = np.reshape([file.numbers(name) for name in columns], (len(columns), len(samples)))
        for name in np.compress(~np.isfinite(covariates).all(axis=1), columns):
            self._add(f"column '{name}' has missing values", "Fill them in.", "counts", "regress_out")
        batches = file.labels(batch) if batch else None
        return Counts(file.names, samples, expression, self._markers(spec, expression), batches, covariates)

    def _check_counts(self, expression: Expression) -> None:
        values, others = expression.values.data, [name for name in self.file.layers if name != "X"]
        if not np.isfinite(values).all():
            message = "some counts are missing or infinite"
            raise bad_input(message, self.file.at, "Write 0 where a gene was not seen.")
        if (values < 0).any() or (values.max(initial=0) < _LARGEST_LOGARITHM and (values % 1).any()):
            remedy = f"Name their 'layer': {listing(others)}." if others else "Give a file of raw counts."
            self._add("the matrix holds logarithms or scaled values, not counts", remedy, "counts", "layer")

    def _markers(self, spec: CountsSpec, expression: Expression) -> dict[str, list[int]]:
        genes = expression.genes.tolist()
        place = {gene.lower(): column for column, gene in enumerate(genes)}
        place |= {gene: column for column, gene in enumerate(genes)}
        markers: dict[str, list[int]] = {}
        for name, own in spec.markers.items():
            found = [place.get(gene, place.get(gene.lower(), -1)) for gene in own]
            for position, gene in [each for each in enumerate(own) if found[each[0]] < 0]:
                remedy = suggest(gene, genes, f"The file's genes are named like {listing(genes, 3)}.")
                self._add(f"there is no gene '{gene}'", remedy, "counts", "markers", name, position)
            if not own and not markers:
                remedy = "Name its genes, as pseudotime starts there."
                self._add(f"the first state, '{name}', has no markers", remedy, "counts", "markers", name)
            markers[self._state(name, "counts", "markers")] = found
        return markers

    def _state(self, name: str, *keys: Key) -> str:
        if name not in self.observables:
            remedy = suggest(name, self.observables, f"Use one of: {listing(self.observables)}.")
            at = self.source.key_at("data", self.index, "cells", *keys, name)
            self.mistakes.add(f"'{name}' is not a state or an observable", at, remedy)
        return name

    def _column(self, name: str, *keys: Key) -> str:
        columns = self.file.columns
        found = match_name(name, columns)
        if found is None:
            key = next(key for key in reversed(keys) if isinstance(key, str))
            remedy = f"Under 'cells', give '{key}' one of: {listing(columns)}."
            if key in ("state", "pseudotime"):
                remedy += " To start from counts, give 'counts'."
            self._add(f"the cells have no column '{name}'", suggest(name, columns, remedy), *keys)
        return found or name

    def _add(self, message: str, remedy: str, *keys: Key) -> None:
        self.mistakes.add(message, self.source.at("data", self.index, "cells", *keys), remedy)
