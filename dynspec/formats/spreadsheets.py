"""Text in a table that a spreadsheet may open stays text."""

import re

# A spreadsheet computes a cell that starts with one of these signs, unless it is a number.
_COMPUTED = re.compile(r"(?![+-](?:inf|[\d.]+(?:[eE][+-]?\d+)?)\Z)(?:\s*[=+\-@]|[\t\r])")


def inert(text: str) -> str:
    return f"'{text}" if _COMPUTED.match(text) else text


def bracketed(formula: str) -> str:
    """For a formula that other programs must read too: brackets hide its leading minus sign."""
    return formula if inert(formula) == formula else f"({formula})"
