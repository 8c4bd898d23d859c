"""Names as people type them: in any letter case, with spaces, and with a unit after them."""

import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache

_SPELLINGS = {
    "ms msec millisecond milliseconds": 1e-3,
    "s sec secs second seconds": 1.0,
    "min mins minute minutes": 60.0,
    "h hr hrs hour hours": 3600.0,
    "d day days": 86_400.0,
    "wk week weeks": 7 * 86_400.0,
    "yr year years": 365.25 * 86_400.0,
}
SECONDS_IN = {unit: seconds for units, seconds in _SPELLINGS.items() for unit in units.split()}
_BRACKETED = re.compile(r"(.*?)\s*[(\[]([^()\[\]]*)[)\]]", re.DOTALL)
_TIME_IN = re.compile(rf"(time)[\s_/,.]+(?:in[\s_])?({'|'.join(SECONDS_IN)})", re.IGNORECASE)
# These say that a column holds something other than the quantity itself.
_NO_UNIT = re.compile(r"\b(log\d*|ln|se|sem|cv|ci|std|stdev|var|error|err)\b|10\^|[x×] ?10", re.IGNORECASE)
_LONGEST_HEADER = 200


@lru_cache(1 << 16)
def key_of(name: str) -> str:
    """What is left without letter case, spaces, and the '#' that numpy puts before a header."""
    return re.sub(r"^# |[\s_\u200b\ufeff]+", "", unicodedata.normalize("NFKC", name)).lower()


def match_name(spelled: str, names: Collection[str]) -> str | None:
    """The one name that `spelled` equals, exactly or else apart from letter case and spaces."""
    if spelled in names:
        return spelled
    key = key_of(spelled)
    matches = [name for name in names if key_of(name) == key]
    return matches[0] if len(matches) == 1 else None


def split_unit(header: str) -> tuple[str, str]:
    """'Time (h)' is time in h, '[ATP] (mM)' is ATP in mM, and 'x (SD)' is x_sd."""
    if len(header) > _LONGEST_HEADER:
        return header, ""
    found = _TIME_IN.fullmatch(header) or _BRACKETED.fullmatch(header)
    if found is None or (found[1] and _NO_UNIT.search(found[2])):
        return header, ""
    name, unit = found[1], found[2].strip()
    if not name:
        return unit, ""
    name = name[1:-1] if name[0] + name[-1] == "[]" else name
    return (f"{name}_sd", "") if unit.lower() == "sd" else (name, unit)


def match_header(header: str, names: Collection[str]) -> str | None:
    """The one name that a header spells, with its unit or without."""
    bare = split_unit(header)[0]
    return match_name(header, names) or (match_name(bare, names) if bare != header else None)
