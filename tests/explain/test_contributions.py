"""SHAP values against their definition, in plain Python, compiled, and in the rule package."""

import math
import pickle
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import GOLF, boost, csv_file, mixed_table, package, python
from table_models import people, table_model

import chefboost_like
from chefboost_like import BoostClassifier, BoostRegressor, Model
from chefboost_like.explain import contributions
from chefboost_like.explain.explainer import Explainer
from chefboost_like.model.ensemble import Ensemble, History
from chefboost_like.model.tree import ABOVE, AT_MOST, IS_MISSING, LEAF, ONE_OF, Slope, TreeBuilder
from chefboost_like.table.schema import Column, Schema

COLUMNS = (
    Column("a", "category", ("p", "q", "r")),
    Column("b", "category", ("p", "q", "r")),
    *(Column(name, "number") for name in "cde"),
)


def ensemble(trees, columns=COLUMNS):
    history = History("tuned", "squared", 1.0, "RMSE")
    return Ensemble(Schema(columns, Column("y", "number")), "identity", tuple(trees), history)


def random_tree(random):
    """Columns repeat along paths, tests contradict each other, and some nodes have no rows."""
    builder = TreeBuilder()

    def sloped(rows):
        column = int(random.integers(2, 5))
        inside = int(random.integers(rows + 1))
        builder.split(ABOVE, column, threshold=0.5, rows=rows)
        builder.split(AT_MOST, column, threshold=2.5, rows=inside)
        builder.leaf(random.normal(), inside // 2, Slope(column, 0.5, random.normal(), 2.0, 1.25))
        builder.leaf(random.normal(), inside - inside // 2)
        builder.leaf(random.normal(), rows - inside)

    def grow(rows, depth):
        if depth == 7 or random.random() < 0.2:
            sloped(rows) if random.random() < 0.4 else builder.leaf(random.normal(), rows)
            return
        if (column := int(random.integers(5))) < 2:
            members = random.choice(4, random.integers(1, 4), replace=False).tolist()
            builder.split(ONE_OF, column, members=members, rows=rows)
        else:
            test = random.choice([AT_MOST, ABOVE, IS_MISSING])
            builder.split(test, column, threshold=float(random.integers(3)), rows=rows)
        yes = int(random.integers(rows + 1))
        grow(yes, depth + 1)
        grow(rows - yes, depth + 1)

    grow(60, 0)
    return builder.build()


def random_case(seed):
    random = np.random.default_rng(seed)
    features = [random.integers(-1, 4, 3) for _ in "ab"]
    features += [random.choice([0, 1, 1.5, 2, 3, np.nan], 3) for _ in "cde"]
    return ensemble([random_tree(random) for _ in range(2)]), features


def expectation(tree, known, at=0):
    test, column, yes, no, _, _, threshold, value, *_ = tree.nodes[at].tolist()
    if test == LEAF:
        slope = tree.slopes.get(at)
        return value + slope.at(known.get(slope.column, slope.mean)) if slope else value
    if column in known:
        x = known[column]
        outcomes = {AT_MOST: x <= threshold, ABOVE: x > threshold, IS_MISSING: x != x}
        return expectation(tree, known, yes if outcomes.get(test, x in tree.members_of(at)) else no)
    rows = tree.nodes["rows"]
    share = rows[yes] / rows[at] if rows[at] else 0.5
    return share * expectation(tree, known, yes) + (1 - share) * expectation(tree, known, no)


def brute_force(trees, cells):
    n = len(cells)
    sets = [frozenset(some) for size in range(n + 1) for some in combinations(range(n), size)]
    worth = {s: sum(expectation(tree, {i: cells[i] for i in s}) for tree in trees) for s in sets}
    return [
        sum((worth[s | {i}] - worth[s]) / n / math.comb(n - 1, len(s)) for s in sets if i not in s)
        for i in range(n)
    ]


@pytest.fixture(params=[0, math.inf], ids=["compiled", "interpreted"])
def either_way(request, monkeypatch):
    for name in ("_WORTH_ARRAYS", "_WORTH_NUMBA", "_WORTH_THREADS"):
        monkeypatch.setattr(contributions, name, request.param)


@settings(max_examples=25)
@given(st.integers(0, 2**32))
def test_contributions_are_shapley_values(either_way, seed):
    model, features = random_case(seed)
    contribute = Explainer(model).contributions
    found = contribute(features, 3)[:, 0]
    expected = [brute_force(model.trees, cells) for cells in zip(*features, strict=True)]
    np.testing.assert_allclose(found, expected, atol=1e-12)
    np.testing.assert_allclose(found.sum(axis=1) + contribute.base, model.scores(features, 3)[0])


@settings(max_examples=25)
@given(st.integers(0, 2**32))
def test_effects_and_fired_rules_agree_with_the_trees(seed):
    model, features = random_case(seed)
    explainer = Explainer(model)
    base = explainer.contributions.base[0]
    for index, cells in enumerate(features):
        effect = explainer.effect(index)
        for cell in cells:
            expected = sum(expectation(tree, {index: cell}) for tree in model.trees) - base
            if index < 2 or np.isnan(cell):
                found = effect.values[0, cell + 1 if index < 2 else 0]
            else:
                found = effect.at(np.array([cell])).item()
            assert found == pytest.approx(expected, abs=1e-12)
    fired = sum(rule.effect for rule in explainer.fired(features, 0, 0))
    assert base + fired == pytest.approx(model.scores(features, 3)[0, 0])


def test_a_path_through_64_columns_keeps_its_digits(either_way):
    builder = TreeBuilder()
    for column in range(64):
        builder.split(AT_MOST, column, rows=2 ** (62 - column // 2) - column)
    for step in range(65):
        builder.leaf(float(step == 0), 2**31)
    model = ensemble([builder.build()], tuple(Column(f"x{n}", "number") for n in range(64)))
    rows = pd.DataFrame([[0] * 64, [0] * 63 + [1]]).add_prefix("x")
    np.testing.assert_allclose(Model(model).contributions(rows).sum(axis=1), [1, 0], atol=1e-13)


def test_a_chain_of_thousands_of_levels(either_way):
    builder, levels = TreeBuilder(), tuple(f"v{n}" for n in range(3000))
    for n in range(3000):
        builder.split(ONE_OF, 0, members=[n + 1], rows=3000 - n)
        builder.leaf(float(n), 1)
    builder.leaf(-1.0)
    model = Model(ensemble([builder.build()], (Column("a", "category", levels),)))
    found = model.contributions([{"a": "v2999"}, {"a": "new"}])
    np.testing.assert_allclose(found, [[1499.5, 1499.5], [-1500.5, 1499.5]])
    assert model.strongest_rules(1)["when"][0] in ("a is v0", "a is v2999")


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_model_and_package_agree_and_sum_to_the_score(method, classes):
    frame = mixed_table(200, levels=6, classes=classes).assign(same=1)
    options = {"method": method, "epochs": 3, "max_depth": 4, "ignore": ["same"]}
    model = chefboost_like.train(frame, "y", out="rules", **options)
    rows = frame.iloc[20:50].assign(shop=["new", None, *frame["shop"][22:50]])
    found, scores, rules = model.contributions(rows), model.scores(rows), package("rules")
    assert found.index.equals(rows.index)
    for output, label in enumerate(model.labels if classes > 2 else [None]):
        part = found[label] if label else found
        assert list(part) == [*frame.drop(columns="y"), "(base)"]
        np.testing.assert_allclose(part.sum(axis=1), scores[:, output], atol=1e-12)
        for index, row in rows.to_dict("index").items():
            reasons = dict(rules.reasons(row, label) if label else rules.reasons(row))
            assert reasons == pytest.approx(dict(part.loc[index].drop(["same", "(base)"])))
            assert list(reasons.values()) == sorted(reasons.values(), key=abs, reverse=True)
    if classes == 2:
        assert rules.reasons(row, "class 0") == [(name, -x) for name, x in rules.reasons(row)]
    if classes == 3:
        assert rules.reasons(row) == rules.reasons(row, rules.predict(row))
    assert model.contributions(rows[:0]).shape == (0, found.shape[1])


@pytest.mark.parametrize("classes", [0, 3])
def test_tables_have_the_same_reasons_in_the_package(either_way, classes):
    model = table_model(classes)
    rows = people(12, seed=1)
    model.save("rules")
    reasons = package("rules").reasons
    found = model.contributions(rows)
    found = found[model.labels[-1]] if classes else found
    np.testing.assert_allclose(found.sum(axis=1), model.scores(rows)[:, -1], atol=1e-12)
    for index, row in rows.to_dict("index").items():
        expected = dict(found.loc[index].drop("(base)"))
        assert dict(reasons(row, *model.labels[-1:])) == pytest.approx(expected)


def test_a_column_that_does_not_matter_gives_zero(method):
    table = csv_file("pet,hat,y / cat,on,2 / cat,off,2 / dog,on,8 / dog,off,8", 20)
    model, dog = (
        chefboost_like.train(table, method=method, out="rules"),
        {"pet": "dog", "hat": "on"},
    )
    (found,) = model.contributions([dog]).to_dict("records")
    assert found == pytest.approx({"pet": 3, "hat": 0, "(base)": 5}, abs=0.05)
    assert sum(found.values()) == pytest.approx(model.predict([dog])[0])
    assert found["hat"] == dict(package("rules").reasons(dog))["hat"] == 0
    assert model.feature_importances_.to_dict() == {"pet": 1, "hat": 0}


def test_reasons_need_only_the_standard_library_and_load_on_first_use():
    boost(GOLF, "--out", "golf", "-q")
    code = """import sys; sys.path.insert(0, '.'); import golf
assert 'hashlib' not in sys.modules
print(golf.reasons(['Overcast', 'Hot', 'High', 'Weak'])[0][0])"""
    assert python(code, "-I", "-S") == "Outlook\n"


def test_reasons_never_describe_other_rules_than_predict_runs():
    boost(GOLF, "--out", "golf", "-q")
    row, path = ["Overcast", "Hot", "High", "Weak"], Path("golf/rules0.py")
    before, running = package("golf").reasons(row), package("golf")
    path.write_text(path.read_text().replace("46.25", "60.25"))
    assert package("golf").reasons(row)[0][1] == pytest.approx(before[0][1] + 14 * 10 / 14)
    assert running.reasons(row) == before


def test_estimators():
    frame = mixed_table(200, levels=5).rename(columns={"size": " size ", "floor": "(base)"})
    x, y = frame.drop(columns="y"), frame["y"]
    fitted = BoostRegressor(epochs=5).fit(x, y, sample_weight=np.ones(200))
    np.testing.assert_allclose(fitted.contributions(x).sum(axis=1), fitted.predict(x))
    assert fitted.contributions(x).columns.is_unique
    assert fitted.feature_importances_.shape == (5,)
    assert fitted.feature_importances_.sum() == pytest.approx(1)
    assert fitted.n_rules_ == sum(len(tree.leaves) for tree in fitted.model_.ensemble.trees)
    assert "explainer" not in vars(pickle.loads(pickle.dumps(fitted)).model_)
    assert not hasattr(BoostRegressor(), "feature_importances_")
    plain = BoostRegressor(epochs=5).fit(np.c_[np.ones(200), y], y)
    assert plain.feature_importances_.tolist() == [0, 1]


@pytest.mark.parametrize("labels", [("10", "9"), ("a", "B"), ("10", "9", "8")])
def test_a_classifier_explains_in_the_order_of_its_classes(labels):
    x = pd.DataFrame({"k": [f"is {label}" for label in labels] * 20})
    fitted = BoostClassifier(epochs=3).fit(x, list(labels) * 20)
    found, logs = fitted.contributions(x), np.log(fitted.predict_proba(x))
    first, second = fitted.classes_[:2]
    odds = found if len(labels) == 2 else found[second] - found[first]
    np.testing.assert_allclose(odds.sum(axis=1), logs[:, 1] - logs[:, 0], atol=1e-12)
