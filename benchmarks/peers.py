"""The tools that a user would pick instead, each yielding a predictor at each number of runs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stdout
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

from benchmarks.problems import Array, Problem

BLOCK = 256  # Sobol points are run this many at a time, so that peers share a solver's values
ADAPTS_AFTER = 32  # runs, since length scales from fewer are a poor guide
Predictor = Callable[[Array], Array]
Curve = Iterator[tuple[int, Predictor]]
#: It takes a problem, rising numbers of runs, and a seed.
Peer = Callable[[Problem, Sequence[int], int], Curve]


def sobol_points(problem: Problem, count: int, seed: int) -> Array:
    return problem.from_unit_cube(stats.qmc.Sobol(len(problem.inputs), rng=seed).random(count))


def sobol_runs(problem: Problem, count: int, seed: int) -> tuple[Array, Array]:
    """Whole blocks of points, at least `count` in all, and their values."""
    blocks = -(-count // BLOCK)
    points = sobol_points(problem, blocks * BLOCK, seed)
    return points, np.concatenate([problem.remembered(block) for block in np.split(points, blocks)])


def standardiser(problem: Problem) -> Predictor:
    """Logs of log-distributed inputs, then mean 0 and variance 1, as a careful user would."""
    skewed = np.array([law.dist.name.startswith("log") for law in problem.inputs.values()])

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
    problem: Problem,
    sizes: Sequence[int],
    seed: int,
    nu: float,
    adaptive: bool = False,
    log: bool = False,
) -> Curve:
    """The likelier of a fresh and a warm fit. At the largest size, a sound warm one is enough.

    `adaptive` adds the points of largest variance. `log` fits the logarithm of the output, and
    ends where a run is not positive.
    """
    scale, pool = standardiser(problem), sobol_points(problem, 2048, seed)
    fresh = kernel = scikit_kernel(len(problem.inputs), nu)
    _, values = sobol_runs(problem, ADAPTS_AFTER if adaptive else sizes[-1], seed)
    rows, y = list(range(ADAPTS_AFTER)), values[:ADAPTS_AFTER]
    undo = np.exp if log else np.asarray
    for n in sizes:
        if adaptive and n > ADAPTS_AFTER:
            rows = _largest_variance(kernel.k1(scale(pool)), rows, n)
            y = np.append(y, problem.remembered(pool[rows[len(y) :]]))
        else:
            rows, y = list(range(n)), values[:n]
        if log and y.min() <= 0:
            return
        runs = scale(pool[rows]), np.log(y) if log else y
        fits = [_regressor(kernel, *runs)]
        if sizes[0] < n and (n < sizes[-1] or _finds_only_noise(fits[0], n)):
            fits.append(_regressor(fresh, *runs))
        best = max(fits, key=lambda fit: fit.log_marginal_likelihood_value_)
        kernel = best.kernel_
        yield n, lambda points, best=best: undo(best.predict(scale(points)))


def _finds_only_noise(fit: Any, count: int) -> bool:
    """A warm start can end here when a new run shows the first kink."""
    return fit.log_marginal_likelihood_value_ < 1 - count * stats.norm.entropy()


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


def smt(problem: Problem, sizes: Sequence[int], seed: int) -> Curve:
    scale, (x, y) = standardiser(problem), sobol_runs(problem, 64, seed)
    for n in (size for size in sizes if size <= 64):  # it is slow beyond these
        model = kriging(scale(x[:n]), y[:n])
        yield n, lambda points, model=model: model.predict_values(scale(points))


def openturns(problem: Problem, sizes: Sequence[int], seed: int) -> Curve:
    """Sparse polynomial chaos by LARS, from the basis of least corrected leave-one-out error."""
    import openturns as ot

    scale, d = standardiser(problem), len(problem.inputs)
    flat = ot.Uniform(-(3**0.5), 3**0.5)
    laws = [flat if "uniform" in law.dist.name else ot.Normal() for law in problem.inputs.values()]
    ordering = ot.HyperbolicAnisotropicEnumerateFunction(d, 1.0 if d <= 3 else 0.75)
    basis = ot.OrthogonalProductPolynomialFactory(
        [ot.UniVariateDistributionPolynomialFactory(law) for law in laws], ordering
    )
    lars = ot.LeastSquaresMetaModelSelectionFactory(ot.LARS(), ot.CorrectedLeaveOneOut())
    x, y = sobol_runs(problem, sizes[-1], seed)
    for n in sizes:
        results = []
        for degree in (2, 3, 4, 6, 8, 10, 14, 20):
            terms = ordering.getBasisSizeFromTotalDegree(degree)
            if results and terms > min(8 * n, 1500):
                break
            chaos = ot.FunctionalChaosAlgorithm(
                scale(x[:n]),
                y[:n, None],
                ot.JointDistribution(laws),
                ot.FixedStrategy(basis, terms),
                ot.LeastSquaresStrategy(lars),
            )
            chaos.run()
            results.append(chaos.getResult())
        model = min(results, key=lambda result: min(result.getErrorHistory())).getMetaModel()
        yield n, lambda points, model=model: np.array(model(scale(points)))


def botorch(problem: Problem, sizes: Sequence[int], seed: int, additive: bool) -> Curve:
    """The additive MAP-SAAS process, or else the default one with its tutorial's input warping."""
    import torch
    from botorch import fit_gpytorch_mll, models
    from botorch.models.map_saas import AdditiveMapSaasSingleTaskGP
    from botorch.models.transforms.input import Warp
    from gpytorch import ExactMarginalLogLikelihood, priors
    from sklearn.preprocessing import MinMaxScaler

    torch.manual_seed(seed)
    scale, d = standardiser(problem), len(problem.inputs)
    box = MinMaxScaler(clip=True).fit(scale(sobol_points(problem, 4096, seed)))
    x, y = sobol_runs(problem, sizes[-1], seed)

    def in_cube(points: Array) -> Any:
        return torch.from_numpy(box.transform(scale(points)))

    for n in sizes:
        runs = in_cube(x[:n]), torch.from_numpy(y[:n, None])
        if additive:
            model = AdditiveMapSaasSingleTaskGP(*runs)
        else:
            warp = Warp(
                d,
                indices=list(range(d)),
                concentration0_prior=priors.LogNormalPrior(0.0, 0.75**0.5),
                concentration1_prior=priors.LogNormalPrior(0.0, 0.75**0.5),
                bounds=torch.arange(2.0, dtype=torch.float64)[:, None].repeat(1, d),
            )
            model = models.SingleTaskGP(*runs, input_transform=warp)
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        yield n, lambda points, model=model: model.posterior(in_cube(points)).mean.detach().numpy()


PEERS: dict[str, Peer] = {
    "scikit-learn RBF": partial(scikit_learn, nu=np.inf),
    "scikit-learn adaptive": partial(scikit_learn, nu=2.5, adaptive=True),
    "scikit-learn Matern": partial(scikit_learn, nu=2.5),
    "SMT kriging": smt,
    "OpenTURNS chaos": openturns,
    "scikit-learn log": partial(scikit_learn, nu=2.5, log=True),
    "BoTorch warped": partial(botorch, additive=False),
    "BoTorch additive": partial(botorch, additive=True),
}
