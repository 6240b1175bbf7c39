"""The parts of a date and the words of a text, for one cell and for whole columns."""

from datetime import UTC, datetime

import pytest
from feature_models import feature_model, sales
from hypothesis import example, given
from hypothesis import strategies as st

from chefboost_like.model.tree import listed_words
from chefboost_like.runtime.features import DATE_PARTS, date_part, words
from chefboost_like.table.infer.encode import encode
from chefboost_like.table.schema import Schema


@given(st.datetimes(datetime(2, 1, 1), datetime(9998, 1, 1)))
@example(datetime(2000, 2, 29, 23, 59, 59))
@example(datetime(2000, 12, 31))
@example(datetime(1900, 3, 1))
def test_the_parts_of_a_date_are_the_calendars(moment):
    local = moment.replace(microsecond=0, tzinfo=UTC)
    expected = [f"{local:%a}", f"{local:%b}", local.day, local.timetuple().tm_yday]
    expected.append((60 * local.hour + local.minute) / 60)
    assert [date_part(part, local.timestamp()) for part in DATE_PARTS] == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Senior  Manager, sales/IT (manager)", ["it", "manager", "sales", "senior"]),
        ("Cafe\u0301 CAFÉ", ["café"]),
        ("ΟΔΟΣ οδος", ["οδοσ"]),
        ("BLR → DEL 350cc snake_case", ["350cc", "blr", "case", "del", "snake"]),
        ("東京タワー、ok👍", ["ok", "タワー", "京", "東"]),
        ("हिन्दी भाषा।", ["भाषा", "हिन्दी"]),
        (None, []),
    ],
)
def test_words_are_cut_alike_in_any_script(text, expected):
    assert words(text) == expected


def test_whole_columns_get_what_each_cell_gets():
    model = feature_model(zone=-18_000)
    schema = model.schema
    frame = sales(300, seed=1)
    features = encode(model.read(frame), schema).features
    for feature, values in zip(schema.derived, features[len(schema.columns) :], strict=True):
        source = feature.sources[0]
        cells = [cell if isinstance(cell, str) else None for cell in frame.iloc[:, source]]
        if feature.formula in DATE_PARTS:
            found = [feature.texts[code] for code in values] if feature.levels else values.tolist()
            expected = [date_part(feature.formula, cell) for cell in features[source]]
            assert list(map(repr, found)) == list(map(repr, expected))
        elif feature.formula == "word":
            assert values.tolist() == [feature.word in words(cell) for cell in cells]
        elif feature.formula == "words":
            listed = [
                (row, feature.levels[code]) for row, code in zip(*listed_words(values), strict=True)
            ]
            known = set(feature.levels)
            assert listed == [
                (r, w) for r, cell in enumerate(cells) for w in words(cell) if w in known
            ]
    assert Schema.from_json(schema.to_json()) == schema


def test_many_rows_score_as_a_few_do():
    model = feature_model(classes=3)
    frame = sales(2000, seed=2)
    assert (model.scores(frame)[:5] == model.scores(frame[:5])).all()
