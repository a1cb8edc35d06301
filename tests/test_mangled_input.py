"""Seeded fuzzing: whatever is done to a good file, it is either read or refused.

Text tables and study files are fuzzed beside their other tests.
"""

import io
import json
import random
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import surrogate as sg
from surrogate.config.inputs import variables_typed
from surrogate.export.serve import ProtocolError, Service
from surrogate.inputs import Inputs
from surrogate.runs import Request
from surrogate.simulators.command.templates import Template
from surrogate.simulators.function import Function
from surrogate.simulators.returned import UnusableResultError, named_arrays
from surrogate.tables.points import points_of, table_typed
from surrogate.tables.runs import read_runs

INPUTS = Inputs.of({"a": (0, 9), "b": (0, 9)})
REQUEST = Request(0, np.array([1.5, 2]), {"a": 1.5, "b": 2.0}, 1)
PIECES = [
    *",;\t|\"'\n\r #[](){}<>-.=:\\$%0e\0é",
    "{{",
    "}}",
    "1e999",
    "nan",
    "null",
    "[]",
    "9" * 400,
]
ODD = [None, True, -1, 0.5, "x", [], [[]], [None], [["x", 1]], {}, {"a": 1}, 10**400, [[1e308] * 2]]


def mangled(text, count=300):
    rng = random.Random(0)
    for _ in range(count):
        changed = text
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(changed) + 1)
            rest = changed[at + rng.choice([0, 0, 1, 1, 4, len(text)]) :]
            changed = changed[:at] + rng.choice(["", rng.choice(PIECES), rng.choice(PIECES)]) + rest
        yield changed


def assert_read_or_refused(read, cases, refusal=sg.InputError):
    accepted = set()
    for case in cases:
        try:
            read(case)
            accepted.add(True)
        except refusal:
            accepted.add(False)
    assert accepted == {True, False}


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("Case 7\ntime,v,i\n[s],[V],[A]\n0,1.5,2\n1,2.5D+01,3\n", {}),
        ("# t v\n0 1.5\n0.5 0.15-102\n1 3\n", {"grid": [0, 1, 3]}),
        ("0;1,5;x\n1;2,5;y\n", {"columns": ["t", "v", "note"], "outputs": ["v"]}),
        ("stress = 1.5 MPa\nstrain: 2e-3\n", {}),
        ('{"t": [0, 1], "v": [1.5, 2], "a": 1.5, "peak": {"at": "0.5"}}', {}),
        ('[{"t": 0, "v": 1}, {"t": 1, "v": 2}]', {"grid": [0, 1, 3]}),
        ("drag = 9\ndrag = -1.5D-03, lift: 2\n", {"patterns": {"d": "drag", "l": r"lift: (\S+)?"}}),
    ],
)
def test_results_files(text, settings):
    results = sg.Command("true", results="out", **settings).results

    def read(text):
        Path("out").write_text(text)
        outputs, _ = named_arrays(results.read(Path(), REQUEST.values))
        assert all(np.isfinite(values).all() for values in outputs.values())

    assert_read_or_refused(read, mangled(text), UnusableResultError)


def test_templates():
    def read(text):
        Path("deck").write_text(text)
        Template.read(Path("deck")).check(REQUEST.values, INPUTS.columns)

    text = "{{ a | width(8) }}\n{% for i in range(2) %}{{ (b * i) | format('.3e') }}{% endfor %}\n"
    assert_read_or_refused(read, mangled(text))


def test_commands():
    """None of them is run."""
    Path("run.py").write_text("print(1)")

    def read(text):
        assert sg.Command(text).prepare(INPUTS, Path("runs")).shown(REQUEST)

    assert_read_or_refused(read, mangled("""cat run.py "{{ a }}" '{{ b }} x' $(pwd) > out""", 150))


@pytest.mark.filterwarnings("ignore::SyntaxWarning", "ignore::DeprecationWarning")
def test_python_files():
    def read(text):
        Path("model.py").write_text(text)
        assert Function.from_reference("model.py:f").prepare(INPUTS, None).fingerprint()

    text = "C = {'n': [0, 2]}\ndef f(a, b=C):\n    C['n'][0] += 1\n    return (lambda: a * b)()\n"
    assert_read_or_refused(read, mangled(text, 150))


def test_points_and_inputs_typed_on_the_command_line():
    assert_read_or_refused(
        lambda text: table_typed(INPUTS, text.split(" ")), mangled("a=[1,2.5] b=1e-3")
    )
    assert_read_or_refused(
        lambda text: Inputs.of(variables_typed([text])), mangled("a={low=1, high=2.5, size=2}")
    )


def test_workbooks():
    whole, sheet = io.BytesIO(), "xl/worksheets/sheet1.xml"
    pd.DataFrame({"a": [1, 2.5], "b": [3, 4], "y": [5, 6]}).to_excel(whole, index=False)
    with zipfile.ZipFile(whole) as archive:
        members = {name: archive.read(name).decode() for name in archive.namelist()}

    def read(text):
        with zipfile.ZipFile("runs.xlsx", "w") as archive:
            for name, content in (members | {sheet: text}).items():
                archive.writestr(name, content)
        read_runs("runs.xlsx", INPUTS, "y")

    assert_read_or_refused(read, mangled(members[sheet], 60))


@pytest.mark.filterwarnings("ignore")
def test_zarr_metadata():
    table = pd.DataFrame({"a": [1, 2.5], "b": [3, 4]}).to_xarray()
    table.to_zarr("points.zarr", consolidated=False)
    metadata = Path("points.zarr/a/zarr.json")

    def read(text):
        metadata.write_text(text)
        points_of(INPUTS, "points.zarr")

    assert_read_or_refused(read, mangled(metadata.read_text(), 40))


@pytest.mark.filterwarnings("ignore")
def test_requests_to_the_server():
    x = np.random.default_rng(0).random((9, 2))
    result = sg.fit(x, INPUTS.variables, 9 * x.sum(axis=1), model=sg.Polynomial(1), quiet=True)
    service = Service(result, "m")
    good = {"name": "m", "input": [[1, 2]], "inWrt": 0, "outWrt": 0, "sens": [1], "vec": [1, 2]}
    bodies = [*ODD, *(good | {key: value} for key in good for value in ODD)]
    for endpoint in ("Evaluate", "Gradient", "ApplyJacobian", "ModelInfo"):
        assert_read_or_refused(
            lambda body, to=endpoint: json.dumps(service.answer(to, body)), bodies, ProtocolError
        )


def test_answers_from_a_server(monkeypatch):
    good = {
        "protocolVersion": 1.0,
        "models": ["m"],
        "support": {"Evaluate": True},
        "inputSizes": [2],
        "outputSizes": [1],
    }

    def read(answer):
        monkeypatch.setattr(sg.UMBridge, "_ask", lambda *_: answer)
        sg.UMBridge("http://127.0.0.1:1").prepare(INPUTS, None)

    assert_read_or_refused(read, [*ODD, *(good | {key: value} for key in good for value in ODD)])
