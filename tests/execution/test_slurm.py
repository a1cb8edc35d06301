"""The three ways to run on a cluster, and their faults, on a real Slurm."""

import json
import os
import shlex
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import psutil
import pytest

import surrogate as sg
from surrogate.execution.choose import open_executor
from surrogate.inputs import Inputs
from tests.execution.rig import PATIENCE, ROOT, Rig, alive, gather, start_python, until

pytestmark = [
    pytest.mark.slurm,
    pytest.mark.skipif("LOCAL_SLURM" not in os.environ, reason="needs cluster/local-slurm"),
]
ACCOUNT = f"tests{os.getpid()}"  # tells our jobs from those of tests that run beside these
SURROGATE = [sys.executable, "-m", "surrogate"]

# Its fifth run and all later ones wait for a file, and each attempt leaves a line.
MODEL = """
import os, pathlib, time

def f(x):
    with open("calls", "a") as calls:
        print(x, os.environ["SLURM_JOB_ID"], os.environ["SLURM_PROCID"], file=calls)
    if len(pathlib.Path("calls").read_text().splitlines()) > 4:
        while not pathlib.Path("go").exists():
            time.sleep(0.05)
    return x * x
"""
STUDY = """
budget = 10
model = "polynomial"
design = "sobol"
replicates = 1
[inputs]
x = [0, 1]
[simulator]
function = "model.py:f"
"""


def shell(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def jobs(*options):
    ours = ["--partition=main,closed", f"--account={ACCOUNT}"]
    return shell("squeue", "--noheader", "--format=%i", *ours, *options).split()


def calls():
    lines = Path("calls").read_text().splitlines() if Path("calls").exists() else []
    return [line.split() for line in lines]


def statuses():
    return list(sg.load("study.zarr").runs.status.values)


@pytest.fixture(autouse=True)
def _no_job_is_left(monkeypatch):
    monkeypatch.setenv("SBATCH_ACCOUNT", ACCOUNT)
    yield
    left = jobs("--states=PENDING,RUNNING")
    if left:
        shell("scancel", *left)
    assert left == []


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path)


def write_study(more=""):
    Path("model.py").write_text(MODEL)
    Path("study.toml").write_text(STUDY + more)


def opened(rig, **settings):
    slurm = sg.Slurm(**{"jobs": 1, "interface": "lo"} | settings)
    return closing(open_executor(slurm, rig.simulator, rig.journal, workers=None, timeout=None))


def test_the_login_node_recipe_builds_in_jobs_and_replaces_those_cancelled():
    write_study('[slurm]\njobs = 2\nmemory = "500MB"\ninterface = "lo"\nwalltime = "4m"\n')
    script = ROOT / "cluster" / "login-node.sh"
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    # A user's profile must neither hide the jobs from the build nor overrule its settings.
    environment |= {"SQUEUE_STATES": "S", "SBATCH_JOB_NAME": "mine", "SBATCH_TIMELIMIT": "9"}
    environment |= {"SCANCEL_PARTITION": "short", "SBATCH_MEM_PER_NODE": "1G"}
    with subprocess.Popen([script, "study.toml"], env=environment) as build:
        try:
            until(lambda: len(calls()) == 6)
            assert jobs("--format=%m/%l") == ["500M/4:00"] * 2
            shell("scancel", *jobs())
            until(lambda: len(calls()) == 8)
        finally:
            Path("go").touch()
    assert build.returncode == 0
    assert statuses() == ["done"] * 10
    assert (len(calls()), len({job for _, job, _ in calls()})) == (12, 4)
    assert list(Path().glob("surrogate-jobs-*")) == []


def test_a_build_in_an_allocation_uses_every_task_and_survives_being_cancelled(monkeypatch):
    write_study()
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    script = ROOT / "cluster" / "allocation.sbatch"
    sbatch = ["sbatch", "--parsable", "--ntasks=3", "--mem-per-cpu=500M"]
    job = shell(*sbatch, script, "study.toml")
    until(lambda: len(calls()) == 7)
    assert {task for _, _, task in calls()[4:]} == {"0", "1", "2"}
    shell("scancel", job)
    until(lambda: not jobs())
    assert (statuses().count("done"), statuses().count("failed")) == (4, 0)
    Path("go").touch()
    shell(*sbatch, script, "study.toml")
    until(lambda: not jobs())
    assert (statuses(), len(calls())) == (["done"] * 10, 13)


def test_a_submitted_build_requeues_near_its_wall_time_and_finishes():
    write_study("[slurm]\njobs = 2\n")
    job = json.loads(shell(*SURROGATE, "submit", "study.toml", "--json"))["job"]
    until(lambda: len(calls()) == 6)
    assert json.loads(shell(*SURROGATE, "status", "study.zarr", "--json"))["running"]
    shell("scancel", "--batch", "--signal=USR1", job)
    until(lambda: "requeues" in Path("study.slurm.log").read_text())
    Path("go").touch()
    until(lambda: not jobs(), pause=0.2, patience=2 * PATIENCE)
    assert "Restarts=1" in shell("scontrol", "show", "job", job)
    assert (statuses(), len(calls())) == (["done"] * 10, 12)


