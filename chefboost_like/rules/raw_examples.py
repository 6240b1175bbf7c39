"""Raw cells on which a rule file's own reader is tried, with the values that they must give."""

from collections.abc import Iterator
from itertools import islice, product
from typing import Any

from chefboost_like.model.tree import ONE_OF, Tree
from chefboost_like.runtime import cells, features
from chefboost_like.table.schema import Column, Derived, Schema

_MOST_LEVELS = 10
_DATES = ("2024-02-29 23:45:30", "1969-12-31")
_IN_FORM = frozendict(
    time=("22:20", "6:05:30"),
    duration=("2h 50m", "26:05:30"),
    seconds=(*_DATES, 1_709_250_330),
    milliseconds=(*_DATES, 1_709_250_330_000),
)


def raw_examples(schema: Schema, tree: Tree, index: int) -> Iterator[tuple[dict[str, Any], Any]]:
    """Rows of the columns that one of a tree's features comes from, and its value for each."""
    feature = schema.features[index]
    columns = [schema.columns[source] for source in schema.sources_of(index)]
    names = [column.name for column in columns]
    if feature.kind == "category" and not isinstance(feature, Derived):
        for level in (None, *islice(_named_levels(tree, index, feature), _MOST_LEVELS)):
            yield {feature.name: level}, level
        return
    for raw in product(*([None, *_written(column, feature)] for column in columns)):
        values = list(map(_read, columns, raw, strict=True))
        right = values[0]
        if isinstance(feature, Derived):
            right = features.value_of(feature.formula, values, feature.word)
        yield dict(zip(names, raw, strict=True)), right


def _named_levels(tree: Tree, index: int, column: Column) -> Iterator[str | None]:
    tests = (tree.nodes["test"] == ONE_OF) & (tree.nodes["column"] == index)
    for node in tests.nonzero()[0].tolist():
        codes = tree.members_of(node)[:_MOST_LEVELS].tolist()
        yield from (column.levels[code - 1] for code in codes if code)


def _written(column: Column, feature: Column) -> tuple[Any, ...]:
    """A few cells of a column, as a caller of findDecision would write them."""
    if column.form in _IN_FORM:
        return _IN_FORM[column.form]
    if column.kind == "date":
        return (*_DATES, "2024-02-29T23:45+05:45") if column.zone else _DATES
    if column.kind == "number":
        return (0, -min(column.bare_limit, 2.5))
    assert isinstance(feature, Derived)
    return (f"Some other Café, {feature.word.upper()}-ΟΔΟΣ 部長",)


def _read(column: Column, cell: Any) -> Any:
    """A cell as the package reads it."""
    if column.kind in ("category", "text"):
        return cell
    number = cells.quantity_reader(column.to_json())(cell)
    if column.kind == "number":
        return number
    date = features.Date(number)
    date.zone = column.zone
    return date
