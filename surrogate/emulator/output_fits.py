"""Fitting every output. The scalar fits are asked for in rounds, so that they run side by side."""

from collections.abc import Generator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from surrogate.arrays import Matrix, Vector
from surrogate.contracts.model import Effort, FitContext, FittedModel, Model, Observations, map_here
from surrogate.emulator.components import (
    UNPREDICTABLE,
    PrincipalComponents,
    fitted_separately,
    scale_groups,
)
from surrogate.emulator.constant import FittedConstant, varies
from surrogate.emulator.failures import failure_region
from surrogate.emulator.output_scale import EitherScale
from surrogate.emulator.outputs import FittedOutput, Surrogate
from surrogate.errors import TooFewRunsError
from surrogate.inputs import Inputs
from surrogate.numerics.groups import equal_rows
from surrogate.runs import Runs
from surrogate.validation.extrapolation import ExtrapolationPenalty

# The variance that compression may lose, as a share of the components' own squared error.
LOSS = {"thorough": 0.1, "update": 0.7, "reuse": 0.7}
SLOW_RUN = 2.0  # seconds; from here on runs are the wait, so every component gets full effort
PATIENCE = 4  # unpredictable components in a row, after which no more are tried

# How many components have their form searched for at each refit, and how many others try it on.
LEADERS = {"thorough": 2, "update": 1, "reuse": 0}
FOLLOWERS = {"thorough": 64, "update": 2, "reuse": 0}


class ScalarFit(NamedTuple):
    """One scalar to fit, with a value for each finished run."""

    values: Vector
    previous: FittedModel | None
    effort: Effort
    is_score: bool = False  # of a principal component, and so no value of the output itself


# Yields the jobs that it needs next, is sent their fits, and at last returns the output, flat.
type Rounds = Generator[list[ScalarFit], list[FittedModel], FittedOutput]
type _Steps = Generator[list[ScalarFit], list[FittedModel]]


def fit_surrogate(
    model: Model, inputs: Inputs, runs: Runs, previous: Surrogate | None, context: FitContext
) -> Surrogate:
    """Fit every output of the finished runs. Raises TooFewRunsError as models do."""
    done = runs.done
    points = runs.points[done]
    first, group = equal_rows(points)
    if len(first) < 2:
        raise TooFewRunsError(
            f"A model needs finished runs at 2 different points or more, and has {len(first)}."
        )
    failures = failure_region(inputs, runs.points[~runs.pending], runs.failed[~runs.pending])

    rounds: dict[str, Rounds] = {}
    thrifty = bool(np.median(runs.seconds[done]) < SLOW_RUN)
    for name, values in runs.outputs.items():
        table = values[done].reshape(len(points), -1)
        last = previous.outputs.get(name) if previous else None
        has_coordinates = any(axis.values is not None for axis in runs.axes.get(name, ()))
        if fitted_separately(table, has_coordinates):
            rounds[name] = _fit_separately(table, len(first), last, context.effort)
        else:
            tables = [table] if has_coordinates else scale_groups(table)
            compressions = [PrincipalComponents.of(part, first, group) for part in tables]
            rounds[name] = _added(
                [CompressedFit(c, last, context.effort, thrifty) for c in compressions]
            )

    observe = partial(Observations.of, inputs, points, weight=runs.weight[done], failures=failures)
    of_scores = model
    if runs.given.any() or inputs.categorical.any():
        of_scores = ExtrapolationPenalty(model, own=~runs.given[done][first])
    of_values = EitherScale(of_scores) if model.automatic else of_scores
    parts = _fit_in_rounds(rounds, partial(_fit, of_values, of_scores, observe), context)
    outputs = {
        name: replace(parts[name], shape=values.shape[1:], axes=runs.axes.get(name, ()))
        for name, values in runs.outputs.items()
    }
    return Surrogate(inputs, outputs, failures, len(points))


def _fit_in_rounds(
    rounds: dict[str, Rounds], fit: partial[FittedModel], context: FitContext
) -> dict[str, FittedOutput]:
    """Fit at once the jobs that all the outputs ask for next, until none asks for more."""
    parts: dict[str, FittedOutput] = {}
    answers: dict[str, list[FittedModel] | None] = dict.fromkeys(rounds)
    while answers:
        asked: dict[str, list[ScalarFit]] = {}
        for name, answer in answers.items():
            try:
                asked[name] = next(rounds[name]) if answer is None else rounds[name].send(answer)
            except StopIteration as finished:
                parts[name] = finished.value
        jobs = [job for wanted in asked.values() for job in wanted]
        # The workers go either to the fits or, when there is only one, to the work within it.
        outer, inner = (context.map, map_here) if len(jobs) > 1 else (map_here, context.map)
        within = replace(context, previous=None, map=inner)
        fits = iter(outer(partial(fit, within), jobs))
        answers = {name: [next(fits) for _ in wanted] for name, wanted in asked.items()}
    return parts


def _fit(
    of_values: Model,
    of_scores: Model,
    observe: partial[Observations],
    context: FitContext,
    job: ScalarFit,
) -> FittedModel:
    model = of_scores if job.is_score else of_values
    effort = "update" if job.effort == "reuse" and job.previous is None else job.effort
    return model.fit(observe(job.values), replace(context, previous=job.previous, effort=effort))


