"""`surrogate serve` as the real `umbridge` client sees it, and `UMBridge` in a build."""

import re
import signal
import socket
import subprocess
import sys
import threading

import numpy as np
import psutil
import pytest
import requests
import umbridge

import surrogate as sg
from surrogate.export import serve
from surrogate.export.serve import Server
from surrogate.inputs import Inputs
from surrogate.runs import Request
from surrogate.simulators.base import UnreachableError, attempt

INPUTS = {"a": (0, 2), "b": (1, 3)}
CHEAPLY = {"budget": 15, "model": sg.Polynomial(degree=2), "executor": "inline", "progress": False}


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    store = tmp_path_factory.mktemp("served") / "s.zarr"
    return sg.build(lambda a, b: {"p": a * b, "v": [a, b, a + b]}, INPUTS, store=store, **CHEAPLY)


@pytest.fixture(scope="module")
def url(result):
    with Server(result, port=0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.url
        server.shutdown()


def test_the_real_client_gets_values_and_derivatives(url):
    assert umbridge.supported_models(url) == ["forward"]
    model, point = umbridge.HTTPModel(url, "forward"), [[0.5, 2]]
    assert (model.get_input_sizes(), model.get_output_sizes()) == ([2], [1, 3])
    assert model(point) == [pytest.approx([1]), pytest.approx([0.5, 2, 2.5])]
    assert model.gradient(0, 0, point, [2]) == pytest.approx([4, 1])
    assert model.gradient(1, 0, point, [1, 10, 100]) == pytest.approx([101, 110])
    assert model.apply_jacobian(1, 0, point, [1, 2]) == pytest.approx([1, 2, 3])
    assert not model.supports_apply_hessian()


@pytest.mark.parametrize(
    ("endpoint", "fields", "kind"),
    [
        ("Evaluate", {"name": "other"}, "ModelNotFound"),
        ("Evaluate", {"input": [[1]]}, "InvalidInput"),
        ("Evaluate", {"input": [[1, None]]}, "InvalidInput"),
        ("Evaluate", {"input": [[1], [1, 2]]}, "InvalidInput"),
        ("Gradient", {"outWrt": 2, "inWrt": 0, "sens": [1]}, "InvalidInput"),
        ("Gradient", {"outWrt": 1, "inWrt": 0, "sens": [1]}, "InvalidInput"),
        ("ApplyHessian", {}, "UnsupportedFeature"),
    ],
)
def test_a_bad_request_gets_the_protocols_error(url, endpoint, fields, kind):
    response = requests.post(
        f"{url}/{endpoint}", json={"name": "forward", "input": [[1, 2]]} | fields
    )
    assert (response.status_code, response.json()["error"]["type"]) == (400, kind)


def test_only_this_machines_names_are_answered(url):
    assert requests.get(f"{url}/Info", headers={"Host": "elsewhere.invalid"}).status_code == 403


@pytest.mark.parametrize(
    ("rest", "status"),
    [
        ('Content-Length: 30\r\n\r\n{"name": "forw', 408),
        ('Content-Length: 9\r\n\r\n{"name": ', 400),
        ("Content-Length: 99999\r\n\r\n" + "[" * 99999, 400),
        ("Content-Length: 0\r\n\r\n", 400),
        ("Content-Length: -1\r\n\r\n", 411),
        ("Transfer-Encoding: chunked\r\n\r\n", 411),
        (f"Content-Length: {'9' * 5000}\r\n\r\n", 413),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_a_half_written_or_vast_request_is_refused(url, rest, status, monkeypatch):
    monkeypatch.setattr(serve, "PATIENCE", 0.2 if status == 408 else 30)
    with socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2])), 30) as client:
        client.sendall(f"POST /Evaluate HTTP/1.1\r\n{rest}".encode())
        assert client.recv(12) == b"HTTP/1.1 %d" % status


@pytest.mark.filterwarnings("ignore::surrogate.errors.ExtrapolationWarning")
def test_each_point_outside_the_range_is_flagged_and_few_are_printed(result, recwarn):
    service = serve.Service(result, "m")
    answers = [service.answer("Evaluate", {"name": "m", "input": [[a, 2]]}) for a in range(15)]
    assert ["warning" in answer for answer in answers] == [a > 2 for a in range(15)]
    assert sum("so far" in str(warning.message) for warning in recwarn) == 2


def test_a_server_can_be_the_simulator_of_a_build(url):
    copy = sg.build(sg.UMBridge(url, outputs=["p", "v"]), INPUTS, store=False, **CHEAPLY)
    assert copy.predict([[0.5, 2]], "v")[0] == pytest.approx([0.5, 2, 2.5])
    each = sg.UMBridge(url, outputs=list("pqrs")).prepare(Inputs.of(INPUTS), None)
    assert each.run(Request(0, np.array([0.5, 2]), {}, 0))["s"] == pytest.approx(2.5)
    with pytest.raises(sg.InputError, match='Did you mean "forward"'):
        sg.build(sg.UMBridge(url, "foward"), INPUTS, store=False, **CHEAPLY)


def test_a_server_that_is_gone_costs_no_run(url):
    simulator = sg.UMBridge(url).prepare(Inputs.of(INPUTS), None)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        simulator.url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(UnreachableError):
            attempt(simulator, Request(0, np.ones(2), {}, 0))
        with pytest.raises(sg.InputError, match="no answer"):
            simulator.prepare(Inputs.of(INPUTS), None)


def test_the_command_listens_only_on_loopback_and_stops_on_ctrl_c(result):
    command = [sys.executable, "-m", "surrogate", "serve", result.store, "--port=0", "--name=beam"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://\S+:(\d+)", server.stdout.readline())
            assert umbridge.HTTPModel(address[0], "beam")([[1, 2]])[0] == pytest.approx([2])
            sockets = psutil.Process(server.pid).net_connections()
            assert {connection.laddr.ip for connection in sockets} == {"127.0.0.1"}
            with pytest.raises(sg.InputError, match="--port"):
                Server(result, int(address[1]))
            server.send_signal(signal.SIGINT)
            assert server.wait(60) == 0
        finally:
            server.kill()
