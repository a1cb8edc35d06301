"""Reading users' files: `python -m benchmarks.tables [PART ...]`.

The parts are fitting, reading, predicting, refusals, gaps and estimator. Times are of the CPU.
"""

import io
import os
import resource
import subprocess
import sys
import tempfile
import warnings
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import surrogate as sg
from benchmarks.harness import peak_megabytes, run_parts, timed
from surrogate.arrays import Matrix, Vector
from surrogate.export.table_files import Variable, write_delimited
from surrogate.inputs import Inputs
from surrogate.tables.points import points_of
from surrogate.tables.runs import read_runs

MEMORY_CAP, TIME_CAP = 2 * 2**30, 30


def reading() -> None:
    """Tables of ten inputs and an output, at full precision, beside pandas reading the same."""
    inputs = Inputs.of(dict.fromkeys("abcdefghij", (0, 1)))
    print("| File | Rows | As points | As runs | pandas |\n|---|--:|--:|--:|--:|")
    for rows in (1_000, 10_000, 100_000, 1_000_000):
        values = np.random.default_rng(0).random((rows, 11))
        frame = pd.DataFrame(values, columns=[*inputs.columns, "y"])
        frame.to_csv("commas.csv", index=False)
        frame.to_csv("semicolons.csv", index=False, sep=";", decimal=",")
        peers = {
            "commas.csv": pd.read_csv,
            "semicolons.csv": partial(pd.read_csv, sep=";", decimal=","),
        }
        if rows <= 10_000:
            frame.to_excel("sheet.xlsx", index=False)
            peers["sheet.xlsx"] = pd.read_excel
        for name, peer in peers.items():
            ours = partial(points_of, inputs, name), partial(read_runs, name, inputs, "y")
            times = [min(timed(w)[0] for _ in "12") for w in (*ours, partial(peer, name))]
            print(f"| {name} | {rows:,} |", *(f"{t:.3f} s |" for t in times), flush=True)


def predicting() -> None:
    """The whole command with a cheap model, beside pandas only reading and writing the same."""
    rng, names = np.random.default_rng(0), list("abcde")
    x, model = rng.random((60, 5)), sg.Polynomial(degree=2)
    sg.fit(x, dict.fromkeys(names, (0, 1)), _response(x), model=model, store="s.zarr", quiet=True)
    print("| Rows | CSV | with labels | NetCDF | JSON | pandas |\n|--:|--:|--:|--:|--:|--:|")
    for rows in (1, 100_000, 1_000_000):
        columns = dict(zip(names, rng.random((5, rows)), strict=True))
        labels = {"id": np.arange(rows), "part": np.resize(["p1", "p2", "p3"], rows)}
        for name, table in {"plain.csv": columns, "labels.csv": labels | columns}.items():
            with Path(name).open("w") as file:
                write_delimited({key: Variable(cells) for key, cells in table.items()}, file)
        jobs = "labels.csv -o out.csv", "plain.csv -o out.nc", "plain.csv --json"
        times = []
        for job in ("plain.csv -o out.csv", *jobs):
            code, seconds, said = _command(["predict", "s.zarr", *job.split()])
            assert code == 0, said
            times.append(seconds)
        times.append(timed(_through_pandas)[0])
        print(f"| {rows:,} |", *(f"{t:.1f} s |" for t in times), flush=True)


def _through_pandas() -> None:
    frame = pd.read_csv("plain.csv")
    frame.assign(y=frame.a, y_low=frame.b, y_high=frame.c, outside=False).to_csv("peer.csv")


def fitting() -> None:
    """The whole of `fit`, from a file to a store, with five inputs and a little noise."""
    print("| Rows | Time | Peak memory | Stated error | True error |\n|--:|--:|--:|--:|--:|")
    rng = np.random.default_rng(0)
    everywhere = rng.random((2000, 5))
    for rows in (200, 2_000, 20_000):
        x = rng.random((rows, 5))
        frame = pd.DataFrame(x, columns=list("abcde"))
        frame.assign(y=_response(x) + rng.normal(0, 0.01, rows)).to_csv("runs.csv", index=False)
        stated, store = dict.fromkeys("abcde", (0, 1)), f"{rows}.zarr"
        seconds, _ = timed(partial(sg.fit, "runs.csv", stated, "y", store=store))
        peak = peak_megabytes()
        result, truth = sg.load(store), _response(everywhere)
        true = np.sqrt(np.mean((result.predict(everywhere) - truth) ** 2)) / truth.std()
        cells = f"{rows:,}", f"{seconds:.1f} s", f"{peak:.0f} MB", f"{result.error:.4f}"
        print("|", *(f"{cell} |" for cell in cells), f"{true:.4f} |", flush=True)


