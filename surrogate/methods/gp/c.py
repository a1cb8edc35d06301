"""The Gaussian process in C."""

import numpy as np

from surrogate.arrays import Vector
from surrogate.c_source import PROFILES, Source, body
from surrogate.methods.gp.encoding import FARTHEST, TINY, Encoding
from surrogate.methods.gp.expansion import KernelExpansion
from surrogate.methods.gp.fitted import FittedGaussianProcess
from surrogate.methods.gp.output_warping import OutputWarping


@body.register
def _gaussian_process(model: FittedGaussianProcess, source: Source) -> str:
    floor, ceiling = model.training.bounds
    members = [
        source.fill(
            "y += $share * fmin(fmax($member(t), $floor), $ceiling);",
            share=share,
            member=source.function("member", expansion(member, source), "t"),
            floor=floor,
            ceiling=ceiling,
        )
        for share, member in zip(model.mixture, model.members, strict=True)
    ]
    return encoded_sum(model.encoding, model.limits, members, source)


def encoded_sum(encoding: Encoding, limits: Vector, members: list[str], source: Source) -> str:
    """The body that finds t from x, runs the statements `members`, which add to y, and scales y."""
    return source.fill(
        """
        double t[$count], y = 0;
        for (int j = 0; j < $count; j++) {
            double v = x[$column[j]];
            if ($label[j] >= 0)
                v = fabs(v - $label[j]) < 0.5;
            else if ($logged[j])
                v = log(fmax(v, $tiny));
            t[j] = fmin(fmax((v - $shift[j]) / $scale[j], -$farthest), $farthest);
        }
        $members
        return $low + $span * y;
        """,
        count=len(encoding.source),
        column=encoding.source,
        label=encoding.label,
        logged=encoding.logged,
        shift=encoding.shift,
        scale=encoding.scale,
        tiny=TINY,
        farthest=FARTHEST,
        members="\n".join(members),
        low=limits[0],
        span=np.ptp(limits),
    )


def expansion(member: KernelExpansion, source: Source) -> str:
    kernel, centres = member.kernel, member.kernel.features(member.inducing_points)
    sizes = {"inputs": len(kernel.input_warping), "features": centres.shape[1]}
    start = source.fill(
        """
        double f[$features], g = $mean;
        for (int j = 0; j < $inputs; j++) {
            f[j] = expm1(t[j] * $power[j]) / $power[j];
            g += $trend[j] * f[j];
        }
        for (int k = $inputs; k < $features; k++) {
            const double *w = $projection + (k - $inputs) * ($inputs + 1);
            double along = w[$inputs];
            for (int j = 0; j < $inputs; j++)
                along += w[j] * f[j];
            f[k] = asinh(along);
        }
        """,
        mean=member.mean,
        power=kernel.warping_powers,
        trend=member.trend,
        projection=kernel.projections,
        **sizes,
    )
    terms = [
        source.fill(
            """
            {
                double away = 0, sum = 0;
                for (int j = 0; j < $windowed; j++) {
                    const double gap = (f[$window[j]] - $middle[j]) * $narrowness[j];
                    away += gap * gap;
                }
                for (int i = 0; i < $count; i++) {
                    double s = 0;
                    for (int j = 0; j < $used; j++) {
                        const int k = $column[j];
                        const double gap = (f[k] - $centre[i * $features + k]) * $inverse_length[j];
                        s += gap * gap;
                    }
                    sum += $weight[i] * $profile;
                }
                g += sum * exp($log_amplitude - away / 2);
            }
            """,
            windowed=len(term.window),
            window=term.window,
            middle=term.centre,
            narrowness=np.exp(term.log_narrowness),
            count=len(centres),
            used=len(term.columns),
            column=term.columns,
            centre=centres,
            inverse_length=term.inverse_lengths,
            weight=member.weights * term.amplitude(centres),
            profile=PROFILES[term.shape],
            log_amplitude=term.log_amplitude,
            **sizes,
        )
        for term in kernel.terms[2:]
    ]
    return "\n".join([start, *terms, _unwarped(kernel.output_warping, source)])


def _unwarped(output_warping: OutputWarping, source: Source) -> str:
    if output_warping.is_identity:
        return "return g;"
    below, above, power = output_warping.constants
    return source.fill(
        """
        const double log_odds = log1p(fmax($power * g, -1 + 1e-16)) / $power + $middle;
        return $width / (1 + exp(-fmax(log_odds, -700))) - $below;
        """,
        power=power,
        middle=np.log((0.5 + below) / (0.5 + above)),
        width=1 + below + above,
        below=below,
    )
