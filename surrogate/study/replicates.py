"""Runs that the loop adds to a design's points: fixed replicates, or a test for noise."""

import numpy as np

from surrogate.contracts.design import REPEAT, Batch
from surrogate.emulator.auto import process_of
from surrogate.emulator.logarithmic import on_its_scale
from surrogate.numerics.groups import equal_rows, new_rows
from surrogate.result.record import Fit, Settings
from surrogate.runs import Runs

_SMALLEST_BUDGET_TO_PROBE = 6
_FIRST_PROBES = 3  # seeded counts may tie by chance, and one difference may be small by chance
_MOST_PROBES = 6  # the first ones, and as many again
_FEWEST_TO_REOPEN = 16  # runs; from here on there may be a probe each time that they double


def _probes(settings: Settings) -> bool:
    return settings.replicates is None and settings.budget >= _SMALLEST_BUDGET_TO_PROBE


def points_affordable(settings: Settings, unspent: int, first: bool) -> int:
    """How many of a design's points `unspent` runs can pay for."""
    return (unspent - (_probes(settings) and first)) // (settings.replicates or 1)


def replicated(settings: Settings, batch: Batch, most: int, first: bool) -> Batch:
    """The runs to make for the first `most` points of a batch."""
    copies = np.full(min(len(batch.points), most), settings.replicates or 1)
    copies[:1] += first and _probes(settings)
    rows = np.repeat(np.arange(len(copies)), copies)
    is_copy = np.diff(rows, prepend=-1) == 0
    return Batch(batch.points[rows], batch.weight[rows], np.where(is_copy, REPEAT, batch.tag[rows]))


def noise_probe(settings: Settings, runs: Runs, fit: Fit | None, seeded: bool) -> int | None:
    """A run to repeat, while it is in doubt whether the simulator is noisy."""
    repeats = np.flatnonzero(runs.tag == REPEAT)
    done = np.flatnonzero(runs.done & ~runs.given)
    if not _probes(settings) or not len(done):
        return None
    tied = differed = False
    for repeat in repeats:
        twins = (runs.points == runs.points[repeat]).all(axis=1)
        if (twins & runs.pending).any():
            return None
        if np.sum(twins := twins & runs.done) > 1:
            differed |= any(np.ptp(y[twins], axis=0).any() for y in runs.outputs.values())
            tied = True
            if differed and len(repeats) > _MOST_PROBES:
                return None  # the study has replicates enough
    # Other designs make their own replicates as soon as two runs differ.
    unsettled = settings.design.adaptive if differed else seeded or not tied
    if len(repeats) < _FIRST_PROBES and unsettled:
        return int(done[-1])
    if fit is None or len(runs) < max(_FEWEST_TO_REOPEN, 2 * int(repeats.max(initial=0))):
        return None
    return _most_like_noise(fit, runs)


def _most_like_noise(fit: Fit, runs: Runs) -> int | None:
    """The run that a model misses most when it is held out, if noise would explain its misses.

    One repeat proves little. Counts tie by chance, and two draws may happen to be close, so that
    noise passes for the model's error. Or the noise is confined to a part of the inputs.
    The run that stands out most is the least likely to come out the same again.
    """
    seen = np.flatnonzero(fit.saw(runs))
    rows = seen[equal_rows(runs.points[seen])[0]]
    for name, output in fit.surrogate.outputs.items():
        for direction, component in zip(output.basis[:1], output.components, strict=False):
            current = len(component.held_out) == len(rows)
            process = process_of(on_its_scale(component)) if current else None
            if process and process.noise < process.rmse / 3 and process.looks_noisy():
                values = runs.outputs[name][rows].reshape(len(rows), -1) @ direction
                missed = np.abs(values - component.held_out) * ~runs.given[rows]
                missed *= new_rows(runs.points[rows], runs.points[runs.tag == REPEAT])
                return int(rows[missed.argmax()]) if missed.any() else None
    return None