def test_a_program_that_answers_cancellation_with_an_exit_code_is_no_failure(rig):
    script = "trap 'exit 1' TERM; echo $$ >>../../0.pids; [ -e ../../0.go ] || { sleep 99 & wait; }"
    Path("run.sh").write_text(f"{script}\necho '{{\"y\": 1}}' >results.json\n")
    command = sg.Command(
        f"sh {shlex.quote(str(Path('run.sh').absolute()))}", results="results.json"
    )
    rig.simulator = command.prepare(Inputs.of({"x": (0, 1)}), rig.folder / "runs")
    with opened(rig) as executor:
        rig.submit(executor, "")
        pids = rig.started(0)
        rig.release(0)
        shell("scancel", *jobs())
        assert [outcome.cause for outcome in gather(executor, 1)] == [None]
    assert alive(pids) == [] and len(rig.attempts(0)) == 2


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"partition": "nowhere"}, "sbatch refused: .*invalid partition"),
        ({"partition": "short", "walltime": "1h"}, "never start.*reason: Partition"),
        ({"partition": "closed", "wait": 3}, "No worker has started.*PartitionDown"),
        ({"setup": ["echo no such module", "exit 1"]}, "(?s)die at once.*no such module"),
    ],
)
def test_jobs_that_bring_no_worker_give_the_cause(rig, settings, cause):
    with opened(rig, **settings) as executor, pytest.raises(sg.BuildError, match=cause):
        rig.run(executor, "")


def test_a_killed_driver_leaves_no_job_and_its_started_run_is_kept(rig):
    code = """
from surrogate import Slurm
from surrogate.execution.choose import open_executor
from surrogate.inputs import Inputs
from tests.execution.rig import Rig
from pathlib import Path
rig = Rig(Path.cwd())
slurm = Slurm(jobs=3, cores=10)  # there is room for one
rig.simulator.cores = 10
rig.run(open_executor(slurm, rig.simulator, rig.journal, workers=None, timeout=None), "hold", "")
"""
    with start_python(code) as driver:
        try:
            rig.started(0)
            assert len(jobs("--states=PENDING")) == 2
        finally:
            driver.kill()
    until(lambda: len(jobs()) == 1)
    rig.release(0)
    until(lambda: not jobs())
    assert rig.recorded() == [0] and rig.attempts(1) == []


@contextmanager
def other_host():
    """A network namespace joined to ours by a cable. Yields the id of a process in it."""
    with subprocess.Popen(["unshare", "--net", "sleep", "infinity"]) as holder:
        try:
            until(lambda: psutil.Process(holder.pid).name() == "sleep")
            shell(*f"ip link add near type veth peer name far netns {holder.pid}".split())
            for host, end, number in ((os.getpid(), "near", 1), (holder.pid, "far", 2)):
                ip = ["nsenter", f"--target={host}", "--net", "ip"]
                shell(*ip, "address", "add", f"10.77.0.{number}/24", "dev", end)
                shell(*ip, "link", "set", end, "up")
                shell(*ip, "link", "set", "lo", "up")
            yield holder.pid
        finally:
            holder.kill()


def test_workers_on_another_host_with_no_shared_files_work(tmp_path, monkeypatch):
    private = tmp_path / "private"
    private.mkdir()
    monkeypatch.chdir(private)

    def simulator(x):
        sees_store, has_cable = Path(private, "study.zarr").exists(), "far" in psutil.net_if_addrs()
        return {"y": x * x, "remote": float(has_cable and not sees_store)}

    with other_host() as host:
        python = tmp_path / "python"
        python.write_text(
            f"#!/bin/sh\nexec nsenter --target={host} --net unshare --mount sh -c "
            f"""'mount -t tmpfs none {private} && cd / && exec "$@"' sh {sys.executable} "$@"\n"""
        )
        python.chmod(0o700)
        slurm = sg.Slurm(jobs=1, cores=2, interface="near", python=str(python))
        settings = {"budget": 12, "model": "polynomial", "store": "study.zarr", "progress": False}
        sg.build(simulator, {"x": (0, 1)}, executor=slurm, **settings)
    runs = sg.load("study.zarr").runs
    assert list(runs.remote.values) == [1] * 12
    assert list(runs.y.values) == list(runs.x.values**2)


@pytest.fixture(scope="module", autouse=True)
def overlong(tmp_path_factory):
    """The shortest wall time is a minute, so this run starts first, and is looked at last."""
    rig = Rig(tmp_path_factory.mktemp("overlong"))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(rig.folder)
        opening = opened(rig, walltime="1m", partition="short")
    with opening as executor:
        rig.submit(executor, "spawn hold")
        yield rig, executor


def test_a_run_that_outlasts_the_wall_time_stops_the_build_and_is_no_failure(overlong):
    rig, executor = overlong
    with pytest.raises(sg.BuildError, match=r"Run 0 .* wall time of 60 s\. Raise walltime"):
        until(lambda: executor.collect(1), patience=150)
    assert rig.recorded() == [] and alive(rig.attempts(0)[0]) == []


def test_a_probability_is_found_in_worker_jobs():
    settings = {"budget": 16, "model": "gaussian-process", "store": False, "progress": False}
    inputs, goal = {"a": sg.Normal(0, 3), "b": sg.Normal(0, 4)}, sg.Probability("y > 15")
    slurm = sg.Slurm(jobs=1, cores=2)
    result = sg.build(lambda a, b: a + b, inputs, goal=goal, executor=slurm, **settings)
    assert result.answer.value == pytest.approx(1.35e-3, rel=0.1)
