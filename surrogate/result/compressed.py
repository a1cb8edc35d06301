"""One output of a result, as a polynomial of few terms."""

from dataclasses import dataclass, replace

import numpy as np

from surrogate.contracts.model import Observations
from surrogate.emulator.outputs import FittedOutput
from surrogate.methods.polynomial.compression import Compression, compress
from surrogate.methods.polynomial.fitted import FittedPolynomial
from surrogate.result.answers import Answers
from surrogate.result.overview import Overview
from surrogate.runs import Runs


@dataclass(frozen=True, eq=False, repr=False)
class Compressed(Answers):
    """Predicts and answers as a `Result` does. An array output has `terms` in each component.

    `loss` is the root mean square distance from the full polynomial, over the output's standard
    deviation, and `bound` is Maurey's bound on it. `error` is against the simulator.
    """

    parts: tuple[Compression, ...]

    @classmethod
    def of(cls, overview: Overview, runs: Runs, name: str, terms: int) -> Compressed:
        assert overview.fit is not None  # or there would be no output to name
        surrogate, done = overview.fit.surrogate, runs.done
        output = surrogate.outputs[name]
        table = runs.outputs[name][done].reshape(done.sum(), -1)
        points, weight = runs.points[done], runs.weight[done]
        parts = []
        for component, direction in zip(output.components, output.basis, strict=True):
            values = table @ direction
            data = Observations.of(surrogate.inputs, points, values, weight, surrogate.failures)
            parts.append(compress(component.chosen, data, terms, overview.settings.seed))
        smaller = replace(output, components=tuple(part.model for part in parts), among_rows=None)
        fit = replace(overview.fit, surrogate=replace(surrogate, outputs={name: smaller}))
        return cls(replace(overview, fit=fit, store=None), runs, tuple(parts))

    @property
    def error(self) -> float:
        return self.surrogate.error

    @property
    def loss(self) -> float:
        return self._overall([part.loss for part in self.parts])

    @property
    def bound(self) -> float:
        return self._overall([part.bound for part in self.parts])

    @property
    def terms(self) -> int:
        return max(len(part.model.coefficients) for part in self.parts)

    @property
    def method(self) -> str:
        return " and ".join(sorted({part.method for part in self.parts}))

    def model(self) -> FittedOutput | FittedPolynomial:
        output = self._output(None)
        return output if output.shape else self.parts[0].model

    def __repr__(self) -> str:
        return (
            f"A polynomial of {self.terms:,} terms (method: {self.method}), with an error of "
            f"{self.error:.2g}.\nThe measured loss against the full polynomial is {self.loss:.2g}; "
            f"Maurey's bound is {self.bound:.2g}."
        )

    def _repr_html_(self) -> None:  # type: ignore[override]
        """A notebook shows the two lines above, not the study's page."""

    def _overall(self, shares: list[float]) -> float:
        sds = np.array([part.model.sd for part in self.parts])
        return float(np.linalg.norm(sds * shares) / (np.linalg.norm(sds) or 1.0))
