"""How a run tells its caller what is happening."""

from collections.abc import Callable
from pathlib import Path

from chefboost_like.fit.boosting import Booster
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.tree import Tree
from chefboost_like.table.dataset import Dataset
from chefboost_like.training.defaults import Plan
from chefboost_like.wording import log_notes

# Takes a file's name, and a function that writes it to a given path.
type Attach = Callable[[str, Callable[[Path], None]], None]


class Callback:
    """Hears of each stage and does nothing. Override what you want to show."""

    def read(self, title: str, rows: int, data: Dataset) -> None:
        """The table is read. If it is on a cluster, `data` is only a sample."""

    def planned(self, plan: Plan) -> None:
        """The method is chosen."""

    def writing_folder(self, model: Ensemble, attach: Attach) -> None:
        """The rule folder is begun with the model's trees so far, and takes other files too."""

    def stage(self, name: str, epochs: int) -> None:
        """A stage of at most so many epochs begins."""

    def tick(self) -> None:
        """An epoch of the stage is over."""

    def grown(self, tree: Tree, booster: Booster) -> None:
        """A tree joins the final model."""

    def epoch(self, booster: Booster) -> None:
        """An epoch of the final model is over."""


class NoteKeeper(Callback):
    """Keeps the notes on what reading the table left out or merged."""

    def read(self, title: str, rows: int, data: Dataset) -> None:
        self.notes = data.notes  # the validation rows add theirs before the plan is made


class NoteLogger(NoteKeeper):
    """Logs the notes, for a caller that shows nothing itself."""

    def planned(self, plan: Plan) -> None:
        log_notes(self.notes)
