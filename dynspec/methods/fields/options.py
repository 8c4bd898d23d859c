"""What the options of the tasks on movies have in common."""

import math
from typing import Literal, get_args

from pydantic import Field

from dynspec.formats.sections import Number
from dynspec.methods.base import Flaws
from dynspec.methods.shared.flaws import one_of
from dynspec.methods.shared.options import Options
from dynspec.problem import Problem
from dynspec.problem.fields import Movie

Feature = Literal[
    "values", "moments", "joint_values",
    "temporal_firing", "spatial_firing", "activity", "temporal_autocorrelation",
    "spatial_autocorrelation", "activity_autocorrelation", "drift", "diffusion",
]  # fmt: skip
# Correlations hold the period and the wavelength. That of the activity is one noisy series for a whole movie.
WEIGHTS: dict[str, float] = dict.fromkeys(get_args(Feature), 1.0)
WEIGHTS |= {"temporal_autocorrelation": 3.0, "spatial_autocorrelation": 3.0, "activity_autocorrelation": 0.2}


class ViewingOptions(Options):
    settle: Number | None = Field(default=None, ge=0)
    """How long a simulation runs before it is compared. By default, half as long as it is then compared for."""
    thresholds: dict[str, tuple[Number, Number]] = Field(default_factory=dict)
    """Channel: [low, high]. A point fires on passing the high level, if it has been below the low one."""


class MovieTaskOptions(ViewingOptions):
    reconstructions: int = Field(default=10, ge=0, le=1000)
    """How many fresh simulations of the result to compare with the data. With short data, 1 and 2 count as 3."""


def movie_flaws(options: ViewingOptions, problem: Problem) -> Flaws:
    if not problem.movies:
        yield (
            (),
            "this task needs a movie",
            "Give the model a 'space', and name a TIFF or .npy file under 'data'.",
        )
        return
    channels = problem.movies[0].channels
    for name, (low, high) in options.thresholds.items():
        if name not in channels:
            yield (
                ("thresholds", name),
                f"no channel shows '{name}'",
                one_of(name, channels),
            )
        elif low > high:
            yield ("thresholds", name), "the thresholds are in the wrong order", "Write [low, high]."
    for movie in problem.movies:
        if min(movie.space.shape) < 8:
            yield (), f"'{movie.name}' is under 8 pixels wide", "Give a wider one, and check its 'axes'."


def alike_flaws(problem: Problem) -> Flaws:
    """Features are compared between movies that are replicates."""
    for movie in problem.movies[1:]:
        if not are_alike(movie, problem.movies[0]):
            pair = f"'{movie.name}' and '{problem.movies[0].name}'"
            message = f"{pair} differ in channels, interval, pixel size or experiment"
            yield (), message, "Use them in specs of their own."


def are_alike(first: Movie, second: Movie) -> bool:
    return (
        (first.channels, first.experiment) == (second.channels, second.experiment)
        and math.isclose(first.interval, second.interval, rel_tol=0.02)
        and math.isclose(first.space.spacing, second.space.spacing, rel_tol=0.02)
    )
