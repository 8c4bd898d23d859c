"""A method's figures as files: vector graphics whose text can still be edited."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from dynspec.methods.base import Plot

# Without dates and random identifiers, the same figure gives the same bytes.
_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "dynspec", "pdf.fonttype": 42}
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
_DOTS_PER_INCH = 200  # of dense clouds of points, which are drawn as pixels


def figure_files(plot: Plot) -> dict[str, bytes]:
    """The content for each file extension."""
    import matplotlib

    files = {}
    with matplotlib.rc_context(_STYLE), _without_typesetting_tables():
        figure = plot.draw()
        _flatten_clouds(figure)
        for extension, metadata in _UNDATED.items():
            stream = io.BytesIO()
            figure.savefig(stream, format=extension, metadata=metadata, dpi=_DOTS_PER_INCH)
            files[extension] = stream.getvalue()
    return files


def _flatten_clouds(figure: Any) -> None:
    """Makes one image of a panel's `rasterized` artists. Saving would paint a whole page for each panel and format."""
    from matplotlib.backends.backend_agg import RendererAgg
    from matplotlib.image import AxesImage

    clouds = {
        on: [each for each in (*on.lines, *on.collections) if each.get_rasterized()] for on in figure.axes
    }
    if not any(clouds.values()):
        return
    figure.set_dpi(_DOTS_PER_INCH)
    width, height = np.ceil(figure.bbox.size).astype(int)
    page = RendererAgg(width, height, _DOTS_PER_INCH)
    for on, artists in clouds.items():
        if not artists:
            continue
        on.apply_aspect()
        on.get_xlim(), on.get_ylim()  # settles the limits while the artists are there
        for artist in sorted(artists, key=lambda each: each.get_zorder()):
            artist.draw(page)
            artist.set_visible(False)
        left, bottom, right, top = box = np.round(on.bbox.extents).astype(int)
        pixels = np.asarray(page.buffer_rgba())[::-1][bottom:top, left:right].copy()
        (x0, y0), (x1, y1) = on.transAxes.inverted().transform(box.reshape(2, 2))
        image = AxesImage(on, interpolation="none", origin="lower", extent=(x0, x1, y0, y1))
        image.set(
            data=pixels, transform=on.transAxes, zorder=min(each.get_zorder() for each in artists) - 1e-3
        )
        on.add_image(image)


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
