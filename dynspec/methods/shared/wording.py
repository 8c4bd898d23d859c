"""Phrases that the answers and cautions of several tasks have in common."""

from collections.abc import Iterable

from dynspec.problem.errors import listing

MOST_NAMED = 6  # in a sentence; the tables have all


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def percent(share: float) -> str:
    return f"{100 * share:.10g}%"


def quoted(names: Iterable[str], most: int = 12) -> str:
    return listing((f"'{name}'" for name in names), most)
