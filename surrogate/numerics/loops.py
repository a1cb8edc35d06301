"""The formula of a Gaussian process, as compiled loops.

numpy passes over memory once for each operation, and on most processors takes its exponentials
one at a time. These loops work out a kernel value four times as fast. Importing them takes half a
second, and some seconds the first time, so other modules do it late. They stay in one file
because numba renews its cache only when the file of the calling function changes.
"""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from surrogate.arrays import Array, Integers, Mask, Matrix, Vector

GAUSSIAN, MATERN52, MATERN32 = range(3)
FAINTEST = -200.0  # exponents stop here, because arithmetic on subnormal numbers is slow


def _compiled[Function: Callable[..., Any]](
    *arguments: Any, exact_order: bool = True
) -> Callable[[Function], Function]:
    """For the types in `arguments`, or with none as part of each function that calls it."""
    liberties = {"contract"} if exact_order else {"contract", "reassoc"}
    options = {"nogil": True, "error_model": "numpy", "fastmath": liberties}

    def compile_(function: Function) -> Any:
        if not arguments:
            return numba.njit(**options)(function)
        try:
            return numba.njit([arguments], cache=True, **options)(function)
        except Exception:  # the cache cannot be written, as in many containers, or is damaged
            return numba.njit([arguments], **options)(function)

    return compile_


def _array(dimensions: int, layout: str = "A", of: Any = numba.float64) -> Any:
    return numba.types.Array(of, dimensions, layout, readonly=True)


_VECTOR, _MATRIX, _CONTIGUOUS = _array(1), _array(2), _array(2, "C")
_NUMBER, _INTEGERS, _MASK = numba.float64, _array(1, of=numba.int64), _array(1, of=numba.boolean)
_TAYLOR = tuple(1 / math.factorial(k) for k in range(13, -1, -1))
_LOG2_HIGH, _LOG2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_ROUNDER = 1.5 * 2**52 + 1023  # a sum with it keeps the whole part, as a float's exponent bits


@_compiled()
def _decay(x: float) -> float:
    """exp(x) to the last digit for x <= 0, as 2^k exp(r), in steps that can be vectorised.

    A value takes 1.3 ns, where `math.exp` in the same loop and `numpy.exp` both take 5 ns.
    """
    x = FAINTEST if x < FAINTEST else x
    rounded = x * (1 / math.log(2)) + _ROUNDER
    k = rounded - _ROUNDER
    r, series = x - k * _LOG2_HIGH - k * _LOG2_LOW, 0.0
    for coefficient in _TAYLOR:
        series = series * r + coefficient
    return series * np.int64(np.float64(rounded).view(np.int64) << 52).view(np.float64)


@_compiled()
def _profiles(
    shape: int,
    point: Vector,
    inverse_lengths: Vector,
    centres: Matrix,
    value: Vector,
    slope: Vector,
) -> None:
    """Fills in k and -2 dk/d(r^2) from `point` to each column of `centres`.

    The shapes are equations 4.9 and 4.17 of Rasmussen and Williams: exp(-r^2 / 2),
    (1 + s + s^2 / 3) exp(-s) with s^2 = 5 r^2, and (1 + s) exp(-s) with s^2 = 3 r^2.
    A Gaussian is its own slope, which is then left alone.
    """
    for i in range(len(value)):
        value[i] = 0
    for j in range(len(inverse_lengths)):
        inverse, place = inverse_lengths[j], point[j]
        if inverse != 0:
            for i in range(len(value)):
                apart = inverse * (place - centres[j, i])
                value[i] += apart * apart
    if shape == GAUSSIAN:
        for i in range(len(value)):
            value[i] = _decay(-value[i] / 2)
        return
    smooth = shape == MATERN52
    stretch, bend, base, rise = (5.0, 1 / 3, 5 / 3, 5 / 3) if smooth else (3.0, 0.0, 3.0, 0.0)
    for i in range(len(value)):
        s = math.sqrt(stretch * value[i])
        decay = _decay(-s)
        value[i], slope[i] = (1 + s + bend * s * s) * decay, (base + rise * s) * decay


@_compiled(exact_order=False)
def _dot(left: Vector, right: Vector) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@_compiled(_MATRIX, _INTEGERS, _INTEGERS, _MASK, _VECTOR, _VECTOR, _NUMBER, _NUMBER)
def encoded(
    x: Matrix,
    source: Integers,
    label: Integers,
    logged: Mask,
    shift: Vector,
    scale: Vector,
    tiny: float,
    farthest: float,
) -> Matrix:
    """The standardised inputs t, as `methods.gp.encoding.Encoding` defines them."""
    t = np.empty((len(x), len(source)))
    for p in range(len(x)):
        for j in range(len(source)):
            v = x[p, source[j]]
            if logged[j]:
                v = math.log(max(v, tiny))
            elif label[j] >= 0:
                v = 1.0 if v == label[j] else 0.0
            t[p, j] = min(max((v - shift[j]) / scale[j], -farthest), farthest)
    return t


