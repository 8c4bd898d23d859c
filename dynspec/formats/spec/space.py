"""What `model.space` and `model.noise` ask of a problem."""

import math
from dataclasses import replace

import numpy as np

from dynspec.formats.functions import Function
from dynspec.formats.movies.correction import Mask
from dynspec.formats.movies.stacks import SUFFIXES
from dynspec.formats.spec.data.movies import MovieReader, read_mask
from dynspec.formats.spec.schema import ModelSpec
from dynspec.formats.spec.schema.space import MovieOptions, SpaceSpec
from dynspec.formats.spec.schema.tables import LimitOptions, TableOptions
from dynspec.formats.spec.source import Key, Source
from dynspec.problem import Expr, Model, Problem, SpecError, limits
from dynspec.problem.errors import listing, suggest
from dynspec.problem.expressions import ZERO, number, symbol
from dynspec.problem.fields import Movie, Space, laplacian

LAPLACE = {"laplace": Function("state", lambda count: count == 1, lambda x: symbol(laplacian(str(x)[:60])))}
_NOT_IN_SPACE = {
    ("model", "events"): "Use 'schedule' in an experiment, or 'piecewise' in an equation.",
    ("model", "sbml"): "Export it to dynspec, and add diffusion to its equations.",
    ("model", "python"): "Remove one of the two.",
    ("model", "command"): "Remove one of the two.",
    ("observables",): "A movie's 'channels' show states. Put other outputs under 'define'.",
}


def declare_space(source: Source) -> None:
    """After all names are declared, since those win."""
    if source.typed("model").get("space"):
        coordinates = {name: symbol(name) for name in "xy" if name not in source.kinds}
        source.scope = replace(source.scope_with(coordinates), functions=LAPLACE)


def refuse_misplaced(source: Source, spec: ModelSpec) -> None:
    if spec.space:
        _refuse_others(source, spec)
    if source.typed("model").get("space"):
        if not spec.space:  # its mistake is on record, and all that follows would only add to it
            source.mistakes.raise_if_any()
        return
    remedy = "Add 'space: {}' to the model."
    if spec.noise:
        advice = f"{remedy} For noise in well-mixed reactions, use 'dynamics: langevin'."
        source.mistakes.add("only fields have 'noise'", source.key_at("model", "noise"), advice)
    for index, data in enumerate(source.spec.data):
        if data.file.lower().endswith(SUFFIXES):
            source.mistakes.add("a movie needs a model in space", source.at("data", index, "file"), remedy)
            source.mistakes.raise_if_any()
        for key in data.model_fields_set & MovieOptions.model_fields.keys():
            source.mistakes.add(f"only a movie has '{key}'", source.key_at("data", index, key), "Remove it.")


def read_space(
    source: Source, spec: ModelSpec, model: Model, experiments: list[str]
) -> tuple[Model, list[Movie]]:
    given = spec.space or SpaceSpec()
    states = list(model.states or spec.odes)
    shape = tuple(given.shape or ())
    _check_size(source, shape, len(states))
    if given.mask and not shape:
        at, remedy = source.key_at("model", "space", "mask"), "Add 'shape', or give the mask to the movie."
        source.mistakes.add("a mask needs the space's shape", at, remedy)
    source.mistakes.raise_if_any()
    mask = read_mask(source, given.mask, shape, "model", "space", "mask") if given.mask else None
    movies = _movies(source, states, given, experiments, mask)
    if not shape and not source.spec.data:
        source.mistakes.add("the space has no shape", source.key_at("model", "space"), "Add 'shape: [500]'.")
    source.mistakes.raise_if_any()
    if not shape:
        shape, mask = movies[0].space.shape, movies[0].space.mask
        _check_size(source, shape, len(states))
    spacing = given.spacing or (movies[0].space.spacing if movies else 1.0)
    coordinates = tuple(name for name in "xy"[: len(shape)] if name not in source.kinds)
    space = Space(shape, spacing, given.boundary, mask, given.step, given.method, coordinates)
    shown = [each for each in movies if each.is_calibrated or model.incomplete]
    model = replace(model, states=model.states or _typical_values(states, shown), space=space)
    movies = [
        replace(m, space=replace(space, shape=m.space.shape, spacing=m.space.spacing, mask=m.space.mask))
        for m in movies
    ]
    return replace(model, noise=_noise(source, spec, states)), movies


def _refuse_others(source: Source, spec: ModelSpec) -> None:
    for (*section, key), remedy in _NOT_IN_SPACE.items():
        if key in source.typed(*section):
            source.mistakes.add(f"a model in space cannot have '{key}'", source.key_at(*section, key), remedy)
    if spec.dynamics != "ode":
        at = source.at("model", "dynamics")
        source.mistakes.add(
            f"a model in space cannot have '{spec.dynamics}' dynamics", at, "Give it 'noise'."
        )
    if source.spec.solver.engine == "amici":
        source.mistakes.add("AMICI cannot simulate fields", source.at("solver", "engine"), "Use 'jit'.")
    for name, experiment in source.spec.experiments.items():
        if experiment.equilibrate is not None:
            at, remedy = source.key_at("experiments", name, "equilibrate"), "Give it an earlier 'start'."
            source.mistakes.add("a model in space cannot equilibrate", at, remedy)


