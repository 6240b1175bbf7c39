"""A table that is read in parts gets the schema that it gets in memory."""

import numpy as np
import pandas as pd
import pytest

from chefboost_like.table.infer.encode import labelled_rows
from chefboost_like.table.infer.learn import learn
from chefboost_like.table.infer.parts import TableSummary, learn_from_parts, summarise
from chefboost_like.table.infer.spellings import TargetSample
from chefboost_like.table.options import Roles
from chefboost_like.table.read.source import as_table

ROWS = 120
PART_ROWS = 40  # the first part is also the sample


def ending(usual, *last):
    """A column that the sample misjudges, because its last cells are unlike the rest."""
    return [usual(row) for row in range(ROWS - len(last))] + list(last)


CASES = {
    "late fraction": ({"x": ending(float, 0.5, None, np.inf)}, {}),
    "late thousands mark": ({"x": ending(str, "1,234.5")}, {}),
    "late decimal comma": ({"x": ending(str, "1,5")}, {}),
    "late unit": ({"x": ending(str, "$7", "USD 8")}, {}),
    "late stray text": ({"x": ending(str, "twelve")}, {"numeric": "x"}),
    "no stray text": ({"x": ending(str)}, {"numeric": "x"}),
    "late date order": ({"x": ending(lambda row: "2024-01-05", "25/03/2024 12:30")}, {}),
    "late spelling": ({"x": ending(lambda row: "ab"[row % 2] * 3, "AAA", " ", "c")}, {}),
    "late numbers": ({"x": ending(lambda row: None, 1.5, 2, 2)}, {}),
    "late levels": ({"x": ending(lambda row: None, "1", "2")}, {"categorical": "x"}),
    "late identifier": ({"x": ending(lambda row: "", *(f"k{n}" for n in range(30)))}, {}),
    "identifier": ({"x": ending("k{}".format, "k0"), "id": ending(int)}, {}),
    "no identifier": ({"x": ending(lambda row: f"k{row % 60}"), "id": ending(int, 0)}, {}),
    "late amount": ({"x": ending(int), "y": ending(lambda row: row % 2, 5)}, {}),
    "late classes": ({"x": ending(int), "y": ending(lambda row: str(row % 2), "a", "b")}, {}),
    "one class at first": ({"x": ending(int), "y": ending(lambda row: False, True, None)}, {}),
    "times": ({"start": ending(lambda row: f"{row % 24}:30", "9 pm", "NA")}, {}),
    "late word among times": ({"start": ending(lambda row: f"{row % 24}:30", "TBD")}, {}),
    "late missing time": (
        {"start": ending(lambda row: f"{row % 24}:30", "?!")},
        {"numeric": "start"},
    ),
    "late long duration": ({"x": ending(lambda row: f"{row % 24}:30:00", "26:10:00")}, {}),
    "late durations": ({"x": ending(lambda row: None, "2h 50m", "19h")}, {}),
    "target of durations": ({"x": ending(int), "y": ending(lambda row: f"{row}h 5m")}, {}),
    "timestamps": ({"ts": ending(lambda row: 1_700_000_000 + row)}, {}),
    "late small timestamp": ({"ts": ending(lambda row: 1_700_000_000 + row, 100_000_000)}, {}),
    "late bad digits": ({"date": ending(lambda row: 20240101 + row % 9, 20240199)}, {}),
    "late zone": ({"x": ending(lambda row: f"2024-01-05 12:30+0{min(row // 30, 2)}:00")}, {}),
    "some zones": (
        {"x": ending(lambda row: f"2024-01-0{row % 9 + 1}", "2024-01-05T00:00-05:00")},
        {},
    ),
    "midnights in a zone": ({"x": ending(lambda row: f"2024-01-0{row % 9 + 1}T00:00+01:00")}, {}),
    "codes": ({"store": ending(lambda row: row % 2 * 7 + 3, 5, None)}, {}),
    "codes in order": ({"store": ending(lambda row: row // 10)}, {}),
    "late fraction among codes": ({"store": ending(lambda row: row % 2 * 7 + 3, 0.5)}, {}),
    "no weight": ({"x": ending(int), "w": ending(lambda row: 1, 0)}, {"weight": "w"}),
}


@pytest.mark.parametrize(("columns", "roles"), CASES.values(), ids=CASES)
def test_parts_give_the_schema_of_the_whole(columns, roles):
    table = as_table(pd.DataFrame({"y": np.arange(ROWS) + 0.5} | columns))
    roles = Roles(target="y", **roles)
    parts = [table.where(np.arange(ROWS) // PART_ROWS == part) for part in range(3)]

    def summarise_parts(draft):
        whole = TableSummary()
        for part in parts:
            whole.add(summarise(iter([part]), draft, roles.weight))
        return whole

    def sample(schema):
        rows, target, _ = labelled_rows(table, schema, roles.weight, [])
        return TargetSample.of(rows, target, bool(schema.labels))

    notes = []
    schema = learn_from_parts(parts[0], roles, summarise_parts, lambda s: lambda: sample(s), notes)
    in_memory = learn(table, roles)
    assert schema == in_memory.schema
    assert notes == [note for note in in_memory.notes if not note.startswith("Left out")]
