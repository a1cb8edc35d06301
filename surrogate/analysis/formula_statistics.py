"""Probabilities and quantiles of formulas over a surrogate's inputs and outputs."""

from dataclasses import dataclass, replace

import numpy as np

from surrogate.analysis.estimate import Estimate
from surrogate.analysis.event import Event, read_event
from surrogate.analysis.rare_event import EventSample, allowance_for
from surrogate.analysis.rare_quantile import rare_quantile
from surrogate.analysis.response import Response
from surrogate.emulator.joint import JointOutputs, Named, run_values, shapes_of, variables
from surrogate.emulator.outputs import Surrogate
from surrogate.errors import InputError
from surrogate.formulas import Formula
from surrogate.numerics.subset_simulation import RAREST
from surrogate.runs import Runs

ALONE = " output "  # a name that formulas can use and that inputs do not


@dataclass(frozen=True, eq=False)
class FormulaStatistics:
    """Like every statistic, these leave out the region where runs fail."""

    surrogate: Surrogate
    runs: Runs

    @classmethod
    def of_output(cls, response: Response) -> FormulaStatistics:
        """With that one output, under the name ALONE."""
        outputs, runs = {ALONE: response.output}, response.region.runs
        alone = Surrogate(response.inputs, outputs, response.failures, len(response.points))
        return cls(alone, replace(runs, outputs={ALONE: response.values}))

    def probability(self, event: str) -> Estimate:
        condition = read_event(event, self.surrogate.inputs, shapes_of(self.runs))
        failures = self.surrogate.failures
        sample = EventSample.of(Event.of(condition, self._joint(condition), self.runs, failures))
        in_tail = int(np.sum(condition(self._seen) == (sample.event.sign > 0)))
        found = sample.as_asked(sample.rarer_probability(allowance=allowance_for(in_tail)))
        working = 1 - (failures.share if failures else 0)
        return Estimate(*(min(part / working, 1) for part in (found, found.low, found.high)))

    def quantile(self, formula: str, q: float) -> Estimate:
        if min(q, 1 - q) < 10 * RAREST:
            raise InputError(
                f"A tail of {min(q, 1 - q):.2g} is rarer than the limit of {10 * RAREST:g}. Ask "
                "for a quantile nearer the middle, or for the minimum or maximum."
            )
        known = variables(self.surrogate.inputs, shapes_of(self.runs))
        number = Formula.read(formula, known, "number")
        seen = number(self._seen)[:, 0]
        return rare_quantile(number, self._joint(number), q, self.surrogate.failures, seen)

    @property
    def _seen(self) -> Named:
        return run_values(self.surrogate.inputs, self.runs, self.runs.done)

    def _joint(self, formula: Formula) -> JointOutputs:
        return JointOutputs.of(self.surrogate, self.runs, formula.names, logarithms=True)