def _check_size(source: Source, shape: tuple[int, ...], species: int) -> None:
    if (
        math.prod(shape) > limits.GRID_CELLS
        or math.prod(shape) * species > limits.FIELD_VALUES
        or species > limits.FIELDS
    ):
        source.mistakes.add(
            f"{species} field(s) of {math.prod(shape):,} cells are too many: the limits are {limits.FIELDS} fields, "
            f"{limits.GRID_CELLS:,} cells and {limits.FIELD_VALUES:,} values",
            source.at("model", "space", "shape"),
            "Use a smaller 'shape', or a wider 'spacing'.",
        )


def _movies(
    source: Source, states: list[str], space: SpaceSpec, experiments: list[str], mask: Mask | None
) -> list[Movie]:
    movies: list[Movie] = []
    for index, data in enumerate(source.spec.data):
        for key in data.model_fields_set & {*TableOptions.model_fields, *LimitOptions.model_fields}:
            source.mistakes.add(f"only a table has '{key}'", source.key_at("data", index, key), "Remove it.")
        experiment = data.experiment or (experiments[0] if len(experiments) == 1 else "")
        if experiment not in experiments:
            remedy = suggest(experiment, experiments, f"Give it an 'experiment': {listing(experiments)}.")
            source.mistakes.add(
                "this movie names no known experiment", source.at("data", index, "experiment"), remedy
            )
        try:
            reader = MovieReader(source, index, states, space)
            movies.append(reader.movie(experiment, mask))
            if len(movies[-1].space.shape) != len(movies[0].space.shape):
                raise reader.refusal("some movies show lines, and others planes", "Check their 'axes'.")
        except SpecError as error:
            source.mistakes.absorb(error)
    return movies


def _typical_values(states: list[str], movies: list[Movie]) -> dict[str, Expr]:
    """For a spec without initial values: the median of the first frame of a state, or else 0."""
    values = dict.fromkeys(states, ZERO)
    for movie in movies[:1]:
        medians = np.median(movie.read(0, 1)[0][:, movie.space.inside], axis=1)
        values |= {
            name: number(float(f"{value:.4g}")) for name, value in zip(movie.channels, medians, strict=True)
        }
    return values


def _noise(source: Source, spec: ModelSpec, states: list[str]) -> dict[str, Expr]:
    for name in spec.noise.keys() - set(states):
        at, remedy = (
            source.key_at("model", "noise", name),
            suggest(name, states, "Declare it under 'states'."),
        )
        source.mistakes.add(f"'{name}' has noise, but is not a state", at, remedy)
    read = {
        n: source.formula(text, f"the noise of '{n}'", "model", "noise", n) for n, text in spec.noise.items()
    }
    return {name: read[name] for name in states if read.get(name, ZERO) != 0}


def check_formulas(source: Source, problem: Problem) -> None:
    """Only a rate of change may use a Laplacian, and only a field may differ from place to place."""
    model, space = problem.model, problem.model.space
    assert space is not None
    bends = {laplacian(state) for state in model.states}
    local = {*model.states, *space.coordinates}

    def check(formula: Expr, path: tuple[Key, ...], may_bend: bool = False, may_vary: bool = True) -> None:
        for name in sorted(model.inputs_of([formula])):
            if name.startswith("laplace(") and name not in bends:
                message, remedy = (
                    f"'{name}' is not the Laplacian of a state",
                    "Write it as in D * laplace(u).",
                )
            elif name in bends and not may_bend:
                message, remedy = f"only a rate of change can use '{name}'", "Remove it."
            elif name == "y" and name not in source.kinds and name not in local:
                message, remedy = "a line has no coordinate 'y'", "Use 'x', or declare 'y'."
            elif name in local and not may_vary:
                message, remedy = (
                    f"this must be the same everywhere, but uses '{name}'",
                    "Put it under 'define'.",
                )
            else:
                continue
            source.mistakes.add(message, source.at(*path), remedy)

    for state, start in model.states.items():
        check(model.rate_of_change(state), ("model", "odes", state), may_bend=True)
        check(start, ("model", "states", state))
        check(model.noise.get(state, ZERO), ("model", "noise", state))
    for name, formula in model.constants.items():
        check(formula, ("model", "constants", name), may_vary=False)
    for name, experiment in problem.experiments.items():
        for period in experiment.periods:
            for target, formula in period.changes.items():
                check(formula, ("experiments", name), may_vary=target in model.states)
