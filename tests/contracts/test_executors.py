"""What the loop relies on, from every executor."""

import errno
import math
import os
import shutil
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import psutil
import pytest

from surrogate.errors import BuildError
from surrogate.execution.choose import open_executor
from surrogate.execution.slurm import Slurm
from surrogate.simulators.function import Function
from surrogate.store.journal import Journal
from tests.execution.rig import Rig, alive, gather, until

in_slurm = pytest.mark.skipif("LOCAL_SLURM" not in os.environ, reason="needs cluster/local-slurm")
SLURM = pytest.param("slurm", marks=[pytest.mark.slurm, in_slurm])
EVERY = ["inline", "guarded", "local", "client", SLURM]


@pytest.fixture(scope="module")
def client():
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@contextmanager
def opened(kind, request, rig, timeout=None):
    settings = {"inline": "inline", "guarded": "inline", "slurm": Slurm(1, 2, interface="lo")}
    setting = request.getfixturevalue("client") if kind == "client" else settings.get(kind)
    rig.simulator.isolated = kind == "guarded"
    with closing(
        open_executor(setting, rig.simulator, rig.journal, workers=2, timeout=timeout)
    ) as executor:
        yield executor


@pytest.fixture(scope="module", params=EVERY)
def bench(request, tmp_path_factory):
    """One executor of each kind serves all the tests that leave it idle and sound."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp(request.param))
        rig = Rig(folder)
        rig.kind = request.param
        with opened(request.param, request, rig) as executor:
            yield rig, executor


@pytest.fixture
def guarded(bench):
    if bench[0].kind == "inline":
        pytest.skip("inline runs share the test's process")
    return bench


def test_each_run_is_made_once_and_recorded_before_it_is_returned(bench):
    rig, executor = bench
    indices, seen = rig.submit(executor, *[""] * 300), []
    while len(seen) < 300:
        outcomes = gather(executor, 1)
        assert len(rig.journal.recorded([o.index for o in outcomes])) == len(outcomes)
        seen += outcomes
    assert {o.index: float(o.outputs["y"]) for o in seen} == {i: 2.0 * i for i in indices}
    assert [len(rig.attempts(index)) for index in indices] == [1] * 300
    assert len(rig.recorded()) == len(set(rig.recorded()))
    assert executor.collect(0.05) == []
    assert executor.capacity >= executor.slots == (1 if executor.blocking else 2)


def test_short_runs_share_their_files(bench):
    rig, executor = bench

    def files_of_200_runs():
        before = len(rig.journal.outcomes())
        rig.run(executor, *["instant"] * 200)
        return len(rig.journal.outcomes()) - before

    until(lambda: files_of_200_runs() < 100)  # runs that a busy machine has stalled are not short


def test_short_runs_are_recorded_while_a_slow_one_follows_them(bench):
    rig, executor = bench
    rig.run(executor, *[""] * 20)
    *short, slow = rig.submit(executor, *[""] * 5, "hold")

    def release_when_recorded():
        try:
            until(lambda: set(short) <= set(rig.recorded()))
        finally:
            rig.release(slow)

    with ThreadPoolExecutor() as threads:
        watcher = threads.submit(release_when_recorded)
        assert len(gather(executor, 6)) == 6
        watcher.result()


def test_a_slow_run_does_not_hold_up_those_bundled_with_it(guarded):
    rig, executor = guarded
    if executor.blocking:
        pytest.skip("it has one slot")
    until(lambda: rig.run(executor, "", "") and executor.capacity > 40)
    slow, *others = rig.submit(executor, "hold", *[""] * 30)
    assert [outcome.index for outcome in gather(executor, 30)] == others
    assert rig.journal.still_running() == {slow}
    rig.release(slow)
    assert [outcome.index for outcome in gather(executor, 1)] == [slow]
    assert {len(rig.attempts(index)) for index in [slow, *others]} == {1}


def test_a_failure_has_its_cause_and_output_and_harms_no_other_run(bench, capfd):
    rig, executor = bench
    before, failed, exited, after = rig.run(executor, "print", "print raise", "sys.exit", "")
    assert before.cause is None and after.cause is None
    assert "the mesh is tangled" in failed.cause
    assert f"python says {failed.index}" in failed.cause
    assert f"python says {before.index}" not in failed.cause
    assert "sys.exit(3)" in exited.cause
    assert capfd.readouterr().out == ""


def test_runs_that_write_a_deck_in_the_current_folder_each_get_their_own_answer(bench):
    rig, executor = bench
    outcomes = rig.run(executor, *["deck"] * 8)
    assert [float(o.outputs["y"]) for o in outcomes] == [o.index for o in outcomes]


def test_an_interrupted_run_is_made_again(bench):
    rig, executor = bench
    (outcome,) = rig.run(executor, "interrupted-once")
    assert outcome.cause is None
    assert len(rig.attempts(outcome.index)) == 2


def test_withdrawn_runs_never_start_and_the_others_finish(bench):
    rig, executor = bench
    indices = rig.submit(executor, *["hold"] * 2000)
    withdrawn = executor.withdraw()
    kept = sorted(set(indices) - set(withdrawn))
    rig.release(*kept)
    assert len(kept) <= executor.capacity
    assert kept == indices[: len(kept)]
    assert [outcome.index for outcome in gather(executor, len(kept))] == kept
    assert not any(rig.attempts(index) for index in withdrawn)


def test_map_keeps_order_and_raises_the_functions_own_error(bench):
    _, executor = bench
    assert executor.map(lambda x: x * x, range(7)) == [0, 1, 4, 9, 16, 25, 36]
    with pytest.raises(ValueError, match="nonnegative input"):
        executor.map(math.sqrt, [1, -1])


def test_a_crash_fails_one_run_with_its_cause(guarded):
    rig, executor = guarded
    outcomes = rig.run(executor, "print segfault", "", "print os._exit", "", "killed")
    assert [len(rig.attempts(outcome.index)) for outcome in outcomes] == [1, 1, 1, 1, 3]
    segfault, one, exited, another, killed = (outcome.cause for outcome in outcomes)
    assert one is None and another is None
    assert "SIGSEGV" in segfault and "in act" in segfault and "python says" in segfault
    assert "exit code 4" in exited
    assert "SIGKILL" in killed and "memory" in killed


def test_each_new_child_draws_its_own_noise(guarded):
    rig, executor = guarded
    outcomes = rig.run(executor, *["noise spawn"] * 4)  # each leaves strays, and so ends its child
    assert len({float(outcome.outputs["y"]) for outcome in outcomes}) == 4


def test_a_run_that_is_killed_once_is_no_failure(guarded):
    rig, executor = guarded
    assert rig.run(executor, "killed-once")[0].cause is None


def test_no_process_outlives_its_run(guarded):
    rig, executor = guarded
    for outcome in rig.run(executor, "spawn", "spawn raise", "spawn segfault"):
        assert alive(rig.attempts(outcome.index)[0][1:]) == []


def test_a_run_whose_keeper_is_killed_ends_and_is_made_again(guarded):
    rig, executor = guarded
    (index,) = rig.submit(executor, "spawn hold")
    pids = rig.started(index, executor=executor)
    assert rig.journal.still_running() == {index}
    os.kill(psutil.Process(pids[0]).ppid(), signal.SIGKILL)
    rig.started(index, attempt=2, executor=executor)
    until(lambda: not alive(pids))
    rig.release(index)
    assert gather(executor, 1)[0].cause is None


def test_fitting_uses_idle_workers_and_never_waits_for_a_run(guarded):
    import threading

    import dask

    rig, executor = guarded
    if executor.blocking:
        assert executor.scheduler is None
        return

    def place(pause=0.0):
        time.sleep(pause)
        return os.getpid(), threading.get_ident()

    here = place()
    held = rig.submit(executor, "hold")
    rig.started(held[0])
    held += rig.submit(executor, "hold")
    rig.started(held[1])
    assert executor.map(place, [0.2] * 3) == [here] * 3
    assert dask.delayed(place)().compute(scheduler=executor.scheduler) == here
    rig.release(*held)
    gather(executor, 2)
    until(lambda: len(set(executor.map(place, [0.4] * 3))) > 1)
    assert dask.delayed(place)().compute(scheduler=executor.scheduler) != here


@pytest.mark.parametrize("kind", EVERY[1:4])
def test_a_timeout_fails_one_run_and_close_ends_the_rest(kind, request, tmp_path):
    rig = Rig(tmp_path)
    with opened(kind, request, rig, timeout=2) as executor:
        hung, fine = rig.run(executor, "spawn print hold", "")
        assert "timeout of 2 s" in hung.cause and "python says" in hung.cause
        assert fine.cause is None
        assert alive(rig.attempts(hung.index)[0]) == []
        pids = rig.started(*rig.submit(executor, "spawn hold"), executor=executor)
        pids.append(psutil.Process(pids[0]).ppid())
    assert alive(pids) == []
    if kind == "client":
        assert request.getfixturevalue("client").submit(abs, -1).result() == 1


class FullJournal(Journal):
    def record(self, outcomes):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.parametrize("kind", ["inline", "guarded", "client"])
def test_a_full_disk_stops_the_build_after_the_outcome_in_hand(kind, request, tmp_path):
    rig = Rig(tmp_path)
    rig.journal = FullJournal(rig.journal.folder, "identity")
    with opened(kind, request, rig) as executor:
        assert rig.run(executor, "")[0].outputs["y"] == 0
        with pytest.raises(BuildError, match="No space left"):
            executor.collect(0.1)


@pytest.mark.parametrize("kind", ["guarded", "client"])
def test_a_module_that_workers_lack_is_named_and_fails_no_run(kind, request, tmp_path, monkeypatch):
    rig, module = Rig(tmp_path), tmp_path / "only_here" / "__init__.py"
    module.parent.mkdir()
    module.write_text("def f(x):\n    return x\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    package = __import__("only_here")
    rig.simulator = Function(lambda x, do, folder: package.f(x))
    with opened(kind, request, rig) as executor:
        shutil.rmtree(module.parent)
        del sys.modules["only_here"]
        with pytest.raises(BuildError, match="No module named 'only_here'"):
            rig.run(executor, "")
    assert rig.recorded() == []


def test_cores_set_a_runs_threads_and_the_number_of_slots(request, tmp_path):
    rig = Rig(tmp_path)
    rig.simulator.cores = 2
    with opened("client", request, rig) as executor:
        assert executor.slots == 1
        assert rig.run(executor, "threads")[0].outputs["y"] == 2
