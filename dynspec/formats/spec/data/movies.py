"""The movies under `data`."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dynspec.formats.copies import digest
from dynspec.formats.movies.axes import Frames, name_axes
from dynspec.formats.movies.correction import Correction, Floats, Mask, Reader, bright_region, sampled
from dynspec.formats.movies.stacks import open_stack, readable
from dynspec.formats.spec.schema import DataSpec
from dynspec.formats.spec.schema.space import SpaceSpec
from dynspec.formats.spec.source import Key, Source
from dynspec.problem import SpecError
from dynspec.problem.errors import bad_input, listing, suggest
from dynspec.problem.fields import Movie, Space

FEWEST_FRAMES = 16
_JITTER = 0.5  # of the interval; a dropped frame is more


def read_mask(source: Source, name: str, shape: tuple[int, ...], *path: Key) -> Mask:
    file, at = source.path(name, *path), source.at(*path)
    stack = open_stack(source.files, file, at)
    if tuple(size for size in stack.shape if size > 1) != shape:
        sizes = (" × ".join(map(str, each)) for each in (stack.shape, shape))
        raise bad_input(
            "the mask is {}, and what it masks {}".format(*sizes), at, "Give one image of that size."
        )
    with readable(file, at):
        mask = np.nan_to_num(stack.along(0, 0, stack.shape[0]).reshape(shape)) != 0
    if not mask.any():
        raise bad_input("nothing is inside this mask", at, "Make it other than 0 inside the cell.")
    return mask


class MovieReader:
    """Raises `SpecError`."""

    def __init__(self, source: Source, index: int, states: Sequence[str], space: SpaceSpec) -> None:
        self.source, self.index, self.states, self.space = source, index, states, space
        self.spec: DataSpec = source.spec.data[index]
        self.path, self.at = (
            source.path(self.spec.file, "data", index, "file"),
            source.at("data", index, "file"),
        )
        self.name = f"'{self.path.name}'"

    def refusal(self, message: str, remedy: str, key: str = "file") -> SpecError:
        return bad_input(message, self.source.at("data", self.index, key), remedy)

    def movie(self, experiment: str, outline: Mask | None) -> Movie:
        """`outline` is the model's, which holds if the movie has none of its own."""
        spec, frames = self.spec, self._frames()
        channels, (first, last) = self._channels(frames), self._range(frames)
        interval = spec.dt or self._interval(frames, first, last)

        def raw(start: int, end: int) -> Floats:
            with readable(self.path, self.at):
                return frames(first + start, first + end, [number - 1 for number in channels.values()])

        correction = self._correction(raw, last - first, frames.shape, outline)

        def read(start: int, end: int) -> Floats:
            corrected = correction(start, end)
            if not math.isfinite(corrected.sum()):
                frame = (
                    first + start + 1 + np.isfinite(corrected).reshape(end - start, -1).all(axis=1).argmin()
                )
                remedy = "Leave them out with 'frames' or 'mask'."
                raise self.refusal(f"frame {frame} of {self.name} has values that are not finite", remedy)
            return corrected

        def content_digest() -> str:
            masks = b"" if correction.mask is None else correction.mask.tobytes()
            return digest(frames.stack.stream) + digest(
                masks + spec.model_dump_json(exclude={"file"}).encode()
            )

        space = Space(frames.shape, self._pixel(frames), mask=correction.mask)
        is_calibrated = frames.stack.dtype.kind == "f" if spec.scale is None else spec.scale != "estimate"
        return Movie(
            self.path.name, tuple(channels), last - first, interval, space, experiment, is_calibrated,
            content_digest, read,
        )  # fmt: skip

    def _frames(self) -> Frames:
        spec, stack = self.spec, open_stack(self.source.files, self.path, self.at)
        dimensions = self.space.shape and len(self.space.shape)
        frames = Frames(stack, name_axes(stack, spec.axes, dimensions or None, self.path.name, self.at), 0)
        if (planes := frames.size("Z")) < (spec.plane or 1) or (planes > 1 and not spec.plane):
            raise self.refusal(f"{self.name} has {planes} z plane(s)", "Choose one, as in 'plane: 1'.")
        if dimensions and dimensions != len(frames.shape):
            message = f"{self.name} has {len(frames.shape)} dimension(s) of space, and the model {dimensions}"
            raise self.refusal(message, "Check its 'axes', and the model's 'shape'.")
        return replace(frames, plane=(spec.plane or 1) - 1)

    def _channels(self, frames: Frames) -> dict[str, int]:
        count, channels = frames.size("C"), self.spec.channels
        if not channels and count != len(self.states):
            message = f"{self.name} has {count} channel(s), and the model {len(self.states)} state(s)"
            raise self.refusal(message, f"Say what it shows, as in 'channels: {{{self.states[0]}: 1}}'.")
        for state, number in (channels or {}).items():
            if state not in self.states:
                remedy = suggest(state, self.states, f"Use one of: {listing(self.states)}.")
                raise self.refusal(f"'{state}' is not a state", remedy, "channels")
            if number > count:
                remedy = "Count from 1, and check its 'axes'."
                raise self.refusal(f"{self.name} has {count} channel(s), not {number}", remedy, "channels")
        numbers = channels or {state: i + 1 for i, state in enumerate(self.states)}
        return {state: numbers[state] for state in self.states if state in numbers}

    def _range(self, frames: Frames) -> tuple[int, int]:
        first, last = self.spec.frames or (1, frames.size("T"))
        if last > frames.size("T"):
            raise self.refusal(f"{self.name} has only {frames.size('T')} frames", "End earlier.", "frames")
        if last - first + 1 < FEWEST_FRAMES:
            message = f"{self.name} has too few frames: {max(last - first + 1, 0)}, where {FEWEST_FRAMES} are needed"
            raise self.refusal(message, "Give a longer movie, and check that its first axis is time.")
        return first - 1, last

    def _interval(self, frames: Frames, first: int, last: int) -> float:
        if frames.stack.interval is None:
            raise self.refusal(f"{self.name} does not state its frame interval", "Give it, as in 'dt: 2'.")
        gaps = np.diff(frames.stack.times[first:last])
        if not (usual := float(np.median(gaps)) if len(gaps) else 0.0):
            return frames.stack.interval
        if abs(gaps[worst := int(np.abs(gaps - usual).argmax())] - usual) > _JITTER * usual:
            pair = f"frames {first + worst + 1} and {first + worst + 2} of {self.name}"
            raise self.refusal(
                f"{pair} are {gaps[worst]:.4g} s apart, and most others {usual:.4g} s",
                "Choose an even stretch with 'frames', or take them as even with 'dt'.",
            )
        is_as_stated = math.isclose(usual, frames.stack.interval, rel_tol=0.02)
        return (
            frames.stack.interval if is_as_stated else usual
        )  # a microscope may not keep up with its setting

    def _pixel(self, frames: Frames) -> float:
        stated, spacing = frames.stack.pixel, self.space.spacing
        if self.spec.pixel or not stated:
            return self.spec.pixel or spacing or 1.0
        if len(frames.shape) == 2 and not math.isclose(*stated, rel_tol=0.01):
            message = "the pixels of {} are not square: {:.4g} by {:.4g} µm".format(self.name, *stated)
            raise self.refusal(message, "Resample it, or take them as square with 'pixel'.")
        if spacing and not math.isclose(spacing, stated[0], rel_tol=0.01):
            message = f"{self.name} has pixels of {stated[0]:.4g} µm, and the model a spacing of {spacing:g}"
            raise self.refusal(
                message, "Remove the 'spacing', or give the movie a 'pixel' in the model's units."
            )
        return spacing or stated[0]

    def _correction(
        self, raw: Reader, count: int, shape: tuple[int, ...], outline: Mask | None
    ) -> Correction:
        spec, numbers = self.spec, sampled(count, math.prod(shape))
        mask = outline if outline is not None and outline.shape == shape else None
        if spec.mask and spec.mask.lower() == "auto":
            mask = bright_region(np.concatenate([raw(i, i + 1) for i in numbers]))
        elif spec.mask:
            mask = read_mask(self.source, spec.mask, shape, "data", self.index, "mask")
        blank = np.asarray(np.isnan(raw(0, 2)).all(axis=(0, 1)))  # as some programs mark the outside
        mask = ~blank & (True if mask is None else mask) if blank.any() else mask
        if mask is not None and not mask.any():
            raise self.refusal(
                f"no pixel of {self.name} is inside the cell", "Check the movie and its 'mask'."
            )
        if spec.background == "outside" and (mask is None or (mask | blank).all()):
            raise self.refusal(
                "there is no outside to take the background from", "Give a 'mask'.", "background"
            )
        scale = spec.scale if isinstance(spec.scale, float) else None
        if spec.offset and not scale:
            raise self.refusal(
                "an offset needs a known scale", "Give 'scale' too, or use 'background'.", "offset"
            )
        correction: Correction | None = Correction(raw, mask, spec.background, scale or 1.0, spec.offset)
        if correction and spec.bleaching:
            correction = correction.unbleached(numbers)
        if correction is None:
            message = (
                f"the mean intensity of {self.name} is not above the background, so it shows no bleaching"
            )
            raise self.refusal(message, "Lower the 'background', or remove 'bleaching'.", "bleaching")
        return correction
