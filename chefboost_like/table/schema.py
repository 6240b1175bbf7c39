"""What a model knows about its table: each column's kind and levels, and the target."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import timedelta, timezone
from functools import cached_property
from typing import Any, Literal, get_args

from chefboost_like.runtime import cells
from chefboost_like.runtime.features import DATE_PARTS, MONTHS, WEEKDAYS, words
from chefboost_like.runtime.features import DAY as DAY
from chefboost_like.table.options import MAX_CLASSES, MAX_COLUMNS, MAX_LEVELS
from chefboost_like.wording import counted, quoted

type Kind = Literal["number", "date", "category", "text", "words", "unused"]
type Task = Literal["regression", "classification"]
type Label = str | int | float | bool

# A category's cell is stored as a code: level i of the column has code i + 1.
MISSING = 0
UNSEEN = -1
_LEVELS_FOR_WORDS = 20  # fewer are read more easily than their words
_LEVELS_TRIED = 50
_TRUTHS = ("false", "true")
_FORMS_SHOWN = frozendict(
    time="time of day, in hours",
    duration="duration, in hours",
    seconds="date, from seconds since 1970",
    milliseconds="date, from milliseconds since 1970",
    digits="date, from digits such as 20240131",
    month="date, the first day of each month",
    week="date, the Monday of each week",
)

# Why a column is unused. Saved models are searched for these very words.
WEIGHT = "the rows' weight"
GROUP = "its rows are held out together"
IDENTIFIER = "an identifier, with a different value in nearly every row"
EMPTY = "it is empty"
IGNORED = "ignored as asked"


@dataclass(frozen=True)
class Column:
    """One column. Numbers are float64 and dates are seconds since 1970, with NaN if missing.

    Dates are counted on the column's own clock, which is UTC unless it has a `zone`.
    Of a "text" only the words are used. The kind "words" is that of a derived feature.
    """

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    spellings: Mapping[str, str] = field(default_factory=dict)  # other text seen -> its level
    note: str = ""  # why the column is unused
    n_missing: int = 0  # among the training rows
    exact_case: bool = False  # AA, Aa and aa are different levels
    ordered: bool = False  # the levels are listed from the lowest to the highest
    ranking: tuple[int, ...] = ()  # the codes in that order, where the levels are listed otherwise
    form: str = ""  # one of `cells.FORMS`; a time of day or a duration is a number of hours
    decimal: str = "."
    date_order: str = ""  # for dates like 01/02/2024; empty if training had none
    timed: bool = False  # some training date had a time of day
    zone: int = 0  # the seconds by which the column's clock is ahead of UTC
    marks: str = ""  # which of "." and "," the training cells used
    unit: str = ""  # the currency, % or other unit of the training cells
    largest: float = 0.0  # the size of the largest finite training value
    percent_points: bool = False  # 45% is 45, and not 0.45
    finite: bool = False  # infinity is stray text, and not a number
    first_year: int = cells.FIRST_YEAR  # of the hundred that a two-digit year can mean
    lenient: bool = False  # stray text is read as missing

    @cached_property
    def texts(self) -> tuple[str | None, ...]:
        """The level for each code, with None for a missing value."""
        return (None, *self.levels)

    @cached_property
    def known(self) -> Mapping[str, str]:
        """The level for each text that training saw."""
        return {level: level for level in self.levels} | dict(self.spellings)

    @cached_property
    def spelling_table(self) -> Mapping[str, str]:
        """The level for each `cells.level_key`, for cells that are no exact level or spelling."""
        return cells.spelling_table(self.levels, self.spellings, self.exact_case)

    @property
    def bare_limit(self) -> float:
        """The largest size that a finite number with no unit may have."""
        return cells.bare_limit({"unit": self.unit, "largest": self.largest})

    @property
    def clock(self) -> str:
        """The zone as people write it, such as UTC-05:00."""
        return str(timezone(timedelta(seconds=self.zone)))

    def with_clock(self, date: str) -> str:
        """A date's text, and the column's zone if it has one."""
        return f"{date} {self.clock}" if self.zone else date

    @cached_property
    def order(self) -> tuple[int, ...]:
        """The level codes from the lowest to the highest, or none if the levels have no order."""
        codes = range(1, len(self.levels) + 1)
        if self.ordered:
            return tuple(codes)
        if self.ranking:
            return self.ranking
        if not all(cells.level_key(level) in _TRUTHS for level in self.levels):
            return ()
        return tuple(sorted(codes, key=lambda code: cells.level_key(self.levels[code - 1])))

    @cached_property
    def code_of(self) -> Callable[[Any], int]:
        """A function from a raw cell of a category to its code."""
        read = cells.level_reader(self.to_json())
        codes = {text: code for code, text in enumerate(self.texts)}

        def code(cell: Any) -> int:
            if isinstance(cell, str) and cell in codes:
                return codes[cell]
            return codes.get(read(cell), UNSEEN)

        return code

    @cached_property
    def memo(self) -> dict[str, Any]:
        """Room for look-ups that scoring can use again."""
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return {part.name: getattr(self, part.name) for part in fields(self)}

    def describe(self) -> str:
        """How the column was read, for the run's summary."""
        if self.kind == "unused":
            return f"not used: {self.note}"
        parts: list[str] = [_FORMS_SHOWN.get(self.form, self.kind)]
        if self.zone:
            parts.append(self.clock)
        if self.kind == "category":
            parts.append(counted(len(self.levels), "level"))
        if self.n_missing:
            parts.append(counted(self.n_missing, "gap"))
        return ", ".join(parts)

    def to_json(self) -> dict[str, Any]:
        """The name, the kind, and each other field that differs from its default."""
        data = {
            key: type(_BLANK_JSON[key])(value)
            for key, value in self.__getstate__().items()
            if value != getattr(_BLANK, key)
        }
        return {"name": self.name, "kind": self.kind} | data

    @classmethod
    def from_json(cls, data: Any, is_target: bool = False) -> Column:
        _require(isinstance(data, dict) and {"name", "kind"} <= set(data), "a column has no name")
        where = f"column {quoted(data['name'])}"
        for key, value in data.items():
            _require(key in _BLANK_JSON, f"{where} has an unknown field {quoted(key)}")
            _require(type(value) is type(_BLANK_JSON[key]), f"{where} has a bad {key}")
        column = cls(**data | {key: tuple(data.get(key, ())) for key in ("levels", "ranking")})
        column._check(where, is_target)
        return column

    def _check(self, where: str, is_target: bool) -> None:
        texts = (*self.levels, *self.spellings, *self.spellings.values())
        _require(all(type(text) is str for text in texts), f"{where} has a level that is no text")
        # Classes given from Python may differ only in the spaces around them.
        clean = is_target or all(cells.canonical(text) == text for text in texts)
        _require(clean, f"{where} has a level that is not trimmed text")
        levels = set(self.levels)
        _require(self.kind in {*get_args(Kind.__value__)} - {"words"}, f"{where} has a bad kind")
        _require(len(levels) == len(self.levels) <= MAX_LEVELS, f"{where} repeats a level")
        _require(self.kind == "category" or not levels, f"{where} cannot have levels")
        _require(levels.issuperset(self.spellings.values()), f"{where} spells an unknown level")
        _require(levels.isdisjoint(self.spellings), f"{where} has a level among its spellings")
        ranked = sorted(code for code in self.ranking if type(code) is int)
        whole = ranked == list(range(1, len(levels) + 1)) and len(ranked) == len(self.ranking)
        _require(whole or not self.ranking, f"{where} has a bad ranking")
        _require(self.form in ("", *cells.FORMS.get(self.kind, ())), f"{where} has a bad form")
        _require(self.decimal in cells.DECIMALS, f"{where} has a bad decimal mark")
        _require(self.date_order in ("", *cells.ORDERS), f"{where} has a bad date order")
        _require(0 <= self.largest < math.inf, f"{where} has a bad largest value")
        _require(1 <= self.first_year <= 9900, f"{where} has a bad first year")
        _require(abs(self.zone) < DAY and not (self.zone and self.form), f"{where} has a bad zone")
        _require(self.n_missing >= 0, f"{where} has a bad count of gaps")


