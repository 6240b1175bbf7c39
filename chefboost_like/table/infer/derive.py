"""Works out the derived features for whole columns. `runtime.features` does it for one cell."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from chefboost_like.arrays import Array, Floats, Ints
from chefboost_like.runtime.features import DAY, calendar, words
from chefboost_like.table.dataset import Dataset
from chefboost_like.table.distinct import Distinct
from chefboost_like.table.schema import MISSING, Derived, Schema
from chefboost_like.table.table import Cells


def with_derived(data: Dataset, schema: Schema) -> Dataset:
    """The rows under a schema that may have gained features. Their raw texts are then let go."""
    features = list(data.features)
    if len(features) < len(schema.features):
        features += derive(schema, features, data.texts)
    return replace(data, schema=schema, features=features, texts={})


def derive(schema: Schema, columns: Sequence[Array], texts: Mapping[int, Cells]) -> list[Array]:
    """The values of each derived feature. `texts` has the raw cells of the columns with words."""
    parts_of = cache(lambda index: date_parts(columns[index]))
    words_of = cache(lambda index: _Words(texts[index]))

    def values_of(feature: Derived) -> Array:
        source = feature.sources[0]
        if feature.formula == "words":
            return words_of(source).bits(feature.levels)
        if feature.formula == "word":
            return words_of(source).has(feature.word)
        if feature.formula == "days_between":
            return days_between(feature, columns)
        return parts_of(source)[feature.formula]

    return list(map(values_of, schema.derived))


def days_between(feature: Derived, columns: Sequence[Array]) -> Floats:
    start, end = (columns[source] for source in feature.sources)
    return (end - start + feature.shift) / DAY


def date_parts(seconds: Floats) -> dict[str, Array]:
    is_missing = np.isnan(seconds)
    whole = np.floor(np.where(is_missing, 0.0, seconds)).astype(np.int64)
    days, within_day = np.divmod(whole, DAY)
    # A table has far fewer days than rows.
    first = days.min(initial=0)
    places: Ints | slice = days - first
    each_day = np.arange(first, days.max(initial=0) + 1)
    if len(each_day) > len(days):
        places = slice(None)
        each_day = days
    parts = {"hour": np.where(is_missing, np.nan, within_day // 60 / 60)}
    for name, numbers in calendar(each_day).items():
        if name in ("weekday", "month"):
            parts[name] = np.where(is_missing, MISSING, numbers[places] + 1).astype(np.int8)
        else:
            parts[name] = np.where(is_missing, np.nan, numbers[places])
    return parts


class _Words:
    """The words of a column's cells. Each distinct text is cut only once."""

    def __init__(self, cells: Cells) -> None:
        self._distinct = Distinct.of(cells)
        self._words = list(map(words, self._distinct.texts))

    def has(self, word: str) -> Floats:
        return self._distinct.per_row([word in own for own in self._words], 0.0, np.float64)

    def bits(self, vocabulary: Sequence[str]) -> Array:
        """For each row, a bit for each word of the vocabulary, eight to a byte."""
        code_of = {word: code for code, word in enumerate(vocabulary)}
        found = [
            (text, code_of[word])
            for text, own in enumerate(self._words)
            for word in own
            if word in code_of
        ]
        texts, codes = np.array(found, np.intp).reshape(-1, 2).T
        bits = np.zeros((len(self._words) + 1, len(vocabulary) // 8 + 1), np.uint8)
        np.bitwise_or.at(bits, (texts, codes // 8), (1 << codes % 8).astype(np.uint8))
        return bits[self._distinct.codes]  # the last row serves a missing cell
