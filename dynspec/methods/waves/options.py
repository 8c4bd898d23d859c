"""What a spec may say about `waves`, and what result.json says about it."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import AliasChoices, Field

from dynspec.formats.sections import Described, Number, Positive, Section
from dynspec.methods.fields.options import (
    WEIGHTS,
    Feature,
    Intensity,
    MovieTaskOptions,
    Reconstruction,
    alike_flaws,
    movie_flaws,
)
from dynspec.methods.shared.library import Flaw
from dynspec.problem import Problem

Weights = dict[Feature, Annotated[Number, Field(ge=0)]]


class Stage(Section):
    """Searches that start from the best points so far."""

    features: list[Feature] | None = Field(default=None, min_length=1)
    """Those that count. By default, all."""
    weights: Weights = Field(default_factory=dict)
    """In place of the task's."""
    searches: int = Field(default=2, ge=1, le=1000)
    """How many run side by side."""
    simulations: int = Field(default=1000, ge=10, le=10_000_000)
    """The budget of each."""
    cells: int | None = Field(default=None, ge=64)
    """Simulates only a part of the domain, of about so many cells, and in longer steps."""
    reach: Positive = 0.1
    """The size of the first steps, as the logarithm of a factor on a parameter."""


class WavesOptions(MovieTaskOptions):
    """Estimate parameters so that simulated patterns have the features of the movies'."""

    optimiser: Literal["cma-es", "nelder-mead"] = Field(
        default="cma-es", validation_alias=AliasChoices("optimiser", "optimizer")
    )
    """`nelder-mead` is the paper's."""
    weights: Weights = Field(default_factory=dict)
    """Of the features' squared errors. Those not named keep their usual weights."""
    stages: list[Stage] | None = Field(default=None, min_length=1)
    """By default, wide searches on a small domain, and then two close ones on the whole."""
    max_seconds: Positive = 480.0
    """A limit on the wall-clock time of the searches, of which each stage has an equal share."""


class WavesResult(Described):
    parameters: dict[str, float]
    """The estimates. Other values may give the same features."""
    terms: dict[str, dict[str, float]] = Field(default_factory=dict)
    """The terms that `kramers_moyal` found, with their new coefficients."""
    start_error: float | None
    """The feature error at the start; null if the model could not be simulated there."""
    simulations: int
    """How many the searches took."""
    rejected: int
    """How many of those blew up, or took too many steps."""
    intensity: dict[str, Intensity] = Field(default_factory=dict)
    """For each channel, if the scale was estimated."""
    reconstruction: Reconstruction | None = None
    """How fresh simulations compare with the data."""


def weights_of(options: WavesOptions, stage: Stage | None = None) -> dict[str, float]:
    weights = WEIGHTS | dict[str, float](
        [*options.weights.items(), *(stage.weights.items() if stage else ())]
    )
    return {n: w for n, w in weights.items() if not (stage and stage.features) or n in stage.features}


def flaws(options: WavesOptions, problem: Problem) -> Iterator[Flaw]:
    yield from movie_flaws(options, problem)
    yield from alike_flaws(problem)
    if not problem.estimated:
        yield (), "there is no parameter to estimate", "Give a parameter 'bounds'."
    absent = {"joint_values"} if problem.movies and len(problem.movies[0].channels) == 1 else set()
    absent |= set() if all(movie.is_calibrated for movie in problem.movies) else {"moments"}
    for index, stage in [(None, None), *enumerate(options.stages or ())]:
        if not any(weight for name, weight in weights_of(options, stage).items() if name not in absent):
            yield (
                ("weights",) if index is None else ("stages", index),
                "no feature counts",
                "Give one a weight.",
            )
