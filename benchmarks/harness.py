"""What the scripts share: settings, clocks, and running the parts that are asked for."""

import resource
import sys
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

IMAGES = Path(__file__).parents[1] / "docs" / "images"
#: For `build`: in this process, with no store and no progress.
QUIET: dict[str, Any] = {"executor": "inline", "store": False, "progress": False}


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    """The CPU seconds of one call, and what it returns."""
    start = time.process_time()
    answer = work(*arguments)
    return time.process_time() - start, answer


def least_time(work: Callable[[], Any], calls: int = 1, repeats: int = 3) -> float:
    """The CPU seconds of one call: the best of `repeats` means, each over `calls`."""
    return min(timeit.repeat(work, timer=time.process_time, number=calls, repeat=repeats)) / calls


def peak_megabytes() -> float:
    """The most memory that this process has held."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def run_parts(*parts: Callable[[], None]) -> None:
    """Those that the command line names, or else all."""
    by_name = {part.__name__: part for part in parts}
    if unknown := set(sys.argv[1:]) - by_name.keys():
        sys.exit(f"There is no part {min(unknown)}. Choose from: {', '.join(by_name)}.")
    for name in sys.argv[1:] or by_name:
        print(f"\n## {name}", flush=True)
        by_name[name]()
