"""What result.json says about the tasks on movies."""

from pydantic import Field

from dynspec.formats.sections import Described


class Scales(Described):
    period: float | None
    """The first peak of the temporal autocorrelation, if it has one."""
    length: float | None
    """The distance at which the spatial autocorrelation has halved."""


class Intensity(Described):
    """Intensity = scale × field + offset + the camera's noise."""

    scale: float
    """The intensity of one unit of the field."""
    offset: float
    """The intensity where the field is 0."""
    noise: float
    """The sd of the camera's noise."""


class Reconstruction(Described):
    error: float
    """The mean feature error of fresh simulations."""
    spread: float | None
    """The same of each window of the data, against the others; null with fewer than three."""
    p_values: dict[str, float | None]
    """Of each feature's rank-sum test between the errors of the two."""
    data: Scales
    """Of the first channel."""
    model: Scales
    """Likewise."""


class MovieResult(Described):
    intensity: dict[str, Intensity] = Field(default_factory=dict)
    """For each channel whose scale was estimated, or that has camera noise."""
    reconstruction: Reconstruction | None = None
    """How fresh simulations compare with the data."""
