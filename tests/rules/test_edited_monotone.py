"""A model claims to be monotone only while its edited rules are."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import boost

from chefboost_like import Model, load, train

GRADES = ["low", "mid", "high"]
CLAIMS = {"x": "up", "z": "down", "grade": "up", "flag": "down"}


def table():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.random(300), "z": random.random(300)})
    frame["grade"] = pd.Categorical(random.choice(GRADES, 300), GRADES, ordered=True)
    frame["flag"] = random.random(300) < 0.5
    frame["shop"] = random.choice(["a", "b"], 300)
    return frame.assign(y=5 * frame["x"] - 5 * frame["z"] + random.normal(size=300))


def write_rules(*bodies, below=""):
    """A folder that claims CLAIMS, and whose files hold only these rules."""
    trained = train(table(), epochs=len(bodies), method="textbook", max_depth=1).ensemble
    flat = tuple(tree.with_values(0.0) for tree in trained.trees)
    history = replace(trained.history, monotone=CLAIMS)
    Model(replace(trained, trees=flat, history=history)).save("rules")
    for number, body in enumerate(bodies):
        path = Path(f"rules/rules{number}.py")
        top, opening, rest = path.read_text("utf-8").partition("Row(obj)\n")
        reader = rest[rest.index("class Row") :]
        path.write_text(f"{top}{opening}    return {body}\n{reader}{below}", "utf-8")


@pytest.mark.parametrize(
    ("bodies", "lost"),
    [
        (['1 if row["x"] <= 0.5 else 2'], []),
        (['2 if row["x"] <= 0.5 else 1'], ["x"]),
        (['2 if row["x"] == 0.5 else 1'], ["x"]),
        (['2 if row["x"] > 0.5 and row["z"] > 0.5 else 1'], ["z"]),
        (['9 if isnan(row["x"]) else 1 if row["x"] < 0.5 else 2'], []),
        (['9 if row["x"] <= 0.5 and row["shop"] not in ("a", "b", None) else 1'], ["x"]),
        # The sides overlap in value, but no one row can step down.
        (
            ['(1 if row["z"] > 0 else 5) if row["x"] <= 0 else (2 if row["z"] > 0 else 6)'],
            [],
        ),
        # Another file makes up for the step down: everywhere, in part, or at another threshold.
        (['2 if row["x"] <= 0.5 else 1', '0 if row["x"] <= 0.5 else 1'], []),
        (
            ['2 if row["x"] <= 0.5 else 1', '1 if row["x"] > 0.5 and row["shop"] == "a" else 0'],
            ["x"],
        ),
        (['2 if row["x"] <= 0.5 else 1', '0 if row["x"] <= 0.6 else 1'], ["x"]),
        (['1 if row["grade"] in {"mid", "high"} else 0'], []),
        (['1 if row["grade"] == "mid" else 0'], ["grade"]),
        (['1 if row["flag"] == "False" else 0'], []),
        (['1 if row["flag"] == "True" else 0'], ["flag"]),
    ],
)
def test_only_the_claims_that_an_edit_can_break_are_dropped(caplog, bodies, lost):
    write_rules(*bodies)
    kept = {name: way for name, way in CLAIMS.items() if name not in lost}
    assert load("rules").history.monotone == kept
    assert [
        name for name, way in CLAIMS.items() if f"--monotone {name}:{way}" in caplog.text
    ] == lost


def test_a_declared_level_can_break_an_order():
    rule = '1 if row["grade"] == "high" else 0'
    write_rules(rule, below='NEW_LEVELS = {"grade": ["top"], "flag": ["maybe"]}')
    assert load("rules").history.monotone == {"x": "up", "z": "down"}


def test_a_dropped_claim_stays_dropped(method):
    table().drop(columns="grade").to_csv("table.csv", index=False)
    claims = {"X": "up", "z": "down"}
    train("table.csv", out="rules", epochs=3, method=method, monotone=claims)
    for path in Path("rules").glob("rules*.py"):
        head, row, reader = path.read_text("utf-8").partition("class Row")
        path.write_text(head.replace("return ", "return 2 * ") + row + reader, "utf-8")
    assert load("rules").history.monotone == claims

    path = Path("rules/rules0.py")
    rule = 'Row(obj)\n    if row["x"] > 0.9:\n        return -99\n'
    path.write_text(path.read_text("utf-8").replace("Row(obj)\n", rule), "utf-8")
    assert "can break --monotone X:up" in boost("predict", "rules", "table.csv").stderr
    load("rules").save("again")
    assert load("again").history.monotone == {"z": "down"}
    assert train("table.csv", init="rules", epochs=1).history.monotone == {"z": "down"}
