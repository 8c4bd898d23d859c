"""dynspec run"""

import argparse
from pathlib import Path

import dynspec
from dynspec.cli import DONE, FAILED, INTERRUPTED, complain
from dynspec.cli.arguments import add_allow_code, add_engine, add_spec, add_workers, whole_number


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_spec(parser)
    parser.add_argument("--out", metavar="DIR", type=Path, help="by default, a new folder under runs/")
    parser.add_argument("--seed", metavar="N", type=whole_number(0), help="in place of the spec's seed")
    add_engine(parser)
    add_allow_code(parser)
    add_workers(parser)
    parser.add_argument("--resume", action="store_true", help="go on with the run in the folder")
    parser.add_argument("--overwrite", action="store_true", help="replace the run in the folder")


def main(arguments: argparse.Namespace) -> int:
    from dynspec.api import run
    from dynspec.cli.display import Display

    display = Display()
    try:
        finished = run(
            arguments.spec,
            arguments.out,
            overrides=dict(arguments.overrides),
            seed=arguments.seed,
            engine=arguments.engine,
            workers=arguments.workers,
            scheduler=arguments.scheduler,
            resume=arguments.resume,
            overwrite=arguments.overwrite,
            allow_code=arguments.allow_code,
            reporter=display,
        )
    except KeyboardInterrupt:
        display.stage_finished()
        if display.folder is None:
            raise
        complain(f"Interrupted. Finished work is kept in {display.folder}; add --resume to go on.")
        return INTERRUPTED
    except dynspec.RunError as error:
        if display.folder is None:
            raise
        complain(f"Failed: {error}\nFinished work is kept in {display.folder}.")
        return FAILED
    display.say(f"Results: {finished.path}")
    if finished.report.is_file():
        display.say(f"Report:  {finished.report}")
    return DONE
