"""dynspec simulate"""

import argparse
import sys
from typing import Any

from dynspec.cli import DONE
from dynspec.cli.arguments import add_allow_code, add_engine, add_spec, add_values, whole_number


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_spec(parser)
    parser.add_argument(
        "--times",
        help="first:last:count such as 0:10:101, or a list such as 0,1,5,inf; by default the data's span",
    )
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "NAME"}
    parser.add_argument("--variables", **several, help="names or formulas; by default states and observables")
    parser.add_argument("--experiments", "--experiment", **several, help="by default, all")
    ensemble = parser.add_argument_group("for a stochastic model")
    ensemble.add_argument("--trajectories", type=whole_number(1), metavar="N", help="how many, each numbered")
    ensemble.add_argument(
        "--bands", action="store_true", help="their mean, sd and quantiles instead; by default of 1,000"
    )
    ensemble.add_argument("--seed", type=whole_number(0), metavar="N", help="in place of the spec's seed")
    add_values(parser)
    add_engine(parser)
    add_allow_code(parser)


def main(arguments: argparse.Namespace) -> int:
    from dynspec.api import load
    from dynspec.formats.values import read_values
    from dynspec.methods.forward.trajectories import Trajectories
    from dynspec.methods.simulate.scans import joined, settings_of
    from dynspec.runs.tables import table_csv

    loaded = load(arguments.spec, dict(arguments.overrides), allow_code=arguments.allow_code)
    problem = loaded.solved_by(arguments.engine)
    problem = problem.with_values(read_values(arguments.at, problem) if arguments.at else {})
    options = _options(arguments, problem)
    solver = Trajectories(problem, loaded.study.seed if arguments.seed is None else arguments.seed)
    settings, ensemble = settings_of(problem, options), (arguments.trajectories, arguments.bands)
    frames = [
        solver.frame(each.times, options.variables, {}, each.experiments, *ensemble) for each in settings
    ]
    _, content = table_csv(joined(settings, frames), "")
    sys.stdout.writelines(f"{line}\n" for line in content.decode("utf-8-sig").split("\r\n")[:-1])
    return DONE


def _options(arguments: argparse.Namespace, problem: Any) -> Any:
    """The flags, checked as the options of a `simulate` task."""
    from dynspec.methods.shared.grids import GRID_FORMS, grid_values
    from dynspec.methods.simulate.options import SimulateOptions, flaws
    from dynspec.problem.errors import Location, Mistakes

    mistakes, times = Mistakes(), arguments.times
    try:
        grid_values("0" if times is None else times)
    except ValueError as error:
        mistakes.add(str(error), Location("--times"), f"Give {GRID_FORMS}.")
        times = None
    options = SimulateOptions(
        times=times,
        variables=_items(arguments.variables),
        experiments=arguments.experiments,
        trajectories=arguments.trajectories or (1 if problem.model.is_random else None),
    )
    for keys, message, remedy in flaws(options, problem):
        mistakes.add(message, Location(f"--{keys[0]}") if keys else None, remedy)
    mistakes.raise_if_any()
    return options


def _items(words: list[str] | None) -> list[str] | None:
    """`S,I` is two variables, as is `S I`; the comma of `max(S, I)` separates nothing."""
    items, depth = [""], 0
    for letter in ",".join(words or ()):
        depth += (letter == "(") - (letter == ")")
        items[-1:] = [items[-1], ""] if letter == "," and depth == 0 else [items[-1] + letter]
    return [item.strip() for item in items if item.strip()] or None
