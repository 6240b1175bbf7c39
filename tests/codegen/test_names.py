"""Names in an export point at the column, level or label that a reader would take them for."""

import re
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from support import mixed_table

from chefboost_like import train
from chefboost_like.codegen.export import LANGUAGES
from chefboost_like.codegen.languages import c


def test_a_c_name_goes_to_the_text_that_spells_it():
    fields = c.field_names(["a b", "a_b", "int", "column_int"])
    assert fields == ["a_b_1", "a_b", "column_int_3", "column_int"]
    constants = c.constants("x", ["-1", "1", "東京", "New York"])
    assert constants == ["x__1_1 /* -1 */", "x__1", "x__level3 /* 東京 */", "x__New_York"]


@pytest.mark.parametrize("engine", ["c"], indirect=True)
def test_c_lists_the_columns_that_it_reads(engine):
    frame = pd.DataFrame({"same": 1, "mass, kg": [1, 2] * 5, "y": [1.5, 9] * 5})
    train(frame, epochs=1).export("c", "model.c")
    Path("use.c").write_text(
        '#include "model.c"\n'
        "int main(void) { for (int n = 0; model_columns[n]; n++) puts(model_columns[n]); }"
    )
    subprocess.run(["cc", "-std=c99", "-pedantic", "-Werror", "use.c", "-lm"], check=True)
    assert subprocess.check_output("./a.out", text=True) == "mass, kg\n"


def test_each_tree_names_its_label():
    model = train(mixed_table(60, levels=3, classes=3), method="textbook", epochs=2)
    for language in LANGUAGES:
        labels = re.findall(r"Points for class (\d)", model.export(language))
        assert "".join(labels) == ("001122" if language == "sql" else "012012")
