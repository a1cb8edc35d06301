"""The tools that a user would pick instead, each yielding a predictor at each number of runs."""

from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

from benchmarks.problems import Array, Problem

SIZES = (32, 64, 128, 256, 512)
Predictor = Callable[[Array], Array]
Peer = Callable[[Problem, int], Iterator[tuple[int, Predictor]]]


def sobol_points(problem: Problem, count: int, seed: int) -> Array:
    return problem.from_unit_cube(stats.qmc.Sobol(len(problem.inputs), rng=seed).random(count))


def standardiser(problem: Problem) -> Predictor:
    """Logs of lognormal inputs, then a mean of 0 and a variance of 1, as a careful user would."""
    skewed = np.array([law.dist.name == "lognorm" for law in problem.inputs.values()])

    def logs(points: Array) -> Array:
        return np.log(points, out=points.copy(), where=skewed)

    typical = logs(sobol_points(problem, 1024, 0))
    return lambda points: (logs(points) - typical.mean(axis=0)) / typical.std(axis=0)


def scikit_kernel(dimension: int, nu: float) -> Any:
    from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel

    shape = RBF if np.isinf(nu) else partial(Matern, nu=nu)
    correlation = shape(np.full(dimension, dimension**0.5), (1e-2, 1e4))
    return ConstantKernel(1, (1e-3, 1e7)) * correlation + WhiteKernel(1e-4, (1e-10, 1))


def scikit_learn(
    problem: Problem, seed: int, nu: float, adaptive: bool = False
) -> Iterator[tuple[int, Predictor]]:
    """The likelier of a fresh and a warm fit. `adaptive` adds the points of largest variance."""
    scale, pool = standardiser(problem), sobol_points(problem, 2048, seed)
    fresh = kernel = scikit_kernel(len(problem.inputs), nu)
    rows, y = list(range(SIZES[0])), np.empty(0)
    for n in SIZES:
        rows = _largest_variance(kernel.k1(scale(pool)), rows, n) if adaptive else list(range(n))
        y = np.append(y, problem.function(pool[rows[len(y) :]]))
        fits = [
            _regressor(start, scale(pool[rows]), y)
            for start in ([kernel, fresh] if SIZES[0] < n < SIZES[-1] else [kernel])
        ]
        best = max(fits, key=lambda fit: fit.log_marginal_likelihood_value_)
        kernel = best.kernel_
        yield n, lambda points, best=best: best.predict(scale(points))


def _regressor(kernel: Any, points: Array, values: Array, alpha: float = 1e-10) -> Any:
    from sklearn.gaussian_process import GaussianProcessRegressor

    try:
        return GaussianProcessRegressor(kernel, alpha=alpha, normalize_y=True).fit(points, values)
    except np.linalg.LinAlgError:  # its message advises a larger alpha
        return _regressor(kernel, points, values, 100 * alpha)


def _largest_variance(covariance: Array, given: list[int], count: int) -> list[int]:
    factor, rows = np.zeros((count, len(covariance))), []
    left = covariance.diagonal().copy()
    for step in range(count):
        row = given[step] if step < len(given) else int(np.argmax(left))
        pivot = np.sqrt(max(left[row], 0) + 1e-10 * covariance[0, 0])
        factor[step] = (covariance[row] - factor[:step, row] @ factor[:step]) / pivot
        left -= factor[step] ** 2
        left[row] = -np.inf
        rows.append(row)
    return rows


def kriging(points: Array, values: Array) -> Any:
    """SMT's kriging, with its defaults."""
    from smt.surrogate_models import KRG

    model = KRG(print_global=False)
    model.set_training_values(points, values)
    with redirect_stdout(None):  # it prints every matrix that it cannot factor
        model.train()
    return model


def smt(problem: Problem, seed: int) -> Iterator[tuple[int, Predictor]]:
    scale = standardiser(problem)
    for n in SIZES[:2]:  # it is slow beyond these
        points = sobol_points(problem, n, seed)
        model = kriging(scale(points), problem.function(points))
        yield n, lambda points, model=model: model.predict_values(scale(points))


def openturns(problem: Problem, seed: int) -> Iterator[tuple[int, Predictor]]:
    """Sparse polynomial chaos by LARS, from the basis of least corrected leave-one-out error."""
    import openturns as ot

    scale, d = standardiser(problem), len(problem.inputs)
    flat = ot.Uniform(-(3**0.5), 3**0.5)
    laws = [flat if law.dist.name == "uniform" else ot.Normal() for law in problem.inputs.values()]
    ordering = ot.HyperbolicAnisotropicEnumerateFunction(d, 1.0 if d <= 3 else 0.75)
    basis = ot.OrthogonalProductPolynomialFactory(
        [ot.StandardDistributionPolynomialFactory(law) for law in laws], ordering
    )
    lars = ot.LeastSquaresMetaModelSelectionFactory(ot.LARS(), ot.CorrectedLeaveOneOut())
    for n in SIZES:
        points, results = sobol_points(problem, n, seed), []
        for degree in (2, 3, 4, 6, 8, 10, 14, 20):
            terms = ordering.getBasisSizeFromTotalDegree(degree)
            if results and terms > min(8 * n, 1500):
                break
            chaos = ot.FunctionalChaosAlgorithm(
                scale(points),
                problem.function(points)[:, None],
                ot.JointDistribution(laws),
                ot.FixedStrategy(basis, terms),
                ot.LeastSquaresStrategy(lars),
            )
            chaos.run()
            results.append(chaos.getResult())
        model = min(results, key=lambda result: min(result.getErrorHistory())).getMetaModel()
        yield n, lambda points, model=model: np.array(model(scale(points)))


PEERS: dict[str, Peer] = {
    "scikit-learn RBF": partial(scikit_learn, nu=np.inf),
    "scikit-learn adaptive": partial(scikit_learn, nu=2.5, adaptive=True),
    "scikit-learn Matern": partial(scikit_learn, nu=2.5),
    "SMT kriging": smt,
    "OpenTURNS chaos": openturns,
}
