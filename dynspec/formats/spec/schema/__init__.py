"""The shape of a spec. The docstrings here are what an editor shows."""

# ruff: noqa: RUF012  (pydantic copies each default)

from typing import Annotated, Any, Literal

from pydantic import Field, WithJsonSchema, model_validator

from dynspec.formats.sections import (
    OR_EMPTY,
    SCALAR,
    Bound,
    Formula,
    Formulas,
    Number,
    Positive,
    Section,
    or_just,
    or_one,
    shorthand,
)
from dynspec.formats.spec.schema.cells import CellsSpec
from dynspec.formats.spec.schema.external import CommandSpec, PythonSpec
from dynspec.formats.spec.schema.network import Interventions, NetworkSpec
from dynspec.formats.spec.schema.space import MovieOptions, SpaceSpec
from dynspec.formats.spec.schema.tables import LimitOptions, TableOptions, TimeSpec
from dynspec.formats.spec.schema.traces import TracesSpec

FORMAT_VERSION = 1
_OR_TRUE = shorthand(
    lambda v: {"true": {}, "false": None}.get(v.lower(), v) if isinstance(v, str) else v or {},
    {"type": "boolean"},
)


class ReactionSpec(Section):
    equation: str
    """As in `A + 2 B -> C`, or with `<->`. A side may be empty."""
    rate: Formula | None = None
    """The whole flux; for `<->`, the net flux."""
    mass_action: Annotated[list[Formula], or_one(SCALAR)] | None = None
    """The rate constant, or [forward, backward] for `<->`. It multiplies the product of the reactants."""

    @model_validator(mode="after")
    def _has_one_law(self) -> "ReactionSpec":
        if (self.rate is None) == (self.mass_action is None):
            raise ValueError("a reaction needs one rate law. Give either 'rate' or 'mass_action'.")
        return self


class FunctionSpec(Section):
    arguments: list[str] = []
    """The arguments' names, unless the key gives them, as in `hill(x, K)`."""
    formula: Formula
    """May use the arguments, the model's names, and functions above this one."""


class InputSpec(TableOptions):
    file: str
    """A table with `time`, the values, and optionally `experiment`."""
    column: str | None = None
    """The column of values. By default, the one named like the input."""
    interpolation: Literal["linear", "step"] = "linear"
    """`step` holds each value until the next. Outside the table, the nearest value holds."""


class EventSpec(Section):
    when: Formula
    """A condition. The event fires each time that it turns true."""
    set: Formulas = {}
    """State: new value. All are computed first, and then assigned."""
    delay: Formula | None = None
    """The time from the condition turning true to the assignments."""
    priority: Formula | None = None
    """Of events that are due together, the highest fires first."""
    at_start: bool = True
    """Whether it fires if the condition holds from the start."""
    persistent: bool = True
    """If false, it is cancelled when the condition turns false before it has fired."""
    values_from: Literal["trigger", "firing"] = "trigger"
    """When the new values are computed."""
    factors: Formulas = {}
    """State: a factor on its new value that is always computed on firing, such as a volume."""


class ModelSpec(Section):
    states: Formulas = {}
    """Name: initial value, a formula of parameters."""
    odes: Formulas = {}
    """State: its rate of change, to which the reactions add."""
    reactions: Annotated[dict[str, ReactionSpec], OR_EMPTY] = {}
    """Named reactions."""
    define: Formulas = {}
    """Name: a formula that holds at all times."""
    constants: Formulas = {}
    """Name: a formula that is computed once, when an experiment starts."""
    functions: Annotated[dict[str, Annotated[FunctionSpec, or_just("formula")]], OR_EMPTY] = {}
    """As in `hill(x, K, n): x^n / (K^n + x^n)`."""
    inputs: Annotated[dict[str, Annotated[InputSpec, or_just("file")]], OR_EMPTY] = {}
    """Name: a function of time, interpolated from a table."""
    events: Annotated[dict[str, EventSpec], OR_EMPTY] = {}
    """Named changes of states, which happen when a condition turns true."""
    sbml: str | None = None
    """An SBML file, in place of the keys above."""
    network: NetworkSpec | None = None
    """A signalling network at steady state, in place of equations: each node, and what regulates it."""
    python: PythonSpec | None = None
    """A simulator of your own in place of equations: a Python function."""
    command: CommandSpec | None = None
    """A simulator of your own in place of equations: an outside program."""
    dynamics: Literal["ode", "jump", "langevin"] = "ode"
    """`jump` fires the reactions one by one, at random; `langevin` approximates that for large counts."""
    space: Annotated[SpaceSpec | None, OR_EMPTY] = None
    """A line or a plane, on which the states are fields."""
    noise: Formulas = {}
    """Of a model in space. State: the amplitude of the white noise that drives it."""
    start: Number = 0.0
    """The time at which the initial values hold."""


class ParameterSpec(Section):
    value: Formula | None = None
    """A number: the fixed value, or where a search first starts. Alone, it may be a formula."""
    bounds: tuple[Bound, Bound] | None = None
    """[lower, upper], in natural units. The parameter is then estimated."""
    prior: str | None = None
    """As in `lognormal(0, 1)`, in natural units; the bounds truncate it. The parameter is then estimated."""
    prior_of: Literal["linear", "log", "log10"] = "linear"
    """Makes the priors densities of the parameter's logarithm, as PEtab v1's `parameterScale` priors are."""
    start_prior: str | None = None
    """Where searches start, if not from the prior."""
    scale: Literal["linear", "log", "log10"] | None = None
    """Only steers the search. By default `log10` for a parameter that must be positive."""
    per: Literal["experiment"] | None = None
    """Gives each experiment a copy of its own, named `<parameter>_<experiment>`."""
    estimate: bool | None = None
    """Overrides the rule that bounds or a prior mean: estimated."""


