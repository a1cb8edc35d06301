"""Figures of how good the model is, and of the runs behind it."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from matplotlib.figure import Figure

from surrogate.analysis.plots.canvas import (
    BLUE,
    FULL,
    GREY,
    HALF,
    ORANGE,
    RED,
    canvas,
    dots,
    input_axis,
    legend,
    log_scale,
    output_scale,
    text,
)
from surrogate.analysis.statistics import Statistics
from surrogate.arrays import Integers
from surrogate.inputs import Inputs
from surrogate.numerics.groups import equal_rows
from surrogate.runs import Runs

ROUNDING = 1e-16


def error_against_runs(history: Sequence[tuple[int, float]], tolerance: float | None) -> Figure:
    figure, (axes,) = canvas()
    runs, errors = np.array(history, dtype=float).reshape(-1, 2).T
    (line,) = axes.plot(runs, np.maximum(errors, ROUNDING), "o-", color=BLUE, markersize=3.5)
    entries = [(line, "stated error")]
    if tolerance:
        entries.append((axes.axhline(tolerance, color=ORANGE, linestyle="--"), "tolerance"))
    log_scale(axes, "y")
    axes.set(
        xlabel="finished runs",
        ylabel="error / standard deviation",
        xlim=(0, 1.05 * runs.max(initial=1)),
    )
    axes.grid(axis="y", alpha=0.3)
    legend(axes, entries)
    return figure


def held_out(statistics: Statistics, runs: Runs) -> Figure:
    """Each run against the prediction of a model that did not see its point."""
    output, name = statistics.response.output, text(statistics.name)
    done = np.flatnonzero(runs.done)
    group = equal_rows(runs.points[done])[1]
    scores = np.column_stack([component.held_out for component in output.components])
    # Of a long output, a sample of each run's values.
    row = np.repeat(np.flatnonzero(group < len(scores)), min(len(output.offset), 40))
    position = np.resize(np.random.default_rng(0).permutation(len(output.offset)), len(row))
    simulated = runs.outputs[statistics.name].reshape(len(runs), -1)[done[row], position]
    predicted = output.offset[position] + np.einsum(
        "nk,kn->n", scores[group[row]], output.basis[:, position]
    )

    figure, (axes,) = canvas()
    ends = [simulated.min(), simulated.max()]
    (line,) = axes.plot(ends, ends, color=GREY, linewidth=1, zorder=0)
    legend(axes, [(dots(axes, simulated, predicted), "runs"), (line, "perfect")])
    axes.set(xlabel=f"simulated {name}", ylabel="predicted without the run")
    for side in "xy":
        output_scale(axes, side, simulated)
    return figure


def sampled_points(inputs: Inputs, runs: Runs, ranking: Integers) -> Figure:
    """Pairs of the three inputs that most tell failed runs apart, or that matter most."""
    x = runs.points
    columns = list(dict.fromkeys([*_telling_failures(inputs, runs), *ranking.tolist()]))[:3]
    pairs = list(combinations(columns, 2)) or [(0, -1)]
    figure, panels = canvas(FULL if len(pairs) > 1 else HALF, 3.3, columns=len(pairs))
    for axes, (across, up) in zip(panels, pairs, strict=True):
        height = x[:, up] if up >= 0 else np.arange(len(x))
        entries = [
            (dots(axes, x[runs.done, across], height[runs.done]), f"{runs.done.sum():,} done")
        ]
        if (failed := runs.failed).any():
            crosses = dots(
                axes, x[failed, across], height[failed], color=RED, marker="x", linewidths=1.3, s=22
            )
            entries.append((crosses, f"{failed.sum():,} failed"))
        input_axis(axes, "x", inputs, across)
        if up >= 0:
            input_axis(axes, "y", inputs, up)
        else:
            axes.set_ylabel("run")
    legend(panels[0], entries)
    return figure


def _telling_failures(inputs: Inputs, runs: Runs) -> list[int]:
    """Up to two columns in which failed runs differ from the others by over 3 standard errors."""
    if not runs.failed.any():
        return []
    u = inputs.probabilities(runs.points)
    gap = np.abs(u[runs.failed].mean(axis=0) - u[runs.done].mean(axis=0))
    score = gap / np.sqrt((1 / runs.failed.sum() + 1 / runs.done.sum()) / 12)
    return [int(column) for column in np.argsort(-score)[:2] if score[column] > 3]
