"""One ridge, with a cubic spline through runs placed along it.

The third step of the procedure in Mayer's poster on the complexity of learning one neuron. With
n runs in d inputs, its error falls as (n - d)⁻⁴ for a link with four derivatives.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from surrogate.arrays import Integers, Matrix, Vector
from surrogate.contracts.model import Observations
from surrogate.contracts.posterior import Posterior
from surrogate.inputs import Inputs
from surrogate.inputs.space import Scaling
from surrogate.methods.ridge.finite_differences import Differences, forward_difference_gradient
from surrogate.methods.ridge.fitted import FittedRidge
from surrogate.validation.linear_posterior import LinearPosterior
from surrogate.validation.spline_error import interpolation_error, leave_one_out_residuals

LEAST_KNOTS = 6


@dataclass(frozen=True, eq=False, kw_only=True)
class SplineRidge(FittedRidge):
    """link(u) = c[0] h³ + c[1] h² + c[2] h + c[3], with c = coefficients[:, j], h = u - knots[j].

    j is the last knot at or below u, or 0 if there is none. The first and last pieces are straight,
    so the link continues along its tangents.
    """

    knots: Vector  # (m,), rising
    coefficients: Matrix  # (4, m)
    piece_error: Vector  # (m,) the root mean square error in each piece

    def _pieces(self, u: Matrix) -> tuple[Integers, Vector]:
        piece = np.maximum(np.searchsorted(self.knots, u[:, 0], side="right") - 1, 0)
        return piece, u[:, 0] - self.knots[piece]

    def link(self, u: Matrix) -> Vector:
        piece, h = self._pieces(u)
        c = self.coefficients[:, piece]
        return np.asarray(((c[0] * h + c[1]) * h + c[2]) * h + c[3])

    def link_gradient(self, u: Matrix) -> Matrix:
        piece, h = self._pieces(u)
        c = self.coefficients[:, piece]
        return np.asarray((3 * c[0] * h + 2 * c[1]) * h + c[2])[:, None]

    def link_error(self, u: Matrix) -> Vector:
        return self.piece_error[self._pieces(u)[0]]

    def ridge_posterior(self, inputs: Inputs) -> Posterior:
        """A bump at each knot, with independent heights: the runs part each piece from the next.

        Errors i knots apart then have a correlation of about exp(-i²).
        """
        places = np.arange(len(self.knots))

        def features(x: Matrix) -> Matrix:
            u = self.project(x)
            bumps = np.exp(-2 * (np.interp(u, self.knots, places) - places) ** 2)
            return bumps * (self.link_error(u) / np.linalg.norm(bumps, axis=1))[:, None]

        return LinearPosterior(features, np.zeros(len(places)), np.eye(len(places)), self.noise)

    def describe(self) -> str:
        return f"A ridge function of {self._count()}, with a spline of {len(self.knots) - 1} knots."


def distinct_knots(t: Vector) -> Integers:
    """Positions in `t`, in rising order, less any so near the last as to magnify its error."""
    order = np.argsort(t)
    gaps = np.diff(t[order])
    beside = np.maximum(np.append(gaps[1:], 0), np.append(0, gaps[:-1]))
    return np.asarray(order[np.append(True, gaps > np.maximum(0.02 * beside, 1e-9))])


def spline_ridge(
    data: Observations, anchor: Integers, scaling: Scaling, reference: Matrix
) -> SplineRidge | None:
    """None unless the runs hold a gradient, placed points for knots, and drawn ones to check."""
    z = scaling(data.x)
    rows = Differences(z, data.y, np.ones(len(z)), anchor)
    gradients = rows.local_gradients()
    stencil = np.flatnonzero(rows.stepped & (np.count_nonzero(z - z[anchor], axis=1) == 1))
    placed = np.flatnonzero((data.weight == 0) & ~np.isin(anchor, anchor[stencil]))
    checks = ~rows.stepped & (data.weight > 0)
    if len(gradients) != 1 or not gradients.any() or len(placed) < LEAST_KNOTS or checks.sum() < 3:
        return None
    direction = gradients[0] / np.linalg.norm(gradients[0])
    placed = placed[distinct_knots(z[placed] @ direction)]
    if len(placed) < LEAST_KNOTS:
        return None

    direction = _corrected_for_curvature(rows, stencil, placed, direction)
    knots, values = z[placed] @ direction, data.y[placed]
    spline = scipy.interpolate.CubicSpline(knots, values)
    first, last = spline(knots[[0, -1]], 1)
    before, after = [0, 0, first, values[0] - first], [0, 0, last, values[-1]]
    errors = interpolation_error(knots, values)
    model = SplineRidge(
        rmse=0.0,
        sd=0.0,
        noise=data.noise or 0.0,
        held_out=data.y,
        degrees_of_freedom=float(len(knots) + len(direction) - 1),
        scaling=scaling,
        projection=direction[None],
        misfit=0.0,
        noise_known=data.noise is not None,
        knots=np.append(knots[0] - 1, knots),
        coefficients=np.column_stack([before, spline.c, after]),
        piece_error=np.concatenate([[errors.max()], errors, [errors.max()]]),
    )
    held_out = model.predict(data.x)
    held_out[placed] -= leave_one_out_residuals(knots, values, 4)
    between = float(np.mean(model.unpenalised_error(reference) ** 2))
    misfit = max(float(np.mean((held_out - data.y)[checks] ** 2)) - between, 0)
    return replace(
        model,
        rmse=float(np.sqrt(between + misfit)),
        sd=float(np.sqrt(np.var(model.predict(reference)) + misfit)) or float(data.y.std()),
        misfit=float(np.sqrt(misfit)),
        held_out=held_out,
    )


def _corrected_for_curvature(
    rows: Differences, stencil: Integers, placed: Integers, direction: Vector
) -> Vector:
    """A forward difference is off by the curvature, which a spline through `placed` knows."""
    z, anchor = rows.z, rows.anchor
    steps = z[stencil] - z[anchor[stencil]]
    rises = rows.y[stencil] - rows.y[anchor[stencil]]
    start = z[anchor[stencil[0]]]
    for _ in range(3):
        curve = scipy.interpolate.make_interp_spline(z[placed] @ direction, rows.y[placed], k=5)
        secants = curve(start @ direction + steps @ direction / 2, 1)
        secants += curve(start @ direction, 3) * (steps @ direction) ** 2 / 24
        if np.ptp(secants) >= 0.5 * np.abs(secants).min():
            break
        turned = forward_difference_gradient(steps, rises / secants)
        turned /= np.linalg.norm(turned) * np.sign(turned @ direction)
        if np.any(np.diff(z[placed] @ turned) <= 0):
            break
        direction = turned
    return direction
