"""From a file to a libSBML document, with the places that messages point to."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any
from xml.parsers import expat

import libsbml

from dynspec.formats.files import Files
from dynspec.problem import Location, limits
from dynspec.problem.errors import Mistakes, bad_input

Element = Any  # a libSBML object

VALIDATE = "Correct the file; an SBML validator explains the rule."
_DECLARATION = re.compile(r"\A\s*(<\?xml\s[^>]*\?>)?")
_EDITIONS = {*(("2", version) for version in "12345"), ("3", "1"), ("3", "2")}
_HARMLESS_PACKAGES = ("layout", "render", "groups")
_PACKAGE = re.compile(r"http://www\.sbml\.org/sbml/level3/version\d+/(\w+)/version\d+")


@dataclass(frozen=True)
class Source:
    path: Path
    text: str
    document: Element
    # Other files whose elements were merged in, and by how much their line numbers were shifted.
    merged: "list[tuple[int, Source]]" = field(default_factory=list)

    @cached_property
    def lines(self) -> list[str]:
        return re.split("\r\n|[\r\n]", self.text)

    def line(self, number: int) -> Location:
        for shift, other in reversed(self.merged):
            if number > shift:
                return other.line(number - shift)
        if not 0 < number <= len(self.lines):
            return Location(str(self.path))
        return Location(str(self.path), number, text=self.lines[number - 1])

    def at(self, element: Element) -> Location:
        return self.line(element.getLine())

    def report_errors(self) -> None:
        """Raise what libSBML has logged, except about parts that do not bear on the dynamics."""
        mistakes = Mistakes()
        for error in map(self.document.getError, range(self.document.getNumErrors())):
            if error.getSeverity() >= libsbml.LIBSBML_SEV_ERROR and not _is_cosmetic(error):
                mistakes.add(f"invalid SBML: {_cause(error)}", self.line(error.getLine()), VALIDATE)
        mistakes.raise_if_any()


def read_source(files: Files, path: Path, named_at: Location | None) -> Source:
    # The text is decoded by now, whatever its declaration says. Line numbers stay as they are.
    text = _DECLARATION.sub(
        lambda found: '<?xml version="1.0" encoding="UTF-8"?>' + "\n" * found[0].count("\n"),
        files.text(path, named_at, limits.SBML_BYTES),
    )
    _screen(Source(path, text, None))
    source = Source(path, text, libsbml.readSBMLFromString(text))
    _check_packages(source)
    source.report_errors()
    return source


def _screen(source: Source) -> None:
    """Keep from libSBML all that is not plain, well-formed XML of a bounded depth."""
    parser = expat.ParserCreate()
    # For each open element: how many children it has, and the longest chain of operands below it.
    children, longest = [0], [0]

    def refuse(message: str, remedy: str) -> None:
        raise bad_input(message, source.line(parser.CurrentLineNumber), remedy)

    def enter(name: str, attributes: dict[str, str]) -> None:
        depth = len(children)
        children[-1] += 1
        children.append(0)
        longest.append(0)
        if depth == 1 and (flaw := _flaw_of_root(name, attributes)):
            refuse(*flaw)
        if depth > limits.XML_DEPTH:
            refuse(f"the XML is nested over {limits.XML_DEPTH} levels deep", "Split the formula into rules.")

    def leave(name: str) -> None:
        chain = children.pop() * name.endswith("apply") + longest.pop()
        if chain > limits.MATHML_OPERANDS:
            refuse(f"this formula has over {limits.MATHML_OPERANDS:,} operands", "Split it into rules.")
        longest[-1] = max(longest[-1], chain)

    parser.StartElementHandler, parser.EndElementHandler = enter, leave
    parser.StartDoctypeDeclHandler = lambda *_: refuse(
        "DOCTYPE declarations and XML entities are not supported", "Remove it, and write the entities out."
    )
    try:
        parser.Parse(source.text, True)
    except expat.ExpatError as error:
        message = f"this is not valid XML: {expat.ErrorString(error.code)}"
        raise bad_input(
            message, source.line(error.lineno), "Check that the file is a whole SBML file."
        ) from None


def _flaw_of_root(name: str, attributes: dict[str, str]) -> tuple[str, str] | None:
    """libSBML can end the process over a namespace that does not fit the level and version."""
    prefix, _, tag = name.rpartition(":")
    if tag != "sbml":
        return f"this is not SBML: it starts with <{name}>", "Give a file that starts with <sbml>."
    level, version = (
        attributes.get(key, attributes.get(f"{prefix}:{key}", "?")) for key in ("level", "version")
    )
    if (level, version) not in _EDITIONS:
        return f"SBML level {level} version {version} is not supported", "Convert the file to level 2 or 3."
    namespace = libsbml.SBMLNamespaces.getSBMLNamespaceURI(int(level), int(version))
    if attributes.get(f"xmlns:{prefix}" if prefix else "xmlns") != namespace:
        return f"the namespace is not that of SBML level {level} version {version}", f"Use '{namespace}'."
    return None


def _check_packages(source: Source) -> None:
    document, at = source.document, source.at(source.document)
    namespaces = document.getNamespaces()
    uris = map(namespaces.getURI, range(namespaces.getLength()))
    for uri, name in (found.group(0, 1) for found in map(_PACKAGE.fullmatch, uris) if found):
        if name == "fbc" and _has_flux_balance(document.getModel()):
            raise bad_input(
                "flux balance (the SBML package 'fbc') is not supported",
                at,
                "Give the reactions kinetic laws, or use a constraint-based tool.",
            )
        if name not in ("comp", "l3v2extendedmath", *_HARMLESS_PACKAGES) and document.getPackageRequired(uri):
            raise bad_input(
                f"the SBML package '{name}' is not supported",
                at,
                "Save the model as SBML core, or with 'comp'.",
            )


def _has_flux_balance(model: Element) -> bool:
    """As opposed to a kinetic model that only notes charges and chemical formulas with `fbc`."""
    plugin = model and model.getPlugin("fbc")
    return plugin is not None and bool(
        plugin.getNumObjectives()
        or plugin.getNumFluxBounds()
        or not all(reaction.isSetKineticLaw() for reaction in model.getListOfReactions())
    )


def _is_cosmetic(error: Element) -> bool:
    number = error.getErrorId()
    about_annotations, about_notes = 10401 <= number <= 10404, 10801 <= number <= 10805
    return about_annotations or about_notes or error.getPackage() in _HARMLESS_PACKAGES


def _cause(error: Element) -> str:
    """libSBML's message is the rule, a reference to the specification, and then the particulars."""
    rule, _, rest = error.getMessage().partition("\nReference:")
    return " ".join((rest.partition("\n")[2].strip() or rule).split())
