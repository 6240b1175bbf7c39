"""Short ways to save text as a file, learn from it and score it."""

import itertools
from dataclasses import fields

import pytest

from chefboost_like.table.infer.encode import encode
from chefboost_like.table.infer.learn import learn
from chefboost_like.table.options import Format, Roles
from chefboost_like.table.read.source import as_table

FORMAT_OPTIONS = {option.name for option in fields(Format)}


class Tables:
    def __init__(self, folder):
        self.paths = (folder / f"t{number}.csv" for number in itertools.count())

    def save(self, data):
        """Text and bytes become a file; anything else is data already."""
        if not isinstance(data, str | bytes):
            return data
        path = next(self.paths)
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return path

    def learn(self, data, **options):
        format = Format(**{key: options.pop(key) for key in FORMAT_OPTIONS & set(options)})
        return learn(as_table(self.save(data), format), Roles(**options), format)

    def column(self, cells, name="x", separator=",", **options):
        """The column, and its values, that these cells give beside a target."""
        rows = (f'"{cell}"{separator}{row + 2}\n' for row, cell in enumerate(cells))
        found = self.learn(f"{name}{separator}y\n{''.join(rows)}", **options)
        return found.schema.columns[0], self.values(found.schema, found.features)[name]

    def score(self, data, schema, strict=False, **format):
        table = as_table(self.save(data), Format(**format), schema)
        return self.values(schema, encode(table, schema, strict=strict).features)

    def read(self, data, **options):
        """Every column's values, the target's too."""
        found = self.learn(data, **options)
        labels, target = found.schema.labels, found.target.tolist()
        target = [labels[int(index)] for index in target] if labels else target
        return self.values(found.schema, found.features) | {found.schema.target.name: target}

    @staticmethod
    def values(schema, features):
        """Plain lists by name, with None for a gap and "<unseen>" for an unseen level."""
        return {
            column.name: [
                (*column.texts, "<unseen>")[value]
                if column.kind == "category"
                else (value if value == value else None)
                for value in feature.tolist()
            ]
            for column, feature in zip(schema.columns, features, strict=True)
        }


@pytest.fixture(scope="session")
def tables(tmp_path_factory):
    return Tables(tmp_path_factory.mktemp("tables"))
