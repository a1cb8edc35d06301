"""Time, memory and files of a study of 10,000 runs and of 100,000, and the time of `status`.

python -m benchmarks.large_study
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BUILD = """
import json, resource, sys, time
import surrogate as sg

started = time.perf_counter()
result = sg.build(
    lambda a, b, c: a * b + c**2, dict.fromkeys("abc", (0, 1)), budget=int(sys.argv[1]),
    design="sobol", model=sg.Polynomial(degree=3), workers=2, store="s.zarr", progress=False,
)
assert result.surrogate.runs == int(sys.argv[1])
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
print(json.dumps([time.perf_counter() - started, peak]))
"""


def status_seconds(folder: str) -> float:
    started = time.perf_counter()
    command = [sys.executable, "-m", "surrogate", "status", "s.zarr"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - started


if __name__ == "__main__":
    print("| Runs | Build, s | Driver's peak memory, MB | Files | `status`, s |\n|" + "---|" * 5)
    for runs in (100, 10_000, 100_000):
        with tempfile.TemporaryDirectory() as folder:
            printed = subprocess.check_output([sys.executable, "-c", BUILD, str(runs)], cwd=folder)
            seconds, peak = json.loads(printed)
            files = sum(path.is_file() for path in Path(folder).rglob("*"))
            status = min(status_seconds(folder) for _ in range(3))
            print(f"| {runs:,} | {seconds:.1f} | {peak:.0f} | {files} | {status:.2f} |", flush=True)
