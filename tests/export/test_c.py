import ctypes
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import surrogate as sg
from surrogate.c_source import body, quoted
from surrogate.cli import main
from surrogate.contracts.model import FittedModel
from surrogate.export.c import to_c
from surrogate.methods.gp.kernel import Term
from surrogate.methods.gp.output_warping import OutputWarping
from surrogate.methods.ridge.spline import SplineRidge

STRICT = ["-std=c99", "-O2", "-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion"]
STRICT += ["-Wmissing-prototypes", "-Wfloat-equal", "-Werror"]
MIXED = {
    "a": (-1, 2),
    "b": sg.LogNormal(3, 1),
    "n": sg.Choice([1, 2, 4]),
    "kind": sg.Choice(["oak", "ash", "elm"]),
}
pytestmark = pytest.mark.skipif(not shutil.which("gcc"), reason="gcc is not installed")


def mixed(a, b, n, kind):
    return np.sin(2 * a) * np.log(b) + 0.3 * n + a * {"oak": 0, "ash": 1, "elm": -1}[kind]


def build(simulator, inputs, budget=40, store=False, **settings):
    settings |= {"executor": "inline", "store": store, "progress": False}
    return sg.build(simulator, inputs, budget=budget, **settings)


def from_c(surrogate, x):
    Path("model.c").write_text(to_c(surrogate, "model"), encoding="ascii")
    library = Path(f"model{len(list(Path().glob('*.so')))}.so").resolve()
    subprocess.run(
        ["gcc", *STRICT, "-shared", "-fPIC", "model.c", "-o", library, "-lm"], check=True
    )
    function = ctypes.CDLL(str(library)).model
    function.argtypes = [np.ctypeslib.ndpointer(float, flags="C")] * 2
    y = np.empty((len(x), sum(len(output.offset) for output in surrogate.outputs.values())))
    for point, row in zip(x, y, strict=True):
        function(point, row)
    return y


def from_python(surrogate, x):
    return np.hstack([out.predict(x).reshape(len(x), -1) for out in surrogate.outputs.values()])


def assert_c_matches(surrogate):
    """To 1e-9, or to the jitter that the last digit of the inputs gives Python's own answer."""
    x = surrogate.inputs.sample(200, np.random.default_rng(1))
    expected = from_python(surrogate, x)
    nudged = np.where(surrogate.inputs.discrete, x, x * (1 + 1e-15))
    rounding = np.abs(from_python(surrogate, nudged) - expected).max()
    allowed = max(1e-9 * np.abs(expected).max(), 10 * rounding)
    assert allowed < 1e-5 * np.abs(expected).max()
    np.testing.assert_allclose(from_c(surrogate, x), expected, rtol=0, atol=allowed)


def test_the_bayesian_process_matches():
    surrogate = build(lambda a, b, n, kind: max(mixed(a, b, n, kind), a * b / 4), MIXED).surrogate
    assert surrogate.outputs["y"].components[0].choice == "Bayesian process"
    assert_c_matches(surrogate)


def with_component(surrogate, component):
    output = replace(surrogate.outputs["y"], components=(component,))
    return replace(surrogate, outputs={"y": output})


@pytest.mark.parametrize("model", ["auto", "polynomial", sg.GaussianProcess()], ids=str)
def test_c_matches_python_for_every_kind_of_input(model):
    assert_c_matches(build(mixed, MIXED, 30, model=model, design="sobol").surrogate)


def test_c_matches_a_process_with_warpings_projections_windows_and_censoring():
    result = build(mixed, MIXED, 25, model=sg.GaussianProcess(), design="sobol")
    process, rng = result.model(), np.random.default_rng(0)
    member = process.members[0]
    d, none = len(member.kernel.input_warping), np.empty(0, dtype=int)
    window = {"window": np.array([0, d]), "log_narrowness": np.zeros(2), "centre": np.ones(2)}
    terms = (
        Term("gaussian", -1.0, np.array([0, d + 1]), np.array([0.1, -0.4]), **window),
        Term("matern32", -1.0, np.array([1]), np.zeros(1)),
        Term("matern52", -1.0, np.array([2, d]), np.zeros(2)),
        Term("gaussian", -1.0, none, np.empty(0), **window),
    )
    kernel = replace(
        member.kernel,
        output_warping=OutputWarping(np.array([-1.0, 0.5, 0.6])),
        projections=rng.normal(size=(2, d + 1)),
        terms=(*member.kernel.terms[:2], *terms),
    )
    varied = replace(member, kernel=kernel, weights=rng.normal(size=len(member.weights)))
    sample = replace(process.training, bounds=np.array([0.2, 0.9]))
    mix = replace(process, members=(varied, member), mixture=np.array([0.7, 0.3]), training=sample)
    assert_c_matches(with_component(result.surrogate, mix))


def test_c_matches_a_ridge_with_each_profile():
    inputs = {"x": sg.Uniform(-1, 1, size=5), "k": sg.LogUniform(1, 9)}
    result = build(lambda x, k: np.tanh(x.sum() / 2 + np.log(k)), inputs, 60, model="ridge")
    assert_c_matches(result.surrogate)
    ridge = result.model()
    for profile in ("gaussian", "multiquadric", "matern"):
        other = replace(ridge, kernel=profile, weights=np.cos(np.arange(len(ridge.weights))))
        assert_c_matches(with_component(result.surrogate, other))


def test_c_matches_a_spline_ridge():
    inputs = {"x": sg.Uniform(-1, 1, size=6)}
    result = build(lambda x: np.tanh(x.mean() * 3), inputs, 50, design=sg.RidgeLine())
    assert isinstance(result.model(), SplineRidge)
    assert_c_matches(result.surrogate)


