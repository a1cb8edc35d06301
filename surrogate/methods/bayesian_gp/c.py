"""The Bayesian process in C."""

import numpy as np

from surrogate.c_source import Source, body
from surrogate.methods.bayesian_gp.features import (
    LARGEST_FEATURE,
    SQUARES,
    relevance,
    warping_powers,
)
from surrogate.methods.bayesian_gp.fitted import FittedBayesianProcess
from surrogate.methods.bayesian_gp.hyperparameters import PIECES, PROJECTIONS
from surrogate.methods.gp.c import encoded_sum, expansion


@body.register
def _bayesian_process(model: FittedBayesianProcess, source: Source) -> str:
    draws = len(model.hyperparameters)
    names = [source.function("draw", _draw(model, draw, source), "t") for draw in range(draws)]
    members = [f"y += {name}(t) / {draws};" for name in names]
    return encoded_sum(model.encoding, model.limits, members, source)


def _draw(model: FittedBayesianProcess, draw: int, source: Source) -> str:
    """As `Features` has it."""
    h = model.hyperparameters
    return source.fill(
        """
        double f[2 * $d + $projections + 1], u[$units], top = -HUGE_VAL, sum = 0;
        for (int j = 0; j < $d; j++) {
            const double z = expm1($power[j] * t[j]) / $power[j];
            f[j] = $squares * $relevance[j] * (z * z - 1);
            f[$d + j] = $relevance[j] * z;
        }
        for (int k = 0; k < $units; k++) {
            u[k] = $offset[k];
            for (int j = 0; j < $d; j++)
                u[k] += $direction[k * $d + j] * f[$d + j];
            if (k < $projections)
                f[2 * $d + k] = asinh($steepness[k] * u[k]) / asinh($steepness[k]);
            else
                top = fmax(top, u[k]);
        }
        for (int k = $projections; k < $units; k++)
            sum += exp($steepness[$projections] * (u[k] - top));
        f[2 * $d + $projections] = top + log(sum) / $steepness[$projections];
        for (int j = 0; j <= 2 * $d + $projections; j++)
            f[j] = fmin(fmax(f[j], -$largest), $largest);
        return $member(f);
        """,
        d=model.t.shape[1],
        projections=PROJECTIONS,
        units=PROJECTIONS + PIECES,
        power=warping_powers(h)[draw],
        squares=SQUARES,
        relevance=relevance(h)[draw],
        offset=h.offsets[draw],
        direction=h.directions[draw],
        steepness=np.exp(h.log_steepness[draw]),
        largest=LARGEST_FEATURE,
        member=source.function("member", expansion(model.members.expansions[draw], source), "t"),
    )
