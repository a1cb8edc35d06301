"""A product of powers of a few inputs, found by taking logarithms and running the Lasso.

After Andoni, Dudeja, Hsu and Vodrahalli, "Attribute-efficient learning of monomials over
highly-correlated variables": log|y| = log|c| + Σ b_j log|x_j| is linear and sparse, and the
logarithms are much less alike than the inputs themselves.
"""

from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from surrogate.arrays import Integers, Mask, Matrix, Vector
from surrogate.contracts.model import FitContext, Model, Observations
from surrogate.errors import TooFewRunsError
from surrogate.inputs import Inputs
from surrogate.methods.monomial.fitted import FittedMonomial, log_sizes, signed_power, with_ones
from surrogate.methods.monomial.lasso import selected_columns
from surrogate.methods.monomial.power_law import PowerLaw
from surrogate.validation.lack_of_fit import (
    neighbour_correlation,
    patterned_share,
    share_beyond_replicates,
)
from surrogate.validation.least_squares_error import leave_one_out

FEWEST_POINTS = 4
POOR = 0.3  # residuals above this share of the output's standard deviation may hide anything
MOST_SIGNS = 10  # factors that change sign, for which every choice of odd and even is tried


@dataclass(frozen=True)
class Monomial(Model):
    """y = c x_1^b_1 ... x_d^b_d, with real exponents of which most may be 0."""

    def check(self, inputs: Inputs, points: int) -> None:
        if points < FEWEST_POINTS:
            raise TooFewRunsError(
                f"A monomial needs runs at {FEWEST_POINTS} different points or more, and there "
                f"are {points}. Raise the budget, or give more runs."
            )

    def fit(self, data: Observations, context: FitContext) -> FittedMonomial:
        self.check(data.inputs, len(data.y))
        unit = float(np.abs(data.y).max()) or 1.0  # so that no square overflows
        found = _search(replace(data, y=data.y / unit))
        return _assessed(data, found, unit)


@dataclass(frozen=True, eq=False)
class _Law:
    """`sign` times `fit`, in the columns `factors`, whose logarithms are less their `centre`."""

    factors: Integers
    odd: Mask
    sign: float
    centre: Vector
    fit: PowerLaw
    misrounding: float = 0.0  # the mean chance that an exponent was rounded wrongly

    @property
    def poor(self) -> bool:
        return bool(np.mean((self.fit.y - self.fit.values()) ** 2) > POOR**2 * self.fit.y.var())


def _search(data: Observations) -> _Law:
    """The likelier of the monomials that relative noise and additive noise would each suggest."""
    size, logs = np.abs(data.y), log_sizes(data.x)
    if not size.any():
        size = np.ones(len(size))
    found = _candidate(data, logs, data.count * (size > 0).astype(float))
    settled = found.fit.variance < 1e-20 or (
        found.fit.floor < size.min() and found.fit.variance < 0.03**2
    )
    if not settled and np.count_nonzero(size) > 2 * FEWEST_POINTS:
        # Additive noise swamps the logarithm of a small output, so the smallest third is left out.
        least, most = np.quantile(size[size > 0], [1 / 3, 0.8])
        weight = data.count * (size >= least) * np.minimum(size / most, 1) ** 2
        price = np.log(len(size)) + 2 * np.log(logs.shape[1])
        found = min(
            found,
            _candidate(data, logs, weight),
            key=lambda one: one.fit.deviance + price * len(one.factors),
        )
    if found.poor:
        return found
    fit, misrounding = found.fit.rounded(_change_sign(data.x[:, found.factors]))
    return replace(found, fit=fit, misrounding=misrounding)


def _candidate(data: Observations, logs: Matrix, weight: Vector) -> _Law:
    """Factors selected by a regression of log|y| on `logs`, and then fitted to y itself."""
    rows = weight > 0
    response = log_sizes(data.y)[rows]
    usable = np.flatnonzero(~data.inputs.categorical & (data.x[rows] != 0).all(axis=0))
    factors = usable[selected_columns(logs[rows][:, usable], response, weight[rows])]
    low, high = data.inputs.range
    while True:
        centre = logs[rows][:, factors].mean(axis=0)
        design, root = with_ones(logs[:, factors] - centre), np.sqrt(weight[rows])
        parameters = np.linalg.lstsq(design[rows] * root[:, None], response * root)[0].astype(float)
        odd, sign = _signs(data.x[:, factors], data.y, parameters[1:], weight)
        signs = sign * signed_power(data.x[:, factors], np.zeros(1), odd).prod(axis=1)
        signs *= (data.x[:, factors] != 0).all(axis=1)
        free = np.ones(len(parameters), dtype=bool)
        fit = PowerLaw(design, signs, data.y, data.count.astype(float), parameters, 1.0, free)
        found = _Law(factors, odd, sign, centre, fit.with_likeliest_floor().gauss_newton())
        if found.poor:  # no law to find, so the nearest in the sense of the stated error
            found = replace(found, fit=replace(found.fit, floor=100.0).gauss_newton())
        else:
            found = replace(found, fit=found.fit.with_likeliest_floor().gauss_newton())
        # A pole among the inputs' values is believed only of a law that fits.
        poles = (found.fit.parameters[1:] < 0) & (low[factors] <= 0) & (high[factors] >= 0)
        if not (poles.any() and found.poor):
            return found
        factors = factors[~poles]


def _change_sign(x: Matrix) -> Mask:
    return np.asarray((x < 0).any(axis=0) & (x > 0).any(axis=0))


