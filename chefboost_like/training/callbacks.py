"""How a run tells its caller what is happening."""

from chefboost_like.fit.base import Fitter, Plan
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.rules.writing import FolderWriter
from chefboost_like.table.dataset import Dataset
from chefboost_like.wording import log_notes


class Callback:
    """Hears of each stage, and logs the notes on the table. Override what you want to show."""

    traces = False  # whether classic trees must keep every split that they tried

    def on_start(self, name: str, rows: int, data: Dataset, plan: Plan) -> None:
        """The table is read and the method is chosen. On a cluster, `data` is only a sample."""
        log_notes(data.notes)

    def on_stage(self, name: str, steps: int) -> None:
        """A stage of at most so many steps begins."""

    def on_step(self) -> None:
        """A step of the stage is over."""

    def on_training(self, model: Ensemble, folder: FolderWriter | None) -> None:
        """The final run begins. The model has only the trees of an earlier run."""

    def on_epoch(self, fitter: Fitter) -> None:
        """An epoch of the final run is over."""


class NoteKeeper(Callback):
    """Keeps the notes on the table, and does not log them."""

    def on_start(self, name: str, rows: int, data: Dataset, plan: Plan) -> None:
        self.notes = data.notes
