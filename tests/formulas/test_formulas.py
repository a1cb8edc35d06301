"""Formulas mean what they mean on paper, and anything else is refused with its place."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import surrogate as sg
from surrogate.emulator.joint import JointOutputs, linearised, shapes_of, variables
from surrogate.formulas import Formula, Variable

KNOWN = {
    "a": Variable(),
    "b": Variable(),
    "yield": Variable(),
    "tip load": Variable(),
    "v": Variable((4,)),
    "w": Variable((4,)),
    "grid": Variable((2, 3)),
    "metal": Variable(labels=("steel", "brass")),
}
RNG = np.random.default_rng(0)
VALUES = {name: RNG.normal(size=(*each.shape, 40, 3)) for name, each in KNOWN.items()}
VALUES["metal"] = RNG.integers(2, size=(40, 1)).astype(float)
a, b, v, w, grid, metal = (VALUES[name] for name in ("a", "b", "v", "w", "grid", "metal"))


@pytest.mark.parametrize(
    ("text", "truth"),
    {
        "a - b - 2 * a / 4 / b": a - b - a / 2 / b,
        "-a^2 + 2**-1 + 2^3^2": 512.5 - a**2,
        "yield * `tip load` − 1e-3": VALUES["yield"] * VALUES["tip load"] - 0.001,
        "max(v) + min(a, b, 0)": v.max(0) + np.minimum(np.minimum(a, b), 0),
        "mean(v * a) + sum(grid[:, 1:]) + std(w)": (v * a).mean(0)
        + grid[:, 1:].sum((0, 1))
        + w.std(0),
        "v[-1] + grid[1][2] + grid[0, 1]": v[3] + grid[1, 2] + grid[0, 1],
        "sqrt(abs(a)) * log(exp(b)) * cos(pi)": -np.sqrt(abs(a)) * b,
        "sum(v > 0) - (a > 0)": (v > 0).sum(0) - 1.0 * (a > 0),
        " + ".join(["a"] * 1000): 1000 * a,
    }.items(),
    ids=lambda given: given[:30] if isinstance(given, str) else "",
)
def test_numbers_follow_the_rules_of_arithmetic(text, truth):
    np.testing.assert_allclose(Formula.read(text, KNOWN, "number")(VALUES), truth, atol=1e-9)


@pytest.mark.parametrize(
    ("text", "truth", "parts", "requirements"),
    [
        ("a > 0 or b > 0 and not a < -1", (a > 0) | ((b > 0) & (a >= -1)), 3, 1),
        ("-1 < a <= b < 1", (a > -1) & (a <= b) & (b < 1), 3, 3),
        ("abs(a - b) < 1", abs(a - b) < 1, 2, 2),
        ("-2 * max(abs(v)) / 3 > -1", abs(v).max(0) < 1.5, 2, 2),
        ("all(v < max(w))", v.max(0) < w.max(0), 1, 1),
        ("any(v > w) and 'brass' != metal", (v > w).any(0) & (metal == 0), 2, 2),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_a_condition_splits_into_its_smooth_parts(text, truth, parts, requirements):
    event = Formula.read(text, KNOWN, "condition")
    assert np.array_equal(event(VALUES), truth)
    assert np.array_equal(event.margin(VALUES) > 0, truth)
    assert (len(event.margin.parts), len(event.requirements)) == (parts, requirements)


def test_a_mean_is_of_an_array_or_else_over_the_uncertain_inputs():
    text = "P(max(v) > 1) + mean(mean(w)) + quantile(a, 0.9) < b"
    formula = Formula.read(text, KNOWN, "condition", statistics=True)
    found = [(each.kind, each.of.names, each.level) for each in formula.statistics]
    assert found == [("P", ("v",), None), ("mean", ("w",), None), ("quantile", ("a",), 0.9)]
    assert formula.names == ("b",)
    values = {each.key: np.full((1, 1), 0.25) for each in formula.statistics} | {"b": b}
    np.testing.assert_allclose(formula.requirements[0](values), b - 0.75)


@pytest.mark.parametrize(
    ("text", "words"),
    {
        "a + yeild > 1": 'character 5: there is no input or output "yeild". Did you mean "yield"',
        "tip_load > 1": "`tip load`",
        "tip load > 1": "character 5.*backticks",
        "maxx(v) > 1": 'Did you mean "max"',
        "v > 1": r"shape \(4,\).*any",
        "v[4] > 1": r"character 2.*shape \(4,\)",
        "v[0.5] > 1": "counts values",
        "max(v + grid) > 1": r"character 7.*\(4,\) and \(2, 3\)",
        "a + b": "a condition is needed",
        "a > 1 and b": "character 11: a condition is needed",
        "(a > 1": r'its end: "\)" is missing',
        "a = 1": "==",
        "a > 1 && b > 1": '"and"',
        "a > 1 OR b > 1": 'Write "or"',
        "metal == 'stel'": 'Did you mean "steel"',
        "metal == steel": "in quotes",
        "metal > 1": "has labels",
        "mean(a) > 1": "needs an array",
        "P(a > 1) < 0.1": "single run",
        "__import__('os').getcwd()": "has no meaning",
        "(" * 60 + "a" + ")" * 60: "limit of 50",
        "a" + " * a / a" * 60: "limit of 50",
        "a+" * 6000: "limit of 10,000",
        "(0 < " * 15 + "a" + " < 1)" * 15: "too many terms",
        "": "must be text",
    }.items(),
    ids=lambda text: text[:30],
)
def test_a_fault_is_refused_with_its_place_and_the_way_out(text, words):
    with pytest.raises(sg.InputError, match=words):
        Formula.read(text, KNOWN, "condition")


WORDS = [
    *KNOWN,
    *"+-*/^<>()[],:`'",
    *["==", "<=", "and", "or", "not", "max(", "abs(", "any(", "P(", "mean(", "0", "-1", ".5"],
]
NUMBERS = st.recursive(
    st.sampled_from(["a", "b", "v", "w", "v[1]", "2", "-0.5"]),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(
            [
                "({}+{})",
                "({}-{})",
                "({}*{})",
                "({}/-3)",
                "max({},{})",
                "min({},{})",
                "max({})",
                "min({})",
                "abs({})",
                "-{}",
                "sum({})",
                "exp({}/99)",
            ]
        ),
        inner,
        inner,
    ),
    max_leaves=8,
)
CONDITIONS = st.recursive(
    st.builds("{} {} {}".format, NUMBERS, st.sampled_from(["<", ">=", "!="]), NUMBERS),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(["({} and {})", "({} or {})", "(not {})", "any({})", "all({})"]),
        inner,
        inner,
    ),
    max_leaves=4,
)


@settings(max_examples=400, deadline=None, derandomize=True)
@given(st.text() | st.lists(st.sampled_from(WORDS), max_size=12).map(" ".join), st.booleans())
def test_any_text_is_either_read_or_refused(text, complete):
    try:
        formula = Formula.read(text, KNOWN, "number", complete=complete)
    except sg.InputError:
        return
    assert not complete or formula(VALUES).ndim == 2


@settings(max_examples=200, deadline=None, derandomize=True)
@given(CONDITIONS)
def test_margin_parts_and_requirements_all_agree_with_the_condition(text):
    event = Formula.read(f"all({text})", KNOWN, "condition")
    holds, margin = np.broadcast_arrays(event(VALUES), event.margin(VALUES))
    assert np.array_equal(holds[margin != 0], margin[margin != 0] > 0)
    joined = event.margin.joined([part(VALUES) for part in event.margin.parts])
    np.testing.assert_allclose(joined, margin, atol=1e-9)
    ratios = event.margin.joined([part.as_ratio(VALUES) for part in event.margin.parts])
    assert not np.any((ratios * margin < 0) & (abs(margin) > 1e-9))
    each = [need(VALUES).min(axis=tuple(range(len(need.shape)))) for need in event.requirements]
    np.testing.assert_allclose(np.min(np.broadcast_arrays(*each), axis=0), margin, atol=1e-9)


def test_draws_of_a_series_and_a_number_have_the_stated_means_and_errors():
    def simulator(a, b):
        return {"wave": np.sin(np.linspace(0, 5, 30) * a + b), "top": np.exp(3 * a * b)}

    inputs = {"a": (0.5, 1.5), "b": (0, 1)}
    settings = {"design": "sobol", "model": "gaussian-process", "executor": "inline"}
    result = sg.build(simulator, inputs, budget=14, store=False, **settings)
    runs, x = result.surrogate.region.runs, result.inputs.sobol(16, 5)
    known = variables(result.inputs, shapes_of(runs))
    formula = Formula.read("wave[20] - top / 50 + a", known, "number")
    joint = JointOutputs.of(result.surrogate, runs, formula.names)
    wave, top = result.surrogate.outputs.values()
    value, error = linearised(formula(joint.perturbed(x)))
    np.testing.assert_allclose(value, wave.predict(x)[:, 20] - top.predict(x) / 50 + x[:, 0])
    stated = np.hypot(wave.standard_error(x)[:, 20], top.standard_error(x) / 50)
    np.testing.assert_allclose(error, stated, rtol=1e-6)
    draws = formula(joint.sample_paths(400, np.random.default_rng(0))(x))
    assert np.all(np.abs(draws.mean(axis=1) - value) < error / 4)
    np.testing.assert_allclose(draws.std(axis=1), error, rtol=0.4)
