import subprocess
from pathlib import Path

import numpy as np
import pytest

import surrogate as sg
from benchmarks.durability import kill_repeatedly


def test_killing_the_driver_a_worker_or_both_loses_and_repeats_nothing(tmp_path):
    audit = kill_repeatedly(tmp_path, kills=4)
    assert audit["runs finished"] >= 4
    faults = ("lost", "repeated", "recorded as failed", "processes left")
    assert {name: audit[name] for name in faults} == dict.fromkeys(faults, 0)


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", disk]
    if subprocess.run(command, capture_output=True).returncode:
        pytest.skip("a small file system cannot be mounted without root")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.parametrize("fills_at", [0, 1, 11])
def test_a_full_disk_stops_the_build_and_loses_nothing(small_disk, fills_at):
    calls, filler = [], small_disk / "filler"

    def simulator(a):
        if len(calls) == fills_at:
            with pytest.raises(OSError, match="No space"):
                Path(filler).write_bytes(bytes(2**22))
        calls.append(a)
        return np.sin(a)

    def build():
        settings = {"budget": 40, "model": "polynomial", "design": "sobol", "executor": "inline"}
        return sg.build(simulator, {"a": (0, 1)}, store=small_disk / "s.zarr", **settings)

    with pytest.raises(sg.BuildError, match=r"is full.*free some space"):
        build()
    assert (sg.load(small_disk / "s.zarr").runs.status == "done").sum() == len(calls) < 40
    filler.unlink()
    assert build().surrogate.runs == len(calls) == 40
