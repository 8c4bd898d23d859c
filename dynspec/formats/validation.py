"""Check a YAML tree against a pydantic model, and say where each mistake is."""

import contextlib
import re
import typing
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from dynspec.formats.document import Node
from dynspec.problem.errors import Mistakes, listing, suggest

Checked = TypeVar("Checked", bound=BaseModel)
Path = tuple[str | int, ...]

_MAPPING = "a mapping of 'key: value' pairs"
_COMMAS = "Inside { } and [ ], commas separate items: write 1.5, and put a formula with commas in quotes."
_WITH_UNIT = re.compile(r"[-+]?[\d.]{1,30} ?[^\W\d][\w/]{0,20}")
_EXPECTED = {
    "float_parsing": "a number",
    "float_type": "a number",
    "finite_number": "a finite number",
    "int_parsing": "a whole number",
    "int_type": "a whole number",
    "bool_parsing": "true or false",
    "bool_type": "true or false",
    "string_type": "a single value",
    "list_type": "a list, as in [a, b]",
    "tuple_type": "a list, as in [a, b]",
    "dict_type": _MAPPING,
    "model_type": _MAPPING,
}


def validate(model: type[Checked], node: Node, mistakes: Mistakes) -> Checked | None:
    """What is left of `node` without its faulty parts, so that checking can go on; None if nothing is."""
    data, is_first = node.plain(), True
    while True:
        try:
            return model.model_validate({} if data is None else data)
        except ValidationError as failure:
            errors = failure.errors(include_url=False)
        for error in errors if is_first else ():  # later ones only follow from the pruning
            _report(model, node, error, mistakes)
        is_first, pruned = False, [_prune(data, error["loc"]) for error in errors]
        if not any(pruned):
            return None


def _prune(data: Any, path: Path) -> bool:
    """Remove the innermost key on the path. A list goes as a whole, so that no position in it shifts."""
    holder, key = None, None
    for step in path:
        if isinstance(data, dict) and step in data:
            holder, key = data, step
        elif not (isinstance(data, list) and isinstance(step, int) and step < len(data)):
            continue
        data = data[step]  # type: ignore[index]
    if holder is not None:
        del holder[key]
    return holder is not None


def _report(model: type[BaseModel], root: Node, error: Any, mistakes: Mistakes) -> None:
    path, kind = error["loc"], error["type"]
    node = root.find(*path)
    names = [step for step in path if isinstance(step, str) and re.fullmatch(r"[^\[\]]+", step)]
    subject = f"'{'.'.join(names)}'" if names else "this"
    if kind == "extra_forbidden":
        keys, within = _keys_at(model, path[:-1]), f" in '{'.'.join(names[:-1])}'" if names[:-1] else ""
        remedy = suggest(str(path[-1]), keys, f"Check its indentation, or use one of: {listing(keys, 20)}.")
        if node.value is None and not str(path[-1]).isidentifier():
            remedy = _COMMAS
        mistakes.add(f"unknown key '{path[-1]}'{within}", node.named_at, remedy)
    elif kind == "missing":
        mistakes.add(
            f"{subject} is incomplete" if isinstance(path[-1], int) else f"{subject} is missing",
            node.named_at,
            "Add it.",
        )
    elif kind == "too_long":
        mistakes.add(f"{subject} has too many items", node.named_at, _COMMAS)
    elif kind in _EXPECTED:
        where = node.at if isinstance(node.value, str) else node.named_at
        remedy = "Correct it; docs/reference.md lists each key."
        if kind == "float_parsing" and _WITH_UNIT.fullmatch(str(node.value)):
            remedy = "Leave out the unit: a number is in the units of the model and its data."
        if node.value is None:
            remedy = f"Write 'key: value', with a space after the colon. {_COMMAS}"
        mistakes.add(f"{subject} must be {_EXPECTED[kind]}", where, remedy)
    else:
        message = re.sub(r"^(Value error, |Input )", "", error["msg"])
        problem, _, remedy = message.partition(". ")
        mistakes.add(f"{subject}: {problem[0].lower()}{problem[1:]}", node.at, remedy or "Correct the value.")


def _keys_at(model: type[BaseModel], path: Path) -> list[str]:
    for step in path:
        with contextlib.suppress(KeyError, StopIteration):
            model = (
                next(_models_in(model.model_fields[str(step)].annotation)) if step in _own(model) else model
            )
    return _own(model)


def _own(model: type[BaseModel]) -> list[str]:
    return [field.alias or name for name, field in model.model_fields.items()]


def _models_in(annotation: Any) -> typing.Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _models_in(argument)
