"""What every part of the spec reader works with: the checked spec, its positions, and the names in it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from dynspec.formats.cells.entry import CellEntries
from dynspec.formats.document import Node
from dynspec.formats.files import Files, named_path
from dynspec.formats.formula import NAME, Scope, parse, parse_condition
from dynspec.formats.spec.schema import Spec
from dynspec.problem import Expr, Location, SpecError
from dynspec.problem.errors import Mistakes
from dynspec.problem.expressions import ONE
from dynspec.problem.ordering import Extents

Key = str | int


@dataclass
class Source:
    spec: Spec
    tree: Node
    files: Files
    mistakes: Mistakes
    cells: CellEntries = field(default_factory=dict)
    kinds: dict[str, str] = field(default_factory=dict)  # name: "state", "parameter", ...
    declared_at: dict[str, Location] = field(default_factory=dict)
    named_cells: dict[str, None] = field(default_factory=dict)  # in tables of traces, with values or without
    parsed: list[tuple[Expr, str, Location]] = field(default_factory=list)  # formula, what it is, and where
    units: dict[str, tuple[str, Location]] = field(default_factory=dict)  # as a table first states them
    first_moments: dict[str, float] = field(default_factory=dict)  # by experiment, for 'zero: first'
    scope: Scope = field(init=False)

    def __post_init__(self) -> None:
        self.scope = Scope(self.kinds)

    def at(self, *path: Key) -> Location:
        return self.tree.find(*path).at

    def key_at(self, *path: Key) -> Location:
        return self.tree.find(*path).named_at

    def typed(self, *path: str) -> dict[str, Node]:
        """The entries under a path as they were typed, with those that validation has thrown out."""
        node: Node | None = self.tree
        for step in path:
            node = node and node.child(step)
        return node.entries if node else {}

    def path(self, name: str, *path: Key) -> Path:
        return named_path(self.tree.find(*path).folder, name)

    def declare(self, name: str, kind: str, at: Location) -> None:
        if name == "time" or not NAME.fullmatch(name):
            remedy = "Use letters, digits and '_', and start with a letter. 'time' is taken."
            self.mistakes.add(f"'{name}' cannot be the name of a {kind}", at, remedy)
        elif name in self.kinds:
            self.mistakes.add(
                f"'{name}' is already a {self.kinds[name]}", at, "Rename or remove one of the two."
            )
        else:
            self.kinds[name], self.declared_at[name] = kind, at

    def fresh_name(self, wanted: str, kind: str) -> str:
        """Declare a name of our own making."""
        name = "".join(c if NAME.fullmatch("_" + c) else "_" for c in wanted)
        while name in self.kinds:
            name += "_"
        self.kinds[name] = kind
        return name

    def formula(self, text: str, what: str, *path: Key, condition: bool = False) -> Expr:
        """Parse the text at `path`. After a mistake it returns a stand-in, so that checking can go on."""
        return self.parse(text, what, self.at(*path), self.scope, condition)

    def scope_with(self, values: dict[str, Expr]) -> Scope:
        return replace(self.scope, values={**self.scope.values, **values}) if values else self.scope

    def parse(self, text: str, what: str, at: Location, scope: Scope, condition: bool = False) -> Expr:
        try:
            formula = (parse_condition if condition else parse)(text, scope, at, what)
        except SpecError as error:
            self.mistakes.absorb(error)
            return ONE
        self.parsed.append((formula, what, at))
        return formula

    def check_extents(self, definitions: Mapping[str, Expr]) -> None:
        """Refuse a formula that is too large once the definitions, which must be in order, are written out."""
        extents = Extents()
        extents.define(definitions, self.declared_at)
        for each in self.parsed:
            extents.check(*each)
