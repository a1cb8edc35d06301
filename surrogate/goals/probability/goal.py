"""The probability of an event, from runs that are spent on nothing else."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import scipy
from numpy.random import Generator

from surrogate.analysis.estimate import Estimate
from surrogate.analysis.event import Event, read_event
from surrogate.analysis.rare_event import MOST_INPUTS, PRECISION, EventSample
from surrogate.arrays import Integers, Mask, Matrix
from surrogate.contracts.design import StudyState
from surrogate.emulator.crashes import crash_margin
from surrogate.emulator.joint import JointOutputs, Shapes, run_values, shapes_of, variables
from surrogate.emulator.outputs import Surrogate
from surrogate.errors import InputError, check_limit
from surrogate.formulas import Formula, Variable, parse
from surrogate.goals.base import Answer, Knowledge
from surrogate.goals.probability.answer import ProbabilityAnswer, drivers_of
from surrogate.goals.probability.spreading import FIRST_RADIUS, first_runs, spread_points
from surrogate.goals.probability.uncertainty_reduction import most_informative
from surrogate.goals.question import Question
from surrogate.inputs import Inputs
from surrogate.numerics.groups import new_rows
from surrogate.numerics.subset_simulation import RAREST
from surrogate.runs import Runs

#: Every other run trusts the emulator this much more than it asks to be. Without those, runs go
#: to ruling out failures near the median, long before one has found the event.
BOLD = 3.0
TIMID = 0.4  # for the runs that test an answer
#: Once the answer is this sure, a region that the emulator has missed is the greater risk.
NEARLY_SURE = 0.15
HIDDEN_SHARE = 0.05  # of the probability: a region that holds this much is worth looking for
SEARCH = 24  # runs, and two for each input, before it counts that none is in the event
#: An interval's least relative half-width after the first runs, and the runs over which that falls
#: by a factor of e. On the tuning events, it takes narrow intervals that hold from 84% to 87%.
EARLY_DOUBT, DOUBT_RUNS = 0.3, 8
MOST_CHOSEN = 64  # at a time
SURPRISE = 3.0  # standard errors
NEGLIGIBLE = 100 * RAREST  # a probability below which its error counts against this instead
_CRASH = " crash "  # a name that formulas can use and that simulators do not

#: The sample behind each fit's answer also serves to choose the next runs.
_SAMPLES: WeakKeyDictionary[Surrogate, tuple[Probability, EventSample]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Probability(Question):
    """The probability of `event`, a formula such as "stress > 300", under the inputs' distribution.

    With `count_crashes`, a run that crashes counts as the event too. A tolerance applies to the
    half-width of the 90% interval, over the probability or, above a half, over 1 less it.
    """

    event: str
    count_crashes: bool = False

    def __post_init__(self) -> None:
        parse(self.event)
        if not isinstance(self.count_crashes, bool):
            raise InputError(f"count_crashes must be true or false, and is {self.count_crashes!r}.")

    def check(self, inputs: Inputs, outputs: Shapes | None) -> None:
        check_limit("A probability's study", inputs.dimension, MOST_INPUTS, "inputs")
        read_event(self.event, inputs, outputs)

    def answer(self, surrogate: Surrogate, runs: Runs) -> ProbabilityAnswer:
        return self.answer_within(surrogate, runs, None)

    def answer_within(
        self, surrogate: Surrogate, runs: Runs, tolerance: float | None
    ) -> ProbabilityAnswer:
        sample, inputs = self._sample(surrogate, runs), surrogate.inputs
        failing, finished = self._failing(sample, runs), int(np.sum(~runs.pending))
        rarer = sample.rarer_probability(min(PRECISION, (tolerance or 1) / 6))
        rarer = _allowing_for_few_runs(rarer, inputs, finished, bool(failing.any()))
        found = sample.as_asked(rarer)
        if self.count_crashes and runs.failed.any() and not sample.event.joint.others:
            rarer = found = _or_by_chance(found, int(runs.failed.sum()), finished)
        error = (rarer.high - rarer.low) / 2 / max(min(rarer, 1 - rarer), NEGLIGIBLE)
        run, point = _likeliest(sample, runs, failing)
        return ProbabilityAnswer(
            float(error),
            float(error) if failing.any() or rarer < NEGLIGIBLE else np.inf,
            self.event + " or a crash" * self.count_crashes,
            float(found),
            found.low,
            found.high,
            sample.event.sign < 0,
            *drivers_of(sample),
            finished,
            int(failing.sum()),
            run,
            point,
            self._caution(sample, runs),
        )

    def next_points(
        self, known: Knowledge | None, state: StudyState, count: int, rng: Generator
    ) -> Matrix:
        runs, first = state.runs, first_runs(state.inputs)
        count = min(count, MOST_CHOSEN)
        if not len(runs):
            median = state.inputs.quantiles_at([0.5])
            return np.vstack([median, spread_points(state, count - 1, rng, FIRST_RADIUS, median)])
        lacking = min(first - len(np.unique(runs.points, axis=0)), state.remaining)
        if known is None or lacking > 0 or 2 * known.surrogate.runs < first:
            return spread_points(state, max(count, lacking), rng, FIRST_RADIUS)
        turns = len(runs) // (state.replicates or 1) + np.arange(count)
        bold = int(np.sum(turns % 2))
        spread = int(np.sum(turns % 4 == 0)) * (known.answer.error < NEARLY_SURE)
        return self._chosen(known, state, {1.0: count - bold - spread, BOLD: bold}, count, rng)

    def confirming_points(self, claim: Knowledge, state: StudyState, rng: Generator) -> Matrix:
        """Half where the emulator may be too sure, and half in the gaps that the runs leave."""
        count = min(self.fewest_confirming(state.inputs), state.remaining)
        return self._chosen(
            claim, state, {BOLD: int(claim.answer.run is None), TIMID: count // 2}, count, rng
        )

    def is_borne_out(self, claim: Surrogate, runs: Runs, fresh: Integers, tolerance: float) -> bool:
        """Unless a run that seemed clear of the event's edge came half way to it, unforeseen."""
        if not len(fresh):
            return True
        event, x = self._event(claim, runs), runs.points[fresh]
        predicted = event.margin(x)
        real = event.margins(event.joint.predicted(x) | run_values(claim.inputs, runs, fresh))
        misses, expected = claim.misses(runs, fresh)
        unforeseen = np.any(misses > SURPRISE * expected, axis=1)
        sure = (np.abs(event.standardised(x)[0]) > SURPRISE) & (abs(predicted) > tolerance / 10)
        return not np.any(
            unforeseen & sure & (real[:, 0] * np.sign(predicted) < abs(predicted) / 2)
        )

    def has_held(self, claimed: Answer, answer: Answer, tolerance: float) -> bool:
        """Two values that are each within the tolerance of the truth differ by twice it at most."""
        assert isinstance(claimed, ProbabilityAnswer) and isinstance(answer, ProbabilityAnswer)
        size = max(answer.headline().value, NEGLIGIBLE)
        return abs(answer.value - claimed.value) <= 2 * tolerance * size

    def _chosen(
        self,
        known: Knowledge,
        state: StudyState,
        by_boldness: dict[float, int],
        count: int,
        rng: Generator,
    ) -> Matrix:
        """So many points at each boldness, and the rest of `count` in the gaps."""
        sample, runs = self._sample(known.surrogate, known.runs), state.runs
        joint, chosen = sample.event.joint, runs.points[:0]
        noisy = any(output.noise for output in joint.outputs.values())
        if joint.others:
            state = replace(state, failures=None)  # the edge of the crashes is to be found
        # Where a run has crashed, there is no more to learn.
        pending = np.vstack([runs.points[runs.failed & (not joint.others)], known.pending])

        def usable(x: Matrix) -> Mask:
            taken = chosen if noisy else np.vstack([runs.points, chosen])
            return new_rows(x, taken) & state.viable(x)

        if by_boldness[BOLD] and known.answer.run is None:
            chosen = _likeliest_failure(sample, known.pending, usable)
            by_boldness[BOLD] -= len(chosen)
        for boldness, wanted in by_boldness.items():
            taken = np.vstack([pending, chosen])
            more = most_informative(sample, boldness, usable, taken, wanted, rng)
            chosen = np.vstack([chosen, more])
        hidden = HIDDEN_SHARE * max(known.answer.headline().value, NEGLIGIBLE)
        radius = float(-scipy.special.ndtri(hidden))
        return np.vstack([chosen, spread_points(state, count - len(chosen), rng, radius, chosen)])

    def _sample(self, surrogate: Surrogate, runs: Runs) -> EventSample:
        goal, sample = _SAMPLES.get(surrogate, (None, None))
        if goal != self or sample is None:
            sample = EventSample.of(self._event(surrogate, runs), surrogate.runs)
            _SAMPLES[surrogate] = self, sample
        return sample

    def _event(self, surrogate: Surrogate, runs: Runs) -> Event:
        inputs, shapes, ended = surrogate.inputs, shapes_of(runs), ~runs.pending
        condition = read_event(self.event, inputs, shapes)
        joint = JointOutputs.of(surrogate, runs, condition.names, local=True, logarithms=True)
        crashed = runs.failed[ended] & self.count_crashes
        if (margin := crash_margin(inputs, runs.points[ended], crashed)) is not None:
            known = variables(inputs, shapes) | {_CRASH: Variable()}
            condition = Formula.read(f"({self.event}) or `{_CRASH}` > 0", known, "condition")
            joint = replace(joint, others={_CRASH: margin})
        return Event.of(condition, joint, runs)

    def _failing(self, sample: EventSample, runs: Runs) -> Mask:
        """The real runs with the rarer outcome."""
        inputs, inside = sample.space.inputs, runs.failed & self.count_crashes
        condition = read_event(self.event, inputs, shapes_of(runs))
        inside[runs.done] = condition(run_values(inputs, runs, runs.done))[:, 0]
        return inside if sample.event.sign > 0 else runs.done & ~inside

    def _caution(self, sample: EventSample, runs: Runs) -> str:
        if not (crashed := int(runs.failed.sum())) or sample.event.joint.others:
            return ""
        if self.count_crashes:
            return "The crashes seem to come by chance, at any inputs. Their rate is in the answer."
        return (
            f"{crashed:,} of the runs crashed, and at such inputs the answer goes by the model's "
            "extrapolation. If a crash means the event, set count_crashes."
        )


