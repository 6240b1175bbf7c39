"""Runs exports on a table's rows, and compares their answers with the model's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from chefboost_like.codegen.export import DIALECTS, ExportOptions, render
from chefboost_like.codegen.forms import is_plain, plain_cell
from chefboost_like.codegen.program import InputColumn, Program
from chefboost_like.codegen.verify import engines
from chefboost_like.codegen.verify.engines import Answer, Failure, InputRows, Unavailable
from chefboost_like.errors import OptionError, TableError
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.links import choose, respond
from chefboost_like.runtime.cells import canonical, match_names
from chefboost_like.table.infer.encode import encode
from chefboost_like.table.table import Table
from chefboost_like.wording import counted, quoted

TOLERANCE = 1e-9  # relative
_TINY = 1e-300  # PostgreSQL refuses to underflow, so SQL's exp stops short of zero
_SHOWN_PROBABILITIES = 8  # so that a message stays on one line


@dataclass(frozen=True)
class Verdict:
    engine: str
    outcome: Literal["agrees", "differs", "failed", "skipped"]
    detail: str


class Verifier:
    def __init__(self, model: Ensemble, table: Table, postgres: str | None = None) -> None:
        if not len(table):
            raise TableError(f"{table.title} has no rows")
        self._model = model
        self._table = table
        self._program = Program(model)
        self._postgres = postgres
        self._features = encode(table, model.schema).features
        self._scores = model.scores(self._features, len(table))
        self.notes: list[str] = []

    def check(self, engine: str) -> Verdict:
        """`engine` is a language other than SQL, or a dialect."""
        if engine in DIALECTS:
            options = ExportOptions("sql", engine, engines.TABLE, [engines.ROW])
        else:
            options = ExportOptions(engine)
        run = getattr(engines, f"run_{engine}")
        server = [self._postgres] if engine == "postgres" else []
        given = self._as_written if engine == "python" else self._plain
        try:
            answers = run(render(self._program, options), given, *server)
        except Unavailable as reason:
            return Verdict(engine, "skipped", str(reason))
        except (Failure, OptionError) as error:
            return Verdict(engine, "failed", str(error))
        if len(answers) != given.size:
            return Verdict(engine, "failed", f"it gave {counted(len(answers), 'answer')}")
        difference = self._difference(answers)
        if difference:
            return Verdict(engine, "differs", difference)
        detail = f"on {counted(given.size, 'row')}"
        if self.notes and given is not self._as_written:
            detail += f", after converting {counted(len(self.notes), 'column')}"
        return Verdict(engine, "agrees", detail)

    @cached_property
    def _as_written(self) -> InputRows:
        schema = self._model.schema
        names = match_names([c.name for c in (*schema.columns, schema.target)], self._table.names)
        columns = [column for column in schema.columns if column.kind != "unused"]
        cells = [self._table.column(names[column.name]).tolist() for column in columns]
        return InputRows(columns, cells, len(self._table), schema.labels)

    @cached_property
    def _plain(self) -> InputRows:
        """The tested columns, in forms that every language has."""
        written = dict(zip(self._as_written.names, self._as_written.cells, strict=True))
        inputs = self._program.inputs
        cells = [self._plain_cells(each, written[each.name]) for each in inputs]
        return replace(self._as_written, columns=[x.column for x in inputs], cells=cells)

    def _plain_cells(self, column: InputColumn, cells: Sequence[Any]) -> list[Any]:
        texts = [cell if isinstance(cell, str) else canonical(cell) for cell in cells]
        if column.is_text:
            return texts
        pairs = zip(cells, texts, strict=True)
        is_text = all(isinstance(cell, str) or text is None for cell, text in pairs)
        if column.column.form or is_text:
            odd = next((text for text in texts if text and not is_plain(column.column, text)), None)
            if odd is None:
                return texts
            form = "ISO dates" if column.kind == "date" else "plain numbers"
            if column.kind == "number" and column.form:
                form = "hours, minutes and seconds such as 2:50:00"
            self.notes.append(
                f"Column {quoted(column.name)} has text such as {quoted(odd)}, which only the "
                f"Python export reads. The others were given {form}, and need them in use too."
            )
        values = self._features[column.position].tolist()
        return [plain_cell(column.column, value) for value in values]

    def _difference(self, answers: Sequence[Answer]) -> str:
        """The first row whose answer is not the model's, in words."""
        labels = self._model.schema.labels
        expected = respond(self._model.link, self._scores).T
        if labels:
            expected = np.column_stack([choose(self._model.link, self._scores), expected])
        refused = [np.nan] * expected.shape[1]
        found = np.array([refused if isinstance(x, str) else x for x in answers], float)
        wrong = np.flatnonzero(~np.isclose(found, expected, TOLERANCE, _TINY).all(axis=1))
        if not len(wrong):
            return ""
        row = int(wrong[0])
        return (
            f"on {counted(len(wrong), 'row')}, first at {self._table.place(row)}: the export gives "
            f"{self._shown(answers[row])}, and the model {self._shown(expected[row].tolist())}"
        )

    def _shown(self, answer: Answer) -> str:
        if isinstance(answer, str):
            return f"an error ({answer})"
        labels = self._model.schema.labels
        if not labels:
            return str(answer[0])
        label = quoted(labels[int(answer[0])]) if 0 <= answer[0] < len(labels) else "no label"
        shown = answer[1 : 1 + _SHOWN_PROBABILITIES]
        return f"{label} with probabilities {', '.join(map(str, shown))}"
