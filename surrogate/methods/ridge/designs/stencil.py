"""Runs that measure the directions of a ridge function, and then its link."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from surrogate.contracts.design import Batch, Design, StudyState
from surrogate.contracts.model import Model
from surrogate.errors import InputError, suggestion
from surrogate.inputs import Inputs
from surrogate.methods.ridge.designs.dantzig_sampling import LONGEST_STEP, dantzig_batch
from surrogate.methods.ridge.designs.gradient_survey import GradientSurvey
from surrogate.methods.ridge.designs.link_sampling import link_batch, scattered
from surrogate.methods.ridge.designs.tagged_runs import Role, draw
from surrogate.methods.ridge.model import Ridge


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
        if self.scheme == "dantzig":
            batch = dantzig_batch(state, self.step, rng)
            return batch or Batch.of(draw(state, count, rng), 1, Role.SCATTER.tag())
        found = GradientSurvey(state, rng).next()
        if isinstance(found, Batch):
            return found
        return link_batch(state, found, count, rng) if found else scattered(state, count, rng)


def ridge_for(model: Model) -> Model:
    """A design that is made for ridges settles "auto" on one."""
    return Ridge() if model.automatic else model


def refuse_discrete(inputs: Inputs, design: str) -> None:
    if inputs.discrete.any():
        raise InputError(
            f'input "{inputs.columns[inputs.discrete.argmax()]}" takes only some values, so '
            f'{design} cannot step along it. Use design="stencil".'
        )
