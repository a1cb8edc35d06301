"""Programs: their folders, their failures, and the text that reaches them."""

import errno
import json
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surrogate.errors import InputError
from surrogate.inputs import Choice, Inputs, Uniform
from surrogate.runs import Request
from surrogate.simulators.base import RunInterruptedError, UnreachableError, attempt
from surrogate.simulators.command import Command
from surrogate.simulators.command.templates import within_width

INPUTS = Inputs.of({"x": (0, 9)})
REQUEST = Request(17, np.array([1.5]), {"x": 1.5}, 5)
WRITE = "echo {{ x }} > results.json"


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    folder = tmp_path / "a study's $folder"
    folder.mkdir()
    monkeypatch.chdir(folder)


def write(name, text, mode=0o644):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)
    Path(name).chmod(mode)


def prepared(*arguments, inputs=INPUTS, **options):
    return Command(*arguments, **options).prepare(inputs, Path("beam.runs"))


def run(*arguments, **options):
    return attempt(prepared(*arguments, **options), REQUEST)


def kept(name):
    return Path("beam.runs/17", name).read_text()


def test_a_folder_holds_the_templates_copies_links_inputs_and_logs():
    write("case/fixed", "mesh")
    write("case/deck", "x = {{ x }}\n")
    write("big.dat", "large")
    write("other.in", "{{ 2 * x }}")
    templates = {"case/deck": "case/deck", "other.in": "other"}
    command = f"echo said; echo warned >&2; echo changed > case/fixed; {WRITE}"
    assert run(command, templates, files="case", links="big.dat").outputs == {"y": 1.5}
    assert (kept("case/deck"), kept("other")) == ("x = 1.5\n", "3.0")
    assert json.loads(kept("inputs.json")) == {"x": 1.5}
    assert (kept("stdout.txt"), kept("stderr.txt")) == ("said\n", "warned\n")
    assert Path("beam.runs/17/big.dat").is_symlink()
    assert Path("case/fixed").read_text() == "mesh"
    assert Path("case/deck").read_text() == "x = {{ x }}\n"


def test_fields_take_formats_and_the_rest_of_a_template_is_unchanged():
    Path("deck").write_bytes(
        b'\xb5m ${#a}\r\n{{ x | format(".2e") }} {{ "%.2f" | format(x) }}{{ x | width(5) }}\r\n'
    )
    run(WRITE, "deck")
    assert Path("beam.runs/17/deck").read_bytes() == b"\xb5m ${#a}\r\n1.50e+00 1.50  1.5\r\n"


def test_a_long_array_is_written_whole():
    inputs = Inputs.of({"x": Uniform(0, 1, size=2000)})
    point = np.random.default_rng(0).random(2000)
    simulator = prepared("echo {{ x }}", results="stdout", inputs=inputs, outputs="y")
    outcome = attempt(simulator, Request(0, point, inputs.values(point), 0))
    assert outcome.outputs["y"].tolist() == point.tolist()


@settings(max_examples=200, derandomize=True, database=None)
@given(st.floats(-1e99, 1e99).filter(lambda x: abs(x) > 1e-99), st.integers(8, 24))
def test_a_number_fills_its_width_with_the_digits_that_fit(number, width):
    text = within_width(number, width)
    assert len(text) == width and "." in text
    assert float(text) == pytest.approx(number, rel=0.51 * 10.0 ** (7 - width), abs=0)


@pytest.mark.parametrize(
    "command",
    [
        "printf %s {{ name }}",
        'printf %s "{{ name }}"',
        "printf %s '{{ name }}'",
        'printf %s "$(printf %s {{ name }})"',
        "# it's a comment\nprintf %s {{ name }}",
        ["printf", "%s", "{{ name }}"],
    ],
)
@pytest.mark.parametrize("name", ["two  words", 'it\'s "x"; touch made $(touch made) `id` *\\', ""])
def test_values_reach_the_program_as_text(command, name):
    inputs = Inputs.of({"name": Choice([name, "other"])})
    attempt(prepared(command, inputs=inputs), Request(17, np.zeros(1), {"name": name}, 0))
    assert kept("stdout.txt") == name
    assert not Path("beam.runs/17/made").exists()


