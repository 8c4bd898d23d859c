"""The shape of `model.space`, and of a movie under `data`."""

from typing import Annotated, Any, Literal

from pydantic import Field

from dynspec.formats.sections import SCALAR, Number, Positive, Section, any_spelling, or_one, shorthand

_Count = Annotated[int, Field(ge=1)]
_OTHER_BOUNDARIES = dict.fromkeys(("noflux", "zero-flux", "neumann"), "no-flux")


def _numbered(names: Any) -> Any:
    names = [names] if isinstance(names, str) else names
    if not isinstance(names, list) or not all(isinstance(name, str | None) for name in names):
        return names
    if len(numbered := {name: i + 1 for i, name in enumerate(names) if name}) < sum(map(bool, names)):
        raise ValueError("a state is listed twice. Write null for a channel to leave out.")
    return numbered


class SpaceSpec(Section):
    """Makes each state a field, and `laplace(u)` a function."""

    shape: Annotated[Annotated[list[_Count], Field(min_length=1, max_length=2)], or_one(SCALAR)] | None = None
    """[cells] for a line, or [rows, columns] for a plane. By default, the first movie's."""
    spacing: Positive | None = None
    """The width of a cell. By default the first movie's pixel size, or else 1."""
    boundary: Annotated[Literal["periodic", "no-flux"], any_spelling(_OTHER_BOUNDARIES)] = "periodic"
    """What lies beyond the grid's edge."""
    mask: str | None = None
    """A TIFF or .npy image that is not 0 inside an outline. Nothing flows across the outline."""
    method: Literal["heun", "euler"] = "heun"
    """The time stepping: Heun's method, of second order, or Euler-Maruyama."""
    step: Positive | None = None
    """A fixed time step. By default it follows the fastest rate."""


class MovieOptions(Section):
    channels: Annotated[dict[str, _Count] | None, shorthand(_numbered, {"type": ["string", "array"]})] = None
    """Of a movie: the state that each channel shows, or state: channel, from 1. By default all, in order."""
    dt: Positive | None = None
    """The time between two frames. By default what the TIFF file states, in seconds."""
    pixel: Positive | None = None
    """The width of a pixel. By default what the TIFF file states, in µm, or else the model's spacing."""
    axes: str | None = None
    """The file's axes, as in TCYX: time, channel, z, y and x."""
    plane: _Count | None = None
    """The z plane to use, from 1."""
    frames: tuple[_Count, _Count] | None = None
    """[first, last] frame to use, from 1."""
    mask: str | None = None
    """An image that is not 0 inside the cell; or `auto`, for what is bright on average."""
    background: Literal["outside"] | Number = 0.0
    """What to subtract: a number, or `outside` for each frame's median outside the mask."""
    bleaching: bool = False
    """Whether to divide by an exponential decay that is fitted to the mean intensity."""
    scale: Literal["estimate"] | Positive | None = None
    """Intensity = scale × field + offset. By default it is estimated for whole numbers, and 1 otherwise."""
    offset: Number = 0.0
    """With a known `scale`."""
