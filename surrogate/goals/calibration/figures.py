"""The corner plot, and the data over the predicted band."""

from collections.abc import Sequence

import numpy as np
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
from surrogate.arrays import Matrix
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
                axes.stairs(np.diff(inputs.marginals[across].cdf(edges)), edges, color=GREY)
            axes.set_yticks([])
        input_axis(axes, "x", inputs, across)
        axes.tick_params(axis="x", labelrotation=45)
        axes.label_outer()
    return figure


def data_over_band(bands: Sequence[Band]) -> Figure:
    across = min(len(bands), 3)
    down = -(-len(bands) // across)
    figure, panels = canvas(HALF if across == 1 else FULL, 3.3 * down**0.8, down, across)
    for axes, band in zip(panels, bands, strict=False):
        at, measured, predicted, reach = band.table.T
        if len(np.unique(at)) > 2:
            axes.fill_between(at, predicted - reach, predicted + reach, color=PALE, linewidth=0)
            axes.plot(at, predicted, color=BLUE, linewidth=1)
        else:
            axes.errorbar(at, predicted, reach, fmt="_", color=BLUE, ecolor=PALE, elinewidth=12)
        dots(axes, at, measured, color=INK, s=10 if len(at) < 100 else 2, zorder=3)
        axes.set(xlabel=text(band.axis), ylabel=text(band.output))
        axes.set_title(text(band.experiment), fontsize=9)
    for axes in panels[len(bands) :]:
        axes.set_visible(False)
    return figure