_BLANK = Column("", "unused")
_BLANK_JSON: dict[str, Any] = _BLANK.__getstate__() | {"levels": [], "ranking": []}


@dataclass(frozen=True)
class Derived(Column):
    """A feature that is worked out from the cells of one or two columns. Rules test it as a column.

    | formula | kind | value |
    | weekday, month | category | "Mon", "Jan" |
    | day, day_of_year, hour | number | 1 to 31, 1 to 366, and 0 to under 24 |
    | days_between | number | from the first source to the second |
    | word | number | 1 if the source has the `word`, and else 0 |
    | words | words | which of its `levels` the source has, as (rows, bytes) of bits |
    """

    formula: str = ""
    sources: tuple[int, ...] = ()  # positions among the schema's columns
    source_names: tuple[str, ...] = ()
    word: str = ""
    shift: int = 0  # seconds to add to the second source, to put it on the clock of the first

    @classmethod
    def of(
        cls,
        formula: str,
        sources: Sequence[int],
        columns: Sequence[Column],
        vocabulary: Sequence[str] = (),
    ) -> Derived:
        """`vocabulary` is the one word of "word", or all those of "words"."""
        inputs = [columns[index] for index in sources]
        kinds = ("category", "text") if formula in ("word", "words") else ("date",)
        count = 2 if formula == "days_between" else 1
        fits = len(inputs) == count and all(column.kind in kinds for column in inputs)
        _require(formula in _NAMES and fits and min(sources) >= 0, "a feature fits no column")
        _require(all(words(word) == [word] for word in vocabulary), "a feature has a bad word")
        word = vocabulary[0] if formula == "word" else ""
        source_names = tuple(column.name for column in inputs)
        name = _NAMES[formula].format(*source_names, word=word)
        while any(column.name == name for column in columns):
            name += "'"
        levels = {"weekday": WEEKDAYS, "month": MONTHS, "words": tuple(sorted(set(vocabulary)))}
        kind: Kind = "category" if formula in levels else "number"
        return cls(
            name,
            "words" if formula == "words" else kind,
            levels=levels.get(formula, ()),
            n_missing=max(column.n_missing for column in inputs) if kinds == ("date",) else 0,
            formula=formula,
            sources=tuple(sources),
            source_names=source_names,
            word=word,
            shift=inputs[0].zone - inputs[-1].zone,
        )

    def to_json(self) -> dict[str, Any]:
        data = {"name": self.name, "kind": self.kind, "formula": self.formula}
        levels = {"levels": list(self.levels)} if self.levels else {}
        word = {"word": self.word} if self.word else {}
        return {**data, "sources": list(self.sources), **levels, **word}


