"""The frugal search for a ridge's directions in an exact simulator.

Run a few random centres. At a steep one, measure the noise along a short line, and take a gradient
by forward differences. Then probe other centres, a step orthogonal to all gradients so far. If the
probes vanish, the directions are complete. If not, take a gradient where they vanished least.
Everything is read again from the runs and their tags at each call.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surrogate.arrays import Integers, Mask, Matrix, Vector
from surrogate.designs.base import Batch, StudyState
from surrogate.designs.stencil_runs import (
    MARGIN,
    Kind,
    centre_of,
    corners,
    draw,
    inside,
    observations,
    stage_of,
)
from surrogate.inputs.space import Scaling
from surrogate.models.ridge import MOST_FOUND_RANK, link_points
from surrogate.models.ridge_fitted import coordinate_systems
from surrogate.numerics.differences import NEAR
from surrogate.numerics.gradient_products import gradient_directions
from surrogate.numerics.groups import equal_rows

PROBES = 4  # a direction a third as strong as the first escapes one probe in six
STRONG = 0.05  # a probe, over the first gradient, that earns another gradient at once
MOST_NOISE = 1e-3  # over the output's sd; with more, scattered runs beat differences
LINE = 0.002 * np.array([1.0, -1.4, 2.3])  # uneven, so that roundings do not line up


@dataclass(frozen=True, eq=False)
class Subspace:
    """Orthonormal `directions` (k, d) in the coordinates `scaling`.

    `left` is the slope that the probes found across them, over the slope along them.
    """

    scaling: Scaling
    directions: Matrix
    left: float

    @property
    def useful(self) -> bool:
        return self.left < 0.3


@dataclass(frozen=True, eq=False)
class Survey:
    """`rank` is how many gradients to take, or None to take them until the probes vanish."""

    state: StudyState
    rng: np.random.Generator
    rank: int | None

    def next(self) -> Batch | Subspace | None:
        """Runs to make (none, to wait), or the answer, or None if differences cannot find it."""
        state = self.state
        affordable = len(state.runs) + state.remaining >= self._smooth.sum() + 4 * PROBES
        if not affordable or self._smooth.mean() < 0.75 or self._has(Kind.CORNER):
            return None
        surveying = ~Kind.SCATTER.among(state.runs.tag) & ~Kind.LINK.among(state.runs.tag)
        if np.any(state.runs.pending & surveying):
            return self._batch(np.empty((0, state.inputs.dimension)), 0)
        if not self._has(Kind.SLOPE):
            return None if self._has(Kind.SCATTER) else self._begin()
        taken = list(dict.fromkeys(self._centre_of[Kind.SLOPE.among(state.runs.tag)].tolist()))
        return self._retried(taken[-1]) or self._extend(taken)

    def _begin(self) -> Batch | None:
        """Find a steep centre with little noise, and take the first gradient there."""
        centres, values = self._centres, self.state.values
        if len(centres) <= PROBES:
            points = draw(self.state, PROBES + 1 - len(centres), self.rng, MARGIN)
            return self._batch(points, Kind.CENTRE.tag(), weight=1)
        if self._repeat_noise > MOST_NOISE * self._sd:
            return None
        # On a plateau, try corners, which reach furthest along any direction.
        if self._sd == 0 or (len(self._sloping) < 3 and len(centres) < 12):
            count = max(2, len(centres) // 4)
            return self._batch(corners(self.state, count, self.rng), Kind.CENTRE.tag())
        lined = np.unique(self._centre_of[Kind.LINE.among(self.state.runs.tag)])
        for centre in lined:
            rise, noise = self._line(centre)
            line = np.flatnonzero(self.state.runs.tag == Kind.LINE.tag(centre))
            if noise > 2e-5 * self._sd and len(line) == len(LINE):  # it may only be curvature
                z = self.state.inputs.scaling(self.state.runs.points[[centre, line[0]]])
                steps = np.outer([-0.6, 1.7], z[1] - z[0])
                return self._around(centre, steps, Kind.LINE.tag(centre))
            if rise > 2 * noise and max(noise, 1e-6 * self._sd) < MOST_NOISE * self._sd:
                return self._gradient_runs(centre) if self._can_afford(1) else None
        if len(lined) >= 3:
            return None
        fresh = np.setdiff1d(centres, lined)
        height = (values[fresh] - values[centres].min()) / np.ptp(values[centres]) - 0.5
        halvings = np.sum(self.state.runs.tag == Kind.CENTRE.tag(stage=1))
        if np.abs(height).min() > 0.4 and halvings < 8 and height.min() < 0 < height.max():
            return self._halfway(fresh[height < 0], fresh[height > 0])
        centre = fresh[np.abs(height).argmin()]
        steps = np.outer(LINE, self.rng.uniform(-1.7, 1.7, len(self._smooth)) * self._smooth)
        return self._around(centre, steps, Kind.LINE.tag(centre))

    def _halfway(self, low: Integers, high: Integers) -> Batch:
        """The values are all near one extreme or the other, so a steep front lies between them."""
        scaling = self.state.inputs.scaling
        below, above = (scaling(self.state.runs.points[rows]) for rows in (low, high))
        distance = np.linalg.norm(below[:, None] - above, axis=2)
        i, j = np.unravel_index(distance.argmin(), distance.shape)
        return self._batch(scaling.inverse((below[[i]] + above[[j]]) / 2), Kind.CENTRE.tag(stage=1))

    def _extend(self, taken: list[int]) -> Batch | Subspace | None:
        """Probe orthogonally to the gradients at `taken`, and take another if the probes say so."""
        state, count = self.state, len(taken)
        findings = []
        for system, scaling in enumerate(coordinate_systems(state.inputs)):
            gradients = np.array([self._gradient(centre, scaling) for centre in taken])
            if not gradients.any():
                return None
            directions, slopes = gradient_directions(gradients)
            if count >= self._smooth.sum():
                return Subspace(scaling, directions, left=0.0)
            stage = 2 * count + system
            made, sizes = self._probed(stage, scaling, slopes[0])
            left = float(np.sqrt(np.mean(sizes**2))) if len(made) else 0.0
            # A strong direction can look this weak by chance, so ask twice before dismissing it.
            doubtful = self._resolution < left <= STRONG and self._can_afford(count + 1)
            missing = PROBES * (1 + doubtful) - len(made)
            if batch := self._more_probes(missing, taken, directions, scaling, stage):
                return batch
            steepest = int(self._centre_of[made[sizes.argmax()]]) if len(made) else None
            findings.append((left, steepest, scaling, directions))
            if left < self._resolution:
                break
        left, steepest, scaling, directions = min(findings, key=lambda finding: finding[0])
        # A weak direction, or a small part that is no ridge, waits until the link has had its runs.
        patient = np.sum(state.runs.done) < (2 * count + 0.5) * state.inputs.dimension + 60 * count
        threshold = max(self._resolution, STRONG if patient else 0)
        wanted = left > threshold if self.rank is None else left > 0
        room = count < (self.rank or MOST_FOUND_RANK)
        if wanted and room and steepest is not None and self._can_afford(count + 1):
            return self._gradient_runs(steepest)
        return Subspace(scaling, directions, left)

    def _asked(self, stage: int) -> Mask:
        tags = self.state.runs.tag
        return Kind.PROBE.among(tags) & np.equal(stage_of(tags), stage)

    def _probed(self, stage: int, scaling: Scaling, slope: float) -> tuple[Integers, Vector]:
        """The finished probes, and each one's estimate of the unexplained slope, over `slope`."""
        runs = self.state.runs
        made = np.flatnonzero(self._asked(stage) & runs.done)
        centres = self._centre_of[made]
        steps = scaling(runs.points[made]) - scaling(runs.points[centres])
        rises = np.abs(self._values[made] - self._values[centres])
        return made, rises / np.sqrt(np.mean(steps**2, axis=1)) / max(slope, self._sd)

    def _more_probes(
        self, count: int, taken: list[int], known: Matrix, scaling: Scaling, stage: int
    ) -> Batch | None:
        """`count` probes at centres that have had none in this stage, or else more centres."""
        asked = self._asked(stage)
        if count <= 0 or asked.sum() >= 3 * PROBES or self.state.remaining <= PROBES:
            return None
        unused = np.setdiff1d(self._sloping, [*taken, *self._centre_of[asked]])
        if len(unused) < count and Kind.CENTRE.among(self.state.runs.tag).sum() < 24:
            return self._off_plateau(count - len(unused), known, scaling)
        return self._probes(unused[:count], known, scaling, stage) if len(unused) else None

    def _probes(self, centres: Integers, known: Matrix, scaling: Scaling, stage: int) -> Batch:
        # An input whose steps all failed has no known slope, so a probe must not move it.
        moved = self._smooth & ~self._unmeasured
        basis = np.linalg.qr(known[:, moved].T)[0]
        signs = self.rng.choice([-1.0, 1.0], (len(centres), moved.sum()))
        steps = np.zeros((len(centres), len(moved)))
        steps[:, moved] = signs - signs @ basis @ basis.T
        z = scaling(self.state.runs.points[centres]) + steps * self._step / np.sqrt(len(moved))
        tags = np.array([Kind.PROBE.tag(centre, stage) for centre in centres])
        return self._batch(scaling.inverse(z), tags)

    def _gradient_runs(self, centre: int) -> Batch:
        start = self.state.inputs.scaling(self.state.runs.points[[centre]])[0]
        inward = np.diag(np.where(start > 0, -self._step, self._step))
        return self._around(centre, inward[self._smooth], Kind.SLOPE.tag(centre))

    def _retried(self, centre: int) -> Batch | None:
        """Step the other way, and less far, where a step failed."""
        runs, again = self.state.runs, Kind.SLOPE.tag(centre, stage=1)
        failed = runs.failed & (runs.tag == Kind.SLOPE.tag(centre))
        if not failed.any() or np.any(runs.tag == again):
            return None
        scaling = self.state.inputs.scaling
        steps = scaling(runs.points[failed]) - scaling(runs.points[[centre]])
        return self._around(centre, -steps / 2, again)

    def _gradient(self, centre: int, scaling: Scaling) -> Vector:
        runs = self.state.runs
        near = Kind.SLOPE.among(runs.tag) & (self._centre_of == centre) & runs.done
        steps = scaling(runs.points[near]) - scaling(runs.points[[centre]])
        squares = np.sum(steps**2, axis=0)
        rises = self._values[near] - self._values[centre]
        return np.asarray(rises @ steps / np.where(squares > 0, squares, 1))

    def _line(self, centre: int) -> tuple[float, float]:
        """The range of the values along a centre's line, and their noise about a smooth fit."""
        runs = self.state.runs
        rows = np.append(centre, np.flatnonzero((runs.tag == Kind.LINE.tag(centre)) & runs.done))
        if len(rows) < 3:
            return 0.0, 0.0
        z = self.state.inputs.scaling(runs.points[rows])
        along = (z - z[0]) @ (z[1] - z[0])
        rises = self._values[rows] - self._values[centre]
        degree = 1 if len(rows) <= len(LINE) + 1 else 2
        misses = rises - np.polynomial.Polynomial.fit(along, rises, degree)(along)
        return float(np.ptp(rises)), float(np.sqrt(misses @ misses / (len(rows) - degree - 1)))

    @cached_property
    def _noise(self) -> float:
        """Rounding and noise, over the output's sd. A solver may hide some, so never below 1e-6."""
        lined = np.unique(self._centre_of[Kind.LINE.among(self.state.runs.tag)])
        return float(np.clip(max(self._line(c)[1] for c in lined) / self._sd, 1e-6, MOST_NOISE))

    @property
    def _step(self) -> float:
        """Balances a difference's noise, ε / h, against its curvature, about h / d.

        The fit can correct for curvature and not for noise, so noise earns a longer step still.
        """
        longer = min((self._noise / 1e-6) ** 0.25, 3)
        per_input = min(longer * np.sqrt(2 * self._noise), 0.8 * NEAR)
        return min(float(per_input * np.sqrt(len(self._smooth))), 1.0)

    @property
    def _resolution(self) -> float:
        """The smallest probe that the errors of the differences cannot explain."""
        per_input = self._step / np.sqrt(len(self._smooth))
        return float(np.clip(2 * per_input + 4 * self._noise / per_input, 0.01, 0.08))

    @cached_property
    def _repeat_noise(self) -> float:
        return observations(self.state).noise or 0.0

    @cached_property
    def _values(self) -> Vector:
        """Each finished run's value, averaged with its replicates."""
        done, values = self.state.runs.done, self.state.values.copy()
        if self._repeat_noise > 0:
            values[done] = observations(self.state).y[equal_rows(self.state.runs.points[done])[1]]
        return values

    @cached_property
    def _centre_of(self) -> Integers:
        return centre_of(self.state.runs.tag)

    @cached_property
    def _centres(self) -> Integers:
        return np.flatnonzero(Kind.CENTRE.among(self.state.runs.tag) & self.state.runs.done)

    @cached_property
    def _sloping(self) -> Integers:
        """Centres that are not on a plateau, where every probe would vanish."""
        values = self.state.values[self._centres]
        ties = np.sum(np.abs(values[:, None] - values) <= 1e-5 * self._sd, axis=1)
        return np.asarray(self._centres[ties == 1])

    @cached_property
    def _sd(self) -> float:
        values = self.state.values[self._centres]
        return float(np.std(values - values[0]))

    @cached_property
    def _smooth(self) -> Mask:
        return ~self.state.inputs.discrete

    @cached_property
    def _unmeasured(self) -> Mask:
        runs = self.state.runs
        lost = Kind.SLOPE.among(runs.tag) & (stage_of(runs.tag) == 1) & runs.failed
        return np.asarray(np.any(runs.points[lost] != runs.points[self._centre_of[lost]], axis=0))

    def _has(self, kind: Kind) -> bool:
        return bool(kind.among(self.state.runs.tag).any())

    def _gradient_cost(self, rank: int) -> int:
        return int(self._smooth.sum()) + link_points(rank) - len(self._centres)

    def _can_afford(self, rank: int) -> bool:
        linked = np.sum(Kind.LINK.among(self.state.runs.tag))
        return bool(
            self.state.remaining >= max(self._gradient_cost(rank) - linked, self._smooth.sum())
        )

    def _off_plateau(self, count: int, directions: Matrix, scaling: Scaling) -> Batch:
        """More centres, which lie nearer along `directions` to a sloping one than to a flat one."""
        pool = draw(self.state, 20 * count, self.rng, MARGIN)
        centres = self.state.runs.points[self._centres]
        u, known = (scaling(points) @ directions.T for points in (pool, centres))
        nearest = self._centres[np.linalg.norm(u[:, None] - known, axis=2).argmin(axis=1)]
        sloping = np.isin(nearest, self._sloping)
        chosen = np.argsort(~sloping, kind="stable")[:count]
        return self._batch(pool[chosen], Kind.CENTRE.tag(), weight=sloping.mean() or 1)

    def _around(self, centre: int, steps: Matrix, tag: int) -> Batch:
        """Inputs that do not step keep their exact value, so that a step is along one input."""
        scaling, start = self.state.inputs.scaling, self.state.runs.points[[centre]]
        return self._batch(np.where(steps, scaling.inverse(scaling(start) + steps), start), tag)

    def _batch(self, points: Matrix, tag: Integers | int, weight: float = 0) -> Batch:
        most = self.state.remaining
        tags = np.broadcast_to(tag, len(points))[:most]
        return Batch.of(inside(self.state.inputs, points[:most]), weight, tags)
