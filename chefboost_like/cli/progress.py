"""What a training run prints: how the table was read, progress, and the result."""

import keyword
import shlex
import sys
from pathlib import Path

import numpy as np
lazy from rich.console import Console
lazy from rich.progress import MofNCompleteColumn, Progress

from chefboost_like.cli.terminal import say, show_table
from chefboost_like.fit.base import Plan
from chefboost_like.fit.classic.algorithms import title
from chefboost_like.fit.scores import MEASURED_ROWS
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.rules.render import rule_names
from chefboost_like.table.dataset import Dataset
from chefboost_like.training.callbacks import Callback
from chefboost_like.wording import counted, figure, listed, quoted

_EPOCHS_SHOWN = 20  # of a tuned run, evenly spaced
_SMALL_RUN = 5000  # rows times epochs that are over before a bar could be read


class ProgressPrinter(Callback):
    def __init__(self, quiet: bool) -> None:
        self.quiet = quiet
        self._bar: Progress | None = None

    def on_start(self, name: str, rows: int, data: Dataset, plan: Plan) -> None:
        self._rows = rows
        if self.quiet:
            return
        schema = data.schema
        say(f"Read {counted(rows, 'row')} of {name}.")
        classes = f"{len(schema.labels)} classes: {listed(schema.labels)}"
        target = f"the target: {classes if schema.labels else schema.target.describe()}"
        columns = [(column.name, column.describe()) for column in schema.columns]
        show_table((), [*columns, (schema.target.name, target)], text_columns=2)
        worked_out = [feature.name for feature in schema.derived if not feature.word]
        worked_out += [f"words of {schema.columns[i].name}" for i in sorted(schema.word_sources)]
        if worked_out:
            say(f"Also using: {', '.join(dict.fromkeys(worked_out))}.")
        for note in data.notes:
            say(note)
        if plan.algorithm:
            say(f"Task: {schema.task}. Method: {title(plan.method, plan.algorithm)}.")
        else:
            method = "tables, then trees" if plan.method == "auto" else plan.method
            if plan.max_rules:
                best = f"the best {plan.max_rules:,} rules"
                method = f"tables, with {best}" if plan.method == "tables" else best
            say(f"Task: {schema.task}, with {plan.loss.name} loss. Method: {method}.")

    def on_stage(self, name: str, steps: int) -> None:
        self.close()
        is_watched = sys.stderr.isatty() and not (self.quiet or self.traces)
        if is_watched and steps * self._rows > _SMALL_RUN:
            columns = (*Progress.get_default_columns(), MofNCompleteColumn())
            console = Console(stderr=True)
            self._bar = Progress(*columns, console=console, transient=True, redirect_stdout=False)
            self._task = self._bar.add_task(name, total=steps)
            self._bar.start()

    def on_step(self) -> None:
        if self._bar:
            self._bar.advance(self._task)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None

    def conclude(self, model: Ensemble, folder: Path) -> None:
        if not self.quiet:
            say()
            self._show_errors(model)
            say()
            _show_use(model, folder)

    def _show_errors(self, model: Ensemble) -> None:
        past = model.history
        count = len(past.training)
        shown = count if past.method == "textbook" else min(count, _EPOCHS_SHOWN)
        epochs = np.linspace(0, count - 1, shown).round().astype(int).tolist()
        rows = [(str(model.epochs - count + n + 1), figure(past.training[n])) for n in epochs]
        head = ("trees" if model.weights else "epoch", f"training {past.measure}")
        show_table(head, rows, text_columns=0)
        if self._rows > MEASURED_ROWS and count > 1:
            say(f"  The last is of all rows, and the others are estimated from {MEASURED_ROWS:,}.")
        say()
        if past.held_out:
            say(f"Held-out {past.measure}: {figure(past.held_out[-1])}, on {past.held_out_on}.")
            if past.constant is not None:
                say(f"A constant prediction gives {figure(past.constant)} there.")
            if past.latest is not None and past.latest_constant is not None:
                say(f"Forecast {past.measure}: {figure(past.latest)}, on {past.latest_on}.")
                constant = figure(past.latest_constant)
                say(f"That is of a model that saw only earlier rows. A constant gives {constant}.")
            if past.continues_trend:
                say(f"The trend by {quoted(past.clock)} held on those rows, so it is continued.")
        else:
            say("No rows were held out. To measure the held-out error, add --cv 5 or --validation.")


def _show_use(model: Ensemble, folder: Path) -> None:
    first, *others = rule_names(model)
    files = f"{first} to {others[-1]}" if others else first
    past = model.history
    facts = [counted(model.n_rules, "rule")]
    tables = sum(tree.is_table for tree in model.trees)
    if tables:
        facts += [counted(tables, "table"), counted(len(model.trees) - tables, "tree")]
    elif past.method in ("textbook", "tuned"):
        facts += [counted(model.epochs, "epoch"), f"learning rate {past.learning_rate:g}"]
    say(f"Wrote {files} in {folder} ({', '.join(facts)}). To use them:")
    say(f"  boost predict {shlex.quote(str(folder))} NEW.csv")
    if folder.parts and all(p.isidentifier() and not keyword.iskeyword(p) for p in folder.parts):
        say(f"  from {'.'.join(folder.parts)} import predict")
    else:
        say(f"  chefboost_like.load({str(folder)!r}).predict(frame)")
    if past.method in ("auto", "tuned"):
        say("For a shorter model, train with --method tables or --max-rules 64.")