def _workbook(rows: str) -> bytes:
    """One whose sheet has these rows of XML."""
    plain, changed = io.BytesIO(), io.BytesIO()
    pd.DataFrame({"a": [1], "y": [2]}).to_excel(plain, index=False)
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(changed, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(
                name, old.read(name).replace(b"</sheetData>", f"{rows}</sheetData>".encode())
            )
    return changed.getvalue()


def _bad_files() -> Iterator[tuple[str, bytes]]:
    noise = np.random.default_rng(0).bytes(1_000_000)
    for suffix in (".csv", ".xlsx", ".nc", ".toml"):
        yield f"empty{suffix}", b""
        yield f"random-bytes{suffix}", noise
    yield "zeros.csv", bytes(50_000_000)
    yield "one-line.csv", b"1," * 25_000_000
    yield "blank-lines.csv", b"\n" * 50_000_000
    yield "two-million-rows.csv", b"a,y\n" + b"1,2\n" * 2_000_000
    yield "half-a-million-columns.csv", b"a,y," * 250_000 + b"\n" + (b"1," * 500_000 + b"\n") * 20
    yield "long-digits.csv", b"a,y\n" + (b"1" * 100_000 + b"x,2\n") * 200
    yield "open-quote.csv", b'a,y\n1,"2\n' + b"1,2\n" * 900_000
    yield (
        "short-rows.csv",
        b",".join(b"c%d" % i for i in range(50_000)) + b",a,y\n" + b"1,2\n" * 900_000,
    )
    yield "bad-last-row.csv", b"a,y\n" + b"1.5,2.5\n" * 999_999 + b"2.5,oops\n"
    yield "half-written.xlsx", _workbook("")[:3000]
    yield "far-row.xlsx", _workbook('<row r="2000000000"><c><v>1</v></c></row>')
    yield "far-column.xlsx", _workbook('<row><c r="XFD3"><v>1</v></c></row>' * 100_000)
    yield "one-vast-row.xlsx", _workbook(f"<row>{'<c/>' * 20_000_000}</row>")
    yield "zip-bomb.xlsx", _workbook(" " * 150_000_000)
    yield "huge.toml", b"# a comment\n" * 5_000_000
    yield "deep-key.toml", b"a." * 1_000_000 + b"a = 1"
    yield "many-inputs.toml", b"[inputs]\n" + b"".join(b"x%d=[0,1]\n" % i for i in range(250_000))


def _cap() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    resource.setrlimit(resource.RLIMIT_CPU, (TIME_CAP, TIME_CAP))


def _command(words: list[str]) -> tuple[int, float, str]:
    """Its exit code, CPU time and last message, under the caps."""
    command = [sys.executable, "-m", "surrogate", *words]
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, preexec_fn=_cap, **streams) as child:
        said = child.stderr.read().decode().strip().rpartition("\n")[2]
        _, status, used = os.wait4(child.pid, 0)
    return os.waitstatus_to_exitcode(status), used.ru_utime + used.ru_stime, said


def refusals() -> None:
    """The command on bad files, under caps on memory and time. Each must exit with 2."""
    for name, content in _bad_files():
        Path(name).write_bytes(content)
        del content
        words = ["build", name] if name.endswith(".toml") else ["fit", name, "--output", "y"]
        code, seconds, said = _command(words)
        print(f"{name:27} exit {code}  {seconds:4.1f} s  {said[:110]}", flush=True)
        Path(name).unlink()


def _response(x: Matrix) -> Vector:
    return np.asarray(
        np.exp(x[:, 0] * x[:, 1]) / (1 + 2 * (x[:, 2] - 0.3) ** 2) + np.cos(3 * x[:, 1])
    )


def _kinked(x: Matrix) -> Vector:
    return np.asarray(np.sin(4 * x[:, 0]) * np.exp(x[:, 1]) + np.abs(x[:, 0] - 0.8) + x[:, 2] ** 2)


def gaps() -> None:
    """The stated and the true error, for tables that do not follow the stated distribution."""
    rng = np.random.default_rng(1)
    everywhere, fair = rng.random((3000, 3)), rng.random((60, 3))
    tables = {
        "A fair sample": fair,
        "One input stops at 0.6": fair * [0.6, 1, 1],
        "Bunched in the middle": rng.beta(4, 4, (60, 3)),
        "Along the diagonal": 0.8 * fair[:, :1] + 0.2 * fair,
        "One input at a time": np.where(np.eye(3, dtype=bool)[np.arange(60) % 3], fair, 0.5),
    }
    for levels in (3, 5):
        mesh = np.meshgrid(*[np.linspace(0, 1, levels)] * 3)
        tables[f"A grid of {levels} levels"] = np.reshape(mesh, (3, -1)).T
    print("| Runs | Smooth: stated | true | Kink at 0.8: stated | true |\n|---|--:|--:|--:|--:|")
    for name, x in tables.items():
        errors = []
        for function in (_response, _kinked):
            result = sg.fit(x, dict.fromkeys("abc", (0, 1)), function(x), quiet=True)
            truth = function(everywhere)
            with warnings.catch_warnings(action="ignore", category=sg.ExtrapolationWarning):
                misses = result.predict(everywhere) - truth
            errors += [result.error, np.sqrt(np.mean(misses**2)) / truth.std()]
        print(f"| {name} |", *(f"{error:.3f} |" for error in errors), flush=True)


def estimator() -> None:
    """scikit-learn's checks, with the default model."""
    from sklearn.utils.estimator_checks import check_estimator

    warnings.simplefilter("ignore")
    checks = check_estimator(sg.SurrogateRegressor(), on_fail=None)
    print(pd.Series([check["status"] for check in checks]).value_counts().to_dict())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        run_parts(fitting, reading, predicting, refusals, gaps, estimator)
