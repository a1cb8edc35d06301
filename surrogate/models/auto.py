"""The default model."""

from dataclasses import dataclass

from surrogate.inputs import Inputs
from surrogate.models.base import FitContext, FittedModel, Model, Observations
from surrogate.models.gaussian_process import GaussianProcess
from surrogate.models.process_fitted import FittedProcess


@dataclass(frozen=True)
class AutoModel(Model):
    def check(self, inputs: Inputs, points: int) -> None:
        GaussianProcess().check(inputs, points)

    def fit(self, data: Observations, context: FitContext) -> FittedModel:
        return GaussianProcess(search=True).fit(data, context)


def process_of(fitted: FittedModel | None) -> FittedProcess | None:
    return fitted if isinstance(fitted, FittedProcess) else None
