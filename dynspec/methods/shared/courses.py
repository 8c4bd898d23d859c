"""Which experiments, times and variables a task is asked for: the options of both `simulate` and `predict`."""

import math
from typing import Annotated

from pydantic import Field

from dynspec.formats.document import Node
from dynspec.formats.origin import Origin
from dynspec.formats.spec.further_experiments import FurtherExperiment, with_experiments
from dynspec.methods.base import Flaws
from dynspec.methods.shared.flaws import raised
from dynspec.methods.shared.grids import Grid, grid_values
from dynspec.methods.shared.options import OR_LISTED, Options
from dynspec.problem import Problem, SpecError
from dynspec.problem.model import NO_STEADY_STATE


class CourseOptions(Options):
    times: Grid | None = None
    """A list, or first:last:count such as "0:10:101"; inf is steady state. By default, the data's span."""
    experiments: Annotated[dict[str, FurtherExperiment | None], OR_LISTED] | None = Field(None, min_length=1)
    """The names of the spec's experiments; or name: the settings of a new one. By default, all of the spec's."""

    @property
    def new_experiments(self) -> dict[str, FurtherExperiment]:
        return {name: each for name, each in (self.experiments or {}).items() if each is not None}

    def extended(self, problem: Problem) -> Problem:
        """With the new experiments. Raises `SpecError`."""
        return with_experiments(problem, self.new_experiments)


def prepare(options: CourseOptions, node: Node, origin: Origin) -> None:
    """Reads the new experiments while their mistakes can be shown in their place."""
    try:
        if not origin.problem.model.incomplete:
            with_experiments(origin.problem, options.new_experiments, node)
    except SpecError as error:
        origin.mistakes.absorb(error)


def flaws(options: CourseOptions, problem: Problem) -> Flaws:
    for name in options.experiments or ():
        if name not in options.new_experiments:
            yield from raised(("experiments", name), problem.require_experiment, name)
    if options.times is None:
        return
    times = grid_values(options.times)
    if problem.model.dynamics != "ode" and times.max() == math.inf:
        yield ("times",), f"a time is inf, but {NO_STEADY_STATE[0]}", NO_STEADY_STATE[1]
    try:
        experiments = options.extended(problem).experiments
    except SpecError:  # `prepare` has reported it
        return
    chosen = [name for name in options.experiments or experiments if name in experiments]
    starts = {name: experiments[name].start for name in chosen}
    if (latest := max(starts.values(), default=-math.inf)) > times.min():
        name = max(starts, key=starts.__getitem__)
        message = f"time {times.min():g} is before experiment '{name}' starts, at {latest:g}"
        yield ("times",), message, f"Ask for times from {latest:g} on, or leave out 'times'."
