"""`extends` and `--set`: one tree from several, in which each value still knows where it came from."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from dynspec.formats.document import Node, parse_document, read_document
from dynspec.formats.files import Files, named_path
from dynspec.problem import Location, limits
from dynspec.problem.errors import Mistakes, bad_input


def with_bases(document: Node, files: Files, mistakes: Mistakes, depth: int = 0) -> Node:
    link = document.entries.get("extends")
    if link is None or not isinstance(link.value, str):
        return document
    if depth == limits.EXTENDS:
        message = f"'extends' goes in a circle, or through over {limits.EXTENDS} files"
        raise bad_input(message, link.at, "Let the last spec in the chain stand alone.")
    base = read_document(files, named_path(link.folder, link.value), mistakes, link.at)
    base = with_bases(base, files, mistakes, depth + 1)
    base.entries.pop("name", None)
    return _merged(base, document)


def _merged(base: Node, over: Node) -> Node:
    if not (isinstance(base.value, dict) and isinstance(over.value, dict)):
        return over
    entries = dict(base.value)
    for key, node in over.value.items():
        if key in entries and node.value is None:
            del entries[key]
        else:
            entries[key] = _merged(entries[key], node) if key in entries else node
    return replace(over, value=entries)


def apply_overrides(document: Node, overrides: Mapping[str, Any], mistakes: Mistakes) -> None:
    """A value is YAML text, or anything that JSON can spell."""
    for key, value in overrides.items():
        text = value if isinstance(value, str) else json.dumps(value, default=_plain, ensure_ascii=False)
        at = Location(f"--set {key}")
        override(document, key, parse_document(text, at.file, document.folder, mistakes), at)


def override(document: Node, key: str, node: Node, at: Location) -> None:
    """Put `node` where the path with dots leads. An empty one removes what is there."""
    *steps, last = key.split(".")
    holder = document
    for step in steps:
        holder = _descend(holder, step, at)
    if isinstance(holder.value, list):
        target = _descend(holder, last, at)
        target.value, target.at = node.value, node.at
    elif node.value is None and last in holder.entries:
        del holder.entries[last]
    else:
        holder.value = holder.entries | {
            last: replace(node, key_at=holder.find(last).key_at if last in holder.entries else at)
        }


def _plain(value: Any) -> Any:
    return str(value) if isinstance(value, Path) else value.tolist()


def _descend(holder: Node, step: str, at: Location) -> Node:
    """The child under `step`, made if need be. An item of a list goes by its position or its name."""
    if isinstance(holder.value, list):
        if step.isdecimal() and int(step) < len(holder.value):
            return holder.value[int(step)]
        named = [item for item in holder.value if item.value == step or step in item.entries]
        if len(named) != 1:
            message = f"{len(named)} items of this list are named '{step}'"
            raise bad_input(message, at, "Name one item, or give its position, counting from 0.")
        holder = named[0]
    holder.value = holder.entries
    return holder.value.setdefault(step, Node(None, at, at, holder.folder))
