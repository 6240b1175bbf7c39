"""`--trace`: prints the splits that each tree tried, and saves the table after each epoch."""

from functools import partial
from pathlib import Path

import numpy as np

from chefboost_like.arrays import Array, Floats
from chefboost_like.cli.progress import ProgressPrinter
from chefboost_like.cli.terminal import say, show_table
from chefboost_like.errors import OptionError
from chefboost_like.explain.words import cell_text, word_lists
from chefboost_like.fit.base import Fitter, Plan
from chefboost_like.fit.boosting import BoostingFitter
from chefboost_like.fit.classic.algorithms import ALGORITHMS
from chefboost_like.fit.classic.ensembles import TracedTree
from chefboost_like.fit.nodes import Split, TreeNode
from chefboost_like.fit.ordered import passing_codes
from chefboost_like.fit.prefitted import PrefittedFitter
from chefboost_like.fit.textbook_grower import TextbookGrower
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.links import respond
from chefboost_like.model.tree import AT_MOST, IS_MISSING, ONE_OF
from chefboost_like.rules.render import rule_names
from chefboost_like.rules.writing import FolderWriter
from chefboost_like.table.dataset import Dataset
from chefboost_like.table.schema import Column, Label
from chefboost_like.table.write import write_table
from chefboost_like.trained import Model
from chefboost_like.wording import counted, figure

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
            for column, values in zip(data.schema.features, data.features, strict=True)
            if column.kind not in ("unused", "text")
        }
        super().on_start(name, rows, data, plan)

    def on_training(self, model: Ensemble, folder: FolderWriter | None) -> None:
        assert folder
        self._folder = folder
        self._epochs = len(model.trees) // model.outputs  # that are over

    def on_epoch(self, fitter: Fitter) -> None:
        if isinstance(fitter, PrefittedFitter) and isinstance(fitter.last, TracedTree):
            self._trace_classic(fitter.last)
        elif isinstance(fitter, BoostingFitter):
            roots = fitter.grower.roots if isinstance(fitter.grower, TextbookGrower) else {}
            for output, root in roots.items():
                self._show_tree(f"rules{self._epochs * fitter.trees_per_epoch + output}.py", root)
            self._save(f"data{self._epochs + 1}.csv", self._residuals(fitter.scores.values))
        self._epochs += 1

    def _trace_classic(self, traced: TracedTree) -> None:
        if self._plan.method == "tree":
            self._show_tree("rules.py", traced.root)
            return
        title = f"rules{self._epochs}.py"
        if self._plan.method == "adaboost":
            title += f", whose vote weighs {figure(traced.weight)}"
        self._show_tree(title, traced.root)
        target = self._data.schema.target.name
        name = "weight"
        while name in self._table or name == target:
            name = f"({name})"
        self._save(f"data{self._epochs}.csv", {target: self._actual(), name: traced.row_weights})

    def _actual(self) -> Array:
        """Each row's target: its label or its number."""
        labels = self._data.schema.labels
        target = self._data.target
        return np.array(labels, object)[target.astype(np.intp)] if labels else target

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

    def _save(self, name: str, added: dict[str, Array]) -> None:
        self._folder.attach(name, partial(write_table, self._table | added))

    def _show_tree(self, title: str, root: TreeNode) -> None:
        if not self.quiet:
            say()
            say(title)
            self._show_node("all rows", root)

    def _show_node(self, title: str, node: TreeNode) -> None:
        schema = self._data.schema
        algorithm = ALGORITHMS[self._plan.algorithm or "regression"]
        indent = "  " + "    " * node.depth
        impurity = f"{algorithm.impurity_name} {figure(node.impurity)}"
        heading = f"{indent}{title}: {counted(len(node.rows), 'row')}, {impurity}"
        if not node.branches:
            labels = schema.labels if self._plan.algorithm else ()
            say(f"{heading} -> leaf, {_answer(labels, node.value)}")
            return
        say(heading)
        for split in sorted(node.candidates.values()):
            column = schema.features[split.column]
            name = column.name if split.test == ONE_OF else _condition(column, split, 0)
            say(f"{indent}  {algorithm.gain_name} by {name}: {_verdict(node, split)}")
        for key, branch in node.branches.items():
            self._show_node(_condition(schema.features[node.split.column], node.split, key), branch)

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
        count = min(len(self._data), _ROWS_SHOWN)
        features = [values[:count] for values in self._data.features]
        outputs = model.walker.values(features, count)
        predicted = Model(model).decide(model.scores(features, count))
        actual = self._actual()
        text = str if self._data.schema.labels else figure
        lines = []
        for row in range(count):
            answers = [_answer(model.leaf_labels, value) for value in outputs[:, row]]
            lines.append([str(row + 1), text(actual[row]), *answers, text(predicted[row])])
        names = [name.removesuffix(".py") for name in rule_names(model)]
        show_table(["row", "actual", *names, "prediction"], lines, text_columns=0)
        if len(self._data) > count:
            say(f"  ... and {counted(len(self._data) - count, 'more row')}")


def _as_written(column: Column, values: Array) -> Array:
    if column.kind == "category":
        return np.array(column.texts, object)[values]
    if column.kind == "words":
        return np.array(word_lists(column, values), object)
    if column.kind == "date" or column.form:
        texts = [None if np.isnan(cell) else cell_text(column, cell) for cell in values.tolist()]
        return np.array(texts, object)
    return values


def _answer(labels: tuple[Label, ...], value: float) -> str:
    return str(labels[int(value)]) if labels else figure(value)


def _verdict(node: TreeNode, split: Split) -> str:
    """The split's gain, with a mark if it won, or the reason if it lost to a lower gain."""
    gain = figure(split.gain)
    if split is node.split:
        return f"{gain}  <- split"
    if split.gain <= node.split.gain + node.tolerance:
        return gain
    if split.n_branches > node.max_branches:
        return f"{gain}  (its {split.n_branches:,} branches would pass --max-leaves)"
    return f"{gain}  (its gain is below the average)"


def _condition(column: Column, split: Split, key: int) -> str:
    """What is true of the rows in one branch, whose key is that of `Split.partition`."""
    name = column.name
    if split.test == ONE_OF:
        return f"{name} = {column.levels[key - 1]}" if key else f"{name} is missing"
    if split.test == IS_MISSING:
        return f"{name} is not missing" if key else f"{name} is missing"
    if column.kind == "category":  # split by its order
        passing = passing_codes(column.order, split.test, split.threshold)
        levels = ", ".join(column.levels[code - 1] for code in passing)
        return f"{name} not in {levels}" if key else f"{name} in {levels}"
    threshold = cell_text(column, split.threshold)
    signs = ("<=", ">") if split.test == AT_MOST else (">", "<=")
    return f"{name} {signs[key]} {threshold}"
