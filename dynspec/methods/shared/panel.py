"""Axes that draw in a third of the time. matplotlib's own make five artists for each tick, and measure them thrice."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis, YAxis
from matplotlib.ticker import NullLocator


class Panel(Axes):
    """Its ticks are at the bottom and at the left, and all look like the first. It has no grid."""

    def _init_axis(self) -> None:
        self.xaxis, self.yaxis = _Across(self, clear=False), _Upward(self, clear=False)
        self.spines["bottom"].register_axis(self.xaxis)
        self.spines["left"].register_axis(self.yaxis)


class _OneTick(Axis):
    along: str

    def draw(self, renderer: Any) -> None:
        has_minor = not isinstance(self.get_minor_locator(), NullLocator) and len(self.get_minorticklocs())
        if has_minor or not self.get_visible() or not (shown := self._shown()):
            super().draw(renderer)
            return
        marks, label = self.majorTicks[0].tick1line, self.majorTicks[0].label1
        marks.set(**{f"{self.along}data": list(shown)})
        marks.draw(renderer)
        longest, boxes = max(shown.values(), key=len), []
        for place, text in shown.items():
            getattr(label, f"set_{self.along}")(place)
            label.set_text(text)
            label.draw(renderer)
            if text is longest or label.get_rotation():
                boxes.append(label.get_window_extent(renderer))
        gap = renderer.points_to_pixels(self.labelpad)
        if self.along == "x":
            self.label.set_y(min(box.y0 for box in boxes) - gap)
        else:
            self.label.set_x(min(box.x0 for box in boxes) - gap)
        self.label.draw(renderer)
        self.offsetText.set_text(self.get_major_formatter().get_offset())
        self._update_offset_text_position(boxes, [])  # type: ignore[attr-defined]
        self.offsetText.draw(renderer)

    def _shown(self) -> dict[float, str]:
        places, scaled = self.get_majorticklocs(), self.get_transform().transform
        texts = self.get_major_formatter().format_ticks(list(places))
        low, high = sorted(scaled(self.get_view_interval()))
        within = np.abs(scaled(np.asarray(places, float)) - (low + high) / 2) <= (high - low) * (0.5 + 1e-10)
        return {place: text for place, text, is_in in zip(places, texts, within, strict=True) if is_in}


class _Across(_OneTick, XAxis):
    along = "x"


class _Upward(_OneTick, YAxis):
    along = "y"
