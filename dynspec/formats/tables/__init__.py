"""The one table reader: delimited text, workbooks and Parquet, as people save them."""

from dynspec.formats.tables.headers import match_header, match_name
from dynspec.formats.tables.numerals import is_missing, is_number, missing_among
from dynspec.formats.tables.reading import Layout, parse_table, read_table
from dynspec.formats.tables.table import Table

SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet")

__all__ = [
    "SUFFIXES",
    "Layout",
    "Table",
    "is_missing",
    "is_number",
    "match_header",
    "match_name",
    "missing_among",
    "parse_table",
    "read_table",
]
