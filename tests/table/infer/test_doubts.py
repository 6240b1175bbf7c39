"""Cells that could mean two things: centuries, decimal points and spellings."""

import numpy as np
import pandas as pd
import pytest

from chefboost_like.errors import TableError


@pytest.mark.parametrize(
    ("years", "noted"),
    [
        ([*range(2022, 2026)] * 50 + [1970], ""),
        ([*range(2028, 2057)], ""),
        ([*range(2028, 2057), 1970], ""),
        ([*range(1970, 1976)] * 9 + [2024], ""),
        ([*range(1956, 2000)], "1956 to 1999"),
        ([*range(1969, 2000)] * 9 + [1968], "1968 to 1999"),
        ([*range(2028, 2073)], "2028 to 2072"),
        ([*range(1925, 2006)], "1925 to 2005"),
        ([1960, 1965] + [1975] * 3, "1960 to 1975"),
        ([2060, 2065, 2075], "2060 to 2075"),
    ],
)
def test_years_leave_the_usual_century_only_to_mend_a_tear(tables, years, noted):
    found = tables.learn("d,y\n" + "".join(f"6/15/{year % 100:02},{year}\n" for year in years))
    assert pd.to_datetime(found.features[0], unit="s").year.tolist() == years
    assert len(found.notes) == bool(noted)
    assert all(f"years in column 'd' as {noted}." in note for note in found.notes)


@pytest.mark.parametrize(("full", "year"), [(1940, 1945), (2023, 1970), (2060, 2075)])
def test_full_years_decide_the_century_of_those_near_them(tables, full, year):
    seconds = tables.column([f"6/15/{full}", f"6/15/{year % 100}"])[1]
    assert pd.to_datetime(seconds, unit="s").year.tolist() == [full, year]


@pytest.mark.parametrize(
    "cells",
    [
        ["1.250", "2.500", "800.000"],
        ["1.125", "2.375", "3"],
        ["1.125", "12.375", "15", "0"],
        ["100.125", "250.375", "300"],
        [f"{n / 4:.3f}" for n in range(4, 3000)],
    ],
)
def test_a_point_is_a_decimal_point_among_commas_and_in_a_frame(tables, cells):
    values = list(map(float, cells))
    assert tables.column(cells)[1] == values
    assert tables.read(pd.DataFrame({"x": cells, "y": values}))["x"] == values


@pytest.mark.parametrize(
    ("cells", "other"),
    [
        (["800", "950", "1.200", "12.500"], "01.2024"),
        (["800", "950", "1.200", "12.500"], "3.1"),
        ([f"{n:,}".replace(",", ".") for n in range(500, 9000, 7)], "3.1"),
        (["€1.234", "€12.567"], "11.2024"),
        (["€1.234", "€12.567"], "09.30"),
    ],
)
@pytest.mark.parametrize("separator", "\t;")
def test_a_month_or_version_does_not_settle_the_decimal_mark(tables, cells, other, separator):
    rows = [["x", "other", "y"], *([cell, other, "2"] for cell in cells)]
    with pytest.raises(TableError, match=r"column 'x'.*--decimal"):
        tables.learn("".join(separator.join(row) + "\n" for row in rows))


@pytest.mark.parametrize(
    ("pair", "rare_rows", "levels"),
    [
        (("Mb", "MB"), 100, 2),
        (("Mb", "MB"), 15, 2),
        (("5 mg", "5 Mg"), 100, 2),
        (("Mbps", "MBps"), 100, 2),
        (("Mb", "MB"), 2, 1),
        (("Mb", "Mb."), 100, 1),
        (("No", "NO"), 100, 1),
        (("New York", "New york"), 100, 1),
    ],
)
def test_common_symbols_stay_apart_whatever_their_targets(tables, pair, rare_rows, levels):
    cells = [pair[0]] * 200 + [pair[1]] * rare_rows
    frame = pd.DataFrame({"x": cells, "y": np.arange(len(cells)) % 7})
    assert len(tables.learn(frame).schema.columns[0].levels) == levels


def test_three_decimals_among_tabs_are_decimals(tables):
    values = [n / 8 for n in range(9, 6000, 2)]
    assert tables.column(values, separator="\t")[1] == values


@pytest.mark.parametrize("names", ["ab", "ba"])
@pytest.mark.parametrize(
    ("commas", "semicolons", "values"),
    [
        (["1.5", "1200"], ["1.200", "800", "12.500"], None),
        ([f"{n}.5" for n in range(2000)], ["1.234"], None),
        (["1.5"], ["1,234"], None),
        (["1.250"], ["2,5"], None),
        (["1.5"], ["2,5"], [1.5, 2.5]),
        (["1.250"], ["2.5", "3.125"], [1.25, 2.5, 3.125]),
    ],
)
def test_a_file_does_not_settle_one_with_another_separator(
    tables, tmp_path, names, commas, semicolons, values
):
    for name, mark, cells in zip(names, ",;", (commas, semicolons), strict=True):
        text = f"x{mark}y\n" + "".join(f"{cell}{mark}2\n" for cell in cells)
        (tmp_path / f"{name}.csv").write_text(text)
    if values:
        assert sorted(tables.read(tmp_path)["x"]) == values
    else:
        with pytest.raises(TableError, match=r"\.csv, line 2.*--decimal"):
            tables.read(tmp_path)