def _fit_separately(
    table: Matrix, points: int, before: FittedOutput | None, effort: Effort
) -> Rounds:
    """A component for each column of `table` (n, size) that varies."""
    size = table.shape[1]
    changing = varies(table)
    columns = np.flatnonzero(changing) if changing.any() else np.array([0])
    basis = (columns[:, None] == np.arange(size)).astype(float)
    offset = np.where(basis.any(axis=0), 0.0, table[0])
    fits: list[FittedModel] = [FittedConstant.of(float(table[0, 0]), points)]
    if changing.any():
        earlier: dict[bytes, FittedModel] = {}
        if before is not None and not before.constant:
            earlier = dict(zip(map(bytes, before.basis), before.components, strict=True))
        starts = [earlier.get(bytes(row)) for row in basis]
        fits = yield [
            ScalarFit(table[:, j], start, effort) for j, start in zip(columns, starts, strict=True)
        ]
    return FittedOutput((size,), (), offset, basis, tuple(fits), np.zeros(size))


def _added(groups: Sequence[CompressedFit]) -> Rounds:
    """One output from groups of its values, each of which is 0 in the others' places."""
    whole = yield from groups[0].rounds()
    for group in groups[1:]:
        part = yield from group.rounds()
        whole = replace(
            whole,
            offset=whole.offset + part.offset,
            basis=np.vstack([whole.basis, part.basis]),
            components=whole.components + part.components,
            lost=whole.lost + part.lost,
            lost_noise=whole.lost_noise + part.lost_noise,
        )
    return whole


class CompressedFit:
    """Principal components, added until the rest is small beside their error, or unpredictable.

    Searching for a model's form (a kernel, a set of terms) takes far longer than solving for its
    coefficients, and the components of one output tend to share a form. So if `thrifty`, only the
    components with the largest errors are searched, and the others borrow what they find.
    """

    def __init__(
        self,
        compression: PrincipalComponents,
        before: FittedOutput | None,
        effort: Effort,
        thrifty: bool,
    ) -> None:
        self.compression, self.effort, self.thrifty = compression, effort, thrifty
        self.signs = np.ones(len(compression.basis))
        self.starts: list[FittedModel] = []
        self.fits: list[FittedModel] = []
        if before is not None and before.compressed:
            # Directions flip and change places, so each starts from the earlier one most like it.
            overlap = compression.basis @ before.basis.T
            match = np.abs(overlap).argmax(axis=1)
            self.signs = np.where(overlap[np.arange(len(match)), match] < 0, -1.0, 1.0)
            count = min(len(before.components), self._needed(before.components))
            self.starts = [before.components[k] for k in match[:count]]
        self.basis = compression.basis * self.signs[:, None]

    def rounds(self) -> Rounds:
        if self.starts:
            self.fits = yield [self._job(k, start, "reuse") for k, start in enumerate(self.starts)]
        else:
            first = range(min(len(self.basis), max(LEADERS[self.effort], 1)))
            self.fits = yield [self._job(k, None, self.effort) for k in first]
        yield from self._extend()
        if self.starts or self.effort == "thorough":
            yield from self._search()
            yield from self._extend()

        compression, kept = self.compression, len(self.fits)
        explained = compression.explained(self.fits, self.signs)
        if not compression.exact:  # the last components may be nothing but noise
            kept = 1 + int(np.flatnonzero(explained >= UNPREDICTABLE).max(initial=0))
        rest = compression.remainder(kept, float(np.clip(explained[-2:].mean(), 0, 1)))
        basis = self.basis[:kept]
        offset = compression.centre - compression.centre @ basis.T @ basis
        fits = tuple(self.fits[:kept])
        return FittedOutput(offset.shape, (), offset, basis, fits, rest.lost, rest.noise, True)

    def _extend(self) -> _Steps:
        while (count := len(self.fits)) < (needed := self._needed(self.fits)):
            explained = self.compression.explained(self.fits, self.signs)
            if count > PATIENCE and explained[-PATIENCE:].max() < UNPREDICTABLE:
                return
            more = range(count, min(needed, count + max(2, count // 2)))
            self.fits += yield [self._job(k, self.fits[-1], "reuse") for k in more]

    def _search(self) -> _Steps:
        worst_first = np.argsort([-fit.rmse for fit in self.fits]).tolist()
        leaders = worst_first[: LEADERS[self.effort] if self.thrifty else None]
        found = yield [self._job(k, self.fits[k], self.effort) for k in leaders]
        for k, fit in zip(leaders, found, strict=True):
            self.fits[k] = fit
        followers = worst_first[len(leaders) :][: FOLLOWERS[self.effort]]
        nearest = [min(leaders, key=lambda leader: abs(leader - k)) for k in followers]
        tried = yield [
            self._job(k, self.fits[leader], "reuse")
            for k, leader in zip(followers, nearest, strict=True)
        ]
        for k, fit in zip(followers, tried, strict=True):
            self.fits[k] = min(self.fits[k], fit, key=lambda fit: fit.rmse)

    def _job(self, k: int, start: FittedModel | None, effort: Effort) -> ScalarFit:
        # Scores are not centred, so that an output that only scales keeps its true zero.
        return ScalarFit(self.compression.table @ self.basis[k], start, effort, is_score=True)

    def _needed(self, fits: Sequence[FittedModel]) -> int:
        return self.compression.needed(LOSS[self.effort] * sum(fit.rmse**2 for fit in fits))
