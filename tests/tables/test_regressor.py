import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import surrogate as sg

pytestmark = pytest.mark.filterwarnings("ignore::surrogate.errors.ExtrapolationWarning")

X = np.random.default_rng(0).uniform(0, 1, (30, 2))
Y = np.sin(3 * X[:, 0]) + X[:, 1]


# The default model takes a minute over these: `python -m benchmarks.tables estimator` runs that.
@parametrize_with_checks([sg.SurrogateRegressor(model=sg.Polynomial(degree=1))])
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


def test_it_works_in_a_pipeline_under_cross_validation():
    pipeline = make_pipeline(StandardScaler(), sg.SurrogateRegressor())
    assert cross_val_score(pipeline, X, Y, cv=2).min() > 0.99


def test_features_may_have_any_name_and_each_column_of_y_is_an_output():
    frame = pd.DataFrame(X, columns=["seed", "y0"]).assign(constant=1.0)
    y = X @ [[1, 0], [1, 1000]]
    regressor = sg.SurrogateRegressor(model=sg.Polynomial(degree=1)).fit(frame, y)
    mean, std = regressor.predict(frame, return_std=True)
    assert mean == pytest.approx(y) and std.shape == y.shape and std.max() < 1e-3


def test_stated_inputs_give_the_statistics():
    inputs = {"x": sg.Uniform(0.2, 1, size=2)}
    regressor = sg.SurrogateRegressor(sg.Polynomial(degree=1), inputs).fit(X, X.sum(axis=1))
    assert regressor.result_.mean() == pytest.approx(1.2)
