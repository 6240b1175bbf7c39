"""`--trace`: the working of each epoch, shown and saved."""

from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from chefboost_like.arrays import Array, Floats
from chefboost_like.cli.progress import ProgressPrinter
from chefboost_like.cli.terminal import figure, say, show_table
from chefboost_like.codegen.outline import iso_date, short
from chefboost_like.errors import OptionError
from chefboost_like.fit.base import Fitter, Plan
from chefboost_like.fit.boosting import BoostingFitter
from chefboost_like.fit.classic.algorithms import ALGORITHMS, Algorithm
from chefboost_like.fit.classic.grower import TextbookGrower
from chefboost_like.fit.classic.growth import Node
from chefboost_like.fit.classic.members import Member
from chefboost_like.fit.classic.splits import Split
from chefboost_like.fit.ordered import passing_codes
from chefboost_like.fit.prefitted import PrefittedFitter
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.links import respond
from chefboost_like.model.tree import AT_MOST, IS_MISSING, ONE_OF
from chefboost_like.rules.render import rule_names
from chefboost_like.rules.writing import FolderWriter
from chefboost_like.table.dataset import Dataset
from chefboost_like.table.schema import Column, Label, Schema
from chefboost_like.table.write import write_table
from chefboost_like.trained import Model
from chefboost_like.wording import counted

_ROWS_SHOWN = 50


class TracePrinter(ProgressPrinter):
    traces = True

    def on_start(self, name: str, rows: int, data: Dataset, plan: Plan) -> None:
        if plan.max_rules:
            raise OptionError("--trace follows boosting epoch by epoch, which --max-rules is not.")
        if not plan.epochs:
            raise OptionError("--trace saves a copy of the table per epoch, so it needs --epochs.")
        self._data = data
        self._plan = plan
        self._table = {
            column.name: _as_written(column, values)
            for column, values in zip(data.schema.columns, data.features, strict=True)
            if column.kind != "unused"
        }
        super().on_start(name, rows, data, plan)

    def on_training(self, model: Ensemble, folder: FolderWriter | None) -> None:
        assert folder
        self._folder = folder
        self._epochs = len(model.trees) // model.outputs  # that are over

    def on_epoch(self, fitter: Fitter) -> None:
        if isinstance(fitter, PrefittedFitter):
            assert isinstance(fitter.last, Member)
            self._trace_member(fitter.last)
        else:
            assert isinstance(fitter, BoostingFitter)
            if isinstance(fitter.grower, TextbookGrower):
                for output, root in fitter.grower.working.items():
                    number = self._epochs * fitter.trees_per_epoch + output
                    self._show_tree(f"rules{number}.py", root)
            self._save(f"data{self._epochs + 1}.csv", self._residuals(fitter.scores.values))
        self._epochs += 1

    def _trace_member(self, member: Member) -> None:
        assert member.working
        if self._plan.method == "tree":
            self._show_tree("rules.py", member.working)
            return
        title = f"rules{self._epochs}.py"
        if self._plan.method == "adaboost":
            title += f", whose vote weighs {figure(member.weight)}"
        self._show_tree(title, member.working)
        schema = self._data.schema
        actual: Array = self._data.target
        if schema.labels:
            actual = np.array(schema.labels, object)[actual.astype(np.intp)]
        name = "weight"
        while name in self._table or name == schema.target.name:
            name = f"({name})"
        added = {schema.target.name: actual, name: member.row_weights}
        self._save(f"data{self._epochs}.csv", added)

    def _residuals(self, scores: Floats) -> dict[str, Floats]:
        """Actual minus prediction, as the table's new target."""
        data = self._data
        link = self._plan.loss.link
        predicted = respond(link, scores)
        name = data.schema.target.name
        if not data.schema.labels:
            return {name: data.target - predicted[0]}
        return {
            f"{name}={label}": (data.target == index) - predicted[index]
            for index, label in enumerate(data.schema.labels)
            if index or link == "softmax"
        }

    def _save(self, name: str, added: Mapping[str, Any]) -> None:
        self._folder.attach(name, partial(write_table, {**self._table, **added}))

    def _show_tree(self, title: str, root: Node) -> None:
        if not self.quiet:
            say()
            say(title)
            algorithm = ALGORITHMS[self._plan.algorithm or "regression"]
            _show_node(root, "all rows", self._data.schema, algorithm, "  ")

    def conclude(self, model: Ensemble, folder: Path) -> None:
        if not self.quiet:
            say()
            say("Each tree's output for each row:")
            self._show_outputs(model)
            if model.weights and not model.is_one_tree:
                say(f"dataN.csv in {folder} has the rows' weights that rulesN.py learnt from.")
            elif not model.weights:
                say(f"dataN.csv in {folder} is the table relabelled after N epochs.")
        super().conclude(model, folder)

    def _show_outputs(self, model: Ensemble) -> None:
        data, rows = self._data, np.arange(min(len(self._data), _ROWS_SHOWN))
        features = [values[: len(rows)] for values in data.features]
        outputs = model.walker.nodes["value"][model.walker.leaves(features, rows)]
        predicted = Model(model).decide(model.scores(features, len(rows))).tolist()
        labels = data.schema.labels
        actual = [labels[int(y)] if labels else y for y in data.target[rows].tolist()]
        text = str if labels else figure
        answer = partial(_answer, model.leaf_labels)
        lines = [
            [str(row + 1), text(actual[row]), *map(answer, outputs[:, row]), text(predicted[row])]  # type: ignore[arg-type]
            for row in rows
        ]
        head = ["row", "actual", *(name[:-3] for name in rule_names(model)), "prediction"]
        show_table(head, lines, text_columns=0)
        if len(data) > len(rows):
            say(f"  ... and {counted(len(data) - len(rows), 'more row')}")


