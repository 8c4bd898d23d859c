"""An array in a TIFF or NumPy file, read a few pages at a time."""

import logging
import math
import re
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from dynspec.formats.files import Files
from dynspec.problem import Location, SpecError, limits
from dynspec.problem.errors import bad_input

SUFFIXES = (".tif", ".tiff", ".npy")
_SECONDS = {"ms": 1e-3, "msec": 1e-3, "s": 1.0, "sec": 1.0, "second": 1.0, "min": 60.0, "minute": 60.0}
_SECONDS |= {"h": 3600.0, "hr": 3600.0, "hour": 3600.0, "us": 1e-6, "µs": 1e-6, "d": 86400.0, "day": 86400.0}
_MICRONS = {"nm": 1e-3, "µm": 1.0, "μm": 1.0, "\\u00b5m": 1.0, "um": 1.0, "micron": 1.0, "mm": 1e3}
_MICRONS |= {"micrometer": 1.0, "micrometre": 1.0, "cm": 1e4, "m": 1e6}


@dataclass(eq=False)
class Stack:
    stream: IO[bytes]
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    outer: int  # how many of the axes count pages
    pages: Callable[[NDArray[np.int64]], NDArray[Any]]  # by their numbers
    axes: str = ""  # as a TIFF file states them; Q and I are unknown
    interval: float | None = None  # in seconds
    pixel: tuple[float, float] | None = None  # width and height, in µm
    times: Sequence[float] = ()  # of the frames, in seconds, if they are stamped

    def along(self, axis: int, first: int, last: int) -> NDArray[Any]:
        numbers = np.arange(math.prod(self.shape[: self.outer])).reshape(self.shape[: self.outer])
        wanted = (*[slice(None)] * axis, slice(first, last))
        numbers = numbers[wanted] if axis < self.outer else numbers
        read = self.pages(numbers.ravel()).reshape(numbers.shape + self.shape[self.outer :])
        return read if axis < self.outer else read[wanted]


def open_stack(files: Files, path: Path, at: Location) -> Stack:
    if path.suffix.lower() not in SUFFIXES:
        raise bad_input(f"'{path.name}' is not a TIFF or .npy file", at, "Save it as one of them.")
    with readable(path, at):
        stream = files.stream(path, at)
        try:
            stack = _numpy(stream) if path.suffix.lower() == ".npy" else _tiff(stream, path.name)
        except BaseException:
            stream.close()
            raise
    weakref.finalize(stack, stream.close)
    if stack.dtype.kind not in "buif" or not math.prod(stack.shape) or not stack.shape:
        raise bad_input(f"'{path.name}' holds no array of real numbers", at, "Save intensities.")
    if math.prod(stack.shape[stack.outer :]) > limits.MOVIE_PAGE_VALUES:
        remedy = "Crop or bin it, and store it frame by frame."
        raise bad_input(f"a page of '{path.name}' has over {limits.MOVIE_PAGE_VALUES:,} values", at, remedy)
    return stack


@contextmanager
def readable(path: Path, at: Location) -> Iterator[None]:
    try:
        yield
    except SpecError:
        raise
    except Exception as error:  # a damaged file can trip the decoders anywhere
        remedy = "Check the file, or save it again."
        if "imagecodecs" in str(error):
            remedy = "Run 'pip install imagecodecs', or save it without compression."
        raise bad_input(f"cannot read '{path}': {error}", at, remedy) from None


def _raw_pages(stream: IO[bytes], start: int, size: int, dtype: Any) -> Callable[[NDArray[np.int64]], Any]:
    def read(numbers: NDArray[np.int64]) -> NDArray[Any]:
        low, high = int(numbers.min()), int(numbers.max())
        if high - low >= len(numbers):
            return np.concatenate(
                [read(run) for run in np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)]
            )
        stream.seek(start + low * size * dtype.itemsize)
        return np.frombuffer(stream.read(len(numbers) * size * dtype.itemsize), dtype)

    return read


def _require_size(stream: IO[bytes], size: int) -> None:
    if stream.seek(0, 2) < size:
        raise ValueError("it is cut short")


