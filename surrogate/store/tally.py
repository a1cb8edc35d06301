"""A study's runs in a few numbers, kept in the store's root so that `status` need not read them."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from surrogate.runs import Runs

_MOST_CAUSES = 5
# Runs' numbers and values differ within one kind of failure, but an exit code tells kinds apart.
_NUMBER = re.compile(r"(\bcode \d+)|[-+]?\d[\d.e+-]*")


@dataclass(frozen=True)
class Tally:
    """`causes` has the commonest kinds of failure, each as its count and its first run."""

    done: int
    failed: int
    pending: int
    seconds: float  # that the simulator has run in all
    causes: list[dict[str, Any]]

    @classmethod
    def of(cls, runs: Runs) -> "Tally":
        kinds: dict[str, dict[str, Any]] = {}
        for index, cause in sorted(runs.causes.items()):
            headline = cause.partition("\n")[0]
            kind = _NUMBER.sub(r"\1", headline)
            kinds.setdefault(kind, {"count": 0, "run": index, "cause": headline})["count"] += 1
        commonest = sorted(kinds.values(), key=lambda kind: -kind["count"])[:_MOST_CAUSES]
        done, failed, pending = (int(m.sum()) for m in (runs.done, runs.failed, runs.pending))
        return cls(done, failed, pending, float(np.nansum(runs.seconds)), commonest)
