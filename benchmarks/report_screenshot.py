"""Makes docs/images/report.png: the report of a small study, in headless Chromium.

python -m benchmarks.report_screenshot
"""

import os
import subprocess
import tempfile
from pathlib import Path

import surrogate as sg
from benchmarks.harness import IMAGES, QUIET
from surrogate.report.page import write_report

QUIET_BROWSER = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--hide-scrollbars",
]
STIFFNESS = {"solid": 1.0, "I-beam": 0.88, "tube": 0.75}
INPUTS = {
    "length": sg.Uniform(1, 2, unit="m"),
    "load": sg.Normal(1000, 150, unit="N"),
    "height": sg.Uniform(0.035, 0.06, unit="m"),
    "modulus": sg.LogNormal(200, 15, unit="GPa"),
    "section": sg.Choice(list(STIFFNESS)),
}


def beam(
    length: float, load: float, height: float, modulus: float, section: str
) -> dict[str, float]:
    """The tip deflection of a cantilever, in millimetres."""
    if load * length / height**2 > 1.3e6:
        raise RuntimeError("no convergence: a plastic hinge formed at the root")
    inertia = STIFFNESS[section] * height**4 / 12
    return {"deflection": load * length**3 / (3e6 * modulus * inertia)}


def chromium(page: Path, *options: str) -> str:
    """Opens a page in a new profile, and returns what the browser prints."""
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        flags = [*QUIET_BROWSER, *["--no-sandbox"] * as_root, f"--user-data-dir={profile}"]
        command = ["chromium", *flags, *options, page.as_uri()]
        return subprocess.run(command, capture_output=True, timeout=180, check=True).stdout.decode()


if __name__ == "__main__":
    result = sg.build(beam, INPUTS, budget=90, tolerance=1e-4, **QUIET)
    image = IMAGES / "report.png"
    with tempfile.TemporaryDirectory() as folder:
        page = write_report(result, Path(folder) / "beam.html", title="Cantilever beam")
        chromium(page, "--window-size=1040,2120", f"--screenshot={image}")
