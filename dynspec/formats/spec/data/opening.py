"""Open the table that an entry of the spec names, with the entry's options applied."""

from collections.abc import Collection
from dataclasses import replace

from dynspec.formats.spec.schema import DataSpec, InputSpec
from dynspec.formats.spec.schema.tables import TableOptions
from dynspec.formats.spec.source import Key, Source
from dynspec.formats.tables import Layout, Table, match_header, read_table
from dynspec.formats.tables.headers import key_of
from dynspec.formats.tables.numerals import Mark, as_number
from dynspec.problem.errors import listing, suggest

_NOT_VALUES = ("time", "t", "experiment", "condition", "observable", "replicate", "cell")


def decimal_mark(spec: TableOptions) -> Mark | None:
    return None if spec.decimal is None else "," if spec.decimal == "comma" else "."


def open_table(
    source: Source, spec: DataSpec | InputSpec, landmarks: list[str], names: Collection[str], *entry: Key
) -> Table:
    """Its header holds one of the `landmarks`, and its values stand under some of the `names`."""
    at, layout = source.at(*entry, "file"), Layout(landmarks, [[*names, *spec.columns]], spec.sheet)
    table = read_table(source.files, source.path(spec.file, *entry, "file"), layout, at)
    renamed = {}
    if (counter := table.row_numbers()) and match_header(counter, names) is None:
        renamed[counter] = ""
    for old, new in (spec.columns | dict.fromkeys(spec.ignore, "")).items():
        if header := table.find(old):
            renamed[header] = new
        else:
            remedy = suggest(old, table.columns, f"Use one of: {listing(table.columns, 40)}.")
            source.mistakes.add(f"'{spec.file}' has no column '{old}'", at, remedy)
    kept = {old: new for old in table.columns if (new := renamed.get(old, old))}
    if len(set(kept.values())) < len(kept):
        source.mistakes.add(f"two columns of '{spec.file}' get the same name", at, "List one under 'ignore'.")
    return replace(
        table,
        columns={
            new: _without([] if match_header(new, _NOT_VALUES) else spec.missing, table.columns[old])
            for old, new in kept.items()
        },
        # To rename a column is to vouch for its unit. That of the time is still converted.
        units={new: table.unit(old) if new in (old, "time") else "" for old, new in kept.items()},
        decimal=decimal_mark(spec),
        as_saved=table.columns,
    )


def check_unit(source: Source, table: Table, header: str, quantity: str, remedy: str) -> None:
    """No unit is converted, so a quantity must have the same one wherever it is stated."""
    if unit := table.unit(header):
        first, where = source.units.setdefault(quantity, (unit, table.at()))
        if _unit_key(first) != _unit_key(unit):
            message = f"'{header}' is in {unit} here, but '{quantity}' is in {first} at {where}"
            source.mistakes.add(message, table.at(), remedy)


def _unit_key(unit: str) -> str:
    return key_of(unit).replace("μ", "u")


def _without(missing: list[str], cells: list[str]) -> list[str]:
    if not missing:
        return cells
    words, codes = set(map(key_of, missing)), set(map(as_number, missing)) - {None}
    absent = {cell for cell in set(cells) if key_of(cell) in words or (codes and as_number(cell) in codes)}
    return ["" if cell in absent else cell for cell in cells]
