"""A first guess at the posterior: Gauss-Newton steps from the best runs, and Laplace's widths."""

import numpy as np

from surrogate.arrays import Array, Matrix, Vector
from surrogate.goals.calibration.likelihood import DataLikelihood
from surrogate.goals.calibration.unknowns import Unknowns
from surrogate.numerics.student_mixture import StudentMixture

STARTS, MOST_PEAKS = 24, 5
_STEPS = 5
_NUDGE = 5e-6
_WIDER = 2.0  # than Laplace's variance, since a guess that is too narrow is of no use


def best_fit(likelihood: DataLikelihood, unknowns: Unknowns, starts: Matrix) -> Matrix:
    """(1, d) the peak of the posterior near the first few `starts`, were the emulator exact."""
    at, cost, _ = _descended(likelihood, unknowns, starts[:3], 0.0)
    return unknowns.points(at[[cost.argmin()]])


def step_down(
    likelihood: DataLikelihood, unknowns: Unknowns, start: Matrix, reach: float
) -> Matrix:
    """As `best_fit`, within `reach` standard deviations of the prior, as a root mean square."""
    return unknowns.points(_descended(likelihood, unknowns, start, 0.0, reach)[0])


def peaks(likelihood: DataLikelihood, unknowns: Unknowns, starts: Matrix) -> StudentMixture:
    d, (at, cost, precision) = (
        unknowns.count,
        _descended(likelihood, unknowns, starts[:STARTS], 1.0),
    )
    chosen: list[int] = []
    for k in np.argsort(cost).tolist():
        apart = at[k] - at[chosen]
        if np.all(np.einsum("ki,kij,kj->k", apart, precision[chosen], apart) > 2 * d + 4):
            chosen.append(k)
    chosen = chosen[:MOST_PEAKS]
    scores, widths = likelihood.noise.guessed_scores()
    factors = np.tile(np.diag(np.append(np.zeros(d), widths)), (len(chosen), 1, 1))
    # By the singular values, since a posterior can be too thin for its inverse to stay positive.
    sizes, axes = np.linalg.eigh(precision[chosen])
    roots = axes * np.sqrt(_WIDER / np.maximum(sizes, 1))[:, None]
    upper = np.linalg.qr(roots.mT, mode="r")
    factors[:, :d, :d] = (upper * np.sign(upper.diagonal(0, 1, 2))[..., None]).mT
    weights = 1 / np.arange(1, len(chosen) + 1)
    means = np.hstack([at[chosen], np.tile(scores, (len(chosen), 1))])
    return StudentMixture(weights / weights.sum(), means, factors)


def _descended(
    likelihood: DataLikelihood,
    unknowns: Unknowns,
    starts: Matrix,
    wariness: float,
    reach: float = np.inf,
) -> tuple[Matrix, Vector, Array]:
    """The variables, costs and curvatures. `wariness` multiplies the emulator's variance."""
    at, damping = unknowns.inside(unknowns.of_points(starts)), np.ones((len(starts), 1))
    first, sd = at.copy(), unknowns.prior_sd
    cost, gradient, precision = _linearised(likelihood, unknowns, at, wariness)
    for _ in range(_STEPS):
        # A variable that is pressed against its bound stays there, and the others move.
        free = unknowns.inside(at - 1e-6 * np.sign(gradient)) != at
        reduced = np.where(free[:, None] & free[..., None], precision, np.eye(unknowns.count))
        step = np.linalg.solve(reduced, (gradient * free)[..., None])[..., 0]
        moved = at - damping * step - first
        length = np.sqrt(np.mean((moved / sd) ** 2, axis=1, keepdims=True))
        tried = unknowns.inside(first + moved / np.maximum(length / reach, 1))
        found = _linearised(likelihood, unknowns, tried, wariness)
        better = found[0] < cost
        for kept, new in zip((cost, gradient, precision, at), (*found, tried), strict=True):
            kept[better] = new[better]
        damping[~better] /= 3
    return at, cost, precision


def _linearised(
    likelihood: DataLikelihood, unknowns: Unknowns, at: Matrix, wariness: float
) -> tuple[Vector, Matrix, Array]:
    """Minus the log posterior, and its gradient and curvature with the emulator's error held."""
    (n, d), bounded = at.shape, unknowns.bounded[: unknowns.count]
    x = unknowns.points((at[:, None] + _NUDGE * np.eye(d + 1, d, -1)).reshape(-1, d))
    parts, doubt = likelihood.residuals(x)
    variances = np.concatenate([each.variances for each in likelihood.projections])
    levels = np.concatenate([[e.group.widening] * len(e.target) for e in likelihood.projections])
    total = levels + wariness * doubt[:: d + 1, None] * variances
    white = np.hstack(parts).reshape(n, d + 1, -1) / np.sqrt(total)[:, None]
    residuals, slopes = white[:, 0], (white[:, 1:] - white[:, :1]) / _NUDGE
    cost = np.sum(residuals**2 + np.log(total), axis=1) + at**2 @ ~bounded
    gradient = np.einsum("nij,nj->ni", slopes, residuals) + at * ~bounded
    curvature = slopes @ slopes.mT
    curvature *= 1 + 1e-12 * np.eye(d)
    return cost / 2, gradient, curvature + np.diag(unknowns.prior_sd**-2)
