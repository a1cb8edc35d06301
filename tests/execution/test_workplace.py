"""Each run of a function holds its own answer, and reports the data files that it read."""

# ruff: noqa: NPY002 - simulators do use numpy's global generator

import functools
import os
import random
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

import cloudpickle
import numpy as np
import psutil
import pytest

import surrogate as sg
from surrogate.execution import mirror
from surrogate.execution.base import Assignment
from surrogate.execution.choose import open_executor
from surrogate.execution.inline import Guarded
from surrogate.execution.turns import Turns
from surrogate.execution.workplace import Workplace
from surrogate.inputs import Inputs
from surrogate.runs import Request
from surrogate.simulators.function import Function
from tests.execution.rig import gather, until

INPUTS = Inputs.of({"x": (0, 100)})
BOTH = pytest.mark.parametrize("kind", ["inline", "mirror"])


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    for name in ("project", "temporary"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    monkeypatch.setattr(tempfile, "tempdir", None)
    return tmp_path / "project"


def prepared(function):
    return Function(function).prepare(INPUTS, Path("study.runs"))


def request(x):
    return Request(x, np.array([float(x)]), {"x": x}, seed=1000 + x)


def made(kind, function, *xs):
    """Runs in this process, in the user's folder or in a mirror of it."""
    simulator = prepared(function)
    scratch = Path(tempfile.mkdtemp())
    workplace = Workplace(simulator, scratch if kind == "mirror" else None)
    with simulator.in_users_process():
        outcomes = [workplace.run(request(x)) for x in xs]
    mirror.Mirror.salvage(scratch)  # as a keeper does when its child ends
    return outcomes


def on_two_slots(function, count=6, timeout=None):
    """As on two workers, or in two builds."""
    assignment = Assignment(cloudpickle.dumps(prepared(function)), None, timeout, 1)
    with ExitStack() as stack:
        slots = [stack.enter_context(closing(Guarded(assignment))) for _ in range(2)]
        for first, slot in enumerate(slots):
            slot.submit([request(x) for x in range(first, count, 2)])
        outcomes = []
        until(lambda: [outcomes.extend(s.collect(0.01)) for s in slots] and len(outcomes) == count)
    return sorted(outcomes, key=lambda outcome: outcome.index)


def answers(outcomes):
    return [float(o.outputs["y"]) if o.cause is None else o.cause for o in outcomes]


def shell(command, **options):
    subprocess.run(command, shell=True, check=False, **options)


def test_runs_that_overlap_on_workers_each_read_their_own_deck(project, tmp_path):
    (project / "case").mkdir()
    for stale in ("case/deck.txt", "out.txt"):
        Path(stale).write_text("-1")
    (tmp_path / "offset.txt").write_text("100")
    (met := tmp_path / "met").mkdir()

    def wrapper(x):
        Path("case/deck.txt").write_text(str(x))
        (met / str(x)).touch()
        until((met / str(x ^ 1)).exists)  # both decks are written before either is solved
        shell("cat case/deck.txt > out.txt; echo call >> solver.log")
        with Path("calls.txt").open("a") as log:
            log.write(f"{x}\n")
        Path(f"result_{x}.txt").write_text(f"{x}\n")
        return float(Path("out.txt").read_text()) + float(Path("../offset.txt").read_text())

    with closing(open_executor(None, prepared(wrapper), None, workers=2, timeout=None)) as local:
        outcomes = []
        for x in (0, 2, 4):
            local.submit([request(x), request(x + 1)])
            outcomes += gather(local, 2)
    assert answers(outcomes) == [100, 101, 102, 103, 104, 105]
    assert {name for outcome in outcomes for name in outcome.files} >= {"../offset.txt"}
    assert not any("out.txt" in o.files or "case/deck.txt" in o.files for o in outcomes)
    assert sorted(Path("calls.txt").read_text().split()) == list("012345")
    assert Path("solver.log").read_text() == "call\n" * 6
    assert [Path(f"result_{x}.txt").read_text() for x in range(6)] == [f"{x}\n" for x in range(6)]
    assert not list((tmp_path / "temporary").glob("slot-*"))


@pytest.mark.parametrize(
    ("deck", "start", "out"),
    [
        ("{0}/deck.txt", "{0}", "{0}/out.txt"),
        ("{0}/deck.txt", ".", "{0}/out.txt"),
        ("deck.txt", "{0}", "out.txt"),
        ("deck.txt", ".", "{0}/out.txt"),
        (None, "{0}", "{0}/out.txt"),
    ],
)
def test_runs_that_use_full_paths_take_turns(project, deck, start, out):
    for stale in ("deck.txt", "out.txt"):
        Path(stale).write_text("-1")

    def wrapper(x):
        if deck:
            Path(deck.format(project)).write_text(str(x))
        source = "cat deck.txt" if deck else f"echo {x}"
        shell(f"sleep 0.05; {source} > out.txt; sleep 0.05", cwd=start.format(project))
        return float(Path(out.format(project)).read_text())

    assert answers(on_two_slots(wrapper, 8)) == list(range(8))


def test_a_solver_that_works_beside_its_own_file_reads_each_deck_and_runs_once(project):
    solver = 'cd "$(dirname "$0")"; sleep 0.05; cat deck.txt > out.txt'
    Path("solve.sh").write_text(f"{solver}; echo call >> {project}/calls")
    Path("deck.txt").write_text("-1")

    def wrapper(x):
        Path("deck.txt").write_text(str(x))
        subprocess.run(["sh", project / "solve.sh"], check=True)
        return float(Path("out.txt").read_text())

    assert answers(on_two_slots(wrapper)) == list(range(6))
    assert Path("calls").read_text() == "call\n" * 6


def test_a_solver_that_is_named_by_its_full_path_still_runs_in_parallel(project, tmp_path):
    meet = f"touch {tmp_path}/$x; until [ -e {tmp_path}/$((x ^ 1)) ]; do sleep 0.02; done"
    Path("solve.sh").write_text(f"x=$(cat deck.txt); {meet}; echo $x")

    def wrapper(x):
        Path("deck.txt").write_text(str(x))
        answer = subprocess.check_output(["sh", project / "solve.sh"])
        Path("deck.txt").unlink()
        return float(answer)

    assert answers(on_two_slots(wrapper, 4)) == [0, 1, 2, 3]
    assert not Path("deck.txt").exists()


def test_a_deck_that_is_written_by_appending_holds_one_runs_lines():
    def wrapper(x):
        with Path("deck.txt").open("a") as deck:
            deck.write(f"{x}\n")
        return float(subprocess.check_output("sleep 0.05; cat deck.txt; rm deck.txt", shell=True))

    assert answers(on_two_slots(wrapper)) == list(range(6))


@pytest.mark.parametrize("counter", ["lines", "number"])
def test_runs_in_different_mirrors_count_together_and_their_count_is_no_data(counter):
    Path("calls").write_text("" if counter == "lines" else "0")

    def counting(x):
        if counter == "number":
            Path("calls").write_text(str(count := int(Path("calls").read_text()) + 1))
            return count
        with Path("calls").open("a") as calls:
            calls.write("call\n")
        return Path("calls").read_text().count("call")

    workplaces = [Workplace(prepared(counting), Path(tempfile.mkdtemp())) for _ in range(2)]
    outcomes = [workplaces[x % 2].run(request(x)) for x in range(6)]
    assert answers(outcomes) == [1, 2, 3, 4, 5, 6]
    assert not any(outcome.files for outcome in outcomes)


def test_a_flag_that_a_run_removes_is_gone():
    def once(x):
        was_up = Path("flag").exists()
        Path("flag").unlink(missing_ok=True)
        return float(was_up)

    Path("flag").write_text("up")
    assert answers(made("mirror", once, 0, 1, 2)) == [1, 0, 0]


@pytest.mark.parametrize("timeout", [None, 60])
def test_first_runs_that_took_an_old_file_for_their_answer_are_failed_later(timeout):
    Path("out.txt").write_text("-1")

    def wrapper(x):
        with Path("calls").open("a") as calls:
            calls.write("call\n")
        shell(f"echo {x} > out.txt" if Path("calls").read_text().count("call") > 2 else "true")
        return float(Path("out.txt").read_text())

    settings = {"model": sg.Polynomial(1), "design": "sobol", "executor": "inline", "replicates": 1}
    settings |= {"store": "s.zarr", "timeout": timeout}
    for budget in (8, 9):
        runs = sg.build(wrapper, {"x": (0, 1)}, budget=budget, **settings).runs
        np.testing.assert_array_equal(runs["y"], [np.nan, np.nan, *runs["x"][2:]])


def test_waiting_for_a_turn_does_not_count_toward_the_timeout(project):
    def wrapper(x):
        (project / "began").touch()
        (project / "deck.txt").write_text("")
        return x

    turns = Turns(bool)
    turns.take(project / "deck.txt")
    with closing(Guarded(Assignment(cloudpickle.dumps(prepared(wrapper)), None, 1, 1))) as slot:
        slot.submit([request(7)])
        until(lambda: slot.collect(0.05) or (project / "began").exists())
        assert slot.collect(1.5) == []
        turns.release()
        assert answers(gather(slot, 1)) == [7]


@BOTH
@pytest.mark.parametrize("stale", [False, True])
def test_a_solver_that_writes_nothing_never_gives_an_earlier_answer(kind, stale):
    if stale:
        Path("out.txt").write_text("-1")

    def wrapper(x):
        shell(f"test {x} = 2 || echo {x} > out.txt")
        return float(Path("out.txt").read_text())

    one, two, three = answers(made(kind, wrapper, 1, 2, 3))
    assert (one, three) == (1, 3)
    assert "out.txt" in two
    assert "out.txt" in answers(made(kind, wrapper, 2))[0]  # nor in a resumed build


@BOTH
@pytest.mark.parametrize("left_by_hand", [False, True])
def test_a_table_that_a_program_makes_once_serves_every_run(kind, left_by_hand):
    if left_by_hand:
        Path("table.txt").write_text("-1")

    def wrapper(x):
        shell("grep -qs 100 table.txt || echo 100 > table.txt")
        offset = float(Path("table.txt").read_text())
        Path("deck.txt").write_text(str(x))
        shell("grep -q 3 deck.txt || cp deck.txt out.txt")
        return offset + float(Path("out.txt").read_text())

    one, two, three, four = answers(made(kind, wrapper, 1, 2, 3, 4))
    assert (one, two, four) == (101, 102, 104)
    assert "out.txt" in three
    assert answers(made(kind, wrapper, 5)) == [105]


@BOTH
def test_a_solver_that_is_fed_by_a_pipe_or_a_variable_never_gives_an_earlier_answer(kind):
    def piped(x):
        shell('read x; test "$x" = 2 || echo $x > out.txt', input=f"{x}\n", text=True)
        return float(Path("out.txt").read_text())

    def by_variable(x):
        shell('test "$X" = 2 || echo $X > end.txt', env=os.environ | {"X": str(x)})
        return float(Path("end.txt").read_text())

    for wrapper in (piped, by_variable):
        one, two = made(kind, wrapper, 1, 2)
        assert answers([one]) == [1] and ".txt" in two.cause


@BOTH
def test_a_first_run_whose_solver_fails_does_not_take_a_file_left_by_hand(kind):
    Path("out.txt").write_text("-1")

    def wrapper(x):
        shell(f"test {x} != 0 && echo {x} > out.txt")
        return float(Path("out.txt").read_text())

    failed, fine = made(kind, wrapper, 0, 1)
    assert "out.txt" in failed.cause and answers([fine]) == [1]
    assert failed.files == fine.files == {}


def test_a_large_file_that_programs_pass_between_them_is_not_shared():
    Path("mesh.dat").write_bytes(bytes(mirror.LARGEST_COPY + 1))
    Path("solve.sh").write_text("echo $1 > mesh.dat; sleep 0.1; cat mesh.dat")

    def wrapper(x):
        return float(subprocess.check_output(["sh", "solve.sh", str(x)]))

    assert answers(on_two_slots(wrapper)) == list(range(6))


@BOTH
def test_every_run_starts_in_the_same_folder_and_environment(kind, project, monkeypatch):
    monkeypatch.setenv("MODE", "1")
    Path("sub").mkdir()

    def wanderer(x):
        found = float(os.environ["MODE"]) + len(os.environ.get("ADDED", ""))
        os.chdir("sub")
        os.environ.update(MODE="2", ADDED="yes")
        return found

    assert answers(made(kind, wanderer, 0, 1, 2)) == [1, 1, 1]
    assert (Path.cwd(), os.environ["MODE"], os.environ.get("ADDED")) == (project, "1", None)


def test_a_run_in_a_mirror_deletes_nothing_of_the_users(monkeypatch):
    monkeypatch.setattr(mirror, "LARGEST_COPY", 5)
    names = ["small.txt", "large.txt", "sub/small.txt", ".git/HEAD"]
    for name in names:
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(name if "large" in name else "1")

    def vandal(x):
        count = sum(Path(name).exists() for name in names)
        shell("rm -rf *.txt sub .git")
        return count

    assert answers(made("mirror", vandal, 0, 1)) == [4, 4]
    assert all(Path(name).is_file() for name in names)


def test_a_log_that_stays_open_between_runs_keeps_every_line():
    logs = []

    def logger(x):
        if not logs:
            logs.append(Path("model.log").open("a"))  # noqa: SIM115
        print(x, file=logs[0], flush=True)
        return x

    made("mirror", logger, 0, 1, 2)
    logs[0].close()
    assert Path("model.log").read_text() == "0\n1\n2\n"


def test_a_run_shows_its_log_and_sees_files_come_and_go_before_it_ends():
    def patient(x):
        with Path("calls.txt").open("a") as log:
            log.write("began\n")
        until(lambda: Path("go").exists() and not Path("hold").exists())
        return x

    Path("hold").write_text("not empty")
    with closing(Guarded(Assignment(cloudpickle.dumps(prepared(patient)), None, None, 1))) as slot:
        slot.submit([request(7)])
        until(lambda: slot.collect(0.05) or Path("calls.txt").exists())
        Path("hold").rename("go")
        assert answers(gather(slot, 1)) == [7]
    assert Path("calls.txt").read_text() == "began\n"


def test_a_crash_keeps_its_log_line_and_a_killed_keeper_leaves_no_scratch(tmp_path):
    def crasher(x):
        if x == 2 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(psutil.Process().ppid(), signal.SIGKILL)
            time.sleep(60)
        with Path("calls.txt").open("a") as log:
            log.write(f"{x}\n")
        return os._exit(3) if x % 2 else x

    assert [outcome.cause is None for outcome in on_two_slots(crasher, 4)] == [True, False] * 2
    assert sorted(Path("calls.txt").read_text().split()) == list("0123")
    assert not list((tmp_path / "temporary").glob("slot-*"))


@BOTH
def test_a_run_reports_its_data_and_not_its_scratch(kind, project, monkeypatch):
    import netCDF4

    Path("k.txt").write_text("2")
    Path("deck.txt").write_text("stale")
    Path("solve.sh").write_text("cat $1 > out.txt")
    Path("mesh.dat").write_text("3")
    netCDF4.Dataset("../field.nc", "w").close()

    def wrapper(x):
        with Path("calls.txt").open("a+") as log:
            log.write("call\n")
        Path("deck.txt").write_text(f"{x * np.loadtxt('k.txt')}")
        netCDF4.Dataset("../field.nc").close()
        subprocess.run(["sh", "solve.sh", "deck.txt", "--mesh=mesh.dat"], check=True)
        return float(Path("out.txt").read_text()) + 0 * len(Path("calls.txt").read_text())

    first, second = made(kind, wrapper, 1, 2)
    assert answers([first, second]) == [2, 4]
    assert first.files == second.files
    assert first.files.keys() == {"k.txt", "solve.sh", "mesh.dat", "../field.nc"}
    monkeypatch.chdir(shutil.move(project, project.with_name("moved")))
    moved = prepared(wrapper)
    assert {name: moved.file_digest(name) for name in first.files} == first.files
    Path("k.txt").write_text("3")
    Path("mesh.dat").unlink()
    assert moved.file_digest("k.txt") not in (None, first.files["k.txt"])
    assert moved.file_digest("mesh.dat") is None


def test_a_file_that_only_the_solver_knows_of_is_reported(project):
    if os.statvfs(project).f_flag & os.ST_NOATIME:
        pytest.skip("this file system keeps no access times")
    for name in ("k.txt", "unread.txt"):
        Path(name).write_text("2")
    Path("solve.sh").write_text("cat k.txt")
    outcomes = made("mirror", lambda x: float(subprocess.check_output(["sh", "solve.sh"])), 0, 1)
    assert [outcome.files.keys() for outcome in outcomes] == [{"k.txt", "solve.sh"}] * 2


@BOTH
def test_a_parameter_file_changes_when_the_user_edits_it_and_not_when_runs_do(kind):
    parameters = Path("parameters.txt")
    parameters.write_text("210 0")

    def wrapper(x):
        modulus = parameters.read_text().split()[0]
        parameters.write_text(f"{modulus} {x}")
        return float(modulus)

    (digest,) = {o.files["parameters.txt"] for o in made(kind, wrapper, 1, 22, 333)}
    assert parameters.read_text() == "210 333"
    assert prepared(wrapper).file_digest("parameters.txt") == digest
    parameters.write_text("70 333")
    assert prepared(wrapper).file_digest("parameters.txt") != digest


class Sensor:
    def __init__(self):
        self.sources = {"drift": [random.Random(1)]}

    def __call__(self, x):
        return self.sources["drift"][0].random()


MODULE_RNG = np.random.default_rng(42)


def noisy_functions():
    legacy, parent = np.random.RandomState(3), np.random.default_rng(4)
    return [
        lambda x: MODULE_RNG.normal(),
        lambda x: legacy.normal(),
        lambda x: parent.spawn(1)[0].normal(),
        lambda x: np.random.normal(),
        lambda x: random.random(),
        Sensor(),
    ]


def test_workers_never_replay_a_generator_and_draw_what_an_inline_build_does():
    sources = noisy_functions()

    def function(x):
        return [source(x) for source in sources]

    draws = np.array([outcome.outputs["y"] for outcome in on_two_slots(function)])
    assert len(np.unique(draws)) == draws.size
    inline = [outcome.outputs["y"] for outcome in made("inline", function, *range(6))]
    np.testing.assert_array_equal(inline, draws)


@pytest.mark.parametrize("which", range(6))
def test_inline_runs_leave_the_users_generators_as_they_were(which):
    def next_draws(with_runs):
        np.random.seed(0), random.seed(0), MODULE_RNG.bit_generator.__init__(42)
        function = noisy_functions()[which]
        first = function(0)
        if with_runs:
            made("inline", function, 0, 1, 2)
        return first, function(0)

    assert next_draws(True) == next_draws(False)


def test_a_function_that_seeds_itself_stays_deterministic():
    def function(x):
        np.random.seed(5)
        return np.random.normal() + np.random.default_rng(5).normal()

    assert len(set(answers(made("inline", function, 0, 1, 2)))) == 1


def test_a_constant_that_is_drawn_on_first_use_is_the_same_on_every_worker():
    rng, kept = np.random.default_rng(7), {}
    np.random.seed(7)

    def weights():
        return rng.normal() + np.random.normal()

    def function(x):
        if "weights" not in kept:
            kept["weights"] = weights()
        return kept["weights"]

    expected = np.random.default_rng(7).normal() + np.random.RandomState(7).normal()
    assert answers(on_two_slots(function, 4)) == [expected] * 4
    cached = functools.cache(weights)
    assert answers(made("inline", lambda x: cached(), 0, 1)) == [expected] * 2
