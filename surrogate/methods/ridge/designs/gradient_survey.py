"""The frugal search for a ridge's directions in an exact simulator.

Run a few random centres. At a steep one, measure the noise along a short line, and take a gradient
by forward differences. Then probe other centres, a step orthogonal to all gradients so far. If the
probes vanish, the directions are complete. If not, take a gradient where they vanished least.
Everything is read again from the runs and their tags at each call.
"""

from dataclasses import dataclass

import numpy as np

from surrogate.arrays import Integers, Matrix
from surrogate.contracts.design import Batch
from surrogate.inputs.space import Scaling
from surrogate.methods.ridge.active_subspace import active_subspace
from surrogate.methods.ridge.designs.tagged_runs import (
    LINE,
    MARGIN,
    MOST_NOISE,
    Role,
    StencilReadings,
    corners,
    draw,
    given_rank,
    inside,
)
from surrogate.methods.ridge.fitted import coordinate_systems
from surrogate.methods.ridge.model import MOST_FOUND_RANK, link_points

PROBES = 4  # a direction a third as strong as the first escapes one probe in six
STRONG = 0.05  # a probe, over the first gradient, that earns another gradient at once
NO_RIDGE = 0.3  # probes this large, after the last gradient, make its directions useless


@dataclass(frozen=True, eq=False)
class ActiveSubspace:
    """Orthonormal `directions` (k, d) in the coordinates `scaling`.

    `left` is the slope that the probes found across them, over the slope along them.
    """

    scaling: Scaling
    directions: Matrix
    left: float


