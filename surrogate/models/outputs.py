"""All the outputs of a simulator, each as a few components that scalar models fit."""

from dataclasses import dataclass, replace

import numpy as np

from surrogate.arrays import Array, Matrix, Vector
from surrogate.inputs import Inputs
from surrogate.models.base import FitContext, FittedModel, Model, Observations
from surrogate.models.failures import FailureRegion, failure_region
from surrogate.runs import Axis, Runs
from surrogate.saved import Saved


@dataclass(frozen=True, eq=False)
class FittedOutput(Saved):
    """y(x) = offset + sum over k of components[k](x) * basis[k], reshaped to `shape`.

    A scalar output has one component, an offset of 0 and a basis of 1.
    """

    shape: tuple[int, ...]
    axes: tuple[Axis, ...]
    offset: Vector  # (size,)
    basis: Matrix  # (k, size), with orthonormal rows
    components: tuple[FittedModel, ...]
    lost: Vector  # (size,) the mean square error that compression adds to each value

    @property
    def error(self) -> float:
        return max(component.error for component in self.components)

    @property
    def cautious_error(self) -> float:
        return max(component.cautious_error for component in self.components)

    @property
    def noise(self) -> float:
        """One run's standard deviation, as a root mean square over the output's values."""
        return float(np.sqrt(sum(c.noise**2 for c in self.components) / len(self.offset)))

    def predict(self, x: Matrix) -> Array:
        """Values (n, *shape)."""
        scores = np.column_stack([component.predict(x) for component in self.components])
        return (self.offset + scores @ self.basis).reshape(len(x), *self.shape)

    def spread(self, x: Matrix) -> Array:
        """Standard errors (n, *shape)."""
        scores = np.column_stack([component.spread(x) for component in self.components])
        return np.sqrt(scores**2 @ self.basis**2 + self.lost).reshape(len(x), *self.shape)

    def gradient(self, x: Matrix) -> Array:
        """Derivatives (n, *shape, d)."""
        scores = np.stack([component.gradient(x) for component in self.components], axis=1)
        return (self.basis.T @ scores).reshape(len(x), *self.shape, x.shape[1])

    def describe(self) -> str:
        return self.components[0].describe()


@dataclass(frozen=True, eq=False)
class Surrogate(Saved):
    """A fitted model of every output, from `runs` finished runs."""

    inputs: Inputs
    outputs: dict[str, FittedOutput]
    failures: FailureRegion | None
    runs: int

    @property
    def error(self) -> float:
        return max(output.error for output in self.outputs.values())

    @property
    def cautious_error(self) -> float:
        return max(output.cautious_error for output in self.outputs.values())

    def guide(self, runs: Runs) -> tuple[FittedModel, Vector]:
        """The component that most needs runs, and its value in each run (NaN unless done)."""
        name = max(self.outputs, key=lambda name: self.outputs[name].error)
        output = self.outputs[name]
        k = int(np.argmax([component.rmse for component in output.components]))
        values = (runs.outputs[name].reshape(len(runs), -1) - output.offset) @ output.basis[k]
        return output.components[k], np.where(runs.done, values, np.nan)


def fit_surrogate(
    model: Model, inputs: Inputs, runs: Runs, previous: Surrogate | None, context: FitContext
) -> Surrogate:
    """Fit every output of the finished runs. Raises TooFewRunsError as models do."""
    done = runs.done
    failures = failure_region(inputs, runs.points[~runs.pending], runs.failed[~runs.pending])
    outputs = {}
    for name, values in runs.outputs.items():
        table = values[done].reshape(done.sum(), -1)
        size = table.shape[1]
        before = previous.outputs[name].components if previous else [None] * size
        components = tuple(
            model.fit(
                Observations.of(inputs, runs.points[done], column, runs.weight[done], failures),
                replace(context, previous=earlier),
            )
            for column, earlier in zip(table.T, before, strict=True)
        )
        zeros, axes = np.zeros(size), runs.axes.get(name, ())
        outputs[name] = FittedOutput(values.shape[1:], axes, zeros, np.eye(size), components, zeros)
    return Surrogate(inputs, outputs, failures, int(done.sum()))
