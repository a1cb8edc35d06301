"""What the figures share: their look, and labels in which users' names stay text."""

import io
from math import asinh
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from surrogate.arrays import Array
from surrogate.emulator.output_scale import spans_decades
from surrogate.inputs import Inputs

BLUE, PALE, ORANGE, RED, GREY, INK = (
    "#1f5fa8",
    "#9dbfe3",
    "#e08a1e",
    "#c62f2f",
    "#8a939e",
    "#27303a",
)
HALF, FULL = 4.8, 9.8  # widths in inches
LONGEST_NAME = 32
MOST_DOTS = 3000


class Canvas(Figure):
    """A figure that pyplot knows nothing of, and that still shows itself in a notebook."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def canvas(
    width: float = HALF, height: float = 3.3, rows: int = 1, columns: int = 1, **sharing: Any
) -> tuple[Figure, list[Axes]]:
    figure = Canvas(figsize=(width, height), layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(GREY)
        axes.tick_params(which="both", color=GREY, labelcolor=INK, labelsize=9)
        axes.locator_params(nbins=6, steps=[1, 2, 5, 10])
        axes.ticklabel_format(scilimits=(-3, 5))
    return figure, panels


def text(name: object) -> str:
    """A name that matplotlib draws as it is written: no formula, and nothing that XML forbids."""
    plain = "".join(letter if letter.isprintable() else " " for letter in str(name))
    if len(plain) > LONGEST_NAME:
        plain = f"{plain[: LONGEST_NAME - 9]}…{plain[-8:]}"
    return plain.replace("$", r"\$")


def legend(axes: Axes, entries: list[tuple[Any, str]]) -> None:
    """Above the axes, where it hides no data."""
    handles, labels = zip(*entries, strict=True)
    placing: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0.1}
    shown = axes.legend(handles, [""] * len(labels), ncols=3, frameon=False, fontsize=9, **placing)
    # Set afterwards, since some releases drop a label that starts with an underscore.
    for slot, label in zip(shown.get_texts(), labels, strict=True):
        slot.set_text(label)


def log_scale(axes: Axes, side: str) -> None:
    """Call it once the data are drawn. Under a few decades, powers of ten are too few ticks."""
    axis = getattr(axes, f"{side}axis")
    low, high = axis.get_data_interval()
    axes.set(**{f"{side}scale": "log"})
    if high < 5 * low:
        axis.set_major_locator(_round_ticks())
    elif high < 100 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(NullLocator())


def _round_ticks() -> MaxNLocator:
    return MaxNLocator(5, steps=[1, 2, 5, 10], min_n_ticks=3)


def output_scale(axes: Axes, side: str, values: Array) -> None:
    """Logarithmic on the "x" or "y" side if the output's `values` span decades.

    Call it once the data are drawn. If they reach 0 or below, the scale is linear close to 0.
    """
    if not spans_decades(values):
        return
    if values.min() > 0 and getattr(axes, f"{side}axis").get_data_interval()[0] > 0:
        log_scale(axes, side)
    else:
        getattr(axes, f"set_{side}scale")("symlog", linthresh=_least_size(values))


def output_bins(values: Array, low: float, high: float, count: int) -> Array:
    """Edges that are evenly spaced on `output_scale`."""
    if not spans_decades(values):
        return np.linspace(low, high, count + 1)
    unit = _least_size(values) / (1 if 0 in values else 1000)
    return np.asarray(unit * np.sinh(np.linspace(asinh(low / unit), asinh(high / unit), count + 1)))


def _least_size(values: Array) -> float:
    return float(np.abs(values[values != 0]).min())


def input_axis(axes: Axes, side: str, inputs: Inputs, column: int) -> None:
    """Names the "x" or "y" side after an input, with the scale or ticks that suit it."""
    marginal, axis = inputs.marginals[column], getattr(axes, f"{side}axis")
    unit = f" ({text(marginal.unit)})" if marginal.unit else ""
    axis.set_label_text(text(inputs.columns[column]) + unit)
    if marginal.labels:
        step = 1 + len(marginal.labels) // 13
        names = [text(label) for label in marginal.labels][::step]
        slant = {"rotation": 30, "ha": "right"} if side == "x" and len("".join(names)) > 22 else {}
        axis.set_ticks(range(0, len(marginal.labels), step), names, **slant)
    elif marginal.levels is not None and len(marginal.levels) <= 6:
        axis.set_ticks(marginal.levels)
    elif marginal.logarithmic:
        log_scale(axes, side)
    else:
        axis.set_major_locator(_round_ticks())


def dots(axes: Axes, x: Any, y: Any, **style: Any) -> Any:
    """A scatter plot, thinned evenly if it has more dots than a page can show."""
    kept = np.random.default_rng(0).permutation(len(x))[:MOST_DOTS]
    colour = style.pop("c", None)
    style |= {"color": style.get("color", BLUE)} if colour is None else {"c": colour[kept]}
    look: dict[str, Any] = {
        "s": 16 if len(x) < 400 else 6,
        "alpha": 0.75,
        "linewidths": 0,
        "rasterized": len(x) > 400,
    }
    return axes.scatter(x[kept], y[kept], **(look | style))
