"""What every kind of simulator promises. Each computes a + 2b, and fails where a is negative."""

import subprocess
import sys

import cloudpickle
import numpy as np
import pytest

from surrogate.errors import InputError
from surrogate.inputs import Inputs
from surrogate.runs import Request
from surrogate.simulators.base import attempt
from surrogate.simulators.catalogue import as_simulator
from surrogate.simulators.command import Command
from surrogate.simulators.function import Function
from surrogate.simulators.umbridge import UMBridge

INPUTS = Inputs.of({"a": (-1, 1), "b": (0, 1)})

SERVER = """
import functools, socket, umbridge
from umbridge import um

class Model(umbridge.Model):
    def get_input_sizes(self, config): return [1, 1]
    def get_output_sizes(self, config): return [1]
    def supports_evaluate(self): return True
    def __call__(self, parameters, config):
        (a,), (b,) = parameters
        return [[a + config["gain"] * b + 0 * a**0.5 + config.get("seed", 0)]]

# serve_models would listen on every interface.
listener = socket.create_server(("127.0.0.1", 0))
run_app = um.web.run_app
um.web.run_app = lambda app, port: run_app(app, sock=listener, print=None)
print(listener.getsockname()[1], flush=True)
umbridge.serve_models([Model("sum")])
"""


@pytest.fixture(scope="module")
def url():
    command = [sys.executable, "-c", SERVER]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        server.kill()


def closure(folder, gain, seeded, url):
    if seeded:
        return Function(lambda a, b, seed: a + gain * b + seed)
    return as_simulator(lambda a, b: a + gain * b + 0 * a**0.5)


def python_file(folder, gain, seeded, url):
    (folder / "contract_gain.py").write_text(f"GAIN = {gain}\n")
    (folder / "model.py").write_text(
        "import math\nfrom contract_gain import GAIN\n"
        "def plain(a, b):\n    return a + GAIN * b + 0 * math.sqrt(a)\n"
        "def seeded(a, b, seed):\n    return plain(a, b) + seed\n"
    )
    return Function.from_reference(f"model.py:{'seeded' if seeded else 'plain'}", folder)


def shell_command(folder, gain, seeded, url):
    (folder / "deck").write_text("{{ a }} {{ b }} " + ("{{ seed }}" if seeded else "0") + "\n")
    (folder / "solve.awk").write_text(f'$1 < 0 {{exit 3}} {{printf "%.17g", $1+{gain}*$2+$3}}\n')
    return Command("awk -f solve.awk < deck > out", ["deck"], "out", base=folder)


def argument_list(folder, gain, seeded, url):
    (folder / "model.py").write_text(
        "import json, math\ngiven = json.load(open('inputs.json'))\nmath.sqrt(given['a'])\n"
        f"y = given['a'] + {gain} * given['b'] + given.get('seed', 0)\n"
        "json.dump({'y': y}, open('results.json', 'w'))\n"
    )
    return Command(["python", "-S", "model.py", *["{{ seed }}"] * seeded], base=folder)


def um_bridge(folder, gain, seeded, url):
    return UMBridge(url, "sum", config={"gain": gain} | ({"seed": "{{ seed }}"} if seeded else {}))


@pytest.fixture(params=[closure, python_file, shell_command, argument_list, um_bridge])
def make(request, tmp_path_factory, url):
    def prepared(gain=2, seeded=False, inputs=INPUTS, keep=True):
        folder = tmp_path_factory.mktemp("it's a study")
        simulator = request.param(folder, gain, seeded, url)
        return simulator.prepare(inputs, folder / "study.runs" if keep else None)

    return prepared


def request_at(a, b, index=0, seed=7):
    return Request(index, np.array([a, b]), {"a": a, "b": b}, seed)


@pytest.mark.parametrize("keep", [True, False])
def test_a_run_gives_the_exact_answer(make, keep):
    a, b = 0.1 + 1e-15, 1 / 3
    outcome = attempt(make(keep=keep), request_at(a, b, index=5))
    assert outcome.cause is None
    assert outcome.outputs == {"y": a + 2 * b}
    assert (outcome.index, outcome.outputs["y"].shape, outcome.point.tolist()) == (5, (), [a, b])
    assert outcome.seconds > 0


def test_a_failure_is_an_outcome_and_spoils_no_other_run(make):
    simulator = make()
    failed = attempt(simulator, request_at(-1.0, 0.5))
    assert failed.cause and not failed.outputs
    assert attempt(simulator, request_at(1.0, 0.5)).outputs == {"y": 2}


def test_a_seeded_simulator_receives_the_seed(make):
    assert not make().seeded
    simulator = make(seeded=True)
    assert simulator.seeded
    assert attempt(simulator, request_at(0.0, 0.0, seed=2**31 - 1)).outputs == {"y": 2**31 - 1}


def test_the_fingerprint_follows_the_answers_and_not_the_folder_or_the_runs(make):
    simulator = make()
    before = simulator.fingerprint(), simulator.reading()
    attempt(simulator, request_at(1.0, 0.5))
    assert (simulator.fingerprint(), simulator.reading()) == before
    assert make().fingerprint() == before[0]
    assert make(gain=3).fingerprint() != before[0]


def test_rereading_gives_the_same_answer_or_is_not_offered(make):
    simulator, request = make(), request_at(1.0, 0.5)
    attempt(simulator, request)
    expected = {"y": 2} if simulator.reading() else {}
    assert attempt(simulator, request, reread=True).outputs == expected
    assert attempt(simulator, request_at(1.0, 0.25), reread=True).cause


def test_it_works_in_another_process_and_folder(make):
    simulator = make()
    script = (
        "import pickle, sys; from surrogate.simulators.base import attempt;"
        "print(attempt(*pickle.load(sys.stdin.buffer)).outputs['y'])"
    )
    packed = cloudpickle.dumps((simulator, request_at(1.0, 0.25)))
    assert (
        float(subprocess.check_output([sys.executable, "-c", script], input=packed, cwd="/")) == 1.5
    )


@pytest.mark.parametrize("kind", [closure, python_file, shell_command, um_bridge])
def test_a_missing_input_is_refused_before_any_run(kind, tmp_path, url):
    with pytest.raises(InputError, match=r'"b"|takes 2 values'):
        kind(tmp_path, 2, False, url).prepare(Inputs.of({"a": (0, 1)}), tmp_path / "runs")
    assert not (tmp_path / "runs").exists()
