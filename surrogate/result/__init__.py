"""What a build leaves: a fitted surrogate, its runs, and the answers that it can give."""

from surrogate.result.result import Result, load

__all__ = ["Result", "load"]
