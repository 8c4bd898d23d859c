"""AnnData's files, by its on-disk specification from version 0.7 on. Only what is asked for is unpacked.

The anndata package is not used: it would follow a stranger's links to other files, and allocate any stated shape.
"""

import io
import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import h5py
import numpy as np
import scipy.sparse

from dynspec.formats.cells.base import Expression, Floats, Labels, label_text
from dynspec.problem import Location, SpecError, limits
from dynspec.problem.errors import bad_input, listing, suggest

_BLOCK = 1 << 24  # values of a dense matrix that are held at once
_SAVE_AGAIN = "Save it again with write_h5ad() of a current anndata."


class AnnDataFile:
    def __init__(self, content: bytes, at: Location) -> None:
        self.at = at
        with self._reading():
            self._file = h5py.File(io.BytesIO(content), "r")
            obs = self._item("obs")
            if not isinstance(obs, h5py.Group):
                raise bad_input("this file was written by anndata before version 0.7", at, _SAVE_AGAIN)
            self.names = self._index("obs")
            self.columns = [label_text(name) for name in obs.attrs["column-order"]]

    @property
    def layers(self) -> list[str]:
        with self._reading():
            own = list(self._item("layers")) if "layers" in self._file else []
            return [*(name for name in ("X", "raw") if name in self._file and self._is_set(name)), *own]

    def labels(self, column: str) -> Labels:
        with self._reading():
            return _as_labels(*self._column(f"obs/{column}", len(self.names)))

    def numbers(self, column: str) -> Floats:
        with self._reading():
            values, missing = self._column(f"obs/{column}", len(self.names))
        try:
            return np.where(missing, np.nan, values).astype(float)
        except ValueError:
            raise bad_input(f"column '{column}' holds text", self.at, "Name a column of numbers.") from None

    def expression(self, layer: str | None = None, annotations: Collection[str] = ()) -> Expression:
        layer, layers = layer or "X", self.layers
        if layer not in layers:
            remedy = f"Give 'layer' one of: {listing(layers)}." if layers else "Save it with its matrix."
            raise bad_input(f"there is no matrix '{layer}'", self.at, suggest(layer, layers, remedy))
        with self._reading():
            genes = self._index("raw/var" if layer == "raw" else "var")
            name = {"X": "X", "raw": "raw/X"}.get(layer, f"layers/{layer}")
            return Expression(self._matrix(name, (len(self.names), len(genes))), genes)

    def _matrix(self, name: str, shape: tuple[int, int]) -> scipy.sparse.csr_matrix:
        stored = self._item(name)
        is_dense = isinstance(stored, h5py.Dataset)
        if tuple(stored.shape if is_dense else stored.attrs["shape"]) != shape:
            raise ValueError(f"'{name}' does not have {shape[0]} cells and {shape[1]} genes")
        if is_dense:
            step = max(_BLOCK // max(shape[1], 1), 1)
            blocks = (stored[first : first + step] for first in range(0, max(shape[0], 1), step))
            sparse = [scipy.sparse.csr_matrix(block.astype(np.float32, copy=False)) for block in blocks]
            return scipy.sparse.vstack(sparse, "csr")
        by_column = label_text(stored.attrs["encoding-type"]) == "csc_matrix"
        data, indices, starts = (self._item(f"{name}/{part}")[()] for part in ("data", "indices", "indptr"))
        kind = scipy.sparse.csc_matrix if by_column else scipy.sparse.csr_matrix
        matrix = kind((data.astype(np.float32, copy=False), indices, starts), shape)
        matrix.check_format()  # compiled code trusts the indices
        return matrix.tocsr()

    def _index(self, frame: str) -> Labels:
        return _as_labels(*self._column(f"{frame}/{label_text(self._item(frame).attrs['_index'])}"))

    def _column(self, name: str, length: int | None = None) -> tuple[Any, Any]:
        """Its values, and where they are missing."""
        stored = self._item(name)
        if isinstance(stored, h5py.Group) and "mask" in stored:
            values, missing = self._vector(f"{name}/values"), self._vector(f"{name}/mask").astype(bool)
        elif isinstance(stored, h5py.Group) or "categories" in stored.attrs:
            frame, _, column = name.rpartition("/")
            is_current = isinstance(stored, h5py.Group)
            codes = self._vector(f"{name}/codes" if is_current else name)
            kinds = f"{name}/categories" if is_current else f"{frame}/__categories/{column}"
            values, missing = np.append(_as_labels(*self._column(kinds)), "nan")[codes], codes < 0
        else:
            values = self._vector(name)
            missing = np.isnan(values) if values.dtype.kind == "f" else np.zeros(len(values), bool)
        if len(missing) != len(values) or length not in (None, len(values)):
            raise ValueError(f"'{name}' does not have a value for each cell")
        return values, missing

    def _vector(self, name: str) -> Any:
        stored = self._item(name)
        if stored.ndim != 1 or len(stored) > limits.H5AD_LABELS:
            raise ValueError(f"'{name}' is not a column of at most {limits.H5AD_LABELS:,} values")
        return stored[()]

    def _item(self, name: str) -> Any:
        item = self._file
        for step in name.split("/"):
            link = item.get(step, getlink=True)
            if link is None:
                raise ValueError(f"it has no '{name}'")
            item = item[step] if isinstance(link, h5py.HardLink) else None
            if item is None or (isinstance(item, h5py.Dataset) and (item.external or item.is_virtual)):
                raise bad_input(f"'{name}' only points to data elsewhere", self.at, _SAVE_AGAIN)
        if (
            isinstance(item, h5py.Dataset)
            and math.prod(item.shape or ()) * item.dtype.itemsize > limits.H5AD_ARRAY_BYTES
        ):
            message = f"'{name}' is larger than {limits.H5AD_ARRAY_BYTES >> 30} GiB once unpacked"
            raise bad_input(message, self.at, "Save it as a sparse matrix, or with fewer cells or genes.")
        return item

    def _is_set(self, name: str) -> bool:
        return label_text(self._item(name).attrs.get("encoding-type", "")) != "null"

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except SpecError:
            raise
        except (OSError, LookupError, ValueError, TypeError, AttributeError, RuntimeError) as error:
            raise bad_input(f"cannot read this as an AnnData file: {error}", self.at, _SAVE_AGAIN) from None


def _as_labels(values: Any, missing: Any) -> Labels:
    return np.where(missing, "", np.array([label_text(value) for value in values.tolist()], str))
