"""A trained model, as Python programs use it."""

import os
from collections import Counter
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from chefboost_like.arrays import Array, Floats
from chefboost_like.codegen.export import ExportOptions, render
from chefboost_like.errors import BoostError
from chefboost_like.explain.ranges import TrainingRanges
from chefboost_like.metrics import measure
from chefboost_like.model.ensemble import Ensemble, History
from chefboost_like.model.links import choose, respond
from chefboost_like.rules.manifest import VERSION
from chefboost_like.rules.reading import read_folder
from chefboost_like.table.infer.encode import Encoded, encode, encode_labelled, unseen_notes
from chefboost_like.table.options import DEFAULT_FORMAT, Format
from chefboost_like.table.read.source import Table, as_table, by_partition, is_dask
from chefboost_like.table.schema import Label, Schema
from chefboost_like.wording import counted, log_notes
lazy from chefboost_like.codegen.program import Program
lazy from chefboost_like.explain.explainer import Explainer, Statement
lazy from chefboost_like.explain.sample import Sample, read_sample
lazy from chefboost_like.explain.table_text import table_frames
lazy from chefboost_like.report.page import page, summary
lazy from chefboost_like.rules.writing import save
lazy from chefboost_like.table.write import write_text


class Model:
    """Each `data` is a DataFrame, a file's path, a list of dicts, or rows in column order.

    `predict` and `predict_proba` also take a Dask DataFrame, and return a lazy one.
    """

    def __init__(
        self, ensemble: Ensemble, threads: int | None = None, edited: tuple[str, ...] = ()
    ) -> None:
        self.ensemble = ensemble
        self.threads = threads  # for scoring; None is one per core
        self.edited = edited  # the rule files whose edits `load` took in

    @property
    def schema(self) -> Schema:
        return self.ensemble.schema

    @property
    def labels(self) -> tuple[Label, ...]:
        """The classes, in the order of `predict_proba`'s columns. Empty for regression."""
        return self.schema.labels

    @property
    def epochs(self) -> int:
        return self.ensemble.epochs

    @property
    def history(self) -> History:
        return self.ensemble.history

    @property
    def n_rules(self) -> int:
        """The count of the trees' leaves and the tables' lines."""
        return self.ensemble.n_rules

    @cached_property
    def explainer(self) -> Explainer:
        return Explainer(self.ensemble)

    @cached_property
    def _ranges(self) -> TrainingRanges:
        return TrainingRanges(self.ensemble)

    @property
    def feature_importances_(self) -> pd.Series:
        """Each column's share of the gain of all splits, in the table's order."""
        return self.importance()["gain"].reindex(self.explainer.names, fill_value=0.0)

    def predict(self, data: Any, *, strict: bool = False) -> Array:
        """An amount or a label for each row. `strict` makes an unseen level an error."""
        if is_dask(data):
            return by_partition(partial(self.predict, strict=strict), data)
        return self.decide(self.scores(data, strict=strict).T)

    def predict_proba(self, data: Any, *, strict: bool = False) -> Floats:
        """The probability of each label: (rows, labels)."""
        if not self.labels:
            raise BoostError("A regression model gives no probabilities. Use predict.")
        if is_dask(data):
            return by_partition(partial(self.predict_proba, strict=strict), data, self.labels)
        return respond(self.ensemble.link, self.scores(data, strict=strict).T).T

    def scores(
        self, data: Any, *, strict: bool = False, tally: Counter[str] | None = None
    ) -> Floats:
        """The sums of the rule files: (rows, 1), or (rows, labels) for votes or 3+ classes.

        Unseen levels, and dates or numbers far outside those of training, are logged. To report
        them once for many batches, have their rows counted in `tally`, and give that to `notes`.
        """
        encoded = self._encoded(data, strict, tally)
        return self.ensemble.scores(encoded.features, encoded.rows, self.threads).T

    def notes(self, tally: Counter[str]) -> list[str]:
        """A sentence for each column that `scores` has counted rows of."""
        unseen = {name: rows for name, rows in tally.items() if name not in self.schema.ranges}
        return [*unseen_notes(unseen), *self._ranges.notes(tally)]

    def unseen(self, data: Any) -> dict[str, int]:
        """For each column that has any, the count of rows with a level not seen in training."""
        return encode(self.read(data), self.schema).unseen

    def evaluate(self, data: Any, *, weight: str | Literal[False] | None = None) -> dict[str, Any]:
        """The error measures on rows that include the target.

        The column of weights is that of training, if `data` has it. False weighs all rows alike.
        """
        rows = encode_labelled(self.read(data), self.schema, weight=weight)
        log_notes([*rows.notes, *self._ranges.notes(self._ranges.count_far(rows.features))])
        scores = self.ensemble.scores(rows.features, len(rows), self.threads)
        return measure(self.ensemble, rows, scores)

    def contributions(self, data: Any) -> pd.DataFrame:
        """Each column's exact SHAP contribution, then "(base)". A row of them sums to the score.

        With a score per class, `contributions(data)[label]` is that frame for one class.
        """
        encoded = self._encoded(data)
        frame = self.explainer.contribution_frame(encoded.features, encoded.rows, self.threads)
        return frame.set_axis(data.index) if isinstance(data, pd.DataFrame) else frame

    def importance(self, data: Any = None) -> pd.DataFrame:
        """Each column's `gain`; with data its `contribution`; with a target its `permutation`."""
        return self.explainer.importance(self._sample(data), self.threads)

    def tables(self) -> dict[str, pd.DataFrame]:
        """The model's tables in order, by the names of their features. Trees are not among them.

        A frame has each line's training `rows` and its `value`. With straight pieces it also has
        `end_value` and `slope`, and if the rules multiply, `factor` and any `end_factor`.
        """
        return table_frames(self.ensemble, self.explainer.tables)

    def strongest_rules(self, count: int = 15) -> pd.DataFrame:
        """The rules that move scores most: `when`, `effect`, `rows` and `trees`.

        A model with a score per class adds `label`, and one with straight pieces adds `slope`.
        """
        frame = pd.DataFrame(self.explainer.strongest(count), columns=Statement._fields)
        frame = frame.drop(columns="effects")
        if not any(tree.slopes for tree in self.ensemble.trees):
            frame = frame.drop(columns="slope")
        return frame if self.ensemble.outputs > 1 else frame.drop(columns="label")

    def report(self, data: Any = None, path: str | os.PathLike[str] | None = None) -> str:
        """One web page about the model, also written to `path`."""
        html = page(self.explainer, self._sample(data), self.edited)
        if path is not None:
            write_text(html, Path(path))
        return html

    def save(self, folder: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the rule folder. `force` overwrites rule files that were edited."""
        save(self.ensemble, Path(folder), force=force)

    def export(
        self,
        to: str,
        path: str | os.PathLike[str] | None = None,
        *,
        dialect: str = ExportOptions.dialect,
        table: str = ExportOptions.table,
        keep: str | Sequence[str] = (),
        prefix: str = ExportOptions.prefix,
    ) -> str:
        """The model as one file of "python", "sql", "javascript" or "c", also written to `path`.

        SQL reads from `table` and copies the columns in `keep`. C's names start with `prefix`.
        """
        kept = (keep,) if isinstance(keep, str) else tuple(keep)
        options = ExportOptions(to, dialect, table, kept, prefix)
        code = render(Program(self.ensemble), options)
        if path is not None:
            write_text(code, Path(path))
        return code

    def read(self, data: Any, format: Format = DEFAULT_FORMAT) -> Table:
        """A table that any other method takes as `data`, from a file that needs a `format`."""
        return as_table(data, format, self.schema)

    def decide(self, scores: Floats) -> Array:
        """Predictions from scores of shape (outputs, rows)."""
        if not self.labels:
            return respond(self.ensemble.link, scores)[0]
        kinds = set(map(type, self.labels))
        labels = np.array(self.labels, None if kinds in ({int}, {float}, {bool}) else object)
        return labels[choose(self.ensemble.link, scores)]

    def _encoded(
        self, data: Any, strict: bool = False, tally: Counter[str] | None = None
    ) -> Encoded:
        table = self.read(data)
        encoded = encode(table, self.schema, strict=strict)
        log_notes(table.notes)
        counts = Counter(encoded.unseen | self._ranges.count_far(encoded.features))
        if tally is None:
            log_notes(self.notes(counts))
        else:
            tally.update(counts)
        return encoded

    def _sample(self, data: Any) -> Sample | None:
        return None if data is None else read_sample(self.read(data), self.schema)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle leaves out what explaining and scoring have cached."""
        cached = ("explainer", "_ranges")
        state = {name: value for name, value in vars(self).items() if name not in cached}
        return state | {"version": VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Only rule folders are migrated. An older pickle would read cells otherwise."""
        if state.pop("version", None) != VERSION:
            raise BoostError(
                "This model was pickled by another release of chefboost_like. Call its save() "
                "under that release, and load() the folder here."
            )
        vars(self).update(state)

    def _repr_html_(self) -> str:
        return summary(self.explainer)

    def __repr__(self) -> str:
        kinds = Counter("table" if tree.is_table else "tree" for tree in self.ensemble.trees)
        parts = " and ".join(counted(count, kind) for kind, count in kinds.items())
        return f"<Model of {self.schema.target.name!r}: {self.schema.task}, {parts}>"


def load(folder: str | os.PathLike[str]) -> Model:
    """Read a rule folder, with any edits to its rules, and without running any of its code."""
    ensemble, edited = read_folder(Path(folder))
    return Model(ensemble, edited=edited)
