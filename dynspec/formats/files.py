"""The one place where input files are opened: local paths only, within a size limit, and remembered."""

import gzip
import os
import unicodedata
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import IO
from zipfile import BadZipFile

from bs4.dammit import UnicodeDammit

from dynspec.problem import Location, limits
from dynspec.problem.errors import bad_input, suggest

BACKSLASHES = "In double quotes, YAML reads '\\' as an escape. Use single quotes, or write the path with '/'."
_DEEPEST = 100  # folders
_MOST_HELD_BYTES = 1 << 24
Content = bytes | IO[bytes]
Opener = Callable[[Path, Location | None], IO[bytes]]  # of a path, and the place that names it


def named_path(folder: Path, name: str) -> Path:
    """A path as a file names it, on Windows too."""
    return folder / name.replace("\\", "/")


def same_name(name: str, names: Collection[str]) -> str:
    """The one of `names` that macOS or Windows takes for `name`; else `name` itself."""
    if name in names:
        return name
    key = unicodedata.normalize("NFKC", name).lower()
    alike = [each for each in names if unicodedata.normalize("NFKC", each).lower() == key]
    return alike[0] if len(alike) == 1 else name


def as_stored(path: Path) -> Path:
    """The file that `path` means, if it is stored with its accents composed otherwise or in another letter case."""
    if os.path.lexists(path) or not 0 < len(path.parts) <= _DEEPEST or path.parent == path:
        return path
    folder = as_stored(path.parent)
    return folder / same_name(path.name, _names_in(folder))


def _names_in(folder: Path) -> list[str]:
    try:
        return [each.name for each in folder.iterdir()]
    except (OSError, ValueError):
        return []


def open_local(path: Path, named_at: Location | None) -> IO[bytes]:
    stored = as_stored(path)
    if stored.is_dir():
        raise bad_input(f"'{path}' is a folder", named_at, "Name a file inside it.")
    if not stored.is_file():
        remedy = "Give the path of a local file, relative to the file that names it."
        if any(character < " " for character in str(path)):
            remedy = BACKSLASHES
        raise bad_input(
            f"there is no file '{path}'", named_at, suggest(path.name, _names_in(stored.parent), remedy)
        )
    return stored.open("rb")


_opener: ContextVar[Opener] = ContextVar("opener", default=open_local)


@contextmanager
def reading_through(opener: Opener) -> Iterator[None]:
    """Meanwhile, every input comes from `opener`: out of an archive, or out of a run's copies."""
    token = _opener.set(opener)
    try:
        yield
    finally:
        _opener.reset(token)


def stored_bytes(path: Path) -> bytes:
    """A file that has been read before, just as it is stored."""
    with _opener.get()(path, None) as stream:
        return stream.read()


def stored_content(path: Path) -> Content:
    """Likewise, but a large one stays an open stream."""
    stream = _opener.get()(path, None)
    if stream.seek(0, 2) > _MOST_HELD_BYTES:
        return stream
    with stream:
        stream.seek(0)
        return stream.read()


def pieces(content: Content) -> Iterator[bytes]:
    if isinstance(content, bytes):
        yield content
        return
    content.seek(0)
    while piece := content.read(1 << 20):
        yield piece


class Files:
    """Reads the files of one problem. `read` then lists them as they were named, for a run folder to copy."""

    def __init__(self) -> None:
        self.read: dict[Path, None] = {}

    def stream(self, path: Path, named_at: Location | None = None) -> IO[bytes]:
        """For a file that is read piece by piece, and so needs no limit."""
        stream = _opener.get()(path, named_at)
        self.read[path] = None
        return stream

    def bytes(self, path: Path, named_at: Location | None = None, limit: int = limits.FILE_BYTES) -> bytes:
        """The content, unpacked if the name ends in `.gz`."""
        try:
            with _opener.get()(path, named_at) as stored:
                stream = gzip.open(stored) if path.suffix.lower() == ".gz" else stored  # noqa: SIM115
                stream.seek(limit)  # so that one that is too large is never held
                if stream.read(1):
                    raise bad_input(
                        f"'{path}' is larger than {limit >> 20} MiB", named_at, "Split it, or thin it."
                    )
                stream.seek(0)
                content = stream.read()
        except (OSError, EOFError, zlib.error, BadZipFile, UnicodeError) as error:
            raise bad_input(f"cannot read '{path}': {error}", named_at, "Check the file.") from None
        self.read[path] = None
        return content

    def text(self, path: Path, named_at: Location | None = None, limit: int = limits.FILE_BYTES) -> str:
        return decoded(self.bytes(path, named_at, limit), path)


def decoded(content: bytes, path: Path) -> str:
    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup if content else ""
    if text is None or "\0" in text:
        raise bad_input("this is not a text file", Location(str(path)), "Save it as UTF-8 text.")
    return text