@dataclass(frozen=True, eq=False)
class GradientSurvey(StencilReadings):
    """Takes gradients until the probes vanish, or as many as the model's rank if that is given."""

    rng: np.random.Generator

    def next(self) -> Batch | ActiveSubspace | None:
        """Runs to make (none, to wait), or the answer, or None if differences cannot find it."""
        state = self.state
        affordable = len(state.runs) + state.remaining >= self.smooth.sum() + 4 * PROBES
        if not affordable or self.smooth.mean() < 0.75 or self.has(Role.CORNER):
            return None
        surveying = ~Role.SCATTER.among(state.runs.tag) & ~Role.LINK.among(state.runs.tag)
        if np.any(state.runs.pending & surveying):
            return self._batch(np.empty((0, state.inputs.dimension)), 0)
        if not self.has(Role.GRADIENT):
            return None if self.has(Role.SCATTER) else self._begin()
        taken = self.centres_with(Role.GRADIENT)
        return self._retried(taken[-1]) or self._extend(taken)

    def _begin(self) -> Batch | None:
        """Find a steep centre with little noise, and take the first gradient there."""
        centres, values = self.centres, self.state.values
        if len(centres) <= PROBES:
            points = draw(self.state, PROBES + 1 - len(centres), self.rng, MARGIN)
            return self._batch(points, Role.CENTRE.tag(), weight=1)
        if self.repeat_noise > MOST_NOISE * self.sd:
            return None
        # On a plateau, try corners, which reach furthest along any direction.
        if self.sd == 0 or (len(self.sloping) < 3 and len(centres) < 12):
            count = max(2, len(centres) // 4)
            return self._batch(corners(self.state, count, self.rng), Role.CENTRE.tag())
        lined = sorted(self.centres_with(Role.LINE))
        for centre in lined:
            rise, noise = self.line(centre)
            line = np.flatnonzero(self.state.runs.tag == Role.LINE.tag(centre))
            if noise > 2e-5 * self.sd and len(line) == len(LINE):  # it may only be curvature
                z = self.state.inputs.scaling(self.state.runs.points[[centre, line[0]]])
                steps = np.outer([-0.6, 1.7], z[1] - z[0])
                return self._around(centre, steps, Role.LINE.tag(centre))
            if rise > 2 * noise and max(noise, 1e-6 * self.sd) < MOST_NOISE * self.sd:
                return self._gradient_runs(centre) if self._can_afford(1) else None
        if len(lined) >= 3:
            return None
        fresh = np.setdiff1d(centres, lined)
        height = (values[fresh] - values[centres].min()) / np.ptp(values[centres]) - 0.5
        halvings = np.sum(self.state.runs.tag == Role.CENTRE.tag(stage=1))
        if np.abs(height).min() > 0.4 and halvings < 8 and height.min() < 0 < height.max():
            return self._halfway(fresh[height < 0], fresh[height > 0])
        centre = fresh[np.abs(height).argmin()]
        steps = np.outer(LINE, self.rng.uniform(-1.7, 1.7, len(self.smooth)) * self.smooth)
        return self._around(centre, steps, Role.LINE.tag(centre))

    def _halfway(self, low: Integers, high: Integers) -> Batch:
        """The values are all near one extreme or the other, so a steep front lies between them."""
        scaling = self.state.inputs.scaling
        below, above = (scaling(self.state.runs.points[rows]) for rows in (low, high))
        distance = np.linalg.norm(below[:, None] - above, axis=2)
        i, j = np.unravel_index(distance.argmin(), distance.shape)
        return self._batch(scaling.inverse((below[[i]] + above[[j]]) / 2), Role.CENTRE.tag(stage=1))

    def _extend(self, taken: list[int]) -> Batch | ActiveSubspace | None:
        """Probe orthogonally to the gradients at `taken`, and take another if the probes say so."""
        state, count = self.state, len(taken)
        findings = []
        for system, scaling in enumerate(coordinate_systems(state.inputs)):
            gradients = np.array([self.gradient(centre, scaling) for centre in taken])
            if not gradients.any():
                return None
            directions, slopes = active_subspace(gradients)
            if count >= self.smooth.sum():
                return ActiveSubspace(scaling, directions, left=0.0)
            stage = 2 * count + system
            made, sizes = self.probed(stage, scaling, slopes[0])
            left = float(np.sqrt(np.mean(sizes**2))) if len(made) else 0.0
            # A strong direction can look this weak by chance, so ask twice before dismissing it.
            doubtful = self.resolution < left <= STRONG and self._can_afford(count + 1)
            missing = PROBES * (1 + doubtful) - len(made)
            if batch := self._more_probes(missing, taken, directions, scaling, stage):
                return batch
            steepest = int(self.centre_of[made[sizes.argmax()]]) if len(made) else None
            findings.append((left, steepest, scaling, directions))
            if left < self.resolution:
                break
        left, steepest, scaling, directions = min(findings, key=lambda finding: finding[0])
        # A weak direction, or a small part that is no ridge, waits until the link has had its runs.
        patient = np.sum(state.runs.done) < (2 * count + 0.5) * state.inputs.dimension + 60 * count
        threshold = max(self.resolution, STRONG if patient else 0)
        rank = given_rank(state)
        wanted = left > (threshold if rank is None else 0)
        room = count < (rank or MOST_FOUND_RANK)
        if wanted and room and steepest is not None and self._can_afford(count + 1):
            return self._gradient_runs(steepest)
        return ActiveSubspace(scaling, directions, left) if left < NO_RIDGE else None

    def _more_probes(
        self, count: int, taken: list[int], known: Matrix, scaling: Scaling, stage: int
    ) -> Batch | None:
        """`count` probes at centres that have had none in this stage, or else more centres."""
        asked = self.asked(stage)
        if count <= 0 or asked.sum() >= 3 * PROBES or self.state.remaining <= PROBES:
            return None
        unused = np.setdiff1d(self.sloping, [*taken, *self.centre_of[asked]])
        if len(unused) < count and Role.CENTRE.among(self.state.runs.tag).sum() < 24:
            return self._off_plateau(count - len(unused), known, scaling)
        return self._probes(unused[:count], known, scaling, stage) if len(unused) else None

    def _probes(self, centres: Integers, known: Matrix, scaling: Scaling, stage: int) -> Batch:
        # An input whose steps all failed has no known slope, so a probe must not move it.
        moved = self.smooth & ~self.unmeasured
        basis = np.linalg.qr(known[:, moved].T)[0]
        signs = self.rng.choice([-1.0, 1.0], (len(centres), moved.sum()))
        steps = np.zeros((len(centres), len(moved)))
        steps[:, moved] = signs - signs @ basis @ basis.T
        z = scaling(self.state.runs.points[centres]) + steps * self.step / np.sqrt(len(moved))
        tags = np.array([Role.PROBE.tag(centre, stage) for centre in centres])
        return self._batch(scaling.inverse(z), tags)

    def _gradient_runs(self, centre: int) -> Batch:
        start = self.state.inputs.scaling(self.state.runs.points[[centre]])[0]
        inward = np.diag(np.where(start > 0, -self.step, self.step))
        return self._around(centre, inward[self.smooth], Role.GRADIENT.tag(centre))

    def _retried(self, centre: int) -> Batch | None:
        """Step the other way, and less far, where a step failed."""
        runs, again = self.state.runs, Role.GRADIENT.tag(centre, stage=1)
        failed = runs.failed & (runs.tag == Role.GRADIENT.tag(centre))
        if not failed.any() or np.any(runs.tag == again):
            return None
        scaling = self.state.inputs.scaling
        steps = scaling(runs.points[failed]) - scaling(runs.points[[centre]])
        return self._around(centre, -steps / 2, again)

    def _can_afford(self, rank: int) -> bool:
        """Whether the budget allows another gradient, and the runs that the link still lacks."""
        linked = int(Role.LINK.among(self.state.runs.tag).sum())
        lacking = max(link_points(rank) - len(self.centres) - linked, 0)
        return bool(self.state.remaining >= self.smooth.sum() + lacking)

    def _off_plateau(self, count: int, directions: Matrix, scaling: Scaling) -> Batch:
        """More centres, which lie nearer along `directions` to a sloping one than to a flat one."""
        pool = draw(self.state, 20 * count, self.rng, MARGIN)
        centres = self.state.runs.points[self.centres]
        u, known = (scaling(points) @ directions.T for points in (pool, centres))
        nearest = self.centres[np.linalg.norm(u[:, None] - known, axis=2).argmin(axis=1)]
        sloping = np.isin(nearest, self.sloping)
        chosen = np.argsort(~sloping, kind="stable")[:count]
        return self._batch(pool[chosen], Role.CENTRE.tag(), weight=sloping.mean() or 1)

    def _around(self, centre: int, steps: Matrix, tag: int) -> Batch:
        """Inputs that do not step keep their exact value, so that a step is along one input."""
        scaling, start = self.state.inputs.scaling, self.state.runs.points[[centre]]
        return self._batch(np.where(steps, scaling.inverse(scaling(start) + steps), start), tag)

    def _batch(self, points: Matrix, tag: Integers | int, weight: float = 0) -> Batch:
        most = self.state.remaining
        tags = np.broadcast_to(tag, len(points))[:most]
        return Batch.of(inside(self.state.inputs, points[:most]), weight, tags)