class ObservableSpec(Section):
    formula: Formula
    """What is measured."""
    noise: str | None = None
    """As in `normal(0.1 * y)`, where y is this observable. By default normal, with a given or estimated sd."""
    per_row: list[str] = []
    """Names in the two formulas whose values, numbers or formulas, stand in data columns of those names."""


class ChangeSpec(Section):
    at: Annotated[list[Number], or_one(SCALAR)]
    """A time, or a list of times."""
    set: Formulas = {}
    """State or parameter: its new value."""
    add: Formulas = {}
    """State or parameter: what is added to it, such as a dose."""
    every: Positive | None = None
    """Repeats the change at this interval, `count` times in all or `until` a time."""
    count: Annotated[int, Field(ge=1)] | None = None
    """How many times the change is made."""
    until: Number | None = None
    """The last time at which it may be made."""
    duration: Positive | None = None
    """After this long, the change of parameters is undone: a pulse or an infusion."""
    measured: Literal["before", "after"] | None = None
    """Which value is seen at this very time: `before` for troughs. By default `after`; a sampled bolus must say."""

    @model_validator(mode="after")
    def _is_complete(self) -> "ChangeSpec":
        if (self.every is not None) != (self.count is not None) + (self.until is not None):
            raise ValueError(
                "a repetition needs an interval and one end. Give 'every' with 'count' or 'until'."
            )
        if not self.set and not self.add:
            raise ValueError("this changes nothing. Give 'set' or 'add'.")
        return self


class ExperimentSpec(Interventions):
    set: Formulas = {}
    """Parameters and initial values for this experiment."""
    equilibrate: Annotated[dict[str, Formula] | None, _OR_TRUE] = None
    """Settings under which to reach steady state first; `true` for none. They end when the experiment starts."""
    schedule: list[ChangeSpec] = []
    """Timed changes and doses."""
    start: Number | None = None
    """When this experiment starts, if not at `model.start`."""


class DataSpec(MovieOptions, LimitOptions, TableOptions):
    file: str
    """CSV, TSV, a workbook or Parquet, gzipped or not; an AnnData or FCS file of cells; or a TIFF or .npy movie."""
    experiment: str | None = None
    """The experiment of rows that name none."""
    compensate: bool = True
    """Of an FCS file: whether to undo the spillover between channels that it records."""
    cells: Annotated[CellsSpec | None, _OR_TRUE] = None
    """For a file of single cells: how they become proportions. `true` for the defaults."""
    traces: Annotated[TracesSpec | None, _OR_TRUE] = None
    """For time courses of single cells: their layout and preparation. `true` for one column per cell."""


class SolverSpec(Section):
    engine: Literal["auto", "jit", "amici"] = "auto"
    """What solves the equations."""
    method: Literal["auto", "stiff", "nonstiff"] = "auto"
    """The JIT engine's integration method."""
    gradient: Literal["auto", "forward", "adjoint"] = "auto"
    """How the gradient is computed."""
    rtol: Annotated[float, Field(ge=1e-14, le=0.1), WithJsonSchema(SCALAR)] | None = None
    """The relative error allowed in one step."""
    atol: Positive | None = None
    """The absolute error allowed in one step. By default it follows each state's own scale."""
    max_steps: Annotated[int, Field(ge=1, le=10**15)] | None = None
    """The most steps between two changes of an experiment."""
    threads: Annotated[int, Field(ge=1, le=1024)] = 1
    """How many threads one evaluation spreads its experiments over."""


_Data = Annotated[DataSpec, or_just("file")]


class Spec(Section):
    """A model, its data, and what to find out."""

    dynspec: Annotated[int, Field(ge=1, le=FORMAT_VERSION)] = FORMAT_VERSION
    """The version of the format."""
    name: str | None = None
    """By default, the file's name."""
    description: str | None = None
    """Free text."""
    extends: str | None = None
    """Another spec, which this one overrides key by key. `null` removes a key."""
    model: ModelSpec | None = None
    """The dynamics."""
    petab: str | None = None
    """A PEtab problem, in place of model, observables, experiments and data."""
    parameters: Annotated[dict[str, Annotated[ParameterSpec, or_just("value")]], OR_EMPTY] = {}
    """Name: a number, which is fixed, or bounds or a prior, to be estimated."""
    observables: Annotated[dict[str, Annotated[ObservableSpec, or_just("formula")]], OR_EMPTY] = {}
    """What is measured. With none, data columns named like states observe them."""
    experiments: Annotated[dict[str, Annotated[ExperimentSpec, OR_EMPTY]], OR_EMPTY] = {}
    """Named conditions under which the model is run."""
    data: Annotated[list[_Data], or_one({"type": ["string", "object"]})] = []
    """One table of measurements, or a list of them."""
    time: Annotated[TimeSpec | None, or_just("unit")] = None
    """The model's unit of time, and how dates and clock times in the tables are counted."""
    tasks: list[Any] | None = None
    """What to find out, in order."""
    seed: Annotated[int, Field(ge=0)] = 0
    """All random numbers follow from it."""
    solver: Annotated[SolverSpec, OR_EMPTY] = Field(default_factory=SolverSpec.model_construct)
    """Engine and tolerances."""
