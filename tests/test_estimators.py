"""The scikit-learn face."""

import pickle
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import coo_array, csr_matrix
from sklearn import config_context
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import boost, contents, mixed_table, package

from chefboost_like import BoostClassifier, BoostRegressor, train
from chefboost_like.options import Options, Tuning, flag


def split(frame):
    return frame.drop(columns="y"), frame["y"]


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([BoostRegressor(), BoostClassifier()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_each_option_reaches_every_interface():
    shown = boost("--help").stdout
    assert all(flag(option.name) in shown for option in fields(Options))
    shared = {option.name for option in fields(Tuning)} | {"n_jobs", "random_state"}
    assert set(BoostRegressor().get_params()) == shared | {"loss", "quantile", "outliers"}
    assert set(BoostClassifier().get_params()) == shared | {"class_weight"}


def test_fit_writes_nothing_and_equals_the_run_through_files():
    frame = mixed_table()
    fitted = BoostRegressor(epochs=9, random_state=3).fit(*split(frame))
    assert not list(Path().iterdir())
    fitted.save("saved")
    train(frame, epochs=9, seed=3, out="imported")
    assert contents("saved") == contents("imported")


def test_pipelines_searches_and_parallel_folds_take_raw_text():
    x, y = split(mixed_table(classes=2))
    pipeline = make_pipeline(FunctionTransformer(), BoostClassifier(epochs=20))
    search = GridSearchCV(pipeline, {"boostclassifier__max_leaves": [2, 16]}, cv=2).fit(x, y)
    assert search.best_params_ == {"boostclassifier__max_leaves": 16}
    scores = [cross_val_score(pipeline, x, y, cv=2, scoring="roc_auc", n_jobs=n) for n in (1, 2)]
    assert scores[0].tolist() == scores[1].tolist() and scores[0].min() > 0.8


def test_a_pickle_predicts_the_same():
    x, y = split(mixed_table())
    fitted = BoostRegressor(epochs=60).fit(x, y)
    before = fitted.predict(x)
    assert pickle.loads(pickle.dumps(fitted)).predict(x).tolist() == before.tolist()


def test_a_pickle_of_another_release_is_refused(monkeypatch):
    pickled = pickle.dumps(BoostRegressor(epochs=1).fit(*split(mixed_table(20))))
    monkeypatch.setattr("chefboost_like.trained.VERSION", 3)
    with pytest.raises(ValueError, match="pickled by another release"):
        pickle.loads(pickled)


def test_frames_match_by_name_and_arrays_by_position():
    x, y = split(mixed_table())
    fitted = BoostRegressor(epochs=5).fit(x, y.set_axis(y.index[::-1]))
    expected = fitted.predict(x).tolist()
    assert fitted.predict(x.iloc[:, ::-1].assign(extra=1)).tolist() == expected
    unnamed = BoostRegressor(epochs=5).fit(x.to_numpy(), y)
    assert unnamed.predict(x.to_numpy().tolist()).tolist() == expected
    with pytest.warns(UserWarning, match="feature names"):
        assert unnamed.predict(x).tolist() == expected
    with pytest.raises(ValueError, match="no column 'size'"):
        fitted.predict(x.drop(columns="size"))


def test_columns_may_be_named_by_position():
    x = np.random.default_rng(0).integers(5, size=(200, 2))
    fitted = BoostRegressor(epochs=3, categorical=[0], monotone={1: "down"}).fit(x, x.sum(axis=1))
    assert [column.kind for column in fitted.model_.schema.columns] == ["category", "number"]
    assert np.diff(fitted.predict([[1, 0], [1, 4]])) <= 0


@pytest.mark.parametrize("labels", [["10", "9", "2"], [10, 9, 2], [True, False], ["b", "A", "a c"]])
def test_labels_come_back_as_given_with_probabilities_in_their_order(labels):
    x = pd.DataFrame({"y": [f"k{n}" for n in range(len(labels))] * 20})
    fitted = BoostClassifier().fit(x, labels * 20)
    assert fitted.classes_.tolist() == sorted(labels)
    assert fitted.predict(x).tolist() == labels * 20
    assert fitted.classes_[fitted.predict_proba(x).argmax(axis=1)].tolist() == labels * 20
    fitted.save("rules")
    assert package("rules").predict(["k0"]) == labels[0]


def test_fit_takes_weights_validation_rows_and_a_model_to_continue():
    (x, y), held_out = split(mixed_table()), split(mixed_table(seed=1))
    first = BoostRegressor(epochs=3).fit(x, y, np.arange(600) % 3, validation=held_out)
    assert first.model_.history.held_out_on == "the validation rows"
    more = BoostRegressor(epochs=4).fit(x, y, init=first.model_)
    assert more.epochs_ == 7 and more.score(*held_out) > first.score(*held_out)


@pytest.mark.parametrize("mask", [[False, False, True], np.array([False, False, True])])
def test_columns_may_be_named_by_a_mask(mask):
    x = np.random.default_rng(0).integers(5, size=(200, 3))
    fitted = BoostRegressor(epochs=1, categorical=mask).fit(x, x.sum(axis=1))
    assert [c.kind for c in fitted.model_.schema.columns] == ["number", "number", "category"]
    with pytest.raises(ValueError, match="needs 3 values, not 2"):
        BoostRegressor(ignore=mask[:2]).fit(x, x.sum(axis=1))


@pytest.mark.parametrize("sparse", [csr_matrix, coo_array])
def test_a_sparse_matrix_gives_the_model_of_its_dense_form(sparse):
    x = np.random.default_rng(0).poisson(0.5, (200, 3))
    dense = BoostRegressor(epochs=5).fit(x, x.sum(axis=1)).predict(x)
    fitted = BoostRegressor(epochs=5).fit(sparse(x), x.sum(axis=1))
    assert fitted.predict(sparse(x)).tolist() == dense.tolist()


def test_a_pipeline_transforms_the_validation_rows():
    x, y = split(mixed_table()[["size", "floor", "y"]])
    x_val, y_val = split(mixed_table(seed=1)[["size", "floor", "y"]])
    weights = np.arange(600) % 3
    with config_context(enable_metadata_routing=True):
        regressor = BoostRegressor(epochs=9)
        regressor.set_fit_request(X_val=True, y_val=True, sample_weight_val=True)
        pipeline = make_pipeline(StandardScaler(), regressor, transform_input=["X_val"])
        pipeline.fit(x, y, X_val=x_val, y_val=y_val, sample_weight_val=weights)
    error = np.average((pipeline.predict(x_val) - y_val) ** 2, weights=weights) ** 0.5
    assert regressor.model_.history.held_out[-1] == pytest.approx(error, rel=1e-5)
    with pytest.raises(ValueError, match="both X_val and y_val"):
        BoostRegressor().fit(x, y, X_val=x_val)
