import os
import subprocess
import sys

PREDICT = """
import numpy as np
from surrogate.numerics.process.link import Link
link = Link(np.zeros(3))
print(link.inverse(link(np.array([0.25]))[0])[0].round(6))
"""


def test_a_cache_that_a_power_cut_emptied_does_not_stop_predictions(tmp_path):
    def predicted():
        settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", PREDICT], env=settings, text=True)

    assert predicted() == "0.25\n"
    cached = list(tmp_path.rglob("*.nb?"))
    assert cached
    for file in cached:
        file.write_bytes(b"")
    assert predicted() == "0.25\n"
