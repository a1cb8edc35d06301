"""A Pareto front."""

from collections.abc import Sequence
from itertools import combinations

from matplotlib.figure import Figure

from surrogate.analysis.plots.canvas import FULL, HALF, ORANGE, canvas, dots, legend, text
from surrogate.arrays import Matrix
from surrogate.errors import InputError

_COLUMNS = 3


def pareto_front(names: Sequence[str], values: Matrix, marked: Sequence[float]) -> Figure:
    """`values` (designs, objectives), with a panel for each pair of objectives."""
    if not len(values):
        raise InputError(
            "A front needs several objectives and a feasible design, and there is none."
        )
    pairs = list(combinations(range(len(names)), 2))
    rows, columns = -(-len(pairs) // _COLUMNS), min(len(pairs), _COLUMNS)
    figure, panels = canvas(HALF if columns == 1 else FULL, 3.3 * rows, rows, columns)
    for axes, (across, up) in zip(panels, pairs, strict=False):
        front = dots(axes, values[:, across], values[:, up])
        middle = axes.scatter(marked[across], marked[up], s=70, color="none", edgecolors=ORANGE)
        axes.set(xlabel=text(names[across]), ylabel=text(names[up]))
    for axes in panels[len(pairs) :]:
        axes.remove()
    legend(panels[0], [(front, "front"), (middle, "most balanced")])
    return figure
