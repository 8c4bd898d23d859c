"""dynspec validate"""

import argparse

from dynspec.cli import BAD_INPUT, DONE, complain, printable
from dynspec.cli.arguments import add_spec


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_spec(parser, several=True)


def main(arguments: argparse.Namespace) -> int:
    from dynspec.api import LoadedProblem
    from dynspec.methods.shared.wording import counted
    from dynspec.problem import SpecError
    from dynspec.runs.tasks import load_with_tasks

    status = DONE
    for path in arguments.spec:
        try:
            study, _ = load_with_tasks(path, dict(arguments.overrides))
        except SpecError as error:
            complain(f"{error}\n\n{path}: {counted(len(error.mistakes), 'mistake')}.")
            status = BAD_INPUT
        else:
            print(printable(f"{path} is valid: {LoadedProblem(study).size}."), flush=True)
    return status
