"""dynspec check"""

import argparse

from dynspec.cli import DONE, FAILED, printable
from dynspec.cli.arguments import add_engine, add_spec, add_values


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_spec(parser)
    add_values(parser)
    parser.add_argument(
        "--times", help="check the trajectories at these times, such as 0:10:101, and not the fit"
    )
    add_engine(parser)


def main(arguments: argparse.Namespace) -> int:
    from dynspec.api import load
    from dynspec.formats.values import read_values
    from dynspec.methods.check.checks import check_likelihood, check_trajectories
    from dynspec.methods.shared.grids import GRID_FORMS, grid_values
    from dynspec.problem.errors import Location, bad_input

    problem = load(arguments.spec, dict(arguments.overrides)).solved_by(arguments.engine)
    values = read_values(arguments.at, problem) if arguments.at else None
    if arguments.times is not None:
        try:
            times = grid_values(arguments.times)
        except ValueError as error:
            raise bad_input(str(error), Location("--times"), f"Give {GRID_FORMS}.") from None
        findings = check_trajectories(problem.with_values(values or {}), times)
    elif len(problem.measurements):
        findings = check_likelihood(problem, values)
    else:
        remedy = "Check its trajectories instead, with --times 0:10:101 or the like."
        raise bad_input(f"'{problem.name}' has no data, and so no likelihood", remedy=remedy)
    status = DONE
    for finding in findings:
        print(printable(str(finding)), flush=True)
        status = FAILED if finding.verdict == "FAILED" else status
    return status
