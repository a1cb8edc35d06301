"""Posteriors that are known in closed form or by quadrature."""

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import surrogate as sg
from surrogate.report.page import write_report

TIMES = np.linspace(0, 4, 21)
PRIOR = {"size": (0.5, 4), "rate": (0.1, 3)}


def decay(size, rate, times=TIMES):
    return size * np.exp(-rate * times)


def noisy(values, sd=0.05):
    return values + sd * np.random.default_rng(1).standard_normal(np.shape(values))


def build(simulator, inputs, goal, **settings):
    defaults = {"executor": "inline", "store": False, "replicates": 1, "progress": False}
    return sg.build(simulator, inputs, goal=goal, **defaults | settings)


def distance(draws, log_density, prior):
    """The largest Kolmogorov distance of two parameters from their marginals by quadrature."""
    grids = [np.linspace(*ends, 601) for ends in prior.values()]
    logs = log_density(grids[0][:, None, None], grids[1][None, :, None])
    mass, worst = np.exp(logs - logs.max()), 0
    for k, (name, grid) in enumerate(zip(prior, grids, strict=True)):
        marginal = mass.sum(axis=1 - k) / mass.sum()
        seen = np.mean(draws[name].values.reshape(-1, 1) <= grid, axis=0)
        worst = max(worst, np.abs(seen - np.cumsum(marginal) + marginal / 2).max())
    return worst


@pytest.fixture(scope="module")
def calibrated():
    def simulator(size, rate):
        return {"y": xr.DataArray(decay(size, rate), {"time": TIMES}), "area": size / rate}

    goal = sg.Calibrate({"y": noisy(decay(2, 0.7))}, noise=0.05)
    return build(simulator, PRIOR, goal, budget=50, tolerance=0.1)


def test_it_stops_within_its_tolerance_of_the_true_posterior(calibrated):
    def log_density(size, rate):
        return -np.sum((decay(size, rate) - noisy(decay(2, 0.7))) ** 2, axis=-1) / 0.005

    answer = calibrated.answer
    assert calibrated.stop_reason == "tolerance" and answer.fits and not answer.needs_runs
    assert dict(answer.samples.sizes) == {"chain": 4, "draw": 1000}
    assert distance(answer.samples, log_density, PRIOR) < 0.05
    misfits = np.sum((calibrated.runs.y.values - noisy(decay(2, 0.7))) ** 2, axis=1)
    assert answer.run == misfits.argmin()
    assert answer.point["rate"] == calibrated.runs.rate[answer.run]


def test_an_output_that_was_not_measured_is_predicted(calibrated):
    answer = calibrated.answer
    areas, found = answer.samples["size"] / answer.samples["rate"], answer.predict("area")
    assert [found.low, found.high] == pytest.approx(np.quantile(areas, [0.05, 0.95]), rel=0.01)
    assert answer.predict("y").shape == TIMES.shape


def test_the_report_has_a_corner_plot_and_the_data(calibrated):
    page = write_report(calibrated).read_text()
    assert (
        page.index("times narrower") < page.index("The posterior<") < page.index("data and the fit")
    )


def test_a_linear_model_has_the_conjugate_posterior_under_a_correlated_prior():
    slopes, data = np.array([[1, 2], [0.5, -1], [2, 0.3]]), np.array([1.0, -0.4, 0.7])
    inputs, goal = dict.fromkeys("ab", stats.norm()), sg.Calibrate(data, noise=[0.3, 0.5, 1])
    settings = {"budget": 9, "correlation": {("a", "b"): 0.6}}
    answer = build(lambda a, b: slopes @ [a, b], inputs, goal, **settings).answer
    weighted = slopes.T / np.array([0.3, 0.5, 1]) ** 2
    covariance = np.linalg.inv(np.linalg.inv([[1, 0.6], [0.6, 1]]) + weighted @ slopes)
    assert answer.draws.mean(axis=0) == pytest.approx(covariance @ weighted @ data, abs=0.03)
    assert np.cov(answer.draws.T) == pytest.approx(covariance, abs=0.015)
    assert answer.narrowing["a"] == pytest.approx(covariance[0, 0] ** -0.5, rel=0.1)


def test_two_modes_get_their_true_shares():
    def simulator(a, b):
        return np.stack(np.broadcast_arrays(a * a + 0.1 * a**3, b + a * a), axis=-1)

    prior, data = {"a": (-2, 2), "b": (0, 3)}, np.array([1.0, 2.5])
    result = build(simulator, prior, sg.Calibrate(data, noise=0.05), budget=60, tolerance=0.1)

    def log_density(a, b):
        return -np.sum((simulator(a[..., 0], b[..., 0]) - data) ** 2, axis=-1) / 0.005

    assert distance(result.answer.samples, log_density, prior) < 0.06
    assert "Separate solutions fit: a is from -1" in str(result.answer)


def test_a_mirror_image_behind_a_hill_is_found_before_the_stop():
    def simulator(x, y):
        return 0.2 / (0.05 + np.hypot(x - np.array([0.05, 0.35, 0.65, 0.95]), y - 0.45) ** 2)

    goal, square = sg.Calibrate(simulator(0.25, 0.7), noise=0.05), dict.fromkeys("xy", (0, 1))
    result = build(simulator, square, goal, budget=80, tolerance=0.1)
    assert result.stop_reason == "tolerance"
    assert np.mean(result.answer.samples["y"] < 0.45) == pytest.approx(0.5, abs=0.1)


