"""What the options of all tasks are built from, so that one idea has one name and one type."""

import re
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import AliasChoices, Field, ValidationInfo, field_validator

from dynspec.formats.sections import Number, Section, or_one, shorthand

_OTHER_NAMES = {
    "cma": "cma-es", "ess": "scatter-search", "scipy": "l-bfgs-b",
    "am": "adaptive-metropolis", "metropolis": "adaptive-metropolis",
    "pt": "parallel-tempering", "tempering": "parallel-tempering",
    "forwards": "forward", "backwards": "backward", "bruteforce": "exhaustive",
}  # fmt: skip


class Options(Section):
    """Every field has a default and a description. A choice is read in any case, and with any separators."""

    @field_validator("*", mode="before")
    @classmethod
    def _as_spelled_here(cls, value: Any, info: ValidationInfo) -> Any:
        if not isinstance(value, str):
            return value
        choices = {_bare(each): each for each in _choices(cls.model_fields[info.field_name or ""].annotation)}
        return choices.get(_bare(value)) or choices.get(_bare(_OTHER_NAMES.get(_bare(value), "")), value)


def _bare(name: str) -> str:
    return re.sub("[-_ ]", "", name.lower())


def _choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return [each for each in get_args(annotation) if isinstance(each, str)]
    return [name for each in get_args(annotation) for name in _choices(each)]


def _by_name(given: Any) -> Any:
    entries = [given] if isinstance(given, str) else given
    if not isinstance(entries, list) or not all(isinstance(each, str | dict) for each in entries):
        return given
    mappings = (each if isinstance(each, dict) else {each: None} for each in entries)
    return {name: value for each in mappings for name, value in each.items()}


OR_LISTED = shorthand(_by_name, {"type": ["array", "string"]})  # for a mapping whose values may be left out
OPTIMISER = AliasChoices("optimiser", "optimizer")

Names = Annotated[list[str], or_one({"type": "string"})]
Probability = Annotated[Number, Field(gt=0, lt=1)]
Starts = Annotated[int, Field(ge=1, le=1_000_000)]
FurtherStarts = Annotated[int, Field(ge=0, le=1_000_000)]  # beside one that is always made
Iterations = Annotated[int, Field(ge=1, le=1_000_000_000)]
Simulations = Annotated[int, Field(ge=1, le=10**12)]
