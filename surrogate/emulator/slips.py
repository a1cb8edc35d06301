"""Rows of a table that were mistyped: a lost decimal point or sign, or two cells swapped.

A row that the others cannot predict may be a true peak. It counts as mistyped only if undoing one
such slip puts it where the others say that it belongs, more closely than chance would.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from surrogate.arrays import Array, Integers, Mask, Matrix, Vector
from surrogate.contracts.model import FitContext, FittedModel, Observations
from surrogate.emulator.output_scale import spans_decades
from surrogate.inputs import Choice, Distribution, Inputs, LogUniform, Uniform
from surrogate.methods.gp.model import GaussianProcess
from surrogate.numerics.groups import equal_rows

FEWEST_ROWS = 15
MOST_INPUTS = MOST_OUTPUTS = 30  # since every pair of a row's cells is tried
MOST_FITTED, MOST_SUSPECTS = 400, 40  # rows
SUSPECTS = 0.1  # the share of the rows that is held out, so that one slip cannot hide another
#: Standard errors: by which a mistyped row is missed at least, and a mended one at most.
MISSED, MATCHED = 8.0, 3.5
#: The most that a mended row may owe to chance, and that if it was a hundred times too large.
CHANCE, CHANCE_IF_VAST = 0.1, 0.5
NEIGHBOURS = 6  # of a row on the edge of a regime, all lie across it about once in 64
FAR = 3.0  # widths of the other rows' range
WILD = 3.0  # standard deviations, by which a row is missed that is named even if it is kept
FACTORS = (-1.0, *(10.0**power for power in range(-15, 4) if power))


class Slip(NamedTuple):
    """A cell of a row, among its inputs and then its outputs, and how the row should read."""

    cell: int
    mended: Vector | None  # None if no slip explains it, and the row is to be kept


def slips_in(inputs: Inputs, points: Matrix, outputs: Mapping[str, Vector]) -> dict[int, Slip]:
    """By row. The `outputs` are finite numbers."""
    if len(points) < FEWEST_ROWS or inputs.dimension > MOST_INPUTS:
        return {}
    cells, found = np.column_stack([points, *outputs.values()]), dict[int, Slip]()
    with np.errstate(all="ignore"):
        for column in range(inputs.dimension, cells.shape[1])[:MOST_OUTPUTS]:
            for row, slip in _Search(inputs, cells, column).slips():
                if row not in found or found[row].mended is None:
                    found[row] = slip
    return dict(sorted(found.items()))


@dataclass(frozen=True, eq=False)
class _Search:
    """In the output that is `column` of `cells`, whose first columns are the inputs."""

    inputs: Inputs
    cells: Matrix
    column: int

    def slips(self) -> Iterator[tuple[int, Slip]]:
        if not np.ptp(_core(self.y)):
            return
        strays = np.any([_stray(x) for x in self.x.T], axis=0)
        count = int(np.clip(SUSPECTS * len(self.y), 2, MOST_SUSPECTS))
        held = strays | _stray(self.y)
        if held.sum() > count:  # a heavy tail
            held = strays = np.zeros(len(self.y), dtype=bool)
        model, misses = self._fit(held)
        if not held.any() and misses.max() < MATCHED * np.quantile(misses, 1 - SUSPECTS):
            return
        for _ in range(2):  # a slip spoils its neighbours' predictions, until it is held out
            suspects = np.argsort(-np.where(strays, np.inf, misses))[:count]
            held = np.isin(np.arange(len(self.y)), suspects)
            model, misses = self._fit(held)
        judge = _Judge(self, model, float(np.sqrt(np.mean(misses[~held] ** 2))), held)
        for row in suspects.tolist():
            if slip := judge.slip(row, misses):
                yield row, slip

    @cached_property
    def x(self) -> Matrix:
        return self.cells[:, : self.inputs.dimension]

    @cached_property
    def y(self) -> Vector:
        return self.levelled(self.cells[:, self.column])

    @cached_property
    def unit(self) -> float | None:
        """Below which the scale is linear, if the output spans decades and so needs another."""
        core = _core(self.cells[:, self.column])
        return float(np.abs(core[core != 0]).min()) if spans_decades(core) else None

    def levelled(self, values: Array) -> Array:
        return values if self.unit is None else np.arcsinh(values / self.unit)

    def _fit(self, held: Mask) -> tuple[FittedModel, Vector]:
        """A quick model without the `held` rows, and its miss of each row that it has not seen."""
        rows = np.random.default_rng(0).permutation(np.flatnonzero(~held))[:MOST_FITTED]
        data = Observations.of(_spanning(self.inputs, self.x[~held]), self.x[rows], self.y[rows])
        model = GaussianProcess().fit(data, FitContext(effort="update"))
        predicted = model.predict(self.x)
        predicted[rows] = model.held_out[equal_rows(self.x[rows])[1]]
        return model, np.nan_to_num(np.abs(self.y - predicted), nan=np.inf, posinf=np.inf)


@dataclass(frozen=True, eq=False)
class _Judge:
    search: _Search
    model: FittedModel
    usual: float  # the root mean square miss of the rows that are not `held` as suspects
    held: Mask

    def slip(self, row: int, misses: Vector) -> Slip | None:
        search, typed = self.search, self.search.cells[row]
        d, column, spread = search.inputs.dimension, search.column, search.y[~self.held]
        options = self._mended(row, self._partners(row, misses))
        x, y = options[:, :d], search.levelled(options[:, column])
        expected, doubt = self.model.predict(x), self._doubt(x)
        apart = np.abs(y - expected)
        # A scaled output matches by chance as often as its doubt is a share of itself. Any other
        # slip does as often as that is a share of the miss, for each one that is tried.
        scaled = np.arange(len(options)) < len(FACTORS)
        size = np.abs(expected) if search.unit is None else np.abs(np.tanh(expected))
        reach = min(misses[row], np.ptp(spread)) / max(len(options) - len(FACTORS), 1)
        chance = np.maximum(apart, doubt) / np.where(scaled, size, reach)
        # A peak a hundred times as high as its surroundings seldom touches only one row.
        vast = scaled & (np.abs(options[:, column]) < abs(typed[column]) / 50)
        evident = (misses[row] > MISSED * doubt) & (chance < np.where(vast, CHANCE_IF_VAST, CHANCE))
        evident &= not self._has_company(row, misses[row])
        known = search.x[~self.held]
        if search.unit and np.any(typed[:d] != np.clip(typed[:d], known.min(0), known.max(0))):
            evident &= vast  # beyond the other rows, such an output may well climb tenfold
        alien = self._alien(row)
        evident |= ((options != typed) & alien).any(axis=1)
        if (fits := evident & (apart < MATCHED * doubt)).any():
            best = options[np.argmin(np.where(fits, apart / doubt, np.inf))]
            return Slip(int(np.argmax(best != typed)), best)
        if alien[:d].any():
            return Slip(int(alien.argmax()), None)
        is_wild = misses[row] > max(MISSED * self.usual, WILD * spread.std())
        return Slip(column, None) if is_wild else None

    def _alien(self, row: int) -> Mask:
        """The cells that no model is needed to doubt, since their column has nothing like them.

        They have a sign that no other row comes near, or are inputs far from an even spread.
        """
        search, typed = self.search, self.search.cells[row]
        low, quarter, upper, high = np.quantile(
            search.cells[~self.held], [0, 0.25, 0.75, 1], axis=0
        )
        nearest = np.minimum(np.abs(low), np.abs(high))
        lone = np.sum(search.cells * typed > 0, axis=0) <= 1 + len(search.cells) // 50
        sign = lone & (typed * low < 0) & (low * high > 0) & (np.abs(typed) > nearest)
        gap, width = np.maximum(low - typed, typed - high), high - low
        shrunk = (np.abs(typed) < nearest / 5) & (width < 2 * nearest) & (typed != 0)
        far = ((gap > FAR * width) | shrunk) & (4 * (upper - quarter) > width)
        is_input = np.arange(len(typed)) < search.inputs.dimension
        return np.asarray(
            sign & (is_input | (np.arange(len(typed)) == search.column)) | far & is_input
        )

    def _partners(self, row: int, misses: Vector) -> Integers:
        """The other suspects, where the model expects this row's output."""
        rows = np.flatnonzero(self.held)
        x = self.search.x[rows]
        apart, doubt = np.abs(self.model.predict(x) - self.search.y[row]), self._doubt(x)
        return np.asarray(rows[(misses[rows] > MISSED * doubt) & (apart < MATCHED * doubt)])

    def _has_company(self, row: int, miss: float) -> bool:
        """Whether a row nearby has a like output, as on the far side of a jump."""
        x, y = self.search.x, self.search.y
        distances = np.linalg.norm((x - x[row]) / (np.ptp(x[~self.held], axis=0) + 1e-300), axis=1)
        nearest = np.argsort(np.where(distances > 0, distances, np.inf))[:NEIGHBOURS]
        return bool(np.any(np.abs(y[nearest] - y[row]) < miss / 4))

    def _doubt(self, x: Matrix) -> Vector:
        return np.maximum(np.hypot(self.model.standard_error(x), self.model.noise), self.usual)

    def _mended(self, row: int, partners: Integers) -> Matrix:
        """The row with each slip undone: first its output scaled, then those that stay in range."""
        search, typed = self.search, self.search.cells[row]
        numbers = np.append(np.flatnonzero(~search.inputs.categorical), search.column)
        outputs = range(search.inputs.dimension, len(typed))[:MOST_OUTPUTS]

        def changed(cells: list[int], values: Array | list[float]) -> Vector:
            mended: Vector = typed.copy()
            mended[cells] = values
            return mended

        scaled = [changed([j], [typed[j] * f]) for j in numbers[::-1] for f in FACTORS]
        pairs = [*combinations(numbers, 2), *((search.column, j) for j in outputs)]
        swapped = [changed([i, j], typed[[j, i]]) for i, j in pairs]
        swapped += [changed([search.column], [y]) for y in search.cells[partners, search.column]]
        others = np.array([*scaled[len(FACTORS) :], *swapped])
        known = search.cells[~self.held][:, numbers]
        margin = np.ptp(known, axis=0) / 5
        near = (others[:, numbers] >= known.min(axis=0) - margin) & (
            others[:, numbers] <= known.max(axis=0) + margin
        )
        # No one types a number so small that it is lost in its column.
        visible = (np.abs(others[:, numbers]) > margin / 20) | (others == typed)[:, numbers]
        viable = (near & visible).all(axis=1) & (others != typed).any(axis=1)
        return np.vstack([scaled[: len(FACTORS)], others[viable]])


