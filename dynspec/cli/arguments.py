"""Arguments that several commands take."""

import argparse
from collections.abc import Callable
from pathlib import Path


def add_spec(parser: argparse.ArgumentParser, several: bool = False) -> None:
    """Gives `spec`, and `overrides` as a list of pairs."""
    parser.add_argument(
        "spec",
        metavar="SPEC",
        type=Path,
        nargs="+" if several else None,
        help="a dynspec file, a PEtab problem, or an SBML or yaml2sbml file",
    )
    parser.add_argument(
        "--set",
        dest="overrides",
        metavar="KEY=VALUE",
        type=_assignment,
        action="append",
        default=[],
        help="change one key of the spec, as in parameters.N=800 or tasks.fit.starts=100; may be repeated",
    )


def add_engine(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--engine", choices=("auto", "jit", "amici"), help="what solves the model")


def add_allow_code(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--allow-code", action="store_true", help="let the spec's model.python or model.command run"
    )


def add_workers(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--workers",
        metavar="N",
        type=whole_number(1),
        help="local processes; by default one for each core, once the work proves long",
    )
    parser.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler, whose workers do the work")


def add_values(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--at",
        metavar="FILE",
        type=Path,
        help="parameter values in natural units: a JSON or YAML mapping, a table, or a run folder or archive",
    )


def whole_number(least: int) -> Callable[[str], int]:
    def convert(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from {least} up")
        return int(text)

    return convert


def _assignment(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (equals and key.strip()):
        raise argparse.ArgumentTypeError(f"'{text}' is not of the form KEY=VALUE, as in parameters.N=800")
    return key.strip(), value
