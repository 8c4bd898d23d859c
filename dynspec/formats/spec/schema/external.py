"""The shape of `model.python` and `model.command`."""

# ruff: noqa: RUF012  (pydantic copies each default)

from typing import Annotated, Any

from pydantic import Field

from dynspec.formats.sections import Positive, Section, shorthand


def _along_time(value: Any) -> Any:
    names = [value] if isinstance(value, str) else value
    is_names = isinstance(names, list) and all(isinstance(name, str) for name in names)
    return dict.fromkeys(names, "time") if is_names else value


class SimulatorSpec(Section):
    outputs: Annotated[
        dict[str, str], Field(min_length=1), shorthand(_along_time, {"type": ["string", "array"]})
    ]
    """The names of what it returns; or for each its axis, as in `{radius: time, profile: depth}`."""
    files: list[str] = []
    """Further files that it needs, such as modules that it imports."""
    time_limit: Positive = 60.0
    """Seconds for one call, after which it is stopped and counts as failed."""


class PythonSpec(SimulatorSpec):
    """A Python function. It runs only with `--allow-code`."""

    file: str
    """The .py file that holds it."""
    function: str = "simulate"
    """It is given what it names: parameters, `times`, other axes, `rng` and `experiment`."""
    batch: bool = False
    """Whether it takes an array for each parameter, and returns a row for each of their entries."""


class CommandSpec(SimulatorSpec):
    """An outside program. It runs only with `--allow-code`."""

    run: Annotated[list[str], Field(min_length=1)]
    """The program and its arguments, for no shell. `{name}` stands for a parameter or the `seed`."""
