"""The active subspace: the leading eigenvectors of C = E[∇f ∇fᵀ].

See Constantine, Dow and Wang (2013). For a ridge f(x) = g(A x), every gradient lies in the row
space of A, and so does the range of C.
"""

import numpy as np
import scipy

from surrogate.arrays import Matrix, Vector


def active_subspace(gradients: Matrix) -> tuple[Matrix, Vector]:
    """The eigenvectors (r, d) of the mean outer product of `gradients` (n, d), strongest first,
    and the root mean square slope along each."""
    if len(gradients) < gradients.shape[1]:
        _, sizes, directions = np.linalg.svd(gradients, full_matrices=False)
        return directions, sizes / np.sqrt(len(gradients))
    squares, vectors = np.linalg.eigh(gradients.T @ gradients / len(gradients))
    return vectors.T[::-1], np.sqrt(np.maximum(squares[::-1], 0))


def interpolant_active_subspace(z: Matrix, y: Vector, rounds: int = 6) -> tuple[Matrix, Vector]:
    """`active_subspace` of a kernel interpolant to scattered points (n, d).

    Each round stretches space along the directions of the last, so that the next interpolant
    resolves them better. Unlike a linear fit, this also sees links that are even. The iteration is
    that of a recursive feature machine (Radhakrishnan and others, 2022), with a Matérn 3/2 kernel.
    """
    stretch = np.eye(z.shape[1])
    for _ in range(rounds):
        u = z @ stretch
        u /= np.sqrt(0.75 * np.sum(u * u) / len(u))
        lengths = np.sum(u * u, axis=1)
        distance = u @ (-2 * u.T) + lengths + lengths[:, None]
        np.sqrt(np.abs(distance, out=distance), out=distance)
        decay = np.exp(-distance)
        kernel = (1 + distance) * decay
        kernel.flat[:: len(u) + 1] += 1e-3
        factor = scipy.linalg.cho_factor(kernel.T, lower=True, overwrite_a=True)
        weights = scipy.linalg.cho_solve(factor, y - y.mean())
        gradients = (decay @ (weights[:, None] * u) - (decay @ weights)[:, None] * u) @ stretch.T
        directions, slopes = active_subspace(gradients)
        if not slopes[0] > 0:
            break
        stretch = directions.T * (slopes / slopes[0])
    return directions, slopes
