import numpy as np
import pytest

import surrogate as sg
from benchmarks.problems import relative_error

QUIET = {"executor": "inline", "progress": False, "store": False, "seed": 0, "design": "sobol"}
INPUTS = {"a": (-1, 1), "b": (-1, 1), "c": (-1, 1)}


def growth(a, b, c):
    return np.exp(a + b / 2 + c / 4)


@pytest.mark.parametrize("correlation", [None, {("a", "b"): 0.9}])
def test_the_loss_and_the_error_are_true_and_within_maureys_bound(correlation):
    settings = {"budget": 150, "model": sg.Polynomial(5), "correlation": correlation}
    result = sg.build(growth, INPUTS, **settings, **QUIET)
    x = result.inputs.sobol(4096, 5)
    for terms in (2, 5, 20):
        small = result.compress(terms)
        assert small.terms == len(small.model().exponents) == terms
        assert small.loss == pytest.approx(
            relative_error(small.predict(x), result.predict(x)), rel=0.05
        )
        assert small.error == pytest.approx(relative_error(small.predict(x), growth(*x.T)), rel=0.1)
        assert small.loss < small.bound
        assert f"Maurey's bound is {small.bound:.2g}" in repr(small)
    assert result.compress(1000).loss < 1e-12
    assert len(result.model().coefficients) == 56
    with pytest.raises(sg.InputError, match="terms must be"):
        result.compress(0)


def test_sampling_wins_where_the_largest_terms_nearly_repeat_each_other():
    inputs = dict.fromkeys("abc", sg.Normal(0, 1))
    settings = {"budget": 20, "model": sg.Polynomial(1), "correlation": {("a", "b"): 0.99}}
    small = sg.build(lambda a, b, c: a + b + 0.8 * c, inputs, **settings, **QUIET).compress(3)
    assert small.method == "maurey"
    assert small.loss == pytest.approx(np.sqrt((1 - 0.99**2) / 4.62), rel=0.05)


def test_any_model_and_any_output_can_be_compressed():
    def simulator(a, b, c):
        return {"pair": np.array([a + 0.01 * b, c**2]), "fixed": 3.0}

    result = sg.build(simulator, INPUTS, budget=30, model=sg.GaussianProcess(), **QUIET)
    small = result.compress(2, output="pair")
    np.testing.assert_allclose(small.predict([[0.5, 1, 0.5]]), [[0.5, 0.25]], atol=1e-9)
    assert result.compress(2, output="fixed").predict([[0, 0, 0]]) == 3