def _as_written(column: Column, values: Array) -> Array:
    if column.kind == "category":
        return np.array(column.texts, object)[values]
    if column.kind == "date":
        return np.array([None if np.isnan(v) else iso_date(v) for v in values.tolist()], object)
    return values


def _answer(labels: tuple[Label, ...], value: float) -> str:
    return str(labels[int(value)]) if labels else figure(value)


def _show_node(node: Node, title: str, schema: Schema, algorithm: Algorithm, pad: str) -> None:
    columns, own = schema.columns, node.summary
    labels = () if algorithm is ALGORITHMS["regression"] else schema.labels
    ending = "" if node.branches else f" -> leaf, {_answer(labels, own.value)}"
    spread = f"{algorithm.spread_name} {figure(own.spread)}"
    say(f"{pad}{title}: {counted(len(node.rows), 'row')}, {spread}{ending}")
    if not node.branches:
        return
    for index, split in sorted(node.candidates.items()):
        name = columns[index].name
        name = name if split.test == ONE_OF else _branch_titles(columns[index], split, ())[0]
        mark = _verdict(node, index)
        say(f"{pad}  {algorithm.criterion_name} by {name}: {figure(split.score)}{mark}")
    titles = _branch_titles(columns[node.column], node.candidates[node.column], node.branches)
    for branch, branch_title in zip(node.branches.values(), titles, strict=True):
        _show_node(branch, branch_title, schema, algorithm, pad + "    ")


def _verdict(node: Node, index: int) -> str:
    """Marks the winner, and says why a column with a better score lost."""
    split = node.candidates[index]
    if split.score <= node.candidates[node.column].score + node.summary.tie:
        return "  <- split" if index == node.column else ""
    if split.branches > node.room:
        return f"  (its {split.branches:,} branches would pass --max-leaves)"
    return "  (its gain is below the average)"


def _branch_titles(column: Column, split: Split, codes: Iterable[int]) -> list[str]:
    name = column.name
    if split.test == ONE_OF:
        return [f"{name} = {column.levels[c - 1]}" if c else f"{name} is a gap" for c in codes]
    if split.test == IS_MISSING:
        return [f"{name} is a gap", f"{name} is not a gap"]
    if column.kind == "category":  # split by its order
        passing = passing_codes(column.order, split.test, split.threshold)
        levels = ", ".join(column.levels[code - 1] for code in passing)
        return [f"{name} in {levels}", f"{name} not in {levels}"]
    edge = iso_date(split.threshold) if column.kind == "date" else short(split.threshold)
    sides = [f"{name} <= {edge}", f"{name} > {edge}"]
    return sides if split.test == AT_MOST else sides[::-1]