def _core(values: Vector) -> Vector:
    """In rising order, without the twentieth at either end."""
    ends = max(len(values) // 20, 2)
    return np.asarray(np.sort(values)[ends:-ends])


def _stray(values: Vector) -> Mask:
    """Whether each lies beyond the core by twice its width, in size or else in its logarithm."""
    low, high = _core(values)[[0, -1]]
    stray = (values > 3 * high - 2 * low) | (values < 3 * low - 2 * high)
    if low * high > 0:
        small, large = sorted([abs(low), abs(high)])
        stray |= (values / low < 0) | (np.abs(values) < small * (small / large) ** 2 / 2)
    return np.asarray(stray & (low < high))


def _spanning(inputs: Inputs, x: Matrix) -> Inputs:
    """Inputs with the range of x, since one that was taken from the table spans its slips too."""
    columns: dict[str, Distribution] = {}
    for name, marginal, values in zip(inputs.columns, inputs.marginals, x.T, strict=True):
        low, high = values.min(), values.max()
        if marginal.labels:
            columns[name] = Choice(marginal.labels)
        elif marginal.logarithmic and 0 < low < high:
            columns[name] = LogUniform(low, high)
        else:
            columns[name] = Uniform(low, high if low < high else low + abs(low) + 1)
    return Inputs.of({f"x{j}": column for j, column in enumerate(columns.values())})
