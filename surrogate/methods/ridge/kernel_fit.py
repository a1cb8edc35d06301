"""From runs to a ridge with a kernel link, which states its error.

The error has three parts: the link's and the directions' posterior variance, averaged over the
inputs' distribution and corrected by the held-out residuals nearby, and the misfit, which is what
the residuals hold beyond the noise.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np

from surrogate.arrays import Integers, Matrix, Vector
from surrogate.contracts.model import FitContext, Observations
from surrogate.inputs.space import Scaling
from surrogate.methods.ridge.dantzig_selector import GradientSketch, dantzig_selector
from surrogate.methods.ridge.finite_differences import Differences
from surrogate.methods.ridge.fitted import KernelRidge
from surrogate.methods.ridge.search import RankSearch
from surrogate.methods.ridge.variable_projection import Guess, LocalOptimum, polish
from surrogate.numerics.groups import nearest_rows
from surrogate.validation import linearised_error as errors

SEARCH_AGAIN = 1.25  # growth in the runs after which an update may search from scratch


@dataclass(frozen=True, eq=False)
class KernelFit:
    """One fit. It works in uncorrelated coordinates, with an output of variance 1."""

    data: Observations
    context: FitContext
    anchor: Integers  # see `finite_differences.anchors`
    ranks: range
    turn: bool  # whether the starting directions may change
    reference: Matrix  # points to average the error over

    def best(self, scalings: list[Scaling]) -> KernelRidge:
        """Searches afresh in each coordinate system until one explains the runs, or else only
        refines the previous fit in its own."""
        data, previous, effort = self.data, self.context.previous, self.context.effort
        if not (isinstance(previous, KernelRidge) and previous.rank in self.ranks and self.turn):
            previous = None
        has_grown = previous is not None and len(data.y) >= SEARCH_AGAIN * previous.searched
        thorough = effort == "thorough"
        afresh = previous is None or thorough or (effort == "update" and has_grown)
        if previous is not None:
            last = previous.scaling
            scalings = sorted(scalings, key=lambda s: not np.array_equal(s.logged, last.logged))
        results: list[tuple[Differences, LocalOptimum, Scaling]] = []
        for scaling in scalings if afresh else scalings[:1]:
            search = self._search(scaling)
            known = [replace(fit.guess, variance=0.1, penalty=0.1) for _, fit, _ in results[:1]]
            if previous is not None and not results:
                cap = 0.1 if afresh else 1  # a new search may come to trust the steps again
                search = replace(search, data=search.data.with_nugget(min(previous.nugget, cap)))
                known = [_resumed(previous, data.inputs.copula_factor)]
            if afresh:
                measured = cache(partial(self._measured_gradients, search.data, scaling))
                rng = np.random.default_rng([self.context.seed, len(data.y)])
                search, fits = search.explore(known, measured, thorough, rng)
            else:
                fits = search.fit(known)
            results += [(search.data, fit, scaling) for fit in fits]
            if any(map(search.explains, fits)) and not data.noise:
                break
        models = [
            self._fitted(rows, polish(rows, fit, self.turn) if thorough else fit, scaling)
            for rows, fit, scaling in sorted(results, key=lambda result: result[1].deviance)
        ]
        # The evidence judges a fit among the runs, and the stated error beyond them as well.
        model = min(models, key=lambda model: model.rmse * (1 if model is models[0] else 2))
        return model if afresh or previous is None else replace(model, searched=previous.searched)

    @cached_property
    def _units(self) -> tuple[float, float]:
        """The output's mean and standard deviation, counting each stencil as one point."""
        apart = self.data.y[np.unique(self.anchor)]
        return float(apart.mean()), float(apart.std() or self.data.y.std())

    def _search(self, scaling: Scaling) -> RankSearch:
        data, (mean, unit), z = self.data, self._units, scaling(self.data.x)
        if (factor := data.inputs.copula_factor) is not None:
            z = np.linalg.solve(factor, z.T).T.astype(float)
        count = data.count.astype(float) if data.noise else np.ones(len(z))
        # A few repeats may overstate the noise, and a search must not stop on that.
        noise = (data.noise or 0.0) / unit * (1.1 if data.repeats >= 10 else 0.3)
        rounds = {"thorough": 40, "update": 12, "reuse": 0}[self.context.effort]
        rows = Differences(z, (data.y - mean) / unit, count, self.anchor)
        return RankSearch(rows, self.ranks, noise, self.context.map, rounds, self.turn)

    def _measured_gradients(self, rows: Differences, scaling: Scaling) -> Matrix:
        """Gradients (g, d) in the coordinates of `rows`, from whichever stencil the runs hold."""
        data, z, factor = self.data, scaling(self.data.x), self.data.inputs.copula_factor
        if (sketch := GradientSketch.among(z, data.y)) is not None:
            gradients = dantzig_selector(sketch, (data.noise or 0) / np.sqrt(np.median(data.count)))
        else:
            gradients = replace(rows, z=z).local_gradients()
        return gradients if factor is None else gradients @ factor

    def _fitted(self, rows: Differences, fit: LocalOptimum, scaling: Scaling) -> KernelRidge:
        """`fit` in the user's units, with its error."""
        data, (mean, unit), guess = self.data, self._units, fit.guess
        size = len(fit.basis.whitening)
        projection = guess.metric @ guess.directions
        if (factor := data.inputs.copula_factor) is not None:
            projection = np.linalg.solve(factor.T, projection.T).T.astype(float)
        missed, leverage, apart = fit.held_out_residuals, fit.leverage, ~rows.stepped
        noise, spare = (data.noise or 0.0) / unit, max(float(np.sum(1 - leverage)), 1.0)
        share = errors.misfit_share(guess.variance, spare, noise**2, data.repeats)
        noise_variance = (1 - share) * guess.variance if share < 0.9 else noise**2
        model = KernelRidge(
            rmse=0.0,
            sd=unit,
            noise=unit * float(np.sqrt(noise_variance)),
            held_out=data.y - unit * rows.by_point(missed),
            degrees_of_freedom=float(fit.leverage.sum()),
            scaling=scaling,
            projection=projection,
            misfit=0.0,
            noise_known=data.noise is not None,
            kernel=guess.kernel,
            offset=mean + unit * float(fit.coefficients[-1]),
            slope=unit * fit.coefficients[size:-1],
            centres=fit.basis.radials.centres,
            weights=unit * fit.basis.whitening @ fit.coefficients[:size],
            whitening=fit.basis.whitening,
            link_factor=unit * fit.link_factor,
            amplitude=unit * float(np.sqrt(guess.variance / guess.penalty)),
            direction_variance=guess.metric @ fit.direction_variance @ guess.metric.T,
            penalty=guess.penalty,
            variance=guess.variance,
            nugget=rows.nugget,
            searched=len(data.y),
        )
        u, weights = _projected_sample(data, scaling(self.reference), projection)
        variance = (model.link_error(u) / unit) ** 2
        cell = nearest_rows(u, model.project(data.x[apart]))
        least = errors.error_at_kinks(missed[apart], leverage[apart])
        ratios = fit.variance_ratios[apart]
        error = errors.recalibrated_error(variance, weights, cell, ratios, least)

        misfit = float(share * guess.variance / np.mean(rows.count))
        if (drawn := apart & (data.weight > 0)).any():
            checks = missed[drawn], leverage[drawn], data.weight[drawn], rows.count[drawn]
            misfit = max(misfit, errors.cross_validated_error(*checks, noise_variance) - error)
        crowding = min(projection.size / len(apart), 1) * float(apart.mean())
        misfit += errors.selection_optimism(error + misfit, crowding)
        predicted = float(np.cov(model.link(u), aweights=weights)) / unit**2
        rmse, misfit, sd = unit * np.sqrt(errors.bounded_variances(error, misfit, predicted))
        model = model.with_variance_times(error / float(weights @ variance))
        return replace(model, rmse=float(rmse), sd=float(sd), misfit=float(misfit))


