"""What `cells` needs from the spec. Nothing is computed from counts here, so that loading stays quick."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec

import numpy as np

from dynspec.extras import install_command
from dynspec.formats.cells.entry import CellEntry
from dynspec.formats.cells.proportions import Cells
from dynspec.formats.document import Node
from dynspec.formats.files import reading_through, stored_bytes
from dynspec.formats.origin import Origin
from dynspec.methods.cells.options import CellsOptions
from dynspec.problem import Problem


@dataclass(frozen=True)
class Prepared:
    entries: list[CellEntry]
    problem_with: Callable[[Sequence[CellEntry]], Problem]  # those entries, once all are labelled

    def rehearsal(self) -> Problem:
        """A problem of the shape that the task will give, against which later tasks can be checked at once."""
        return self.problem_with([replace(each, cells=each.cells or _made_up(each)) for each in self.entries])


def prepare(options: CellsOptions, node: Node, origin: Origin) -> Prepared:
    found = dict(origin.layers.cells)
    if not found:
        remedy = "Add 'cells' to an entry of 'data', as docs/cells.md shows."
        origin.mistakes.add("no entry of 'data' holds single cells", node.named_at, remedy)
    if not origin.layers.awaits_cells:
        return Prepared(list(found.values()), lambda _: origin.problem)
    if find_spec("scanpy") is None:
        at = origin.layers.tree.find("data").named_at
        origin.mistakes.add("starting from counts needs scanpy", at, f"Run: {install_command('singlecell')}")
    # The spec is read again when the task has run. By then an archive is closed, and files may have changed.
    not_needed = {path for path, _ in found}
    contents = {path: stored_bytes(path) for path in origin.files.read if path not in not_needed}

    def problem_with(entries: Sequence[CellEntry]) -> Problem:
        with reading_through(lambda path, _: io.BytesIO(contents[path])):
            return origin.read(replace(origin.layers, cells=dict(zip(found, entries, strict=True))))

    return Prepared(list(found.values()), problem_with)


def _made_up(entry: CellEntry) -> Cells:
    assert entry.counts is not None
    counts, states = entry.counts, tuple(entry.counts.markers)
    pseudotimes = np.random.default_rng(0).random((len(counts.names), 1))
    state = (pseudotimes[:, 0] * len(states)).astype(np.int64)
    return Cells(counts.names, counts.samples, states, state, pseudotimes)
