"""Totals are known by their arithmetic, and rows of data are never taken for them."""

import io
from itertools import accumulate

import numpy as np
import pandas as pd
import pytest
from support import csv_file

from chefboost_like import train
from chefboost_like.table.options import Format
from chefboost_like.table.read import streaming
from chefboost_like.table.read.source import as_table

HEADER = "region,item,units,sales\n"
ROWS = [f"{'NS'[n > 10]},{'abc'[n % 3]},{n},{10 * n}\n" for n in range(1, 21)]
BODY = "".join(ROWS)
NORTH = "".join(ROWS[:10])
SOUTH = "".join(ROWS[10:])
LAYOUTS = {
    "label in the second column": BODY + ",Total,210,2100\n",
    "no label": BODY + ",,210,2100\n",
    "another language": BODY + "合計,,210,2100\n",
    "one sum": BODY + "Итого,,,2100\n",
    "footnotes": BODY + "Razem,,210,2100\nSource: our books\n\nPrinted,2024-01-05\nPage,,1,\n",
    "blank line before": BODY + "\n,,,\nYhteensä,,210,2100\n",
    "mean beside a sum": BODY + "Toplam,,10.5,2100\n",
    "count beside a sum": BODY + "Toplam,,20,2100\n",
    "means after": BODY + "Suma,,210,2100\nMedia,,10.5,105\nMáximo,,20,200\n",
    "means before": BODY + "Media,,10.5,105\nSuma,,210,2100\n",
    "currency": BODY + 'Suma,,210,"$2,100.00"\n',
    "prior year": BODY + "Total,,210,2100\nPrior year,,190,1830\n",
    "change": BODY + "Suma,,210,2100\nChange,,5%,3%\nTarget,,12,150\n",
    "labelled grand total": "".join(
        "".join(ROWS[at : at + 2]) + f",,{2 * at + 3},{20 * at + 30}\n" for at in range(0, 20, 2)
    )
    + "Total,,210,2100\n",
    "stale": BODY + "Total,,250,2500\n",
    "subtotals": f"{NORTH}N,Summa,55,550\n{SOUTH}S,Summa,155,1550\n",
    "grand total": f"{NORTH}N,,55,550\n{SOUTH}S,,155,1550\nAlle,,210,2100\nSource: us\n",
    "on top": "Alle,,210,2100\n" + BODY,
    "subtotals on top": f"Alle,,210,2100\nN,,55,550\n{NORTH}S,,155,1550\n{SOUTH}",
}


def sales(table):
    return [float(cell) for cell in table.column("sales")]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_totals_are_not_learnt(tables, layout):
    table = as_table(tables.save(HEADER + LAYOUTS[layout]))
    assert sales(table) == list(range(10, 210, 10))
    assert "of totals" in " ".join(table.notes)


@pytest.mark.parametrize("layout", ["no label", "means after", "subtotals", "on top"])
def test_totals_in_a_workbook(tables, layout):
    pd.read_csv(io.StringIO(HEADER + LAYOUTS[layout])).to_excel(file := io.BytesIO(), index=False)
    assert sales(as_table(tables.save(file.getvalue()))) == list(range(10, 210, 10))


@pytest.mark.parametrize("rows", [8, 60, 3000])
@pytest.mark.parametrize("shown", ["{:.0f}", "{:,.2f} €", "{:,.0f}"])
def test_rounded_figures_with_decimal_commas(tables, rows, shown):
    amounts = np.random.default_rng(rows).uniform(100, 3000, rows)
    marks = str.maketrans(",.", ".,")
    cells = [shown.format(amount).translate(marks) for amount in (*amounts, amounts.sum())]
    lines = [f"name {at};{cell}\n" for at, cell in enumerate(cells)]
    assert len(as_table(tables.save("name;amount\n" + "".join(lines)))) == rows


def test_totals_with_a_unit_or_beside_ratios(tables):
    rows = "".join(f"{'ab'[n % 2]},{3 * n},{n * n},{10 * n} kg\n" for n in range(1, 21))
    for totals in ("Σ,,,2100 kg", "Σ,33.3,170.2,2100 kg"):
        assert len(as_table(tables.save(f"kind,p,q,mass\n{rows}{totals}\n"))) == 20


@pytest.mark.parametrize(
    "text",
    [
        "x,y / a,1 / b,2 / c,3",
        "x,y / a,1 / b,2 / c,3 / d,6",
        "x,y / a,1 / b,2 / ,3",
        "x,z,y / a,100,1000 / b,200,2000 / c,300,3000",
        "x,z,y / a,1,13 / b,2,24 / c,3,37",
        "x,y / a,17 / b,250 / a,31 / b,402 / a,700",
        "x,y / Total,5 / Shell,3 / Esso,4 / Total,12",
        "x,z,y / N,a,10 / S,b,20 / N,c,31 / W,z,61",
        "x,z,y / N,a,10 / N,a,20 / N,a,31 / N,a,7 / W,,68",
        "x,z,y / A,x,100 / B,x,-100 / A,y,50 / B,y,-50 / A,z,75 / B,z,-75 / A,w,20 / C,,20",
        "x,y / Shell,5 / Esso,4 / Total,3",
        "x,y / " + " / ".join(f"day {n},{2**n}" for n in range(16)),
        "x,y / " + " / ".join(f"{n},{total}" for n, total in enumerate(accumulate(range(30)))),
    ],
)
def test_a_sum_by_chance_is_data(tables, text):
    assert len(as_table(tables.save(text.replace(" / ", "\n")))) == text.count(" / ")


