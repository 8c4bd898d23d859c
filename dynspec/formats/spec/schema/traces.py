"""The shape of `traces`, in an entry of `data`."""

from typing import Annotated

from pydantic import Field, model_validator

from dynspec.formats.sections import Bound, Number, Positive, Section, or_just


class ThinSpec(Section):
    every: Annotated[int, Field(ge=1, le=10**9)]
    """One value in so many is kept."""
    after: Number | None = None
    """Values before this time are all kept."""


class TracesSpec(Section):
    """The file holds time courses of single cells. Each is smoothed, then cropped, then thinned."""

    observable: str | None = None
    """For a table with one column per cell: what its values measure."""
    smooth: Positive | None = None
    """The width of a centred moving average, in units of time."""
    crop: tuple[Bound, Bound] | None = None
    """[first, last]: the times to keep."""
    thin: Annotated[ThinSpec | None, or_just("every")] = None
    """Keeps one value in so many."""

    @model_validator(mode="after")
    def _keeps_some_time(self) -> "TracesSpec":
        if self.crop and not self.crop[0] < self.crop[1]:
            raise ValueError("'crop' keeps nothing. Write [first, last], with first below last.")
        return self