@_compiled(_MATRIX, _VECTOR, _MATRIX)
def features(t: Matrix, powers: Vector, projections: Matrix) -> Matrix:
    """z = (exp(power t) - 1) / power, then asinh(w . z + b) for each projection (w, b)."""
    n, d = t.shape
    table = np.empty((n, d + len(projections)))
    for p in range(n):
        for j in range(d):
            table[p, j] = math.expm1(t[p, j] * powers[j]) / powers[j]
        for k in range(len(projections)):
            across = projections[k, d]
            for j in range(d):
                across += projections[k, j] * table[p, j]
            table[p, d + k] = math.asinh(across)
    return table


@_compiled(_MATRIX, _VECTOR, _VECTOR)
def windows(table: Matrix, narrowness: Vector, centre: Vector) -> Vector:
    """exp(-|narrowness * (f - centre)|^2 / 2) for each row f of `table`."""
    amplitudes = np.empty(len(table))
    for p in range(len(table)):
        squared = 0.0
        for j in range(len(centre)):
            away = narrowness[j] * (table[p, j] - centre[j])
            squared += away * away
        amplitudes[p] = math.exp(-min(squared, -FAINTEST) / 2) if squared else 1.0
    return amplitudes


@_compiled(numba.int64, _VECTOR, _CONTIGUOUS, _VECTOR, _CONTIGUOUS, _array(1, "C"))
def covariances(
    shape: int,
    inverse_lengths: Vector,
    left: Matrix,
    left_a: Vector,
    right: Matrix,
    right_a: Vector,
) -> tuple[Matrix, Matrix]:
    """a a' k and -2 a a' dk/d(r^2), (n, m), from the rows of `left` to the columns of `right`."""
    value = np.empty((len(left), len(right_a)))
    slope = value if shape == GAUSSIAN else np.empty(value.shape)
    for p in range(len(left)):
        values, slopes, amplitude = value[p], slope[p], left_a[p]
        _profiles(shape, left[p], inverse_lengths, right, values, slopes)
        for i in range(len(right_a)):
            values[i] *= amplitude * right_a[i]
        if shape != GAUSSIAN:
            for i in range(len(right_a)):
                slopes[i] *= amplitude * right_a[i]
    return value, slope


@_compiled(_VECTOR, _INTEGERS, _array(3, "C"), _CONTIGUOUS, _CONTIGUOUS, _CONTIGUOUS)
def expansion(
    plane: Vector,
    shapes: Integers,
    geometry: Array,
    centres: Matrix,
    weights: Matrix,
    table: Matrix,
) -> Vector:
    """plane . (1, f) + the sum over terms of window(f) * weights . k(f, centres), for each row f.

    `geometry` (terms, 3, features) holds each term's inverse lengths, narrowness and centre.
    """
    sums, value, slope = np.empty(len(table)), np.empty(len(weights[0])), np.empty(len(weights[0]))
    for p in range(len(table)):
        sums[p] = plane[0]
        for j in range(1, len(plane)):
            sums[p] += plane[j] * table[p, j - 1]
    for term in range(len(shapes)):
        inverse_lengths, own = geometry[term, 0], weights[term]
        window = windows(table, geometry[term, 1], geometry[term, 2])
        for p in range(len(table)):
            _profiles(shapes[term], table[p], inverse_lengths, centres, value, slope)
            sums[p] += window[p] * _dot(value, own)
    return sums


@_compiled(_VECTOR, _NUMBER, _NUMBER, _NUMBER)
def unwarped(g: Vector, below: float, above: float, power: float) -> Vector:
    """The inverse of `OutputWarping`."""
    y, middle = np.empty(len(g)), (0.5 + above) / (0.5 + below)
    for p in range(len(g)):
        log_ratio = math.log1p(max(power * g[p], -1 + 1e-16)) / power
        y[p] = (1 + below + above) / (1 + middle * math.exp(-log_ratio)) - below
    return y


@_compiled(_CONTIGUOUS)
def gaussian_gram(points: Matrix) -> Matrix:
    """exp(-|a - b|² / 2) between the columns of `points`."""
    gram, halves = points.T @ points, np.empty(points.shape[1])
    for i in range(len(gram)):
        halves[i] = gram[i, i] / 2
    for p in range(len(gram)):
        row, own = gram[p], halves[p]
        for i in range(len(row)):
            row[i] = _decay(min(row[i] - own - halves[i], 0.0))
    return gram
