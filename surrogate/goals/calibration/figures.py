"""The corner plot, and the data over the predicted band."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from surrogate.analysis.plots.canvas import (
    BLUE,
    FULL,
    GREY,
    HALF,
    INK,
    PALE,
    canvas,
    dots,
    input_axis,
    text,
)
from surrogate.arrays import Matrix, Vector
from surrogate.goals.calibration.bands import Band
from surrogate.inputs import Inputs

_BINS = 30


def corner_plot(inputs: Inputs, draws: Matrix, columns: Sequence[int]) -> Figure:
    count = len(columns)
    side = min(FULL, max(HALF, 1.7 * count))
    figure, panels = canvas(side, side if count > 1 else 3.3, count, count, sharex="col")
    for (row, place), axes in zip(np.ndindex(count, count), panels, strict=True):
        across, up = columns[place], columns[row]
        if place > row:
            axes.set_visible(False)
            continue
        if place < row:
            dots(axes, draws[:1500, across], draws[:1500, up], s=3, alpha=0.3)
            input_axis(axes, "y", inputs, up)
        else:
            low, high = draws[:, across].min(), draws[:, across].max()
            spaced = np.geomspace if inputs.marginals[across].logarithmic else np.linspace
            edges = spaced(low, high, _BINS + 1) if high > low else low + np.array([-0.5, 0.5])
            counts = np.histogram(draws[:, across], edges)[0]
            axes.stairs(counts / len(draws), edges, fill=True, color=BLUE)
            if not inputs.discrete[across]:
                axes.stairs(
                    np.diff(inputs.marginals[across].cdf(edges)), edges, baseline=None, color=GREY
                )
            axes.set_yticks([])
        input_axis(axes, "x", inputs, across)
        axes.tick_params(axis="x", labelrotation=45)
        axes.label_outer()
    return figure


def data_over_band(bands: Sequence[Band]) -> Figure:
    """Below each panel is the same less the prediction, since a good band is too thin to see."""
    across = min(len(bands), 3)
    down = -(-len(bands) // across)
    size = HALF if across == 1 else FULL, 4.2 * down**0.8
    figure, panels = canvas(*size, 2 * down, across, height_ratios=[2, 1] * down)
    pairs = np.reshape(np.arange(len(panels)), (down, 2, across)).swapaxes(1, 2).reshape(-1, 2)
    for (top, bottom), band in zip(pairs, bands, strict=False):
        at, measured, predicted, reach = band.table.T
        _draw(panels[top], at, measured, predicted, reach)
        _draw(panels[bottom], at, measured - predicted, 0 * predicted, reach)
        panels[top].set_ylabel(text(band.output))
        panels[top].set_title(text(band.experiment), fontsize=9)
        panels[bottom].set(xlabel=text(band.axis), ylabel="residual")
    for unused in pairs[len(bands) :].flat:
        panels[unused].set_visible(False)
    return figure


def _draw(axes: Axes, at: Vector, measured: Vector, predicted: Vector, reach: Vector) -> None:
    if len(np.unique(at)) > 2:
        axes.fill_between(at, predicted - reach, predicted + reach, color=PALE, linewidth=0)
        axes.plot(at, predicted, color=BLUE, linewidth=1)
    else:
        axes.errorbar(at, predicted, reach, fmt="_", color=BLUE, ecolor=PALE, elinewidth=12)
    dots(axes, at, measured, color=INK, s=10 if len(at) < 100 else 2, zorder=3)
