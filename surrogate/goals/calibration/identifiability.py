"""What the draws show beyond each parameter's interval: ridges, and separate modes."""

import numpy as np

from surrogate.arrays import Matrix, Vector

#: Parameters cannot be told apart if knowing the others leaves less than this share of one's sd.
TIED = 0.2
MOST_IN_A_COMBINATION, MOST_COMBINATIONS = 4, 6
_GAP = 0.25  # of a parameter's range, with under one in 500 of the draws in it


def combinations(draws: Matrix, names: list[str]) -> dict[str, tuple[str, ...]]:
    """Formulas that the data fix far better than their parameters, with those parameters' names.

    Each is a product of powers or a sum, whichever is tighter. Failing both, a pair may lie on a
    curve, for which no formula is given.
    """
    found, positive = [], np.flatnonzero((draws > 0).all(axis=0))
    every = np.arange(len(names))
    for logs, columns in ((True, positive), (False, every)):
        table = np.log(draws[:, columns]) if logs else draws
        for first in range(len(columns) if len(columns) > 1 else 0):
            left, members, weights = _tightest(table, first)
            own = tuple(names[k] for k in columns[members])
            found.append((len(own), left, _formula(own, weights, logs), own))
    scores = (draws - draws.mean(axis=0)) / draws.std(axis=0)
    for k in every:
        powers = np.linalg.qr(np.vander(scores[:, k], 4))[0]
        off_curve = np.std(scores - powers @ (powers.T @ scores), axis=0)
        for other in np.flatnonzero((off_curve < TIED) & (every != k)):
            own = names[k], names[other]
            found.append((2, TIED, f"a curve of {own[1]} against {own[0]}", own))
    kept: dict[str, tuple[str, ...]] = {}
    for _, left, formula, own in sorted(found):
        if left <= TIED and not any(set(earlier) <= set(own) for earlier in kept.values()):
            kept[formula] = own
    return dict(list(kept.items())[:MOST_COMBINATIONS])


def _tightest(table: Matrix, first: int) -> tuple[float, list[int], Vector]:
    """Forward regression of one column on the others: the share left, the columns, and weights."""
    covariance, members = np.cov(table.T), [first]
    sd = np.sqrt(covariance.diagonal())
    left = correlation = covariance / np.outer(sd, sd)
    while len(members) < min(MOST_IN_A_COMBINATION, len(sd)) and left[first, first] > TIED**2:
        gains = left[first] ** 2 / np.maximum(left.diagonal(), 1e-12)
        gains[members] = -1
        members.append(best := int(gains.argmax()))
        left = left - np.outer(left[best], left[best]) / max(left[best, best], 1e-12)
    members.sort()
    weights = np.linalg.eigh(correlation[np.ix_(members, members)])[1][:, 0] / sd[members]
    return float(np.sqrt(max(left[first, first], 0))), members, weights / weights[0]


def _formula(names: tuple[str, ...], weights: Vector, logs: bool) -> str:
    text = names[0]
    for name, weight in zip(names[1:], weights[1:].tolist(), strict=True):
        size = f"{abs(weight):.2g}" if abs(abs(weight) - 1) > 0.02 else "1"
        if logs:
            text += f" {'*' if weight > 0 else '/'} {name}" + f"^{size}" * (size != "1")
        else:
            text += f" {'+' if weight > 0 else '-'} " + f"{size} * " * (size != "1") + name
    return text


def separate_ranges(draws: Vector) -> list[tuple[float, ...]]:
    """The ends and the share of each cluster of one parameter's draws."""
    steps = np.quantile(draws, np.linspace(0.02, 0.98, 481))
    gaps = np.flatnonzero(np.diff(steps) > _GAP * (steps[-1] - steps[0]))
    cluster = np.searchsorted((steps[gaps] + steps[gaps + 1]) / 2, draws)
    parts = [draws[cluster == k] for k in np.unique(cluster)]
    return [(*np.quantile(part, [0.05, 0.95]).tolist(), len(part) / len(draws)) for part in parts]