_NAMES = frozendict(
    {part: f"{part.replace('_', ' ')} of {{}}" for part in DATE_PARTS}
    | {"days_between": "days from {} to {}", "word": '"{word}" in {}', "words": "words of {}"}
)


def _derived_from_json(data: Mapping[str, Any], columns: Sequence[Column]) -> Derived:
    vocabulary = {"word": [data.get("word")], "words": data.get("levels", ())}
    feature = Derived.of(
        data["formula"], data["sources"], columns, vocabulary.get(data["formula"], ())
    )
    _require(feature.to_json() == data, "a feature is not as it is defined")
    return feature


@dataclass(frozen=True)
class Schema:
    """Every column but the target, in the table's order, and the target."""

    columns: tuple[Column, ...]
    target: Column  # for classification, level i is the text of label i
    labels: tuple[Label, ...] = ()  # the classes as written, sorted; none for regression
    derived: tuple[Derived, ...] = ()
    # The lowest and the highest finite training value of each number and date, by its name.
    ranges: Mapping[str, tuple[float, float]] = frozendict()

    @cached_property
    def features(self) -> tuple[Column, ...]:
        """All that a rule can test. A tree's nodes, and a dataset's arrays, are in this order."""
        return self.columns + self.derived

    def sources_of(self, feature: int) -> tuple[int, ...]:
        """The positions of the user's own columns that a feature comes from."""
        first = len(self.columns)
        return self.derived[feature - first].sources if feature >= first else (feature,)

    @property
    def word_sources(self) -> set[int]:
        return {f.sources[0] for f in self.derived if f.formula in ("word", "words")}

    @property
    def has_zones(self) -> bool:
        return any(column.zone for column in self.columns)

    @property
    def task(self) -> Task:
        return "classification" if self.labels else "regression"

    def to_json(self) -> dict[str, Any]:
        return {
            "columns": [column.to_json() for column in self.columns],
            "target": self.target.to_json(),
            "labels": list(self.labels),
            "ranges": {name: list(ends) for name, ends in self.ranges.items()},
        } | ({"derived": [feature.to_json() for feature in self.derived]} if self.derived else {})

    @classmethod
    def from_json(cls, data: Any) -> Schema:
        """The schema that `to_json` wrote. Raises ValueError if it is damaged."""
        shape = {"columns": list, "target": dict, "labels": list}
        _require(isinstance(data, dict), "the schema is not an object")
        for key, kind in shape.items():
            _require(isinstance(data.get(key), kind), f"the schema has no {key}")
        _require(len(data["columns"]) <= MAX_COLUMNS, "the schema has too many columns")
        columns = tuple(map(Column.from_json, data["columns"]))
        target = Column.from_json(data["target"], is_target=True)
        derived = tuple(_derived_from_json(each, columns) for each in data.get("derived", ()))
        ends = dict(data.get("ranges", {})).items()
        ranges = frozendict({name: (float(low), float(high)) for name, (low, high) in ends})
        schema = cls(columns, target, tuple(data["labels"]), derived, ranges)
        names = {column.name for column in (*columns, schema.target)}
        _require(len(names) == len(columns) + 1, "two columns have the same name")
        schema._check_labels()
        return schema

    def _check_labels(self) -> None:
        labels = self.labels
        target = self.target
        _require(all(map(_is_label, labels)), "a class label is neither text nor a number")
        _require(len(labels) != 1 and len(labels) <= MAX_CLASSES, "the count of classes is wrong")
        _require(target.kind == ("category" if labels else "number"), "the target has a bad kind")
        codes = [target.code_of(label) for label in labels]
        _require(codes == list(range(1, len(target.levels) + 1)), "labels and target disagree")