def _numpy(stream: IO[bytes]) -> Stack:
    is_old = np.lib.format.read_magic(stream) == (1, 0)
    header = np.lib.format.read_array_header_1_0 if is_old else np.lib.format.read_array_header_2_0
    (shape, is_fortran, dtype), start = header(stream), stream.tell()
    _require_size(stream, 0 if dtype.hasobject else start + math.prod(shape) * dtype.itemsize)
    if not is_fortran:
        return Stack(stream, shape, dtype, 1, _raw_pages(stream, start, math.prod(shape[1:]), dtype))
    whole = _raw_pages(stream, start, math.prod(shape), dtype)
    kept: dict[int, NDArray[Any]] = {}

    def read(numbers: NDArray[np.int64]) -> NDArray[Any]:
        if not kept:
            kept[0] = np.ascontiguousarray(whole(numbers).reshape(shape, order="F"))
        return kept[0]

    return Stack(stream, shape, dtype, 0, read)


def _tiff(stream: IO[bytes], name: str) -> Stack:
    import tifffile

    logging.getLogger("tifffile").setLevel(logging.CRITICAL)
    file = tifffile.TiffFile(stream, name=name, _multifile=False)  # an OME file may name any other file
    if _stated_pages(file) > limits.MOVIE_PAGES:  # tifffile lists them all, even those that are missing
        raise ValueError(f"it claims to have over {limits.MOVIE_PAGES:,} pages")
    series, page = file.series[0], file.series[0].keyframe
    if len(file.series) > 1 and all(each.shape == page.shape for each in file.series):  # saved frame by frame
        shape, axes, listed, start = (len(file.pages), *page.shape), "I" + page.axes, file.pages, None
    elif len(file.series) > 1:
        raise ValueError(f"it holds {len(file.series)} separate series of images")
    else:
        shape, axes, listed, start = series.shape, series.axes, series.pages, series.dataoffset
    if file.is_imagej and math.prod(shape) < file.imagej_metadata.get("images", 0) * page.size:
        raise ValueError("it is cut short")
    outer = next(i for i in range(len(shape) + 1) if math.prod(shape[i:]) <= page.size)

    def decoded(numbers: NDArray[np.int64]) -> NDArray[Any]:
        return np.stack([listed[int(number)].asarray() for number in numbers])

    dtype = np.dtype(series.dtype).newbyteorder(file.byteorder)
    _require_size(stream, 0 if start is None else start + math.prod(shape) * dtype.itemsize)
    pages = decoded if start is None else _raw_pages(stream, start, page.size, dtype)
    units = _ome_units(file.ome_metadata) if file.is_ome else _imagej_units(file) if file.is_imagej else ()
    return Stack(stream, shape, dtype, outer, pages, axes, *units)


def _stated_pages(file: Any) -> int:
    if file.is_ome:
        return math.prod(
            max(map(int, re.findall(rf"Size{axis}\s*=\s*[\"']\s*(\d+)", file.ome_metadata)), default=1)
            for axis in "TCZ"
        )
    facts = file.imagej_metadata or {}
    return int(
        max(facts.get("images", 1), math.prod(facts.get(key, 1) for key in ("frames", "channels", "slices")))
    )


def _converted(value: Any, unit: Any, factors: dict[str, float]) -> float | None:
    unit = str(unit).lower()
    result = float(value or 0) * factors.get(unit, factors.get(unit.removesuffix("s"), 0.0))
    return result if 0 < result < math.inf else None


def _pixel(width: float | None, height: float | None) -> tuple[float, float] | None:
    return (width, height or width) if width else None


def _imagej_units(file: Any) -> tuple[float | None, tuple[float, float] | None]:
    facts = file.imagej_metadata
    sizes = (
        _converted(each and 1 / each, facts.get("unit"), _MICRONS) for each in file.pages.first.resolution
    )
    return _converted(facts.get("finterval"), facts.get("tunit", "s"), _SECONDS), _pixel(*sizes)


def _ome_units(text: str) -> tuple[float | None, tuple[float, float] | None, list[float]]:
    from xml.etree import ElementTree

    pixels = next(ElementTree.fromstring(text).iterfind(".//{*}Pixels"))

    def stated(element: Any, key: str, unit: str, factors: dict[str, float]) -> float | None:
        return _converted(element.get(key), element.get(f"{key}Unit", unit), factors)

    firsts = (each for each in pixels.iterfind("{*}Plane") if each.get("TheC") == each.get("TheZ") == "0")
    times = sorted(stated(each, "DeltaT", "s", _SECONDS) or 0.0 for each in firsts)
    stamped = float(np.median(np.diff(times))) if len(times) > 1 else None
    sizes = (stated(pixels, f"PhysicalSize{axis}", "µm", _MICRONS) for axis in "XY")
    return stated(pixels, "TimeIncrement", "s", _SECONDS) or stamped or None, _pixel(*sizes), times
