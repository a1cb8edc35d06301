"""Runs that measure the directions of a ridge function, and then its link."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from surrogate.designs.base import Batch, Design, StudyState
from surrogate.designs.stencil_paper import LONGEST_STEP, paper_batch
from surrogate.designs.stencil_scatter import scattered
from surrogate.designs.stencil_survey import Kind, Subspace, Survey, draw
from surrogate.errors import InputError, suggestion
from surrogate.inputs import Inputs
from surrogate.models.base import Model
from surrogate.models.ridge import Ridge


@dataclass(frozen=True)
class Stencil(Design):
    """Gradients by differences, to find the few directions along which a simulator varies.

    The "frugal" scheme takes one gradient for each direction, and scatters its runs instead if the
    simulator is noisy. "dantzig" is the scheme of Bogunovic, Cevher, Haupt and Scarlett, which
    needs about ten times the runs. `step` is its move in each input, in standard deviations; left
    out, it is chosen from the noise.
    """

    scheme: Literal["frugal", "dantzig"] = "frugal"
    step: float | None = None

    def __post_init__(self) -> None:
        if self.scheme not in (schemes := ("frugal", "dantzig")):
            hint = suggestion(self.scheme, schemes)
            raise InputError(f'Stencil has no scheme "{self.scheme}". {hint}')
        if self.step is not None and self.scheme == "frugal":
            raise InputError('step is for scheme="dantzig". The frugal scheme measures its own.')
        if self.step is not None and not (
            isinstance(self.step, int | float) and 0 < self.step <= LONGEST_STEP
        ):
            raise InputError(
                f"step must be above 0 and at most {LONGEST_STEP}, and is {self.step!r}."
            )

    def resolve(self, model: Model, inputs: Inputs) -> tuple[Design, Model]:
        if self.scheme == "dantzig":
            refuse_discrete(inputs, 'Stencil(scheme="dantzig")')
        return self, ridge_for(model)

    def propose(self, state: StudyState, count: int, rng: np.random.Generator) -> Batch:
        count = min(count, state.remaining)
        rank = state.model.rank if isinstance(state.model, Ridge) else None
        if self.scheme == "dantzig":
            batch = paper_batch(state, rank, self.step, rng)
            return batch or Batch.of(draw(state, count, rng), 1, Kind.SCATTER.tag())
        found = Survey(state, rng, rank).next()
        if isinstance(found, Batch):
            return found
        if found is None or not found.complete:
            return scattered(state, count, rng)
        return link_batch(state, found, count, rng)


def ridge_for(model: Model) -> Model:
    """A design that is made for ridges settles "auto" on one."""
    from surrogate.models.auto import AutoModel

    return Ridge() if isinstance(model, AutoModel) else model


def refuse_discrete(inputs: Inputs, design: str) -> None:
    if inputs.discrete.any():
        raise InputError(
            f'input "{inputs.columns[inputs.discrete.argmax()]}" takes only some values, so '
            f'{design} cannot step along it. Use design="stencil".'
        )


def link_batch(state: StudyState, found: Subspace, count: int, rng: np.random.Generator) -> Batch:
    """Random points, picked to fill the gaps along the directions, tails included.

    Across the directions they stay random, so they also show any part that is not a ridge. Once the
    link is well covered, every other point is not picked at all.
    """
    rank, runs = len(found.directions), state.runs
    placed = Kind.LINK.among(runs.tag)
    covered = max(0, 30 * rank - placed.sum())
    count = min(max(count, math.ceil(placed.sum() / 8), 2 * rank), state.remaining)
    plain = max(count - covered, 0) // 2
    pool = draw(state, 1500 + 4 * count, rng)
    along = found.scaling(pool) @ found.directions.T
    middle, whitening = along.mean(axis=0), np.linalg.inv(np.linalg.qr(along - along.mean(0))[1])

    def standard(u: np.ndarray) -> np.ndarray:
        return np.asarray((u - middle) @ whitening * np.sqrt(len(pool)))

    from scipy.spatial import KDTree

    u = standard(along)
    made = standard(found.scaling(runs.points) @ found.directions.T)
    gap = KDTree(made).query(u)[0]
    likely = np.exp(-np.sum(u * u, axis=1) / 24)
    chosen = list(range(plain))
    for _ in range(count - plain):
        gap[chosen] = 0
        chosen.append(int(np.argmax(gap * likely)))
        gap = np.minimum(gap, np.linalg.norm(u - u[chosen[-1]], axis=1))
    return Batch.of(pool[chosen], (np.arange(count) < plain).astype(float), Kind.LINK.tag())
