"""dynspec schema"""

import argparse

from dynspec.cli import DONE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "which", nargs="?", choices=("dynspec", "result"), default="dynspec", help="by default, a spec's"
    )


def main(arguments: argparse.Namespace) -> int:
    from dynspec.runs.schema import schema_text

    print(schema_text(arguments.which), end="")
    return DONE
