"""YAML as text with positions.

Every scalar stays the text that was typed, so `1e-3` can be a number and `NO` a name; only an empty value
or `null` becomes None. Tags are never acted on.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from dynspec.formats.files import BACKSLASHES, Files
from dynspec.problem import Location, limits
from dynspec.problem.errors import Mistakes, bad_input

_CURLY_QUOTES = ("“", "”", "„", "‘", "’")
_FREE_TEXT = ("name", "description")
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass
class Node:
    value: "str | list[Node] | dict[str, Node] | None"
    at: Location
    key_at: Location | None = None  # of the key that it stands under
    folder: Path = Path()  # what a path in it is relative to

    @property
    def entries(self) -> "dict[str, Node]":
        return self.value if isinstance(self.value, dict) else {}

    @property
    def named_at(self) -> Location:
        return self.key_at or self.at

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        return [node.plain() for node in self.value] if isinstance(self.value, list) else self.value

    def child(self, step: str | int) -> "Node | None":
        if isinstance(self.value, list) and isinstance(step, int):
            return self.value[step] if step < len(self.value) else None
        if isinstance(self.value, list):  # of names, which stands for a mapping
            return next((each for each in self.value if each.value == step), None)
        return self.entries.get(step) if isinstance(step, str) else None

    def find(self, *path: str | int) -> "Node":
        """The nearest node to a path. Steps that a shorthand leaves out are passed over."""
        node = self
        for step in path:
            node = node.child(step) or node
        return node


def read_document(files: Files, path: Path, mistakes: Mistakes, named_at: Location | None = None) -> Node:
    """Repeated keys go to `mistakes`; what makes the rest unreadable is raised."""
    return parse_document(files.text(path, named_at, limits.YAML_BYTES), str(path), path.parent, mistakes)


def parse_document(text: str, file: str, folder: Path, mistakes: Mistakes) -> Node:
    # Text from a web page has no-break spaces, and macOS writes an accent as a character of its own.
    text = unicodedata.normalize("NFC", text).replace("\xa0", " ")
    return _Composer(text, file, folder, mistakes).document()


def _remedy(error: yaml.MarkedYAMLError, where: Location) -> str:
    line = where.text or ""
    if "\t" in line[: len(line) - len(line.lstrip())]:
        return "This line is indented with a tab. YAML allows only spaces."
    if "\\" in line and re.search("escape|hex", str(error.problem)):
        return BACKSLASHES
    return "Check the brackets and the indentation, and put odd text in quotes."


class _Composer:
    """Builds the tree from the parser's events, so that the limits hold before anything large exists."""

    def __init__(self, text: str, file: str, folder: Path, mistakes: Mistakes) -> None:
        self.file, self.folder, self.mistakes = file, folder, mistakes
        self.lines = re.split("\r\n|[\r\n\x85\u2028\u2029]", text)
        self.events: Iterator[Any] = yaml.parse(text, _LOADER)
        self.anchors: dict[str, Node] = {}
        self.last = ""  # the latest scalar: before a value, its key
        self.count = self.characters = 0

    def document(self) -> Node:
        try:
            roots = [self.node(event, 0) for event in self.events if isinstance(event, yaml.NodeEvent)]
        except yaml.MarkedYAMLError as error:
            where = self.place(error.problem_mark, error.problem_mark)
            raise bad_input(
                f"this is not valid YAML: {error.problem}", where, _remedy(error, where)
            ) from None
        except yaml.YAMLError:
            raise bad_input(
                "this file has control characters", Location(self.file), "Save it as plain text."
            ) from None
        roots = [root for root in roots if root.value is not None]
        if len(roots) > 1:
            raise bad_input("a second YAML document starts here", roots[1].at, "Keep one spec to a file.")
        return roots[0] if roots else Node(None, Location(self.file, 1), folder=self.folder)

    def place(self, start: Any, end: Any, quoted: bool = False) -> Location:
        text = self.lines[min(start.line, len(self.lines) - 1)]
        width = (end.column if end.line == start.line else len(text)) - start.column - 2 * quoted
        return Location(self.file, start.line + 1, start.column + 1 + quoted, max(width, 1), text)

    def admit(self, depth: int, at: Location, value: object) -> None:
        self.count += 1
        self.characters += len(value) if isinstance(value, str) else 0
        if depth > limits.YAML_DEPTH:
            raise bad_input(f"the YAML has over {limits.YAML_DEPTH} levels", at, "Check its brackets.")
        if self.count > limits.YAML_VALUES or self.characters > limits.YAML_BYTES:
            most = f"{limits.YAML_VALUES:,} values or {limits.YAML_BYTES >> 20} MiB"
            message = f"with its aliases written out, the YAML has over {most}"
            raise bad_input(message, at, "Simplify it, and keep long lists in tables.")

    def node(self, event: Any, depth: int) -> Node:
        style = getattr(event, "style", None)
        at = self.place(event.start_mark, event.end_mark, style in ("'", '"'))
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise bad_input(
                    f"'*{event.anchor}' refers to no finished anchor", at, "Define it above, with '&'."
                )
            return self.copy(self.anchors[event.anchor], depth)
        self.admit(depth, at, getattr(event, "value", None))
        if event.tag is not None:
            self.mistakes.add(
                "YAML tags are not supported",
                at,
                "Remove it, or put a formula that starts with '!' in quotes.",
            )
        node = Node(None, at, folder=self.folder)
        if isinstance(event, yaml.ScalarEvent):
            node.value = None if not style and event.value in ("", "~", "null") else event.value
            if (
                not style
                and event.value.startswith(_CURLY_QUOTES)
                and not self.last.lower().endswith(_FREE_TEXT)
            ):
                raise bad_input("YAML does not take curly quotes for quotes", at, "Type \" or ' instead.")
            self.last = event.value
        else:
            children = []
            while not isinstance(inner := next(self.events), yaml.CollectionEndEvent):
                children.append(self.node(inner, depth + 1))
            node.value = children if isinstance(event, yaml.SequenceStartEvent) else self.mapping(children)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def copy(self, node: Node, depth: int) -> Node:
        self.admit(depth, node.at, node.value)
        value = node.value
        if isinstance(value, dict):
            value = {key: self.copy(child, depth + 1) for key, child in value.items()}
        elif isinstance(value, list):
            value = [self.copy(child, depth + 1) for child in value]
        return Node(value, node.at, node.key_at, node.folder)

    def mapping(self, children: list[Node]) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        sources: list[Node] = []  # to merge; the first that has a key counts
        for key, value in zip(children[::2], children[1::2], strict=True):
            value.key_at = key.at
            if not isinstance(key.value, str):
                self.mistakes.add("a key must be a name", key.at, "Write 'name: value'.")
            elif key.value == "<<":
                sources += value.value if isinstance(value.value, list) else [value]
            elif key.value in entries:
                remedy = f"It first stands on line {entries[key.value].named_at.line}. Keep one."
                self.mistakes.add(f"'{key.value}' is repeated", key.at, remedy)
            else:
                entries[key.value] = value
        return {key: node for each in reversed(sources) for key, node in each.entries.items()} | entries
