"""The shortcuts in drawing, against matplotlib's own way."""

import io

import numpy as np
import pytest
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from dynspec.methods.base import Plot
from dynspec.methods.shared.drawing import make_logarithmic, name_panel, panels
from dynspec.methods.shared.panel import Panel
from dynspec.runs.figures import figure_files

STYLES = {
    "plain": lambda on: None,
    "with a factor": lambda on: on.set(xlim=(0, 3e7), ylim=(2e-9, -2e-9)),
    "logarithmic": lambda on: make_logarithmic(on, "y"),
    "minor ticks": lambda on: on.set_xscale("log"),
    "named": lambda on: on.set_xticks([1, 2, 3, 9], ["WWW", "iiiii", "c", "outside"], rotation=90),
    "bare": lambda on: on.set_xticks([]),
}


def pixels(figure, dpi=72):
    stream = io.BytesIO()
    figure.savefig(stream, format="png", dpi=dpi)
    return np.asarray(Image.open(stream), float)


@pytest.mark.parametrize("style", STYLES)
def test_a_panel_looks_like_matplotlibs_axes(style):
    def drawn(kind):
        figure = Figure(figsize=(4, 3))
        on = figure.add_axes((0.25, 0.3, 0.7, 0.6), axes_class=kind)
        on.plot([1, 2, 3], [0.5, 40, 900])
        name_panel(on, "title", "across", "up")
        STYLES[style](on)
        return pixels(figure)

    assert np.array_equal(drawn(Panel), drawn(Axes))


def test_a_cloud_is_saved_as_one_image_in_its_place():
    def cloud():
        figure, axes = panels(2)
        points = np.random.default_rng(0).lognormal(size=(2, 300))
        axes[1].plot(*points, "o", alpha=0.3, rasterized=True)
        axes[1].scatter(*points[::-1] + 1, rasterized=True)
        make_logarithmic(axes[1], "y")
        return figure

    saved = cloud()
    assert figure_files(Plot("", lambda: saved))["svg"].count(b"<image") == 1
    assert (np.abs(pixels(saved, 200) - pixels(cloud(), 200)) > 60).mean() < 2e-4
