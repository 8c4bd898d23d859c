"""`load`, and the thin handle that it returns. Heavy libraries load only when a method needs them."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from dynspec.formats.document import Node
from dynspec.formats.loading import load_study
from dynspec.formats.permission import permitted
from dynspec.formats.spec.schema import SolverSpec
from dynspec.formats.study import Study
from dynspec.formats.validation import validate
from dynspec.garbage import seldom_collected
from dynspec.methods.shared.wording import counted
from dynspec.problem import Location, Problem
from dynspec.problem.errors import Mistakes, bad_input

if TYPE_CHECKING:
    import numpy
    import pandas
    import pypesto

    from dynspec.formats.export import Exported
    from dynspec.methods.forward.trajectories import Trajectories
    from dynspec.objective.objective import Objective
    from dynspec.runs.folder import Run
    from dynspec.runs.progress import Reporter


class LoadedProblem:
    """A checked problem. `symbolic` is the SymPy form of it."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.symbolic: Problem = study.problem

    def __repr__(self) -> str:
        return f"<dynspec problem '{self.symbolic.name}': {self.size}>"

    @property
    def size(self) -> str:
        problem = self.symbolic
        counts = {
            "state": len(problem.model.states),
            "experiment": len(problem.experiments),
            "estimated parameter": len(problem.estimated),
            "measurement": len(problem.measurements),
        }
        if self.study.awaits_cells:
            return f"{counts['state']:,} states, and counts that a run turns into measurements"
        if space := problem.model.space:
            counts |= {"grid cell": space.cells, "movie": len(problem.movies)}
            del counts["measurement"]
        return ", ".join(counted(count, noun) for noun, count in counts.items())

    def simulate(
        self,
        times: Sequence[float] | str,
        variables: Sequence[str] | None = None,
        parameters: Mapping[str, float] | None = None,
        experiment: str | None = None,
        *,
        trajectories: int | None = None,
        bands: bool = False,
        seed: int | None = None,
    ) -> "pandas.DataFrame":
        """A `time` column and one for each variable, which is a name or a formula.

        `times` may also be text such as "0:10:101".
        With several experiments and none chosen, all are simulated and an `experiment` column comes first.

        A stochastic model gives one trajectory, or `trajectories` numbered ones, or with `bands` their mean,
        sd and quantiles. Without a `seed`, each call gives the next ones that follow from the spec's.
        """
        chosen = None if experiment is None else [experiment]
        return self._trajectories.frame(
            times, variables, _stated(parameters), chosen, trajectories, bands, seed
        )

    def movie(
        self,
        times: Sequence[float] | str,
        variables: Sequence[str] | None = None,
        parameters: Mapping[str, float] | None = None,
        experiment: str | None = None,
        *,
        seed: int | None = None,
    ) -> "numpy.ndarray":
        """Of a model in space: an array whose axes are time, variable and space. It is NaN outside a mask."""
        return self._trajectories.movie(times, variables, _stated(parameters), experiment, seed)

    def objective(
        self, engine: str | None = None, hierarchical: bool | Literal["auto"] = False, **solver: Any
    ) -> "Objective":
        """The negative log-likelihood. `engine` and the other arguments override the spec's `solver`.

        With `hierarchical`, as in `fit`, scalings, offsets and noise sds are solved for at each point.
        """
        from dynspec.objective.hierarchical import choose_objective

        self._require_data()
        return choose_objective(self.solved_by(engine, **solver), hierarchical)[0]

    def evaluate(
        self, parameters: Mapping[str, float] | None = None, gradient: bool = False, engine: str | None = None
    ) -> dict[str, Any]:
        """`nllh`, `chi2`, `log_prior` and, if asked, `gradient`. Everything is in natural units."""
        from dynspec.methods.forward.evaluation import evaluate

        self._require_data()
        return evaluate(self.solved_by(engine), _stated(parameters), gradient)

    def to_pypesto(
        self, engine: str | None = None, priors: bool = True, jacobian: bool = False
    ) -> "pypesto.Problem":
        """A `pypesto.Problem` on the search scale. With `priors`, its objective counts them.

        pyPESTO's samplers need `jacobian`, or they draw from another posterior. Its optimisers must not have it.
        """
        from dynspec.methods.shared.pypesto_adapter import to_pypesto

        return to_pypesto(self.objective(engine), priors, jacobian=jacobian)

    def export(
        self,
        to: str,
        out: str | os.PathLike[str],
        *,
        experiment: str | None = None,
        parameters: Mapping[str, float] | None = None,
        overwrite: bool = False,
    ) -> "Exported":
        """Write it as petab, petab1, sbml, dynspec or latex. `parameters` replace nominal values."""
        from dynspec.formats.export import export

        self._require_data()
        problem, study = self.symbolic.with_values(_stated(parameters)), self.study
        tasks = None if study.tasks is None else [task.plain() for task in study.tasks]
        return export(
            problem, to, out, experiment=experiment, overwrite=overwrite, tasks=tasks, seed=study.seed
        )

    def solved_by(self, engine: str | None = None, **solver: Any) -> Problem:
        """The symbolic problem, with these in place of the spec's `solver` settings."""
        given, at = solver | ({"engine": engine} if engine else {}), Location("solver")
        mistakes = Mistakes()
        entries = {key: Node(None if value is None else str(value), at) for key, value in given.items()}
        checked = validate(SolverSpec, Node(entries, at), mistakes) if given else None
        mistakes.raise_if_any()
        changed = {key: getattr(checked, key) for key in given}
        return replace(self.symbolic, solver=replace(self.symbolic.solver, **changed))

    def _require_data(self) -> None:
        if self.study.awaits_cells:
            remedy = (
                "Run the spec, and name the table of cells that it writes under 'data', with 'cells: true'."
            )
            raise bad_input("the data are counts, which only a run turns into measurements", remedy=remedy)

    @cached_property
    def _trajectories(self) -> "Trajectories":
        from dynspec.methods.forward.trajectories import Trajectories

        return Trajectories(self.symbolic, self.study.seed)


