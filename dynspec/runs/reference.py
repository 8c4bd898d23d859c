"""The spec's JSON Schema as a page of the manual, docs/reference.md."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

Schema = dict[str, Any]

_ENDS = {
    "minimum": "at least",
    "exclusiveMinimum": "above",
    "maximum": "at most",
    "exclusiveMaximum": "below",
}
_PREFACE = """\
# Spec reference

<!-- Written by `python -m dynspec.runs.schema`, from the docstrings of the spec's pydantic models. -->

Every key of a spec, and every option of a task, from the [JSON Schema](../schemas/dynspec.schema.json) that also gives
editors their completion. [The spec](spec.md) explains them with examples, and [the guide](guide.md) leads to each task.
Where a default is blank, the key is empty or its description says what holds.
"""


@dataclass(frozen=True)
class Group:
    """Keys that stand together in one mapping."""

    path: str  # with dots, and without the names and positions that a spec's author chooses
    schema: Schema
    lead: str


def groups(spec: Schema) -> list[Group]:
    """In the order of the spec. A group that several keys share is listed under the first."""
    found: dict[str, Group] = {}

    def visit(group: Group) -> None:
        found[group.schema["title"]] = group
        for key, entry in group.schema["properties"].items():
            for inner, shape in _mappings(entry, spec):
                if inner["title"] not in found:
                    path = f"{group.path}.{key}".lstrip(".")
                    visit(Group(path, inner, f"{_text(inner) or _text(entry)} {shape}".strip()))

    tasks = spec["properties"]["tasks"]["items"]["anyOf"][-1]["properties"]
    visit(Group("", spec, _text(spec)))
    for kind, options in tasks.items():
        visit(Group(f"tasks.{kind}", options, _text(options)))
    return list(found.values())


def reference_text(spec: Schema) -> str:
    listed = groups(spec)
    paths = {group.schema["title"]: group.path for group in listed}
    lines = [_PREFACE]
    for group in listed:
        level = "##" if "." not in group.path.removeprefix("tasks.") else "###"
        lines += [f"{level} {f'`{group.path}`' if group.path else 'The top level'}", "", group.lead, ""]
        if rows := [_row(key, group.schema, spec, paths) for key in group.schema["properties"]]:
            lines += ["| Key | Default | Meaning |", "|---|---|---|", *rows, ""]
    return "\n".join(lines)


def _row(key: str, holder: Schema, spec: Schema, paths: dict[str, str]) -> str:
    entry = holder["properties"][key]
    inner = [paths[each["title"]] for each, _ in _mappings(entry, spec)]
    name = f"[`{key}`](#{inner[0].replace('.', '')})" if inner else f"`{key}`"
    default, meaning = entry.get("default"), _text(entry)
    if key in holder.get("required", ()):
        shown = "required"
    elif default is None or default == [] or isinstance(default, dict):
        shown = ""
    else:
        shown = f"`{_spelled(default)}`"
    choices = [f"`{_spelled(choice)}`" for each in _forms(entry) for choice in each.get("enum", ())]
    if not all(choice in meaning for choice in choices):
        meaning += f" One of {', '.join(choices)}."
    ends = [f"{words} {each[end]:,}" for each in _forms(entry) for end, words in _ENDS.items() if end in each]
    if ends and entry.get("minimum", 0) != entry.get("maximum"):
        meaning += f" {' and '.join(ends).capitalize()}."
    return f"| {name} | {shown} | {meaning} |"


def _forms(entry: Schema) -> Iterator[Schema]:
    yield entry
    for each in entry.get("anyOf", ()):
        yield from _forms(each)


def _mappings(entry: Schema, spec: Schema, shape: str = "") -> Iterator[tuple[Schema, str]]:
    """The groups that a key may hold, each with a sentence on where."""
    for form in _forms(entry):
        if "$ref" in form:
            yield spec["$defs"][form["$ref"].rpartition("/")[2]], shape
        if isinstance(each := form.get("additionalProperties"), dict):
            yield from _mappings(each, spec, "Under each name:")
        if isinstance(each := form.get("items"), dict):
            yield from _mappings(each, spec, "In each item of the list:")


def _text(entry: Schema) -> str:
    return " ".join(entry.get("description", "").split())


def _spelled(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else json.dumps(value)
