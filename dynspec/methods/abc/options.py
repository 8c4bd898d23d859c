"""What a spec may say about `abc`."""

from typing import Annotated, Literal

from pydantic import Field

from dynspec.formats.document import Node
from dynspec.formats.origin import Origin
from dynspec.formats.sections import Number, Positive, or_just
from dynspec.methods.base import Flaws
from dynspec.methods.fields.options import ViewingOptions, alike_flaws, movie_flaws
from dynspec.methods.shared import variants
from dynspec.methods.shared.flaws import NOTHING_TO_ESTIMATE, improper_priors, missing_data, raised
from dynspec.methods.shared.options import Options, Probability, Simulations
from dynspec.methods.shared.splits import training
from dynspec.methods.shared.variants import Variant, Variants
from dynspec.problem import Problem, limits
from dynspec.problem.errors import listing
from dynspec.problem.rewriting import without_implied_noise

BUDGET_PER_PARTICLE = {"exact": 5000, "distance": 250}
_OF_DISTANCES = ("scale", "norm", "quantile", "threshold", "summaries", "learn")
_LEAST_BUDGET = 2  # populations: one to calibrate, and one generation


class SummarySpec(Options):
    formula: str
    """Of statistics of the observables, as in `sd(y) / mean(y)`."""
    per: Literal["experiment", "time", "trajectory"] = "experiment"
    """It has a value for each experiment; or within that, for each time or for each replicate or cell."""


class LearnSpec(Options):
    model: Literal["linear", "neural"] = "linear"
    """The regression from simulated data to the parameters."""
    use: Literal["weights", "summaries"] = "weights"
    """Whether its sensitivities weight the data, or its predictions are compared in place of the data."""
    after: Number = Field(default=0.4, ge=0, lt=1)
    """The share of the budget after which it is trained."""
    powers: int = Field(default=4, ge=1, le=8)
    """It predicts each parameter's powers up to this one, which lets it see spreads and mirrored modes."""


class AbcOptions(Options):
    """Find the posterior from simulations alone, by approximate Bayesian computation."""

    method: Literal["auto", "exact", "distance"] = "auto"
    """`exact` accepts simulations by the noise model, and `distance` by how near they come to the data."""
    population: int = Field(default=1000, ge=20, le=1_000_000)
    """The particles of one generation."""
    max_simulations: Simulations | None = None
    """The budget. By default 5,000 for each particle with `exact`, and 250 with `distance`."""
    max_seconds: Positive | None = None
    """A limit on the wall-clock time."""
    max_generations: int = Field(default=100, ge=1, le=10_000)
    """The most generations."""
    scale: Literal["pcmad", "cmad", "mad", "sd", "none"] = "pcmad"
    """What each difference is divided by. It is measured anew in each generation."""
    norm: int = Field(default=1, ge=1, le=2)
    """The distance sums the absolute differences (1), or is Euclidean (2)."""
    quantile: Probability = 0.5
    """The next threshold is this quantile of the last generation's distances."""
    threshold: Number = Field(default=0.0, ge=0)
    """The distance at which to stop."""
    summaries: dict[str, Annotated[SummarySpec, or_just("formula")]] = Field(default_factory=dict)
    """Statistics to compare in place of the data, by name."""
    learn: Annotated[LearnSpec, or_just("model")] | None = None
    """Learn by regression which data inform the parameters."""
    variants: Variants | None = None
    """Rival models, by name. Each gets a posterior probability."""
    wide_share: Number | None = Field(default=None, ge=0, le=1)
    """The share of proposals from one wide distribution: by default 0.3 with `exact`, 0.5 with `distance`."""
    batch: int | None = Field(default=None, ge=1, le=100_000)
    """The simulations in one unit of work. Lower it to spread slow ones over many workers."""

    def method_for(self, problems: list[Problem]) -> tuple[str, str]:
        """With the reason."""
        if self.method != "auto":
            return self.method, "as asked"
        if given := self.distance_options():
            return "distance", f"the option '{given[0]}' belongs to it"
        if silent := [name for problem in problems for name in without_noise(problem)]:
            return "distance", f"no noise is declared for {listing(list(dict.fromkeys(silent)))}"
        return "exact", "the spec has a noise model"

    def distance_options(self) -> list[str]:
        return [name for name in _OF_DISTANCES if name in self.model_fields_set and getattr(self, name) != {}]


def without_noise(problem: Problem) -> list[str]:
    """The measured observables of which the spec does not say how noisy they are."""
    noises = {
        name: problem.observables[name].noise for name in dict.fromkeys(problem.measurements.observable)
    }
    return [name for name, noise in noises.items() if noise is None or noise.implied]


def flaws(options: AbcOptions, problem: Problem) -> Flaws:
    if problem.model.space:
        yield from _movie_flaws(options, problem)
    elif missing := list(missing_data(problem, "compare with")):
        yield from missing
    elif options.summaries:
        yield from _summary_flaws(options, training(problem))
    if options.population * (len(problem.estimated) + len(problem.measurements)) > limits.PARTICLE_VALUES:
        message = f"the particles would hold over {limits.PARTICLE_VALUES:,} numbers"
        yield ("population",), message, "Ask for a smaller population, or thin the data."
    if options.variants is None:
        is_exact = options.method == "exact"
        if not (problem if is_exact else without_implied_noise(problem)).estimated:
            yield NOTHING_TO_ESTIMATE
        yield from improper_priors(problem)
    elif len(options.variants) < 2:
        remedy = "List the spec's own model too: a name with nothing after its colon."
        yield ("variants",), "a comparison needs at least two variants", remedy
    if options.method == "exact":
        for name in options.distance_options():
            yield (
                (name,),
                f"'{name}' has no effect on exact inference",
                "Remove it, or set 'method: distance'.",
            )
    if options.max_simulations is not None and options.max_simulations <= _LEAST_BUDGET * options.population:
        message = f"{options.max_simulations:,} simulations are too few for {options.population:,} particles"
        yield ("max_simulations",), message, "Allow about 100 for each particle, or lower 'population'."


def prepare(options: AbcOptions, node: Node, origin: Origin) -> dict[str, Variant]:
    found = variants.prepare(options, node, origin)
    for name, variant in found.items():
        for _, message, remedy in improper_priors(variant.problem(origin.problem)):
            origin.mistakes.add(
                f"in the variant '{name}', {message}", node.find("variants", name).named_at, remedy
            )
    return found


def _movie_flaws(options: AbcOptions, problem: Problem) -> Flaws:
    yield from movie_flaws(ViewingOptions(), problem)
    yield from alike_flaws(problem)
    wrong = {
        "summaries": options.summaries,
        "variants": options.variants,
        "method": options.method == "exact",
    }
    for key in (key for key, is_given in wrong.items() if is_given):
        yield (key,), "movies are compared by their features, for one model", f"Remove '{key}'."


def _summary_flaws(options: AbcOptions, problem: Problem) -> Flaws:
    from dynspec.methods.abc.summaries import Summary

    for name, spec in options.summaries.items():
        yield from raised(("summaries", name), Summary, name, spec.formula, spec.per, problem.measurements)
