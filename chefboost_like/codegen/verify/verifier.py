"""Runs exports on a table's rows, and compares their answers with the model's."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from chefboost_like.arrays import Array, Floats
from chefboost_like.codegen.export import render
from chefboost_like.codegen.options import DIALECTS, Target
from chefboost_like.codegen.outline import iso_date
from chefboost_like.codegen.plain import is_plain
from chefboost_like.codegen.program import Program
from chefboost_like.codegen.verify import databases, programs
from chefboost_like.codegen.verify.base import Answer, Batch, Failure, Unavailable
from chefboost_like.errors import OptionError, TableError
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.links import choose, respond
from chefboost_like.runtime.cells import canonical, match_names
from chefboost_like.table.infer.encode import encode
from chefboost_like.table.schema import Column
from chefboost_like.table.table import Table
from chefboost_like.wording import counted, quoted

TOLERANCE = 1e-9  # relative
_TINY = 1e-300  # PostgreSQL refuses to underflow, so SQL's exp stops short of zero


@dataclass(frozen=True)
class Verdict:
    engine: str
    outcome: Literal["agrees", "differs", "failed", "skipped"]
    detail: str


class Verifier:
    def __init__(self, model: Ensemble, table: Table, postgres: str | None = None) -> None:
        if not len(table):
            raise TableError(f"{table.title} has no rows")
        self._model, self._table, self._program = model, table, Program(model)
        self._features = encode(table, model.schema).features
        self._scores = model.scores(self._features, len(table))
        self.notes: list[str] = []
        self._engines: dict[str, Callable[[str, Batch], list[Answer]]] = {
            "python": programs.run_python,
            "javascript": programs.run_javascript,
            "c": programs.run_c,
            "sqlite": databases.run_sqlite,
            "duckdb": databases.run_duckdb,
            "postgres": partial(databases.run_postgres, server=postgres),
        }

    def check(self, engine: str) -> Verdict:
        """`engine` is a language other than SQL, or a dialect."""
        sql = engine in DIALECTS
        target = Target("sql", engine, databases.TABLE, [databases.ROW]) if sql else Target(engine)
        batch = self._as_written if engine == "python" else self._plain
        try:
            answers = self._engines[engine](render(self._program, target), batch)
        except Unavailable as reason:
            return Verdict(engine, "skipped", str(reason))
        except (Failure, OptionError) as error:
            return Verdict(engine, "failed", str(error))
        if len(answers) != batch.size:
            return Verdict(engine, "failed", f"it gave {counted(len(answers), 'answer')}")
        if difference := self._difference(answers):
            return Verdict(engine, "differs", difference)
        detail = f"on {counted(batch.size, 'row')}"
        if self.notes and batch is not self._as_written:
            detail += f", after converting {counted(len(self.notes), 'column')}"
        return Verdict(engine, "agrees", detail)

    @cached_property
    def _as_written(self) -> Batch:
        schema = self._model.schema
        names = match_names([c.name for c in (*schema.columns, schema.target)], self._table.names)
        columns = [column for column in schema.columns if column.kind != "unused"]
        cells = [self._table.column(names[column.name]).tolist() for column in columns]
        return Batch(columns, cells, len(self._table), schema.labels)

    @cached_property
    def _plain(self) -> Batch:
        """The tested columns, in forms that every language has."""
        written = dict(zip(self._as_written.names, self._as_written.cells, strict=True))
        inputs = self._program.inputs
        cells = [self._tidy(x.column, written[x.name], self._features[x.position]) for x in inputs]
        return replace(self._as_written, columns=[x.column for x in inputs], cells=cells)

    def _tidy(self, column: Column, cells: Sequence[Any], values: Array) -> list[Any]:
        texts = [cell if isinstance(cell, str) else canonical(cell) for cell in cells]
        if column.kind == "category":
            return texts
        if all(isinstance(c, str) or text is None for c, text in zip(cells, texts, strict=True)):
            odd = next((text for text in texts if text and not is_plain(column, text)), None)
            if odd is None:
                return texts
            form = "ISO dates" if column.kind == "date" else "plain numbers"
            self.notes.append(
                f"Column {quoted(column.name)} has text such as {quoted(odd)}, which only the "
                f"Python export reads. The others were given {form}, and need them in use too."
            )
        write = iso_date if column.kind == "date" else float
        return [None if math.isnan(value) else write(value) for value in values.tolist()]

    def _difference(self, answers: Sequence[Answer]) -> str:
        """The first row whose answer is not the model's, in words."""
        expected = respond(self._model.link, self._scores).T
        width = expected.shape[1] + bool(self._model.schema.labels)
        found = np.array([[np.nan] * width if isinstance(a, str) else a for a in answers], float)
        wrong = np.flatnonzero(~self._matches(found, expected))
        if not len(wrong):
            return ""
        row, labels = int(wrong[0]), self._model.schema.labels
        right = [*choose(self._model.link, self._scores[:, [row]])] if labels else []
        return (
            f"on {counted(len(wrong), 'row')}, first at {self._table.place(row)}: the export gives "
            f"{self._shown(answers[row])}, and the model {self._shown([*right, *expected[row]])}"
        )

    def _matches(self, found: Floats, expected: Floats) -> Array:
        link, amounts = self._model.link, found[:, -expected.shape[1] :]
        close = np.isclose(amounts, expected, TOLERANCE, _TINY).all(axis=1)
        if self._model.schema.labels:
            close &= found[:, 0] == choose(link, self._scores)
        return np.asarray(close)

    def _shown(self, answer: Answer) -> str:
        if isinstance(answer, str):
            return f"an error ({answer})"
        if not (labels := self._model.schema.labels):
            return str(answer[0])
        label = quoted(labels[int(answer[0])]) if 0 <= answer[0] < len(labels) else "no label"
        return f"{label} with probabilities {', '.join(map(str, answer[1:9]))}"
