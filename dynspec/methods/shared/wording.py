"""Phrases that the answers and cautions of several tasks have in common."""

import math
from collections.abc import Iterable, Mapping

from dynspec.problem.errors import listing

MOST_NAMED = 6  # in a sentence; the tables have all


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def percent(share: float) -> str:
    return f"{100 * share:.10g}%"


def quoted(names: Iterable[str], most: int = 12) -> str:
    return listing((f"'{name}'" for name in names), most)


def moment(time: float | None) -> str:
    """Completes "at"."""
    return "steady state" if time is None or math.isinf(time) else f"time {time:g}"


def medians(summary: Mapping[str, Mapping[str, float]]) -> str:
    """With their 90% intervals."""
    each = (f"{name} = {m['q50']:.4g} ({m['q05']:.4g} to {m['q95']:.4g})" for name, m in summary.items())
    return listing(each, MOST_NAMED)


def about_bounds(names: Iterable[str]) -> str:
    return f"On a bound: {listing(names)}. The data may prefer a value beyond it."


def about_undetermined(names: Iterable[str]) -> str:
    return f"The data do not determine {listing(names)}: other values fit equally well."


def sum_text(terms: Iterable[tuple[float, str]], text: str = "") -> str:
    """`text`, with each coefficient times its factor added to it."""
    for value, factor in terms:
        is_one_over = factor == "1" or factor.startswith("1/")
        product = f"{abs(value):.4g}" + (factor[1:] if is_one_over else f"*{factor}")
        text += (" - " if value < 0 else " + ") + product if text else ("-" if value < 0 else "") + product
    return text or "0"
