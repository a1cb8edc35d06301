"""What a problem is written with: its inputs, its solver, and a cache of its values."""

import ast
import inspect
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from scipy import stats

from benchmarks.problems import Array, Problem, between

#: Delete it after a change to a solver, or to a helper that a problem calls.
CACHE = Path(tempfile.gettempdir(), "surrogate-benchmarks")


@dataclass(frozen=True)
class SolverProblem(Problem):
    """A problem whose values are kept on disk for as long as its code stays the same."""

    test_points: int = 1000
    code: str = ""

    def remembered(self, points: Array) -> Array:
        path = CACHE / f"{self.name}-{joblib.hash((self.code, points.tolist()))}.npy"
        if not path.exists():
            CACHE.mkdir(exist_ok=True)
            np.save(path, self.function(points))
        return np.load(path)


def problem(**inputs: Any) -> Callable[[Callable[..., float]], Problem]:
    """Turns a function of one named point into a `Problem`. A pair is a uniform range."""
    laws = {name: between(*law) if isinstance(law, tuple) else law for name, law in inputs.items()}

    def convert(run: Callable[..., float]) -> Problem:
        def function(points: Array) -> Array:
            return np.array([run(**dict(zip(laws, row, strict=True))) for row in points.tolist()])

        code = ast.unparse(ast.parse(inspect.getsource(run)))
        return SolverProblem(run.__name__, function, laws, code=code)

    return convert


def about(mean: float, share: float) -> Any:
    """A normal distribution whose standard deviation is a share of its mean."""
    return stats.norm(mean, share * mean)


def around(median: float, log_sd: float) -> Any:
    return stats.lognorm(log_sd, scale=median)


def report_of(command: str, deck_name: str, deck: str, report_name: str) -> str:
    """The file that a program writes when it is run on a deck, in a folder of its own."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, deck_name).write_text(deck)
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
        return Path(folder, report_name).read_text()
