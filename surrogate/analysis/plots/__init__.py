"""The figures of the report and of `result.plot`. Importing this loads matplotlib."""

from surrogate.analysis.plots.gallery import Plots

__all__ = ["Plots"]
