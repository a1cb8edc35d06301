"""Users' formulas over the names of inputs and outputs. Reading one never runs code."""

from surrogate.formulas.checking import Variable
from surrogate.formulas.formula import Formula, Statistic
from surrogate.formulas.operations import Values
from surrogate.formulas.syntax import parse

__all__ = ["Formula", "Statistic", "Values", "Variable", "parse"]
