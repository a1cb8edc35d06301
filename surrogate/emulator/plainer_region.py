"""A failure region in the fewest inputs that mostly explain it, for people to read."""

from dataclasses import replace

import numpy as np

from surrogate.arrays import Mask, Matrix
from surrogate.emulator.region_search import ONE, Side, marked_region, within

type Pieces = tuple[tuple[Side, ...], ...]

#: "Mostly": the share of the failures that the words must hold, and of their runs that must fail.
HELD, FAILING = 0.75, 0.6
#: An input acts alone if the next tells failed runs from good ones no more than this share as well.
RUNNER_UP = 0.75
MOST_FEATURES = 3


def plainer(pieces: Pieces, features: Matrix, failed: Mask) -> Pieces | None:
    """Pieces in fewer of the `features` (n, f) that hold most of the same failures, if any do."""
    used = {int(j) for sides in pieces for side in sides for j in side.terms[:, 0]}
    marked = failed & _inside(pieces, features)
    if len(used) == 1 or not marked.any():
        return None
    features, marked = features[marked | ~failed], marked[marked | ~failed]
    limits = [_best_limit(features, marked, j) for j in sorted(used)]
    (best, limit), (second, _), *_ = limits = sorted(limits, key=lambda found: -found[0])
    # Each piece of a union is a cause of its own, so little of any may be left out.
    held = 1 - (1 - HELD) / len(pieces)
    if second < RUNNER_UP * best and _explains(((limit,),), features, marked, held):
        return ((limit,),)
    for count in range(2, min(len(used), MOST_FEATURES + 1)):
        chosen = np.array([side.terms[0, 0] for _, side in limits[:count]])
        renumbered = np.append(chosen, ONE)
        fewer = tuple(
            tuple(replace(side, terms=renumbered[side.terms]) for side in sides)
            for sides in marked_region(features[:, chosen], marked)
        )
        if fewer and _explains(fewer, features, marked, held):
            return fewer
    return None


def _inside(pieces: Pieces, features: Matrix) -> Mask:
    return np.asarray(np.any([within(sides, features) for sides in pieces], axis=0))


def _explains(pieces: Pieces, features: Matrix, marked: Mask, held: float) -> bool:
    inside = _inside(pieces, features)
    return bool(np.sum(inside & marked) >= max(held * marked.sum(), FAILING * inside.sum()))


def _best_limit(features: Matrix, marked: Mask, feature: int) -> tuple[float, Side]:
    """The limit on one feature that best parts marked points from the rest, and how well it does.

    That is the share of the marked points that it holds, less the share of the rest.
    """
    values, place = np.unique(features[:, feature], return_inverse=True)
    below = np.cumsum(np.bincount(place, marked / marked.sum() - ~marked / np.sum(~marked)))
    cut = int(np.abs(below).argmax())
    sign, level = -np.sign(below[cut]), values[cut : cut + 2].mean()
    return abs(below[cut]), Side(np.array([[feature, ONE]]), np.array([sign]), sign * level)
