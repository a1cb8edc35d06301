"""Inputs and outputs by name, as formulas take them: of real runs, and as the emulator has them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.random import Generator

from surrogate.arrays import Array, Integers, Mask, Matrix
from surrogate.contracts.posterior import Posterior
from surrogate.emulator.logarithmic import FittedLogarithm, LogScale, on_its_scale
from surrogate.emulator.outputs import FittedOutput, Surrogate
from surrogate.formulas import Variable
from surrogate.inputs import Inputs
from surrogate.numerics.blocks import in_blocks
from surrogate.numerics.groups import equal_rows
from surrogate.numerics.normal_draws import normal_draws
from surrogate.runs import Runs, Status
from surrogate.validation.discrepancy import Discrepancy
from surrogate.validation.rescaling import Rescaled

_BLOCK = 2**20  # numbers at a time

#: The shape of each output.
type Shapes = Mapping[str, tuple[int, ...]]
#: Arrays (*shape, points, draws), which a formula can be called with.
type Named = dict[str, Array]


def shapes_of(runs: Runs) -> Shapes | None:
    """None until a run has finished."""
    shapes = {name: values.shape[1:] for name, values in runs.outputs.items()}
    return shapes if np.any(runs.status == Status.DONE) else None


def variables(inputs: Inputs, outputs: Shapes | None) -> dict[str, Variable]:
    """The names that a formula may use."""
    named = {name: Variable(shape) for name, shape in (outputs or {}).items()}
    for name, variable in inputs.variables.items():
        labels = inputs.marginals[inputs.slices[name].start].labels
        named[name] = Variable(() if variable.size is None else (variable.size,), labels)
    return named


def input_values(inputs: Inputs, x: Matrix) -> Named:
    return {
        name: x.T[where.start if inputs.variables[name].size is None else where][..., None]
        for name, where in inputs.slices.items()
    }


def run_values(inputs: Inputs, runs: Runs, rows: Integers | Mask) -> Named:
    """What these finished runs returned, as one draw."""
    returned = {name: np.moveaxis(y[rows], 0, -1)[..., None] for name, y in runs.outputs.items()}
    return returned | input_values(inputs, runs.points[rows])


@dataclass(frozen=True, eq=False)
class JointOutputs:
    """Some of a surrogate's outputs together, each a linear map of independent sources of doubt.

    The sources are an output's components and, if it is compressed, what that loses. They are
    numbered through all the outputs. `points` are the distinct ones that were fitted. `others` are
    further named numbers, each its own source.

    A model's stated error spreads some of its mean over every point. If runs gather in one place,
    that part would never fall there, so `local` leaves it out. With `logarithms`, a component that
    was fitted by its logarithm has that as its source, which is normal where its values are not.
    """

    inputs: Inputs
    outputs: dict[str, FittedOutput]
    points: Matrix
    local: bool = False
    logarithms: bool = False
    others: dict[str, Posterior] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        surrogate: Surrogate,
        runs: Runs,
        names: Iterable[str],
        local: bool = False,
        logarithms: bool = False,
    ) -> JointOutputs:
        """`runs` are done where the surrogate saw them. `names` may include inputs."""
        wanted, points = set(names), runs.points[runs.done]
        outputs = {name: output for name, output in surrogate.outputs.items() if name in wanted}
        return cls(surrogate.inputs, outputs, points[equal_rows(points)[0]], local, logarithms)

    @cached_property
    def posteriors(self) -> list[Posterior]:
        """Of each source."""
        found: list[Posterior] = []
        for name, output in self.outputs.items():
            for k, fitted in enumerate(output.components):
                model = on_its_scale(fitted) if k in self.scales[name] else fitted
                if self.local and (guide := model.chosen.guide()):
                    found.append(Rescaled(guide.posterior, guide))
                else:
                    found.append(model.posterior(self.inputs, self.points))
            if output.lost.any():  # it varies on a finer scale than the runs could resolve
                found.append(Discrepancy.of(self.inputs, 1.0, len(self.points)))
        return [*found, *self.others.values()]

    @property
    def sources(self) -> int:
        return len(self.posteriors)

    @cached_property
    def scales(self) -> dict[str, dict[int, LogScale]]:
        """For each output, those of the components whose sources are logarithms."""
        return {
            name: {
                k: model.scale
                for k, model in enumerate(output.components)
                if self.logarithms and isinstance(model, FittedLogarithm) and not model.scale.shift
            }
            for name, output in self.outputs.items()
        }

    @cached_property
    def size(self) -> int:
        """How many numbers one draw at one point has."""
        return sum(len(output.offset) for output in self.outputs.values())

    def means(self, x: Matrix) -> Matrix:
        """Of the sources (sources, n)."""
        return np.reshape([each.mean(x) for each in self.posteriors], (-1, len(x)))

    def standard_errors(self, x: Matrix) -> Matrix:
        """Of the sources (sources, n)."""
        return np.sqrt(np.reshape([each.variance(x) for each in self.posteriors], (-1, len(x))))

    def named(self, x: Matrix, sources: Array) -> Named:
        """The inputs, and the outputs that these values (sources, n, draws) of the sources give."""
        values, start = input_values(self.inputs, x), 0
        for name, output in self.outputs.items():
            basis = output.basis
            if output.lost.any():
                basis = np.vstack([basis, np.sqrt(output.lost)])
            own = sources[start : start + len(basis)].copy()
            for k, scale in self.scales[name].items():
                own[k] = scale.inverse(own[k])
            flat = np.tensordot(basis, own, (0, 0))
            flat += output.offset[:, None, None]
            values[name], start = flat.reshape(*output.shape, *flat.shape[1:]), start + len(basis)
        return values | dict(zip(self.others, sources[start:], strict=True))

    def apply(self, formula: Callable[[Named], Array], x: Matrix, sources: Array) -> Matrix:
        """(n, draws) a formula of one value, in memory that does not grow with the outputs."""

        def of(rows: Matrix) -> Matrix:
            own = rows.astype(int)
            values = formula(self.named(x[own], sources[:, own]))
            return np.broadcast_to(values, (len(own), sources.shape[2]))

        return in_blocks(of, np.arange(len(x), dtype=float), self.rows_at_once(sources.shape[2]))

    def rows_at_once(self, draws: int) -> int:
        return max(1, _BLOCK // (draws * max(self.size, 1)))

    def predicted(self, x: Matrix) -> Named:
        """The predictions, as one draw."""
        return self.named(x, self.means(x)[..., None])

    def perturbed(self, x: Matrix) -> Named:
        """The predictions as draw 0, and as draw k + 1 with source k one standard error higher.

        `linearised` turns a formula of these into its value and its standard error.
        """
        count = self.sources
        steps = self.standard_errors(x)[..., None] * np.eye(count, count + 1, 1)[:, None]
        return self.named(x, self.means(x)[..., None] + steps)

    def joint_draws(self, x: Matrix, draws: int, rng: Generator) -> Array:
        """Of the sources (sources, n, draws) at a few hundred points, from their covariance."""
        errors = [normal_draws(each.covariance(x, x), draws, rng) for each in self.posteriors]
        return self.means(x)[..., None] + np.reshape(errors, (-1, len(x), draws))

    def sample_paths(self, draws: int, rng: Generator) -> Callable[[Matrix], Named]:
        """Joint draws of the noise-free simulator, which are the same whenever they are asked."""
        paths = [posterior.sample_paths(draws, rng) for posterior in self.posteriors]
        return lambda x: self.named(x, np.reshape([f(x) for f in paths], (-1, len(x), draws)))


def linearised(perturbed: Array) -> tuple[Array, Array]:
    """The value (..., n) and standard error of a formula of `JointOutputs.perturbed`."""
    with np.errstate(invalid="ignore"):  # infinite values have no slope
        steps = np.nan_to_num(perturbed[..., 1:] - perturbed[..., :1], posinf=0, neginf=0)
    return perturbed[..., 0], np.sqrt(np.einsum("...k,...k->...", steps, steps))
