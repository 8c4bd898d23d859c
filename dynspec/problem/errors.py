"""What dynspec raises: located mistakes in the input, and runs that failed."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass, replace

from dynspec.problem import limits

_EXCERPT_WIDTH = 120


@dataclass(frozen=True)
class Location:
    """A place in a file. Lines and columns count from 1; `text` is the line as written."""

    file: str
    line: int | None = None
    column: int | None = None
    width: int = 1
    text: str | None = None

    def __str__(self) -> str:
        return ":".join(str(part) for part in (self.file, self.line, self.column) if part is not None)

    def within(self, offset: int, width: int) -> "Location":
        """A part of the marked text, or all of it when the part lies on a later line."""
        if self.column is None or offset > self.width:
            return self
        return replace(self, column=self.column + offset, width=max(width, 1))

    def excerpt(self) -> list[str]:
        if not self.text:
            return []
        column = (self.column or 1) - 1
        first = max(0, column - _EXCERPT_WIDTH // 2) if len(self.text) > _EXCERPT_WIDTH else 0
        shown = "".join(c if c.isprintable() else " " for c in self.text[first : first + _EXCERPT_WIDTH])
        indent = len(shown) - len(shown.lstrip())
        lines = ["    " + shown.strip()]
        if self.column is not None:
            marks = "^" * max(1, min(self.width, len(shown) - column + first))
            lines.append("    " + " " * (column - first - indent) + marks)
        return lines


@dataclass(frozen=True)
class Mistake:
    """One thing wrong with the input, and what to do about it."""

    message: str
    location: Location | None = None
    remedy: str = ""

    def __str__(self) -> str:
        lines = [self.message]
        if self.location is not None:
            lines = [f"{self.location}: {self.message}", *self.location.excerpt()]
        return "\n".join([*lines, f"  {self.remedy}"] if self.remedy else lines)


class SpecError(ValueError):
    """Bad input. `mistakes` lists every one that was found."""

    def __init__(self, *mistakes: Mistake) -> None:
        super().__init__(*mistakes)
        self.mistakes = mistakes

    def __str__(self) -> str:
        parts = [str(mistake) for mistake in self.mistakes[: limits.MISTAKES]]
        if len(self.mistakes) >= limits.MISTAKES:
            parts.append(f"Checking stops after {limits.MISTAKES} mistakes, so there may be more.")
        return "\n\n".join(parts)


class RunError(RuntimeError):
    """The input was valid, but a computation did not give a result."""


class SolveError(RunError):
    """The model could not be solved, or its likelihood is undefined, at these parameter values."""


def bad_input(message: str, location: Location | None = None, remedy: str = "") -> SpecError:
    return SpecError(Mistake(message, location, remedy))


class Mistakes:
    """Collects mistakes, so that a reader can go on and report all of them at once. A flood of them is raised."""

    def __init__(self) -> None:
        self._found: dict[Mistake, None] = {}

    def __len__(self) -> int:
        return len(self._found)

    def add(self, message: str, location: Location | None = None, remedy: str = "") -> None:
        self.absorb(bad_input(message, location, remedy))

    def absorb(self, error: SpecError) -> None:
        self._found.update(dict.fromkeys(error.mistakes))
        if len(self._found) >= limits.MISTAKES:
            self.raise_if_any()

    def raise_if_any(self) -> None:
        if not self._found:
            return
        places = {mistake: mistake.location or Location("") for mistake in self._found}
        files = list(dict.fromkeys(place.file for place in places.values()))
        rank = {m: (files.index(at.file), at.line or 0, at.column or 0) for m, at in places.items()}
        raise SpecError(*sorted(self._found, key=rank.__getitem__))


def suggest(name: str, known: Iterable[str], otherwise: str = "") -> str:
    """A remedy that offers the closest known name, and then `otherwise`."""
    spelled = {candidate.lower(): candidate for candidate in known}
    close = difflib.get_close_matches(name.lower()[:100], spelled, n=1, cutoff=0.65)
    if not close:
        return otherwise
    rest = f" Otherwise {otherwise[0].lower()}{otherwise[1:]}" if otherwise else ""
    return f"Did you mean '{spelled[close[0]]}'?{rest}"


def listing(names: Iterable[str], most: int = 12) -> str:
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
