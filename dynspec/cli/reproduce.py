"""dynspec reproduce"""

import argparse
from pathlib import Path

from dynspec.cli import DONE, FAILED
from dynspec.cli.arguments import add_allow_code, add_workers

_MOST_LISTED = 40


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("archive", metavar="ARCHIVE", type=Path, help="from `dynspec pack`; or a run folder")
    parser.add_argument("--out", metavar="DIR", type=Path, help="by default, a new folder under runs/")
    parser.add_argument("--tolerance", type=float, default=1e-6, help="relative; by default %(default)g")
    add_workers(parser)
    parser.add_argument("--resume", action="store_true", help="go on with the reproduction in --out")
    add_allow_code(parser)


def main(arguments: argparse.Namespace) -> int:
    from dynspec.cli.display import Display
    from dynspec.runs.reproduction import reproduce

    display = Display()
    names = ("out", "tolerance", "workers", "scheduler", "resume", "allow_code")
    options = {name: getattr(arguments, name) for name in names}
    found = reproduce(arguments.archive, reporter=display, **options)
    display.say(f"Results: {found.run.path}")
    if not found.differences:
        how = "is identical" if found.identical else f"agrees to within {arguments.tolerance:g}"
        display.say(f"Reproduced: the hashes match, and every number {how}.", "bold")
        return DONE
    display.say(
        f"Not reproduced: the hashes match, but results differ by over {arguments.tolerance:g}.", "bold"
    )
    for difference in found.differences[:_MOST_LISTED]:
        display.say(f"  {difference}")
    if len(found.differences) > _MOST_LISTED:
        display.say(f"  ... and {len(found.differences) - _MOST_LISTED} more.")
    display.say("The software differs:" if found.environment else "The software's versions are the same.")
    for change in found.environment:
        display.say(f"  {change}")
    return FAILED