@pytest.mark.parametrize(
    ("after", "kept"),
    [
        ("Prior year,1830 / Change,5% / Mean,105", []),
        ("Norway,35 / Iceland,12", [35, 12]),
    ],
)
def test_only_rows_like_the_data_are_kept_after_a_total(after, kept):
    rows = " / ".join(f"land {n},{10 * n}" for n in range(1, 21))
    table = as_table(csv_file(f"land,sales / {rows} / Total,2100 / {after}"))
    assert sales(table) == [*range(10, 210, 10), *kept]


def test_a_row_that_happens_to_add_up_the_last_few_is_data():
    rows = [f"trade {n},{n % 3},{n % 4},{n % 3 + n % 4}" for n in range(60)]
    rows[47] = "printer,12,18,30"
    assert len(as_table(csv_file(" / ".join(["trade,sober,drinks,all", *rows])))) == 60


def test_a_last_group_without_a_subtotal_is_data():
    rows = "".join(f"S,{item},3,30\n" for item in "xyz")
    table = as_table(csv_file(f"{HEADER}{NORTH}Total,,55,550\n{rows}"))
    assert sales(table) == [*range(10, 110, 10), 30, 30, 30]


def test_random_tables_keep_their_rows(tables):
    random = np.random.default_rng(0)
    for rows in random.integers(3, 40, 150):
        shape = rows, random.integers(1, 4)
        numbers = pd.DataFrame(random.poisson(random.choice([0.3, 3, 50]), shape)).add_prefix("x")
        frame = numbers.assign(name=[f"name {n}" for n in range(rows)])
        frame = frame.mask(random.random(frame.shape) < 0.05).dropna(how="all")
        assert len(as_table(tables.save(frame.to_csv(index=False)))) == len(frame)


def test_scoring_keeps_subtotals_in_their_places(tables):
    schema = tables.learn(HEADER + BODY).schema
    text = f"{HEADER}{NORTH},,55,550\n{SOUTH},,155,1550\nAlle,,210,2100\n"
    table = as_table(tables.save(text), schema=schema)
    assert sales(table)[9:12] == [100, 550, 110] and len(table) == 21
    assert sales(table.without_totals()) == list(range(10, 210, 10))


@pytest.mark.parametrize("layout", ["end", "subtotals", "top"])
def test_totals_of_a_file_read_in_blocks(tables, monkeypatch, layout):
    amounts = np.random.default_rng(0).integers(10, 99, (6, 250))
    text = "kind,sales\n" + (f"Alle,{amounts.sum()}\n" if layout == "top" else "")
    for group in amounts:
        text += "".join(f"{'ab'[amount % 2]},{amount}\n" for amount in group)
        text += f",{group.sum()}\n" if layout == "subtotals" else ""
    text += "" if layout == "top" else f"Alle,{amounts.sum()}\nSource: our books\n"
    monkeypatch.setattr(streaming, "BLOCK_BYTES", 2000)
    blocks = list(streaming.stream_file(str(tables.save(text)), Format(), None))
    assert len(blocks) > 2
    assert [amount for block in blocks for amount in sales(block)] == amounts.ravel().tolist()


@pytest.mark.parametrize("times", [3, 20, 300])
@pytest.mark.parametrize(
    "text",
    [
        "kind,y / a,10 / b,20 / c,30",
        "kind,y / a,13.5 / b,21.25 / c,66 / d,100.75",
        "x,y / 1,10 / 2,20 / 3,30",
        "kind,x,y / a,1,11 / b,2,23 / c,3,34",
        "x,y / -inf,0 / -2,20 / 3,40 / inf,60",
    ],
)
def test_a_repeating_pattern_that_happens_to_add_up_is_data(text, times):
    assert len(as_table(csv_file(text, times))) == text.count(" / ") * times


def test_subtotals_are_left_out_of_the_measures():
    groups = [[12.5, 31.25, 8.75], [44.5, 7.25, 19.5], [3.25, 61.5, 27.75]]
    lines = ["region,item,y"]
    for region, sales in zip("NSW", groups, strict=True):
        lines += [f"{region},{item},{y}" for item, y in zip("abc", sales, strict=True)]
        lines.append(f"{region} total,,{sum(sales)}")
    table = csv_file(" / ".join(lines))
    assert train(table).evaluate(table)["rows"] == 9


def test_rows_that_leave_many_cells_blank_are_not_totals_for_that():
    lines = ["episode,is_last,left,title,host,guest,song,winner"]
    for season in range(12):
        for episode in range(1, 9 + season % 3):
            words = [f"{what} {season}-{episode}" for what in ("t", "h", "g", "s", "w")]
            lines.append(f"{episode},0,{12 - episode},{','.join(words)}")
        lines.append(f"{episode + 1},1,3,reunion {season},,,,")
    assert len(as_table(csv_file(" / ".join(lines)))) == len(lines) - 1


def test_an_ordinary_row_whose_counts_are_only_near_the_sums_is_data():
    rows = [f"trade {n},{n % 7},{n % 5},{n % 7 + n % 5}" for n in range(1, 60)]
    rows[24] = "labourer,71,51,122"  # the rows above add up to 69, 50 and 119
    assert len(as_table(csv_file(" / ".join(["trade,sober,drinks,all", *rows])))) == 59