def _projected_sample(data: Observations, z: Matrix, projection: Matrix) -> tuple[Matrix, Vector]:
    """Values of u, with weights that sum to 1, for averaging over the distribution of `z` (n, d).

    Most of a link's error can lie where one point in 10,000 falls. With independent inputs, u is a
    sum of independent parts, and shuffling those makes such points far more cheaply than sampling.
    """
    if data.inputs.correlation is not None or data.failures is not None:
        return z @ projection.T, np.full(len(z), 1 / len(z))
    rng, count = np.random.default_rng(0), 32 * len(z)
    parts = (z[:, part::8] @ projection[:, part::8].T for part in range(min(8, z.shape[1])))
    u = np.sum([part[rng.integers(len(z), size=count)] for part in parts], axis=0)
    centred = u - u.mean(axis=0)
    radius = np.sum(centred @ np.linalg.pinv(centred.T @ centred) * centred, axis=1)
    outer = radius > np.quantile(radius, 1 - 1 / 128)
    inner = u[~outer][: len(z)]
    weights = np.repeat([(1 - outer.mean()) / len(inner), 1 / count], [len(inner), outer.sum()])
    return np.vstack([inner, u[outer]]), weights


def _resumed(model: KernelRidge, factor: Matrix | None) -> Guess:
    projection = model.projection if factor is None else model.projection @ factor
    directions, triangle = np.linalg.qr(projection.T)
    return Guess(directions.T, triangle.T, model.kernel, model.penalty, model.variance)
