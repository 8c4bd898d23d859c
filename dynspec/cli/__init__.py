"""The command line: arguments in, progress and tables out.

Each command is the module of its name here, with `add_arguments(parser)` and `main(arguments) -> int`.
"""

import _thread
import argparse
import atexit
import gc
import importlib
import logging
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import dynspec
from dynspec.garbage import seldom_collected

COMMANDS = {
    "new": "copy a working spec and its data, to start from",
    "validate": "list every mistake in specs and their data",
    "run": "run a spec's tasks, and write a run folder",
    "simulate": "print trajectories as CSV",
    "evaluate": "print the likelihood, and its gradient, at given parameter values",
    "check": "test the gradient, the engine and the tolerances by independent routes",
    "report": "write a run's report.html anew",
    "pack": "put a run into one COMBINE archive",
    "reproduce": "run an archive again, and say what differs",
    "export": "convert to PEtab, SBML, a dynspec spec or LaTeX",
    "schema": "print the JSON Schema of a spec or of result.json",
}
DONE, FAILED, BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 0, 1, 2, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:
        atexit.register(gc.freeze)  # or Python would take each object apart before it exits
    try:
        with _log_to_stderr(), _keeping_interrupts(), seldom_collected():
            status = _dispatch(sys.argv[1:] if argv is None else list(argv))
        sys.stdout.flush()
    except KeyboardInterrupt:
        complain("Interrupted.")
        return INTERRUPTED
    except BrokenPipeError:
        # Python flushes once more as it exits, and would report the closed pipe then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except dynspec.SpecError as error:
        complain(str(error))
        return BAD_INPUT
    except (dynspec.RunError, OSError) as error:
        complain(f"Failed: {error}")
        return FAILED
    except MemoryError:
        complain("Failed: there is not enough memory. Ask for fewer times, variables or workers.")
        return FAILED
    return status


def complain(message: str) -> None:
    print(printable(message), file=sys.stderr)


def printable(text: str) -> str:
    """Without the control characters by which a stranger's spec could command the terminal."""
    return "".join(each if each.isprintable() or each == "\n" else " " for each in text)


def _dispatch(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="dynspec", description=dynspec.__doc__, allow_abbrev=False)
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if argv[:1] == [name]:
            module = importlib.import_module(f"{__name__}.{name}")
            module.add_arguments(command)
            command.set_defaults(main=module.main)
    try:
        arguments = parser.parse_args(argv)
    except SystemExit as stop:
        return int(stop.code or DONE)
    if "main" in arguments:
        return int(arguments.main(arguments))
    if arguments.version:
        print(f"dynspec {dynspec.__version__}")
        return DONE
    parser.print_help(sys.stderr)
    return BAD_INPUT


@contextmanager
def _keeping_interrupts() -> Iterator[None]:
    """Python drops a Ctrl-C that arrives in a finaliser or a callback from C, so it is sent again."""
    usual = sys.unraisablehook

    def dropped(what: "sys.UnraisableHookArgs") -> None:
        if what.exc_type is KeyboardInterrupt:
            threading.Timer(0.02, _thread.interrupt_main).start()  # at once, it would be dropped here
        else:
            usual(what)

    sys.unraisablehook = dropped
    try:
        yield
    finally:
        sys.unraisablehook = usual


class _ToStderr(logging.Handler):
    """Looks the stream up each time, as a progress display swaps it to keep messages above its bars."""

    def emit(self, record: logging.LogRecord) -> None:
        complain(self.format(record))


@contextmanager
def _log_to_stderr() -> Iterator[None]:
    logger, handler = logging.getLogger("dynspec"), _ToStderr()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