def test_c_gives_a_monomial_its_closed_form():
    inputs = {"v": (-1, 1), "unused": (0, 1), "r": (1, 2)}
    result = build(lambda v, unused, r: -3 * v * abs(v) / r**0.5, inputs, 16, model="monomial")
    y = from_c(result.surrogate, np.array([[-0.5, 0, 4], [0.5, 0, 1], [0, 0, 1]]))
    np.testing.assert_allclose(y[:, 0], [0.375, -0.75, 0], atol=1e-12)


def test_every_kind_of_fitted_model_can_be_exported():
    kinds = [kind for kind in FittedModel.classes.values() if issubclass(kind, FittedModel)]
    ours = [k for k in kinds if k.__module__.startswith("surrogate.") and not k.__abstractmethods__]
    assert len(ours) >= 7
    assert [kind for kind in ours if body.dispatch(kind) is body.dispatch(FittedModel)] == []


def several(a, b):
    series = np.exp(-a * np.linspace(0, 1, 50)) * b
    return {"sum": a + b, "fixed": 7.0, "series": series, "grid": [[a, 1.0], [b, a * b]]}


@pytest.fixture
def exported():
    result = build(several, {"a": (1, 2), "b": (1, 2)}, store="s.zarr", model="polynomial")
    arguments = ["export", "s.zarr", "--format", "c", "--name", "beam", "-o", "beam.c"]
    assert CliRunner().invoke(main, arguments).exit_code == 0
    subprocess.run(["gcc", *STRICT, "-c", "beam.c"], check=True)
    return from_python(result.surrogate, np.array([[1.25, 1.5]]))[0]


def printed_by(*compile_command):
    subprocess.run([*compile_command, "beam.o", "-o", "caller", "-lm"], check=True)
    return np.array(subprocess.check_output(["./caller"], text=True).split(), dtype=float)


def test_a_c_program_gets_all_the_outputs_end_to_end(exported):
    Path("caller.c").write_text("""#include <stdio.h>
        void beam(const double *x, double *y);
        int main(void) {
            double x[] = {1.25, 1.5}, y[56];
            beam(x, y);
            for (int i = 0; i < 56; i++) printf("%.17g\\n", y[i]);
            return 0;
        }
        """)
    y = printed_by("gcc", *STRICT, "caller.c")
    np.testing.assert_allclose(y, exported, atol=1e-9)
    np.testing.assert_allclose(
        y[[0, 1, 2, 52, 53, 54, 55]], [2.75, 7, 1.5, 1.25, 1, 1.5, 1.875], 1e-4
    )
    symbols = subprocess.check_output(["nm", "-g", "--defined-only", "beam.o"], text=True)
    assert symbols.split()[2::3] == ["beam", "beam_outside"]


@pytest.mark.skipif(not shutil.which("gfortran"), reason="gfortran is not installed")
def test_a_fortran_program_gets_the_same(exported):
    Path("caller.f90").write_text("""program caller
          use iso_c_binding
          implicit none
          interface
            subroutine beam(x, y) bind(c, name="beam")
              import :: c_double
              real(c_double), intent(in) :: x(*)
              real(c_double), intent(out) :: y(*)
            end subroutine
          end interface
          real(c_double) :: y(56)
          call beam([1.25_c_double, 1.5_c_double], y)
          print '(es26.17e3)', y
        end program
        """)
    y = printed_by("gfortran", "-Wall", "-Werror", "caller.f90")
    np.testing.assert_allclose(y, exported, atol=1e-9)


def test_names_stay_text_and_nan_stays_nan():
    odd = 'a */ #error /* ??/\n\\ "é" $x\u202e'
    inputs = {odd: sg.Uniform(0, 1, unit=odd), "kind": sg.Choice([odd, "*/"])}
    result = build(lambda **x: {"y */": x[odd] ** 2}, inputs, 12, model=sg.GaussianProcess())
    assert_c_matches(result.surrogate)
    assert np.isnan(from_c(result.surrogate, np.array([[np.nan, 0]]))).all()


@given(st.text(alphabet='*/?\\\n\r"é a'))
def test_quoted_text_cannot_leave_a_comment(text):
    shown = quoted(text)
    assert shown.isascii()
    assert not any(danger in shown for danger in ("*/", "/*", "??", "\n", "\r"))


def test_unusable_names_are_refused_and_write_nothing():
    build(lambda a: a, {"a": (0, 1)}, 8, store="s.zarr", model="monomial")
    for name in [
        "",
        "2x",
        "a b",
        "f;g",
        "f\n",
        "é",
        "_f",
        "double",
        "y1",
        "expf",
        "time",
        "a" * 64,
    ]:
        outcome = CliRunner().invoke(main, ["export", "s.zarr", "--name", name, "-o", "f.c"])
        assert (outcome.exit_code, Path("f.c").exists()) == (2, False), name
        assert "name" in outcome.output
    assert "void y(const" in CliRunner().invoke(main, ["export", "s.zarr", "--name", "y"]).output


@pytest.mark.parametrize("sign", [1, -1])
def test_an_output_that_spans_decades_matches_at_its_small_values_too(sign):
    x = np.random.default_rng(0).random((224, 2))
    y = sign * np.exp(-30 * x[:, 0] + np.sin(4 * x[:, 1]))
    surrogate = sg.fit(x[:24], dict.fromkeys("ab", (0, 1)), y[:24], quiet=True).surrogate
    np.testing.assert_allclose(from_c(surrogate, x), from_python(surrogate, x), rtol=1e-6)
    np.testing.assert_allclose(from_c(surrogate, x)[:, 0], y, rtol=0.2)
