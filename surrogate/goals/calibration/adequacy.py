"""Whether the simulator can explain the data, and where it misses if it cannot."""

from dataclasses import dataclass

import numpy as np
import scipy

from surrogate.arrays import Integers, Matrix, Vector
from surrogate.goals.calibration.likelihood import DataLikelihood
from surrogate.goals.calibration.observed import Series

FALSE_ALARMS = 0.005  # the most, over all the tests together
SURE = 3.0  # standard errors of the emulator, which are taken off a miss before it counts
_FEWEST_FOR_A_PATTERN = 8


@dataclass(frozen=True, eq=False)
class Adequacy:
    """Whether the `best` fit (1, d) passes every test, and whether it surely fails one."""

    best: Matrix
    matched: bool
    refuted: bool
    where: str

    @classmethod
    def of(cls, likelihood: DataLikelihood, best: Matrix) -> Adequacy:
        observed, noise = likelihood.observed, likelihood.noise
        missed = observed.values - likelihood.predicted(best)[0][0]
        white = missed / noise.sd
        for group in noise.groups:
            white[group.rows] = group.whitened(white[group.rows])
        slack = SURE * float(np.sqrt(likelihood.misfit(best)[1][0]))
        orders = [np.lexsort([*s.coordinates.T[::-1], s.experiment]) for s in observed.series]
        parts = [
            (white[rows][order], bool(np.isnan(series.sd[0])))
            for series, rows, order in zip(observed.series, observed.rows, orders, strict=True)
        ]
        if _chance(parts, 0) > FALSE_ALARMS:
            return cls(best, True, False, "")
        worst = min(
            range(len(parts)), key=lambda k: (_chance([parts[k]], 0), -np.mean(parts[k][0] ** 2))
        )
        series, order = observed.series[worst], orders[worst]
        stretch = order[_worst_stretch(parts[worst][0], series.experiment[order])]
        rows = observed.rows[worst][stretch]
        where = _in_words(series, stretch, missed[rows], noise.sd[rows])
        if len(observed.settings) > 1:
            inputs, experiment = likelihood.process.features.inputs, observed.experiment[rows[0]]
            where += f", in the experiment with {observed.setting_in_words(inputs, experiment)}"
        return cls(best, False, _chance(parts, slack) <= FALSE_ALARMS, where)


def _chance(parts: list[tuple[Vector, bool]], slack: float) -> float:
    """The least p-value times the number of tests, with `slack` taken off each miss.

    Residuals are tested for their size, for an outlier, and for a pattern: too much of them in the
    first cosines. Where the noise is inferred, the later cosines stand in for it.
    """
    special, chances = scipy.special, [1.0]

    def surely(values: Vector) -> float:
        return max(float(np.linalg.norm(values)) - slack, 0) ** 2

    if given := [residuals for residuals, inferred in parts if not inferred]:
        whole = np.concatenate(given)
        chances.append(special.chdtrc(len(whole), surely(whole)))
        chances.append(len(whole) * special.chdtrc(1, surely(np.abs(whole).max(keepdims=True))))
    for residuals, inferred in parts:
        if (m := len(residuals)) < _FEWEST_FOR_A_PATTERN:
            continue
        cosines = scipy.fft.dct(residuals, norm="ortho")
        for count in {min(6 * 3**k, m // 2) for k in range(3)}:
            low, high = surely(cosines[:count]) / count, np.mean(cosines[count:] ** 2) + 1e-6
            chances.append(
                special.fdtrc(count, m - count, low / high)
                if inferred
                else special.chdtrc(count, low * count)
            )
    return float(min(chances)) * max(len(chances) - 1, 1)


def _worst_stretch(residuals: Vector, experiment: Integers) -> slice:
    """The neighbours within one experiment whose sum is the most standard deviations from 0."""
    sums, options = np.append(0, np.cumsum(residuals)), []
    for length in np.unique(np.geomspace(1, len(residuals), 16).astype(int)).tolist():
        inside = experiment[length - 1 :] == experiment[: len(residuals) - length + 1]
        sizes = np.abs(sums[length:] - sums[:-length]) * inside / np.sqrt(length)
        options.append((sizes.max(), int(sizes.argmax()), length))
    _, start, length = max(options)
    return slice(start, start + length)


def _in_words(series: Series, stretch: Integers, missed: Vector, sd: Vector) -> str:
    worst, places = int(np.abs(missed / sd).argmax()), []
    for name, at in zip(series.axes, series.coordinates[stretch].T, strict=True):
        span = f"from {at.min():.4g} to {at.max():.4g}" if np.ptp(at) else f"{at[0]:.4g}"
        places.append(f"{name} is {span}")
    words = f"its {series.name} is too {'low' if missed.sum() > 0 else 'high'}"
    words += f" by up to {abs(missed[worst]):.3g}"
    if not np.isnan(series.sd[0]):
        words += f" ({abs(missed[worst] / sd[worst]):.3g} times the noise)"
    return words + (f" where {' and '.join(places)}" if places else "")
