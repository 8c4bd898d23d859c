"""COMBINE archives (Bergmann et al. 2014, BMC Bioinformatics 15:369): a zip file with a manifest."""

import io
import logging
import os
import re
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import IO, Any
from xml.etree import ElementTree

from pydantic import BaseModel, ValidationError

from dynspec.formats.copies import RECORD, Copies
from dynspec.formats.files import Files, reading_through, same_name
from dynspec.formats.movies.stacks import SUFFIXES as MOVIE_SUFFIXES
from dynspec.formats.study import Study
from dynspec.problem import Location, SpecError, limits
from dynspec.problem.errors import bad_input, listing, suggest

SUFFIXES = (".omex", ".sedx", ".zip")
_MAX_INDEX_BYTES = 16 << 20
_MANIFEST = "manifest.xml"
_COMBINE = "http://identifiers.org/combine.specifications/"
_MEDIA = "http://purl.org/NET/mediatypes/"
SBML, PETAB = f"{_COMBINE}sbml", f"{_COMBINE}petab"
_MEDIA_TYPES = {
    ".csv": "text/csv", ".tsv": "text/tab-separated-values", ".html": "text/html",
    ".json": "application/json", ".yaml": "application/yaml", ".yml": "application/yaml",
    ".svg": "image/svg+xml", ".pdf": "application/pdf", ".gz": "application/gzip",
}  # fmt: skip
_log = logging.getLogger(__name__)


def is_archive(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


class Archive:
    """An archive whose members have been checked to stay within its folder and within the limits."""

    def __init__(self, path: Path, stream: IO[bytes]) -> None:
        self.path = path
        with self._reading():
            self._zip = zipfile.ZipFile(stream)
        listed = self._zip.infolist()
        if (
            len(listed) > limits.ARCHIVE_FILES
            or sum(each.file_size for each in listed) > limits.ARCHIVE_BYTES
        ):
            most = f"{limits.ARCHIVE_FILES:,} files or {limits.ARCHIVE_BYTES >> 30} GiB"
            raise self.refusal(f"this archive expands to more than {most}", "Pack fewer or smaller files.")
        self.members = {self._checked_name(each): each for each in listed if not each.is_dir()}

    def refusal(self, message: str, remedy: str) -> SpecError:
        return bad_input(message, Location(str(self.path)), remedy)

    def read(self, name: str, most: int) -> bytes:
        with self._reading(), self._zip.open(self.members[name]) as stream:
            return stream.read(most)

    def open(self, name: str) -> IO[bytes]:
        """A large member is unpacked only as far as it is read, which its reader limits."""
        member = self.members[name]
        with self._reading():
            # A movie is read back and forth, and each step back would unpack it from its start.
            if member.file_size <= _MAX_INDEX_BYTES or name.lower().endswith(MOVIE_SUFFIXES):
                return io.BytesIO(self.read(name, member.file_size + 1))
            return self._zip.open(member)

    def extract(self, folder: Path) -> None:
        """Into a new folder. Every member becomes a plain file, a link too."""
        for name, member in self.members.items():
            with self._reading(), self._zip.open(member) as stream:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                with (folder / name).open("wb") as target:
                    shutil.copyfileobj(stream, target)

    def _checked_name(self, member: zipfile.ZipInfo) -> str:
        name = PurePosixPath(member.filename.replace("\\", "/"))
        if name.is_absolute() or any(part == ".." or re.match("[A-Za-z]:", part) for part in name.parts):
            raise self.refusal(
                f"its file {member.filename!r} would lie outside it", "Pack it with relative paths."
            )
        # The other methods expand without bound before their size is known.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or member.flag_bits & 1:
            message = f"its file {member.filename!r} is encrypted or compressed in an unusual way"
            raise self.refusal(message, "Pack it as an ordinary zip file.")
        return str(name)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, NotImplementedError) as error:
            raise self.refusal(f"cannot unpack this archive: {error}", "Get a whole copy of it.") from None