def may_have_words(column: Column) -> bool:
    """Whether a column is an identifier, or has many levels and some of several words."""
    if column.kind == "unused":
        return column.note == IDENTIFIER
    some = column.levels[:: len(column.levels) // _LEVELS_TRIED + 1]
    return len(column.levels) >= _LEVELS_FOR_WORDS and any(len(words(x)) > 1 for x in some)


def column_in_role(role: str, schema: Schema, names: Sequence[str]) -> str | None:
    """The one of these names that had a role when the model was trained."""
    found = cells.match_names([column.name for column in schema.columns], names)
    return next((found.get(c.name) for c in schema.columns if c.note == role), None)


def upgraded_from_format_1(schema_json: Any) -> Any:
    """A format-1 schema in today's fields, so that its model reads cells as it was trained to.

    Whatever is damaged is passed on for `Schema.from_json` to refuse.
    """
    if not isinstance(schema_json, dict) or not isinstance(schema_json.get("columns"), list):
        return schema_json
    columns = [_upgraded_column(column) for column in schema_json["columns"]]
    return schema_json | {"columns": columns, "target": _upgraded_column(schema_json.get("target"))}


def _upgraded_column(data: Any) -> Any:
    if not isinstance(data, dict):
        return data
    data = {"n_missing" if key == "gaps" else key: value for key, value in data.items()}
    if data.get("kind") != "number":
        return data
    column = {key: value for key, value in data.items() if key not in ("fraction", "large")}
    if data.get("large"):
        column["largest"] = 1000.0
    if not data.get("fraction"):
        column["percent_points"] = True
    if data.get("lenient"):
        column["finite"] = True
    return column


def _is_label(value: Any) -> bool:
    return type(value) in (str, int, bool) or (type(value) is float and math.isfinite(value))


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise ValueError(fault)
