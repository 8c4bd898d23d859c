"""A PEtab problem's YAML file: its version, and which files it names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dynspec.formats.document import Node
from dynspec.formats.files import named_path
from dynspec.problem import Location
from dynspec.problem.errors import Mistakes, bad_input, listing, suggest

_KINDS = ("condition", "observable", "measurement", "mapping")
_V1_KEYS = ("format_version", "parameter_file", "problems", "extensions")
_V1_PROBLEM_KEYS = ("sbml_files", "visualization_files", *(f"{kind}_files" for kind in _KINDS))
_V2_KINDS = ("parameter", "experiment", *_KINDS)
_V2_KEYS = ("format_version", "id", "model_files", "extensions", *(f"{kind}_files" for kind in _V2_KINDS))
_URL = re.compile(r"[A-Za-z][\w+.-]+://")


@dataclass
class Manifest:
    version: int
    name: str = ""
    model_id: str = ""
    files: dict[str, dict[Path, Location]] = field(default_factory=dict)  # by kind: "model", "parameter", ...

    @property
    def models(self) -> list[tuple[Path, Location]]:
        return list(self.files.get("model", {}).items())


def read_manifest(document: Node, mistakes: Mistakes) -> Manifest:
    stated = document.find("format_version")
    version = re.fullmatch(r"([12])(\.0){0,2}", str(stated.value))
    if version is None:
        raise bad_input("unknown PEtab 'format_version'", stated.at, "Use 1 or 2.0.0.")
    reader = _Reader(Manifest(int(version[1])), mistakes)
    (reader.version_1 if version[1] == "1" else reader.version_2)(document)
    reader.refuse_required_extensions(document.child("extensions"))
    if len(models := reader.manifest.models) > 1:
        reader.refuse_several_models([path.name for path, _ in models], models[1][1])
    return reader.manifest


def _items(node: Node | None) -> list[Node]:
    """A list's entries. A single value stands for a list of one."""
    if node is None or node.value is None:
        return []
    return node.value if isinstance(node.value, list) else [node]


@dataclass
class _Reader:
    manifest: Manifest
    mistakes: Mistakes

    def version_1(self, document: Node) -> None:
        self.check_keys(document, _V1_KEYS, ("parameter_file", "problems"))
        self.add_files("parameter", document.child("parameter_file"))
        for problem in _items(document.child("problems")):
            self.check_keys(problem, _V1_PROBLEM_KEYS, ("sbml_files",))
            self.add_files("model", problem.child("sbml_files"))
            for kind in _KINDS:
                self.add_files(kind, problem.child(f"{kind}_files"))

    def version_2(self, document: Node) -> None:
        self.check_keys(document, _V2_KEYS, ("model_files",))
        name = document.find("id").value
        self.manifest.name = name if isinstance(name, str) else ""
        for kind in _V2_KINDS:
            self.add_files(kind, document.child(f"{kind}_files"))
        node = document.child("model_files")
        if node is None or not node.value:
            return
        if not node.entries:
            remedy = "Write 'model_files: {my_model: {location: model.xml, language: sbml}}'."
            self.mistakes.add("'model_files' must give each model an id", node.named_at, remedy)
        elif len(node.entries) > 1:
            self.refuse_several_models(list(node.entries), node.named_at)
        else:
            self.add_model(*next(iter(node.entries.items())))

    def add_model(self, name: str, model: Node) -> None:
        self.manifest.model_id = name
        self.check_keys(model, ("location", "language"), ("location", "language"))
        language = model.child("language")
        if language and language.value and str(language.value).lower() != "sbml":
            message = f"models in the language '{language.plain()}' are not supported"
            self.mistakes.add(message, language.at, "Export the model as SBML, and write 'language: sbml'.")
        else:
            self.add_files("model", model.child("location"))

    def check_keys(self, node: Node, known: Sequence[str], required: Sequence[str]) -> None:
        for key, child in node.entries.items():
            if key not in known:
                remedy = suggest(key, known, f"Use one of: {', '.join(known)}.")
                message = f"unknown key '{key}' for PEtab version {self.manifest.version}"
                self.mistakes.add(message, child.named_at, remedy)
        for key in required:
            if key not in node.entries or not node.entries[key].value:
                self.mistakes.add(f"'{key}' is missing or empty", node.find(key).named_at, "Fill it in.")

    def add_files(self, kind: str, node: Node | None) -> None:
        for item in _items(node):
            if not isinstance(item.value, str):
                self.mistakes.add(f"this is not the name of a {kind} file", item.at, "Write a path.")
            elif _URL.match(item.value):
                remedy = "Download the file, and give its path."
                self.mistakes.add(f"URLs are never opened: '{item.value}'", item.at, remedy)
            else:
                self.manifest.files.setdefault(kind, {}).setdefault(
                    named_path(item.folder, item.value), item.at
                )

    def refuse_several_models(self, names: list[str], at: Location) -> None:
        message = f"problems with several models are not supported: {listing(names)}"
        self.mistakes.add(message, at, "Merge them into one SBML model, or make a problem for each.")

    def refuse_required_extensions(self, node: Node | None) -> None:
        if node is not None and node.value and not node.entries:
            remedy = "Write 'extensions: {name: {version: 1.0.0, required: false}}'."
            self.mistakes.add("'extensions' must name each extension", node.named_at, remedy)
        for name, extension in node.entries.items() if node else ():
            required = extension.child("required")
            if required is None or str(required.value).lower() not in ("false", "no"):
                remedy = "If the problem means the same without it, write 'required: false'."
                self.mistakes.add(f"the extension '{name}' is not supported", extension.named_at, remedy)
