"""Dates and clock times as people write them. Nothing is guessed: what can be read two ways is refused."""

import contextlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from dynspec.problem import Location
from dynspec.problem.errors import bad_input

DAY = 86_400.0
_LONGEST = 64
_CLOCK = re.compile(
    r"(?:^(-)?|(?<=[\sT]))(\d+):([0-5]\d)(?::([0-5]\d))?([.,]\d+)?\s*(?:([ap])\.?m\.?)?"
    r"\s*(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?$",
    re.IGNORECASE,
)
_ONE_WAY = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d", "%d %b %y", "%d%b%Y")
_ORDERS = {
    "day-first": ("%d %m %Y", "%d %m %y"),
    "month-first": ("%m %d %Y", "%m %d %y"),
    "year-first": ("%y %m %d",),
}
_EXAMPLES = "Write a number, or a moment such as 2024-03-01 08:30."


@dataclass(frozen=True)
class Moments:
    """Days and seconds are kept apart, so that differences are exact."""

    days: NDArray[np.float64] | None  # None if there are clock times only
    seconds: NDArray[np.float64]


def read_moments(
    texts: Sequence[str], at: Callable[[int], Location], order: str | None, clock: str | None
) -> Moments:
    """`order` is that of dates such as 01/02/2024, and `clock` tells whether 1:30 is `h:mm` or `mm:ss`."""
    dates, seconds, zoned = [], np.zeros(len(texts)), np.zeros(len(texts), bool)
    for index, text in enumerate(texts):
        if len(text) > _LONGEST:
            raise bad_input(f"'{text[:_LONGEST]}…' is not a time", at(index), _EXAMPLES)
        found = _CLOCK.search(text)
        dates.append(date := text[: found.start()].rstrip(" ,T") if found else text)
        if found:
            if not (date or found[4] or found[6] or clock):
                remedy = "Under 'time', add 'clock: h:mm' or 'clock: mm:ss'."
                raise bad_input(
                    f"'{text}' could be hours and minutes, or minutes and seconds", at(index), remedy
                )
            value = _seconds(found, is_dated=bool(date), short_is_minutes=clock == "mm:ss")
            if value is None:
                raise bad_input(f"'{text}' has no valid time of day", at(index), _EXAMPLES)
            seconds[index], zoned[index] = value, bool(found[7])
    days = _days(dates, at, order) if any(dates) else None
    for what, has in (("a date", np.array([*map(bool, dates)])), ("a time zone", zoned)):
        if has.any() and not has.all():
            lacking, other = int(np.argmin(has)), int(np.argmax(has))
            message = f"'{texts[lacking]}' lacks {what}, but '{texts[other]}' has one"
            raise bad_input(message, at(lacking), f"Give {what} to every time and to 'zero', or to none.")
    return Moments(days, seconds)


def _seconds(found: re.Match[str], is_dated: bool, short_is_minutes: bool) -> float | None:
    minus, first, second, third, fraction, half, zone = found.groups()
    hours, part = int(first), float(f"0.{fraction[1:]}") if fraction else 0.0
    if hours > (12 if half else 24 if is_dated else hours):
        return None
    if half:
        hours = hours % 12 + 12 * (half.lower() == "p")
    if third:
        total = 3600 * hours + 60 * int(second) + int(third) + part
    else:
        total = (60 * hours + int(second) + part) * (1 if short_is_minutes and not (is_dated or half) else 60)
    if zone and zone[0] in "+-":
        offset = 3600 * int(zone[1:3]) + 60 * int(zone[3:].lstrip(":") or 0)
        total -= offset if zone[0] == "+" else -offset
    return -total if minus else total


def _days(dates: list[str], at: Callable[[int], Location], order: str | None) -> NDArray[np.float64]:
    """One order must fit all the dates, and no other order that fits may read them differently."""
    orders = [order] if order else list(_ORDERS)
    read: dict[str, dict[str, int | None]] = {}
    for date in filter(None, dict.fromkeys(dates)):
        sure = _day(date, _ONE_WAY)
        read[date] = {each: sure or _day(date, _ORDERS[each]) for each in orders}
        fitting = [each for each in orders if read[date][each]]
        if not fitting:
            is_date = any(_day(date, patterns) for patterns in _ORDERS.values())
            flaw = (
                f"is not {' or '.join(orders)}, as the other dates are"
                if is_date
                else "is not a number or a date"
            )
            remedy = "Write all dates alike, and check 'dates' under 'time'." if is_date else _EXAMPLES
            raise bad_input(f"the time '{date}' {flaw}", at(dates.index(date)), remedy)
        orders = fitting
    for date, days in read.items():
        if len({days[each] for each in orders}) > 1:
            choices = " or ".join(f"'dates: {each}'" for each in orders)
            message = f"the date '{date}' could be {' or '.join(orders)}"
            raise bad_input(message, at(dates.index(date)), f"Under 'time', add {choices}.")
    return np.array([read[date][orders[0]] if date else 0 for date in dates], float)


def _day(date: str, patterns: Sequence[str]) -> int | None:
    words = re.sub(r"[\s.,/-]+", " ", date).strip()
    for pattern in patterns:
        with contextlib.suppress(ValueError):
            return datetime.strptime(words, pattern).toordinal()
    return None