@seldom_collected()
def _stated(parameters: Mapping[str, float] | None) -> dict[str, float]:
    """Within a Problem, NaN means "no value", for which a default would silently stand in."""
    values = {} if parameters is None else dict(parameters)
    for name, value in values.items():
        if isinstance(value, Real) and math.isnan(value):
            raise bad_input(f"the value of '{name}' is NaN", remedy="Give a number, or leave it out.")
    return values


def load(
    path: str | os.PathLike[str], overrides: Mapping[str, Any] | None = None, *, allow_code: bool = False
) -> LoadedProblem:
    """Read a spec, a PEtab problem, or an SBML or yaml2sbml file. Raises `SpecError` with every mistake.

    `overrides` are the command line's `--set`: dotted keys of the spec, and their new values.
    `allow_code` lets `simulate` run a simulator of your own. Loading never does.
    """
    study = load_study(Path(path), overrides or {})
    return LoadedProblem(permitted(study, allow_code) if allow_code else study)


@seldom_collected()
def run(
    path: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    seed: int | None = None,
    engine: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    resume: bool = False,
    overwrite: bool = False,
    allow_code: bool = False,
    reporter: "Reporter | None" = None,
) -> "Run":
    """Do a spec's tasks, as `dynspec run` does. Raises `SpecError` or `RunError`.

    `allow_code` lets a simulator of your own (`model.python`, `model.command`) run.
    """
    from dynspec.runs.progress import Reporter
    from dynspec.runs.runner import run_study
    from dynspec.runs.settings import Settings
    from dynspec.runs.tasks import load_to_run

    settings = Settings(out, overrides or {}, seed, engine, workers, scheduler, resume, overwrite)
    study, tasks = load_to_run(path, overrides, allow_code)
    return run_study(study, tasks, settings, reporter or Reporter())


def pypesto_optimizer(max_iterations: int = 1000) -> "pypesto.optimize.Optimizer":
    """The compiled trust-region method of `fit`, for a problem from `to_pypesto`."""
    from dynspec.methods.fit.optimisers import TrustRegionOptimizer

    return TrustRegionOptimizer(max_iterations)


def open(path: str | os.PathLike[str]) -> "Run":
    """Read a run folder, complete or not, or an archive of one."""
    from dynspec.runs.folder import open_stored

    return open_stored(Path(path))
