"""Where in the inputs' space the simulator fails."""

from dataclasses import dataclass, replace

import numpy as np

from surrogate.arrays import Integers, Mask, Matrix, Vector
from surrogate.emulator.plainer_region import plainer
from surrogate.emulator.region_search import ONE, PURITY, Side, marked_region, within
from surrogate.errors import joined
from surrogate.inputs import Inputs
from surrogate.inputs.space import Scaling
from surrogate.numerics.groups import equal_rows
from surrogate.saved import Saved

SEARCHED = 1500  # runs beyond this many move a boundary too little to be worth the time
SHARE_SAMPLE = 4096
MOST_SHARE = 0.99  # beyond it, nothing would be left to sample or to average over
MOST_NAMED = 5


@dataclass(frozen=True, eq=False)
class FailureFeatures(Saved):
    """A standardised column for each numeric input, and a 0 or 1 for each label of the others."""

    columns: Integers
    labels: Integers  # the position of the label, or -1 for a number
    scaling: Scaling

    @classmethod
    def of(cls, inputs: Inputs) -> FailureFeatures:
        return cls(*inputs.by_label(), inputs.scaling)

    def __call__(self, x: Matrix) -> Matrix:
        with np.errstate(divide="ignore", invalid="ignore"):  # the logarithm, outside its range
            numbers = self.scaling(x)
        if (self.labels < 0).all():
            return numbers
        return np.where(
            self.labels < 0, numbers[:, self.columns], x[:, self.columns] == self.labels
        )


@dataclass(frozen=True, eq=False)
class FailureRegion(Saved):
    """The region in which failures cluster. `share` is its probability under the inputs."""

    share: float
    features: FailureFeatures
    pieces: tuple[tuple[Side, ...], ...]  # a point is inside if all the sides of one hold
    words: str = ""
    mostly: bool = False  # whether the words leave out some detail

    def contains(self, x: Matrix) -> Mask:
        features = self.features(x)
        return np.asarray(np.any([within(sides, features) for sides in self.pieces], axis=0))

    def describe(self) -> str:
        """Where the region lies, as words that can follow "Runs fail where"."""
        return self.words + ", mostly" * self.mostly

    @property
    def sentence(self) -> str:
        return f"Runs fail {'mostly ' * self.mostly}where {self.words}."


def failure_region(inputs: Inputs, points: Matrix, failed: Mask) -> FailureRegion | None:
    """From the finished runs at `points`; None if no run failed, or the failures are scattered."""
    if failed.sum() < 2 or failed.all():
        return None
    # A point counts once, however often it was tried, and has failed only if it always did.
    first, group = equal_rows(points)
    points, failed = points[first], np.bincount(group, ~failed) == 0
    features = FailureFeatures.of(inputs)
    rng = np.random.default_rng(0)
    searched = np.zeros(len(points), dtype=bool)
    searched[rng.permutation(len(points))[:SEARCHED]] = True
    searched[rng.permutation(np.flatnonzero(failed))[: SEARCHED // 20]] = True
    for _ in range(3):
        pieces = tuple(marked_region(features(points[searched]), failed[searched]))
        if not pieces:
            return None
        region = FailureRegion(0.0, features, pieces)
        inside = region.contains(points)
        # A small region among many runs is drawn too wide, until the good runs in it are seen.
        unseen = np.flatnonzero(inside & ~failed & ~searched)
        if len(unseen) <= 0.05 * inside.sum():
            break
        searched[rng.permutation(unseen)[: SEARCHED // 2]] = True
    share = float(region.contains(inputs.sample(SHARE_SAMPLE, rng)).mean())
    if share > MOST_SHARE or failed[inside].mean() < PURITY:
        return None
    plain = plainer(pieces, features(points[searched]), failed[searched])
    wording = _Wording(inputs, features, points[searched], failed[searched], mostly=bool(plain))
    words = ", or where ".join(map(wording.piece, plain or pieces))
    return replace(region, share=max(share, 0.5 / SHARE_SAMPLE), words=words, mostly=bool(plain))


@dataclass(frozen=True)
class _Wording:
    inputs: Inputs
    features: FailureFeatures
    points: Matrix
    failed: Mask
    mostly: bool

    def piece(self, sides: tuple[Side, ...]) -> str:
        if len(sides[0].terms) == 1:
            return " and ".join(map(self._threshold, sorted(sides, key=lambda s: s.terms[0, 0])))
        (side,) = sides
        if (side.terms[:, 1] == ONE).all():
            return self._plane(side)
        return self._quadric(side)

    def _threshold(self, side: Side) -> str:
        feature, above = side.terms[0, 0], side.weights[0] > 0
        if self.features.labels[feature] >= 0:
            return self._leaning(feature, above)
        column = self.features.columns[feature]
        scaled = np.full((1, self.inputs.dimension), side.level / side.weights[0])
        level = self._number(column, self.inputs.scaling.inverse(scaled)[0, column])
        relations = ("is below about", "is above about") if self.mostly else ("<", ">")
        return f"{self.inputs.columns[column]} {relations[bool(above)]} {level}"

    def _plane(self, side: Side) -> str:
        order = np.argsort(-np.abs(side.weights))
        named = [self._leaning(side.terms[t, 0], side.weights[t] > 0) for t in order[:MOST_NAMED]]
        return f"{joined(named)}, taken together{_others(len(order))}"

    def _quadric(self, side: Side) -> str:
        used = np.unique(side.terms[:, 0])
        weight = np.bincount(side.terms[:, 0], np.abs(side.weights))[used]
        columns = list(dict.fromkeys(self.features.columns[used[np.argsort(-weight)]].tolist()))
        named = sorted(columns[:MOST_NAMED])
        names = joined([self.inputs.columns[column] for column in named]) + _others(len(columns))
        inside = side.holds(self.features(self.points))
        middle = np.median(self.points[inside & self.failed], axis=0)
        squares = side.weights[side.terms[:, 0] == side.terms[:, 1]]
        if (squares > 0).all() or not side.holds(self.features(middle[None]))[0]:  # it is hollow
            safest = np.median(self.points[~inside], axis=0)
            return f"{names} are far from {self._place(named, safest)}"
        return f"{names} are around {self._place(named, middle)}"

    def _place(self, columns: list[int], point: Vector) -> str:
        return f"({', '.join(self._number(column, point[column]) for column in columns)})"

    def _leaning(self, feature: int, high: bool) -> str:
        column, label = self.features.columns[feature], self.features.labels[feature]
        name = self.inputs.columns[column]
        if label < 0:
            return f"{name} is {'high' if high else 'low'}"
        return f"{name} is {'' if high else 'not '}{self._number(column, label)}"

    def _number(self, column: int, value: float) -> str:
        """A label, or as many digits as place a number within the input's own spread."""
        if labels := self.inputs.marginals[column].labels:
            return repr(labels[round(value)])
        scaling = self.inputs.scaling
        spread = scaling.scale[column] * (value if scaling.logged[column] else 1.0)
        digits = int(np.log10(max(abs(value) / spread, 1))) + 3 - self.mostly
        return f"{float(f'{value:.{digits}g}'):.{max(digits, 6)}g}"


def _others(count: int) -> str:
    more = count - MOST_NAMED
    return f" (with {more} more input{'s' * (more > 1)})" if more > 0 else ""
