"""The `simulate` task."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from dynspec.engines.choice import simulation_choices
from dynspec.formats.variables import default_variables
from dynspec.methods.base import Context, Outcome, Plot
from dynspec.methods.forward.paths import clipping_doubt
from dynspec.methods.shared.drawing import MOST_PANELS
from dynspec.methods.shared.grids import grid_values
from dynspec.methods.simulate.ensembles import ensemble
from dynspec.methods.simulate.figures import draw_ensemble, draw_trajectories
from dynspec.methods.simulate.options import SimulateOptions, trajectory_count
from dynspec.methods.simulate.result import SimulateResult
from dynspec.methods.simulate.scans import default_end, trajectories
from dynspec.methods.simulate.synthetic import synthetic_data
from dynspec.problem.errors import listing


def run(options: SimulateOptions, context: Context) -> Outcome:
    problem = options.extended(context.problem)
    context = replace(context, problem=problem)
    if problem.model.space:
        from dynspec.methods.simulate import movies

        return movies.run(options, context)
    if problem.model.network:
        from dynspec.methods.network import simulation

        return simulation.run(options, context)
    count = trajectory_count(options, problem)
    variables = options.variables or default_variables(problem)
    experiments = list(dict.fromkeys(options.experiments or problem.experiments))
    sets = math.prod(len(grid_values(grid)) for grid in options.scan.values())
    keys = len(options.scan) + (len(experiments) > 1)
    tables, doubts = {}, []
    if problem.model.is_random:
        found = ensemble(problem, options, count, context.executor)
        tables = {"bands": found.bands} if count > 1 else {}
        table = found.trajectories
        doubts += [clipping_doubt(found.clipped, count * sets * len(experiments))] if found.clipped else []
    else:
        table = trajectories(problem, options)
    tables["trajectories"] = table
    answer = [
        f"Simulated {f'{count:,} trajectories of ' * (count > 1)}{listing(variables, 6)}"
        + (f" in {len(experiments)} experiments" if len(experiments) > 1 else "")
        + (f", for {sets:,} settings of {listing(options.scan)}" if options.scan else "")
        + (", with the fitted parameters." if "fit" in context.earlier else ".")
    ]
    finite = np.isfinite(table.iloc[:, table.shape[1] - len(variables) :].to_numpy(float)).all(axis=0)
    if undefined := [name for name, fine in zip(variables, finite, strict=True) if not fine]:
        doubts.append(f"Some values of {listing(undefined)} are infinite or undefined.")
    if options.synthetic:
        tables["synthetic_data"], gaps = synthetic_data(problem, options, context.executor)
        answer.append(f"Drew {len(tables['synthetic_data']):,} synthetic measurements.")
        doubts += gaps
    result = SimulateResult(
        variables=variables,
        experiments=experiments,
        parameter_sets=sets,
        trajectories=count,
        synthetic_measurements=len(tables.get("synthetic_data", ())),
    )
    choices = {name: str(choice) for name, choice in simulation_choices(problem).items()}
    if count > 1 and options.trajectories is None:
        choices["trajectories"] = f"{count:,} (from 100 to 1,000, by the size of their table)"
    if options.times is None:
        choices["times"] = "up to {:g} ({})".format(*default_end(problem, options.variables))
    caption = "The simulated variables" + (
        f": the first {MOST_PANELS}." if len(variables) > MOST_PANELS else "."
    )
    if count > 1:
        caption += " Over time or a scan, the line is the median, and the bands hold 50% and 90% of the trajectories."
        plot = Plot(caption, partial(draw_ensemble, table, len(options.scan), keys, count))
    else:
        single = table.drop(columns=table.columns[keys]) if problem.model.is_random else table
        plot = Plot(caption, partial(draw_trajectories, single, len(options.scan), keys))
    return Outcome(result.model_dump(), answer, doubts, tables, {"trajectories": plot}, choices)
