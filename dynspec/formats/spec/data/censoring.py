"""A column of measured values, some of which only say on which side of a limit they lie."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dynspec.formats.spec.schema.tables import EVERY, LimitOptions
from dynspec.formats.spec.source import Source
from dynspec.formats.tables import Table, is_missing, match_name, missing_among
from dynspec.formats.tables.table import MOST_ROWS_REPORTED
from dynspec.problem.errors import Mistakes, listing, suggest

Floats = NDArray[np.float64]

LIMITS = ("lloq", "lod", "uloq")
FLAGS = ("blq", "cens")
_WORDS = {
    **dict.fromkeys(("blq", "bql", "bloq", "blloq", "<loq", "<lloq", "<lq", "<ql", "<blq"), "lloq"),
    **dict.fromkeys(("nd", "bld", "bdl", "blod", "<lod", "<llod", "<dl", "notdetected", "undetected"), "lod"),
    **dict.fromkeys(("alq", "aql", "aloq", "auloq", ">loq", ">uloq"), "uloq"),
}
# A word, a sign and a number, as in BLQ, <=0.05, <LOQ (0.05) or BLQ<0.05.
_CENSORED = re.compile(
    r"(?P<word>[<>]? ?[a-z][a-z. ]*)?[(\[ ]*(?P<sign>[<>]=?|[≤≥⩽⩾])? *(?P<limit>[-−+.,\d][^)\]]*)?[)\]]?"
)
_MAY_BE_CENSORED = re.compile(r"^[<>≤≥⩽⩾A-Za-z]", re.MULTILINE)
_LONGEST = 60
_VALUES = (
    "Write a number such as 1234.5, or a limit such as <0.05. If it means no value, list it under 'missing'."
)


@dataclass(frozen=True)
class Values:
    value: Floats  # NaN if it is missing or wrong
    side: NDArray[np.int64]  # -1: below `value`; 1: above it; 0: equal to it
    is_inclusive: NDArray[np.bool_]  # as in <=5
    is_present: NDArray[np.bool_]


def read_values(
    table: Table, header: str, limits: Mapping[str, Floats], flags: Mapping[str, str], mistakes: Mistakes
) -> Values:
    """`limits` has each row's, or NaN, for those that are stated. `flags` has the headers of the `FLAGS`."""
    cells = table.columns[header]
    side, is_inclusive = np.zeros(len(cells), np.int64), np.zeros(len(cells), bool)
    bare, named = list(cells), {kind: np.zeros(len(cells), bool) for kind in LIMITS}
    if _MAY_BE_CENSORED.search("\n".join(cells)):
        read = {
            cell: found for cell in set(filter(_MAY_BE_CENSORED.match, cells)) if (found := _censored(cell))
        }
        for row in (row for row, cell in enumerate(cells) if cell in read):
            side[row], is_inclusive[row], bare[row], kind = read[cells[row]]
            if not bare[row]:
                named[kind][row] = True
    value = table.numbers(header, mistakes, bare, _VALUES)
    if "cens" in flags:
        flag = _flag(table, flags["cens"], (-1, 0, 1), mistakes)
        side = np.where(flag == 0, side, -flag)
    if "blq" in flags:
        named["lloq"] |= (_flag(table, flags["blq"], (0, 1), mistakes) == 1) & (side == 0)
    if "lloq" in limits:
        named["lloq"] |= (side == 0) & (value < limits["lloq"])
    is_present = ~missing_among(cells)
    for kind, rows in named.items():
        value[rows] = limits[kind][rows] if kind in limits else np.nan
        side[rows], is_present[rows] = 1 if kind == "uloq" else -1, True
        for row in np.flatnonzero(rows & np.isnan(value))[:1]:
            what = f"'{cells[row]}' in column '{header}'" if not bare[row] and cells[row] else "this row"
            example = ">900" if kind == "uloq" else "<0.05"
            remedy = f"Give the data's entry an '{kind}', add a column '{kind}', or write it as in {example}."
            remedy += f" If it means not measured, add 'missing: {cells[row]}'." if kind == "lod" else ""
            mistakes.add(f"{what} is beyond a limit that is not stated", table.at(row), remedy)
    return Values(value, side, is_inclusive, is_present)


def stated_limits(spec: LimitOptions, names: Sequence[str]) -> dict[str, Floats]:
    """Those of the entry, for rows that measure these `names`."""
    found = {}
    for kind in LIMITS:
        if stated := getattr(spec, kind):
            each = {name: stated.get(match_name(name, stated) or EVERY, np.nan) for name in set(names)}
            found[kind] = np.array([each[name] for name in names], float)
    return found


def check_limit_names(source: Source, index: int, known: Collection[str]) -> None:
    for kind in LIMITS:
        for name in getattr(source.spec.data[index], kind):
            if name != EVERY and name not in known:
                remedy = suggest(name, known, f"Use one of: {listing(known)}.")
                source.mistakes.add(
                    f"nothing is called '{name}'", source.key_at("data", index, kind, name), remedy
                )


def _censored(cell: str) -> tuple[int, bool, str, str] | None:
    """The side, whether the limit is included, the limit's text if there is one, and its kind."""
    found = None if is_missing(cell) or len(cell) > _LONGEST else _CENSORED.fullmatch(cell.lower())
    if found is None:
        return None
    word, sign, limit = re.sub(r"[. ]", "", found["word"] or ""), found["sign"] or "", found["limit"] or ""
    kind = _WORDS.get(word, "")
    if (word and not kind) or not (kind or (sign and limit)) or (limit and is_missing(limit.strip())):
        return None
    is_above = sign[0] in ">≥⩾" if sign else kind == "uloq"
    if kind and is_above != (kind == "uloq"):
        return None
    return 1 if is_above else -1, sign not in ("", "<", ">"), limit.strip(), kind


def _flag(table: Table, header: str, allowed: tuple[int, ...], mistakes: Mistakes) -> NDArray[np.int64]:
    words = {"yes": "1", "y": "1", "true": "1", "no": "0", "n": "0", "false": "0"}
    cells = [words.get(cell.lower(), cell) for cell in table.columns[header]]
    remedy = f"Use {', '.join(map(str, allowed))}."
    values = np.nan_to_num(table.numbers(header, mistakes, cells, remedy))
    is_allowed = np.isin(values, allowed)
    for row in np.flatnonzero(~is_allowed)[:MOST_ROWS_REPORTED]:
        mistakes.add(f"'{cells[row]}' in column '{header}' is not a flag", table.at(row), remedy)
    return np.where(is_allowed, values, 0).astype(np.int64)
