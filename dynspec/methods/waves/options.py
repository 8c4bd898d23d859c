"""What a spec may say about `waves`."""

from typing import Annotated, Literal

from pydantic import Field

from dynspec.formats.sections import Number, Positive
from dynspec.methods.base import Flaws
from dynspec.methods.fields.options import WEIGHTS, Feature, MovieTaskOptions, alike_flaws, movie_flaws
from dynspec.methods.shared.flaws import NOTHING_TO_ESTIMATE
from dynspec.methods.shared.options import OPTIMISER, Options, Simulations, Starts
from dynspec.problem import Problem

Weights = dict[Feature, Annotated[Number, Field(ge=0)]]


class Stage(Options):
    """Searches that start from the best points so far."""

    features: list[Feature] | None = Field(default=None, min_length=1)
    """Those that count. By default, all."""
    weights: Weights = Field(default_factory=dict)
    """In place of the task's."""
    starts: Starts = 2
    """How many searches run side by side."""
    max_simulations: Simulations = 1000
    """The budget of each."""
    cells: int | None = Field(default=None, ge=64)
    """Simulates only a part of the domain, of about so many cells, and in longer steps."""
    reach: Positive = 0.1
    """The size of the first steps, as the logarithm of a factor on a parameter."""


class WavesOptions(MovieTaskOptions):
    """Estimate parameters so that simulated patterns have the features of the movies'."""

    optimiser: Literal["cma-es", "nelder-mead"] = Field(default="cma-es", validation_alias=OPTIMISER)
    """`nelder-mead` is the paper's."""
    weights: Weights = Field(default_factory=dict)
    """Of the features' squared errors. Those not named keep their usual weights."""
    stages: list[Stage] | None = Field(default=None, min_length=1)
    """By default, wide searches on a small domain, and then two close ones on the whole."""
    max_seconds: Positive = 480.0
    """A limit on the wall-clock time of the searches, of which each stage has an equal share."""


def weights_of(options: WavesOptions, stage: Stage | None = None) -> dict[str, float]:
    weights = WEIGHTS | dict[str, float](
        [*options.weights.items(), *(stage.weights.items() if stage else ())]
    )
    return {n: w for n, w in weights.items() if not (stage and stage.features) or n in stage.features}


def flaws(options: WavesOptions, problem: Problem) -> Flaws:
    yield from movie_flaws(options, problem)
    yield from alike_flaws(problem)
    if not problem.estimated:
        yield NOTHING_TO_ESTIMATE
    absent = {"joint_values"} if problem.movies and len(problem.movies[0].channels) == 1 else set()
    absent |= set() if all(movie.is_calibrated for movie in problem.movies) else {"moments"}
    for index, stage in [(None, None), *enumerate(options.stages or ())]:
        if not any(weight for name, weight in weights_of(options, stage).items() if name not in absent):
            yield (
                ("weights",) if index is None else ("stages", index),
                "no feature counts",
                "Give one a weight.",
            )
