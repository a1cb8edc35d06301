"""Figures of what the output does, and of which inputs make it do so."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from surrogate.analysis.curves import response_curves
from surrogate.analysis.plots.canvas import (
    BLUE,
    FULL,
    GREY,
    HALF,
    INK,
    ORANGE,
    PALE,
    canvas,
    dots,
    input_axis,
    legend,
    output_bins,
    output_scale,
    text,
)
from surrogate.analysis.sensitivity import Sensitivity
from surrogate.analysis.statistics import Statistics
from surrogate.arrays import Vector
from surrogate.methods.ridge.fitted import FittedRidge
from surrogate.runs import Runs

MOST_BARS = 12
MOST_LINES = 5
FEW_VALUES = 12  # without coordinates, so few values are separate quantities and not a curve


def sensitivity_bars(statistics: Statistics) -> Figure:
    names, first, total = statistics.ranked(MOST_BARS)
    rows = np.arange(len(names))
    figure, (axes,) = canvas()
    entries = []
    for indices, shift, colour, label in (
        (first, -0.19, BLUE, "first-order"),
        (total, 0.19, PALE, "total"),
    ):
        entries.append((axes.barh(rows + shift, np.asarray(indices), 0.36, color=colour), label))
        axes.hlines(rows + shift, indices.low, indices.high, INK, linewidth=1)
    axes.set_yticks(rows, [text(name) for name in names])
    margin = 0.6 + max(0, 3 - len(rows)) / 2
    axes.set(
        ylim=(rows[-1] + margin, -margin),
        xlabel=f"share of the variance of {text(statistics.name)}",
    )
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    legend(axes, entries)
    return figure


def histogram(statistics: Statistics) -> Figure:
    output = statistics.response.output
    position = statistics.most_variable
    y = (
        output.offset[position]
        + statistics.distribution.sample().scores @ output.basis[:, position]
    )
    # A heavy tail would squeeze all the rest into one bar.
    least, low, high, most = np.quantile(y, [0.001, 0.05, 0.95, 0.999])
    below, above = 1e-9 * np.abs([least, most]) if least or most else (0.5, 0.5)
    seen = _runs_at(statistics, position)
    figure, (axes,) = canvas()
    shares, edges = np.histogram(y, output_bins(seen, least - below, most + above, 50))
    axes.stairs(shares / len(y), edges, fill=True, color=PALE)
    ends = [axes.axvline(end, color=BLUE, linestyle=":") for end in (low, high)]
    legend(axes, [(axes.axvline(float(y.mean()), color=BLUE), "mean"), (ends[0], "5% and 95%")])
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    axes.set(xlabel=statistics.label(position, text), ylabel="share of cases")
    output_scale(axes, "x", seen)
    return figure


def curves(statistics: Statistics, columns: list[int]) -> Figure:
    inputs = statistics.response.inputs
    position = statistics.most_variable
    across = len(columns) if len(columns) <= 4 else 3 if len(columns) in (5, 6, 9) else 4
    rows = math.ceil(len(columns) / across)
    figure, panels = canvas(
        FULL if across > 1 else HALF, 0.8 + 2.1 * rows, rows, across, sharey=True
    )
    found = response_curves(statistics.response, columns, position)
    for axes, column, curve in zip(panels, columns, found, strict=False):
        if inputs.discrete[column]:
            band: Any = axes.vlines(curve.x, curve.low, curve.high, PALE, linewidth=7)
            axes.margins(x=0.15)
        else:
            band = axes.fill_between(
                curve.x, curve.low, curve.high, color=PALE, alpha=0.5, linewidth=0
            )
        (line,) = axes.plot(
            curve.x, curve.mean, "o" if inputs.discrete[column] else "-", color=BLUE
        )
        input_axis(axes, "x", inputs, column)
    for axes in panels[len(columns) :]:
        axes.remove()
    output_scale(panels[0], "y", _runs_at(statistics, position))
    figure.supylabel(statistics.label(position, text), fontsize=10)
    labels = ["mean", "90% of cases, as the other inputs vary"]
    figure.legend(
        [line, band], labels, loc="outside upper left", ncols=2, frameon=False, fontsize=9
    )
    return figure


def ridge_summary(statistics: Statistics, ridge: FittedRidge, runs: Runs) -> Figure:
    """The runs along the ridge's directions, and the inputs' weights in those directions."""
    output, inputs = statistics.response.output, statistics.response.inputs
    x = runs.points[runs.done]
    y = (
        runs.outputs[statistics.name].reshape(len(runs), -1)[runs.done]
        @ output.basis[statistics.response.leading]
    )
    label = text(statistics.name) + (", leading component" if output.shape else "")
    # Signed so that each direction's largest weight is positive, as in `ridge.directions`.
    signs = np.sign([max(row, key=abs) for row in ridge.projection])
    lengths = signs * np.linalg.norm(ridge.projection, axis=1)
    u, weights = ridge.project(x) / lengths, (ridge.projection / lengths[:, None])[:2]

    figure, (left, right) = canvas(FULL, 3.5, columns=2)
    if ridge.rank == 1:
        grid = np.linspace(u.min(), u.max(), 200)
        (line,) = left.plot(grid, ridge.link(grid[:, None] * lengths), color=ORANGE, zorder=0)
        legend(left, [(dots(left, u[:, 0], y), "runs"), (line, "model")])
        left.set(xlabel="position along the direction", ylabel=label)
    else:
        figure.colorbar(dots(left, u[:, 0], u[:, 1], c=y), label=label)
        left.set(xlabel="direction 1", ylabel="direction 2")
    shown = np.argsort(-np.linalg.norm(weights, axis=0))[:MOST_BARS]
    rows, height = np.arange(len(shown)), 0.8 / len(weights)
    bars = [
        (
            right.barh(
                rows + (i - (len(weights) - 1) / 2) * height,
                row[shown],
                height,
                color=(BLUE, PALE)[i],
            ),
            f"direction {i + 1}",
        )
        for i, row in enumerate(weights)
    ]
    right.set_yticks(rows, [text(inputs.columns[column]) for column in shown])
    right.invert_yaxis()
    right.axvline(0, color=GREY, linewidth=0.8)
    right.set_xlabel("weight, per standard deviation of the input")
    legend(right, bars)
    return figure


def bands(statistics: Statistics) -> Figure:
    """Along an array output: its quantiles, and the total indices of the leading inputs."""
    shape, name = statistics.response.output.shape, text(statistics.name)
    if len(shape) == 2 and min(shape) > 1:
        return _maps(statistics)
    size, axis = statistics.response.size, statistics.axes[0]
    ordered = len(shape) == 1 and axis.values is not None
    along = np.asarray(axis.values if ordered else np.arange(size))
    named = len(shape) == 1 and statistics.response.output.axes
    separate = not ordered and size <= FEW_VALUES
    low, lower, median, upper, high = statistics.distribution.bands([0.05, 0.25, 0.5, 0.75, 0.95])

    figure, (left, right) = canvas(FULL, 3.5, columns=2)
    wide = _band(left, along, low, high, 0.45, separate)
    narrow = _band(left, along, lower, upper, 1.0, separate)
    (line,) = left.plot(along, median, "o" if separate else "-", color=BLUE)
    legend(left, [(line, "median"), (narrow, "50% of cases"), (wide, "90% of cases")])
    left.set_ylabel(name)

    leading = statistics.ranking[:MOST_LINES].tolist()
    sensitivity = Sensitivity(statistics.response, statistics.error, accuracy=0.005)
    total = np.asarray(sensitivity.indices([(column,) for column in leading])[1]).reshape(-1, size)
    lines = right.plot(along, total.T, "o" if separate else "-")
    names = [text(statistics.response.inputs.columns[column]) for column in leading]
    legend(right, list(zip(lines, names, strict=True)))
    right.yaxis.set_major_formatter(PercentFormatter(1))
    right.set(ylabel="total index", ylim=(-0.02, 1.02))
    for axes in (left, right):
        axes.set_xlabel(text(axis.name) if named else "position")
        if separate:
            axes.set_xticks(along)
    return figure


def _runs_at(statistics: Statistics, position: int) -> Vector:
    """One of the output's values in the finished runs."""
    response = statistics.response
    return np.asarray(
        response.values.reshape(-1, response.size)[response.region.runs.done, position]
    )


def _band(axes: Axes, x: Vector, low: Vector, high: Vector, alpha: float, separate: bool) -> Any:
    if separate:
        return axes.vlines(x, low, high, PALE, linewidth=10, alpha=alpha)
    return axes.fill_between(
        x, low, high, color=PALE, alpha=alpha, linewidth=0, rasterized=len(x) > 2000
    )


def _maps(statistics: Statistics) -> Figure:
    figure, panels = canvas(FULL, 3.5, columns=2)
    maps = {"mean": statistics.mean(), "standard deviation": statistics.std()}
    up, across = (
        np.arange(length) if axis.values is None else axis.values
        for axis, length in zip(statistics.axes, statistics.response.output.shape, strict=True)
    )
    for axes, (kind, values) in zip(panels, maps.items(), strict=True):
        image = axes.pcolormesh(across, up, np.asarray(values), rasterized=True)
        figure.colorbar(image, label=f"{kind} of {text(statistics.name)}")
        axes.set(xlabel=text(statistics.axes[1].name), ylabel=text(statistics.axes[0].name))
    return figure
