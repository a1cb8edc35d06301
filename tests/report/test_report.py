"""The page in a real browser, the figures, the notebook's display and the two commands."""

import base64
import html
import json
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
import xarray as xr
from click.testing import CliRunner

import surrogate as sg
from benchmarks.report_screenshot import chromium
from surrogate.cli import main

MARKUP = "<img src=x onerror=alert(1)>"
DOLLARS = r"_$\frac$ & 温度"
TIME = np.linspace(0, 1, 30)

# Runs in a page that frames the report, since the report's own policy allows no script.
PROBE = """<iframe id="report" width="1000" srcdoc="%s"></iframe><pre id="found"></pre><script>
onload = () => {
  const page = report.contentDocument;
  found.textContent = JSON.stringify({
    text: page.body.innerText,
    images: Object.fromEntries([...page.images].map(image => [image.alt, image.naturalWidth])),
    fetched: report.contentWindow.performance.getEntriesByType("resource").length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  });
};
</script>"""


def simulator(**point):
    a, b = point[MARKUP], point[DOLLARS]
    if a > 0.8:
        raise ValueError("<script>diverged</script>")
    wave = xr.DataArray(a * TIME + b * TIME**2, {"$t^$": TIME}, "$t^$")
    return {"<b>$y^$</b>": 3 * a + b + 0.01 * len(point["kind"]), "wave": wave, "fixed": 1.0}


def build(*arguments, **options):
    return sg.build(*arguments, executor="inline", progress=False, **options)


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "study.zarr"
    inputs = {MARKUP: (0, 1), DOLLARS: (0, 1), "kind": sg.Choice(["$a^$", "<i>"])}
    build(simulator, inputs, budget=60, model="polynomial", design="sobol", store=path)
    return path


@pytest.fixture(scope="module")
def page(store):
    assert run("report", store).exit_code == 0
    return store.with_suffix(".html").read_text(encoding="utf-8")


def drawn_text(page):
    images = re.findall(r"data:image/svg\+xml;base64,([^\"]+)", page)
    drawings = [ElementTree.fromstring(base64.b64decode(image)) for image in images]
    return {text for drawing in drawings for text in drawing.itertext()}


def test_the_page_shows_every_figure_in_a_browser_and_fetches_nothing(page, tmp_path):
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not on the PATH.")
    probe = tmp_path / "probe.html"
    probe.write_text('<meta charset="utf-8">' + PROBE % html.escape(page), encoding="utf-8")
    dom = chromium(probe, "--dump-dom")
    found = json.loads(html.unescape(re.search(r'id="found">(.*?)</pre>', dom)[1]))

    assert set(found["images"]) == {
        "Error against runs",
        "Predicted against held-out values",
        "Sampled points",
        "Sensitivity",
        "Distribution",
        "Response to each input",
        "Across its 30 values",
    }
    assert min(found["images"].values()) > 300
    assert (found["fetched"], found["overflow"]) == (0, 0)
    verdict = found["text"].split("Accuracy and runs")[0]
    assert "The model of <b>$y^$</b> is excellent" in verdict
    assert f"<b>$y^$</b> depends most on {MARKUP} (8" in verdict
    assert f"Runs fail where {MARKUP} > 0." in verdict
    assert "fixed: No variation found" in verdict
    assert "<script>diverged</script>" in found["text"]


def test_names_stay_text_in_the_page_and_in_its_figures(page):
    assert not re.search(r"<script|<b>|<i>|src=x onerror=alert\(1\)>|https?://", page)
    assert {MARKUP, DOLLARS, "<b>$y^$</b>", "$t^$", "$a^$"} <= drawn_text(page)


def test_a_ridge_has_its_summary_plot():
    inputs = {"x": sg.Normal(0, 1, size=3)}
    build(lambda x: np.tanh(x @ [1, 0.5, 0]), inputs, budget=40, model="ridge", store="r.zarr")
    figure = sg.load("r.zarr").plot.ridge()
    along, values = figure.axes[0].collections[0].get_offsets().T
    assert np.abs(np.diff(values[np.argsort(along)])).sum() == pytest.approx(np.ptp(values), 0.01)
    weights = [abs(bar.get_width()) for bar in figure.axes[1].patches]
    assert weights == pytest.approx([2 / 5**0.5, 1 / 5**0.5, 0], abs=0.01)


def test_figures_show_the_results_own_numbers(store):
    result, name = sg.load(store), "<b>$y^$</b>"
    bars = [bar.get_width() for bar in result.plot.sensitivity(name).axes[0].patches]
    assert bars[:3] == pytest.approx([0.85, 0.15, 0], abs=0.02)
    simulated, predicted = result.plot.held_out("wave").axes[0].collections[0].get_offsets().T
    assert np.abs(simulated - predicted).max() < 1e-6
    done, failed = (dots.get_offsets() for dots in result.plot.points().axes[0].collections)
    assert len(done) + len(failed) == 60 and done[:, 0].max() < 0.8 < failed[:, 0].min()
    assert result.plot.error()._repr_png_().startswith(b"\x89PNG")
    for draw in (result.plot.ridge, result.plot.bands, result.plot.sensitivity):
        with pytest.raises(sg.InputError, match="fixed"):
            draw("fixed")


def test_figures_leave_pyplot_unloaded(store):
    code = (
        f"import sys, surrogate; surrogate.load({str(store)!r}).plot.error(); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "matplotlib.figure" in loaded and "pyplot" not in loaded


def test_a_notebook_shows_the_verdict_as_text(store):
    shown = sg.load(store)._repr_html_()
    assert f"depends most on {html.escape(MARKUP)}" in shown
    assert "<img" not in shown and "<script" not in shown


def test_stats_prints_json_with_intervals(store):
    asked = ["-q", 0.5, "--above", 1.7, "--minimum", "--maximum", "--pairwise", "--json"]
    found = json.loads(run("stats", store, *asked).stdout)
    y = found["<b>$y^$</b>"]
    assert y["mean"]["low"] <= y["mean"]["value"] <= y["mean"]["high"]
    assert y["quantiles"][0]["value"] == pytest.approx(1.735, abs=0.05)
    assert y["above"][0]["value"] == pytest.approx(0.5, abs=0.05)
    assert y["minimum"]["point"] == {MARKUP: 0, DOLLARS: 0, "kind": "<i>"}
    assert y["sobol"][MARKUP]["total"]["value"] == pytest.approx(0.85, abs=0.02)
    assert "Runs fail where" in y["condition"] and len(y["pairwise"]) == 3
    assert len(found["wave"]["std"]["high"]) == 30
    assert found["fixed"]["sobol"]["kind"]["first"]["value"] is None


def test_stats_prints_a_table(store):
    printed = run("stats", store, "--output", "wave", "--output", "fixed", "--maximum").stdout
    assert "wave at $t^$ = 1\n" in printed and "in value [29]" in printed
    assert "Sobol indices are undefined" in printed and "Runs fail where" in printed


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["stats", "-q", 50], "between 0 and 1"),
        (["stats", "--output", "waev"], 'Did you mean "wave"'),
        (["report", "-o", "missing/page.html"], "no folder"),
    ],
)
def test_bad_options_exit_with_2(store, arguments, words):
    outcome = run(arguments[0], store, *arguments[1:])
    assert outcome.exit_code == 2 and words in outcome.output


def test_a_report_never_overwrites_part_of_its_store(store):
    assert run("report", store, "-o", store / "zarr.json").exit_code == 2
    assert len(sg.load(store).runs.run) == 60
