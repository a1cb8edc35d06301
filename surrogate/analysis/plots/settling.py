"""How a goal's answer settled."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from surrogate.analysis.plots.canvas import BLUE, PALE, canvas, legend, log_scale, text

_DECADES = 3  # shown on each side of the last value: the first intervals can span dozens


def answer_against_runs(
    history: Sequence[tuple[int, float, float, float]], name: str, logarithmic: bool
) -> Figure:
    """`history` has the runs, the value, and the ends of its interval, at each fit."""
    figure, (axes,) = canvas()
    runs, *curves = np.array(history, dtype=float).reshape(-1, 4).T
    last = curves[0][-1:].max(initial=0)
    if logarithmic := logarithmic and last > 0:
        curves = list(np.clip(curves, last / 10**_DECADES, last * 10**_DECADES))
    value, low, high = curves
    band = axes.fill_between(runs, low, high, color=PALE, linewidth=0)
    axes.vlines(runs[-1:], low[-1:], high[-1:], color=BLUE)
    (line,) = axes.plot(runs, value, "o-", color=BLUE, markersize=3)
    if logarithmic:
        log_scale(axes, "y")
    axes.set(xlabel="finished runs", ylabel=text(name), xlim=(0, 1.05 * runs.max(initial=1)))
    axes.grid(axis="y", alpha=0.3)
    legend(axes, [(line, "answer"), (band, "90% interval")])
    return figure