@pytest.mark.parametrize(
    "command",
    [
        "python -S model.py",
        "python -S -m model",
        "./run.sh",
        "sh 'my tools/run.sh'",
        "env A=1 ./solver",
        ["./solver"],
        ["sh", "my tools/run.sh"],
    ],
)
def test_the_users_scripts_are_found_and_their_edits_noticed(command):
    def write_all(value):
        write("constants.py", f"Y = {value}")
        write("model.py", "import constants\nprint(constants.Y)")
        write("run.sh", f'#!/bin/sh\ntest -f "$(dirname "$0")/solver" && echo {value}', 0o755)
        write("my tools/run.sh", f"echo {value}")
        write("solver", f"#!/bin/sh\necho {value}", 0o755)

    write_all(4)
    simulator = prepared(command, results="stdout")
    assert attempt(simulator, REQUEST).outputs == {"y": 4}
    write_all(55)
    assert prepared(command, results="stdout").fingerprint() != simulator.fingerprint()
    with pytest.raises(UnreachableError, match="has changed since the build began"):
        attempt(simulator, REQUEST)


def test_text_that_a_here_document_would_alter_fails_the_run():
    inputs = Inputs.of({"name": Choice(["two words", "one"])})
    simulator = prepared("cat <<END\n{{ name }}\nEND", inputs=inputs)
    assert "Use a template" in attempt(simulator, Request(0, np.zeros(1), {"name": "a b"}, 0)).cause


def test_cores_reach_threaded_and_mpi_programs():
    command = "echo $OMP_NUM_THREADS {{ cores }} $GAIN"
    outcome = run(command, results="stdout", cores=3, environment={"GAIN": "{{ x }}"})
    assert outcome.outputs["y"].tolist() == [3, 3, 1.5]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (f"{WRITE}; exit 3", "exited with code 3"),
        (f"false | cat; {WRITE}", "exited with code 1"),
        (f"{WRITE}; kill -SEGV $$", "SIGSEGV"),
        (f"{WRITE}; kill -KILL $$", "SIGKILL"),
        ("true", "true wrote no results.json"),
        ("touch results.json", "is empty"),
        ("""echo '{"y": 1' > results.json""", "not valid JSON"),
        ("""echo '{"y": NaN}' > results.json""", "is NaN"),
        ("cat mesh.dat", "list that under files"),
        ("read answer", "exited with code 1"),
        (["./missing"], "could not be started"),
    ],
)
def test_a_failure_names_its_cause_and_its_folder(command, cause):
    write("mesh.dat", "")
    outcome = run(command)
    assert cause in outcome.cause.splitlines()[0] and "beam.runs/17/" in outcome.cause
    assert not outcome.outputs


def test_old_results_are_never_read():
    assert run(WRITE).outputs
    write("results.json", "1")
    write("case/out.csv", "1")
    assert "wrote no results.json" in run("true results.json").cause
    assert "wrote no out.csv" in run("true", results="case/out.csv", files="case").cause
    assert Path("case/out.csv").exists()


def test_a_finished_run_leaves_no_child():
    pid = int(run("sleep 60 & echo $!", results="stdout").outputs["y"])
    with suppress(psutil.NoSuchProcess):
        for _ in range(500):
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                return
            time.sleep(0.01)
        pytest.fail("The child is still running.")


@pytest.mark.parametrize("command", ["kill -TERM $$", "sh -c 'kill -TERM $$'; true"])
def test_a_program_that_was_told_to_stop_is_interrupted_and_has_not_failed(command):
    with pytest.raises(RunInterruptedError, match="SIGTERM"):
        run(command)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("ending", ["true", "false"])
def test_a_disk_that_fills_during_a_run_is_not_a_failed_run(ending):
    with pytest.raises(OSError) as raised:
        run(f"{WRITE}; ln -s /dev/full .finished; ln -s /dev/full failure.txt; {ending}")
    assert raised.value.errno == errno.ENOSPC


def test_only_failed_folders_can_be_kept():
    assert run(WRITE, keep="failed").outputs and not Path("beam.runs/17").exists()
    assert run("echo nan > results.json", keep="failed").cause and kept("results.json")


def test_with_no_store_nothing_is_kept_and_the_cause_holds_the_log():
    simulator = Command("echo no licence >&2; exit 1").prepare(INPUTS, None)
    assert "no licence" in attempt(simulator, REQUEST).cause
    assert not simulator.folder_of(REQUEST).exists() and not list(Path().iterdir())


def test_a_new_output_is_read_with_no_new_run():
    command = "echo a = {{ x }}; echo b = 7; echo ran >> ../count"
    first = prepared(command, patterns={"a": "a ="})
    second = prepared(command, patterns={"a": "a =", "b": "b ="})
    attempt(first, REQUEST)
    assert first.fingerprint() == second.fingerprint() and first.reading() != second.reading()
    assert attempt(second, REQUEST, reread=True).outputs == {"a": 1.5, "b": 7}
    assert Path("beam.runs/count").read_text() == "ran\n"


