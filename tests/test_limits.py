"""The manual's table of limits has the numbers that the code enforces."""

import re
from pathlib import Path

from surrogate import runs
from surrogate.analysis import rare_event
from surrogate.config import document
from surrogate.export import serve
from surrogate.formulas import syntax
from surrogate.goals.calibration import goal as calibration
from surrogate.goals.calibration import measurements
from surrogate.inputs import distributions
from surrogate.simulators import returned, user_code
from surrogate.simulators.command import result_files, result_table, templates
from surrogate.tables import limits

ENFORCED = {
    "Inputs, counting each element of an array": distributions.MOST_COLUMNS,
    "Runs in a budget": runs.MOST_RUNS,
    "Runs made elsewhere": runs.MOST_GIVEN_RUNS,
    "Inputs, with a probability as the goal": rare_event.MOST_INPUTS,
    "Unknown inputs, in a calibration": calibration.MOST_UNKNOWNS,
    "Measured values": measurements.MOST_VALUES,
    "Experiments at different settings": measurements.MOST_EXPERIMENTS,
    "Characters in a formula": syntax.MOST_CHARACTERS,
    "Levels of nesting in a formula": syntax.MOST_LEVELS,
    "Outputs of a simulator": returned.MOST_OUTPUTS,
    "Values in one output of one run": runs.MOST_VALUES_A_RUN,
    "Study file: bytes": document.MOST_BYTES,
    "Python file that it names: bytes": user_code.MOST_BYTES,
    "Template: bytes": templates.MOST_BYTES,
    "Template: fields": templates.MOST_FIELDS,
    "Results file: bytes": limits.MOST_TEXT_BYTES,
    "Results file: lines": result_files.MOST_LINES,
    "Results file: values between commas": limits.MOST_CELLS,
    "Results table: characters in a line": result_table.LONGEST_LINE,
    "Results table: values in a line": runs.MOST_VALUES_A_RUN,
    "Log that patterns search: bytes": result_files.LARGEST_LOG,
    "Table of runs or points: rows": limits.MOST_ROWS,
    "Text table or sheet: cells": limits.MOST_CELLS,
    "Text table or sheet: columns": limits.MOST_HEADINGS,
    "Text table: bytes": limits.MOST_TEXT_BYTES,
    "Text table: characters in a line": limits.LONGEST_LINE,
    "Workbook: bytes, unpacked": limits.MOST_WORKBOOK_BYTES,
    "NetCDF or zarr table, or the command's predictions: values": limits.MOST_VALUES,
    "Request to `surrogate serve`: bytes": serve.LARGEST_REQUEST,
}


def test_the_stated_limits_are_the_enforced_ones():
    section = (Path(__file__).parents[1] / "docs/api.md").read_text().partition("## Limits")[2]
    rows = re.findall(r"^\| (.*) \| ([\d,]+) \|$", section, re.MULTILINE)
    assert {name: int(most.replace(",", "")) for name, most in rows} == ENFORCED
