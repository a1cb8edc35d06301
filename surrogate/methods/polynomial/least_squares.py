"""Weighted least squares with exact leave-one-out residuals, in memory or across Dask workers."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import scipy

from surrogate.arrays import Matrix, Vector
from surrogate.contracts.model import Scheduler
from surrogate.methods.polynomial.basis import Basis, Floats
from surrogate.validation.least_squares_error import leave_one_out

IN_MEMORY = 2**24  # numbers, 128 MB: a larger matrix is only ever held in blocks of rows
BLOCK = 2**20
RANK_TOLERANCE = 1e-13


@dataclass(frozen=True, eq=False)
class LeastSquaresSolution:
    """c minimises Σ w_i (y_i - φ(x_i)·c)² + Σ penalty_t c_t²."""

    coefficients: Vector
    inverse_root: Matrix  # T, with T Tᵀ the inverse of ΦᵀWΦ + diag(penalty)
    residual: Vector  # y_i - φ(x_i)·c
    leverage: Vector  # h_i, the share of y_i in its own fitted value
    influence: Vector  # the mean square change of the fitted function for a unit change of y_i

    @property
    def leave_one_out(self) -> Vector:
        return leave_one_out(self.residual, self.leverage)


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """The problem of fitting `basis`, or any number of its first terms, to y at x.

    Everything follows from the triangle R of the QR factorisation of √W [Φ y], and one more pass
    over the rows. Both work on blocks, so a large Φ is a `dask.array` that `scheduler` computes.
    `reference` holds points to average over where the basis is not orthonormal.
    """

    basis: Basis
    x: Matrix
    y: Vector
    weight: Vector
    reference: Matrix | None = None
    scheduler: Scheduler = None

    @property
    def large(self) -> bool:
        return len(self.x) * len(self.basis) > IN_MEMORY

    @cached_property
    def triangle(self) -> Matrix:
        if self.large:
            import dask.array as da

            rows = self._rows
            tree = da.reduction(
                rows, qr_triangle, qr_triangle, axis=0, keepdims=True, dtype=float, split_every=4,
                output_size=min(rows.shape), meta=np.empty((0, 0)),
            )  # fmt: skip
            triangle = self._compute(tree)
        else:
            triangle = qr_triangle(self._rows)
        return _square(triangle)

    @cached_property
    def norm(self) -> Matrix | None:
        """N, such that ‖N c‖² is the mean square of the polynomial c; None stands for I."""
        if self.reference is None:
            return None
        return _square(qr_triangle(self.basis(self.reference) / np.sqrt(len(self.reference))))

    def solve(
        self, terms: int | None = None, penalty: Vector | None = None
    ) -> LeastSquaresSolution | None:
        """None if the runs do not determine the fit, or would not without one of them."""
        p = terms or len(self.basis)
        factor, projected = self.triangle[:p, :p], self.triangle[:p, -1]
        if penalty is not None:
            factor, failed = scipy.linalg.lapack.dpotrf(self._gram[:p, :p] + np.diag(penalty))
            if failed:
                return None
        if not np.all(np.abs(np.diag(factor)) > RANK_TOLERANCE * np.linalg.norm(factor, axis=0)):
            return None
        root = scipy.linalg.lapack.dtrtri(factor)[0]
        coefficients = root @ (projected if penalty is None else root.T @ self._gram[:p, -1])
        norm = None if self.norm is None else self.norm[:p, :p]
        measure = partial(_row_measures, coefficients, root, norm)
        if self.large:
            import dask

            # One task holds the matrices, so that the graph carries them once, not once a block.
            shared = dask.delayed(measure, traverse=False)
            blocks = [shared(block) for block in self._rows.to_delayed().ravel()]
            measures = np.hstack(self._compute(dask.delayed(blocks)))
        else:
            measures = measure(self._rows)
        residual, leverage, influence = measures
        if not leverage.max() < 1 - 1e-9:
            return None
        return LeastSquaresSolution(
            coefficients, root, residual / np.sqrt(self.weight), leverage, influence * self.weight
        )

    @cached_property
    def _gram(self) -> Matrix:
        return self.triangle.T @ self.triangle

    @cached_property
    def _rows(self) -> Any:
        table = np.column_stack([self.x, self.y, np.sqrt(self.weight)])
        if not self.large:
            return _weighted_rows(self.basis, table)
        import dask.array as da

        width = len(self.basis) + 1
        blocks = da.from_array(table, chunks=(max(BLOCK // width, width), -1), name=False)
        return blocks.map_blocks(
            partial(_weighted_rows, self.basis),
            chunks=(blocks.chunks[0], (width,)),
            meta=np.empty((0, 0)),
        )

    def _compute(self, collection: Any) -> Any:
        import dask

        # The graph has to carry the runs, which are a small fraction of the matrix that it makes.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "10GB"}):
            return collection.compute(scheduler=self.scheduler or "synchronous")


def _weighted_rows(basis: Basis, table: Matrix) -> Matrix:
    """√W [Φ y] from [x y √w]."""
    return np.asarray((np.vstack([basis(table[:, :-2]).T, table[:, -2]]) * table[:, -1]).T)


def qr_triangle(rows: Matrix, **_: object) -> Matrix:
    """R of the QR factorisation, by LAPACK's recursive routine, which is faster than numpy's."""
    packed: Matrix = scipy.linalg.lapack.dgeqrt(min(32, *rows.shape), rows)[0]
    return np.triu(packed[: rows.shape[1]])


def _square(triangle: Matrix) -> Matrix:
    return np.vstack([triangle, np.zeros((triangle.shape[1] - len(triangle), triangle.shape[1]))])


def row_squares(rows: Floats) -> Vector:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))


def _row_measures(coefficients: Vector, root: Matrix, norm: Matrix | None, rows: Matrix) -> Matrix:
    """Each weighted row's residual, its leverage, and its influence."""
    features = rows[:, : len(coefficients)]
    whitened = scipy.linalg.blas.dtrmm(1.0, root, features, side=1)
    change = scipy.linalg.blas.dtrmm(1.0, root, whitened, side=1, trans_a=1)
    if norm is not None:
        change = scipy.linalg.blas.dtrmm(1.0, norm, change, side=1, trans_a=1)
    residual = rows[:, -1] - features @ coefficients
    return np.array([residual, row_squares(whitened), row_squares(change)])