def test_the_results_of_a_crashed_run_are_not_read_again():
    simulator = prepared(f"{WRITE}; exit 1")
    attempt(simulator, REQUEST)
    assert "does not hold a finished run" in attempt(simulator, REQUEST, reread=True).cause


def test_a_parser_gets_the_folder_and_its_errors_name_its_line():
    write("parse.py", "def read(folder):\n    return 1 / float((folder / 'out').read_text())\n")
    assert run("echo 4 > out", parser="parse.py:read").outputs == {"y": 0.25}
    assert "(parse.py, line 2)" in run("echo 0 > out", parser="parse.py:read").cause
    assert run("true", results=lambda folder: {"n": int(folder.name)}).outputs == {"n": 17}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"command": "no-such-solver deck"}, 'no program "no-such-solver"'),
        ({"command": "solver"}, r"write \./solver"),
        ({"command": "./run.sh"}, r"chmod \+x"),
        ({"command": " "}, "empty"),
        ({"command": "echo {{ X }}"}, 'Did you mean "x"'),
        ({"command": "echo {{ x:.3e }}"}, r"line 1: .* format\("),
        ({"command": "echo {{ x | format('q') }}"}, "cannot be filled in"),
        ({"command": "echo {{ x | nonsense }}"}, "nonsense"),
        ({"templates": "dek"}, 'templates: .* Did you mean "deck"'),
        ({"templates": "case"}, "is a folder"),
        ({"templates": "case/deck", "links": "case"}, "through the link"),
        ({"results": "deck", "files": "deck"}, "written by each run"),
        ({"results": "../shared.json"}, "within the folder of a run"),
        ({"links": {".": "home"}}, "holds the runs' own folders"),
        ({"patterns": {"a": "(a"}}, 'patterns, "a"'),
        ({"patterns": {"a": "(a)(b)"}}, "2 groups"),
        ({"grid": [1, 0, 5]}, "start, stop, count"),
        ({"grid": [0, 1, 1e9]}, "above the limit"),
        ({"keep": "some"}, "keep must be"),
        ({"cores": 0}, "cores must be"),
        ({"files": 3}, "files must be"),
        ({"parser": lambda: 1}, "one argument"),
    ],
)
def test_a_bad_setting_is_refused_before_any_run(options, message):
    for name in ("deck", "case/deck", "run.sh"):
        write(name, "text")
    write("solver", "", 0o755)
    with pytest.raises(InputError, match=message):
        prepared(**{"command": "true"} | options)
    assert not Path("beam.runs").exists()


def test_someone_elses_numbered_folders_are_not_overwritten():
    Path("beam.runs/17").mkdir(parents=True)
    with pytest.raises(InputError, match="holds other files"):
        prepared(WRITE)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        ("x = {{ x }}".encode("utf-16"), "not plain text"),
        (b"{{ " + b"(" * 5000, "far too long"),
        (b"{{ x }}" * 50_001, "more fields than the limit"),
    ],
    ids=lambda value: repr(value[:12]),
)
def test_a_template_that_cannot_be_filled_is_refused(content, message):
    Path("deck").write_bytes(content)
    with pytest.raises(InputError, match=f"deck.*{message}"):
        prepared(WRITE, templates="deck")


def test_vast_files_are_refused_unread():
    vast = "truncate -s 5G"
    assert "more bytes than the limit" in run(f"{vast} results.json").cause
    assert (
        "more bytes than the limit" in run(f"{vast} log", results="log", patterns={"a": "a"}).cause
    )
    with Path("vast.py").open("wb") as file:
        file.truncate(5 * 2**30)
    for options in ({"templates": "vast.py"}, {"parser": "vast.py:read"}):
        with pytest.raises(InputError, match="more bytes than the limit"):
            prepared(WRITE, **options)


def test_the_first_line_of_a_cause_quotes_the_programs_complaint_and_no_chatter():
    def headline(command):
        return run(f"{command}; exit 3 # {{{{ x }}}}").cause.splitlines()[0]

    said = headline("printf 'ERROR: no \\033[1mmesh\\nbye\\n'; echo STOP 3 >&2")
    assert r"code 3. It said 'ERROR: no \x1b[1mmesh'." in said
    assert "It said" not in headline("echo step nine")
