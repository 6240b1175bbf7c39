"""Numbers are read to the last bit, and infinity, percents and zeros as the model reads them."""

import math
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from handmade import model_of, staircase

from chefboost_like import train
from chefboost_like.codegen.verify import engines
from chefboost_like.codegen.verify.engines import Failure, InputRows
from chefboost_like.model.tree import ABOVE, AT_MOST, IS_MISSING
from chefboost_like.table.schema import Column

ONLY_C = pytest.mark.parametrize("engine", ["c"], indirect=True)


def with_edges(edges, **fields):
    tests = [(IS_MISSING, 0, 0), *((AT_MOST, 0, edge) for edge in edges)]
    return model_of([Column("x", "number", **fields)], [staircase(tests, np.random.default_rng(0))])


def hard_texts():
    """Texts just to either side of halfway between two doubles, and a model that parts those."""
    random = np.random.default_rng(0)
    edges = np.sort(random.normal(size=150) * 10.0 ** random.integers(-40, 40, 150)).tolist()
    texts = []
    for edge in edges:
        halfway = (Decimal(edge) + Decimal(math.nextafter(edge, math.inf))) / 2
        near = [f"{halfway:.{decimals}e}" for decimals in (16, 17, 18, 20)]
        texts += [repr(edge), f"{edge:.18e}", *(text for text in near if Decimal(text) != halfway)]
    edges = sorted([*edges, 0.002877, 2.0**53, 1e23, 1000.0])
    texts += ["2.877e-3", "0.0028770000000000", "9007199254740993", "9007199254740993.0", "1E23"]
    return with_edges(edges), [*texts, "+.1e+4", "1000.e0", "0e999", "-1e-300", "1e305"]


def test_long_numeric_text(agrees):
    model, texts = hard_texts()
    agrees(model, pd.DataFrame({"x": texts}))


def test_long_numeric_text_in_an_older_sqlite(older_sqlite_agrees):
    older_sqlite_agrees(*hard_texts())


@pytest.mark.parametrize("fields", [{}, {"lenient": True}, {"lenient": True, "finite": True}])
@pytest.mark.parametrize(
    "cells", [[-math.inf, math.inf, 0.5, math.nan], ["inf", "-Inf", "+INFINITY", "-∞", "0.5", "NA"]]
)
def test_infinity(agrees, cells, fields):
    agrees(with_edges([-1, 0, 1], **fields), pd.DataFrame({"x": cells}))


def test_a_model_trained_on_infinity(agrees):
    frame = pd.DataFrame({"x": [-math.inf, 1, 2, math.inf] * 9, "y": [1.5, 20, 300, 4000] * 9})
    rows = pd.DataFrame({"x": [*frame["x"], 1e308, -1e308]})
    agrees(train(frame, epochs=2, method="textbook"), rows)
    agrees(with_edges([-math.inf, sys.float_info.max, math.inf]), rows)


def test_a_percent_without_its_sign_is_refused(agrees, engine, server):
    model = with_edges([0.5, 1], unit="%", largest=1.5)
    agrees(model, pd.DataFrame({"x": [0.45, 7.5, -7.5, math.inf, math.nan]}))
    batch = InputRows(model.schema.columns, [[45.0]], 1, ())
    if engine == "c":
        assert math.isnan(engines.run_c(model.export("c"), batch)[0][0])
    elif engine in ("python", "javascript"):
        assert "percents" in getattr(engines, f"run_{engine}")(model.export(engine), batch)[0]
    else:
        code = model.export("sql", dialect=engine, table=engines.TABLE, keep=engines.ROW)
        with pytest.raises(Failure, match="beyond the trained percents"):
            getattr(engines, f"run_{engine}")(code, batch, *filter(None, [server]))


def test_a_tie_between_classes_falls_as_in_the_model(agrees):
    """Added in turn, the small leaves are all lost. Added in brackets, they would win."""
    stump = staircase([(ABOVE, 0, 0)], np.random.default_rng(0))
    trees = [stump.with_values(np.full(3, value)) for value in (1.0, *[1e-17] * 200, -1.0)]
    model = model_of([Column("x", "number")], trees, "logistic", ["no", "yes"])
    agrees(model, pd.DataFrame({"x": [1.0]}))


@ONLY_C
def test_an_empty_c_row_is_all_missing_and_a_zero_is_a_zero(engine):
    model = with_edges([-1, 1])
    model.export("c", "model.c")
    Path("use.c").write_text("""
        #include "model.c"
        int main(void) {
            model_row rows[] = {{.x = 5}, {.x = 0}, model_empty_row()};
            for (int n = 0; n < 3; n++) printf("%.17g ", model_predict(rows + n));
        }
    """)
    subprocess.run(["cc", *engines.C_FLAGS, "-pedantic", "use.c", "-lm"], check=True)
    printed = list(map(float, subprocess.check_output("./a.out").split()))
    assert printed == model.predict([[5], [0], [None]]).tolist()
