"""What a spec may say about `discover`."""

# ruff: noqa: RUF012  (pydantic copies each default)

from typing import Annotated, Literal

from pydantic import Field

from dynspec.formats.sections import Number, Positive
from dynspec.methods.base import Flaws
from dynspec.methods.shared import library
from dynspec.methods.shared.flaws import NO_UNKNOWN, missing_data, under
from dynspec.methods.shared.library import OR_ONE, Library, LibraryEntry, Vocabulary, vocabulary
from dynspec.methods.shared.options import Options
from dynspec.problem import Problem, limits
from dynspec.problem.errors import listing

NEURAL = ("hybrid", "network")
BLIND = ("network", "blind_differences", "weak")  # they make no use of the known terms

MethodName = Literal["integral", "hybrid", "network", "differences", "blind_differences", "weak"]
_SOME = Field(min_length=1, max_length=20)


class NetworkOptions(Options):
    """A network is trained for each combination of window, batch size and learning rate."""

    windows: Annotated[list[Annotated[int, Field(ge=2, le=200)]], _SOME, OR_ONE] = [5, 10]
    """How many consecutive times a training window holds."""
    batch_sizes: Annotated[list[Annotated[int, Field(ge=1, le=1000)]], _SOME, OR_ONE] = [5, 10, 20]
    """How many windows make one step of Adam."""
    learning_rates: Annotated[list[Positive], _SOME, OR_ONE] = [0.001, 0.01, 0.1]
    """Those of Adam."""
    epochs: int | None = Field(default=None, ge=1, le=1000)
    """Passes over all windows. By default the paper's 10, but a short training if refinement follows."""
    hidden: Annotated[list[Annotated[int, Field(ge=1, le=256)]], _SOME, OR_ONE] = [8]
    """The width of each hidden layer."""


class DiscoverOptions(Options):
    """Find the terms that `unknown` stands for in the model's equations."""

    library: Library = Field(default_factory=lambda: [LibraryEntry(polynomial=(0, 3))])
    """The terms to choose from. By default, all polynomials to degree 3."""
    method: MethodName = "integral"
    """How the first candidates are found."""
    refine: bool = True
    """Whether candidates are fitted to whole trajectories, and terms then added, dropped and swapped."""
    holdout: Number = Field(default=0.0, ge=0, le=0.9)
    """The share of each experiment's times, from its end, that is kept back to test extrapolation."""
    threshold: Positive | None = None
    """The least coefficient that sparse regression keeps, in natural units; not for the method `integral`.

    By default several are tried that do not depend on units.
    """
    parts: Annotated[list[Library], _SOME] | None = None
    """The parts of the library that sparse regression selects among, each written as a library.

    By default the whole, the polynomials up to each degree, and the Hill functions by order and effect.
    """
    network: NetworkOptions = Field(default_factory=NetworkOptions)
    """The training of the methods `hybrid` and `network`."""


def flaws(options: DiscoverOptions, problem: Problem) -> Flaws:
    model = problem.model
    if not model.incomplete:
        yield (), *NO_UNKNOWN
        return
    yield from (found := under(("library",), library.flaws(options.library, vocabulary(problem))))
    yield from () if found else _part_flaws(options, vocabulary(problem))
    yield from _method_flaws(options, problem)
    if model.dynamics != "ode":
        yield (), f"discovery cannot follow '{model.dynamics}' dynamics", "Set 'dynamics: ode'."
    elif model.events:
        remedy = "Give changes at known times as an experiment's 'schedule'."
        yield (), f"discovery cannot follow events, such as '{model.events[0].name}'", remedy
    elif missing := list(missing_data(problem, "discover equations from")):
        yield from missing
    elif not found:
        from dynspec.methods.discover.holdout import with_test
        from dynspec.methods.discover.screening import data_flaws

        yield from data_flaws(options, with_test(problem, options.holdout))


def _part_flaws(options: DiscoverOptions, words: Vocabulary) -> Flaws:
    def texts(entries: Library) -> set[str]:
        terms = (term for each in library.lower(entries, words).values() for term in each)
        return {term.text({name: each.nominal for name, each in term.constants.items()}) for term in terms}

    for index, part in enumerate(options.parts or ()):
        yield from (found := under(("parts", index), library.flaws(part, words)))
        if not found and (strange := sorted(texts(part) - texts(options.library))):
            yield (
                ("parts", index),
                f"the library does not have {listing(strange)}",
                "Add to it, or narrow this part.",
            )


def _method_flaws(options: DiscoverOptions, problem: Problem) -> Flaws:
    method, network = options.method, options.network
    if method not in NEURAL and network != NetworkOptions():
        yield ("network",), f"the method '{method}' has no network", "Add 'method: hybrid', or remove this."
    for key in ("threshold", "parts"):
        if method == "integral" and getattr(options, key):
            yield (key,), f"the method 'integral' needs no {key}", "Remove it."
    count = len(network.windows) * len(network.batch_sizes) * len(network.learning_rates)
    if count > limits.NEURAL_NETWORKS:
        yield (
            ("network",),
            f"the grid has {count} networks, and the limit is {limits.NEURAL_NETWORKS}",
            "List fewer.",
        )
    if method == "integral" and options.refine:
        return
    keys, what = (
        (("refine",), "without refinement") if method == "integral" else (("method",), f"by '{method}'")
    )
    remedy = "Use 'method: integral' with refinement."
    measured = {str(problem.observables[name].formula) for name in set(problem.measurements.observable)}
    if measured and (hidden := [state for state in problem.model.states if state not in measured]):
        yield keys, f"discovery {what} needs measurements of {listing(hidden)}", remedy
