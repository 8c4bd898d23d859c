"""What a spec may say about `kramers_moyal`."""

from collections.abc import Mapping

from pydantic import Field

from dynspec.formats.spec.space import LAPLACE
from dynspec.methods.base import Flaws
from dynspec.methods.fields.options import MovieTaskOptions, movie_flaws
from dynspec.methods.shared import library
from dynspec.methods.shared.flaws import NO_UNKNOWN, NOTHING_TO_ESTIMATE, under
from dynspec.methods.shared.library import Library, LibraryEntry, Vocabulary
from dynspec.methods.shared.library import vocabulary as plain_vocabulary
from dynspec.problem import Problem, limits
from dynspec.problem.errors import listing
from dynspec.problem.fields import laplacian

TO_WAVES = "Use the task 'waves'."


class KramersMoyalOptions(MovieTaskOptions):
    """Estimate the equations of fields from the changes between neighbouring frames."""

    library: Library = Field(default_factory=lambda: [LibraryEntry(polynomial=(0, 3))])
    """The terms that `unknown` may consist of. A state's own Laplacian is added if its equation has none."""
    correct: bool = True
    """Whether to remove the bias of the frame interval and of camera noise. `false` gives the paper's regression."""
    max_samples: int = Field(default=100_000_000, ge=10_000)
    """The most changes of a pixel to use. Beyond that, stretches of frames are left out evenly."""


def vocabulary(problem: Problem, sizes: Mapping[str, float] | None = None) -> Vocabulary:
    plain, space = plain_vocabulary(problem, sizes), problem.model.space
    names = {*problem.model.definitions, *problem.model.constants, *problem.parameters}
    names |= {*map(laplacian, problem.model.states), *(space.coordinates if space else ())}
    return Vocabulary(plain.equations, plain.variables, names, plain.constants, plain.sizes, LAPLACE)


def flaws(options: KramersMoyalOptions, problem: Problem) -> Flaws:
    yield from movie_flaws(options, problem)
    model = problem.model
    if not problem.movies:
        return
    if len(model.states) > limits.KRAMERS_MOYAL_FIELDS:
        yield (
            (),
            f"the model has {len(model.states)} fields, and the limit here is {limits.KRAMERS_MOYAL_FIELDS}",
            TO_WAVES,
        )
    for movie in problem.movies:
        if hidden := [name for name in model.states if name not in movie.channels]:
            yield (
                (),
                f"'{movie.name}' does not show {listing(hidden)}, and this task needs every field",
                TO_WAVES,
            )
        if len(problem.experiments[movie.experiment].periods) > 1:
            yield (), f"the experiment of '{movie.name}' changes its settings on the way", TO_WAVES
    if len({movie.is_calibrated for movie in problem.movies}) > 1:
        yield (), "some movies have a known scale, and others not", "Give all of them a 'scale', or none."
    if model.incomplete:
        yield from (found := under(("library",), library.flaws(options.library, vocabulary(problem))))
        if (
            not found
            and (size := sum(map(len, library.lower(options.library, vocabulary(problem)).values())))
            > limits.KRAMERS_MOYAL_TERMS
        ):
            yield (
                ("library",),
                f"the equations have {size} terms to try, and the limit is {limits.KRAMERS_MOYAL_TERMS}",
                "Offer fewer.",
            )
    elif "library" in options.model_fields_set:
        yield ("library",), *NO_UNKNOWN
    elif not problem.estimated:
        yield (), NOTHING_TO_ESTIMATE[1], "Give a parameter 'bounds', or an equation '+ unknown'."
