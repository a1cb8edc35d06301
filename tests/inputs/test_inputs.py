import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import surrogate as sg
from surrogate.inputs import Inputs
from surrogate.saved import pack, same, unpack

HISTOGRAM = stats.rv_histogram(([1, 3], [0.0, 1, 2]), density=False)
MOMENTS = [
    ((1, 3), 2, 1 / 3),
    (sg.Normal(10, 0.1), 10, 0.01),
    (sg.LogNormal(5, 2), 5, 4),
    (sg.LogUniform(1, np.e), np.e - 1, (np.e**2 - 1) / 2 - (np.e - 1) ** 2),
    (sg.TruncatedNormal(0, 1, 0, np.inf), np.sqrt(2 / np.pi), 1 - 2 / np.pi),
    (sg.Choice([3, 1, 2]), 2, 2 / 3),
    (sg.Choice([1, 0], probabilities=[0.2, 0.8]), 0.2, 0.16),
    (stats.gamma(3, scale=2), 6, 12),
    (stats.uniform(1, 2), 2, 1 / 3),
    (stats.poisson(4), 4, 4),
    (HISTOGRAM, 1.25, 1 / 12 + 3 / 16),
]


@pytest.mark.parametrize(("distribution", "mean", "variance"), MOMENTS)
def test_samples_have_the_stated_moments_also_after_saving(distribution, mean, variance):
    inputs = Inputs.of({"a": distribution})
    tree, numbers = pack(inputs)
    restored = unpack(json.loads(json.dumps(tree, allow_nan=False)), numbers)
    assert same(inputs, restored)
    x = restored.sobol(2**14, seed=0)
    assert x.mean() == pytest.approx(mean, rel=2e-3)
    assert x.var() == pytest.approx(variance, rel=1e-2)


def test_a_copula_keeps_marginals_and_gives_the_correlation():
    inputs = Inputs.of({"a": sg.Normal(0, 1), "b": sg.LogNormal(2, 1)}, {("b", "a"): 0.5})
    x = inputs.sobol(2**14, seed=0)
    assert np.corrcoef(x[:, 0], np.log(x[:, 1]))[0, 1] == pytest.approx(0.5, abs=0.005)
    assert x[:, 1].mean() == pytest.approx(2, rel=1e-3)


def test_a_multivariate_normal_has_its_covariance():
    cov = [[4, -1], [-1, 1]]
    x = Inputs.of({"v": sg.MultivariateNormal([1, 2], cov)}).sobol(2**14, seed=0)
    np.testing.assert_allclose(np.cov(x.T), cov, atol=0.02)


def test_the_simulator_gets_values_of_the_kind_that_the_user_wrote():
    inputs = Inputs.of(
        {"n": sg.Choice([3, 1]), "metal": sg.Choice(["tin", "zinc"]), "v": sg.Uniform(0, 1, size=2)}
    )
    values = inputs.values(np.array([3.0, 1.0, 0.25, 0.5]))
    assert type(values["n"]) is int
    assert (values["n"], values["metal"], values["v"].tolist()) == (3, "zinc", [0.25, 0.5])


@given(st.floats(-1e6, 1e6), st.floats(1e-3, 1e6))
def test_offset_and_scale_vanish_in_scaling(low, width):
    inputs = Inputs.of({"a": (low, low + width), "b": sg.LogUniform(width, 10 * width)})
    z = inputs.scaling(inputs.quantiles(np.array([[0.0, 0.0], [1, 1]])))
    np.testing.assert_allclose(z, np.sqrt(3) * np.array([[-1, -1], [1, 1]]), rtol=1e-4)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: sg.Normal(1000, -50), "sd must be above 0, and is -50"),
        (lambda: Inputs.of({"a": (2, 1)}), 'input "a": low must be below high'),
        (lambda: Inputs.of({"a": 3.0}), "not a distribution"),
        (lambda: Inputs.of({"a": stats.gamma}), "needs its parameters"),
        (lambda: Inputs.of({"a": stats.gamma(-1)}), "not possible for gamma"),
        (lambda: sg.Choice([1, 1]), "all different"),
        (lambda: sg.Uniform(0, 1, size=10**9), "above the limit"),
        (lambda: Inputs.of({"load": (0, 1), "b": (0, 1)}, {("lod", "b"): 0.5}), '"load"'),
        (
            lambda: Inputs.of(
                dict.fromkeys("abc", (0, 1)), {("a", "b"): 0.9, ("b", "c"): 0.9, ("a", "c"): -0.9}
            ),
            "cannot all hold",
        ),
    ],
)
def test_impossible_inputs_are_refused_with_the_cause(make, words):
    with pytest.raises(sg.InputError, match=words):
        make()


def test_a_choice_is_saved_alike_in_every_process_and_its_labels_stay_apart():
    assert sg.Choice(set("fedcba")).values == tuple("abcdef")
    with pytest.raises(sg.InputError, match="all different"):
        sg.Choice([1, "1"])


@pytest.mark.parametrize("names", [["tablet", "syrup"], ("2D", "3D", "e")])
def test_a_list_of_names_is_a_choice_as_in_a_study_file(names):
    assert Inputs.of({"form": names}).variables["form"] == sg.Choice(list(names))


@pytest.mark.parametrize("ends", [("1", "2"), ("1e-3", "1e3"), ("0,5", "inf"), ("a", 2)])
def test_a_range_in_quotes_is_not_taken_for_names(ends):
    with pytest.raises(sg.InputError, match="low must be a finite number"):
        Inputs.of({"x": ends})
