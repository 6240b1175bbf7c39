"""Each usage in ChefBoost's README, and the faults that are not reproduced."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import GOLF, ROOT, python

from chefboost_like import BoostError
from chefboost_like import Chefboost as chef

SUNNY = ["Sunny", "Hot", "High", "Weak"]


@pytest.fixture
def df():
    return pd.read_csv(ROOT / "datasets" / "play.csv")


@pytest.mark.parametrize("algorithm", ["ID3", "C4.5", "CART", "CHAID"])
def test_fit_and_predict(df, algorithm, capsys):
    model = chef.fit(df, config={"algorithm": algorithm}, target_label="Decision")
    assert "Accuracy: 100.0" in capsys.readouterr().out
    assert model["config"]["algorithm"] == algorithm
    assert chef.predict(model, param=SUNNY) == "No"
    for _, row in df.iterrows():
        forms = (row, row.to_numpy(), row.to_dict(), row.tolist()[:-1])
        assert {chef.predict(model, form) for form in forms} == {row["Decision"]}
    assert Path(model["trees"][0].__spec__.origin).samefile("outputs/rules/rules.py")


def test_rule_files_are_restored_and_imported_afresh(df):
    for flip, answer in (({}, "No"), ({"No": "Ok"}, "Ok")):
        chef.fit(df.replace(flip), silent=True)
        for name in ("outputs/rules/rules", "outputs.rules.rules"):
            assert chef.restoreTree(name).findDecision(SUNNY) == answer
        code = f"from outputs.rules import rules; print(rules.findDecision({SUNNY}))"
        assert python(code) == f"{answer}\n"


def test_a_saved_model_survives_later_fits(df):
    df["Temperature"] = [85, 80, 83, 70, 68, 65, 64, 72, 69, 75, 75, 72, 81, 71]
    df["Humidity"] = [85, 90, 78, 96, 80, 70, 65, 95, 70, 80, 70, 90, 75, 80]
    first = chef.fit(df, {"algorithm": "C4.5"}, silent=True)
    chef.save_model(first, "model.pkl")
    Path("outputs/rules/notes.txt").write_text("mine")
    chef.fit(pd.read_csv(GOLF), {"enableGBM": True}, silent=True)
    chef.save_model(first, "late.pkl")
    for model in (first, chef.load_model("model.pkl"), chef.load_model("late.pkl")):
        assert chef.predict(model, ["Sunny", 85, 85, "Weak"]) == "No"
        assert model["trees"][0].findDecision(["Sunny", 85, 70, "Weak"]) == "Yes"
        assert model["config"] == first["config"]
        assert model["evaluation"]["train"]["Labels"].tolist() == ["No", "Yes"]
    assert Path("outputs/rules/notes.txt").read_text() == "mine"


@pytest.mark.parametrize("target", [[0, 1] * 7, np.arange(14.0) ** 2])
def test_numbers_mean_regression(df, target):
    model = chef.fit(df.assign(Decision=target), {"algorithm": "CART"}, silent=True)
    assert model["config"]["algorithm"] == "Regression"
    assert type(chef.predict(model, SUNNY)) is float


def test_regression_measures():
    golf = pd.read_csv(GOLF)
    model = chef.fit(golf, {"algorithm": "Regression"}, validation_df=golf[:5], silent=True)
    y, found = golf["Decision"], model["evaluation"]["train"]
    errors = y - [chef.predict(model, row) for _, row in golf.iterrows()]
    assert list(found) == ["MAE", "MSE", "RMSE", "RAE", "RRSE", "Mean", "MAE / Mean", "RMSE / Mean"]
    assert found["RAE"] == pytest.approx(np.linalg.norm(errors) / np.linalg.norm(y))
    assert found["RRSE"] == pytest.approx(np.linalg.norm(errors) / np.linalg.norm(y - y.mean()))
    assert model["evaluation"]["validation"]["MAE"] == pytest.approx(errors[:5].abs().mean())


def test_class_measures(df, capsys):
    df = df.rename(columns={"Decision": "Play"}).iloc[:, ::-1]
    model = chef.fit(df, {"max_depth": 1}, "Play", silent=True)
    found = chef.evaluate(model, df[2:], target_label="Play", silent=True)
    assert found.pop("Labels").tolist() == ["Yes", "No"]
    assert found == {
        "Accuracy": pytest.approx(100 * 8 / 12),
        "Instances": 12,
        "Confusion matrix": [[7, 2], [2, 1]],
        **dict.fromkeys(["Precision", "Recall", "F1"], 77.7778),
    }
    assert not capsys.readouterr().out


@pytest.mark.parametrize("position", [0, 2])
def test_a_whole_row_has_its_target_where_the_frame_had_it(df, position):
    df.insert(position, "Play", df.pop("Decision"))
    chef.save_model(fitted := chef.fit(df, target_label="Play", silent=True))
    for model in (fitted, chef.load_model()):
        assert [chef.predict(model, row) for row in df.to_numpy()] == df["Play"].tolist()
        assert chef.predict(model, SUNNY) == chef.predict(model, pd.Series(SUNNY)) == "No"


def test_predict_refuses_what_is_not_one_row(df):
    model = chef.fit(df, silent=True)
    for param in (df, df[:1], df.to_numpy()[:4], "Rain"):
        with pytest.raises(BoostError, match="takes one row"):
            chef.predict(model, param)


def test_evaluate_compares_with_the_column_that_is_named(df):
    model = chef.fit(df, silent=True)
    found = chef.evaluate(model, df.assign(Truth="No"), "Truth", silent=True)
    assert found["Accuracy"] == pytest.approx(100 * 5 / 14)
    with pytest.raises(BoostError, match="target_label must name one column"):
        chef.evaluate(model, df, "Truth")


@pytest.mark.parametrize(("no", "yes", "new"), [("No", "Yes", "Maybe"), (0, 1, 7)])
def test_a_label_that_training_never_saw_is_a_mistake(df, no, yes, new):
    known, other = (
        df.assign(Decision=df["Decision"].map({"No": label, "Yes": yes}).astype(object))
        for label in (no, new)
    )
    found = chef.fit(known, validation_df=other, silent=True)["evaluation"]["validation"]
    assert found["Accuracy"] == pytest.approx(100 * 9 / 14)
    assert found["Labels"].tolist() == [new, yes, no]
    assert found["Confusion matrix"] == [[0, 0, 0], [0, 9, 0], [5, 0, 0]]


def test_a_relative_error_needs_targets_that_differ():
    golf = pd.read_csv(GOLF)
    found = chef.evaluate(chef.fit(golf, silent=True), golf[:3].assign(Decision=0.1), silent=True)
    assert found["MAE"] > 0 and np.isnan(found["RRSE"])


def test_every_column_is_used_and_rows_left_out_are_told(capsys):
    model = chef.fit(pd.DataFrame({"id": range(9), "Decision": [*"aaaabbbb", None]}))
    assert [chef.predict(model, [at]) for at in (3, 4)] == ["a", "b"]
    assert "Left out 1 row with no target" in capsys.readouterr().out


def test_faults_advise_only_what_these_calls_can_do(df):
    with pytest.raises(BoostError, match=r"nothing to tell apart\.$"):
        chef.fit(df.assign(Decision="Yes"))
    with pytest.raises(BoostError, match="AdaBoost is for classes"):
        chef.fit(df.assign(Decision=np.arange(14) / 4), {"enableAdaboost": True})
    with pytest.raises(BoostError, match="Give the model a name"):
        chef.save_model(chef.fit(df, silent=True), "")


def test_gradient_boosting(df):
    config = {"enableGBM": True, "epochs": 7, "learning_rate": 1, "max_depth": 5}
    assert chef.predict(chef.fit(df, config), SUNNY) == "No"
    model = chef.fit(pd.read_csv(GOLF), config | {"learning_rate": 0.5})
    parts = [tree.findDecision(SUNNY) for tree in model["trees"]]
    assert len(parts) == 7 and all(parts)
    assert chef.predict(model, SUNNY) == pytest.approx(sum(parts))


def test_random_forest(df):
    config = {"enableRandomForest": True, "num_of_trees": 5}
    model = chef.fit(df, config)
    votes = [tree.findDecision(SUNNY) for tree in model["trees"]]
    assert chef.predict(model, SUNNY) == max(votes, key=votes.count)
    model = chef.fit(pd.read_csv(GOLF), config)
    amounts = [tree.findDecision(SUNNY) for tree in model["trees"]]
    assert chef.predict(model, SUNNY) == pytest.approx(np.mean(amounts))
    origins = [tree.__dict__["__spec__"].origin for tree in model["trees"]]
    assert chef.feature_importance(origins)["importance"].sum() == pytest.approx(1)


def test_adaboost():
    df = pd.DataFrame({"x": range(9), "Decision": [1, 1, 1, -1, -1, -1, -1, 1, 1]})
    model = chef.fit(df, {"enableAdaboost": True, "num_of_weak_classifier": 4})
    assert len(model["trees"]) == len(model["alphas"]) == 4
    assert [chef.predict(model, [x]) for x in df["x"]] == df["Decision"].tolist()


def test_feature_importance(df):
    chef.fit(df, {"algorithm": "C4.5"})
    found = chef.feature_importance("outputs/rules/rules.py")
    assert found["feature"].tolist() == ["Humidity", "Wind", "Outlook", "Temperature"]
    assert found["final_importance"].tolist() == [0.3688, 0.3688, 0.2624, 0]


@pytest.mark.parametrize(
    "more", [{"enableParallelism": True, "num_cores": 2}, {"enableParallelism": False}]
)
def test_parallelism_is_accepted_and_nothing_is_mutated(df, more):
    df["Age"] = [np.nan, *[1.5] * 13]
    config, before, row = {"algorithm": "C4.5", **more}, df.copy(), [*SUNNY, None]
    model = chef.fit(df, config, validation_df=df)
    assert chef.predict(model, row) == "No"
    assert df.equals(before) and row[-1] is None and config == {"algorithm": "C4.5", **more}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"epoch": 3}, "Did you mean 'epochs'"),
        ({"algorithm": "C5"}, "algorithm must be one of"),
        ({"algorithm": "Regression"}, "needs a target of numbers"),
        ({"num_of_trees": 0}, "num_of_trees must be"),
        ({"enableGBM": "no"}, "True or False"),
        ({"enableGBM": True, "enableAdaboost": True}, "Enable one"),
    ],
)
def test_a_wrong_config(df, config, message):
    with pytest.raises(BoostError, match=message):
        chef.fit(df, config)


def test_chefboosts_own_files_are_neither_unpickled_nor_overwritten(df):
    Path("outputs/rules").mkdir(parents=True)
    Path("outputs/rules/model.pkl").write_bytes(pickle.dumps({}))
    Path("outputs/rules/rules.py").write_text("mine = 1")
    with pytest.raises(BoostError, match="pickle"):
        chef.load_model()
    with pytest.raises(BoostError, match=r"rules\.py\. Move or delete"):
        chef.fit(df)
    assert chef.restoreTree("outputs/rules/rules").mine == 1
