"""An event as the emulator sees it: how far each point is from it, and how surely."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from surrogate.arrays import Array, Mask, Matrix, Vector
from surrogate.contracts.model import Excluded
from surrogate.emulator.joint import JointOutputs, Named, Shapes, linearised, run_values, variables
from surrogate.formulas import Formula
from surrogate.inputs import Inputs
from surrogate.numerics.blocks import in_blocks
from surrogate.numerics.groups import equal_rows
from surrogate.runs import Runs

SURE = 40.0  # standard errors, beyond which a normal probability is 0 in floating point
_FAR = 1e150  # stands for an infinite margin
_NUDGE = 1e-4  # of a standard error, to see which part of a formula decides


def read_event(text: str, inputs: Inputs, outputs: Shapes | None) -> Formula:
    """`outputs` is None before any run, when only some faults can be found."""
    known = variables(inputs, outputs)
    condition = Formula.read(text, known, "condition", complete=outputs is not None)
    condition.refuse_equalities(of=outputs or ())
    return condition


@dataclass(frozen=True, eq=False)
class Event:
    """Where `condition` holds or, with a `sign` of -1, where not. Never where it is `excluded`.

    Its margin joins smooth `parts`, each first moved by its shift and divided by its scale.
    """

    condition: Formula
    joint: JointOutputs
    parts: Sequence[Formula]
    shifts: Sequence[float]
    scales: Sequence[float]
    excluded: Excluded | None = None
    sign: float = 1.0

    @classmethod
    def of(
        cls, condition: Formula, joint: JointOutputs, runs: Runs, excluded: Excluded | None = None
    ) -> Event:
        """Each part gets the scale that it has over the inputs, so that units do not matter."""
        typical = joint.predicted(joint.inputs.sample(64, np.random.default_rng(0)))
        shifts = _shifts(condition, joint, runs)
        parts = [
            part.as_ratio if any(map(joint.scales.get, part.names)) and not shift else part
            for part, shift in zip(condition.margin.parts, shifts, strict=True)
        ]
        with np.errstate(invalid="ignore"):
            spreads = [np.std(part(typical), axis=-2).max() for part in parts]
        scales = [float(spread) if 0 < spread < np.inf else 1.0 for spread in spreads]
        return cls(condition, joint, parts, shifts, scales, excluded)

    @property
    def opposite(self) -> Event:
        return replace(self, sign=-self.sign)

    def margin(self, x: Matrix, luck: Vector | None = None) -> Vector:
        """Above 0 in the event: as predicted, or with an error of `luck` (n,) standard errors."""
        if luck is None:
            margins = self.joint.apply(self.margins, x, self.joint.means(x)[..., None])
            return self._outside_excluded(x, margins)[:, 0]
        return self._in_blocks(self._margin_with_luck, np.column_stack([x, luck]))

    def standardised(self, x: Matrix) -> tuple[Vector, Matrix]:
        """The margin (n,) in standard errors, and each source's share (n, k) of its variance."""
        both = self._in_blocks(self._standardised, x)
        shares = ((both[:, 1:] - both[:, :1]) / _NUDGE) ** 2
        return both[:, 0], shares

    def draws(self, x: Matrix, count: int, rng: Generator) -> Mask:
        """(n, count) whether each point is in the event, in joint draws of the simulator."""
        margins = self.joint.apply(self.margins, x, self.joint.joint_draws(x, count, rng))
        return np.asarray(self._outside_excluded(x, margins) > 0)

    def margins(self, values: Named) -> Matrix:
        """Of any values, such as those of real runs, whether they are excluded or not."""
        parts = zip(self.parts, self.shifts, self.scales, strict=True)
        return self._joined(values, [(part(values) + shift) / by for part, shift, by in parts])

    def _margin_with_luck(self, rows: Matrix) -> Vector:
        x, luck, each = rows[:, :-1], self.sign * rows[:, -1], []
        values = self.joint.perturbed(x)
        for part, shift, scale in zip(self.parts, self.shifts, self.scales, strict=True):
            value, error = linearised(part(values))
            each.append((value + shift + luck * error)[..., None] / scale)
        return self._outside_excluded(x, self._joined(values, each))[:, 0]

    def _standardised(self, x: Matrix) -> Matrix:
        """Laid out as `JointOutputs.perturbed` is, but with steps of _NUDGE standard errors."""
        values, each = self.joint.perturbed(x), []
        for part, shift in zip(self.parts, self.shifts, strict=True):
            perturbed = part(values)
            value, error = perturbed[..., :1], linearised(perturbed)[1][..., None]
            error = np.maximum(error, np.abs(value + shift) / SURE + 1e-300)
            with np.errstate(invalid="ignore"):
                moves = np.nan_to_num((perturbed - value) / error, posinf=0, neginf=0)
                each.append(
                    np.where(np.isinf(value), value, (value + shift) / error + _NUDGE * moves)
                )
        joined = np.clip(self._outside_excluded(x, self._joined(values, each)), -SURE, SURE)
        return np.broadcast_to(joined, (len(x), 1 + self.joint.sources))

    def _joined(self, values: Named, parts: list[Array]) -> Matrix:
        margin = np.nan_to_num(self.condition.margin.joined(parts), False, -_FAR, _FAR, -_FAR)
        if not margin.all():  # as k >= 3 can be, for a whole number k
            holds = self.condition(values)[:, : margin.shape[1]]
            margin = np.where(margin == 0, np.where(holds, SURE, -SURE), margin)
        return np.asarray(self.sign * margin)

    def _outside_excluded(self, x: Matrix, margin: Matrix) -> Matrix:
        if self.excluded is None:
            return np.broadcast_to(margin, (len(x), margin.shape[1]))
        return np.where(self.excluded.contains(x)[:, None], -_FAR, margin)

    def _in_blocks(self, function: Callable[[Matrix], Array], x: Matrix) -> Array:
        return in_blocks(function, x, self.joint.rows_at_once(1 + self.joint.sources))


def _shifts(condition: Formula, joint: JointOutputs, runs: Runs) -> list[float]:
    """For a limit that runs meet exactly, as counts do, half the way to their nearest other value.

    Predictions are continuous, so they would put half of such points on the wrong side.
    """
    rows = np.flatnonzero(runs.done)[equal_rows(runs.points[runs.done])[0]]
    others = dict.fromkeys(joint.others, np.full((1, 1), -1.0))
    values, shifts = others | run_values(joint.inputs, runs, rows), []
    holds = np.broadcast_to(condition(values), (len(rows), 1))[:, 0]
    for part in condition.margin.parts:
        seen = np.broadcast_to(part(values), (*part.shape, len(rows), 1)).reshape(-1, len(rows))
        tied = (seen == 0).any(axis=0) & (condition.margin(values)[:, 0] == 0)
        side = 1.0 if holds[tied].any() else -1.0
        beyond = -side * seen[side * seen < 0]
        fitted = not joint.outputs.keys().isdisjoint(part.names)
        shifts.append(side * beyond.min() / 2 if fitted and tied.sum() > 1 and len(beyond) else 0.0)
    return shifts
