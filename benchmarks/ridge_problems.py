"""Ridge functions f(x) = g(√3 A x) on [-1, 1]^d, for a random A with orthonormal rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surrogate.arrays import Array, Matrix, Vector
from surrogate.inputs import Inputs, Uniform

LINKS: dict[str, tuple[int, Callable[[Array], Array]]] = {
    "T1": (1, lambda u: np.tanh(u[0])),
    "E1": (1, lambda u: np.cos(u[0])),
    "P2": (2, lambda u: u[0] + 0.5 * u[1] ** 2 + 0.3 * u[0] * u[1] + 0.1 * u[0] ** 3),
    "E2": (2, lambda u: np.exp(-(u[0] ** 2) / 4 - u[1] ** 2 / 8)),
    "N3": (3, lambda u: np.sin(u[0]) + 0.5 * u[1] * u[2] + np.exp(0.3 * u[2])),
}
# Links that are not smooth. No constant was chosen on them.
ROUGH: dict[str, tuple[int, Callable[[Array], Array]]] = {
    "yield": (1, lambda u: np.minimum(u[0], 0.4 + 0.15 * u[0])),
    "backlash": (1, lambda u: u[0] - np.clip(u[0], -0.3, 0.6)),
    "onset": (1, lambda u: np.sqrt(np.maximum(u[0] + 0.7, 0))),
    "jump": (1, lambda u: np.sin(u[0]) + (u[0] > 0.5)),
    "contact": (2, lambda u: u[0] + 2 * np.maximum(u[1] - 0.3 * u[0] ** 2, 0)),
}
# Each uses more directions than a ridge can have.
NOT_RIDGES: dict[str, tuple[int, Callable[[Array], Array]]] = {
    "sphere": (50, lambda u: np.sum(u**2, axis=0)),
    "half ridge": (50, lambda u: np.sin(u[0]) + 0.06 * np.sum(np.sin(2 * u[1:]), axis=0)),
    "six directions": (6, lambda u: np.prod(np.sin(u), axis=0) + np.sum(np.cos(u), axis=0)),
    "99% ridge": (50, lambda u: np.tanh(u[0]) + 0.001 * np.sum(u**2, axis=0)),
}
FUNCTIONS = LINKS | ROUGH | NOT_RIDGES


@dataclass(frozen=True)
class Problem:
    """`noise` is relative to the output's standard deviation. Runs print `digits` digits."""

    name: str
    dimension: int
    seed: int
    noise: float = 0.0
    digits: int = 17

    @cached_property
    def directions(self) -> Matrix:
        rng = np.random.default_rng([self.seed, 1])
        return np.linalg.qr(rng.standard_normal((self.dimension, FUNCTIONS[self.name][0])))[0].T

    @cached_property
    def _test(self) -> tuple[Matrix, Vector]:
        x = self.points(10_000, stream=2)
        return x, self.exact(x)

    @cached_property
    def sd(self) -> float:
        return float(self._test[1].std())

    def points(self, count: int, stream: int = 3) -> Matrix:
        return np.random.default_rng([self.seed, stream]).uniform(-1, 1, (count, self.dimension))

    def exact(self, x: Array) -> Array:
        return FUNCTIONS[self.name][1](np.sqrt(3) * self.directions @ x.T)

    def simulator(self) -> Callable[..., float]:
        rng = np.random.default_rng([self.seed, 4])

        def run(x: Vector) -> float:
            value = self.exact(x) + self.noise * self.sd * rng.standard_normal()
            return float(f"{value:.{self.digits}g}")

        return run

    def error(self, predict: Callable[[Matrix], Array]) -> float:
        """The root mean square error at 10,000 fresh points, over the output's sd."""
        x, y = self._test
        return float(np.sqrt(np.mean((predict(x) - y) ** 2)) / self.sd)

    def subspace_error(self, directions: Matrix) -> float:
        """The sine of the largest angle between a true direction and the span of `directions`."""
        missed = self.directions - self.directions @ directions.T @ directions
        return float(np.linalg.norm(missed, 2))


def cube(dimension: int) -> Inputs:
    return Inputs.of({"x": Uniform(-1, 1, size=dimension)})