def write_archive(path: Path, files: Mapping[str, Path], master: str, formats: Mapping[str, str]) -> None:
    """`files` gives the source of each member. `formats` is for those whose extension does not tell."""
    manifest = ElementTree.Element("omexManifest", xmlns=f"{_COMBINE}omex-manifest")
    ElementTree.SubElement(manifest, "content", location=".", format=f"{_COMBINE}omex")
    ElementTree.SubElement(manifest, "content", location=f"./{_MANIFEST}", format=f"{_COMBINE}omex-manifest")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for name, source in files.items():
            suffix = source.suffix.lower()
            usual = (
                SBML
                if suffix in (".xml", ".sbml")
                else _MEDIA + _MEDIA_TYPES.get(suffix, "application/octet-stream")
            )
            entry = ElementTree.SubElement(
                manifest, "content", location=f"./{name}", format=formats.get(name, usual)
            )
            entry.set("master", str(name == master).lower())
            archive.write(source, name)
        ElementTree.indent(manifest)
        archive.writestr(_MANIFEST, ElementTree.tostring(manifest, "utf-8", xml_declaration=True))


def load_archive(
    path: Path, overrides: Mapping[str, Any], load: Callable[[Path, Mapping[str, Any]], Study]
) -> Study:
    """The study in an archive. Nothing is unpacked to disk, and no file outside the archive is read."""
    if sum(is_archive(Path(part)) for part in path.parts) > limits.ARCHIVE_DEPTH:
        raise bad_input(
            f"archives lie over {limits.ARCHIVE_DEPTH} deep here",
            Location(str(path)),
            "Unzip the outer ones.",
        )
    archive = Archive(path, io.BytesIO(Files().bytes(path)))
    copies = _copies(archive)

    def open_member(wanted: Path, named_at: Location | None) -> IO[bytes]:
        name = (copies and copies.find(path, wanted)) or Path(os.path.relpath(wanted, path)).as_posix()
        name = same_name(name, archive.members)
        if name not in archive.members:
            remedy = suggest(name, archive.members, "Add it to the archive: no file outside it is read.")
            raise bad_input(f"'{path}' holds no file '{name}'", named_at, remedy)
        return archive.open(name)

    main = copies.spec if copies else _main_file(archive)
    if not copies and any(b"<sedML" in archive.read(name, 1 << 12) for name in archive.members):
        _log.warning(
            "%s: only '%s' is loaded. The SED-ML's simulations and changes are not applied.", path, main
        )
    with reading_through(open_member):
        study = load(path / main, {**(copies.overrides if copies else {}), **overrides})
    return replace(study, path=path, files=(path,))


class _Record(BaseModel):
    inputs: Copies


def _copies(archive: Archive) -> Copies | None:
    """Of an archive that dynspec has packed."""
    try:
        return _Record.model_validate_json(archive.read(RECORD, _MAX_INDEX_BYTES)).inputs
    except (KeyError, ValidationError):
        return None


def _main_file(archive: Archive) -> str:
    """A problem before a bare model, each known by its content; among several, the manifest's master."""
    kinds = (
        (
            "PEtab problems",
            (".yaml", ".yml"),
            rb"(?m)^(\xef\xbb\xbf)?[\"']?(format_version|dynspec)[\"']? *:",
        ),
        ("SBML models", (".xml", ".sbml"), rb"<(\w+:)?sbml[\s>]"),
    )
    for plural, suffixes, mark in kinds:
        named = (name for name in archive.members if name.lower().endswith(suffixes))
        found = [name for name in named if re.search(mark, archive.read(name, 1 << 16))]
        masters = _masters(archive) if len(found) > 1 else set()
        found = [name for name in found if name in masters] or found
        if len(found) > 1:
            message = f"this archive holds several {plural}, and no one master: {listing(found)}"
            raise archive.refusal(message, "Unzip it, and give the file that you mean.")
        if found:
            return found[0]
    raise archive.refusal(
        "this archive holds no PEtab problem and no SBML model", "Convert its model to SBML."
    )


def _masters(archive: Archive) -> set[str]:
    if _MANIFEST not in archive.members:
        return set()
    try:
        entries = ElementTree.fromstring(archive.read(_MANIFEST, _MAX_INDEX_BYTES)).iterfind("{*}content")
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise archive.refusal(f"its {_MANIFEST} is not valid XML: {error}", "Mend or remove it.") from None
    masters = (each for each in entries if each.get("master", "").lower() in ("true", "1"))
    return {str(PurePosixPath(each.get("location", ""))).lstrip("/") for each in masters}
