"""The posterior covariance of a mixture of Gaussian processes, and its sample paths."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from surrogate.arrays import Matrix, Vector
from surrogate.contracts.posterior import Posterior, SamplePaths
from surrogate.methods.bayesian_gp.members import LEADS, Members
from surrogate.methods.gp.encoding import Encoding
from surrogate.methods.gp.kriging import Predictive
from surrogate.methods.gp.posterior import FOURIER_FEATURES, LatentPosterior
from surrogate.numerics.blocks import in_blocks
from surrogate.numerics.groups import shared_rows

BLOCK = 512  # points at a time


@dataclass(frozen=True, eq=False)
class MixturePosterior(Posterior):
    """C(x, x') = the covariance of the members' predictions + the mean of s(x) Cₘ(x, x') s(x').

    This is the law of total covariance. Cₘ is a lead's posterior covariance of the warped output,
    and s turns its variance into that of y, nugget included.
    """

    members: Members
    encoding: Encoding
    limits: Vector

    @property
    def _span(self) -> float:
        return float(self.limits[1] - self.limits[0])

    def mean(self, x: Matrix) -> Vector:
        def block(x: Matrix) -> Vector:
            features = self.members.features(self.encoding(x))
            return np.asarray(self.members.values(features).mean(axis=0))

        return float(self.limits[0]) + self._span * in_blocks(block, x, BLOCK, threaded=True)

    def variance(self, x: Matrix) -> Vector:
        moments = in_blocks(lambda x: self.members.moments(self.encoding(x)), x, BLOCK, True)
        return self._span**2 * moments[:, 1]

    def covariance(self, x: Matrix, other: Matrix) -> Matrix:
        apart, left = self._parts(x)
        others_apart, right = (apart, left) if other is x else self._parts(other)
        total, (rows, columns) = apart.T @ others_apart / len(apart), shared_rows(x, other)
        for lead, (at, scale), (other_at, other_scale) in zip(
            self.members.leads, left, right, strict=True
        ):
            within = lead.covariance(at, other_at)
            within[rows, columns] = at.variance[rows]
            total += within * np.outer(scale / len(left), other_scale)
        return self._span**2 * total

    def nugget(self, x: Matrix) -> Vector:
        leads, parts = self.members.leads, self._parts(x)[1]
        each = [lead.nugget[0] * scale**2 for lead, (_, scale) in zip(leads, parts, strict=True)]
        return np.asarray(self._span**2 * np.mean(each, axis=0))

    def sample_paths(self, draws: int, rng: Generator) -> SamplePaths:
        """Each is one member's prediction, plus a path of the error within the members."""
        members = self.members
        chosen = np.resize(rng.permutation(len(members.expansions)), draws)
        latent = [
            LatentPosterior(lead, np.asarray, FOURIER_FEATURES // LEADS).sample_paths(draws, rng)
            for lead in members.leads
        ]

        def block(x: Matrix) -> Matrix:
            features = members.features(self.encoding(x))
            total = members.values(features)[chosen].T
            leads = members.leads, latent, features[:LEADS], members.predictives(features)
            for lead, paths, f, (at, variance) in zip(*leads, strict=True):
                scale = np.sqrt(variance / (len(latent) * lead.scale * at.variance))
                total += scale[:, None] * (paths(f) - at.mean[:, None])
            return np.asarray(self.limits[0] + self._span * total)

        return lambda x: in_blocks(block, x, BLOCK // 2, threaded=True)

    def _parts(self, x: Matrix) -> tuple[Matrix, list[tuple[Predictive, Vector]]]:
        """How far each member is from their mean, and each lead's posterior with its s."""
        features = self.members.features(self.encoding(x))
        values, leads = self.members.values(features), self.members.predictives(features)
        return values - values.mean(axis=0), [(at, np.sqrt(v / at.variance)) for at, v in leads]
