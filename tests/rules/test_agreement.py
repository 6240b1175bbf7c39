"""The rule files, the rule package and the model give the same numbers."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import GOLF, boost, contents, files_total, mixed_table, package, rule_functions

from chefboost_like import load, train
from chefboost_like.errors import RuleError
from chefboost_like.model.walker import Walker
from chefboost_like.rules.probes import probes

TEXT = st.text(st.characters(codec="utf-8"), max_size=6)
NUMBER = st.floats(-1e12, 1e12) | st.integers(-3, 3).map(float) | st.just(np.nan)


@st.composite
def tables(draw):
    """A training frame, and rows to score that add unseen levels and each value's neighbours."""
    random = np.random.default_rng(draw(st.integers(0, 999)))
    rows, known, new = draw(st.integers(2, 120)), {}, {}
    texts = []
    for number, name in enumerate(draw(st.lists(TEXT, min_size=1, max_size=4))):
        name = f"{number}{name}"
        if draw(st.booleans()):
            values = np.array(draw(st.lists(TEXT | st.none(), min_size=1, max_size=12)), object)
            known[name] = random.choice(values, rows)
            new[name] = random.choice(np.append(known[name], ["never seen", None]), 40)
            texts.append(name)
        else:
            values = np.array(draw(st.lists(NUMBER, min_size=1, max_size=30)))
            known[name] = random.choice(values, rows)
            near = [
                values,
                np.nextafter(values, np.inf),
                (values + np.roll(values, 1)) / 2,
                [np.nan],
            ]
            new[name] = random.choice(np.concatenate(near), 40)
    frame = pd.DataFrame(known).assign(
        y=random.normal(size=rows) * 10.0 ** draw(st.integers(-9, 9))
    )
    return frame, pd.DataFrame(new), texts


@pytest.mark.parametrize("method", ["textbook", "tuned", "tables"])
@settings(max_examples=30)
@given(tables())
def test_files_and_model_agree_on_random_tables(method, table):
    frame, new, texts = table
    epochs = None if method == "tables" else 4
    model = train(frame, method=method, epochs=epochs, categorical=texts, out="rules")
    rows = pd.concat([frame.drop(columns="y"), new])
    expected = model.predict(rows).tolist()
    functions, records = rule_functions("rules"), rows.to_dict("records")
    assert [files_total(functions, row) for row in records] == expected
    assert [files_total(functions, list(row.values())) for row in records] == expected
    assert list(map(package("rules").predict, records)) == expected
    assert load("rules").predict(rows).tolist() == expected


@pytest.mark.parametrize(
    ("classes", "options"), [(0, {}), (0, {"loss": "poisson"}), (2, {}), (3, {})]
)
def test_the_run_through_files_equals_the_run_in_memory(method, classes, options):
    frame = mixed_table(classes=classes)
    if options:
        frame["y"] = frame["y"].abs()
    model = train(frame, method=method, epochs=6, **options)
    train(frame, method=method, epochs=6, out="imported", **options)
    model.save("saved")
    load("saved").save("again")
    assert contents("imported") == contents("saved") == contents("again")

    rules, rows = package("saved"), frame.to_dict("records")
    if classes:
        assert list(map(rules.predict, rows)) == model.predict(frame).tolist()
        chances = [list(rules.predict_proba(row).values()) for row in rows]
        np.testing.assert_allclose(chances, model.predict_proba(frame), rtol=1e-12)
    else:
        np.testing.assert_allclose(list(map(rules.predict, rows)), model.predict(frame), rtol=1e-12)


def test_the_values_subtracted_are_the_ones_that_the_file_returns(alter_template, method):
    honest = train(GOLF, method=method, epochs=2).predict(GOLF)
    alter_template("return {{ value|literal }}", "return {{ value|literal }} * (1 + 5e-10)")
    boost(GOLF, "--trace", "--out", "rules", "--method", method, "--epochs", 2)
    golf = pd.read_csv(GOLF)
    returned = np.array([rule_functions("rules")[0](row) for _, row in golf.iterrows()])
    relabelled = pd.read_csv("rules/data1.csv")["Decision"]
    assert relabelled.tolist() == (golf["Decision"] - returned).tolist()
    assert load("rules").predict(GOLF).tolist() != honest.tolist()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("return {{ value|literal }}", "return {{ value|literal }} + 1", "disagrees with its tree"),
        (" == {{", " != {{", "disagrees with its tree"),
        ("return {{", "yield from {{", "does not run"),
    ],
)
def test_a_file_that_disagrees_with_its_tree_stops_the_run(
    alter_template, method, old, new, message
):
    boost(GOLF, "--out", "rules")
    before = contents("rules")
    alter_template(old, new)
    refusal = boost(GOLF, "--out", "rules", "--method", method, "--epochs", 9, fails=True)
    assert message in refusal.stderr
    assert contents("rules") == before


RETURN = "return {{ value|literal }}"
THRESHOLD = "{{ relation }} {{ threshold|short|literal }}:"


@pytest.mark.parametrize(
    "settings",
    [
        {"method": "textbook"},
        {"algorithm": "regression"},
        {"ensemble": "forest", "algorithm": "regression"},
    ],
)
def test_a_wrong_return_that_no_training_row_reaches_stops_the_run(alter_template, settings):
    alter_template(RETURN, "return {{ value|literal if rows else 999 }}")
    with pytest.raises(RuleError, match="the file returns 999"):
        train(GOLF, out="rules", **settings)


@pytest.mark.parametrize(
    "settings", [{"method": "tuned", "epochs": 5}, {"method": "tuned", "max_rules": 30}, None]
)
@pytest.mark.parametrize(
    ("old", "new"),
    [
        (THRESHOLD, "{{ relation|replace('<=', '<') }} {{ threshold|short|literal }}:"),
        (THRESHOLD, "{{ relation }} {{ threshold|short|literal }} + 1e-9:"),
        ("{{ test.date|literal }}):", "{{ test.date|literal }}) + 1:"),
        (THRESHOLD, THRESHOLD[:-1] + " or isnan({{ cell }}):"),
        (" in {{ set_names[node] }}:", " in {None, *{{ set_names[node] }}}:"),
        (" in {{ set_names[node] }}:", " in {{ set_names[node] }} or 'seen' in str({{ cell }}):"),
        ("step.test.levels|literals", "step.test.levels[:-1]|literals"),
    ],
)
def test_a_test_that_is_slightly_wrong_stops_a_run_or_a_save(alter_template, settings, old, new):
    frame = mixed_table(1500).dropna()
    model = None if settings else train(frame, method="tuned", epochs=5)
    alter_template(old, new)
    with pytest.raises(RuleError, match="disagrees with its tree"):
        model.save("rules") if model else train(frame, out="rules", **settings)


def test_made_up_rows_reach_every_leaf_and_are_routed_as_the_model_routes_them(method):
    model = train(mixed_table(), method=method, epochs=3).ensemble
    columns = model.schema.columns
    for tree in model.trees:
        leaves, rows = zip(*((leaf, dict(row)) for leaf, row in probes(tree, columns)), strict=True)
        assert set(leaves) == set(tree.leaves.tolist())
        features = {}
        for index in tree.columns:
            column = columns[index]
            read = column.code_of if column.kind == "category" else float
            features[index] = np.array([read(row[column.name]) for row in rows])
        assert Walker([tree]).leaves(features, np.arange(len(rows)))[0].tolist() == list(leaves)
