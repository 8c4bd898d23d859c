"""A method's figures as files: vector graphics whose text can still be edited."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dynspec.methods.base import Plot

# Without dates and random identifiers, the same figure gives the same bytes.
_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "dynspec", "pdf.fonttype": 42}
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
_DOTS_PER_INCH = 300  # of dense clouds of points, which are drawn as pixels


def figure_files(plot: Plot) -> dict[str, bytes]:
    """The content for each file extension."""
    import matplotlib

    files = {}
    with matplotlib.rc_context(_STYLE), _without_typesetting_tables():
        figure = plot.draw()
        for extension, metadata in _UNDATED.items():
            stream = io.BytesIO()
            figure.savefig(stream, format=extension, metadata=metadata, dpi=_DOTS_PER_INCH)
            files[extension] = stream.getvalue()
    return files


@contextmanager
def _without_typesetting_tables() -> Iterator[None]:
    """A PDF places each glyph itself. Cutting a font's rules for that to size takes longer than the drawing."""
    from fontTools import subset

    usual = subset.Options

    def options(**given: Any) -> Any:
        return usual(drop_tables=[*usual().drop_tables, "GSUB", "GPOS", "GDEF", "MATH", "kern"], **given)

    subset.Options = options
    try:
        yield
    finally:
        subset.Options = usual