def _likeliest_failure(
    sample: EventSample, pending: Matrix, usable: Callable[[Matrix], Mask]
) -> Matrix:
    """A point that is clearly in the event, to back the answer, unless one is being run."""
    inside = np.flatnonzero(sample.standardised[0] > 1)
    if not len(inside) or (len(pending) and sample.event.standardised(pending)[0].max() > 1):
        return pending[:0]
    x = sample.x[inside[np.argsort(np.sum(sample.u[inside] ** 2, axis=1))]]
    return x[usable(x)][:1]


def _allowing_for_few_runs(found: Estimate, inputs: Inputs, runs: int, met: bool) -> Estimate:
    """Widened for what a posterior leaves out: that the kind of model may be wrong."""
    later, value = runs - first_runs(inputs), float(found)
    share = EARLY_DOUBT * np.exp(-max(later, 0) / DOUBT_RUNS)
    low = value - np.hypot(value - found.low, found.low * np.expm1(-share))
    high = value + np.hypot(found.high - value, found.high * np.expm1(share))
    if not met and runs < SEARCH + 2 * inputs.dimension:
        low, high = 0, max(high, 1 / (runs + 1))
    return Estimate(found, low, min(high, 1))


def _or_by_chance(found: Estimate, crashes: int, runs: int) -> Estimate:
    """With crashes at a rate that has Jeffreys' interval."""
    rates = scipy.special.betaincinv(crashes + 0.5, runs - crashes + 0.5, [0.5, 0.05, 0.95])
    return Estimate(*(1 - (1 - rates) * (1 - np.array([found, found.low, found.high]))))


def _likeliest(
    sample: EventSample, runs: Runs, among: Mask
) -> tuple[int | None, dict[str, Any] | None]:
    """The number and the inputs of the run that is nearest the median, in normal space."""
    if not len(rows := np.flatnonzero(among)):
        return None, None
    run = int(rows[np.argmin(np.sum(sample.space.variables(runs.points[rows]) ** 2, axis=1))])
    values = sample.space.inputs.values(runs.points[run])
    return run, {name: tuple(v.tolist()) if np.ndim(v) else v for name, v in values.items()}
