"""Thin films, in tmm."""

import numpy as np

from benchmarks.real_simulators.definition import about, problem


@problem(outer=(70, 120), second=(90, 140), third=(20, 50), inner=(5, 25), index=about(2.1, 0.02))
def coating(outer, second, third, inner, index):
    """tmm: the percentage of visible light that glass reflects under four layers."""
    import tmm

    indices = [1, 1.38, index, 1.38, index, 1.52]
    depths = [np.inf, outer, second, third, inner, np.inf]
    return 100 * np.mean([tmm.coh_tmm("p", indices, depths, 0, nm)["R"] for nm in (450, 550, 650)])
