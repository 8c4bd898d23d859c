"""From a checked spec to a Problem, with every mistake on the way collected."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from dynspec.formats.spec import dynamics, external, network, observables, space
from dynspec.formats.spec.data.snapshots import read_snapshots
from dynspec.formats.spec.data.tables import Series, first_values, read_data
from dynspec.formats.spec.experiments import Changes, ExperimentReader
from dynspec.formats.spec.inputs import Input, read_input
from dynspec.formats.spec.parameters import read_parameter
from dynspec.formats.spec.schema import ExperimentSpec, ModelSpec
from dynspec.formats.spec.source import Source
from dynspec.formats.spec.stochastic import with_dynamics
from dynspec.formats.spec.troughs import check_sides
from dynspec.problem import (
    DEFAULT_EXPERIMENT,
    Expr,
    Model,
    Parameter,
    Problem,
    SolverOptions,
    SpecError,
    limits,
)
from dynspec.problem.errors import bad_input, listing, suggest
from dynspec.problem.expressions import ZERO, names_in, symbol
from dynspec.problem.initial import from_first_times
from dynspec.problem.ordering import in_dependency_order
from dynspec.problem.rewriting import names_used, with_declared_values

_OWN_MODEL = (
    "states",
    "odes",
    "reactions",
    "define",
    "constants",
    "functions",
    "inputs",
    "events",
    "network",
)


def read_problem(source: Source, name: str, whole: Problem | None) -> Problem | None:
    """`whole` is a problem from another format, which the spec only adjusts. None: there were mistakes."""
    spec = source.spec
    problem = _adjusted(source, whole) if whole else _Reader(source, name).problem() if spec.model else None
    if problem is None and not getattr(source.tree.child("model"), "value", None):
        source.mistakes.add(
            "the spec has no 'model'", source.key_at(), "Add 'model', or 'petab' with a PEtab problem."
        )
    return problem and replace(
        problem, name=spec.name or problem.name, solver=SolverOptions(**dict(spec.solver))
    )


def _refuse_beside(source: Source, key: str, others: tuple[str, ...], *path: str) -> None:
    for other in source.typed(*path).keys() & set(others):
        source.mistakes.add(
            f"'{other}' cannot be combined with {key}", source.key_at(*path, other), "Remove one of the two."
        )


def _adjusted(source: Source, problem: Problem) -> Problem:
    _refuse_beside(
        source, "a whole problem from another file", ("model", "observables", "experiments", "data", "time")
    )
    parameters = dict(problem.parameters)
    for name, spec in source.spec.parameters.items():
        read = read_parameter(source, name, spec, parameters.get(name))
        if name not in parameters or spec.per or not isinstance(read, Parameter):
            message, remedy = _why_unchangeable(name, problem)
            source.mistakes.add(message, source.key_at("parameters", name), remedy)
        else:
            parameters[name] = read
    return replace(problem, parameters=parameters)


def _why_unchangeable(name: str, problem: Problem) -> tuple[str, str]:
    model = problem.model
    if name in problem.parameters:
        return f"'{name}' cannot take a formula or 'per' here", "Give it a value, bounds or a prior."
    formula = {**model.states, **model.constants, **model.definitions}.get(name, ZERO)
    if sources := sorted(model.inputs_of([formula]) & problem.parameters.keys()):
        return f"'{name}' is not a parameter: the model computes it", f"Change {listing(sources)} instead."
    remedy = suggest(name, problem.parameters, f"Use one of: {listing(problem.parameters)}.")
    return f"'{name}' is not a parameter of this problem", remedy


def _check_overrides(source: Source, problem: Problem) -> None:
    """A misspelt name in `--set` would otherwise add something that has no effect."""
    for section in ("parameters", "experiments"):
        typed = source.typed(section)
        added = {name for name, node in typed.items() if node.named_at.file.startswith("--set")}
        if not added or source.mistakes or (section == "experiments" and not len(problem.measurements)):
            continue
        used = names_used(problem) if section == "parameters" else set(problem.measurements.experiment)
        for name in sorted(added - used):
            remedy = suggest(name, used & {*typed, *problem.parameters}, "Add it to the spec itself.")
            source.mistakes.add(f"nothing uses '{name}'", typed[name].named_at, remedy)


class _Reader:
    def __init__(self, source: Source, name: str) -> None:
        self.source, self.name = source, name
        self.spec: ModelSpec = source.spec.model or ModelSpec()
        self.parameters: dict[str, Parameter] = {}
        self.per_experiment: dict[str, Parameter] = {}
        self.guesses: dict[tuple[str, str], Parameter] = {}  # by (parameter, experiment)
        self.translate: Callable[[Changes, bool], Changes] = lambda changes, _: changes

    def problem(self) -> Problem:
        source = self.source
        space.refuse_misplaced(source, self.spec)
        model = self._parameters(
            self._model() if self.spec.sbml is None else self._sbml_model(self.spec.sbml)
        )
        if kind := external.kind_of(source):
            model = external.with_simulator(source, kind, model)
        observable = source.typed("observables") or [
            n for n, kind in source.kinds.items() if kind in ("state", "definition")
        ]
        per_row = {name for each in source.spec.observables.values() for name in each.per_row}
        data = [] if self.spec.space or model.network else read_data(source, observable, per_row)
        in_data = dict.fromkeys(name for series in data for name in series.experiment if name)
        if self.spec.space:
            in_data = dict.fromkeys(each.experiment for each in source.spec.data if each.experiment)
        if cells := model.network and read_snapshots(source):
            in_data = dict.fromkeys(cells.experiments)
        names = list(source.typed("experiments") or in_data or [DEFAULT_EXPERIMENT])
        data = observables.assign_experiments(source, data, names)
        model, movies = space.read_space(source, self.spec, model, names) if self.spec.space else (model, [])
        inputs = {name: read_input(source, name, spec, names) for name, spec in self.spec.inputs.items()}
        model = self._ordered(self._completed(model, inputs, data))
        self._check_copies(len(names))
        observed, sds = observables.read_observables(source, data)
        reader = ExperimentReader(source, model, list(inputs.values()), self.translate)
        experiments = {}
        copies: dict[str, Parameter] = {}
        for name in names:
            spec = source.spec.experiments.get(name, ExperimentSpec())
            own = {each: symbol(self._copy_name(each, name)) for each in self.per_experiment}
            experiments[name] = reader.read(
                name, spec, self.spec.start if spec.start is None else spec.start, own
            )
            used = (
                names_in(*(value for p in experiments[name].periods for value in p.changes.values()))
                if own
                else ()
            )
            copies |= {
                copy.name: self.guesses.get((each, name), self.per_experiment[each])
                for each, copy in own.items()
                if copy.name in used and copy.name not in self.parameters
            }
        measurements = observables.measurements(source, data, observed, experiments)
        problem = Problem(
            self.name, model, self.parameters | copies | sds, observed, experiments, measurements
        )
        if not source.mistakes:
            source.check_extents(model.definitions)
        check_sides(source, problem, reader.doses)
        if model.space:
            problem = replace(problem, movies=tuple(movies))
            space.check_formulas(source, problem)
        if model.network:
            problem = network.with_network(source, problem, cells or None)
        _check_overrides(source, problem)
        if model.incomplete and not (model.space or source.mistakes):
            problem = from_first_times(problem)
        problem = with_dynamics(source, problem, self.spec.dynamics)
        if model.external:
            external.check_use(source, problem)
        current = {name: source.fresh_name(f"{name}_now", "constant") for name in reader.declared}
        return (
            with_declared_values(problem, current, reader.declared)
            if current and not source.mistakes
            else problem
        )

    def _check_copies(self, experiments: int) -> None:
        if experiments * len(self.per_experiment) > limits.PARAMETER_COPIES:
            message = f"the experiments would have over {limits.PARAMETER_COPIES:,} parameters of their own"
            raise bad_input(message, self.source.key_at("parameters"), "Let them share more parameters.")

    def _copy_name(self, parameter: str, experiment: str) -> str:
        """A parameter that is declared under the copy's name takes its place."""
        name = f"{parameter}_{experiment}"
        return name if name in self.parameters else self.source.fresh_name(name, "parameter")

    def _model(self) -> Model:
        source = self.source
        dynamics.declare_model(source)
        if simulator := external.kind_of(source):
            external.declare_outputs(source, simulator)
        for name, node in source.typed("parameters").items():
            source.declare(name, "parameter", node.named_at)
        nodes = network.declare_network(source)
        if "state" not in source.kinds.values() and not (
            simulator or nodes or source.typed("model", "define")
        ):
            source.mistakes.add(
                "the model has no states", source.key_at("model"), "Add 'states', with initial values."
            )
        space.declare_space(source)
        dynamics.read_functions(source, self.spec)
        return replace(dynamics.read_model(source, self.spec), network=nodes)

    def _sbml_model(self, file: str) -> Model:
        from dynspec.formats.sbml.reader import read_sbml

        source = self.source
        _refuse_beside(source, "'sbml'", _OWN_MODEL, "model")
        sbml = read_sbml(
            source.files,
            source.path(file, "model", "sbml"),
            source.at("model", "sbml"),
            in_amounts=self.spec.dynamics != "ode",
        )
        sbml.require_values(given=source.spec.parameters)
        model, self.parameters = sbml.model, dict(sbml.parameters)
        self.translate = sbml.changes
        groups = {
            "state": model.states,
            "definition": model.definitions,
            "constant": model.constants,
            "parameter": self.parameters,
        }
        source.kinds.update({name: kind for kind, names in groups.items() for name in names})
        source.scope = source.scope_with(dict(sbml.scope_values))
        for name, node in source.typed("parameters").items():
            if source.kinds.get(name) not in ("parameter", "constant"):
                source.declare(name, "parameter", node.named_at)
        return replace(
            model, constants={n: f for n, f in model.constants.items() if n not in source.spec.parameters}
        )

    def _parameters(self, model: Model) -> Model:
        formulas: dict[str, Expr] = {}
        for name, spec in self.source.spec.parameters.items():
            read = read_parameter(self.source, name, spec, self.parameters.pop(name, None))
            if not isinstance(read, Parameter):
                formulas[name], self.source.kinds[name] = read, "definition"
            else:
                (self.per_experiment if spec.per else self.parameters)[name] = read
        return replace(model, definitions={**model.definitions, **formulas})

    def _completed(self, model: Model, inputs: Mapping[str, Input], data: list[Series]) -> Model:
        """Add the inputs, and estimate the initial values if the spec gives none."""
        source, states = self.source, dict(model.states)
        for name in (
            () if source.typed("model", "states") or self.spec.sbml or model.space else self.spec.odes
        ):
            if "data" not in source.tree.entries:
                at = source.key_at("model", "odes", name)
                source.mistakes.add(
                    f"'{name}' has no initial value", at, "Add 'states', or data to estimate it from."
                )
            initial = source.fresh_name(f"{name}_0", "parameter")
            states[name], self.per_experiment[initial] = symbol(initial), Parameter(1.0, estimated=True)
            for experiment, value in first_values(data, name).items():
                self.guesses[initial, experiment] = Parameter(value, estimated=True)
        set_by_experiments = [
            *self.per_experiment,
            *(name for each in inputs.values() for name in each.constants),
        ]
        return replace(
            model,
            states=states,
            constants={**model.constants, **dict.fromkeys(set_by_experiments, ZERO)},
            definitions={**model.definitions, **{name: each.definition for name, each in inputs.items()}},
        )

    def _ordered(self, model: Model) -> Model:
        """Put the definitions in order. At the start, initial values and constants must not be circular either."""
        source = self.source
        try:
            definitions = in_dependency_order(model.definitions, source.declared_at)
            in_dependency_order({**definitions, **model.constants, **model.states}, source.declared_at)
        except SpecError as error:
            source.mistakes.absorb(error)
            return model
        return replace(model, definitions=definitions)
