import random
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from scipy import stats

import surrogate as sg
from surrogate.config import read_study
from surrogate.inputs import Inputs
from surrogate.saved import same

SIMULATOR = '[simulator]\nfunction = "beam.py:deflection"\n'
INPUTS = "[inputs]\na = [1, 2]\nb = [1, 2]\n"


def study(text):
    Path("work").mkdir(exist_ok=True)
    Path("work/beam.py").write_text("def deflection(a, b):\n    return a * b\n")
    Path("work/beam.toml").write_bytes(text.encode() if isinstance(text, str) else text)
    return read_study("work/beam.toml")


def test_a_study_file_builds_with_its_store_beside_it():
    top = 'budget = 12\nexecutor = "inline"\nmodel = { name = "polynomial", degree = 2 }\n'
    result = sg.build(**study(top + INPUTS + SIMULATOR), progress=False)
    assert result.store.resolve() == Path("work/beam.zarr").resolve()
    assert result.predict({"a": 1.5, "b": 2}) == pytest.approx([3])


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("[1, 2]", (1, 2)),
        ('{ low = 1, high = 2, size = 3, unit = "µm" }', sg.Uniform(1, 2, size=3, unit="µm")),
        ('{ distribution = "Normal", Mean = 1, SD = 2 }', sg.Normal(1, 2)),
        ('{ distribution = "lognormal", mean = 1, sd = 2 }', sg.LogNormal(1, 2)),
        ('{ distribution = "log_uniform", low = 1, high = 2 }', sg.LogUniform(1, 2)),
        (
            '{ distribution = "truncated-normal", mean = 1, sd = 2, low = 0 }',
            sg.TruncatedNormal(1, 2, 0),
        ),
        ("{ values = [1, 2], probabilities = [0.3, 0.7] }", sg.Choice([1, 2], [0.3, 0.7])),
        ('["steel", "wood"]', sg.Choice(["steel", "wood"])),
        (
            '{ distribution = "multivariate-normal", mean = [0], cov = [[2]] }',
            sg.MultivariateNormal([0], [[2]]),
        ),
        ('{ distribution = "gamma", a = 2, scale = 3 }', stats.gamma(2, scale=3)),
        ('{ distribution = "poisson", mu = 4 }', stats.poisson(4)),
    ],
)
def test_every_kind_of_input_is_the_same_as_in_python(written, meant):
    inputs = study(f"[inputs]\nx = {written}\n{SIMULATOR}")["inputs"]
    assert same(Inputs.of(inputs), Inputs.of({"x": meant}))


@pytest.mark.parametrize(
    "written",
    [
        "[correlation]\na.b = 0.5\n",
        '[correlation]\n"b, a" = 0.5\n',
        'correlation = [["a", "b", 0.5]]\n',
    ],
)
def test_correlations(written):
    assert study(written + INPUTS + SIMULATOR)["correlation"] == {("a", "b"): 0.5}


