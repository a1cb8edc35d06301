"""Which columns are inputs, and how they are distributed, where the user has not said."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy.special import ndtri

from surrogate.arrays import Array, Matrix, Vector
from surrogate.errors import listed
from surrogate.inputs import Choice, Distribution, Inputs, LogUniform, Tabulated, Uniform
from surrogate.tables.column import Column
from surrogate.tables.spelling import is_missing, key, readings, tidy
from surrogate.tables.table import unit_of

_INDEX = re.compile(
    r"unnamed: \d+|#|id|idx|index|(run|row|rep|replicate|repeat) ?(id|no|number|#)?"
)
# These may also be a category, such as a load case, and are an index only if no value repeats.
_PERHAPS_INDEX = re.compile(
    r"(run|case|sample|sim|simulation|job|trial|experiment|eval|point|design)? ?"
    r"(id|no|nr|number|index|name|#)?"
)
_MOST_LABELS = 100
_MOST_DESCRIBED = 12
_KNOTS = 21
_MOST_TO_CORRELATE = 200


def holds_numbers(column: Column) -> bool:
    """Judged by most cells, so that a slip in one is refused and does not make a category."""
    if column.numeric:
        return True
    cells = column.cells.ravel()
    sample = cells[:: 1 + len(cells) // 500].tolist()
    filled = [text for text in map(tidy, sample) if not is_missing(text)]
    return 2 * sum(bool(readings(text)) for text in filled) >= len(filled)


def why_unused(column: Column) -> str | None:
    """Why a column that nobody named can be neither an input nor an output."""
    cells = column.cells
    if not cells.ndim:
        return "constant"
    if np.isnan(cells).all() if column.numeric else not any(map(tidy, cells.flat)):
        return "empty"
    if cells.ndim == 1 and _is_index(key(column.name), cells):
        return "an index"
    if holds_numbers(column):
        return None
    counts = Counter(column.texts())
    mostly_blank = counts[""] > cells.size / 2
    if mostly_blank or len(set(map(key, counts))) > min(max(cells.size / 2, 2), _MOST_LABELS):
        return "free text"
    return None


def _is_index(name: str, cells: NDArray[Any]) -> bool:
    if not (surely := _INDEX.fullmatch(name)) and not _PERHAPS_INDEX.fullmatch(name):
        return False
    texts = set(map(tidy, cells.tolist()))
    counts_or_names = all(text.isdecimal() or not readings(text) for text in texts)
    return counts_or_names and (bool(surely) or len(texts) == len(cells))


def distribution_of(column: Column) -> Distribution | None:
    """The simplest distribution that the values do not contradict, or None for a constant."""
    size = column.cells.shape[1] if column.cells.ndim > 1 else None
    unit = unit_of(column)
    if not holds_numbers(column):
        labels = _labels(column)
        return Choice(labels, size=size, unit=unit) if len(labels) > 1 else None
    values = np.unique(table := column.finite())
    if len(values) == 1 or not np.ptp(table, axis=0).any():
        return None
    low, high = values[0], values[-1]
    if len(values) == 2:  # nothing is known of what lies between
        return Choice(values.tolist(), size=size, unit=unit)
    ranks = np.linspace(0, 1, len(values))
    best: Distribution = Uniform(low, high, size=size, unit=unit)
    distance = np.abs(best.cdf(values) - ranks).max()
    if low > 0 and high > 10 * low:
        logarithmic = LogUniform(low, high, size=size, unit=unit)
        if (nearer := np.abs(logarithmic.cdf(values) - ranks).max()) < distance / 2:
            best, distance = logarithmic, nearer
    # Kolmogorov's test at about 5%. Tighter than 0.02, a table would gain nothing.
    if distance < max(1.3 / math.sqrt(len(values)), 0.02):
        return best
    cumulative = np.linspace(0, 1, min(_KNOTS, len(values)))
    return Tabulated(
        np.quantile(values, cumulative).tolist(), cumulative.tolist(), size=size, unit=unit
    )


def _labels(column: Column) -> list[str]:
    """Each label in its commonest spelling. Case does count in symbols, such as "m" and "M"."""
    texts = column.texts()
    if "" in texts:
        raise column.refusal(texts.index(""), "is not a category. Give it a value.")
    spellings: dict[str, str] = {}
    for text, _ in sorted(Counter(texts).items(), key=lambda item: (-item[1], item[0])):
        spellings.setdefault(key(text) if len(text) > 2 else text, text)
    return sorted(spellings.values())


def correlations_in(inputs: Inputs, points: Matrix) -> dict[tuple[str, str], float]:
    """The correlations of normal scores, within each group of columns that clearly move together.

    Taken as independent, such inputs would fill corners where the table has no runs.
    """
    columns = np.flatnonzero(~inputs.discrete & (np.ptp(points, axis=0) > 0))
    points = (
        np.unique(points[:, columns], axis=0)
        if 1 < len(columns) <= _MOST_TO_CORRELATE
        else points[:0]
    )
    if len(points) < 8:
        return {}
    matrix = 0.999 * np.asarray(np.corrcoef([_normal_scores(column) for column in points.T]))
    # By Fisher's transform; chance passes this for some pair in under one table of a thousand.
    chance = math.sqrt(2 * math.log(200 * len(columns) ** 2) / (len(points) - 3))
    clear = np.abs(np.arctanh(matrix)) > max(chance, 0.1)
    _, group = scipy.sparse.csgraph.connected_components(clear)
    names = [inputs.columns[column] for column in columns]
    return {
        (names[i], names[j]): round(float(matrix[i, j]), 6)
        for i, j in np.argwhere(np.triu(group[:, None] == group, 1))
    }


def _normal_scores(values: Vector) -> Array:
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray(ndtri((np.cumsum(counts) - counts / 2)[which] / len(values)))


def in_words(variables: Mapping[str, Distribution]) -> str:
    phrases = []
    for name, variable in list(variables.items())[:_MOST_DESCRIBED]:
        low, high = variable.support
        shape = {Uniform: "uniform", LogUniform: "log-uniform"}.get(
            type(variable), "as in the table"
        )
        words = f"{shape}, from {low:.5g} to {high:.5g}"
        if isinstance(variable, Choice):
            words = f"one of {listed(map(tidy, variable.values))}"
        phrases.append(
            f"{name}: {f'{variable.size} values, each ' if variable.size else ''}{words}"
        )
    if len(variables) > _MOST_DESCRIBED:
        phrases.append(f"and {len(variables) - _MOST_DESCRIBED:,} more")
    return "".join(f"\n  {phrase}" for phrase in phrases)