def test_a_curved_ridge_is_followed_to_its_ends_and_named():
    prior = {"a": (0.2, 5), "b": (0.2, 5)}
    answer = build(lambda a, b: a * b, prior, sg.Calibrate(2.0, noise=0.02), budget=24).answer
    assert distance(answer.samples, lambda a, b: -((a * b - 2)[..., 0] ** 2) / 0.0008, prior) < 0.06
    assert answer.combinations == {"a * b": ("a", "b")}


def test_an_early_answer_is_wide_and_asks_for_runs():
    goal = sg.Calibrate(noisy(decay(3.6, 0.2), 0.01), noise=0.01)
    answer = build(decay_of, PRIOR, goal, budget=4).answer
    assert answer.parameters["rate"].low < 0.2 < answer.parameters["rate"].high
    assert answer.fits and answer.needs_runs and "needs more runs" in str(answer)


def decay_of(size, rate):
    return decay(size, rate)


def test_noise_that_is_left_out_is_inferred(calibrated):
    data = noisy(decay(2, 0.7), 0.03)
    answer = calibrated.calibrate({"y": data})
    # Under a prior that is flat in its logarithm, the noise integrates to a power of the misfit.
    assert (
        distance(
            answer.samples, lambda *x: -10.5 * np.log(np.sum((decay(*x) - data) ** 2, -1)), PRIOR
        )
        < 0.06
    )
    assert answer.noise["y"] == pytest.approx(np.std(data - decay(2, 0.7)), rel=0.15)
    assert "y_noise" in answer.samples


@pytest.mark.parametrize("noise", ["3%", "relative"])
def test_relative_noise_weighs_small_values_more(calibrated, noise):
    data = decay(2, 0.7) * noisy(np.ones(21), 0.03)
    rate = calibrated.calibrate({"y": data}, noise).parameters["rate"]
    line, covariance = np.polyfit(TIMES, np.log(data), 1, cov=noise == "relative" or "unscaled")
    sd = np.sqrt(covariance[0, 0]) * (1 if noise == "relative" else 0.03)
    assert rate == pytest.approx(-line[0], abs=0.3 * sd)
    assert rate.high - rate.low == pytest.approx(3.29 * sd, rel=0.15)


@pytest.mark.parametrize("noise", [0.01, None])
def test_a_simulator_that_lacks_a_bump_is_called_out_at_the_bump(calibrated, noise):
    data = {"y": noisy(decay(2, 0.7) + 0.25 * np.exp(-(((TIMES - 2.6) / 0.4) ** 2)), 0.01)}
    answer = calibrated.calibrate(data, noise)
    assert not answer.fits and str(answer).startswith("Caution The simulator cannot explain")
    assert "y is too low" in answer.miss and "time is from 2." in answer.miss
    rate = calibrated.calibrate(data, noise, discrepancy=True).parameters["rate"]
    assert rate.low < 0.7 < rate.high


def test_experiments_at_several_settings_pin_what_one_cannot():
    def simulator(gain, offset, load, idle):
        return gain * np.sqrt(load) + offset

    loads = np.linspace(1, 9, 9)
    data = {"load": loads, "y": noisy(simulator(1.3, 0.4, loads, 0))}
    prior = {"gain": (0, 3), "offset": (-1, 1)}
    inputs, goal = prior | {"load": (1, 9), "idle": (0, 1)}, sg.Calibrate(data, 0.05, list(prior))
    result = build(simulator, inputs, goal, budget=30)

    def log_density(gain, offset):
        return -np.sum((simulator(gain, offset, loads, 0) - data["y"]) ** 2, axis=-1) / 0.005

    assert distance(result.answer.samples, log_density, prior) < 0.1
    assert list(result.answer.samples) == list(prior) and set(result.runs["load"].values) <= set(
        loads
    )
    found = result.answer.predict(settings={"load": 2.25})
    assert found.low - 0.03 < 1.3 * 1.5 + 0.4 < found.high + 0.03
    assert result.answer.predict().shape == (9,)


def test_an_input_outside_over_widens_the_others():
    inputs, goal = dict.fromkeys("ab", stats.norm()), sg.Calibrate(1.0, noise=0.1, over="a")
    samples = build(lambda a, b: a + b, inputs, goal, budget=10).answer.samples
    assert list(samples) == ["a"]
    assert samples["a"].std() == pytest.approx(np.sqrt(1 - 1 / 2.01), rel=0.08)


def test_a_label_is_calibrated_like_a_number():
    def simulator(law, rate):
        return {"fast": decay(2, 2 * rate), "flat": 0 * TIMES + rate, "slow": decay(1, rate)}[law]

    inputs = {"law": ["fast", "flat", "slow"], "rate": (0.1, 2)}
    answer = build(simulator, inputs, sg.Calibrate(noisy(decay(1, 0.6)), 0.05), budget=20).answer
    assert np.mean(answer.samples["law"] == "slow") > 0.99
    assert answer.parameters["rate"] == pytest.approx(0.6, abs=0.08)


def test_runs_that_fail_beside_the_posterior_do_not_stop_it():
    def simulator(size, rate):
        assert rate > 0.6 and size < 2.5
        return decay(size, rate)

    result = build(simulator, PRIOR, sg.Calibrate(noisy(decay(2, 0.7)), 0.05), budget=24)
    assert (result.runs.status == "failed").sum() > 1
    assert result.answer.parameters["rate"] == pytest.approx(0.7, abs=0.04)