def test_a_program_on_slurm_as_windows_saves_it():
    text = (
        '\ufeffBudget = 5\nstart-from = "old.csv"\nstore = "out/s.zarr"\n'
        '[Design]\nname = "pivotal"\n'
        f'tree = "coordinate"\n{INPUTS}[simulator]\ncommand = "solver"\nresults = "y.json"\n'
        'timeout = "10m"\n[slurm]\njobs = 20\nmemory = "4GB"\nwalltime = "1h"\n'
    )
    found = study(text.replace("\n", "\r\n"))
    assert (found["budget"], found["timeout"]) == (5, 600)
    assert (found["store"], found["start_from"]) == (Path("work/out/s.zarr"), Path("work/old.csv"))
    assert found["design"] == sg.Pivotal(tree="coordinate")
    assert found["executor"] == sg.Slurm(jobs=20, memory="4GB", walltime="1h")
    assert found["simulator"].base == Path("work").absolute()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is empty"),
        (bytes(range(256)), "not text"),
        ("budget = 5\n[inputs]\na = [1,", "line 3"),
        ("budget: 5\nseed = 1", "line 1.*key = value"),
        ("a = " + "[" * 5000, "too deeply"),
        ("a." * 100_000 + "a = 1", "too deeply"),
        ("#" * 4_000_001, "limit of 4,000,000"),
        (f"budjet = 5\n{INPUTS}", 'no key "budjet". Did you mean "budget"'),
        (f'budget = "5"\n{INPUTS}', "budget must be a number"),
        (f"budget = 5\nBUDGET = 6\n{INPUTS}", "given twice"),
        (f"{INPUTS}budget = 5\n", r"\[inputs\]: budget.*top of the file"),
        (f"{INPUTS}{SIMULATOR}seed = 5\n", r"\[simulator\]: seed.*top of the file"),
        (SIMULATOR, r"\[inputs\] is missing"),
        (INPUTS, "exactly one of"),
        (f'{INPUTS}{SIMULATOR}command = "a"', "exactly one of"),
        (f'{INPUTS}[simulator]\nfuncton = "a"', 'Did you mean "function"'),
        (f'{INPUTS}[simulator]\ncommand = "a"\ntemplate = "b"', r'\[simulator\].*mean "templates"'),
        (f"{INPUTS}[slurm]\njob = 2", r'\[slurm\].*mean "jobs"'),
        (f'model = "polynomal"\n{INPUTS}', 'mean "polynomial"'),
        (f'{INPUTS}[model]\nname = "polynomial"\ndegre = 2', 'mean "degree"'),
        (f"{INPUTS}[correlation]\na.c = 0.5", '"c" is not an input'),
        (f"correlation = 0.5\n{INPUTS}", "length.load = 0.5"),
        ("[inputs]\nx = [1, 2, 3]", 'input "x".*values = '),
        ('[inputs]\nx = ["1", "2"]', "low must be a finite number"),
        (f"[inputs]\nx = [1, {10**400}]", "too large"),
        (
            '[inputs]\nx = { distribution = "normal", mean = 1, sd = -50 }',
            'toml, input "x": sd must be above 0, and is -50',
        ),
        ('[inputs]\nx = { distribution = "normal", mean = 1, std = 5 }', 'mean "sd"'),
        ('[inputs]\nx = { distribution = "normal", mean = 1 }', '"sd" is missing'),
        ('[inputs]\nx = { distrbution = "normal" }', 'mean "distribution"'),
        ('[inputs]\nx = { distribution = "gama", a = 1 }', 'mean "gamma"'),
        ('[inputs]\nx = { distribution = "gamma", a = 1, scal = 2 }', 'mean "scale"'),
    ],
    ids=lambda value: repr(value)[-30:],
)
def test_a_fault_is_named_with_its_place_and_the_way_out(text, words):
    with pytest.raises(sg.InputError, match=words) as refusal:
        study(text)
    assert str(refusal.value).startswith("work/beam.toml")


def test_a_built_in_name_needs_no_file_and_no_pydantic():
    assert read_study("oscillator")["store"] == Path("oscillator.zarr")
    with pytest.raises(sg.InputError, match='Did you mean "oscillator"'):
        read_study("oscilator")
    code = """
import sys, surrogate.config
surrogate.config.read_study("oscillator")
sys.exit("pydantic" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


# Each value between two @ is replaced in turn.
MARKED = """
budget = @9@
store = @"s.zarr"@
correlation = @[["a", "b", 0.5]]@
model = { name = @"polynomial"@, degree = @2@ }
design = @"sobol"@
[inputs]
a = @[1, 2]@
b = { distribution = @"normal"@, mean = @1@, sd = @2@, unit = @"m"@ }
c = { distribution = "gamma", a = @2@, size = @2@ }
d = { values = @[1, 2]@, probabilities = @[0.5, 0.5]@ }
e = { distribution = "multivariate-normal", mean = @[0]@, cov = @[[1]]@ }
[simulator]
command = @"solver"@
results = @"y.json"@
templates = @[]@
patterns = @{}@
grid = @[0, 1, 5]@
timeout = @5@
[slurm]
jobs = @2@
memory = @"4GB"@
walltime = @"1h"@
setup = @[]@
"""
WHOLE = MARKED.split("@")
ODD = [
    "-1",
    "0",
    "nan",
    "inf",
    "true",
    '""',
    '"x"',
    '"\\u0000"',
    "[]",
    "[[]]",
    '[1, "a"]',
    "{}",
    "{ a = 1 }",
    "2020-01-01",
    "1e308",
    "9" * 400,
]


def test_any_value_anywhere_gives_a_study_or_a_refusal():
    assert study("".join(WHOLE))["budget"] == 9
    for at in range(1, len(WHOLE), 2):
        for value in ODD:
            with suppress(sg.InputError):
                Inputs.of(study("".join([*WHOLE[:at], value, *WHOLE[at + 1 :]]))["inputs"])


def test_a_file_cut_off_or_mangled_gives_a_study_or_a_refusal():
    text, rng = "".join(WHOLE), random.Random(0)
    for at in range(0, len(text), 3):
        for mangled in (text[:at], text[:at] + rng.choice('[]{}="\n.,#\\\0') + text[at + 1 :]):
            with suppress(sg.InputError):
                assert study(mangled)["inputs"]