def _signs(x: Matrix, y: Vector, exponents: Vector, weight: Vector) -> tuple[Mask, float]:
    """Which factors pass on their sign, and the sign of the coefficient.

    A factor does if its exponent is odd, unless the runs say otherwise, as for drag: v |v|.
    """
    odd = np.round(exponents) % 2 == 1
    mixed = np.flatnonzero(_change_sign(x))[:MOST_SIGNS]
    choices = np.tile(odd, (2 ** len(mixed), 1))
    choices[:, mixed] ^= (np.arange(len(choices))[:, None] >> np.arange(len(mixed)) & 1) == 1
    patterns, group = np.unique(x < 0, axis=0, return_inverse=True)
    votes = np.bincount(group.ravel(), weight * np.sign(y))
    agreement = (1 - 2 * (choices.astype(float) @ patterns.T % 2)) @ votes
    best = int(np.argmax(np.abs(agreement) >= np.abs(agreement).max() * (1 - 1e-9)))
    return choices[best], -1.0 if agreement[best] < 0 else float(y.any())


@np.errstate(over="ignore", invalid="ignore")  # the wild exponents of a fit to a few runs
def _assessed(data: Observations, found: _Law, unit: float) -> FittedMonomial:
    """The fitted model, with its residuals shared out between noise and misfit."""
    fit, dimension = found.fit, data.inputs.dimension
    exponents, odd = np.zeros(dimension), np.zeros(dimension, dtype=bool)
    exponents[found.factors], odd[found.factors] = fit.parameters[1:], found.odd
    used = (fit.parameters[1:] != 0) | found.odd
    coefficient = found.sign * unit * np.exp(fit.parameters[0] - found.centre @ fit.parameters[1:])

    held, everything = (fit.unit_covariance(among) for among in (fit.free, fit.free | True))
    leverage = np.sum(fit.jacobian @ held * fit.jacobian, axis=1)
    left_out = leave_one_out(unit * fit.residual * fit.scale, np.minimum(leverage, 0.999))
    covariance = fit.variance * (held + found.misrounding * (everything - held))
    share = _lack_of_fit(data, found, unit)
    kept = np.append(True, used)
    model = FittedMonomial(
        coefficient=float(coefficient),
        exponents=exponents,
        odd=odd,
        formula=_formula(data.inputs, coefficient, exponents, odd),
        centre=found.centre[used],
        covariance=covariance[kept][:, kept],
        misfit=float(np.sqrt(share * fit.variance * np.mean(1 / fit.count))),
        floor=unit * fit.floor,
        suits=True,
        repeated=data.noise is not None,
        held_out=data.y - left_out,
        degrees_of_freedom=float(fit.free.sum()),
        rmse=0.0,
        sd=0.0,
        noise=0.0,
    )
    # A poor fit says nothing of the output away from the runs, and is not worth a large sample.
    points = data.x if found.poor else data.reference(2048 if dimension < 100 else 512)
    values = model.predict(points) / unit
    spread = np.mean((model.unpenalised_error(points) / unit) ** 2)
    rmse = np.sqrt(max(spread, share * np.mean((left_out / unit) ** 2)))
    noise = np.sqrt((1 - share) * fit.variance * (np.mean(values**2) + fit.floor**2))
    sd = max(values.std(), np.sqrt(max(fit.y.var() - noise**2, 0)) * found.poor) or fit.y.std()
    suits = bool(share < 0.2 or rmse < 1e-4 * sd)
    return replace(
        model, rmse=float(unit * rmse), sd=float(unit * sd), noise=float(unit * noise), suits=suits
    )


def _lack_of_fit(data: Observations, found: _Law, unit: float) -> float:
    """The share of the residuals' variance that is the formula's fault, and not noise."""
    fit, repeats = found.fit, data.repeats
    if data.noise == 0 or fit.variance == 0 or (found.poor and not repeats):
        return 1.0
    logs, z = fit.design[:, 1:9], data.inputs.scaling(data.x)
    pairs = (logs[:, :, None] * logs[:, None, :]).reshape(len(z), -1)
    plain = np.column_stack([np.ones(len(z)), z, z**2]) / fit.scale[:, None]
    patterns = np.hstack([plain, np.hstack([pairs, z, z**2]) * fit.jacobian[:, :1]])
    share = min(1.0, 1.2 * patterned_share(fit.residual, fit.jacobian[:, fit.free], patterns))
    if not repeats:
        factors_first = np.argsort(~np.isin(np.arange(z.shape[1]), found.factors), kind="stable")
        return min(1.0, max(share, 1.3 * neighbour_correlation(fit.residual, z[:, factors_first])))
    # Replicates bound the noise. Where the law is in doubt, only what they prove counts as noise.
    pure_error = np.sum(data.scatter / (unit * fit.scale) ** 2 / fit.count) / fit.variance
    doubtful = found.poor and (share > 0 or not found.factors.size)
    return max(share, share_beyond_replicates(pure_error, repeats, 0.05 if doubtful else 0.98))


def _formula(inputs: Inputs, coefficient: float, exponents: Vector, odd: Mask) -> str:
    parts = [f"{coefficient:.6g}"]
    for j in np.flatnonzero((exponents != 0) | odd):
        name, exponent = inputs.columns[j], exponents[j]
        if inputs.range[0, j] < 0 and exponent % 2 != odd[j]:
            parts += [f"sign({name})"] * int(odd[j])
            name = f"|{name}|"
        fraction = Fraction(exponent).limit_denominator(3)
        if fraction.denominator == 3 and float(fraction) == exponent:
            parts.append(f"{name}^({fraction})")
        else:
            parts.append(name if exponent == 1 else f"{name}^{exponent:.6g}")
    return " * ".join(parts)
