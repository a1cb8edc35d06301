"""The report: one HTML page that needs nothing else."""

import base64
import io
import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from surrogate.analysis import verdict
from surrogate.analysis.optimum import Optimum, optimum
from surrogate.analysis.plots.behaviour import MOST_BARS
from surrogate.analysis.plots.gallery import MOST_CURVES, leading_ridge
from surrogate.analysis.statistics import Statistics
from surrogate.errors import path_of
from surrogate.goals.base import Illustration
from surrogate.inputs import MultivariateNormal
from surrogate.report.findings import Findings, Questions
from surrogate.result import Result
from surrogate.result.destination import check_destination, draft_of, opens_with

MOST_OUTPUTS = 12  # that get figures by default
MOST_ROWS = 40
_OPENING = r"\s*<!DOCTYPE html>.*: surrogate report</title>"


@dataclass(frozen=True, eq=False)
class Section:
    """What the page says of one output. `rows` are statistics of the value called `label`."""

    statistics: Statistics
    label: str
    rows: dict[str, Any]
    optima: dict[str, Optimum]
    figures: dict[str, str]


def write_report(
    result: Result,
    file: str | os.PathLike[str] | None = None,
    outputs: Sequence[str] = (),
    title: str | None = None,
) -> Path:
    """Write the page to `file`, by default beside the store and with its name."""
    store = result.store and result.store.resolve()
    name = store.name.removesuffix(".zarr") if store else "surrogate"
    path = path_of(file or (store.parent if store else Path()) / f"{name}.html")
    check_destination(path, "a report", opens_with(_OPENING))
    with draft_of(path) as draft:
        draft.write_text(render(result, outputs, title or name), encoding="utf-8")
    return path


def render(result: Result, outputs: Sequence[str], title: str) -> str:
    every = list(result.surrogate.outputs)
    chosen = [result.statistics(name) for name in outputs or every[:MOST_OUTPUTS]]
    pages = Environment(
        loader=PackageLoader("surrogate.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # A user's own style may ask for LaTeX or a dark background. Text is left for the browser to
    # draw, which also has the letters that matplotlib's font lacks.
    style = {**matplotlib.rcParamsDefault, "svg.fonttype": "none", "svg.hashsalt": "surrogate"}
    del style["backend"]
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        sections = [_section(result, statistics) for statistics in chosen]
        figures = {"error": result.plot.error(), "points": result.plot.points(chosen[0].name)}
        illustrations = [(*words, _image(figure)) for *words, figure in _illustrations(result)]
        images = {kind: _image(figure) for kind, figure in figures.items()}
    return pages.get_template("page.html").render(
        title=title,
        overview=result.overview,
        sections=sections,
        figures=images,
        illustrations=illustrations,
        left_out={name: result.errors[name] for name in ([] if outputs else every[MOST_OUTPUTS:])},
        inputs=[
            (name, v.size, _described(v), v.unit) for name, v in result.inputs.variables.items()
        ],
        verdict=verdict,
        most_rows=MOST_ROWS,
        most_bars=MOST_BARS,
        most_curves=MOST_CURVES,
        version=version("surrogate-builder"),
    )


def _illustrations(result: Result) -> list[Illustration]:
    if (answer := result.overview.answer) is None:
        return []
    if answer.headline() is None:
        return answer.illustrations()
    caption = "The answer after each fit, with its interval."
    return [Illustration("How it settled", caption, result.plot.answer()), *answer.illustrations()]


def _section(result: Result, statistics: Statistics) -> Section:
    output, plot = statistics.response.output, result.plot
    drawn = [plot.held_out, plot.sensitivity, plot.distribution, plot.curves]
    drawn += [plot.bands] * bool(output.shape) + [plot.ridge] * bool(leading_ridge(statistics))
    figures = {
        draw.__name__: _image(draw(statistics.name)) for draw in drawn if not output.constant
    }
    position = statistics.most_variable
    index = np.unravel_index(position, output.shape)
    rows = Findings.of(statistics, Questions()).rows()
    rows = {name: found[index] if index else found for name, found in rows.items()}
    signs = {} if output.constant else {"minimum": 1, "maximum": -1}
    optima = {kind: optimum(statistics.response, sign, position) for kind, sign in signs.items()}
    return Section(statistics, statistics.label(position), rows, optima, figures)


def _image(figure: Figure) -> str:
    """As the source of an <img>, in which a browser runs no script and fetches nothing."""
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", dpi=160, metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"


def _described(variable: Any) -> str:
    if isinstance(variable, MultivariateNormal):
        return "jointly normal"
    words = repr(variable)
    return words if len(words) < 120 else f"{words[:115]} …)"
